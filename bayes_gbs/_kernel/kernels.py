"""Kernels. Each is a callable that takes two matrices of points and returns their Gram matrix."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_gbs._support.checks import within
from bayes_gbs._support.text import quoted

Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BLOCK = 1024
_DIAGONAL_BLOCK = 64
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Linear:
    """The base kernel ⟨x, x′⟩."""

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left @ right.T


@dataclass(frozen=True)
class Quadratic:
    """The base kernel (0.3 + 0.6·⟨x, x′⟩)², whose halfspaces are bounded by conics."""

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return (0.3 + 0.6 * (left @ right.T)) ** 2


@dataclass(frozen=True)
class RBF:
    """The base kernel exp(−‖x − x′‖² / (2·length²)).

    The estimators scale their inputs to norms of about 1, so a useful ``length`` lies between 0.1 and 3.
    """

    length: float = 1.0

    def __post_init__(self) -> None:
        within("length", self.length, 1e-6, 1e100)

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.exp(squared_distances(left, right) / (-2 * self.length**2))


@dataclass(frozen=True)
class Composed:
    """The kernel 1/(1 − k(x, x′)/2) over a base kernel with k(x, x) ≤ 1."""

    base: Kernel

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        inner = self.base(left, right)
        if inner.size and inner.max() > 1 + _ROUNDING:
            raise ValueError(
                f"the base kernel of a composed kernel must be at most 1, and reaches {inner.max():.4g}; "
                "scale the points into the unit ball, or compose an RBF"
            )
        return 1 / (1 - inner / 2)


@dataclass(frozen=True)
class WithOffset:
    """A kernel with a constant feature appended, which frees the halfspace from the origin."""

    base: Kernel

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return 0.2 + 0.8 * self.base(left, right)


def checked_kernel(kernel: Any, points: np.ndarray) -> Kernel:
    """The kernel that a user named or supplied, tried on a few of ``points``."""
    if isinstance(kernel, str):
        kernel = {"linear": Linear(), "rbf": RBF()}.get(kernel, kernel)
    if not callable(kernel) or isinstance(kernel, type):
        raise ValueError(
            f"a base kernel must be 'linear', 'rbf' or a callable k(X, Z), such as kernel.RBF(0.5), "
            f"not {quoted(kernel)}"
        )
    few = points[:_DIAGONAL_BLOCK]
    gram = kernel(few, few)
    if not isinstance(gram, np.ndarray) or gram.shape != (len(few), len(few)) or not np.isfinite(gram).all():
        raise ValueError(f"the kernel {quoted(kernel)} must return a finite array of shape (len(X), len(Z))")
    slack = _ROUNDING * len(few) * np.abs(gram).max()
    if np.abs(gram - gram.T).max() > slack or np.linalg.eigvalsh(gram)[0] < -slack:
        raise ValueError(f"the kernel {quoted(kernel)} must be symmetric and positive semidefinite")
    return kernel


def squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """‖x − x′‖² for every pair."""
    squares = left @ (-2 * right.T)
    squares += np.einsum("ij,ij->i", left, left)[:, None]
    squares += np.einsum("ij,ij->i", right, right)
    return np.maximum(squares, 0, out=squares)


def diagonal(kernel: Kernel, points: np.ndarray) -> np.ndarray:
    """k(x, x) for each point."""
    return np.concatenate([np.diagonal(kernel(part, part)) for part in blocks(points, _DIAGONAL_BLOCK)])


def blocks(points: np.ndarray, size: int = _BLOCK) -> Iterator[np.ndarray]:
    """Consecutive groups of rows, so that no Gram matrix is held whole."""
    return (points[start : start + size] for start in range(0, len(points), size))
