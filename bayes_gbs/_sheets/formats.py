"""The text that a cell of a workbook shows under its number format."""

from __future__ import annotations

import datetime
import decimal
import re
from functools import lru_cache
from typing import NamedTuple

from openpyxl.utils.escape import unescape

from bayes_gbs._support.quantities import quantity

#: What stands for the stored value: all of it, as text, as a fraction or with an exponent.
_STORED = r"General|@|[0#? ]*[0#?]/[\d#?]+|[0#?.,]+E[+-][0#]+"
#: Quoted text, an escape, a currency, what only colours or pads, the number, and anything else.
_PART = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|'
    rf"({_STORED}|[0#?][0#?,]*(?:\.[0#?]*,*)?|\.[0#?]+)|(.)",
    re.IGNORECASE,
)
_EXACT = decimal.Context(prec=400, rounding=decimal.ROUND_HALF_UP)
#: The fields of a date, as a format and as `strftime` write them.
_FIELDS = {"ddd": "%a", "dddd": "%A", "d": "%d", "dd": "%d", "m": "%m", "mm": "%m", "mmm": "%b", "mmmm": "%B"}


class _Section(NamedTuple):
    before: str
    digits: str
    after: str
    n_percents: int


def stored(value: object) -> str:
    """A cell's value as text, without its format."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, str) and "_x" in value:  # An escape such as _x000D_; an emoji may take two.
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def shown_date(value: datetime.date, number_format: str) -> str:
    """The part of a date that its format shows, such as "Mar" or "Mar 2020"; in ISO form if that has a day."""
    letters = "".join(part[4] for part in _PART.findall(number_format.partition(";")[0])).lower()
    fields = {_FIELDS.get(field, "%Y") for field in re.findall("d+|m{1,4}|y+", letters)}
    if not fields or re.search("[hs]|m{5}", letters) or ("%d" in fields and len(fields) > 1):
        return stored(value)
    if len(fields) > 1:
        return value.strftime("%b %Y") if "%Y" in fields else stored(value)
    return value.strftime(*fields).lstrip("0")


def shown(value: float, number_format: str) -> tuple[str, bool]:
    """A number under its format, but with nothing between thousands; and whether that rounds it."""
    sections = _sections(number_format)
    section = sections[2 if value == 0 and len(sections) > 2 else 1 if value < 0 and len(sections) > 1 else 0]
    if section is None:
        return stored(value), False
    before, digits, after, n_percents = section
    if not digits:
        is_word = any(map(str.isalpha, before)) and "-" not in before
        return before if is_word else stored(value), False
    if not digits.strip("?") and "-" in before:  # An accountant's dash for zero.
        return stored(value), False
    if value < 0 and len(sections) > 1:  # Accountants put it in brackets.
        before, after = before.strip("(-− "), after.rstrip(") ")
    number, is_rounded = _number(decimal.Decimal(stored(abs(value))).scaleb(2 * n_percents), digits)
    sign = "-" if value < 0 and float(number) != 0 else ""
    text = f"{sign}{before.strip()}{number}{after}".strip()
    # Such as "CHF 1.50": what is no unit that the reader knows must not turn a number into a state.
    return text if text == sign + number or quantity(text, ".") else sign + number, is_rounded


def _number(exact: decimal.Decimal, digits: str) -> tuple[str, bool]:
    """The number with the places of ``digits``, such as "0.00", and whether that rounds it."""
    if re.fullmatch(_STORED, digits, re.IGNORECASE):
        return stored(float(exact)), False
    whole, _, places = digits.rstrip(",").partition(".")
    exact = exact.scaleb(-3 * (len(digits) - len(digits.rstrip(","))))  # Each last comma divides by 1,000.
    number = exact.quantize(decimal.Decimal(1).scaleb(-len(places)), context=_EXACT)
    return f"{number:f}".zfill(whole.count("0") + bool(places) + len(places)), number != exact


@lru_cache(maxsize=1024)
def _sections(number_format: str) -> list[_Section | None]:
    """The formats for positive, negative and zero. None is one with a condition or with text between its digits."""
    sections: list[list[tuple[str, ...]]] = [[]]
    for part in _PART.findall(number_format[:255].replace("\\ ", " ")):
        if part[4] == ";":
            sections.append([])
        else:
            sections[-1].append(part)
    return [None if re.search(r"\[[<>=]", number_format) else _section(parts) for parts in sections[:3]]


def _section(parts: list[tuple[str, ...]]) -> _Section | None:
    place, *others = [place for place, part in enumerate(parts) if part[3]] or [len(parts)]
    if others:
        return None
    before, after = ("".join(map("".join, side)) for side in (parts[:place], parts[place + 1 :]))
    digits = "".join(part[3] for part in parts)
    return _Section(before.lstrip(), digits, after, sum(part[4] == "%" for part in parts))
