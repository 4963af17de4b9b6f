"""Points as the kernels see them: checked, and brought to one scale."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayes_gbs._support.text import quoted

#: Beyond this many standard deviations a feature grows only as its logarithm.
_TAIL = 2.0
_LARGEST = 1e300
#: The mean distance from the median, in standard deviations, is 0.8 for a Gaussian and near 0 for a rare value.
_SPREAD_OUT = 0.7


def checked_points(name: str, values: Any, n_features: int | None = None) -> np.ndarray:
    """A float64 copy of a matrix of finite real numbers, with one row per point."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        points = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(
            f"{name} must be a dense matrix of real numbers ({quoted(str(error))}); encode text as numbers"
        ) from None
    if points.ndim != 2 or points.size == 0:
        raise ValueError(
            f"{name} must have one row per point and one column per feature, not shape {points.shape}"
        )
    if n_features not in (None, points.shape[1]):
        raise ValueError(f"{name} has {points.shape[1]:,} columns; give the {n_features:,} of the pool")
    if not np.isfinite(points).all():
        row, column = np.argwhere(~np.isfinite(points))[0]
        raise ValueError(
            f"{name} holds {points[row, column]} in row {row}, column {column}; "
            "fill in or drop NaN and infinite values"
        )
    return points


@dataclass(frozen=True)
class Scaler:
    """Standardise each column, compress its tails, and make the mean squared norm of the points 1.

    The compression keeps a rare or wild value from deciding every distance. Constant columns become 0.
    """

    unit: np.ndarray
    centre: np.ndarray
    deviation: np.ndarray
    radius: float = 1.0
    weight: np.ndarray | float = 1.0

    @classmethod
    def fit(cls, points: np.ndarray, *, damp_rare: bool = False) -> Self:
        """The scaler of a sample. ``damp_rare`` shrinks nearly constant columns, which standardising inflates."""
        largest = np.abs(points).max(axis=0)
        unit = np.where(largest > 0, largest, 1)
        deviation = (points / unit).std(axis=0)
        columns = cls(unit, (points / unit).mean(axis=0), np.where(deviation > 1e-14, deviation, np.inf))
        if damp_rare:
            scores = columns(points)
            typical = np.abs(scores - np.median(scores, axis=0)).mean(axis=0)
            weight = np.minimum(typical / np.maximum(_SPREAD_OUT * scores.std(axis=0), 1e-300), 1)
            columns = replace(columns, weight=weight)
        return replace(columns, radius=float(np.linalg.norm(columns(points)) / len(points) ** 0.5) or 1.0)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            relative = np.clip(points / self.unit, -_LARGEST, _LARGEST)
            scores = np.clip((relative - self.centre) / self.deviation, -_LARGEST, _LARGEST)
        body = np.clip(scores, -_TAIL, _TAIL)
        return (body + np.sign(scores) * np.log1p(np.abs(scores - body))) * self.weight / self.radius
