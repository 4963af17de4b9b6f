"""Being right about a continuous target: lying within a tolerance of the truth."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri

from bayes_gbs._core.parametric import Parametric, widths
from bayes_gbs._core.sample import USUAL_PROB, Element, Sample, moments
from bayes_gbs._experiments.runs import Values
from bayes_gbs._math.information import log, log_sum

#: By default a tolerance is this many times the precision, which holds 95% of a Gaussian, or this share of the SD.
_TIMES_PRECISION, _SHARE_OF_SD = 2, 0.25
#: A mass of fewer particles than this is too small for them to show.
_FEWEST = 5


def checked(tolerance: Any, belief: Parametric) -> dict[str, float]:
    """The tolerance of each element, from one number for all the targets or a mapping of sites."""
    given = tolerance if isinstance(tolerance, Mapping) else dict.fromkeys(belief.targets, tolerance)
    return _by_element(widths("tolerance", given, belief), belief.sample)


def by_default(belief: Parametric, precision: Mapping[str, float] | None = None) -> dict[str, float] | None:
    """The default tolerance of each element; None for a discrete target or a grid's leader, which need none."""
    if not belief.is_continuous:
        return None
    sample = belief.sample
    if precision:
        return _by_element({name: _TIMES_PRECISION * sd for name, sd in precision.items()}, sample)
    if len(belief.hypotheses):
        return None
    # The SD is taken from the interval, since that of a prior with heavy tails is arbitrary.
    per_width = _SHARE_OF_SD / (2 * ndtri((1 + USUAL_PROB) / 2))
    return {
        estimate.name: 0.0
        if sample.columns[estimate.name].site in sample.discrete
        else per_width * (estimate.high - estimate.low)
        for estimate in sample.estimates(names=belief.targets)
    }


def gaps(sample: Sample, column: Element, truth: Values) -> np.ndarray:
    """How far each draw of an element lies above the truth."""
    place = [element.name for element in sample.select([column.site])].index(column.name)
    return column.values - column.nearest(np.ravel(truth[column.site]).astype(float)[place], sample.weights)


def score(sample: Sample, truth: Values, tolerance: Mapping[str, float]) -> tuple[float, float, float]:
    """The log odds against lying near the truth, 1 if the estimate does not, and the mass near the estimate."""
    columns = sample.select(list(tolerance))
    weights = sample.weights
    limits = np.array([*tolerance.values()])
    offsets = np.array([gaps(sample, column, truth) for column in columns])
    misses = np.array(
        [
            _mode(offset, weights) if column.site in sample.discrete else weights @ offset
            for column, offset in zip(columns, offsets, strict=True)
        ]
    )
    near_truth, near_estimate = (
        (np.abs(offset.T) <= limits).all(axis=1) for offset in (offsets, offsets - misses[:, None])
    )
    log_masses = log(np.array([weights @ ~near_truth, weights @ near_truth]))
    least = math.log(_FEWEST / len(weights))
    if not sample.fixed and log_masses.min() < least:
        tails = np.minimum(_gaussian_masses(*moments(offsets, weights[None]), limits), least)
        log_masses = np.where(log_masses < least, np.maximum(log_masses, tails), log_masses)
    return (
        float(log_masses[0] - log_masses[1]),
        float((np.abs(misses) > limits).any()),
        float(weights @ near_estimate),
    )


def _gaussian_masses(means: np.ndarray, sds: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The log mass beyond the limits, and within them all, of independent Gaussians. They go on where particles end."""
    sds = np.maximum(sds, 1e-12 * (np.abs(means) + limits) + 1e-300)
    near, far = (limits - np.abs(means)) / sds, (-limits - np.abs(means)) / sds
    beyond = np.logaddexp(log_ndtr(-near), log_ndtr(far))
    within = log_ndtr(near) + log(-np.expm1(log_ndtr(far) - log_ndtr(near)))
    return np.array([log_sum(beyond[limits > 0], axis=0), within[limits > 0].sum()])


def _mode(values: np.ndarray, weights: np.ndarray) -> float:
    levels, places = np.unique(values, return_inverse=True)
    return float(levels[np.bincount(places, weights).argmax()])


def _by_element(given: Mapping[str, float], sample: Sample) -> dict[str, float]:
    return {column.name: width for name, width in given.items() for column in sample.select([name])}
