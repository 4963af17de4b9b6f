"""Summaries of simulations and of real searches, as ArviZ, xarray and pandas data."""

from bayes_gbs._jobs.identification.cases.held_out import held_out
from bayes_gbs.diagnostics._arviz import to_arviz
from bayes_gbs.diagnostics._calibration import calibration
from bayes_gbs.diagnostics._compare import compare, comparison
from bayes_gbs.diagnostics._netcdf import read, save
from bayes_gbs.diagnostics._noise import sample_noise
from bayes_gbs.diagnostics._recovery import recovery
from bayes_gbs.diagnostics._search import leave_one_out, predictive_check, prior_sensitivity, trajectory
from bayes_gbs.diagnostics._simulation import decay, stops, supermartingale

__all__ = [
    "calibration",
    "compare",
    "comparison",
    "decay",
    "held_out",
    "leave_one_out",
    "predictive_check",
    "prior_sensitivity",
    "read",
    "recovery",
    "sample_noise",
    "save",
    "stops",
    "supermartingale",
    "to_arviz",
    "trajectory",
]
