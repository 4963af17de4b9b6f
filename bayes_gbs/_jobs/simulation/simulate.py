"""Run many searches with simulated answers, and return them as ArviZ data."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from xarray import DataTree

from bayes_gbs import bounds
from bayes_gbs._jobs.simulation import batched, driven
from bayes_gbs._jobs.simulation.trials import Chunk, Record
from bayes_gbs._numerics.checks import distribution, seed_from, whole
from bayes_gbs._numerics.information import surprise
from bayes_gbs._numerics.noise import Noise
from bayes_gbs._numerics.progress import progress
from bayes_gbs._numerics.text import quoted
from bayes_gbs._problems.graph import cell_edges
from bayes_gbs._problems.problem import Problem
from bayes_gbs._search import rules
from bayes_gbs._search.on_problem import checked_problem

#: The most trials × steps; the result takes about 20 bytes for each.
MAX_RECORDS = 10**8


def simulate(
    problem: Problem,
    *,
    steps: int,
    trials: int,
    policy: Any = None,
    true_noise: Any = None,
    truth: Any = None,
    seed: int | None = None,
    executor: Executor | None = None,
    algorithm: Callable[[Problem, int], Any] | None = None,
) -> DataTree:
    """Run ``trials`` searches of ``steps`` queries each. None stops for being sure.

    Built-in policies run as batches in JAX. A user's policy, or an ``algorithm``, is driven through ``ask`` and
    ``tell``. Trial i has the same truth and the same luck whatever the policy, the prior and the executor.

    Parameters
    ----------
    policy
        As for `Search`.
    true_noise
        The noise in the simulated answers, the paper's α. By default the problem's own, for which the posterior
        is calibrated. An unknown rate is drawn for each trial.
    truth
        A hypothesis, or weights from which each trial draws one. By default the prior.
    executor
        Runs the chunks of trials: any `concurrent.futures` executor, such as Dask's ``client.get_executor()``.
    algorithm
        Instead of a policy: ``algorithm(problem, seed)`` returns a search, such as one of `bayes_gbs.algorithms`.

    Returns
    -------
    DataTree
        Over (chain, draw, step), with a draw for each trial and steps from 0. ``posterior`` holds ``log_C``, the
        log odds against the truth and all tied with it, and ``error``, 1 where something else leads.
        ``sample_stats`` holds the leader's ``probability``, the index of the ``query`` that led to the step (-1
        if none was left), the exact expected ``ratio`` of C over that step, and the index of each ``truth``.
        ``constant_data`` holds the settings that the bounds need.

    Examples
    --------
    >>> from bayes_gbs import families
    >>> run = simulate(families.thresholds(64), steps=6, trials=100, seed=0)
    >>> int(run["posterior"]["error"].sel(step=6).sum())
    0
    """
    study = Study(
        problem,
        steps=steps,
        trials=trials,
        policy=policy,
        true_noise=true_noise,
        truth=truth,
        seed=seed,
        algorithm=algorithm,
    )
    return run_studies([study], executor)[0]


class Study:
    """The arguments of `simulate`, checked and cut into chunks."""

    def __init__(
        self,
        problem: Problem,
        *,
        steps: int,
        trials: int,
        policy: Any,
        true_noise: Any,
        truth: Any,
        seed: Any,
        algorithm: Any,
    ) -> None:
        self.problem, self.seed = checked_problem(problem), seed_from(seed)
        self.steps, self.trials = whole("steps", steps), whole("trials", trials, least=1)
        check_records(self.trials * (self.steps + 1))
        if true_noise is not None:
            problem._require_noise("true_noise")
        self.true_noise = problem._noise if true_noise is None else Noise.of(true_noise, "true_noise")
        self.truth = problem._row_mass(truth_weights(problem, truth))
        if algorithm is not None and (policy is not None or not callable(algorithm)):
            raise ValueError("algorithm must be a callable (problem, seed), given instead of a policy")
        self.policy = None if algorithm is not None else rules.resolve(policy, problem)
        self.work: Callable[[Chunk], Record]
        if isinstance(self.policy, rules.Policy):
            self.work, most = partial(batched.run, policy=self.policy), batched.chunk_size(problem)
            if self.policy._uses_edges:
                cell_edges(problem)  # Found once, here, rather than by every worker.
        else:
            algorithm = algorithm or partial(driven.searching_with, self.policy)
            self.work, most = partial(driven.run, algorithm=algorithm), driven.CHUNK_SIZE
        most = max(min(most, 2**22 // (self.steps + 1)), 1)
        size = math.ceil(self.trials / math.ceil(self.trials / most))  # Equal chunks compile once.
        self.chunks = [self._chunk(start, start + size) for start in range(0, self.trials, size)]

    def _chunk(self, start: int, stop: int) -> Chunk:
        return Chunk(self.problem, self.true_noise, self.truth, self.steps, self.seed, start, stop)

    def tree(self, records: list[Record]) -> DataTree:
        dtypes = (
            np.float32 if records[0].log_C.dtype == np.float32 else float,
            np.int8,
            np.float32,
            np.int32,
            np.float32,
        )
        log_C, error, probability, query, ratio = (
            np.concatenate(parts, dtype=dtype, casting="unsafe")[None, : self.trials]
            for parts, dtype in zip(zip(*records, strict=True), dtypes, strict=True)
        )
        rows, owner = self._chunk(0, self.trials).truths()[0], self.problem._layout.hypothesis
        dims = "chain", "draw", "step"
        posterior = {"log_C": (dims, log_C.astype(float)), "error": (dims, error)}
        stats = {"probability": (dims, probability), "query": (dims, query), "ratio": (dims, ratio)}
        truth = {"truth": (dims[:2], (rows if owner is None else owner[rows])[None])}
        coords = xr.Coordinates({dim: np.arange(size) for dim, size in zip(dims, error.shape, strict=True)})
        groups = {
            "posterior": xr.Dataset(posterior, coords),
            "sample_stats": xr.Dataset(stats | truth, coords),
        }
        root = xr.Dataset(attrs={"seed": str(self.seed)})
        return DataTree.from_dict({"/": root, **groups, "constant_data": xr.Dataset(self._constants())})

    def _constants(self) -> dict[str, Any]:
        """What the diagnostics need in order to set the bounds beside a run. NaN stands for "not one number"."""
        problem, likelihood = self.problem, self.problem._likelihood
        truth, prior = self.truth, problem._row_mass(problem.prior) * (1 - problem.none_of_these)
        if problem._targets is not None:
            truth, prior = (
                np.bincount(problem._targets.of_row[: len(truth)], mass) for mass in (truth, prior)
            )
        alpha, beta = (
            noise.flip if likelihood.has_noise else None for noise in (self.true_noise, problem._noise)
        )
        n_answers = (
            2 if problem._is_signs else max(len(likelihood.answers(query)) for query in likelihood.first)
        )
        with np.errstate(divide="ignore"):
            odds = float(truth[truth > 0] @ (1 / prior[truth > 0] - 1))
        named = rules.to_json(self.policy) or {"name": "custom"}
        return {
            "rule": named["name"] + "_strict" * named.get("strict", False),
            "noise": math.nan if beta is None else beta,
            "true_noise": math.nan if alpha is None else alpha,
            "initial_odds": odds,
            "n_targets": int(np.count_nonzero(truth)),
            "entropy_bits": float(surprise(truth).sum() / math.log(2)),
            "bits_per_answer": bounds.capacity(alpha)
            if problem._is_signs and alpha is not None
            else math.log2(n_answers),
            "repeatable": int(likelihood.repeatable),
        }


def run_studies(studies: list[Study], executor: Executor | None) -> list[DataTree]:
    """Hand every chunk of every study out at once, and collect them in order."""
    tasks = [(study.work, chunk) for study in studies for chunk in study.chunks]
    if executor is not None and not hasattr(executor, "submit"):
        raise ValueError(f"executor must be a concurrent.futures executor, not {quoted(executor)}")
    futures = [] if executor is None else [executor.submit(work, chunk) for work, chunk in tasks]
    try:
        done = (future.result() for future in futures) if futures else (work(chunk) for work, chunk in tasks)
        records = iter(list(progress(done, "simulating", len(tasks))))
    finally:
        for future in futures:
            future.cancel()
    return [study.tree([next(records) for _ in study.chunks]) for study in studies]


def check_records(count: int) -> None:
    if count > MAX_RECORDS:
        raise ValueError(
            f"trials × steps is {count:,}, past the limit of {MAX_RECORDS:,}; run fewer of either"
        )


def truth_weights(problem: Problem, truth: Any) -> np.ndarray:
    """The chance of each hypothesis that the argument ``truth`` stands for."""
    if truth is None:
        return problem.prior
    truth = getattr(truth, "probs", truth)
    is_name = truth in problem.hypotheses if isinstance(truth, tuple) else np.ndim(truth) == 0
    if is_name and not isinstance(truth, Mapping):
        return np.eye(1, len(problem.hypotheses), problem._hypothesis_index(truth))[0]
    truth = dict.fromkeys(problem.hypotheses, 0) | dict(truth) if isinstance(truth, Mapping) else truth
    return distribution("truth", truth, problem.hypotheses)
