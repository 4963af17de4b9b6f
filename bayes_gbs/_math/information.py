"""Sums in log space, entropies in nats, and draws, for NumPy and JAX arrays alike."""

from __future__ import annotations

from typing import Any

import numpy as np

#: A NumPy or a JAX array. Functions that take one use the library that it belongs to.
Array = Any

#: Scores and probabilities this close, relatively, are equal.
TIE = 1e-9


def namespace(array: Array) -> Any:
    """The module, ``numpy`` or ``jax.numpy``, that computes with ``array``."""
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else np


def log(mass: Array) -> Array:
    """The logarithm, which is -inf at 0 without a warning."""
    with np.errstate(divide="ignore"):
        return namespace(mass).log(mass)


def log_sum(log_mass: Array, axis: Any = None, keepdims: bool = False) -> Array:
    """log Σ exp, which is -inf for a sum of zeros. SciPy's would add its import to every question."""
    xp = namespace(log_mass)
    top = xp.max(log_mass, axis=axis, keepdims=True)
    top = xp.where(xp.isfinite(top), top, 0)
    total = log(xp.sum(xp.exp(log_mass - top), axis=axis, keepdims=True)) + top
    return total if keepdims else xp.squeeze(total, axis=axis)


def normalised(log_mass: np.ndarray) -> np.ndarray:
    """Log probabilities that sum to 1; all -inf if every mass is 0."""
    return log_mass - max(log_sum(log_mass), -np.finfo(float).max)


def surprise(mass: Array) -> Array:
    """The term -p log p of an entropy, which is 0 at p = 0."""
    xp = namespace(mass)
    return -mass * xp.log(xp.where(mass > 0, mass, 1))


def binary_entropy(probability: Array) -> Array:
    """The entropy of a coin."""
    return surprise(probability) + surprise(1 - probability)


def mutual_information(joint: np.ndarray) -> float:
    """That of the rows and the columns of a table of probabilities, in nats."""
    return float(sum(surprise(joint.sum(axis=axis)).sum() for axis in (0, 1)) - surprise(joint).sum())


def expected_gain(alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """The paper's ε, for answers that are wrong at the rate α and weighed as if at β. At β = 0 it is the limit."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(
            (alpha == 0) & (beta == 0), 1.0, (1 - 2 * beta) * (beta - alpha) / (beta * (1 - beta))
        )


def by_segment(values: Array, segment: Array, count: int, *, largest: bool = False) -> Array:
    """Sums, or maxima, along the last axis over each of ``count`` segments."""
    xp = namespace(values)
    result = xp.full((*values.shape[:-1], count), -xp.inf if largest else 0, values.dtype)
    if xp is not np:
        return result.at[..., segment].max(values) if largest else result.at[..., segment].add(values)
    places = (np.arange(0, result.size, count)[:, None] + segment).ravel()
    (np.maximum if largest else np.add).at(result.ravel(), places, values.ravel())
    return result


def log_sum_by_segment(log_mass: Array, segment: Array, count: int) -> Array:
    """`log_sum` over each segment, each on its own scale so that none underflows."""
    xp = namespace(log_mass)
    top = by_segment(log_mass, segment, count, largest=True)
    top = xp.where(xp.isfinite(top), top, 0)
    return log(by_segment(xp.exp(log_mass - top[..., segment]), segment, count)) + top


def drawn(weights: Array, uniform: Array) -> Array:
    """The index along the last axis that a uniform number in [0, 1) draws. It never has weight 0."""
    xp = namespace(weights)
    ends = xp.cumsum(weights, axis=-1)
    passed = (ends <= uniform[..., None] * ends[..., -1:]) & (ends < ends[..., -1:])
    return xp.count_nonzero(passed, axis=-1)


def tied_best(scores: np.ndarray) -> np.ndarray:
    """The indices whose score is the largest, to a relative `TIE`."""
    top = scores.max()
    return np.flatnonzero(scores >= top - TIE * abs(top))


def are_alike(scores: np.ndarray) -> bool:
    """Whether some scores are positive and differ only by rounding, so that the choice makes no difference."""
    return bool(scores.min() > 0 and np.ptp(scores) < 1e-6 * scores.max())


def pick_best(scores: np.ndarray, rng: np.random.Generator) -> int:
    """One of `tied_best`, drawn uniformly."""
    tied = tied_best(scores)
    return int(tied[rng.integers(len(tied))])


def vote_score(chance_of_truth: np.ndarray) -> tuple[float, float]:
    """For yes-or-no guesses that follow the likelier side: the share that are wrong, and their mean claim."""
    error = np.mean((chance_of_truth < 0.5) + (chance_of_truth == 0.5) / 2)
    return float(error), float(np.maximum(chance_of_truth, 1 - chance_of_truth).mean())
