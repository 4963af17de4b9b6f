"""The records of a CSV, TSV or xlsx file, whatever its encoding, separator and line ends."""

from __future__ import annotations

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from bayes_gbs._support import notation
from bayes_gbs._support.text import quoted

MAX_FILE_BYTES = 500 * 10**6
MAX_CELLS = 5 * 10**7

_ENCODINGS = ("ascii", "utf-8", "cp1252", "utf-16-le", "utf-16-be")
#: In the order in which they win a draw. Commas come last, since cells hold them too.
_SEPARATORS = ("\t", ";", ",")
#: The separator is found from this many lines at most, and from no more once they have this many characters.
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 20_000
#: What the sniffer would try as other quotation marks and as escapes, or refuse. Here they are plain text.
_NOT_SYNTAX = re.compile(r"['~\\\0]")
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "compressed",
    b"\x89PNG": "a picture",
    b"PAR1\x15": "a Parquet file",
}


@dataclass
class Records:
    """``rows`` yields each record's row number and fields. A workbook has no ``separator`` or ``encoding``."""

    rows: Iterator[tuple[int, list[str]]]
    separator: str | None
    notes: list[str] = field(default_factory=list)
    encoding: str | None = None


def open_records(path: Path, encoding: str | None = None, separator: str | None = None) -> Records:
    """Tell the format from the bytes, not from the file's name."""
    with open(path, "rb") as file:
        size = path.stat().st_size
        data = file.read() if path.is_file() and size <= MAX_FILE_BYTES else None
        data = file.read(MAX_FILE_BYTES + 1) if data is None and size <= MAX_FILE_BYTES else data
    if data is None or len(data) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB; split it")
    if data.startswith(b"PK\x03\x04"):
        notes: list[str] = []
        return Records(_workbook_rows(path, data, notes), None, notes)
    for start, what in _FOREIGN.items():
        if data.startswith(start):
            raise ValueError(f"{path} is {what}; save it as CSV or xlsx")
    guessed = None if encoding else _encoding(data)
    encoding = guessed or _checked_encoding(encoding)
    first = next(_lines(path, data, encoding), "").strip().strip('"')
    declares = len(first) <= 5 and first.lower().startswith("sep=")
    if separator is None:
        separator = (first[4:] or "\t") if declares else _separator(_lines(path, data, encoding))
    separator = _checked_separator(separator)
    if len(data) > MAX_CELLS and data.count(separator.encode()) > MAX_CELLS:
        raise too_many_cells(path)
    rows = islice(_text_rows(path, _lines(path, data, encoding), separator), declares, None)
    notes = ["The file is not UTF-8, and was read as Windows-1252; the option encoding changes that."]
    return Records(rows, separator, notes * (guessed == "cp1252"), encoding)


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would calculate this cell of a CSV file. A signed number, or a lone sign, is safe."""
    signed = text[:1] in ("+", "-") and (len(text) == 1 or notation.number(text, ".") is not None)
    return text.lstrip().startswith(("=", "+", "-", "@")) and not signed


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Text that looks like a formula gets an apostrophe before it, by which spreadsheets know text."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [f"'{cell}" if isinstance(cell, str) and is_formula(cell) else cell for cell in row] for row in rows
    )
    return out.getvalue()


def too_many_cells(path: Path) -> ValueError:
    return ValueError(f"{path} has more cells than the limit of {MAX_CELLS:,}; leave out rows or columns")


def _encoding(data: bytes) -> str:
    """The first bytes give away UTF-16 and UTF-32, and plain ASCII leaves nothing to find.

    chardet is asked only of the rest: it takes a tenth of a second, and it guesses a byte order from the language,
    of which a table of numbers has none. For text with many control characters it names no encoding.
    """
    found: str = json.detect_encoding(data)
    if found == "utf-8":  # That needs a Latin letter first. A line's end tells the same of any other script.
        end = max(data.find(b"\n", 0, 10**6), 0) // 2 * 2
        found = json.detect_encoding(data[end : end + 2])
    if found == "utf-8" and not (data.isascii() and b"\0" not in data):
        import chardet

        found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data))["encoding"] or found
    return codecs.lookup(found).name


def _checked_encoding(encoding: Any) -> str:
    try:
        "".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise ValueError(
            f"encoding must name one, such as 'utf-8' or 'cp1251', not {quoted(encoding)}"
        ) from None
    return encoding


def _lines(path: Path, data: bytes, encoding: str) -> Iterator[str]:
    try:
        lines = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
        yield from (line.removeprefix("\ufeff") for line in lines)
    except UnicodeError:
        raise ValueError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252, or in the encoding given; name its own with the "
            "option encoding, or save it as CSV (UTF-8) or xlsx"
        ) from None


def _separator(lines: Iterator[str]) -> str:
    sample = ""
    for line in islice(lines, _SAMPLE_LINES):
        sample += line[:200_000] * (len(sample) < _SAMPLE_CHARACTERS)
    reach = {separator: sum(separator in line for line in sample.splitlines()) for separator in _SEPARATORS}
    present = [separator for separator in _SEPARATORS if reach[separator]] or [","]
    if len(present) == 1:  # Importing the sniffer takes as long as all the rest of a question.
        return present[0]
    import clevercsv

    if max(reach, key=reach.__getitem__) != ",":  # Then "red, brown" is prose, which the sniffer would split.
        sample = sample.replace(", ", " ")
    dialect = clevercsv.Sniffer().sniff(_NOT_SYNTAX.sub("", sample), delimiters=present)
    return (dialect and dialect.delimiter) or present[0]


def _checked_separator(separator: Any) -> str:
    """A tab is hard to type in a shell, so it may be spelled out."""
    separator = "\t" if separator in ("\\t", "tab") else separator
    if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n\0':
        raise ValueError(
            f"separator must be one character, such as ';' or '|', or 'tab', not {quoted(separator)}"
        )
    return separator


def _text_rows(path: Path, lines: Iterator[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    number = 0
    try:
        for number, row in enumerate(csv.reader(watched(), delimiter=separator, skipinitialspace=True), 1):
            if ended:  # The reader looks past the last line only to finish a quoted field.
                raise ValueError(
                    f'{path}, row {number}: a quotation mark is never closed; close it or write ""'
                )
            if not (len(row) == 1 and row[0].startswith("```")):
                yield number, row
    except csv.Error as error:
        raise ValueError(f"{path}, row {number + 1}: {error}; look for an unclosed quotation mark") from None


def _workbook_rows(path: Path, data: bytes, notes: list[str]) -> Iterator[tuple[int, list[str]]]:
    import warnings
    import zipfile

    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_FILE_BYTES // 10**6} MB")
            warnings.simplefilter("ignore")  # openpyxl warns of styles and extensions that it drops.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()
            filled = False
            for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
                filled = filled or any(value is not None for value in row)
                yield number, [_cell_text(value) for value in row]
            if filled:
                notes.extend([f"Only the sheet {sheet.title!r} was read."] if len(sheets) > 1 else [])
                return
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise ValueError(f"{path} cannot be read as a workbook ({error}); save it as xlsx or CSV") from None


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value).removesuffix(" 00:00:00")
