"""The records of a CSV, TSV or xlsx file, whatever its encoding, separator and line ends."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from bayes_gbs._sheets import foreign
from bayes_gbs._support import notation
from bayes_gbs._support.dates import MONTH
from bayes_gbs._support.text import quoted

MAX_FILE_BYTES = 500 * 10**6
MAX_CELLS = 5 * 10**7
_ENCODINGS = "utf-8 utf-8-sig cp1252 utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be".split()
#: How an old or password-protected Excel file begins, and one of the DELTA Editor. chardet does not know it.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
#: In the order in which they win a draw. Commas come last, since cells hold them too.
SEPARATORS = ("\t", ";", ",")
#: The separator is found from the start of a file: this many lines, and about this many characters at most.
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 20_000
#: A quoted cell, up to its end or that of the sample.
_QUOTED = re.compile(r'(?<![^,;\t\n])"(?:[^"]|"")*+(?:"(?![^,;\t\r\n])|\Z)')
#: What every spreadsheet saves as it was: a whole number that it shows in full, or a word that is no date.
STURDY = re.compile(rf"(?i)0|[1-9][0-9]{{0,10}}|(?!(?:true|false)$|{MONTH}[-/., ]*[0-9])[a-z_][ -~]*")


@dataclass
class Records:
    """``rows`` yields each record's row number and fields. A workbook has no ``separator`` or ``encoding``.

    Attributes
    ----------
    like_r
        Whether it has tabs or begins with a quotation mark.
    spanning
        The rows in which merged cells begin, once they have been yielded.
    hint
        The end of a message that no table was found.
    """

    rows: Iterator[tuple[int, list[str]]]
    separator: str | None
    notes: list[str] = field(default_factory=list)
    encoding: str | None = None
    like_r: bool = False
    spanning: set[int] = field(default_factory=set)
    hint: str = ""


def check_cells(path: Path, count: int) -> None:
    if count > MAX_CELLS:
        raise ValueError(f"{path} has more cells than the limit of {MAX_CELLS:,}; leave out rows or columns")


def open_records(
    path: Path, encoding: str | None = None, separator: str | None = None, sheet: str | None = None
) -> Records:
    """The records of a table, whose format is told from its bytes and not from its name."""
    data = read_bytes(path)
    foreign.refuse(path, path.name, foreign.BY_NAME)
    if is_workbook(data):
        from bayes_gbs._sheets.workbook import workbook_records

        return workbook_records(path, data, sheet)
    if sheet is not None:
        raise ValueError(f"sheet: {path} is no workbook, and has no sheets; leave the option out")
    is_guessed, encoding = not encoding, _encoding(path, data, encoding)
    lines = list(islice(_lines(path, data, encoding), _SAMPLE_LINES))
    start = "".join(line[:2000] for line in lines)[:4000]
    foreign.refuse(path, start.lstrip(), foreign.BY_START)
    declared = re.match(r'(?i)[ \t"]*sep=([^\s"]?)[ \t"]*(?:[\r\n]|$)', start)
    if separator is None:
        separator = (declared[1] or "\t") if declared else _separator(lines)
    separator = _checked_separator(separator)
    if len(data) > MAX_CELLS:
        check_cells(path, data.count(separator.encode()))
    rows = islice(_text_rows(path, _lines(path, data, encoding), separator), bool(declared), None)
    records = Records(rows, separator, encoding=encoding, like_r=separator == "\t" or start[:1] == '"')
    if is_guessed and encoding == "cp1252":
        records.notes.append(
            "The file is not UTF-8, and was read as Windows-1252; the option encoding changes that."
        )
    return records


def is_workbook(data: bytes) -> bool:
    """Whether it is a zip archive with a workbook's folder, or one that was cut off before its list of contents."""
    return data.startswith(b"PK\x03\x04") and (b"xl/" in data or b"PK\x05\x06" not in data)


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The bytes of a file, or those that come through a pipe, or a ValueError if there are over ``limit``."""
    if path.stat().st_size <= limit:
        with open(path, "rb") as file:
            data = file.read() if path.is_file() else file.read(limit + 1)
        if len(data) <= limit:
            return data
    raise ValueError(f"{path} is larger than the limit of {limit // 10**6} MB; split it")


def read_text(path: Path, encoding: str | None, limit: int) -> str:
    """A whole file of text, with a newline for every kind of line end."""
    data = read_bytes(path, limit)
    lines = _lines(path, data, _encoding(path, data, encoding))
    return "".join(lines).replace("\r\n", "\n").replace("\r", "\n")


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would calculate this cell of a CSV file. A signed number, or a lone sign, is safe."""
    signed = text[:1] in ("+", "-") and (len(text) == 1 or notation.number(text, ".") is not None)
    return text.lstrip().startswith(("=", "+", "-", "@")) and not signed


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """The rows as CSV. Text that looks like a formula gets an apostrophe, by which spreadsheets know text."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [f"'{cell}" if isinstance(cell, str) and is_formula(cell) else cell for cell in row] for row in rows
    )
    return out.getvalue()


def _encoding(path: Path, data: bytes, given: str | None) -> str:
    """The ``given`` encoding, or else that which chardet finds. A ValueError if it knows the file for no text."""
    if data.startswith(_COMPOUND_FILE):
        raise ValueError(
            f"{path} is an old or password-protected Excel file, or a DELTA Editor file; save it as CSV or xlsx"
        )
    if given:
        return _checked_encoding(given)
    if data.isascii() and b"\0" not in data:  # chardet takes half as long as all the rest of a question.
        return "utf-8"
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data))
    foreign.refuse(path, found["mime_type"] or "text/plain", foreign.BY_MEDIA_TYPE)
    return codecs.lookup(found["encoding"] or "utf-8").name  # A log in colour has none.


def _checked_encoding(encoding: str) -> str:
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


def _separator(lines: list[str]) -> str:
    sample = "".join(lines)[:200_000]
    sample = sample[:_SAMPLE_CHARACTERS] + sample[_SAMPLE_CHARACTERS:].partition("\n")[0]
    # The lines within a quoted cell, such as those of code, would pass for rows.
    sample = _QUOTED.sub(lambda cell: '"text"' if "\n" in cell[0] else cell[0], sample)
    n_lines = {separator: sum(separator in line for line in sample.splitlines()) for separator in SEPARATORS}
    present = [separator for separator in SEPARATORS if n_lines[separator]] or [","]
    if len(present) == 1:  # Importing the sniffer takes as long as all the rest of a question.
        return present[0]
    import clevercsv

    # Where commas are on no more lines than another, "red, brown" is prose, which the sniffer would split.
    if max(present, key=n_lines.__getitem__) != ",":
        sample = sample.replace(", ", " ")
    # It would try these as other quotation marks and as escapes, or refuse them.
    dialect = clevercsv.Sniffer().sniff(re.sub(r"['~\\\0]", "", sample), delimiters=present)
    return (dialect and dialect.delimiter) or present[0]


def _checked_separator(separator: object) -> str:
    """The separator as one character. A tab is hard to type in a shell, so it may be spelled out."""
    separator = "\t" if separator in ("\\t", "tab") else separator
    if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n\0':
        raise ValueError(
            f"separator must be one character, such as ';' or '|', or 'tab', not {quoted(separator)}"
        )
    return separator


def _text_rows(path: Path, lines: Iterator[str], separator: str) -> Iterator[tuple[int, list[str]]]:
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
            if ended or (len(taken) > 1 and _swallowed(taken, separator, max(width, 2), spaced)):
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
    tight = [re.sub(r'" +(?=[,;\t\r\n]|$)', '"', line) for line in lines]
    try:
        list(csv.reader(tight, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return False
