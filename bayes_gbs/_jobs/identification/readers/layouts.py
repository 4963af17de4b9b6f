"""Tables that have no row for each hypothesis: long lists, and those that look transposed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_gbs._sheets import headings
from bayes_gbs._sheets.columns import n_indexes
from bayes_gbs._sheets.files import check_cells
from bayes_gbs._sheets.header_row import kind_of
from bayes_gbs._sheets.sheet import Sheet, told_apart
from bayes_gbs._support import notation
from bayes_gbs._support.text import listing

#: A table's direction is judged by this many rows and columns.
_SAMPLE = 30


def categories(texts: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The distinct texts, in any letter case, and each one's place among them."""
    found: dict[str, tuple[int, str]] = {}
    places = [found.setdefault(notation.key(text), (len(found), text))[0] for text in texts]
    return tuple(text for _, text in found.values()), np.array(places)


def looks_transposed(sheet: Sheet) -> bool:
    """Whether the corner says that rows are questions, or entries are far more alike along rows than columns."""
    sample = sheet.codes[:_SAMPLE, 1:_SAMPLE]
    if headings.Heading(sheet.header[0]).says(headings.QUESTIONS):
        return True
    if min(sample.shape) < 2:
        return False
    kinds = [kind_of(text or "?") for text in sheet.decoded(sample.ravel())]
    classes = np.where(np.equal(kinds, "word"), sample.ravel().astype(str), kinds).reshape(sample.shape)
    return _share_alike(classes) > 2 * _share_alike(classes.T) + 0.1


def _share_alike(rows: np.ndarray) -> float:
    """The share of the pairs within a row that are equal, and no gaps."""
    first, second = np.triu_indices(rows.shape[1], 1)
    return float(np.mean((rows[:, first] == rows[:, second]) & (rows[:, first] != "gap")))


def widened(sheet: Sheet, name: str | bool | None) -> Sheet:
    """Turn rows of (hypothesis, query) or (hypothesis, query, cell) into a row for each hypothesis."""
    used = range(n_indexes(sheet) if len(sheet.header) > 3 else 0, len(sheet.header))
    first = sheet.find(name, "name") if isinstance(name, str) else used[0]
    others = [column for column in used if column != first]
    headed = [sheet.lookup("query", "question"), sheet.lookup("value", "answer", "entry")]
    if len(named := [column for column in headed if column is not None and column != first]) == 2:
        if unused := [sheet.header[column] for column in others if column not in named]:
            sheet = sheet.noting(f"No use is made of {listing(unused)}.")
        others = named
    if len(others) not in (1, 2):
        raise ValueError(
            f"{sheet.path} has {len(sheet.header)} columns; a long list has hypothesis, query and perhaps value, "
            'or else heads two of its columns "query" and "value"'
        )
    names, rows = categories(sheet.filled(first, "name"))
    queries, columns = categories(sheet.filled(others[0], "query"))
    check_cells(sheet.path, len(names) * len(queries))
    cells: dict[tuple[int, int], dict[str, None]] = {}
    entries = sheet.texts(others[1]) if len(others) == 2 else ["yes"] * len(rows)
    for row, column, value in zip(rows, columns, entries, strict=True):
        cells.setdefault((row, column + 1), {})[value] = None
    strings = {"": 0}
    codes = np.zeros((len(names), len(queries) + 1), np.int32, order="F")
    codes[:, 0] = [strings.setdefault(text, len(strings)) for text in names]
    for place, values in cells.items():
        codes[place] = strings.setdefault("|".join(filter(None, values)), len(strings))
    numbers = sheet.rows[np.unique(rows, return_index=True)[1]]
    header = told_apart([sheet.header[first], *queries])
    return replace(sheet, header=header, codes=codes, strings=list(strings), rows=numbers)
