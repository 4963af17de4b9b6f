"""The columns of a dense or sparse matrix as samples, whose statistics need no full-size array."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

_BLOCK_CELLS = 2**21


class ColumnSample(Protocol):
    """The ``values`` in some columns. An array with a number for each column, indexed by ``column``, matches them.

    The methods that take values take any elementwise function of ``values``.
    """

    values: np.ndarray
    column: np.ndarray | slice

    def largest(self) -> np.ndarray:
        """The largest magnitude in each column."""

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean of each column."""

    def median(self, values: np.ndarray) -> np.ndarray:
        """A median of each column: of two middle values, the upper."""

    def sum_of_squares(self, values: np.ndarray) -> float:
        """The sum of squares over all the columns together."""


def column_samples(matrix: np.ndarray | csr_array) -> Iterator[ColumnSample]:
    """Consecutive groups of columns, in float64."""
    if not isinstance(matrix, np.ndarray):
        yield _SparseColumns(matrix)
        return
    step = max(_BLOCK_CELLS // len(matrix), 1)
    for start in range(0, matrix.shape[1], step):
        yield _DenseColumns(matrix[:, start : start + step])


class _DenseColumns:
    def __init__(self, matrix: np.ndarray) -> None:
        self.values = np.ascontiguousarray(matrix, dtype=float)
        self.column: np.ndarray | slice = slice(None)

    def largest(self) -> np.ndarray:
        return np.abs(self.values).max(axis=0)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return values.mean(axis=0)

    def median(self, values: np.ndarray) -> np.ndarray:
        rows, middle = values.T.copy(), len(values) // 2
        rows.partition(middle)
        return rows[:, middle]

    def sum_of_squares(self, values: np.ndarray) -> float:
        return float(values.ravel() @ values.ravel())


class _SparseColumns:
    """The stored entries, then one 0 for each column, which counts for all the zeros in it."""

    def __init__(self, matrix: csr_array) -> None:
        self._n_rows, self._n_columns = matrix.shape
        n_zeros = self._n_rows - np.bincount(matrix.indices, minlength=self._n_columns)
        self.values = np.concatenate([matrix.data, np.zeros(self._n_columns)])
        self._columns = np.concatenate([matrix.indices, np.arange(self._n_columns)])
        self._counts = np.concatenate([np.ones(len(matrix.data)), n_zeros])
        self.column: np.ndarray | slice = self._columns

    def largest(self) -> np.ndarray:
        largest = np.zeros(self._n_columns)
        np.maximum.at(largest, self._columns, np.abs(self.values))
        return largest

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._columns, self._counts * values) / self._n_rows

    def median(self, values: np.ndarray) -> np.ndarray:
        order = np.lexsort((values, self._columns))
        middles = self._n_rows * np.arange(self._n_columns) + self._n_rows // 2
        return values[order[np.searchsorted(self._counts[order].cumsum(), middles, side="right")]]

    def sum_of_squares(self, values: np.ndarray) -> float:
        return float(self._counts @ values**2)
