"""Finding designs whose likelihood has fringes finer than the particles can follow.

The answer to such a design tells as much as any, but splits every mode of the posterior into many. After a few there
are more modes than particles, and the true one is lost. A likelihood with one peak, however narrow, is never lower
between two points than at both. So fringes show as *valleys* on short paths between the particles.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs._core.sample import resampled
from bayes_gbs._programs.batches import Traceable
from bayes_gbs._programs.coordinates import Coordinates, Points
from bayes_gbs._programs.program import Program
from bayes_gbs._programs.runs import Values, keys, rows_of, simulate
from bayes_gbs._programs.scoring import BLOCK

#: Each path leads from a particle half of the way to the nearest of a few others, which is mostly in the same mode.
_PATHS, _OTHERS = 128, 4
#: A design is in order with valleys on this share of the paths. Each as many again cost a factor of e.
_TOLERATED, _DECAY = 0.06, 0.03


class Fringes:
    """The paths of one choice."""

    @jax.enable_x64(True)
    def __init__(
        self, coordinates: Coordinates, position: Points, weights: np.ndarray, rng: np.random.Generator
    ) -> None:
        rows = resampled(weights, _PATHS * (1 + _OTHERS), rng).reshape(_PATHS, -1)
        start, scale = position.real[rows[:, 0]], position.real[rows.ravel()].std(axis=0)
        ways = position.real[rows[:, 1:]] - start[:, None]
        nearest = ((ways / np.where(scale > 0, scale, 1)) ** 2).sum(axis=2).argmin(axis=1)
        real = np.concatenate([start + share * ways[np.arange(_PATHS), nearest] for share in (0, 0.25, 0.5)])
        values = coordinates.locate(Points(real, np.tile(position.whole[rows[:, 0]], (3, 1)))).values
        self._program, self._paths = coordinates.program, (values, jax.device_put(keys(rng, _PATHS)))

    def discounts(self, splits: Sequence[Traceable]) -> np.ndarray:
        """For each design, the factor by which its fringes lower its worth: 1 if it has few or none."""
        shares = self._program.over(_valleys, splits, None, self._paths, BLOCK)
        return np.exp(-np.maximum(shares - _TOLERATED, 0) / _DECAY)


def _valleys(program: Program, design: Any, _: Any, paths: tuple[Values, Any]) -> Any:
    """The share of the paths on which the answer of the start is least likely in the middle."""
    values = {name: own.reshape(3, _PATHS, *own.shape[1:]) for name, own in paths[0].items()}
    answers = simulate(program, design, paths[1], rows_of(values, 0))
    start, middle, end = jax.vmap(jax.vmap(partial(program.log_chance, design)), (None, 0))(answers, values)
    return jnp.mean(middle < jnp.minimum(start, end) - 0.05)
