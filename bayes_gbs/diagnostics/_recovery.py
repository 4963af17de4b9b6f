"""Whether a model's estimates find the truth, and their intervals hold it."""

from __future__ import annotations

import xarray as xr

from bayes_gbs._core.sample import USUAL_PROB, holds
from bayes_gbs._support.checks import within
from bayes_gbs.diagnostics._simulation import TRIALS, checked_run, mean_and_error


def recovery(run: xr.DataTree, *, prob: float = USUAL_PROB) -> xr.Dataset:
    """How well each site of a NumPyro model is recovered in a simulation, by ``step`` and ``site``.

    Returns
    -------
    Dataset
        The ``bias`` and the root mean square ``error`` of the posterior mean; the root mean square posterior ``sd``,
        which equals that error if the posterior is right; and the ``coverage`` of the equal-tailed interval of
        mass ``prob``. A discrete site's interval takes in whole values, and so covers more. The bias and the
        coverage have their Monte Carlo errors, ``bias_mcse`` and ``coverage_mcse``.
    """
    if "estimates" not in checked_run(run).children:
        raise ValueError(
            "this run has no estimates; simulate a problem from from_numpyro whose prior particles can draw from, "
            "and with an oracle on a grid, give truth as a mapping of sites"
        )
    found = run["estimates"].to_dataset()
    summary = xr.Dataset(attrs={"prob": within("prob", prob, 0, 1, "()")})
    miss = found["mean"] - found["truth"]
    summary["bias"], summary["bias_mcse"] = mean_and_error(miss)
    summary["error"], summary["sd"] = ((values**2).mean(TRIALS) ** 0.5 for values in (miss, found["sd"]))
    summary["coverage"], summary["coverage_mcse"] = mean_and_error(
        1.0 * holds(found["below"], found["up_to"], prob)
    )
    return summary
