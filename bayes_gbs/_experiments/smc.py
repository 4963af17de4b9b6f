"""The particles of a user's model, before any answer and after each.

The history is summed in blocks of one size, so no function compiles again as it grows.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs._core.belief import Told
from bayes_gbs._experiments.answers import stacked
from bayes_gbs._experiments.batches import Form, mapped
from bayes_gbs._experiments.centring import changes
from bayes_gbs._experiments.coordinates import Coordinates
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, log_likelihoods
from bayes_gbs._inference.domain import Domain, Points
from bayes_gbs._inference.particles import Chains, Particles, tempered
from bayes_gbs._math.information import Array

_BLOCK = 8
#: `scouted` looks at this many draws for each particle.
_SCOUTS = 64


@jax.enable_x64(True)
def started(coordinates: Coordinates, count: int, rng: np.random.Generator) -> Particles:
    """Particles of the prior, which are tempered from the reference if that is another."""

    def evaluate(position: Points) -> Chains:
        values, log_prior, log_reference = coordinates.locate(position)
        return Chains(position, values, log_reference, _log_ratio(log_prior, log_reference))

    chains = evaluate(coordinates.draw(count, rng))
    return tempered(domain(coordinates), chains, Particles(*chains[:3], np.zeros(count)), evaluate, 0, rng)


@jax.enable_x64(True)
def updated(
    coordinates: Coordinates,
    particles: Particles,
    history: Sequence[Told],
    told: Told,
    rng: np.random.Generator,
) -> Particles:
    """The particles after one more answer than ``history``."""
    earlier, latest = (
        _LogLikelihood(coordinates.program, history, _BLOCK),
        _LogLikelihood(coordinates.program, [told], 1),
    )

    def evaluate(position: Points) -> Chains:
        values, log_prior, _ = coordinates.locate(position)
        return Chains(position, values, earlier.added(log_prior, values), latest.added(zeros, values))

    zeros = np.zeros(len(particles.log_weights))
    chains = Chains(*particles[:3], latest.added(zeros, particles.values))
    return tempered(domain(coordinates), chains, particles, evaluate, len(earlier.counts), rng)


def replayed(
    coordinates: Coordinates, count: int, history: Sequence[Told], rng: np.random.Generator
) -> Particles:
    """Fresh particles that have taken in the answers one by one."""
    particles = started(coordinates, count, rng)
    for place, told in enumerate(history):
        if (particles.log_weights > -np.inf).any():
            particles = updated(coordinates, particles, history[:place], told, rng)
    return particles


@jax.enable_x64(True)
def scouted(
    coordinates: Coordinates, count: int, history: Sequence[Told], rng: np.random.Generator
) -> Particles:
    """Particles that start where many draws of the prior fit best, and take in all the answers at once.

    They find a mode that is too narrow for a usual start, or that the first answers gave too little mass to keep.
    They are no fair sample.
    """
    answers = _LogLikelihood(coordinates.program, history, _BLOCK)

    def evaluate(position: Points) -> Chains:
        values, log_prior, log_reference = coordinates.locate(position)
        return Chains(
            position, values, log_reference, answers.added(_log_ratio(log_prior, log_reference), values)
        )

    best = jax.device_get(evaluate(coordinates.draw(count, rng)))
    for _ in range(_SCOUTS - 1):
        both = jax.tree.map(
            lambda *parts: np.concatenate(parts), best, evaluate(coordinates.draw(count, rng))
        )
        rows = rng.permutation(np.argsort(-both.new)[:count])
        best = jax.tree.map(lambda part, rows=rows: part[rows], both)
    particles = Particles(best.position, best.values, best.settled, np.zeros(count))
    return tempered(domain(coordinates), best, particles, evaluate, len(answers.counts), rng)


class _LogLikelihood:
    """The log likelihood of some answers. Equal answers to one design are evaluated once."""

    def __init__(self, program: Program, answers: Sequence[Told], size: int) -> None:
        self._program = program
        self.counts = Counter(answers)
        self._size = size

    def added(self, total: Array, values: Values) -> Array:
        """``total`` plus the log likelihood under each of the ``values``."""
        program = self._program
        add = program.compiled(_add, lambda: program.batcher.compiled(partial(_add, program)))
        for form, leaves, answers, counts in self._blocks:
            total = add(form, leaves, answers, counts, values, total)
        return total

    @cached_property
    def _blocks(self) -> list[tuple[Any, ...]]:
        if not self.counts:
            return []
        program = self._program
        queries, answers = zip(*self.counts, strict=True)
        per_design = stacked(program, answers), np.array(list(self.counts.values()), float)
        blocks = []
        for form, leaves, (values, counts), places in program.batcher.blocks(
            list(map(program.split, queries)), per_design, self._size
        ):
            counts[len(places) :] = 0
            blocks.append((form, *jax.device_put((leaves, values, counts))))
        return blocks


def _add(
    program: Program,
    form: Form,
    leaves: Sequence[Array],
    answers: Values,
    counts: Array,
    values: Values,
    total: Array,
) -> Array:
    by_design = mapped(partial(log_likelihoods, program), form, leaves, answers, values)
    return total + sum(jnp.where(counts[i] > 0, counts[i] * by_design[i], 0) for i in range(len(counts)))


def domain(coordinates: Coordinates) -> Domain:
    return Domain(
        coordinates.sizes, coordinates.layout, coordinates.ranges, coordinates.steady, changes(coordinates)
    )


@jax.jit
def _log_ratio(one: Array, other: Array) -> Array:
    return jnp.where(other > -jnp.inf, one - other, -jnp.inf)
