"""Kernels. Each is a callable that takes two matrices of points and returns their Gram matrix."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from bayes_gbs._kernel.points import Points, Rows, SparsePoints, dense, inner, squared_norms
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import quoted

#: The kernels of this folder take any `Points`. A user's takes arrays, and is called through `gram_matrix`.
Kernel = Callable[[Any, Any], np.ndarray]

_BLOCK = 1024
_DIAGONAL_BLOCK = 64
#: A user's kernel is handed this many numbers of sparse points at a time.
_DENSE_CELLS = 2**23
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Linear:
    """The base kernel ⟨x, x′⟩."""

    def __call__(self, left: Points, right: Points) -> np.ndarray:
        return inner(left, right)


@dataclass(frozen=True)
class RBF:
    """The base kernel exp(−‖x − x′‖² / (2·length²)).

    The estimators scale their inputs to norms of about 1, so a useful ``length`` lies between 0.1 and 3.
    """

    length: float = 1.0

    def __post_init__(self) -> None:
        within("length", self.length, 1e-6, 1e100)

    def __call__(self, left: Points, right: Points) -> np.ndarray:
        return radial(squared_distances(left, right), self.length)


def radial(squares: np.ndarray, length: float) -> np.ndarray:
    """`RBF`, from squared distances."""
    return np.exp(squares / (-2 * length**2))


@dataclass(frozen=True)
class Composed:
    """The kernel 1/(1 − k(x, x′)/2) over a base kernel with k(x, x) ≤ 1."""

    base: Kernel

    def __call__(self, left: Points, right: Points) -> np.ndarray:
        base = gram_matrix(self.base, left, right)
        if base.size and base.max() > 1 + _ROUNDING:
            raise ValueError(
                f"the base kernel of a composed kernel must be at most 1, and reaches {base.max():.4g}; "
                "scale the points into the unit ball, or compose an RBF"
            )
        return 1 / (1 - base / 2)


@dataclass(frozen=True)
class WithOffset:
    """A kernel with a constant feature appended, which frees the halfspace from the origin."""

    base: Kernel

    def __call__(self, left: Points, right: Points) -> np.ndarray:
        return 0.2 + 0.8 * gram_matrix(self.base, left, right)


def gram_matrix(kernel: Kernel, left: Points, right: Points) -> np.ndarray:
    """``kernel(left, right)``, where a kernel from outside this folder sees sparse points as dense blocks."""
    sparse = isinstance(left, SparsePoints) or isinstance(right, SparsePoints)
    if not sparse or _is_built_in(kernel):
        return kernel(left, right)
    result = np.empty((len(left), len(right)))
    size = _dense_rows(left)
    for top in range(0, len(left), size):
        rows = dense(left[top : top + size])
        for side in range(0, len(right), size):
            result[top : top + size, side : side + size] = kernel(rows, dense(right[side : side + size]))
    return result


def _is_built_in(kernel: Kernel) -> bool:
    return type(kernel).__module__.startswith(f"{__package__}.")


def _dense_rows(points: Points) -> int:
    return max(_DENSE_CELLS // points.shape[1], 1)


def checked_kernel(kernel: Any, points: Points) -> Kernel:
    """The kernel that a user named or supplied, tried on a few of ``points``."""
    if isinstance(kernel, str):
        kernel = {"linear": Linear(), "rbf": RBF()}.get(kernel, kernel)
    if not callable(kernel) or isinstance(kernel, type):
        raise ValueError(
            f"a base kernel must be 'linear', 'rbf' or a callable k(X, Z), such as kernel.RBF(0.5), "
            f"not {quoted(kernel)}"
        )
    few = points[:_DIAGONAL_BLOCK]
    if isinstance(few, SparsePoints) and not _is_built_in(kernel):
        few = dense(few[: _dense_rows(few)])
    gram = kernel(few, few)
    if not isinstance(gram, np.ndarray) or gram.shape != (len(few), len(few)) or not np.isfinite(gram).all():
        raise ValueError(f"the kernel {quoted(kernel)} must return a finite array of shape (len(X), len(Z))")
    slack = _ROUNDING * len(few) * np.abs(gram).max()
    if np.abs(gram - gram.T).max() > slack or np.linalg.eigvalsh(gram)[0] < -slack:
        raise ValueError(f"the kernel {quoted(kernel)} must be symmetric and positive semidefinite")
    return kernel


def squared_distances(left: Points, right: Points) -> np.ndarray:
    """‖x − x′‖² for every pair."""
    return distances_from(inner(left, right), squared_norms(left), squared_norms(right))


def distances_from(products: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`squared_distances`, from the inner products and each side's squared norms."""
    squares = -2 * products
    squares += left[:, None]
    squares += right
    return np.maximum(squares, 0, out=squares)


def diagonal(kernel: Kernel, points: Points) -> np.ndarray:
    """k(x, x) for each point."""
    parts = blocks(points, _DIAGONAL_BLOCK)
    return np.concatenate([np.diagonal(gram_matrix(kernel, part, part)) for part in parts])


def blocks(points: Rows, size: int = _BLOCK) -> Iterator[Rows]:
    """Consecutive groups of rows, so that no Gram matrix is held whole."""
    return (cast(Rows, points[start : start + size]) for start in range(0, len(points), size))
