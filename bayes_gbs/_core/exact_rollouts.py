"""Rollouts through every answer: the exact mean cost of a move, if the greedy rule makes those that follow."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from bayes_gbs._core.work import OutOfWork, WorkCounter
from bayes_gbs._math.information import TIE
from bayes_gbs._support.progress import progress

#: A rollout is given up past this many moves, well within Python's limit on recursion.
LONGEST_ROLLOUT = 150
#: The greedy move's own rollout may take this share of the work, which leaves enough for some rivals.
_GREEDY_SHARE = 0.15


class TreePosition(Protocol):
    """A node of a decision tree: a search after some imagined answers, or a step of a printed key."""

    @property
    def final_cost(self) -> float | None:
        """What it costs to end here; None if the search goes on."""

    @property
    def key(self) -> Hashable | None:
        """What it shares with the positions that have the same future; None if that is not known."""

    def moves(self, count: int) -> list[int]:
        """From one to ``count`` moves that are worth trying, beginning with that of the greedy rule."""

    def cost(self, move: int) -> float:
        """What a move itself costs."""

    def branches(self, move: int) -> Iterable[tuple[float, TreePosition]]:
        """The chance of each answer to a move, and the position after it."""


@dataclass
class ExactRollouts:
    """Compares up to ``width`` moves of a position, and remembers the positions that it has solved on the way."""

    width: int
    work: WorkCounter
    _solved: dict[tuple[Hashable, int], tuple[float, bool]] = field(default_factory=dict)

    def best_move(self, position: TreePosition, allowance: float, deepening: float) -> int | None:
        """The move of least mean cost, the greedy one on a tie; None if the ``allowance`` of work is too small.

        With up to ``deepening`` more work, the best of the next moves is sought as well, then of those after, and so
        on. Each cost is that of a whole tree which can be followed, so the work may run out anywhere.
        """
        costs: dict[int, float] = {}
        is_complete = True
        with self.work.at_most(allowance):
            start = self.work.spent
            greedy, *rivals = position.moves(self.width)
            with self.work.at_most(_GREEDY_SHARE * allowance):
                costs[greedy], is_complete = self._cost_of(position, greedy, 0, 0)
            for move in progress(rivals, "looking ahead") if costs else ():
                costs[move], is_whole = self._cost_of(position, move, 0, 0)
                is_complete &= is_whole
            # Looking deeper takes several times as much again.
            with self.work.at_most(deepening if self.work.spent - start < deepening else 0):
                depth = 0
                while len(costs) > 1 and not is_complete:
                    depth, is_complete = depth + 1, True
                    for move in sorted(costs, key=costs.__getitem__):
                        cost, is_whole = self._cost_of(position, move, depth, 0)
                        costs[move], is_complete = min(costs[move], cost), is_complete and is_whole
        if not costs:
            return None
        least = min(costs.values())
        return next(move for move, cost in costs.items() if cost <= least * (1 + TIE))

    def _cost_of(self, position: TreePosition, move: int, depth: int, length: int) -> tuple[float, bool]:
        """A move's mean cost to the end, with the best of each of the next ``depth`` moves and the greedy rest.

        Also whether it left no move to the greedy rule, so that no greater depth could lower the cost.
        """
        if length >= LONGEST_ROLLOUT:
            raise OutOfWork
        total, is_complete = position.cost(move), True
        for chance, later in position.branches(move):
            cost, is_whole = self._least_cost(later, depth, length + 1)
            total, is_complete = total + chance * cost, is_complete and is_whole
        return total, is_complete

    def _least_cost(self, position: TreePosition, depth: int, length: int) -> tuple[float, bool]:
        if (final := position.final_cost) is not None:
            return final, True
        if (key := position.key) is not None and (key, depth) in self._solved:
            return self._solved[key, depth]
        moves = position.moves(self.width if depth else 1)
        tried = [self._cost_of(position, move, max(depth - 1, 0), length) for move in moves]
        found = min(cost for cost, _ in tried), depth > 0 and all(is_whole for _, is_whole in tried)
        if key is not None:
            self._solved[key, depth] = found
        return found


def varied_best(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of up to ``count`` high scores, beginning with the first of the highest.

    Moves that tie are often the same but for names, so the k-th of the j-th best score comes at the rank j + k.
    """
    if count == 1:
        return np.argmax(scores >= scores.max() - TIE * abs(scores.max()), keepdims=True)
    order = np.argsort(-scores, kind="stable")
    level = np.append(0, np.cumsum(-np.diff(scores[order]) > TIE * abs(scores[order[:-1]])))
    order = order[np.lexsort([order, level])]
    within = np.arange(len(order)) - np.searchsorted(level, level)
    return order[np.argsort(level + within, kind="stable")[:count]]
