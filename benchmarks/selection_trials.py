"""One selection on each pool of a table, and what it states beside what is so."""

import json
from functools import partial

import numpy as np

import bayes_gbs as gbs
from benchmarks import trained_tables
from benchmarks.selection_baselines import regrets
from benchmarks.selection_tables import DISSENTING, LABELS, REAL, pool, true_scores

MARGIN = 0.01
CHECKS = range(10, LABELS + 1, 10)
RESAMPLED_CHECKS = (20, 60, 150)


def pools(kind, name, count):
    if kind in trained_tables.KINDS:
        return map(partial(trained_tables.KINDS[kind], name), range(count))
    return (pool((REAL | DISSENTING)[name](seed), seed) for seed in range(count))


def followed(predictions, labels, truth, seed, **options):
    """Over 100 labels: the summed regret; and at every tenth, what it states and what is so."""
    selection, regret, checks = gbs.ModelSelection(predictions, seed=seed, **options), 0, []
    for count in range(1, LABELS + 1):
        if (example := selection.ask()) is not None:
            selection.tell(example, labels[example])
        result = selection.result
        regret += (behind := truth.max() - truth[result.best[0]])
        if count in CHECKS:
            leader = next(selection.summary().itertuples())
            holds = leader.low - 1e-9 <= truth[leader.Index] <= leader.high + 1e-9
            checks.append((result.probability, behind <= MARGIN + 1e-12, holds))
    stated, true, holds = np.mean(checks, axis=0)
    return {
        "regret": regret,
        "stated": stated,
        "true": true,
        "holds": holds,
        "width": leader.high - leader.low,
    }


def stopped(predictions, labels, truth, seed, **options):
    result = gbs.ModelSelection(predictions, confidence=0.9, seed=seed, **options).run(labels.__getitem__)
    return {"right": float(truth.max() - truth[result.best[0]] <= MARGIN + 1e-12), "labels": result.n_queries}


def resampled(predictions, labels, seed):
    """At each check: the leader's two probabilities, and whether it is within the margin on the whole table."""
    truth, checks = true_scores(predictions, labels), []
    rows = np.random.default_rng(seed).integers(len(labels), size=300)
    selection = gbs.ModelSelection(predictions[rows], seed=seed)
    for count in range(1, RESAMPLED_CHECKS[-1] + 1):
        if (example := selection.ask()) is not None:
            selection.tell(example, labels[rows[example]])
        if count in RESAMPLED_CHECKS:
            leader = next(selection.report().itertuples())
            is_close = truth.max() - truth[leader.Index] <= MARGIN + 1e-12
            checks.append((leader.p_within_margin, leader.p_new_examples, is_close))
    return checks


def measure(kind, name, count, **options):
    """Print a JSON row for each pool."""
    rows = []
    for seed, drawn in enumerate(pools(kind, name, count)):
        trial = (*drawn, true_scores(*drawn, **options), seed)
        rows.append(
            stopped(*trial, **options) | followed(*trial, **options) | regrets(name, *trial, **options)
        )
    print(json.dumps(rows))
