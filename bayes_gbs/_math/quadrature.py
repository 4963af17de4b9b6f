"""A prior on a rate of wrong answers, as weighted nodes."""

from __future__ import annotations

from typing import Any

import numpy as np


def rate_bounds(prior: Any) -> tuple[float, float]:
    """The part of [0, 0.5] that a NumPyro distribution supports."""
    low, high = getattr(prior.support, "lower_bound", 0), getattr(prior.support, "upper_bound", 0.5)
    return max(float(low), 0.0), min(float(high), 0.5)


def discretise(prior: Any) -> tuple[np.ndarray, np.ndarray]:
    """Fine tanh-sinh nodes, which resolve a density that is infinite at 0, and the prior mass of each."""
    import jax

    low, high = rate_bounds(prior)
    t, step = np.linspace(-5, 3, 8001, retstep=True)
    unit = 1 / (1 + np.exp(-np.pi * np.sinh(t)))
    nodes = low + (high - low) * unit
    with jax.enable_x64(True):
        log_density = (
            np.asarray(jax.jit(prior.log_prob)(nodes), dtype=float) if low < high else -np.inf * unit
        )
    mass = np.exp(log_density) * (high - low) * np.pi * np.cosh(t) * unit * (1 - unit) * step
    return nodes, np.where(np.isfinite(mass), mass, 0)


def gauss_rule(nodes: np.ndarray, mass: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Golub and Welsch's rule for a discrete measure, by Lanczos iteration with full reorthogonalisation."""
    vectors = np.zeros((min(count, int((mass > 1e-200).sum()) // 4 + 1), len(nodes)))
    vectors[0] = np.sqrt(mass)
    for j in range(1, len(vectors)):
        vector = nodes * vectors[j - 1]
        for _ in range(2):
            vector -= (vectors[:j] @ vector) @ vectors[:j]
        vectors[j] = vector / np.linalg.norm(vector)
    jacobi = (vectors * nodes) @ vectors.T
    points = np.linalg.eigvalsh(jacobi)
    # Weights from the orthonormal polynomials keep their relative accuracy in the tails; eigenvectors do not.
    values = np.ones((len(points) + 1, len(points)))
    values[-1] = 0
    for j in range(1, len(points)):
        values[j] = (
            (points - jacobi[j - 1, j - 1]) * values[j - 1] - jacobi[j - 1, j - 2] * values[j - 2]
        ) / jacobi[j, j - 1]
    weights = 1 / (values**2).sum(axis=0)
    return np.clip(points, nodes[0], np.nextafter(0.5, 0)), weights / weights.sum()
