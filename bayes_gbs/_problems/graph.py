"""The graph of neighboring cells."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._geometry import neighbors
from bayes_gbs._geometry.cells import distinct
from bayes_gbs._numerics.checks import whole
from bayes_gbs._problems.problem import Problem
from bayes_gbs._problems.signs import Thresholds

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
    import networkx as nx

    k = whole("k", k, least=1)
    if isinstance(problem._likelihood, Thresholds) and k == 1:
        return nx.path_graph(len(problem.queries))
    plus = problem._plus("neighbor_graph")
    first = distinct(plus.T)[0]
    names = [problem.queries[query] for query in first.tolist()]
    graph = nx.Graph()
    graph.add_nodes_from(names)
    graph.add_edges_from((names[i], names[j]) for i, j in neighbors.edges(plus[:, first], k).tolist())
    return graph


def cell_edges(problem: Problem) -> Any:
    """The edges of `neighbor_graph` as two rows of cell numbers; none if the problem has no signs.

    For thresholds it is None, which stands for the path along the cells.
    """
    return problem._derived("edges", _cell_edges)


def _cell_edges(problem: Problem) -> Any:
    if isinstance(problem._likelihood, Thresholds):
        return None
    if problem._likelihood.plus() is None:
        return np.zeros((2, 0), int)
    ends = [problem._query_index(name) for edge in neighbor_graph(problem).edges for name in edge]
    return problem._likelihood.cell[np.array(ends, int).reshape(-1, 2).T]
