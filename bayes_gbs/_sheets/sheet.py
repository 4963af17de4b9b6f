"""The one reader of tabular files: a header and a grid of integer codes into the distinct strings."""

from __future__ import annotations

import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from os import PathLike
from pathlib import Path

import numpy as np

from bayes_gbs._sheets import header_row
from bayes_gbs._sheets.files import check_cells, open_records
from bayes_gbs._support import notation
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import counted, listing, quoted

_INVISIBLE = " \t\r\n\x00\ufeff\u200b"
#: A spreadsheet's error values in any language, such as "#SPILL!", "#¡VALOR!" and "#NV".
_ERROR_VALUE = re.compile(r"#(?:[¡¿]?[^\W\d_][\w/]{1,15}[!?]|N[./]?[VDBA]|Н/Д|GETTING_DATA)|Err:5\d\d")


@dataclass(frozen=True)
class Sheet:
    """A table of text. ``strings[codes[i, j]]`` is a cell without its outer spaces, and code 0 is a blank.

    ``rows`` and ``columns`` hold the file's own numbers, counted from 1, for messages. ``decimal`` is the
    decimal mark that the file's separator suggests, if any. ``hint`` is that of `Records`.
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
    hint: str = ""

    @cached_property
    def has_decimal_commas(self) -> bool:
        return any("," in text and notation.number(text, ",") is not None for text in self.strings)

    @classmethod
    def of_rows(cls, path: Path, header: Sequence[str], rows: Mapping[int, Sequence[str]]) -> Sheet:
        """The sheet of cells that are taken as they are. ``rows`` has them by their numbers in the file."""
        code_of = {"": 0}
        codes = [[code_of.setdefault(cell, len(code_of)) for cell in row] for row in rows.values()]
        numbers = np.array([*rows]), np.arange(len(header)) + 1
        return cls(
            path, told_apart(header), np.array(codes, np.int32, order="F"), [*code_of], *numbers, None, ()
        )

    def cell(self, row: int, column: int) -> str:
        return self.strings[self.codes[row, column]]

    def decoded(self, codes: np.ndarray) -> list[str]:
        return [self.strings[code] for code in codes.tolist()]

    def texts(self, column: int) -> list[str]:
        """The cells of a column."""
        return self.decoded(self.codes[:, column])

    def distinct(self, column: int) -> tuple[list[str], np.ndarray, np.ndarray]:
        """A column's distinct cells in order of appearance, the first row of each, and each row's place."""
        codes, first, inverse = np.unique(self.codes[:, column], return_index=True, return_inverse=True)
        order = np.argsort(first)
        return self.decoded(codes[order]), first[order], np.argsort(order)[inverse]

    def lookup(self, *names: str) -> int | None:
        """The column with the first of these names that the header has, in any case."""
        keys = [notation.key(heading) for heading in self.header]
        for name in names:
            if name in self.header or notation.key(name) in keys:
                return self.header.index(name) if name in self.header else keys.index(notation.key(name))
        return None

    def find(self, name: object, role: str) -> int:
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
    sheet: str | None = None,
    headed: bool = True,
) -> Sheet:
    """Read a CSV, TSV or xlsx file, passing over title rows, empty rows and empty unnamed columns.

    Parameters
    ----------
    headed
        Whether to refuse a file that has no header, or two.
    """
    if not isinstance(path, str | PathLike):
        raise ValueError(f"path must name a CSV, TSV or xlsx file, not be a {type(path).__name__}")
    path = Path(path)
    records = open_records(path, encoding, separator, sheet)
    grid, strings, rows, lengths = _encode(path, records.rows)
    if records.separator is None:
        lengths[:] = grid.shape[1]
    elif header_row.is_short_header(grid, strings, lengths, records.like_r):
        grid[0], lengths[0] = np.roll(grid[0], 1), lengths[0] + 1
        records.notes.append("The header has no heading for the first column, as when R writes a table.")
    top = header_row.find(grid, strings, rows, lengths, transposed)
    stack = header_row.stacked(grid, strings, rows, top, set() if transposed else records.spanning)
    top = stack.start
    notes = list(records.notes)
    if top:
        notes.append(f"Skipped {counted(top, 'title row')} above row {rows[top]}.")
    if len(stack) > 1:
        top, stacks = stack[-1], grid[stack].T.tolist()
        joined = [" ".join(strings[code] for code in dict.fromkeys(codes) if code) for codes in stacks]
        grid[top] = [len(strings) + place if text else 0 for place, text in enumerate(joined)]
        strings += joined
    grid, rows, lengths = grid[top:], rows[top:], lengths[top:]
    if records.separator is not None:
        _check_widths(path, grid, rows, lengths)
    used = grid.any(axis=0)
    grid, columns = grid if used.all() else grid[:, used], np.flatnonzero(used) + 1
    if transposed:
        is_named = np.append(True, grid[1:, 0] != 0)
        if 2 * is_named[1:].sum() < len(grid) - 1:
            raise ValueError(
                f"{path}, column {columns[0]}: most rows have no name; name their questions there"
            )
        notes += [f"Left out row {row}, for lack of a name." for row in rows[~is_named]]
        grid, rows, columns = grid[is_named].T, columns, rows[is_named]
    if len(grid) < 2:
        raise ValueError(f"{path} has a header but no rows; add its rows below the header{records.hint}")
    if headed and not transposed:
        header_row.check_one_header(path, grid, strings, rows)
        if header_row.may_be_entries(grid, strings):
            notes.append(f"Row {rows[0]} is read as the header; if it holds entries, add a header above it.")
    header = [strings[code] for code in grid[0].tolist()]
    if "" in header[1:]:
        column = columns[header.index("", 1)]
        raise ValueError(f"{path}, column {column}: it has values but no heading; name it or delete it")
    names = told_apart(header)
    notes += [f"Repeated heading read as {quoted(new)}." for new in renamed(header)]
    decimal = {";": ",", None: "."}.get(records.separator)
    codes = np.asfortranarray(grid[1:])
    return Sheet(
        path, names, codes, strings, rows[1:], columns, decimal, tuple(notes), transposed, records.hint
    )


def told_apart(names: Sequence[str]) -> tuple[str, ...]:
    """The names, with "frog (2)" for a second "frog"."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(result)


def renamed(written: Sequence[str]) -> list[str]:
    """The new names that `told_apart` gives."""
    return [new for old, new in zip(written, told_apart(written), strict=True) if old != new]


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
            check_cells(path, len(flat))
    check_cells(path, len(widths) * max(widths, default=0))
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
    is_error = text[:1] in "#E" and _ERROR_VALUE.fullmatch(text)
    if is_error and text[1:4].upper() in (text[1:4], "RR:"):
        return "#N/A"
    return text if text.isascii() else unicodedata.normalize("NFC", text)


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
