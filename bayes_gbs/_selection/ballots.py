"""Each example as a choice among options: the classes that got a vote, and one for all that got none.

An option has a feature for each model, 1 if that model voted for it, and two more: `UNVOTED` marks the option
that got no vote, and `AGAINST_ALL` marks it again where the models are unanimous. So the cost of an example
depends on how many ways the models split, and not on the number of classes.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

UNVOTED, AGAINST_ALL = -2, -1
#: The features of this many options are held at a time.
_BLOCK = 8_192


class Ballots:
    """The options of every example, from class codes shaped (example, model)."""

    def __init__(self, codes: np.ndarray, n_classes: int) -> None:
        self.codes = codes
        self.n_classes = n_classes
        self.n_examples, self.n_models = codes.shape
        #: The option that each model voted for.
        self.choices = np.concatenate(
            [_ranks(codes[start : start + _BLOCK]) for start in range(0, self.n_examples, _BLOCK)]
        )
        self.n_voted = self.choices.max(axis=1).astype(int) + 1
        self.n_options = self.n_voted + (self.n_voted < n_classes)
        self.contested = self.n_voted > 1

    def features(self, examples: np.ndarray) -> np.ndarray:
        """Shaped (option, example, feature), for examples whose votes split the same number of ways."""
        n_voted, n_options = self.n_voted[examples[0]], self.n_options[examples[0]]
        features = np.zeros((n_options, len(examples), self.n_models + 2), dtype=np.float32)
        options = np.arange(n_voted, dtype=self.choices.dtype)
        features[:n_voted, :, :UNVOTED] = self.choices[examples] == options[:, None, None]
        features[n_voted:, :, UNVOTED] = 1
        features[n_voted:, :, AGAINST_ALL] = n_voted == 1
        return features

    def blocks(self, examples: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Split any examples into small sets, each with its `features`."""
        n_voted = self.n_voted[examples]
        for ways in np.unique(n_voted):
            alike, size = examples[n_voted == ways], _BLOCK // (ways + 1)
            for start in range(0, len(alike), size):
                yield alike[start : start + size], self.features(alike[start : start + size])

    def options(self, example: int) -> np.ndarray:
        """The option that each class belongs to."""
        options = np.full(self.n_classes, self.n_voted[example])
        options[self.codes[example]] = self.choices[example]
        return options

    def drawn_class(self, example: int, option: int, rng: np.random.Generator) -> int:
        """One of an option's classes, which are equally likely."""
        if option < self.n_voted[example]:
            return int(self.codes[example, (self.choices[example] == option).argmax()])
        return int(rng.choice(np.flatnonzero(self.options(example) == option)))


def _ranks(codes: np.ndarray) -> np.ndarray:
    """Number the distinct values of each row from 0."""
    order = np.argsort(codes, axis=1, kind="stable")
    ordered = np.take_along_axis(codes, order, axis=1)
    ranks = np.empty(codes.shape, dtype=np.int16)
    np.put_along_axis(ranks, order, np.cumsum(np.diff(ordered, prepend=ordered[:, :1]) != 0, axis=1), axis=1)
    return ranks
