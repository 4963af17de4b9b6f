"""Priors, policies and assumed noises, compared on the same truths and the same noise draws."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_gbs._jobs.simulation.simulate import Study, check_records, run_studies, truth_weights
from bayes_gbs._numerics.checks import distribution, seed_from, whole
from bayes_gbs._numerics.noise import Noise
from bayes_gbs._numerics.text import quoted
from bayes_gbs._problems.problem import Problem
from bayes_gbs._search.on_problem import checked_problem
from bayes_gbs.diagnostics._simulation import checked_run, mean_and_error, stops

DIMENSIONS = ("p0", "policy", "beta")


def compare_priors(
    problem: Problem,
    priors: Mapping[Any, Any],
    *,
    steps: int,
    trials: int,
    truth: Any = None,
    seed: int | None = None,
    policy: Any = None,
    true_noise: Any = None,
    executor: Executor | None = None,
) -> xr.DataTree:
    """Simulate the search under each of the named ``priors``; None among them is the uniform prior.

    The result is that of `simulate` with one more dimension, ``p0``. Truths are drawn once, by default from the
    problem's own prior, and every prior meets the same noise. `diagnostics.comparison` makes a table of it.
    """
    shared = {"steps": steps, "trials": trials, "truth": truth, "seed": seed, "true_noise": true_noise}
    return _grid(problem, {"p0": _named("priors", priors)}, policy, executor, shared)


def compare(
    problem: Problem,
    *,
    steps: int,
    trials: int,
    priors: Mapping[Any, Any] | None = None,
    policies: Mapping[Any, Any] | Sequence[str] | None = None,
    noises: Mapping[Any, Any] | Sequence[float] | None = None,
    true_noise: Any = None,
    truth: Any = None,
    seed: int | None = None,
    executor: Executor | None = None,
) -> xr.DataTree:
    """Simulate every combination of ``priors``, ``policies`` and assumed ``noises``, as `compare_priors` does.

    They add the dimensions ``p0``, ``policy`` and ``beta``. Each is a mapping from names; policies and noises
    may also be a list. The answers have ``true_noise`` throughout, by default the problem's own.
    """
    given = zip(DIMENSIONS, ("priors", "policies", "noises"), (priors, policies, noises), strict=True)
    axes = {dimension: _named(name, values) for dimension, name, values in given if values is not None}
    if not axes:
        raise ValueError("there is nothing to compare; give priors, policies or noises")
    shared = {"steps": steps, "trials": trials, "truth": truth, "seed": seed, "true_noise": true_noise}
    return _grid(problem, axes, None, executor, shared)


def comparison(run: xr.DataTree, confidence: float = 0.95) -> pd.DataFrame:
    """A row for each alternative of a comparison, with its paired differences from the first.

    ``queries`` is the mean number until ``confidence``, counting all the steps of a trial that never gets there;
    ``confident`` is the share that do. ``error`` is the share wrong at that stop, and ``final_error`` at the last
    step. A column ending in ``_se`` is a Monte Carlo standard error.
    """
    stopped, dimensions = stops(run, confidence), compared_dimensions(run)
    if not dimensions:
        raise ValueError("this run compares nothing; make it with compare_priors or diagnostics.compare")
    final = run["posterior"]["error"].isel(step=-1, drop=True)
    table = xr.Dataset({"confident": mean_and_error(stopped["confident"] * 1.0)[0]})
    for name, values in {
        "queries": stopped["queries"],
        "error": ~stopped["right"],
        "final_error": final,
    }.items():
        values = values.astype(float)
        difference = values - values.isel(dict.fromkeys(dimensions, 0), drop=True)
        table[name], table[f"{name}_se"] = mean_and_error(values)
        table[f"{name}_difference"], table[f"{name}_difference_se"] = mean_and_error(difference)
    return table.to_dataframe(dim_order=dimensions)


def compared_dimensions(run: xr.DataTree) -> list[str]:
    return [dimension for dimension in DIMENSIONS if dimension in checked_run(run)["posterior"].dims]


def _named(name: str, values: Any) -> dict[Any, Any]:
    is_list = name != "priors" and isinstance(values, list | tuple | np.ndarray)
    if is_list and all(np.isscalar(value) for value in values):
        values = {value: value for value in values}
    if not isinstance(values, Mapping) or not values:
        raise ValueError(
            f"{name} must map at least one name to a value, as in {{'mine': ...}}, not {quoted(values)}"
        )
    return dict(values)


def _grid(
    problem: Problem,
    axes: dict[str, dict[Any, Any]],
    policy: Any,
    executor: Executor | None,
    shared: dict[str, Any],
) -> xr.DataTree:
    shape = [len(values) for values in axes.values()]
    check_records(
        math.prod(shape) * whole("trials", shared["trials"], least=1) * (whole("steps", shared["steps"]) + 1)
    )
    shared |= {
        "seed": seed_from(shared["seed"]),
        "truth": truth_weights(checked_problem(problem), shared["truth"]),
    }
    if problem._likelihood.has_noise:
        shared["true_noise"] = (
            problem._noise if shared["true_noise"] is None else Noise.of(shared["true_noise"], "true_noise")
        )
    for name, prior in axes.get("p0", {}).items():
        axes["p0"][name] = distribution(f"the prior {quoted(name)}", prior, problem.hypotheses)
    studies = []
    for values in product(*(axis.values() for axis in axes.values())):
        chosen = dict(zip(axes, values, strict=True))
        varied = problem.replace(prior=chosen.get("p0"), noise=chosen.get("beta"))
        studies.append(Study(varied, policy=chosen.get("policy", policy), algorithm=None, **shared))
    runs = run_studies(studies, executor)

    def stacked(group: str) -> xr.Dataset:
        parts = [run[group].to_dataset() for run in runs]
        for dimension, names in reversed(axes.items()):
            index, size = pd.Index(list(names), name=dimension, tupleize_cols=False).to_numpy(), len(names)
            parts = [
                xr.concat(parts[i : i + size], dimension, data_vars="all") for i in range(0, len(parts), size)
            ]
            parts = [part.assign_coords({dimension: index}) for part in parts]
        return parts[0].transpose(..., *axes)

    tree = xr.DataTree.from_dict({group: stacked(group) for group in runs[0].children})
    tree.attrs.update(runs[0].attrs)
    return tree
