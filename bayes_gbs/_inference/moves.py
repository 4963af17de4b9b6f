"""Metropolis proposals for all particles at once.

Each learns its scale and direction from a frozen ``pool``: for each particle, the half of the particles that it is
not in. Its own half holds its copies, and would draw it towards itself. Random numbers come from NumPy, which makes
them faster than JAX does on a CPU.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs._inference.domain import Domain, Points
from bayes_gbs._inference.mixture import Gaussians
from bayes_gbs._math.information import log_sum

#: A position, and the log of the Hastings ratio.
Proposal = tuple[Points, Any]


class Proposer:
    def __init__(self, domain: Domain, pool: Points, rng: np.random.Generator) -> None:
        self._domain, self._pool, self._rng, self._n = domain, pool, rng, len(pool.real)
        self._half = np.arange(self._n) < self._n // 2

    def autoregressive(self, position: Points, step: float) -> Proposal:
        """Crank-Nicolson within a component of the pool's mixture. At a ``step`` of 1 it is a fresh draw from that."""
        noise = self._rng.standard_normal(position.real.shape), self._rng.random((2, self._n))
        real, log_ratio = _crank_nicolson(position.real, self._gaussians, step, *noise)
        return position._replace(real=real), log_ratio

    def differential(self, position: Points, share: float = 1.0) -> Proposal:
        """A multiple of the difference of two others, on a ``share`` of the coordinates. It survives several modes."""
        d = position.real.shape[1]
        factor = np.minimum(10 ** self._rng.uniform(-1, 0.2, (self._n, 1)) / max(d * share / 4, 1) ** 0.5, 1)
        chosen = self._chosen(d, share)
        return position._replace(
            real=_shifted(position.real, self._pool.real, self._pair(), factor * chosen)
        ), 0.0

    def wander(self, position: Points) -> Proposal:
        """One coordinate by a step of any size, which needs no pool, and so revives particles that have collapsed."""
        steps = self._rng.standard_normal((self._n, 1)) * 10 ** self._rng.uniform(-5, 1, (self._n, 1))
        return position._replace(real=position.real + steps * self._chosen(position.real.shape[1], 0)), 0.0

    def flip(self, position: Points) -> Proposal:
        """One whole coordinate to another value: any of a few, or else by a step of any size."""
        low, high = self._domain.ranges
        reach = np.where(np.isfinite(high - low), high - low, np.maximum(self._extent, 8))
        sizes = np.where(
            reach < 8,
            1 + reach * self._rng.random((self._n, 1)),
            (1 + reach) ** self._rng.random((self._n, 1)),
        )
        steps = sizes.astype(int) * self._rng.choice([-1, 1], (self._n, 1)) * self._chosen(len(reach), 0)
        return self._wrapped(position, position.whole + steps)

    def crossover(self, position: Points, share: float) -> Proposal:
        """`differential` for whole coordinates: it changes only those on which the pool is undecided."""
        chosen = self._chosen(position.whole.shape[1], share).astype(int)
        return self._wrapped(position, _shifted(position.whole, self._pool.whole, self._pair(), chosen))

    def swap(self, position: Points) -> Proposal:
        """Two unequal elements of one discrete site. The counts of its values stay, so this is symmetric."""
        owner = np.zeros(position.whole.shape[1], int)
        for part, columns, _ in self._domain.layout.values():
            owner[columns] = columns.start if part else owner[columns]
        first, scores = self._rng.integers(len(owner), size=self._n), self._rng.random(position.whole.shape)
        return position._replace(whole=_swapped(position.whole, owner, first, scores)), 0.0

    def relabel(self, position: Points, length: int) -> Proposal:
        """Exchange two rows of every site that has ``length`` of them, as where components have no order."""
        rows, everyone = np.tile(np.arange(length), (self._n, 1)), np.arange(self._n)
        one, other = self._rng.integers(length, size=(2, self._n))
        rows[everyone, one], rows[everyone, other] = other, one
        orders = [np.tile(np.arange(part.shape[1]), (self._n, 1)) for part in position]
        for part, columns, shape in self._domain.layout.values():
            if shape[:1] == (length,):
                places = np.arange(columns.start, columns.stop).reshape(length, -1)
                orders[part][:, columns] = places[rows].reshape(self._n, -1)
        return Points(*map(_reordered, position, orders)), 0.0

    @cached_property
    def _gaussians(self) -> list[Gaussians]:
        real, half = np.asarray(self._pool.real), self._n // 2
        return jax.device_put([Gaussians.through(pool, self._rng) for pool in (real[half:], real[:half])])

    @cached_property
    def _extent(self) -> np.ndarray:
        return np.ptp(np.asarray(self._pool.whole), axis=0)

    def _pair(self) -> np.ndarray:
        half = self._n // 2
        return self._rng.integers(half, size=(2, self._n)) + half * self._half

    def _chosen(self, count: int, share: float) -> np.ndarray:
        """Particles by coordinates: one of each particle's, and each other with the probability ``share``."""
        if share == 1:
            return np.ones((self._n, count), bool)
        one = np.arange(count) == self._rng.integers(count, size=(self._n, 1))
        return one | (self._rng.random(one.shape) < share) if share else one

    def _wrapped(self, position: Points, whole: Any) -> Proposal:
        """Around a finite range, where a step past the end would be wasted."""
        low, high = self._domain.ranges
        wraps = np.isfinite(high - low) & self._domain.steady
        ends = np.where(wraps, low, 0).astype(int), np.where(wraps, high - low + 1, 0).astype(int)
        return position._replace(whole=_around(whole, *ends)), 0.0


