"""The records of a CSV, TSV or xlsx file, whatever its encoding, separator and line ends."""

from __future__ import annotations

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

MAX_FILE_BYTES = 500 * 10**6
MAX_CELLS = 5 * 10**7

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "compressed",
    b"\x89PNG": "a picture",
    b"PAR1\x15": "a Parquet file",
}


@dataclass
class Records:
    """``rows`` yields each record's row number and fields. A workbook has no ``separator``."""

    rows: Iterator[tuple[int, list[str]]]
    separator: str | None
    notes: list[str] = field(default_factory=list)


def open_records(path: Path) -> Records:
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
    encoding = _encoding(path, data)

    def lines() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(data), encoding, newline="")

    sample = [line[:200_000] for line in islice(lines(), 60)]
    declared = sample[0].strip().strip('"') if sample else ""
    has_declaration = len(declared) <= 5 and declared.lower().startswith("sep=")
    separator = (declared[4:] or "\t") if has_declaration else _separator(sample)
    if separator not in ",;\t|":
        raise ValueError(f"{path} declares the separator {separator!r}; use a comma, a semicolon or a tab")
    if len(data) > MAX_CELLS and data.count(separator.encode()) > MAX_CELLS:
        raise too_many_cells(path)
    rows = islice(_text_rows(path, lines(), separator), has_declaration, None)
    guessed = ["The file is not UTF-8, and was read as Windows-1252."] if encoding == "cp1252" else []
    return Records(rows, separator, guessed)


def too_many_cells(path: Path) -> ValueError:
    return ValueError(f"{path} has more cells than the limit of {MAX_CELLS:,}; leave out rows or columns")


def _encoding(path: Path, data: bytes) -> str:
    candidates = [name for mark, name in _MARKS if data.startswith(mark)][:1]
    head = data[:2000]
    if not candidates and head.count(0) > len(head) / 5:
        candidates = ["utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"]
    for encoding in candidates or ("utf-8-sig", "cp1252"):
        try:
            data.decode(encoding)
        except UnicodeError:
            continue
        return encoding
    raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV (UTF-8) or xlsx")


def _separator(sample: list[str]) -> str:
    """The one that gives the most lines the same number of fields. Commas lose a draw: cells hold them too."""

    def agreement(separator: str) -> int:
        try:
            widths = Counter(map(len, csv.reader(sample, delimiter=separator, skipinitialspace=True)))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max("\t;,", key=agreement)
    return best if agreement(best) else ","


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
