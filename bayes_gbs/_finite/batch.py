"""Several queries of a finite class to ask at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bayes_gbs._core.belief import NEGLIGIBLE, Unlisted
from bayes_gbs._core.parametric import Parametric
from bayes_gbs._finite.state import State, joint_of
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import pick_best

_FUTURES = 16
#: A batch is for asking different things, so it repeats a query only if that tells this many times more.
_REPEAT_IF = 2


def most_informative_after(
    state: State, pending: Sequence[int], size: int, rng: np.random.Generator, *, repeats: bool
) -> list[int]:
    """Add, one at a time, the query that tells most on average over imagined answers to those before.

    Without ``repeats`` no two are equal columns.
    """
    joint = joint_of(state)
    space, likelihood, weights = joint.space, joint.space.likelihood, joint.scores.weights.capped
    drawn = rng.choice(weights.size, _FUTURES, p=weights.ravel() / weights.sum())
    truths = list(zip(*np.unravel_index(drawn, weights.shape), strict=True))
    now, cost = state.information, 1 if state.cost is None else state.cost
    useful = state.open & (now / cost > 0) & (now > NEGLIGIBLE)
    fresh, patterns, futures = useful.copy(), set(), [state] * _FUTURES

    def send(query: int) -> None:
        if not isinstance(query, Unlisted):
            fresh[likelihood.cell == likelihood.cell[query]] = False
        patterns.add(_pattern(state, query))
        for i, (node, row) in enumerate(truths):
            chances = joint_of(futures[i]).chances(query, row, space.noise, node)
            futures[i] = futures[i].update(query, likelihood.answer_at(query, chances, rng.random()))

    def best_fresh(worth: np.ndarray) -> int | None:
        while fresh.any():
            query = pick_best(np.where(fresh, worth, -1), rng)
            if _pattern(state, query) not in patterns:
                return query
            fresh[query] = False
        return None

    chosen: list[int] = []
    while len(chosen) < size:
        for query in chosen[-1:] or pending:
            send(query)
        later = np.mean([future.information for future in futures], axis=0)
        worth = (later + 1e-6 * now) / cost  # Where every future is settled, today's information ranks.
        choice = best_fresh(worth)
        if repeats and (again := useful & ~fresh & (later > NEGLIGIBLE)).any():
            repeat = pick_best(np.where(again, worth, -1), rng)
            choice = repeat if choice is None or worth[repeat] > _REPEAT_IF * worth[choice] else choice
        if choice is None:
            break
        chosen.append(choice)
    return chosen


def _pattern(state: State, query: int) -> bytes:
    """Which rows answer alike: the same for equal columns, for opposite ones and for renamed states."""
    terms = joint_of(state).space.likelihood.table(query)[0]
    if isinstance(state, Parametric):  # No two rows of a model answer alike, so only equal chances count.
        return terms[0].round(12).tobytes()
    return distinct(np.hstack(list(terms.round(12) + 0.0)))[1].tobytes()
