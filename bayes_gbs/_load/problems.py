"""From a `recipes.recipe` to its problem."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs import examples
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.problem import Problem, problem_of, sign_space, space_of
from bayes_gbs._finite.recipes import fingerprint
from bayes_gbs._finite.signs import as_plus
from bayes_gbs._jobs.identification.readers.table import TableReading, options_of
from bayes_gbs._support.packing import differences, from_plain, unpack


def reopen(saved: dict[str, Any], given: Any, folder: Path) -> Problem:
    """The problem of a search saved in ``folder``: ``given``, or else rebuilt. Either way it must be the same."""
    problem = _rebuild(saved, folder) if given is None else given
    if given is not None and saved["type"] == "file":
        problem = _as_saved(given, saved)
    space = space_of(problem)
    now = fingerprint(space)
    now = problem.as_released(now, saved["fingerprint"]) if hasattr(problem, "as_released") else now
    if saved["type"] == "file" and saved["source"]["options"].get("settings"):
        from bayes_gbs._jobs.identification.cases.read import exemplar_fingerprint

        now |= exemplar_fingerprint(problem, saved)
    if changed := differences(now, saved["fingerprint"]):
        what = f"the table {space.source['path']}" if space.source else "the problem"
        raise ValueError(
            f"{what} has changed since the search was saved (it differs in: {', '.join(changed)}); "
            "restore it and the options it was read with, or start a new search"
        )
    return problem


def _rebuild(saved: dict[str, Any], folder: Path) -> Problem:
    if saved["type"] == "supplied":
        raise ValueError("JSON cannot hold its problem; build the problem again and pass it as problem=")
    noise = Noise.from_json(saved["noise"])
    prior = None if saved["prior"] is None else unpack(saved["prior"])
    if saved["type"] == "thresholds":
        from bayes_gbs.families import thresholds

        return thresholds(saved["n"], noise=noise, prior=prior)
    if saved["type"] == "file":
        return _reread(saved, noise, prior, folder)
    plus = as_plus(unpack(saved["plus"]))
    hypotheses, queries = (
        range(size) if saved[axis] is None else from_plain(saved[axis])
        for axis, size in zip(("hypotheses", "queries"), plus.shape, strict=True)
    )
    points = None if saved["points"] is None else unpack(saved["points"])
    return problem_of(sign_space(hypotheses, queries, plus, noise, prior), points=points)


def _reread(saved: dict[str, Any], noise: Noise, prior: Any, folder: Path) -> Problem:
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
    space = space_of(problem)
    if (source := space.source) is None or source["reader"] != saved["source"]["reader"]:
        return problem
    if source["reader"] == "read_table":
        reading = TableReading(source["path"], noise=space.noise, **options_of(source))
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
