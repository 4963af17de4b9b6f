"""The one reader of tabular files: a header and a grid of integer codes into the distinct strings."""

from __future__ import annotations

import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._formats.files import MAX_CELLS, open_records, too_many_cells
from bayes_gbs._support import notation
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import counted, listing, quoted

_INVISIBLE = " \t\r\n\x00\ufeff\u200b"
_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Sheet:
    """A table of text. ``strings[codes[i, j]]`` is a cell without its outer spaces, and code 0 is a blank.

    ``rows`` and ``columns`` hold the file's own numbers, counted from 1, for messages. ``decimal`` is the
    decimal mark that the file's separator suggests, if any.
    """

    path: Path
    header: tuple[str, ...]
    codes: np.ndarray
    strings: Sequence[str]
    rows: np.ndarray
    columns: np.ndarray
    decimal: str | None
    notes: tuple[str, ...]
    transposed: bool = False

    def texts(self, column: int) -> list[str]:
        """The cells of a column."""
        return [self.strings[code] for code in self.codes[:, column].tolist()]

    def distinct(self, column: int) -> tuple[list[str], np.ndarray, np.ndarray]:
        """A column's distinct cells in order of appearance, the first row of each, and each row's place."""
        codes, first, inverse = np.unique(self.codes[:, column], return_index=True, return_inverse=True)
        order = np.argsort(first)
        return (
            [self.strings[code] for code in codes[order].tolist()],
            first[order],
            np.argsort(order)[inverse],
        )

    def lookup(self, *names: str) -> int | None:
        """The column with the first of these names that the header has, in any case."""
        keys = [notation.key(own) for own in self.header]
        for name in names:
            if name in self.header or notation.key(name) in keys:
                return self.header.index(name) if name in self.header else keys.index(notation.key(name))
        return None

    def find(self, name: Any, role: str) -> int:
        """The column that an argument names, or a ValueError that lists the columns."""
        column = self.lookup(str(name))
        if column is None:
            raise ValueError(
                f"{role}: {self.path} has no column {quoted(name)}; it has {listing(self.header, 12)}"
            )
        return column

    def where(self, row: int, column: int) -> str:
        """A cell's place in the file, to begin a message."""
        if self.transposed:
            return f"{self.path}, row {self.columns[column]} ({quoted(self.header[column])}), column {self.rows[row]}"
        return f"{self.path}, row {self.rows[row]}, column {quoted(self.header[column])}"

    def filled(self, column: int, what: str) -> list[str]:
        """The cells of a column that may have no blank."""
        if (blank := np.flatnonzero(self.codes[:, column] == 0)).size:
            raise ValueError(
                f"{self.where(blank[0], column)}: the {what} is blank; fill it in or delete the row"
            )
        return self.texts(column)

    def only(self, rows: slice | np.ndarray) -> Sheet:
        return replace(self, codes=np.asfortranarray(self.codes[rows]), rows=self.rows[rows])

    def noting(self, *notes: str) -> Sheet:
        return replace(self, notes=(*self.notes, *notes))


def read_sheet(
    path: str | PathLike[str],
    *,
    transposed: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
) -> Sheet:
    """Read a CSV, TSV or xlsx file, passing over title rows, empty rows and empty unnamed columns."""
    if not isinstance(path, str | PathLike):
        raise ValueError(f"path must name a CSV, TSV or xlsx file, not be a {type(path).__name__}")
    path = Path(path)
    records = open_records(path, encoding, separator)
    grid, strings, rows, lengths = _encode(path, records.rows)
    if records.separator is None:
        lengths[:] = grid.shape[1]
    top = _header_row(grid, strings, rows, lengths, transposed)
    notes = [
        *records.notes,
        *([f"Skipped {counted(top, 'title row')} above row {rows[top]}."] if top else []),
    ]
    grid, rows, lengths = grid[top:], rows[top:], lengths[top:]
    if records.separator is not None:
        _check_widths(path, grid, rows, lengths)
    used = grid.any(axis=0)
    grid, columns = grid if used.all() else grid[:, used], np.flatnonzero(used) + 1
    if transposed:
        grid, rows, columns = grid.T, columns, rows
    if len(grid) < 2:
        raise ValueError(f"{path} has a header but no rows; add its rows below the header")
    header = [strings[code] for code in grid[0].tolist()]
    if "" in header[1:]:
        place = f"{'row' if transposed else 'column'} {columns[header.index('', 1)]}"
        raise ValueError(f"{path}, {place}: it has values but no heading; name it or delete it")
    names = told_apart(header)
    notes += [
        f"Repeated heading read as {quoted(new)}."
        for old, new in zip(header, names, strict=True)
        if old != new
    ]
    decimal = {";": ",", None: "."}.get(records.separator)
    codes = np.asfortranarray(grid[1:])
    return Sheet(path, names, codes, strings, rows[1:], columns, decimal, tuple(notes), transposed)


