"""A prior from past searches, by empirical Bayes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.fft import dct, idct

from bayes_gbs._core.loop import Loop, checked_loop
from bayes_gbs._core.parametric import Parametric
from bayes_gbs._support.text import quoted

_ROUNDS, _FOLDS = 8, 10
#: The most searches times hypotheses.
MAX_ENTRIES = 10**7


def learn_prior(searches: Iterable[Loop[Any]]) -> Any:
    """A smoothed p0 for the next search, from past ones of the same problem, finished or not. ``prior=`` takes it.

    Each search counts by the likelihood of its answers, so one that stopped unsure counts for less, and the prior
    under which it ran is divided out.

    Returns
    -------
    Series or dict
        For a list of hypotheses, their weights: the mean posterior, iterated as in EM, with an even share mixed in.
        Hypotheses that are numbers also lend weight to their neighbors. Both kinds of smoothing are as strong as
        best predicts searches that are held out. For particles, a NumPyro distribution for each continuous site: a
        Gaussian in its unconstrained space, as wide as the searches differ and as they are few.
    """
    if isinstance(searches, Loop) or not isinstance(searches, Iterable):
        raise ValueError(f"searches must be a list of past searches, not {quoted(searches)}")
    loops = [checked_loop("each search", search) for search in searches]
    if not loops:
        raise ValueError("there are no searches to learn from; give at least one")
    hypotheses = list(loops[0].initial.hypotheses)
    if any(list(loop.initial.hypotheses) != hypotheses for loop in loops):
        raise ValueError("the searches have different hypotheses; give searches of one problem")
    if not hypotheses:
        if not all(isinstance(loop.belief, Parametric) for loop in loops):
            raise ValueError("this job has no list of hypotheses that a prior could weigh")
        from bayes_gbs._experiments.population import population

        return population([loop.belief for loop in loops])
    if len(loops) * len(hypotheses) > MAX_ENTRIES:
        raise ValueError(f"searches × hypotheses is past the limit of {MAX_ENTRIES:,}; use fewer searches")
    weights = _weights(np.array([_likelihood(place, loop) for place, loop in enumerate(loops)]), hypotheses)
    return pd.Series(weights, pd.Index(hypotheses, tupleize_cols=False), name="prior")


def _likelihood(place: int, loop: Loop[Any]) -> np.ndarray:
    """The likelihood of a search's answers under each hypothesis, scaled to a largest value of 1."""
    prior, posterior = np.asarray(loop.initial.posterior), np.asarray(loop.belief.posterior)
    if not posterior.any():
        raise ValueError(f"the answers of search {place} rule out every hypothesis; leave it out")
    ratio = posterior / np.where(prior > 0, prior, 1)
    return ratio / ratio.max()


def _weights(likelihoods: np.ndarray, hypotheses: list[Any]) -> np.ndarray:
    """The prior by EM, with the smoothing that best predicts searches that are held out."""
    n, size = likelihoods.shape
    numeric = all(isinstance(name, int | float) and not isinstance(name, bool) for name in hypotheses)
    order = np.argsort(hypotheses) if numeric else np.arange(size)
    widths = [0, *np.geomspace(0.5, size / 4, 7)] if numeric and size > 2 else [0]
    likelihoods = likelihoods[:, order]
    folds = np.arange(n) % _FOLDS

    def fitted(training: np.ndarray, width: float, even: float) -> np.ndarray:
        prior = np.full(size, 1 / size)
        for _ in range(_ROUNDS):
            counts = prior * ((1 / (training @ prior)) @ training)
            prior = ((_blurred(counts, width) if width else counts) + even / size) / (len(training) + even)
        return prior

    def held_out(smoothing: tuple[float, float]) -> float:
        parts = (
            likelihoods[folds == k] @ fitted(likelihoods[folds != k], *smoothing) for k in np.unique(folds)
        )
        return sum(np.log(part).sum() for part in parts)

    # At least one search's worth is spread evenly, so that nothing is ruled out. Ties go to the smoother.
    choices = [(width, even) for even in np.geomspace(max(size, 2), 1, 4) for width in widths[::-1]]
    return fitted(likelihoods, *max(choices, key=lambda smoothing: round(held_out(smoothing), 9)))[
        np.argsort(order)
    ]


def _blurred(counts: np.ndarray, width: float) -> np.ndarray:
    """Counts blurred by a Gaussian that is reflected at the ends. The cosine transform is quick at any width."""
    frequencies = np.pi * np.arange(len(counts)) / len(counts)
    return np.maximum(idct(dct(counts) * np.exp(width**2 * (np.cos(frequencies) - 1))), 0)
