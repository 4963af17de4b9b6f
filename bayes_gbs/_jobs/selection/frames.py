"""Predictions from an array, a DataFrame or a list of rows."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, KeysView, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_gbs._jobs.selection.codebook import coded_votes, missing_notes
from bayes_gbs._jobs.selection.columns import Remedies, left_out_note, sort_columns
from bayes_gbs._jobs.selection.excerpt import Cells
from bayes_gbs._jobs.selection.roles import holds_ids, read_content, saved_id_column, saved_models
from bayes_gbs._jobs.selection.votes import Predictions, check_shape
from bayes_gbs._sheets.columns import Kind
from bayes_gbs._support.text import listing, quoted

_REMEDIES = Remedies(
    force=lambda name: f"name it with the others in models=[{quoted(name)}, ...]",
    drop=lambda name: "drop that column",
)
#: `bayes_gbs.load` takes no list of models.
_RESUMED_REMEDIES = _REMEDIES._replace(
    force=lambda name: f"resume with bayes-gbs select --model {shlex.quote(str(name))}"
)


def read_votes(
    predictions: Any, models: Any = None, ids: Any = None, saved: Predictions | None = None
) -> tuple[Predictions, list[str]]:
    """The predictions, and notes on what was left out, merged or missing.

    A column keeps the role that it had in a ``saved`` search, whose ids are looked for if none are given.
    """
    headed = hasattr(predictions, "columns")
    cells = _frame_cells(predictions) if headed else _array_cells(predictions)
    columns = range(len(cells.names))
    id_column = None
    if saved is not None and saved.ids is not None and ids is None and headed:
        id_column, index = saved_id_column(cells, columns, saved), getattr(predictions, "index", None)
        if id_column is None and index is not None and holds_ids(index, saved):
            ids = index
    if ids is not None and (not _is_listing(ids) or (isinstance(ids, tuple) and ids in cells.names)):
        (id_column,) = _columns(cells.names, [ids], "ids", ", or give the ids, as in ids=frame.index")
    forced = []
    if models is not None:
        if not _is_listing(models) or not len(models := list(models)):
            raise ValueError(f"models must be a list of the columns that are models, not {quoted(models)}")
        if id_column in (forced := _columns(cells.names, models, "models")):
            raise ValueError(f"column {quoted(ids)} is named in both ids and models; leave it out of one")
    candidates = forced or [column for column in columns if column != id_column]
    kept, former, remedies = set(forced), set(), _REMEDIES
    if saved is not None:
        candidates = [
            column for column in candidates if str(cells.names[column]) not in saved.content.set_aside
        ]
        kept, former = saved_models(cells, candidates, saved), set(map(str, saved.names))
        remedies = _RESUMED_REMEDIES
    # A table of 1,000 models may have some columns besides.
    check_shape((cells.n_rows, len(candidates) if forced or not headed else max(len(candidates) - 10, 1)))
    sorting = sort_columns(cells, candidates, kept, remedies, headed=headed, former=former)
    notes = []
    for column, held in sorting.left_out.items():
        name = cells.names[column]
        use = (
            f"ids={quoted(name)} names the examples by it" if held == Kind.IDENTIFIERS and ids is None else ""
        )
        notes.append(left_out_note(name, held, remedies, use))
    if not sorting.models:
        raise ValueError(" ".join(["predictions has no column of predicted classes.", *notes[:3]]))
    names = [cells.names[column] for column in sorting.models]
    votes, spellings = coded_votes(map(cells.column, sorting.models), names, cells.n_rows)
    if id_column is not None:
        ids = cells.column(id_column)
    others = set(columns) - {*sorting.models, id_column}
    content = read_content(cells, sorted(others), id_column, others - set(candidates))
    votes = replace(votes, ids=None if ids is None else _listed(ids), content=content)
    return votes, [*notes, *sorting.notes, *spellings, *missing_notes(votes)]


def _frame_cells(frame: Any) -> Cells:
    names = tuple(frame.columns)

    def at(column: int, rows: slice | np.ndarray) -> list[Any]:
        if hasattr(frame, "iloc"):
            return frame.iloc[rows, column].tolist()
        return np.asarray(frame[names[column]])[rows].tolist()

    check_shape((frame.shape[0], min(len(names), 1)))
    return Cells(names, frame.shape[0], at)


def _array_cells(table: Any) -> Cells:
    # Only the masked constructor keeps the masks of a list's rows, and it is slow on a long list.
    masked = np.ma.isMA(table) or (isinstance(table, list | tuple) and any(map(np.ma.isMA, table)))
    array = (np.ma.asarray if masked else np.asarray)(
        table, dtype=None if hasattr(table, "dtype") else object
    )
    if array.ndim != 2 or not array.size:
        check_shape(array.shape)
    return Cells(range(array.shape[1]), len(array), lambda column, rows: array[rows, column].tolist())


def _is_listing(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _listed(ids: Any) -> tuple[Any, ...]:
    is_unordered = isinstance(ids, Set | Mapping) and not isinstance(ids, KeysView)
    if is_unordered or getattr(ids, "ndim", 1) != 1:
        raise ValueError(f"ids must name a column, or list an id for each row in order, not {quoted(ids)}")
    are_dates = isinstance(ids, np.ndarray) and ids.dtype.kind == "M"
    return tuple(ids.tolist() if hasattr(ids, "tolist") and not are_dates else ids)


def _columns(names: Sequence[Any], wanted: list[Any], role: str, otherwise: str = "") -> list[int]:
    if unknown := [name for name in wanted if name not in names]:
        raise ValueError(
            f"{role}: predictions has no column {listing(unknown)}; name one of {listing(names, 12)}{otherwise}"
        )
    return [column for name in wanted for column, heading in enumerate(names) if heading == name]
