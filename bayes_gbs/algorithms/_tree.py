"""The whole decision tree of GBS, which for a table is an identification key."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs.algorithms._steps import KeyStep

if TYPE_CHECKING:
    import networkx as nx

MAX_NODES = 100_000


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
    if (own := finite(problem).likelihood.tree(problem.prior)) is not None:
        return own
    return grown(KeyStep.first(problem), most_even).graph


class GrownTree(NamedTuple):
    """A key, as `decision_tree` returns it, with what it takes to compare it with another."""

    graph: nx.DiGraph
    mean_cost: float
    #: The sum over its questions of the number of rows that reach each.
    rows_asked: int
    #: The least that an ending tells of the target, on average and in nats: -log of its targets' prior.
    information: float


def grown(first: KeyStep, choose: Callable[[KeyStep], int]) -> GrownTree:
    """The tree in which each step puts the test that ``choose`` gives, until none helps."""
    import networkx as nx

    problem, tests = first.tests.problem, first.tests
    prior = np.bincount(tests.target[first.rows], first.mass)
    tree, depths, mean_cost, rows_asked, information = nx.DiGraph(), [], 0.0, 0, 0.0
    pending = [(0, first)]
    tree.add_node(0)
    while pending:
        node, step = pending.pop()
        mass = float(step.mass.sum())
        if step.is_last:
            left = np.unique(tests.target[step.rows]).tolist()
            tree.nodes[node]["hypotheses"] = tuple(name for target in left for name in problem.named(target))
            depths.append((len(step.told), mass))
            information -= mass and mass * math.log(prior[left].sum())
            continue
        test = choose(step)
        tree.nodes[node]["query"] = problem.queries[tests.query[test]]
        mean_cost, rows_asked = mean_cost + mass * tests.cost[test], rows_asked + len(step.rows)
        for answer, later in step.next_steps(test):
            pending.append((len(tree), later))
            tree.add_edge(node, len(tree), answer=answer)
        if len(tree) > MAX_NODES:
            raise ValueError(
                f"the tree has over {MAX_NODES:,} nodes; use a Search, which follows only one path"
            )
    tree.graph.update(
        worst_depth=max(depths)[0], mean_depth=math.fsum(depth * mass for depth, mass in depths)
    )
    return GrownTree(tree, float(mean_cost), rows_asked, max(information, 0.0))


def most_even(step: KeyStep) -> int:
    """The test whose worst branch holds the fewest pairs to tell apart, and on a tie that with the fewest rows."""
    return int(np.lexsort([np.add.reduceat(step.counts, step.tests.starts), step.worst_pairs])[0])
