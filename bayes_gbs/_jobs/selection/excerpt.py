"""A sample of a table's rows, which is enough to tell what its columns hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._jobs.selection.codings import in_order
from bayes_gbs._jobs.selection.votes import MISSING, is_blank, loosely
from bayes_gbs._support import notation

_MOST_ROWS = 2_000


class Cells(NamedTuple):
    """Any table. ``at(column, rows)`` gives Python values."""

    names: Sequence[Any]
    n_rows: int
    at: Callable[[int, slice | np.ndarray], list[Any]]

    def column(self, column: int) -> list[Any]:
        return self.at(column, slice(None))


class Excerpt:
    """The same rows of some columns, as ``codes`` of their `loosely` spelled keys, or `MISSING`."""

    def __init__(self, cells: Cells, columns: Iterable[int]) -> None:
        self.cells = cells
        self.n_rows = min(cells.n_rows, _MOST_ROWS)
        rows = np.sort(np.random.default_rng(0).choice(cells.n_rows, self.n_rows, replace=False))
        self.codes: dict[int, np.ndarray] = {}
        #: A value of each key, as the column spells it.
        self._spelled: dict[int, dict[str, Any]] = {}
        self._keys: dict[int, frozenset[str]] = {}
        code_of: dict[str, int] = defaultdict(count().__next__)
        for column in columns:
            values = cells.at(column, rows)
            try:
                distinct = dict.fromkeys(values)
            except TypeError:
                distinct = dict.fromkeys(
                    values := [None if is_blank(value) else str(value) for value in values]
                )
            keyed = {value: loosely(value) for value in distinct if not is_blank(value)}
            coded = defaultdict(lambda: MISSING, {value: code_of[key] for value, key in keyed.items()})
            self.codes[column] = np.array(list(map(coded.__getitem__, values)))
            self._spelled[column] = {key: value for value, key in keyed.items()}
            self._keys[column] = frozenset(self._spelled[column])
        #: The key of each code.
        self.key_of = list(code_of)
        self.number = cache(notation.number)

    def keys(self, column: int) -> frozenset[str]:
        return self._keys[column]

    def shown(self, column: int) -> list[Any]:
        """A column's distinct values, for a message."""
        return in_order(self._spelled[column].values())

    def is_empty(self, column: int) -> bool:
        """Whether a column is blank in the whole table."""
        return not self.keys(column) and all(map(is_blank, self.cells.column(column)))

    def n_filled(self, column: int) -> int:
        return int(np.count_nonzero(self.codes[column] != MISSING))

    def mostly_differ(self, column: int) -> bool:
        return len(self.keys(column)) > max(2, self.n_filled(column) / 2)

    def agree(self, column: int, other: int) -> bool:
        """Whether two columns have the same value in many more rows than different rows of them do."""
        one, two = self.codes[column], self.codes[other]
        if not (same := np.count_nonzero((one == two) & (one != MISSING))):
            return False
        counts = [np.bincount(codes[codes != MISSING], minlength=len(self.key_of)) for codes in (one, two)]
        return bool(same >= 1 + 6 * (counts[0] @ counts[1] - same) / self.n_rows)
