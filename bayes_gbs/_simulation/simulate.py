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

from bayes_gbs._core.belief import Belief
from bayes_gbs._core.choice import is_built_in
from bayes_gbs._core.criticism import RULED_OUT
from bayes_gbs._core.loop import Loop, check_rules, horizon_of
from bayes_gbs._core.parametric import ModelRule, Parametric, is_never_sure, parametric
from bayes_gbs._core.rules import Allow
from bayes_gbs._core.stopping import USUAL_CONFIDENCE, StoppingRule, is_user_written, usual_rule
from bayes_gbs._finite import policies as rules
from bayes_gbs._finite.lockstep import edges_for
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.state import State
from bayes_gbs._simulation import driven
from bayes_gbs._simulation.driven import AfterHistory, Searcher
from bayes_gbs._simulation.execution import run_tasks
from bayes_gbs._simulation.trials import Record, Trials
from bayes_gbs._simulation.worlds import DrawnWorlds, FiniteWorlds, MakeOracle, worlds_of
from bayes_gbs._support.checks import seed_from, whole

#: The most trials × steps; the result takes about 20 bytes for each.
MAX_RECORDS = 10**8
#: The most trials in which a table's estimates are tried, beside those of the run itself.
_ESTIMATED = 1000
_DIMS = "chain", "draw", "step"


def simulate(
    problem: Problem | Loop[Any],
    *,
    steps: int,
    trials: int,
    policy: Any = None,
    stop: StoppingRule | None = None,
    allow: Allow | None = None,
    true_noise: Any = None,
    truth: Any = None,
    seed: int | None = None,
    executor: Executor | None = None,
    algorithm: Callable[[Problem, int], Any] | None = None,
    oracle: MakeOracle | None = None,
    precision: Mapping[str, float] | None = None,
    tolerance: float | Mapping[str, float] | None = None,
) -> DataTree:
    """Run ``trials`` searches of ``steps`` queries each. None stops for being sure.

    The built-in policies of a `Problem` run as batches in JAX. Anything else is driven through ``ask`` and ``tell``.
    Trial i has the same truth and the same random numbers whatever the policy, the prior and the executor.

    Parameters
    ----------
    problem
        A `Problem`, or any `Loop`, whose trials then start from its present belief. ``diagnostics.stops(run, None)``
        then tells how many more queries it will need.
    policy, stop, allow
        As for `bayes_gbs.Search`; by default a loop's own. A trial ends once it is blocked, or once your ``stop``
        gives another reason than a conclusion or a misfit.
    true_noise
        For a problem, the noise in the simulated answers: the paper's α, in any form that ``noise`` takes. By
        default the problem's own, for which the posterior is calibrated. An unknown rate is drawn for each trial.
    truth
        A hypothesis, "none of these", or weights from which each trial draws one. By default it is drawn from the
        prior, or from a loop's belief. For a job that asks for labels, it is all the labels. For a NumPyro model,
        it may map some sites to values or distributions.
    oracle
        ``oracle(truth, rng)`` returns the function that answers one trial's queries, in place of the model. It is
        given None for "none of these".
    executor
        Runs the chunks of trials: any ``concurrent.futures`` executor, such as Dask's ``client.get_executor()``.
    algorithm
        Instead of a policy: ``algorithm(problem, seed)`` returns a search, such as one of `bayes_gbs.algorithms`.
    precision
        For a NumPyro model, as for a `bayes_gbs.Search`: `diagnostics.stops` then finds where each trial reached it.
        By default a search's own.
    tolerance
        For a NumPyro model: how near to the truth counts as right, for every target or by site. ``log_C`` is then
        the log odds against lying that near. For a continuous target it is by default twice the precision, or else
        on particles a quarter of the SD at the start.

    Returns
    -------
    DataTree
        Over (chain, draw, step), with a draw for each trial and steps from 0. ``posterior`` holds ``log_C``, the
        log odds against the truth and all tied with it, and ``error``, 1 where something else leads.
        ``sample_stats`` holds the leader's ``probability``, the index of the ``query`` that led to the step (-1
        if none was left), the exact expected ``ratio`` of C over that step, and the index of each ``truth``.
        ``constant_data`` holds the settings that the bounds need. A NumPyro model's run also has the
        ``estimates`` that `diagnostics.recovery` sums up.

    Examples
    --------
    >>> from bayes_gbs import families
    >>> run = simulate(families.thresholds(64), steps=6, trials=100, seed=0)
    >>> int(run["posterior"]["error"].sel(step=6).sum())
    0
    """
    belief = present_belief(problem)
    has_rules = any(rule is not None for rule in (policy, stop, allow))
    if algorithm is not None and (has_rules or not callable(algorithm) or isinstance(problem, Loop)):
        raise ValueError(
            "algorithm must be a callable (problem, seed), given with a Problem instead of a policy or rules"
        )
    if algorithm is not None and (precision is not None or tolerance is not None):
        raise ValueError(
            "an algorithm has no estimates, so it takes no precision or tolerance; leave those out"
        )
    searcher = (
        searcher_of(problem, belief, policy, precision, stop, allow)
        if algorithm is None
        else Searcher(belief, None, algorithm=algorithm)
    )
    worlds = all_worlds(belief, searcher, truth, true_noise, oracle, tolerance)
    return run_studies([searcher], worlds, steps=steps, trials=trials, seed=seed, executor=executor)[0]


