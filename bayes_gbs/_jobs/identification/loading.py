"""Reading again the table or the cases of a saved search."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs import examples
from bayes_gbs._finite import recipes
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._jobs.identification.readers.table import TableReading, options_of


def reopen(saved: dict[str, Any], given: Any, folder: Path) -> Problem:
    """`recipes.reopen` for a problem that was read from a file, whose search was saved in ``folder``."""
    if saved["type"] == "file":
        given = (
            _reread(saved, folder, **recipes.noise_and_prior(saved))
            if given is None
            else _as_saved(given, saved)
        )
        if saved["source"]["options"].get("settings"):
            from bayes_gbs._jobs.identification.cases.read import exemplar_fingerprint

            return recipes.reopen(saved, given, exemplar_fingerprint(given, saved))
    return recipes.reopen(saved, given)


def _reread(saved: dict[str, Any], folder: Path, noise: Noise, prior: Any) -> Problem:
    source = saved["source"]
    locate = partial(_locate, folder=folder)
    if source["reader"] == "read_table":
        problem = TableReading(locate(source["path"]), noise=noise, **options_of(source, locate)).as_saved(
            saved
        )
    elif source["reader"] == "read_cases":
        from bayes_gbs._jobs.identification.cases.read import Reading, problem_from

        problem = problem_from(Reading.of(source, locate))
    else:
        raise ValueError("it names an unknown reader; upgrade bayes-gbs")
    if source.get("own_prior"):
        return problem.replace(prior=np.ones(len(problem.hypotheses)) if prior is None else prior)
    return problem


def _as_saved(problem: Problem, saved: dict[str, Any]) -> Problem:
    """The same call gives another problem after a literal reading, appended cases or another model of them."""
    if (source := finite(problem).source) is None or source["reader"] != saved["source"]["reader"]:
        return problem
    if source["reader"] == "read_table":
        reading = TableReading(source["path"], noise=problem.noise_rates, **options_of(source))
        then = reading.as_saved(saved, problem)
    else:
        from bayes_gbs._jobs.identification.cases.read import Reading, problem_from

        given = Reading.of(source)
        then = (
            problem
            if given.as_saved(saved["source"]) == given
            else problem_from(given.as_saved(saved["source"]))
        )
    return then if then is problem or not source.get("own_prior") else then.replace(prior=problem.prior)


def _locate(recorded: str, folder: Path) -> Path:
    """Where the file was, or else beside the saved search, or else among the package's examples."""
    name = recorded.replace("\\", "/").rpartition("/")[2]
    for path in (folder / recorded, folder / name, examples.MINERALS.parent / name):
        if os.path.isfile(path) or (
            name and os.path.isdir(path)
        ):  # Unlike Path.is_file, it is false for a name that is too long.
            return path
    raise ValueError(f"its table {recorded} is gone; put it beside the saved search, or pass problem=")
