"""The one ask/tell loop. It owns the history, the budget, undo, saving and the result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from bayes_gbs._numerics.checks import seed_from, whole, within
from bayes_gbs._search import storage
from bayes_gbs._search.result import Reason, Result

State = TypeVar("State")
#: A query's index and its answer, as `Loop._parse` returned it or None.
Told = tuple[int, Any]

#: Scores and probabilities this close, relatively, are equal.
TIE = 1e-9


class Verdict(NamedTuple):
    """A job's summary of its state. ``stop`` is for a job that ends by a rule of its own."""

    best: tuple[Any, ...]
    probability: float | None
    none_of_these: float = 0.0
    stop: Reason | None = None


class Loop(ABC, Generic[State]):
    """A job supplies an immutable state with `_update`, `_choose` and `_summarise`; this does the rest.

    The state is a function of the answers that stand, and each choice a function of the state, the seed and
    the length of the history. So undoing, changing an answer and loading are all one thing: a replay.
    """

    #: Names the job in a saved file.
    _kind: ClassVar[str]
    _result: Result | None

    def __init__(self, *, confidence: float | None, budget: int | None, seed: int | None) -> None:
        self._set_limits(confidence=confidence, budget=budget)
        self._seed = seed_from(seed)
        self._digests: dict[Path, str] = {}
        self._rewrite([])

    # What a job supplies.

    @abstractmethod
    def _start(self) -> State:
        """The state before any answer."""

    @abstractmethod
    def _update(self, state: State, query: int, answer: Any) -> State:
        """A new state after one answer, which may be None. ``state`` is left as it was."""

    @abstractmethod
    def _choose(self, state: State, rng: np.random.Generator) -> int | None:
        """The index of the next query, or None if none is worth asking."""

    @abstractmethod
    def _summarise(self, state: State) -> Verdict:
        """The leader and its probability."""

    @abstractmethod
    def _index(self, query: Any) -> int:
        """The index of a query's name, or a ValueError."""

    @abstractmethod
    def _name(self, query: int) -> Any:
        """The name of a query's index, or an IndexError."""

    @abstractmethod
    def _parse(self, query: int, answer: Any) -> Any:
        """An answer in its one spelling, which JSON can hold and this method accepts; or a ValueError."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """What `_rebuild` needs besides confidence, budget and seed, as JSON values."""

    @classmethod
    @abstractmethod
    def _rebuild(cls, settings: dict[str, Any], problem: Any, policy: Any) -> Self:
        """A fresh search from its saved settings, which include confidence, budget and seed."""

    def _repeatable(self) -> bool:
        """Whether a second answer to a query is new evidence. If not, it replaces the first."""
        return False

    def _exhausted(self, state: State) -> bool:
        """Whether no query is worth asking. A job may know this more cheaply than by choosing."""
        return self._next() is None

    def _replay(self, answers: Sequence[Told]) -> State:
        """The state after ``answers``. A job may get there more cheaply than one by one."""
        state = self._start()
        for query, answer in answers:
            state = self._update(state, query, answer)
        return state

    # What users call.

    def ask(self) -> Any:
        """The next query, the same until something is told; None once the search has stopped."""
        query = self._next() if self.result.reason == "running" else None
        return None if query is None else self._name(query)

    def tell(self, query: Any, answer: Any) -> None:
        """Record the answer to any query, suggested or not.

        None means "cannot tell": it is no evidence, and the query is not asked again. Telling a once-only
        query again replaces its answer. A bad query or answer raises ValueError and changes nothing.
        """
        index, parsed = told = self._checked(self._index(query), answer)
        if not self._repeatable() and any(index == earlier for earlier, _ in self._answers):
            self._rewrite([*self._log, told])
            return
        self._move_to(self._update(self._state, index, parsed))
        self._log.append(told)
        self._answers.append(told)
        self._n_queries += parsed is not None

    def undo(self) -> None:
        """Take back the last `tell`. If that replaced an answer, the earlier answer stands again."""
        if not self._log:
            raise ValueError("there is no answer to undo")
        self._rewrite(self._log[:-1])

    def run(self, oracle: Callable[[Any], Any]) -> Result:
        """Ask ``oracle(query)`` until the search stops, and return the result."""
        while (query := self.ask()) is not None:
            self.tell(query, oracle(query))
        return self.result

    @property
    def history(self) -> tuple[tuple[Any, Any], ...]:
        """The (query, answer) pairs that stand, in the order first told."""
        return tuple((self._name(query), answer) for query, answer in self._answers)

    @property
    def result(self) -> Result:
        """The leader, its probability, the number of answers and the reason for stopping."""
        if self._result is None:
            verdict = self._summarise(self._state)
            reason = self._reason(verdict)
            best, probability = ((), 0.0) if reason == "no_fit" else (verdict.best, verdict.probability)
            self._result = Result(best, probability, self._n_queries, reason, verdict.none_of_these)
        return self._result

    def save(self, path: str | PathLike[str]) -> None:
        """Write the search as JSON, atomically. `bayes_gbs.load` resumes it."""
        target = Path(path).resolve()
        shared = {"confidence": self._confidence, "budget": self._budget, "seed": self._seed}
        settings = shared | self._settings()
        self._digests[target] = storage.write(
            target, self._kind, settings, self._log, self._digests.get(target)
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.result}>"

    # The machinery.

    @classmethod
    def _resume(cls, saved: storage.Saved, problem: Any, policy: Any) -> Self:
        loop = cls._rebuild(saved.settings, problem, policy)
        indices = [loop._index(loop._name(whole("a saved query", query))) for query, _ in saved.history]
        loop._rewrite([loop._checked(i, told[1]) for i, told in zip(indices, saved.history, strict=True)])
        loop._digests[saved.path] = saved.digest
        return loop

    def _set_limits(self, *, confidence: float | None, budget: int | None) -> None:
        """Set when the search stops. A resumed search keeps its answers."""
        self._confidence = None if confidence is None else within("confidence", confidence, 0, 1, "(]")
        self._budget = None if budget is None else whole("budget", budget)
        self._result = None

    def _checked(self, query: int, answer: Any) -> Told:
        return query, None if answer is None else self._parse(query, answer)

    def _rewrite(self, log: list[Told]) -> None:
        answers = list(log if self._repeatable() else dict(log).items())
        self._move_to(self._replay(answers))
        self._log, self._answers = log, answers
        self._n_queries = sum(answer is not None for _, answer in answers)

    def _move_to(self, state: State) -> None:
        self._state = state
        self._result = None
        self._choice: list[int | None] = []

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self._seed, len(self._log)])

    def _next(self) -> int | None:
        if not self._choice:
            self._choice.append(self._choose(self._state, self._rng()))
        return self._choice[0]

    def _sure(self, probability: float | None) -> bool:
        if self._confidence is None or probability is None:
            return False
        return 1 - probability <= (1 - self._confidence) * (1 + TIE)

    def _reason(self, verdict: Verdict) -> Reason:
        outside = verdict.none_of_these
        if verdict.stop is not None:
            return verdict.stop
        if outside > 0.5 and self._sure(outside):
            return "no_fit"
        if self._sure(verdict.probability):
            return "confident"
        if self._exhausted(self._state):
            return "no_fit" if outside > 0.5 else "exhausted"
        return "budget" if self._budget is not None and self._n_queries >= self._budget else "running"


def tied_best(scores: np.ndarray) -> np.ndarray:
    """The indices whose score is the largest, to a relative `TIE`."""
    top = scores.max()
    return np.flatnonzero(scores >= top - TIE * abs(top))


def pick_best(scores: np.ndarray, rng: np.random.Generator) -> int:
    """One of `tied_best`, drawn uniformly."""
    tied = tied_best(scores)
    return int(tied[rng.integers(len(tied))])
