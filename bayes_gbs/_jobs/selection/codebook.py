"""Numbering the classes in columns of predictions, with one number for all the spellings of a class."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayes_gbs._jobs.selection.codings import polarity
from bayes_gbs._jobs.selection.votes import (
    MAX_CLASSES,
    MISSING,
    Label,
    Predictions,
    as_label,
    check_shape,
    class_counts,
    is_blank,
    loosely,
    spelling,
)
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import counted, listing, quoted


def coded_votes(
    columns: Iterable[list[Any]], names: Sequence[Any], n_rows: int
) -> tuple[Predictions, list[str]]:
    """The predictions, with the classes numbered as they first appear, and notes on their spellings."""
    check_shape((n_rows, len(names)))
    codebook, codes = _Codebook(), np.empty((n_rows, len(names)), dtype=np.int16)
    for model, column in enumerate(progress(columns, "reading predictions", len(names))):
        codes[:, model] = _coded(column, names[model], codebook)
    votes, notes = _merged(Predictions(codes, tuple(codebook.classes), tuple(names)))
    return votes, [*notes, *_full_stop_notes(votes)]


def _full_stop_notes(votes: Predictions) -> list[str]:
    """A note if some classes are others with a full stop after them."""
    stopped = [label for label in map(str, votes.classes) if label.endswith(".") and votes.alike(label[:-1])]
    if not stopped:
        return []
    return [f"A full stop makes another class of {listing(stopped, 3)}; delete it if that is not meant."]


def missing_notes(votes: Predictions) -> list[str]:
    """How many predictions are missing and whose, if any are."""
    if not votes.missing:
        return []
    most = sorted(votes.missing.items(), key=lambda item: -item[1])
    whose = [f"{count:,} of model {quoted(name)}" for name, count in most[:8]]
    if len(most) > 8:
        whose.append(f"others of {counted(len(most) - 8, 'more model')}")
    total = counted(sum(votes.missing.values()), "missing prediction counts", "missing predictions count")
    return [f"{total} as wrong: {', '.join(whose)}."]


class _Codebook(dict[Any, int]):
    """Gives each value the number of its class, and a new class the next number."""

    def __init__(self) -> None:
        self.classes: list[Label] = []
        self._spelled: dict[str, int] = {}

    def __missing__(self, value: Any) -> int:
        if is_blank(value):
            # No NaN equals another, so each would take an entry.
            return MISSING if isinstance(value, float) else self.setdefault(value, MISSING)
        label = as_label(value)
        key = spelling(label)
        if key not in self._spelled:
            if len(self.classes) == MAX_CLASSES:
                raise ValueError(f"{quoted(value)} is one class more than the limit of {MAX_CLASSES:,}")
            self._spelled[key] = len(self.classes)
            self.classes.append(label)
        self[value] = self._spelled[key]
        return self[value]


def _coded(column: list[Any], name: Any, codebook: _Codebook) -> list[int]:
    codes: list[int] = []
    while len(codes) < len(column):
        try:
            codes.extend(map(codebook.__getitem__, column[len(codes) :] if codes else column))
        except (TypeError, ValueError) as error:
            if column[len(codes)] is np.ma.masked:  # It has no hash.
                column = [None if value is np.ma.masked else value for value in column]
                continue
            cause = error if isinstance(error, ValueError) else f"{quoted(column[len(codes)])} is not a class"
            raise ValueError(
                f"the prediction of model {quoted(name)} for example {len(codes)} is unusable: {cause}; "
                "give the predicted class, or drop that example or that model"
            ) from None
    return codes


def _merged(votes: Predictions) -> tuple[Predictions, list[str]]:
    """Merge ``Cat`` and ``cat`` unless some model predicts both, as with the vowels of hid and hId; with notes."""
    classes = votes.classes
    families = [alike for code, label in enumerate(classes) if (alike := votes.alike(label))[1:2] == [code]]
    if not families:
        return votes, []
    predicts = np.array([class_counts(column, len(classes)) for column in votes.codes.T])
    usual = np.arange(len(classes))
    notes = []
    for family in families:
        cased = np.array([loosely(classes[code], keep_case=True) for code in family])
        both = [
            name
            for name, counts in zip(votes.names, predicts, strict=True)
            if _varies(cased[counts[family] > 0])
        ]
        apart = bool(both) and polarity(loosely(classes[family[0]])) is None
        for code, form in zip(family, cased, strict=True):
            usual[code] = family[np.argmax(cased == form)] if apart else family[0]
            if usual[code] != code:
                notes.append(f"Read the class {quoted(classes[code])} as {quoted(classes[usual[code]])}.")
        if apart:
            notes.append(
                f"{listing([classes[code] for code in np.unique(usual[family])])} are different classes, since "
                f"model {quoted(both[0])} tells them apart; spell them alike if they are one."
            )
    kept, renumbered = np.unique(usual, return_inverse=True)
    codes = np.append(renumbered, MISSING).astype(np.int16)[votes.codes]
    if len(notes) > 20:
        notes[20:] = [f"{counted(len(notes) - 20, 'more note')} of this kind would follow."]
    return Predictions(codes, tuple(classes[code] for code in kept), votes.names), notes


def _varies(values: np.ndarray) -> bool:
    return bool((values != values[:1]).any())
