"""Measurements as prose has them: with units, open ends, and extremes in brackets."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from bayes_gbs._support import notation, units
from bayes_gbs._support.notation import Span
from bayes_gbs._support.text import listing

#: The open end of a span that includes its other end, as in "5+". That of ">5", which does not, is infinite.
OPEN = 1e99

_KEYWORD = r"(?:to|or|and|less|fewer|more|over|under|up|above|below|plus|rarely)\b"
_WORD = rf"(?!{_KEYWORD})[^\W\d_]{{1,14}}"
_UNIT = rf"%|‰|° ?[CF]\b|°|[\"”'’]|{_WORD}[23]?(?:/[^\W\d_]{{1,6}}[23]?)?\.?(?: {_WORD})?|[$€£¥]"
_VALUE = re.compile(rf"([$€£¥]?) ?({notation.NUMBER})( ?)({_UNIT})?", re.IGNORECASE)
_V = rf"((?:[$€£¥] ?)?{notation.NUMBER}(?: ?(?:{_UNIT}))?)"
_DASH = r" ?(?:\.{2,3}|[-–—]|to\b) ?"
_ABOUT = re.compile(
    r"(?:(?<![\w°])(?:[Cc]a?\.|ca? |ca(?=\d)|(?i:circa|about|around|approx(?:imately|\.)?|roughly))"
    r"|[~≈]|^±) ?(?=[(\d.$-])"
)
#: A power, or the mark of a footnote.
RAISED = re.compile(r"\d[¹²³⁰⁴-⁹⁻]")
#: As in "1 1/2", "2½" and "3/4 in". A bare "3/4" may as well be two states, or a date.
_FRACTION = re.compile(
    r"(?<![\d./])(?:(\d{1,9}) )?(?:(?:(?<=\d )|(?=\d\d?⁄))(\d\d?)[/⁄]([1-9]\d?)|"
    r"(\d\d?)/([1-9]\d?)(?= ?(?:in\b|inch|\")))"
)
_FEET = re.compile(r"(?<![\d.])(\d{1,9}) ?(?:'|’|′|ft) ?(\d{1,2}(?:\.\d+)?) ?(?:\"|”|in\b)")
_OR = re.compile(r" ?[|;] ?|, | or (?!less|fewer|more|over|under|above|below)", re.IGNORECASE)
#: They take longer to compile than a question takes, so that is left to their first use.
_FORMS = {
    "range": rf"(?:from )?(?:\({_V}(?:{_DASH})?\) ?-? ?)?{_V}(?:{_DASH}{_V})?"
    rf"(?: ?-?\((?:{_DASH})?{_V}\)( ?(?:{_UNIT}))?)?",
    "between": rf"between {_V} and {_V}",
    "spread": rf"{_V} ?(?:±|\+/-) ?{_V}",
    "under": rf"(?:<|under|below|(?:less|fewer) than) ?{_V}",
    "over": rf"(?:>|over|above|(?:more|greater) than) ?{_V}",
    "at most": rf"(?:<=|=<|≤|up to|to|at most|max\.?) ?{_V}|{_V} (?:or|and) (?:less|fewer|under|below)",
    "at least": rf"(?:>=|=>|≥|at least|min\.?) ?{_V}|"
    rf"{_V}(?: ?\+| (?:or|and) (?:more|over|above|up))( ?(?:{_UNIT}))?",
}


class _Number(NamedTuple):
    value: float
    unit: str


class Quantity(NamedTuple):
    """Spans whose ends each have their unit, or "" for none. A rare span is one with the extremes."""

    usual: list[tuple[_Number, _Number]]
    rare: list[tuple[_Number, _Number]]

    @property
    def units(self) -> list[str]:
        ends = (end for span in (*self.usual, *self.rare) for end in span)
        return [end.unit for end in ends if abs(end.value) < OPEN]

    def spans(self, unit: str) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
        """The usual and the rare spans in ``unit``; a ValueError if one cannot be converted or runs backwards."""

        def value(end: _Number) -> float:
            as_it_is = not end.unit or not abs(end.value) < OPEN
            return end.value if as_it_is else units.converted(end.value, end.unit, unit)

        usual, rare = (tuple((value(low), value(high)) for low, high in spans) for spans in self)
        if any(low > high for low, high in (*usual, *rare)):
            raise ValueError("a range must run from low to high")
        return usual, rare


def quantity(text: str, decimal: str) -> Quantity | None:
    """What a cell or an answer such as "15-20 mm", "<5", "c. 4" or "(2-)3-5(-7)" says; None for other text."""
    if len(text) > notation.LONGEST_NUMERIC_CELL or not any(map(str.isnumeric, text)):
        return None
    if RAISED.search(text):
        return None
    text = unicodedata.normalize("NFKC", re.sub("(?<=\\d)(?=[¼-¾⅐-⅞])", " ", text.replace("″", '"')))
    text = _ABOUT.sub("", notation.with_points(" ".join(text.replace("−", "-").split()), decimal))
    text = _FRACTION.sub(
        lambda match: f"{int(match[1] or 0) + int(match[2] or match[4]) / int(match[3] or match[5]):.6g}",
        text,
    )
    text = _FEET.sub(lambda match: f"{12 * int(match[1]) + float(match[2]):g} in", text)
    text = re.sub(r"\((?:rarely|occasionally) (?:up to |to )?", "(", text)
    text = re.sub(r"^\[([^\]]*)\]", r"\1", re.sub(r"^-([$€£¥])", r"\1-", text))
    found, unit = Quantity([], []), ""
    for part in reversed(_OR.split(text)):  # In "3 or 5-7 mm", a number has the next unit.
        if notation.is_inapplicable(part):
            found.usual.append((_Number(math.nan, ""),) * 2)
            continue
        form, match = next(
            ((name, m) for name, form in _FORMS.items() if (m := re.fullmatch(form, part, re.IGNORECASE))),
            ("", None),
        )
        if match is None:
            return None
        ends: list[_Number | None] = []
        for written in reversed(match.groups()):
            value = written and _VALUE.fullmatch(written)
            if not value:
                unit = (written or "").strip() or unit
                ends.insert(0, None)
                continue
            is_code = value[4] and not value[3] and units.is_code(value[2], value[4])
            if is_code or not abs(float(value[2])) < notation.LARGEST_CELL:
                return None
            unit = value[1] or re.sub("° ", "°", value[4] or "") or unit
            ends.insert(0, _Number(float(value[2]), unit))
        _add(found, form, ends)
    return Quantity(found.usual[::-1], found.rare[::-1])


def common_unit(quantities: Iterable[Quantity], named: str, *, any_bare: bool) -> str:
    """The unit for a column: the ``named`` one, or else the smallest of its commonest.

    A ValueError if they do not go together. ``any_bare`` says whether the column has plain numbers besides.
    """
    used = Counter(unit for found in quantities for unit in found.units)
    any_bare = bool(used.pop("", 0)) or any_bare
    if len({units.qualifier(unit) for unit in used} - {""}) > 1:
        raise ValueError(f"its units differ: {listing(list(used))}")
    chosen = named or min(used, key=lambda unit: (-used[unit], units.size(unit), len(unit), unit), default="")
    if any_bare and not named and any(units.converted(1, unit, chosen) != 1 for unit in used):
        raise ValueError(f"some numbers have no unit, and others have {listing(list(used))}")
    return chosen


def _add(found: Quantity, form: str, ends: list[_Number | None]) -> None:
    first, *others = (end for end in ends if end is not None)
    if form == "range":
        least, low, high, most = ends[:4]
        assert low is not None
        found.usual.append((low, high := high or low))
        if most and most.value < low.value and most.unit == low.unit and not least:  # As in "4 (rarely 3)".
            least, most = most, None
        if least or most:  # The span from the lowest to the highest, if the extremes do lie outside.
            found.rare.append((least or low, most or high))
            found.rare.extend(
                (a, b) for a, b in ((least, low), (high, most)) if a and b and a.unit == b.unit and a > b
            )
    elif form == "between":
        found.usual.append((first, others[0]))
    elif form == "spread":
        share = first.value / 100 if others[0].unit == "%" != first.unit else 1
        low_value, high_value = (
            units.rounded(first.value + sign * others[0].value * share) for sign in (-1, 1)
        )
        found.usual.append((_Number(low_value, first.unit), _Number(high_value, first.unit)))
    else:
        far = math.inf if form in ("under", "over") else OPEN
        below = form in ("under", "at most")
        found.usual.append((_Number(-far, ""), first) if below else (first, _Number(far, "")))
