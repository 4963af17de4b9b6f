"""The space in which particles move: real numbers without constraints, and whole numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers

from bayes_gbs._experiments.charts import chart_of, log_spike_weight
from bayes_gbs._experiments.handlers import Site, unmasked
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.rows import inside
from bayes_gbs._experiments.runs import Values, never_nan, rows_of
from bayes_gbs._experiments.smoothing import smoothed
from bayes_gbs._experiments.sources import Sources
from bayes_gbs._inference.domain import Points
from bayes_gbs._math.information import Array
from bayes_gbs._support.keys import as_key, keys, seed_key
from bayes_gbs._support.text import listing, quoted

MAX_DIMENSIONS = 1000
#: Where the particles of a flat prior start. The tempering takes them on from there.
_DEGREES, _SCALE = 2.0, 3.0


class Located(NamedTuple):
    """The latents at a position, and the log density there of the prior and of the first draws."""

    values: Values
    log_prior: Array
    log_reference: Array


class Coordinates:
    """A continuous site is a function of reals, by its chart, and a site on a grid is its place there.

    Attributes
    ----------
    layout
        For each site: its part of a `Points`, its columns there, and their shape.
    """

    @jax.enable_x64(True)
    def __init__(self, program: Program, sources: Sources) -> None:
        self.program, self.sources = program, sources
        self._evidence = self._new_evidence()
        if discrete := [name for name in sources.drawn if name in program.discrete]:
            raise ValueError(
                f"particles cannot smooth the draws of the discrete {listing(discrete)}; give a prior= instead"
            )
        try:
            free = jax.eval_shape(self._unconstrained, program.latents, seed_key(0))
        except NotImplementedError as error:
            raise ValueError(
                f"NumPyro cannot free a site of its constraint ({error}); give it a grid"
            ) from error
        self.layout: dict[str, tuple[int, slice, tuple[int, ...]]] = {}
        self.sizes = [0, 0]
        for name in program.latents:
            part = int(name in program.discrete or name in sources.grid)
            shape = () if name in sources.grid else free[name].shape
            self.layout[name] = part, slice(self.sizes[part], self.sizes[part] + math.prod(shape)), shape
            self.sizes[part] += math.prod(shape)
        if sum(self.sizes) > MAX_DIMENSIONS:
            raise ValueError(
                f"the model has {sum(self.sizes):,} unknown numbers, "
                f"and particles carry at most {MAX_DIMENSIONS:,}; use fewer"
            )
        self._flat = [name for name in sources.left(program) if name in program.outline.flat]
        self._smoothed = self._smooth() if sources.drawn else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("locate", "_draw")}

    @cached_property
    def locate(self) -> Callable[[Points], Located]:
        return jax.jit(jax.vmap(self._locate))

    def draw(self, count: int, rng: np.random.Generator) -> Points:
        """Draws from the reference, which is the prior unless that has evidence, scales, grids or flat sites."""
        given: Values = {
            name: rng.integers(len(grid), size=count) for name, grid in self.sources.grid.items()
        }
        given |= {
            name: _SCALE * rng.standard_t(_DEGREES, (count, *self.layout[name][2])) for name in self._flat
        }
        position = self._draw(keys(rng, count), given)
        self._check_proper(position)
        return position

    @cached_property
    def ranges(self) -> np.ndarray:
        """The least and the greatest of each whole coordinate, where those are known and finite."""
        ranges = np.empty((2, self.sizes[1]))
        for name, (part, columns, _) in self.layout.items():
            if part:
                grid = self.sources.grid.get(name)
                ranges[:, columns] = np.reshape(
                    self.program.ends[name] if grid is None else (0, len(grid) - 1), (2, 1)
                )
        return ranges

    @cached_property
    def steady(self) -> np.ndarray:
        """The whole coordinates whose range depends on no other."""
        steady = np.zeros(self.sizes[1], bool)
        for name, (part, columns, _) in self.layout.items():
            steady[columns] |= bool(part) and (name in self.sources.grid or name not in self.program.shifting)
        return steady

    @cached_property
    def _draw(self) -> Callable[..., Points]:
        def one(key: Array, given: Values) -> Points:
            key, other = jax.random.split(as_key(key))
            if self._smoothed is not None:
                ends = np.cumsum([math.prod(self.layout[name][2]) for name in self.sources.drawn])
                parts = zip(
                    self.sources.drawn, jnp.split(self._smoothed.sample(other), ends[:-1]), strict=True
                )
                given = given | {name: part.reshape(self.layout[name][2]) for name, part in parts}
            model = handlers.substitute(
                self.program.model, substitute_fn=lambda site: self.value(given, site)
            )
            trace = handlers.trace(handlers.seed(model, key)).get_trace(self.program.designs.pool[0])
            free = self._unconstrained({name: trace[name]["value"] for name in self.layout}, other) | given
            real, whole = (
                jnp.concatenate(
                    [
                        jnp.zeros(0),
                        *(jnp.ravel(free[name]) for name in self.layout if self.layout[name][0] == part),
                    ]
                )
                for part in (0, 1)
            )
            return Points(real, whole.astype(int))

        return jax.jit(jax.vmap(one))

    def by_site(self, point: Points) -> Values:
        """The coordinates of one particle."""
        return {
            name: point[part][columns].reshape(shape) for name, (part, columns, shape) in self.layout.items()
        }

    def value(self, free: Values, site: Site) -> Array:
        """For ``handlers.substitute``: the value of a site whose coordinates are in ``free``, or else None."""
        if site["type"] != "sample" or (name := site["name"]) not in free:
            return None
        if name in self.sources.grid:
            return jnp.asarray(inside(self.sources.grid[name], self.program.ends[name][None]))[free[name]]
        if name in self.program.discrete:
            return free[name].astype(self.program.latents[name].dtype)
        return chart_of(site["fn"]).value(free[name])

    def _unconstrained(self, values: Values, key: Array) -> Values:
        names = [name for name in self.program.continuous if name not in self.sources.grid]
        return values | self.program.unconstrained(values, names, key)

    def _locate(self, position: Points) -> Located:
        program, sources = self.program, self.sources
        free = self.by_site(position)
        model = handlers.substitute(program.model, substitute_fn=lambda site: self.value(free, site))
        densities, trace = program.run(program.designs.pool[0], program.answers, {}, model)
        values = {name: trace[name]["value"] for name in self.layout}
        log_prior = log_reference = jnp.zeros(())
        if self._smoothed is not None:
            log_prior = log_reference = self._smoothed.log_prob(
                jnp.concatenate([free[name].ravel() for name in sources.drawn])
            )
        for name, grid in sources.grid.items():
            on_spike = jnp.asarray(log_spike_weight(trace[name]["fn"], values[name]))
            mass = densities[name] + sources.log_spacing(program, name, free[name], on_spike)
            listed = jnp.where((free[name] >= 0) & (free[name] < len(grid)), 0, -jnp.inf)
            log_prior, log_reference = log_prior + mass + listed, log_reference + listed
        for name in sources.left(program):
            law, jacobian = trace[name]["fn"], 0
            if name not in program.discrete:
                jacobian = chart_of(law).log_jacobian(free[name], values[name])
            log_prior += densities[name] + jacobian
            if name in self._flat:
                log_reference += dist.StudentT(_DEGREES, 0, _SCALE).log_prob(free[name]).sum()
            else:
                log_reference += unmasked(law).log_prob(values[name]).sum() + jacobian
        log_prior += sum(densities[name] for name in self._evidence)
        return Located(
            values,
            *(
                jnp.where(log_density < jnp.inf, never_nan(log_density), -jnp.inf)
                for log_density in (log_prior, log_reference)
            ),
        )

    def _new_evidence(self) -> list[str]:
        """The sites of evidence that the draws do not already allow for."""
        program, drawn = self.program, list(self.sources.drawn)
        evidence, others = program.outline.evidence, [name for name in program.latents if name not in drawn]
        if not (drawn and evidence):
            return list(evidence)
        old = program.depending(drawn)
        if both := [name for name in evidence if name in old and name in program.depending(others)]:
            raise ValueError(
                f"{quoted(both[0])} bears on sites with draws and on others; give joint draws of them all"
            )
        return [name for name in evidence if name not in old]

    def _smooth(self) -> dist.Distribution:
        """A density through the given draws, in unconstrained coordinates."""
        drawn, n = self.sources.drawn, self.sources.n_draws
        values = rows_of(self.program.few, np.zeros(n, int)) | {
            name: draws.astype(float) for name, draws in drawn.items()
        }
        supports = self.program.inspect(values).supports
        for name in drawn:
            if (
                (values[name] < supports[name][:, 0] - 1e-6) | (values[name] > supports[name][:, 1] + 1e-6)
            ).any():
                raise ValueError(
                    f"some draws of {quoted(name)} lie outside its support; widen its prior in the model"
                )
        free = jax.jit(jax.vmap(self._unconstrained))(values, jax.random.split(seed_key(0), n))
        return smoothed(np.hstack([np.reshape(free[name], (n, -1)) for name in drawn]))

    def _check_proper(self, position: Points) -> None:
        """A flat prior is proper only if its support, a factor or some data make the density fall far away."""
        for name in self._flat:
            _, columns, _ = self.layout[name]
            far = 1e12 if np.isinf(self.program.ends[name]).all() else 30
            for end in (-far, far):
                moved = self.locate(position._replace(real=position.real.at[:, columns].set(end)))
                here, there = (np.asarray(located.log_prior) for located in (self.locate(position), moved))
                if there.max() > here.max() - 5:
                    raise ValueError(
                        f"the prior of {quoted(name)} is improper, so there is nothing to draw particles from; "
                        "give it a grid, or a proper one with prior="
                    )
