"""A file of predictions: which of its columns are models, and what they predict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bayes_gbs._formats.sheet import Sheet, read_sheet
from bayes_gbs._selection.votes import Predictions, read_votes, spelling
from bayes_gbs._support import notation
from bayes_gbs._support.text import counted, listing, quoted

_LABEL_HEADINGS = {"label", "labels", "true label", "truth", "ground truth", "gold", "target", "y", "y true"}
_ID_HEADINGS = {"", "example", "id", "idx", "index", "row", "unnamed: 0"}


@dataclass(frozen=True)
class PredictionFile:
    """The models' votes, the true labels if a column holds them, and the file that they came from."""

    votes: Predictions
    labels: list[str | None] | None
    text_columns: list[int]
    sheet: Sheet


def read_predictions(
    path: Path,
    *,
    label: str | None = None,
    text: Sequence[str] = (),
    ignore: Sequence[str] = (),
    encoding: str | None = None,
    separator: str | None = None,
    sheet_name: str | None = None,
    literal: bool = False,
) -> PredictionFile:
    """Read a row for each example and a column for each model. The sheet's notes say what was left out."""
    sheet = read_sheet(path, encoding=encoding, separator=separator, sheet=sheet_name, literal=literal)
    text_columns = [sheet.find(name, "--text") for name in text]
    label_column = None if label is None else sheet.find(label, "--replay")
    taken = {*text_columns, label_column, *(sheet.find(name, "--ignore") for name in ignore)}
    models, notes = _model_columns(sheet, [c for c in range(len(sheet.header)) if c not in taken])
    if len(models) < 2:
        found = f"only {quoted(sheet.header[models[0]])}" if models else "none"
        raise ValueError(
            f"{path} needs a column of predicted classes for each of two or more models, and has {found}; "
            "scores, probabilities and free text are not classes"
        )

    cells = sheet.codes[:, models]
    classes = np.array(sheet.strings, dtype=object)
    first_spelling: dict[str, str] = {}
    for code in np.flatnonzero(np.bincount(cells.ravel())):
        if _is_missing(classes[code]):
            row, model = np.argwhere(cells == code)[0]
            raise ValueError(
                f"{sheet.where(row, models[model])}: the prediction is missing ({quoted(classes[code])}); "
                "fill it in, delete the row, or --ignore the column"
            )
        usual = first_spelling.setdefault(_loosely(classes[code]), classes[code])
        if spelling(usual) != spelling(classes[code]):
            notes.append(f"Read the class {quoted(classes[code])} as {quoted(usual)}.")
        classes[code] = usual
    try:
        votes = read_votes(classes[cells], [sheet.header[column] for column in models])
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None

    labels = None
    if label_column is not None:
        texts = sheet.texts(label_column)
        labels = [None if _is_missing(t) else first_spelling.get(_loosely(t), t) for t in texts]
        named = {name for name in labels if name is not None}
        unpredicted = sorted(name for name in named if votes.code(name) is None)
        if len(unpredicted) == len(named):
            raise ValueError(
                f"{path}: column {quoted(label)} holds {listing(sorted(set(texts)), 3)} and the models predict "
                f"{listing(votes.classes, 3)}; name the column of true labels, and spell the classes alike"
            )
        if unpredicted:
            notes.append(
                f"No model ever predicts {listing(unpredicted)}; such a label counts against them all."
            )
        if None in labels:
            notes.append(f"{counted(labels.count(None), 'example')} without a label will be skipped.")
    return PredictionFile(votes, labels, text_columns, sheet.noting(*notes))


def _is_missing(text: str) -> bool:
    """``unknown`` and ``NA`` can be classes; a blank, ``?``, ``NaN`` and a spreadsheet's errors cannot."""
    return text.lower() in ("", "nan") or (notation.is_unknown(text) and not text.isalpha())


def _loosely(text: str) -> str:
    """A class whatever its case, spacing and decimal mark, except that the letters a and A are two classes."""
    return spelling(text if len(text) == 1 else notation.key(text).replace(",0", ".0"))


def _model_columns(sheet: Sheet, columns: list[int]) -> tuple[list[int], list[str]]:
    """The columns that are neither labels, identifiers nor free text, and a note on each that is in doubt."""
    classes = {c: {_loosely(sheet.strings[code]) for code in np.unique(sheet.codes[:, c])} for c in columns}
    users = Counter(name for names in classes.values() for name in names)
    models, notes = [], []
    for column in columns:
        heading, names = sheet.header[column], classes[column]
        key = notation.key(heading.replace("_", " "))
        shared = sum(users[name] > 1 for name in names) / len(names)
        if key in _LABEL_HEADINGS:
            notes.append(
                f"Column {quoted(heading)} is not taken for a model; --replay uses it as the labels."
            )
        elif key in _ID_HEADINGS or (len(names) > max(2, len(sheet.rows) / 2) and shared < 0.5):
            notes.append(
                f"Column {quoted(heading)} is not taken for a model; --text shows it with each example."
            )
        else:
            models.append(column)
            if not shared and len(columns) > 1:
                notes.append(
                    f"No other model predicts the classes of {quoted(heading)} ({listing(sorted(names), 3)}); "
                    "spell them alike, or --ignore it if it is no model."
                )
    return models, notes
