"""Searching for past cases that the model has not seen."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes_gbs._jobs.identification.cases import validation
from bayes_gbs._jobs.identification.cases.likelihood import Learned
from bayes_gbs._jobs.identification.cases.reading import Reading
from bayes_gbs._jobs.identification.cases.replay import Replayer, Rule
from bayes_gbs._jobs.identification.readers.table import File
from bayes_gbs._support.checks import whole, within
from bayes_gbs._support.progress import progress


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
