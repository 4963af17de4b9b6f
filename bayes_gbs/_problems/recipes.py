"""Problems in saved files: what rebuilds one, and a fingerprint that notices if it has changed.

A matrix is stored whole. A table is stored as the call that read it. A problem built from a user's model is
stored as its fingerprint alone, and must be supplied to `load`.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._numerics.encoding import from_plain, pack, to_plain, unpack
from bayes_gbs._numerics.noise import Noise
from bayes_gbs._problems.problem import Layout, Problem, ties
from bayes_gbs._problems.signs import SignMatrix, Thresholds, as_plus

_READERS = ("read_table", "read_cases")
#: Options of a reader that may name a file.
_FILE_OPTIONS = ("questions", "prior")


def recipe(problem: Problem) -> dict[str, Any]:
    """The problem as a JSON value."""
    return problem._derived("recipe", _recipe)


def reopen(saved: dict[str, Any], given: Problem | None, path: Path, readers: Any) -> Problem:
    """The problem of a saved search: ``given``, or else rebuilt. Either way it must be the same one."""
    if given is not None and not isinstance(given, Problem):
        raise ValueError(f"problem must be a Problem, not a {type(given).__name__}")
    problem = given or _rebuild(saved, path.parent, readers)
    now = _fingerprint(problem)
    if changed := [part for part in now if not same(now[part], saved["fingerprint"][part])]:
        what = f"the table {problem._source['path']}" if problem._source else "the problem"
        raise ValueError(
            f"{what} has changed since the search was saved (it differs in: {', '.join(changed)}); "
            "restore it and the options it was read with, or start a new search"
        )
    return problem


def checksum(values: np.ndarray) -> float:
    """A number that moves with any of ``values``, but only slightly with their rounding."""
    flat = values.ravel()
    return float(flat @ (2 + np.cos(np.arange(len(flat), dtype=float) ** 1.5)))


def digest(value: Any) -> str:
    """A hash of a JSON value."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()


def _recipe(problem: Problem) -> dict[str, Any]:
    return {"fingerprint": _fingerprint(problem), "noise": problem._noise.to_json()} | _contents(problem)


def _contents(problem: Problem) -> dict[str, Any]:
    prior = None if problem.prior.min() == problem.prior.max() else pack(problem.prior)
    if problem._source is not None:
        return {
            "type": "file",
            "source": problem._source,
            "prior": prior if problem._source.get("own_prior") else None,
        }
    if isinstance(problem._likelihood, Thresholds):
        return {"type": "thresholds", "n": len(problem.hypotheses), "prior": prior}
    try:
        names = {"hypotheses": _plain_names(problem.hypotheses), "queries": _plain_names(problem.queries)}
    except TypeError:
        return {"type": "supplied"}
    if not problem._is_signs:
        return {"type": "supplied"}
    numeric = problem.points is not None and problem.points.dtype.str in ("<f4", "<f8", "<i4", "<i8")
    points = pack(problem.points) if problem.points is not None and numeric else None
    return {"type": "signs", "plus": pack(problem._plus("saving")), "points": points, "prior": prior} | names


def _rebuild(saved: dict[str, Any], folder: Path, readers: Any) -> Problem:
    if saved["type"] == "supplied":
        raise ValueError("JSON cannot hold its problem; build the problem again and pass it as problem=")
    noise = Noise.from_json(saved["noise"])
    prior = None if saved["prior"] is None else unpack(saved["prior"])
    if saved["type"] == "thresholds":
        return readers.families.thresholds(saved["n"], noise=noise, prior=prior)
    if saved["type"] == "file":
        return _reread(saved["source"], noise, prior, folder, readers)
    plus = as_plus(unpack(saved["plus"]))
    hypotheses, queries = (
        range(size) if saved[axis] is None else from_plain(saved[axis])
        for axis, size in zip(("hypotheses", "queries"), plus.shape, strict=True)
    )
    problem = Problem._of(hypotheses, queries, SignMatrix(plus), Layout(ties(plus)), noise=noise, prior=prior)
    problem.points = None if saved["points"] is None else unpack(saved["points"])
    return problem


def _reread(source: dict[str, Any], noise: Noise, prior: Any, folder: Path, readers: Any) -> Problem:
    if source["reader"] not in _READERS:
        raise ValueError("it names an unknown reader; upgrade bayes-gbs")
    options = dict(source["options"])
    for name in _FILE_OPTIONS:
        if isinstance(options.get(name), dict):
            options[name] = _locate(options[name]["path"], folder)
    if source["reader"] == "read_table":
        options["noise"] = noise
    problem = getattr(readers, source["reader"])(_locate(source["path"], folder), **options)
    if source.get("own_prior"):
        return problem.replace(prior=np.ones(len(problem.hypotheses)) if prior is None else prior)
    return problem


def _locate(recorded: str, folder: Path) -> Path:
    """Where the file was, or else beside the saved search, or else among the package's examples."""
    name = recorded.replace("\\", "/").rpartition("/")[2]
    for path in (folder / recorded, folder / name, Path(__file__).parents[1] / "examples" / name):
        if os.path.isfile(path):  # Unlike Path.is_file, it is false for a name that is too long.
            return path
    raise ValueError(f"its table {recorded} is gone; put it beside the saved search, or pass problem=")


def _plain_names(names: Sequence[Any]) -> Any:
    return None if isinstance(names, range) else to_plain(tuple(names))


def _fingerprint(problem: Problem) -> dict[str, Any]:
    def of_names(names: Sequence[Any]) -> str:
        return f"{len(names)} numbered" if isinstance(names, range) else digest([str(name) for name in names])

    layout = problem._layout
    return {
        "hypotheses": of_names(problem.hypotheses),
        "queries": of_names(problem.queries),
        "cells": problem._likelihood.fingerprint(),
        "groups": layout.groups
        and layout.target is not None
        and digest([layout.groups, layout.target.tolist()]),
        "prior": checksum(problem._row_mass(problem.prior)),
        "noise": checksum(
            np.exp(problem._noise.log_weight) @ np.hstack([problem._noise.basis**k for k in (1, 2)])
        ),
        "none_of_these": problem.none_of_these,
    }


def same(now: Any, then: Any) -> bool:
    """Whether two parts of a fingerprint agree; a `checksum` may differ by rounding."""
    if isinstance(now, float) and isinstance(then, float):
        return math.isclose(now, then, rel_tol=1e-11)
    return now == then
