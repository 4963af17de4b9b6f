"""Expectation propagation for `models.kernel_halfspace` with the erf transfer, at one steepness.

The posterior is approximated by a Gaussian over the weights times a distribution over a grid of flip rates.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import ndtr

from bayes_gbs._math.gaussian import probit_tilt, site, with_flips
from bayes_gbs._math.information import log_sum
from bayes_gbs._math.priors import NOISE_SHAPE, STEEPNESS_MEDIAN, STEEPNESS_SPREAD

_NODES = (np.arange(32) + 0.5) / 32
#: Flip rates, closer together near 0, where clean labels concentrate the posterior.
NOISES = _NODES**2 / 2
_NOISE_MASSES = _NODES * (1 - 2 * NOISES) ** (NOISE_SHAPE - 1)
LOG_NOISE_PRIOR = np.log(_NOISE_MASSES / _NOISE_MASSES.sum())

#: EP has converged once no leave-one-out probability moves by more than this in a full step.
TOLERANCE = 2e-3
#: The most by which a surprising label may widen the belief about its point. Forbidding it biases the flip
#: rate and the steepness downwards; not limiting it makes EP unstable.
WIDENING = 0.3
#: After this many sweeps the widening is withdrawn, gradually.
_PATIENCE = 30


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


def log_steepness_prior(grid: np.ndarray, median: float = STEEPNESS_MEDIAN) -> np.ndarray:
    """The prior's log masses on a geometric grid of steepnesses."""
    log_density = -((np.log(grid / median) / STEEPNESS_SPREAD) ** 2) / 2
    return log_density - log_sum(log_density)


def propagate(
    features: np.ndarray,
    residual: np.ndarray,
    signs: np.ndarray,
    steepness: float,
    *,
    sites: np.ndarray | None = None,
    sweeps: int = 200,
    widening: float = WIDENING,
) -> Approximation:
    """Update all sites at once, with damping, from ``sites`` until they settle or ``sweeps`` are done."""
    proper = np.zeros((2, len(signs)))
    sites = proper if sites is None else sites
    before, step, last_move = np.full(len(signs), np.inf), 0.7, np.zeros(len(signs))
    for sweep in range(sweeps + 1):
        while (gaussian := _combined(features, sites[0])) is None:
            sites, widening = (sites + proper) / 2, widening * 0.8
        (precision, shift), proper = sites, sites
        root, spread, variance = gaussian
        whitened = shift @ spread
        mean = spread @ whitened

        # The cavity: the belief about each f(x) without its own label.
        share = 1 - precision * variance
        mean, variance = (mean - variance * shift) / share, variance / share
        masses = with_flips(chance(signs * mean, variance + residual, steepness)[:, None], NOISES)
        log_noise = LOG_NOISE_PRIOR + np.log(masses).sum(axis=0)
        log_mass = log_sum(log_noise)
        without = np.exp(log_noise - log_mass) / masses
        loo = 1 / without.sum(axis=1)

        move, before = loo - before, loo
        converged = bool(np.abs(move).max() < TOLERANCE * step)
        if converged or sweep == sweeps:
            break
        if sweep:
            step = max(step * 0.7, 0.1) if move @ last_move < 0 else min(step * 1.1, 0.8)
            last_move = move
        if sweep > _PATIENCE:
            widening *= 0.9
        tilt = probit_tilt(mean, variance + residual + jitter(steepness), signs, loo * (without @ NOISES))
        sites = sites + step * (np.array(site(mean, variance, tilt, widening)) - sites)

    log_sites = np.log(share) + share * (2 * mean * shift + variance * shift**2 - precision * mean**2)
    log_gaussian = np.log(np.diagonal(root)).sum() + (whitened @ whitened - log_sites.sum()) / 2
    evidence = float(log_mass + log_gaussian)
    return Approximation(
        steepness, whitened @ root, root, log_noise - log_mass, evidence, sites, loo, converged
    )


def _combined(
    features: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The root of the weights' covariance, features·rootᵀ, and the variance of f at each point.

    None if negative precisions have made the Gaussian, or one of its cavities, improper.
    """
    weighted = features * np.sqrt(np.abs(precision))[:, None]
    negative = weighted[precision < 0]
    factor, failed = lapack.dpotrf(
        np.eye(features.shape[1]) + weighted.T @ weighted - 2 * (negative.T @ negative), lower=True
    )
    if failed:
        return None
    root = lapack.dtrtri(factor, lower=True)[0]
    spread = blas.dtrmm(1.0, root, features.T, lower=True).T
    variance = np.einsum("ij,ij->i", spread, spread)
    return None if (precision * variance).max() >= 1 else (root, spread, variance)
