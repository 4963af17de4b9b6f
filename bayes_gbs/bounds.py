"""The bounds of Nowak's paper as formulas. `bayes_gbs.certify` applies them to a problem.

Throughout, ``true_noise`` is the paper's α, the most that an answer errs, and ``noise`` its β, the rate that
the update assumes. A bound on a probability is returned as the formula gives it, also where that exceeds 1.
"""

from __future__ import annotations

import math

import numpy as np

from bayes_gbs._math.information import binary_entropy, expected_gain
from bayes_gbs._support.checks import whole, within

__all__ = [
    "adaptive_decided",
    "agnostic_error",
    "agnostic_excess",
    "best_noise",
    "capacity",
    "decay_rate",
    "epsilon",
    "error_floor",
    "gbs_depth",
    "lies_floor",
    "lies_queries",
    "modified_sgbs_error",
    "modified_sgbs_queries",
    "ngbs_error",
    "ngbs_repeats",
    "runoff_error",
    "sgbs_error",
    "stopping_error",
]

_MAX_REPEATS = 10**9


def gbs_depth(n_hypotheses: int, coherence: float, k: int) -> int:
    """Theorem 1: GBS needs at most ⌈ln N / ln(1/ρ)⌉ queries, ρ = max{(1+c*)/2, (k+1)/(k+2)}.

    It never needs more than N - 1, which may be less.
    """
    k = whole("k", k, least=1)
    rho = max((1 + _coherence(coherence)) / 2, (k + 1) / (k + 2))
    return math.ceil(math.log(_count(n_hypotheses)) / -math.log(rho) - 1e-9)


