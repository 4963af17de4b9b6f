"""Finding the latents that are angles, whose estimates belong on a circle."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import numpyro.distributions as dist

from bayes_gbs._core.sample import Circle
from bayes_gbs._experiments.handlers import element_law, element_support
from bayes_gbs._experiments.runs import differ

if TYPE_CHECKING:
    from bayes_gbs._experiments.program import Program

_FULL_TURNS = 2 * math.pi, 360.0


def circles(program: Program) -> dict[str, Circle]:
    """The circle of each latent with a circular support, and of each that spans one turn and acts as an angle."""
    laws = program.laws(program.probes[0])
    found = {}
    for name in program.latents.keys() - program.outline.discrete - program.shifting:
        low, high = map(float, program.ends[name])
        spans_a_turn = any(math.isclose(high - low, turn, rel_tol=1e-4) for turn in _FULL_TURNS)
        if element_support(laws[name]) is dist.constraints.circular or (
            spans_a_turn and isinstance(element_law(laws[name]), dist.Uniform) and _is_periodic(program, name)
        ):
            found[name] = Circle(low, high - low)
    return found


def _is_periodic(program: Program, name: str) -> bool:
    """Whether a full turn of a site leaves the likelihood as it is, at each design that was probed."""
    turn = min(_FULL_TURNS, key=lambda turn: abs(turn - np.ptp(program.ends[name])))
    turned = program.few | {name: program.few[name] + turn}
    for split in map(program.batcher.split, program.probes):
        before, after = (program.inspect(values, split).log_densities for values in (program.few, turned))
        if any(differ(before[site], after[site], 1e-6) for site in program.answers):
            return False
    return True
