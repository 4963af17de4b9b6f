"""The models of tables: of entries that are written down, and of entries that are learned from cases."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro

from bayes_gbs._math import outsiders
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import Array, drawn
from bayes_gbs._support.numpyro import dist
from bayes_gbs.models._constants.identification import STRANGENESS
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
    shift: Any = 0.0,
    rate_weights: Any = None,
    characters: Any = None,
) -> None:
    """Each entry is a distribution over its column's answers: ``fit``, or with probability ``noise``, ``miss``.

    The sites are ``hypothesis`` and ``answers``. One more hypothesis, the last, stands for "none of these".
    Such a truth copies one row, but redraws each character at a rate of 0.05, 0.15, 0.3, 0.6 or 1: from another row,
    or one time in ten from ``strange``. It has one value of a character, however often that is asked. Given answers,
    what it copies and redraws is summed out. To sample several, the sites ``outsider`` and ``donor`` come first.

    Parameters
    ----------
    fit, miss
        Hypotheses by queries by answers, padded with zeros. The answers to a measurement are intervals.
    queries, answers
        The column asked each time, and the number of the answer; None to sample the answers.
    prior, noise
        As for `noisy_response`. `read_table` gives no prior to a row that has no entries.
    negative
        Hypotheses by queries: 1 where an entry errs at the false-positive rate, 0 where at the false-negative
        rate, and 0.5 where at their mean.
    none_of_these
        The prior probability of the last hypothesis.
    strange
        Queries by answers. By default even over each query's answers.
    shift
        For each column, how often an entry that "none of these" takes from a row is that row's ``miss`` instead.
    rate_weights
        The probabilities of the five rates. By default they are fitted to each row, as an outsider to the others.
    characters
        A number for each column, shared by those that ask the same thing: by default the columns that are equal but
        for the names of their answers. If JAX traces ``fit``, give this and ``rate_weights``.
    """
    false_positive, false_negative = sample_rates(noise)
    rate = (jnp.asarray(negative) * false_positive + (1 - jnp.asarray(negative)) * false_negative)[..., None]
    entries = (1 - rate) * jnp.asarray(fit) + rate * jnp.asarray(miss)
    prior = jnp.ones(len(entries)) if prior is None else jnp.asarray(prior, float)
    hypothesis = sample_hypothesis(jnp.append(prior / prior.sum() * (1 - none_of_these), none_of_these))
    queries = jnp.asarray(queries, int)
    if not len(queries):
        observe_nothing("answers", answers)
        return
    outside = entries[0, queries]  # Enumeration visits the last hypothesis even where it has no weight.
    if not isinstance(none_of_these, int | float) or none_of_these:
        with jax.ensure_compile_time_eval():
            possible = (jnp.asarray(fit) + jnp.asarray(miss)).any(axis=0)
            strange = (
                possible / possible.sum(axis=1, keepdims=True) if strange is None else jnp.asarray(strange)
            )
        if rate_weights is None or characters is None:
            found = fitted_outsider(fit, miss, strange, shift)
            characters = found[0] if characters is None else characters
            rate_weights = found[1] if rate_weights is None else rate_weights
        relatives = entries + jnp.asarray(shift)[..., None] * (jnp.asarray(miss) - entries)
        fresh = (1 - STRANGENESS) * relatives.mean(axis=0) + STRANGENESS * strange
        donors = outsiders.by_donor(jnp.concatenate([relatives, fresh[None]])[:, queries].transpose(1, 2, 0))
        shares = outsiders.outsider_prior(jnp.asarray(rate_weights), len(entries))
        asked = jnp.asarray(characters)[queries]
        is_same = asked[:, None] == asked
        if answers is None and len(queries) > 1:
            outside = _drawn(donors, shares, is_same)
        else:  # The chances of a first answer owe nothing to its value.
            outside = _summed_out(donors, shares, is_same, [0] if answers is None else answers)
    sample_answers(
        jnp.concatenate([entries[:, queries], outside[None]])[hypothesis, jnp.arange(len(queries))], answers
    )


def fitted_outsider(fit: Any, miss: Any, strange: Any, shift: Any) -> tuple[np.ndarray, np.ndarray]:
    """The default ``characters`` and ``rate_weights`` of `table_response`."""
    fit = np.asarray(fit, float)
    strange = np.asarray(strange, float)
    columns = {}
    relatives = fit + np.asarray(shift)[..., None] * (np.asarray(miss) - fit)
    for query in range(fit.shape[1]):
        first, codes = distinct(fit[:, query])
        if len(first) > 1:
            entries = outsiders.Entries(codes, fit[first, query], relatives[first, query], strange[query])
            columns[query] = entries.signature(), entries
    return outsiders.characters_and_rate_weights(columns, fit.shape[1])


def _drawn(donors: Array, shares: Array, is_same: Array) -> Array:
    """Draw an outsider, and return the chances of its answers. ``donors`` is queries by answers by donors.

    The sites are uniform numbers, since enumeration cannot follow a donor that several answers share.
    """
    outsider = drawn(shares, jnp.asarray(numpyro.sample("outsider", dist.Uniform())))
    # An outsider's chance of each donor is its likelihood of an answer that only that donor gives.
    law = outsiders.by_outsider(jnp.eye(donors.shape[-1]))[:, outsider]
    donor = drawn(law, jnp.asarray(numpyro.sample("donor", dist.Uniform().expand([len(donors)]).to_event(1))))
    return donors[jnp.arange(len(donors)), :, donor[is_same.argmax(axis=1)]]


def _summed_out(donors: Array, shares: Array, is_same: Array, answers: Any) -> Array:
    """The chances of an outsider's answers, each given those before it: the chain rule."""
    steps = jnp.arange(len(donors))
    answers = jnp.asarray(answers, int)
    is_earlier = steps < steps[:, None]
    log_before = jnp.where((is_same & is_earlier)[..., None], log_chance(donors[steps, answers]), 0).sum(
        axis=1
    )
    before = jax.nn.softmax(log_before)[:, None]
    chances = outsiders.by_outsider(before * donors) / outsiders.by_outsider(before)
    log_weights = log_chance(shares) + is_earlier @ jnp.log(chances[steps, answers])
    return (chances * jax.nn.softmax(log_weights)[:, None]).sum(axis=-1)


def sample_answers(chances: Array, answers: Any) -> None:
    """The site ``answers``, from the chance of each answer to each query. Those are the last two axes."""
    if answers is not None:
        answers = jnp.asarray(answers, int)
        # The log of a sum whose terms are all impossible hands a NaN gradient to each of their answers.
        possible = (chances[..., jnp.arange(chances.shape[-2]), answers] > 0).all(axis=-1)
        chances = jnp.where(possible[..., None, None], chances, jax.lax.stop_gradient(chances))
    with numpyro.plate("query", chances.shape[-2]):  # Enumerated sites add axes on the left.
        # With probs, 0 is clamped.
        answer = dist.Categorical(logits=log_chance(chances), validate_args=False)
        numpyro.sample("answers", answer, obs=answers)
