"""The examples that have gone out in batches, and the checks by which a batch's rows find them again."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_gbs._core.saved import Entry, read_name
from bayes_gbs._jobs.selection.content import hashed
from bayes_gbs._jobs.selection.votes import Predictions, id_text

#: The check and the name with which an example went out, and whether it is out still.
OF_BATCH = ("check", "sent_as", "out")


@dataclass(frozen=True)
class Handouts:
    """Each entry names its example as a saved label does, and has the `OF_BATCH` keys.

    Once the ``rows_have_moved``, a number alone does not say which example a returned label is for.
    """

    entries: tuple[Entry, ...] = ()
    rows_have_moved: bool = False

    @classmethod
    def unpacked(cls, settings: dict[str, Any]) -> Handouts:
        """Those in the settings of a saved selection."""
        return cls(tuple(settings.get("handed_out", ())), bool(settings.get("rows_have_moved")))

    def out(self, votes: Predictions, answered: Collection[int]) -> list[int]:
        """The rows that wait for their labels."""
        rows = (row_of(entry, votes) for entry in self.entries if entry["out"])
        return list(dict.fromkeys(row for row in rows if row is not None and row not in answered))

    def adding(self, votes: Predictions, rows: Iterable[int]) -> Handouts:
        """These, with some more rows out."""
        new = [
            {
                "query": votes.written(row),
                "check": check_of(votes, row),
                "sent_as": id_text(votes.examples[row]),
                "out": True,
            }
            for row in rows
        ]
        checks = {entry["check"] for entry in new}
        return replace(
            self, entries=(*(entry for entry in self.entries if entry["check"] not in checks), *new)
        )

    def freed(self) -> Handouts:
        """The same, with none out. A batch that comes back late still finds its examples."""
        return replace(self, entries=tuple(entry | {"out": False} for entry in self.entries))

    def named(self, check: str, name: str) -> Entry | None:
        """The latest entry with a ``check``; without one, an entry with the id ``name`` that has lost its row."""
        for entry in reversed(self.entries):
            if entry["check"] == check if check else "id" in entry and id_text(entry["id"]) == name:
                return entry
        return None


def row_of(entry: Entry, votes: Predictions) -> int | None:
    """The row of an entry's example, if it has one."""
    return None if entry["query"] is None else votes.row(read_name(entry["query"], ()))


def check_of(votes: Predictions, row: int) -> str:
    """A word for a row that no spreadsheet rewrites: the hash of its longest text of its own, or else of its place."""
    cells = votes.content.of_row(row)
    for heading in sorted(cells, key=lambda heading: -len(cells[heading])):
        column = votes.content.columns[heading]
        if cells[heading] and column.is_text and np.count_nonzero(column.hashes == column.hashes[row]) == 1:
            return _word(column.hashes[row])
    return _check_of_place(votes, row)


def checked_row(votes: Predictions, check: str, number: int | None) -> int | None:
    """The row that has a ``check``, if one has. That of a place is only tried on the row with a ``number``."""
    if number is not None and check == _check_of_place(votes, number):
        return number
    if not re.fullmatch("k[0-9a-f]{16}", check):
        return None
    cell = int.from_bytes(bytes.fromhex(check[1:]), signed=True)
    columns = votes.content.columns.values()
    rows = {row for column in columns for row in np.flatnonzero(column.hashes == cell).tolist()}
    return rows.pop() if len(rows) == 1 else None


def _check_of_place(votes: Predictions, row: int) -> str:
    return _word(hashed([f"{votes.digest} {row}"])[0])


def _word(cell: np.int64) -> str:
    return "k" + int(cell).to_bytes(8, signed=True).hex()
