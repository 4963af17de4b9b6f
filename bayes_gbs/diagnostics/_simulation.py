"""What a simulation shows. Each summary keeps the further dimensions of a comparison."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import xarray as xr

from bayes_gbs import bounds
from bayes_gbs._core.stopping import USUAL_CONFIDENCE
from bayes_gbs._finite.certificate import Certificate
from bayes_gbs._math.information import log_sum
from bayes_gbs._support.arviz import arviz_stats
from bayes_gbs._support.checks import within

TRIALS = ["chain", "draw"]
#: The dimensions that a comparison adds.
DIMENSIONS = ("p0", "policy", "beta")
#: Stands in for an infinite log C, which an HDI cannot order by width.
_HUGE = 1e30
#: The decay is fitted where the error is below a half and still counts this many trials.
_FEWEST_ERRORS = 10
#: It is steady if it keeps this share of its pace.
_STEADY = 0.6


def checked_run(run: Any) -> xr.DataTree:
    if (
        not isinstance(run, xr.DataTree)
        or "constant_data" not in run.children
        or "log_C" not in run["posterior"]
    ):
        raise ValueError(
            f"run must be what simulate or compare_priors returns, not this {type(run).__name__}"
        )
    return run


def compared_dimensions(run: xr.DataTree) -> list[str]:
    return [dimension for dimension in DIMENSIONS if dimension in checked_run(run)["posterior"].dims]


def mean_and_error(values: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """The mean over trials and its Monte Carlo error. Trials are independent, so their ESS is their number."""
    mean, count = values.mean(TRIALS), values.count(TRIALS)
    return mean, (((values - mean) ** 2).sum(TRIALS) / (count * (count - 1)).where(count > 1)) ** 0.5


def decay(run: xr.DataTree, certificate: Certificate | None = None, *, prob: float = 0.9) -> xr.Dataset:
    """How the error and the odds against the truth fall, step by step, beside the theory.

    Parameters
    ----------
    certificate
        The problem's, from `certify`. With it come Theorem 4's rate and bound, where they apply to this run.
    prob
        The mass of the highest-density band.

    Returns
    -------
    Dataset
        ``log_C`` (the median), ``log_C_lower`` and ``log_C_upper``; ``error`` and ``error_mcse``; ``mean_C``, an
        estimate of E[C] that rare trials dominate; Fano's ``floor`` and Theorem 4's ``bound`` on the error;
        ``fitted_rate``, with which the error shrinks like (1 - rate)ⁿ, its ``fitted_rate_se``, whether it is ``steady``
        or levels off, and ``theorem4_rate``, which is λ. What does not apply is NaN.
    """
    posterior = checked_run(run)["posterior"].to_dataset()
    facts = run["constant_data"]
    log_C = posterior["log_C"]
    step = posterior["step"]
    if log_C.isnull().all():
        raise ValueError("this run has no odds against the truth; simulate it again")
    finite = log_C.clip(-_HUGE, _HUGE).to_dataset()
    band = arviz_stats.hdi(finite, prob=within("prob", prob, 0, 1, "()"), dim=TRIALS)["log_C"]
    summary = xr.Dataset(attrs={"prob": prob})
    ends = {"log_C": finite["log_C"].median(TRIALS), "log_C_lower": band[..., 0], "log_C_upper": band[..., 1]}
    for name, end in ends.items():
        summary[name] = end.where(abs(end) < _HUGE / 4, np.copysign(np.inf, end)).drop_vars(
            "ci_bound", errors="ignore"
        )
    summary["error"], summary["error_mcse"] = mean_and_error(posterior["error"])
    with np.errstate(over="ignore"):
        summary["mean_C"] = np.exp(log_C.reduce(log_sum, TRIALS)) / (
            log_C.sizes["chain"] * log_C.sizes["draw"]
        )
    fano = facts["entropy_bits"], facts["n_targets"], facts["bits_per_answer"] * step
    summary["floor"] = xr.apply_ufunc(_floor, *fano, vectorize=True)
    rate = xr.apply_ufunc(
        lambda *settings: _theorem4_rate(certificate, *settings),
        *(facts[name] for name in ("rule", "repeatable", "true_noise", "noise")),
        vectorize=True,
    )
    summary["theorem4_rate"], summary["bound"] = rate, facts["initial_odds"] * np.exp(np.log1p(-rate) * step)
    summary["fitted_rate"], summary["fitted_rate_se"], summary["steady"] = xr.apply_ufunc(
        _fitted_rate,
        posterior["error"],
        input_core_dims=[[*TRIALS, "step"]],
        output_core_dims=[[], [], []],
        vectorize=True,
    )
    return summary


def stops(run: xr.DataTree, confidence: float | None = 0.95) -> xr.Dataset:
    """Where each trial would have stopped at this confidence; with None, as the simulated loop itself would.

    ``confident`` says whether it ever got there, ``queries`` counts those asked until then or until the end,
    ``probability`` is what it claimed, and ``right`` whether it was, or in what share of a pool's labels. A job's
    own stopping rule, such as a precision, decides at the loop's confidence, or if it claims no probability. A
    continuous target without a precision stops once it is this sure to be within its tolerance. Only None heeds the
    budget.
    """
    stats, facts = checked_run(run)["sample_stats"].to_dataset(), run["constant_data"].to_dataset()
    its_confidence = _loop_confidence(run)
    last = stats.sizes["step"] - 1
    if confidence is None:
        last = int(np.min(np.minimum(facts.get("budget", last), last)))
    level = its_confidence if confidence is None else within("confidence", confidence, 0, 1, "(]")
    reached = stats["probability"] >= np.float32(level) - 1e-6 * (level < 1)
    if stops_by_its_rule(run, confidence):
        reached = stats["stopped"] > 0
    reached = reached & xr.DataArray(np.arange(stats.sizes["step"]) <= last, dims="step")
    confident = reached.any("step")
    error = run["posterior"]["error"]
    right = error == 0 if error.dtype.kind == "i" else 1 - error
    at = reached.argmax("step").where(confident, last)  # type: ignore[union-attr]
    return xr.Dataset(
        {
            "confident": confident,
            "queries": ((stats["query"] >= 0) & (stats["step"] <= at)).sum("step"),
            "probability": stats["probability"].isel(step=at, drop=True).astype(float),
            "right": right.isel(step=at, drop=True),
        }
    ).drop_vars("step", errors="ignore")


def stops_by_its_rule(run: xr.DataTree, confidence: float | None) -> bool:
    """Whether `stops` follows the simulated loop's own rule, and not the probability that it claims."""
    stats = run["sample_stats"]
    if "stopped" not in stats or confidence is None:
        return "stopped" in stats
    at_its_confidence = confidence == _loop_confidence(run) and stops_on(run) != "budget"
    return at_its_confidence or bool(stats["probability"].isnull().all())


