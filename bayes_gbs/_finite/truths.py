"""Drawing a truth from the posterior of a finite class, and answers from that truth."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import Oracle
from bayes_gbs._finite.noise import Noise
from bayes_gbs._math.information import log_sum, log_sum_by_segment, normalised

if TYPE_CHECKING:
    from bayes_gbs._finite.state import State


def row_law(state: State, hypotheses: np.ndarray) -> np.ndarray:
    """The chance of each row, given that of each hypothesis and last of "none of these".

    Within a hypothesis, rows are shared as the answers say, or as the prior does if those rule it out.
    """
    layout = state.problem.layout
    law = layout.row_mass(hypotheses[:-1])
    if layout.hypothesis is not None:
        log_rows = log_sum(state.log_weights, axis=0)[: len(law)]
        log_total = log_sum_by_segment(log_rows, layout.hypothesis, len(hypotheses) - 1)[layout.hypothesis]
        possible = log_total > -np.inf
        shares = np.exp(log_rows - np.where(possible, log_total, 0))
        law = np.where(possible, hypotheses[layout.hypothesis] * shares, law)
    if hypotheses[-1] and not layout.none_of_these:
        raise ValueError(
            'the truth cannot be "none of these" where none_of_these is 0; give it a probability'
        )
    if not layout.none_of_these:
        return law
    outsiders = np.exp(normalised(log_sum(state.log_weights[:, len(law) :], axis=0)))
    return np.append(law, hypotheses[-1] * (outsiders if outsiders.any() else layout.outsiders))


def node_law(state: State, rows: np.ndarray) -> np.ndarray:
    """Rows by noise nodes: weights of the nodes given each row, or the prior's where the row is ruled out."""
    log_weights = state.log_weights[:, rows].T
    top = log_weights.max(axis=1, keepdims=True)
    return np.exp(
        np.where(top > -np.inf, log_weights - np.nan_to_num(top), state.problem.noise_rates.log_weight)
    )


def row_law_of(state: State, truth: Any) -> np.ndarray:
    """`row_law` for one hypothesis, or for None, which is "none of these"."""
    n = len(state.problem.hypotheses)
    return row_law(state, np.eye(1, n + 1, n if truth is None else state.problem.hypothesis_index(truth))[0])


def row_oracle(state: State, row: int, noise: Noise, node: int, rng: np.random.Generator) -> Oracle:
    """Answers to queries by name, where ``row`` and that node of ``noise`` are the truth."""
    likelihood = state.problem.likelihood
    remembers = likelihood.has_forms if row < state.problem.layout.n_inside else likelihood.has_memory

    def answer(name: Any) -> Any:
        nonlocal state
        query = state.index(name)
        said = likelihood.answer_at(query, state.chances(query, row, noise, node), rng.random())
        state = state.update(query, said) if remembers else state
        return said

    return answer
