"""Trials run one by one through `Loop`: for any belief, policy, algorithm or oracle."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Belief
from bayes_gbs._core.choice import Choose
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.horizon import Horizon
from bayes_gbs._core.loop import Loop
from bayes_gbs._core.parametric import ModelRule, is_never_sure
from bayes_gbs._core.rules import Allow, Permission, SearchState
from bayes_gbs._core.stopping import (
    USUAL_CONFIDENCE,
    StoppingRule,
    is_user_written,
    reason_for,
    usual_rule,
    when_settled,
)
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.state import State
from bayes_gbs._simulation.trials import Record, Trials
from bayes_gbs._simulation.worlds import DrawnWorlds, FiniteWorlds, finite_state, made_oracle

MOST_TRIALS = 32
#: The reasons at which a trial goes on.
_PASSED = (None, "confident", "no_fit", "misfit", "plateau")


@dataclass(frozen=True, eq=False)
class Searcher:
    """What is simulated: a belief and its policy, or an ``algorithm`` on the belief's problem."""

    belief: Belief
    policy: Choose | None
    stop: StoppingRule = usual_rule
    confidence: float | None = USUAL_CONFIDENCE
    #: How many answers its budget still allows.
    budget: int | None = None
    algorithm: Callable[[Problem, int], Any] | None = None
    allow: Allow | None = None
    criterion: Criterion = Criterion()

    @property
    def precision(self) -> dict[str, float]:
        """That on which its rule stops; empty if none."""
        return self.stop.precision if isinstance(self.stop, ModelRule) else {}

    def start(self, seed: int, steps: int) -> Any:
        """The loop of one trial of some ``steps``."""
        if self.algorithm is not None and isinstance(self.belief, State):
            return self.algorithm(self.belief.problem, seed)
        return _TrialLoop(self, seed, steps)

    def reason(self, loop: Loop[Any]) -> str | None:
        """Why its own rule would stop a trial's loop, if it would."""
        belief, allowed = loop.belief, None
        if self.allow is not None and is_user_written(self.stop):
            allowed = belief.restricted(Permission(self.allow, SearchState(loop.history, (), belief)))
        return reason_for(
            self.stop, belief, belief.summary(np.random.default_rng(0)), self.confidence, allowed
        )


class _TrialLoop(Loop[Any]):
    """It never stops for being sure, or for a misfit, but looks ahead as the search that it stands for would."""

    def __init__(self, searcher: Searcher, seed: int, steps: int) -> None:
        belief, policy, allow = searcher.belief, searcher.policy, searcher.allow
        super().__init__(belief, policy=policy, stop=when_settled, allow=allow, confidence=None, seed=seed)
        self._searcher, self._criterion, self._budget_aimed_at = searcher, searcher.criterion, searcher.budget
        if searcher.budget is None and is_never_sure(searcher.stop, belief):
            self._budget_aimed_at = steps

    def _horizon(self) -> Horizon:
        searcher, budget = self._searcher, self._budget_aimed_at
        left = None if budget is None else max(budget - len(self.answers), 1)
        return replace(super()._horizon(), steps=left, stop=searcher.stop, confidence=searcher.confidence)


@dataclass(frozen=True, eq=False)
class AfterHistory:
    """A rule for trials that go on from a search, so that it sees that search's ``history`` before their own."""

    allow: Allow
    history: tuple[tuple[Any, Any], ...]

    def __call__(self, query: Any, state: SearchState) -> Any:
        return self.allow(query, replace(state, history=self.history + state.history))


class _Referee:
    """Answers one trial's queries, and scores its loop against the truth."""

    def __init__(self, worlds: DrawnWorlds, trials: Trials, trial: int) -> None:
        self._worlds, self._rng = worlds, trials.rng(trial, 2)
        self._truth, self._oracle = worlds.draw(trials, trial)
        self.truth = worlds.place(self._truth)

    def answer(self, loop: Any, name: Any, uniform: float) -> float:
        """Tell the loop an answer, and give `Record.ratio`."""
        loop.tell(name, self._oracle(name))
        return np.nan

    def score(self, loop: Any, uniform: np.float64) -> tuple[float, ...]:
        """``log_C``, ``error`` and ``probability``, and then any ``estimates``."""
        return self._worlds.score(loop.belief, self._truth, self._rng)


