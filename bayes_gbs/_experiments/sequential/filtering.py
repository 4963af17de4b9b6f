"""A particle filter of the state for each of many values of the fixed latents, in JAX.

Where the latents and the history settle the state, each filter has one particle and is exact. The history is taken in
blocks of one size, so no function compiles again as it grows.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc.resampling import systematic

from bayes_gbs._core.belief import Told
from bayes_gbs._experiments.answers import name_of_answer, stacked
from bayes_gbs._experiments.batches import Form
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Step, Values, first_row
from bayes_gbs._experiments.stepping import KEY
from bayes_gbs._math.information import Array, log_sum
from bayes_gbs._support.keys import as_key, keys

_BLOCK = 16
#: Each particle draws its per-trial latents again, up to so often, until this share of a filter is effective.
_MOST_TRIES, _ENOUGH = 16, 1 / 8


class Filters(NamedTuple):
    """Every array is filters by particles.

    Attributes
    ----------
    before, state
        What the latest step was run with, and the state that it left.
    sites
        The moving sites of that step.
    log_weights
        Normalised within each filter, unless it is impossible.
    """

    before: Values
    state: Values
    sites: Values
    log_weights: Array

    @property
    def size(self) -> int:
        """The number of particles in each."""
        return self.log_weights.shape[1]

    def widened(self, size: int) -> Filters:
        """Exact filters, as ``size`` equal particles each."""
        wide = jax.tree.map(lambda part: np.repeat(part, size, axis=1), self)
        return wide._replace(log_weights=wide.log_weights - np.log(size))


@jax.enable_x64(True)
def started(program: Program, latents: Values, shape: tuple[int, int], rng: np.random.Generator) -> Filters:
    """The filters before any answer. Their moving sites are as the first design would leave them."""
    return first_row(program.over(_start, [program.first], None, (latents, keys(rng, *shape))))


class Timeline:
    """Some steps in their order, ready to be filtered. An answer of None moves the state, and weighs nothing."""

    def __init__(self, program: Program, steps: Sequence[Told]) -> None:
        self._program, self._steps = program, steps

    @jax.enable_x64(True)
    def filtered(self, latents: Values, filters: Filters, rng: np.random.Generator) -> tuple[Filters, Array]:
        """The filters after these steps, and each one's unbiased estimate of their likelihood, as a log."""
        program, total = self._program, np.zeros(len(filters.log_weights))
        run = program.compiled(_filter, lambda: program.batcher.compiled(partial(_filter, program)))
        for block in self._blocks:
            filters, total = run(*block, keys(rng, _BLOCK), latents, filters, total)
        return filters, total

    @cached_property
    def _blocks(self) -> list[tuple[Any, ...]]:
        program, blocks = self._program, []
        stand_in = name_of_answer(program, program.answers)
        steps = [(program.split(query), answer) for query, answer in self._steps]
        for form, group in groupby(steps, lambda step: step[0].form):
            alike = list(group)
            for start in range(0, len(alike), _BLOCK):
                real = alike[start : start + _BLOCK]
                splits, answers = zip(*real, *real[:1] * (_BLOCK - len(real)), strict=True)
                leaves = tuple(map(np.array, zip(*(split.leaves for split in splits), strict=True)))
                is_told = np.array([answer is not None for answer in answers])
                values = stacked(program, [stand_in if answer is None else answer for answer in answers])
                blocks.append((form, (leaves, values, is_told), len(real)))
        return blocks


def _start(program: Program, design: Any, _: Any, shared: tuple[Values, Array]) -> Filters:
    """For `Program.over`: `started`."""
    latents, key_data = shared

    def one(latents: Values, key: Array) -> tuple[Values, Values, Values]:
        assert program.stepped is not None
        state = program.stepped.first_state(as_key(key))
        before = state | {KEY: key[::-1]}
        return before, state, _moving(program, program.imagined(design, latents | before).sites)

    before, state, sites = jax.vmap(jax.vmap(one, (None, 0)))(latents, key_data)
    return Filters(before, state, sites, jnp.full(key_data.shape[:2], -np.log(key_data.shape[1])))