def ngbs_error(depth: int, repeats: int, true_noise: float) -> float:
    """Theorem 2: NGBS fails with probability at most n₀ P(Binomial(R, α) ≥ R/2)."""
    from scipy.special import bdtrc

    repeats = whole("repeats", repeats, least=1)
    return whole("depth", depth) * float(bdtrc((repeats - 1) // 2, repeats, _alpha(true_noise)))


def ngbs_repeats(depth: int, true_noise: float, delta: float) -> int:
    """The smallest odd R for which `ngbs_error` is at most ``delta``."""
    from bisect import bisect_left

    delta, odd = _delta(delta), range(1, _MAX_REPEATS, 2)
    hoeffding = math.log(max(depth, 1) / delta) / (2 * (0.5 - _alpha(true_noise)) ** 2)
    if hoeffding >= odd[-1]:
        raise ValueError(f"true_noise {true_noise} is so near 0.5 that each query needs over 10^9 repeats")
    enough = int(hoeffding) // 2 + 1
    return odd[bisect_left(odd, True, hi=enough, key=lambda r: ngbs_error(depth, r, true_noise) <= delta)]


def epsilon(true_noise: float, noise: float) -> float:
    """ε = (1-2β)(β-α) / (β(1-β)). One query multiplies E[C] by 1 - ε × (share of rivals that it opposes)."""
    alpha, beta = _alpha(true_noise), within("noise", noise, 0, 0.5)
    return float(expected_gain(np.array(alpha), np.array(beta)))


def best_noise(true_noise: float) -> float:
    """The β that makes ε largest: √α / (√α + √(1-α))."""
    alpha = _alpha(true_noise)
    return math.sqrt(alpha) / (math.sqrt(alpha) + math.sqrt(1 - alpha))


def decay_rate(coherence: float, true_noise: float, noise: float) -> float:
    """Theorem 4's λ = ε min{(1-c*)/2, 1/4}, for a 1-neighborly problem and β > α."""
    return _gain(true_noise, noise) * min((1 - _coherence(coherence)) / 2, 0.25)


def modified_sgbs_error(odds: float, rate: float, n_queries: int) -> float:
    """Theorem 4: modified SGBS errs with probability at most C₀(1-λ)ⁿ. A uniform prior has C₀ = N - 1."""
    return _odds(odds) * (1 - within("rate", rate, 0, 1)) ** whole("n_queries", n_queries)


def modified_sgbs_queries(odds: float, rate: float, delta: float) -> int:
    """Theorem 4: ⌈ln((C₀+1)/δ) / λ⌉ queries bring the error below δ. For a uniform prior C₀ + 1 = N."""
    return math.ceil((math.log1p(_odds(odds)) - math.log(_delta(delta))) / within("rate", rate, 0, 1, "(]"))


def sgbs_error(potential: float, separation: float, true_noise: float, noise: float, n_queries: int) -> float:
    """Plain SGBS errs with probability at most Φ₀(1 - εs)^(n/2), for β > α.

    The ``potential`` is Φ₀ = √((1 - Σp₀²)/2) / p₀(h*). The ``separation`` s is (1 - c*²)/2 for a 1-neighborly
    problem, and 2/(N(N-1)) for any.
    """
    shrink = 1 - _gain(true_noise, noise) * within("separation", separation, 0, 1)
    return within("potential", potential, 0, math.inf) * shrink ** (whole("n_queries", n_queries) / 2)


def stopping_error(odds: float, confidence: float) -> float:
    """In place of Theorem 3: for β ≥ α, a stop at ``confidence`` = 1 - η errs at most C₀ η/(1-η) of the time."""
    confidence = within("confidence", confidence, 0, 1, "(]")
    return _odds(odds) * (1 - confidence) / confidence


def runoff_error(n_queries: int, gap: float) -> float:
    """Lemma 4: m queries pick the worse of two with probability at most exp(-m g²/2), g their gap on Δ."""
    return math.exp(-whole("n_queries", n_queries) * within("gap", gap, 0, 1) ** 2 / 2)


def agnostic_excess(budget: int) -> float:
    """Theorem 5: the expected risk exceeds that of the better part by at most 1/√(e m), m = ⌊n/3⌋."""
    return 1 / math.sqrt(math.e * (whole("budget", budget, least=3) // 3))


def agnostic_error(n_hypotheses: int, rate: float, true_noise: float, budget: int) -> float:
    """Theorem 5: with the truth in the class, the error is at most N exp(-λm) + exp(-m(1-2α)²/2)."""
    third = whole("budget", budget, least=3) // 3
    search = _count(n_hypotheses) * math.exp(-within("rate", rate, 0, 1) * third)
    return search + runoff_error(third, 1 - 2 * _alpha(true_noise))


def adaptive_decided(yes: int, no: int, delta: float) -> bool:
    """Whether repeated answers rule out a fair coin at level δ: 2ᵗ u!(t-u)! / (t+1)! ≥ 1/δ."""
    total = whole("yes", yes) + whole("no", no)
    log_odds = total * math.log(2) + math.lgamma(yes + 1) + math.lgamma(no + 1) - math.lgamma(total + 2)
    return log_odds >= -math.log(_delta(delta)) - 1e-12


def lies_queries(depth: int, lies: int) -> int:
    """Search against at most E lies ends within n₀(E+1) + E queries."""
    return whole("depth", depth) * (whole("lies", lies) + 1) + lies


def lies_floor(n_hypotheses: int, lies: int) -> int:
    """No method survives E lies in fewer queries than the least n with 2ⁿ ≥ N Σ_{j≤E} C(n, j)."""
    n_hypotheses, lies, n = _count(n_hypotheses), whole("lies", lies, most=1000), 0
    while 2**n < n_hypotheses * sum(math.comb(n, j) for j in range(lies + 1)):
        n += 1
    return n


def capacity(true_noise: float) -> float:
    """The most that one answer tells, in bits: 1 - H(α)."""
    return 1 - float(binary_entropy(_alpha(true_noise))) / math.log(2)


def error_floor(entropy: float, n_hypotheses: int, bits: float) -> float:
    """Fano's inequality: the least error of any method that has learned at most ``bits``.

    The truth is drawn from a distribution of the given ``entropy``, in bits.
    """
    from scipy.optimize import brentq

    n = _count(n_hypotheses)
    missing = (within("entropy", entropy, 0, math.inf) - within("bits", bits, 0, math.inf)) * math.log(2)
    if missing <= 0 or n == 1:
        return 0.0

    def slack(error: float) -> float:
        return float(binary_entropy(error)) + error * math.log(n - 1) - missing

    return 1 - 1 / n if slack(1 - 1 / n) <= 0 else float(brentq(slack, 0, 1 - 1 / n))


def _gain(true_noise: float, noise: float) -> float:
    gain = epsilon(true_noise, noise)
    if gain <= 0:
        raise ValueError(f"this bound needs true_noise < noise < 0.5, not {true_noise} and {noise}")
    return gain


def _alpha(true_noise: float) -> float:
    return within("true_noise", true_noise, 0, 0.5, "[)")


def _coherence(coherence: float) -> float:
    return within("coherence", coherence, 0, 1, "[)")


def _count(n_hypotheses: int) -> int:
    return whole("n_hypotheses", n_hypotheses, least=1)


def _delta(delta: float) -> float:
    return within("delta", delta, 0, 1, "()")


def _odds(odds: float) -> float:
    return within("odds", odds, 0, math.inf)
