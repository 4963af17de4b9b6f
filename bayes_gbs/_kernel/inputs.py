"""Points as the kernels see them: checked, and brought to one scale."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias, overload

import numpy as np
from scipy.sparse import csr_array, issparse

from bayes_gbs._kernel.points import Points, SparsePoints
from bayes_gbs._kernel.samples import ColumnSample, column_samples
from bayes_gbs._support.packing import pack, unpack
from bayes_gbs._support.text import quoted

#: Points before they are scaled. A sparse matrix has no ``len``; its rows are counted by ``shape[0]``.
Matrix: TypeAlias = np.ndarray | csr_array

MOST_CLASSES = 100

#: Beyond this many standard deviations a feature grows only as its logarithm.
_TAIL = 2.0
_LARGEST = 1e300
#: Dense points are scaled this many numbers at a time, which fit in the processor's cache.
_BLOCK_CELLS = 2**15
_SPARSE_PARTS = ("data", "indices", "indptr")


def checked_points(name: str, values: Any, n_features: int | None = None) -> Matrix:
    """A copy of a matrix of finite real numbers, with one row per point.

    It is float64 unless it was float32, and `canonical` if it was sparse.
    """
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        points = values if issparse(values) else np.asarray(values)
        dtype = np.float32 if points.dtype == np.float32 else np.float64
        if not issparse(points):
            points = np.array(values, dtype=dtype, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(
            f"{name} must be a matrix of real numbers ({quoted(str(error))}); encode text as numbers, and fill in gaps"
        ) from None
    if points.ndim != 2 or 0 in points.shape:
        raise ValueError(
            f"{name} must have one row per point and one column per feature, not shape {points.shape}"
        )
    if n_features not in (None, points.shape[1]):
        raise ValueError(f"{name} has {points.shape[1]:,} columns; give the {n_features:,} of the pool")
    if issparse(points):
        points = canonical(points, dtype)
    _check_finite(name, points)
    return points


def canonical(matrix: Any, dtype: type = np.float64) -> csr_array:
    """A CSR copy of a sparse matrix, in which each row lists its non-zero entries once and in order."""
    result = csr_array(matrix.tocsr().astype(dtype, copy=True))
    result.sum_duplicates()
    result.eliminate_zeros()
    return result


def _check_finite(name: str, points: Matrix) -> None:
    entries = points.ravel() if isinstance(points, np.ndarray) else points.data
    if np.isfinite([entries.min(initial=0), entries.max(initial=0)]).all():
        return
    first = int(np.isfinite(entries).argmin())
    if isinstance(points, np.ndarray):
        row, column = divmod(first, points.shape[1])
    else:
        row, column = int(np.searchsorted(points.indptr, first, side="right")) - 1, points.indices[first]
    raise ValueError(
        f"{name} holds {entries[first]} in row {row}, column {column}; fill in or drop NaN and infinite values"
    )


def packed_points(points: Matrix) -> dict[str, Any]:
    """What `checked_points` returned, exactly, as a JSON value."""
    if isinstance(points, np.ndarray):
        return pack(points)
    return {"shape": list(points.shape)} | {part: pack(getattr(points, part)) for part in _SPARSE_PARTS}


def unpacked_points(packed: Any) -> Matrix:
    """The inverse of `packed_points`. The size of the result and its values are for the caller to check."""
    try:
        if "indptr" not in packed:
            return unpack(packed)
        data, indices, indptr = (unpack(packed[part]) for part in _SPARSE_PARTS)
        n_rows, n_columns = packed["shape"]
        # SciPy would round or drop some bad indices, and follow others outside the arrays.
        whole = indices.dtype.kind == indptr.dtype.kind == "i"
        if not whole or indptr[-1] != len(data) or (indptr[1:] < indptr[:-1]).any():
            raise ValueError("its indices do not match its entries")
        points = csr_array((data, indices, indptr), shape=(n_rows, n_columns))
        points.check_format(full_check=True)
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise ValueError(f"the saved points are damaged ({quoted(str(error))}); restore a copy") from None
    return points


@dataclass(frozen=True)
class Scaler:
    """Standardise each column, compress its tails, and make the mean squared norm of the points 1.

    The compression keeps a rare or wild value from deciding every distance. Constant columns become 0.
    Sparse input must be `canonical`. The result is always float64.
    """

    unit: np.ndarray
    centre: np.ndarray
    deviation: np.ndarray
    weight: np.ndarray
    radius: float = 1.0

    @classmethod
    def fit(cls, points: Matrix, *, rare: float = 0.0) -> Self:
        """The scaler of a sample.

        Standardising inflates nearly constant columns. One that varies in less than the share ``rare`` of the rows is
        shrunk again.
        """
        parts, squares = zip(*(cls._of(sample, rare) for sample in column_samples(points)), strict=True)
        unit, centre, deviation, weight = np.hstack([part._by_column for part in parts])
        return cls(
            unit, centre, deviation, weight, float(np.sqrt(sum(squares)) / points.shape[0] ** 0.5) or 1.0
        )

    @overload
    def __call__(self, points: np.ndarray) -> np.ndarray: ...
    @overload
    def __call__(self, points: csr_array) -> Points: ...
    def __call__(self, points: Matrix) -> Points:
        if not isinstance(points, np.ndarray):
            return self._sparse(points)
        scaled = np.empty(points.shape)
        step = max(_BLOCK_CELLS // points.shape[1], 1)
        for start in range(0, len(points), step):
            scaled[start : start + step] = self._scaled(points[start : start + step])
        return scaled

    @classmethod
    def _of(cls, sample: ColumnSample, rare: float) -> tuple[Self, float]:
        """The scaler of some columns but for its radius, and the sum of the squares that it makes of them."""
        largest = sample.largest()
        unit = np.where(largest > 0, largest, 1)
        centre, deviation = _moments(sample, sample.values / unit[sample.column])
        scaler = cls(unit, centre, np.where(deviation > 1e-14, deviation, np.inf), np.ones(len(unit)))
        scores = scaler._scores(sample.values, sample.column)
        if rare:
            # In standard deviations this is 0.8 for a Gaussian, and about √p for a value in the share p of the rows.
            typical = sample.mean(np.abs(scores - sample.median(scores)[sample.column]))
            weight = np.minimum(typical / np.maximum(rare**0.5 * _moments(sample, scores)[1], 1e-300), 1)
            scaler = replace(scaler, weight=weight)
            scores *= weight[sample.column]
        return scaler, sample.sum_of_squares(scores)

    @property
    def _by_column(self) -> np.ndarray:
        return np.array([self.unit, self.centre, self.deviation, self.weight])

    def _sparse(self, points: csr_array) -> SparsePoints:
        n_rows, n_columns = points.shape
        zeros = np.zeros(n_columns)
        offset = self._scaled(zeros)
        entries = self._scaled(points.data, points.indices) - offset[points.indices]
        matrix = csr_array((entries, points.indices, points.indptr), shape=points.shape)
        # Where 0 is far from a column's mean, the offset and the entries would cancel in every inner product.
        # Such a column is over four fifths full in the sample, so it costs little to write it out.
        far = np.abs(self._scores(zeros)) > _TAIL
        if far.any():
            matrix = matrix + csr_array(np.ones((n_rows, 1))) @ csr_array([offset * far])
        return SparsePoints(matrix, offset * ~far, np.ones(n_rows))

    def _scaled(self, values: np.ndarray, column: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Scaled values. ``column`` gives each one's column, where that is not its place along the last axis."""
        return self._scores(values, column) * self.weight[column] / self.radius

    def _scores(self, values: np.ndarray, column: np.ndarray | slice = slice(None)) -> np.ndarray:
        with np.errstate(over="ignore"):
            scores = values / self.unit[column]
            np.clip(scores, -_LARGEST, _LARGEST, out=scores)
            scores -= self.centre[column]
            scores /= self.deviation[column]
        beyond = np.abs(scores) > _TAIL
        tails = scores[beyond]
        scores[beyond] = np.copysign(_TAIL + np.log1p(np.minimum(np.abs(tails), _LARGEST) - _TAIL), tails)
        return scores


def _moments(sample: ColumnSample, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of each column."""
    mean = sample.mean(values)
    return mean, np.sqrt(sample.mean((values - mean[sample.column]) ** 2))
