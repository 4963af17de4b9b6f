"""A flaky test whose failure rate changed at one commit, or at none."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array, lax
from numpyro.distributions.util import validate_sample
from numpyro.ops.indexing import Vindex

from bayes_gbs._support.numpyro import dist
from bayes_gbs.models._constants.bisection import (
    CONSTANT_RATE,
    CONTAGIOUS,
    DIRECTIONS,
    HIGH_SHAPE,
    MEMORY,
    PERSISTENCE,
    RATES,
    REGIMES,
    UNCHANGED,
    UNEVEN,
    RatePairs,
    chance_of_failing,
    constant_rate,
    lowest_after,
    own_high_rate,
    own_low_rate,
    rate_after,
    rate_before,
    rate_pairs,
    remembered,
)
from bayes_gbs.models._noisy_response import Sign, log_chance, observe_nothing, sample_hypothesis


def flaky_bisection(
    descends: Any, queries: Any, answers: Any = None, *, prior: Any = None, least_difference: float = 0.1
) -> None:
    """The culprit's descendants fail at one rate and all other commits at a lower one, or nothing changed.

    This is the plain model, with independent runs; `Bisection` follows `flaky_runs`.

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
    hypothesis = sample_culprit(len(descends), prior, 1 - UNCHANGED)
    changed = hypothesis < len(descends)
    lowest = lowest_after(np.where(RATES > 0, least_difference, least_difference / 2))
    old, new = rate_before(0.3, 1 - RATES, lowest), rate_after(always=0.1, rare=0, lean=0)
    before = _sample_place("before", jnp.where(changed[..., None], old, constant_rate(rare=0)))
    after = _sample_higher("after", before, changed, new, jnp.asarray(lowest)[before])
    rates: Any = jnp.asarray(RATES)[before], jnp.asarray(RATES)[after]
    if before.ndim == after.ndim == 0:  # If enumerated, NUTS would report the whole grid as each draw.
        rates = numpyro.deterministic("rates", jnp.stack(rates))

    if not len(queries):
        observe_nothing("answers", answers)
        return
    chance = jnp.where(made_bad(descends, hypothesis, queries), rates[1], rates[0])
    with numpyro.plate("query", len(queries)):
        observed = None if answers is None else 2 * (jnp.asarray(answers) > 0) - 1
        numpyro.sample("answers", Sign(chance, 1 - chance), obs=observed)


def flaky_runs(
    descends: Any,
    queries: Any,
    answers: Any = None,
    *,
    prior: Any = None,
    least_difference: float = 0.1,
    direction: str = "up",
    rates: tuple[float, float] | None = None,
    follows: Any = None,
) -> None:
    """As `flaky_bisection`, but the rate may rise or fall, and runs may come in bursts or at uneven rates.

    The discrete sites are ``hypothesis``, the commit that made a change either way or, last, none; ``change``, 0 for
    a rise, 1 for a fall and 2 for a hint that is right; ``low`` and ``high``, the places of the two rates on the
    grid; and ``regime``. Regime 0 has independent runs. In 1 to 4 a run may copy a recent one, whatever the commit.
    In 5 each commit has its own rate, and ``high`` is not used: on the low side the log odds move by ``offsets``,
    and on the high side ``shares`` place the rate between the least that counts as higher and 1. A hint that is
    right rules that regime out. The low rate is mostly small, and the high one may be as rare as those of real flaky
    tests. A rise of less than ``least_difference`` counts too, if it triples the rate and is 0.03 of that difference.

    The site ``answers`` is one event, 1 for a failure and 0 for a pass. A `Bisection` counts a change that goes
    against its direction with "nothing changed".

    Parameters
    ----------
    descends, queries, answers, prior, least_difference
        As for `flaky_bisection`, with the runs in the order in which they were made.
    direction
        "up", "down" or "either".
    rates
        A hint at the failure rates, as (before, after).
    follows
        For each run, whether it was made right after the last, so that a burst may span them. None if all were.
    """
    descends, queries = jnp.asarray(descends, bool), jnp.asarray(queries, int)
    fields: Any = map(jnp.array, zip(*rate_pairs(least_difference, direction, rates), strict=True))
    parts = RatePairs(*fields)
    hypothesis = sample_culprit(len(descends), prior, sum(DIRECTIONS[direction]))
    changed = hypothesis < len(descends)
    change = _sample_place("change", parts.weight / jnp.sum(parts.weight))
    regime = _sample_place("regime", jnp.where(changed[..., None], parts.regimes[change], REGIMES))
    low = _sample_place("low", jnp.where(changed[..., None], parts.low[change, regime], CONSTANT_RATE))
    high = _sample_higher("high", low, changed, parts.high[change], parts.lowest[change, low])
    offsets = numpyro.sample("offsets", dist.Normal(0, 1).expand(descends.shape[1:]).to_event(1))
    shares = numpyro.sample("shares", dist.Beta(1, HIGH_SHAPE).expand(descends.shape[1:]).to_event(1))
    if not len(queries):
        observe_nothing("answers", answers)
        return

    # From here on the last axis is that of the runs.
    hypothesis, change, low, high, regime = (
        site[..., None] for site in (hypothesis, change, low, high, regime)
    )
    is_high = changed[..., None] & (
        made_bad(descends, hypothesis, queries) != jnp.asarray(parts.falls)[change]
    )
    low, high = jnp.asarray(RATES)[low], jnp.asarray(RATES)[high]
    own_low = own_low_rate(low, jnp.asarray(offsets)[queries])
    own_high = own_high_rate(low, least_difference, jnp.asarray(shares)[queries])
    rate = jnp.where(regime == UNEVEN, jnp.where(is_high, own_high, own_low), jnp.where(is_high, high, low))
    observed = None if answers is None else (jnp.asarray(answers) > 0).astype(int)
    numpyro.sample(
        "answers", _PassesAndFailures(rate, regime[..., 0], following(len(queries), follows)), obs=observed
    )


