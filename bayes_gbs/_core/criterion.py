"""What a model's designs are chosen for: information, the target's variance, or the loss of a decision."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from bayes_gbs._core.choice import Policy
from bayes_gbs._core.sample import for_each_draw
from bayes_gbs._support.text import quoted

MAX_DECISIONS = 1000


@dataclass(frozen=True)
class Criterion(Policy):
    """A ``goal`` with its ``decisions``. It is also the policy that asks what is worth most to it, for the cost."""

    goal: str | Callable[[Any, Mapping[str, np.ndarray]], Any] = "information"
    decisions: tuple[Any, ...] = ()

    @classmethod
    def of(cls, goal: Any, decisions: Any) -> Criterion:
        """From the arguments as a user writes them."""
        if not callable(goal):
            if not isinstance(goal, str) or goal not in ("information", "variance"):
                raise ValueError(
                    f"goal must be 'information', 'variance' or a function loss(decision, sites), not {quoted(goal)}"
                )
            if decisions is not None:
                raise ValueError("decisions need a goal that is a function loss(decision, sites); give one")
            return cls(goal)
        is_list = isinstance(decisions, Iterable) and not isinstance(decisions, str)
        listed = tuple(islice(decisions, MAX_DECISIONS + 1)) if is_list else ()
        if not 2 <= len(listed) <= MAX_DECISIONS:
            raise ValueError(
                f"a loss needs decisions=, a list of 2 to {MAX_DECISIONS:,} to choose from, not {quoted(decisions)}"
            )
        return cls(goal, listed)

    def checked(self, belief: Any) -> Criterion:
        """Itself, once any loss has been tried on a belief, so that a slip shows before the first query."""
        if self.decisions:
            belief.losses(self)
        return self

    def losses(self, sites: Mapping[str, np.ndarray]) -> np.ndarray:
        """Draws by decisions. The loss is given every draw of every site at once."""
        assert callable(self.goal)
        columns = [
            for_each_draw(f"the loss of {quoted(decision)}", partial(self.goal, decision), sites)
            for decision in self.decisions
        ]
        return np.column_stack(columns)

    def __call__(self, belief: Any, rng: np.random.Generator) -> Any:
        return belief.shortlist_for(self, rng).pick(rng)