class _FiniteReferee:
    """As `_Referee`. C is that of the problem's own posterior, and the error that of the loop's own choice."""

    def __init__(self, state: State, worlds: FiniteWorlds, row: int, node: int, oracle: Any) -> None:
        self._state, self._noise, self._row, self._node, self._oracle = state, worlds.noise, row, node, oracle
        self._problem = state.problem
        self._target, self.truth = self._problem.layout.target_of_row[row], int(worlds.place(np.array(row)))

    def answer(self, loop: Any, name: Any, uniform: float) -> float:
        query, likelihood, ratio = self._state.index(name), self._problem.likelihood, np.nan
        if self._oracle is not None:
            answer = self._oracle(name)
        else:
            chances = self._state.chances(query, self._row, self._noise, self._node)
            ratio = self._state.expected_ratio(query, self._target, chances)
            # For signs a small number means a wrong answer, as in a batch, so that comparisons share their noise.
            flipped = self._problem.likelihood.is_signs and likelihood.fits(query, 1)[self._row]
            answer = likelihood.answer_at(query, chances, 1 - uniform if flipped else uniform)
        loop.tell(name, answer)
        if self._is_own(loop):
            self._state = loop.belief
        else:
            self._state = self._state.after(
                query, None if answer is None else self._state.parse(query, answer)
            )
        return ratio

    def score(self, loop: Any, uniform: np.float64) -> tuple[float, ...]:
        log_C, error, probability = self._state.scores.weights.standing(self._target, uniform)
        if not self._is_own(loop):
            best, outside = loop.result.best, self.truth == len(self._problem.hypotheses)
            error = bool(best) if outside else set(self._problem.named(self._target)).isdisjoint(best)
            probability = np.nan if loop.result.probability is None else loop.result.probability
        return log_C, error, probability

    def _is_own(self, loop: Any) -> bool:
        belief = getattr(loop, "belief", None)
        return isinstance(belief, State) and belief.problem is self._state.problem


def run(trials: Trials, searcher: Searcher, worlds: FiniteWorlds | DrawnWorlds) -> Record:
    truths, tables = [], []
    # Under the usual rule, a problem's stops follow from the probabilities.
    own_rule = not isinstance(searcher.belief, State) or searcher.stop is not usual_rule
    for referee, uniforms in zip(_referees(trials, searcher, worlds), trials.for_steps(), strict=True):
        truths.append(referee.truth)
        tables.append(_trial(searcher, referee, uniforms, own_rule))
    table = np.array(tables)
    query, ratio, stopped, log_C, error, probability = table[..., :6].transpose(2, 0, 1)
    estimates = table[..., 6:] if table.shape[2] > 6 else None
    return Record(
        log_C, error, probability, query, ratio, np.array(truths), stopped if own_rule else None, estimates
    )


def _referees(
    trials: Trials, searcher: Searcher, worlds: FiniteWorlds | DrawnWorlds
) -> Iterator[_Referee | _FiniteReferee]:
    if isinstance(worlds, DrawnWorlds):
        yield from (_Referee(worlds, trials, trial) for trial in range(trials.stop - trials.start))
        return
    state, (rows, nodes) = finite_state(searcher.belief), worlds.draw(trials)
    assert state is not None
    for trial, (row, node, place) in enumerate(zip(rows, nodes, worlds.place(rows), strict=True)):
        truth = state.hypotheses[place] if place < len(state.hypotheses) else None
        oracle = None if worlds.oracle is None else made_oracle(worlds.oracle, truth, trials, trial)
        yield _FiniteReferee(state, worlds, row, node, oracle)


def _trial(
    searcher: Searcher, referee: _Referee | _FiniteReferee, uniforms: np.ndarray, own_rule: bool
) -> np.ndarray:
    """Steps by the query, the ratio, whether the searcher would have stopped, and what the referee scores."""
    loop = searcher.start(int(uniforms[0, 0] * 2**53), len(uniforms) - 1)
    table, stopped, query, ratio = [], False, -1, np.nan
    for step, (_, for_answer, for_tie) in enumerate(uniforms):
        reason = (
            searcher.reason(loop) if own_rule and (not stopped or is_user_written(searcher.stop)) else None
        )
        stopped = stopped or reason in ("confident", "no_fit")
        table.append((query, ratio, *(scores := (stopped, *referee.score(loop, for_tie)))))
        # A trial goes on past a conclusion, but not past another reason from the user's rule, such as one of safety.
        name = (
            loop.ask()
            if step + 1 < len(uniforms) and (reason in _PASSED or not is_user_written(searcher.stop))
            else None
        )
        if name is None:
            break
        query = searcher.belief.index(name) if len(searcher.belief.queries) else 0  # A space lists none.
        ratio = referee.answer(loop, name, for_answer)
    return np.array(table + [(-1, np.nan, *scores)] * (len(uniforms) - len(table)), float)
