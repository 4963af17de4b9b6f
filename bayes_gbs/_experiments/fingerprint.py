"""What notices that a saved search is resumed under another model, and tells that from other designs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._core.saved import changed_problem
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import first_row, imagined_steps, log_likelihoods, rows_of, simulate
from bayes_gbs._experiments.setup import Setup
from bayes_gbs._experiments.spelling import as_json, spelled
from bayes_gbs._experiments.stepping import KEY
from bayes_gbs._math.information import Array
from bayes_gbs._support.keys import as_key, keys
from bayes_gbs._support.packing import checksum, differences, digest
from bayes_gbs._support.text import counted

#: The parts that change with the designs, although the model is the same.
_OF_DESIGNS = {"designs", "cost", "prior", "likelihood", "state"}
#: A file has a checksum of the model at so many of the latest designs.
_WITNESSES = 64


def fingerprint(setup: Setup) -> dict[str, Any]:
    """Checksums of all that decides the posterior and the next design."""
    if None not in setup.checksums:
        setup.checksums[None] = _fingerprint(setup)
    return setup.checksums[None]


def _fingerprint(setup: Setup) -> dict[str, Any]:
    program, sources = setup.program, setup.sources
    designs = program.designs

    def densities(names: Iterable[str]) -> float:
        return _total(
            *(inspection.log_densities[name] for inspection in program.inspections for name in names)
        )

    splits = program.batcher.splits or [program.batcher.split(design) for design in designs.probes(256)]
    answers = {
        name: np.broadcast_to(like, (len(splits), *like.shape)) for name, like in program.answers.items()
    }
    everywhere = program.over(log_likelihoods, splits, answers, rows_of(program.few, slice(4)), 256)
    derived = program.with_derived(program.survey)
    return {
        "sites": digest([[name, like.shape] for name, like in (program.latents | program.answers).items()]),
        "targets": list(setup.targets),
        "derived": _total(*(derived[name] for name in setup.targets if name in program.derived)),
        "designs": digest([_written(design) for design in designs.given or designs.probes(4)]),
        "repeat": designs.repeat,
        "cost": None if designs.has_moving_cost else _total(designs.costs(designs.probes(64))),
        "prior": densities([*program.latents, *program.outline.evidence]) + _total(*_own_weights(setup)),
        "likelihood": densities(program.answers) + _total(everywhere),
        "grid": _total(*sources.grid.values()),
        "draws": _total(*sources.drawn.values()),
        "particles": None if setup.rows else setup.particles,
        "seed": None if setup.rows else setup.seed,
        **({} if program.stepped is None else {"state": _total(*_first_steps(program, program.probes[:4]))}),
        "listed": len(designs.given),
    }


def witnesses(setup: Setup, queries: Sequence[Any]) -> list[Any]:
    """The latest of some designs as JSON, each with its `_checksum_at`; none that JSON cannot hold."""
    found = []
    for query in list(dict.fromkeys(reversed(queries)))[:_WITNESSES]:
        design = setup.program.designs.at(query)
        if query not in setup.checksums:
            setup.checksums[query] = _checksum_at(setup, design)
        with suppress(TypeError):
            found.append([as_json(spelled(design)), setup.checksums[query]])
    return found


def edits_since(setup: Setup, then: dict[str, Any], witnessed: list[Any] | None) -> list[str]:
    """Phrases for how the designs differ from those of a saved fingerprint; a ValueError if the model does.

    Under other designs most of a fingerprint is another too, and what was ``witnessed`` decides.
    """
    now = fingerprint(setup)
    changed = [part for part in differences(now, {"listed": 0, "state": None} | then) if part != "listed"]
    if changed in ([], ["cost"]):
        return ["other costs"] if changed else []
    if "designs" in changed and _OF_DESIGNS.issuperset(changed) and _bears_out(setup, witnessed):
        sizes = [counted(n, "listed design") if n else "a space" for n in (now["listed"], then["listed"])]
        return ["other designs" if sizes[0] == sizes[1] else f"{sizes[0]}, where it had {sizes[1]}"]
    raise changed_problem(changed, can_reanalyse=True)


def _bears_out(setup: Setup, witnessed: list[Any] | None) -> bool:
    """Whether the model does as it did at the designs that were answered: those that are still listed, or else all."""
    designs, places = setup.program.designs, []
    for design, total in witnessed or ():
        with suppress(ValueError):
            places.append((designs.find(designs.namesake(design)), total))
    places = [(place, total) for place, total in places if not isinstance(place, Unlisted)] or places
    try:
        totals = [(_checksum_at(setup, designs.at(place)), total) for place, total in places]
    except (ValueError, LookupError, TypeError):
        # The model's own error, for a design that it no longer knows.
        return False
    return witnessed == [] or (bool(totals) and all(math.isclose(*pair, rel_tol=1e-9) for pair in totals))


@jax.enable_x64(True)
def _checksum_at(setup: Setup, design: Any) -> float:
    """A checksum of the model at one design, which owes nothing to the others."""
    program = setup.program
    split, key = program.batcher.split(design), keys(np.random.default_rng(0), 1, 1)
    answer = first_row(program.over(simulate, [split], key, rows_of(program.few, slice(1))), 2)
    densities = program.inspect(program.few, split, answer).log_densities
    steps = [] if program.stepped is None else _first_steps(program, [design] * 3)
    return _total(*(densities[name] for name in sorted(densities)), *steps, *_own_weights(setup))


def _own_weights(setup: Setup) -> list[Array]:
    return [] if setup.weights is None else [setup.weights]


def _total(*parts: Array) -> float:
    flat = np.concatenate([np.zeros(0), *(np.ravel(part) for part in parts)]).astype(float)
    return checksum(np.arcsinh(np.nan_to_num(flat, posinf=0, neginf=0)))


def _first_steps(program: Program, designs: Sequence[Any]) -> list[Array]:
    """The states and the moving sites of simulated steps at some designs, under a few draws."""
    assert program.stepped is not None
    values, found = rows_of(program.few, slice(4)), []
    with jax.enable_x64(True):
        values |= jax.vmap(program.stepped.first_state)(as_key(values[KEY]))
    for design in designs:
        step = first_row(program.over(imagined_steps, [program.batcher.split(design)], None, values))
        values |= step.state
        found += [*step.state.values(), *(step.sites[name] for name in program.moving)]
    return found


def _written(design: Any) -> Any:
    """A design as JSON, rounded to the digits on which any two machines agree; None if JSON cannot hold it."""

    def rounded(value: Any) -> Any:
        if isinstance(value, dict | list | tuple):
            return [rounded(part) for part in (value.items() if isinstance(value, dict) else value)]
        return f"{value:.9g}" if isinstance(value, float) else value

    try:
        return rounded(as_json(spelled(design)))
    except TypeError:
        return None
