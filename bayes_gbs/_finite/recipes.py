"""Problems in saved files: what rebuilds one, and a fingerprint that notices if it has changed.

A matrix is stored whole. A table is stored as the call that read it, with its names. A problem with other names
than JSON can hold is stored as its fingerprint alone, and must be supplied to `load`.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from bayes_gbs._core.saved import changed_problem
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.problem import Problem, finite, sign_problem
from bayes_gbs._finite.signs import Thresholds, as_plus
from bayes_gbs._support.packing import (
    checksum,
    differences,
    digest,
    from_plain,
    names_digest,
    pack,
    to_plain,
    unpack,
)


def recipe(problem: Problem, named: Collection[Any] = ()) -> dict[str, Any]:
    """The problem as a JSON value.

    A file's rows that are ``named`` get a hash of their entries, which tells them from namesakes that it gains later.
    """

    def write(problem: Problem) -> dict[str, Any]:
        return {"fingerprint": fingerprint(problem), "noise": problem.noise_rates.to_json()} | _contents(
            problem
        )

    def mark(problem: Problem) -> list[tuple[Any, int]]:
        return problem.likelihood.row_marks(problem.hypotheses, problem.queries, named)

    written = finite(problem)._derived("recipe", write)
    marks = [] if problem.source is None else problem._derived(("row_marks", *named), mark)
    return written | ({"row_marks": marks} if marks else {})


def reopen(saved: dict[str, Any], given: Any) -> Problem:
    """The problem of a `recipe` that is no file's: ``given``, or else rebuilt. Either way it must be the same."""
    problem = _rebuild(saved) if given is None else finite(given)
    if changed := differences(fingerprint(problem), saved["fingerprint"]):
        raise changed_problem(changed, can_reanalyse=False)
    return problem


def fingerprint(problem: Problem) -> dict[str, Any]:
    """What notices that a problem has changed, part by part."""
    return finite(problem)._derived("fingerprint", _fingerprint)


def _fingerprint(problem: Problem) -> dict[str, Any]:
    layout, noise = problem.layout, problem.noise_rates
    moments = np.exp(noise.log_weight) @ np.hstack([noise.basis**k for k in (1, 2)])
    return {
        "hypotheses": names_digest(problem.hypotheses),
        "queries": names_digest(problem.queries),
        "cells": problem.likelihood.fingerprint(),
        "groups": layout.groups
        and layout.target is not None
        and digest([layout.groups, layout.target.tolist()]),
        # A forest's rows may differ with the version of the library that grows them.
        "prior": checksum(
            layout.row_mass(problem.prior) if problem.belief_type._is_product else problem.prior
        ),
        "noise": checksum(moments if noise.per_query is None else noise.per_query),
        "none_of_these": layout.none_of_these,
    }


def _contents(problem: Problem) -> dict[str, Any]:
    prior, points = (
        None if problem.prior.min() == problem.prior.max() else pack(problem.prior),
        problem.points,
    )
    if problem.source is not None:
        return {
            "type": "file",
            "source": problem.source,
            "names": {"hypotheses": list(problem.hypotheses), "queries": list(problem.queries)},
            "prior": prior if problem.source.get("own_prior") else None,
        }
    if isinstance(problem.likelihood, Thresholds):
        return {"type": "thresholds", "n": len(problem.hypotheses), "prior": prior}
    try:
        names = {"hypotheses": _plain_names(problem.hypotheses), "queries": _plain_names(problem.queries)}
    except TypeError:
        return {"type": "supplied"}
    if not problem.likelihood.is_signs:
        return {"type": "supplied"}
    packed = pack(points) if points is not None and points.dtype.str in ("<f4", "<f8", "<i4", "<i8") else None
    plus = pack(problem.likelihood.checked_plus("saving"))
    return {"type": "signs", "plus": plus, "points": packed, "prior": prior} | names


def _rebuild(saved: dict[str, Any]) -> Problem:
    if saved["type"] == "supplied":
        raise ValueError("JSON cannot hold its problem; build the problem again and pass it as problem=")
    options = {"noise": Noise.from_json(saved["noise"]), "prior": saved["prior"] and unpack(saved["prior"])}
    if saved["type"] == "thresholds":
        from bayes_gbs.families import thresholds

        return thresholds(saved["n"], **options)
    plus = as_plus(unpack(saved["plus"]))
    hypotheses, queries = (
        range(size) if saved[axis] is None else from_plain(saved[axis])
        for axis, size in zip(("hypotheses", "queries"), plus.shape, strict=True)
    )
    points = None if saved["points"] is None else unpack(saved["points"])
    return sign_problem(hypotheses, queries, plus, points=points, **options)


def _plain_names(names: Sequence[Any]) -> Any:
    return None if isinstance(names, range) else to_plain(tuple(names))
