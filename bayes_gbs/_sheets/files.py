"""The records of a CSV, TSV or xlsx file, whatever its encoding, separator and line ends."""

from __future__ import annotations

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from bayes_gbs._sheets import foreign
from bayes_gbs._sheets.records import MAX_CELLS, MAX_FILE_BYTES, Records, too_many_cells
from bayes_gbs._support import notation
from bayes_gbs._support.text import quoted

_ENCODINGS = ("ascii", "utf-8", "cp1252", "utf-16-le", "utf-16-be")
#: In the order in which they win a draw. Commas come last, since cells hold them too.
SEPARATORS = ("\t", ";", ",")
#: The separator is found from this many lines at most, and from no more once they have this many characters.
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 20_000
#: What the sniffer would try as other quotation marks and as escapes, or refuse. Here they are plain text.
_NOT_SYNTAX = re.compile(r"['~\\\0]")


def open_records(
    path: Path,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    *,
    literal: bool = False,
) -> Records:
    """Tell the format from the bytes, not from the file's name."""
    data = read_bytes(path)
    if not literal:
        foreign.refuse_binary(path, data)
    if data.startswith(b"PK\x03\x04"):
        from bayes_gbs._sheets.workbook import workbook_records

        return workbook_records(path, data, sheet, literal=literal)
    if sheet is not None:
        raise ValueError(f"sheet: {path} is no workbook, and has no sheets; leave the option out")
    guessed = None if encoding else _encoding(data)
    encoding = guessed or _checked_encoding(encoding)
    start = "".join(line[:2000] for line in islice(_lines(path, data, encoding), _SAMPLE_LINES))
    if not literal:
        foreign.refuse_text(path, start[:4000])
    first = next(iter(start.splitlines()), "").strip().strip('"')
    declares = len(first) <= 5 and first.lower().startswith("sep=")
    if separator is None:
        separator = (first[4:] or "\t") if declares else _separator(_lines(path, data, encoding))
    separator = _checked_separator(separator)
    if len(data) > MAX_CELLS and data.count(separator.encode()) > MAX_CELLS:
        raise too_many_cells(path)
    rows = islice(_text_rows(path, _lines(path, data, encoding), separator, literal), declares, None)
    notes = ["The file is not UTF-8, and was read as Windows-1252; the option encoding changes that."]
    return Records(
        rows, separator, notes * (guessed == "cp1252"), encoding, separator == "\t" or start[:1] == '"'
    )


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """A file, or what comes through a pipe, up to a size."""
    with open(path, "rb") as file:
        size = path.stat().st_size
        data = file.read() if path.is_file() and size <= limit else None
        data = file.read(limit + 1) if data is None and size <= limit else data
    if data is None or len(data) > limit:
        raise ValueError(f"{path} is larger than the limit of {limit // 10**6} MB; split it")
    return data


def read_text(path: Path, encoding: str | None, limit: int) -> str:
    """A whole file of text, with a newline for every kind of line end."""
    data = read_bytes(path, limit)
    lines = _lines(path, data, _checked_encoding(encoding) if encoding else _encoding(data))
    return "".join(lines).replace("\r\n", "\n").replace("\r", "\n")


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
    reach = {separator: sum(separator in line for line in sample.splitlines()) for separator in SEPARATORS}
    present = [separator for separator in SEPARATORS if reach[separator]] or [","]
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


def _text_rows(
    path: Path, lines: Iterator[str], separator: str, literal: bool
) -> Iterator[tuple[int, list[str]]]:
    ended, taken, width, spaced = False, [], 0, False

    def watched() -> Iterator[str]:
        nonlocal ended
        for line in lines:
            taken.append(line)
            yield line
        ended = True

    number = 0
    try:
        for number, row in enumerate(csv.reader(watched(), delimiter=separator, skipinitialspace=True), 1):
            # The reader looks past the last line only to finish a quoted field.
            if ended or (
                len(taken) > 1 and not literal and _swallowed(taken, separator, max(width, 2), spaced)
            ):
                raise ValueError(
                    f'{path}, row {number}: a quotation mark is never closed; close it or write ""'
                )
            if len(row) > width:
                width, spaced = len(row), taken[0].count(", ") >= len(row) - 1
            taken.clear()
            if not (len(row) == 1 and row[0].startswith("```")):
                yield number, row
    except csv.Error as error:
        raise ValueError(f"{path}, row {number + 1}: {error}; look for an unclosed quotation mark") from None


def _swallowed(lines: list[str], separator: str, width: int, spaced: bool) -> bool:
    """Whether a record of several lines has a quoted field that ran on over whole rows.

    A comma before a space is prose, unless the file is ``spaced`` so between its cells.
    """
    filled = [line if spaced else line.replace(", ", " ") for line in lines if line.strip()]
    could_be_a_note = width + len(filled) <= 4 and filled[0].rstrip().endswith(separator)
    if not could_be_a_note and all(line.count(separator) >= width - 1 for line in filled):
        return True
    try:
        list(
            csv.reader(
                [re.sub(r'" +(?=[,;\t\r\n]|$)', '"', line) for line in lines],
                delimiter=separator,
                skipinitialspace=True,
                strict=True,
            )
        )
    except csv.Error:
        return True
    return False
