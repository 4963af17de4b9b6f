"""Each continuous distribution's values as a function of real coordinates that have no constraint.

NumPyro's ``biject_to`` does that for a density. A point mass and a sphere take more coordinates than they have
dimensions, so their inverses draw the spare ones with a key.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import ndtr, ndtri
from jax.scipy.stats import norm
from numpyro.distributions import biject_to, constraints

from bayes_gbs._experiments.handlers import element_law, element_support, unmasked
from bayes_gbs._math.information import Array


class Bijection(NamedTuple):
    """The usual chart, and the pattern of the others."""

    law: dist.Distribution

    def value(self, free: Array) -> Array:
        return biject_to(self.law.support)(free)

    def free(self, value: Array, key: Array) -> Array:
        # A draw that was rounded onto the end of its support stays as near to it as a float can be.
        return jnp.nan_to_num(biject_to(self.law.support).inv(value), posinf=36, neginf=-36)

    def log_jacobian(self, free: Array, value: Array) -> Array:
        """The log Jacobian, which turns the log density of the value into that of the coordinates."""
        return biject_to(self.law.support).log_abs_det_jacobian(free, value).sum()


class Constant(NamedTuple):
    """For a ``Delta``, which ignores its coordinates."""

    law: dist.Distribution

    def value(self, free: Array) -> Array:
        return jnp.broadcast_to(element_law(self.law).v, free.shape).astype(float)

    def free(self, value: Array, key: Array) -> Array:
        return jax.random.normal(key, jnp.shape(value))

    def log_jacobian(self, free: Array, value: Array) -> Array:
        return norm.logpdf(free).sum()


class Direction(NamedTuple):
    """For a point on a sphere: any vector that points there, as long as a standard normal one."""

    law: dist.Distribution

    def value(self, free: Array) -> Array:
        return free / jnp.linalg.norm(free, axis=-1, keepdims=True)

    def free(self, value: Array, key: Array) -> Array:
        return value * jnp.linalg.norm(jax.random.normal(key, value.shape), axis=-1, keepdims=True)

    def log_jacobian(self, free: Array, value: Array) -> Array:
        return norm.logpdf(free).sum()


class SpikeAndSlab(NamedTuple):
    """For a point ``mass`` at a ``spike`` beside a density, the ``slab``.

    Each element has two coordinates, on a last axis: its value under the slab, and a standard normal switch.
    """

    law: dist.Distribution
    spike: Array
    mass: Array
    slab: dist.Distribution

    def value(self, free: Array) -> Array:
        return jnp.where(ndtr(free[..., 1]) < self.mass, self.spike, Bijection(self.slab).value(free[..., 0]))

    def free(self, value: Array, key: Array) -> Array:
        on_spike, (one, other) = value == self.spike, jax.random.split(key)
        value = jnp.where(on_spike, self.slab.expand(jnp.shape(value)).sample(one), value)
        low, high = jnp.where(on_spike, 0, self.mass), jnp.where(on_spike, self.mass, 1)
        switch = ndtri(jax.random.uniform(other, value.shape, minval=low, maxval=high))
        return jnp.stack([Bijection(self.slab).free(value, key), switch], axis=-1)

    def log_jacobian(self, free: Array, value: Array) -> Array:
        slab = Bijection(self.slab)
        latent = slab.value(free[..., 0])
        log_density = self.slab.log_prob(latent).sum() + slab.log_jacobian(free[..., 0], latent)
        return log_density + norm.logpdf(free[..., 1]).sum() - unmasked(self.law).log_prob(value).sum()


def chart_of(law: dist.Distribution) -> Bijection | Constant | Direction | SpikeAndSlab:
    """The chart that suits a continuous distribution."""
    element = element_law(law)
    if isinstance(element, dist.Delta):
        return Constant(law)
    if element_support(law) is constraints.sphere:
        return Direction(law)
    if isinstance(element, dist.HurdleProbs):
        return SpikeAndSlab(law, 0.0, element.gate, element.base_dist)
    if isinstance(element, dist.MixtureGeneral) and not element.event_dim:
        parts, shares = list(element.component_distributions), element.mixing_distribution.probs
        spikes = [place for place, part in enumerate(parts) if isinstance(element_law(part), dist.Delta)]
        if len(spikes) == 1 < len(parts):
            spike, others = element_law(parts.pop(spikes[0])).v, jnp.delete(shares, spikes[0], axis=-1)
            choice = dist.Categorical(others / others.sum(axis=-1, keepdims=True))
            slab = dist.MixtureGeneral(choice, parts, support=element.support)
            return SpikeAndSlab(law, spike, shares[..., spikes[0]], slab if len(parts) > 1 else parts[0])
    return Bijection(law)


def log_spike_weight(law: dist.Distribution, value: Array) -> Array:
    """On a grid, what turns the log density of a value on its law's spike into a log mass; NaN for any other."""
    if law.support.is_discrete or not isinstance(chart := chart_of(law), SpikeAndSlab) or jnp.ndim(value):
        return jnp.nan
    return jnp.where(value == chart.spike, jnp.log(chart.mass) - unmasked(law).log_prob(value), jnp.nan)
