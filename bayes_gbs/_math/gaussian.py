"""What one binary observation does to a Gaussian belief, by matching moments."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import binary_entropy, log

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Tilt(NamedTuple):
    """The log probability of an observation, and its derivatives in the mean of the belief.

    A belief N(m, v) about f becomes N(m + v·slope, v − v²·curvature). Whatever has covariance c with f moves
    by c·slope and loses the variance c²·curvature. With flips the curvature can be negative.
    """

    log_mass: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray


def density(z: np.ndarray) -> np.ndarray:
    """The standard normal density."""
    return np.exp(-z * z / 2 - _LOG_ROOT_TWO_PI)


def with_flips(probability: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """The probability of an answer after it has been flipped at the rate ``noise``."""
    return noise + (1 - 2 * noise) * probability


def probit_tilt(mean: np.ndarray, spread: np.ndarray, sign: np.ndarray, noise: np.ndarray | float) -> Tilt:
    """Observe ``sign`` (±1): that of f plus Gaussian jitter, flipped at the rate ``noise``.

    ``spread`` is the variance of f plus that of the jitter, so the observation has the probability
    noise + (1 − 2·noise)·Φ(sign·mean/√spread).
    """
    from scipy.special import log_ndtr

    width = np.sqrt(spread)
    z = sign * mean / width
    log_kept = np.log1p(-2 * noise)
    log_mass = np.logaddexp(log(np.asarray(noise)), log_kept + log_ndtr(z))
    ratio = np.exp(log_kept - z * z / 2 - _LOG_ROOT_TWO_PI - log_mass)
    return Tilt(log_mass, sign * ratio / width, ratio * (ratio + z) / spread)


def site(
    mean: np.ndarray, variance: np.ndarray, tilt: Tilt, widening: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The (precision, shift) of the factor exp(shift·f − precision·f²/2) that has the effect of ``tilt``.

    The mean is always matched, but the variance may grow by no more than the share ``widening``. At 0 no
    precision is negative, so a product of sites stays proper.
    """
    curvature = np.maximum(tilt.curvature, -widening / np.maximum(variance, 1e-12))
    precision = curvature / (1 - variance * curvature)
    return precision, tilt.slope * (1 + variance * precision) + mean * precision


def expected_entropy(
    mean: np.ndarray, variance: np.ndarray, jitter: np.ndarray | float, noise: np.ndarray | float
) -> np.ndarray:
    """The entropy of the observation of `probit_tilt` given f, averaged over f ~ N(mean, variance).

    As a function of f the entropy is a bump above that of a flip. A Gaussian bump of the same height and the
    same curvature at its top stands in for it, which is within 0.005 nats.
    """
    floor = binary_entropy(np.asarray(noise))
    height = math.log(2) - floor
    width = jitter * math.pi * height / (2 * (1 - 2 * noise) ** 2)
    total = width + variance
    return floor + height * np.sqrt(width / total) * np.exp(-mean * mean / (2 * total))
