"""Changes that a person makes in mid-search: fewer hypotheses or queries, another prior, or "it is not that one"."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import Belief
from bayes_gbs._core.loop import Change
from bayes_gbs._support.checks import distribution

if TYPE_CHECKING:
    from bayes_gbs._finite.problem import Problem


def members(problem: Problem, names: Iterable[Any]) -> list[int]:
    """The indices of the hypotheses that these names, or names of groups, stand for."""
    found: set[int] = set()
    for name in [names] if isinstance(names, str) else names:
        if name in (problem.layout.groups or ()):
            found.update(np.flatnonzero(problem.layout.latents["group"] == name).tolist())
        else:
            found.add(problem.hypothesis_index(name))
    return sorted(found)


def net_change(changes: Sequence[Change]) -> Change:
    """The one change that some come to. A subset or a prior replaces the one before it, and ``out`` adds up."""
    latest = {name: value for change in changes for name, value in change.items()}
    return latest | {"out": [hypothesis for change in changes for hypothesis in change.get("out", ())]}


@dataclass(frozen=True)
class Narrowing:
    """Writes changes as JSON, and applies them.

    A change has any of the ``hypotheses`` and the ``queries`` to keep, a ``prior``, and the hypotheses that are ruled
    ``out``.
    """

    problem: Problem

    def hypotheses(self, names: Iterable[Any]) -> list[Any]:
        return members(self.problem, names)

    def queries(self, names: Iterable[Any]) -> list[Any]:
        return sorted(map(self.problem.query_index, names))

    def prior(self, prior: Any) -> Any:
        return distribution("prior", prior, self.problem.hypotheses).tolist()

    def __call__(self, changes: Sequence[Change]) -> Belief:
        """The belief before any answer."""
        problem, change = self.problem, net_change(changes)
        weights, out = kept_weights(change.get("prior", problem.prior), change, len(problem.hypotheses))
        problem = problem.replace(prior=weights) if change.keys() & {"prior", "hypotheses"} else problem
        problem = problem.changed(layout=replace(problem.layout, out=tuple(np.flatnonzero(out).tolist())))
        return with_queries(problem.initial_belief(), change.get("queries"))


def kept_weights(prior: Any, change: Change, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights of ``count`` hypotheses, 0 outside any subset, and which of them are ruled out."""
    weights = distribution("prior", prior, range(count)) * _among(change.get("hypotheses"), count)
    out = _among(change["out"], count)
    if not weights[~out].any():
        why = "all that it keeps are ruled out" if weights.any() else "keep at least one"
        raise ValueError(f"that would leave no candidate; {why}")
    return weights, out


def with_queries(belief: Belief, kept: Sequence[int] | None) -> Belief:
    """The belief in which only the queries with some indices are open; None keeps them all."""
    return belief.closing(np.flatnonzero(~_among(kept, len(belief.queries))).tolist())


def _among(indices: Sequence[int] | None, count: int) -> np.ndarray:
    return np.ones(count, bool) if indices is None else np.isin(np.arange(count), indices)
