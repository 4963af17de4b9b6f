"""What the algorithms share that take a problem as bare signs."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayes_gbs._problems.problem import Problem
from bayes_gbs._problems.signs import Signs
from bayes_gbs._search.loop import State
from bayes_gbs._search.on_problem import ProblemLoop, checked_problem


class SignLoop(ProblemLoop[State]):
    """A loop over signs, or over a table of plain yes and no, in which any query may be repeated."""

    def __init__(self, problem: Problem, *, budget: int | None, seed: int | None) -> None:
        self.problem = checked_problem(problem)
        #: The problem without groups or "none of these", with its queries and hypotheses numbered.
        self._bare = (
            problem if problem._is_signs else Problem(problem._plus(type(self).__name__), prior=problem.prior)
        )
        assert isinstance(self._bare._likelihood, Signs)
        self._signs = self._bare._likelihood
        super().__init__(confidence=None, budget=budget, seed=seed)

    def _repeatable(self) -> bool:
        return True

    def _tied_with(self, row: int) -> tuple[Any, ...]:
        target = self._bare._layout.target
        rows = [row] if target is None else np.flatnonzero(target == target[row]).tolist()
        return tuple(self.problem.hypotheses[own] for own in rows)