@jax.jit
def _crank_nicolson(
    real: Any, mixtures: list[Gaussians], step: float, normal: Any, uniforms: Any
) -> tuple[Any, Any]:
    """Either kind of move leaves the mixture as it is, so the Hastings ratio is that of its densities."""
    moved, log_ratios, half = [], [], len(real) // 2
    for mixture, rows in zip(mixtures, (slice(half), slice(half, None)), strict=True):
        points, noise = real[rows].T, normal[rows].T
        log_joint, afresh = mixture.log_joint(points), uniforms[0, rows] < step**4
        ends = jnp.cumsum(
            jax.nn.softmax(jnp.where(afresh, mixture.log_weights[:, None], log_joint), axis=0), axis=0
        )
        component = jnp.minimum((ends < uniforms[1, rows]).sum(axis=0), len(ends) - 1)[None, None]
        before = jnp.take_along_axis(mixture.standardised(points), component, axis=0)[0]
        after = jnp.where(afresh, noise, jnp.sqrt(1 - step**2) * before + step * noise)
        points = jnp.take_along_axis(mixture.means + mixture.roots @ after, component, axis=0)[0]
        moved.append(points.T)
        log_ratios.append(log_sum(log_joint, axis=0) - log_sum(mixture.log_joint(points), axis=0))
    return jnp.concatenate(moved), jnp.concatenate(log_ratios)


@jax.jit
def _shifted(points: Any, pool: Any, pair: Any, factor: Any) -> Any:
    return points + factor * (pool[pair[0]] - pool[pair[1]])


@jax.jit
def _around(whole: Any, low: Any, count: Any) -> Any:
    return jnp.where(count > 0, low + (whole - low) % jnp.maximum(count, 1), whole)


@jax.jit
def _swapped(whole: Any, owner: Any, first: Any, scores: Any) -> Any:
    rows = jnp.arange(len(whole))
    unlike = (owner == owner[first, None]) & (whole != whole[rows, first, None])
    second = jnp.where(unlike.any(axis=1), jnp.argmax(unlike * (1 + scores), axis=1), first)
    return whole.at[rows, first].set(whole[rows, second]).at[rows, second].set(whole[rows, first])


@jax.jit
def _reordered(points: Any, order: Any) -> Any:
    return jnp.take_along_axis(points, order, axis=1) if points.shape[1] else points
