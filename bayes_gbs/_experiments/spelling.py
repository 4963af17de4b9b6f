"""Designs and answers as values that can be compared, hashed and saved, and that the model still accepts."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import jax
import numpy as np


class Fields(Mapping[Hashable, Any]):
    """A read-only mapping that can be hashed, and whose keys are attributes too."""

    def __init__(self, pairs: Iterable[tuple[Hashable, Any]]) -> None:
        self._values = dict(pairs)

    def __getitem__(self, key: Hashable) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __getattr__(self, key: str) -> Any:
        if key not in vars(self).get("_values", ()):  # A copy is asked for attributes before it has any.
            raise AttributeError(key)
        return self[key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and self._values == spelled(other)._values

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __repr__(self) -> str:
        return repr(self._values)


class Vector(np.ndarray):
    """A read-only array that hashes like the tuple of its elements, and is equal as a whole to one like it."""

    def __eq__(self, other: Any) -> Any:
        whole = isinstance(other, tuple | Vector)
        return plain(self) == plain(other) if whole else np.asarray(self) == other

    def __ne__(self, other: Any) -> Any:
        equal = self == other
        return not equal if isinstance(equal, bool) else ~equal

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(plain(self))

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)


# Compiled functions see it as a dict.
_register: Callable[..., None] = jax.tree_util.register_pytree_node
_register(
    Fields,
    lambda fields: (list(fields.values()), tuple(fields)),
    lambda keys, leaves: dict(zip(keys, leaves, strict=True)),
)


def is_mapping(value: Any) -> bool:
    """Whether a value is a mapping. A row of a DataFrame is one, unless it is only numbered."""
    labelled = hasattr(value, "iloc") and value.ndim == 1 and value.index.inferred_type != "integer"
    return isinstance(value, Mapping) or labelled


def spelled(value: Any, array: type = tuple) -> Any:
    """A value in Python's own numbers, with `Fields` for mappings and ``array`` for arrays."""
    if isinstance(value, Mapping):
        return Fields((key, spelled(item, array)) for key, item in value.items())
    if isinstance(value, list | tuple):
        parts = [spelled(item, array) for item in value]
        return type(value)(*parts) if hasattr(type(value), "_fields") else tuple(parts)
    if not hasattr(value, "tolist"):
        return value
    if np.ndim(value) == 0 or array is tuple:
        return spelled(value.tolist())
    frozen = np.array(value).view(Vector)
    frozen.flags.writeable = False
    return frozen


def plain(name: Any) -> Any:
    """A spelled value in nothing but tuples. Every NaN is the same one, so that it equals itself."""
    name = name.tolist() if isinstance(name, np.ndarray) else name
    name = list(name.items()) if isinstance(name, Fields) else name
    if isinstance(name, list | tuple):
        return tuple(map(plain, name))
    return math.nan if isinstance(name, float) and name != name else name


def as_json(name: Any) -> Any:
    """A spelled value as JSON holds it, or a TypeError. NaN becomes null, and a date or an infinity text."""
    name = name.tolist() if isinstance(name, np.ndarray) else name
    if isinstance(name, Fields) and all(isinstance(key, str) for key in name):
        return {key: as_json(item) for key, item in name.items()}
    if isinstance(name, list | tuple):
        return [as_json(item) for item in name]
    if name is None or isinstance(name, str | int) or (isinstance(name, float) and math.isfinite(name)):
        return name
    if isinstance(name, float) or hasattr(name, "isoformat"):
        return None if name != name else str(name)
    raise TypeError(f"JSON cannot hold a {type(name).__name__}")
