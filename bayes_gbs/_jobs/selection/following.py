"""Moving saved labels, and the examples that were handed out, to their rows in edited predictions.

An entry that finds no row names its ``origin``: the digest of the last predictions that had it, and its row there.
The state keeps those predictions for as long as an entry names them, and looks for the row from there each time.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from bayes_gbs._core.saved import Entry
from bayes_gbs._core.unplaced import UNPLACED
from bayes_gbs._jobs.selection.alignment import NOWHERE, by_position
from bayes_gbs._jobs.selection.codings import check_label
from bayes_gbs._jobs.selection.edits import described, renamed_classes
from bayes_gbs._jobs.selection.handouts import Handouts, row_of
from bayes_gbs._jobs.selection.matching import Matching
from bayes_gbs._jobs.selection.votes import Label, Predictions
from bayes_gbs._support.checks import whole

ORIGIN = "origin"
#: What an entry says of its example. The rest is said of its answer or its batch.
_OF_EXAMPLE = ("query", "id", "content", ORIGIN, UNPLACED)


class Follower:
    """Finds the examples of the predictions saved ``then``, and of packed ``earlier`` ones, in those of ``now``."""

    def __init__(self, then: Predictions, earlier: dict[str, Any], now: Predictions) -> None:
        self._then, self._earlier, self._now = then, earlier, now
        self._edits = {then.digest: _Edit(then, now)}
        self._latest = self._edits[then.digest]

    @property
    def notes(self) -> list[str]:
        """The line that says what has changed, if anything has."""
        return described(self._latest.matching, self._latest.renamed)

    def check_related(self) -> None:
        """Refuse predictions that are no edit of any in which an entry was looked for."""
        if not any(edit.matching.is_related for edit in self._edits.values()):
            raise ValueError(
                "these are other predictions than it was saved for, or nothing shows which rows are the same: they "
                "share next to no ids, texts or rows of predictions. For other examples, start a new search. For "
                "the same ones, go back to the old predictions, add a column of ids that are no row numbers, resume "
                "and save once, and keep that column through your edits"
            )

    def label(self, label: Label) -> Label:
        """A saved class by its name now."""
        return self._latest.renamed.get(label, label)

    def history(self, entries: list[Entry]) -> list[Entry]:
        """The labels, each `_moved`. One that was corrected does not stand again if its correction has no place."""
        moved: list[Entry] = []
        lost = []
        for entry in reversed(entries):
            origin = self._origin(entry)
            is_corrected = origin in lost
            moved.append(
                self._unplaced(entry, "a later label replaced it") if is_corrected else self._moved(entry)
            )
            if UNPLACED in moved[-1]:
                lost.append(origin)
        return moved[::-1]

    def handouts(self, handouts: Handouts) -> Handouts:
        """The examples that were handed out, each `_moved`."""
        have_moved = handouts.rows_have_moved or self._latest.matching.has_moved_rows
        return Handouts(tuple(map(self._moved, handouts.entries)), have_moved)

    def origins(self, entries: Iterable[Entry]) -> dict[str, Any]:
        """The packed predictions that some moved entries name, by their digests."""
        digests = dict.fromkeys(entry[ORIGIN]["predictions"] for entry in entries if ORIGIN in entry)
        return {digest: self._earlier.get(digest) or self._then.packed for digest in digests}

    def _moved(self, entry: Entry) -> Entry:
        """An entry with its example's name now for its query; or with None, its origin, and why it has no place."""
        origin = self._origin(entry)
        edit = self._edit(origin["predictions"])
        old = whole("a saved row", origin["row"], most=len(edit.matching.then.codes) - 1)
        try:
            query = self._now.written(edit.row(old, entry.get("content", {})))
            answer = {} if entry.get("answer") is None else {"answer": edit.label(entry["answer"])}
        except ValueError as error:
            return self._unplaced(entry, str(error).partition(";")[0])
        return {"query": query} | {key: entry[key] for key in entry if key not in _OF_EXAMPLE} | answer

    def _origin(self, entry: Entry) -> dict[str, Any]:
        row = row_of(entry, self._then)
        return entry[ORIGIN] if row is None else {"predictions": self._then.digest, "row": row}

    def _edit(self, digest: str) -> _Edit:
        if digest not in self._edits:
            self._edits[digest] = _Edit(Predictions.unpacked(self._earlier[digest]), self._now)
        return self._edits[digest]

    def _unplaced(self, entry: Entry, why: str) -> Entry:
        origin = self._origin(entry)
        then, row = self._edit(origin["predictions"]).matching.then, origin["row"]
        content = entry.get("content", {}) | {"former row": row}
        names = {"content": content} if then.ids is None else {"id": then.written(row)}
        return entry | names | {"query": None, ORIGIN: origin, UNPLACED: why}


class _Edit:
    """The way from one table of predictions to another."""

    def __init__(self, then: Predictions, now: Predictions) -> None:
        self.matching = Matching(then, now)
        in_place = by_position(len(then.codes), len(now.codes))
        self.renamed = renamed_classes(then, now, self.matching.rows) or renamed_classes(then, now, in_place)
        classes = tuple(self.renamed.get(label, label) for label in then.classes)
        if self.renamed and len(set(classes)) == len(classes):
            self.matching = Matching(replace(then, classes=classes), now)

    def row(self, old: int, content: dict[str, str]) -> int:
        """An old row's new one, or a ValueError."""
        row = int(self.matching.rows[old])
        if row == NOWHERE and (row := self.matching.corrected(old, content)) == NOWHERE:
            raise ValueError("its example is gone, or cannot be told from another")
        return row

    def label(self, label: Label) -> Label:
        """An old label as the classes are written now, or a ValueError if that is not known."""
        then, now = self.matching.then, self.matching.now
        if label in self.renamed:
            return self.renamed[label]
        if then.code(label) is not None and now.code(label) is None:
            check_label(now, label)
            if any(then.code(name) is None for name in now.classes):
                raise ValueError("no model predicts its class now, which may have a new name")
        return label
