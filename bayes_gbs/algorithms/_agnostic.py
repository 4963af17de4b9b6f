"""The agnostic procedure of Theorem 5, for a truth that need not be one of the hypotheses."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_gbs._core import storage
from bayes_gbs._core.belief import Summary, Told
from bayes_gbs._core.choice import Policy
from bayes_gbs._core.resuming import aligned_by_name
from bayes_gbs._finite import policies as rules
from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._finite.search import Search
from bayes_gbs._finite.signs import parse_sign
from bayes_gbs._math.information import pick_best
from bayes_gbs._support import checks
from bayes_gbs._support.packing import pack, unpack
from bayes_gbs.algorithms._signs import BareSigns, SignLoop, WithPosterior

_consulting = threading.RLock()


class _ActiveMethod:
    """The first part's search, which may be any mutable object, as a function of its answers."""

    def __init__(self, first: Any, problem: Problem, seed: int) -> None:
        if isinstance(first, rules.CellPolicy) and problem.layout.groups is not None:
            raise ValueError("the agnostic procedure picks a hypothesis; read the table without a group")
        self.first, self._problem, self._seed = first, problem, seed
        self._search: Any = None
        self._told: tuple[Told, ...] = ()

    def after(self, answers: tuple[Told, ...]) -> tuple[Any, tuple[Any, ...]]:
        """Its next query and its leader. It starts afresh only if it has been told something else."""
        with _consulting:
            if self._search is None or self._told != answers[: len(self._told)]:
                self._search, self._told = self._fresh(), ()
            for query, answer in answers[len(self._told) :]:
                self._search.tell(self._problem.queries[query], answer)
            self._told = answers
            return self._search.ask(), self._search.result.best

    def _fresh(self) -> Any:
        if isinstance(self.first, rules.CellPolicy):
            return Search(self._problem, policy=self.first, confidence=None, seed=self._seed)
        return self.first(self._problem, self._seed)


@dataclass(frozen=True, eq=False)
class ThreeParts(WithPosterior):
    """``winners`` holds the row that each finished part chose; ``answers`` and ``mistakes`` are of the next."""

    method: _ActiveMethod
    third: int
    weights: np.ndarray
    seed: int
    mistakes: np.ndarray
    winners: tuple[int, ...] = ()
    answers: tuple[Told, ...] = ()
    n_answers: int = 0
    closed: frozenset[int] = frozenset()

    def update(self, query: int, answer: Any) -> ThreeParts:
        return self.after(query, answer)

    def after(self, query: int, answer: Any) -> ThreeParts:
        later = replace(self, answers=(*self.answers, (query, answer)))
        if answer is None:
            return replace(later, closed=self.closed | {query}).advanced()
        mistakes = self.mistakes + (self.bare.column(query) != (parse_sign(answer) > 0))
        state = self.state.update(query, answer)
        return replace(later, state=state, mistakes=mistakes, n_answers=self.n_answers + 1).advanced()

    def advanced(self) -> ThreeParts:
        """Move on through every part that is over."""
        if self.exhausted:
            return self
        count = sum(answer is not None for _, answer in self.answers)
        if count < self.third and (self.law().any() if self.winners else self.proposal() is not None):
            return self
        winners = (*self.winners, self._leader())
        return replace(self, winners=winners, answers=(), mistakes=np.zeros_like(self.mistakes)).advanced()

    @property
    def exhausted(self) -> bool:
        return len(self.winners) == 3

    def proposal(self) -> Any:
        """The active method's next query."""
        return self.method.after(self.answers)[0]

    def law(self) -> np.ndarray:
        """The weights of the queries in the second part, or in the run-off."""
        weights = self.weights * self.open
        if len(self.winners) == 2:
            weights *= self.bare.n_plus(np.bincount(self.winners, minlength=len(self.mistakes))) == 1
        return weights

    def summary(self, rng: np.random.Generator) -> Summary:
        row = self.winners[-1] if len(self.winners) in (1, 3) else self._leader()
        return Summary(self.bare.tied_with(row), None)

    def reason_to_stop(self, summary: Summary, confidence: float | None) -> str | None:
        return "budget" if self.n_answers >= 3 * self.third else None

    def with_prior(self, prior: Any) -> ThreeParts:
        state = self.state.with_prior(prior)
        return replace(self, state=state, method=_ActiveMethod(self.method.first, state.problem, self.seed))

    def _leader(self) -> int:
        """The choice of the part under way, so far."""
        if len(self.winners) == 2:
            return min(self.winners, key=lambda row: self.mistakes[row])
        if not self.winners and (best := self.method.after(self.answers)[1]):
            return self.state.problem.hypothesis_index(best[0])
        return pick_best(-self.mistakes, np.random.default_rng([self.seed, len(self.winners), 1]))


class _ByPart(Policy):
    def __call__(self, belief: ThreeParts, rng: np.random.Generator) -> int:
        if not belief.winners:
            return belief.index(belief.proposal())
        weights = belief.law()
        return int(rng.choice(len(weights), p=weights / weights.sum()))


class Agnostic(SignLoop[ThreeParts]):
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
        The active method: a built-in policy, for a `bayes_gbs.Search` under the problem's noise, or a callable
        ``first(problem, seed)`` that returns anything with ``ask``, ``tell`` and ``result``.
    """

    kind = "agnostic"

    def __init__(
        self,
        problem: Problem,
        *,
        budget: int,
        distribution: Any = None,
        first: str | rules.CellPolicy | Callable[[Problem, int], Any] = "modified_sgbs",
        seed: int | None = None,
    ) -> None:
        third, seed = checks.whole("budget", budget, least=3) // 3, checks.seed_from(seed)
        state = finite(problem).initial_belief()
        weights = checks.distribution("distribution", distribution, problem.queries)
        bare = BareSigns(problem, "Agnostic")
        method = _ActiveMethod(first if callable(first) else rules.resolve(first, state), problem, seed)
        belief = ThreeParts(state, bare, method, third, weights, seed, np.zeros(len(problem.hypotheses), int))
        super().__init__(belief.advanced(), policy=_ByPart(), confidence=None, budget=3 * third, seed=seed)

    @property
    def finalists(self) -> tuple[tuple[Any, ...], ...]:
        """h₁ and then h₂, as far as they are known, each with the hypotheses that equal it."""
        return tuple(self.belief.bare.tied_with(row) for row in self.belief.winners[:2])

    def _job_settings(self) -> dict[str, Any]:
        options = {
            "distribution": pack(self.initial.weights),
            "first": rules.to_json(self.initial.method.first),
        }
        return super()._job_settings() | options


def restore(settings: dict[str, Any], problem: Problem, policy: Any) -> Agnostic:
    """A fresh procedure from its saved settings."""
    first: Any = storage.loop_arguments(settings | {"policy": settings["first"]}, policy=policy)["policy"]
    first, weights = first if callable(first) else rules.from_json(first), unpack(settings["distribution"])
    if names := settings["problem"].get("names"):  # A table, whose columns may have moved.
        weights = aligned_by_name(weights, names["queries"], problem.queries)
    return Agnostic(
        problem, budget=settings["budget"], distribution=weights, first=first, seed=settings["seed"]
    )