def sample_culprit(n_suspects: int, prior: Any, changed: float) -> Array:
    """The site ``hypothesis``, whose last value is "nothing changed"."""
    weights = jnp.ones(n_suspects) if prior is None else jnp.asarray(prior, float)
    return sample_hypothesis(jnp.append(changed * weights / weights.sum(), 1 - changed))


def made_bad(descends: Array, hypothesis: Array, queries: Array) -> Array:
    """Whether each run is on the culprit or a descendant."""
    return jnp.vstack([descends, jnp.zeros_like(descends[0])])[hypothesis, queries]


def following(n_runs: int, follows: Any) -> np.ndarray:
    """Whether each run follows the last, as the first cannot."""
    return (np.arange(n_runs) > 0) & (True if follows is None else np.asarray(follows, bool))


def _sample_higher(name: str, low: Array, changed: Array, weights: Any, lowest: Array) -> Array:
    """The place of the higher rate: from ``lowest`` on, or the same as ``low`` if nothing changed."""
    places = jnp.arange(len(RATES))
    allowed = weights * ((places >= lowest[..., None]) | (places == places[-1]))
    allowed /= allowed.sum(axis=-1, keepdims=True)
    high = _sample_place(name, jnp.where(changed[..., None], allowed, places == low[..., None]))
    # Enumeration scales a sum by its best fit, even at a pair of rates that has no weight, which can make the
    # rest underflow. So the nearest pair that has weight stands in.
    nearest = jnp.where(changed, jnp.maximum(high, jnp.minimum(lowest, places[-1])), low)
    return nearest if high.ndim else high


def _sample_place(name: str, chances: Array) -> Array:
    return jnp.asarray(numpyro.sample(name, _Place(chances), infer={"enumerate": "parallel"}))


class _Place(dist.CategoricalProbs):
    """A categorical that does not copy its table for each enumerated value, which takes 17 MB a suspect."""

    @validate_sample
    def log_prob(self, value: Array) -> Array:
        return Vindex(self.logits)[..., value]


class _PassesAndFailures(dist.Distribution):
    """Passes and failures in order, each with a chance that may depend on those before it."""

    pytree_data_fields = ("rate", "regime", "follows")
    support = dist.constraints.independent(dist.constraints.boolean, 1)

    def __init__(self, rate: Array, regime: Array, follows: Any) -> None:
        self.rate, self.regime, self.follows = rate, regime, follows
        super().__init__(batch_shape=rate.shape[:-1], event_shape=rate.shape[-1:])

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        uniform = jnp.asarray(dist.Uniform().sample(key, self.shape(sample_shape)))
        return (uniform < self._chances(uniform)).astype(int)

    def log_prob(self, value: Array, intermediates: Any = None) -> Array:
        chance = self._chances(jnp.where(value > 0, -1.0, 2.0))
        return log_chance(jnp.where(value > 0, chance, 1 - chance)).sum(axis=-1)

    def _chances(self, draws: Array) -> Array:
        """The chance that each run fails, where one fails if its draw is below its chance."""
        persistence, memory, contagious = jnp.array([PERSISTENCE, MEMORY, CONTAGIOUS])[:, self.regime]

        def step(recent: Array, run: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            rate, draw, follows = run
            chance = chance_of_failing(rate, recent, persistence * follows, contagious)
            return remembered(recent, draw < chance, memory * follows), chance

        rate, draws = (jnp.moveaxis(values, -1, 0) for values in jnp.broadcast_arrays(self.rate, draws))
        return jnp.moveaxis(lax.scan(step, jnp.zeros(rate.shape[1:]), (rate, draws, self.follows))[1], 0, -1)
