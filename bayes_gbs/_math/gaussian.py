"""What one label does to a Gaussian belief about the scores of the classes, by matching moments.

A label is the class whose score, plus Gaussian jitter, is the largest. Only differences of scores matter, so K
classes have K − 1 degrees of freedom, and the belief gives them all one variance. With two classes that is no
restriction. The last axis of a mean, a slope or a shift runs over the classes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import Array, binary_entropy, namespace

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
#: Values of the winning score, in standard deviations from the largest mean. The trapezoid rule on them is within
#: 0.001 for up to 100 classes.
_WINNING, _STEP = np.linspace(-3.4, 5.0, 16, retstep=True)
#: NumPy integrates over this many scores at a time, so that its work fits in the processor's cache.
_BLOCK = 2048


class Tilt(NamedTuple):
    """The derivatives of the log probability of an observation in the mean of the belief.

    A belief N(m, v) about f becomes N(m + v·slope, v − v²·curvature). Whatever has covariance c with f moves
    by c·slope and loses the variance c²·curvature. With flips the curvature can be negative.
    """

    slope: np.ndarray
    curvature: np.ndarray


class Lead(NamedTuple):
    """The chance that one class wins, and its gradient in the scores."""

    chance: np.ndarray
    gradient: np.ndarray


def density(z: Array) -> Array:
    """The standard normal density."""
    return namespace(z).exp(-z * z / 2 - _LOG_ROOT_TWO_PI)


def with_flips(probability: np.ndarray, noise: Array | float, n_classes: int = 2) -> np.ndarray:
    """The probability of an answer, where the share ``noise`` of answers is changed to any of the others."""
    each = noise / (n_classes - 1)
    return each + (1 - n_classes * each) * probability


def contrast(scores: np.ndarray) -> np.ndarray:
    """Of two classes, the one function whose sign picks the second. It has the variance of each score."""
    return (scores[..., 1] - scores[..., 0]) / math.sqrt(2)


def opposed(latent: Array) -> Array:
    """The scores of two classes that sum to 0 and have the `contrast` ``latent``."""
    return latent[..., None] * np.array([-1, 1]) / math.sqrt(2)


def winning_chances(scores: Array) -> Array:
    """The chance that each class has the largest of ``scores`` plus standard normal jitter, in NumPy or JAX."""
    n_classes = scores.shape[-1]
    if n_classes == 2:
        return _normal_cdf(contrast(scores)[..., None] * np.array([-1, 1]))
    if namespace(scores) is not np:
        return _shares(scores)
    rows = scores.reshape(-1, n_classes)
    return np.concatenate([_shares(rows[block]) for block in _blocks(rows)]).reshape(scores.shape)


def lead(scores: np.ndarray, labels: np.ndarray) -> Lead:
    """`winning_chances` of one class for each row of ``scores``."""
    if scores.shape[-1] == 2:
        z, sign = contrast(scores), 2 * labels - 1
        return Lead(_normal_cdf(sign * z), opposed(sign * density(z)))
    parts = [_lead(scores[block], labels[block]) for block in _blocks(scores)]
    return Lead(*map(np.concatenate, zip(*parts, strict=True)))


def label_tilt(mean: np.ndarray, spread: np.ndarray, label: Lead, noise: np.ndarray | float) -> Tilt:
    """Observe a label for each row, flipped at the rate ``noise``, which must be above 0.

    ``spread`` is the variance of a score plus that of the jitter, and ``label`` is the `lead` of mean/√spread. The
    chance depends on that ratio alone and obeys the heat equation, so its gradient gives its Laplacian too.
    """
    n_classes = mean.shape[1]
    kept = with_flips(np.ones(1), noise, n_classes) - with_flips(np.zeros(1), noise, n_classes)
    slope = label.gradient * (kept / with_flips(label.chance, noise, n_classes) / np.sqrt(spread))[:, None]
    return Tilt(slope, np.einsum("ic,ic->i", slope, slope + mean / spread[:, None]) / (n_classes - 1))


def site(mean: np.ndarray, variance: np.ndarray, tilt: Tilt, widening: float = 0.0) -> np.ndarray:
    """For each row, the precision and then the shift of a factor exp(shift·f − precision·‖f‖²/2) like ``tilt``.

    The mean is always matched, but the variance may grow by no more than the share ``widening``. At 0 no
    precision is negative, so a product of sites stays proper.
    """
    limit = 1 / np.maximum(variance, 1e-12)
    curvature = np.clip(tilt.curvature, -widening * limit, (1 - 1e-9) * limit)
    precision = curvature / (1 - variance * curvature)
    shift = tilt.slope * (1 + variance * precision)[:, None] + mean * precision[:, None]
    return np.column_stack([precision, shift])


def _normal_cdf(z: Array) -> Array:
    if namespace(z) is np:
        from scipy.special import ndtr

        return ndtr(z)
    from jax.scipy.special import erfc

    return erfc(-z / math.sqrt(2)) / 2


def _blocks(scores: np.ndarray) -> list[slice]:
    size = _BLOCK // scores.shape[1] + 1
    return [slice(start, start + size) for start in range(0, len(scores) or 1, size)]


def _race(scores: Array) -> tuple[Array, Array]:
    """At each of `_WINNING`: each class's density over its chance of being below, and the chance that all are."""
    gaps = (scores.max(axis=-1, keepdims=True) - scores)[..., None] + _WINNING
    below = _normal_cdf(gaps)
    return density(gaps) / below, float(_STEP) * below.prod(axis=-2)


def _shares(scores: Array) -> Array:
    hazards, all_below = _race(scores)
    chances = namespace(scores).einsum("...cu,...u->...c", hazards, all_below)
    return chances / chances.sum(axis=-1, keepdims=True)


def _lead(scores: np.ndarray, labels: np.ndarray) -> Lead:
    (hazards, all_below), labelled = _race(scores), (np.arange(len(scores)), labels)
    winning = hazards[labelled] * all_below
    gradient = -np.einsum("icu,iu->ic", hazards, winning)
    gradient[labelled] -= gradient.sum(axis=1)  # Raising every score changes nothing.
    return Lead(np.minimum(winning.sum(axis=1), 1), gradient)


def expected_entropy(
    mean: np.ndarray, variance: np.ndarray, jitter: np.ndarray | float, noise: np.ndarray | float
) -> np.ndarray:
    """The entropy, given f, of the sign of f plus jitter after flips; averaged over f ~ N(mean, variance).

    As a function of f the entropy is a bump above that of a flip. A Gaussian bump of the same height and the
    same curvature at its top stands in for it, which is within 0.005 nats.
    """
    floor = binary_entropy(np.asarray(noise))
    height = math.log(2) - floor
    width = jitter * math.pi * height / (2 * (1 - 2 * noise) ** 2)
    total = width + variance
    return floor + height * np.sqrt(width / total) * np.exp(-mean * mean / (2 * total))
