"""The models of the experiment benchmarks."""

import itertools

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import log_ndtr

PLANE = dist.Uniform(-4, 4).expand([2]).to_event(1)
READING_SD = 0.5


def signal(sources, x, xp=jnp):
    return xp.log(0.1 + (1 / (1e-4 + ((sources - x) ** 2).sum(axis=-1))).sum(axis=-1))


def source_finding(x):
    """Two sources in the plane, from Foster, Ivanova, Malik and Rainforth, arXiv 2103.02438."""
    sources = numpyro.sample("sources", dist.Normal(0, 1).expand([2, 2]).to_event(2))
    numpyro.sample("reading", dist.Normal(signal(sources, x), READING_SD))


#: Twelve spatial frequencies by thirty contrasts, in log₁₀.
GRATINGS = np.array(list(itertools.product(np.linspace(-0.7, 1.55, 12), np.linspace(-3, 0, 30))))


def contrast_sensitivity(grating):
    """The truncated log-parabola of Lesmes, Lu, Baek and Albright, seen in a choice of two with 4% lapses."""
    frequency, contrast = grating
    gain = numpyro.sample("gain", dist.Uniform(0.3, 3.3))
    peak = numpyro.sample("peak", dist.Uniform(-0.7, 1.3))
    octaves = numpyro.sample("octaves", dist.Uniform(1, 9))
    truncation = numpyro.sample("truncation", dist.Uniform(0.02, 2))
    parabola = gain - np.log10(2) * ((frequency - peak) / (octaves * np.log10(2) / 2)) ** 2
    sensitivity = jnp.where(frequency < peak, jnp.maximum(parabola, gain - truncation), parabola)
    missed = jnp.exp(-jnp.exp(2 * np.log(10) * (sensitivity + contrast)))
    numpyro.sample("right", dist.Bernoulli(0.96 - 0.46 * missed))


POINTS = np.random.default_rng(0).normal(size=(500, 10))


def logistic(x):
    w = numpyro.sample("w", dist.Normal(0, 1).expand([10]).to_event(1))
    numpyro.sample("y", dist.Bernoulli(logits=x @ w))


def chance_right(item, ability, xp=jnp):
    return item["c"] + (1 - item["c"]) / (1 + xp.exp(-item["a"] * (ability - item["b"])))


def item_response(item):
    numpyro.sample("right", dist.Bernoulli(chance_right(item, numpyro.sample("ability", dist.Normal()))))


PEOPLE, PREVALENCE, WRONG = 40, 0.05, 0.05
POOLS = dist.Bernoulli(0.2).expand([PEOPLE]).to_event(1)


def pooled_test(pool):
    infected = numpyro.sample("infected", dist.Bernoulli(PREVALENCE).expand([PEOPLE]).to_event(1))
    numpyro.sample("positive", dist.Bernoulli(jnp.where((infected * pool).sum() > 0, 1 - WRONG, WRONG)))


class Clipped(dist.Distribution):
    """A normal reading on a dial that ends at ± ``end``, with a point mass at each end."""

    support = dist.constraints.real
    pytree_data_fields = ("loc", "scale", "end")

    def __init__(self, loc, scale, end):
        self.loc, self.scale, self.end = loc, scale, end
        super().__init__(jnp.broadcast_shapes(jnp.shape(loc), jnp.shape(scale)))

    def sample(self, key, sample_shape=()):
        return jnp.clip(dist.Normal(self.loc, self.scale).sample(key, sample_shape), -self.end, self.end)

    def log_prob(self, value):
        below, above = (log_ndtr((side * self.loc - self.end) / self.scale) for side in (-1, 1))
        inside = dist.Normal(self.loc, self.scale).log_prob(value)
        return jnp.where(value <= -self.end, below, jnp.where(value >= self.end, above, inside))
