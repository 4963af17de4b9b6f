"""What the columns of a table are for: which are an example's content, and which keep the role that a search saved."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from bayes_gbs._jobs.selection.content import Content, HashedColumn
from bayes_gbs._jobs.selection.excerpt import Cells
from bayes_gbs._jobs.selection.votes import Predictions, id_text, is_blank, loosely
from bayes_gbs._sheets.columns import Kind, kind_by_heading
from bayes_gbs._support import notation

_MOST_COLUMNS = 8
_SAMPLE_ROWS = 200


def read_content(
    cells: Cells, columns: Iterable[int], id_column: int | None, set_aside: Iterable[int]
) -> Content:
    """The content among some ``columns``: the most varied, without labels and scores, which change in their place."""
    samples = {column: set(_texts(_sample(cells, column))) - {""} for column in columns}
    usable = [
        column
        for column, sample in samples.items()
        if sample and not _are_scores(sample) and kind_by_heading(str(cells.names[column])) != Kind.LABELS
    ]
    kept = sorted(sorted(usable, key=lambda column: -len(samples[column]))[:_MOST_COLUMNS])
    return Content(
        {str(cells.names[column]): HashedColumn.of(_texts(cells.column(column))) for column in kept},
        None if id_column is None else str(cells.names[id_column]),
        tuple(str(cells.names[column]) for column in sorted(set_aside)),
    )


def saved_models(cells: Cells, columns: Iterable[int], saved: Predictions) -> set[int]:
    """The ``columns`` that were models and hold no new class. They stay models, whatever they look like."""
    places = {str(name): model for model, name in enumerate(saved.names)}
    keys = np.array([*map(loosely, saved.classes), None])
    kept = set()
    for column in columns:
        if (model := places.get(str(cells.names[column]))) is not None:
            predicted = set(keys[np.flatnonzero(np.bincount(saved.codes[:, model] + 1)) - 1])
            sample = set(_texts(_sample(cells, column))) - {""}
            if sample and set(map(loosely, sample)) <= predicted:
                kept.add(column)
    return kept


def saved_id_column(cells: Cells, columns: Collection[int], saved: Predictions) -> int | None:
    """The one of some ``columns`` with the heading of the saved ids, or else with the ids themselves, if any."""
    if saved.ids is None:
        return None
    for column in columns:
        if str(cells.names[column]) == saved.content.id_heading:
            return column
    return next((column for column in columns if holds_ids(_sample(cells, column), saved)), None)


def holds_ids(values: Sequence[Any], saved: Predictions) -> bool:
    """Whether some values all differ, and many are ids of the saved examples."""
    texts = set(map(id_text, values))
    n_known = sum(text in saved.rows_by_id for text in texts)
    return len(texts) == len(values) and 2 * n_known >= min(len(texts), len(saved.codes))


def _sample(cells: Cells, column: int) -> list[Any]:
    return cells.at(column, slice(None, None, max(cells.n_rows // _SAMPLE_ROWS, 1)))


def _texts(values: list[Any]) -> list[str]:
    """The values as a file's cells would have them."""
    texts = (
        value.strip() if type(value) is str else "" if is_blank(value) else id_text(value) for value in values
    )
    return [text if text.isascii() else unicodedata.normalize("NFC", text) for text in texts]


def _are_scores(texts: Collection[str]) -> bool:
    return 2 * sum(bool((notation.number(text) or 0) % 1) for text in texts) > len(texts)
