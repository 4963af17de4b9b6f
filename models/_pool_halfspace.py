"""The active learner's model: a halfspace under one of several kernels, and how far its forecasts can be trusted."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
import numpyro

from bayes_gbs._math.gaussian import winning_chances, with_flips
from bayes_gbs._support.checks import whole
from bayes_gbs._support.numpyro import dist
from bayes_gbs.models._constants.halfspaces import (
    POOL_NOISE,
    RELEVANCE_VARIANCES,
    SHARPNESS_SPREAD,
    relevance_prior,
    sharpness_drift,
    sharpness_median,
)
from bayes_gbs.models._kernel_halfspace import class_chances, flip_rate, observe_labels


def pool_halfspace(
    features: Any,
    columns: Any,
    labels: Any = None,
    *,
    steepness: Any,
    column_variance: Any,
    n_classes: int = 2,
) -> None:
    """`kernel_halfspace` under one of several kernels, each as likely, where a few columns may matter on their own.

    Under kernel k, the classes have f = features[k]·weights + √column_variance[k]·columns·column_weights. The
    weights are standard normal. A column's weights have one of three variances, which is summed out: next to none
    for most columns, and 1 for about three.

    The sites are ``kernel``, ``weights``, ``column_weights``, ``noise`` (ρ) and ``labels``. 2ρ is Beta(1/2, 2), whose
    peak at 0 allows for clean labels.

    Parameters
    ----------
    features
        Kernels × points × coordinates, such that features[k]·features[k]ᵀ is the Gram matrix of kernel k.
    columns
        Points × standardised columns.
    labels
        The index of each point's class, counted from 0; None samples them.
    steepness, column_variance
        For each kernel, its L and how much the columns may add.
    n_classes
        The number of classes.
    """
    n_classes = whole("n_classes", n_classes, least=2)
    n_kernels, n_points, rank = features.shape
    n_columns = columns.shape[1]
    kernel = numpyro.sample("kernel", dist.Categorical(logits=jnp.zeros(n_kernels)))
    weights = numpyro.sample("weights", dist.Normal().expand([rank, n_classes]).to_event(2))
    scales = jnp.sqrt(jnp.array(RELEVANCE_VARIANCES))[:, None]
    relevant = dist.MixtureSameFamily(
        dist.Categorical(jnp.array(relevance_prior(n_columns))),
        dist.Normal(jnp.zeros(n_classes), scales).to_event(1),
    )
    column_weights = numpyro.sample("column_weights", relevant.expand([n_columns]).to_event(1))
    noise = flip_rate(*POOL_NOISE)
    from_columns = jnp.sqrt(jnp.asarray(column_variance))[:, None, None] * (columns @ column_weights)
    clean = class_chances(features @ weights + from_columns, jnp.asarray(steepness)[:, None])
    # Enumeration gives ``kernel`` an axis that the points fill; with none, there is nothing to choose between.
    chosen = clean[kernel, jnp.arange(n_points)] if n_points else clean[0]
    observe_labels(with_flips(chosen, noise, n_classes), labels)


def forecast_sharpness(
    scores: Any, labels: Any = None, *, weights: Any, noise: Any, chosen: bool = False
) -> None:
    """Labels given the forecasts that were made before they were seen, with every score multiplied by one number.

    No kernel is exactly right for real data, and `pool_halfspace` is only approximated, so its scores can be too timid
    or too bold. The sites are ``sharpness``, which is log-normal with a median of 1.1·(classes/2)^0.3, and ``labels``.

    Parameters
    ----------
    scores
        Points × kernels × classes: the mean of each f, in standard deviations of f plus its jitter.
    labels
        The index of each point's class, counted from 0; None samples them.
    weights, noise
        Points × kernels: the probability of each kernel, and its mean flip rate, at the time of the forecast.
    chosen
        Whether the points were chosen, and so are no random sample of their pool. That adds the site
        ``pool_sharpness``, for the present scores of the other points. Its log is normal about that of ``sharpness``,
        with the variance 4/(10 + points).
    """
    n_classes = scores.shape[-1]
    prior = dist.LogNormal(math.log(sharpness_median(n_classes)), SHARPNESS_SPREAD)
    sharpness = numpyro.sample("sharpness", prior)
    if chosen:
        numpyro.sample("pool_sharpness", dist.LogNormal(jnp.log(sharpness), sharpness_drift(len(scores))))
    clean = winning_chances(sharpness * jnp.asarray(scores))
    answered = with_flips(clean, jnp.asarray(noise)[..., None], n_classes)
    observe_labels(jnp.einsum("pk,pkc->pc", jnp.asarray(weights), answered), labels)
