"""What a table's author should know of it: how it was understood, and what it cannot do."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from bayes_gbs._finite.problem import Problem, space_of
from bayes_gbs._keys.columns import StateColumn
from bayes_gbs._keys.likelihood import Described, KeyLikelihood
from bayes_gbs._keys.measurements import NumericColumn

#: Pairs of rows are compared only while rows² × columns stays below this.
_MOST_PAIR_WORK = 2 * 10**8


def survey(problem: Problem) -> dict[str, Any]:
    """The columns, the rows that are equal or may be confused, and the columns that are useless or equal."""
    likelihood = space_of(problem).likelihood
    assert isinstance(likelihood, Described)
    named = list(zip(problem.queries, likelihood.columns, strict=True))
    found = {
        "columns": [{"name": name, "kind": column.kind, **_extent(column)} for name, column in named],
        "useless": [name for name, column in named if column.idle],
        "equal_columns": _sets(likelihood.contents, problem.queries),
        "indistinguishable": [],
        "confusable": None,
    }
    if isinstance(likelihood, KeyLikelihood):
        equal = likelihood.equal_rows()
        found["indistinguishable"] = [] if equal is None else _sets(equal.tolist(), problem.hypotheses)
        found["confusable"] = _confusable(problem, likelihood, equal)
    return found


def _extent(column: StateColumn | NumericColumn | Any) -> dict[str, Any]:
    unknown = {"unknown": float(1 - column.known[column.codes].mean())}
    if isinstance(column, NumericColumn):
        return {"low": column.low, "high": column.high, **unknown}
    return {"states": column.states, **unknown}


def _sets(keys: Any, names: Any) -> list[list[Any]]:
    """The names that share a key with another."""
    sharing = defaultdict(list)
    for key, name in zip(keys, names, strict=True):
        sharing[key].append(name)
    return [own for own in sharing.values() if len(own) > 1]


def _confusable(
    problem: Problem, likelihood: KeyLikelihood, equal: np.ndarray | None
) -> list[tuple[Any, Any]] | None:
    """Pairs that differ, yet allow a common answer to every query; None if there are too many to compare."""
    n = len(problem.hypotheses)
    if n * n * len(likelihood.first) > _MOST_PAIR_WORK or n > 3000:
        return None
    overlap = np.triu(np.ones((n, n), bool) if equal is None else equal[:, None] != equal, 1)
    for query in likelihood.first.tolist():
        fits = likelihood.table(query)[1][:n].astype(np.float32)
        overlap &= fits @ fits.T > 0
    return [(problem.hypotheses[i], problem.hypotheses[j]) for i, j in np.argwhere(overlap).tolist()]
