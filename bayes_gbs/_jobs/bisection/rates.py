"""The two failure rates, summed out of `bayes_gbs.models.flaky_bisection`.

Rates lie on a grid that is even in arcsin √rate, the scale on which a run resolves them equally well. The
prior ties them only by a least difference, so the sum over pairs is a cumulative sum along the grid.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_gbs._numerics.information import binary_entropy, log, log_sum

_STEPS = 160
#: The rates, and between them the bounds of the stretch of [0, 1] that each one stands for.
RATES = np.sin(np.linspace(0, np.pi / 2, _STEPS + 1)) ** 2
_BOUNDS = np.concatenate([[0], (RATES[1:] + RATES[:-1]) / 2, [1]])
#: What a run can be expected to show at each rate: its chance of failing, and its entropy.
MOMENTS = np.stack([RATES, binary_entropy(RATES)], axis=1)
# A finite stand-in for log 0, so that a count of 0 times it is 0.
_LOG_CHANCES = np.maximum(log(np.stack([RATES, 1 - RATES])), -1e200)

#: Prior probabilities: that nothing changed; that old commits never fail; that new ones always do.
UNCHANGED, NEVER_BEFORE, ALWAYS_AFTER = 0.2, 0.3, 0.1
#: If nothing changed, the probability that the test always fails, and also that it never does.
STEADY = 0.2


class Rate(NamedTuple):
    """A failure rate's posterior mean, and a central interval."""

    mean: float
    low: float
    high: float


class RatePrior:
    """P(before) P(after | before) if a commit is to blame, and one rate if nothing changed."""

    def __init__(self, least_difference: float) -> None:
        self.least_difference = least_difference
        least = RATES + np.where(RATES > 0, least_difference, least_difference / 2)
        #: For each rate before, the place of the lowest rate after.
        self._lowest = np.searchsorted(RATES, least - 1e-12)
        self._unchanged = (1 - 2 * STEADY) * np.diff(_BOUNDS)
        self._unchanged[[0, -1]] += STEADY
        self._after = np.full(len(RATES), (1 - ALWAYS_AFTER) / _STEPS)
        self._after[-1] = ALWAYS_AFTER
        room = self._above(self._after)
        before = np.where((room > 0) & (RATES > 0), 1 - RATES, 0)
        before *= (1 - NEVER_BEFORE) / before.sum()
        before[0] = NEVER_BEFORE
        self._before_per_room = before / np.where(room > 0, room, 1)
        #: For each rate after, how many rates before allow it.
        self._allowed = np.searchsorted(self._lowest, np.arange(len(RATES)), side="right")

    def given_change(self, old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log evidence and the posteriors of both rates, for rows of (failures, passes) on each side."""
        (before, log_before), (after, log_after) = _likelihood(old), _likelihood(new)
        before, after = before * self._before_per_room, after * self._after
        below = np.concatenate([np.zeros((len(before), 1)), before.cumsum(axis=1)], axis=1)
        before, after = before * self._above(after), after * below[:, self._allowed]
        evidence = before.sum(axis=1, keepdims=True)
        divisor = np.where(evidence > 0, evidence, 1)
        return log(evidence[:, 0]) + log_before + log_after, before / divisor, after / divisor

    def given_no_change(self, counts: np.ndarray) -> tuple[float, np.ndarray]:
        """The log evidence and the posterior of the one rate, for all the (failures, passes)."""
        log_joint = counts @ _LOG_CHANCES + np.log(self._unchanged)
        log_evidence = float(log_sum(log_joint))
        return log_evidence, np.exp(log_joint - log_evidence)

    def _above(self, after: np.ndarray) -> np.ndarray:
        """For each rate before, the sum of ``after`` over the rates that it allows."""
        padded = np.concatenate([after, np.zeros((*after.shape[:-1], 1))], axis=-1)
        return padded[..., ::-1].cumsum(axis=-1)[..., ::-1][..., self._lowest]


def summary(posterior: np.ndarray, interval: float) -> Rate:
    """The mean of a distribution on the grid, and an interval that holds at least ``interval`` of it."""
    posterior, tail = posterior / posterior.sum(), (1 - interval) / 2
    low, high = np.minimum(np.searchsorted(posterior.cumsum(), [tail, 1 - tail]), _STEPS)
    return Rate(float(posterior @ RATES), float(_BOUNDS[low]), float(_BOUNDS[high + 1]))


def _likelihood(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likelihood over the grid, scaled to a largest value of 1, and the log of the scale."""
    log_likelihood = counts @ _LOG_CHANCES
    top = log_likelihood.max(axis=1)
    return np.exp(log_likelihood - top[:, None]), top
