"""What an active learner expects of the labels of some points. Its questions and predictions all come from here."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from bayes_gbs._jobs.active.embedding import Embedded, Terms
from bayes_gbs._jobs.active.pool import Latent, PoolPosterior
from bayes_gbs._kernel.basis import Basis
from bayes_gbs._kernel.points import squared_norms
from bayes_gbs._kernel.sharpness import GRID
from bayes_gbs._math.gaussian import contrast, expected_entropy, lead, winning_chances, with_flips
from bayes_gbs._math.information import surprise

#: A kernel with less posterior probability is left out, for speed.
_NEGLIGIBLE = 0.005
_DRAW_RANK, _MOST_FEATURES = 1000, 10**7


class Forecast:
    """The posterior at ``points``, with its mean multiplied by ``sharpness``. Classes are the last axis."""

    def __init__(self, posterior: PoolPosterior, sharpness: float, points: Embedded) -> None:
        kept = np.flatnonzero(posterior.weights > _NEGLIGIBLE)
        self.points, self.sharpness, self.n_classes = points, sharpness, posterior.n_classes
        self.weights = posterior.weights[kept] / posterior.weights[kept].sum()
        self.latents = posterior.at(points, [posterior.processes[k] for k in kept])
        self._noise = np.array([at.process.noise for at in self.latents])
        #: Kernels × points × classes, in standard deviations, before the sharpness.
        self.scores = np.array([at.mean / at.width[:, None] for at in self.latents])

    @cached_property
    def _chances(self) -> np.ndarray:
        return winning_chances(self.sharpness * self.scores)

    @cached_property
    def clean(self) -> np.ndarray:
        """The probability of each class at each point, before flips."""
        return self._averaged(self._chances)

    @cached_property
    def answered(self) -> np.ndarray:
        """The probability of each answer at each point, after flips."""
        return self._averaged(with_flips(self._chances, self._noise[:, None, None], self.n_classes))

    @property
    def variance(self) -> np.ndarray:
        """The variance of f at each point, on average over the kernels."""
        return self.weights @ [at.variance for at in self.latents]

    def disagreement(self) -> np.ndarray:
        """The mutual information, in nats, between each point's label and the hypothesis.

        Given f, a label is taken to be in doubt only between the two leading classes.
        """
        two = np.partition(self.scores, -2, axis=-1)[..., -2:] if self.n_classes > 2 else self.scores
        jitter = np.array([at.process.jitter / at.width**2 for at in self.latents])
        given = expected_entropy(self.sharpness * contrast(two), 1 - jitter, jitter, self._noise[:, None])
        scattered = self.weights @ self._noise * np.log(self.n_classes - 1)
        return surprise(self.answered).sum(axis=1) - self.weights @ given - scattered

    def correlation(self, rows: np.ndarray) -> np.ndarray:
        """The correlation of a jittered f at each of ``rows`` with one at each point, within and between kernels."""
        terms = Terms.between(self.points[rows], self.points)
        apart = (self.scores - self._averaged(self.scores)) * np.sqrt(self.weights)[:, None, None]
        apart = np.hstack(list(apart)) / np.sqrt(self.n_classes - 1)
        total = apart[rows] @ apart.T
        for weight, at in zip(self.weights, self.latents, strict=True):
            total += at.covariance(terms, rows, slice(None)) * np.outer(weight / at.width[rows], 1 / at.width)
        widths = np.sqrt(1 + squared_norms(apart))
        return total / np.outer(widths[rows], widths)

    def log_likelihood(self, labels: np.ndarray) -> np.ndarray:
        """The log probability of a label for each point, under each sharpness of `GRID`."""
        scores = GRID[:, None, None, None] * self.scores
        chances = lead(
            scores.reshape(-1, self.n_classes), np.resize(labels, scores.shape[:-1]).ravel()
        ).chance
        answered = with_flips(chances.reshape(scores.shape[:-1]), self._noise[:, None], self.n_classes)
        return np.log(self.weights @ answered).sum(axis=1)

    def draw(
        self, sharpness: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each of ``sharpness``, a joint draw of f (draws × points × classes), the steepness and the flip rate."""
        chosen = rng.choice(len(self.weights), len(sharpness), p=self.weights)
        latent = np.empty((len(chosen), len(self.points), self.n_classes))
        steepness, noise = np.empty((2, len(chosen)))
        for index in np.unique(chosen):
            at = self.latents[index]
            draws = np.flatnonzero(chosen == index)
            latent[draws] = sharpness[draws, None, None] * at.mean + self._deviations(at, len(draws), rng)
            steepness[draws] = at.process.kernel.steepness
            noise[draws] = at.process.draw_noise(len(draws), rng)
        return latent, steepness, noise

    def _deviations(self, at: Latent, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of f less its mean: joint through some landmark points, and independent in what those leave out."""

        def between(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return at.covariance(Terms.between(self.points[left], self.points[right]), left, right)

        rows = np.arange(len(self.points))
        rank = min(_DRAW_RANK, _MOST_FEATURES // len(rows))
        features = Basis.spanning(between, rows, rank=rank, tolerance=1e-6).features(rows)
        residual = np.sqrt(np.maximum(at.variance - squared_norms(features), 0))
        shared = features @ rng.standard_normal((n_draws, features.shape[1], self.n_classes))
        return shared + residual[:, None] * rng.standard_normal(shared.shape)

    def _averaged(self, by_kernel: np.ndarray) -> np.ndarray:
        return np.einsum("k,k...->...", self.weights, by_kernel)
