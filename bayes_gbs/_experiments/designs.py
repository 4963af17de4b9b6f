"""What may be asked: a list of designs or a space of them, and their costs."""

from __future__ import annotations

import copy
import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._core.rules import SearchState
from bayes_gbs._experiments.spelling import Vector, as_json, is_mapping, plain, spelled
from bayes_gbs._support.checks import takes, within
from bayes_gbs._support.keys import seed_key
from bayes_gbs._support.notation import key
from bayes_gbs._support.numpyro import dist
from bayes_gbs._support.text import listing, quoted

MAX_DESIGNS = 10**6
#: A space is stood for by this many draws, from which every search of it starts.
_POOL = 8192


class Designs:
    """``given`` holds the listed designs as the model takes them, and ``space`` the distributions of a space."""

    def __init__(self, designs: Any, *, repeat: bool = True, cost: Any = None) -> None:
        if not isinstance(repeat, bool | np.bool_):
            raise ValueError(f"repeat must be True or False, not {quoted(repeat)}")
        self.repeat = bool(repeat)
        self.space = None
        self.given = []
        self._derived: dict[Any, Any] = {}
        laws = list(designs.values()) if isinstance(designs, Mapping) else [designs]
        if laws and all(hasattr(law, "log_prob") for law in laws):
            if not repeat:
                raise ValueError("repeat=False needs a list of designs, not a space; list them")
            self.space = dict(designs) if isinstance(designs, Mapping) else designs
        else:
            self.given = _listed(designs)
        self._places = {plain(spelled(design)): place for place, design in enumerate(self.given)}
        if self.space is None and not len(self._places) == len(self.given) > 0:
            raise ValueError(
                f"designs must be distinct and at least one, not {listing(self.given) or 'empty'}; "
                "to keep equal ones apart, give each a name or a number"
            )
        self._price = None if cost is None else self._pricing(cost)
        #: Whether the cost depends on what came before, and so takes a `SearchState`.
        self.has_moving_cost = callable(cost) and takes(cost, 2) and not takes(cost, 1)
        is_listed = self.given and cost is not None and not self.has_moving_cost
        self.cost = self.costs(self.given) if is_listed else None

    @cached_property
    def pool(self) -> list[Any]:
        """The list, or draws from the space."""
        if self.space is None:
            return self.given
        laws = self.space if isinstance(self.space, dict) else {None: self.space}
        with jax.enable_x64(True):
            drawn = [np.array(law.sample(seed_key(i), (_POOL,))) for i, law in enumerate(laws.values())]
        return (
            [dict(zip(laws, row, strict=True)) for row in zip(*drawn, strict=True)]
            if None not in laws
            else [*drawn[0]]
        )

    def fixing(self, parts: dict[Any, Any]) -> Designs:
        """A space of mappings, with some of their parts held at these values."""
        assert isinstance(self.space, dict)
        other = copy.copy(self)
        other.space = self.space | {name: dist.Delta(value) for name, value in parts.items()}
        other.pool, other._derived = [design | parts for design in self.pool], {}
        return other

    def derived(self, build: Callable[[Designs], Any]) -> Any:
        """The result of ``build(self)``, cached."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return self._derived[build]

    def probes(self, count: int) -> list[Any]:
        """A few designs, from the first to the last."""
        return [self.pool[i] for i in np.unique(np.linspace(0, len(self.pool) - 1, count).astype(int))]

    @property
    def has_costs(self) -> bool:
        return self._price is not None

    def costs(self, designs: Sequence[Any], state: SearchState | None = None) -> np.ndarray:
        """The cost of each design, from the ``state`` of a search if it moves."""
        if self._price is None:
            return np.ones(len(designs))
        others = [state] if self.has_moving_cost else []
        return np.array(
            [within("each cost", self._price(design, *others), 0, np.inf, "()") for design in designs]
        )

    def find(self, query: Any) -> int | Unlisted:
        """The place of a design in the list, or else its name."""
        query = dict(query.items()) if is_mapping(query) else query
        if (place := self._place(query)) is not None:
            return place
        if (place := self._as_saved.get(_text(query))) is not None:
            return place
        try:
            design = _conformed(query, self.pool[0])
        except (TypeError, ValueError, OverflowError) as error:
            like = spelled(self.pool[0])
            raise ValueError(
                f"{quoted(query)} is not a query: {error}; give a design like {quoted(like)}"
            ) from None
        place = self._place(design)
        if place is None and isinstance(design, str):
            alike = [
                i
                for i, listed in enumerate(self.given)
                if isinstance(listed, str) and key(listed) == key(design)
            ]
            place = alike[0] if len(alike) == 1 else None
        return Unlisted(spelled(design, Vector)) if place is None else place

    def namesake(self, saved: Any) -> Any:
        """The one listed design that agrees with a ``saved`` one in the parts that both have; or else that as it is."""
        if not (isinstance(saved, dict) and self.given and is_mapping(first := self.given[0])):
            return saved
        shared = [part for part in saved if part in first]
        if len(shared) in (0, max(len(saved), len(first))):
            return saved
        wanted = _text([saved[part] for part in shared])
        alike = [design for design in self.given if _text([design.get(part) for part in shared]) == wanted]
        return alike[0] if len(alike) == 1 else saved

    def at(self, query: int | Unlisted) -> Any:
        """A design as the model takes it."""
        return _conformed(query.name, self.pool[0]) if isinstance(query, Unlisted) else self.given[query]

    @cached_property
    def _as_saved(self) -> dict[str | None, int]:
        """The places of the designs by their JSON, which does not give back a NaN or a date as it was."""
        return {text: place for place, design in enumerate(self.given) if (text := _text(design))}

    def _place(self, design: Any) -> int | None:
        try:
            return self._places.get(plain(spelled(design)))
        except TypeError:  # It cannot be hashed.
            return None

    def _pricing(self, cost: Any) -> Callable[..., Any]:
        """The ``cost`` argument as a function of the design, which can be pickled if the argument can."""
        if callable(cost):
            return cost
        if isinstance(cost, str):
            if not is_mapping(self.pool[0]) or cost not in self.pool[0]:
                raise ValueError(f"cost names {quoted(cost)}, which is no column of the designs; name one")
            return itemgetter(cost)
        if isinstance(cost, Mapping):
            by_place = {self._place(design): price for design, price in cost.items()}
            cost = [by_place.get(place) for place in range(len(self.given))] if None not in by_place else None
        if not self.given or np.shape(cost) != (len(self.given),):
            raise ValueError(
                "cost must be a function of the design, the name of a column, or a number for each listed design"
            )
        return _PriceList(dict(zip(self._places, list(cost), strict=True)))


class _PriceList(dict):
    def __call__(self, design: Any) -> Any:
        if (name := plain(spelled(design))) not in self:
            raise ValueError(
                f"the list of costs has none for {quoted(spelled(design))}; give cost as a function"
            )
        return self[name]


def _text(design: Any) -> str | None:
    try:
        return json.dumps(as_json(spelled(design)), sort_keys=True)
    except TypeError:
        return None


def _listed(designs: Any) -> list[Any]:
    if hasattr(designs, "columns") and hasattr(designs, "to_dict"):
        if not designs.columns.is_unique:
            raise ValueError("two columns of the designs share a name; give each its own")
        designs = designs.to_dict("records")
    if isinstance(designs, Mapping) and all(np.ndim(values) for values in designs.values()) and designs:
        raise ValueError(
            "designs is one mapping of lists; give a list of mappings or a DataFrame, with one for each design, "
            "or map each name to a NumPyro distribution"
        )
    if not isinstance(designs, Iterable):
        raise ValueError(
            f"designs must be a list, a DataFrame or a NumPyro distribution, not {quoted(designs)}"
        )
    listed = list(
        itertools.islice(np.asarray(designs) if isinstance(designs, jax.Array) else designs, MAX_DESIGNS + 1)
    )
    if len(listed) > MAX_DESIGNS:
        raise ValueError(
            f"there are more than {MAX_DESIGNS:,} designs; give their space as a NumPyro distribution"
        )
    return [dict(design.items()) if is_mapping(design) else design for design in listed]


def _conformed(value: Any, like: Any) -> Any:
    """``value`` in the containers of ``like``, or an error that says how they differ."""
    if is_mapping(like):
        if not is_mapping(value) and not isinstance(value, tuple):
            raise TypeError("it is no mapping")
        given = dict(value.items() if is_mapping(value) else value)
        if set(given) != set(like):
            raise ValueError(f"it must have just the keys {listing(list(like))}")
        return {name: _conformed(given[name], part) for name, part in like.items()}
    if isinstance(like, list | tuple):
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise TypeError("it is no sequence")
        parts = [
            _conformed(part, like[min(i, len(like) - 1)] if like else part) for i, part in enumerate(value)
        ]
        return type(like)(*parts) if hasattr(type(like), "_fields") else type(like)(parts)
    is_gap = isinstance(like, float) and like != like
    if not is_numeric(like) or (is_gap and isinstance(value, str)):
        if isinstance(like, str) and not isinstance(value, str):
            raise TypeError("it is no text")
        hash(value)
        return value
    array, dtype = np.array(np.nan if value is None else value), np.asarray(like).dtype
    if array.dtype.kind not in "biuf" or array.ndim != np.ndim(like):
        raise ValueError(f"it must hold {'an array of numbers' if np.ndim(like) else 'a number'}")
    if not np.isfinite(array).all() and np.isfinite(like).all():
        raise ValueError("it is not finite")
    with np.errstate(invalid="ignore", over="ignore"):
        cast = array.astype(dtype)
    # A float32 design, typed as it is printed, is that design.
    same = dtype.kind == "f" or (cast == array).all()
    return (cast if same else array)[()]


def is_numeric(leaf: Any) -> bool:
    """Whether it is a number, or an array of them."""
    return isinstance(leaf, int | float) or getattr(getattr(leaf, "dtype", None), "kind", "O") in "biuf"
