"""Expectation propagation for `models.kernel_halfspace` with the erf transfer, at one steepness.

The posterior is approximated by a Gaussian over the weights times a distribution over a grid of flip rates.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtr

from bayes_gbs._numerics.gaussian import probit_tilt, site, with_flips
from bayes_gbs._numerics.information import log_sum

#: The priors: log L is normal, and twice the flip rate is Beta(1, `NOISE_SHAPE`).
STEEPNESS_MEDIAN = 2.0
STEEPNESS_SPREAD = 0.75
NOISE_SHAPE = 4.0

_NODES = (np.arange(32) + 0.5) / 32
#: Flip rates, closer together near 0, where clean labels concentrate the posterior.
NOISES = _NODES**2 / 2
_NOISE_MASSES = _NODES * (1 - 2 * NOISES) ** (NOISE_SHAPE - 1)
LOG_NOISE_PRIOR = np.log(_NOISE_MASSES / _NOISE_MASSES.sum())

#: EP has converged once no leave-one-out probability moves by more than this in a full step.
TOLERANCE = 2e-3
MOST_SWEEPS = 200


@dataclass(frozen=True)
class Approximation:
    """The weights are N(mean, rootᵀ·root), and the flip rate has ``log_noise`` over `NOISES`.

    ``sites`` holds each label's Gaussian factor as (precision, shift), and ``loo`` each label's probability
    given all the others.
    """

    steepness: float
    mean: np.ndarray
    root: np.ndarray
    log_noise: np.ndarray
    log_evidence: float
    sites: np.ndarray
    loo: np.ndarray
    converged: bool

    @property
    def noise(self) -> float:
        """The posterior mean of the flip rate."""
        return float(np.exp(self.log_noise) @ NOISES)

    def latent(self, features: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of f at some points."""
        spread = features @ self.root.T
        return features @ self.mean, np.einsum("ij,ij->i", spread, spread) + residual


def jitter(steepness: np.ndarray | float) -> np.ndarray | float:
    """The variance of Gaussian jitter on f that makes its sign follow the erf transfer."""
    return 1 / (2 * math.pi * steepness**2)


def chance(mean: np.ndarray, variance: np.ndarray | float, steepness: np.ndarray | float) -> np.ndarray:
    """The mean of the erf transfer over f ~ N(mean, variance)."""
    return ndtr(mean / np.sqrt(variance + jitter(steepness)))


def log_steepness_prior(grid: np.ndarray) -> np.ndarray:
    """The prior's log masses on a geometric grid of steepnesses."""
    log_density = -((np.log(grid / STEEPNESS_MEDIAN) / STEEPNESS_SPREAD) ** 2) / 2
    return log_density - log_sum(log_density)


def propagate(
    features: np.ndarray,
    residual: np.ndarray,
    signs: np.ndarray,
    steepness: float,
    *,
    sites: np.ndarray | None = None,
    sweeps: int = MOST_SWEEPS,
) -> Approximation:
    """Update all sites at once, with damping, from ``sites`` until they settle or ``sweeps`` are done."""
    sites = np.zeros((2, len(signs))) if sites is None else sites
    before, step, last_move = np.full(len(signs), np.inf), 0.7, np.zeros(len(signs))
    for sweep in range(sweeps + 1):
        precision, shift = sites
        root = _covariance_root(features, precision)
        spread = features @ root.T
        whitened = shift @ spread
        mean, variance = spread @ whitened, np.einsum("ij,ij->i", spread, spread)

        # The cavity: the belief about each f(x) without its own label.
        share = 1 - precision * variance
        mean, variance = (mean - variance * shift) / share, variance / share
        masses = with_flips(chance(signs * mean, variance + residual, steepness)[:, None], NOISES)
        log_noise = LOG_NOISE_PRIOR + np.log(masses).sum(axis=0)
        log_mass = log_sum(log_noise)
        without = np.exp(log_noise - log_mass) / masses
        loo = 1 / without.sum(axis=1)

        move, before = loo - before, loo
        converged = bool(np.abs(move).max(initial=0) < TOLERANCE * step)
        if converged or sweep == sweeps:
            break
        if sweep:
            step = max(step * 0.7, 0.1) if move @ last_move < 0 else min(step * 1.1, 0.8)
            last_move = move
        tilt = probit_tilt(mean, variance + residual + jitter(steepness), signs, loo * (without @ NOISES))
        sites = sites + step * (np.array(site(mean, variance, tilt)) - sites)

    log_sites = np.log(share) + share * (2 * mean * shift + variance * shift**2 - precision * mean**2)
    log_gaussian = np.log(np.diagonal(root)).sum() + (whitened @ whitened - log_sites.sum()) / 2
    evidence = float(log_mass + log_gaussian)
    return Approximation(
        steepness, whitened @ root, root, log_noise - log_mass, evidence, sites, loo, converged
    )


def _covariance_root(features: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The inverse of the Cholesky factor of the weights' precision, I + Φᵀ·diag(precision)·Φ."""
    weighted = features * np.sqrt(precision)[:, None]
    matrix = weighted.T @ weighted
    matrix.flat[:: len(matrix) + 1] += 1
    return lapack.dtrtri(lapack.dpotrf(matrix, lower=True)[0], lower=True)[0]
