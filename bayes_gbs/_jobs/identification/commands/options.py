"""The options that ``bayes-gbs ask`` offers, and the answer that a person means by their numbers or first letters."""

from __future__ import annotations

import re
from typing import Any

from bayes_gbs._finite.search import Search
from bayes_gbs._jobs.identification.commands.browsing import Browser, one_of
from bayes_gbs._jobs.identification.keys import portraits
from bayes_gbs._jobs.identification.keys.columns import Column
from bayes_gbs._jobs.identification.keys.likelihood import Described
from bayes_gbs._support import notation
from bayes_gbs._support.names import meant
from bayes_gbs._support.ordering import NUMBER_WORDS

MOST_OPTIONS = 30
HEDGED = re.compile(r"((?:(?:probably|maybe|perhaps|not|both) )*)(.*?)( ?\??)", re.IGNORECASE | re.DOTALL)
BETWEEN = re.compile(r"( ?[,|&] ?| or | and )", re.IGNORECASE)
#: Within a longer option than this, a word may mean anything.
_SHORT_OPTION = 4


def offered(search: Search, query: str) -> tuple[list[str], list[int | None]]:
    """A question's options, and how many candidates each of the first leaves; None for "a number"."""
    index = search.initial.index(query)
    left = Browser(search).left()
    column = portraits.described(search.belief).columns[index]
    options = column.options()
    counts = [
        None
        if column.kind == "numeric" and not place
        else portraits.leaves(search.belief, left, index, option)
        for place, option in enumerate(options[:MOST_OPTIONS])
    ]
    return options, counts


def are_numbered(column: Column) -> bool:
    """Whether an option can be picked by its number, which must not be mistakable for an answer."""
    if column.kind != "states":
        return False
    options = [notation.key(option) for option in column.options() if option != notation.INAPPLICABLE]
    return options[:2] != ["yes", "no"] and not any(
        notation.spans(option, ".") or option in NUMBER_WORDS[2:] for option in options
    )


def place_in(options: list[str], number: str) -> int | None:
    """The index of the option with this number, counted from 1; None if there is none."""
    return (
        int(number) - 1
        if number.isdecimal() and len(number) < 9 and 1 <= int(number) <= len(options)
        else None
    )


def as_written(likelihood: Described, query: int, text: str) -> Any:
    """The answer that options give in full or by number. A state that no case showed is refused as a likely slip."""
    column = likelihood.columns[query]
    hedged = HEDGED.fullmatch(text)
    assert hedged is not None
    parts = BETWEEN.split(re.sub(r"(?<=\d) +(?=\d)", ",", hedged[2]))
    if (
        column.kind == "states"
        and all(part.isdecimal() for part in parts[::2])
        and text not in column.options()
    ):
        options = column.options()
        if are_numbered(column):
            names = [
                options[place] if (place := place_in(options, part)) is not None else ""
                for part in parts[::2]
            ]
        else:
            by_word = {notation.key(option): option for option in options}
            by_digit = {str(n): by_word.get(word) for n, word in enumerate(NUMBER_WORDS)} | {
                "0": by_word.get("none")
            }
            names = [by_word.get(part) or by_digit.get(part) or "" for part in parts[::2]]
        if all(names):
            return _joined(likelihood, query, hedged, parts, names)
    return Described.parse(likelihood, query, text)


def in_short(likelihood: Described, query: int, text: str) -> Any:
    """The answer whose options begin so; None if there is none."""
    options = likelihood.columns[query].options()
    hedged = HEDGED.fullmatch(text)
    assert hedged is not None
    if likelihood.columns[query].kind == "numeric":
        return None

    def whole(part: str) -> str:
        places = meant(part, options, within=_SHORT_OPTION)
        return one_of("answer", part, [options[place] for place in places]) if places else ""

    if begun(options, text):  # Such as "not within" or "no, it".
        return Described.parse(likelihood, query, whole(text) + hedged[3])
    for parts in ([hedged[2]] if begun(options, hedged[2]) else [], BETWEEN.split(hedged[2]), [hedged[2]]):
        if parts and all(names := [whole(part) for part in parts[::2]]):
            return _joined(likelihood, query, hedged, parts, names)
    return None


def begun(options: list[str], text: str) -> list[int]:
    """The options whose first words begin with those of ``text``."""
    return meant(text, options, within=0)


def _joined(
    likelihood: Described, query: int, hedged: re.Match[str], parts: list[str], names: list[str]
) -> Any:
    """The answer that joins some states under its hedges, even if with those they spell another state."""
    column = likelihood.columns[query]
    words = hedged[1].lower().split()
    answer = column.understand(names)
    both = "both" in words or any(part.strip().lower() in ("&", "and") for part in parts[1::2])
    answer = (
        column.understand(f"anything but {column.spell(answer.pieces)}")
        if "not" in words
        else answer._replace(both=both and len(answer.pieces) > 1)
    )
    return column.respell(
        answer._replace(
            doubted=bool(hedged[3].strip() or {"probably", "maybe", "perhaps"}.intersection(words))
        )
    )
