"""A column of numbers and ranges, answered by one measurement.

Numbers are handled in the column's unit, its last written decimal place, and each stands for the interval of
one unit around it. A right answer is uniform over the cell. A wrong one is, with equal chances, a near miss
that falls off exponentially on both sides, or anything on a Cauchy distribution as wide as the column.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_gbs._numerics.checks import is_number
from bayes_gbs._numerics.text import quoted
from bayes_gbs._problems import notation
from bayes_gbs._problems.columns import Column
from bayes_gbs._problems.notation import INAPPLICABLE, Span

#: The share of wrong measurements that are "n/a", in a column that has such cells.
_WRONGLY_INAPPLICABLE = 0.2
#: Stands for infinity, in units: far beyond every cell, yet a number that an answer can spell.
_FAR = 1e50
#: Beyond this, floating point would lose the unit's width around a measurement.
_REMOTE = 1e15


class NumericColumn(Column):
    """``cells`` holds the spans of each distinct cell, a pair of NaN for "n/a"; an unknown cell has none."""

    kind = "numeric"

    def __init__(
        self, cells: Sequence[Sequence[Span]], codes: np.ndarray, decimal: str, unit: str = ""
    ) -> None:
        self.decimal, self.unit = decimal, unit
        place: dict[tuple[Span, ...], int] = {}
        merged = [
            place.setdefault(tuple(cell if len(cell) < 2 else sorted(set(cell))), len(place))
            for cell in cells
        ]
        self.codes = np.array(merged, np.min_scalar_type(len(place)))[codes]
        self.sizes = np.array([len(cell) for cell in place])
        self.known = self.sizes > 0
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._spans = np.array([span for cell in place for span in cell])
        self._inapplicable = np.isnan(self._spans[:, 0])
        numbers = self._spans[~self._inapplicable]
        self.low, self.high = float(numbers.min()), float(numbers.max())
        self._per_unit = _units_in_one(numbers)
        filled = np.where(self._inapplicable[:, None], self.low, self._spans)
        self._edges = np.round(filled * self._per_unit) + [-0.5, 0.5]

    def read(self, answer: Any) -> list[Span]:
        found: list[Span] | None = None
        if is_number(answer, notation.LARGEST_ANSWER):
            found = [(float(answer), float(answer))]
        elif isinstance(answer, str | list | tuple):
            text = answer.strip() if isinstance(answer, str) else f"[{', '.join(map(str, answer))}]"
            text = text.removesuffix(self.unit).removesuffix("".join(self.unit.split()[:1])).strip()
            found = notation.spans(
                text, notation.decimal_mark([text], self.decimal) or ".", notation.LARGEST_ANSWER
            )
        if not found or (not self._inapplicable.any() and any(math.isnan(low) for low, _ in found)):
            raise ValueError(f"{quoted(answer)} is not one of its answers: {' or '.join(self.options())}")
        return _joined(found)

    def spell(self, pieces: list[Span]) -> float | str:
        if len(pieces) == 1 and pieces[0][0] == pieces[0][1]:
            return pieces[0][0]
        return "|".join(
            INAPPLICABLE
            if math.isnan(low)
            else _plain(low)
            if low == high
            else f"{_plain(low)}..{_plain(high)}"
            for low, high in pieces
        )

    def outcomes(self, most: int) -> list[list[Span]]:
        edges = np.unique(self._edges)
        if len(edges) >= most:
            edges = np.unique(np.quantile(self._edges, np.arange(1, most) / most, method="nearest"))
        lows, highs = np.append(-_FAR, edges + 0.5), np.append(edges - 0.5, _FAR)
        bins = [
            [span]
            for span in zip((lows / self._per_unit).tolist(), (highs / self._per_unit).tolist(), strict=True)
        ]
        return bins + [[(math.nan, math.nan)]] * bool(self._inapplicable.any())

    def masses(self, answers: list[list[Span]]) -> tuple[np.ndarray, np.ndarray]:
        asked = np.array([span for pieces in answers for span in pieces]) * self._per_unit
        asks_inapplicable = np.isnan(asked[:, 0])
        asked = np.nan_to_num(asked)
        remote = (asked[:, :1] > _REMOTE) | (asked[:, 1:] < -_REMOTE)
        asked = np.where(remote, np.sign(asked) * _REMOTE, asked)
        whole = np.round(asked)
        start, end = (np.where(np.abs(asked - whole) < 1e-3, whole, asked) + [-0.5, 0.5]).T
        low, high = self._edges[:, :1], self._edges[:, 1:]
        middle, radius = (high.max() + low.min()) / 2, (high.max() - low.min()) / 2

        inside = np.maximum(np.minimum(end, high) - np.maximum(start, low), 0) / (high - low)
        reach = np.maximum(np.maximum((high - low) / 4, 1), np.minimum(np.abs(low + high) / 20, radius / 5))
        near = (_tail(start - high, end - high, reach) + _tail(low - end, low - start, reach)) / 2
        anywhere = np.arctan2((end - start) * radius, radius**2 + (start - middle) * (end - middle)) / np.pi
        anywhere *= ~asks_inapplicable

        slip = _WRONGLY_INAPPLICABLE * self._inapplicable.any()
        wrong = np.where(asks_inapplicable, slip, (1 - slip) * (near + anywhere) / 2)
        is_inapplicable = self._inapplicable[:, None]
        fit = np.where(is_inapplicable | asks_inapplicable, is_inapplicable & asks_inapplicable, inside)
        fit, miss = self._by_cell(fit), self._by_cell(np.where(is_inapplicable, anywhere, wrong))
        rows = np.bincount(self.codes, minlength=len(self.known)) * self.known
        fit[~self.known] = miss[~self.known] = (rows @ fit / rows.sum() + anywhere) / 2
        firsts = np.cumsum([0] + [len(pieces) for pieces in answers[:-1]])
        if len(firsts) == len(asked):
            return fit, miss
        return np.add.reduceat(fit, firsts, axis=1), np.add.reduceat(miss, firsts, axis=1)

    def _by_cell(self, by_span: np.ndarray) -> np.ndarray:
        """The mean over each cell's spans."""
        result = np.zeros((len(self.known), by_span.shape[1]))
        if self.sizes.max() > 1:
            by_span = np.add.reduceat(by_span, self._starts[self.known]) / self.sizes[self.known, None]
        result[self.known] = by_span
        return result

    def pieces(self, cell: int) -> list[Span]:
        own = self._spans[self._starts[cell] : self._starts[cell] + self.sizes[cell]]
        return [(low, high) for low, high in own.tolist()]

    def covers(self, whole: list[Span], part: list[Span]) -> bool:
        return all(
            any(start <= low and high <= end or math.isnan(low) and math.isnan(start) for start, end in whole)
            for low, high in part
        )

    def touched(self, outcomes: list[list[Span]], pieces: list[Span]) -> np.ndarray:
        start, end = np.round(np.array([spans[0] for spans in outcomes]) * self._per_unit).T[..., None]
        low, high = np.round(np.clip(np.array(pieces) * self._per_unit, -_FAR / 2, _FAR / 2)).T
        return ((low <= end) & (start <= high) | np.isnan(low) & np.isnan(start)).any(axis=1)

    def options(self) -> list[str]:
        extent = f"{_plain(self.low)} to {_plain(self.high)} {self.unit}".strip()
        return [f"a number (the table has {extent})"] + [INAPPLICABLE] * bool(self._inapplicable.any())

    def content(self) -> bytes:
        spans = np.nan_to_num(self._spans, nan=np.inf)
        return b"".join(part.astype("<f8").tobytes() for part in (spans, self.sizes, self.codes))


def _units_in_one(numbers: np.ndarray) -> float:
    """The power of ten that makes every number whole, as far as 12 significant digits go."""
    finest = 11 - math.floor(math.log10(max(np.abs(numbers).max(), 1e-30)))
    for places in range(min(0, finest), finest):
        scaled = numbers * 10.0**places
        if np.allclose(scaled, np.round(scaled), rtol=1e-14, atol=0):
            return 10.0**places
    return 10.0**finest


def _tail(start: np.ndarray, end: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The mass between two distances under an exponential distribution of mean ``reach``."""
    start, end = np.maximum(start, 0), np.maximum(end, 0)
    return np.exp(-start / reach) * -np.expm1((start - end) / reach)


def _joined(spans: list[Span]) -> list[Span]:
    """Sorted and without overlaps, so that no value counts twice."""
    joined: list[Span] = []
    for low, high in sorted(span for span in spans if not math.isnan(span[0])):
        if joined and low <= joined[-1][1]:
            low, high = joined[-1][0], max(high, joined.pop()[1])
        joined.append((low, high))
    return joined + [span for span in spans if math.isnan(span[0])][:1]


def _plain(number: float) -> str:
    return f"{number:.15g}"
