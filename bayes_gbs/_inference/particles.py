"""Sequential Monte Carlo: take in a likelihood by degrees, resampling and moving the particles between those.

After Chopin's iterated batch importance sampling, with the adaptive tempering of Jasra, Stephens, Doucet and Tsagaris.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc.ess import log_ess
from blackjax.smc.resampling import systematic
from blackjax.smc.solver import dichotomy

from bayes_gbs._core.sample import effective_size
from bayes_gbs._inference.domain import Domain, Points
from bayes_gbs._inference.moves import Proposal, Proposer
from bayes_gbs._math.information import normalised
from bayes_gbs._support.keys import as_key, keys

#: The particles are resampled when their effective number would fall below this share of them.
LEAST_SHARE = 0.4
_MOST_STAGES, _MOST_SWEEPS = 200, 200
#: The share of its moves that the autoregressive proposal is tuned to have accepted.
_ACCEPTANCE = 0.3
#: Where this share of fresh draws is accepted, no other move is needed.
_AS_GOOD_AS_FRESH = 0.8
#: The moves go on until no coordinate has more than this correlation with where it was.
_MIXED = 0.4
#: A history longer than this gets fewer moves in proportion, since each of its answers changes the posterior less.
_LONG = 200


class Chains(NamedTuple):
    """Each particle, with the log density that is ``settled`` and that which is being taken in."""

    position: Points
    values: Any
    settled: Any
    new: Any


class Particles(NamedTuple):
    """Weighted particles.

    Attributes
    ----------
    log_density
        Of the posterior at each, unnormalised.
    steps
        What the autoregressive move was last tuned to, in the usual coordinates and in the non-centred ones.
    crowding
        Roughly how many particles are worth one, since they descend from it and have not moved away.
    """

    position: Points
    values: Any
    log_density: Any
    log_weights: np.ndarray
    steps: tuple[float, ...] = (1.0, 1.0)
    crowding: float = 1.0


Evaluate = Callable[[Points], Chains]


def tempered(
    domain: Domain,
    chains: Chains,
    particles: Particles,
    evaluate: Evaluate,
    n_answers: int,
    rng: np.random.Generator,
) -> Particles:
    """The particles once the power of ``chains.new`` has been raised from 0 to 1.

    ``particles`` has their weights and tuning so far, and ``evaluate`` gives the densities at other points.
    """
    log_weights, steps, crowding, power = particles.log_weights, particles.steps, particles.crowding, 0.0
    for _ in range(_MOST_STAGES):
        rise, weighed = jax.device_get(_reweighed(log_weights, chains.new, 1 - power))
        if rise >= 1 - power or not (weighed > -np.inf).any():
            break
        power, log_weights = power + float(rise), np.zeros(len(log_weights))
        metropolis = _Metropolis(domain, _resampled(chains, weighed, keys(rng)), evaluate, power, steps, rng)
        memory = metropolis.mix(_most_sweeps(domain, n_answers))
        chains, steps = metropolis.chains, tuple(metropolis.steps)
        # Resampling multiplies the copies, and the moves part them as far as they make the particles forget.
        copies = crowding * len(weighed) / effective_size(np.exp(normalised(weighed)))
        crowding = min(1 + np.mean(memory**2) * (copies - 1), len(weighed))
    else:
        weighed = log_weights + (1 - power) * np.asarray(chains.new)
    position, values, settled, new = jax.device_get(chains)
    return Particles(position, values, settled + new, weighed, steps, float(crowding))


def equalised(
    domain: Domain,
    chains: Chains,
    particles: Particles,
    evaluate: Evaluate,
    n_answers: int,
    rng: np.random.Generator,
) -> Particles:
    """Equally weighted particles of the same posterior, by resampling and moving the ``chains`` of some."""
    metropolis = _Metropolis(
        domain, _resampled(chains, particles.log_weights, keys(rng)), evaluate, 1.0, particles.steps, rng
    )
    metropolis.mix(_most_sweeps(domain, n_answers))
    position, values, settled, new = jax.device_get(metropolis.chains)
    return Particles(position, values, settled + new, np.zeros(len(new)), tuple(metropolis.steps))


def _most_sweeps(domain: Domain, n_answers: int) -> int:
    sweeps = (12 + 4 * domain.sizes[0] + domain.sizes[1]) * min(1, _LONG / (1 + n_answers))
    return int(np.clip(sweeps, 4, _MOST_SWEEPS))


class _Metropolis:
    """Metropolis sweeps over some chains, which leave the posterior at ``power`` as it is."""

    def __init__(
        self,
        domain: Domain,
        chains: Chains,
        evaluate: Evaluate,
        power: float,
        steps: Sequence[float],
        rng: np.random.Generator,
    ) -> None:
        self.chains, self.steps = chains, list(steps)
        self._domain, self._evaluate, self._power, self._rng = domain, evaluate, power, rng
        self._propose, self._changes = Proposer(domain, chains.position, rng), domain.non_centred
        self._count = 0
        if self._changes:
            self._standard = Proposer(domain, self._changes[0](chains.position)[0], rng)

    def mix(self, most: int) -> np.ndarray:
        """Sweep until the particles forget where they were, or ``most`` times. Returns `_memory`."""
        layout = self._domain.layout.values()
        for length in sorted({shape[0] for part, _, shape in layout if shape[:1] > (1,) and not part}):
            self._sweep(self._propose.relabel, length)
        start, memory, self._count = self.chains.position, np.ones(1), 0
        while self._count < most and memory.max() > _MIXED:
            if self._domain.sizes[0]:
                self._move_real()
            if self._domain.sizes[1]:
                self._move_whole()
            memory = np.asarray(_memory(start, self.chains.position))
        return memory

    def _move_real(self) -> None:
        propose, d, is_first = self._propose, self._domain.sizes[0], not self._count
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
        if self._domain.sizes[1] > 1:
            self._sweep(self._propose.swap)

    def _in_standard(self, position: Points, step: float) -> Proposal:
        assert self._changes is not None
        standard, before = self._changes[0](position)
        moved, log_ratio = self._standard.autoregressive(standard, step)
        position, after = self._changes[1](moved)
        return position, log_ratio + after - before

    def _sweep(self, propose: Callable[..., Proposal], *settings: Any) -> float:
        """The share that accept."""
        position, log_ratio = propose(self.chains.position, *settings)
        thresholds = -self._rng.standard_exponential(len(position.real))
        self.chains, rate = _accepted(
            self.chains, self._evaluate(position), self._power, log_ratio, thresholds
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
def _resampled(chains: Chains, log_weights: Any, key: Any) -> Chains:
    rows = systematic(as_key(key), jax.nn.softmax(log_weights), len(log_weights))
    return jax.tree.map(lambda part: part[rows], chains)


@jax.jit
def _accepted(
    old: Chains, proposed: Chains, power: float, log_ratio: Any, thresholds: Any
) -> tuple[Chains, Any]:
    before, after = (side.settled + _raised(side.new, power) for side in (old, proposed))
    accept = after - before + log_ratio > thresholds
    return jax.tree.map(
        lambda a, b: jnp.where(accept.reshape(-1, *[1] * (a.ndim - 1)), b, a), old, proposed
    ), accept.mean()


@jax.jit
def _memory(start: Points, now: Points) -> Any:
    """Each coordinate's correlation with its start. A whole one may rightly be the same in all."""
    before, after = (jnp.hstack(points).astype(float) for points in (start, now))
    variance = before.var(axis=0) + after.var(axis=0)
    correlation = 1 - ((after - before) ** 2).mean(axis=0) / jnp.maximum(variance, 1e-300)
    return jnp.where(
        (jnp.arange(len(variance)) < start.real.shape[1]) | (variance > 0.02), jnp.maximum(correlation, 0), 0
    )


def _raised(log_density: Any, power: Any) -> Any:
    """What is impossible stays so at the power 0."""
    return jnp.where(log_density > -jnp.inf, power * log_density, -jnp.inf)
