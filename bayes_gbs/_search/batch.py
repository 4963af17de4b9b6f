"""Several queries to ask at once."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayes_gbs._geometry.cells import distinct
from bayes_gbs._search.loop import pick_best
from bayes_gbs._search.state import State

_IMAGINED = 16


def batch(state: State, first: int, count: int, rng: np.random.Generator) -> list[int]:
    """Add to ``first``, one at a time, the query that tells most after imagined answers to those before."""
    likelihood = state.problem._likelihood
    weights = state._scores.belief.weights
    truths = np.unravel_index(
        rng.choice(weights.size, _IMAGINED, p=weights.ravel() / weights.sum()), weights.shape
    )
    futures, chosen, patterns = [state] * _IMAGINED, [first], [_pattern(state, first)]
    now = state.information
    cost = np.ones(len(now)) if likelihood.cost is None else likelihood.cost
    left = state.open & (now / cost > 0) & (now > 1e-12)
    while len(chosen) < count:
        last = chosen[-1]
        left &= likelihood.cell != likelihood.cell[last]
        terms = likelihood.table(last)[0]
        for i, (node, row) in enumerate(zip(*truths, strict=True)):
            answer = likelihood.answer_at(
                last, state.problem._noise.basis[node] @ terms[:, row], rng.random()
            )
            futures[i] = replace(futures[i]._after(last, answer), _closed=state._closed)
        worth = np.mean([future.information for future in futures], axis=0) + 1e-6 * now
        while left.any():
            query = pick_best(np.where(left, worth / cost, -1), rng)
            left[query] = False
            if not any(np.array_equal(_pattern(state, query), pattern) for pattern in patterns):
                chosen.append(query)
                patterns.append(_pattern(state, query))
                break
        else:
            break
    return chosen


def _pattern(state: State, query: int) -> np.ndarray:
    """Which rows answer alike: the same for equal columns, for opposite ones and for renamed states."""
    return distinct(np.hstack(list(state.problem._likelihood.table(query)[0].round(12) + 0.0)))[1]
