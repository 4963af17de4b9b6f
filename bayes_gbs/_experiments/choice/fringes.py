"""Finding designs whose likelihood has fringes finer than the particles can follow.

The answer to such a design tells as much as any, but splits every mode of the posterior into many. After a few there
are more modes than particles, and the true one is lost. Along a straight path a likelihood with one peak, however
narrow, has no valley, and a curved ridge gives one. So fringes show as paths between particles with two or more.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs._core.sample import moments, resampled
from bayes_gbs._experiments.batches import Traceable
from bayes_gbs._experiments.choice.scoring import BLOCK
from bayes_gbs._experiments.coordinates import Coordinates
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, rows_of, simulate
from bayes_gbs._inference.domain import Points
from bayes_gbs._math.information import Array
from bayes_gbs._support.keys import keys

#: Each path leads from a particle half of the way to another, and is looked at in so many places.
_PATHS, _PLACES = 128, 8
#: A design may have fringes on this share of the paths. Beyond it, each `_DECAY` more lowers its worth by a factor e.
_TOLERATED, _DECAY = 0.03, 0.015
#: This share of the weight goes by what a particle adds to the variance. Answers with fringes never rule out a small,
#: remote mode, so it has to be settled before the search goes finer, and designs are scored as if it were larger.
_REMOTE = 0.25
#: A valley is at least this deep, in the log likelihood.
_DEPTH = 0.05


class Fringes:
    """The paths of one choice. They start from particles drawn by ``weights``, which favour the remote ones."""

    @jax.enable_x64(True)
    def __init__(
        self, coordinates: Coordinates, position: Points, weights: np.ndarray, rng: np.random.Generator
    ) -> None:
        mean, sd = moments(position.real.T, weights[None])
        remoteness = weights * (((position.real - mean) / np.where(sd > 0, sd, 1)) ** 2).sum(axis=1)
        self.weights = (1 - _REMOTE) * weights + _REMOTE * (
            remoteness / remoteness.sum() if remoteness.any() else weights
        )
        rows, others = resampled(self.weights, _PATHS, rng), resampled(weights, _PATHS, rng)
        start, way = position.real[rows], position.real[others] - position.real[rows]
        real = np.concatenate([start + share * way for share in np.linspace(0, 0.5, _PLACES)])
        values = coordinates.locate(Points(real, np.tile(position.whole[rows], (_PLACES, 1)))).values
        self._program = coordinates.program
        self._paths = (values, jax.device_put(keys(rng, _PATHS)))

    def discounts(self, splits: Sequence[Traceable]) -> np.ndarray:
        """For each design, the factor by which its fringes lower its worth: 1 if it has few or none."""
        shares = self._program.over(_fringed, splits, None, self._paths, BLOCK if len(splits) > 1 else 1)
        return np.exp(-np.maximum(shares - _TOLERATED, 0) / _DECAY)


def _fringed(program: Program, design: Any, _: Any, paths: tuple[Values, Array]) -> Array:
    """The share of the paths along which the likelihood of an answer from the start has two valleys or more."""
    values = {name: array.reshape(_PLACES, _PATHS, *array.shape[1:]) for name, array in paths[0].items()}
    answers = simulate(program, design, paths[1], rows_of(values, 0))
    heights = jax.vmap(jax.vmap(partial(program.log_chance, design)), (None, 0))(answers, values)
    valleys = heights[1:-1] < jnp.minimum(heights[:-2], heights[2:]) - _DEPTH
    return jnp.mean(valleys.sum(axis=0) >= 2)
