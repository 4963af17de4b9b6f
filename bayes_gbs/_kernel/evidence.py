"""Fit every kernel by EP, integrating over the steepness on a grid."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bayes_gbs._kernel import ep
from bayes_gbs._kernel.basis import Basis
from bayes_gbs._kernel.kernels import Kernel
from bayes_gbs._kernel.mixture import Mixture
from bayes_gbs._kernel.points import Points
from bayes_gbs._math.information import log_sum
from bayes_gbs._support.progress import progress
from bayes_gbs.models._constants.halfspaces import STEEPNESS_MEDIAN

_GRID = STEEPNESS_MEDIAN * 2.0 ** np.arange(-4, 5)
_LOG_PRIOR = ep.log_steepness_prior(_GRID)
#: The walk along the grid ends this many nats below the best of its kernel, or this many below the best of all.
_DROP = 3.0
_HOPELESS = 12.0


def fit_kernels(
    kernels: Sequence[Kernel], points: Points, labels: np.ndarray, n_classes: int, rank: int
) -> tuple[Mixture, np.ndarray]:
    """The posterior, with equal prior weight on each kernel, and the log evidence of each."""
    fits: list[tuple[Basis, ep.Approximation]] = []
    log_weights: list[float] = []
    log_evidence = []
    for kernel in progress(kernels, "weighing kernels"):
        basis = Basis.spanning(kernel, points, rank=rank, tolerance=1e-6)
        found = _walk(*basis.project(points), labels, n_classes, max(log_weights, default=-np.inf))
        fits += [(basis, fit) for fit, _ in found]
        log_weights += [log_weight for _, log_weight in found]
        log_evidence.append(log_sum(np.array(log_weights[-len(found) :])))
    return Mixture.weighing(fits, np.array(log_weights)), np.array(log_evidence)


def _walk(
    features: np.ndarray, residual: np.ndarray, labels: np.ndarray, n_classes: int, rival: float
) -> list[tuple[ep.Approximation, float]]:
    """Fits and their log weights, from the middle of the grid outwards until the weights have fallen away."""

    def fit_at(index: int, sites: np.ndarray | None) -> tuple[ep.Approximation, float]:
        fit = ep.propagate(features, residual, labels, n_classes, _GRID[index], sites=sites)
        return fit, fit.log_evidence + _LOG_PRIOR[index]

    middle = len(_GRID) // 2
    found = [fit_at(middle, None)]
    for direction in (range(middle + 1, len(_GRID)), range(middle - 1, -1, -1)):
        fit, log_weight = found[0]
        for index in direction:
            best = max(weight for _, weight in found)
            if log_weight < best - _DROP or (log_weight < best and best < rival - _HOPELESS):
                break
            fit, log_weight = fit_at(index, fit.sites)
            found.append((fit, log_weight))
    return found
