"""The names of hypotheses and queries."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

from bayes_gbs._support.notation import key
from bayes_gbs._support.text import listing, quoted


class Finder:
    """Finds a name, overlooking case and stray spaces where that leaves no doubt."""

    def __init__(self, names: Sequence[Any]) -> None:
        self.names = names
        try:
            self.exact = {} if isinstance(names, range) else {name: i for i, name in enumerate(names)}
        except TypeError:
            raise ValueError(
                f"names must be text, numbers or tuples of them, not {listing(names, 2)}"
            ) from None

    def find(self, what: str, name: Any) -> int:
        name = name.item() if getattr(name, "shape", None) == () else name
        if isinstance(self.names, range):
            if isinstance(name, Integral) and not isinstance(name, bool) and int(name) in self.names:
                return self.names.index(int(name))
            ends = f"from {self.names.start} to {self.names.stop - 1}"
            raise ValueError(f"{quoted(name)} is not a {what}; give a number {ends}")
        if isinstance(name, Hashable) and name in self.exact:
            return self.exact[name]
        if isinstance(name, str):
            alike = [i for i, own in enumerate(self.names) if isinstance(own, str) and key(own) == key(name)]
            if len(alike) == 1:
                return alike[0]
        raise ValueError(f"{quoted(name)} is not a {what}; give one of {listing(self.names)}")


def frame_names(axis: str, labels: Any) -> tuple[Any, ...]:
    """The labels of one axis of a DataFrame, which must be distinct."""
    names = tuple(labels.tolist())
    if any(name is None or name != name for name in names):
        raise ValueError(f"signs has a {axis} without a name (None or NaN); give each its own name")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"signs has more than one {axis} named {listing(repeated)}; give each its own name")
    return names
