"""The posterior over a pool of points, kept current as labels arrive.

It is a mixture of Gaussian processes, one for each kernel, weighted by their evidence. A label is absorbed by
matching moments, in time linear in the pool; every so often EP revisits all labels.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayes_gbs._kernel import ep
from bayes_gbs._kernel.basis import Basis
from bayes_gbs._kernel.kernels import Kernel, diagonal
from bayes_gbs._math.gaussian import probit_tilt, site, with_flips
from bayes_gbs._math.information import log_sum

#: Queries are chosen among steep halfspaces, as in the search with flips. Under a shallow transfer function
#: labels near the boundary look like coin tosses, and the questions stray to outliers.
STEEPNESS = 8.0
RANK = 256
JITTER = ep.jitter(STEEPNESS)
_SWEEPS = 3
_SLACK = 1e-8
_DRAW_RANK, _MOST_FEATURES = 1000, 10**7


@dataclass(frozen=True)
class Process:
    """The posterior of f at each row of the pool, under one kernel.

    Its covariance is the kernel, less features·explained·featuresᵀ from the last run of EP, less the outer
    product of each of ``recent`` with itself.
    """

    kernel: Kernel
    prior_variance: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    log_joint: np.ndarray  # of the labels and each of ep.NOISES
    sites: np.ndarray
    features: np.ndarray
    explained: np.ndarray
    recent: tuple[np.ndarray, ...] = ()

    @property
    def log_evidence(self) -> float:
        """The log probability of the labels."""
        return float(log_sum(self.log_joint))

    @property
    def noise(self) -> float:
        """The posterior mean of the flip rate."""
        return float(np.exp(self.log_joint - self.log_evidence) @ ep.NOISES)


def start(kernel: Kernel, pool: np.ndarray) -> Process:
    """The prior."""
    variance = diagonal(kernel, pool)
    return Process(
        kernel,
        variance,
        mean=np.zeros(len(pool)),
        variance=variance,
        log_joint=ep.LOG_NOISE_PRIOR,
        sites=np.zeros((2, 0)),
        features=np.zeros((len(pool), 0)),
        explained=np.zeros((0, 0)),
    )


def covariance(
    process: Process, pool: np.ndarray, rows: np.ndarray | list[int], others: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """The posterior covariance of f at ``rows`` with f at ``others``, by default the whole pool."""
    result = process.kernel(pool[rows], pool[others])
    result = result - process.features[rows] @ process.explained @ process.features[others].T
    if process.recent:
        left, right = (np.array([vector[part] for vector in process.recent]) for part in (rows, others))
        result -= left.T @ right
    return result


def observe(process: Process, pool: np.ndarray, row: int, sign: float) -> Process:
    """The posterior after one more label."""
    mean, variance = process.mean[row], process.variance[row]
    tilt = probit_tilt(mean, variance + JITTER, np.asarray(sign), process.noise)
    masses = with_flips(ep.chance(sign * mean, variance, STEEPNESS), ep.NOISES)
    shared = covariance(process, pool, [row])[0]
    return replace(
        _narrowed(process, shared, max(float(tilt.curvature), 0)),
        mean=process.mean + tilt.slope * shared,
        log_joint=process.log_joint + np.log(masses),
        sites=np.column_stack([process.sites, site(mean, variance, tilt)]),
    )


def revisit(process: Process, pool: np.ndarray, rows: np.ndarray, signs: np.ndarray) -> Process:
    """Weigh each label again in the light of the later ones, which is how a wrong one is found out."""
    basis = Basis.spanning(process.kernel, pool[rows], rank=RANK, tolerance=1e-6)
    fit = ep.propagate(
        *basis.project(pool[rows]), signs, STEEPNESS, sites=process.sites, sweeps=_SWEEPS, widening=0
    )
    features = basis.features(pool)
    explained = np.eye(len(fit.root)) - fit.root.T @ fit.root
    return Process(
        process.kernel,
        process.prior_variance,
        mean=features @ fit.mean,
        variance=np.maximum(
            process.prior_variance - np.einsum("ij,ij->i", features @ explained, features), 0
        ),
        log_joint=fit.log_noise + fit.log_evidence,
        sites=fit.sites,
        features=features,
        explained=explained,
    )


def anticipate(process: Process, pool: np.ndarray, row: int) -> Process:
    """The posterior as if f at ``row`` had been found to be its mean: only the doubt near it changes."""
    return _narrowed(process, covariance(process, pool, [row])[0], 1 / (process.variance[row] + _SLACK))


def doubt_left(before: tuple[Process, ...], after: tuple[Process, ...]) -> np.ndarray:
    """The share of the variance of f that is left at each row, averaged over the kernels."""
    shares = [new.variance / (old.variance + _SLACK) for old, new in zip(before, after, strict=True)]
    return np.mean(shares, axis=0)


def draw(process: Process, pool: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """f at every row: jointly through some landmark rows, and what those leave out independently."""

    def between(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return covariance(process, pool, left, right)

    rows = np.arange(len(pool))
    basis = Basis.spanning(between, rows, rank=min(_DRAW_RANK, _MOST_FEATURES // len(pool)), tolerance=1e-6)
    features = basis.features(rows)
    residual = np.maximum(process.variance - np.einsum("ij,ij->i", features, features), 0)
    shared = features @ rng.standard_normal(features.shape[1])
    return process.mean + shared + np.sqrt(residual) * rng.standard_normal(len(pool))


def _narrowed(process: Process, shared: np.ndarray, curvature: float) -> Process:
    vector = curvature**0.5 * shared
    variance = np.maximum(process.variance - vector**2, 0)
    return replace(process, variance=variance, recent=(*process.recent, vector))
