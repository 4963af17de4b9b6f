"""The posterior over a pool of points, kept current as labels arrive.

It is a mixture of Gaussian processes, one for each kernel and steepness, weighted by their evidence. A label
is absorbed by matching moments, in time linear in the pool; every so often EP revisits all labels.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayes_gbs._jobs.kernel import ep
from bayes_gbs._jobs.kernel.basis import Basis
from bayes_gbs._jobs.kernel.kernels import Kernel, diagonal
from bayes_gbs._jobs.kernel.mixture import Mixture
from bayes_gbs._numerics.gaussian import expected_entropy, probit_tilt, site, with_flips
from bayes_gbs._numerics.information import binary_entropy, log_sum

STEEPNESSES = np.array([1.0, 3.0])
RANK = 256
_SWEEPS = 3


@dataclass(frozen=True)
class Process:
    """The posteriors under one kernel. The first axis of each array runs over `STEEPNESSES`.

    The covariance of f is the kernel, less features·explained·featuresᵀ from the last run of EP, less the
    outer product of each of ``recent`` with itself.
    """

    kernel: Kernel
    prior_variance: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    log_joint: np.ndarray  # of the labels and each flip rate
    sites: np.ndarray
    features: np.ndarray
    explained: np.ndarray
    recent: tuple[np.ndarray, ...] = ()

    @property
    def log_evidence(self) -> np.ndarray:
        """The log probability of the labels, for each steepness."""
        return log_sum(self.log_joint, axis=1)

    @property
    def noise(self) -> np.ndarray:
        """The posterior mean of the flip rate, for each steepness."""
        return np.exp(self.log_joint - self.log_evidence[:, None]) @ ep.NOISES


def start(kernel: Kernel, pool: np.ndarray) -> Process:
    """The prior."""
    count, variance = len(STEEPNESSES), diagonal(kernel, pool)
    return Process(
        kernel,
        variance,
        mean=np.zeros((count, len(pool))),
        variance=np.tile(variance, (count, 1)),
        log_joint=np.tile(ep.LOG_NOISE_PRIOR, (count, 1)),
        sites=np.zeros((count, 2, 0)),
        features=np.zeros((len(pool), 0)),
        explained=np.zeros((count, 0, 0)),
    )


def covariance(process: Process, pool: np.ndarray, row: int) -> np.ndarray:
    """The posterior covariance of f at one row with f at every row."""
    prior = process.kernel(pool[[row]], pool)
    result = prior - (process.explained @ process.features[row]) @ process.features.T
    for vector in process.recent:
        result -= vector[:, [row]] * vector
    return result


def observe(process: Process, pool: np.ndarray, row: int, sign: float) -> Process:
    """The posterior after one more label."""
    mean, variance = process.mean[:, row], process.variance[:, row]
    tilt = probit_tilt(mean, variance + ep.jitter(STEEPNESSES), np.asarray(sign), process.noise)
    masses = with_flips(ep.chance(sign * mean, variance, STEEPNESSES)[:, None], ep.NOISES)
    shared = covariance(process, pool, row)
    return replace(
        _narrowed(process, shared, np.maximum(tilt.curvature, 0)),
        mean=process.mean + tilt.slope[:, None] * shared,
        log_joint=process.log_joint + np.log(masses),
        sites=np.dstack([process.sites, np.transpose(site(mean, variance, tilt))]),
    )


def anticipate(process: Process, pool: np.ndarray, row: int) -> Process:
    """The posterior as if f at ``row`` had been found to be its mean: only the doubt near it changes."""
    spread = process.variance[:, row] + ep.jitter(STEEPNESSES) / 100
    return _narrowed(process, covariance(process, pool, row), 1 / spread)


def refine(
    process: Process, pool: np.ndarray, rows: np.ndarray, signs: np.ndarray, sweeps: int
) -> tuple[Basis, list[ep.Approximation]]:
    """Run EP on the labelled points, from the sites that ``process`` has for them."""
    # Before any label, one point of the pool stands in as a landmark, and no site is put on it.
    points = pool[rows] if len(rows) else pool[:1]
    basis = Basis.spanning(process.kernel, points, rank=RANK, tolerance=1e-6)
    features, residual = (values[: len(rows)] for values in basis.project(points))
    return basis, [
        ep.propagate(features, residual, signs, steepness, sites=sites, sweeps=sweeps)
        for steepness, sites in zip(STEEPNESSES, process.sites, strict=True)
    ]


def revisit(process: Process, pool: np.ndarray, rows: np.ndarray, signs: np.ndarray) -> Process:
    """Weigh each label again in the light of the later ones, which is how a wrong one is found out."""
    basis, fits = refine(process, pool, rows, signs, _SWEEPS)
    features = basis.features(pool)
    explained = np.array([np.eye(len(fit.root)) - fit.root.T @ fit.root for fit in fits])
    lost = np.array([np.einsum("ij,ij->i", features @ matrix, features) for matrix in explained])
    return Process(
        process.kernel,
        process.prior_variance,
        mean=np.array([features @ fit.mean for fit in fits]),
        variance=np.maximum(process.prior_variance - lost, 0),
        log_joint=np.array([fit.log_noise + fit.log_evidence for fit in fits]),
        sites=np.array([fit.sites for fit in fits]),
        features=features,
        explained=explained,
    )


def settle(processes: tuple[Process, ...], pool: np.ndarray, rows: np.ndarray, signs: np.ndarray) -> Mixture:
    """The posterior with EP run to convergence, for predictions and draws at any points."""
    fits = []
    for process in processes:
        basis, found = refine(process, pool, rows, signs, ep.MOST_SWEEPS)
        fits += [(basis, fit) for fit in found]
    return Mixture.weighing(fits, np.array([fit.log_evidence for _, fit in fits]))


def disagreement(processes: tuple[Process, ...]) -> np.ndarray:
    """The mutual information, in nats, between each row's label and the hypothesis."""
    log_weights = np.concatenate([process.log_evidence for process in processes])
    weights = np.exp(log_weights - log_sum(log_weights))
    mean = np.concatenate([process.mean for process in processes])
    variance = np.concatenate([process.variance for process in processes])
    noise = np.concatenate([process.noise for process in processes])[:, None]
    steepness = np.tile(STEEPNESSES, len(processes))[:, None]
    positive = weights @ with_flips(ep.chance(mean, variance, steepness), noise)
    return binary_entropy(positive) - weights @ expected_entropy(mean, variance, ep.jitter(steepness), noise)


def _narrowed(process: Process, shared: np.ndarray, curvature: np.ndarray) -> Process:
    vector = np.sqrt(curvature)[:, None] * shared
    variance = np.maximum(process.variance - vector**2, 0)
    return replace(process, variance=variance, recent=(*process.recent, vector))
