"""Whether the claimed probabilities are true."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import binomtest

from bayes_gbs._jobs.cases import validation
from bayes_gbs._jobs.cases.read import OVERCLAIM, tabulate
from bayes_gbs._numerics.checks import whole, within
from bayes_gbs._numerics.progress import progress
from bayes_gbs._problems.sheet import read_sheet
from bayes_gbs._problems.table import File
from bayes_gbs.diagnostics._simulation import checked_run

_EDGES = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99, 1)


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
        a 90% Wilson interval for ``right``.
    """
    if isinstance(claims, xr.DataTree):
        error = checked_run(claims)["posterior"]["error"]
        steps = np.random.default_rng(seed).integers(error.sizes["step"], size=error.sizes["draw"])
        at = {"step": xr.DataArray(steps, dims="draw")}
        claims = {"probability": claims["sample_stats"]["probability"].isel(at), "right": error.isel(at) == 0}
    probability, right = np.ravel(claims["probability"]).astype(float), np.ravel(claims["right"]).astype(bool)
    if probability.shape != right.shape or not ((probability >= 0) & (probability <= 1)).all():
        raise ValueError("claims must have a probability in [0, 1] and a truth value for each search")
    place = np.digitize(probability, edges[1:-1])
    rows = []
    for own in (place == bin for bin in np.unique(place)):
        interval = binomtest(int(right[own].sum()), int(own.sum())).proportion_ci(0.9, "wilson")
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
    overclaim: float = OVERCLAIM,
) -> pd.DataFrame:
    """Search for every case in a file, answering from its row, after learning from the other folds alone.

    The settings too are chosen anew in each fold. The other arguments are those of `read_cases`. The result has
    each case's ``label``, the ``best`` one found (None for "none of these"), its ``probability``, whether that was
    ``right``, and ``n_queries``.
    """
    folds, confidence = whole("folds", folds, least=2), within("confidence", confidence, 0, 1, "(]")
    cases, _ = tabulate(
        read_sheet(path), label=label, ignore=ignore, blank=blank, questions=questions, decimal=decimal
    )
    names, parts = np.array([*cases.labels, None], object), []
    for learn, held in progress(list(validation.folds(cases, folds, whole("seed", seed))), "folds"):
        settings = validation.choose(cases.only(learn), within("overclaim", overclaim, 0, 1))[0]
        problem = cases.only(learn).problem(settings, none_of_these)
        for rows in np.array_split(held, len(held) // 500 + 1):
            best, probability, n_queries = validation.replay(
                problem, cases.only(rows), confidence, settings.temper
            )
            columns = {"label": names[cases.label[rows]], "best": names[best], "probability": probability}
            parts.append(
                pd.DataFrame(
                    columns | {"right": best == cases.label[rows], "n_queries": n_queries}, index=rows
                )
            )
    return pd.concat(parts).sort_index().rename_axis("case")
