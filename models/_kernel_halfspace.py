"""A Gaussian prior on a halfspace in a kernel's space, seen through a transfer function and flipped labels."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from bayes_gbs._math.gaussian import with_flips
from bayes_gbs._math.priors import NOISE_SHAPE, STEEPNESS_MEDIAN, STEEPNESS_SPREAD
from bayes_gbs.models._noisy_response import observe_nothing

_TRANSFERS = {
    "erf": lambda a: jax.scipy.special.ndtr(math.sqrt(2 * math.pi) * a),
    "sigmoid": lambda a: jax.nn.sigmoid(4 * a),
}


def kernel_halfspace(
    features: Any,
    labels: Any = None,
    *,
    residual: Any = 0.0,
    transfer: str = "erf",
    steepness_prior: tuple[float, float] = (STEEPNESS_MEDIAN, STEEPNESS_SPREAD),
    noise_shape: float = NOISE_SHAPE,
) -> None:
    """P(label = 1 | x) = ρ + (1 − 2ρ)·φ_L(f(x)), with f = features·weights and standard normal weights.

    The sites are ``weights``, ``steepness`` (L), ``noise`` (ρ) and ``labels``.

    Parameters
    ----------
    features
        Points × coordinates, such that features·featuresᵀ is the Gram matrix of the kernel.
    labels
        0 or 1 for each point; None samples them.
    residual
        For features of low rank, the part of each k(x, x) that they leave out. It is integrated out as
        independent jitter on f: exactly for the erf, and by the same formula for the sigmoid.
    transfer
        ``"erf"`` or ``"sigmoid"``.
    steepness_prior
        The median of L and the standard deviation of log L, which is normal.
    noise_shape
        2ρ is Beta(1, ``noise_shape``).
    """
    median, spread = steepness_prior
    # A median that the caller samples is traced, which only JAX can take the logarithm of.
    log_median = jnp.log(median) if isinstance(median, jax.Array) else math.log(median)
    weights = numpyro.sample("weights", dist.Normal().expand([features.shape[1]]).to_event(1))
    steepness = numpyro.sample("steepness", dist.LogNormal(log_median, spread))
    halved = dist.transforms.AffineTransform(0.0, 0.5, domain=dist.constraints.unit_interval)
    noise = numpyro.sample("noise", dist.TransformedDistribution(dist.Beta(1.0, noise_shape), halved))
    probability = with_flips(transferred(features @ weights, steepness, residual, transfer), noise)
    if not features.shape[0]:
        observe_nothing("labels", labels)
        return
    with numpyro.plate("point", features.shape[0]):
        numpyro.sample(
            "labels", dist.Bernoulli(probability), obs=None if labels is None else jnp.asarray(labels)
        )


def transferred(latent: Any, steepness: Any, residual: Any, transfer: str) -> Any:
    """φ_L(latent), flattened by jitter of variance ``residual``."""
    if transfer not in _TRANSFERS:
        raise ValueError(f"transfer must be 'erf' or 'sigmoid', not {transfer!r}")
    return _TRANSFERS[transfer](steepness * latent / jnp.sqrt(1 + 2 * math.pi * steepness**2 * residual))
