"""A flaky test whose failure rate rose at one commit, or at none."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions.util import validate_sample
from numpyro.ops.indexing import Vindex

from bayes_gbs._math.priors import CONSTANT_RATE, RATE_AFTER, RATES, UNCHANGED, rate_before
from bayes_gbs.models._noisy_response import Sign, observe_nothing, sample_hypothesis


def flaky_bisection(
    descends: Any, queries: Any, answers: Any = None, *, prior: Any = None, least_difference: float = 0.1
) -> None:
    """The culprit's descendants fail at one rate and all other commits at a lower one, or nothing changed.

    The sites are ``hypothesis``, whose last value, the number of suspects, is "nothing changed"; ``before`` and
    ``after``, which are places i on the grid of rates sin²(πi/320), i = 0..160; and ``answers``, +1 for a
    failure and −1 for a pass. The deterministic site ``rates`` holds the two rates themselves. ``before``
    and ``after`` are marked for enumeration, so ``DiscreteHMCGibbs`` sums them out: while they are held, it
    cannot move to or from "nothing changed".

    Nothing changed with probability 0.2, and then the one rate is 0 or 1, each with probability 0.2, or uniform.
    Otherwise the rate before is 0 with probability 0.3 and else close to Beta(1/2, 3/2). The rate after is 1 with
    weight 0.1 and else close to Beta(1/2, 1/2), cut to the rates that are at least ``least_difference`` higher,
    or half of that above 0.

    Parameters
    ----------
    descends
        Suspects by commits: whether the commit is the suspect or descends from it.
    queries
        The column tested each time.
    answers
        Whether each run failed; None to sample them.
    prior
        A weight for each suspect; None for uniform.
    least_difference
        The smallest rise in the rate that counts as a change. It shapes the grid, so it cannot be sampled.
    """
    descends, queries = jnp.asarray(descends, bool), jnp.asarray(queries, int)
    weights = jnp.ones(len(descends)) if prior is None else jnp.asarray(prior, float)
    hypothesis = sample_hypothesis(jnp.append((1 - UNCHANGED) * weights / weights.sum(), UNCHANGED))
    changed = hypothesis < len(descends)

    places, (old, lowest) = jnp.arange(len(RATES)), rate_before(least_difference)
    before = _sample_place("before", jnp.where(changed[..., None], old, CONSTANT_RATE))
    new = RATE_AFTER * ((places >= jnp.asarray(lowest)[before][..., None]) | (places == places[-1]))
    new /= new.sum(axis=-1, keepdims=True)
    after = _sample_place("after", jnp.where(changed[..., None], new, places == before[..., None]))
    if after.ndim:
        # Enumeration scales a sum by its best fit, even at a pair of rates that has no weight, which can make the
        # rest underflow. So the nearest pair that has weight stands in.
        after = jnp.maximum(after, jnp.minimum(jnp.asarray(lowest)[before], places[-1]))
    rates: Any = jnp.asarray(RATES)[before], jnp.asarray(RATES)[after]
    if before.ndim == after.ndim == 0:  # If enumerated, NUTS would report the whole grid as each draw.
        rates = numpyro.deterministic("rates", jnp.stack(rates))

    if not len(queries):
        observe_nothing("answers", answers)
        return
    is_bad = changed & descends[jnp.where(changed, hypothesis, 0), queries]
    chance = jnp.where(is_bad, rates[1], rates[0])
    with numpyro.plate("query", len(queries)):
        observed = None if answers is None else 2 * (jnp.asarray(answers) > 0) - 1
        numpyro.sample("answers", Sign(chance, 1 - chance), obs=observed)


def _sample_place(name: str, chances: Array) -> Array:
    return jnp.asarray(numpyro.sample(name, _Place(chances), infer={"enumerate": "parallel"}))


class _Place(dist.CategoricalProbs):
    """A categorical that does not copy its table for each enumerated value, which takes 17 MB a suspect."""

    @validate_sample
    def log_prob(self, value: Any) -> Array:
        return Vindex(self.logits)[..., value]
