"""A file of predictions: its models, its ids and labels, and the columns that are shown with an example."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._jobs.selection.codebook import coded_votes, missing_notes
from bayes_gbs._jobs.selection.codings import check_label, in_order, other_coding, polarity
from bayes_gbs._jobs.selection.columns import Remedies, Sorting, left_out_note, sort_columns
from bayes_gbs._jobs.selection.excerpt import Cells
from bayes_gbs._jobs.selection.roles import read_content, saved_id_column, saved_models
from bayes_gbs._jobs.selection.votes import Predictions
from bayes_gbs._sheets.columns import Kind
from bayes_gbs._sheets.sheet import Sheet, read_sheet
from bayes_gbs._support import notation
from bayes_gbs._support.text import counted, listing, quoted

_REMEDIES = Remedies(
    force=lambda name: f"give --model {shlex.quote(name)}",
    drop=lambda name: f"give --ignore {shlex.quote(name)}",
)
_USES: dict[str, str] = {
    Kind.LABELS: "--replay uses it as the labels",
    Kind.IDENTIFIERS: "--id names the examples by it",
    Kind.FREE_TEXT: "--text shows it with each example",
}


class Roles(NamedTuple):
    """The columns that options name."""

    label: str | None = None
    id: str | None = None
    text: Sequence[str] = ()
    ignore: Sequence[str] = ()
    model: Sequence[str] = ()


@dataclass(frozen=True)
class PredictionFile:
    """The models' votes, the true labels if a column holds them, and the file that they came from.

    ``id_column`` was named or detected; it names the queries only if ``votes`` has ids. ``left_out`` gives the
    reason for each column that no option named and that is no model.
    """

    votes: Predictions
    labels: list[str | None] | None
    id_column: int | None
    text_columns: list[int]
    left_out: dict[str, str]
    sheet: Sheet

    def id(self, row: int) -> str | None:
        return None if self.id_column is None else self.sheet.cell(row, self.id_column)

    def texts(self, row: int) -> dict[str, str]:
        return {self.sheet.header[column]: self.sheet.cell(row, column) for column in self.text_columns}


def read_predictions(
    path: Path, roles: Roles, saved: Predictions | None = None, **form: Any
) -> PredictionFile:
    """Read a row for each example and a column for each model. The sheet's notes say what was left out.

    A column keeps the role that it had in a ``saved`` search, unless an option gives it another. ``form`` has the
    options of `read_sheet`.
    """
    reader = _Reader(read_sheet(path, **form), roles)
    if saved is not None:
        reader.keep_roles(saved)
    return reader.read()


class _Reader:
    def __init__(self, sheet: Sheet, roles: Roles) -> None:
        self.sheet = sheet
        self.label = None if roles.label is None else sheet.find(roles.label, "--replay")
        self.id = None if roles.id is None else sheet.find(roles.id, "--id")
        self.text = [sheet.find(name, "--text") for name in roles.text]
        self.forced = {sheet.find(name, "--model") for name in roles.model}
        taken = {*self.text, self.label, self.id, *(sheet.find(name, "--ignore") for name in roles.ignore)}
        if twice := [sheet.header[column] for column in self.forced & taken]:
            raise ValueError(f"--model names {listing(twice)}, and so does another option; leave one out")
        self.candidates = [column for column in range(len(sheet.header)) if column not in taken]
        self.cells = _cells(sheet)
        self.former: set[str] = set()

    def keep_roles(self, saved: Predictions) -> None:
        """Give the columns that no option names the roles that they had."""
        header, self.former = self.sheet.header, set(map(str, saved.names))
        free = [column for column in self.candidates if column not in self.forced]
        self.forced |= saved_models(self.cells, free, saved)
        if self.id is None:
            unused = [column for column in range(len(header)) if column not in {*self.forced, self.label}]
            self.id = saved_id_column(self.cells, unused, saved)
        aside = [column for column in free if header[column] in saved.content.set_aside and column != self.id]
        self.candidates = [column for column in self.candidates if column not in (*aside, self.id)]
        if names := [header[column] for column in aside]:
            self.sheet = self.sheet.noting(
                f"As in the saved search, no model is read from {listing(names)}; --model changes that."
            )

    def read(self) -> PredictionFile:
        try:
            sorting = sort_columns(
                self.cells, self.candidates, self.forced, _REMEDIES, labels=self.label, former=self.former
            )
            names = [self.sheet.header[column] for column in sorting.models]
            if len(names) < 2:
                found = f"only {quoted(names[0])}" if names else "none"
                needs = (
                    f"it needs a column of predicted classes for each of two or more models, and has {found}."
                )
                raise ValueError(" ".join([needs, *self._left_out_notes(sorting)[:3]]))
            votes, notes = coded_votes(map(self.cells.column, sorting.models), names, self.cells.n_rows)
        except ValueError as error:
            raise ValueError(f"{self.sheet.path}: {error}") from None
        others = set(range(len(self.sheet.header))) - {*sorting.models, self.id}
        content = read_content(
            self.cells, sorted(others - {self.label}), self.id, others - set(self.candidates)
        )
        return self._table(replace(votes, ids=self._ids(), content=content), sorting, notes)

    def _left_out_notes(self, sorting: Sorting) -> list[str]:
        return [
            left_out_note(self.sheet.header[column], held, _REMEDIES, _USES.get(held, ""))
            for column, held in sorting.left_out.items()
        ]

    def _table(self, votes: Predictions, sorting: Sorting, notes: list[str]) -> PredictionFile:
        notes = [*self._left_out_notes(sorting), *sorting.notes, *notes, *missing_notes(votes)]
        labels = None
        if self.label is not None:
            labels = self.cells.column(self.label)
            notes += self._checked_labels(self.label, labels, votes)
        detected = [column for column, held in sorting.left_out.items() if held == Kind.IDENTIFIERS]
        # A column that only counts the rows says less than any other.
        detected.sort(key=lambda column: notation.key(self.sheet.header[column]) in ("", "unnamed: 0"))
        id_column = next(iter(detected), None) if self.id is None else self.id
        left_out = {self.sheet.header[column]: str(held) for column, held in sorting.left_out.items()}
        return PredictionFile(votes, labels, id_column, self.text, left_out, self.sheet.noting(*notes))

    def _ids(self) -> tuple[str, ...] | None:
        if self.id is None:
            return None
        ids, codes = self.sheet.filled(self.id, "id"), self.sheet.codes[:, self.id]
        if (repeated := np.flatnonzero(np.bincount(codes)[codes] > 1)).size:
            first, second = np.flatnonzero(codes == codes[repeated[0]])[:2]
            raise ValueError(
                f"{self.sheet.where(second, self.id)}: the id {quoted(ids[first])} is also that of row "
                f"{self.sheet.rows[first]}; give each example its own"
            )
        return tuple(ids)

    def _checked_labels(self, column: int, labels: list[str | None], votes: Predictions) -> list[str]:
        """Refuse labels that are coded unlike the predictions, and give notes on the others."""
        known = {row: label for row, label in enumerate(labels) if label is not None}
        named = set(known.values())
        place = f"{self.sheet.path}, column {quoted(self.sheet.header[column])}"
        unpredicted = in_order(name for name in named if votes.code(name) is None)
        suspicion = other_coding(votes, known)
        if suspicion is not None and suspicion.grade == "clear":
            raise ValueError(
                f"{place}: {suspicion.message}; a class that no model predicts needs another name"
            )
        if len(unpredicted) == len(named):
            raise ValueError(
                f"{place}: it holds {listing(unpredicted, 3) or 'no label'} and the models predict "
                f"{listing(in_order(votes.classes), 3)}; name the column of true labels, and spell the classes alike"
            )
        for name in unpredicted:
            try:
                check_label(votes, name)
            except ValueError as error:
                raise ValueError(f"{self.sheet.where(labels.index(str(name)), column)}: {error}") from None
        notes = []
        if unpredicted:
            notes.append(
                f"No model ever predicts {listing(unpredicted)}; such a label counts against them all."
            )
        if n_blank := len(labels) - len(known):
            notes.append(f"{counted(n_blank, 'example')} without a label will be skipped.")
        return notes


def _cells(sheet: Sheet) -> Cells:
    """The sheet with None for a missing value. NA is one among numbers, or yes and no, and a class among words."""
    values = np.array([None if _is_missing(text) else text for text in sheet.strings], dtype=object)
    nulls = [code for code, text in enumerate(values) if text and text[:5].lower() in notation.MISSING]
    gapped = values.copy()
    gapped[nulls] = None
    besides = {
        column: list(filter(None, gapped[np.flatnonzero(np.bincount(codes))]))
        for column, codes in enumerate(sheet.codes.T if nulls else ())
        if np.isin(codes, nulls).any()
    }
    in_words = {column for column, texts in besides.items() if not all(map(_is_value, texts))}
    has_gaps = {column for column, texts in besides.items() if (texts or not in_words)} - in_words

    def at(column: int, rows: slice | np.ndarray) -> list[Any]:
        return (gapped if column in has_gaps else values)[sheet.codes[rows, column]].tolist()

    return Cells(sheet.header, len(sheet.rows), at)


def _is_missing(text: str) -> bool:
    """Whether it is a blank, ``?``, ``NaN`` or a spreadsheet's error. ``unknown`` and ``NA`` can be classes."""
    return len(text) < 8 and (
        text.lower() in ("", "nan", "<na>") or (notation.is_unknown(text) and not text.isalpha())
    )


def _is_value(text: str) -> bool:
    return notation.number(text) is not None or polarity(text) is not None
