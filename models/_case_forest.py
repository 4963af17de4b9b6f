"""The model of labelled cases: a generative forest, and the factors that calibrate it."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpyro
from jax.scipy.special import logsumexp

from bayes_gbs._math import blending
from bayes_gbs._support.numpyro import dist
from bayes_gbs.models._noisy_response import log_chance, observe_nothing, sample_hypothesis
from bayes_gbs.models._table_response import sample_answers


def case_forest(
    chances: Any,
    counts: Any,
    overall: Any,
    queries: Any,
    answers: Any = None,
    *,
    prior: Any = None,
    none_of_these: float = 0.0,
    powers: Any = None,
    novelty: Any = None,
) -> None:
    """A case has a label, and falls in one leaf of one tree, within which its answers are independent.

    The sites are ``hypothesis`` (the label), ``leaf`` and ``answers``. One more hypothesis, the last, stands for
    "none of these". ``leaf`` numbers the leaves of all the trees in turn, and is marked for enumeration.

    Given answers, two factors make the posterior true of cases that the trees have not seen. ``even_trees`` cancels
    each tree's own evidence: they were grown from the same cases, so one that fits better is no likelier.
    ``calibration`` takes the labels from the trees' average to ``powers`` of it and of the roots' naive Bayes, and
    gives "none of these" the odds of a logistic regression. `read_cases` fits both by cross-validation.

    Parameters
    ----------
    chances
        Labels by trees by leaves by queries by answers, padded with zeros. A tree's first leaf is its root, which
        has the label's typical answers.
    counts
        Labels by trees by leaves: the cases in each, and 0 for padding. Every tree holds the same cases.
    overall
        Queries by answers: the frequencies in all cases, from which "none of these" answers independently.
    queries, answers, none_of_these
        As for `table_response`.
    prior
        Weights of the labels; by default their counts.
    powers
        Three pairs, for when the answers have narrowed a tree down not at all, halfway, and to one leaf. By default
        each is (1, 0), which leaves the trees' average.
    novelty
        The coefficients of three signs of a new label: the log likelihood ratio of ``overall`` to the forest, how
        far the trees are narrowed down, and how much they disagree. By default (1, 0, 0), which is Bayes' rule.
    """
    chances, counts, overall = jnp.asarray(chances), jnp.asarray(counts, float), jnp.asarray(overall)
    queries = jnp.asarray(queries, int)
    n_labels, n_trees, _ = counts.shape
    usual = counts.sum(axis=(1, 2)) / counts.sum()
    prior = usual if prior is None else jnp.asarray(prior, float) / jnp.asarray(prior, float).sum()
    hypothesis = sample_hypothesis(jnp.append(prior * (1 - none_of_these), none_of_these))
    is_new, label = hypothesis == n_labels, jnp.minimum(hypothesis, n_labels - 1)
    log_leaves = log_chance(counts / counts.sum(axis=(1, 2), keepdims=True))
    # With probs, the padding's 0 is clamped.
    leaves = dist.Categorical(logits=log_leaves.reshape(n_labels, -1)[label], validate_args=False)
    leaf = numpyro.sample("leaf", leaves, infer={"enumerate": "parallel"})
    if not len(queries):
        observe_nothing("answers", answers)
        return
    # Padding has no weight, but enumeration visits it, and it has no distribution of answers.
    chances = jnp.where(counts[..., None, None] > 0, chances, overall)
    in_leaf = chances.reshape(n_labels, -1, *overall.shape)[label, leaf, queries]
    sample_answers(jnp.where(is_new[..., None], overall[queries], in_leaf), answers)
    if answers is None:
        return

    answers = jnp.asarray(answers, int)
    log_fits = log_chance(chances[..., queries, answers]).sum(axis=-1)
    log_independent = jnp.log(overall[queries, answers]).sum()
    shares = counts / counts.sum() * n_trees
    log_joint = log_chance(shares) + log_fits
    log_trees = logsumexp(log_joint, axis=(0, 2))
    tree = leaf // counts.shape[2]
    numpyro.factor("even_trees", -jnp.where(is_new, log_independent, log_trees[tree]))

    within = jnp.exp(log_joint - log_trees[:, None])
    roots = jax.nn.softmax(jnp.log(usual) + log_fits[:, 0, 0])
    supports = blending.support(within.sum(axis=(1, 2)) / n_trees, roots, usual)
    resolved = blending.resolution((within**2).sum() / n_trees, (shares**2).sum() / n_trees)
    log_ratio = log_independent - logsumexp(log_trees, b=1 / n_trees)
    signs = blending.strangeness(log_ratio, resolved, supports, usual)
    powers = jnp.asarray(blending.PLAIN if powers is None else powers)
    novelty = jnp.asarray(blending.INDEPENDENT if novelty is None else novelty)
    wanted = blending.blended(log_chance(prior), supports, resolved, powers)
    average = logsumexp(log_leaves + log_fits - log_trees[:, None], axis=(1, 2))
    changes = jnp.where(prior > 0, wanted - log_chance(prior) - average, 0)
    numpyro.factor("calibration", jnp.append(changes, signs @ novelty)[hypothesis])
