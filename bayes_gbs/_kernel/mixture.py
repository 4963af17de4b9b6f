"""The posterior as a mixture over kernels and steepnesses, each weighted by its evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from bayes_gbs._kernel import ep
from bayes_gbs._kernel.basis import Basis, pivoted_cholesky
from bayes_gbs._math.gaussian import with_flips
from bayes_gbs._math.information import log_sum
from bayes_gbs._support.checks import whole

MOST_JOINT_POINTS = 5000
MOST_DRAWS = 10_000
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Draws:
    """Draws from the posterior, jointly at some points.

    Attributes
    ----------
    latent
        f, as draws × points. The halfspace of a draw is the sign of f.
    steepness, noise
        The L and the flip rate of each draw.
    probability
        Each draw's chance of observing the second class, as draws × points.
    """

    latent: np.ndarray
    steepness: np.ndarray
    noise: np.ndarray
    probability: np.ndarray


class Posterior(Protocol):
    """What the fast approximation and NUTS both provide."""

    def probability(self, points: np.ndarray, flips: bool) -> np.ndarray:
        """The chance of the second class at each point, after flips or before them."""

    def draw(self, points: np.ndarray, n_draws: int, rng: np.random.Generator) -> Draws:
        """Joint draws at the points."""


@dataclass(frozen=True)
class Component:
    """One kernel and one steepness, with its posterior probability."""

    weight: float
    basis: Basis
    fit: ep.Approximation


@dataclass(frozen=True)
class Mixture:
    """The `Posterior` from EP."""

    components: tuple[Component, ...]

    @classmethod
    def weighing(cls, fits: Sequence[tuple[Basis, ep.Approximation]], log_weights: np.ndarray) -> Self:
        """The mixture of those ``fits`` whose weight is not negligible."""
        weights = np.exp(log_weights - log_sum(log_weights))
        kept = np.flatnonzero(weights > _NEGLIGIBLE).tolist()
        return cls(tuple(Component(weights[i] / weights[kept].sum(), *fits[i]) for i in kept))

    def probability(self, points: np.ndarray, flips: bool, unseen_share: float = 1.0) -> np.ndarray:
        """``unseen_share`` scales the variance of f that lies outside the span of the labelled points."""
        total = np.zeros(len(points))
        for part in self.components:
            features, residual = part.basis.project(points)
            clean = ep.chance(*part.fit.latent(features, unseen_share * residual), part.fit.steepness)
            total += part.weight * with_flips(clean, part.fit.noise if flips else 0.0)
        return np.clip(total, 0, 1)

    def leave_one_out(self) -> np.ndarray:
        """Each label's probability given the others: the harmonic mean over the components."""
        return 1 / sum((part.weight / part.fit.loo for part in self.components), np.zeros(1))

    def flipped(self) -> np.ndarray:
        """The probability that each label was flipped, at each component's mean rate.

        Given the others a label has the probability ρ + (1 − 2ρ)c, of which ρ(1 − c) comes from a flip.
        """
        total = np.zeros(1)
        for part in self.components:
            rate, loo = part.fit.noise, part.fit.loo
            total = total + part.weight * np.clip(rate * (1 - rate - loo) / ((1 - 2 * rate) * loo), 0, 1)
        return total

    def draw(self, points: np.ndarray, n_draws: int, rng: np.random.Generator) -> Draws:
        chosen = rng.choice(len(self.components), n_draws, p=[part.weight for part in self.components])
        latent, (steepness, noise) = np.empty((n_draws, len(points))), np.empty((2, n_draws))
        for index in np.unique(chosen):
            part, rows = self.components[index], np.flatnonzero(chosen == index)
            weights = part.fit.mean + rng.standard_normal((len(rows), len(part.fit.mean))) @ part.fit.root
            latent[rows] = latent_draws(part.basis, weights, points, rng)
            steepness[rows] = part.fit.steepness
            noise[rows] = rng.choice(ep.NOISES, len(rows), p=np.exp(part.fit.log_noise))
        clean = ep.chance(latent, 0.0, steepness[:, None])
        return Draws(latent, steepness, noise, with_flips(clean, noise[:, None]))


def latent_draws(
    basis: Basis, weights: np.ndarray, points: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """f for each row of ``weights``, with what lies outside the basis drawn from the prior."""
    features = basis.features(points)
    outside, _ = pivoted_cholesky(basis.kernel(points, points) - features @ features.T, 1e-6)
    return weights @ features.T + rng.standard_normal((len(weights), outside.shape[1])) @ outside.T


def checked_draws(posterior: Posterior, points: np.ndarray, n_draws: int, seed: int) -> Draws:
    """Draws of a size that memory allows."""
    n_draws = whole("n_draws", n_draws, least=1, most=MOST_DRAWS)
    if len(points) > MOST_JOINT_POINTS:
        raise ValueError(
            f"joint draws are limited to {MOST_JOINT_POINTS:,} points, not {len(points):,}; pass a sample"
        )
    return posterior.draw(points, n_draws, np.random.default_rng(seed))
