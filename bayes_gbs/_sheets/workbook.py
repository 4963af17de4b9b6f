"""The rows of a sheet of an xlsx workbook, as a person sees them."""

from __future__ import annotations

import decimal
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.worksheet.worksheet import Worksheet

from bayes_gbs._sheets.files import MAX_FILE_BYTES, Records, check_cells
from bayes_gbs._support.notation import key
from bayes_gbs._support.quantities import quantity
from bayes_gbs._support.text import counted, listing, quoted

_COVER = re.compile(
    r"read ?me|about|cover(?: ?(?:page|sheet))?|title(?: ?page)?|intro(?:duction)?|"
    r"notes?|info(?:rmation)?|instructions|meta ?data|legend|contents"
)
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s[^>]*?ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
#: Where a workbook keeps its pictures, whether they float over cells or lie in them.
_MEDIA = re.compile(r"xl/(?:\w+/)?media/[^/]+")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
#: Of a number format: quoted text, an escape, a currency, what only colours or pads, the digits, and anything else.
_FORMAT_PART = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|([0#?][0#?,]*(?:\.[0#?]*,*)?|\.[0#?]+)|(.)'
)
_EXACT = decimal.Context(prec=400, rounding=decimal.ROUND_HALF_UP)


def workbook_records(path: Path, data: bytes, name: str | None) -> Records:
    """The sheet of this ``name``, or else the usual one."""
    with _blaming(path):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_FILE_BYTES // 10**6} MB")
            n_pictures = sum(bool(_MEDIA.fullmatch(member)) for member in archive.namelist())
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        chosen = _usual_sheet(visible)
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


def _usual_sheet(sheets: list[Worksheet]) -> Worksheet | None:
    """The first sheet that holds a table and is no cover, or else the first that comes nearest to that."""
    best, best_rank = None, 0
    for sheet in sheets:
        rank = wide_rows = 0
        for row in sheet.iter_rows(values_only=True):
            filled = sum(value is not None for value in row)
            rank, wide_rows = max(rank, filled > 0), wide_rows + (filled > 1)
            if wide_rows > 1:
                rank = 2 if _COVER.fullmatch(key(sheet.title)) else 3
                break
        if rank == 3:
            return sheet
        best, best_rank = (sheet, rank) if rank > best_rank else (best, best_rank)
    return best


def _seen(path: Path, data: bytes, sheet: Worksheet, records: Records) -> Iterator[tuple[int, list[str]]]:
    with _blaming(path), zipfile.ZipFile(io.BytesIO(data)) as archive:
        # In the mode that streams, openpyxl neither lists merged cells nor says which part holds a sheet.
        part = archive.read(vars(sheet)["_worksheet_path"])
        merged: dict[int, list[tuple[int, int, int]]] = {}
        for left, top, right, bottom in (range_boundaries(ref.decode()) for ref in _MERGED.findall(part)):
            merged.setdefault(top, []).append((left - 1, right, bottom))
        uncalculated = _FORMULA.search(part) and _uncalculated(data, sheet, archive)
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


def _formatted(path: Path, sheet: Worksheet, notes: list[str]) -> Iterator[tuple[int, list[str]]]:
    rounded = False
    with _blaming(path):
        for number, row in enumerate(sheet.iter_rows(), 1):
            texts = [_text(cell.value) for cell in row]
            for place, cell in enumerate(row):
                if type(cell.value) in (int, float) and cell.number_format != "General":
                    texts[place], differs = shown(cell.value, cell.number_format)
                    if differs and not rounded:
                        rounded = True
                        notes.append(
                            f"Numbers are read as the workbook shows them: {cell.coordinate} holds "
                            f"{_text(cell.value)} and is read as {texts[place]}."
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


def shown(value: float, number_format: str) -> tuple[str, bool]:
    """A number under its format, but with nothing between thousands; and whether that rounds it."""
    sections = _sections(number_format)
    section = sections[2 if value == 0 and len(sections) > 2 else 1 if value < 0 and len(sections) > 1 else 0]
    if section is None:
        return _text(value), False
    before, digits, after, percents = section
    if not digits:
        is_word = any(map(str.isalpha, before)) and "-" not in before
        return before if is_word else _text(value), False
    if not digits.strip("?") and "-" in before:  # An accountant's dash for zero.
        return _text(value), False
    if value < 0 and len(sections) > 1:  # Accountants put it in brackets.
        before, after = before.strip("(-− "), after.rstrip(") ")
    whole, _, places = digits.rstrip(",").partition(".")
    n_thousands = len(digits) - len(digits.rstrip(","))
    exact = decimal.Decimal(_text(abs(value))).scaleb(2 * percents - 3 * n_thousands)
    number = exact.quantize(decimal.Decimal(1).scaleb(-len(places)), context=_EXACT)
    padded = f"{number:f}".zfill(whole.count("0") + bool(places) + len(places))
    sign = "-" if value < 0 and number != 0 else ""
    text = f"{sign}{before.strip()}{padded}{after}".strip()
    # Such as "CHF 1.50": what is no unit that the reader knows must not turn a number into a state.
    return text if text == sign + padded or quantity(text, ".") else sign + padded, number != exact


@lru_cache(maxsize=1024)
def _sections(number_format: str) -> list[tuple[str, str, str, int] | None]:
    """For positive, negative and zero: the text before, the digits, the text after, and how many percent signs.

    None stands for a fraction, an exponent, a condition or text, where the stored number is read.
    """
    sections: list[list[tuple[str, ...]]] = [[]]
    for part in _FORMAT_PART.findall(number_format[:255]):
        if part[4] == ";":
            sections.append([])
        else:
            sections[-1].append(part)
    found: list[tuple[str, str, str, int] | None] = []
    for parts in sections[:3]:
        places = [place for place, part in enumerate(parts) if part[3]] or [len(parts)]
        bare = "".join(part[4] for part in parts)
        if len(places) > 1 or re.search(r"[/@eE]", bare) or re.search(r"\[[<>=]", number_format):
            found.append(None)
            continue
        before, after = ("".join(map("".join, side)) for side in (parts[: places[0]], parts[places[0] + 1 :]))
        found.append((before.lstrip(), "".join(part[3] for part in parts), after, bare.count("%")))
    return found


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value).removesuffix(" 00:00:00")
