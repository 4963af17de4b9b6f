"""The prior of a table, from one of its columns or from a file of names and weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._sheets.columns import column_of_names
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


def weights_in(sheet: Sheet, column: int) -> np.ndarray:
    texts = sheet.texts(column)
    mark = notation.decimal_mark(texts, sheet.decimal)
    weights = [notation.number(text, mark) for text in texts]
    for row, weight in enumerate(weights):
        if weight is None or weight < 0:
            raise ValueError(
                f"{sheet.where(row, column)}: a prior must be a number, 0 or more, not {quoted(texts[row])}"
            )
    return np.array(weights)


def weights_from_file(sheet: Sheet, hypotheses: Sequence[Any]) -> np.ndarray:
    if len(sheet.header) < 2:
        raise ValueError(f"{sheet.path} must have a column of names and then one of weights")
    names = {notation.key(str(name)): name for name in hypotheses} | {str(name): name for name in hypotheses}
    first = column_of_names(sheet)
    if notation.key(sheet.header[first]) in names and notation.number(sheet.header[first + 1]) is not None:
        sheet = _headless(sheet)
    written = [
        names.get(name, names.get(notation.key(name), name))
        for name in told_apart(sheet.filled(first, "name"))
    ]
    weights = weights_in(sheet, sheet.lookup("prior", "weight", "count") or first + 1)
    return distribution(f"the prior in {sheet.path}", dict(zip(written, weights, strict=True)), hypotheses)


def _headless(sheet: Sheet) -> Sheet:
    """The sheet with its header as its first row."""
    header = np.arange(len(sheet.header)) + len(sheet.strings)
    codes, rows = np.vstack([header, sheet.codes]), np.insert(sheet.rows, 0, sheet.rows[0] - 1)
    headings = tuple(str(column) for column in sheet.columns)
    return replace(sheet, header=headings, codes=codes, strings=[*sheet.strings, *sheet.header], rows=rows)
