"""Searching for the best sequence of queries as a whole, for a belief that can value one.

A plan is a tuple of places in a `Planner`'s list of queries. The search breeds plans, and so needs no gradient: it
takes lists and spaces of queries alike, and keeps to any rule.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.shortlist import per_cost
from bayes_gbs._math.information import are_alike
from bayes_gbs._support.progress import progress

if TYPE_CHECKING:
    from bayes_gbs._core.belief import Belief
    from bayes_gbs._core.horizon import Horizon

Places = tuple[int, ...]

#: How many plans are valued at a time, and how many of the best so far are their parents.
GENERATION, _PARENTS = 24, 5
#: Few plans of up to so many steps gain by taking two queries in turns.
_SHORT = 8
#: The finalists are valued again on this many fresh samples.
_FRESH_SAMPLES = 4
#: The reach of a change to a query, in SDs of its space, at the first generation and the last.
_REACHES = 0.5, 0.03


class Planner(ABC):
    """What a belief offers to the search for a plan.

    Attributes
    ----------
    queries
        Indices of queries. The first is the greedy choice, the first ``n_promising`` are likely to be good, and
        `neighbours` adds more.
    ends
        The places of two queries that are as unlike as any.
    steps, tries
        The length of a plan, and how many of them can be valued at the usual effort.
    enough
        The worth at which the search is expected to stop.
    first_step_weight
        How much the first query's own worth counts beside the plan's. A plan is valued as if it were fixed, so it
        overlooks that an early answer improves the later choices.
    """

    queries: list[Any]
    n_promising: int
    ends: list[int]
    steps: int
    tries: int
    enough: float = math.inf
    first_step_weight: float

    @abstractmethod
    def worths(self, plans: Sequence[Places], sample: int) -> np.ndarray:
        """What each plan's answers are worth together, or -inf. Each ``sample`` has its own random numbers."""

    @abstractmethod
    def neighbours(self, places: Sequence[int], reach: float, rng: np.random.Generator) -> list[int]:
        """For each query, the place of another near it."""

    @abstractmethod
    def coordinate(self, place: int, axis: int) -> float:
        """One of a query's numbers, by which queries can be put in order. ``axis`` counts round and round them."""

    @abstractmethod
    def mean_cost(self, plan: Places, horizon: Horizon) -> float:
        """The mean cost of a plan's queries, each from where those before it leave the search."""


