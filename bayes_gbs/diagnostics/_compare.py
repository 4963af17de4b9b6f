"""Priors, policies and assumed noises, compared on the same truths and the same noise draws."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_gbs._core.belief import Belief
from bayes_gbs._core.loop import Loop
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.state import State
from bayes_gbs._simulation.simulate import all_worlds, check_records, present_belief, run_studies, searcher_of
from bayes_gbs._simulation.worlds import MakeOracle
from bayes_gbs._support.text import quoted
from bayes_gbs.diagnostics._search import under_prior
from bayes_gbs.diagnostics._simulation import DIMENSIONS, compared_dimensions, mean_and_error, stops


def compare_priors(
    problem: Problem | Loop[Any],
    priors: Mapping[Any, Any],
    *,
    steps: int,
    trials: int,
    truth: Any = None,
    seed: int | None = None,
    policy: Any = None,
    true_noise: Any = None,
    executor: Executor | None = None,
    oracle: MakeOracle | None = None,
    precision: Mapping[str, float] | None = None,
    tolerance: float | Mapping[str, float] | None = None,
) -> xr.DataTree:
    """Simulate the search under each of the named ``priors``; None among them is the uniform prior.

    Each is anything that ``prior=`` takes, such as a NumPyro distribution or a mapping of sites to those. Under
    particles, None is the model's own.

    The result is that of `simulate` with one more dimension, ``p0``. Truths are drawn once, by default from the
    problem's own prior or the loop's belief, and every prior meets the same noise. `diagnostics.comparison`
    makes a table of it. For a NumPyro model, ``precision`` sets the stop and ``tolerance`` what counts as right, as
    in `simulate`.
    """
    size = {"steps": steps, "trials": trials, "seed": seed, "executor": executor}
    return _grid(
        problem,
        {"p0": _named("priors", priors)},
        policy,
        precision,
        (truth, true_noise, oracle, tolerance),
        **size,
    )


def compare(
    problem: Problem | Loop[Any],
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
    oracle: MakeOracle | None = None,
    precision: Mapping[str, float] | None = None,
    tolerance: float | Mapping[str, float] | None = None,
) -> xr.DataTree:
    """Simulate every combination of ``priors``, ``policies`` and assumed ``noises``, as `compare_priors` does.

    They add the dimensions ``p0``, ``policy`` and ``beta``. Each is a mapping from names; policies and noises
    may also be a list. The answers have ``true_noise`` throughout, by default the problem's own.
    """
    given = zip(DIMENSIONS, ("priors", "policies", "noises"), (priors, policies, noises), strict=True)
    axes = {dimension: _named(name, values) for dimension, name, values in given if values is not None}
    if not axes:
        raise ValueError("there is nothing to compare; give priors, policies or noises")
    size = {"steps": steps, "trials": trials, "seed": seed, "executor": executor}
    return _grid(problem, axes, None, precision, (truth, true_noise, oracle, tolerance), **size)


def comparison(run: xr.DataTree, confidence: float | None = 0.95) -> pd.DataFrame:
    """A row for each alternative of a comparison, with its paired differences from the first.

    ``queries`` is the mean number until ``confidence`` or the run's precision, counting all the steps of a trial that
    never gets there; ``confident`` is the share that do. ``error`` is the share wrong at that stop, and
    ``final_error`` at the last step. A column ending in ``_se`` is a Monte Carlo standard error.
    """
    stopped = stops(run, confidence)
    dimensions = compared_dimensions(run)
    if not dimensions:
        raise ValueError("this run compares nothing; make it with compare_priors or diagnostics.compare")
    final = run["posterior"]["error"].isel(step=-1, drop=True)
    table = xr.Dataset({"confident": mean_and_error(stopped["confident"] * 1.0)[0]})
    for name, values in {
        "queries": stopped["queries"],
        "error": 1 - stopped["right"],
        "final_error": final,
    }.items():
        values = values.astype(float)
        difference = values - values.isel(dict.fromkeys(dimensions, 0), drop=True)
        table[name], table[f"{name}_se"] = mean_and_error(values)
        table[f"{name}_difference"], table[f"{name}_difference_se"] = mean_and_error(difference)
    return table.to_dataframe(dim_order=dimensions)


def _named(name: str, values: Any) -> dict[Hashable, Any]:
    is_list = name != "priors" and isinstance(values, list | tuple | np.ndarray)
    if is_list and all(np.isscalar(value) for value in values):
        values = {value: value for value in values}
    if not isinstance(values, Mapping) or not values:
        raise ValueError(
            f"{name} must map at least one name to a value, as in {{'mine': ...}}, not {quoted(values)}"
        )
    return dict(values)


def _varied(subject: Problem | Loop[Any], chosen: dict[str, tuple[Hashable, Any]]) -> Belief:
    """The belief that the same answers give under another noise or prior."""
    if not chosen.keys() & {"beta", "p0"}:
        return present_belief(subject)
    belief = subject.initial if isinstance(subject, Loop) else subject.initial_belief()
    if "beta" in chosen:
        if not isinstance(belief, State):
            raise ValueError("noises needs a Problem or a Search, whose noise can be replaced")
        belief = belief.problem.replace(noise=chosen["beta"][1]).initial_belief().closing(belief.closed)
    belief = under_prior(belief, *chosen["p0"]) if "p0" in chosen else belief
    return belief.replay(subject.answers) if isinstance(subject, Loop) else belief


def _grid(
    subject: Problem | Loop[Any],
    axes: dict[str, dict[Hashable, Any]],
    policy: Any,
    precision: Any,
    answering: tuple[Any, Any, Any, Any],
    **size: Any,
) -> xr.DataTree:
    """Simulate every combination of ``axes``. ``answering`` is the truth, true noise, oracle and tolerance."""
    check_records(math.prod(map(len, axes.values())), size["steps"], size["trials"])
    searchers = []
    for items in product(*(axis.items() for axis in axes.values())):
        chosen = dict(zip(axes, items, strict=True))
        searchers.append(
            searcher_of(subject, _varied(subject, chosen), chosen.get("policy", (None, policy))[1], precision)
        )
    runs = run_studies(searchers, all_worlds(present_belief(subject), searchers[0], *answering), **size)

    def stacked(group: str) -> xr.Dataset:
        parts = [run[group].to_dataset() for run in runs]
        for dimension, names in reversed(axes.items()):
            index = pd.Index(list(names), name=dimension, tupleize_cols=False).to_numpy()
            n = len(names)
            parts = [xr.concat(parts[i : i + n], dimension, data_vars="all") for i in range(0, len(parts), n)]
            parts = [part.assign_coords({dimension: index}) for part in parts]
        return parts[0].transpose(..., *axes)

    tree = xr.DataTree.from_dict({group: stacked(group) for group in runs[0].children})
    tree.attrs.update(runs[0].attrs)
    return tree
