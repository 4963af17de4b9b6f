"""A column of numbers and ranges, answered by one measurement. It is the fast path of `models.measurement_response`.

Numbers are handled in the column's step: its last written decimal place, or five of those if it is written in
halves. Each stands for the interval of one step around it.
"""

from __future__ import annotations

import math
import re
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._jobs.identification.keys.columns import Answer, Column
from bayes_gbs._jobs.identification.keys.key import Character, Entry, Qualified
from bayes_gbs._support import notation, units
from bayes_gbs._support.checks import is_number
from bayes_gbs._support.notation import INAPPLICABLE, NO_SPAN, Span
from bayes_gbs._support.quantities import OPEN, quantity
from bayes_gbs._support.text import quoted
from bayes_gbs.models._constants.identification import (
    NEAR_MISS,
    RARE,
    SHIFTED,
    WRONGLY_INAPPLICABLE,
    near_miss_scale,
)

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

#: A span that is open at both ends, in words.
ANY_NUMBER = "any number"
#: Stands for infinity, in steps: far beyond every entry, yet a number that an answer can spell.
_FAR = 1e50
#: Beyond this, floating point would lose the step's width around a measurement.
REMOTE = 1e15
#: A number this close to a whole step is on it, but for rounding.
ON_STEP = 1e-3
#: With this many different numbers, it is no chance that all end in 0 or 5.
_FEWEST_HALVES = 6
#: Small whole numbers without a unit are counts, but for those under such a heading.
_MEASURED = re.compile(
    r"(?<![a-z])(?:length|width|height|depth|size|weight|mass|diameter|span|age|ratio|hardness|temperature|speed|time)"
)


