"""The belief about a finite class."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from typing import Any, Self

import numpy as np

from bayes_gbs._core import criticism
from bayes_gbs._core.belief import NEGLIGIBLE, Belief, Oracle, Summary, Told, name_of
from bayes_gbs._finite import conflicts
from bayes_gbs._finite.joint import Joint
from bayes_gbs._finite.problem import Problem, space_of
from bayes_gbs._finite.space import Space
from bayes_gbs._math.information import TIE, drawn
from bayes_gbs._support.text import quoted


@dataclass(frozen=True, eq=False)
class State(Belief):
    """The `Belief` of a `bayes_gbs.Search`: the exact posterior over a `Problem`, and its noise if that is unknown."""

    #: What is searched.
    problem: Problem
    _tally: Any
    _closed: frozenset[int]

    def __post_init__(self) -> None:
        likelihood = space_of(self.problem).likelihood
        vars(self).update(repeatable=likelihood.repeatable, cost=likelihood.cost, closed=self._closed)

    @property
    def queries(self) -> Sequence[Any]:
        """Those of the problem."""
        return self.problem.queries

    @property
    def hypotheses(self) -> Sequence[Any]:
        """Those of the problem."""
        return self.problem.hypotheses

    @property
    def log_posterior(self) -> np.ndarray:
        """The log probability of each hypothesis."""
        return self._joint.space.log_posterior(self._joint.log_weights)

    @property
    def posterior(self) -> np.ndarray:
        """The probability of each hypothesis. What it lacks of 1 is the mass of "none of these"."""
        return np.exp(self.log_posterior)

    @property
    def vote(self) -> np.ndarray:
        """The paper's W for each query, the posterior mean of its sign."""
        space, posterior = self._joint.space, self.posterior
        masses: Any = space.masses
        if space.is_signs:
            return 2 * masses.plus_mass(posterior)[space.likelihood.cell] - posterior.sum()
        return 2 * (posterior @ space.plus("vote")) - posterior.sum()

    @property
    def information(self) -> np.ndarray:
        """What each query's answer is expected to tell about the hypothesis or its group, in nats."""
        information = np.maximum(self._joint.information, 0)[self._joint.space.likelihood.cell]
        if not (information[self._joint.open] > NEGLIGIBLE).any() and self._joint.last_resort is not None:
            information[self._joint.last_resort] = NEGLIGIBLE  # So that a policy which goes by this finds it.
        return information

    @property
    def exhausted(self) -> bool:
        return not self._joint.scores.live and self._joint.last_resort is None

    def update(self, query: int, answer: Any) -> Self:
        space = space_of(self.problem)
        tally = _joint_type(space).after(space, self._tally, query, answer)
        return replace(self, _tally=tally).closing(space.likelihood.closes(query, answer))

    def closing(self, queries: Collection[int]) -> Self:
        known = self._closed.issuperset(queries)
        return self if known else replace(self, _closed=self._closed.union(queries))

    def index(self, query: Any) -> int:
        return space_of(self.problem).query_index(query)

    def parse(self, query: int, answer: Any) -> Any:
        try:
            return space_of(self.problem).likelihood.parse(query, answer)
        except ValueError as error:
            raise ValueError(f"query {quoted(name_of(self, query))}: {error}") from None

    def predictive(self, query: int) -> dict[Any, float]:
        """The probability of each answer. Those to a measurement are intervals."""
        answers = self._joint.space.likelihood.answers(query)
        chances = self._joint.answer_masses(query, self._joint.mass)
        return dict(zip(answers, np.maximum(chances, 0).tolist(), strict=True))

    def log_predictive(self, query: int, answer: Any) -> float:
        return self._joint.log_predictive(query, answer)

    def summary(self, rng: np.random.Generator) -> Summary:
        weights, log_mass = self._joint.scores.weights, self._joint.log_targets
        outside = self.problem.none_of_these > 0
        top = log_mass.max() if outside else weights.log_scale + weights.lead
        if top == -np.inf:
            return Summary((), 0.0, 1.0, np.inf)
        tied = np.flatnonzero(log_mass >= top - TIE)
        # A file has an order, by which a page, a terminal and a program all name the same one.
        leader = int(tied[0] if len(tied) == 1 or self._joint.space.source else rng.choice(tied))
        odds = float(weights.log_odds_against(log_mass[leader]))
        none_of_these = _probability(weights.log_odds_against(weights.log_mass[-1])) if outside else 0.0
        return Summary(self._joint.space.named(leader), _probability(odds), none_of_these, odds)

    def with_prior(self, prior: Any) -> State:
        if not np.array_equal(self._joint.log_weights, initial_state(self.problem)._joint.log_weights):
            raise ValueError("with_prior needs the belief before any answer; take a search's initial one")
        weights = np.ones(len(self.hypotheses)) if prior is None else prior
        return initial_state(self.problem.replace(prior=weights)).closing(self._closed)

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        joint = self._joint
        row = int(drawn(joint.one_of(truth), np.float64(rng.random())))
        node = int(drawn(joint.node_law(np.array([row]))[0], np.float64(rng.random())))
        space, state = joint.space, self
        if row < space.n_inside or not space.likelihood.has_memory:
            return space.oracle(row, space.noise, node, rng)

        def answer(name: Any) -> Any:
            nonlocal state
            query = self.index(name)
            said = space.likelihood.answer_at(
                query, state._joint.chances(query, row, space.noise, node), rng.random()
            )
            state = state.update(query, said)
            return said

        return answer

    def score(self, truth: Any, rng: np.random.Generator) -> tuple[float, float, float]:
        target = self._joint.space.target_of_row[self._joint.one_of(truth).argmax()]
        log_odds, error, claimed = self._joint.scores.weights.standing(target, np.float64(rng.random()))
        return float(log_odds), float(error), float(claimed)

    @cached_property
    def _joint(self) -> Joint:
        space = space_of(self.problem)
        return _joint_type(space).of(space, self._tally, self._closed)


