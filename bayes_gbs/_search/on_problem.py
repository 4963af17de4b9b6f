"""What every loop over a `Problem` shares: its names, its answers and its saved form."""

from __future__ import annotations

from typing import Any

from bayes_gbs._numerics.text import quoted
from bayes_gbs._problems.problem import Problem
from bayes_gbs._problems.recipes import recipe
from bayes_gbs._search.loop import Loop, State


def checked_problem(problem: Any) -> Problem:
    if not isinstance(problem, Problem):
        raise ValueError(
            f"problem must be a Problem, not a {type(problem).__name__}; use Problem(signs) or read_table"
        )
    return problem


class ProblemLoop(Loop[State]):
    """A loop whose queries and answers are those of ``problem``."""

    problem: Problem

    def _index(self, query: Any) -> int:
        return self.problem._query_index(query)

    def _name(self, query: int) -> Any:
        return self.problem.queries[query]

    def _parse(self, query: int, answer: Any) -> Any:
        try:
            return self.problem._likelihood.parse(query, answer)
        except ValueError as error:
            raise ValueError(f"query {quoted(self._name(query))}: {error}") from None

    def _settings(self) -> dict[str, Any]:
        return {"problem": recipe(self.problem)}
