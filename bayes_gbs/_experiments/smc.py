"""Sequential Monte Carlo: take in each answer by degrees, resampling and moving the particles between those.

After Chopin's iterated batch importance sampling, with the adaptive tempering of Jasra, Stephens, Doucet and
Tsagaris. The history is summed in blocks of one size, so no function compiles again as it grows.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc.ess import log_ess
from blackjax.smc.resampling import systematic
from blackjax.smc.solver import dichotomy

from bayes_gbs._core.belief import Told
from bayes_gbs._core.sample import effective_size
from bayes_gbs._experiments.answers import stacked
from bayes_gbs._experiments.batches import Form, mapped
from bayes_gbs._experiments.centring import changes
from bayes_gbs._experiments.coordinates import Coordinates, Points
from bayes_gbs._experiments.moves import Proposal, Proposer
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, as_key, keys, log_likelihoods
from bayes_gbs._math.information import normalised

#: The particles are resampled when their effective number would fall below this share of them.
LEAST_SHARE = 0.4
_MOST_STAGES, _MOST_SWEEPS, _BLOCK = 200, 200, 8
#: The share of its moves that the autoregressive proposal is tuned to have accepted.
_ACCEPTANCE = 0.3
#: Where this share of fresh draws is accepted, no other move is needed.
_AS_GOOD_AS_FRESH = 0.8
#: The moves go on until no coordinate has more than this correlation with where it was.
_MIXED = 0.4
#: A history longer than this gets fewer moves in proportion, since each of its answers changes the posterior less.
_LONG = 200
#: `scouted` looks at this many draws for each particle.
_SCOUTS = 64


class Walkers(NamedTuple):
    """Each particle, with the log density that is ``settled`` and that which is being taken in."""

    position: Points
    values: Values
    settled: Any
    new: Any


class Swarm(NamedTuple):
    """Weighted particles.

    Attributes
    ----------
    log_density
        Of the posterior at each, unnormalised.
    steps
        What the autoregressive move was last tuned to, in the usual coordinates and in those of `centring`.
    crowding
        Roughly how many particles are worth one, since they descend from it and have not moved away.
    """

    position: Points
    values: Values
    log_density: Any
    log_weights: np.ndarray
    steps: tuple[float, ...] = (1.0, 1.0)
    crowding: float = 1.0


Evaluate = Callable[[Points], Walkers]


@jax.enable_x64(True)
def started(coordinates: Coordinates, count: int, rng: np.random.Generator) -> Swarm:
    """Particles of the prior, which are tempered from the reference if that is another."""

    def evaluate(position: Points) -> Walkers:
        values, log_prior, log_reference = coordinates.locate(position)
        return Walkers(position, values, log_reference, _less(log_prior, log_reference))

    walkers = evaluate(coordinates.draw(count, rng))
    return _tempered(coordinates, walkers, Swarm(*walkers[:3], np.zeros(count)), evaluate, 0, rng)


@jax.enable_x64(True)
def updated(
    coordinates: Coordinates, swarm: Swarm, history: Sequence[Told], told: Told, rng: np.random.Generator
) -> Swarm:
    """The particles after one more answer than ``history``."""
    earlier, latest = _Summed(coordinates.program, history, _BLOCK), _Summed(coordinates.program, [told], 1)

    def evaluate(position: Points) -> Walkers:
        values, log_prior, _ = coordinates.locate(position)
        return Walkers(position, values, earlier.added(log_prior, values), latest.added(zeros, values))

    zeros = np.zeros(len(swarm.log_weights))
    walkers = Walkers(*swarm[:3], latest.added(zeros, swarm.values))
    return _tempered(coordinates, walkers, swarm, evaluate, len(earlier.counts), rng)


def replayed(
    coordinates: Coordinates, count: int, history: Sequence[Told], rng: np.random.Generator
) -> Swarm:
    """Fresh particles that have taken in the answers one by one."""
    swarm = started(coordinates, count, rng)
    for place, told in enumerate(history):
        if (swarm.log_weights > -np.inf).any():
            swarm = updated(coordinates, swarm, history[:place], told, rng)
    return swarm


@jax.enable_x64(True)
def scouted(coordinates: Coordinates, count: int, history: Sequence[Told], rng: np.random.Generator) -> Swarm:
    """Particles that start where many draws of the prior fit best, and take in all the answers at once.

    They find a mode that is too narrow for a usual start, or that the first answers gave too little mass to keep.
    They are no fair sample.
    """
    answers = _Summed(coordinates.program, history, _BLOCK)

    def evaluate(position: Points) -> Walkers:
        values, log_prior, log_reference = coordinates.locate(position)
        return Walkers(
            position, values, log_reference, answers.added(_less(log_prior, log_reference), values)
        )

    best = jax.device_get(evaluate(coordinates.draw(count, rng)))
    for _ in range(_SCOUTS - 1):
        both = jax.tree.map(
            lambda *parts: np.concatenate(parts), best, evaluate(coordinates.draw(count, rng))
        )
        rows = rng.permutation(np.argsort(-both.new)[:count])
        best = jax.tree.map(lambda part, rows=rows: part[rows], both)
    swarm = Swarm(best.position, best.values, best.settled, np.zeros(count))
    return _tempered(coordinates, best, swarm, evaluate, len(answers.counts), rng)


class _Summed:
    """The log likelihood of some answers. Equal answers to one design are evaluated once."""

    def __init__(self, program: Program, answers: Sequence[Told], size: int) -> None:
        self._program, self.counts, self._size = program, Counter(answers), size

    def added(self, total: Any, values: Values) -> Any:
        program = self._program
        add = program.compiled(_add, lambda: program.batcher.compiled(partial(_add, program)))
        for form, leaves, answers, counts in self._blocks:
            total = add(form, leaves, answers, counts, values, total)
        return total

    @cached_property
    def _blocks(self) -> list[tuple[Any, ...]]:
        if not self.counts:
            return []
        program, (queries, answers) = self._program, zip(*self.counts, strict=True)
        own = stacked(program, answers), np.array(list(self.counts.values()), float)
        blocks = []
        for form, leaves, (values, counts), places in program.batcher.blocks(
            list(map(program.split, queries)), own, self._size
        ):
            counts[len(places) :] = 0
            blocks.append((form, *jax.device_put((leaves, values, counts))))
        return blocks


def _add(
    program: Program, form: Form, leaves: Any, answers: Values, counts: Any, values: Values, total: Any
) -> Any:
    each = mapped(partial(log_likelihoods, program), form, leaves, answers, values)
    return total + sum(jnp.where(counts[i] > 0, counts[i] * each[i], 0) for i in range(len(counts)))


def _tempered(
    coordinates: Coordinates,
    walkers: Walkers,
    swarm: Swarm,
    evaluate: Evaluate,
    n_answers: int,
    rng: np.random.Generator,
) -> Swarm:
    """Raise the power of ``walkers.new`` from 0 to 1."""
    log_weights, steps, crowding, power = swarm.log_weights, swarm.steps, swarm.crowding, 0.0
    sweeps = (12 + 4 * coordinates.sizes[0] + coordinates.sizes[1]) * min(1, _LONG / (1 + n_answers))
    for _ in range(_MOST_STAGES):
        rise, weighed = jax.device_get(_reweighed(log_weights, walkers.new, 1 - power))
        if rise >= 1 - power or not (weighed > -np.inf).any():
            break
        power, log_weights = power + float(rise), np.zeros(len(log_weights))
        mover = _Mover(coordinates, _resampled(walkers, weighed, keys(rng)), evaluate, power, steps, rng)
        memory = mover.mix(int(np.clip(sweeps, 4, _MOST_SWEEPS)))
        walkers, steps = mover.walkers, tuple(mover.steps)
        # Resampling multiplies the copies, and the moves part them as far as they make the particles forget.
        copies = crowding * len(weighed) / effective_size(np.exp(normalised(weighed)))
        crowding = min(1 + np.mean(memory**2) * (copies - 1), len(weighed))
    else:
        weighed = log_weights + (1 - power) * np.asarray(walkers.new)
    position, values, settled, new = jax.device_get(walkers)
    return Swarm(position, values, settled + new, weighed, steps, float(crowding))


class _Mover:
    """Metropolis sweeps over some walkers, which leave the posterior at ``power`` as it is."""

    def __init__(
        self,
        coordinates: Coordinates,
        walkers: Walkers,
        evaluate: Evaluate,
        power: float,
        steps: Sequence[float],
        rng: np.random.Generator,
    ) -> None:
        self.walkers, self.steps = walkers, list(steps)
        self._coordinates, self._evaluate, self._power, self._rng = coordinates, evaluate, power, rng
        self._propose, self._changes = Proposer(coordinates, walkers.position, rng), changes(coordinates)
        self._count = 0
        if self._changes:
            self._standard = Proposer(coordinates, self._changes[0](walkers.position)[0], rng)

    def mix(self, most: int) -> np.ndarray:
        """Sweep until the particles forget where they were, or ``most`` times. Returns `_memory`."""
        layout = self._coordinates.layout.values()
        for length in sorted({shape[0] for part, _, shape in layout if shape[:1] > (1,) and not part}):
            self._sweep(self._propose.relabel, length)
        start, memory, self._count = self.walkers.position, np.ones(1), 0
        while self._count < most and memory.max() > _MIXED:
            if self._coordinates.sizes[0]:
                self._move_real()
            if self._coordinates.sizes[1]:
                self._move_whole()
            memory = np.asarray(_memory(start, self.walkers.position))
        return memory

    def _move_real(self) -> None:
        propose, d, is_first = self._propose, self._coordinates.sizes[0], not self._count
        for side in (0, 1 if self._changes else 0):
            rate = self._sweep(self._in_standard if side else propose.autoregressive, self.steps[side])
            self.steps[side] = float(np.clip(self.steps[side] * math.exp(2 * (rate - _ACCEPTANCE)), 0.02, 1))
            if rate > _AS_GOOD_AS_FRESH and self.steps[side] == 1 and is_first:
                return
        rate = self._sweep(propose.differential)
        if d > 1 and not is_first:
            self._sweep(propose.differential, min(0.4, 2 / d))
        if not 0.02 < rate < 0.98:  # The pool's differences are far too large, or nothing.
            self._sweep(propose.wander)

    def _move_whole(self) -> None:
        self._sweep(self._propose.flip)
        self._sweep(self._propose.crossover, self._rng.uniform(0.2, 1))
        if self._coordinates.sizes[1] > 1:
            self._sweep(self._propose.swap)

    def _in_standard(self, position: Points, step: float) -> Proposal:
        assert self._changes is not None
        standard, before = self._changes[0](position)
        moved, log_ratio = self._standard.autoregressive(standard, step)
        position, after = self._changes[1](moved)
        return position, log_ratio + after - before

    def _sweep(self, propose: Callable[..., Proposal], *settings: Any) -> float:
        """The share that accept."""
        position, log_ratio = propose(self.walkers.position, *settings)
        thresholds = -self._rng.standard_exponential(len(position.real))
        self.walkers, rate = _accepted(
            self.walkers, self._evaluate(position), self._power, log_ratio, thresholds
        )
        self._count += 1
        return float(rate)


@jax.jit
def _reweighed(log_weights: Any, new: Any, most: float) -> tuple[Any, Any]:
    """The greatest rise of the power, up to ``most``, that leaves enough effective particles; and their weights."""

    def at(rise: Any) -> Any:
        return log_weights + _raised(new, rise)

    def surplus(log_rise: Any) -> Any:
        return log_ess(at(jnp.exp(log_rise))) - math.log(LEAST_SHARE * len(new))

    top = jnp.log(most)
    log_rise = dichotomy(surplus, top - 200, top, eps=1e-2)
    # There is no root if those that the answer rules out are already too many.
    rise = jnp.where(log_rise >= top, most, jnp.nan_to_num(jnp.exp(log_rise)))
    return rise, at(rise) - jnp.nan_to_num(at(rise).max(), neginf=0)


@jax.jit
def _resampled(walkers: Walkers, log_weights: Any, key: Any) -> Walkers:
    rows = systematic(as_key(key), jax.nn.softmax(log_weights), len(log_weights))
    return jax.tree.map(lambda own: own[rows], walkers)


@jax.jit
def _accepted(
    old: Walkers, proposed: Walkers, power: float, log_ratio: Any, thresholds: Any
) -> tuple[Walkers, Any]:
    before, after = (own.settled + _raised(own.new, power) for own in (old, proposed))
    accept = after - before + log_ratio > thresholds
    return jax.tree.map(
        lambda a, b: jnp.where(accept.reshape(-1, *[1] * (a.ndim - 1)), b, a), old, proposed
    ), accept.mean()


@jax.jit
def _memory(start: Points, now: Points) -> Any:
    """Each coordinate's correlation with its start. A whole one may rightly be the same in all."""
    before, after = (jnp.hstack(own).astype(float) for own in (start, now))
    variance = before.var(axis=0) + after.var(axis=0)
    correlation = 1 - ((after - before) ** 2).mean(axis=0) / jnp.maximum(variance, 1e-300)
    return jnp.where(
        (jnp.arange(len(variance)) < start.real.shape[1]) | (variance > 0.02), jnp.maximum(correlation, 0), 0
    )


def _raised(log_density: Any, power: Any) -> Any:
    """What is impossible stays so at the power 0."""
    return jnp.where(log_density > -jnp.inf, power * log_density, -jnp.inf)


@jax.jit
def _less(one: Any, other: Any) -> Any:
    return jnp.where(other > -jnp.inf, one - other, -jnp.inf)
