"""Simulated answers to try a search with. An oracle maps a query to an answer: ``search.run(oracle)``."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Oracle
from bayes_gbs._finite.problem import Problem, checked_noise, finite
from bayes_gbs._finite.signs import parse_sign
from bayes_gbs._finite.truths import row_oracle
from bayes_gbs._support.checks import seed_from, whole, within

__all__ = ["liar", "noisy", "noisy_per_query", "outsider"]


def noisy(problem: Problem, truth: Any, *, noise: Any = None, seed: int | None = None) -> Oracle:
    """Answer as the hypothesis ``truth``, wrong at the rate ``noise``: by default the problem's own.

    It works for any problem, and ``noise`` takes any form that `Problem` does. An unknown rate, like a nuisance,
    is drawn once from its prior.
    """
    rng, rates = np.random.default_rng(seed_from(seed)), checked_noise(finite(problem), "noise", noise)
    node = rng.choice(len(rates.basis), p=np.exp(rates.log_weight))
    shares = problem.layout.row_shares(problem.hypothesis_index(truth))
    return row_oracle(
        problem.initial_belief(), rng.choice(len(shares), p=shares / shares.sum()), rates, node, rng
    )


def noisy_per_query(problem: Problem, truth: Any, rates: Any, *, seed: int | None = None) -> Oracle:
    """Answer as ``truth``, with each query flipped at its own rate in [0, 0.5]."""
    rates = [within("each rate", rate, 0, 0.5) for rate in _per_query("rates", rates, problem)]
    return _flipping(problem, _truthful(problem, truth), rates, seed)


def liar(problem: Problem, truth: Any, lies: Iterable[int]) -> Oracle:
    """Answer as ``truth``, but lie in the answers whose places, counted from 0, are in ``lies``."""
    if not isinstance(lies, Iterable):
        raise ValueError(f"lies must list the places of the lies, such as [0, 3], not be {lies!r}")
    truthful, places, asked = _truthful(problem, truth), {whole("each place", lie) for lie in lies}, count()
    return lambda query: truthful(problem.query_index(query)) * (-1 if next(asked) in places else 1)


def outsider(problem: Problem, labels: Any, *, noise: float = 0.0, seed: int | None = None) -> Oracle:
    """Answer from a truth that need not be a hypothesis: ``labels`` has a sign for each query."""
    signs = [parse_sign(label) for label in _per_query("labels", labels, problem)]
    return _flipping(problem, signs.__getitem__, [within("noise", noise, 0, 0.5)] * len(signs), seed)


def _truthful(problem: Problem, truth: Any) -> Callable[[int], int]:
    row, likelihood = finite(problem).hypothesis_index(truth), problem.likelihood
    if not problem.likelihood.is_signs:
        problem.likelihood.checked_plus("this oracle")
    return lambda query: 1 if likelihood.fits(query, likelihood.answers(query)[0])[row] else -1


def _flipping(problem: Problem, sign: Callable[[int], int], rates: list[float], seed: int | None) -> Oracle:
    rng = np.random.default_rng(seed_from(seed))

    def answer(query: Any) -> int:
        index = problem.query_index(query)
        return -sign(index) if rng.random() < rates[index] else sign(index)

    return answer


def _per_query(name: str, values: Any, problem: Problem) -> list[Any]:
    if np.ndim(values) != 1 or len(values) != len(finite(problem).queries):
        raise ValueError(
            f"{name} must have length {len(problem.queries)}, one for each query, not shape {np.shape(values)}"
        )
    return list(values)
