"""What a model's designs are chosen for: information, the target's variance, or the loss of a decision."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from bayes_gbs._support.text import quoted

MAX_DECISIONS = 1000


@dataclass(frozen=True)
class Criterion:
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
        count, columns = len(next(iter(sites.values()))), []
        # Read-only, since a loss that changed them would change the posterior.
        frozen = {name: np.broadcast_to(values, values.shape) for name, values in sites.items()}
        for decision in self.decisions:
            try:
                column = np.broadcast_to(np.asarray(self.goal(decision, frozen), float), (count,))
            except (ValueError, TypeError, KeyError) as error:
                raise ValueError(
                    f"the loss of {quoted(decision)} failed ({quoted(error, 200)}); it gets an array of draws for "
                    f"each of {', '.join(sites)}, and must return a number for each draw, as np.where does"
                ) from error
            columns.append(column)
        return np.column_stack(columns)

    def __call__(self, belief: Any, rng: np.random.Generator) -> Any:
        return belief.best_query(self, rng)
