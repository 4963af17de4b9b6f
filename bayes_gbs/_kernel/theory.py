"""The transfer functions, the norm that each needs, and the sample size that a norm needs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import fft, special

from bayes_gbs._math.information import log, log_sum
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import quoted

_NODES = 2**16
_MOST_DEGREE = 500
_LOG_LARGEST = math.log(np.finfo(float).max)


def sigmoid(a: Any, L: float) -> np.ndarray:
    """The transfer function 1/(1 + exp(−4La)), whose slope at 0 is L."""
    return special.expit(4 * _scaled(a, L))


def erf(a: Any, L: float) -> np.ndarray:
    """The transfer function (1 + erf(√π·L·a))/2, whose slope at 0 is L."""
    return special.ndtr(math.sqrt(2 * math.pi) * _scaled(a, L))


def piecewise_linear(a: Any, L: float) -> np.ndarray:
    """The transfer function clip(1/2 + La, 0, 1)."""
    return np.clip(0.5 + _scaled(a, L), 0, 1)


_TRANSFERS = {"sigmoid": sigmoid, "erf": erf, "piecewise_linear": piecewise_linear}


def norm_bound(L: float, transfer: str = "erf", *, accuracy: float | None = None) -> float:
    """B = Σ 2^j β_j², where Σ β_j a^j is the transfer function: the squared norm that holds its halfspaces.

    Parameters
    ----------
    L
        The steepness.
    transfer
        ``"erf"``, ``"sigmoid"`` or ``"piecewise_linear"``.
    accuracy
        None uses the function's own power series. A number uses a polynomial within that distance of it on
        [−1, 1], cut from its Chebyshev series; add the number to the excess error.

    Returns
    -------
    float
        ``inf`` past the range of a float, and where the function's own series gives no finite B: for the
        sigmoid from L = π/(4√2), and for the piecewise linear function above L = 1/2.

    Examples
    --------
    >>> round(norm_bound(1), 2), round(norm_bound(1, "sigmoid", accuracy=0.05), 3)
    (504.07, 2.808)
    """
    L = _steepness(L)
    if not isinstance(transfer, str) or transfer not in _TRANSFERS:
        raise ValueError(f"transfer must be one of {', '.join(_TRANSFERS)}, not {quoted(transfer)}")
    if accuracy is not None:
        return _polynomial_bound(L, transfer, within("accuracy", accuracy, 1e-9, 0.5, "[)"))
    if transfer == "piecewise_linear":
        return 0.25 + 2 * L**2 if L <= 0.5 else math.inf
    return _erf_bound(L) if transfer == "erf" else _sigmoid_bound(L)


def sample_size(B: float, epsilon: float, delta: float = 0.05) -> int:
    """How many examples bring the learner within ``epsilon`` of the best ‖v‖² ≤ B, except with chance ``delta``.

    The Rademacher bound (2√(2B) + (1 + √(2B))·√(2 ln(2/δ)))²/ε², rounded up.

    Examples
    --------
    >>> sample_size(1, 0.1)
    8810
    """
    reach = math.sqrt(2 * within("B", B, 0, 1e200, "(]"))
    deviation = math.sqrt(2 * math.log(2 / within("delta", delta, 1e-300, 1, "[)")))
    return math.ceil(((2 * reach + (1 + reach) * deviation) / within("epsilon", epsilon, 1e-30, 1)) ** 2)


def _steepness(L: float) -> float:
    return within("L", L, 1e-100, 1e100)


def _scaled(a: Any, L: float) -> np.ndarray:
    return _steepness(L) * np.asarray(a, dtype=float)


def _erf_bound(L: float) -> float:
    # The terms peak at n = 2πL²; those left out matter only where the sum has already overflowed.
    n = np.arange(1000)
    log_terms = (2 * n + 1) * math.log(2 * L**2) + 2 * n * math.log(math.pi)
    return 0.25 + _exp_sum(log_terms - 2 * (special.gammaln(n + 1) + np.log(2 * n + 1)))


def _sigmoid_bound(L: float) -> float:
    # |β_(2n−1)| = 2·λ(2n)/π·(4L/π)^(2n−1) with Dirichlet's λ, which tends to 1: a geometric series, corrected.
    ratio = 2 * (4 * L / math.pi) ** 2
    if ratio >= 1:
        return math.inf
    even = 2.0 * np.arange(1, 30)
    correction = (((1 - 2**-even) * special.zeta(even)) ** 2 - 1) @ ratio ** (even - 1)
    return 0.25 + 4 / math.pi**2 * float(ratio / (1 - ratio**2) + correction)


def _polynomial_bound(L: float, transfer: str, accuracy: float) -> float:
    series = fft.dct(_TRANSFERS[transfer](chebyshev.chebpts1(_NODES)[::-1], L)) / _NODES
    series[::2] = 0  # the function less 1/2 is odd
    series[0] = 0.5
    degree = int(np.count_nonzero(np.cumsum(np.abs(series[:0:-1])) > accuracy))
    if degree > _MOST_DEGREE:
        raise ValueError(
            f"accuracy {accuracy:g} at L = {L:g} needs a polynomial of degree over {_MOST_DEGREE}; "
            "allow a larger error, or lower L"
        )
    powers = chebyshev.cheb2poly(series[: degree + 1])
    return _exp_sum(np.arange(len(powers)) * math.log(2) + 2 * log(np.abs(powers)))


def _exp_sum(log_terms: np.ndarray) -> float:
    total = float(log_sum(log_terms))
    return math.exp(total) if total < _LOG_LARGEST else math.inf