@singledispatch
def initial_state(problem: Problem) -> State:
    """Before any answer."""
    space = space_of(problem)
    askable = space.likelihood.askable
    return State(
        problem,
        _joint_type(space).start(space),
        frozenset([] if askable is None else np.flatnonzero(~askable).tolist()),
    )


@singledispatch
def initial_belief(problem: Problem) -> Belief:
    """`initial_state`, or for a problem that is no finite class the belief that it registers."""
    return initial_state(problem)


def joint_of(state: State) -> Joint:
    """What lies behind a state."""
    return state._joint


def _joint_type(space: Space) -> type[Joint]:
    return space.joint_type or Joint


def _probability(log_odds_against: Any) -> float:
    return float(np.exp(-np.logaddexp(0, log_odds_against)))


@criticism.leave_one_out.register(State)
def _leave_one_out(initial: State, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
    if type(initial._joint) is Joint:
        return conflicts.leave_one_out(initial._joint, answers)
    # No likelihood can be divided out of this posterior, so each score takes a replay.
    likelihood = initial._joint.space.likelihood
    rows = likelihood.copies.merged(initial.replay(answers)._joint.mass.sum(axis=0))
    wrong = np.array([rows @ ~likelihood.fits(*told) for told in answers])
    return criticism.leave_one_out.dispatch(object)(initial, answers)[0], wrong


@criticism.replicate.register(State)
def _replicate(
    initial: State, answers: Sequence[Told], draws: int, rng: np.random.Generator
) -> criticism.Replicas:
    return conflicts.replicate(initial.replay(answers)._joint, answers, draws, rng)


@criticism.probability_of.register(State)
def _probability_of(state: State, best: tuple[Any, ...]) -> float:
    return dict(state._joint.leaders(len(state.hypotheses))).get(best, 0.0)
