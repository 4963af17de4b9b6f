"""Cells that name several states in words: "red, brown", "red & yellow", "red (rarely green)", "[yellow-red]"."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bayes_gbs._support import notation
from bayes_gbs._support.dates import MONTHS
from bayes_gbs._support.notation import between, key

SEX = re.compile(r" ?(?:\((m|f|male|female|♂|♀)\)|(?<= )([♂♀]))$", re.IGNORECASE)
_OR, _AND = re.compile(r",? or |[,;/]", re.IGNORECASE), re.compile(r"&|,? and |,", re.IGNORECASE)
_RARELY = r"(?:very )?(?:rarely|occasionally|seldom|(sometimes))"
_BESIDE_RARE = re.compile(
    rf"(?:usually |mostly )?(.+?)(?: ?\((?:or )?{_RARELY} (.+)\)|(?:,? or|[,;]) {_RARELY} (.+))",
    re.IGNORECASE,
)
_RARE_ALONE = re.compile(r"(.+?) ?\(rare(?:ly)?\)|rarely (.+)", re.IGNORECASE)
_BETWEEN_STATES = re.compile(r"( ?[|,;/&\[\]] ?| or | and )", re.IGNORECASE)
_LONGEST_LIST = 300


class Enumeration(NamedTuple):
    usual: list[str]
    rare: Sequence[str] = ()
    together: bool = False


def in_one_spelling(texts: list[str], declared: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The cells with one spelling for a state that occurs in two, and what was replaced by what.

    "woodland." is "woodland", and "si" is "sí" unless there is also "sì". A declared spelling always stays.
    """
    whole = "|".join([*texts, *declared])
    if not re.search(r"\.(?<=[^\W\d_]\.)", whole) and notation.unaccented(whole) == whole:
        return texts, {}
    written = {key(piece): piece for piece in reversed(_BETWEEN_STATES.split(whole))}
    fixed = {key(piece) for state in declared for piece in _BETWEEN_STATES.split(state)}
    spellings: dict[str, list[str]] = {}
    for word in written:
        spellings.setdefault(notation.loosely(word), []).append(word)
    replaced: dict[str, str] = {}
    for words in spellings.values():
        if len({word.removesuffix(".") for word in words if notation.unaccented(word) != word}) < 2:
            best = min(words, key=lambda w: (w not in fixed, notation.unaccented(w) == w, w.endswith(".")))
            replaced |= {word: written[best] for word in words if word != best and word not in fixed}
    pieces = map(_BETWEEN_STATES.split, texts)
    return ["".join(replaced.get(key(piece), piece) for piece in text) for text in pieces], replaced


def months(cells: Sequence[Sequence[str]]) -> list[str] | None:
    """The twelve months as a column spells them, if it holds only months and has a range of them, such as "May-Jul"."""
    parts = {part for cell in cells for part in cell if part != notation.INAPPLICABLE}
    if any(notation.TO.search(part) for part in parts):
        for length in (3, 9):
            names = [month[:length].title() for month in MONTHS]
            if all(part.title() in names or between(part, names, circular=True) for part in parts):
                return names
    return None


def without_sexes(cells: list[list[str]], declared: Sequence[str]) -> list[list[str]]:
    """The cells without "(m)" and "(f)", where those say who shows a state and are not the states themselves."""
    marked = {part for cell in cells for part in cell if SEX.search(part)} - set(declared)
    plain = {key(part) for cell in cells for part in cell if part not in marked} | set(map(key, declared))
    qualifies = any(key(SEX.sub("", part)) in plain for part in marked) or any(
        len({key(match[0]) for part in cell if (match := SEX.search(part))}) > 1 for cell in cells
    )
    if not qualifies:
        return cells
    return [[(part in marked and SEX.sub("", part)) or part for part in cell] for cell in cells]


def divided(
    cells: list[list[str]], declared: Sequence[str], order: str
) -> tuple[list[Enumeration], list[str]]:
    """What each cell's alternatives list, and those that look like lists but are read as single states.

    A list is divided if one of its parts is a state on its own, and each is that or a part of another list.
    """
    fixed = {*map(key, declared), notation.INAPPLICABLE}
    parts = list(dict.fromkeys(part for cell in cells for part in cell))
    read = {
        part: Enumeration([part]) if key(part) in fixed else _read(part, declared, order) for part in parts
    }
    items = {part: [*listed.usual, *listed.rare] for part, listed in read.items()}
    alone = fixed | {key(states[0]) for states in items.values() if len(states) == 1}
    lists = {frozenset(map(key, states)) for states in items.values() if len(states) > 1}
    mentions, doubtful = Counter(word for words in lists for word in words), []
    for part, states in items.items():
        words, explicit = [key(item) for item in states], read[part].rare and len(states) == 2
        if not (
            explicit or (alone.intersection(words) and all(w in alone or mentions[w] > 1 for w in words))
        ):
            are_words = not read[part].together and all(word.isalpha() and len(word) > 2 for word in words)
            if are_words or alone.intersection(words):
                doubtful.append(part)
            read[part] = Enumeration([part])

    def whole(cell: list[str]) -> Enumeration:
        if len(cell) == 1:
            return read[cell[0]]
        usual, rare = [], []
        for part in cell:
            if key(part) not in fixed and (match := _RARE_ALONE.fullmatch(part[:_LONGEST_LIST])):
                rare.append(match[1] or match[2])
            else:
                usual += read[part].usual
                rare += read[part].rare
        return Enumeration(usual, rare)

    return [whole(cell) for cell in cells], doubtful


def _read(part: str, declared: Sequence[str], order: str) -> Enumeration:
    def items(text: str, separator: re.Pattern[str] = _OR) -> list[str]:
        found = [
            item.strip() for item in separator.split(re.sub(r"(?i)\bn/a\b", "n.a.", text)) if item.strip()
        ]
        ranges = [
            between(item, declared, circular=order == "circular") if order != "listed" else None
            for item in found
        ]
        found = [state for item, states in zip(found, ranges, strict=True) for state in states or [item]]
        return [notation.INAPPLICABLE if notation.is_inapplicable(item) else item for item in found] or [text]

    if len(part) > _LONGEST_LIST:
        return Enumeration([part])
    if match := _BESIDE_RARE.fullmatch(part):
        usual, others = items(match[1]), items(match[3] or match[5])
        return Enumeration(usual + others) if match[2] or match[4] else Enumeration(usual, others)
    if "&" in part or " and " in part.lower():
        return Enumeration(items(part, _AND), together=True)
    return Enumeration(items(part))
