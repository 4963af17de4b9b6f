"""The rates of wrong answers with the hypothesis summed out, which leaves a density that NUTS can sample."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpyro
from jax.scipy.special import expit, logit, logsumexp

from bayes_gbs._support.numpyro import dist
from bayes_gbs.models._noisy_response import sample_rates


def noise_rates(terms: Any, log_prior: Any, *, noise: Any, queries: Any = None) -> None:
    """The posterior of the rates, given answers whose probabilities are linear in them.

    The sites are the rates of `noisy_response`, and two deterministic ones: ``log_posterior`` of the hypothesis
    given the rates, and ``log_predictive``, each answer's log probability given the rates and the other answers.

    Parameters
    ----------
    terms
        Answers by 3 by hypotheses: P(answer | hypothesis) = t₀ + t₁ × false positive + t₂ × false negative.
    log_prior
        Of the hypotheses.
    noise
        As for `noisy_response`, but not a mapping.
    queries
        For a rate per query: the query of each answer, numbered from 0. The log odds of twice a query's rate
        are then normal around those of the shared rate, with the site ``spread`` ~ HalfNormal(1) as their
        scale. The site ``query_noise`` holds the rates, and for a pair their means.
    """
    if isinstance(noise, Mapping):
        raise ValueError("noise must be a rate, a distribution or a pair of them, not a mapping")
    terms = jnp.asarray(terms) if len(terms) else jnp.zeros((0, 3, len(log_prior)))
    rates = jnp.array(sample_rates(noise), float)[:, None]
    if queries is not None:
        spread = numpyro.sample("spread", dist.HalfNormal(1.0))
        offset: Any = jnp.zeros(0)
        if len(queries):  # A plate cannot be empty.
            with numpyro.plate("query", int(max(queries)) + 1):
                offset = numpyro.sample("offset", dist.Normal())
        rates = jnp.where(
            rates > 0, expit(logit(2 * jnp.where(rates > 0, rates, 0.25)) + spread * offset) / 2, 0
        )
        numpyro.deterministic("query_noise", rates.mean(axis=0))
        rates = rates[:, jnp.asarray(queries, int)]
    chance = terms[:, 0] + terms[:, 1] * rates[0, :, None] + terms[:, 2] * rates[1, :, None]
    # A floor far below any real mass, where -inf would make the gradient and the differences below NaN.
    log_chance = jnp.where(chance > 0, jnp.log(jnp.where(chance > 0, chance, 1)), -1e4)
    log_joint = jnp.asarray(log_prior) + log_chance.sum(axis=0)
    evidence = logsumexp(log_joint)
    numpyro.factor("evidence", evidence)
    numpyro.deterministic("log_posterior", log_joint - evidence)
    numpyro.deterministic("log_predictive", evidence - logsumexp(log_joint - log_chance, axis=1))
