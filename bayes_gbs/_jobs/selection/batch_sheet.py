"""The cells of a returned batch, which another program may have saved than the predictions."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bayes_gbs._jobs.selection.rewriting import ascii_part
from bayes_gbs._sheets.files import MAX_FILE_BYTES, SEPARATORS, is_workbook, read_bytes, read_text
from bayes_gbs._sheets.sheet import Sheet, read_sheet

LABEL = "label"


def read_batch(path: Path, predictions: Sheet, encoding: str | None, separator: str | None) -> Sheet:
    """The batch as a sheet. The ``encoding`` and ``separator`` of the predictions count only where they fit it."""
    if is_workbook(data := read_bytes(path)):
        return read_sheet(path, headed=False)
    encoding = encoding if encoding is not None and _needs(data, encoding) else None
    text = read_text(path, encoding, MAX_FILE_BYTES)
    separator = _beside_label(text.partition("\n")[0], filter(None, (separator, *SEPARATORS)))
    try:
        return read_sheet(path, headed=False, encoding=encoding, separator=separator)
    except ValueError:
        # The lines of an example's text can look like rows that an open quotation mark has swallowed.
        if separator is not None and (sheet := _with_own_lines(path, text, separator, predictions)):
            return sheet
        raise


def _needs(data: bytes, encoding: str) -> bool:
    """Whether a batch reads in an ``encoding``, and is not plain UTF-8, as it was written."""
    is_utf8 = data.decode(errors="ignore").encode() == data and not re.search(b"[\0\x1b]", data)
    with suppress(UnicodeError, LookupError):
        return not is_utf8 and LABEL in data.decode(encoding).lower()
    return False


def _beside_label(header: str, separators: Iterable[str]) -> str | None:
    """The first of some separators that makes a column of labels and another of a header."""
    for separator in separators:
        headings = [heading.strip(' "').lower() for heading in header.split(separator)]
        if len(headings) > 1 and LABEL in headings:
            return separator
    return None


def _with_own_lines(path: Path, text: str, separator: str, predictions: Sheet) -> Sheet | None:
    """The sheet, if it is strict CSV in which every cell of several lines is one of the ``predictions``."""
    try:
        records = csv.reader(io.StringIO(text), delimiter=separator, strict=True)
        rows = {number: [cell.strip() for cell in row] for number, row in enumerate(records, 1) if any(row)}
    except csv.Error:
        return None
    header = rows.pop(1)
    own = {ascii_part(cell) for cell in predictions.strings if "\n" in cell or "\r" in cell}
    several = {ascii_part(cell) for row in rows.values() for cell in row if "\n" in cell}
    if not several or not several <= own or any(len(row) != len(header) for row in rows.values()):
        return None
    return Sheet.of_rows(path, header, rows)
