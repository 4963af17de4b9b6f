"""A sheet with a row for each item and a column for each system, or the other way round."""

from __future__ import annotations

import numpy as np

from bayes_gbs._jobs.evaluation.pairs import Scale
from bayes_gbs._jobs.evaluation.readers.cells import ScoreCells
from bayes_gbs._jobs.evaluation.readers.columns import (
    DETAIL,
    EXPENSE,
    IDENTIFIER,
    ITEM,
    SUMMARY,
    SYSTEM,
    headed,
    names_in,
    naming,
    unguarded,
)
from bayes_gbs._jobs.evaluation.readers.runs import ScoredRuns, pairs_of, places
from bayes_gbs._jobs.evaluation.readers.scores import parsed
from bayes_gbs._sheets.columns import n_indexes
from bayes_gbs._sheets.headings import Heading, is_name
from bayes_gbs._support.text import listing, quoted

#: How far rounding may move a mean, as a share of the scale. It allows for one decimal place from 0 to 1.
_ROUNDING = 0.06


def read_wide(cells: ScoreCells, system: int | None, metric: str | None) -> ScoredRuns:
    """The runs, or a ValueError. ``system`` is the column of the systems, if they have the rows."""
    sheet, first = cells.sheet, n_indexes(cells.sheet)
    # A system may well be called "test".
    ids = headed(sheet, IDENTIFIER)
    identifiers = [
        column
        for column in headed(sheet, ITEM)
        if column <= first or column in ids or cells.has_words(column)
    ]
    key = naming(sheet, "item", identifiers) if system is None else system
    if key is None:
        key = first if cells.has_words(first) else 0
    naming_columns = {key, *range(first), *identifiers}
    skipped = {*naming_columns, *headed(sheet, SUMMARY, DETAIL)}
    columns = [
        column
        for column in range(len(sheet.header))
        if column not in skipped and (cells.has_scores(column) or not cells.has_words(column))
    ]
    if len(sheet.rows) > 1 and Heading(last := sheet.cell(-1, key)).bare.says(SUMMARY):
        table = cells.values(columns)
        if system is None or not _is_no_summary(table[-1], table[:-1].T, cells.scale):
            cells.notes.append(f"Passed over the last row, {quoted(last)}.")
            sheet = cells.sheet = sheet.only(slice(-1))
    if system is None:
        columns = sorted({*columns, *_oddly_named_systems(cells, columns)} - naming_columns)
    headings = [unguarded(sheet.header[column]) for column in columns]
    _check_header(cells, key, headings)
    rows = names_in(sheet, key, "item" if system is None else "system")
    if system is None:
        pairs = pairs_of(sheet.path, headings, rows)
        of_row, of_column = places(rows, pairs.items), places(headings, pairs.systems) * pairs.shape[1]
    else:
        pairs = pairs_of(sheet.path, rows, headings)
        of_row, of_column = places(rows, pairs.systems) * pairs.shape[1], places(headings, pairs.items)
        cells.notes.append("Each row is read as a system, and each column as an item.")
    cells.check_repeats(of_row, columns)
    cells.note_unused({key, *columns})
    cells.note_only_metric(metric)
    return ScoredRuns.without_gaps(pairs, (of_row[:, None] + of_column).ravel(), cells.scores(columns))


def _oddly_named_systems(cells: ScoreCells, others: list[int]) -> list[int]:
    """The columns with a heading such as "mean" or "cost" whose cells are no such thing, but a system's scores."""
    sheet, scale = cells.sheet, cells.scale
    means = [
        j for j in headed(sheet, SUMMARY) if _is_no_summary(cells.values(j), cells.values(others), scale)
    ]
    scores = {j: cells.values(j)[~np.isnan(cells.values(j))] for j in headed(sheet, EXPENSE)}
    return means + [j for j in scores if set(scores[j]) == {scale.low, scale.high}]


def _is_no_summary(values: np.ndarray, others: np.ndarray, scale: Scale) -> bool:
    """Whether some values are scores, and neither the sums nor the rounded means of the rows of ``others``."""
    is_given = ~np.isnan(values)
    values, others = values[is_given], np.where(np.isinf(others), np.nan, others)[is_given]
    total, counts = np.nansum(others, axis=1), (1, others.shape[1], np.isfinite(others).sum(axis=1))
    return bool(((values >= scale.low) & (values <= scale.high)).all()) and not any(
        np.allclose(values, total / np.maximum(count, 1), atol=_ROUNDING * scale.width) for count in counts
    )


def _check_header(cells: ScoreCells, key: int, headings: list[str]) -> None:
    sheet = cells.sheet
    if not headings or "" in headings:
        raise ValueError(
            f"{sheet.path} has no named column of scores among {listing(sheet.header)}; give it the columns system, "
            "item and score, or a column of items and one for each system"
        )
    if is_name(sheet.header[key]) or key in headed(sheet, ITEM, SYSTEM):
        return
    if parsed(headings[0], cells.scale) is not None:
        raise ValueError(
            f"{sheet.path}: the first row holds a score, {quoted(headings[0])}, so the header is missing; add one, "
            "or if this is it, head the first column 'item'"
        )
    values = cells.values(key)
    if cells.has_repeats(key) or ((values >= cells.scale.low) & (values <= cells.scale.high)).all():
        raise ValueError(
            f"{sheet.path}: it is not clear that the column {quoted(sheet.header[key])} names the items, since its "
            "cells repeat or could be scores; head the items' column 'item', and any that names systems 'system'"
        )
