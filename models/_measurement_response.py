"""The model of a measurement in a table."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs._math.information import Array
from bayes_gbs._support.numpyro import dist
from bayes_gbs.models._constants.identification import (
    NEAR_MISS,
    SHIFTED,
    WRONGLY_INAPPLICABLE,
    near_miss_scale,
)
from bayes_gbs.models._table_response import fitted_outsider, table_response


def measurement_response(
    low: Any,
    high: Any,
    cuts: Any,
    answers: Any,
    *,
    prior: Any,
    noise: Any,
    share: Any = None,
    inapplicable: Any = None,
    none_of_these: float = 0.0,
    shift: float = SHIFTED,
    rate_weights: Any = None,
) -> None:
    """A right measurement is uniform over a range. A wrong one is a near miss, or anything at all.

    A near miss falls off exponentially from the range's ends, and anything at all is Cauchy, as wide as the column.
    Past an open end the density is a half-Cauchy of that width. An unknown entry answers half the time like a known
    one, and else anything at all. The sites are those of `table_response`.

    Parameters
    ----------
    low, high
        Hypotheses by ranges: their ends, counted in the column's last decimal place, so that 3..5 runs from 2.5 to
        5.5. An open end is infinite. NaN pads, and an unknown entry has nothing else.
    cuts
        The rising bounds between the intervals in which a measurement is reported.
    answers
        The number of each answer's interval, or ``len(cuts) + 1`` for "n/a"; None to sample one.
    prior, noise, none_of_these, shift, rate_weights
        As for `table_response`. For a column of counts, `read_table` takes the shift to be 0.
    share
        Hypotheses by ranges: their weights, even by default.
    inapplicable
        For each hypothesis, the chance that the right answer is "n/a".
    """
    with jax.ensure_compile_time_eval():
        fit, miss, strange = _response(low, high, cuts, share, inapplicable)
        # How alike the rows are is judged between the ends of their own ranges, however the answers are cut.
        ends = np.unique(np.concatenate([np.ravel(low), np.ravel(high)]).astype(float))
        finest = _response(low, high, ends[np.isfinite(ends)], share, inapplicable)
        rate_weights = fitted_outsider(*finest, shift)[1] if rate_weights is None else rate_weights
    queries = np.zeros(1 if answers is None else len(answers), int)
    outsider = {"strange": strange, "shift": shift, "characters": [0], "rate_weights": rate_weights}
    table_response(
        fit, miss, queries, answers, prior=prior, noise=noise, none_of_these=none_of_these, **outsider
    )


def _response(low: Any, high: Any, cuts: Any, share: Any, inapplicable: Any) -> tuple[Array, Array, Array]:
    """The ``fit``, ``miss`` and ``strange`` of `table_response`."""
    low, high = (np.array(ends, float).reshape(len(ends), -1, 1) for ends in (low, high))
    void = np.zeros((len(low), 1)) if inapplicable is None else np.reshape(inapplicable, (-1, 1))
    weight = ~np.isnan(low) * (1.0 if share is None else np.reshape(share, low.shape))
    known = (weight.any(axis=1) | (void > 0))[:, 0]
    weight = weight / np.maximum(weight.sum(axis=1, keepdims=True), 1e-300) * (1 - void[:, None])

    down, up = np.isinf(low), np.isinf(high)
    low, high = np.where(down, high - 1, low), np.where(up, low + 1, high)
    first, last = np.nanmin(low), np.nanmax(high)
    low, high = np.where(np.isnan(low), first, low), np.where(np.isnan(high), last, high)
    cuts = jnp.asarray(cuts, float)
    radius = (last - first) / 2

    def masses(cdf: Array) -> Array:
        return jnp.diff(cdf, prepend=0.0, append=1.0)

    def beyond(distribution: dist.Distribution, distance: Array) -> Array:
        return distribution.cdf(jnp.maximum(distance, 0))

    tail, slip = dist.HalfCauchy(radius), dist.Exponential(1 / near_miss_scale(low, high, last - first))
    within = dist.Uniform(low, high).cdf(cuts)
    right = masses(
        jnp.where(up, beyond(tail, cuts - low), jnp.where(down, 1 - beyond(tail, high - cuts), within))
    )
    above, below = masses(beyond(slip, cuts - high)), masses(1 - beyond(slip, low - cuts))
    near = jnp.where(up, below, jnp.where(down, above, (above + below) / 2))
    anything = masses(dist.Cauchy(first + radius, radius).cdf(cuts))

    lost = WRONGLY_INAPPLICABLE * void.any()
    wrong = (1 - lost) * (NEAR_MISS * near + (1 - NEAR_MISS) * anything)
    fit = jnp.hstack([(weight * right).sum(axis=1), void])
    miss = jnp.hstack([(weight * wrong).sum(axis=1) + void * anything, (1 - void) * lost])
    strange = jnp.append(anything, 0.0)
    unknown = (fit[known].mean(axis=0) + strange) / 2
    fit, miss = (jnp.where(known[:, None], chances, unknown)[:, None] for chances in (fit, miss))
    return fit, miss, strange[None]
