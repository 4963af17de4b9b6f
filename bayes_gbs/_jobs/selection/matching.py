"""Which row of edited predictions each earlier row has become: by its id, its text, or else its predictions."""

from __future__ import annotations

from collections.abc import Hashable
from difflib import SequenceMatcher
from functools import cached_property

import numpy as np

from bayes_gbs._jobs.selection import alignment
from bayes_gbs._jobs.selection.alignment import NOWHERE, Pair, joint
from bayes_gbs._jobs.selection.content import BLANK, HashedColumn
from bayes_gbs._jobs.selection.votes import MISSING, Predictions, loosely

#: Tables that have less than this share of the shorter one in common are unrelated.
_LEAST_SHARED = 0.1
_NEARLY_ALL = 0.99
#: A corrected text is at least this like the old one, by `SequenceMatcher.ratio`.
_LEAST_SIMILARITY = 0.8
#: Few rows run through many by chance, so an order counts only if this share of the rows is in both tables.
_LEAST_KEPT = 0.75


class Matching:
    """The rows, models and classes of predictions as they were ``then``, in those of ``now``."""

    def __init__(self, then: Predictions, now: Predictions) -> None:
        self.then, self.now = then, now
        self._in_place = alignment.by_position(len(then.codes), len(now.codes))
        self._n_shorter = min(len(then.codes), len(now.codes))

    @cached_property
    def rows(self) -> np.ndarray:
        """Each old row's new one, or `NOWHERE` if it is gone or cannot be told from another."""
        if self.then.digest == self.now.digest:
            return self._in_place
        if (by_id := self._by_id) is None:
            return self._by_content
        if self._texts and self.now.ids_count_rows:
            return alignment.filled(self._by_content, self._where_equal(by_id, joint(self._texts)))
        return by_id if self._ids_hold(by_id) else self._by_content

    @cached_property
    def is_related(self) -> bool:
        """Whether the new table is an edit of the old, even if its rows cannot be told apart."""
        return self._is_enough(self.rows) or (not self._texts and self._has_same_patterns)

    def corrected(self, old: int, content: dict[str, str]) -> int:
        """The row that has an old one's place, predictions and nearly its ``content``; or `NOWHERE`."""
        last = len(self.rows) - 1
        before = self.rows[old - 1] if old else -1
        after = self.rows[old + 1] if old < last else before + 2
        row = int(before) + 1
        is_free = row < len(self.now.codes) and row not in self.rows
        if (old and before == NOWHERE) or after != row + 1 or not is_free or not self._texts:
            return NOWHERE
        cells = self.now.content.of_row(row)
        shared = [heading for heading in content if heading in cells and content[heading]]
        is_alike = bool(shared) and all(is_similar(content[heading], cells[heading]) for heading in shared)
        is_same = all(pair.then[old] == pair.now[row] for pair in self._unchanged(self.rows))
        return row if is_alike and is_same and self._by_id is None else NOWHERE

    @cached_property
    def models(self) -> dict[int, int]:
        """The new column of each old model that has one: that with its predictions, or else with its name."""
        names = {str(name): model for model, name in enumerate(self.now.names)}
        namesakes = {old: names[str(name)] for old, name in enumerate(self.then.names) if str(name) in names}
        then, now = self._codes
        found: dict[int, int] = {}
        for signature in (lambda codes: codes[: self._n_shorter], _histogram):
            before, after = ([hash(signature(codes).tobytes()) for codes in side.T] for side in (then, now))
            same = [(old, new) for old, new in namesakes.items() if before[old] == after[new]]
            places: dict[Hashable, int] = {key: new for new, key in enumerate(after)}
            renamed = [(old, places[key]) for old, key in enumerate(before) if key in places]
            _add_free(found, same + [pair for pair in renamed if signature is not _histogram])
        is_nameless = not namesakes or all(isinstance(name, int) for name in self.then.names)
        _add_free(found, (renamed if is_nameless else []) + list(namesakes.items()))
        return found

    @cached_property
    def predictions(self) -> dict[int, Pair]:
        """The predictions of each old model that is still there, with one number for a class in both tables."""
        then, now = self._codes
        return {old: Pair(then[:, old], now[:, new]) for old, new in self.models.items()}

    @cached_property
    def columns(self) -> dict[tuple[str, str], Pair]:
        """The content that both tables have, by its old and new heading. Numbers of rows are none."""
        then, now = self._content
        found = {heading: heading for heading in then if heading in now}
        for old in [heading for heading in then if heading not in now and then[heading].identifies]:
            alike = (new for new in now if new not in found.values() and _overlap(then[old], now[new]))
            if (new := next(alike, None)) is not None:
                found[old] = new
        return {
            (old, new): Pair(then[old].hashes, now[new].hashes)
            for old, new in found.items()
            if not (then[old].counts_rows or now[new].counts_rows)
        }

    @cached_property
    def _content(self) -> tuple[dict[str, HashedColumn], dict[str, HashedColumn]]:
        """Each table's content, with its ids if the other has none like them."""
        then, now = (
            votes.content.columns
            if votes.ids is None or self._by_id is not None
            else votes.content.columns
            | {votes.content.id_heading or "id": HashedColumn.of(list(votes.rows_by_id))}
            for votes in (self.then, self.now)
        )
        return then, now

    @cached_property
    def _codes(self) -> tuple[np.ndarray, np.ndarray]:
        keys = [loosely(label) for label in (*self.then.classes, *self.now.classes)]
        numbers = np.unique(keys, return_inverse=True)[1].astype(np.int32)
        then, now = np.split(numbers, [len(self.then.classes)])
        return (
            np.append(then, np.int32(MISSING))[self.then.codes.T].T,
            np.append(now, np.int32(MISSING))[self.now.codes.T].T,
        )

    @cached_property
    def _by_id(self) -> np.ndarray | None:
        """The alignment by ids, if the tables have some in common."""
        if self.then.ids is None or self.now.ids is None:
            return None
        row_of = self.now.rows_by_id.get
        rows = np.array([row_of(name, NOWHERE) for name in self.then.rows_by_id])
        return rows if self._is_enough(rows) else None

    def _ids_hold(self, by_id: np.ndarray) -> bool:
        """Whether the ids stayed with their examples, and were not counted anew."""
        counting = self.then.ids_count_rows, self.now.ids_count_rows
        if not self._texts:
            if self._is_in_step(by_id):
                return not all(counting)
            if any(counting) or self._has_other_text:
                return False
        # A text is proof, and a row of predictions may be another's by chance.
        n_allowed = 0 if self._texts else int(np.count_nonzero(self._by_content != NOWHERE)) // 2
        return alignment.n_conflicts(by_id, self._by_content, len(self.now.codes)) <= n_allowed

    @cached_property
    def _by_content(self) -> np.ndarray:
        return self._by_text() if self._texts else self._by_predictions()

    @cached_property
    def _texts(self) -> list[Pair]:
        """The shared columns that tell most rows apart."""
        then, now = self._content
        return [
            pair
            for (old, new), pair in self.columns.items()
            if then[old].identifies and _overlap(then[old], now[new])
        ]

    def _by_text(self) -> np.ndarray:
        keys = joint(self._texts)
        is_in_place = len(keys.then) <= len(keys.now) and keys.agreement(self._in_place) == 1
        if is_in_place and (self._then_is_distinct or self._is_in_step(self._in_place)):
            return self._in_place
        rows = np.where(keys.then == BLANK, NOWHERE, alignment.by_unique_key(keys))
        if np.count_nonzero(rows != NOWHERE) == self._n_shorter:
            return rows
        others = self._unchanged(rows)
        whole = joint([keys, *others])
        # Rows that are equal in every column are interchangeable, unless a column that told them apart is gone.
        n_texts = sum(column.identifies for column in self._content[0].values())
        match = alignment.by_turn if n_texts == len(self._texts) else alignment.by_unique_key
        rows = alignment.filled(rows, np.where(keys.then == BLANK, NOWHERE, match(whole)))
        for text in self._texts if len(self._texts) > 1 else ():
            by_one = self._where_equal(alignment.by_unique_key(text), joint([text, *others]))
            rows = alignment.filled(rows, np.where(text.then == BLANK, NOWHERE, by_one))
        return rows

    @property
    def _then_is_distinct(self) -> bool:
        then = self._content[0]
        return any(len(then[old].distinct) == len(self.then.codes) for old, _ in self.columns)

    def _by_predictions(self) -> np.ndarray:
        n_then, n_now = len(self.then.codes), len(self.now.codes)
        rows = np.full(n_then, NOWHERE)
        if not self._patterns:
            return rows
        keys = joint(self._patterns)
        if n_then <= n_now and keys.agreement(self._in_place) == 1:
            return self._in_place
        if self._has_same_patterns and self._n_shorter >= _LEAST_KEPT * max(n_then, n_now):
            rows = alignment.by_subsequence(keys)
        if (rows == NOWHERE).all() and self._is_in_step(self._in_place):
            unchanged = [pair for pair in self._patterns if pair.agreement(self._in_place) == 1]
            return alignment.by_common_start(joint(unchanged))
        # Among few patterns, one that a deleted row had alone may well be that of a new or changed row.
        are_distinct = len(np.unique(keys.then)) >= _NEARLY_ALL * max(n_then, 100)
        if self._has_same_patterns or (are_distinct and not self._has_other_text):
            rows = alignment.filled(alignment.by_unique_key(keys), rows)
        return rows

    @cached_property
    def _patterns(self) -> list[Pair]:
        """The shared columns in which many rows are alike."""
        then = self._content[0]
        alike = [pair for (old, _), pair in self.columns.items() if not then[old].identifies]
        return [*self.predictions.values(), *alike]

    @property
    def _has_other_text(self) -> bool:
        return any(self._content[0][old].identifies for old, _ in self.columns)

    @cached_property
    def _has_same_patterns(self) -> bool:
        """Whether rows may only have been moved, and added or else removed."""
        return (
            bool(self._patterns) and not self._has_other_text and alignment.is_nested(joint(self._patterns))
        )

    def _is_in_step(self, rows: np.ndarray) -> bool:
        """Whether the predictions bear an alignment out: some are unchanged, and none has only changed its order."""
        old = np.flatnonzero(rows != NOWHERE)
        aligned = [Pair(pair.then[old], pair.now[rows[old]]) for pair in self._patterns]
        same = [pair for pair in aligned if np.array_equal(*pair)]
        changed = [pair for pair in aligned if not np.array_equal(*pair)]
        if not same or not changed:
            return bool(same) or (not self.predictions and bool(self._texts))
        if any(np.array_equal(np.sort(pair.then), np.sort(pair.now)) for pair in changed):
            return False
        # The rows may have moved within a run of equal predictions, as in a table that is sorted by them.
        return 4 * int(np.count_nonzero(np.diff(joint(same).then))) >= len(old)

    def _unchanged(self, rows: np.ndarray) -> list[Pair]:
        """The `_patterns` that were not edited, as far as an alignment shows."""
        return [pair for pair in self._patterns if pair.agreement(rows) >= _NEARLY_ALL]

    def _where_equal(self, rows: np.ndarray, keys: Pair) -> np.ndarray:
        return np.where(keys.then == keys.now[rows], rows, NOWHERE)

    def _is_enough(self, rows: np.ndarray) -> bool:
        return bool(np.count_nonzero(rows != NOWHERE) >= _LEAST_SHARED * self._n_shorter)


def is_similar(one: str, other: str) -> bool:
    """Whether one text may be the other with a slip put right."""
    return one == other or SequenceMatcher(None, one[:2000], other[:2000], False).ratio() >= _LEAST_SIMILARITY


def _overlap(then: HashedColumn, now: HashedColumn) -> bool:
    n_shared = len(np.intersect1d(then.distinct, now.distinct, assume_unique=True))
    return n_shared >= max(_LEAST_SHARED * min(len(then.hashes), len(now.hashes)), 1)


def _histogram(codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes - MISSING)


def _add_free(found: dict[int, int], pairs: list[tuple[int, int]]) -> None:
    """Add each pair of which neither member has a partner yet."""
    taken = set(found.values())
    for old, new in pairs:
        if old not in found and new not in taken:
            found[old] = new
            taken.add(new)
