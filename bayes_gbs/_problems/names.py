"""The names of hypotheses and queries."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

from bayes_gbs._numerics.text import listing, quoted
from bayes_gbs._problems.notation import key


class Finder:
    """Finds a name, overlooking case and stray spaces where that leaves no doubt."""

    def __init__(self, names: Sequence[Any]) -> None:
        self.names = names
        self.exact = {} if isinstance(names, range) else {name: i for i, name in enumerate(names)}

    def find(self, what: str, name: Any) -> int:
        name = name.item() if getattr(name, "shape", None) == () else name
        if isinstance(self.names, range):
            if isinstance(name, Integral) and not isinstance(name, bool) and int(name) in self.names:
                return int(name)
            raise ValueError(f"{quoted(name)} is not a {what}; give a number from 0 to {len(self.names) - 1}")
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