def present_belief(subject: Any) -> Belief:
    """That of a loop, or a problem's prior."""
    if not isinstance(subject, Loop | Problem):
        raise ValueError(
            f"problem must be a Problem or a Loop, not a {type(subject).__name__}; use Problem(signs) or Loop(belief)"
        )
    return subject.belief if isinstance(subject, Loop) else subject.initial_belief()


def all_worlds(
    belief: Belief, searcher: Searcher, truth: Any, true_noise: Any, oracle: Any, tolerance: Any
) -> tuple[Any, Any]:
    """The worlds of a run from ``belief``, and any others in which to try a model's estimates."""
    if tolerance is not None:
        parametric("tolerance", belief)
    if not isinstance(belief, Parametric) or searcher.algorithm is not None:
        return worlds_of(belief, truth, true_noise, oracle), None
    from bayes_gbs._simulation.sites import model_worlds

    return model_worlds(belief, truth, true_noise, oracle, tolerance, searcher.precision)  # type: ignore[arg-type]


def searcher_of(
    subject: Problem | Loop[Any],
    belief: Belief,
    policy: Any,
    precision: Any,
    stop: StoppingRule | None = None,
    allow: Allow | None = None,
) -> Searcher:
    """The search of ``subject`` from ``belief``, with any of the other arguments in place of its own."""
    check_rules(stop, allow)
    if not isinstance(subject, Loop):
        stop = ModelRule.around(stop or usual_rule, precision, belief)
        return Searcher(belief, rules.resolve(policy, belief), stop, allow=allow)
    policy = subject.policy if policy is None else rules.resolve(policy, belief)
    horizon = horizon_of(subject)
    before = subject.stop if isinstance(subject.stop, ModelRule) else ModelRule({}, rule=subject.stop)
    precision = before.precision or None if precision is None else precision
    stop = ModelRule.around(stop or before.rule, precision, belief, before.check_fit)
    allow = allow or subject.allow
    allow = allow and AfterHistory(allow, subject.history)
    return Searcher(belief, policy, stop, subject.confidence, horizon.steps, None, allow, horizon.criterion)


