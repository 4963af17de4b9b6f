"""The part of a space of designs that may be asked. A rule tells only of one design at a time, so it is probed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, product
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._experiments.choice.breeding import Breeder
from bayes_gbs._experiments.designs import Designs
from bayes_gbs._experiments.spelling import Vector, spelled

#: Besides the space's own draws, so many of the latest designs are tried, and so many near its origin.
_KNOWN, _SHRUNK = 32, 512
_RECOMBINED = 4
#: Of each set of designs, so many are moved to the edge of the region, each by halving its way this often.
_MOST_MOVED, _HALVINGS = 16, 9


class Region:
    """``known`` has the pending designs and then the told ones, latest first. ``offered`` is any list to keep to."""

    def __init__(
        self,
        designs: Designs,
        is_open: Callable[[Unlisted], bool],
        known: Sequence[Unlisted],
        offered: Sequence[Unlisted] | None,
    ) -> None:
        self._designs, self._is_open = designs, is_open
        self.is_listed = offered is not None
        self._pool = designs.pool if offered is None else [designs.at(query) for query in offered]
        # A rule may leave only single points, as when a cohort must share the dose of its first member.
        recent = map(designs.at, islice(dict.fromkeys(known), _KNOWN) if offered is None else ())
        self._known = [design for design in recent if self._breeder.allows(design)]

    @property
    def _breeder(self) -> Breeder:
        return self._designs.derived(Breeder)

    def __contains__(self, design: Any) -> bool:
        return self._is_open(Unlisted(spelled(design, Vector)))

    @cached_property
    def is_empty(self) -> bool:
        return not self.starts(1, np.random.default_rng(0))

    def starts(self, count: int, rng: np.random.Generator) -> list[Any]:
        """Up to ``count`` open designs from which to climb. Whatever ``rng``, there is one unless it `is_empty`."""
        return list(islice(filter(self.__contains__, chain(self._known, self._probes(rng))), count))

    def draw(self, rng: np.random.Generator) -> Any:
        """An open design, drawn as the space draws them if any of its draws is open."""
        return next(filter(self.__contains__, chain(self._probes(rng), self._known)))

    def repaired(self, designs: Sequence[Any], anchors: Sequence[Any], rng: np.random.Generator) -> list[Any]:
        """The open ones among some designs, and the first few others moved to the edge, where the best often lies.

        Each moves towards one of the open ``anchors``, drawn at random, and so the search can slide along that edge.
        """
        repaired, n_moved = [], 0
        for design in designs:
            if design in self:
                repaired.append(design)
            elif (n_moved := n_moved + 1) <= _MOST_MOVED:
                repaired.append(self._edge(design, anchors[int(rng.integers(len(anchors)))]))
        return repaired

    def _edge(self, outside: Any, inside: Any) -> Any:
        """The last open design on the way from one that is open to one that is not, by bisection."""
        for _ in range(_HALVINGS):
            middle = self._breeder.midway(inside, outside)
            inside, outside = (middle, outside) if middle in self else (inside, middle)
        return inside

    def _probes(self, rng: np.random.Generator) -> Iterator[Any]:
        """The draws in a random order, and then where they rarely fall: beside known ones, at corners, near 0."""
        yield from (self._pool[place] for place in rng.permutation(len(self._pool)))
        if not self.is_listed:
            yield from self._recombined()
            yield from self._breeder.corners()
            yield from self._breeder.shrunk(self._pool[:_SHRUNK], np.random.default_rng(0))

    def _recombined(self) -> Iterator[Any]:
        """In a space of mappings, the latest designs with one part drawn afresh, and with only one part kept."""
        names = self._designs.space if isinstance(self._designs.space, dict) else ()
        for known, name, drawn in product(self._known[:_RECOMBINED], names, self._pool[:_KNOWN]):
            yield from (known | {name: drawn[name]}, drawn | {name: known[name]})
