"""The models of tables: of entries that are written down, and of entries that are learned from cases."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro import handlers

from bayes_gbs._math.priors import STRANGENESS
from bayes_gbs.models._noisy_response import plate, sample_hypothesis, sample_rates


def table_response(
    fit: Any,
    miss: Any,
    queries: Any,
    answers: Any = None,
    *,
    prior: Any,
    noise: Any,
    negative: Any = 0.5,
    none_of_these: float = 0.0,
    strange: Any = None,
) -> None:
    """Each entry is a distribution over its column's answers: ``fit``, or with probability ``noise``, ``miss``.

    The sites are ``hypothesis`` and ``answers``. One more hypothesis, the last, stands for "none of these",
    and answers each query like a row drawn afresh, or one time in ten from ``strange``.

    Parameters
    ----------
    fit, miss
        Hypotheses by queries by answers, padded with zeros. The answers to a measurement are intervals.
    queries, answers
        The column asked each time, and the number of the answer; None to sample the answers.
    prior, noise
        As for `noisy_response`.
    negative
        Hypotheses by queries: 1 where an entry errs at the false-positive rate, 0 where at the false-negative
        rate, and 0.5 where at their mean.
    none_of_these
        The prior probability of the last hypothesis.
    strange
        Queries by answers. By default even over each query's answers.
    """
    false_positive, false_negative = sample_rates(noise)
    rate = (jnp.asarray(negative) * false_positive + (1 - jnp.asarray(negative)) * false_negative)[..., None]
    entries = (1 - rate) * jnp.asarray(fit) + rate * jnp.asarray(miss)
    possible = (jnp.asarray(fit) + jnp.asarray(miss)).any(axis=0)
    strange = possible / possible.sum(axis=1, keepdims=True) if strange is None else jnp.asarray(strange)
    entries = jnp.concatenate(
        [entries, ((1 - STRANGENESS) * entries.mean(axis=0) + STRANGENESS * strange)[None]]
    )
    prior = jnp.asarray(prior, float)
    hypothesis = sample_hypothesis(jnp.append(prior / prior.sum() * (1 - none_of_these), none_of_these))
    _answer(entries[hypothesis, jnp.asarray(queries, int)], answers)


def case_response(
    own: Any,
    typical: Any,
    label: Sequence[int],
    queries: Any,
    answers: Any = None,
    *,
    prior: Any,
    resemblance: float,
    temper: float = 1.0,
) -> None:
    """A new case resembles one past case of its label, which is what makes its answers correlated.

    The sites are ``hypothesis`` (the label), ``exemplar`` (the past case) and ``answers``.

    Parameters
    ----------
    own
        Past cases by queries by answers: each one's own answers as distributions, or its label's where it
        had none.
    typical
        Labels by queries by answers: the smoothed frequencies of each label.
    label
        The label of each past case.
    queries, answers, prior
        As for `table_response`.
    resemblance
        The chance that an answer is copied from the exemplar rather than drawn from its label.
    temper
        The power of the likelihood; below 1 it discounts the correlation that is left.
    """
    queries = jnp.asarray(queries, int)
    hypothesis = sample_hypothesis(prior)
    alike = jnp.asarray(label) == hypothesis
    exemplar = numpyro.sample("exemplar", dist.Categorical(probs=alike / alike.sum()))
    copied, drawn = jnp.asarray(own)[exemplar, queries], jnp.asarray(typical)[hypothesis, queries]
    with handlers.scale(scale=temper):
        _answer(resemblance * copied + (1 - resemblance) * drawn, answers)


def _answer(chances: Any, answers: Any) -> None:
    with plate("query", len(chances)):
        answer = dist.Categorical(logits=jnp.log(chances), validate_args=False)  # With probs, 0 is clamped.
        numpyro.sample("answers", answer, obs=None if answers is None else jnp.asarray(answers, int))
