"""Run a selection on labels that are already known, and score its recommendations."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._selection.selection import ModelSelection
from bayes_gbs._selection.votes import Label
from bayes_gbs._support.progress import progress


class Regrets(NamedTuple):
    """Accuracies on the examples that have a label, and the regret at the end and after each label."""

    accuracies: dict[Any, float]
    best: list[Any]
    regret: float
    regrets: list[float]


def replay(selection: ModelSelection, labels: Sequence[Label | None], state: Path | None = None) -> Regrets:
    """Answer from ``labels`` until the selection stops, saving to ``state`` after each if it is given."""
    votes = selection.initial.predictions
    known = [example for example, label in enumerate(labels) if label is not None]
    codes = [votes.code(label) for label in labels if label is not None]
    truth = np.array([-1 if code is None else code for code in codes])
    accuracies = dict(
        zip(votes.names, (votes.codes[known] == truth[:, None]).mean(axis=0).tolist(), strict=True)
    )
    top = max(accuracies.values())

    def regret() -> float:
        return top - accuracies[selection.result.best[0]]

    regrets = []
    for example in progress(iter(selection.ask, None), "labelling"):
        selection.tell(example, labels[example])
        if state is not None:
            selection.save(state)
        if labels[example] is not None:
            regrets.append(regret())
    return Regrets(accuracies, [name for name in votes.names if accuracies[name] == top], regret(), regrets)
