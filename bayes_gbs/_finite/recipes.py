"""Problems in saved files: what rebuilds one, and a fingerprint that notices if it has changed.

A matrix is stored whole. A table is stored as the call that read it. A problem built from a user's model is
stored as its fingerprint alone, and must be supplied to `load`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_gbs._finite.problem import Problem, space_of
from bayes_gbs._finite.signs import Thresholds
from bayes_gbs._finite.space import Space
from bayes_gbs._support.packing import checksum, digest, names_digest, pack, to_plain


def recipe(problem: Problem) -> dict[str, Any]:
    """The problem as a JSON value."""

    def write(space: Space) -> dict[str, Any]:
        return {"fingerprint": fingerprint(space), "noise": space.noise.to_json()} | _contents(
            space, problem.points
        )

    return space_of(problem).derived("recipe", write)


def fingerprint(space: Space) -> dict[str, Any]:
    layout, noise = space.layout, space.noise
    moments = np.exp(noise.log_weight) @ np.hstack([noise.basis**k for k in (1, 2)])
    return {
        "hypotheses": names_digest(space.hypotheses),
        "queries": names_digest(space.queries),
        "cells": space.likelihood.fingerprint(),
        "groups": layout.groups
        and layout.target is not None
        and digest([layout.groups, layout.target.tolist()]),
        # A forest's rows may differ with the version of the library that grows them.
        "prior": checksum(space.prior if space.joint_type else space.row_mass(space.prior)),
        "noise": checksum(moments if noise.per_query is None else noise.per_query),
        "none_of_these": layout.none_of_these,
    }


def _contents(space: Space, points: np.ndarray | None) -> dict[str, Any]:
    prior = None if space.prior.min() == space.prior.max() else pack(space.prior)
    if space.source is not None:
        return {
            "type": "file",
            "source": space.source,
            "prior": prior if space.source.get("own_prior") else None,
        }
    if isinstance(space.likelihood, Thresholds):
        return {"type": "thresholds", "n": len(space.hypotheses), "prior": prior}
    try:
        names = {"hypotheses": _plain_names(space.hypotheses), "queries": _plain_names(space.queries)}
    except TypeError:
        return {"type": "supplied"}
    if not space.is_signs:
        return {"type": "supplied"}
    packed = pack(points) if points is not None and points.dtype.str in ("<f4", "<f8", "<i4", "<i8") else None
    return {"type": "signs", "plus": pack(space.plus("saving")), "points": packed, "prior": prior} | names


def _plain_names(names: Sequence[Any]) -> Any:
    return None if isinstance(names, range) else to_plain(tuple(names))
