"""A measurement, such as a time, whose level moved at one commit or at none."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpyro

from bayes_gbs._support.numpyro import dist
from bayes_gbs.models._constants.bisection import (
    DRIFTS,
    EVENTS,
    NOISE_VARIANCES,
    STEP_VARIANCES,
    rounding_squares,
    shift_prior,
)
from bayes_gbs.models._flaky_bisection import following, made_bad, sample_culprit


def shifted_numbers(
    descends: Any,
    queries: Any,
    answers: Any,
    *,
    prior: Any = None,
    direction: str = "up",
    resolution: float = 0.0,
    follows: Any = None,
) -> None:
    """A number is the machine's level, plus a change if the commit is bad, plus noise with heavy tails.

    The sites are ``hypothesis``, the commit that made a change either way or, last, none; ``log_scale``, of an
    ordinary run's noise; ``shift``, the change in units of that scale, whose size is rarely below 1/2; ``drift``, 0
    for a steady machine, and 1 or 2 for a level that takes a random walk; ``events``, for each run whether its noise
    is ordinary, that of one of five sizes of stall or, last, the level jumped; ``levels``, one for the start of
    each sitting; and ``answers``. The steps of the walk are integrated out, so the answers are one normal vector.

    The levels and the log of the scale have flat priors, so that the units and the zero do not matter. Answers must
    therefore be given, and the posterior is proper from the second on. ``events`` is a vector on which all the answers
    depend, so it cannot be enumerated: sample it with ``DiscreteHMCGibbs``. A `Bisection` counts a change that goes
    against its direction with "nothing changed".

    Parameters
    ----------
    descends, queries, prior, direction, follows
        As for `flaky_runs`. A run that follows none has a new level.
    answers
        The number of each run.
    resolution
        The step to which the numbers were rounded. It keeps the scale from 0 when they are equal.
    """
    descends, queries = jnp.asarray(descends, bool), jnp.asarray(queries, int)
    follows = following(len(queries), follows)
    means, variances, weights = shift_prior(direction)
    hypothesis = sample_culprit(len(descends), prior, weights.sum())
    parts = dist.Categorical(probs=weights / weights.sum()), dist.Normal(means, variances**0.5)
    shift = numpyro.sample("shift", dist.MixtureSameFamily(*parts))
    scale = jnp.exp(numpyro.sample("log_scale", dist.ImproperUniform(dist.constraints.real, (), ())))
    numpyro.factor("rounding", -rounding_squares(follows.sum(), resolution) / (2 * scale**2))
    sitting = (~follows).cumsum() - 1
    flat = dist.ImproperUniform(dist.constraints.real, (), (int(sitting[-1]) + 1,))
    levels = jnp.asarray(numpyro.sample("levels", flat))
    drift = numpyro.sample("drift", dist.Categorical(probs=jnp.asarray(DRIFTS)))
    with numpyro.plate("run", len(queries)):
        events = numpyro.sample("events", dist.Categorical(probs=jnp.asarray(EVENTS)[drift]))

    # Two runs of one sitting share the steps that the level took up to the earlier of them.
    walked = (jnp.asarray(STEP_VARIANCES)[drift, events] * follows).cumsum()
    walked -= jnp.where(sitting[:, None] == sitting, walked, jnp.inf).min(axis=1)
    shared = jnp.minimum(walked[:, None], walked) * (sitting[:, None] == sitting)
    covariance = scale**2 * (shared + jnp.diag(jnp.asarray(NOISE_VARIANCES)[events]))
    mean = levels[sitting] + scale * shift * made_bad(descends, hypothesis, queries)
    numpyro.sample("answers", dist.MultivariateNormal(mean, covariance), obs=jnp.asarray(answers, float))
