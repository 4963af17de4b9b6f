"""The columns that two tables of predictions share: their models, ids, texts and other content."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.selection import alignment
from bayes_gbs._jobs.selection.alignment import NOWHERE, Pair
from bayes_gbs._jobs.selection.content import HashedColumn
from bayes_gbs._jobs.selection.votes import MISSING, Predictions, loosely
from bayes_gbs._sheets.columns import Kind, kind_by_heading
from bayes_gbs._support.names import places_of

#: Tables that have less than this share of the shorter one in common are unrelated.
_LEAST_SHARED = 0.1


class Ids(NamedTuple):
    """The alignment by a column of ids or numbers, and whether it counted the rows, then and now.

    It ``is_named`` if an option or its heading says that it holds ids.
    """

    rows: np.ndarray
    is_named: bool
    counted_then: bool
    counts_now: bool

    @property
    def is_firm(self) -> bool:
        """Whether nothing suggests that the column was worked out anew."""
        return self.is_named and not (self.counted_then or self.counts_now)


class SharedColumns:
    """The columns of predictions as they were ``then``, each with the one that it is ``now``."""

    def __init__(self, then: Predictions, now: Predictions) -> None:
        self._then, self._now = then, now
        self.n_shorter = min(len(then.codes), len(now.codes))

    def is_enough(self, n_rows: int) -> bool:
        """Whether tables with so many rows in common are related."""
        return n_rows >= _LEAST_SHARED * self.n_shorter

    @cached_property
    def predictions(self) -> dict[int, Pair]:
        """The predictions of each old model that is still there, with one number for a class in both tables.

        A model is the one with its very predictions, or else with its name. Models that have only numbers, or all
        new names, are also known by how often they predict each class.
        """
        then, now = self._codes()
        named = namesakes(self._then, self._now)
        found: dict[int, int] = {}
        unchanged = _equal_columns(then, now, lambda codes: codes[: self.n_shorter])
        reordered = _equal_columns(then, now, lambda codes: np.bincount(codes - MISSING))
        for equal in (unchanged, reordered):
            _add_free(found, [(old, new) for old, new in named.items() if new in equal[old]])
            if equal is unchanged or not named or all(isinstance(name, int) for name in self._then.names):
                _add_free(found, ((old, new) for old, alike in enumerate(equal) for new in alike))
        _add_free(found, named.items())
        return {old: Pair(then[:, old], now[:, new]) for old, new in found.items()}

    @cached_property
    def ids(self) -> list[Ids]:
        """The ids, and any columns that number the rows, if the tables have some of their values in common."""
        found = [] if self._own_ids is None else [self._own_ids]
        id_headings = self._then.content.id_heading, self._now.content.id_heading
        for (old, new), (then, now) in self._columns.items():
            if then.is_numbering and self._overlap(then, now):
                is_named = (
                    old in id_headings or new in id_headings or kind_by_heading(new) == Kind.IDENTIFIERS
                )
                rows = alignment.by_turn(Pair(then.hashes, now.hashes))
                found.append(Ids(rows, is_named, then.counts_rows, now.counts_rows))
        return found

    @cached_property
    def content(self) -> dict[tuple[str, str], Pair]:
        """The other columns by their old and new heading, but for those that number the rows."""
        return {
            headings: Pair(then.hashes, now.hashes)
            for headings, (then, now) in self._columns.items()
            if not (then.is_numbering or now.counts_rows)
        }

    @cached_property
    def texts(self) -> dict[tuple[str, str], Pair]:
        """The `content` that tells most rows apart, and has some of its old cells."""
        return {
            headings: pair
            for headings, pair in self.content.items()
            if self._columns[headings][0].is_text and self._overlap(*self._columns[headings])
        }

    @cached_property
    def patterns(self) -> list[Pair]:
        """The `predictions`, and the `content` in which many rows are alike. Remarks on a few rows are left out."""
        then = {headings: self._columns[headings][0] for headings in self.content}
        alike = [self.content[key] for key in then if not (then[key].is_text or then[key].is_mostly_blank)]
        return [*self.predictions.values(), *alike]

    @property
    def has_text_heading(self) -> bool:
        """Whether a column of text is still there, whatever it holds now."""
        return any(self._columns[headings][0].is_text for headings in self.content)

    @property
    def n_old_texts(self) -> int:
        """The number of columns of text that there were."""
        return sum(column.is_text for column in self._sides[0].values())

    @cached_property
    def _own_ids(self) -> Ids | None:
        then, now = self._then, self._now
        if then.ids is None or now.ids is None:
            return None
        row_of = now.rows_by_id.get
        rows = np.array([row_of(name, NOWHERE) for name in then.rows_by_id])
        ids = Ids(rows, True, then.ids_count_rows, now.ids_count_rows)
        return ids if self.is_enough(alignment.n_found(rows)) else None

    @cached_property
    def _sides(self) -> list[dict[str, HashedColumn]]:
        """Each table's content, with its ids if the other has none like them."""
        sides = []
        for votes in (self._then, self._now):
            sides.append(columns := dict(votes.content.columns))
            if votes.ids is not None and self._own_ids is None:
                columns[votes.content.id_heading or "id"] = HashedColumn.of(list(votes.rows_by_id))
        return sides

    @cached_property
    def _columns(self) -> dict[tuple[str, str], tuple[HashedColumn, HashedColumn]]:
        """The content that has kept its heading, or else its cells."""
        then, now = self._sides
        found = {heading: heading for heading in then if heading in now}
        for old, column in then.items():
            if old not in now and (column.is_text or column.is_numbering):
                alike = (new for new in now if new not in found.values() and self._overlap(column, now[new]))
                if (new := next(alike, None)) is not None:
                    found[old] = new
        return {(old, new): (then[old], now[new]) for old, new in found.items()}

    def _overlap(self, then: HashedColumn, now: HashedColumn) -> bool:
        return self.is_enough(len(np.intersect1d(then.distinct, now.distinct, assume_unique=True)))

    def _codes(self) -> tuple[np.ndarray, np.ndarray]:
        keys = [loosely(label) for label in (*self._then.classes, *self._now.classes)]
        numbers = np.unique(keys, return_inverse=True)[1].astype(np.int32)
        then, now = np.split(numbers, [len(self._then.classes)])
        return (
            np.append(then, np.int32(MISSING))[self._then.codes.T].T,
            np.append(now, np.int32(MISSING))[self._now.codes.T].T,
        )


def namesakes(then: Predictions, now: Predictions) -> dict[int, int]:
    """The new column of each old model whose name is still there."""
    names = {str(name): model for model, name in enumerate(now.names)}
    return {old: names[str(name)] for old, name in enumerate(then.names) if str(name) in names}


def _equal_columns(
    then: np.ndarray, now: np.ndarray, summary: Callable[[np.ndarray], np.ndarray]
) -> list[list[int]]:
    """For each old column, the new ones with the same ``summary``."""
    places = places_of(hash(summary(codes).tobytes()) for codes in now.T)
    return [places.get(hash(summary(codes).tobytes()), []) for codes in then.T]


def _add_free(found: dict[int, int], pairs: Iterable[tuple[int, int]]) -> None:
    """Add each pair of which neither member has a partner yet."""
    taken = set(found.values())
    for old, new in pairs:
        if old not in found and new not in taken:
            found[old] = new
            taken.add(new)
