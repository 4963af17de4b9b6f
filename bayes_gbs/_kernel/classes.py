"""The classes of an active learner, and labels as people give them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Set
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
    if isinstance(classes, Set):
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
    if _is_name(name := _plain(label)) and name in classes:
        return classes.index(name)
    raise ValueError(
        f"the label of row {row} must be None or one of the classes, {listing(classes)}, not {quoted(label)}"
        f"{did_you_mean(name, classes)}"
    )


def class_array(classes: tuple[ClassName, ...]) -> np.ndarray:
    """The classes as an array, of objects where NumPy would otherwise change some."""
    alike = len({type(name) for name in classes}) == 1 and not isinstance(classes[0], tuple)
    return np.array(classes) if alike else np.fromiter(classes, object)


def checked_labels(classes: tuple[ClassName, ...], n_rows: int, labels: Any) -> dict[int, int]:
    """From rows to the places of their classes, for a mapping of rows or a list with an entry for every row."""
    import pandas as pd

    if isinstance(labels, Mapping):
        pairs: Iterable[tuple[Any, Any]] = labels.items()
    elif hasattr(labels, "__len__") and not isinstance(labels, str | Set) and not _is_scalar(labels):
        if len(labels) != n_rows:
            raise ValueError(
                f"there are {len(labels):,} labels for {n_rows:,} rows; give one for every row, with None where "
                "it is unknown, or a dict from row numbers to labels"
            )
        pairs = enumerate(labels)
    else:
        raise ValueError(
            f"give a dict from row numbers to labels, or a label for every row, not {quoted(labels)}"
        )
    given = {whole("a row number of the pool", row, most=n_rows - 1): label for row, label in pairs}
    return {row: class_of(classes, row, label) for row, label in given.items() if pd.isna(label) is not True}


def _plain(name: Any) -> Any:
    if _is_scalar(name):
        name = name.item()
    return tuple(map(_plain, name)) if isinstance(name, list | tuple) else name


def _is_scalar(value: Any) -> bool:
    return getattr(value, "shape", None) == ()


def _is_name(name: Any) -> bool:
    if isinstance(name, tuple):
        return all(map(_is_name, name))
    return isinstance(name, str | bool) or (isinstance(name, int | float) and is_number(name))
