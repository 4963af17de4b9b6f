"""Each of an active learner's labels, judged by all the others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.active.pool import PoolPosterior
from bayes_gbs._math.gaussian import winning_chances, with_flips
from bayes_gbs._support.progress import progress
from bayes_gbs._support.threads import one_thread


class Doubts(NamedTuple):
    """For each label: its probability given the others, that it was flipped, and the likeliest other class."""

    forecast: np.ndarray
    wrong: np.ndarray
    rival: np.ndarray


def doubts(posterior: PoolPosterior, sharpness: float) -> Doubts:
    """The `Doubts` of all labels. EP's cavities are leave-one-out posteriors already, so one run does it."""
    if not len(posterior.labels):
        return Doubts(np.zeros(0), np.zeros(0), np.zeros(0, int))
    n_classes = posterior.n_classes
    at_label = (np.arange(len(posterior.labels)), posterior.labels)
    surprises, true = np.zeros(len(posterior.labels)), np.zeros((len(posterior.labels), n_classes))
    with one_thread():
        fits = progress(posterior.fits(sweeps=0), "leaving out labels", len(posterior.weights))
        for weight, (process, fit) in zip(posterior.weights, fits, strict=True):
            joint = winning_chances(sharpness * fit.others)
            joint *= with_flips(np.eye(n_classes)[posterior.labels], process.noise, n_classes)
            forecast = joint.sum(axis=1)
            # A kernel's weight without a label is its weight with it, over the probability that it gave it.
            surprises += weight / forecast
            true += weight * joint / forecast[:, None]
    true[at_label] = 0
    return Doubts(1 / surprises, true.sum(axis=1), true.argmax(axis=1))
