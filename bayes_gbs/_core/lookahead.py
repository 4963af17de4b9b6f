"""The policy that looks ahead: by a plan where the belief can value whole sequences, and otherwise by rollouts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np

from bayes_gbs._core import rollout
from bayes_gbs._core.belief import Belief
from bayes_gbs._core.choice import BatchFiller, Greedy, ImaginedAnswers, Policy
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.horizon import Horizon
from bayes_gbs._core.parametric import Parametric
from bayes_gbs._core.planning import PlanSearch
from bayes_gbs._core.rules import Permission, SearchState
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._support.checks import within

MAX_EFFORT = 1000


@dataclass(frozen=True)
class Lookahead(Policy):
    """Ask what leads to the least cost before a stop, or to the best result at the end of the budget.

    Parameters
    ----------
    effort
        The work that a choice may take, as a multiple of the usual, up to 1,000. It is counted and not timed, so
        the choice does not depend on the speed of the machine.
    """

    effort: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "effort", within("effort", self.effort, 0, MAX_EFFORT, "(]"))

    def __call__(self, belief: Belief, rng: np.random.Generator) -> Any:
        """The next query of a search with the usual stop and no budget. A loop tells it its own."""
        return LookingAhead(self.effort, Horizon(SearchState((), (), belief)))(belief, rng)


@dataclass(frozen=True)
class LookingAhead(Policy):
    """`Lookahead` at one step of one search."""

    effort: float
    horizon: Horizon

    def __call__(self, belief: Belief, rng: np.random.Generator) -> Any:
        if not self._plans(belief):
            return rollout.best_query(belief, self.horizon, self.effort, rng)
        if self.horizon.steps == 1:
            return _greedy(belief, self.horizon, rng).pick(rng)
        return plan_search(belief, self.horizon, self.effort, rng).first_query()

    def _plans(self, belief: Belief) -> TypeGuard[Parametric]:
        return isinstance(belief, Parametric) and not belief.has_rollouts(self.horizon.criterion)

    def _batch_filler(self, belief: Belief, rng: np.random.Generator) -> BatchFiller:
        return (
            _AheadOfPending(self, belief, rng)
            if self._plans(belief)
            else ImaginedAnswers(Greedy(), belief, rng)
        )


class _AheadOfPending(ImaginedAnswers):
    """Each query of a batch is planned with those before it counted against the budget, and shown to any rule."""

    def __init__(self, policy: LookingAhead, belief: Belief, rng: np.random.Generator) -> None:
        super().__init__(policy, belief, rng)
        self._first = policy

    def next(self, pending: Sequence[Any], permission: Permission | None) -> Any:
        self.policy = replace(self._first, horizon=self._first.horizon.beyond(pending))
        return super().next(pending, permission)


def plan_search(
    belief: Parametric, horizon: Horizon, effort: float, rng: np.random.Generator, steps: int | None = None
) -> PlanSearch:
    """The finished search for a plan of some ``steps``, or of as many as suit the belief."""
    planner = belief.planner(horizon, _greedy(belief, horizon, rng), rng, steps)
    return PlanSearch(planner, belief, horizon, effort, rng)


def _greedy(belief: Parametric, horizon: Horizon, rng: np.random.Generator) -> Shortlist:
    criterion = horizon.criterion
    return belief.shortlist(rng) if criterion == Criterion() else belief.shortlist_for(criterion, rng)
