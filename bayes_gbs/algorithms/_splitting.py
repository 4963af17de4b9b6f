"""Generalized binary search, and three ways of making each of its decisions safe by repeating the query."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayes_gbs import bounds
from bayes_gbs._numerics.checks import whole, within
from bayes_gbs._problems.problem import Problem
from bayes_gbs._problems.signs import Thresholds, parse_sign
from bayes_gbs._search.loop import Verdict
from bayes_gbs._search.on_problem import checked_problem
from bayes_gbs.algorithms._hard import SignLoop
from bayes_gbs.algorithms._tree import decision_tree


@dataclass(frozen=True)
class _State:
    """``viable`` marks one row of each class that fits the decisions; ``votes`` holds undecided (yes, no)."""

    viable: np.ndarray
    votes: dict[int, tuple[int, int]]
    closed: frozenset[int] = frozenset()
    n_decisions: int = 0
    n_outvoted: int = 0
    undecided: bool = False


class _Splitting(SignLoop[_State]):
    """Ask the query that splits the viable hypotheses most evenly, the first on a tie, until it is decided."""

    @abstractmethod
    def _decided(self, state: _State, yes: int, no: int) -> bool:
        """Whether these answers to one query are enough to believe their majority."""

    def _gives_up(self, n_answers: int) -> bool:
        return False

    def _start(self) -> _State:
        target = self._bare._layout.target
        viable = np.full(len(self.problem.hypotheses), target is None)
        if target is not None:
            viable[np.unique(target, return_index=True)[1]] = True
        return _State(viable, {})

    def _update(self, state: _State, query: int, answer: Any) -> _State:
        votes = dict(state.votes)
        yes, no = votes.pop(query, (0, 0))
        if answer is None:
            return replace(state, votes=votes, closed=state.closed | {query})
        yes, no = (yes + 1, no) if parse_sign(answer) > 0 else (yes, no + 1)
        if not self._decided(state, yes, no):
            return replace(state, votes=votes | {query: (yes, no)}, undecided=self._gives_up(yes + no))
        viable = state.viable & (self._signs.column(query) == (yes > no))
        return _State(viable, votes, state.closed, state.n_decisions + 1, state.n_outvoted + min(yes, no))

    def _choose(self, state: _State, rng: np.random.Generator) -> int | None:
        masses: Any = self._bare._masses
        plus = masses.plus_mass(state.viable.astype(float))
        minority = np.minimum(plus, state.viable.sum() - plus)[self._signs.cell]
        minority[list(state.closed)] = 0
        return int(minority.argmax()) if minority.any() else None

    def _summarise(self, state: _State) -> Verdict:
        rows = np.flatnonzero(state.viable)
        if not rows.size:
            return Verdict((), None, 1.0, "no_fit")
        best = self._tied_with(rows[self.problem.prior[rows].argmax()])
        return Verdict(
            best, None, stop="confident" if len(rows) == 1 else "undecided" if state.undecided else None
        )

    def _options(self) -> dict[str, Any]:
        return {}

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"options": self._options()}

    @classmethod
    def _rebuild(cls, settings: dict[str, Any], problem: Any, policy: Any) -> Self:
        return cls(problem, budget=settings["budget"], **settings["options"])


class GBS(_Splitting):
    """Generalized binary search (Figure 1): believe every answer. It follows `decision_tree`.

    Examples
    --------
    >>> from bayes_gbs import families
    >>> result = GBS(families.thresholds(8)).run(lambda query: query > 5)
    >>> result.best, result.n_queries
    ((5,), 3)
    """

    _kind = "gbs"

    def __init__(self, problem: Problem, *, budget: int | None = None) -> None:
        super().__init__(problem, budget=budget, seed=0)

    def _decided(self, state: _State, yes: int, no: int) -> bool:
        return True


class NGBS(_Splitting):
    """Noise-tolerant GBS (Figure 3): ask each query an odd number of times and believe the majority.

    Parameters
    ----------
    repeats
        R. By default the smallest odd one for which Theorem 2's exact binomial tail is at most ``delta``.
    delta
        The chance of failure to allow.
    true_noise
        The most that an answer errs; by default the problem's ``noise``.
    """

    _kind = "ngbs"

    def __init__(
        self,
        problem: Problem,
        *,
        repeats: int | None = None,
        delta: float = 0.05,
        true_noise: float | None = None,
        budget: int | None = None,
    ) -> None:
        if repeats is None:
            alpha = checked_problem(problem)._noise.flip if true_noise is None else true_noise
            if alpha is None:
                raise ValueError(
                    "the noise is not one known number; give repeats or true_noise, or use AdaptiveRepetition"
                )
            repeats = bounds.ngbs_repeats(_depth(problem), alpha, delta)
        self.repeats = whole("repeats", repeats, least=1)
        if self.repeats % 2 == 0:
            raise ValueError(f"repeats must be odd, so that there is a majority, not {repeats}")
        super().__init__(problem, budget=budget, seed=0)

    def _decided(self, state: _State, yes: int, no: int) -> bool:
        return yes + no >= self.repeats

    def _options(self) -> dict[str, Any]:
        return {"repeats": self.repeats}


class AdaptiveRepetition(_Splitting):
    """GBS for an unknown noise level: repeat each query until its answers cannot be a fair coin's.

    The j-th decision is made at the level δ/(j(j+1)), so the search is wrong with probability at most δ/2 for
    any noise below 1/2. A query still open after ``max_repeats`` answers ends the search ``"undecided"``.
    """

    _kind = "adaptive_repetition"

    def __init__(
        self, problem: Problem, *, delta: float = 0.05, max_repeats: int = 1000, budget: int | None = None
    ) -> None:
        self._delta = within("delta", delta, 0, 1, "()")
        self._max_repeats = whole("max_repeats", max_repeats, least=1)
        super().__init__(problem, budget=budget, seed=0)

    def _decided(self, state: _State, yes: int, no: int) -> bool:
        j = state.n_decisions + 1
        return bounds.adaptive_decided(yes, no, self._delta / (j * (j + 1)))

    def _gives_up(self, n_answers: int) -> bool:
        return n_answers >= self._max_repeats

    def _options(self) -> dict[str, Any]:
        return {"delta": self._delta, "max_repeats": self._max_repeats}


class LieTolerant(_Splitting):
    """GBS against at most ``lies`` wrong answers, wherever they fall. It is always right.

    An answer is believed once it has been given more often than lies remain. That takes at most
    `bounds.lies_queries` queries.
    """

    _kind = "lies"

    def __init__(self, problem: Problem, *, lies: int, budget: int | None = None) -> None:
        self._lies = whole("lies", lies)
        super().__init__(problem, budget=budget, seed=0)

    def _decided(self, state: _State, yes: int, no: int) -> bool:
        return yes != no and max(yes, no) > self._lies - state.n_outvoted

    def _options(self) -> dict[str, Any]:
        return {"lies": self._lies}


def _depth(problem: Problem) -> int:
    """n₀, the most decisions that GBS makes."""
    if isinstance(problem._likelihood, Thresholds):
        return math.ceil(math.log2(len(problem.hypotheses)))
    return decision_tree(problem if problem._is_signs else Problem(problem._plus("NGBS"))).graph[
        "worst_depth"
    ]
