"""What the search for a plan needs of a model: designs to make plans of, and the worth of each plan."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._core.horizon import Horizon
from bayes_gbs._core.parametric import ModelRule
from bayes_gbs._core.planning import GENERATION, Places, Planner
from bayes_gbs._core.sample import moments, resampled
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._experiments.batches import Traceable
from bayes_gbs._experiments.choice.breeding import Breeder
from bayes_gbs._experiments.choice.choosing import near_declined
from bayes_gbs._experiments.choice.courses import course_of
from bayes_gbs._experiments.choice.geometry import Geometry
from bayes_gbs._experiments.choice.goals import AllInformation, TargetInformation, Variance
from bayes_gbs._experiments.choice.linearised import LinearisedScorer
from bayes_gbs._experiments.choice.objective import Objective
from bayes_gbs._experiments.choice.scoring import ROUGH, Scorer
from bayes_gbs._experiments.runs import rows_of
from bayes_gbs._experiments.spelling import Vector, spelled
from bayes_gbs._math.information import binary_entropy

if TYPE_CHECKING:
    from bayes_gbs._experiments.belief import ModelBelief

#: The most steps to look ahead, by the Gaussian score and on simulated answers, and how many plans each may try.
_GAUSSIAN_STEPS, _SAMPLED_STEPS = 50, 6
_GAUSSIAN_TRIES, _SAMPLED_TRIES = 20 * GENERATION, 6 * GENERATION
#: The Gaussian score is used if it is near the greedy design's careful one: within this factor, or else this many nats
#: or this share of a variance.
_AGREES, _SLIGHT = 2, 0.02
#: Plans start from so many of the greedy finalists, and so many other designs.
_FINALISTS, _OTHERS = 3, 96
#: `Planner.first_step_weight`, where what came before bears on a step, and where only adapting matters.
_FIRST_STEP_IN_TIME, _FIRST_STEP = 0.05, 1.0


class ModelPlanner(Planner):
    """Plans of the ``steps`` that are asked for, or else as far ahead as the budget and the score can reach."""

    def __init__(
        self,
        belief: ModelBelief,
        horizon: Horizon,
        greedy: Shortlist,
        rng: np.random.Generator,
        steps: int | None,
    ) -> None:
        self._belief, self._designs, self._rng = belief, belief.designs, rng
        self._objective = Objective.to_choose_by(belief, horizon.criterion)
        self._listed = belief.listed_queries
        self.queries, self._splits, self._places = [], list[Traceable](), dict[Any, int]()
        self._start_from(greedy, rng)
        self._scorers: dict[int, Any] = {}
        self._course = course_of(belief.program, self._splits, steps or _GAUSSIAN_STEPS)
        worth = greedy.worth[list(greedy.queries).index(self.queries[0])]
        self._is_gaussian = self._may_be_gaussian() and self._agrees(float(worth))
        if not self._is_gaussian:
            self._scorers, self._course = {}, course_of(belief.program, self._splits, steps or _SAMPLED_STEPS)
        self.steps = min(self._course.length, horizon.steps or self._course.length)
        self.tries = _GAUSSIAN_TRIES if self._is_gaussian else _SAMPLED_TRIES
        is_in_time = belief.is_ordered or horizon.allow is not None or self._designs.has_moving_cost
        self.first_step_weight = _FIRST_STEP_IN_TIME if is_in_time else _FIRST_STEP
        self.enough = math.inf if steps else self._information_needed(horizon)

    def worths(self, plans: Sequence[Places], sample: int) -> np.ndarray:
        if sample not in self._scorers:
            belief, objective, course = self._belief, self._objective, self._course
            self._scorers[sample] = (
                LinearisedScorer(belief, objective, course, self._rng)
                if self._is_gaussian
                else Scorer(
                    belief, belief.weights, objective, ROUGH._replace(block=GENERATION), self._rng, course
                )
            )
        worths = self._scorers[sample].scores(self._course.split(self._splits, plans))
        if self._listed is None and self._belief.closed:
            is_near = near_declined(self._belief, list(map(self._designs.at, self.queries)))
            worths[[is_near[list(plan)].any() for plan in plans]] = -np.inf
        return np.where(np.isfinite(worths), worths, -np.inf)

    def neighbours(self, places: Sequence[int], reach: float, rng: np.random.Generator) -> list[int]:
        if self._listed is None:
            parents = [self._designs.at(self.queries[place]) for place in places]
            return list(map(self._place_of_design, self._designs.derived(Breeder)(parents, reach, rng)))
        # A list is often in order, and its SD is then under a third of its length.
        order, last = {query: i for i, query in enumerate(self._listed)}, len(self._listed) - 1
        steps = np.ceil(rng.exponential(reach * last / 3, len(places))) * rng.choice([-1, 1], len(places))
        near = np.clip([order[self.queries[place]] for place in places] + steps, 0, last).astype(int)
        return [self._place(self._listed[i]) for i in near]

    def coordinate(self, place: int, axis: int) -> float:
        numbers = [number for leaf in self._splits[place].leaves for number in leaf.ravel().tolist()]
        return numbers[axis % len(numbers)] if numbers else place

    def mean_cost(self, plan: Places, horizon: Horizon) -> float:
        if not self._designs.has_costs:
            return 1.0
        total = 0.0
        for query in map(self.queries.__getitem__, plan):
            total += float(self._designs.costs([self._designs.at(query)], horizon.state)[0])
            horizon = horizon.beyond([query]) if self._designs.has_moving_cost else horizon
        return total / len(plan)

    def _start_from(self, greedy: Shortlist, rng: np.random.Generator) -> None:
        """List the first queries: the greedy ones, the two ends of the list or the space, and then some others."""
        for query in (greedy.pick(rng), *greedy.best(_FINALISTS)):
            self._place(query)
        if (listed := self._listed) is None:
            pool = self._designs.pool
            ends = list(map(self._place_of_design, self._designs.derived(Breeder).corners()))
            others = [Unlisted(spelled(pool[i], Vector)) for i in rng.integers(len(pool), size=_OTHERS)]
        else:
            ends = [self._place(listed[0]), self._place(listed[-1])]
            others = [listed[i] for i in rng.permutation(len(listed))[:_OTHERS]]
        self.n_promising, self.ends = (
            len(self.queries),
            ends if len(ends) == 2 else [0, len(self.queries) - 1],
        )
        for query in others:
            self._place(query)

    def _place(self, query: Any) -> int:
        """The place of a query in the list, to which it is added if it is new."""
        if query not in self._places:
            self._places[query] = len(self.queries)
            self.queries.append(query)
            self._splits.append(self._belief.program.split(query))
        return self._places[query]

    def _place_of_design(self, design: Any) -> int:
        return self._place(Unlisted(spelled(design, Vector)))

    def _may_be_gaussian(self) -> bool:
        belief, program = self._belief, self._belief.program
        is_differentiable = belief.has_exact_likelihood and program.discrete.isdisjoint(
            [*program.latents, *self._objective.sites]
        )
        if (
            not is_differentiable
            or self._objective.is_moving
            or self._objective.goal not in (AllInformation, TargetInformation, Variance)
        ):
            return False
        cloud = rows_of(belief.values, resampled(belief.weights, 2 * ROUGH.particles, self._rng))
        return Geometry(belief, cloud, self._rng).normal is not None

    def _agrees(self, worth: float) -> bool:
        """Whether the Gaussian score of the greedy design is near its careful ``worth``."""
        self._is_gaussian = True
        slight = _SLIGHT
        if self._objective.goal is Variance:
            slight *= (moments(self._objective.table.T, self._belief.weights)[1] ** 2).sum()
        return bool(worth / _AGREES - slight <= self.worths([(0,)], 0)[0] <= worth * _AGREES + slight)

    def _information_needed(self, horizon: Horizon) -> float:
        """Roughly the nats that would let the search stop; infinite if it has no stop that they can measure."""
        belief, sample = self._belief, self._belief.sample
        if horizon.criterion.goal != "information" or self._objective.is_moving:
            return math.inf
        if isinstance(horizon.stop, ModelRule) and (precision := horizon.stop.precision):
            ratios = [
                sample.spread(column) / sd
                for name, sd in precision.items()
                for column in sample.select([name])
            ]
            return float(np.log(np.maximum(ratios, 1)).sum())
        if horizon.confidence is None or belief.is_continuous:
            return math.inf
        return belief.entropy - float(binary_entropy(np.float64(horizon.confidence)))
