"""Finding the sites that are angles, whose estimates belong on a circle."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import numpyro.distributions as dist

from bayes_gbs._core.sample import Circle
from bayes_gbs._experiments.handlers import element_law, element_support
from bayes_gbs._experiments.runs import Values, differ

if TYPE_CHECKING:
    from bayes_gbs._experiments.program import Program

_FULL_TURNS = 2 * math.pi, 360.0
_STEPS = 64


def circles(program: Program, derived: Values) -> dict[str, Circle]:
    """The circle of each site with a circular support, and of each that spans one turn and acts as an angle.

    ``derived`` has the deterministic sites over the program's survey.
    """
    laws = program.laws(program.probes[0])
    found = {}
    for name in program.latents.keys() - program.outline.discrete - program.shifting:
        low, high = map(float, program.ends[name])
        spans_a_turn = any(math.isclose(high - low, turn, rel_tol=1e-4) for turn in _FULL_TURNS)
        if element_support(laws[name]) is dist.constraints.circular or (
            spans_a_turn and isinstance(element_law(laws[name]), dist.Uniform) and _is_periodic(program, name)
        ):
            found[name] = Circle(low, high - low)
    return found | _derived_circles(program, derived, found)


def _derived_circles(program: Program, derived: Values, of_latents: dict[str, Circle]) -> dict[str, Circle]:
    """The circle of each deterministic site that spans one turn, and jumps by it where the latents move smoothly."""
    found = {}
    for name in set(program.derived) - program.discrete:
        values = derived[name][np.isfinite(derived[name])]
        for turn in _FULL_TURNS:
            if values.size and 0.98 * turn < np.ptp(values) < 1.0001 * turn:
                along = program.inspect(_paths(program, of_latents)).derived[name]
                if (np.abs(np.diff(along.reshape(-1, _STEPS, *along.shape[1:]), axis=1)) > 0.9 * turn).any():
                    found[name] = Circle(round(2 * values.min() / turn) * turn / 2, turn)
    return found


def _paths(program: Program, of_latents: dict[str, Circle]) -> Values:
    """Rows of the latents that go in `_STEPS` from each of a few draws to another; an angle goes the short way."""
    paths = {}
    for name, start in program.few.items():
        end, circle = np.roll(start, 1, axis=0), of_latents.get(name)
        if name not in program.continuous:
            path = np.stack([start] * _STEPS, axis=1)
        elif circle is None:
            path = np.linspace(start, end, _STEPS, axis=1)
        else:
            path = np.linspace(start, end + circle.shift(end, start), _STEPS, axis=1)
            path = circle.low + (path - circle.low) % circle.period
        paths[name] = path.reshape(-1, *start.shape[1:])
    return paths


def _is_periodic(program: Program, name: str) -> bool:
    """Whether a full turn of a site leaves the likelihood as it is, at each design that was probed."""
    turn = min(_FULL_TURNS, key=lambda turn: abs(turn - np.ptp(program.ends[name])))
    turned = program.few | {name: program.few[name] + turn}
    for split in map(program.batcher.split, program.probes):
        before, after = (program.inspect(values, split).log_densities for values in (program.few, turned))
        if any(differ(before[site], after[site], 1e-6) for site in program.answers):
            return False
    return True