def run_studies(
    searchers: list[Searcher],
    both_worlds: tuple[Any, Any],
    *,
    steps: int,
    trials: int,
    seed: Any,
    executor: Executor | None,
) -> list[DataTree]:
    """A run of each searcher, all in the same worlds."""
    steps, trials, seed = whole("steps", steps), whole("trials", trials, least=1), seed_from(seed)
    worlds, others = both_worlds
    check_records(len(searchers), steps, trials)
    estimating: Any = others or (worlds if hasattr(worlds, "law") else None)
    if estimating:
        count = min(trials, _ESTIMATED) if others else trials
        check_records(len(searchers) * 2 * len(estimating.source.sample.columns), steps, count)

    def tasks(work: partial[Any], most: int, count: int) -> list[Any]:
        most = max(min(most, 2**22 // (steps + 1)), 1)
        # Equal chunks compile once, so the last may run past the end. One by one, that would be wasted.
        size = math.ceil(count / math.ceil(count / most))
        end = count if work.func is driven.run else count + size
        return [(work, Trials(steps, seed, i, min(i + size, end))) for i in range(0, count, size)]

    studies = [tasks(*_engine(searcher, worlds), trials) for searcher in searchers]
    studies += [tasks(*_estimator(searcher, others), count) for searcher in searchers] if others else []
    done = iter(run_tasks([task for study in studies for task in study], executor))
    records = [[next(done) for _ in study] for study in studies]
    trees = [
        _tree(chunks, trials, seed, searcher, worlds)
        for chunks, searcher in zip(records, searchers, strict=False)
    ]
    for tree, chunks in zip(trees, records[-len(trees) :], strict=True) if estimating else ():
        tree["estimates"] = estimating.dataset(
            np.concatenate([record.estimates for record in chunks])[:count]
        )
    return trees


def _estimator(searcher: Searcher, worlds: Any) -> tuple[partial[Record], int]:
    """As `_engine`, for the estimates of a table."""
    from bayes_gbs._simulation import batched, sites

    belief: Any = searcher.belief
    problem, is_free = belief.problem, searcher.allow is None and not is_user_written(searcher.stop)
    if (
        is_free
        and isinstance(searcher.policy, rules.Information | rules.Random)
        and not math.isnan(problem.likelihood.temper)
    ):
        work = partial(sites.in_lockstep, belief=belief, policy=searcher.policy, worlds=worlds)
        return work, batched.chunk_size(problem)
    return _engine(searcher, worlds)


def check_records(n_runs: int, steps: Any, trials: Any) -> None:
    if (count := n_runs * whole("trials", trials, least=1) * (whole("steps", steps) + 1)) > MAX_RECORDS:
        raise ValueError(
            f"trials × steps is {count:,}, past the limit of {MAX_RECORDS:,}; run fewer of either"
        )


def _engine(searcher: Searcher, worlds: FiniteWorlds | DrawnWorlds) -> tuple[partial[Record], int]:
    """What runs a chunk of trials, and the most that a chunk may hold."""
    belief, policy = searcher.belief, searcher.policy
    if (
        isinstance(belief, State)
        and isinstance(policy, rules.CellPolicy)
        and isinstance(worlds, FiniteWorlds)
    ):
        from bayes_gbs._simulation import batched

        if not np.isfinite(belief.log_weights.max()):
            raise ValueError(RULED_OUT)
        is_free = searcher.stop is usual_rule and searcher.allow is None and is_built_in(policy)
        if is_free and batched.can_run(belief, worlds):
            edges_for(policy, belief.problem)  # Found once, here, rather than by every worker.
            return partial(batched.run, start=belief, policy=policy, worlds=worlds), batched.chunk_size(
                belief.problem
            )
    most = driven.MOST_TRIALS if isinstance(worlds, FiniteWorlds) else driven.MOST_TRIALS // 8
    return partial(driven.run, searcher=searcher, worlds=worlds), most


def _tree(
    records: list[Record], trials: int, seed: int, searcher: Searcher, worlds: FiniteWorlds | DrawnWorlds
) -> DataTree:
    def joined(name: str, dtype: Any) -> tuple[tuple[str, ...], np.ndarray]:
        parts = [getattr(record, name) for record in records]
        values = np.concatenate(parts, dtype=dtype, casting="unsafe")[None, :trials]
        return _DIMS[: values.ndim], values

    # Without hypotheses or sites an error is a share, as of the labels of a pool.
    is_share = not len(searcher.belief.hypotheses) and records[0].estimates is None
    error = joined("error", np.float32 if is_share else np.int8)
    types = {"probability": np.float32, "query": np.int32, "ratio": np.float32, "truth": int}
    stats = {name: joined(name, dtype) for name, dtype in types.items()}
    constants = {"rule": _rule(searcher.policy)} | worlds.constants(searcher.belief)
    constants["repeatable"] = int(searcher.belief.repeatable)
    if records[0].stopped is not None:
        stats["stopped"] = joined("stopped", np.int8)
    if searcher.precision or is_never_sure(searcher.stop, searcher.belief):
        constants["stops_on"] = "precision" if searcher.precision else "budget"
    if searcher.confidence != USUAL_CONFIDENCE:
        constants["confidence"] = searcher.confidence or math.nan
    if searcher.budget is not None:
        constants["budget"] = searcher.budget
    coords = xr.Coordinates({dim: np.arange(size) for dim, size in zip(_DIMS, error[1].shape, strict=True)})
    return DataTree.from_dict(
        {
            "/": xr.Dataset(attrs={"seed": str(seed)}),
            "posterior": xr.Dataset({"log_C": joined("log_C", float), "error": error}, coords),
            "sample_stats": xr.Dataset(stats, coords),
            "constant_data": xr.Dataset(constants),
        }
    )


def _rule(policy: Any) -> str:
    if (named := rules.to_json(policy)) is not None:
        return named["name"] + ("_strict" if named.get("strict") else "")
    return "custom"
