"""The shortest identification key that rollouts find within a bounded effort, and how short any could be."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayes_gbs._core.exact_rollouts import ExactRollouts, varied_best
from bayes_gbs._core.work import OutOfWork, WorkCounter
from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._math.information import TIE, surprise
from bayes_gbs._support.progress import progress
from bayes_gbs.algorithms._steps import KeyStep, KeyTests
from bayes_gbs.algorithms._tree import MAX_NODES, GrownTree, grown, most_even

if TYPE_CHECKING:
    import networkx as nx

#: The work that the rollouts of all the steps share, and how many tests each step compares.
_WORK, _WIDTH = 6e6, 12
#: With the work of the greedy choices. A key that would take more is left as `decision_tree` has it.
_MOST_WORK = 4 * _WORK
#: No step takes more work than this to look deeper than one test.
_DEEPENING_WORK = 1e5
#: The work of reaching a step, and of scoring its tests beside that of each row and branch.
_STEP_WORK, _SCORING_WORK, _ENTRY_WORK = 40.0, 200.0, 0.02
#: Tests that part the rows alike are sought among this many times as many as are wanted.
_SPARE = 4


def shortest_tree(problem: Problem) -> nx.DiGraph:
    """A tree like `decision_tree`'s, of the least mean cost that is found. That is never more than its own.

    The graph also has the ``mean_cost``, which is None if all queries cost alike, and the ``entropy_floor``: no key
    that tells as much needs fewer queries on average. Both are None for a forest of cases, whose key is its own.
    """
    if (own := finite(problem).likelihood.tree(problem.prior)) is not None:
        own.graph.update(mean_cost=None, entropy_floor=None)
        return own
    first = KeyStep.first(problem)
    best = grown(first, most_even)
    if best.rows_asked:
        with suppress(ValueError, OutOfWork):  # It has too many nodes, or they take too long.
            best = min(best, _by_rollouts(first, best), key=lambda tree: round(tree.mean_cost, 9))
    cost = first.tests.cost[np.isfinite(first.tests.cost)]
    best.graph.graph.update(
        mean_cost=best.mean_cost if len(cost) and np.ptp(cost) else None,
        entropy_floor=_fewest_queries(first.tests, best.information),
    )
    return best.graph


def _by_rollouts(first: KeyStep, even: GrownTree) -> GrownTree:
    """Each step has a share of the work by its rows, so in a large key only the lower steps look ahead."""
    work = WorkCounter(_MOST_WORK)
    rollouts, per_row = ExactRollouts(_WIDTH, work), _WORK / even.rows_asked
    n_steps = sum(degree > 0 for _, degree in even.graph.out_degree)
    steps = iter(progress(range(MAX_NODES), "shortening the key", n_steps))

    def choose(step: KeyStep) -> int:
        next(steps)
        position, allowance = _KeyPosition(step, work), per_row * len(step.rows)
        (greedy,) = position.moves(1)
        best = rollouts.best_move(position, allowance, min(allowance, _DEEPENING_WORK))
        return greedy if best is None else best

    return grown(first, choose)


@dataclass(frozen=True, eq=False)
class _KeyPosition:
    """A step as the `TreePosition` of a rollout. A move is a test, and the greedy one tells most for its cost."""

    step: KeyStep
    work: WorkCounter

    @property
    def final_cost(self) -> float | None:
        return 0.0 if self.step.is_last else None

    @property
    def key(self) -> Hashable:
        step = self.step
        return step.rows.tobytes(), self._weights.astype(np.float32).tobytes(), step.closed, step.applying

    def moves(self, count: int) -> list[int]:
        step, cost = self.step, self.step.tests.cost
        helping = np.flatnonzero(step.helps)
        finishing = helping[(step.worst_pairs[helping] == 0) & (cost[helping] == cost[helping].min())]
        if len(finishing):
            return [int(finishing[0])]
        ranked = helping[
            varied_best(self._information[helping] / cost[helping], count if count == 1 else _SPARE * count)
        ]
        unlike: dict[Hashable, int] = {}
        for test in ranked.tolist():
            branches = frozenset(fits.tobytes() for fits in step.fits(test).T if fits.any())
            unlike.setdefault((branches, cost[test]), test)
        return [*unlike.values()][:count]

    def cost(self, move: int) -> float:
        return float(self.step.tests.cost[move])

    def branches(self, move: int) -> Iterator[tuple[float, _KeyPosition]]:
        total = self.step.mass.sum()
        for _, later in self.step.next_steps(move):
            self.work.spend(_STEP_WORK + _ENTRY_WORK / 4 * len(later.rows) * later.tests.allows.shape[1])
            if (mass := later.mass.sum()) > 0:
                yield float(mass / total), _KeyPosition(later, self.work)

    @cached_property
    def _weights(self) -> np.ndarray:
        """Rows that have no prior must still be told apart, so each counts for a little."""
        weights = self.step.mass / (self.step.mass.sum() or 1) + TIE
        return weights / weights.sum()

    @cached_property
    def _information(self) -> np.ndarray:
        """What each test tells of the target, in nats."""
        step, tests = self.step, self.step.tests
        self.work.spend(_SCORING_WORK + _ENTRY_WORK * step.allows.size)
        n_allowed = np.maximum(np.add.reduceat(step.allows, tests.starts, axis=1, dtype=np.int32), 1)
        joint = step.allows * np.repeat(self._weights[:, None] / n_allowed, tests.sizes, axis=1)
        answer = np.add.reduceat(surprise(joint.sum(axis=0)), tests.starts)
        if len(step.firsts) == len(step.rows):
            return answer - self._weights @ np.log(n_allowed)
        target = surprise(np.add.reduceat(self._weights, step.firsts)).sum()
        both = np.add.reduceat(surprise(np.add.reduceat(joint, step.firsts)).sum(axis=0), tests.starts)
        return answer + target - both


def _fewest_queries(tests: KeyTests, information: float) -> float:
    """A lower bound on the mean number of tests that tell so many nats.

    A test with k branches tells at most log k, and no path has a test twice. So the first d tell at most as much as
    the d largest, which is concave in d, and by Jensen's inequality the same holds for a mean d.
    """
    n_branches = np.add.reduceat(tests.allows.any(axis=0), tests.starts, dtype=int)
    most = np.cumsum([0, *np.log(np.sort(n_branches[n_branches > 1])[::-1])])
    return float(np.interp(information, most, np.arange(len(most))))
