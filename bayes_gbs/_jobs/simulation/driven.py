"""A chunk of trials run one by one through the ask/tell loop, for a user's policy or one of the algorithms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from bayes_gbs._jobs.simulation.trials import Chunk, Record, expected_ratio, standing
from bayes_gbs._problems.problem import Problem
from bayes_gbs._search.search import Search
from bayes_gbs._search.state import State

CHUNK_SIZE = 32
Algorithm = Callable[[Problem, int], Any]


def searching_with(policy: Any, problem: Problem, seed: int) -> Search:
    """The search that a simulation runs: it never stops for being sure."""
    return Search(problem, policy=policy, confidence=None, seed=seed)


def run(chunk: Chunk, algorithm: Algorithm) -> Record:
    rows, nodes = chunk.truths()
    trials = zip(rows, chunk.true_noise.basis[nodes], chunk.luck(), strict=True)
    records = np.array([_trial(chunk.problem, algorithm, *trial) for trial in trials])
    return Record(*records.transpose(2, 0, 1))


def _trial(
    problem: Problem, algorithm: Algorithm, row: int, true_basis: np.ndarray, luck: np.ndarray
) -> np.ndarray:
    """Steps by fields. C is that of the problem's own posterior; the error is that of the algorithm's choice."""
    likelihood, loop = problem._likelihood, algorithm(problem, int(luck[0, 0] * 2**53))
    of_row = np.arange(likelihood.n_rows) if problem._targets is None else problem._targets.of_row
    true_names, state = set(problem._named(of_row[row])), State._initial(problem)
    records, query, ratio = np.empty((len(luck), len(Record._fields))), -1, np.nan
    for step, (_, for_answer, for_tie) in enumerate(luck):
        log_C, error, probability = standing(state._scores.belief, of_row[row], for_tie)
        if not isinstance(loop, Search):
            error, probability = true_names.isdisjoint(loop.result.best), np.nan
        records[step] = log_C, error, probability, query, ratio
        name = loop.ask() if step + 1 < len(luck) else None
        if name is None:
            records[step + 1 :] = log_C, error, probability, -1, np.nan
            break
        query = problem._query_index(name)
        terms = likelihood.table(query)[0]
        chances = true_basis @ terms[:, row]
        tempered = terms**likelihood.temper
        ratio = expected_ratio(
            state._log_weights, of_row == of_row[row], problem._noise.basis, tempered, chances
        )
        answer = likelihood.answer_at(query, chances, _as_flip(problem, terms[0, row], for_answer))
        loop.tell(name, answer)
        shares_state = isinstance(loop, Search) and loop.problem is problem
        state = loop.state if shares_state else state._after(query, answer)
    return records


def _as_flip(problem: Problem, noiseless: np.ndarray, uniform: float) -> float:
    """For signs a small number means a wrong answer, as in a batch, so that comparisons share their noise."""
    return 1 - uniform if problem._is_signs and noiseless[0] else uniform
