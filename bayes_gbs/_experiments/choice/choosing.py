"""The designs of a model that are worth most for their cost, among those that its particles can follow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.shortlist import Shortlist, per_cost
from bayes_gbs._experiments.batches import Traceable
from bayes_gbs._experiments.choice.breeding import distances, in_space
from bayes_gbs._experiments.choice.fringes import Fringes
from bayes_gbs._experiments.choice.objective import Objective
from bayes_gbs._experiments.choice.optimising import climbed, finalists
from bayes_gbs._experiments.choice.scoring import CAREFUL, ROUGH, Scorer
from bayes_gbs._experiments.spelling import Vector, spelled
from bayes_gbs._math.information import TIE, pick_best

if TYPE_CHECKING:
    from bayes_gbs._experiments.belief import ModelBelief

#: Of a longer list, a choice looks at only this many designs, drawn afresh each time.
_MOST_CANDIDATES = 4096
#: In a space, an answer of None closes the designs this many of its SDs around.
_NEAR = 0.1
#: The worth of a design that is closed, or at which the model is undefined.
_WORTHLESS = -1e200


def best_designs(belief: ModelBelief, criterion: Criterion, rng: np.random.Generator) -> Shortlist:
    """A few of the best designs, each by its index or for a space as `Unlisted`, with its careful score."""
    is_closed = (
        not belief.open.any() if len(belief.queries) else belief.region is not None and belief.region.is_empty
    )
    if is_closed or not belief.weights.any():
        return Shortlist([], np.zeros(0))
    objective = Objective.to_choose_by(belief, criterion)
    ranking = _Ranking(belief, objective, None, rng)
    found, worth, cost = ranking.finalists()
    best = pick_best(per_cost(worth, cost), rng)
    # Few models have fringes, so the others are spared a check of every candidate.
    fringes = belief.fringes(rng)
    if fringes is not None and fringes.discounts(ranking.splits([found[best]]))[0] < 1:
        found, worth, cost = _Ranking(belief, objective, fringes, rng).finalists()
    else:  # The one that was checked wins any tie.
        worth[best] += 2 * TIE * abs(worth[best]) + np.finfo(float).tiny
    if not len(belief.queries):
        found = [Unlisted(spelled(design, Vector)) for design in found]
    return Shortlist(found, worth, cost)


def near_declined(belief: ModelBelief, points: Sequence[Any]) -> np.ndarray:
    """Which points of a space lie near a design whose answer was None."""
    designs, is_near = belief.designs, np.zeros(len(points), bool)
    for declined in map(designs.at, belief.closed):
        if in_space(designs, declined):
            is_near |= distances(designs, points, declined) < _NEAR
    return is_near


class _Ranking:
    """Scores candidates, which are places in the list of designs or points of their space, less any ``fringes``."""

    def __init__(
        self, belief: ModelBelief, objective: Objective, fringes: Fringes | None, rng: np.random.Generator
    ) -> None:
        self._belief, self._objective, self._fringes, self._rng = belief, objective, fringes, rng
        self._designs, self._is_listed = belief.designs, len(belief.queries) > 0
        self._weights = belief.weights if fringes is None else fringes.weights

    def finalists(self) -> tuple[list[Any], np.ndarray, np.ndarray | None]:
        """The best candidates by a rough score, with their worth by a careful one and their cost."""
        belief = self._belief
        designs = self._designs
        region = self._belief.region
        rng = self._rng
        if self._is_listed:
            found = rng.permutation(np.flatnonzero(belief.open))[:_MOST_CANDIDATES].tolist()
        elif region is not None and region.is_listed:
            found = region.starts(_MOST_CANDIDATES, rng)
        else:
            recent = [designs.at(query) for query, _ in belief.told[-32:]]
            found = climbed(designs, region, recent, self._rough_worth, rng)
        if belief.program.batcher.compiles:  # Otherwise a rough score takes as long as a good one.
            found = finalists(found, self._rough_worth)
        careful = Scorer(belief, self._weights, self._objective, CAREFUL, rng)
        return found, self._worth(found, careful), self._costs(found)

    def splits(self, candidates: Sequence[Any]) -> list[Traceable]:
        program = self._belief.program
        return list(map(program.split if self._is_listed else program.batcher.split, candidates))

    @cached_property
    def _rough(self) -> Scorer:
        return Scorer(self._belief, self._weights, self._objective, ROUGH, self._rng)

    def _rough_worth(self, candidates: Sequence[Any]) -> np.ndarray:
        return per_cost(self._worth(candidates, self._rough), self._costs(candidates))

    def _costs(self, candidates: Sequence[Any]) -> np.ndarray | None:
        designs = self._designs
        if self._is_listed and not designs.has_moving_cost:
            return None if designs.cost is None else designs.cost[list(candidates)]
        state = self._belief.search_state if designs.has_moving_cost else None
        return designs.costs(list(map(designs.at, candidates)) if self._is_listed else candidates, state)

    def _worth(self, candidates: Sequence[Any], scorer: Scorer) -> np.ndarray:
        designs, splits = self._designs, self.splits(candidates)
        worth = scorer.scores(splits) * (1 if self._fringes is None else self._fringes.discounts(splits))
        if designs.space is not None:
            worth[near_declined(self._belief, candidates)] = _WORTHLESS
        return np.where(np.isfinite(worth), worth, _WORTHLESS)
