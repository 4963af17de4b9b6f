"""The rows of a sheet of an xlsx workbook, as a person sees them."""

from __future__ import annotations

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import openpyxl
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet.worksheet import Worksheet

from bayes_gbs._sheets.files import MAX_FILE_BYTES, Records, check_cells
from bayes_gbs._sheets.formats import shown, shown_date, stored
from bayes_gbs._support.notation import key
from bayes_gbs._support.text import counted, listing, quoted

#: A sheet is judged by this many rows.
_ROWS_SEEN = 100
_COVER = re.compile(
    r"read ?me|about|cover(?: ?(?:page|sheet))?|title(?: ?page)?|intro(?:duction)?|"
    r"notes?|info(?:rmation)?|instructions|meta ?data|legend|contents"
)
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s[^>]*?ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
#: Where a workbook keeps its pictures, whether they float over cells or lie in them.
_MEDIA = re.compile(r"xl/(?:\w+/)?media/[^/]+")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_HIDDEN = re.compile(rb"<(?:\w+:)?(?:row|col)\s[^>]*?\bhidden=[\"'](?:1|true)[^>]*>")


def workbook_records(path: Path, data: bytes, name: str | None) -> Records:
    """The sheet of this ``name``, or else the first that is most like a table."""
    with _blaming(path):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_FILE_BYTES // 10**6} MB")
            n_pictures = sum(bool(_MEDIA.fullmatch(member)) for member in archive.namelist())
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        chosen = max(visible, key=_promise, default=None)
    titles = [sheet.title for sheet in book.worksheets]
    if name is not None:
        chosen = next((sheet for sheet in book.worksheets if key(sheet.title) == key(str(name))), None)
        if chosen is None:
            raise ValueError(f"sheet: {path} has no sheet {quoted(name)}; it has {listing(titles, 20)}")
    records = Records(iter(()), None)
    if n_pictures:
        records.notes.append(
            f"Left out {counted(n_pictures, 'picture')} inside {path.name}. To show one on a page, save it as a file "
            "and write that file's name in a column."
        )
    if chosen is not None:
        if name is None and (others := [sheet.title for sheet in visible if sheet is not chosen]):
            records.notes.append(
                f"Only the sheet {chosen.title!r} was read; the option sheet can name {listing(others)}."
            )
            records.hint = f"; or give the option sheet one of {listing(titles, 20)}"
        records.rows = _seen(path, data, chosen, records)
    return records


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # openpyxl warns of styles and extensions that it drops.
            yield
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise ValueError(f"{path} cannot be read as a workbook ({error}); save it as xlsx or CSV") from None


def _promise(sheet: Worksheet) -> int:
    """3 for a sheet that holds a table, 2 if that is named like a cover, 1 for one with any cell, and else 0."""
    counts = (sum(value is not None for value in row) for row in sheet.iter_rows(values_only=True))
    widths = list(islice(filter(None, counts), _ROWS_SEEN))
    if sum(width > 1 for width in widths) > 1:
        return 2 if _COVER.fullmatch(key(sheet.title)) else 3
    return 1 if widths else 0


def _seen(path: Path, data: bytes, sheet: Worksheet, records: Records) -> Iterator[tuple[int, list[str]]]:
    with _blaming(path), zipfile.ZipFile(io.BytesIO(data)) as archive:
        # In the mode that streams, openpyxl neither lists merged cells nor says which part holds a sheet.
        part = archive.read(vars(sheet)["_worksheet_path"])
        merged: dict[int, list[tuple[int, int, int]]] = {}
        for left, top, right, bottom in (range_boundaries(ref.decode()) for ref in _MERGED.findall(part)):
            merged.setdefault(top, []).append((left - 1, right, bottom))
        uncalculated = _FORMULA.search(part) and _uncalculated(data, sheet, archive)
        records.notes += _hidden_notes(part)
    del part
    if uncalculated:
        raise ValueError(
            f"{path}, cell {uncalculated}: its formula was never calculated; open the workbook in a spreadsheet "
            "program and save it, or write the values themselves"
        )
    filling: list[tuple[int, int, int, str]] = []
    n_filled = 0
    for number, texts in _formatted(path, sheet, records.notes):
        for left, right, bottom in merged.get(number, ()):
            is_title = right - left > 1 and (left == 0 or sum(map(bool, texts)) == 1)
            if left < len(texts) and texts[left] and not is_title:
                filling.append((left, right, bottom, texts[left]))
                records.spanning.add(number)
        filling = [span for span in filling if span[2] >= number]
        for left, right, _, text in filling:
            check_cells(path, n_filled := n_filled + right - left)
            texts += [""] * (right - len(texts))
            texts[left:right] = [text] * (right - left)
        yield number, texts


def _hidden_notes(part: bytes) -> list[str]:
    """A note that names a sheet's hidden rows and columns, if it has any."""
    places = []
    for tag in _HIDDEN.findall(part) if b"hidden=" in part else ():
        at = {name: int(number) for name, number in re.findall(rb"\b(r|min|max)=[\"'](\d+)", tag)}
        letters = dict.fromkeys(get_column_letter(at[end]) for end in (b"min", b"max") if end in at)
        places.append(f"column {' to '.join(letters)}" if letters else f"row {at.get(b'r', '?')}")
    note = f"Hidden or filtered out, but read like the rest: {listing(places)}; delete what should not count."
    return [note] if places else []


def _formatted(path: Path, sheet: Worksheet, notes: list[str]) -> Iterator[tuple[int, list[str]]]:
    rounded = False
    with _blaming(path):
        for number, row in enumerate(sheet.iter_rows(), 1):
            texts = [stored(cell.value) for cell in row]
            for place, cell in enumerate(row):
                if isinstance(cell.value, datetime.date):
                    texts[place] = shown_date(cell.value, cell.number_format)
                elif type(cell.value) in (int, float) and cell.number_format != "General":
                    texts[place], differs = shown(cell.value, cell.number_format)
                    if differs and not rounded:
                        rounded = True
                        notes.append(
                            f"Numbers are read as the workbook shows them: {cell.coordinate} holds "
                            f"{stored(cell.value)} and is read as {texts[place]}."
                        )
            yield number, texts


def _uncalculated(data: bytes, sheet: Worksheet, archive: zipfile.ZipFile) -> str | None:
    """The first formula without a value. Some writers give them all 0, and ask the next reader to calculate."""
    written = openpyxl.load_workbook(io.BytesIO(data), read_only=True)[sheet.title]
    written.reset_dimensions()
    zeros, any_other = list[str](), False
    for formulas, values in zip(written.iter_rows(), sheet.iter_rows(), strict=True):
        for formula, cell in zip(formulas, values, strict=True):
            if formula.data_type == "f":
                if cell.value is None and cell.data_type != "str":
                    return str(formula.coordinate)
                any_other = any_other or cell.value != 0
                zeros = zeros or [formula.coordinate]
    main = "xl/workbook.xml"
    asks = main in archive.namelist() and b'fullCalcOnLoad="1"' in archive.read(main)
    return zeros[0] if zeros and asks and not any_other else None
