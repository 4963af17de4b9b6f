"""The classes of an active learner, and labels as people give them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from bayes_gbs._kernel.inputs import MOST_CLASSES
from bayes_gbs._support.checks import is_number, whole
from bayes_gbs._support.names import did_you_mean
from bayes_gbs._support.text import listing, quoted

ClassName: TypeAlias = str | int | float | bool | tuple[Any, ...]


def checked_classes(classes: Any) -> tuple[ClassName, ...]:
    """The classes as plain values, which a saved file can hold."""
    if isinstance(classes, str | bytes | Mapping) or not isinstance(classes, Iterable) or _is_scalar(classes):
        raise ValueError(
            f"classes must list the possible labels, as in ['ham', 'spam'], not {quoted(classes)}"
        )
    if isinstance(classes, set | frozenset):
        raise ValueError("classes orders the columns of predict_proba, and a set has no order; use sorted()")
    names = tuple(_plain(name) for name in classes)
    if odd := [name for name in names if not _is_name(name)]:
        raise ValueError(
            f"a class must be text, a finite number, True, False or a tuple of those, not {quoted(odd[0])}"
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"classes holds {listing(repeated)} more than once; name each class once")
    if not 2 <= len(names) <= MOST_CLASSES:
        raise ValueError(f"classes must hold from 2 to {MOST_CLASSES} labels, not {len(names):,}")
    return names


def class_of(classes: tuple[ClassName, ...], row: int, label: Any) -> int:
    """The place of a label among the classes."""
    name = _plain(label)
    if (_is_name(name) or isinstance(name, Real)) and name in classes:
        return classes.index(name)
    advice = did_you_mean(name, classes) or "; name others with ActiveLearner(..., classes=[...])"
    raise ValueError(
        f"the label of row {row} must be None or one of the classes, {listing(classes)}, not {quoted(label)}{advice}"
    )


def class_array(classes: tuple[ClassName, ...]) -> np.ndarray:
    """The classes as an array, of objects where NumPy would otherwise change some."""
    objects = np.fromiter(classes, object)
    if any(isinstance(name, tuple) for name in classes):
        return objects
    native = np.array(classes)
    return native if repr(native.tolist()) == repr(list(classes)) else objects


def checked_labels(
    classes: tuple[ClassName, ...], index: Sequence[Any], labels: Any
) -> dict[int, ClassName | None]:
    """From rows to classes, for a mapping of rows or a list with an entry for each row of a pool with this ``index``.

    A missing label is None in a mapping's result, and is left out of a list's.
    """
    import pandas as pd

    def named(row: int, label: Any) -> ClassName | None:
        return None if pd.isna(_plain(label)) is True else classes[class_of(classes, row, label)]

    if isinstance(labels, Mapping):
        rows = (whole("a row number of the pool", row, most=len(index) - 1) for row in labels)
        return {row: named(row, label) for row, label in zip(rows, labels.values(), strict=True)}
    if (
        isinstance(labels, str | Set)
        or not isinstance(labels, Collection)
        or len(getattr(labels, "shape", [0])) != 1
    ):
        what = f"the shape {shape}" if (shape := getattr(labels, "shape", ())) else quoted(labels)
        raise ValueError(
            f"give a dict from row numbers to labels, or a flat list with a label for every row, not {what}"
        )
    if isinstance(labels, pd.Series) and not labels.index.equals(pd.Index(index)):
        raise ValueError(
            "the labels are not indexed as the pool is; pass labels.to_numpy() if they are in the order of its rows, "
            "or labels.to_dict() if their index holds row numbers"
        )
    if len(labels) != len(index):
        raise ValueError(
            f"there are {len(labels):,} labels for {len(index):,} rows; give one for every row, with None where "
            "it is unknown, or a dict from row numbers to labels"
        )
    return {row: name for row, label in enumerate(labels) if (name := named(row, label)) is not None}


def _plain(name: Any) -> Any:
    if name is np.ma.masked:
        return None
    # A date or a duration would become an integer.
    if _is_scalar(name) and not isinstance(name, np.datetime64 | np.timedelta64):
        name = name.item()
    return tuple(map(_plain, name)) if isinstance(name, list | tuple) else name


def _is_scalar(value: Any) -> bool:
    return getattr(value, "shape", None) == ()


def _is_name(name: Any) -> bool:
    if isinstance(name, tuple):
        return all(map(_is_name, name))
    return isinstance(name, str | bool) or (isinstance(name, int | float) and is_number(name))
