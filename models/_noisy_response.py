"""The paper's model: a categorical hypothesis whose answers are flipped by noise."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
from jax import Array

from bayes_gbs._math.quadrature import rate_bounds
from bayes_gbs._support.checks import within
from bayes_gbs._support.numpyro import dist


def noisy_response(signs: Any, queries: Any, answers: Any = None, *, prior: Any, noise: Any) -> None:
    """A hypothesis is drawn from ``prior``, and each answer is its sign, flipped with probability ``noise``.

    The sites are ``hypothesis`` and ``answers``, whose values are ±1. An unknown rate adds the site ``noise``,
    or for a pair ``false_positive`` and ``false_negative``.

    Parameters
    ----------
    signs
        Hypotheses by queries, as ±1, 0/1 or truth values.
    queries
        The column asked each time.
    answers
        ±1 for each query; None to sample them.
    prior
        A weight for each hypothesis; None for uniform.
    noise
        A rate in [0, 0.5), a distribution, which is cut to that interval, or a pair of either: false
        positives, then false negatives. Or a mapping from the number of every column to its own rate.

    Examples
    --------
    >>> from numpyro import handlers
    >>> model = handlers.seed(handlers.condition(noisy_response, {"hypothesis": 1}), 0)
    >>> trace = handlers.trace(model).get_trace([[1, 1], [1, -1]], [0, 1], prior=None, noise=0.0)
    >>> trace["answers"]["value"].tolist()
    [1, -1]
    """
    plus, queries = jnp.asarray(signs) > 0, jnp.asarray(queries, int)
    false_positive, false_negative = (
        rate[queries] if jnp.ndim(rate) else rate for rate in sample_rates(noise)
    )
    hypothesis = sample_hypothesis(jnp.ones(len(plus)) if prior is None else prior)
    if not len(queries):
        observe_nothing("answers", answers)
        return
    says_plus = plus[hypothesis, queries]
    answer = Sign(
        jnp.where(says_plus, 1 - false_negative, false_positive),
        jnp.where(says_plus, false_negative, 1 - false_positive),
    )
    with numpyro.plate("query", len(queries)):
        numpyro.sample("answers", answer, obs=None if answers is None else 2 * (jnp.asarray(answers) > 0) - 1)


def sample_hypothesis(prior: Any) -> Array:
    """The site ``hypothesis``."""
    weights = jnp.asarray(prior, float)
    return jnp.asarray(numpyro.sample("hypothesis", dist.Categorical(probs=weights / weights.sum())))


def sample_rates(noise: Any) -> tuple[Any, Any]:
    """The false-positive and the false-negative rate, each sampled if it is given as a distribution."""
    if isinstance(noise, Mapping):
        rates = jnp.array([_rate("noise", noise[column]) for column in range(len(noise))])
        return rates, rates
    if isinstance(noise, tuple | list):
        return _rate("false_positive", noise[0]), _rate("false_negative", noise[1])
    rate = _rate("noise", noise)
    return rate, rate


def observe_nothing(name: str, given: Any) -> None:
    """The site of the answers before the first one.

    A plate cannot be empty, and enumeration takes any batch axis outside a plate for its own, so the empty axis
    is an event. It is always observed, or NUTS would look for values to sum over.
    """
    if given is not None and len(given):
        raise ValueError(f"{name} must be empty when nothing was asked")
    numpyro.sample(name, dist.Bernoulli(jnp.zeros(0)).to_event(1), obs=jnp.zeros(0, int))


def log_chance(chance: Array) -> Array:
    """The logarithm, with a gradient of 0 at 0, where an infinite one would make that of the whole sum NaN."""
    return jnp.where(chance == 0, -jnp.inf, jnp.log(jnp.where(chance == 0, 1, chance)))


def _rate(name: str, given: Any) -> Any:
    if isinstance(given, dist.Distribution):
        return numpyro.sample(name, Cut(given))
    return within(name, given, 0, 0.5, "[)") if isinstance(given, int | float) else given


class Sign(dist.Distribution):
    """+1 or -1. Unlike `Bernoulli` it does not clamp, so an impossible answer scores -inf."""

    pytree_data_fields = ("plus", "minus")
    support = dist.constraints.integer_interval(-1, 1)
    has_enumerate_support = True

    def __init__(self, plus: Array, minus: Array) -> None:
        self.plus, self.minus = plus, minus
        super().__init__(batch_shape=jnp.shape(plus))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return 2 * jnp.asarray(dist.Bernoulli(self.plus).sample(key, sample_shape)) - 1

    def log_prob(self, value: Array, intermediates: Any = None) -> Array:
        return log_chance(jnp.where(value > 0, self.plus, self.minus))

    def enumerate_support(self, expand: bool = True) -> Array:
        values = jnp.array([-1, 1]).reshape((2,) + (1,) * len(self.batch_shape))
        return jnp.broadcast_to(values, (2, *self.batch_shape)) if expand else values


class Cut(dist.Distribution):
    """Any distribution of one number, restricted to [0, 0.5]. Its log density omits the constant of the cut."""

    pytree_data_fields = ("base",)
    pytree_aux_fields = ("bounds",)

    def __init__(self, base: dist.Distribution) -> None:
        self.base, self.bounds = base, rate_bounds(base)
        super().__init__()

    @dist.constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:
        return dist.constraints.interval(*self.bounds)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        def outside(values: Array) -> Array:
            return ~((values >= self.bounds[0]) & (values <= self.bounds[1]))

        def redraw(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            key, fresh = jax.random.split(carry[0])
            return key, jnp.where(outside(carry[1]), self.base.sample(fresh, sample_shape), carry[1])

        start = key, jnp.full(sample_shape, -1, float)
        return jax.lax.while_loop(lambda carry: outside(carry[1]).any(), redraw, start)[1]

    def log_prob(self, value: Array, intermediates: Any = None) -> Array:
        return jnp.where(self.support(value), self.base.log_prob(value), -jnp.inf)
