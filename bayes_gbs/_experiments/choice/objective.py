"""What a criterion needs to know of each particle of a belief."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayes_gbs._core.criterion import Criterion
from bayes_gbs._experiments.choice.goals import (
    AllInformation,
    ClassInformation,
    Loss,
    TargetInformation,
    Variance,
)
from bayes_gbs._math.cells import distinct

if TYPE_CHECKING:
    from bayes_gbs._experiments.belief import ModelBelief

#: A target with more values is treated as a continuous one.
MOST_CLASSES = 32


@dataclass(frozen=True, eq=False)
class Objective:
    """The class of a ``goal``, and a ``table`` with a row for each particle.

    That holds the elements of ``sites``, each decision's loss, or the particle's class; or nothing, if the goal is to
    learn all the latents.
    """

    goal: type
    table: np.ndarray
    sites: tuple[str, ...] = ()

    @classmethod
    def of(cls, belief: ModelBelief, criterion: Criterion) -> Objective:
        if callable(criterion.goal):
            return cls(Loss, belief.losses(criterion))
        if criterion.goal == "information" and belief.program.latents.keys() <= set(belief.targets):
            return cls.everything(belief)
        if criterion.goal == "variance":
            return cls(Variance, _elements(belief, belief.targets), belief.targets)
        return cls.about(belief, belief.targets)

    @classmethod
    def about(cls, belief: ModelBelief, sites: tuple[str, ...]) -> Objective:
        """Information about some sites."""
        elements, alive = _elements(belief, sites), belief.weights > 0
        classes = np.zeros(len(elements), int)
        first, classes[alive] = distinct(elements[alive])
        if len(first) <= MOST_CLASSES:
            return cls(ClassInformation, classes, sites)
        return cls(TargetInformation, elements, sites)

    @classmethod
    def everything(cls, belief: ModelBelief) -> Objective:
        """Information about all the latents."""
        return cls(AllInformation, np.zeros((len(belief.weights), 0)))

    def is_settled(self, weights: np.ndarray) -> bool:
        """Whether all the particles have the same row."""
        return not np.ptp(self.table[weights > 0], axis=0).any()


def _elements(belief: ModelBelief, sites: tuple[str, ...]) -> np.ndarray:
    return np.column_stack([column.values for column in belief.sample.select(sites)]).astype(float)
