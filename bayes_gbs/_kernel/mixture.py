"""The posterior as a mixture over kernels and steepnesses, each weighted by its evidence."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from bayes_gbs._kernel import ep
from bayes_gbs._kernel.basis import Basis, pivoted_cholesky
from bayes_gbs._kernel.kernels import blocks
from bayes_gbs._kernel.points import Points
from bayes_gbs._kernel.sharpness import GRID, Sharpness
from bayes_gbs._math.gaussian import contrast, lead, with_flips
from bayes_gbs._math.information import log_sum, normalised
from bayes_gbs._support.checks import whole

MOST_JOINT_POINTS = 5000
MOST_DRAWS = 10_000
#: Draws × points × classes. Beyond two classes each of these costs a quadrature.
_MOST_SCORES = 2 * 10**7
_NEGLIGIBLE = 1e-6
_DRAWS_AT_ONCE = 64


def _erf_chances(latent: np.ndarray, steepness: np.ndarray) -> np.ndarray:
    return ep.chances(latent, 0.0, steepness)


@dataclass(frozen=True)
class Draws:
    """Draws from the posterior, jointly at some points.

    Attributes
    ----------
    latent
        f, as draws × points. The halfspace of a draw is the sign of f. With more than two classes it is
        draws × points × classes, sums to 0 over the classes, and a draw picks the class whose f is largest.
    steepness, noise
        The L and the flip rate of each draw.
    probability
        Each draw's chance of observing the second class, as draws × points. With more than two classes it is
        that of each class, as draws × points × classes.
    """

    latent: np.ndarray
    steepness: np.ndarray
    noise: np.ndarray
    probability: np.ndarray

    @classmethod
    def of(
        cls,
        latent: np.ndarray,
        steepness: np.ndarray,
        noise: np.ndarray,
        chances: Callable[[np.ndarray, np.ndarray], np.ndarray] = _erf_chances,
    ) -> Self:
        """The draws, from f as draws × points × classes, also for two classes, and each draw's steepness and noise.

        ``chances`` turns f and the steepness into the chance of each class before flips.
        """
        n_classes = latent.shape[2]
        kept = contrast(latent) if n_classes == 2 else latent - latent.mean(axis=2, keepdims=True)
        probability = np.empty(kept.shape)
        for rows in blocks(np.arange(len(latent)), _DRAWS_AT_ONCE):
            clean = chances(latent[rows], steepness[rows, None])
            observed = with_flips(clean, noise[rows, None, None], n_classes)
            probability[rows] = observed[..., 1] if n_classes == 2 else observed
        return cls(kept, steepness, noise, probability)


class Posterior(Protocol):
    """What the fast approximation and NUTS both provide."""

    def draw(self, points: Points, n_draws: int, rng: np.random.Generator) -> Draws:
        """Joint draws at the points."""

    def probability(self, points: Points, flips: bool) -> np.ndarray:
        """The chance of each class, after flips or before them, as points × classes."""


@dataclass(frozen=True)
class Component:
    """One kernel and one steepness, with its posterior probability."""

    weight: float
    basis: Basis
    fit: ep.Approximation


@dataclass(frozen=True)
class Mixture:
    """The `Posterior` from EP.

    ``loo`` is the probability of each label given the others, and ``sharpness`` multiplies the mean of every f.
    """

    components: tuple[Component, ...]
    loo: np.ndarray
    sharpness: float = 1.0

    @classmethod
    def weighing(cls, fits: Sequence[tuple[Basis, ep.Approximation]], log_weights: np.ndarray) -> Self:
        """The mixture of those ``fits`` whose weight is not negligible."""
        weights = np.exp(log_weights - log_sum(log_weights))
        kept = np.flatnonzero(weights > _NEGLIGIBLE).tolist()
        parts = tuple(Component(weights[i] / weights[kept].sum(), *fits[i]) for i in kept)
        return cls(parts, 1 / np.sum([part.weight / part.fit.loo for part in parts], axis=0))

    @property
    def n_classes(self) -> int:
        return self.components[0].fit.mean.shape[1]

    def probability(self, points: Points, flips: bool) -> np.ndarray:
        total = np.zeros((len(points), self.n_classes))
        for part in self.components:
            mean, variance = part.fit.latent(*part.basis.project(points))
            clean = ep.chances(self.sharpness * mean, variance, part.fit.steepness)
            total += part.weight * with_flips(clean, part.fit.noise if flips else 0.0, self.n_classes)
        return np.clip(total, 0, 1)

    def calibrated(self, points: Points, labels: np.ndarray) -> Self:
        """The mixture with the sharpness and the flip rate that best explain the training labels when held out.

        The covariance that the classes share makes the scores timid, and timid scores make flips look rarer than
        they are. Two classes lose nothing by sharing, and stay as they are.
        """
        if self.n_classes == 2:
            return self
        best = max(self.components, key=lambda part: part.weight)
        scores = ep.held_out(best.fit, *best.basis.project(points), labels)
        # The only example of a class cannot be foreseen, which says nothing about the scores.
        fair = np.bincount(labels)[labels] > 1
        clean = np.array([lead(value * scores[fair], labels[fair]).chance for value in GRID])
        log_joint = (
            np.log(with_flips(clean[..., None], ep.NOISES, self.n_classes)).sum(axis=1) + ep.LOG_NOISE_PRIOR
        )
        prior = Sharpness.prior(self.n_classes)
        sharpness = prior.after(log_sum(log_joint, axis=1)).value
        log_noise = normalised(log_sum(log_joint + prior.log_masses[:, None], axis=0))
        return type(self)(
            tuple(replace(part, fit=replace(part.fit, log_noise=log_noise)) for part in self.components),
            with_flips(lead(sharpness * scores, labels).chance, ep.mean_noise(log_noise), self.n_classes),
            sharpness,
        )

    def draw(self, points: Points, n_draws: int, rng: np.random.Generator) -> Draws:
        chosen = rng.choice(len(self.components), n_draws, p=[part.weight for part in self.components])
        latent = np.empty((n_draws, len(points), self.n_classes))
        steepness, noise = np.empty((2, n_draws))
        for index in np.unique(chosen):
            part, rows = self.components[index], np.flatnonzero(chosen == index)
            weights = self.sharpness * part.fit.mean + part.fit.deviations(len(rows), rng)
            latent[rows] = latent_draws(part.basis, weights, points, rng)
            steepness[rows] = part.fit.steepness
            noise[rows] = rng.choice(ep.NOISES, len(rows), p=np.exp(part.fit.log_noise))
        return Draws.of(latent, steepness, noise)


def latent_draws(basis: Basis, weights: np.ndarray, points: Points, rng: np.random.Generator) -> np.ndarray:
    """f as draws × points × classes, from such ``weights``, with what lies outside the basis drawn from the prior."""
    features = basis.features(points)
    outside, _ = pivoted_cholesky(basis.kernel(points, points) - features @ features.T, 1e-6)
    n_draws, _, n_classes = weights.shape
    latent = np.empty((n_draws, len(points), n_classes))
    for index in range(n_classes):
        latent[..., index] = weights[..., index].copy() @ features.T
        latent[..., index] += rng.standard_normal((n_draws, outside.shape[1])) @ outside.T
    return latent


def checked_n_draws(n_draws: int, n_points: int, n_classes: int) -> int:
    """A number of joint draws that memory and time allow."""
    n_draws = whole("n_draws", n_draws, least=1, most=MOST_DRAWS)
    if n_points > MOST_JOINT_POINTS:
        raise ValueError(
            f"joint draws are limited to {MOST_JOINT_POINTS:,} points, not {n_points:,}; pass a sample"
        )
    if n_classes > 2 and n_draws * n_points * n_classes > _MOST_SCORES:
        raise ValueError(
            f"{n_draws:,} draws × {n_points:,} points × {n_classes} classes is past the limit of "
            f"{_MOST_SCORES:,}; lower n_draws to {_MOST_SCORES // (n_points * n_classes):,}, or pass fewer points"
        )
    return n_draws
