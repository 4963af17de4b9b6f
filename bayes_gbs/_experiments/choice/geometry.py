"""The continuous latents of some particles as normal scores, and the latents a small step away along each."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from bayes_gbs._experiments.choice.futures import STEP
from bayes_gbs._experiments.choice.gaussianising import NormalScores
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, first_row, rows_of
from bayes_gbs._math.information import Array
from bayes_gbs._support.keys import seed_key

if TYPE_CHECKING:
    from bayes_gbs._experiments.belief import ModelBelief

#: With more continuous coordinates, the Fisher information is too dear, and sharp answers are scored too low.
MOST_COORDINATES = 100


class Geometry:
    """The normal scores of equally weighted ``values``, and steps along them. ``rng`` breaks the ties of ranks."""

    def __init__(self, belief: ModelBelief, values: Values, rng: np.random.Generator) -> None:
        self._belief, self._program, self._values, self._rng = belief, belief.program, values, rng

    @cached_property
    def normal(self) -> NormalScores | None:
        """The normal scores; None if there are no continuous coordinates, or too many."""
        columns = [free.reshape(len(free), -1) for free in self._free.values()]
        if not 0 < sum(part.shape[1] for part in columns) <= MOST_COORDINATES:
            return None
        return NormalScores.of(np.hstack(columns), self._rng)

    def nudged(self, count: int) -> Values:
        """The latents of the first particles, by particle, side and axis: a `STEP` down and up each normal score."""
        assert self.normal is not None
        steps = STEP * np.array([-1, 1])[:, None, None] * self.normal.directions(count)[:, None]
        origins = np.repeat(np.arange(count), 2 * steps.shape[2])
        ends = np.cumsum([free[0].size for free in self._free.values()])
        parts = np.split(steps.reshape(len(origins), -1), ends[:-1], axis=1)
        moved = {
            name: free[origins] + part.reshape(-1, *free.shape[1:])
            for (name, free), part in zip(self._free.items(), parts, strict=True)
        }
        program = self._program
        shared = (moved, rows_of(self._values, origins))
        nudged = self._belief.with_state(first_row(program.over(_constrained, [program.first], None, shared)))
        return {name: values.reshape(*steps.shape[:3], *values.shape[1:]) for name, values in nudged.items()}

    def gradients(self, nudged: Values, sites: tuple[str, ...]) -> np.ndarray:
        """The gradients of the elements of some sites, as particles by axes by elements."""
        shape = next(iter(nudged.values())).shape[:3]
        flat = {name: values.reshape(-1, *values.shape[3:]) for name, values in nudged.items()}
        found = self._program.with_derived(flat)
        elements = np.concatenate([found[site].reshape(*shape, -1).astype(float) for site in sites], axis=-1)
        return np.nan_to_num((elements[:, 1] - elements[:, 0]) / (2 * STEP))

    @cached_property
    def _free(self) -> Values:
        """The unconstrained coordinates."""
        program = self._program
        return first_row(program.over(_unconstrained, [program.first], None, self._values))


def _unconstrained(program: Program, _: Any, __: Any, values: Values) -> Values:
    def one(values: Values, key: Array) -> Values:
        try:
            return program.unconstrained(values, program.continuous, key)
        except NotImplementedError:  # A support without a chart, which only a grid or draws can hold.
            return {}

    return jax.vmap(one)(values, jax.random.split(seed_key(0), len(next(iter(values.values())))))


def _constrained(program: Program, _: Any, __: Any, shared: tuple[Values, Values]) -> Values:
    return jax.vmap(program.constrained)(*shared)
