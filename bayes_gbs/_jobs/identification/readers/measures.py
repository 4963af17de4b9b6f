"""Cells of measurements that are more than plain numbers: those with units, and ranges that were turned into dates."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from bayes_gbs._jobs.identification.keys.key import Entry, entry_of
from bayes_gbs._jobs.identification.readers.lists import SEX
from bayes_gbs._support import notation, units
from bayes_gbs._support.ordering import MONTHS
from bayes_gbs._support.quantities import Quantity, quantity
from bayes_gbs._support.text import listing

_MONTH = (
    rf"(?:{MONTHS.replace(' ', '|')}|janv?|feb|m[aä]r|mrz|apr|mai|ju[nl]|aug|sept?|o[ck]t|nov|d[eé][cz]|"
    r"ene|abr|ago|dic|févr|mars|avr|juin|juil|août)\.?"
)
_DATE = re.compile(
    rf"\d\d?[-./ ]+{_MONTH}(?:[-. ]+\d{{2,4}})?|{_MONTH}[-./ ]+(?:\d\d?|\d{{4}})|"
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2(?:\d\d){1,2}|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
)
WAS_A_RANGE = (
    "a spreadsheet turns a range such as 10-12 into a date. Format the column as text and type the ranges again, "
    "or write them as 10..12"
)


def is_date(text: str) -> bool:
    return len(text) < 30 and bool(_DATE.fullmatch(re.sub(r" 0?0:00(?::00)?$", "", notation.key(text))))


def written(text: str, decimal: str) -> Quantity | None:
    """A cell's quantity. Its alternatives may say which sex they are for, as long as "(m)" cannot be metres."""
    if is_date(text):
        return None
    if re.search(r"\((?:f|female|male)\)|[♀♂]", text, re.IGNORECASE):
        text = "|".join(SEX.sub("", part.strip()) for part in text.split("|"))
    return quantity(text, decimal)


def in_one_unit(
    quantities: Mapping[int, Quantity], unit: str, any_bare: bool
) -> tuple[dict[int, Entry], str]:
    """The entries in ``unit``, or else in their commonest; a ValueError if they cannot be."""
    used = Counter(own for found in quantities.values() for own in found.units)
    any_bare = bool(used.pop("", 0)) or any_bare
    if len({units.qualifier(own) for own in used} - {""}) > 1:
        raise ValueError(f"its units differ: {listing(list(used))}")
    chosen = unit or next(iter(used.most_common(1)), [""])[0]
    entries = {place: entry_of(*found.spans(chosen)) for place, found in quantities.items()}
    if any_bare and not unit and any(units.converted(1, own, chosen) != 1 for own in used):
        raise ValueError(f"some numbers have no unit, and others have {listing(list(used))}")
    return entries, chosen


def are_states(texts: list[str], quantities: Mapping[int, Quantity]) -> bool:
    """Whether they only look like measurements: the grades "1+", "2+" and "3+", or "1 spur" and "2 spurs"."""
    others = [
        text for place, text in enumerate(texts) if place not in quantities and re.search("[1-9]", text)
    ]
    if (
        len(quantities) > 1
        and not others
        and all(re.fullmatch(r"\d+ ?\+", texts[place]) for place in quantities)
    ):
        return True
    return (
        bool(quantities)
        and not others
        and all(
            found.units[0][-1:].isalpha()
            and not units.is_known(found.units[0])
            and all(low == high and low.value in range(10) for low, high in found.usual)
            for found in quantities.values()
            if found.units
        )
    )
