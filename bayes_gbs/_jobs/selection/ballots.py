"""Each example as a choice among options: the classes that got a vote, and one for all that got none.

An option has a feature for each model, 1 if that model voted for it. One more marks the option that got no vote, and
another marks it again where the models are unanimous. So the cost of an example depends on how many ways the models
split, and not on the number of classes.

The labels that are asked for are no random sample. With the votes alone, what they show of one corner of the pool
would be taken for true of all of it. So an option also has traits: its share of the consensus, its class, and for
the option that got no vote, how common its classes are. Last comes a residual, for each class a Gaussian process
over the example's votes, which lets a region of the pool depart from the rule that holds elsewhere.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bayes_gbs._jobs.selection.consensus import Consensus
from bayes_gbs._jobs.selection.votes import MISSING, class_counts
from bayes_gbs._math.information import drawn

#: The features of this many options are held at a time.
_BLOCK = 8_192
#: Bumps along an option's share of the consensus, which bend the curve from that share to the chance of being right.
KNOTS, _KNOT_WIDTH = np.linspace(0, 1, 6, dtype=np.float32), 0.15
#: Each class has a bias of its own, unless there are too many for a few labels to tell.
_MOST_BIASES = 32
#: The residual is a sum of this many waves, or random Fourier features (Rahimi and Recht, 2007).
WAVES = 128
#: The residual's length scale, as a share of the models that vote otherwise.
_REGION = 0.5


class Ballots:
    """The options of every example, from class codes shaped (example, model)."""

    def __init__(self, codes: np.ndarray, n_classes: int) -> None:
        self.codes = codes
        self.n_classes = n_classes
        self.n_examples, self.n_models = codes.shape
        #: The option that each model voted for; −1 where its prediction is missing.
        self.choices = np.concatenate(
            [_ranks(codes[start : start + _BLOCK]) for start in range(0, self.n_examples, _BLOCK)]
        )
        self.n_voted = self.choices.max(axis=1).astype(int) + 1
        self.n_options = self.n_voted + (self.n_voted < n_classes)
        self.contested = self.n_voted > self.choices.min(axis=1) + 1
        # The last column takes the missing predictions.
        self._classes = np.empty((self.n_examples, self.n_voted.max() + 1), codes.dtype)
        np.put_along_axis(self._classes, self.choices, codes, axis=1)
        self.consensus = Consensus.of(codes)
        n_votes = np.ones(n_classes)
        for predicted in codes.T:
            n_votes += class_counts(predicted, n_classes)
        #: Each class's share of all the votes.
        self.frequencies = n_votes / n_votes.sum()
        self.n_biases = n_classes if n_classes <= _MOST_BIASES else 0
        self.n_features = self.n_models + 3 + len(KNOTS) + self.n_biases + WAVES
        # The waves are part of the model, so they are the same whatever the seed of the search.
        rng, scale = np.random.default_rng(0), np.sqrt(self.consensus.freedom / _REGION)
        self._model_waves = rng.normal(0, scale[:, None], (self.n_models, WAVES)).astype(np.float32)
        self._class_signs = rng.choice(np.array([-1, 1], np.float32), (n_classes, WAVES))
        self._phases = rng.uniform(0, 2 * np.pi, (n_classes + 1, WAVES)).astype(np.float32)

    def features(self, examples: np.ndarray) -> np.ndarray:
        """The features as (option, example, feature), for examples whose votes split the same number of ways."""
        n_voted, n_options = self.n_voted[examples[0]], self.n_options[examples[0]]
        features = np.zeros((n_options, len(examples), self.n_features), dtype=np.float32)
        sizes = [self.n_models, 3, len(KNOTS), self.n_biases]
        votes, unvoted, bumps, biases, waves = np.split(features, np.cumsum(sizes), axis=2)
        votes[:n_voted] = (
            self.choices[examples] == np.arange(n_voted, dtype=self.choices.dtype)[:, None, None]
        )
        classes, n_unvoted = self.voted(examples), self.n_classes - n_voted
        if n_unvoted:
            frequency = (1 - self.frequencies[classes].sum(axis=0)) / n_unvoted
            unvoted[-1, :, :2] = 1, n_voted == 1
            unvoted[-1, :, 2] = np.log(frequency * self.n_classes)
        shares = votes @ self.consensus.say.astype(np.float32)
        bumps[:] = np.exp(-(((shares[..., None] - KNOTS) / _KNOT_WIDTH) ** 2) / 2)
        biases[:n_voted] = classes[..., None] == np.arange(self.n_biases)
        biases[n_voted:] = (1 - biases[:n_voted].sum(axis=0)) / max(n_unvoted, 1)
        waves[:] = self._waves(votes[:n_voted], classes)[:n_options]
        return features

    def _waves(self, votes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The residual's features as (option, example, wave). The last option is one that got no vote."""
        by_option = (votes.reshape(-1, self.n_models) @ self._model_waves).reshape(*classes.shape, WAVES)
        angles = (by_option * self._class_signs[classes]).sum(axis=0)
        phases = self._phases[np.vstack([classes, np.full(len(angles), -1)])]
        return (2 / WAVES) ** 0.5 * np.cos(angles + phases)

    def voted(self, examples: np.ndarray) -> np.ndarray:
        """The class of each option that got a vote, shaped (option, example), for examples as in `features`."""
        return self._classes[examples, : self.n_voted[examples[0]]].T

    def alike(self, examples: np.ndarray) -> Iterator[np.ndarray]:
        """The places among any examples of small sets that `features` can take."""
        n_voted = self.n_voted[examples]
        for ways in np.unique(n_voted):
            places, size = np.flatnonzero(n_voted == ways), _BLOCK // (ways + 1)
            for start in range(0, len(places), size):
                yield places[start : start + size]

    def blocks(self, examples: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Split any examples into small sets, each with its `features`."""
        return ((examples[places], self.features(examples[places])) for places in self.alike(examples))

    def options(self, example: int) -> np.ndarray:
        """The option that each class belongs to."""
        n_voted = self.n_voted[example]
        options = np.full(self.n_classes, n_voted)
        options[self._classes[example, :n_voted]] = np.arange(n_voted)
        return options

    def drawn_class(self, example: int, option: int, rng: np.random.Generator) -> int:
        """One of an option's classes, by their `frequencies`."""
        if option < self.n_voted[example]:
            return int(self._classes[example, option])
        return int(drawn(self.frequencies * (self.options(example) == option), np.float64(rng.random())))


def option_chances(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The softmax over options of features · weights, shaped (option, example, draw)."""
    scores = (features.reshape(-1, len(weights)) @ weights).reshape(*features.shape[:2], -1)
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores


def _ranks(codes: np.ndarray) -> np.ndarray:
    """Number the distinct values of each row from 0, leaving `MISSING` as it is."""
    order = np.argsort(codes, axis=1, kind="stable")
    ordered = np.take_along_axis(codes, order, axis=1)
    ranks = np.empty(codes.shape, dtype=np.int16)
    np.put_along_axis(ranks, order, np.cumsum(np.diff(ordered, prepend=MISSING) != 0, axis=1) - 1, axis=1)
    return ranks
