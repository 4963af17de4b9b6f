"""A measurement whose noise has any shape, and whose distribution changed at one commit or at none."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro

from bayes_gbs._support.numpyro import dist
from bayes_gbs.models._constants.bisection import rounding_squares
from bayes_gbs.models._constants.resampling import (
    ASPECT_OF,
    FLAT_WIDTHS,
    LOG_FLAT_MASS,
    MEMORY_PRIOR,
    POOL,
    SLOPES,
    bad_share,
    blurred,
    change_prior,
    first_difference,
    leaning,
    rank_bins,
    recency,
)
from bayes_gbs.models._flaky_bisection import following, made_bad, sample_culprit


def resampled_numbers(
    descends: Any,
    queries: Any,
    answers: Any,
    *,
    prior: Any = None,
    direction: str = "up",
    resolution: float = 0.0,
    follows: Any = None,
) -> None:
    """A number is an earlier one of its sitting again, blurred. A change tilts which ones each side repeats.

    The noise so learns its own shape, with any modes and skew, and the evidence for a change is that of a rank test.

    The sites are ``hypothesis``, the commit that made a change either way or, last, none; ``change``, its size and
    whether it is of the level, the spread or the share of slow runs; ``memory``, 1 if recent numbers are repeated
    more, as on a machine that drifts; and the factor ``answers``. All can be enumerated. The width of the blur is
    summed out under a prior that is flat in its logarithm, so the evidence compares with that of `shifted_numbers`.

    Parameters
    ----------
    descends, queries, prior, direction, resolution, follows
        As for `shifted_numbers`.
    answers
        The number of each run. Their ranks shape the model, so they cannot be traced, and two in a row must differ.
    """
    descends, queries = jnp.asarray(descends, bool), jnp.asarray(queries, int)
    numbers, follows = np.asarray(answers, float), following(len(queries), follows)
    if not (unit := first_difference(numbers, follows)):
        raise ValueError("the answers set no scale; give two in a row that differ")
    changes = change_prior(direction)
    hypothesis = sample_culprit(len(descends), prior, changes.sum())
    change = numpyro.sample("change", dist.Categorical(probs=jnp.asarray(changes / changes.sum())))
    memory = numpyro.sample("memory", dist.Categorical(probs=jnp.asarray(MEMORY_PRIOR)))
    slope = jnp.where(hypothesis < len(descends), jnp.asarray(SLOPES)[change], 0)
    bad = made_bad(descends, hypothesis[..., None], queries)

    log_likelihood, usual, first = LOG_FLAT_MASS, FLAT_WIDTHS, 0
    for run, number in enumerate(numbers):
        if not follows[run]:
            first = run
            continue
        pool = slice(max(first, run - POOL), run)
        weights = recency(run - pool.start)
        gaps, rounding = (number - numbers[pool]) / unit, rounding_squares(1, resolution / unit)
        density, usual = blurred(gaps, rounding, usual, weights)
        bins = jnp.asarray(rank_bins(numbers[pool], weights)[:, ASPECT_OF])[memory, change]
        remembered = jnp.asarray(weights)[memory]
        tilt = leaning(bad_share(bad[..., pool], remembered), slope, bad[..., run])
        chances = remembered * jnp.take_along_axis(
            tilt, jnp.broadcast_to(bins, (*tilt.shape[:-1], bins.shape[-1])), -1
        )
        likelihood = (chances * jnp.asarray(density)[memory]).sum(axis=-1) / chances.sum(axis=-1)
        log_likelihood += jnp.log(likelihood / unit)
    numpyro.factor("answers", log_likelihood)
