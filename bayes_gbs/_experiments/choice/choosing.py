"""The design of a model that is worth most for its cost, among those that its particles can follow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._experiments.batches import Traceable
from bayes_gbs._experiments.choice.breeding import distances, in_space
from bayes_gbs._experiments.choice.fringes import Fringes
from bayes_gbs._experiments.choice.objective import Objective
from bayes_gbs._experiments.choice.optimising import climbed, finalists
from bayes_gbs._experiments.choice.scoring import CAREFUL, ROUGH, Scorer
from bayes_gbs._experiments.spelling import Vector, spelled
from bayes_gbs._math.information import pick_best

if TYPE_CHECKING:
    from bayes_gbs._experiments.belief import ModelBelief

#: Of a longer list, a choice looks at only this many designs, drawn afresh each time.
_MOST_CANDIDATES = 4096
#: In a space, an answer of None closes the designs this many of its SDs around.
_NEAR = 0.1
#: The worth of a design that is closed, or at which the model is undefined.
_WORTHLESS = -1e300


def best_query(belief: ModelBelief, criterion: Criterion, rng: np.random.Generator) -> Any:
    """The index of the best listed design, or for a space its `Unlisted` name."""
    objective = Objective.of(belief, criterion)
    if objective.is_settled(belief.weights):  # Only learning the rest can bring a rival back.
        objective = Objective.everything(belief)
    contest = _Contest(belief, objective, None, rng)
    best = contest.winner()
    # Few models have fringes, so the others are spared a check of every candidate.
    if (fringes := belief.fringes(rng)) is not None and fringes.discounts(contest.splits([best]))[0] < 1:
        best = _Contest(belief, objective, fringes, rng).winner()
    return best if belief.program.designs.space is None else Unlisted(spelled(best, Vector))


class _Contest:
    """Its candidates are places in the list of designs, or points of their space. It minds any ``fringes``."""

    def __init__(
        self, belief: ModelBelief, objective: Objective, fringes: Fringes | None, rng: np.random.Generator
    ) -> None:
        self._belief, self._objective, self._fringes, self._rng = belief, objective, fringes, rng
        self._designs, self._weights = (
            belief.program.designs,
            belief.weights if fringes is None else fringes.weights,
        )

    def winner(self) -> Any:
        """The best candidate by a careful score, among the best by a rough one."""
        belief, designs, rng = self._belief, self._designs, self._rng
        if designs.space is not None:
            found = climbed(
                designs, [designs.at(query) for query, _ in belief.told[-32:]], self._rough_worth, rng
            )
        else:
            found = rng.permutation(np.flatnonzero(belief.open))[:_MOST_CANDIDATES].tolist()
            if belief.program.batcher.compiles:  # Otherwise a rough score takes as long as a good one.
                found = finalists(found, self._rough_worth)
        careful = Scorer(belief, self._weights, self._objective, CAREFUL, rng)
        return found[pick_best(self._worth(found, careful), rng)]

    def splits(self, candidates: Sequence[Any]) -> list[Traceable]:
        program = self._belief.program
        return list(map(program.split if self._designs.space is None else program.batcher.split, candidates))

    @cached_property
    def _rough(self) -> Scorer:
        return Scorer(self._belief, self._weights, self._objective, ROUGH, self._rng)

    def _rough_worth(self, candidates: Sequence[Any]) -> np.ndarray:
        return self._worth(candidates, self._rough)

    def _worth(self, candidates: Sequence[Any], scorer: Scorer) -> np.ndarray:
        """For the cost."""
        designs, splits = self._designs, self.splits(candidates)
        worth = scorer.scores(splits) * (1 if self._fringes is None else self._fringes.discounts(splits))
        if designs.space is None:
            worth /= 1 if designs.cost is None else designs.cost[list(candidates)]
        else:
            worth /= designs.costs(candidates)
            for declined in map(designs.at, self._belief.closed):
                if in_space(designs, declined):
                    worth[distances(designs, candidates, declined) < _NEAR] = _WORTHLESS
        return np.where(np.isfinite(worth), worth, _WORTHLESS)
