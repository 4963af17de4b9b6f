"""Numbers whose noise has any shape: `bayes_gbs.models.resampled_numbers`, summed exactly."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_gbs._jobs.bisection.noise import Bells, drawn_places
from bayes_gbs._math.information import by_segment, drawn, log_sum
from bayes_gbs.models._constants.bisection import is_sought, rounding_squares
from bayes_gbs.models._constants.resampling import (
    ASPECT_OF,
    ASPECTS,
    BINS,
    FLAT_WIDTHS,
    LOG_FLAT_MASS,
    MEMORIES,
    MEMORY_PRIOR,
    N_USUAL,
    POOL,
    SLOPES,
    WIDTHS,
    bad_share,
    blur_widths,
    blurred,
    change_prior,
    leaning,
    rank_bins,
    recency,
)

#: A forecast gathers the earlier numbers into at most this many bells.
_BELLS = 24
_OF_ASPECT = np.eye(len(ASPECTS))[ASPECT_OF]


@dataclass(frozen=True, eq=False)
class ResampledNoise:
    """A `NoiseModel`. Under "nothing changed", every change in `SLOPES` has the slope 0."""

    direction: str
    #: The unit of `WIDTHS`.
    unit: float
    #: Kinds by memories by changes: the prior times the likelihood.
    log_mass: np.ndarray
    #: For each memory, the posterior of the usual width.
    usual: np.ndarray
    #: The numbers of this sitting that may be repeated, and for each kind whether their commits are bad.
    pool: np.ndarray
    bad: np.ndarray

    @classmethod
    def start(cls, direction: str, unit: float, n_rows: int) -> ResampledNoise:
        log_mass = np.tile(np.log(np.outer(MEMORY_PRIOR, change_prior(direction))), (n_rows, 1, 1))
        log_mass[-1] -= np.log(change_prior(direction).sum())
        return cls(
            direction, unit, log_mass + LOG_FLAT_MASS, FLAT_WIDTHS, np.zeros(0), np.zeros((n_rows, 0), bool)
        )

    def at(self, rows: np.ndarray) -> ResampledNoise:
        """With the kinds split, where each new one is a part of the old one in ``rows``."""
        later = replace(self, log_mass=self.log_mass[rows], bad=self.bad[rows])
        if len(self.pool):  # The forecast has already worked these out.
            vars(later).update(_bins=self._bins, _tilts=self._tilts[:, rows])
        return later

    def after(self, bad: np.ndarray, number: float, follows: bool, resolution: float) -> ResampledNoise:
        """With one more number, on a commit that is ``bad`` or not under each kind."""
        if not follows:  # The machine may be another, so its first number tells nothing.
            return replace(self, pool=np.array([number]), bad=bad[:, None])
        rounding = rounding_squares(1, resolution / self.unit)
        density, usual = blurred((number - self.pool) / self.unit, rounding, self.usual, self._weights)
        tilts = self._tilts[bad.astype(int), np.arange(len(bad))]
        likelihood = (tilts * self._by_bin(self._weights * density)[:, ASPECT_OF]).sum(axis=-1) / self.unit
        pool, bad = np.append(self.pool, number)[-POOL:], np.column_stack([self.bad, bad])[:, -POOL:]
        return replace(self, log_mass=self.log_mass + np.log(likelihood), usual=usual, pool=pool, bad=bad)

    @cached_property
    def _weights(self) -> np.ndarray:
        return recency(len(self.pool))

    @cached_property
    def _bins(self) -> np.ndarray:
        return rank_bins(self.pool, self._weights)

    def _by_bin(self, values: np.ndarray) -> np.ndarray:
        """Memories by aspects by bins: the sums of some values, which are memories by numbers."""
        pairs = zip(self._bins, values, strict=True)
        return np.array([[np.bincount(bins, row, BINS) for bins in aspects] for aspects, row in pairs])

    @cached_property
    def _tilts(self) -> np.ndarray:
        """Sides by kinds by memories by changes by bins: the chance of repeating a number there, over its weight."""
        share = bad_share(self.bad[:, None], self._weights)[..., None]
        slopes = np.where(np.arange(len(share)) < len(share) - 1, SLOPES[:, None], 0).T[:, None]
        tilts = leaning(share, slopes, np.array([0, 1])[:, None, None, None])
        return tilts / (tilts * self._by_bin(self._weights)[:, ASPECT_OF]).sum(axis=-1, keepdims=True)

    @cached_property
    def log_evidence(self) -> np.ndarray:
        return log_sum(self.log_mass, axis=(1, 2))

    @cached_property
    def _given_kind(self) -> np.ndarray:
        return np.exp(self.log_mass - self.log_evidence[:, None, None])

    @property
    def sought(self) -> np.ndarray:
        return self._given_kind.sum(axis=1) @ is_sought(SLOPES < 0, self.direction)

    @property
    def drifts(self) -> np.ndarray:
        return self._given_kind[:, MEMORIES < 1].sum(axis=(1, 2))

    @property
    def aspects(self) -> np.ndarray:
        return self._given_kind.sum(axis=1) @ _OF_ASPECT

    @property
    def forecast(self) -> Bells:
        count = min(len(self.pool), _BELLS)
        order = np.argsort(self.pool)
        bell = np.argsort(order) * count // len(order)
        centres = self.pool[order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]]
        # Memories by aspects by bins by bells: the weight of the numbers that are in both.
        pairs = zip(self._bins, self._weights, strict=True)
        both = np.array(
            [
                [by_segment(row, bins * count + bell, BINS * count) for bins in aspects]
                for aspects, row in pairs
            ]
        )
        tilts = _OF_ASPECT.T @ (self._given_kind[..., None] * self._tilts)
        weight = tilts.reshape(*tilts.shape[:2], -1) @ both.reshape(-1, count)
        width = np.exp(self._given_kind.sum(axis=2) @ self.usual @ np.log(WIDTHS[:N_USUAL]))
        return Bells(centres, self.unit * width[:, None], weight, np.zeros(weight.shape[:2]))

    def levels(self, kinds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each side's median, by the Bayesian bootstrap. A side without a run has the level of the other."""

        def medians(numbers: np.ndarray, count: int) -> np.ndarray:
            places = rng.binomial(len(numbers) - 1, 0.5, count)
            blur = WIDTHS[drawn(self.usual[0], rng.random(count))] * self.unit / np.sqrt(len(numbers))
            return rng.normal(np.sort(numbers)[places], blur)

        level, change = np.zeros((2, len(kinds)))
        for kind in np.unique(kinds):
            bad, drawing = self.bad[kind], kinds == kind
            sides = [medians(self.pool[side], drawing.sum()) for side in (~bad, bad) if side.any()]
            level[drawing], change[drawing] = sides[0], sides[-1] - sides[0]
        return level, change

    def worlds(
        self, kinds: np.ndarray, sought: bool | None, rng: np.random.Generator
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Each world keeps to the distributions that the numbers so far give its two sides."""
        wanted = sought is None or is_sought(SLOPES < 0, self.direction) == sought
        _, memory, change = drawn_places(np.where(wanted, self.log_mass, -np.inf), kinds, rng)
        bins, widths = (
            self._bins[memory, ASPECT_OF[change]],
            blur_widths(self.usual, self._weights).sum(axis=1),
        )

        def run(bad: np.ndarray) -> np.ndarray:
            tilts = np.take_along_axis(self._tilts[bad.astype(int), kinds, memory, change], bins, axis=-1)
            repeated = self.pool[drawn(tilts * self._weights[memory], rng.random(len(kinds)))]
            return rng.normal(repeated, self.unit * WIDTHS[drawn(widths[memory], rng.random(len(kinds)))])

        return run
