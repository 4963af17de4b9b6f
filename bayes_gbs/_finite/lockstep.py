"""The choose-and-update step of many searches at once, which JAX compiles. One search takes it in `Loop`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._finite.graph import cell_edges
from bayes_gbs._finite.masses import Masses
from bayes_gbs._finite.policies import CellPolicy
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.scores import Scores, Scoring
from bayes_gbs._finite.state import State
from bayes_gbs._math.information import Array, namespace
from bayes_gbs._math.weights import Targets


class Searches(NamedTuple):
    """Where each search stands, along the first axis.

    ``n_open`` counts the queries of each cell that may still be asked; it is None while all may, for ever.
    """

    log_weights: Array
    n_open: Array | None

    @classmethod
    def at(cls, state: State) -> Searches:
        """One search, without that axis."""
        likelihood = state.problem.likelihood
        unlimited = likelihood.is_signs and not state.closed
        n_open = None if unlimited else np.bincount(likelihood.cell, state.open).astype(np.int32)
        return cls(state.log_weights - state.log_weights.max(), n_open)


class Arrays(NamedTuple):
    """What scoring needs of a `Problem`."""

    targets: Targets | None
    masses: Masses
    cost: Array | None

    def scores(self, searches: Searches, scoring: Scoring) -> Scores:
        open = None if searches.n_open is None else searches.n_open > 0
        return Scores(searches.log_weights, self.targets, self.masses, scoring, open, self.cost)


class Response(NamedTuple):
    """Each search's answer: its log likelihood, the cells that it closes, and whatever the caller wants back."""

    log_likelihood: Array
    closes: Array | None = None
    details: Any = None


def edges_for(policy: CellPolicy, problem: Problem) -> Any:
    """The neighbor graph, if the policy needs it."""
    return cell_edges(problem) if policy._uses_edges else None


def step(
    searches: Searches,
    scores: Scores,
    policy: CellPolicy,
    edges: Any,
    pick: Callable[[Array], Array],
    respond: Callable[[Array], Response],
) -> tuple[Searches, Array, Response]:
    """``pick`` a cell by the policy's selection weights, and take the response to it.

    A search with nothing worth asking keeps its weights, and its cell is given as -1.
    """
    xp, (log_weights, n_open) = namespace(searches.log_weights), searches
    response = respond(cell := pick(policy._selection_weights(scores, edges)))
    if n_open is not None and not scores.scoring.repeatable:
        n_open = n_open - (xp.arange(n_open.shape[1]) == cell[:, None])
    if response.closes is not None:
        n_open = xp.where(response.closes, 0, n_open)
    log_weights = log_weights + xp.where(scores.live[:, None, None], response.log_likelihood, 0)
    return Searches(log_weights, n_open), xp.where(scores.live, cell, -1), response
