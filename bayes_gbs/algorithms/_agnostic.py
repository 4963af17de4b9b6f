"""The agnostic procedure of Theorem 5, for a truth that need not be one of the hypotheses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayes_gbs._numerics import checks
from bayes_gbs._numerics.encoding import pack, unpack
from bayes_gbs._problems.problem import Problem
from bayes_gbs._problems.signs import parse_sign
from bayes_gbs._search import rules
from bayes_gbs._search.loop import Told, Verdict, pick_best
from bayes_gbs._search.on_problem import checked_problem
from bayes_gbs._search.search import Search
from bayes_gbs.algorithms._hard import SignLoop


@dataclass(frozen=True)
class _State:
    """``winners`` holds the row that each finished part chose; the rest belongs to the part under way."""

    winners: tuple[int, ...]
    answers: tuple[Told, ...]
    mistakes: np.ndarray
    closed: frozenset[int] = frozenset()

    @property
    def count(self) -> int:
        return sum(answer is not None for _, answer in self.answers)


class Agnostic(SignLoop[_State]):
    """Spend a third of the budget each on an active search, on random queries, and on a run-off.

    The first part gives h₁. The second gives h₂, which makes the fewest mistakes on queries drawn from
    ``distribution``. The run-off draws queries on which the two differ and keeps the one with fewer mistakes,
    h₁ on a tie. It is left out if they differ nowhere. The search ends ``"budget"``, or ``"exhausted"`` if early.

    Parameters
    ----------
    budget
        n, at least 3.
    distribution
        P_X, the weights of the queries, which define the risk. Uniform by default.
    first
        The active method: a built-in policy, for a `Search` under the problem's noise, or a callable
        ``first(problem, seed)`` that returns anything with ``ask``, ``tell`` and ``result``.
    """

    _kind = "agnostic"

    def __init__(
        self,
        problem: Problem,
        *,
        budget: int,
        distribution: Any = None,
        first: str | rules.Policy | Callable[[Problem, int], Any] = "modified_sgbs",
        seed: int | None = None,
    ) -> None:
        self._third = checks.whole("budget", budget, least=3) // 3
        self._weights = checks.distribution("distribution", distribution, checked_problem(problem).queries)
        self._first: Any = (
            rules.resolve(first, problem) if isinstance(first, str) or not callable(first) else first
        )
        self._method: Any = None
        self._method_knows: tuple[Told, ...] = ()
        super().__init__(problem, budget=3 * self._third, seed=seed)

    @property
    def finalists(self) -> tuple[tuple[Any, ...], ...]:
        """h₁ and then h₂, as far as they are known, each with the hypotheses that equal it."""
        return tuple(self._tied_with(row) for row in self._state.winners[:2])

    def _start(self) -> _State:
        return self._advanced(_State((), (), np.zeros(len(self.problem.hypotheses), int)))

    def _update(self, state: _State, query: int, answer: Any) -> _State:
        if len(state.winners) == 3:
            return state
        state = replace(state, answers=(*state.answers, (query, answer)))
        if answer is None:
            return self._advanced(replace(state, closed=state.closed | {query}))
        wrong = self._signs.column(query) != (parse_sign(answer) > 0)
        return self._advanced(replace(state, mistakes=state.mistakes + wrong))

    def _advanced(self, state: _State) -> _State:
        """Move on through every part that is over."""
        while len(state.winners) < 3 and (state.count >= self._third or not self._has_query(state)):
            state = _State(
                (*state.winners, self._leader(state)), (), np.zeros_like(state.mistakes), state.closed
            )
        return state

    def _has_query(self, state: _State) -> bool:
        return bool(self._law(state).any()) if state.winners else self._active(state).ask() is not None

    def _law(self, state: _State) -> np.ndarray:
        weights = self._weights.copy()
        weights[list(state.closed)] = 0
        if len(state.winners) == 2:
            masses: Any = self._bare._masses
            pair = np.bincount(state.winners, minlength=len(state.mistakes)).astype(float)
            weights *= (masses.plus_mass(pair) == 1)[self._signs.cell]
        return weights

    def _leader(self, state: _State) -> int:
        """The choice of the part under way, so far."""
        if len(state.winners) == 2:
            return min(state.winners, key=lambda row: state.mistakes[row])
        if not state.winners and (best := self._active(state).result.best):
            return self.problem._hypothesis_index(best[0])
        return pick_best(-state.mistakes, np.random.default_rng([self._seed, len(state.winners), 1]))

    def _active(self, state: _State) -> Any:
        """The first part's search, told exactly the answers of ``state``."""
        if self._method is None or self._method_knows != state.answers[: len(self._method_knows)]:
            self._method, self._method_knows = self._fresh_method(), ()
        for query, answer in state.answers[len(self._method_knows) :]:
            self._method.tell(self._name(query), answer)
        self._method_knows = state.answers
        return self._method

    def _fresh_method(self) -> Any:
        if not isinstance(self._first, rules.Policy):
            return self._first(self.problem, self._seed)
        if self.problem._layout.groups is not None:
            raise ValueError("the agnostic procedure picks a hypothesis; read the table without a group")
        return Search(self.problem, policy=self._first, confidence=None, seed=self._seed)

    def _choose(self, state: _State, rng: np.random.Generator) -> int | None:
        if not state.winners:
            return self._index(self._active(state).ask())
        if len(state.winners) == 3:
            return None
        weights = self._law(state)
        return int(rng.choice(len(weights), p=weights / weights.sum()))

    def _summarise(self, state: _State) -> Verdict:
        part = len(state.winners)
        row = state.winners[-1] if part in (1, 3) else self._leader(state)
        return Verdict(
            self._tied_with(row), None, stop="budget" if self._n_queries >= 3 * self._third else None
        )

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {
            "distribution": pack(self._weights),
            "first": rules.to_json(self._first),
        }

    @classmethod
    def _rebuild(cls, settings: dict[str, Any], problem: Any, policy: Any) -> Self:
        first, weights = rules.from_json(settings["first"], policy), unpack(settings["distribution"])
        return cls(
            problem, budget=settings["budget"], distribution=weights, first=first, seed=settings["seed"]
        )
