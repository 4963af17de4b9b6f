"""Queries with what each is worth and costs, and the greedy choice among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_gbs._math.information import Array, pick_best


def per_cost(worth: Array, cost: Array | None) -> Array:
    """What queries are worth for each unit of their cost, in NumPy or JAX. None stands for equal costs."""
    return worth if cost is None else worth / cost


@dataclass(frozen=True, eq=False)
class Shortlist:
    """The queries that a belief offers to a policy.

    Attributes
    ----------
    queries
        Each as a policy returns it.
    worth
        What each one's answer is expected to be worth to the job.
    cost
        What each costs from where the search stands; None if all cost the same.
    """

    queries: Sequence[Any] | np.ndarray
    worth: np.ndarray
    cost: np.ndarray | None = None

    def best(self, count: int) -> dict[Any, float]:
        """Up to ``count`` queries, the best first, each with its worth for the cost."""
        scores = per_cost(self.worth, self.cost)
        places = np.argsort(-scores, kind="stable")[:count].tolist()
        return {self._at(place): float(scores[place]) for place in places}

    def pick(self, rng: np.random.Generator) -> Any:
        """The query that is worth most for its cost. ``rng`` breaks a tie."""
        return self._at(pick_best(per_cost(self.worth, self.cost), rng))

    def _at(self, place: int) -> Any:
        query = self.queries[place]
        return int(query) if isinstance(query, np.integer) else query
