"""The user's predictions, checked and coded as small integers."""

from __future__ import annotations

import hashlib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._jobs.selection.content import Content, counts_rows
from bayes_gbs._support.checks import whole
from bayes_gbs._support.names import places_of
from bayes_gbs._support.packing import from_plain, pack, to_plain, unpack
from bayes_gbs._support.text import listing, quoted

#: The code of a missing prediction, which is wrong whatever the label.
MISSING = -1
MAX_MODELS = 1_000
MAX_PREDICTIONS = 50_000_000
MAX_CLASSES = 30_000
_WHOLE = re.compile(r"\+?(-?(?:0|[1-9][0-9]*))(?:\.0*)?")

Label = str | int | float


@dataclass(frozen=True, eq=False)
class Predictions:
    """Predictions as indices into ``classes`` or `MISSING`, shaped (example, model), with a name for each model."""

    codes: np.ndarray
    classes: tuple[Label, ...]
    names: tuple[Hashable, ...]
    #: The user's own names of the examples, if any.
    ids: tuple[Hashable, ...] | None = None
    content: Content = field(default_factory=Content)

    def __post_init__(self) -> None:
        check_shape(self.codes.shape)
        if len(self.names) != self.codes.shape[1] or len(self._codes) != len(self.classes):
            raise ValueError("the names of the models or classes do not match the predictions")
        codes = self.codes
        if codes.dtype.kind != "i" or codes.min() < MISSING or codes.max() >= len(self.classes):
            raise ValueError("the predictions name classes that are not listed")
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"more than one model is named {listing(repeated)}; give each its own name")
        if any(column.hashes.shape != codes.shape[:1] for column in self.content.columns.values()):
            raise ValueError("the content of the examples does not match the predictions")
        if self.ids is not None:
            self._check_ids(self.ids)

    @property
    def examples(self) -> Sequence[Hashable]:
        """The names of the queries: the ids, or else the row numbers."""
        return range(len(self.codes)) if self.ids is None else self.ids

    def row(self, query: Any) -> int:
        """The row of the example that ``query`` names. An id may be given as its text, as files hold it."""
        if self.ids is None:
            return whole("the query, a row number,", query, most=len(self.codes) - 1)
        with suppress(KeyError):
            return self.rows_by_id[id_text(query)]
        raise ValueError(f"no example has the id {quoted(query)}; the ids are {listing(self.ids, 3)}")

    def written(self, row: int) -> Any:
        """The name of a row's example as a JSON value."""
        return _saved_id(self.examples[row])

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

    def code(self, label: Label) -> int | None:
        """The index of a class, however it is spelled; None if no model predicts it, or it could be two."""
        if (code := self._codes.get(spelling(label))) is not None:
            return code
        alike = self.alike(label)
        return alike[0] if len(alike) == 1 else None

    def alike(self, label: Label) -> list[int]:
        """The indices of the classes that differ from ``label`` in no more than case and spacing."""
        return self._alike.get(loosely(label), [])

    @cached_property
    def by_key(self) -> dict[str, Label]:
        """The classes by their `loosely` spelled keys."""
        return {key: self.classes[codes[0]] for key, codes in self._alike.items()}

    @cached_property
    def groups(self) -> list[list[int]]:
        """The column numbers of each set of identical models."""
        return list(places_of(column.tobytes() for column in self.codes.T).values())

    @cached_property
    def missing(self) -> dict[Hashable, int]:
        """How many predictions each model lacks, if it lacks any."""
        counts = np.count_nonzero(self.codes == MISSING, axis=0).tolist()
        return {name: count for name, count in zip(self.names, counts, strict=True) if count}

    @cached_property
    def rows_by_id(self) -> dict[str, int]:
        """The row of each example by the text of its name, in their order."""
        return {name if type(name) is str else id_text(name): row for row, name in enumerate(self.examples)}

    @cached_property
    def ids_count_rows(self) -> bool:
        """Whether there are ids, and they say no more than the numbers of the rows."""
        return self.ids is not None and counts_rows(list(self.rows_by_id))

    @cached_property
    def digest(self) -> str:
        """A hash of the rows in their order: their predictions, ids and content."""
        texts = [*map(spelling, self.classes), *(() if self.ids is None else self.rows_by_id)]
        digest = hashlib.sha256("\n".join(texts).encode(errors="replace"))
        digest.update(np.ascontiguousarray(self.codes, "<i2").data)
        for column in self.content.columns.values():
            digest.update(np.ascontiguousarray(column.hashes, "<i8").data)
        return digest.hexdigest()[:16]

    @cached_property
    def packed(self) -> dict[str, Any]:
        """Everything as JSON values, encoded once however often it is saved."""
        codes = self.codes.astype(np.int8 if len(self.classes) <= 128 else np.int16)
        ids = {} if self.ids is None else {"ids": list(map(_saved_id, self.ids))}
        votes = {"codes": pack(codes), "classes": list(self.classes), "names": to_plain(self.names)}
        return votes | ids | self.content.packed()

    @classmethod
    def unpacked(cls, packed: dict[str, Any]) -> Predictions:
        """The inverse of `packed`."""
        classes = tuple(as_label(value) for value in packed["classes"])
        ids = tuple(from_plain(packed["ids"])) if "ids" in packed else None
        codes = unpack(packed["codes"])
        codes = codes.astype(np.int16) if codes.dtype == np.int8 else codes  # Room to count from 1.
        return cls(codes, classes, tuple(from_plain(packed["names"])), ids, Content.unpacked(packed))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {spelling(label): code for code, label in enumerate(self.classes)}

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        return places_of(map(loosely, self.classes))

    def _check_ids(self, ids: tuple[Hashable, ...]) -> None:
        if len(ids) != len(self.codes):
            raise ValueError(
                f"there are {len(ids):,} ids for {len(self.codes):,} examples; give one for each"
            )
        if blank := [row for row, name in enumerate(ids) if is_blank(name)]:
            raise ValueError(f"the id is blank at position {listing(blank)}; give every example an id")
        if len(self.rows_by_id) < len(ids):
            repeated = dict.fromkeys(name for row, name in enumerate(ids) if self.row(name) != row)
            raise ValueError(f"more than one example has the id {listing(list(repeated))}; give each its own")


