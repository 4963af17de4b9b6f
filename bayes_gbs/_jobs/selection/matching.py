"""Which row of edited predictions each earlier row has become: by its id, its text, or else its predictions."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from bayes_gbs._jobs.selection import alignment
from bayes_gbs._jobs.selection.alignment import NOWHERE, Pair, filled, joint, n_found, where_equal
from bayes_gbs._jobs.selection.content import BLANK, is_similar
from bayes_gbs._jobs.selection.shared_columns import Ids, SharedColumns
from bayes_gbs._jobs.selection.votes import Predictions

_NEARLY_ALL = 0.99
#: Few rows run through many by chance, so an order counts only if this share of the rows is in both tables.
_LEAST_KEPT = 0.75


class Matching:
    """The rows of predictions as they were ``then``, in those of ``now``."""

    def __init__(self, then: Predictions, now: Predictions) -> None:
        self.then, self.now, self.shared = then, now, SharedColumns(then, now)
        self._in_place = alignment.by_position(len(then.codes), len(now.codes))

    @cached_property
    def rows(self) -> np.ndarray:
        """Each old row's new one, or `NOWHERE` if it is gone or cannot be told from another."""
        if self.then.digest == self.now.digest:
            return self._in_place
        if self._texts:
            return self._by_text_and_ids()
        held = next(filter(self._ids_hold, self.shared.ids), None)
        return self._by_predictions if held is None else held.rows

    @property
    def is_related(self) -> bool:
        """Whether the new table is an edit of the old, even if its rows cannot be told apart."""
        return self.shared.is_enough(n_found(self.rows)) or self._has_same_patterns

    @property
    def has_moved_rows(self) -> bool:
        """Whether some example's number may have changed."""
        is_kept = self.rows == self._in_place
        if is_kept.all():
            return False
        return not self._texts or not (is_kept | (self._by_neighbours == self._in_place)).all()

    def corrected(self, old: int, content: dict[str, str]) -> int:
        """The row that has an old one's neighbours, predictions and nearly its ``content``; or `NOWHERE`."""
        if not self._texts or any(ids.is_firm for ids in self.shared.ids):
            return NOWHERE
        if (row := int(self._by_neighbours[old])) == NOWHERE:
            return NOWHERE
        cells = self.now.content.of_row(row)
        is_alike = all(
            was in content and name in cells and is_similar(content[was], cells[name])
            for was, name in self._texts
        )
        return row if is_alike else NOWHERE

    @cached_property
    def _by_neighbours(self) -> np.ndarray:
        no_keys = Pair(np.zeros(len(self.then.codes), int), np.zeros(len(self.now.codes), int))
        return alignment.by_neighbours(self.rows, joint([no_keys, *self._unchanged(self.rows)]))

    @cached_property
    def _texts(self) -> dict[tuple[str, str], Pair]:
        """The shared texts. Where two contradict each other, that which the predictions bear out better."""
        texts, patterns = self.shared.texts, self.shared.patterns
        if len(texts) < 2:
            return texts
        by_one = {headings: _by_unique_text(text) for headings, text in texts.items()}
        best = max(by_one.values(), key=lambda rows: sum(pair.agreement(rows) for pair in patterns))
        return {key: texts[key] for key, rows in by_one.items() if not self._n_conflicts(rows, best)}

    def _by_text_and_ids(self) -> np.ndarray:
        """Ids count if no text contradicts them. Otherwise, as mere numbers do, they only tell equal rows apart."""
        keys = joint(list(self._texts.values()))
        by_unique_text = _by_unique_text(keys)
        if n_found(by_unique_text) == len(keys.then):
            return by_unique_text
        others = self._unchanged(by_unique_text)
        rows = self._with_repeated_texts(by_unique_text, keys, others)
        for ids in self.shared.ids:
            if ids.is_named and not ids.counts_now and not self._n_conflicts(ids.rows, by_unique_text):
                return filled(ids.rows, rows)
            rows = filled(_without_blanks(where_equal(ids.rows, joint([keys, *others])), keys), rows)
        return rows

    def _with_repeated_texts(self, rows: np.ndarray, keys: Pair, others: list[Pair]) -> np.ndarray:
        """An alignment by all the texts, with the rows that some ``others`` tell apart or that have kept one text."""
        if self._has_only_grown(keys) and (not self.shared.predictions or self._is_in_step(self._in_place)):
            return self._in_place
        # Rows that are equal in every column are interchangeable, unless a column that told them apart is gone.
        match = alignment.by_turn if self.shared.n_old_texts == len(self._texts) else alignment.by_unique_key
        rows = filled(rows, _without_blanks(match(joint([keys, *others])), keys))
        for text in self._texts.values() if len(self._texts) > 1 else ():
            rows = filled(rows, where_equal(_by_unique_text(text), joint([text, *others])))
        return rows

    def _ids_hold(self, ids: Ids) -> bool:
        """Whether ids stayed with their examples, as far as the predictions show. There is no text to tell."""
        if ids.counted_then and ids.counts_now and np.array_equal(ids.rows, self._in_place):
            return False
        agreements = [pair.agreement(ids.rows) for pair in self.shared.patterns]
        if min(agreements, default=0) == 1:
            return True
        if self._is_in_step(ids.rows):
            return ids.is_firm or not self._n_conflicts(ids.rows, self._by_predictions)
        is_shuffled = len(self.then.codes) == len(self.now.codes) and self._has_same_patterns
        if not ids.is_firm or self.shared.has_text_heading or (is_shuffled and max(agreements) < _NEARLY_ALL):
            return False
        # A row of predictions may be another's by chance.
        return self._n_conflicts(ids.rows, self._by_predictions) <= n_found(self._by_predictions) // 2

    @cached_property
    def _by_predictions(self) -> np.ndarray:
        n_then, n_now, patterns = len(self.then.codes), len(self.now.codes), self.shared.patterns
        rows = np.full(n_then, NOWHERE)
        if not patterns:
            return rows
        if self._has_only_grown(keys := joint(patterns)):
            return self._in_place
        if self._has_same_patterns and min(n_then, n_now) >= _LEAST_KEPT * max(n_then, n_now):
            rows = alignment.by_subsequence(keys)
        if not n_found(rows) and self._is_in_step(self._in_place):
            unchanged = [pair for pair in patterns if pair.agreement(self._in_place) == 1]
            return alignment.by_common_start(joint(unchanged))
        # Among few patterns, one that a deleted row had alone may well be that of a new or changed row.
        are_distinct = len(np.unique(keys.then)) >= _NEARLY_ALL * max(n_then, 100)
        if self._has_same_patterns or (are_distinct and not self.shared.has_text_heading):
            rows = filled(alignment.by_unique_key(keys), rows)
        return rows

    @cached_property
    def _has_same_patterns(self) -> bool:
        """Whether rows without a text may only have been moved, and added or else removed."""
        patterns = self.shared.patterns
        return bool(patterns) and not self.shared.has_text_heading and alignment.is_nested(joint(patterns))

    def _has_only_grown(self, keys: Pair) -> bool:
        """Whether the new table begins with all the old keys."""
        return np.array_equal(keys.then, keys.now[: len(keys.then)])

    def _is_in_step(self, rows: np.ndarray) -> bool:
        """Whether the predictions bear an alignment out: some are unchanged, and none has only changed its order."""
        old = np.flatnonzero(rows != NOWHERE)
        aligned = [Pair(pair.then[old], pair.now[rows[old]]) for pair in self.shared.patterns]
        same = [pair for pair in aligned if np.array_equal(*pair)]
        changed = [pair for pair in aligned if not np.array_equal(*pair)]
        if not same or not changed:
            return bool(same)
        # Rows can have changed places only with those that are equal in all that is unchanged.
        unchanged = joint(same)
        if any(joint([unchanged, pair]).is_rearranged() for pair in changed):
            return False
        # The rows may have moved within a run of equal predictions, as in a table that is sorted by them.
        return 4 * int(np.count_nonzero(np.diff(unchanged.then))) >= len(old)

    def _unchanged(self, rows: np.ndarray) -> list[Pair]:
        """The patterns that were not edited, as far as an alignment shows."""
        return [pair for pair in self.shared.patterns if pair.agreement(rows) >= _NEARLY_ALL]

    def _n_conflicts(self, rows: np.ndarray, other: np.ndarray) -> int:
        return alignment.n_conflicts(rows, other, len(self.now.codes))


def _by_unique_text(text: Pair) -> np.ndarray:
    return _without_blanks(alignment.by_unique_key(text), text)


def _without_blanks(rows: np.ndarray, text: Pair) -> np.ndarray:
    return np.where(text.then == BLANK, NOWHERE, rows)
