"""Changes that a person makes in mid-search: fewer hypotheses or queries, another prior, or "it is not that one"."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import Belief
from bayes_gbs._core.loop import Change
from bayes_gbs._core.saved import read_name, written_name
from bayes_gbs._support.checks import distribution
from bayes_gbs._support.text import listing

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


def named_hypotheses(changes: Sequence[Change]) -> list[Any]:
    """All that some changes keep or rule out. Unlike `net_change` it has replaced subsets too, which undo restores."""
    return [name for change in changes for part in ("out", "hypotheses") for name in change.get(part) or ()]


@dataclass(frozen=True)
class Narrowing:
    """Writes changes as JSON, and applies them.

    A change has any of the ``hypotheses`` and the ``queries`` to keep, a ``prior``, and the hypotheses that are ruled
    ``out``. All but the prior go by name, and a subset of None keeps all, also those that a table gains later.
    """

    problem: Problem

    def hypotheses(self, names: Iterable[Any]) -> list[Any]:
        problem, names = self.problem, list(names)
        groups = [name for name in names if name in (problem.layout.groups or ())]
        others = members(problem, [name for name in names if name not in groups])
        return [*groups, *(written_name(problem.hypotheses, place) for place in others)]

    def subset(self, names: Iterable[Any]) -> list[Any] | None:
        """`hypotheses` to keep."""
        written = self.hypotheses(names)
        return None if len(self._members(written)) == len(self.problem.hypotheses) else written

    def queries(self, names: Iterable[Any]) -> list[Any] | None:
        places, queries = sorted(set(map(self.problem.query_index, names))), self.problem.queries
        return None if len(places) == len(queries) else [written_name(queries, place) for place in places]

    def prior(self, prior: Any) -> Any:
        return distribution("prior", prior, self.problem.hypotheses).tolist()

    def __call__(self, changes: Sequence[Change]) -> Belief:
        """The belief before any answer."""
        problem, change = self.problem, net_change(changes)
        weights, out = self._kept_weights(change.get("prior", problem.prior), change)
        problem = problem.replace(prior=weights) if change.keys() & {"prior", "hypotheses"} else problem
        problem = problem.changed(layout=replace(problem.layout, out=tuple(np.flatnonzero(out).tolist())))
        return self._with_queries(problem.initial_belief(), change.get("queries"))

    def _kept_weights(self, prior: Any, change: Change) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the hypotheses, 0 outside any subset, and which of them are ruled out."""
        places = range(len(self.problem.hypotheses))
        weights, out = distribution("prior", prior, places), np.isin(places, self._members(change["out"]))
        if change.get("hypotheses") is not None:
            weights = weights * np.isin(places, self._members(change["hypotheses"]))
        if not weights[~out].any():
            if change.get("hypotheses") and not self._members(change["hypotheses"]):
                raise ValueError(f"it was narrowed to {listing(change['hypotheses'])}; restore one of those")
            why = "all that it keeps are ruled out" if weights.any() else "keep at least one"
            raise ValueError(f"that would leave no candidate; {why}")
        return weights, out

    def _members(self, written: Sequence[Any]) -> list[int]:
        found = _found(lambda name: members(self.problem, [name]), written, self.problem.hypotheses)
        return sorted({place for places in found for place in places})

    def _with_queries(self, belief: Belief, kept: Sequence[Any] | None) -> Belief:
        """The belief in which only some queries are open."""
        if kept is None:
            return belief
        places = set(_found(belief.index, kept, belief.queries))
        return belief.closing([place for place in range(len(belief.queries)) if place not in places])


def _found(find: Callable[[Any], Any], written: Sequence[Any], names: Sequence[Any]) -> list[Any]:
    """What ``find`` gives for each written name that is still among the ``names``."""
    found = []
    for name in [read_name(name, names) for name in written]:
        with suppress(ValueError):
            found.append(find(name))
    return found
