"""Draws of every model's score on new examples like those of the pool."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from bayes_gbs._jobs.selection.ballots import Ballots
from bayes_gbs._jobs.selection.metrics import Metric
from bayes_gbs._jobs.selection.outcomes import Evidence
from bayes_gbs._jobs.selection.tallies import Tallier, drawn_options

_DRAWS = 512
#: A pool with more options than this speaks through a random sample of its examples, which adds a little doubt.
_MOST_OPTIONS = 40_000
#: The bootstrap's prior: this many more examples, which each model gets right by the toss of a coin. Without them a
#: model that has lost none of five examples could never lose one.
_UNSEEN = 2


def population_scores(
    ballots: Ballots,
    metric: Metric,
    evidence: Evidence,
    told: Mapping[int, int | None],
    rng: np.random.Generator,
) -> np.ndarray:
    """Each model's metric on the population that the pool is a sample of, shaped (model, draw).

    Each draw fills in the unknown labels, and weighs the examples by the Bayesian bootstrap. So even a pool that is
    wholly labelled leaves doubt about a narrow lead. ``told`` has the code of each known label by its row, or None
    for a class that no model predicts.
    """
    examples = rng.permutation(ballots.n_examples)
    examples = examples[np.cumsum(ballots.n_options[examples]) <= _MOST_OPTIONS]
    tallier = Tallier(ballots, metric.kinds)
    familiar = 1 - rng.beta(*evidence.novelty, size=_DRAWS)
    tallies = predicted = total = np.zeros(1)
    for block in tallier.blocks(examples, evidence.weights.draw(_DRAWS, rng)):
        labels = drawn_options(block, familiar, rng)
        for place in np.flatnonzero(~evidence.unlabelled[block.examples]):
            labels[:, place], row = 0, block.examples[place]
            if (code := told[row]) is not None:
                labels[ballots.options(row)[code], place] = 1
                block.unvoted[place] = np.arange(len(metric.predicted)) == metric.kinds[code]
        frequencies = rng.standard_exponential(labels.shape[1:], np.float32)
        tallies = tallies + tallier.mean([block._replace(chances=labels * frequencies)])
        predicted = predicted + tallier.predicted(block, frequencies)
        total = total + frequencies.sum(axis=0)
    for _ in range(_UNSEEN):
        kinds = rng.choice(metric.kinds, _DRAWS, p=ballots.frequencies)
        frequency = rng.standard_exponential(_DRAWS)
        right = frequency[:, None] * rng.integers(2, size=(_DRAWS, ballots.n_models))
        tallies[kinds, :, np.arange(_DRAWS)] += np.column_stack([right, frequency])
        predicted[kinds, :, np.arange(_DRAWS)] += right
        total += frequency
    scale = ballots.n_examples / total
    return metric.value(scale * tallies, len(evidence.novel), scale * predicted)
