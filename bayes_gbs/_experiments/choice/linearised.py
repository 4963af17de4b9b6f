"""The worth of a long sequence of designs, were the posterior Gaussian: a quick score, from the Fisher information.

In normal scores the posterior has unit covariance. Along the path that each of some draws would take, every answer
adds its Fisher information to the precision, and the worth is the mean over those draws.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from bayes_gbs._core.planning import GENERATION
from bayes_gbs._core.sample import resampled
from bayes_gbs._experiments.batches import Traceable
from bayes_gbs._experiments.choice.courses import Course, Schedule, as_floats, before_any_step
from bayes_gbs._experiments.choice.futures import STEP
from bayes_gbs._experiments.choice.geometry import Geometry
from bayes_gbs._experiments.choice.goals import AllInformation, Remainder, Variance
from bayes_gbs._experiments.choice.objective import Objective
from bayes_gbs._experiments.handlers import Site, element_law
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Step, Values, first_row, rows_of
from bayes_gbs._math.cells import median_cells
from bayes_gbs._math.information import Array, drawn
from bayes_gbs._support.keys import keys

if TYPE_CHECKING:
    from bayes_gbs._experiments.belief import ModelBelief

#: How many draws follow a sequence, as a power of 2, and from how many the normal scores come.
_DEPTH, _CLOUD = 4, 256
_DRAWS = 2**_DEPTH
#: A step's Fisher information is shown by so many answers. A short sequence simulates each of its steps several times,
#: up to so many in all, since only a long one averages out their noise.
_ANSWERS, _ROUNDS = 2, 24
#: Gauss and Hermite's rule of three points, which is exact for the Fisher information of a normal answer.
_NODES, _WEIGHTS = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6


class Paths(NamedTuple):
    """By draw: its ``values`` and those a `STEP` along each axis, and the ``keys`` of its answers by step.

    Where the answers are few, ``options`` has them all.
    """

    values: Values
    keys: Array
    options: Values | None


class LinearisedScorer:
    """Scores any sequences on the same draws and random numbers. The latents must all be continuous."""

    def __init__(
        self, belief: ModelBelief, objective: Objective, course: Course, rng: np.random.Generator
    ) -> None:
        self._course = course
        self._worth = course.compiled(
            (objective.goal, objective.sites), lambda: partial(_worth, objective.goal, objective.sites)
        )
        cloud = rows_of(belief.values, resampled(belief.weights, _CLOUD, rng))
        # One draw from each of as many equal cells stands for the posterior better than random ones do.
        points = np.hstack([cloud[name].reshape(_CLOUD, -1) for name in belief.program.latents])
        firsts = np.unique(median_cells(points.argsort(axis=0).argsort(axis=0), _DEPTH), return_index=True)[1]
        cloud = rows_of(cloud, np.r_[firsts, np.delete(np.arange(_CLOUD), firsts)])
        nudged = Geometry(belief, cloud, rng).nudged(_DRAWS)
        values = {
            name: np.concatenate([cloud[name][:_DRAWS, None], part[:, 1]], 1) for name, part in nudged.items()
        }
        with jax.enable_x64(True):
            key_data = keys(rng, _DRAWS, max(course.length, _ROUNDS), _ANSWERS)
            self._paths = jax.device_put(Paths(values, key_data, belief.setup.first_options))

    def scores(self, splits: Sequence[Traceable]) -> np.ndarray:
        """The worth of each sequence; NaN where the model is undefined."""
        longest = max(np.count_nonzero(split.leaves[0] >= 0) for split in splits)
        return self._course.over(self._worth, splits, None, (self._paths, longest), GENERATION)


def _worth(
    goal: type,
    targets: tuple[str, ...],
    course: Course,
    design: Schedule,
    _: Any,
    shared: tuple[Paths, Array],
) -> Array:
    """For `Course.over`: the mean gain of a sequence over the paths; NaN if it is undefined on most."""
    paths, count = shared
    fisher, last = jax.vmap(partial(_followed, course, design, count, paths.options))(
        paths.values, paths.keys
    )
    if goal is AllInformation:
        gains = jnp.linalg.slogdet(jnp.eye(fisher.shape[1]) + fisher)[1] / 2
    else:
        elements = jnp.concatenate(
            [last.sites[name].reshape(*last.is_defined.shape, -1) for name in targets], 2
        )
        precisions, axes = jnp.linalg.eigh(fisher)
        gradients = axes.swapaxes(1, 2) @ (elements[:, 1:] - elements[:, :1]) / STEP
        rest = Remainder(jnp.ones_like(precisions), 1 / (1 + jnp.maximum(precisions, 0)), gradients)
        gains = (
            (gradients**2 - rest.root(rest.final) ** 2).sum(axis=(1, 2)) if goal is Variance else rest.gains()
        )
    is_defined = last.is_defined[:, 0]
    return jnp.where(is_defined.mean() > 0.5, jnp.where(is_defined, gains, 0).mean(), jnp.nan)


def _followed(
    course: Course, design: Schedule, count: Array, options: Values | None, values: Values, key_table: Array
) -> tuple[Array, Step]:
    """The Fisher information of the first ``count`` steps at one draw, and the last step under each of its values."""
    program = course.program
    is_simulated = options is None and not program.has_normal_answers
    repeats = jnp.maximum(_ROUNDS // count, 1) if is_simulated else 1

    def run(now: Values, key_data: Array, design: Any) -> tuple[Array, Step]:
        answers, weights, taken = _answers(program, design, first_row(now), options, key_data)
        of_answers = jax.vmap(partial(program.log_chance_by_element, design), (0, None))
        log_chances = jax.vmap(partial(of_answers, answers))(now)  # Values by answers by elements.
        scores = (log_chances[1:] - log_chances[0]) * jnp.sqrt(weights)[:, None] / STEP
        scores = jnp.where(jnp.isfinite(scores), scores, 0).reshape(len(scores), -1)
        later = jax.vmap(partial(program.step, design, taken))(now)
        return (scores[:, None] * scores).sum(axis=2), later._replace(sites=as_floats(program, later.sites))

    def body(number: Array, carried: tuple[Array, Step]) -> tuple[Array, Step]:
        total, last = carried
        step = jax.tree.map(lambda part: part[number // repeats], design)
        fisher, later = course.at(step, partial(run, values | last.state, key_table[number]))
        later = later._replace(is_defined=later.is_defined & last.is_defined)
        moves_on = (step.forms >= 0) & (number % repeats == repeats - 1)
        total += jnp.where(step.forms >= 0, fisher / repeats, 0)
        return total, jax.tree.map(partial(jnp.where, moves_on), later, last)

    start = jax.vmap(partial(before_any_step, program))(values)
    n_axes = len(start.is_defined) - 1
    return jax.lax.fori_loop(0, count * repeats, body, (jnp.zeros((n_axes, n_axes)), start))


def _answers(
    program: Program, design: Any, values: Values, options: Values | None, key_data: Array
) -> tuple[Values, Array, Values]:
    """Answers with the weights that average over their law under some values, and a random one by which to go on."""
    if options is not None:
        weights = jnp.exp(jax.vmap(partial(program.log_chance, design), (0, None))(options, values))
        return options, weights, rows_of(options, drawn(weights, key_data[0, 0] / 2.0**32))
    if not program.has_normal_answers:
        answers = jax.vmap(lambda key: program.simulated(design, key, values))(key_data)
        return answers, jnp.full(len(key_data), 1 / len(key_data)), first_row(answers)
    nodes = jax.vmap(partial(_at_node, program, design, values))(_NODES)
    return nodes, _WEIGHTS, program.simulated(design, key_data[0], values)


def _at_node(program: Program, design: Any, values: Values, node: Array) -> Values:
    """The normal answer whose every element lies ``node`` SDs from its mean."""

    def value(site: Site) -> Array:
        if site["type"] != "sample" or site["name"] not in program.answers:
            return None
        law = element_law(site["fn"])
        return jnp.broadcast_to(law.loc + node * law.scale, program.answers[site["name"]].shape)

    trace = program.run(design, {}, values, handlers.substitute(program.model, substitute_fn=value))[1]
    return {name: trace[name]["value"] for name in program.answers}
