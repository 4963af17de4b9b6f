"""The two failure rates, summed out of `bayes_gbs.models.flaky_bisection`.

Rates lie on a grid. The prior ties them only by a least difference, so the sum over pairs is a cumulative sum
along the grid.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import binary_entropy, drawn, log, log_sum
from bayes_gbs._math.priors import CONSTANT_RATE, RATE_AFTER, RATE_BOUNDS, RATES, rate_before

#: What a run can be expected to show at each rate: its chance of failing, and its entropy.
MOMENTS = np.stack([RATES, binary_entropy(RATES)], axis=1)
# A finite stand-in for log 0, so that a count of 0 times it is 0.
_LOG_CHANCES = np.maximum(log(np.stack([RATES, 1 - RATES])), -1e200)


class Rate(NamedTuple):
    """A failure rate's posterior mean, and a central interval."""

    mean: float
    low: float
    high: float


class RatePrior:
    """P(before) P(after | before) if a commit is to blame, and one rate if nothing changed."""

    def __init__(self, least_difference: float) -> None:
        self.least_difference = least_difference
        before, self._lowest = rate_before(least_difference)
        # P(after | before) is `RATE_AFTER` cut off below `_lowest`. Its normaliser goes with the rate before.
        normaliser = self._above(RATE_AFTER)
        self._before = before / np.where(normaliser > 0, normaliser, 1)
        #: For each rate after, how many rates before allow it.
        self._allowed = np.searchsorted(self._lowest, np.arange(len(RATES)), side="right")

    def given_change(self, old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log evidence and the posteriors of both rates, for rows of (failures, passes) on each side."""
        (before, log_before), (after, log_after) = _likelihood(old), _likelihood(new)
        before, after = before * self._before, after * RATE_AFTER
        below = np.concatenate([np.zeros((len(before), 1)), before.cumsum(axis=1)], axis=1)
        before, after = before * self._above(after), after * below[:, self._allowed]
        evidence = before.sum(axis=1, keepdims=True)
        divisor = np.where(evidence > 0, evidence, 1)
        return log(evidence[:, 0]) + log_before + log_after, before / divisor, after / divisor

    def given_no_change(self, counts: np.ndarray) -> tuple[float, np.ndarray]:
        """The log evidence and the posterior of the one rate, for all the (failures, passes)."""
        log_joint = counts @ _LOG_CHANCES + np.log(CONSTANT_RATE)
        log_evidence = float(log_sum(log_joint))
        return log_evidence, np.exp(log_joint - log_evidence)

    def draw(self, old: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
        """Both rates from their posterior, given the (failures, passes) on each side of a culprit."""
        before = drawn(self.given_change(old[None], new[None])[1][0], np.float64(rng.random()))
        after = _likelihood(new[None])[0][0] * RATE_AFTER * (np.arange(len(RATES)) >= self._lowest[before])
        return RATES[before], RATES[drawn(after, np.float64(rng.random()))]

    def _above(self, after: np.ndarray) -> np.ndarray:
        """For each rate before, the sum of ``after`` over the rates that it allows."""
        padded = np.concatenate([after, np.zeros((*after.shape[:-1], 1))], axis=-1)
        return padded[..., ::-1].cumsum(axis=-1)[..., ::-1][..., self._lowest]


def summary(posterior: np.ndarray, interval: float) -> Rate:
    """The mean of a distribution on the grid, and an interval that holds at least ``interval`` of it."""
    posterior, tail = posterior / posterior.sum(), (1 - interval) / 2
    low, high = np.minimum(np.searchsorted(posterior.cumsum(), [tail, 1 - tail]), len(RATES) - 1)
    return Rate(float(posterior @ RATES), float(RATE_BOUNDS[low]), float(RATE_BOUNDS[high + 1]))


def _likelihood(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likelihood over the grid, scaled to a largest value of 1, and the log of the scale."""
    log_likelihood = counts @ _LOG_CHANCES
    top = log_likelihood.max(axis=1)
    return np.exp(log_likelihood - top[:, None]), top
