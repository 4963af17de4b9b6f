"""Plots. Each takes matplotlib axes as ``ax``, or makes its own, and returns them. None needs a display."""

from bayes_gbs._jobs.bisection.plot import bisection
from bayes_gbs.plots._estimates import curve, joint, marginals, recovery
from bayes_gbs.plots._geometry import arrangement, neighbors
from bayes_gbs.plots._search import (
    entropy,
    leave_one_out,
    odds,
    posterior,
    predictive_check,
    prior_sensitivity,
)
from bayes_gbs.plots._simulation import calibration, comparison, error_decay, log_C, stops, supermartingale

__all__ = [
    "arrangement",
    "bisection",
    "calibration",
    "comparison",
    "curve",
    "entropy",
    "error_decay",
    "joint",
    "leave_one_out",
    "log_C",
    "marginals",
    "neighbors",
    "odds",
    "posterior",
    "predictive_check",
    "prior_sensitivity",
    "recovery",
    "stops",
    "supermartingale",
]
