"""The models of tables: of entries that are written down, and of entries that are learned from cases."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro import handlers

from bayes_gbs._math.priors import STRANGENESS
from bayes_gbs.models._noisy_response import log_chance, observe_nothing, sample_hypothesis, sample_rates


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
    prior = jnp.ones(len(entries) - 1) if prior is None else jnp.asarray(prior, float)
    hypothesis = sample_hypothesis(jnp.append(prior / prior.sum() * (1 - none_of_these), none_of_these))
    queries = jnp.asarray(queries, int)
    if not len(queries):
        observe_nothing("answers", answers)
        return
    sample_answers(entries[hypothesis, queries], answers)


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

    The sites are ``hypothesis`` (the label), ``exemplar`` (the past case) and ``answers``. ``exemplar`` is
    marked for enumeration, so ``DiscreteHMCGibbs`` sums it out: while it is held, the label cannot change.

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
    prior = jnp.ones(len(typical)) if prior is None else jnp.asarray(prior, float)
    hypothesis = sample_hypothesis(prior)
    alike = jnp.asarray(label) == hypothesis[..., None]
    # Enumeration also visits a label with no weight and no cases, where 0/0 would spoil the sum.
    alike |= (~alike.any(axis=-1) & (prior[hypothesis] == 0))[..., None]
    exemplar = numpyro.sample(
        "exemplar",
        dist.Categorical(probs=alike / alike.sum(axis=-1, keepdims=True)),
        infer={"enumerate": "parallel"},
    )
    if not len(queries):
        observe_nothing("answers", answers)
        return
    if jnp.ndim(exemplar):
        # Enumeration scales a label's sum by its best fit, even with a case of another label, which has no weight
        # and can make the rest underflow. So one of the label's own cases stands in.
        exemplar = jnp.where(jnp.asarray(label)[exemplar] == hypothesis, exemplar, alike.argmax(axis=-1))
    copied, drawn = jnp.asarray(own)[exemplar, queries], jnp.asarray(typical)[hypothesis, queries]
    with handlers.scale(scale=temper):
        sample_answers(resemblance * copied + (1 - resemblance) * drawn, answers)


def sample_answers(chances: Any, answers: Any) -> None:
    if answers is not None:
        answers = jnp.asarray(answers, int)
        # The log of a sum whose terms are all impossible hands a NaN gradient to each of their answers.
        possible = (chances[..., jnp.arange(chances.shape[-2]), answers] > 0).all(axis=-1)
        chances = jnp.where(possible[..., None, None], chances, jax.lax.stop_gradient(chances))
    with numpyro.plate("query", chances.shape[-2]):  # Enumerated sites add axes on the left.
        # With probs, 0 is clamped.
        answer = dist.Categorical(logits=log_chance(chances), validate_args=False)
        numpyro.sample("answers", answer, obs=answers)
