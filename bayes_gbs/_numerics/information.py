"""Entropies in nats, for NumPy and JAX arrays alike."""

from __future__ import annotations

from typing import Any

import numpy as np

#: A NumPy or a JAX array. Functions that take one use the library that it belongs to.
Array = Any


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


def surprise(mass: Array) -> Array:
    """The term -p log p of an entropy, which is 0 at p = 0."""
    xp = namespace(mass)
    return -mass * xp.log(xp.where(mass > 0, mass, 1))


def binary_entropy(probability: Array) -> Array:
    """The entropy of a coin."""
    return surprise(probability) + surprise(1 - probability)
