"""The examples that have gone out in batches, and the checks by which a batch's rows find them again."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from bayes_gbs._core.saved import Entry, read_name
from bayes_gbs._jobs.selection.content import BLANK, hashed
from bayes_gbs._jobs.selection.votes import Predictions, id_text


@dataclass(frozen=True)
class Handouts:
    """Each entry names its example as a saved label does, and has its batch's ``check`` and whether it is ``out``."""

    entries: tuple[Entry, ...] = ()

    def out(self, votes: Predictions, answered: Collection[int]) -> list[int]:
        """The rows that wait for their labels."""
        rows = (row_of(entry, votes) for entry in self.entries if entry["out"])
        return list(dict.fromkeys(row for row in rows if row is not None and row not in answered))

    def adding(self, votes: Predictions, rows: Iterable[int]) -> Handouts:
        """These, with some more rows out."""
        new = [{"query": votes.written(row), "check": check_of(votes, row), "out": True} for row in rows]
        checks = {entry["check"] for entry in new}
        return Handouts((*(entry for entry in self.entries if entry["check"] not in checks), *new))

    def freed(self) -> Handouts:
        """The same, with none out. A batch that comes back late still finds its examples."""
        return Handouts(tuple(entry | {"out": False} for entry in self.entries))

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
    """A word for a row that no spreadsheet rewrites: the hash of a cell that is its alone, or else of its place."""
    for column in votes.content.columns.values():
        cell = column.hashes[row]
        if column.identifies and cell != BLANK and np.count_nonzero(column.hashes == cell) == 1:
            return _word(cell)
    return _check_of_place(votes, row)


def checked_row(votes: Predictions, check: str, number: int | None) -> int | None:
    """The row that has a ``check``, if one has. That of a place is only tried on the row with a ``number``."""
    if number is not None and check == _check_of_place(votes, number):
        return number
    try:
        cell = int.from_bytes(bytes.fromhex(check.removeprefix("k")), signed=True)
    except ValueError:
        return None
    columns = votes.content.columns.values()
    rows = {row for column in columns for row in np.flatnonzero(column.hashes == cell).tolist()}
    return rows.pop() if len(rows) == 1 else None


def _check_of_place(votes: Predictions, row: int) -> str:
    return _word(hashed([f"{votes.digest} {row}"])[0])


def _word(cell: np.int64) -> str:
    return "k" + int(cell).to_bytes(8, signed=True).hex()