def _filter(
    program: Program,
    form: Form,
    block: Any,
    count: Array,
    key_data: Array,
    latents: Values,
    filters: Filters,
    total: Array,
) -> tuple[Filters, Array]:
    """The filters and their log likelihoods, after the first ``count`` steps of a block."""

    def step(place: Array, carried: tuple[Filters, Array]) -> tuple[Filters, Array]:
        leaves, answer, is_told = jax.tree.map(lambda part: part[place], block)
        propagate = partial(_propagated, program, form.rebuild(leaves), answer, is_told, latents)
        filters, total = carried
        if filters.size == 1:
            filters = propagate(filters.state, filters.before[KEY])
        else:
            filters = _sampled(propagate, filters, as_key(key_data[place]))
        gain = log_sum(filters.log_weights, axis=1)
        filters = filters._replace(log_weights=filters.log_weights - jnp.nan_to_num(gain, neginf=0)[:, None])
        return filters, total + gain

    return jax.lax.fori_loop(0, count, step, (filters, total))


def _propagated(
    program: Program,
    design: Any,
    answer: Values,
    is_told: Array,
    latents: Values,
    state: Values,
    key_data: Array,
) -> Filters:
    """Every particle after one step, weighted by that step's likelihood alone."""
    before = state | {KEY: key_data}

    def each(step: Any) -> Step:
        return jax.vmap(jax.vmap(lambda latents, before: step(latents | before), (None, 0)))(latents, before)

    told = partial(each, partial(program.step, design, answer))
    if program.remembers_answers and key_data.shape[1] > 1:
        later = jax.lax.cond(is_told, told, partial(each, partial(program.imagined, design)))
    else:
        later = told()
    log_weights = jnp.where(later.is_defined, jnp.where(is_told, later.log_likelihood, 0), -jnp.inf)
    return Filters(before, later.state, _moving(program, later.sites), log_weights)


def _sampled(propagate: Any, filters: Filters, key: Array) -> Filters:
    """A step of the bootstrap filter. The weights of each filter sum to its estimate of the answer's likelihood.

    An answer that is sharp beside the per-trial latents leaves few particles. Each then draws them again, and keeps
    one of its draws in proportion to their weights, with the mean of those.
    """
    shape = n_filters, size = filters.log_weights.shape
    for_parents, key = jax.random.split(key)
    weights = jnp.exp(jnp.maximum(filters.log_weights, -700))
    parents = jax.vmap(partial(systematic, num_samples=size))(
        jax.random.split(for_parents, n_filters), weights / weights.sum(axis=1, keepdims=True)
    )
    state = {
        name: jax.vmap(lambda part, rows: part[rows])(part, parents) for name, part in filters.state.items()
    }

    def is_short(carried: tuple[Array, Filters]) -> Array:
        n_tries, kept = carried
        return (n_tries < _MOST_TRIES) & ~(effective_particles(kept.log_weights) >= _ENOUGH * size)

    def try_again(carried: tuple[Array, Filters]) -> tuple[Array, Filters]:
        n_tries, kept = carried
        bits = jax.random.bits(jax.random.fold_in(key, n_tries), (*shape, 3), jnp.uint32)
        drawn = propagate(state, bits[..., :2])
        total = jnp.logaddexp(kept.log_weights, drawn.log_weights)
        stays = bits[..., 2] < 2.0**32 * jnp.exp(kept.log_weights - total)
        kept = jax.tree.map(
            lambda old, new: jnp.where(stays.reshape(*shape, *[1] * (old.ndim - 2)), old, new), kept, drawn
        )
        return n_tries + 1, kept._replace(log_weights=total)

    nothing = filters._replace(log_weights=jnp.full(shape, -jnp.inf))
    n_tries, kept = jax.lax.while_loop(is_short, try_again, (0, nothing))
    return kept._replace(log_weights=kept.log_weights - jnp.log(n_tries * size))


def effective_particles(log_weights: Array) -> Array:
    """The effective size of a filter, on average over the filters by their total weights. It is 0 if none has any."""
    xp = log_weights.__array_namespace__()
    weights = xp.exp(log_weights - xp.maximum(log_weights.max(), -1e300))
    totals = weights.sum(axis=1)
    sizes = totals**2 / xp.maximum((weights**2).sum(axis=1), 1e-300)
    return totals @ sizes / xp.maximum(totals.sum(), 1e-300)


def _moving(program: Program, sites: Values) -> Values:
    """The moving sites, each in one type whatever that of the design."""
    like = program.inspections[0].derived
    return {
        name: sites[name].astype(like[name].dtype if name in program.discrete else float)
        for name in program.moving
    }
