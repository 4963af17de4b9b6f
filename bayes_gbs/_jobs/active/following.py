"""Finding a saved learner's labelled rows in a pool that has been edited: by their ids, or else by their values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from bayes_gbs._core.loop import Change
from bayes_gbs._core.resuming import count_changed, edit_notes, names_changed, shared_share
from bayes_gbs._core.saved import Entry, Saved
from bayes_gbs._core.unplaced import UNPLACED
from bayes_gbs._kernel.inputs import Matrix, canonical
from bayes_gbs._support.checks import whole
from bayes_gbs._support.names import places_of

#: The values of a labelled row stand beside its label if they are no more than this. The file has them all anyway.
_READABLE = 12
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True, eq=False)
class NamedPool:
    """Points with the names of their ``columns`` and rows, where a DataFrame gave those."""

    points: Matrix
    columns: list[str]
    ids: list[str] | None

    @classmethod
    def of(cls, given: Any, points: Matrix) -> NamedPool:
        """The ``points`` with the names that they were ``given`` with."""
        columns = [str(name) for name in getattr(given, "columns", ())]
        index = getattr(given, "index", None) if columns else None
        # Whole numbers that are unnamed or have no gaps count the rows, and may have been counted anew.
        is_number = index is not None and index.dtype.kind in "iu"
        if index is None or (is_number and (index.name is None or np.ptp(index) == len(index) - 1)):
            return cls(points, columns, None)
        ids = list(map(str, index))
        return cls(points, columns, ids if len(set(ids)) == len(ids) else None)

    @cached_property
    def headings(self) -> list[str]:
        """The name of each column, or else its number."""
        width = self.points.shape[1]
        return self.columns if len(set(self.columns)) == width else list(map(str, range(width)))

    @cached_property
    def places(self) -> dict[str, int]:
        return {heading: place for place, heading in enumerate(self.headings)}

    def names(self, row: int, *, in_full: bool = False) -> Entry:
        """What a label says of its row: its ``id``, and its ``content`` if that is short or wanted ``in_full``."""
        names: Entry = {} if self.ids is None else {"id": self.ids[row]}
        if in_full or self.points.shape[1] <= _READABLE:
            values = csr_array(self.points[[row]]).toarray()[0]
            # A sparse row leaves its zeros out.
            places = np.flatnonzero(values) if issparse(self.points) else range(len(values))
            names["content"] = {self.headings[place]: values[place].item() for place in places}
        return names


class RowFinder:
    """Finds the rows of one pool in another. A ValueError refuses a pool that is plainly no edit of it."""

    def __init__(self, then: NamedPool, now: NamedPool) -> None:
        if len(then.headings) == len(now.headings) and not (then.columns and now.columns):
            then = replace(then, columns=now.columns)  # An array has the columns of a frame as wide.
        self._then, self._now = then, now
        self._shared = [name for name in then.places if name in now.places]
        self._dtype = np.float32 if np.float32 in (then.points.dtype, now.points.dtype) else np.float64
        self._values = self._keys(then, self._shared), self._keys(now, self._shared)
        ids: Any = then.ids, now.ids
        self._by_id = None not in ids and self._bear_out(*ids)
        self._before: Sequence[Any] = ids[0] if self._by_id else self._values[0]
        self._after: Sequence[Any] = ids[1] if self._by_id else self._values[1]
        if not (self._by_id or self._shared) or shared_share(self._before, self._after) < 0.1:
            raise ValueError(
                "the pool is another than the one that was labelled: they have next to no rows in common; "
                "pass that pool, or give both as DataFrames with ids for their index"
            )
        self._rows = places_of(self._after)
        self._earlier_rows = places_of(self._before)
        self._rows_by_columns: dict[tuple[str, ...], dict[bytes, list[int]]] = {}
        self._has_same_rows = self._before == self._after[: len(self._before)]

    def _bear_out(self, then: list[str], now: list[str]) -> bool:
        """Whether the ids still name their rows: not if most rows that changed are there under another id."""
        before, after = self._values
        by_id, everywhere = dict(zip(now, after, strict=True)), Counter(after)
        changed = [key for name, key in zip(then, before, strict=True) if by_id.get(name, key) != key]
        return 2 * sum(everywhere[key] == 1 for key in changed) <= len(changed)

    def moved(self, entry: Entry) -> Entry:
        """A saved label with its new row for its query; or with None, all that says which row it was, and why."""
        old = entry["query"]
        if old is not None:
            whole("a saved row", old, most=len(self._before) - 1)
        try:
            return {
                "query": self._returned(entry) if old is None else self._row(old),
                "answer": entry["answer"],
            }
        except ValueError as error:
            names = {} if old is None else self._then.names(old, in_full=True) | {"turn": self._turn(old)}
            return entry | names | {"query": None, UNPLACED: str(error)}

    def _row(self, old: int) -> int:
        if self._has_same_rows:
            return old
        return self._one_of(self._rows.get(self._before[old], []), self._turn(old))

    def _turn(self, old: int) -> int:
        """How many equal rows came before one."""
        return self._earlier_rows[self._before[old]].index(old)

    def _returned(self, entry: Entry) -> int:
        """The row of a label that had none when it was saved."""
        now, content = self._now, entry["content"]
        if "id" in entry and now.ids is not None and (self._by_id or self._then.ids is None):
            return self._one_of([row for row, name in enumerate(now.ids) if name == entry["id"]], 0)
        names = tuple(now.headings if issparse(now.points) else filter(now.places.__contains__, content))
        if names not in self._rows_by_columns:
            self._rows_by_columns[names] = places_of(self._keys(now, names)) if names else {}
        values = np.array([[content.get(name, 0) for name in names]], float)
        (key,) = self._keys(NamedPool(values, list(names), None), names)
        return self._one_of(self._rows_by_columns[names].get(key, []), entry["turn"])

    def _one_of(self, rows: list[int], turn: int) -> int:
        """Equal rows are interchangeable, so each keeps its ``turn`` among them."""
        if turn >= len(rows):
            raise ValueError("its row is no longer in the pool")
        if len(rows) > 1:
            alike = replace(self._now, points=self._now.points[rows])
            if len(set(self._keys(alike, alike.headings))) > 1:
                raise ValueError(f"its values fit {len(rows):,} rows, which differ in the new columns")
        return rows[turn]

    def _keys(self, pool: NamedPool, names: Sequence[str]) -> list[bytes]:
        """For each row, a hash of its values in some columns that overlooks their last digits."""
        columns, keys = np.array([pool.places[name] for name in names], int), []
        for start in range(0, pool.points.shape[0], _ROWS_AT_ONCE):
            block = canonical(csr_array(pool.points[start : start + _ROWS_AT_ONCE][:, columns]), self._dtype)
            rounded = (block.data.astype(float).view(np.int64) + 2**11) >> 12
            rows = np.split(np.column_stack([block.indices, rounded]), block.indptr[1:-1])
            keys += [blake2b(row.tobytes(), digest_size=16).digest() for row in rows]
        return keys

    @property
    def notes(self) -> list[str]:
        """The line that says how the pool has changed, if it has."""
        before, after = Counter(self._before), Counter(self._after)
        gained, lost = (after - before).total(), (before - after).total()
        phrases = count_changed("row", gained) + count_changed("row", -lost)
        if [key for key in before if key in after] != [key for key in after if key in before]:
            phrases.append("rows in another order")
        phrases += names_changed("column", self._then.headings, self._now.headings)
        if not phrases and self._values[0] != self._values[1]:
            phrases.append("other values")
        return edit_notes("the pool", phrases)


def followed(saved: Saved, finder: RowFinder) -> Saved:
    """A saved learner whose labels, the known ones too, have moved with their rows."""
    changes = []
    for change in saved.settings.get("changes", ()):
        entries = list(map(finder.moved, known_labels(change)))
        known = [[entry["query"], entry["answer"]] for entry in entries if UNPLACED not in entry]
        unplaced = [entry for entry in entries if UNPLACED in entry]
        changes.append({"known": known, "at": change["at"]} | ({UNPLACED: unplaced} if unplaced else {}))
    settings = saved.settings | {"changes": changes}
    return replace(saved, settings=settings, history=list(map(finder.moved, saved.history)))


def known_labels(change: Change) -> list[Entry]:
    """The labels of one `ActiveLearner.tell_known` as entries, with any that have no row."""
    return [*change.get(UNPLACED, ()), *({"query": row, "answer": label} for row, label in change["known"])]
