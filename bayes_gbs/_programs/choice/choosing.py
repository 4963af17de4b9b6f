"""The design of a model that is worth most for its cost, among those that its particles can follow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._math.information import pick_best
from bayes_gbs._programs.batches import Traceable
from bayes_gbs._programs.choice.breeding import distances, in_space
from bayes_gbs._programs.choice.objective import Objective
from bayes_gbs._programs.choice.optimising import climbed, finalists
from bayes_gbs._programs.choice.scoring import CAREFUL, ROUGH, Scorer
from bayes_gbs._programs.spelling import Vector, spelled

if TYPE_CHECKING:
    from bayes_gbs._programs.belief import ModelBelief

#: Of a longer list, a choice looks at only this many designs, drawn afresh each time.
_MOST_CANDIDATES = 4096
#: In a space, an answer of None closes the designs this many of its SDs around.
_NEAR = 0.1


class Chooser:
    """One choice. Its candidates are places in the list of designs, or points of their space."""

    def __init__(self, belief: ModelBelief, criterion: Criterion, rng: np.random.Generator) -> None:
        self._belief, self._rng, self._designs = belief, rng, belief.program.designs
        self._objective = Objective.of(belief, criterion)
        if self._objective.is_settled(belief.weights):  # Only learning the rest can bring a rival back.
            self._objective = Objective.everything(belief)
        self._careful, self._fringes = Scorer(belief, self._objective, CAREFUL, rng), belief.fringes(rng)
        self._minds_fringes = False

    def best(self) -> Any:
        """The query's index, or for a space its `Unlisted` name."""
        found = self._finalists()
        if self._fringes is not None and (self._fringes.discounts(self._splits(found)) < 1).mean() > 0.25:
            # Few models have fringes, so the others are spared this check of every candidate.
            self._minds_fringes = True
            found = self._finalists()
        self._minds_fringes = self._fringes is not None
        best = found[pick_best(self._worth(found, self._careful), self._rng)]
        return best if self._designs.space is None else Unlisted(spelled(best, Vector))

    def _finalists(self) -> list[Any]:
        belief, designs = self._belief, self._designs

        def rough(candidates: Sequence[Any]) -> np.ndarray:
            return self._worth(candidates, self._rough)

        if designs.space is not None:
            return climbed(designs, [designs.at(query) for query, _ in belief.told[-32:]], rough, self._rng)
        open = self._rng.permutation(np.flatnonzero(belief.open))[:_MOST_CANDIDATES].tolist()
        # Uncompiled, a rough score takes as long as a good one.
        return finalists(open, rough) if belief.program.batcher.compiles else open

    @cached_property
    def _rough(self) -> Scorer:
        return Scorer(self._belief, self._objective, ROUGH, self._rng)

    def _splits(self, candidates: Sequence[Any]) -> list[Traceable]:
        program = self._belief.program
        return list(map(program.split if self._designs.space is None else program.batcher.split, candidates))

    def _worth(self, candidates: Sequence[Any], scorer: Scorer) -> np.ndarray:
        designs, splits = self._designs, self._splits(candidates)
        worth = np.nan_to_num(scorer.scores(splits), nan=-np.inf, neginf=-np.inf)
        if self._minds_fringes and self._fringes is not None:
            worth *= self._fringes.discounts(splits)
        if designs.space is None:
            worth /= 1 if designs.cost is None else designs.cost[list(candidates)]
        else:
            worth /= designs.costs(candidates)
            for declined in map(designs.at, self._belief.closed):
                if in_space(designs, declined):
                    worth[distances(designs, candidates, declined) < _NEAR] = -np.inf
        return np.maximum(worth, -np.finfo(float).max / 2)
