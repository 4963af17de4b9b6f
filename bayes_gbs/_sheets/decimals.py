"""The decimal mark of a column, where a number such as 1,250 or 1.250 leaves it in doubt."""

from __future__ import annotations

from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support import notation
from bayes_gbs._support.text import quoted


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {quoted(decimal)}")


def mark_of(sheet: Sheet, texts: list[str]) -> str | None:
    """The decimal mark of some cells of a column, or None if it could as well group thousands."""
    mark = notation.decimal_mark(texts, sheet.decimal)
    return None if mark == "." and sheet.decimal == "," and notation.points_may_group(texts) else mark


def note_on_points(sheet: Sheet, column: int) -> str:
    """The note for a column in doubt that is read with decimal points; a ValueError if the sheet has commas."""
    if sheet.decimal is None or sheet.has_decimal_commas:
        raise _in_doubt(sheet, column)
    return "Points in numbers are read as decimal marks; the option decimal changes that."


def plain_numbers(sheet: Sheet, column: int, decimal: str | None) -> list[float | None]:
    """Each row's number, or None. In doubt the mark is ``decimal``, or a point unless the file has semicolons."""
    texts = sheet.texts(column)
    if not (mark := mark_of(sheet, texts) or decimal) and sheet.decimal:
        raise _in_doubt(sheet, column)
    return [notation.number(notation.with_points(text, mark or ".")) for text in texts]


def _in_doubt(sheet: Sheet, column: int) -> ValueError:
    row = next(row for row, text in enumerate(sheet.texts(column)) if mark_of(sheet, [text]) is None)
    return ValueError(
        f"{sheet.where(row, column)}: the mark in {quoted(sheet.cell(row, column))} could be for decimals or "
        "thousands; say which mark is the decimal one with the option decimal"
    )
