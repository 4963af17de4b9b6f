"""The two levels, the scale, the stalls and the drift, summed out of `bayes_gbs.models.shifted_numbers`.

Given which runs stalled and where the machine jumped, the model is linear and normal. A Kalman filter then takes the
level out of both the numbers and the indicator of a bad commit, and what is left is a regression through the origin
whose slope is the change (de Jong's augmented filter). Each kind of culprit keeps its likeliest such stories.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import log, log_sum
from bayes_gbs.models._constants.bisection import DRIFTS, EVENTS, NOISE_VARIANCES, STEP_VARIANCES

#: The stories that are kept for each kind and each way of drifting.
BEAM = 12
#: Stories are ranked under this rough prior of the change, which has a fifth of the parts of the true one.
_ROUGH = np.array([[0, 0, 0], [2**2, 12**2, 300**2], [0.5, 0.35, 0.15]])


class Stories(NamedTuple):
    """Each field is kinds, with "nothing changed" last, by ways of drifting by stories. Variances are in σ²."""

    #: The prior, over the standard deviations of the innovations.
    log_weight: np.ndarray
    #: The filter's state: the good level is ``level - lag * change``, with this variance.
    level: np.ndarray
    lag: np.ndarray
    variance: np.ndarray
    #: The least-squares change, its precision, and the sum of squared residuals.
    change: np.ndarray
    precision: np.ndarray
    squares: np.ndarray

    @classmethod
    def start(cls) -> Stories:
        zeros = np.zeros((2, len(DRIFTS), 1))
        return cls(zeros + np.log(DRIFTS)[:, None], *[zeros] * 6)

    def at(self, index: np.ndarray | tuple[np.ndarray, ...]) -> Stories:
        return Stories(*(values[index] for values in self))

    def branched(self, bad: np.ndarray, number: float, follows: bool) -> Stories:
        """Every way of going on with one more number, on a commit that is ``bad`` or not under each kind."""
        log_weight, level, lag, variance, change, precision, squares = (values[..., None] for values in self)
        log_weight, indicator = log_weight + log(EVENTS)[:, None], bad[:, None, None, None].astype(float)
        if follows:
            prior = variance + STEP_VARIANCES[:, None]
            total = prior + NOISE_VARIANCES
            surprise, leverage, gain = number - level, indicator - lag, prior / total
            residual, sharper = surprise - leverage * change, precision + leverage**2 / total
            divisor = np.where(sharper > 0, sharper, 1)
            squares = squares + residual**2 / total * np.where(sharper > 0, precision / divisor, 1)
            change = change + leverage * residual / total / divisor
            state = level + gain * surprise, lag + gain * leverage, gain * NOISE_VARIANCES
            grown = log_weight - np.log(total) / 2, *state, change, sharper, squares
        else:  # The level is wholly unknown, so the number tells of nothing else.
            grown = log_weight, np.float64(number), indicator, NOISE_VARIANCES, change, precision, squares
        return Stories(
            *(
                np.broadcast_to(values, log_weight.shape).reshape(*log_weight.shape[:2], -1)
                for values in grown
            )
        )

    def pruned(self, freedom: int, rounding: float) -> Stories:
        """The `BEAM` likeliest stories. They take over the mass of the rest, so that no kind loses by the cut."""
        log_mass = log_sum(fit(self, _ROUGH, freedom, rounding).log_mass, axis=-1)
        kept = np.argsort(-log_mass, axis=-1, kind="stable")[..., :BEAM]
        stories = Stories(*(np.take_along_axis(values, kept, -1) for values in self))
        lost = log_sum(log_mass, -1, True) - log_sum(np.take_along_axis(log_mass, kept, -1), -1, True)
        return stories._replace(log_weight=stories.log_weight + lost)


class Fit(NamedTuple):
    """Each story under each normal part of the change's prior, which is the last axis."""

    log_mass: np.ndarray
    #: The likeliest σ.
    scale: np.ndarray
    #: The degrees of freedom of a χ² that is as wide as σ's posterior.
    freedom: np.ndarray
    #: Given σ, the change is normal with the mean ``measured + expected * σ``, and this variance in σ².
    measured: np.ndarray
    expected: np.ndarray
    variance: np.ndarray


def fit(stories: Stories, prior: np.ndarray, freedom: int, rounding: float) -> Fit:
    """Each story's evidence and posterior, with the change integrated exactly and log σ by Laplace's method.

    ``freedom`` counts the numbers that followed another, and ``rounding`` is the sum of their squared rounding errors.
    """
    mean, variance, weight = prior
    change, precision, squares = (values[..., None] for values in stories[-3:])
    squares = squares + rounding
    freedom = max(freedom, 1)
    shrinkage = 1 / (1 + precision * variance)
    pull = precision * shrinkage * change
    quadratic, linear = squares + pull * change, pull * mean
    root = np.sqrt(linear**2 + 4 * quadratic * freedom)
    # Of the two forms of the root, each is taken where it does not cancel.
    summed = root + np.abs(linear)
    inverse = np.where(linear > 0, summed / (2 * quadratic), 2 * freedom / summed)
    misfit = squares * inverse**2 + precision * shrinkage * (change * inverse - mean) ** 2
    curvature = quadratic * inverse**2 + freedom
    log_mass = freedom * np.log(inverse) + (np.log(shrinkage / curvature) - misfit) / 2
    # Each normal density has a factor 1 / √2π, and Laplace's method takes one back.
    log_mass += stories.log_weight[..., None] + np.log(weight) - (freedom - 1) / 2 * np.log(2 * np.pi)
    return Fit(log_mass, 1 / inverse, curvature / 2, pull * variance, shrinkage * mean, shrinkage * variance)