class PlanSearch:
    """The plans that a ``belief`` allows, bred for their worth by the cost."""

    def __init__(
        self, planner: Planner, belief: Belief, horizon: Horizon, effort: float, rng: np.random.Generator
    ) -> None:
        self._planner, self._belief, self._horizon, self._rng = planner, belief, horizon, rng
        self._steps, self._verdicts = planner.steps, dict[Places, bool]()
        self._scores: dict[Places, float] = {}
        n_generations = max(round(effort * planner.tries / GENERATION), 2)
        n_first = max(n_generations // 4, 1)
        self._try([(0,) * self._steps, *(self._drawn() for _ in range(GENERATION - 1))])
        self._is_indifferent = (
            are_alike(np.array(list(self._scores.values()))) and len(self._scores) > _PARENTS
        )
        if self._is_indifferent:
            return
        self._try(self._drawn() for _ in range((n_first - 1) * GENERATION))
        self._shorten()
        for reach in progress(np.geomspace(*_REACHES, n_generations - n_first), "planning"):
            parents = self._parents()
            used = list(dict.fromkeys(place for plan in parents for place in plan))
            used = rng.choice(used, GENERATION).tolist()
            near = list(zip(used, planner.neighbours(used, reach, rng), strict=True))
            self._try(self._child(parents, pair) for pair in near)

    def best_plan(self) -> list[Any]:
        """The queries of the best plan."""
        plans = self._leaders(GENERATION // 2)
        best = plans[int(self._valued_afresh(plans).mean(axis=0).argmax())]
        return [self._planner.queries[place] for place in best]

    def first_query(self) -> Any:
        """The query with which the best plan starts; the greedy one, unless that is clearly worse."""
        if self._is_indifferent:
            return self._planner.queries[0]
        best, *others = self._parents()
        places = self._rng.permutation(len(best))[:_PARENTS].tolist()
        # Any step of the best plan may come first, or give way to the greedy query.
        rotated = [(best[i], *best[:i], *best[i + 1 :]) for i in places]
        hasty = [(0, *best[:i], *best[i + 1 :]) for i in (0, len(best) - 1, *places)]
        hasty += [plan for plan in self._leaders(len(self._scores)) if plan[0] == 0][:1]
        plans = list(dict.fromkeys(filter(None, map(self._repaired, [best, *others, *rotated, *hasty]))))
        firsts = [plan[:1] for plan in plans]
        scores = self._valued_afresh(plans) + self._planner.first_step_weight * self._valued_afresh(firsts)
        means, is_greedy = scores.mean(axis=0), np.array([plan[0] == 0 for plan in plans])
        leader, greedy = means.argmax(), np.where(is_greedy, means, -np.inf).argmax()
        if not np.isfinite(means[leader]):
            return self._planner.queries[0]
        if is_greedy[greedy] and np.isfinite(means[greedy]):
            lead = scores[:, leader] - scores[:, greedy]
            leader = leader if lead.mean() > lead.std(ddof=1) / len(lead) ** 0.5 else greedy
        return self._planner.queries[plans[leader][0]]

    def _valued_afresh(self, plans: Sequence[Places]) -> np.ndarray:
        """Samples by plans. The sample on which they were bred flatters the best."""
        worths = np.array([self._planner.worths(plans, 1 + sample) for sample in range(_FRESH_SAMPLES)])
        return per_cost(worths, self._costs(plans))

    def _try(self, plans: Iterable[Places]) -> None:
        new = [
            plan for plan in dict.fromkeys(map(self._repaired, plans)) if plan and plan not in self._scores
        ]
        if new:
            scores = per_cost(self._planner.worths(new, 0), self._costs(new))
            self._scores.update(zip(new, scores.tolist(), strict=True))

    def _costs(self, plans: Sequence[Places]) -> np.ndarray:
        return np.array([self._planner.mean_cost(plan, self._horizon) for plan in plans])

    def _leaders(self, count: int) -> list[Places]:
        return sorted(self._scores, key=self._scores.__getitem__, reverse=True)[:count]

    def _parents(self) -> list[Places]:
        """The best plans, with the best of those that start otherwise, since it is the start that is to be chosen."""
        ranked = self._leaders(len(self._scores))
        rival = [plan for plan in ranked if plan[0] != ranked[0][0]][:1]
        return list(dict.fromkeys([ranked[0], *rival, *ranked[:_PARENTS]]))[:_PARENTS]

    def _shorten(self) -> None:
        """Plan no further than to where the best plan so far would let the search stop."""
        if self._planner.enough < math.inf:
            best, plans = self._leaders(1)[0], list(self._scores)
            worths = self._planner.worths([best[: 1 + i] for i in range(len(best))], 0)
            if (is_enough := worths >= self._planner.enough).any():
                self._steps, self._scores = 1 + int(is_enough.argmax()), {}
                self._try(plans)

    # Breeding.

    def _any_place(self) -> int:
        planner = self._planner
        return int(
            self._rng.integers(planner.n_promising if self._rng.random() < 0.6 else len(planner.queries))
        )

    def _span(self, most: int) -> int:
        """A length from 1 to ``most``, as likely to be of any order of size."""
        return int((most + 1) ** self._rng.random())

    def _drawn(self) -> Places:
        """Two queries in turns, as a push for a swing; or stretches of any queries, perhaps in order."""
        rng, steps = self._rng, np.arange(self._steps)
        if rng.random() < (0.6 if self._steps > _SHORT else 0.2):
            pair = self._planner.ends if rng.random() < 0.7 else [self._any_place(), self._any_place()]
            turns = (steps / rng.uniform(1, 1 + self._steps / 2) + 2 * rng.random()).astype(int) % 2
            return tuple(np.array(pair)[turns].tolist())
        n_stretches = self._steps if rng.random() < 0.5 else self._span(self._steps)
        places = np.array([self._any_place() for _ in range(n_stretches)])
        plan = tuple(places[steps * n_stretches // self._steps].tolist())
        return self._sorted(plan) if rng.random() < 0.6 else plan

    def _sorted(self, plan: Places) -> Places:
        """The plan in the order of one coordinate, as a rule on times may need."""
        axis = int(self._rng.integers(2**16))
        keys = {place: self._planner.coordinate(place, axis) for place in set(plan)}
        return tuple(sorted(plan, key=keys.__getitem__))

    def _child(self, parents: Sequence[Places], near: tuple[int, int]) -> Places:
        """A parent with one change. ``near`` is the place of a query that some parent has, and of a neighbour."""
        rng, kind = self._rng, self._rng.random()
        if kind < 0.3 and near[0] != near[1]:  # One query moves a little, wherever it stands or only once.
            plan = next(plan for plan in parents if near[0] in plan)
            once = rng.choice(np.flatnonzero(np.array(plan) == near[0])) if kind < 0.15 else None
            return tuple(
                near[1] if place == near[0] and once in (None, i) else place for i, place in enumerate(plan)
            )
        child = list(parents[self._span(len(parents)) - 1])
        start, other = rng.integers(len(child), size=2).tolist()
        span = self._span(max(len(child) // 3, 1))
        changes = np.flatnonzero(np.diff(child)) + 1
        if kind < 0.6 and len(changes):  # A switch from one query to another comes sooner or later.
            switch, span = int(rng.choice(changes)), self._span(span)
            if rng.random() < 0.5:
                child[switch : switch + span] = [child[switch - 1]] * len(child[switch : switch + span])
            else:
                child[max(switch - span, 0) : switch] = [child[switch]] * min(span, switch)
        elif kind < 0.7:  # One step gives way to a repeat of another, and those between shift.
            child.insert(other, child[other])
            del child[start]
        elif kind < 0.74:  # Two queries change places throughout, which mirrors a swing.
            swap = dict(zip(self._planner.ends, self._planner.ends[::-1], strict=True))
            child = [swap.get(place, place) for place in child]
        elif kind < 0.82:
            child[start:] = parents[int(rng.integers(len(parents)))][start:]
        else:
            child[start : start + span] = [self._any_place()] * len(child[start : start + span])
            if kind > 0.93:
                return self._sorted(tuple(child))
        return tuple(child)

    # Keeping to the rules.

    def _repaired(self, plan: Places) -> Places:
        """The steps of a plan that may follow one another, and after them any others that will fill it up."""
        if self._horizon.allow is None and self._belief.repeatable and len(plan) >= self._steps:
            return plan[: self._steps]
        kept: Places = ()
        for i in range(len(plan) + self._steps):
            if len(kept) < self._steps and self._may_follow(
                longer := (*kept, plan[i] if i < len(plan) else self._any_place())
            ):
                kept = longer
        return kept

    def _may_follow(self, plan: Places) -> bool:
        """Whether the last step of a plan may follow the others, which a rule is shown as pending."""
        if plan not in self._verdicts:
            *earlier, last = (self._planner.queries[place] for place in plan)
            if not earlier:
                verdict = self._belief.is_open(last)
            elif last in earlier and not self._belief.repeatable:
                verdict = False
            else:
                permission = self._horizon.beyond(earlier).permission()
                verdict = permission is None or permission(last)
            self._verdicts[plan] = verdict
        return self._verdicts[plan]
