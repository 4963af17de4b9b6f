"""What a table's author should know of it: how it was understood, and what it cannot do."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from bayes_gbs._finite.problem import Problem
from bayes_gbs._jobs.identification.keys.likelihood import Described, KeyLikelihood
from bayes_gbs._jobs.identification.keys.measurements import NumericColumn
from bayes_gbs._jobs.identification.keys.states import StateColumn

#: Pairs of rows are compared only while rows² × columns stays below this.
_MOST_PAIR_WORK = 2 * 10**8
_MOST_MISSING = 1000


def survey(problem: Problem) -> dict[str, Any]:
    """The columns, the rows that are equal or may be confused, and the entries and columns to mend."""
    likelihood = problem.likelihood
    assert isinstance(likelihood, Described)
    named = list(zip(problem.queries, likelihood.columns, strict=True))
    found: dict[str, Any] = {
        "columns": [
            {"name": name, "kind": "text" if question.is_text else column.kind, **_extent(column)}
            for (name, column), question in zip(named, likelihood.questions, strict=True)
        ],
        "useless": [name for name, column in named if column.idle],
        "equal_columns": _sets(likelihood.contents, problem.queries),
        "indistinguishable": [],
        "confusable": None,
        "n_distinct": None,
        "missing": None,
    }
    if isinstance(likelihood, KeyLikelihood):
        equal = likelihood.equal_rows()
        found["indistinguishable"] = [] if equal is None else _sets(equal.tolist(), problem.hypotheses)
        found["n_distinct"] = len(problem.hypotheses) if equal is None else int(equal.max()) + 1
        if (overlap := _overlap(likelihood, len(problem.hypotheses))) is not None:
            pairs = np.argwhere(np.triu(overlap if equal is None else overlap & (equal[:, None] != equal)))
            found["confusable"] = [(problem.hypotheses[i], problem.hypotheses[j]) for i, j in pairs.tolist()]
            found["missing"] = _missing(problem, likelihood, overlap)
    return found


def _extent(column: StateColumn | NumericColumn | Any) -> dict[str, Any]:
    unknown = {"unknown": float(1 - column.stated().mean())}
    if isinstance(column, NumericColumn):
        return {"low": column.low, "high": column.high, "unit": column.unit, **unknown}
    return {"states": column.options(), **unknown}


def _sets(keys: Any, names: Any) -> list[list[Any]]:
    """The names that share a key with another."""
    sharing = defaultdict(list)
    for key, name in zip(keys, names, strict=True):
        sharing[key].append(name)
    return [members for members in sharing.values() if len(members) > 1]


def _asked(likelihood: KeyLikelihood) -> list[int]:
    return [query for query, question in enumerate(likelihood.questions) if not question.is_text]


def _overlap(likelihood: KeyLikelihood, n: int) -> np.ndarray | None:
    """Which rows allow a common answer to every query; None if there are too many to compare."""
    if n * n * len(likelihood.first) > _MOST_PAIR_WORK or n > 3000:
        return None
    overlap = ~np.eye(n, dtype=bool)
    for query in set(_asked(likelihood)).intersection(likelihood.first.tolist()):
        fits = likelihood.allowed(query).astype(np.float32)
        overlap &= fits @ fits.T > 0
    return overlap


def _missing(problem: Problem, likelihood: KeyLikelihood, overlap: np.ndarray) -> list[dict[str, Any]]:
    """The unknown entries that would separate the most of those pairs, were each like another row of its column.

    ``pairs`` is the mean number that it would separate, and ``most`` the number if it turned out best.
    """
    found, confused = [], overlap.any(axis=1)
    for query in _asked(likelihood):
        stated = likelihood.columns[query].stated()
        if len(rows := np.flatnonzero(confused & ~stated)) and stated.any():
            fits = likelihood.allowed(query).astype(np.float32)
            entries, counts = np.unique(fits[stated], axis=0, return_counts=True)
            separated = overlap[rows].astype(np.float32) @ (fits @ entries.T == 0)
            means, most = separated @ counts / counts.sum(), separated.max(axis=1)
            found += [(-float(means[i]), int(rows[i]), query, int(most[i])) for i in np.flatnonzero(most)]
    return [
        {"hypothesis": problem.hypotheses[row], "query": problem.queries[query], "pairs": -mean, "most": most}
        for mean, row, query, most in sorted(found)[:_MOST_MISSING]
    ]
