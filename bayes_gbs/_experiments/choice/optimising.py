"""Finding the best of very many designs: score them roughly, climb if they form a space, and score the best well."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayes_gbs._experiments.choice.breeding import Breeder, distances
from bayes_gbs._experiments.choice.region import Region
from bayes_gbs._experiments.choice.scoring import BLOCK
from bayes_gbs._experiments.designs import Designs
from bayes_gbs._math.information import are_alike

#: From a list of designs to what each is worth.
Worth = Callable[[Sequence[Any]], np.ndarray]

#: The climb starts from this many designs, of which some lie at every scale down to a billionth of the space.
_FIRST, _AT_EVERY_SCALE = 3 * BLOCK, 24
_PARENTS, _CHILDREN, _FINALISTS = 8, BLOCK, 16
#: Coordinates are exchanged in designs that have at least so many, in this many sweeps, or so many tries in all.
_FEWEST_EXCHANGED, _SWEEPS, _MOST_EXCHANGES = 3, 3, 150


def finalists(candidates: Sequence[Any], rough: Worth) -> list[Any]:
    """The best `BLOCK` of the candidates, by their rough worth."""
    if len(candidates) <= BLOCK:
        return list(candidates)
    return [candidates[place] for place in np.argsort(-rough(candidates), kind="stable")[:BLOCK]]


def climbed(
    designs: Designs, region: Region | None, recent: Sequence[Any], rough: Worth, rng: np.random.Generator
) -> list[Any]:
    """The finalists of a space, or of a ``region`` of it.

    The ``recent`` designs start too, since the next best is often near them.
    """
    breeder = designs.derived(Breeder)
    recent = [design for design in recent if breeder.allows(design)]
    if region is None:
        drawn = [designs.pool[i] for i in rng.integers(len(designs.pool), size=_FIRST - len(recent))]
        found = [*recent, *breeder.shrunk(drawn[:_AT_EVERY_SCALE], rng), *drawn[_AT_EVERY_SCALE:]]
    else:
        found = region.starts(_FIRST - _AT_EVERY_SCALE, rng)
        found += filter(region.__contains__, breeder.shrunk(found[-_AT_EVERY_SCALE:], rng))
    worth, anchors = rough(found), found
    if are_alike(worth):
        return found[-1:]

    def within(candidates: list[Any]) -> list[Any]:
        return candidates if region is None else region.repaired(candidates, anchors, rng)

    # Once the search has closed in, its steps are as small as those between its last designs.
    finest = (
        min(np.median(distances(designs, recent[-9:-1], recent[-1])) or 1, 0.02) if len(recent) > 2 else 0.02
    )
    exchanges = len(breeder.coordinates) >= _FEWEST_EXCHANGED
    n_generations = 4 if exchanges else min(3 + breeder.dimensions // 2, 20)
    # A slanting edge stops coordinate exchange, and is followed only in small steps.
    reaches = np.geomspace(15 * finest, finest, n_generations * (1 if region is None else 3))
    for generation, reach in enumerate(reaches):
        parents = [found[place] for place in np.argsort(-worth, kind="stable")[:_PARENTS]]
        children = within(breeder(parents * (_CHILDREN // _PARENTS), reach, rng))
        if exchanges and generation == 1:
            children[:_SWEEPS] = _exchanged(breeder, within, parents[0], rough, rng)
        found, worth = found + children, np.append(worth, rough(children))
    # Rough scores are noisy, so the finalists should differ.
    order = np.argsort(-worth, kind="stable")
    points = breeder.standardised(found)
    chosen = list[int]()
    for place in order[: 2 * BLOCK]:
        if len(chosen) < _FINALISTS and all(np.abs(points[chosen] - points[place]).max(axis=1) > finest / 4):
            chosen.append(place)
    return [found[place] for place in chosen]


def _exchanged(
    breeder: Breeder,
    within: Callable[[list[Any]], list[Any]],
    design: Any,
    rough: Worth,
    rng: np.random.Generator,
) -> list[Any]:
    """Coordinate exchange: each in turn takes the best of many values. Returns the design after each sweep."""
    found, coordinates = [], breeder.coordinates
    for _ in range(_SWEEPS):
        for place in rng.permutation(len(coordinates))[: _MOST_EXCHANGES // _SWEEPS]:
            candidates = [design, *within(breeder.along(design, coordinates[place], BLOCK - 1, rng))]
            design = candidates[rough(candidates).argmax()]
        found.append(design)
    return found
