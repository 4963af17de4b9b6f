"""Whether the claimed probabilities are true."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import binomtest

from bayes_gbs._cases import validation
from bayes_gbs._cases.likelihood import Learned
from bayes_gbs._cases.reading import Reading
from bayes_gbs._cases.replay import Replayer, Rule
from bayes_gbs._formats.table import File
from bayes_gbs._support.checks import whole, within
from bayes_gbs._support.progress import progress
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
    levels = [own for own in DIMENSIONS if isinstance(claims, pd.DataFrame) and own in claims.index.names]
    if not levels:
        return _binned(claims, edges)
    return claims.groupby(level=levels, sort=False).apply(lambda own: _binned(own, edges).rename_axis("bin"))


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
        ((own >= 0) & (own <= 1)).all() for own in (probability, right)
    ):
        raise ValueError("claims must have a probability in [0, 1] and a truth value for each search")
    place = np.digitize(probability, edges[1:-1])
    rows = []
    for own in (place == bin for bin in np.unique(place)):
        interval = binomtest(round(right[own].sum()), int(own.sum())).proportion_ci(0.9, "wilson")
        rows.append((own.sum(), probability[own].mean(), right[own].mean(), *interval))
    return pd.DataFrame(rows, columns=["count", "claimed", "right", "lower", "upper"])


def held_out(
    path: File,
    *,
    folds: int = 5,
    confidence: float = 0.95,
    seed: int = 0,
    label: str | None = None,
    none_of_these: float = 0.05,
    ignore: Iterable[str] = (),
    blank: str | None = None,
    questions: File | None = None,
    decimal: str | None = None,
    overclaim: float = 0.0,
    encoding: str | None = None,
    separator: str | None = None,
    keep: Iterable[str] = (),
    spellings: str = "auto",
    sheet: str | None = None,
    subject: str | bool | None = None,
    private: bool = False,
) -> pd.DataFrame:
    """Search for every case in a file, answering from its row, after learning from the other folds alone.

    The rows of one subject are held out together, and the calibration too is fitted anew in each fold. The other
    arguments are those of `read_cases`. The result has each case's ``label``, the ``best`` one found (None for
    "none of these"), its ``probability``, whether that was ``right``, and ``n_queries``.
    """
    options = {name: value for name, value in locals().items() if name not in ("folds", "confidence", "seed")}
    folds, confidence = whole("folds", folds, least=2), within("confidence", confidence, 0, 1, "(]")
    cases, none_of_these = (table := Reading(**options).table()).cases, table.none_of_these
    names, asking, parts = np.array([*cases.labels, None], object), Learned.unweighed(cases), []
    for known, held in progress(cases.folds(folds, whole("seed", seed)), "folds"):
        forest, blend, *_ = validation.learn(cases.only(known), none_of_these, overclaim)
        replayer, rule = Replayer(forest, asking), Rule(blend, confidence, none_of_these)
        for chunk in replayer.chunks(cases.only(held)):
            ends = rule.endings(replayer.searches(chunk, rule))
            best = (posterior := rule.posterior(ends)).argmax(axis=1)
            columns = {"label": names[ends.label], "best": names[best], "probability": posterior.max(axis=1)}
            columns |= {"right": best == ends.label, "n_queries": ends.n_queries}
            parts.append(pd.DataFrame(columns, index=ends.case))
    return pd.concat(parts).sort_index().rename_axis("case")