class NumericColumn(Column):
    """Each distinct entry is a mixture of spans, a pair of NaN for "n/a"; an unknown entry has none.

    ``unit`` is that of its numbers, if the file or the heading gives one, and ``per_unit`` the steps in 1.
    """

    kind = "numeric"

    def __init__(self, character: Character) -> None:
        self.decimal, self._said_unit = character.decimal, character.question.unit
        self.unit = self._said_unit or units.in_heading(character.name)
        place: dict[Entry, int] = {}
        merged = [
            place.setdefault(
                tuple(sorted(set(entry))) if type(entry) is tuple and len(entry) > 1 else entry, len(place)
            )
            for entry in character.entries
        ]
        self.codes = np.array(merged, np.min_scalar_type(len(place)))[character.codes]
        entries: list[Any] = list(place)
        is_plain = Qualified not in set(map(type, entries))
        self.qualified = (
            {} if is_plain else {entry: form for form, entry in place.items() if isinstance(form, Qualified)}
        )
        for entry, form in self.qualified.items():
            entries[entry] = (*form.usual, *form.rare, *([NO_SPAN] if form.void > 0 else []))
        self.sizes = np.fromiter(map(len, entries), int)
        self.known = self.sizes > 0
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._spans = np.fromiter(chain.from_iterable(chain.from_iterable(entries)), float).reshape(-1, 2)
        self._inapplicable = np.isnan(self._spans[:, 0])
        self.inapplicable = NO_SPAN if self._inapplicable.any() else None
        numbers = self._spans[np.abs(self._spans) < OPEN]
        self.low, self.high = float(numbers.min()), float(numbers.max())
        self.per_unit = _steps_in_one(numbers)

        filled = np.where(self._inapplicable[:, None], self.low, self.closed(self._spans))
        if self.low >= 0:  # Then "<5" ends at 0.
            filled[:, 0] = np.where((filled[:, 0] <= -OPEN) & (filled[:, 1] >= 0), 0, filled[:, 0])
        #: Which ends are open. Such a span's edges are those of its other end.
        self._open = np.abs(filled) >= OPEN
        self._edges = np.round(np.where(self._open, filled[:, ::-1], filled) * self.per_unit) + [-0.5, 0.5]
        self._shares = self._mixture() if self.qualified else None
        is_small = self.per_unit == 1 and self.low >= 0 and self.high <= 1000
        counts = is_small and not self.unit and not _MEASURED.search(character.name.lower())
        self.counts = counts if character.counts is None else character.counts and self.per_unit == 1
        self.shift = 0.0 if self.counts else SHIFTED

    @property
    def bounded(self) -> bool:
        """Whether every entry lies from ``low`` to ``high``."""
        return not (np.abs(self._spans) >= OPEN).any()

    def closed(self, spans: ArrayLike) -> np.ndarray:
        """The spans with their ends included: "<5" and "<4.5" become "4 or less", if the step is 1."""
        ends = np.array(spans, float).reshape(-1, 2)
        if (is_strict := np.isinf(ends[:, ::-1])).any():
            side = np.array([1, -1])
            inward = side * (np.floor(side * ends * self.per_unit + ON_STEP) + 1) / self.per_unit
            ends = np.where(is_strict, inward, ends)
        return np.clip(ends + 0.0, -OPEN, OPEN)  # Never -0.

    def _mixture(self) -> np.ndarray:
        """Each span's share of its entry. Extremes get `RARE` times the density of the range within them."""
        shares = 1 / np.repeat(self.sizes, self.sizes)
        for entry, qualified in self.qualified.items():
            start, n = self._starts[entry], len(qualified.usual)
            edges = self._edges[start : start + n + len(qualified.rare)]
            weights = [1.0] * n
            for low, high in edges[n:]:
                within = sum(end - begin for begin, end in edges[:n] if low <= begin and end <= high)
                weights.append(RARE / (1 - RARE) * (high - low) / within if within else RARE)
            shares[start : start + len(weights)] = np.divide(weights, sum(weights)) * (1 - qualified.void)
            shares[start + len(weights) : start + self.sizes[entry]] = qualified.void
        return shares

    def _plain(self, answer: Any) -> Answer:
        found: list[Span] | None = None
        if is_number(answer, notation.LARGEST_ANSWER):
            found = [(float(answer), float(answer))]
        elif isinstance(answer, str | list | tuple | set | frozenset):
            is_range = isinstance(answer, tuple) and len(answer) == 2
            found = self._spans_in(
                answer if isinstance(answer, str) else (".." if is_range else "|").join(map(str, answer))
            )
        spans = [span for span in found or () if not math.isnan(span[0])]
        void = [NO_SPAN] if len(spans) < len(found or ()) else []
        if not found or (void and self.inapplicable is None):
            raise ValueError(f"{quoted(answer)} is not one of its answers: {' or '.join(self.options())}")
        return Answer((spans if len(spans) < 2 else _joined(self.closed(spans).tolist())) + void)

    def _measured(self, pieces: list[Span]) -> list[Span]:
        """The `closed` spans, without "n/a"."""
        return [(low, high) for low, high in self.closed(pieces).tolist() if not math.isnan(low)]

    def _spans_in(self, text: str) -> list[Span] | None:
        text = text.strip()
        suffix = self.unit if text.endswith(self.unit) else "".join(self.unit.split()[:1])
        bare = text.removesuffix(suffix).strip()
        mark = notation.mark_in(text, self.decimal)
        if found := notation.spans(bare.replace(" or ", "|"), mark, notation.LARGEST_ANSWER):
            return found
        if written := quantity(text, mark):
            if not self.unit and any(written.units):
                raise ValueError(
                    f"{quoted(text)} has a unit, and the table names none; give the number alone"
                )
            try:
                usual, rare = written.spans(self.unit)
            except ValueError as error:
                raise ValueError(f"{quoted(text)} is not one of its answers: {error}") from None
            return [*usual, *rare]
        if len(parts := text.split("|")) > 1:
            each = [self._spans_in(part) for part in parts]
            return [span for spans in each for span in spans or ()] if all(each) else None
        if len(parts := text.split(" and ")) != 2 or not (last := quantity(parts[1], mark)):
            return None
        unit = "".join(last.units[:1]) if parts[0][-1:].isdecimal() else ""  # As in "over 2 and under 5 cm".
        limits = [self._spans_in(f"{parts[0]} {unit}"), self._spans_in(parts[1])]
        if all(spans and len(spans) == 1 for spans in limits):
            lows, highs = self.closed([spans[0] for spans in limits if spans]).T
            return [(float(lows.max()), float(highs.min()))] if lows.max() <= highs.min() else None
        return None

    def _others(self, pieces: list[Span]) -> list[Span]:
        spans, step = self._measured(pieces), 1 / self.per_unit
        lows, highs = [-OPEN, *(high + step for _, high in spans)], [*(low - step for low, _ in spans), OPEN]
        return [(low, high) for low, high in zip(lows, highs, strict=True) if -OPEN < high >= low < OPEN]

    def spell(self, pieces: list[Span]) -> float | str:
        if len(pieces) == 1 and pieces[0][0] == pieces[0][1]:
            return pieces[0][0]

        def spelled(low: float, high: float) -> str:
            if math.isnan(low):
                return INAPPLICABLE
            if (low <= -OPEN) != (high >= OPEN):
                sign, end = ("<", high) if low <= -OPEN else (">", low)
                return sign + ("=" if math.isfinite(high - low) else "") + _written(end)
            return _written(low) if low == high else f"{_written(low)}..{_written(high)}"

        return "|".join(spelled(*span) for span in pieces)

    def phrase(self, pieces: list[Span]) -> str:
        def said(low: float, high: float) -> str:
            if math.isnan(low):
                return INAPPLICABLE
            below, above = low <= -REMOTE / self.per_unit, high >= REMOTE / self.per_unit
            if below and above:
                return ANY_NUMBER
            first, last = (f"{end:.12g}{unit}" for end in (low, high))
            if below:
                return f"under {last}" if low == -math.inf else f"{last} or {less}"
            if above:
                return f"over {first}" if high == math.inf else f"{first} or more"
            word = "or" if self.counts and high == low + 1 else "to"
            return last if low == high else f"{low:.12g} {word} {last}"

        unit = "%" if self._said_unit == "%" else f" {self._said_unit}".rstrip()
        less = "fewer" if self.counts else "less"
        return " or ".join(said(*span) for span in pieces)

    def within(self, pieces: list[Span], earlier: list[Span]) -> list[Span]:
        """For a count, an answer in whole numbers that an earlier one leaves possible, such as 3 to 5 for "over 2"."""
        if not self.counts:
            return pieces
        spans = self._measured(earlier) or [(0, OPEN)]
        least, most = max(spans[0][0], min(self.low, 0)), spans[-1][1]
        cut = [
            (max(low, least), min(high, most)) if low == low else NO_SPAN
            for low, high in self.closed(pieces).tolist()
        ]
        return [(-OPEN, high) if low == 0 and high > 1 else (low, high) for low, high in cut]

    def written(self, pieces: list[Span]) -> str:
        """The spans as a cell of the column's file, with its decimal mark."""
        spelled = self.spell(pieces)
        return self.with_decimal_mark(_written(spelled) if isinstance(spelled, float) else spelled)

    def with_decimal_mark(self, text: str) -> str:
        """Spelled numbers with the decimal mark of the column's file."""
        return re.sub(r"(?<=\d)\.(?=\d)", self.decimal, text)

    def outcomes(self, most: int) -> list[list[Span]]:
        edges = self._cuts
        if len(edges) >= most:
            edges = np.unique(np.quantile(self._edges, np.arange(1, most) / most, method="nearest"))
        lows = np.append(-_FAR, edges + 0.5) / self.per_unit
        highs = np.append(edges - 0.5, _FAR) / self.per_unit
        bins = [[span] for span in zip(lows.tolist(), highs.tolist(), strict=True)]
        return bins if self.inapplicable is None else [*bins, [NO_SPAN]]

    def masses(self, answers: list[list[Span]]) -> tuple[np.ndarray, np.ndarray]:
        start, end, asks_inapplicable = self.in_steps(answers)
        anywhere = self._anywhere(start, end) * ~asks_inapplicable
        fit, miss = self._mixed(*self._around(start, end), anywhere, asks_inapplicable)
        return _by_answer(fit, answers), _by_answer(miss, answers)

    def _around(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Spans by intervals, which may be each span's own: the mass of a right answer, and that of a near miss."""
        low, high = self._edges[:, :1], self._edges[:, 1:]
        inside = np.maximum(np.minimum(end, high) - np.maximum(start, low), 0) / (high - low)
        reach = self._reach
        above, below = _tail(start - high, end - high, reach), _tail(low - end, low - start, reach)
        near = (above + below) / 2
        if self._open.any():
            (down, up), ends = self._open.T, [np.broadcast_to(edge, inside.shape) for edge in (start, end)]
            inside[up] = 2 * self._cauchy(*(np.maximum(edge[up] - low[up], 0) for edge in ends))
            inside[down] = 2 * self._cauchy(*(np.minimum(edge[down] - high[down], 0) for edge in ends))
            near[up], near[down] = below[up], above[down]
        return inside, near

    @property
    def _reach(self) -> np.ndarray:
        return near_miss_scale(self._edges[:, :1], self._edges[:, 1:], np.ptp(self._edges))

    def _mixed(
        self, inside: np.ndarray, near: np.ndarray, anywhere: np.ndarray, asks_inapplicable: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's ``fit`` and ``miss``, which are linear in these."""
        slip = WRONGLY_INAPPLICABLE * self._inapplicable.any()
        fit, miss = inside, (1 - slip) * (NEAR_MISS * near + (1 - NEAR_MISS) * anywhere)
        if slip:
            fit[:, asks_inapplicable], miss[:, asks_inapplicable] = 0, slip
            fit[self._inapplicable], miss[self._inapplicable] = asks_inapplicable, anywhere
        fit, miss = self._by_entry(fit), self._by_entry(miss)
        rows = np.bincount(self.codes, minlength=len(self.known)) * self.known
        typical = rows @ fit / rows.sum() if rows.any() else anywhere
        fit[~self.known] = miss[~self.known] = (typical + anywhere) / 2
        return fit, miss

    def strange(self, answers: list[list[Span]]) -> np.ndarray:
        start, end, asks_inapplicable = self.in_steps(answers)
        return _by_answer(self._anywhere(start, end) * ~asks_inapplicable, answers)

    def n_outcomes(self) -> int:
        return len(self._cuts) + 1

    @cached_property
    def _cuts(self) -> np.ndarray:
        return np.unique(self._edges, return_counts=True)[0]  # Without the counts it imports `numpy.ma`.

    def in_steps(self, answers: list[list[Span]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each piece of the answers starts and ends, and whether it is "n/a"."""
        asked = self.closed([span for pieces in answers for span in pieces]) * self.per_unit
        inapplicable, asked = np.isnan(asked[:, 0]), np.nan_to_num(asked)
        remote = (asked[:, :1] > REMOTE) | (asked[:, 1:] < -REMOTE)
        asked = np.where(remote, np.sign(asked) * REMOTE, asked)
        whole = np.round(asked)
        start, end = (np.where(np.abs(asked - whole) < ON_STEP, whole, asked) + [-0.5, 0.5]).T
        return start, end, inapplicable

    def _anywhere(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return self._cauchy(start - self._middle, end - self._middle)

    @property
    def _middle(self) -> float:
        return (self._cuts[-1] + self._cuts[0]) / 2

    @property
    def _radius(self) -> float:
        return (self._cuts[-1] - self._cuts[0]) / 2

    def _cauchy(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The mass between two distances from the centre of a Cauchy distribution as wide as the column."""
        return np.arctan2((end - start) * self._radius, self._radius**2 + start * end) / np.pi

    def _by_entry(self, by_span: np.ndarray) -> np.ndarray:
        """The mixture of each entry's spans."""
        result = np.zeros((len(self.known), by_span.shape[1]))
        if self._shares is not None:
            by_span = np.add.reduceat(by_span * self._shares[:, None], self._starts[self.known])
        elif self.sizes.max() > 1:
            by_span = np.add.reduceat(by_span, self._starts[self.known]) / self.sizes[self.known, None]
        result[self.known] = by_span
        return result

    def pieces(self, entry: int) -> list[Span]:
        spans = self._spans[self._starts[entry] : self._starts[entry] + self.sizes[entry]]
        return [(low, high) for low, high in spans.tolist()]

    def middles(self) -> np.ndarray:
        """For each distinct entry, the middle of its first span, or its one end; NaN if it is unknown or "n/a"."""
        middles = np.where(self._inapplicable, np.nan, self._edges.mean(axis=1) / self.per_unit)
        return np.where(self.known, middles[np.minimum(self._starts, len(middles) - 1)], np.nan)

    def covers(self, whole: list[Span], part: list[Span]) -> bool:
        (start, end), (low, high) = (self.closed(pieces).T for pieces in (whole, part))
        low, high = low[:, None], high[:, None]
        return bool(((start <= low) & (high <= end) | np.isnan(low) & np.isnan(start)).any(axis=1).all())

    def touched(self, outcomes: list[list[Span]], pieces: list[Span]) -> np.ndarray:
        start, end = np.round(np.array([spans[0] for spans in outcomes]) * self.per_unit).T[..., None]
        low, high = np.round(np.clip(self.closed(pieces) * self.per_unit, -_FAR / 2, _FAR / 2)).T
        return ((low <= end) & (start <= high) | np.isnan(low) & np.isnan(start)).any(axis=1)

    @property
    def vicinity(self) -> Span:
        """The numbers that come within the column's span of its entries."""
        span, down, up = np.ptp(self._edges) / self.per_unit, self._open[:, 0].any(), self._open[:, 1].any()
        return (
            -notation.LARGEST_ANSWER if down else self.low - span,
            notation.LARGEST_ANSWER if up else self.high + span,
        )

    def is_near(self, pieces: list[Span]) -> bool:
        """Whether an answer is "n/a", or touches the `vicinity`."""
        least, most = self.vicinity
        return any(not (high < least or low > most) for low, high in pieces)

    def options(self) -> list[str]:
        extent = f"{_written(self.low)} to {_written(self.high)} {self._said_unit}".strip()
        number = f"a number (the table has {extent})" if self.known[self.codes].any() else "a number"
        return [number] if self.inapplicable is None else [number, INAPPLICABLE]

    def content(self) -> bytes:
        spans = np.nan_to_num(self._spans, nan=np.inf)
        parts = (spans, self.sizes, self.codes, *([] if self._shares is None else [self._shares.round(12)]))
        return b"".join(part.astype("<f8").tobytes() for part in parts)


def _steps_in_one(numbers: np.ndarray) -> float:
    """The power of ten that makes every number whole, as far as 12 significant digits go; or a fifth of it."""
    finest = 11 - math.floor(math.log10(max(np.abs(numbers).max(), 1e-30)))
    for places in range(min(0, finest), finest):
        scaled = numbers * 10.0**places
        if np.allclose(scaled, np.round(scaled), rtol=1e-14, atol=0):
            steps = set(np.round(scaled[:10_000]).tolist())
            in_halves = places > 0 and len(steps) >= _FEWEST_HALVES and not (np.round(scaled) % 5).any()
            return 10.0**places / (5 if in_halves else 1)
    return 10.0**finest


def _by_answer(by_piece: np.ndarray, answers: list[list[Span]]) -> np.ndarray:
    firsts = np.cumsum([0] + [len(pieces) for pieces in answers[:-1]])
    return by_piece if len(firsts) == by_piece.shape[-1] else np.add.reduceat(by_piece, firsts, axis=-1)


def _tail(start: np.ndarray, end: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The mass between two distances under an exponential distribution of mean ``reach``."""
    start, end = np.maximum(start, 0), np.maximum(end, 0)
    return np.exp(-start / reach) * -np.expm1((start - end) / reach)


def _joined(spans: list[Span]) -> list[Span]:
    """The spans sorted and without overlaps, so that no value counts twice."""
    joined: list[Span] = []
    for low, high in sorted(spans):
        if joined and low <= joined[-1][1]:
            low, high = joined[-1][0], max(high, joined.pop()[1])
        joined.append((low, high))
    return joined


def _written(number: float) -> str:
    return f"{number:.15g}"
