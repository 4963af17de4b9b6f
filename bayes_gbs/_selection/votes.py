"""The user's predictions, checked and coded as small integers."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._support.checks import whole
from bayes_gbs._support.names import Finder
from bayes_gbs._support.packing import from_plain, pack, to_plain, unpack
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import listing, quoted

#: The code of a missing prediction, which is wrong whatever the label.
MISSING = -1
MAX_MODELS = 1_000
MAX_PREDICTIONS = 50_000_000
MAX_CLASSES = 30_000
#: More distinct fractions than this are scores, and no scale of ratings.
_MOST_FRACTIONS = 20
_WHOLE = re.compile(r"\+?(-?(?:0|[1-9][0-9]*))(?:\.0*)?")
_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+(?:[eE][-+]?[0-9]+)?")

Label = str | int | float


@dataclass(frozen=True, eq=False)
class Predictions:
    """Predictions as indices into ``classes`` or `MISSING`, shaped (example, model), with a name for each model."""

    codes: np.ndarray
    classes: tuple[Label, ...]
    names: tuple[Any, ...]
    #: The user's own names of the examples, if any.
    ids: tuple[Any, ...] | None = None

    def __post_init__(self) -> None:
        _check_shape(self.codes.shape)
        if len(self.names) != self.codes.shape[1] or len(self._codes) != len(self.classes):
            raise ValueError("the names of the models or classes do not match the predictions")
        if (
            self.codes.dtype.kind != "i"
            or self.codes.min() < MISSING
            or self.codes.max() >= len(self.classes)
        ):
            raise ValueError("the predictions name classes that are not listed")
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"more than one model is named {listing(repeated)}; give each its own name")

    @property
    def examples(self) -> Sequence[Any]:
        """The names of the queries: the ids, or else the row numbers."""
        return range(len(self.codes)) if self.ids is None else self.ids

    def row(self, query: Any) -> int:
        """The row of the example that ``query`` names."""
        if self.ids is None:
            return whole("the query, a row number,", query, most=len(self.codes) - 1)
        return self._finder.find("known id", query)

    def parse(self, row: int, answer: Any) -> Label:
        """The class that ``answer`` names, spelled as in ``classes`` if some model predicts it."""
        try:
            label = as_label(answer)
        except ValueError as error:
            example = quoted(self.examples[row])
            raise ValueError(
                f"{error}; give the label of example {example}, or None if it has none"
            ) from None
        code = self.code(label)
        return label if code is None else self.classes[code]

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.examples)

    @cached_property
    def groups(self) -> list[list[int]]:
        """The column numbers of each set of identical models."""
        groups: dict[bytes, list[int]] = {}
        for model, column in enumerate(self.codes.T):
            groups.setdefault(column.tobytes(), []).append(model)
        return list(groups.values())

    @cached_property
    def packed(self) -> dict[str, Any]:
        """Everything as JSON values, encoded once however often it is saved."""
        codes = self.codes.astype(np.int8 if len(self.classes) <= 128 else np.int16)
        return {"codes": pack(codes), "classes": list(self.classes), "names": to_plain(self.names)}

    @classmethod
    def unpacked(cls, packed: dict[str, Any]) -> Predictions:
        """The inverse of `packed`."""
        classes = tuple(as_label(value) for value in packed["classes"])
        return cls(unpack(packed["codes"]), classes, tuple(from_plain(packed["names"])))

    def same_as(self, other: Predictions) -> bool:
        """Whether the same models predict the same classes."""
        return (self.names, self._codes) == (other.names, other._codes) and np.array_equal(
            self.codes, other.codes
        )

    def code(self, label: Label) -> int | None:
        """The index of a class, however it is spelled; None if no model ever predicts it."""
        return self._codes.get(spelling(label))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {spelling(label): code for code, label in enumerate(self.classes)}


def as_label(value: Any) -> Label:
    """A class as JSON holds it: text, a truth value or a finite number."""
    if isinstance(value, np.generic) or getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str) and value.strip():
        return value.strip()
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError(f"{quoted(value)} is not a class, which is text or a finite number")


def spelling(label: Label) -> str:
    """What two labels share if they are one class: 1, 1.0, "1" and True are; "01" and "1" are not."""
    text = str(label)
    if match := _WHOLE.fullmatch(text):
        return "0" if match[1] == "-0" else match[1]
    return {"true": "1", "false": "0"}.get(text.lower(), text)


def read_votes(predictions: Any, names: Sequence[Any] | None = None) -> Predictions:
    """Code an array, a DataFrame or a list of rows. Classes are numbered as they first appear."""
    if hasattr(predictions, "columns"):
        _check_shape(predictions.shape)
        names = tuple(predictions.columns)
        by_position = hasattr(predictions, "iloc")
        columns = [
            predictions.iloc[:, model] if by_position else predictions[name]
            for model, name in enumerate(names)
        ]
    else:
        if np.ma.is_masked(predictions):
            raise ValueError("some predictions are masked; fill them in, or drop their examples or models")
        array = np.asarray(predictions, dtype=None if hasattr(predictions, "dtype") else object)
        _check_shape(array.shape)
        names, columns = names or range(array.shape[1]), list(array.T)
    codebook = _Codebook()
    codes = np.empty((len(columns[0]), len(names)), dtype=np.int16)
    for model, name in enumerate(progress(names, "reading predictions")):
        codes[:, model] = _coded(np.asarray(columns[model]), name, codebook)
    return Predictions(codes, tuple(codebook.classes), tuple(names))


class _Codebook(dict[Any, int]):
    """Gives each value the number of its class, and a new class the next number."""

    def __init__(self) -> None:
        self.classes: list[Label] = []
        self._spelled: dict[str, int] = {}
        self._fractions = 0

    def __missing__(self, value: Any) -> int:
        label = as_label(value)
        key = spelling(label)
        if key not in self._spelled:
            self._fractions += isinstance(label, float) and not label.is_integer()
            self._fractions += isinstance(label, str) and bool(_FRACTION.fullmatch(key))
            if self._fractions > _MOST_FRACTIONS:
                raise ValueError(f"{quoted(value)} looks like a score or a probability, not a class")
            if len(self.classes) == MAX_CLASSES:
                raise ValueError(f"{quoted(value)} is one class more than the limit of {MAX_CLASSES:,}")
            self._spelled[key] = len(self.classes)
            self.classes.append(label)
        self[value] = self._spelled[key]
        return self[value]


def _coded(column: np.ndarray, name: Any, codebook: _Codebook) -> list[int]:
    codes: list[int] = []
    try:
        codes.extend(map(codebook.__getitem__, column.tolist()))
    except (TypeError, ValueError) as error:
        cause = error if isinstance(error, ValueError) else f"{quoted(column[len(codes)])} is not a class"
        raise ValueError(
            f"the prediction of model {quoted(name)} for example {len(codes)} is missing or unusable: {cause}; "
            "give every model's predicted class, or drop that example or that model"
        ) from None
    return codes


def _check_shape(shape: Sequence[int]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise ValueError(
            f"predictions must be a table of examples × models, with rows of one length, not shape {tuple(shape)}; "
            "give each model's predicted classes as one column"
        )
    if shape[1] > MAX_MODELS:
        raise ValueError(
            f"predictions has {shape[1]:,} models and the limit is {MAX_MODELS:,}; "
            "transpose it if its rows are the models, or drop some"
        )
    if shape[0] * shape[1] > MAX_PREDICTIONS:
        raise ValueError(
            f"predictions has {shape[0]:,} × {shape[1]:,} cells and the limit is {MAX_PREDICTIONS:,}; "
            "use a random sample of the examples"
        )
