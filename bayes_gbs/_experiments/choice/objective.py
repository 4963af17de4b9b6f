"""What a criterion needs to know of each particle of a belief."""

from __future__ import annotations

from dataclasses import dataclass, replace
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
    learn all the latents. If a site ``is_moving``, the table has it as of the latest answer, and shows only its shape.
    """

    goal: type
    table: np.ndarray
    sites: tuple[str, ...] = ()
    is_moving: bool = False
    #: Whether the doubt that a step adds to a moving target counts against it. Or else the search would let the target
    #: drift, so as to have more to learn.
    is_net: bool = False

    @classmethod
    def of(cls, belief: ModelBelief, criterion: Criterion) -> Objective:
        if callable(criterion.goal):
            return cls(Loss, belief.losses(criterion))
        targets, is_moving = belief.targets, belief.has_moving_target
        if criterion.goal == "variance":
            return cls(Variance, _elements(belief, targets), targets, is_moving)
        if is_moving and belief.is_continuous:
            return cls(TargetInformation, _elements(belief, targets), targets, True)
        if is_moving:
            return cls(ClassInformation, np.zeros(len(belief.weights), int), targets, True)
        # What an answer tells of per-trial latents is worth nothing.
        is_everything = belief.has_exact_likelihood and belief.program.latents.keys() <= set(targets)
        return cls.everything(belief) if is_everything else cls.about(belief, targets)

    @classmethod
    def to_choose_by(cls, belief: ModelBelief, criterion: Criterion) -> Objective:
        """That of the criterion, unless all the particles agree on it. Then only learning the rest can change that."""
        objective = cls.of(belief, criterion)
        is_settled = not (objective.is_moving or np.ptp(objective.table[belief.weights > 0], axis=0).any())
        return cls.everything(belief) if is_settled else replace(objective, is_net=objective.is_moving)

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


def _elements(belief: ModelBelief, sites: tuple[str, ...]) -> np.ndarray:
    return np.column_stack([column.values for column in belief.sample.select(sites)]).astype(float)
