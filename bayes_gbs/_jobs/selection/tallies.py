"""From the chances of the options of unlabelled examples to the tallies that a `Metric` takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.selection.ballots import Ballots, option_chances


class Block(NamedTuple):
    """Examples whose votes split the same number of ways."""

    examples: np.ndarray
    #: Who voted for each option that got a vote, shaped (option, example, model).
    votes: np.ndarray
    #: The kind of each such option, shaped (option, example).
    kinds: np.ndarray
    #: How the option that got no vote divides among the kinds, shaped (example, kind).
    unvoted: np.ndarray
    #: The probability of each option, shaped (option, example, draw).
    chances: np.ndarray
    #: How many examples each stands for; None if only for itself.
    sizes: np.ndarray | None


class Tallier:
    """Tallies are shaped (kind, model + 1, draw), where ``kinds`` holds the kind of each class."""

    def __init__(self, ballots: Ballots, kinds: np.ndarray) -> None:
        self._ballots, self._kinds = ballots, kinds
        self._frequencies = np.bincount(kinds, ballots.frequencies)

    def blocks(
        self, examples: np.ndarray, weights: np.ndarray, sizes: np.ndarray | None = None
    ) -> Iterator[Block]:
        ballots = self._ballots
        for places in ballots.alike(examples):
            rows = examples[places]
            features, classes = ballots.features(rows), ballots.voted(rows)
            kinds = self._kinds[classes]
            votes = np.ascontiguousarray(features[: len(kinds), :, : ballots.n_models])
            chances = option_chances(features, weights)
            yield Block(
                rows, votes, kinds, self._unvoted(classes), chances, None if sizes is None else sizes[places]
            )

    def mean(self, blocks: Iterable[Block]) -> np.ndarray:
        """The expected tallies given the weights, if every label is of a class that some model predicts."""
        total = self._zeros(1)
        for block in blocks:
            mass = block.chances if block.sizes is None else block.chances * block.sizes[:, None]
            tallies = self._voted(block, mass)
            tallies[:, -1] += block.unvoted.T @ mass[len(block.kinds) :].sum(axis=0)
            total = total + tallies
        return total

    def drawn(self, blocks: Iterable[Block], familiar: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The tallies of drawn labels, of which a share 1 − ``familiar`` fall on no option."""
        total = self._zeros(len(familiar))
        for block in blocks:
            mass = drawn_options(block, familiar, rng)
            total += self._voted(block, mass)
            total[:, -1] += _drawn_kinds(block, mass[len(block.kinds) :].sum(axis=0), rng)
        return total

    def predicted(self, block: Block, frequencies: np.ndarray) -> np.ndarray:
        """How often each model predicts each kind, as (kind, model, draw), given each example's ``frequencies``."""
        return self._voted(block, np.broadcast_to(frequencies, block.chances.shape))[:, :-1]

    def gained(self, block: Block, gains: np.ndarray) -> np.ndarray:
        """What a label on each option adds to each model's score, given `Metric.gains`."""
        wrong, right = gains
        gained = np.empty((len(block.chances), *block.votes.shape[1:]), np.float32)
        gained[: len(block.kinds)] = wrong[block.kinds] + block.votes * (right - wrong)[block.kinds]
        gained[len(block.kinds) :] = block.unvoted @ wrong
        return gained

    def _unvoted(self, classes: np.ndarray) -> np.ndarray:
        """`Block.unvoted`. Such classes are as likely as they are often predicted, so a stray one stays unlikely."""
        n_examples, n_kinds = classes.shape[1], len(self._frequencies)
        places = self._kinds[classes] + n_kinds * np.arange(n_examples)
        voted = np.bincount(places.ravel(), self._ballots.frequencies[classes].ravel(), n_kinds * n_examples)
        left = np.maximum(self._frequencies - voted.reshape(-1, n_kinds), 1e-15)
        return left / left.sum(axis=1, keepdims=True)

    def _voted(self, block: Block, mass: np.ndarray) -> np.ndarray:
        """The tallies of the options that got a vote, given the mass of the labels on each."""
        tallies = self._zeros(mass.shape[2])
        kinds = block.kinds.ravel()
        votes, mass = (part.reshape(-1, part.shape[2]) for part in (block.votes, mass[: len(block.kinds)]))
        for kind in np.unique(kinds):
            of_kind = kinds == kind if len(tallies) > 1 else slice(None)
            tallies[kind, :-1], tallies[kind, -1] = (
                votes[of_kind].T @ mass[of_kind],
                mass[of_kind].sum(axis=0),
            )
        return tallies

    def _zeros(self, n_draws: int) -> np.ndarray:
        return np.zeros((len(self._frequencies), self._ballots.n_models + 1, n_draws))


def drawn_options(block: Block, familiar: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How many drawn labels fall on each option, shaped (option, example, draw)."""
    chances = block.chances
    if block.sizes is not None:
        options = chances.transpose(1, 2, 0).astype(float)
        counts = rng.binomial(block.sizes[:, None], familiar)
        return rng.multinomial(counts, options / options.sum(axis=2, keepdims=True)).transpose(2, 0, 1)
    left = rng.random(chances.shape[1:], dtype=np.float32) / np.maximum(familiar, 1e-9).astype(np.float32)
    drawn = np.empty_like(chances)
    for option, chance in enumerate(chances):
        drawn[option] = (left >= 0) & (left < chance)
        left -= chance
    return drawn


def _drawn_kinds(block: Block, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The kinds of the labels that no model voted for, from their ``counts`` by example and draw."""
    n_kinds, n_draws = block.unvoted.shape[1], counts.shape[1]
    if n_kinds == 1:
        return counts.sum(axis=0)
    if block.sizes is not None:
        return np.sum(
            [rng.multinomial(*example).T for example in zip(counts, block.unvoted, strict=True)], axis=0
        )
    examples, draws = np.nonzero(counts)
    # Each example's shares sum to 1, so one search of their running sum serves them all.
    kinds = np.searchsorted(block.unvoted.cumsum(), examples + rng.random(len(examples))) % n_kinds
    return np.bincount(kinds * n_draws + draws, None, n_kinds * n_draws).reshape(n_kinds, n_draws)
