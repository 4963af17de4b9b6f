"""The policy that looks ahead: by a plan where the belief can value whole sequences, and otherwise by rollouts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_gbs._core import rollout
from bayes_gbs._core.belief import Belief
from bayes_gbs._core.choice import Policy
from bayes_gbs._core.horizon import Horizon
from bayes_gbs._core.rules import SearchState
from bayes_gbs._support.checks import within

MAX_EFFORT = 1000


@dataclass(frozen=True)
class Lookahead(Policy):
    """Ask what leads to the least cost before a stop, or to the best result at the end of the budget.

    Parameters
    ----------
    effort
        The work that a choice may take, as a multiple of the usual, up to 1,000. It is counted and not timed, so
        the same seed gives the same queries on any machine.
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
        return rollout.best_query(belief, self.horizon, self.effort, rng)
