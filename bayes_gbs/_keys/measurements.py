"""A column of numbers and ranges, answered by one measurement.

Numbers are handled in the column's unit, its last written decimal place, and each stands for the interval of
one unit around it. A right answer is uniform over the entry. A wrong one is, with equal chances, a near miss
that falls off exponentially on both sides, or anything on a Cauchy distribution as wide as the column.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._keys.columns import Column
from bayes_gbs._support import notation
from bayes_gbs._support.checks import is_number
from bayes_gbs._support.notation import INAPPLICABLE, Span
from bayes_gbs._support.text import quoted

#: The share of wrong measurements that are "n/a", in a column that has such entries.
_WRONGLY_INAPPLICABLE = 0.2
#: Stands for infinity, in units: far beyond every entry, yet a number that an answer can spell.
_FAR = 1e50
#: Beyond this, floating point would lose the unit's width around a measurement.
_REMOTE = 1e15


class NumericColumn(Column):
    """``entries`` holds the spans of each distinct entry, a pair of NaN for "n/a"; an unknown entry has none."""

    kind = "numeric"

    def __init__(
        self, entries: Sequence[Sequence[Span]], codes: np.ndarray, decimal: str, unit: str = ""
    ) -> None:
        self.decimal, self.unit = decimal, unit
        place: dict[tuple[Span, ...], int] = {}
        merged = [
            place.setdefault(tuple(entry if len(entry) < 2 else sorted(set(entry))), len(place))
            for entry in entries
        ]
        self.codes = np.array(merged, np.min_scalar_type(len(place)))[codes]
        self.sizes = np.array([len(entry) for entry in place])
        self.known = self.sizes > 0
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._spans = np.array([span for entry in place for span in entry])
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
        elif isinstance(answer, str | list | tuple | set | frozenset):
            is_range = isinstance(answer, tuple) and len(answer) == 2
            text = answer if isinstance(answer, str) else (".." if is_range else "|").join(map(str, answer))
            text = text.strip().replace(" or ", "|")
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

    def written(self, pieces: list[Span]) -> str:
        """As a cell of the column's own file."""
        text = _plain(spelled) if isinstance(spelled := self.spell(pieces), float) else spelled
        return re.sub(r"(?<=\d)\.(?=\d)", self.decimal, text)

    def outcomes(self, most: int) -> list[list[Span]]:
        edges = self._cuts
        if len(edges) >= most:
            edges = np.unique(np.quantile(self._edges, np.arange(1, most) / most, method="nearest"))
        lows, highs = np.append(-_FAR, edges + 0.5), np.append(edges - 0.5, _FAR)
        bins = [
            [span]
            for span in zip((lows / self._per_unit).tolist(), (highs / self._per_unit).tolist(), strict=True)
        ]
        return bins + [[(math.nan, math.nan)]] * bool(self._inapplicable.any())

    def masses(self, answers: list[list[Span]]) -> tuple[np.ndarray, np.ndarray]:
        start, end, asks_inapplicable = self._in_units(answers)
        low, high = self._edges[:, :1], self._edges[:, 1:]
        inside = np.maximum(np.minimum(end, high) - np.maximum(start, low), 0) / (high - low)
        widest = np.ptp(self._edges) / 10
        reach = np.maximum(np.maximum((high - low) / 4, 1), np.minimum(np.abs(low + high) / 20, widest))
        near = (_tail(start - high, end - high, reach) + _tail(low - end, low - start, reach)) / 2
        anywhere = self._anywhere(start, end) * ~asks_inapplicable

        slip = _WRONGLY_INAPPLICABLE * self._inapplicable.any()
        fit, miss = inside, (1 - slip) * (near + anywhere) / 2
        if slip:
            fit[:, asks_inapplicable], miss[:, asks_inapplicable] = 0, slip
            fit[self._inapplicable], miss[self._inapplicable] = asks_inapplicable, anywhere
        fit, miss = self._by_entry(fit), self._by_entry(miss)
        rows = np.bincount(self.codes, minlength=len(self.known)) * self.known
        fit[~self.known] = miss[~self.known] = (rows @ fit / rows.sum() + anywhere) / 2
        return _by_answer(fit, answers), _by_answer(miss, answers)

    def strange(self, answers: list[list[Span]]) -> np.ndarray:
        start, end, asks_inapplicable = self._in_units(answers)
        return _by_answer(self._anywhere(start, end) * ~asks_inapplicable, answers)

    def n_outcomes(self) -> int:
        return len(self._cuts) + 1

    @cached_property
    def _cuts(self) -> np.ndarray:
        return np.unique(self._edges, return_counts=True)[0]  # Without the counts it imports `numpy.ma`.

    def _in_units(self, answers: list[list[Span]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each piece of the answers starts and ends, and whether it is "n/a"."""
        asked = np.array([span for pieces in answers for span in pieces]) * self._per_unit
        inapplicable, asked = np.isnan(asked[:, 0]), np.nan_to_num(asked)
        remote = (asked[:, :1] > _REMOTE) | (asked[:, 1:] < -_REMOTE)
        asked = np.where(remote, np.sign(asked) * _REMOTE, asked)
        whole = np.round(asked)
        start, end = (np.where(np.abs(asked - whole) < 1e-3, whole, asked) + [-0.5, 0.5]).T
        return start, end, inapplicable

    def _anywhere(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        middle, radius = (self._cuts[-1] + self._cuts[0]) / 2, (self._cuts[-1] - self._cuts[0]) / 2
        return np.arctan2((end - start) * radius, radius**2 + (start - middle) * (end - middle)) / np.pi

    def _by_entry(self, by_span: np.ndarray) -> np.ndarray:
        """The mean over each entry's spans."""
        result = np.zeros((len(self.known), by_span.shape[1]))
        if self.sizes.max() > 1:
            by_span = np.add.reduceat(by_span, self._starts[self.known]) / self.sizes[self.known, None]
        result[self.known] = by_span
        return result

    def pieces(self, entry: int) -> list[Span]:
        own = self._spans[self._starts[entry] : self._starts[entry] + self.sizes[entry]]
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

    def is_near(self, pieces: list[Span]) -> bool:
        """Whether an answer is "n/a", or comes within the column's span of its entries."""
        span = np.ptp(self._edges) / self._per_unit
        return any(not (high < self.low - span or low > self.high + span) for low, high in pieces)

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


def _by_answer(by_piece: np.ndarray, answers: list[list[Span]]) -> np.ndarray:
    firsts = np.cumsum([0] + [len(pieces) for pieces in answers[:-1]])
    return by_piece if len(firsts) == by_piece.shape[-1] else np.add.reduceat(by_piece, firsts, axis=-1)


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
