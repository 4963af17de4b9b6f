"""Simulated answers to try a search with. An oracle maps a query to an answer: ``search.run(oracle)``."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import numpy as np

from bayes_gbs._numerics.checks import seed_from, whole, within
from bayes_gbs._numerics.noise import Noise
from bayes_gbs._problems.problem import Problem
from bayes_gbs._problems.signs import parse_sign
from bayes_gbs._search.on_problem import checked_problem

__all__ = ["liar", "noisy", "noisy_per_query", "outsider"]

Oracle = Callable[[Any], Any]


def noisy(problem: Problem, truth: Any, *, noise: Any = None, seed: int | None = None) -> Oracle:
    """Answer as the hypothesis ``truth``, wrong at the rate ``noise``: by default the problem's own.

    It works for any problem. An unknown rate, like a nuisance, is drawn once from its prior.
    """
    rng, likelihood = np.random.default_rng(seed_from(seed)), checked_problem(problem)._likelihood
    if noise is not None:
        problem._require_noise("noise")
    rates = problem._noise if noise is None else Noise.of(noise)
    basis = rng.choice(rates.basis, p=np.exp(rates.log_weight))
    share = problem._row_mass(np.arange(len(problem.hypotheses)) == problem._hypothesis_index(truth))
    row = rng.choice(len(share), p=share / share.sum())

    def answer(query: Any) -> Any:
        index = problem._query_index(query)
        return likelihood.answer_at(index, basis @ likelihood.table(index)[0][:, row], rng.random())

    return answer


def noisy_per_query(problem: Problem, truth: Any, rates: Any, *, seed: int | None = None) -> Oracle:
    """Answer as ``truth``, with each query flipped at its own rate in [0, 0.5]."""
    rates = [within("each rate", rate, 0, 0.5) for rate in _per_query("rates", rates, problem)]
    return _flipping(problem, _truthful(problem, truth), rates, seed)


def liar(problem: Problem, truth: Any, lies: Iterable[int]) -> Oracle:
    """Answer as ``truth``, but lie in the answers whose places, counted from 0, are in ``lies``."""
    if not isinstance(lies, Iterable):
        raise ValueError(f"lies must list the places of the lies, such as [0, 3], not be {lies!r}")
    truthful, places, asked = _truthful(problem, truth), {whole("each place", lie) for lie in lies}, count()
    return lambda query: truthful(problem._query_index(query)) * (-1 if next(asked) in places else 1)


def outsider(problem: Problem, labels: Any, *, noise: float = 0.0, seed: int | None = None) -> Oracle:
    """Answer from a truth that need not be a hypothesis: ``labels`` has a sign for each query."""
    signs = [parse_sign(label) for label in _per_query("labels", labels, problem)]
    return _flipping(problem, signs.__getitem__, [within("noise", noise, 0, 0.5)] * len(signs), seed)


def _truthful(problem: Problem, truth: Any) -> Callable[[int], int]:
    row, likelihood = checked_problem(problem)._hypothesis_index(truth), problem._likelihood
    if not problem._is_signs:
        problem._plus("this oracle")
    return lambda query: 1 if likelihood.fits(query, likelihood.answers(query)[0])[row] else -1


def _flipping(problem: Problem, sign: Callable[[int], int], rates: list[float], seed: int | None) -> Oracle:
    rng = np.random.default_rng(seed_from(seed))

    def answer(query: Any) -> int:
        index = problem._query_index(query)
        return -sign(index) if rng.random() < rates[index] else sign(index)

    return answer


def _per_query(name: str, values: Any, problem: Problem) -> list[Any]:
    if np.ndim(values) != 1 or len(values) != len(checked_problem(problem).queries):
        raise ValueError(
            f"{name} must have length {len(problem.queries)}, one for each query, not shape {np.shape(values)}"
        )
    return list(values)
