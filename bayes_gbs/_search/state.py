"""The immutable state of a `Search`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._numerics.belief import weigh
from bayes_gbs._numerics.information import normalised
from bayes_gbs._numerics.text import quoted
from bayes_gbs._problems.problem import Problem
from bayes_gbs._search.scores import Rules, Scores


@dataclass(frozen=True, eq=False)
class State:
    """What a policy is given: ``policy(state, rng)`` returns an index into ``state.problem.queries``."""

    problem: Problem
    _log_weights: np.ndarray
    _closed: frozenset[int]

    @classmethod
    def _initial(cls, problem: Problem) -> State:
        askable = problem._likelihood.askable
        return cls(
            problem,
            problem._log_prior,
            frozenset([] if askable is None else np.flatnonzero(~askable).tolist()),
        )

    def _after(self, query: int, answer: Any) -> State:
        """Bayes' rule for a parsed answer, or for None, which only closes the query."""
        likelihood = self.problem._likelihood
        if answer is None:
            return State(self.problem, self._log_weights, self._closed | {query})
        closed = [*likelihood.closes(query, answer), *([] if likelihood.repeatable else [query])]
        log_weights = likelihood.updated(self._log_weights, query, answer, self.problem._noise)
        return State(self.problem, log_weights, self._closed.union(closed) if closed else self._closed)

    @property
    def log_posterior(self) -> np.ndarray:
        """The log probability of each hypothesis."""
        return self.problem._log_posterior(self._log_weights)

    @property
    def posterior(self) -> np.ndarray:
        """The probability of each hypothesis. What it lacks of 1 is the mass of "none of these"."""
        return np.exp(self.log_posterior)

    @cached_property
    def open(self) -> np.ndarray:
        """Which queries may be asked now."""
        open = np.ones(len(self.problem.queries), bool)
        open[list(self._closed)] = False
        return open

    @property
    def vote(self) -> np.ndarray:
        """The paper's W for each query: the posterior mean of its sign."""
        posterior = self.posterior
        masses: Any = self.problem._masses
        if self.problem._is_signs:
            return 2 * masses.plus_mass(posterior)[self.problem._likelihood.cell] - posterior.sum()
        return 2 * (posterior @ self.problem._plus("vote")) - posterior.sum()

    @property
    def information(self) -> np.ndarray:
        """What each query's answer is expected to tell about the hypothesis or its group, in nats."""
        belief = weigh(self._log_weights, self.problem._targets, cap=1e100)
        return np.maximum(self.problem._masses.information(belief)[0], 0)[self.problem._likelihood.cell]

    @cached_property
    def _joint(self) -> np.ndarray:
        """The posterior over noise nodes by rows; all zero if nothing is possible."""
        return np.exp(normalised(self._log_weights))

    @cached_property
    def _scores(self) -> Scores:
        problem, likelihood = self.problem, self.problem._likelihood
        open = np.bincount(likelihood.cell, self.open) > 0 if self._closed else None
        cost = likelihood.cell_cost
        return Scores(self._log_weights, problem._targets, problem._masses, Rules.of(problem), open, cost)

    @cached_property
    def _last_resort(self) -> int | None:
        """An open query that separates the leader from its rivals, though too finely for the scores to see."""
        belief, targets = self._scores.belief, self.problem._targets
        weights = belief.weights.sum(axis=0)
        of_row = np.arange(len(weights)) if targets is None else targets.of_row
        leading = of_row == belief.log_mass.argmax()
        unlike = self.problem._likelihood.overlooked(weights * ~leading, int((weights * leading).argmax()))
        least = self._scores.rules.floor * belief.rest
        useful = [query for query, weight in unlike.items() if self.open[query] and weight > least]
        return max(useful, key=unlike.__getitem__, default=None)

    def _query_of(self, cell: int) -> int:
        """The first open query of a cell."""
        likelihood = self.problem._likelihood
        first = int(likelihood.first[cell])
        return int(np.argmax((likelihood.cell == cell) & self.open)) if first in self._closed else first

    def _checked_choice(self, choice: Any) -> int:
        """What a user's policy returned, if it is the index of an open query."""
        n_queries = len(self.problem.queries)
        choice = choice.item() if getattr(choice, "shape", None) == () else choice
        if not isinstance(choice, int) or isinstance(choice, bool) or not 0 <= choice < n_queries:
            raise ValueError(
                f"the policy returned {quoted(choice)}; it must return an index from 0 to {n_queries - 1}"
            )
        if choice in self._closed:
            name = quoted(self.problem.queries[choice])
            raise ValueError(
                f"the policy chose {name}, which may not be asked now; choose where state.open is true"
            )
        return choice
