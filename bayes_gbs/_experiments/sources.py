"""Where each latent site's values come from: a grid, draws, its finite support, or particles."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpyro.infer import Predictive

from bayes_gbs._experiments.charts import SpikeAndSlab, chart_of
from bayes_gbs._experiments.outline import check_latent
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import Array, namespace
from bayes_gbs._support.checks import seed_from, whole
from bayes_gbs._support.densities import spacing
from bayes_gbs._support.keys import seed_key
from bayes_gbs._support.text import listing, quoted

#: The elements of a discrete vector are enumerated if they have at most this many combinations.
_MOST_COMBINATIONS = 2**14


@dataclass(frozen=True)
class Sources:
    """``conditioned`` says that the draws were given, and so already allow for the model's own evidence."""

    grid: Values
    drawn: Values
    conditioned: bool

    @classmethod
    def of(cls, program: Program, grid: Any, draws: Any, seed: int | None) -> Sources:
        """The sources, from the arguments as a user writes them."""
        if not isinstance(grid, Mapping | None):
            raise ValueError(f"grid must map sites to their values, not be {quoted(grid)}")
        check_latent(list(grid or ()), list(program.latents))
        given = hasattr(draws, "keys") or hasattr(draws, "groups")
        drawn = (
            {} if draws is None else _given(program, draws) if given else _from_prior(program, draws, seed)
        )
        if both := [name for name in grid or () if name in drawn]:
            raise ValueError(f"{quoted(both[0])} is in both grid and draws; keep one")
        others = [name for name in program.latents if name not in drawn]
        if drawn and others and set(program.depending(others)) & set(drawn):
            raise ValueError(
                f"the prior of {listing([*drawn])} depends on {listing(others)}; give joint draws of them all"
            )
        return cls(
            {name: _axis(program, name, values) for name, values in (grid or {}).items()}, drawn, given
        )

    @property
    def n_draws(self) -> int:
        return len(next(iter(self.drawn.values()))) if self.drawn else 1

    def left(self, program: Program) -> list[str]:
        """The sites with neither a grid nor draws."""
        return [name for name in program.latents if name not in self.grid and name not in self.drawn]

    def enumerable(self, program: Program) -> bool:
        """Whether all the sites with neither a grid nor draws can be enumerated."""
        options, left = program.outline.options, self.left(program)
        if not all(name in options for name in left):
            return False
        sizes = {name: program.latents[name].size for name in left}
        return sum(
            size * math.log(len(options[name])) for name, size in sizes.items() if size > 1
        ) <= math.log(_MOST_COMBINATIONS)

    def log_spacing(self, program: Program, name: str, places: Array, log_spike_weight: Array) -> Array:
        """The log width of some ``places`` on a site's grid, which turns the log density there into a log mass."""
        values, xp = self.grid[name], namespace(log_spike_weight)
        is_line = name not in program.discrete and values.ndim == 1
        widths = xp.asarray(spacing(values) if is_line else np.ones(len(values)))[places]
        return xp.where(xp.isnan(log_spike_weight), xp.log(widths), log_spike_weight)


def _axis(program: Program, name: str, given: Any) -> np.ndarray:
    """The grid of a site, checked."""
    values, shape = np.asarray(given), program.latents[name].shape
    if values.dtype.kind not in "biuf" or values.shape[1:] != shape or not values.ndim or not values.size:
        raise ValueError(f"the grid of {quoted(name)} must list numbers of shape {shape}")
    if len(distinct(values.reshape(len(values), -1))[0]) < len(values) or not np.isfinite(values).all():
        raise ValueError(f"the grid of {quoted(name)} must hold distinct, finite values")
    if name not in program.discrete and len(values) > 1:
        _check_spike(program, name, values)
    return values if name in program.discrete or values.ndim > 1 or len(values) == 1 else values.astype(float)


@jax.enable_x64(True)
def _check_spike(program: Program, name: str, grid: np.ndarray) -> None:
    chart = chart_of(program.laws(program.probes[0])[name])
    if isinstance(chart, SpikeAndSlab) and not (grid.ndim == 1 and (grid == chart.spike).any()):
        raise ValueError(
            f"the prior of {quoted(name)} has a point mass, which its grid would lose; "
            "give a grid of single numbers that holds that very value, or use particles"
        )


def _from_prior(program: Program, draws: Any, seed: int | None) -> Values:
    count = whole("draws", draws, least=1, most=10**6)
    if program.outline.flat:
        raise ValueError(
            f"the prior of {listing(sorted(program.outline.flat))} cannot be drawn from; give a grid, or prior="
        )
    with jax.enable_x64(True):
        key = seed_key(np.random.default_rng(seed_from(seed)).integers(2**31))
        drawn = Predictive(program.model, num_samples=count, parallel=True)(key, program.designs.pool[0])
    return {name: np.asarray(drawn[name]) for name in program.latents}


def _given(program: Program, draws: Any) -> Values:
    """Draws by site, from a mapping, a DataFrame or ArviZ data."""
    posterior = draws["posterior"] if hasattr(draws, "groups") and "posterior" in draws else draws
    posterior = dict(posterior.items()) | _assembled(program, posterior)
    drawn = {}
    for name in (name for name in program.latents if name in posterior):
        values, shape = np.asarray(posterior[name]), program.latents[name].shape
        by_chain = getattr(posterior[name], "dims", ())[:2] == ("chain", "draw")
        drawn[name] = values = values.reshape(-1, *values.shape[2:]) if by_chain else values
        if values.dtype.kind not in "biuf" or values.shape[1:] != shape or not np.isfinite(values).all():
            raise ValueError(
                f"the draws of {quoted(name)} must be finite numbers of shape {shape}, a row each; "
                f"they have shape {values.shape}"
            )
    if len({values.shape[:1] for values in drawn.values()}) != 1 or not all(
        column.ndim and len(column) for column in drawn.values()
    ):
        raise ValueError(
            f"draws must give equally many values of latent sites, which are {listing([*program.latents])}"
        )
    others = [name for name in program.latents if name not in drawn]
    given = {str(name).partition("[")[0] for name in posterior}
    if ignored := [name for name in program.following(others) if name in given]:
        raise ValueError(
            f"{quoted(ignored[0])} is deterministic in this model, as after reparam, so its draws would be ignored; "
            f"give draws of {listing(others)} too, use the model without reparam, or leave it out of draws"
        )
    return drawn


def _assembled(program: Program, posterior: Any) -> Values:
    """The arrays whose elements have a column each, such as "w[0]"."""
    columns = {str(name).replace(" ", ""): column for name, column in posterior.items()}
    arrays = {}
    for site, like in program.latents.items():
        names = [f"{site}{list(place)}".replace(" ", "") for place in np.ndindex(like.shape)]
        if like.ndim and any(name in columns for name in names):
            if missing := [name for name in names if name not in columns]:
                raise ValueError(f"draws lacks {listing(missing)}; give every element of {quoted(site)}")
            arrays[site] = np.column_stack([columns[name] for name in names]).reshape(-1, *like.shape)
    return arrays
