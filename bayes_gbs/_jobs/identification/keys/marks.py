"""What a saved search says of a column or a row where the name alone would not find it again."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from hashlib import sha256
from heapq import nsmallest
from typing import Any
from zlib import crc32

import numpy as np

from bayes_gbs._jobs.identification.keys.columns import Column
from bayes_gbs._support import notation, units
from bayes_gbs._support.names import places_of

#: A mark has the entries of this many candidates, which are looked for among so many times as many.
_MARKED, _WIDER = 12, 8
_NUMBERED, _REPEATED = re.compile(r"^\d+\. |(?<=^character) \d+"), re.compile(r"(.*) \(\d+\)", re.DOTALL)


def stem(name: str, names: Collection[str]) -> str:
    """A name without its letter case, its unit, and any number that only gives its place among the ``names``."""
    if (repeated := _REPEATED.fullmatch(name)) and repeated[1] in names:
        name = repeated[1]
    if unit := units.in_heading(name):
        name = "".join(name.rsplit(unit, 1)).rstrip("()[]_/, ")
    return notation.key(_NUMBERED.sub("", name))


def holds_place(name: str, alike: Collection[str]) -> bool:
    """Whether a name could pass to another of the columns that have its `stem`."""
    return bool(_NUMBERED.search(name)) or (len(alike) > 1 and any(map(_REPEATED.fullmatch, alike)))


@lru_cache(maxsize=2)
def ambiguous(queries: tuple[str, ...]) -> frozenset[str]:
    """The names that could pass to another column."""
    names = set(queries)
    groups = places_of(stem(query, names) for query in queries).values()
    alike = ([queries[place] for place in places] for places in groups)
    return frozenset(name for group in alike for name in group if holds_place(name, group))


def mark_of(hypotheses: Sequence[Any], column: Column, *, wide: bool = False) -> str:
    """A word for each of a few candidates' entries in a column.

    The candidates are chosen by the hashes of their names, so most are chosen again after rows have come, gone or
    moved. A ``wide`` mark has more, to be compared with an earlier one.
    """
    names = [notation.key(str(name)).encode(errors="replace") for name in hypotheses]
    rows = nsmallest(_MARKED * (_WIDER if wide else 1), range(len(names)), key=lambda row: crc32(names[row]))
    hashes = ((crc32(names[row]), crc32(_entry(column, row))) for row in rows)
    return " ".join(f"{name % 2**16:04x}{entry % 2**8:02x}" for name, entry in hashes)


def row_stem(name: Any) -> str:
    """What a row's name shares with those that it could change places with: "frog" for "frog (2)", "" for a number."""
    return "" if isinstance(name, int) else repeated[1] if (repeated := _REPEATED.fullmatch(name)) else name


def row_marks(
    hypotheses: Sequence[Any], columns: dict[str, Column], stems: Collection[str]
) -> list[tuple[Any, int]]:
    """The name of each row that has one of the ``stems``, with a hash of its entries in any order of the columns."""
    rows = [row for row, name in enumerate(hypotheses) if row_stem(name) in stems]
    marks = np.zeros(len(rows), np.uint32)
    for name, column in columns.items() if rows else ():
        _, firsts, places = np.unique(column.codes[rows], return_index=True, return_inverse=True)
        entries = (name.encode(errors="replace") + _entry(column, rows[first]) for first in firsts)
        marks += np.frombuffer(b"".join(sha256(entry).digest()[:4] for entry in entries), "<u4")[places]
    return [(hypotheses[row], mark) for row, mark in zip(rows, marks.tolist(), strict=True)]


def _entry(column: Column, row: int) -> bytes:
    return "|".join(sorted(notation.key(column.text(row)).split("|"))).encode(errors="replace")


def agreement(saved: str, now: str) -> float:
    """The share of the candidates in two marks that have the same entry in both; 0 if they share none."""
    words = set(now.split())
    names = {word[:4] for word in words}
    shared = [word for word in saved.split() if word[:4] in names]
    return sum(word in words for word in shared) / max(len(shared), 1)
