"""The regime and the two failure rates, summed out of `bayes_gbs.models.flaky_runs`.

Rates lie on a grid. The prior ties them only by a least rise, so the sum over pairs is a cumulative sum
along the grid. Arrays end with the rows and columns of `bayes_gbs._jobs.bisection.regimes`.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_gbs._core.sample import Estimate, moments
from bayes_gbs._jobs.bisection.regimes import HIGH, LOW, REGIME_OF
from bayes_gbs._math.information import drawn, log, log_sum
from bayes_gbs.models._constants.bisection import (
    CONSTANT_RATE,
    RATE_BOUNDS,
    RATES,
    REGIMES,
    UNEVEN,
    RatePairs,
    is_sought,
    rate_pairs,
)

#: Likelihoods this many nats below the best count as 0. Their products would be subnormal, which is slow.
_NEGLIGIBLE = 300
#: Choices multiply the odds of a right hint by the first, and divide those of uneven rates by the second.
_HINT_HOPE, _EVEN_HOPE = 10, 30


class Rate(NamedTuple):
    """A posterior mean, and a central interval."""

    mean: float
    low: float
    high: float


class Sides(NamedTuple):
    """For each of some hypotheses: the log evidence, the share of it that is of a change that is sought, and the
    posterior of the row and the rate on each side."""

    log_evidence: np.ndarray
    sought: np.ndarray
    before: np.ndarray
    after: np.ndarray

    def hoping_for_even_rates(self) -> Sides:
        """With the odds of uneven rates divided by `_EVEN_HOPE`, but for the share that is sought."""
        tilt = np.where(REGIME_OF == UNEVEN, 1 / _EVEN_HOPE, 1)
        kept = (self.before.sum(axis=-1) @ tilt).clip(1 / _EVEN_HOPE)
        factor = (tilt / kept[:, None])[..., None]
        return Sides(self.log_evidence + np.log(kept), self.sought, self.before * factor, self.after * factor)


class RatePrior:
    """P(a change, regime, before, after): a mixture of `RatePairs`.

    ``hope`` multiplies the odds of a right hint.
    """

    def __init__(
        self, least_difference: float, direction: str, hint: tuple[float, float] | None, hope: float = 1
    ) -> None:
        self.least_difference, self._direction, self._hint = least_difference, direction, hint
        parts = rate_pairs(least_difference, direction, hint)
        if hint is not None:
            parts[-1] = parts[-1]._replace(weight=parts[-1].weight * hope)
        self._parts = [_PairSums(pairs) for pairs in parts]

    @cached_property
    def hopeful(self) -> RatePrior | None:
        """The prior that leans to a right hint, if there is one. It serves to choose runs, and gives no probability."""
        return self._hint and RatePrior(self.least_difference, self._direction, self._hint, _HINT_HOPE)

    def given_change(self, old: np.ndarray, new: np.ndarray, only: bool | None = None) -> Sides:
        """The `Sides` of hypotheses that have these log likelihoods on each side.

        ``only`` keeps the changes that are sought, or those that are not.
        """
        before, after, wanted = np.zeros(old.shape), np.zeros(new.shape), np.zeros(old.shape[:2])
        (even_old, log_old), (even_new, log_new) = _scaled(old[:, :UNEVEN]), _scaled(new[:, :UNEVEN])
        # Under uneven rates one rate, the low side's, sets both sides: for a rise, and for a fall.
        uneven, log_uneven = _scaled(old[:, [LOW, HIGH]] + new[:, [HIGH, LOW]])
        for part in self._parts:
            if only not in (None, sought := is_sought(part.falls, self._direction)):
                continue
            low, high = (after, before) if part.falls else (before, after)
            on_low, on_high = part.marginals(*((even_new, even_old) if part.falls else (even_old, even_new)))
            on_both = part.uneven * uneven[:, int(part.falls)]
            low[:, :UNEVEN] += on_low
            high[:, :UNEVEN] += on_high
            low[:, LOW] += on_both
            high[:, HIGH] += on_both
            if sought:
                wanted[:, :UNEVEN] += on_low.sum(axis=-1)
                wanted[:, HIGH if part.falls else LOW] += on_both.sum(axis=-1)

        totals = before.sum(axis=-1)
        log_rows = log(totals) + np.hstack([log_old + log_new, log_uneven])
        log_evidence = log_sum(log_rows, axis=-1)
        shares = np.exp(log_rows - np.maximum(log_evidence, -np.finfo(float).max)[:, None])
        factor = shares / np.where(totals > 0, totals, 1)
        before *= factor[..., None]
        after *= factor[:, [*range(UNEVEN), HIGH, LOW], None]
        return Sides(log_evidence, (wanted * factor).sum(axis=-1).clip(0, 1), before, after)

    def draw(
        self, old: np.ndarray, new: np.ndarray, sought: bool, rng: np.random.Generator
    ) -> list[tuple[int, int]]:
        """The row and the place of the rate on each side, from their posterior under one hypothesis."""
        row, place = drawn_place(self.given_change(old[None], new[None], sought).before[0], rng)
        only = np.full_like(old, -1e200)
        only[row, place] = 0
        return [(row, place), drawn_place(self.given_change(only[None], new[None], sought).after[0], rng)]


def given_no_change(log_likelihood: np.ndarray) -> Sides:
    """The `Sides` of "nothing changed", as one hypothesis that has all the runs on its low side."""
    joint = log_likelihood + log(np.append(REGIMES, 0)[:, None] * CONSTANT_RATE)
    posterior = np.exp(joint - log_sum(joint))[None]
    return Sides(log_sum(joint)[None], np.zeros(1), posterior, posterior)


def drawn_place(posterior: np.ndarray, rng: np.random.Generator) -> tuple[int, int]:
    """A row and a column, drawn from a posterior over both."""
    return divmod(int(drawn(posterior.ravel(), np.float64(rng.random()))), posterior.shape[1])


class _PairSums:
    """Sums over one `RatePairs`."""

    def __init__(self, pairs: RatePairs) -> None:
        low = pairs.weight * pairs.regimes[:, None] * pairs.low
        self.falls, self.uneven = pairs.falls, low[UNEVEN]
        self._high, self._lowest = pairs.high, pairs.lowest
        # P(high | low) is cut off below `_lowest`. Its normaliser goes with the low rate.
        normaliser = self._above(pairs.high)
        self._low = low[:UNEVEN] / np.where(normaliser > 0, normaliser, 1)
        #: For each high rate, how many low rates allow it.
        self._allowed = np.searchsorted(self._lowest, np.arange(len(RATES)), side="right")

    def marginals(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prior times the likelihoods of both sides, summed over the high rate and over the low."""
        low, high = low * self._low, high * self._high
        below = np.zeros((*low.shape[:-1], len(RATES) + 1))
        low.cumsum(axis=-1, out=below[..., 1:])
        return low * self._above(high), high * below[..., self._allowed]

    def _above(self, high: np.ndarray) -> np.ndarray:
        """For each low rate, the sum of ``high`` over the rates that it allows."""
        above = np.zeros((*high.shape[:-1], len(RATES) + 1))
        high[..., ::-1].cumsum(axis=-1, out=above[..., 1:])
        return above[..., len(RATES) - self._lowest]


def rate_estimate(name: str, posterior: np.ndarray, prob: float) -> Estimate:
    """The estimate from a distribution on the grid, with an interval that holds at least ``prob`` of it."""
    posterior = posterior / posterior.sum()
    tail = (1 - prob) / 2
    low, high = np.minimum(np.searchsorted(posterior.cumsum(), [tail, 1 - tail]), len(RATES) - 1)
    return Estimate(name, *map(float, (*moments(RATES, posterior), RATE_BOUNDS[low], RATE_BOUNDS[high + 1])))


def _scaled(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likelihood over the grid, scaled to a largest value of 1, and the log of the scale."""
    top = log_likelihood.max(axis=-1)
    relative = log_likelihood - top[..., None]
    return np.exp(relative, out=np.zeros(relative.shape), where=relative > -_NEGLIGIBLE), top
