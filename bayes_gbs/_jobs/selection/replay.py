"""Run a selection on labels that are already known, and score its recommendations."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.selection.selection import ModelSelection
from bayes_gbs._jobs.selection.votes import Label
from bayes_gbs._support.progress import progress


class Regrets(NamedTuple):
    """Each model's metric on the examples that have a label, and the regret at the end and after each label."""

    scores: dict[Hashable, float]
    best: list[Hashable]
    regret: float
    regrets: list[float]


def replay(selection: ModelSelection, labels: Sequence[Label | None], state: Path | None = None) -> Regrets:
    """Answer from ``labels``, by row, until the selection stops, saving to ``state`` after each if it is given."""
    belief = selection.initial
    distinct = enumerate(belief.true_scores(labels).tolist())
    scores = {name: score for group, score in distinct for name in belief.models([group])}
    top = max(scores.values())

    def regret() -> float:
        return top - scores[selection.result.best[0]]

    regrets = []
    for example in progress(iter(selection.ask, None), "labelling"):
        selection.tell(example, label := labels[belief.index(example)])
        if state is not None:
            selection.save(state)
        if label is not None:
            regrets.append(regret())
    best = [name for name in belief.predictions.names if np.isclose(scores[name], top, rtol=1e-12, atol=0)]
    return Regrets(scores, best, regret(), regrets)