def stops_on(run: xr.DataTree) -> str:
    """What ends the search that was simulated: "precision", "confidence", or nothing but a "budget"."""
    return str(np.ravel(run["constant_data"].to_dataset().get("stops_on", "confidence"))[0])


def _loop_confidence(run: xr.DataTree) -> float:
    return float(np.max(run["constant_data"].to_dataset().get("confidence", USUAL_CONFIDENCE)))


def supermartingale(run: xr.DataTree) -> xr.Dataset:
    """Check Lemma 2: that no query raises the expected odds against the truth.

    It uses the exact one-step ratio E[C after | query] / C before, which exceeds 1 wherever the assumed noise β
    is below the true noise α. The result has the ``mean_ratio`` and ``max_ratio`` at each step, and ``holds``.
    The lemma concerns a known noise and a truth without nuisance; otherwise the ratio is 1 only on average.
    """
    ratio = checked_run(run)["sample_stats"]["ratio"].astype(float)
    count = ratio.count(TRIALS)
    if "oracle" in run["constant_data"]:
        raise ValueError(
            "the one-step ratio needs the true chance of every answer, which only a run of a Problem without an "
            "oracle has; see decay for log C"
        )
    largest = ratio.fillna(0).max(TRIALS)
    holds = (largest <= 1 + 1e-5).all("step")
    mean = ratio.sum(TRIALS) / count.where(count > 0)
    return xr.Dataset({"mean_ratio": mean, "max_ratio": largest.where(count > 0), "holds": holds})


def _floor(entropy: float, n_targets: int, bits: float) -> float:
    return math.nan if math.isnan(entropy) else bounds.error_floor(entropy, n_targets, bits)


def _theorem4_rate(
    certificate: Certificate | None, rule: str, repeatable: int, alpha: float, beta: float
) -> float:
    if certificate is None or certificate.coherence is None or certificate.theorem1_depth is None:
        return math.nan
    applies = certificate.neighborly and rule == "modified_sgbs" and repeatable and beta > alpha
    return bounds.decay_rate(certificate.coherence, alpha, beta) if applies else math.nan


def _fitted_rate(error: np.ndarray) -> tuple[float, float, bool]:
    """The rate, its standard error, and whether the later half of its steps keeps up with the earlier."""
    error = error.reshape(-1, error.shape[-1])
    mean = error.mean(axis=0)
    steps = np.flatnonzero((mean < 0.5) & (mean * len(error) >= _FEWEST_ERRORS))
    if len(steps) < 3:
        return math.nan, math.nan, False
    middle = len(steps) // 2
    (early, _), (late, late_se) = (_slope(error, half) for half in (steps[: middle + 1], steps[middle:]))
    slope, slope_se = _slope(error, steps)
    return -math.expm1(slope), math.exp(slope) * slope_se, bool(late - 2 * late_se <= _STEADY * early < 0)


def _slope(error: np.ndarray, steps: np.ndarray) -> tuple[float, float]:
    """The slope of a weighted line through the log error, and its delta-method error, as steps share trials."""
    mean = error[:, steps].mean(axis=0)
    weights = mean / (1 - mean)
    centred = steps - np.average(steps, weights=weights)
    line = weights * centred / (weights @ centred**2)
    return float(line @ np.log(mean)), float(np.std(error[:, steps] @ (line / mean))) / math.sqrt(len(error))
