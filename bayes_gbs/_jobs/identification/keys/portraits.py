"""What a person asks of the candidates: which are left, what one is like, and how it differs from others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Told
from bayes_gbs._finite.state import State
from bayes_gbs._jobs.identification.keys.likelihood import Described, KeyLikelihood

#: Of labels that were learned from cases, one is left while it has this share of the leader's probability.
_LEFT_ABOVE = 0.05


def described(state: State) -> Described:
    likelihood = state.problem.likelihood
    assert isinstance(likelihood, Described)
    return likelihood


def remaining(state: State, answers: Sequence[Told]) -> np.ndarray:
    """Which candidates are left: those that conflict with the fewest answers, most often with none."""
    likelihood, possible = described(state), state.problem.possible.copy()
    if not isinstance(likelihood, KeyLikelihood):
        return possible & (state.posterior >= _LEFT_ABOVE * state.posterior.max())
    conflicts = np.zeros(len(possible))
    for query, answer in answers:
        if answer is not None and not likelihood.columns[query].understand(answer).doubted:
            conflicts += ~likelihood.fits(query, answer)[: len(possible)]
    return possible & (conflicts == conflicts[possible].min())


def leaves(state: State, left: np.ndarray, query: int, option: Any) -> int:
    """How many of the candidates that are ``left`` an answer would leave."""
    likelihood = described(state)
    if isinstance(likelihood, KeyLikelihood):
        return int((left & likelihood.fits(query, option)[: len(left)]).sum())
    return int((left & remaining(state.update(query, option), ())).sum())


def askable(state: State) -> list[int]:
    return [query for query, question in enumerate(described(state).questions) if not question.is_text]


def differences(state: State, one: int, other: int) -> tuple[list[int], list[int]]:
    """The queries on which two candidates share no answer, and those on which they differ but overlap."""
    likelihood, apart, overlapping = described(state), [], []
    for query in askable(state):
        first, second = likelihood.allowed(query)[[one, other]]
        if not (first & second).any():
            apart.append(query)
        elif (first != second).any() and not first.all() and not second.all():
            overlapping.append(query)
    return apart, overlapping


def diagnosis(state: State, candidate: int) -> tuple[list[tuple[int, int]], np.ndarray]:
    """A few queries that between them set a candidate apart, each with how many more it rules out; and who is left.

    Each is the one that rules out the most for its cost: the greedy rule for set cover. Its own group does not count.
    """
    likelihood, rivals = described(state), state.problem.possible.copy()
    layout = state.problem.layout
    rivals[
        candidate
        if layout.groups is None or layout.target is None
        else layout.target == layout.target[candidate]
    ] = False
    assert likelihood.cost is not None and likelihood.askable is not None
    allowed = map(likelihood.allowed, range(len(likelihood.columns)))
    unlike = (
        np.array([~fits[:, fits[candidate]].any(axis=1) for fits in allowed]) & likelihood.askable[:, None]
    )
    chosen = []
    while (counts := unlike[:, rivals].sum(axis=1)).any():
        best = int(np.argmax(counts / np.minimum(likelihood.cost, 1e300)))
        chosen.append((best, int(counts[best])))
        rivals &= ~unlike[best]
    return chosen, np.flatnonzero(rivals)
