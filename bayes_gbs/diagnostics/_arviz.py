"""Results as the installed ArviZ takes them."""

from __future__ import annotations

from typing import Any

import xarray as xr


def to_arviz(data: xr.DataTree | xr.Dataset) -> Any:
    """What ``arviz.summary`` and ArviZ's plots accept: a DataTree from ArviZ 1, and ``InferenceData`` before it.

    ``data`` is anything with draws: a run, a predictive check, a run of NUTS, or the `stops` of a run. ArviZ's
    predictive plots need a counterpart in ``observed_data`` for each variable, so any other moves to ``predictions``.
    """
    import bayes_gbs._support.arviz  # noqa: F401

    # isort: split
    import arviz

    old = int(arviz.__version__.partition(".")[0]) < 1
    if old and isinstance(data, arviz.InferenceData):
        return data
    if isinstance(data, xr.Dataset) and {"chain", "draw"} <= set(data.dims):
        data = xr.DataTree.from_dict({"posterior": data.astype(float)})
    if not isinstance(data, xr.DataTree) or "posterior" not in data.children:
        raise ValueError(
            f"this {type(data).__name__} has no draws for ArviZ to work on; pass what simulate, "
            "predictive_check, sample_noise or stops returns"
        )
    groups: dict[str, Any] = {name: group.to_dataset() for name, group in data.children.items()}
    if {"posterior_predictive", "observed_data"} <= set(groups) and "predictions" not in groups:
        fresh, observed = groups["posterior_predictive"], list(groups["observed_data"])
        groups |= {"posterior_predictive": fresh[observed], "predictions": fresh.drop_vars(observed)}
    if not old:
        return xr.DataTree.from_dict({"/": data.to_dataset(), **groups})
    groups.pop("estimates", None)  # InferenceData warns of a group that it does not know.
    return arviz.InferenceData(attrs=dict(data.attrs), **groups)