def class_counts(column: np.ndarray, n_classes: int) -> np.ndarray:
    """How often one model predicts each class."""
    return np.bincount(column[column != MISSING], minlength=n_classes)


def id_text(name: Any) -> str:
    """An id as a file holds it."""
    return str(_saved_id(name))


def _saved_id(name: Any) -> Any:
    """An id as JSON holds it: a date, a path or the like as its text, and 17.0 as 17."""
    if type(name) in (str, int):
        return name
    if isinstance(name, tuple):
        return list(map(_saved_id, name))
    with suppress(TypeError):
        plain = to_plain(name) if not isinstance(name, np.datetime64) else str(name)
        return int(plain) if isinstance(plain, float) and plain.is_integer() else plain
    return str(name)


def is_blank(value: Any) -> bool:
    """Whether it is empty text, None, NaN, or what pandas and NumPy have for a missing value."""
    if isinstance(value, str | bytes):
        return not value.strip()
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def as_label(value: Any) -> Label:
    """A class as JSON holds it: text, a truth value or a finite number."""
    if value is not np.ma.masked and (isinstance(value, np.generic) or getattr(value, "shape", None) == ()):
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


def loosely(label: Label, *, keep_case: bool = False) -> str:
    """A class whatever its case, spacing and decimal mark, except that the letters a and A are two classes."""
    if len(text := str(label)) > 1:
        text = " ".join(unicodedata.normalize("NFKC", text).split()).replace("−", "-").replace(",0", ".0")
        text = text if keep_case else text.casefold()
    return spelling(text)


def check_shape(shape: Sequence[int]) -> None:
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
