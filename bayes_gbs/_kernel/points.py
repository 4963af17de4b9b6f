"""Scaled points, dense or sparse, and the few things that kernels need of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class SparsePoints:
    """Points whose row i is ``matrix[i] + shares[i]·offset``.

    Centring a sparse matrix would fill it, so the row that all points have in common is kept apart.
    """

    matrix: csr_array
    offset: np.ndarray
    shares: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def __len__(self) -> int:
        return len(self.shares)

    def __getitem__(self, rows: Any) -> SparsePoints:
        """Some rows, by a slice, a list of indices or a mask."""
        if isinstance(rows, tuple) or np.ndim(shares := self.shares[rows]) != 1:
            raise TypeError(
                "sparse points are indexed by a slice or a list of rows; toarray() gives an array"
            )
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        return SparsePoints(self.matrix[rows], self.offset, shares)

    def __rmul__(self, factor: float) -> SparsePoints:
        return self._with(factor * self.matrix.data, factor * self.shares)

    def __truediv__(self, divisor: np.ndarray | float) -> SparsePoints:
        """Divide by a number, or by a column with a number for each row."""
        by_row = np.broadcast_to(divisor, (len(self), 1))[:, 0]
        return self._with(self.matrix.data / by_row.repeat(np.diff(self.matrix.indptr)), self.shares / by_row)

    def toarray(self) -> np.ndarray:
        """The points as a dense array."""
        result = np.outer(self.shares, self.offset)
        result += self.matrix.toarray()
        return result

    @cached_property
    def _squared_norms(self) -> np.ndarray:
        stored = self._with(self.matrix.data**2, self.shares).matrix.sum(axis=1)
        shared = 2 * (self.matrix @ self.offset) + self.shares * (self.offset @ self.offset)
        return np.maximum(stored + self.shares * shared, 0)

    def _with(self, entries: np.ndarray, shares: np.ndarray) -> SparsePoints:
        matrix = csr_array((entries, self.matrix.indices, self.matrix.indptr), shape=self.shape)
        return SparsePoints(matrix, self.offset, shares)


Points: TypeAlias = np.ndarray | SparsePoints
#: Points of the same sort as those that were given.
Rows = TypeVar("Rows", bound=Points)


def as_points(matrix: np.ndarray | csr_array) -> Points:
    """The rows of a matrix, as they are."""
    if isinstance(matrix, np.ndarray):
        return matrix
    return SparsePoints(matrix, np.zeros(matrix.shape[1]), np.ones(matrix.shape[0]))


def inner(left: Points, right: Points) -> np.ndarray:
    """⟨x, x′⟩ for every pair, as a dense array."""
    if not isinstance(left, SparsePoints):
        return inner(right, left).T if isinstance(right, SparsePoints) else left @ right.T
    if not isinstance(right, SparsePoints):
        return left.matrix @ right.T + np.outer(left.shares, right @ left.offset)
    if right.matrix.nnz > left.matrix.nnz:  # The right side is transposed, which copies it.
        return inner(right, left).T
    products = (left.matrix @ right.matrix.T).toarray()
    on_left = left.matrix @ right.offset + left.shares * (left.offset @ right.offset)
    products += np.array([on_left, left.shares]).T @ np.array([right.shares, right.matrix @ left.offset])
    return products


def squared_norms(points: Points) -> np.ndarray:
    """‖x‖² for each point. Sparse points remember it, so the result must not be written to."""
    return (
        points._squared_norms if isinstance(points, SparsePoints) else np.einsum("ij,ij->i", points, points)
    )


def norms(points: Points) -> np.ndarray:
    """‖x‖ for each point."""
    return (
        np.sqrt(points._squared_norms) if isinstance(points, SparsePoints) else np.linalg.norm(points, axis=1)
    )


def dense(points: Points) -> np.ndarray:
    """A few points as an array. An array is returned as it is."""
    return points.toarray() if isinstance(points, SparsePoints) else points


def columns(points: Points, indices: np.ndarray | list[int]) -> np.ndarray:
    """Some columns, as a dense array of points × indices."""
    if not isinstance(points, SparsePoints):
        return points[:, indices]
    return SparsePoints(points.matrix[:, indices], points.offset[indices], points.shares).toarray()
