"""Making designs near others within a space, and measuring how far apart they are."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import jax
import numpy as np
from numpyro.distributions import Distribution

from bayes_gbs._experiments.designs import Designs
from bayes_gbs._experiments.handlers import element_support
from bayes_gbs._math.information import Array


def distances(designs: Designs, some: Sequence[Any], other: Any) -> np.ndarray:
    """The distance of each of some designs from another: the root mean square, in the space's own SDs."""
    breeder = designs.derived(Breeder)
    return np.sqrt(np.mean((breeder.standardised(some) - breeder.standardised([other])) ** 2, axis=1))


def in_space(designs: Designs, design: Any) -> bool:
    """Whether the designs are a space, whose search could have found this one."""
    return designs.space is not None and designs.derived(Breeder).allows(design)


class Breeder:
    """Makes designs near others, within the space."""

    def __init__(self, designs: Designs) -> None:
        laws = designs.space if isinstance(designs.space, dict) else {None: designs.space}
        self._parts = {
            name: _Part(law, np.array([_of(design, name) for design in designs.pool]))
            for name, law in laws.items()
        }
        self.dimensions = sum(part.pool[0].size for part in self._parts.values())
        #: Each continuous number that can change on its own, as its part's name and its place there.
        self.coordinates = [
            (name, place)
            for name, part in self._parts.items()
            if part.is_box
            for place in np.ndindex(part.pool.shape[1:])
        ]

    def shrunk(self, some: Sequence[Any], rng: np.random.Generator) -> list[Any]:
        """Designs moved towards their origin by factors of any size, since a dose or a time may lie at any scale."""
        return [
            self._changed(
                design, {name: part.shrunk(_of(design, name), rng) for name, part in self._parts.items()}
            )
            for design in some
        ]

    def along(
        self, design: Any, coordinate: tuple[Hashable, tuple[int, ...]], count: int, rng: np.random.Generator
    ) -> list[Any]:
        """Designs that differ from one in a single one of the `coordinates`."""
        name, place = coordinate
        return [
            self._changed(design, {name: value})
            for value in self._parts[name].along(_of(design, name), place, count, rng)
        ]

    def corners(self) -> list[Any]:
        """The designs with every number at the low end of its range, and at the high end, if they are in the space."""
        parts = self._parts.items()
        found = [self._changed({}, {name: part.end(side) for name, part in parts}) for side in (0, 1)]
        return [design for design in found if self.allows(design)]

    def midway(self, one: Any, other: Any) -> Any:
        """The design between two, or ``one`` in each part that has no value there."""
        parts = self._parts.items()
        return self._changed(
            one, {name: part.midway(_of(one, name), _of(other, name)) for name, part in parts}
        )

    def _changed(self, design: Any, parts: dict[Hashable, Any]) -> Any:
        return parts[None] if None in parts else design | parts

    def allows(self, design: Any) -> bool:
        return all(part.allows(_of(design, name)) for name, part in self._parts.items())

    def standardised(self, some: Sequence[Any]) -> np.ndarray:
        """The designs as rows of numbers, in the space's own SDs."""
        parts = (
            np.array([_of(design, name) for design in some]) / np.where(part.scale > 0, part.scale, 1)
            for name, part in self._parts.items()
        )
        return np.hstack([part.reshape(len(some), -1) for part in parts])

    def __call__(self, parents: Sequence[Any], reach: float, rng: np.random.Generator) -> list[Any]:
        """A child of each parent, about ``reach`` SDs away in some of its parts."""
        if None in self._parts:
            return list(self._parts[None].near(np.array(parents), reach, rng))
        changed = rng.random((len(self._parts), len(parents))) < 0.6
        columns = []
        for (name, part), is_changed in zip(self._parts.items(), changed, strict=True):
            values = np.array([parent[name] for parent in parents])
            values[is_changed] = part.near(values, reach, rng)[is_changed]
            columns.append(values)
        return [dict(zip(self._parts, row, strict=True)) for row in zip(*columns, strict=True)]


def _of(design: Any, name: Hashable) -> Any:
    """One part of a design; the name None stands for the whole."""
    return design if name is None else design[name]


