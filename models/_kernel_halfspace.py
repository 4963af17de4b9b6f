"""A Gaussian prior on a halfspace in a kernel's space, seen through a transfer function and flipped labels."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpyro

from bayes_gbs._math.gaussian import opposed, winning_chances, with_flips
from bayes_gbs._math.information import Array, log_sum, namespace
from bayes_gbs._support.checks import whole
from bayes_gbs._support.numpyro import dist
from bayes_gbs.models._constants.halfspaces import NOISE_SHAPE, STEEPNESS_MEDIAN, STEEPNESS_SPREAD
from bayes_gbs.models._noisy_response import observe_nothing


def _softmax(scores: Array) -> Array:
    return namespace(scores).exp(scores - log_sum(scores, axis=-1, keepdims=True))


#: Each is scaled so that, of two classes, the second's chance has the slope 1 where their contrast is 0.
_TRANSFERS = {
    "erf": lambda scores: winning_chances(math.sqrt(2 * math.pi) * scores),
    "sigmoid": lambda scores: _softmax(math.sqrt(8) * scores),
}


def kernel_halfspace(
    features: Any,
    labels: Any = None,
    *,
    residual: Any = 0.0,
    transfer: str = "erf",
    steepness_prior: tuple[float, float] = (STEEPNESS_MEDIAN, STEEPNESS_SPREAD),
    noise_shape: float = NOISE_SHAPE,
    n_classes: int = 2,
) -> None:
    """P(label = 1 | x) = ρ + (1 − 2ρ)·φ_L(f(x)), with f = features·weights and standard normal weights.

    With more than two classes each has its own f, so the weights are coordinates × classes. Under the erf the label
    is the class whose f plus Gaussian jitter of variance 1/(2πL²) is largest, and under the sigmoid it follows the
    softmax of √8·L·f. With probability ρ it is then changed to one of the other classes. For two classes these
    rules give the formula above, with (f₁ − f₀)/√2 as f.

    The sites are ``weights``, ``steepness`` (L), ``noise`` (ρ) and ``labels``.

    Parameters
    ----------
    features
        Points × coordinates, such that features·featuresᵀ is the Gram matrix of the kernel.
    labels
        The index of each point's class, counted from 0; None samples them.
    residual
        For features of low rank, the part of each k(x, x) that they leave out. It is integrated out as
        independent jitter on f: exactly for the erf, and by the same formula for the sigmoid.
    transfer
        ``"erf"`` or ``"sigmoid"``.
    steepness_prior
        The median of L and the standard deviation of log L, which is normal.
    noise_shape
        2ρ is Beta(1, ``noise_shape``).
    n_classes
        The number of classes.
    """
    n_classes = whole("n_classes", n_classes, least=2)
    median, spread = steepness_prior
    # A median that the caller samples is traced, which only JAX can take the logarithm of.
    log_median = jnp.log(median) if isinstance(median, jax.Array) else math.log(median)
    shape = [features.shape[1]] if n_classes == 2 else [features.shape[1], n_classes]
    weights = numpyro.sample("weights", dist.Normal().expand(shape).to_event(len(shape)))
    steepness = numpyro.sample("steepness", dist.LogNormal(log_median, spread))
    noise = flip_rate(1.0, noise_shape)
    latent = opposed(features @ weights) if n_classes == 2 else features @ weights
    clean = class_chances(latent, steepness, residual, transfer)
    observe_labels(with_flips(clean, jnp.asarray(noise)[..., None], n_classes), labels)


def observe_labels(chances: Array, labels: Any) -> None:
    """The site ``labels``, from the chance of each class at each point. Those are the last two axes."""
    n_points, n_classes = chances.shape[-2:]
    if not n_points:
        observe_nothing("labels", labels)
        return
    label = dist.Bernoulli(chances[..., 1]) if n_classes == 2 else dist.Categorical(chances)
    with numpyro.plate("point", n_points):
        numpyro.sample("labels", label, obs=None if labels is None else jnp.asarray(labels))


def flip_rate(first: float, second: float) -> Array:
    """Sample the site ``noise``, which is half of a Beta(``first``, ``second``)."""
    halved = dist.transforms.AffineTransform(0.0, 0.5, domain=dist.constraints.unit_interval)
    return numpyro.sample("noise", dist.TransformedDistribution(dist.Beta(first, second), halved))


def class_chances(latent: Any, steepness: Any, residual: Any = 0.0, transfer: str = "erf") -> Any:
    """The chance of each class before flips, from their f along the last axis of ``latent``, in NumPy or JAX.

    ``residual`` is the variance of further jitter on each f. It and ``steepness`` broadcast over the other axes.
    """
    if transfer not in _TRANSFERS:
        raise ValueError(f"transfer must be 'erf' or 'sigmoid', not {transfer!r}")
    slope = steepness / (1 + 2 * math.pi * steepness**2 * residual) ** 0.5
    return _TRANSFERS[transfer](latent * namespace(slope).asarray(slope)[..., None])
