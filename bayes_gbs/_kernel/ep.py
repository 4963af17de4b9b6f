"""Expectation propagation for `models.kernel_halfspace` with the erf transfer, at one steepness.

The posterior is approximated by a Gaussian over the weights times a distribution over a grid of flip rates. Each
class has its own mean weights, and all share one covariance, so the linear algebra does not grow with the classes.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from bayes_gbs._kernel.relevance import Relevance
from bayes_gbs._math.gaussian import label_tilt, lead, site, winning_chances, with_flips
from bayes_gbs._math.information import log_sum, normalised
from bayes_gbs.models._constants.halfspaces import NOISE_SHAPE, STEEPNESS_MEDIAN, STEEPNESS_SPREAD

_NODES = (np.arange(32) + 0.5) / 32
#: Flip rates, closer together near 0, where clean labels concentrate the posterior.
NOISES = _NODES**2 / 2

#: EP has converged once no leave-one-out probability moves by more than this in a full step.
TOLERANCE = 2e-3
#: The most by which a surprising label may widen the belief about its point. Forbidding it biases the flip
#: rate and the steepness downwards; not limiting it makes EP unstable.
WIDENING = 0.3
#: After this many sweeps the widening is withdrawn, gradually.
_PATIENCE = 30
_FOLDS = 8


def log_noise_prior(first: float, second: float) -> np.ndarray:
    """The log masses on `NOISES` of a flip rate that is half of a Beta(first, second)."""
    return normalised((2 * first - 1) * np.log(_NODES) + (second - 1) * np.log1p(-2 * NOISES))


LOG_NOISE_PRIOR = log_noise_prior(1, NOISE_SHAPE)


@dataclass(frozen=True)
class Approximation:
    """Each class's weights are N(its column of mean, rootᵀ·root), and the flip rate has ``log_noise`` over `NOISES`.

    ``sites`` has a row for each label's Gaussian factor, as `gaussian.site` gives it, and then one for each weight
    of uncertain relevance. ``others`` holds the scores of each labelled point given all the other labels, in
    standard deviations, and ``loo`` the probability that this gives its label. Beyond two classes both are
    pessimistic, because the other sites would make up for the missing one; `held_out` lets them.
    """

    steepness: float
    mean: np.ndarray
    root: np.ndarray
    log_noise: np.ndarray
    log_evidence: float
    sites: np.ndarray
    others: np.ndarray
    loo: np.ndarray
    converged: bool

    @property
    def noise(self) -> float:
        """The posterior mean of the flip rate."""
        return mean_noise(self.log_noise)

    def latent(self, features: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At some points, the mean of each class's f, and their variance."""
        spread = features @ self.root.T
        return features @ self.mean, np.einsum("ij,ij->i", spread, spread) + residual

    def deviations(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of the weights less their mean, as draws × coordinates × classes."""
        rank, n_classes = self.mean.shape
        flat = rng.standard_normal((n_draws * n_classes, rank)) @ self.root
        return flat.reshape(n_draws, n_classes, rank).swapaxes(1, 2)


def mean_noise(log_masses: np.ndarray) -> float:
    """The mean of a flip rate, from log masses on `NOISES` that need not sum to 1."""
    masses = np.exp(log_masses - log_masses.max())
    return float(masses @ NOISES / masses.sum())


def jitter(steepness: np.ndarray | float) -> np.ndarray | float:
    """The variance of Gaussian jitter on f that makes its sign follow the erf transfer."""
    return 1 / (2 * math.pi * steepness**2)


def standardised(mean: np.ndarray, variance: np.ndarray | float, steepness: np.ndarray | float) -> np.ndarray:
    """The mean of each class's f, in standard deviations of f plus its jitter. The classes come last."""
    return mean / np.sqrt(variance + jitter(steepness))[..., None]


def chances(mean: np.ndarray, variance: np.ndarray | float, steepness: np.ndarray | float) -> np.ndarray:
    """The probability of each class before flips, where its f is N(mean, variance). The classes come last."""
    return winning_chances(standardised(mean, variance, steepness))


def log_steepness_prior(grid: np.ndarray, median: float = STEEPNESS_MEDIAN) -> np.ndarray:
    """The prior's log masses on a geometric grid of steepnesses."""
    return normalised(-((np.log(grid / median) / STEEPNESS_SPREAD) ** 2) / 2)


def propagate(
    features: np.ndarray,
    residual: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    steepness: float,
    *,
    sites: np.ndarray | None = None,
    sweeps: int = 200,
    widening: float = WIDENING,
    log_prior: np.ndarray = LOG_NOISE_PRIOR,
    relevance: Relevance | None = None,
) -> Approximation:
    """Update all sites at once, with damping, from ``sites`` until they settle or ``sweeps`` are done.

    ``labels`` are the indices of classes, and ``log_prior`` is that of the flip rate. ``relevance`` narrows the
    prior of the last few weights.
    """
    n, n_free = len(labels), n_classes - 1
    if relevance:
        rank = features.shape[1]
        features = np.vstack([features, np.eye(relevance.count, rank, rank - relevance.count)])
    proper = np.zeros((len(features), 1 + n_classes))
    sites = proper if sites is None else sites
    before = np.full(n, np.inf)
    step = 0.7
    last_move = np.zeros(n)
    for sweep in range(sweeps + 1):
        while (gaussian := _combined(features, sites[:, 0])) is None:
            sites, widening = (sites + proper) / 2, widening * 0.8
        precision, shift, proper = sites[:, 0], sites[:, 1:], sites
        root, spread, variance = gaussian
        whitened = spread.T @ shift

        # The cavity: the belief about each f(x) without its own label.
        share = 1 - precision * variance
        mean, variance = (spread @ whitened - variance[:, None] * shift) / share[:, None], variance / share
        total = variance[:n] + residual + jitter(steepness)
        others = mean[:n] / np.sqrt(total)[:, None]
        label = lead(others, labels)
        masses = with_flips(label.chance[:, None], NOISES, n_classes)
        log_noise = log_prior + np.log(masses).sum(axis=0)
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
        tilt = label_tilt(mean[:n], total, label, loo * (without @ NOISES))
        moved = sites[:n] + step * (site(mean[:n], variance[:n], tilt, widening) - sites[:n])
        sites = (
            np.vstack([moved, relevance.moved(sites[n:], mean[n:], variance[n:], step)])
            if relevance
            else moved
        )

    if relevance:
        log_mass += relevance.tilted(mean[n:], variance[n:])[0].sum()
    squares = 2 * mean * shift + variance[:, None] * shift**2 - precision[:, None] * mean**2
    log_sites = n_free * np.log(share) + share * squares.sum(axis=1)
    log_gaussian = n_free * np.log(np.diagonal(root)).sum() + ((whitened**2).sum() - log_sites.sum()) / 2
    evidence = float(log_mass + log_gaussian)
    return Approximation(
        steepness, root.T @ whitened, root, normalised(log_noise), evidence, sites, others, loo, converged
    )


def held_out(
    fit: Approximation, features: np.ndarray, residual: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Like ``fit.others``, but from running EP again without each of a few folds. The priors are the default ones."""
    scores = np.empty(fit.others.shape)
    by_class = np.argsort(labels, kind="stable")
    for fold in range(min(_FOLDS, len(labels))):
        out = by_class[fold::_FOLDS]
        kept = np.delete(by_class, np.s_[fold::_FOLDS])
        rest = propagate(
            features[kept],
            residual[kept],
            labels[kept],
            fit.mean.shape[1],
            fit.steepness,
            sites=fit.sites[kept],
        )
        scores[out] = standardised(*rest.latent(features[out], residual[out]), fit.steepness)
    return scores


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