class _Part:
    """One distribution. Where its support has no end, the search goes as far as its draws do."""

    def __init__(self, law: Distribution, pool: np.ndarray) -> None:
        self._law = law
        self.pool = pool
        support = element_support(law)
        self.is_box = support.event_dim == 0 and not support.is_discrete
        ends = (np.asarray(getattr(support, end, np.inf)) for end in ("lower_bound", "upper_bound"))
        drawn = pool.min(axis=0), pool.max(axis=0)
        self._ends = [
            np.where(np.isfinite(end) & self._inside(np.nan_to_num(end) + 0 * extreme), end, extreme)
            for end, extreme in zip(ends, drawn, strict=True)
        ]
        self.scale = pool.std(axis=0)
        self._origin = np.clip(0, *self._ends)

    def end(self, side: int) -> Array:
        return np.asarray(self._ends[side], self.pool.dtype)[()]

    def midway(self, one: Array, other: Array) -> Array:
        middle = np.asarray((np.asarray(one, float) + other) / 2).astype(self.pool.dtype)[()]
        return middle if self.is_box or self.allows(middle) else one

    def shrunk(self, value: Array, rng: np.random.Generator) -> Array:
        if not self.is_box:
            return value
        return (self._origin + (value - self._origin) * 10 ** rng.uniform(-9, 0)).astype(self.pool.dtype)

    def along(self, value: Array, place: Any, count: int, rng: np.random.Generator) -> np.ndarray:
        """Copies of a value with one element at either end of its range, anywhere between, or near where it was."""
        low, high, origin = (
            np.broadcast_to(bound, np.shape(value))[place] for bound in (*self._ends, self._origin)
        )
        n_near, copies = count // 3, np.repeat(np.asarray(value)[None], count, axis=0)
        n_spread = count - n_near - 2
        spread = np.quantile(self.pool[:512, *place], (np.arange(n_spread) + rng.random()) / n_spread)
        factors = np.exp(rng.normal(size=n_near) * np.geomspace(0.03, 2, n_near))
        near = origin + (copies[0, *place] - origin) * factors
        copies[:, *place] = np.clip(np.r_[low, high, spread, near], low, high)
        return copies

    def allows(self, value: Array) -> bool:
        same = np.shape(value) == self.pool.shape[1:] and np.asarray(value).dtype == self.pool.dtype
        return same and bool(
            np.all((value >= self._ends[0]) & (value <= self._ends[1]) & self._inside(value))
        )

    def near(self, parents: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
        """A value in the support about ``reach`` SDs from each parent, or a fresh draw where that falls outside."""
        n = len(parents)
        others = self.pool[rng.integers(len(self.pool), size=len(parents))]
        sizes = (reach * 10 ** rng.uniform(-1, 0.5, n)).reshape(-1, *[1] * (parents.ndim - 1))
        if self._law.support.is_discrete:
            children = self._stepped(parents, sizes, rng)
        elif self.is_box:
            # Near the origin a step in proportion to the space is too long, so some go by their distance from it.
            relative = (rng.random(sizes.shape) < 0.3) & (parents != self._origin)
            scale = np.minimum(sizes * self.scale, np.where(relative, np.abs(parents - self._origin), np.inf))
            children = np.clip(parents + scale * rng.standard_normal(parents.shape), *self._ends)
        else:  # Between two points of a simplex, say, lies another.
            children = parents + np.minimum(sizes, 1) * (others - parents)
        inside = self._inside(children).reshape(n, -1).all(axis=1)
        others[inside] = children[inside]
        return others

    def _stepped(self, parents: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Change one element, or two, or exchange two."""
        flat, rows = parents.reshape(len(parents), -1).astype(float), np.arange(len(parents))
        low, high, scale = (
            np.broadcast_to(bound, parents.shape[1:]).ravel() for bound in (*self._ends, self.scale)
        )
        one, other = rng.integers(flat.shape[1], size=(2, len(rows)))
        kind = rng.integers(3, size=len(rows))
        for chosen, column in ((kind < 2, one), (kind == 1, other)):
            at = rows[chosen], column[chosen]
            step = np.ceil(sizes.ravel()[chosen] * scale[at[1]]) * rng.choice([-1, 1], chosen.sum())
            outside = (flat[at] + step < low[at[1]]) | (flat[at] + step > high[at[1]])
            flat[at] += np.where(outside, -step, step)
        swap = rows[kind == 2]
        unlike = (flat[swap] != flat[swap, one[swap], None]) * rng.random(flat[swap].shape)
        first, second = (swap, one[swap]), (swap, unlike.argmax(axis=1))
        flat[first], flat[second] = flat[second], flat[first]
        return flat.reshape(parents.shape).astype(parents.dtype)

    def _inside(self, values: Array) -> np.ndarray:
        with jax.enable_x64(True):
            return np.asarray(element_support(self._law)(values))
