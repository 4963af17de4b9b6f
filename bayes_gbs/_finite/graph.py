"""The graph of neighboring cells."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._finite.signs import Thresholds
from bayes_gbs._math import neighbors
from bayes_gbs._math.cells import distinct
from bayes_gbs._support.checks import whole

if TYPE_CHECKING:
    import networkx as nx


def neighbor_graph(problem: Problem, k: int = 1) -> nx.Graph:
    """The k-neighbor graph (Definition 2): a node for each cell, named by the cell's first query.

    Two cells are joined if at most ``k`` hypotheses change sign between them, a hypothesis and its complement
    counting once. The problem is k-neighborly if the graph is connected.

    Examples
    --------
    >>> list(neighbor_graph(Problem([[-1, 1, 1], [-1, -1, 1]])).edges)
    [(0, 1), (1, 2)]
    """
    return _graph(finite(problem), whole("k", k, least=1))


def cell_edges(problem: Problem) -> Any:
    """The edges of `neighbor_graph` as two rows of cell numbers; none if the problem has no signs.

    For thresholds it is None, which stands for the path along the cells.
    """
    if isinstance(problem.likelihood, Thresholds):
        return None
    return problem._derived(
        "edges", lambda _: problem.likelihood.cell[problem._derived("neighbors", _query_edges)]
    )


def _graph(problem: Problem, k: int) -> nx.Graph:
    import networkx as nx

    if isinstance(problem.likelihood, Thresholds) and k == 1:
        return nx.path_graph(len(problem.queries))
    plus = problem.likelihood.checked_plus("neighbor_graph")
    first = distinct(plus.T)[0]
    names = [problem.queries[query] for query in first.tolist()]
    graph = nx.Graph()
    graph.add_nodes_from(names)
    graph.add_edges_from((names[i], names[j]) for i, j in neighbors.edges(plus[:, first], k).tolist())
    return graph


def _query_edges(problem: Problem) -> np.ndarray:
    edges = () if problem.likelihood.plus() is None else _graph(problem, 1).edges
    return np.array([problem.query_index(name) for edge in edges for name in edge], int).reshape(-1, 2).T
