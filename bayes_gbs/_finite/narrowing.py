"""Changes that a person makes in mid-search: fewer hypotheses or queries, another prior, or "it is not that one"."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_gbs._core.loop import Change
from bayes_gbs._finite.problem import Problem, problem_of, space_of
from bayes_gbs._finite.space import Space
from bayes_gbs._finite.state import State, initial_state
from bayes_gbs._support.checks import distribution, whole


def members(space: Space, names: Iterable[Any]) -> list[int]:
    """The hypotheses that these names, or names of groups, stand for."""
    found: set[int] = set()
    for name in [names] if isinstance(names, str) else names:
        if name in (space.layout.groups or ()):
            found.update(np.flatnonzero(space.layout.latents["group"] == name).tolist())
        else:
            found.add(space.hypothesis_index(name))
    return sorted(found)


def narrowed(problem: Problem, changes: Sequence[Change]) -> State:
    """The belief before any answer.

    A change has any of the ``hypotheses`` and the ``queries`` to keep, a ``prior``, and the hypotheses that are ruled
    ``out``, all by their indices. A subset or a prior replaces the one before it, and what is ruled out adds up.
    """
    space = space_of(problem)
    latest = {name: value for change in changes for name, value in change.items()}
    for change in changes:
        whole("the place of a change", change["at"])
    weights = distribution("prior", latest.get("prior", space.prior), range(len(space.hypotheses)))
    weights = weights * _among(latest.get("hypotheses"), len(weights))
    out = _among([own for change in changes for own in change.get("out", ())], len(weights))
    if not weights[~out].any():
        why = "all that it keeps are ruled out" if weights.any() else "keep at least one"
        raise ValueError(f"that would leave no candidate; {why}")
    other = space.with_prior(weights) if latest.keys() & {"prior", "hypotheses"} else space
    other = replace(other, layout=replace(space.layout, out=tuple(np.flatnonzero(out).tolist())))
    vars(other)["masses"] = space.masses
    problem = problem_of(other, points=problem.points, notes=problem.notes)
    return initial_state(problem).closing(
        np.flatnonzero(~_among(latest.get("queries"), len(space.queries))).tolist()
    )


def _among(indices: Sequence[int] | None, count: int) -> np.ndarray:
    return np.ones(count, bool) if indices is None else np.isin(np.arange(count), indices)
