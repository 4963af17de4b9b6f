"""Whether the claimed probabilities are true."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import binomtest

from bayes_gbs.diagnostics._simulation import DIMENSIONS, checked_run

_EDGES = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99, 1)
_NEEDED = ["probability", "right"]


def calibration(claims: Any, *, edges: Sequence[float] = _EDGES, seed: int = 0) -> pd.DataFrame:
    """The mean claimed probability beside the share that was right, in bins of the claim.

    Parameters
    ----------
    claims
        Anything with a ``probability`` and a ``right`` for each search, as `stops` and `held_out` give. Or a run,
        of which each trial gives one step drawn with ``seed``, so that the claims are independent.

    Returns
    -------
    DataFrame
        For each bin with a claim: the ``count``, ``claimed``, ``right``, and the ``lower`` and ``upper`` ends of
        a 90% Wilson interval for ``right``. The alternatives of a comparison are kept apart, in the index.
    """
    if isinstance(claims, xr.DataTree):
        claims = _one_step_each(checked_run(claims), seed)
    if isinstance(claims, xr.Dataset) and set(DIMENSIONS) & set(claims.dims) and {*_NEEDED} <= set(claims):
        ordered = claims["right"].transpose(*DIMENSIONS, ..., missing_dims="ignore")
        claims = claims[_NEEDED].to_dataframe(ordered.dims)
    levels = [name for name in DIMENSIONS if isinstance(claims, pd.DataFrame) and name in claims.index.names]
    if not levels:
        return _binned(claims, edges)
    return claims.groupby(level=levels, sort=False).apply(
        lambda group: _binned(group, edges).rename_axis("bin")
    )


def _one_step_each(run: xr.DataTree, seed: int) -> xr.Dataset:
    error, probability = run["posterior"]["error"], run["sample_stats"]["probability"]
    steps = np.random.default_rng(seed).integers(error.sizes["step"], size=error.sizes["draw"])
    claims = xr.Dataset({"probability": probability, "right": 1 - error})
    return claims.isel(step=xr.DataArray(steps, dims="draw"))


def _binned(claims: Any, edges: Sequence[float]) -> pd.DataFrame:
    try:
        probability, right = (np.ravel(claims[name]).astype(float) for name in _NEEDED)
    except (TypeError, LookupError):
        raise ValueError(
            "claims must be a run, or have a probability and a right for each search. One search has no truth to "
            "hold its claims to; pass simulate(search, ...)"
        ) from None
    if probability.size and np.isnan(probability).all():
        raise ValueError(
            "these searches claim no probability, as the paper's algorithms give guarantees instead"
        )
    if probability.shape != right.shape or not all(
        ((values >= 0) & (values <= 1)).all() for values in (probability, right)
    ):
        raise ValueError("claims must have a probability in [0, 1] and a truth value for each search")
    place = np.digitize(probability, edges[1:-1])
    rows = []
    for in_bin in (place == bin for bin in np.unique(place)):
        interval = binomtest(round(right[in_bin].sum()), int(in_bin.sum())).proportion_ci(0.9, "wilson")
        rows.append((in_bin.sum(), probability[in_bin].mean(), right[in_bin].mean(), *interval))
    return pd.DataFrame(rows, columns=["count", "claimed", "right", "lower", "upper"])
