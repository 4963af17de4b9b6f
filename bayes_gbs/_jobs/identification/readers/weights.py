"""The prior of a table, from one of its columns or from a file of names and weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._sheets.columns import column_of_names
from bayes_gbs._sheets.decimals import plain_numbers
from bayes_gbs._sheets.sheet import Sheet, told_apart
from bayes_gbs._support import notation
from bayes_gbs._support.checks import distribution
from bayes_gbs._support.text import quoted


def prior_column(sheet: Sheet, prior: object, taken: list[int | None]) -> int | None:
    """The column that the option ``prior`` names, or else one headed "prior" that holds numbers."""
    if isinstance(prior, str) and (sheet.lookup(prior) is not None or not Path(prior).is_file()):
        return sheet.find(prior, "prior")
    column = sheet.lookup("prior")
    if column is None or column in taken:
        return None
    return column if any(notation.number(text) is not None for text in sheet.texts(column)) else None


def weights_in(sheet: Sheet, column: int, decimal: str | None) -> np.ndarray:
    weights = plain_numbers(sheet, column, decimal)
    for row, weight in enumerate(weights):
        if weight is None or weight < 0:
            written = quoted(sheet.cell(row, column))
            raise ValueError(
                f"{sheet.where(row, column)}: a prior must be a number, 0 or more, not {written}"
            )
    return np.array(weights)


def weights_from_file(sheet: Sheet, hypotheses: Sequence[Any], decimal: str | None = None) -> np.ndarray:
    if len(sheet.header) < 2:
        raise ValueError(f"{sheet.path} must have a column of names and then one of weights")
    names = {notation.key(str(name)): name for name in hypotheses} | {str(name): name for name in hypotheses}
    columns = (column_of_names(sheet), *range(len(sheet.header)))
    first = next((j for j in columns if notation.key(sheet.cell(0, j)) in names), columns[0])
    second = first + 1 if first + 1 < len(sheet.header) else first - 1
    if notation.key(sheet.header[first]) in names and notation.number(sheet.header[second]) is not None:
        sheet = _headless(sheet)
    listed = told_apart(sheet.filled(first, "name"))
    written = [names.get(name, names.get(notation.key(name), name)) for name in listed]
    headed = sheet.lookup("prior", "weight", "count")
    weights = weights_in(sheet, second if headed is None or headed == first else headed, decimal)
    return distribution(f"the prior in {sheet.path}", dict(zip(written, weights, strict=True)), hypotheses)


def _headless(sheet: Sheet) -> Sheet:
    """The sheet with its header as its first row."""
    header = np.arange(len(sheet.header)) + len(sheet.strings)
    codes, rows = np.vstack([header, sheet.codes]), np.insert(sheet.rows, 0, sheet.rows[0] - 1)
    headings = tuple(str(column) for column in sheet.columns)
    return replace(sheet, header=headings, codes=codes, strings=[*sheet.strings, *sheet.header], rows=rows)
