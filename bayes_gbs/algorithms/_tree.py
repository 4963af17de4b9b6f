"""The whole decision tree of GBS, which for a table is an identification key."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._support.notation import INAPPLICABLE

if TYPE_CHECKING:
    import networkx as nx

MAX_NODES = 100_000
MAX_ENTRIES = 10**8

#: A query, the labels of its branches, and which rows can take each.
_Test = tuple[int, Sequence[Any], np.ndarray]


def decision_tree(problem: Problem) -> nx.DiGraph:
    """The queries of noise-free GBS for every truth, as a tree whose root is node 0.

    An inner node has a ``query``, an edge an ``answer``, and a leaf the ``hypotheses`` (or groups) that are left.
    The graph has a ``worst_depth`` and a ``mean_depth`` under the prior.

    Each node asks the query whose worst answer leaves the fewest pairs to tell apart, the first on a tie; for
    signs that is the most even split. In a table, a row follows every answer that its entry allows, and a
    measurement is cut in two. A query that the answers above make inapplicable is not asked. For a forest of
    cases it is one decision tree, grown on the cases by entropy.

    Examples
    --------
    >>> from bayes_gbs import families
    >>> decision_tree(families.thresholds(8)).graph
    {'worst_depth': 3, 'mean_depth': 3.0}
    """
    import networkx as nx

    finite(problem)
    if (grown := problem.likelihood.tree(problem.prior)) is not None:
        return grown
    mass = problem.layout.row_mass(problem.prior)
    target = problem.layout.target_of_row[: len(mass)]
    if len(mass) * len(problem.likelihood.first) * 2 > MAX_ENTRIES:
        raise _too_large()
    rows = np.argsort(target, kind="stable")
    if problem.layout.pools is None:  # Rows of one target are equal, and count once.
        mass, rows = np.bincount(target, mass)[target], np.unique(target, return_index=True)[1]
    tests = _collected(problem, len(mass))
    starts = np.cumsum([0] + [len(labels) for _, labels, _ in tests[:-1]])
    allows = np.hstack([fits for _, _, fits in tests])

    if_applying, query_of = (
        _without_inapplicable(tests),
        np.repeat([test[0] for test in tests], np.diff([*starts, allows.shape[1]])),
    )

    tree, depths = nx.DiGraph(), []
    pending: list[tuple[int, np.ndarray, np.ndarray, list[tuple[int, Any]], set[int]]] = [
        (0, rows, mass[rows], [], set())
    ]
    tree.add_node(0)
    while pending:
        node, rows, mass, told, closed = pending.pop()
        here = allows[rows]
        if applying := problem.likelihood.applying(told):
            here = np.where(np.isin(query_of, list(applying)), if_applying[rows], here)
        here[:, np.isin(query_of, list(closed)) if closed else []] = True  # So they separate nothing.
        best = _most_even(here, target[rows], starts)
        if best is None:
            left = np.unique(target[rows]).tolist()
            tree.nodes[node]["hypotheses"] = tuple(name for target in left for name in problem.named(target))
            depths.append((len(told), float(mass.sum())))
            continue
        query, labels, _ = tests[best]
        fits = here[:, starts[best] : starts[best] + len(labels)]
        tree.nodes[node]["query"] = problem.queries[query]
        closing = [frozenset(problem.likelihood.closes(query, label)) for label in labels]
        for answer, places in _branches(labels, fits, closing):
            taken = fits[:, places[0]]
            child = len(tree)
            tree.add_edge(node, child, answer=answer)
            share = mass[taken] * len(places) / fits[taken].sum(axis=1)
            pending.append((child, rows[taken], share, [*told, (query, answer)], closed | closing[places[0]]))
        if len(tree) > MAX_NODES:
            raise ValueError(
                f"the tree has over {MAX_NODES:,} nodes; use a Search, which follows only one path"
            )
    tree.graph.update(
        worst_depth=max(depths)[0], mean_depth=math.fsum(depth * mass for depth, mass in depths)
    )
    return tree


def _most_even(allows: np.ndarray, target: np.ndarray, starts: np.ndarray) -> int | None:
    """The test whose worst branch holds the fewest pairs of rows of different targets; None if none helps."""
    _, firsts, sizes = np.unique(target, return_index=True, return_counts=True)
    if len(sizes) == 1:
        return None
    total = allows.sum(axis=0)
    alike = (
        total if len(sizes) == len(target) else (np.add.reduceat(allows, firsts, dtype=int) ** 2).sum(axis=0)
    )
    worst = np.maximum.reduceat(total**2 - alike, starts)
    best = int(np.lexsort([np.add.reduceat(total, starts), worst])[0])
    return best if worst[best] < len(target) ** 2 - (sizes**2).sum() else None


def _branches(
    labels: Sequence[Any], fits: np.ndarray, closing: list[frozenset[int]]
) -> list[tuple[Any, list[int]]]:
    """The label and the places of answers that some row allows, and that leave the same rows and queries."""
    alike: dict[Any, list[int]] = {}
    for place in np.flatnonzero(fits.any(axis=0)).tolist():
        alike.setdefault((fits[:, place].tobytes(), closing[place]), []).append(place)
    return [
        (labels[places[0]] if len(places) == 1 else "|".join(str(labels[place]) for place in places), places)
        for places in alike.values()
    ]


def _without_inapplicable(tests: list[_Test]) -> np.ndarray:
    """Which rows take each branch once its query is known to apply. A row with nothing but "n/a" keeps that."""
    parts = []
    for _, labels, fits in tests:
        void = np.array([isinstance(label, str) and label == INAPPLICABLE for label in labels])
        parts.append(fits & ~(void & fits[:, ~void].any(axis=1, keepdims=True)))
    return np.hstack(parts)


def _collected(problem: Problem, n_rows: int) -> list[_Test]:
    tests, entries, askable = [], 0, problem.likelihood.askable
    for query in problem.likelihood.first.tolist():
        for labels, fits in problem.likelihood.partitions(query) if askable is None or askable[query] else ():
            tests.append((query, labels, fits[:n_rows]))
            if (entries := entries + fits.size) > MAX_ENTRIES:
                raise _too_large()
    if not tests:
        raise ValueError("no query may be asked; allow at least one in the file of questions")
    return tests


def _too_large() -> ValueError:
    return ValueError(f"a tree takes {MAX_ENTRIES:,} rows × answers at most; use a Search")
