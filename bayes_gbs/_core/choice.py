"""Choosing the queries of any belief: the policies that need nothing else, and batches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Belief, Unlisted, name_of
from bayes_gbs._math.information import drawn, pick_best
from bayes_gbs._support.text import listing, quoted

#: ``policy(belief, rng)`` gives the index of an open query.
Choose = Callable[[Any, np.random.Generator], Any]

#: A batch is cut short after this many imagined futures in a row that leave nothing to ask.
_FUTURES = 8


@singledispatch
def most_informative(belief: Belief, rng: np.random.Generator) -> Any:
    """The open query that tells most for its cost. A belief with too many to score registers its own search."""
    worth = belief.information if belief.cost is None else belief.information / belief.cost
    return pick_best(np.where(belief.open, worth, -1), rng)


@singledispatch
def at_random(belief: Belief, rng: np.random.Generator) -> Any:
    """Any open query."""
    return int(rng.choice(np.flatnonzero(belief.open)))


GENERAL: dict[str, Choose] = {"information": most_informative, "random": at_random}


def checked_policy(policy: Any, named: dict[str, Any] = GENERAL) -> Choose:
    """The callable that a name stands for, or the user's own."""
    if isinstance(policy, str) and policy in named:
        return named[policy]
    if not callable(policy) or isinstance(policy, type):
        raise ValueError(
            f"policy must be one of {listing(list(named))} or a callable (belief, rng), not {quoted(policy)}"
        )
    return policy


def choose(policy: Choose, belief: Belief, rng: np.random.Generator) -> Any:
    """What the policy returns, if it is the index of an open query. Where none is listed, it returns the query."""
    choice, n_queries = policy(belief, rng), len(belief.queries)
    if not n_queries:
        return choice if isinstance(choice, Unlisted) else belief.index(choice)
    choice = choice.item() if getattr(choice, "shape", None) == () else choice
    if not isinstance(choice, int) or isinstance(choice, bool) or not 0 <= choice < n_queries:
        raise ValueError(
            f"the policy returned {quoted(choice)}; it must return an index from 0 to {n_queries - 1}"
        )
    if choice in belief.closed:
        raise ValueError(
            f"the policy chose {quoted(name_of(belief, choice))}, which may not be asked now; "
            "choose where belief.open is true"
        )
    return choice


@singledispatch
def further(
    policy: Choose, belief: Belief, pending: Sequence[int], size: int, rng: np.random.Generator
) -> list[int]:
    """Up to ``size`` queries to ask while ``pending`` are out. A policy's class may register a better way.

    Each query that is out gets an answer drawn from the predictive, and the policy chooses under the belief that
    follows. The choices thus spread out just where the earlier answers will have settled something.
    """
    chosen: list[int] = []
    future, wasted = _imagined(belief, pending, rng), 0
    while len(chosen) < size and wasted < _FUTURES:
        if future.exhausted:
            future, wasted = _imagined(belief, [*pending, *chosen], rng), wasted + 1
        else:
            chosen.append(choose(policy, future, rng))
            future, wasted = _imagined(future, chosen[-1:] if len(chosen) < size else [], rng), 0
    return chosen


def drawn_answer(belief: Belief, query: int, rng: np.random.Generator) -> Any:
    """One from the predictive."""
    answers, chances = zip(*belief.predictive(query).items(), strict=True)
    return answers[drawn(np.array(chances), np.float64(rng.random()))]


def _imagined(belief: Belief, queries: Sequence[int], rng: np.random.Generator) -> Belief:
    for query in queries:
        if query not in belief.closed:
            belief = belief.after(query, drawn_answer(belief, query, rng))
    return belief