def told_apart(names: Sequence[str]) -> tuple[str, ...]:
    """The names, with "frog (2)" for a second "frog"."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(result)


def _encode(
    path: Path, records: Iterable[tuple[int, list[str]]]
) -> tuple[np.ndarray, list[str], np.ndarray, np.ndarray]:
    """The rows that are not empty as a padded grid of codes, the strings, and each row's number and length."""
    code_of: dict[str, int] = defaultdict(count().__next__)
    flat, numbers, widths = array("i"), [], []
    for number, row in progress(records, f"reading {path.name}"):
        if row:
            flat.fromlist(list(map(code_of.__getitem__, row)))
            numbers.append(number)
            widths.append(len(row))
            if len(flat) > MAX_CELLS:
                raise too_many_cells(path)
    if len(widths) * max(widths, default=0) > MAX_CELLS:
        raise too_many_cells(path)
    clean_code = {"": 0}
    cleaned = np.array([clean_code.setdefault(_clean(raw), len(clean_code)) for raw in code_of], np.int32)
    lengths = np.array(widths, int)
    grid = np.zeros((len(lengths), max(widths, default=0)), np.int32)
    grid[np.arange(grid.shape[1]) < lengths[:, None]] = cleaned[np.frombuffer(flat, np.int32)]
    kept = grid.any(axis=1)
    if not kept.any():
        raise ValueError(f"{path} is empty; it needs a header and at least one row")
    return grid if kept.all() else grid[kept], list(clean_code), np.array(numbers)[kept], lengths[kept]


def _clean(text: str) -> str:
    text = text.strip().strip(_INVISIBLE)
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def _header_row(
    grid: np.ndarray, strings: list[str], rows: np.ndarray, lengths: np.ndarray, transposed: bool
) -> int:
    """The first row that names most of the columns, if the rows above it can only be titles."""
    usual = max(Counter(lengths.tolist()).items(), key=lambda item: item[::-1])[0]
    used = grid[lengths == usual].any(axis=0)
    width = used.sum()
    filled = grid[: min(_MOST_TITLE_ROWS, max(len(grid) - 1, 1)), used] != 0
    named = filled.sum(axis=1)
    lacks_only_corner = (named == width - 1) & ~filled[:, 0]
    top = int(np.argmax((named == width) | lacks_only_corner | (named > max(2, width / 2))))
    set_apart = top == 0 or rows[top] > rows[top - 1] + 1 or np.count_nonzero(grid[:top], axis=1).max() == 1
    top = top if set_apart or _could_head(grid, strings, top) else 0
    while top + 2 < min(len(grid), _MOST_TITLE_ROWS) and _is_title(grid, strings, rows, top, transposed):
        top += 1
    return top


def _could_head(grid: np.ndarray, strings: list[str], row: int) -> bool:
    """Whether a row holds only words that occur nowhere below them."""
    headings = [strings[code] for code in grid[row, 1:] if code]
    return not any(map(_is_value, headings)) and not ((grid[row + 1 :] == grid[row]) & (grid[row] != 0)).any()


def _is_title(grid: np.ndarray, strings: list[str], rows: np.ndarray, top: int, transposed: bool) -> bool:
    """Whether a row as wide as a header is a title all the same, since the next is more like one."""
    this, following = (notation.key(strings[code]) for code in grid[top : top + 2, 0])
    named, next_named = np.count_nonzero(grid[top : top + 2, 1:], axis=1)
    if next_named < named or not following or not _could_head(grid, strings, top + 1):
        return False
    if this.startswith("# ") or (following == "name" != this):
        return True
    if transposed:  # Its columns hold no one type, and its header may well be numbers.
        return False
    below = grid[top + 2 : top + 2 + _MOST_TITLE_ROWS, 1:].T[grid[top + 1, 1:] != 0]
    typed = any(own.any() and all(_is_value(strings[code]) for code in own if code) for own in below)
    set_apart = rows[top + 1] > rows[top] + 1 and rows[top + 2] == rows[top + 1] + 1
    has_year = any(_is_value(strings[code]) for code in grid[top, 1:])
    return typed + set_apart + (next_named > named) + has_year >= 2


def _is_value(text: str) -> bool:
    is_mark = notation.is_unknown(text) or notation.yes_or_no(text) is not None
    return is_mark or notation.spans(text, notation.decimal_mark([text], ".") or ".") is not None


def _check_widths(path: Path, grid: np.ndarray, rows: np.ndarray, lengths: np.ndarray) -> None:
    width = np.flatnonzero(grid[0])[-1] + 1
    ragged = (lengths < width) | (grid[:, width:].any(axis=1) & (lengths != lengths[0]))
    if ragged.any():
        row = ragged.argmax()
        fix = (
            "write ? for an unknown cell"
            if lengths[row] < width
            else "put quotes around a cell that holds the separator"
        )
        raise ValueError(
            f"{path}, row {rows[row]}: it has {counted(lengths[row], 'cell')} and the header has {width}; "
            f"{fix}, or give the option separator"
        )
