"""Cells of measurements that are more than plain numbers: those with units, and ranges that were turned into dates."""

from __future__ import annotations

import re
from collections.abc import Mapping

from bayes_gbs._jobs.identification.readers.lists import SEX
from bayes_gbs._support import units
from bayes_gbs._support.dates import is_date
from bayes_gbs._support.quantities import Quantity, quantity

WAS_A_RANGE = (
    "a spreadsheet turns a range such as 10-12 into a date. Format the column as text and type the ranges again, "
    "or write them as 10..12"
)


def written(text: str, decimal: str) -> Quantity | None:
    """A cell's quantity. Its alternatives may say which sex they are for, as long as "(m)" cannot be metres."""
    if is_date(text):
        return None
    if re.search(r"\((?:f|female|male)\)|[♀♂]", text, re.IGNORECASE):
        text = "|".join(SEX.sub("", part.strip()) for part in text.split("|"))
    return quantity(text, decimal)


def are_states(texts: list[str], quantities: Mapping[int, Quantity]) -> bool:
    """Whether a column's ``quantities`` are states, as the grades "1+" and "2+" or "1 spur" and "2 spurs" are."""
    if any(re.search("[1-9]", text) for place, text in enumerate(texts) if place not in quantities):
        return False
    if len(quantities) > 1 and all(re.fullmatch(r"\d+ ?\+", texts[place]) for place in quantities):
        return True
    return all(
        found.units[0][-1:].isalpha()
        and not units.is_known(found.units[0])
        and all(low == high and low.value in range(10) for low, high in found.usual)
        for found in quantities.values()
        if found.units
    )
