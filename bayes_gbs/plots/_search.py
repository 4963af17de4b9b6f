"""Plots of one real search."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayes_gbs import diagnostics
from bayes_gbs._core.loop import Loop
from bayes_gbs._support.checks import whole
from bayes_gbs._support.plotting import BLUE, GREY, VERMILION, axes, legend, literal, styles

_MOST_BARS = 20


def posterior(search: Loop[Any], *, ax: Axes | None = None, top: int = 5) -> Axes:
    """The probability after each answer of the ``top`` hypotheses that ever rose highest."""
    path = _path(search, "posterior")
    ax = axes(ax, "answers", "posterior probability")
    shown = np.argsort(-path["posterior"].max("step").values, kind="stable")[: whole("top", top, least=1)]
    for hypothesis, style in zip(shown, styles(ax), strict=False):
        ax.plot(
            path["step"],
            path["posterior"][:, hypothesis],
            label=literal(search.initial.hypotheses[hypothesis]),
            **style,
        )
    if path["none_of_these"][0] > 0:
        ax.plot(path["step"], path["none_of_these"], ":", color=GREY, label="none of these")
    ax.set_ylim(0, 1.02)
    return legend(ax)


def entropy(search: Loop[Any], *, ax: Axes | None = None) -> Axes:
    """The entropy of the posterior after each answer."""
    path = _path(search, "entropy")
    return _by_step(
        path["entropy"],
        axes(ax, "answers", f"entropy (bits{'' if 'posterior' in path or 'site' in path else ' a label'})"),
    )


def odds(search: Loop[Any], *, ax: Axes | None = None) -> Axes:
    """The log odds against the leader after each answer: what can be seen of log C without the truth."""
    return _by_step(_path(search, "log_odds")["log_odds"], axes(ax, "answers", "log odds against the leader"))


def leave_one_out(search: Loop[Any], *, ax: Axes | None = None) -> Axes:
    """The probability that each answer was wrong, or else its surprise, in order; by name if at most twenty."""
    table = diagnostics.leave_one_out(search)
    values, label, most = table["probability_wrong"], "probability that the answer was wrong", 1.02
    if len(table) and values.isna().all():
        values, label = -table["elpd"] / np.log(2), "surprise, given the other answers (bits)"
        most = 1.05 * max(values[np.isfinite(values)].tolist() + [1])
        values = values.clip(upper=most)
    if len(table) <= _MOST_BARS:
        names = [f"{query}: {answer}" for query, answer in zip(table["query"], table["answer"], strict=True)]
        return _bars(axes(ax, label, "answer", counts=False), names, values, most)
    ax = axes(ax, "answer", label)
    ax.bar(table.index + 1, values, color=BLUE)
    ax.set_ylim(0, most)
    return ax


def predictive_check(search: Loop[Any], *, ax: Axes | None = None, seed: int | None = 0) -> Axes:
    """The number of conflicts among the real answers, beside that among simulated ones."""
    check = diagnostics.predictive_check(search, seed=seed)
    ax = axes(ax, f"answers that conflict with {check.attrs['against']}", "probability")
    sides = (
        ("posterior", "real answers", -0.2, VERMILION),
        ("posterior_predictive", "simulated answers", 0.2, BLUE),
    )
    for group, label, shift, colour in sides:
        values, counts = np.unique(check[group]["conflicts"], return_counts=True)
        ax.bar(values + shift, counts / counts.sum(), 0.4, color=colour, label=label)
    ax.set_title(f"p = {check.attrs['p_value']:.3f}")
    return legend(ax)


def prior_sensitivity(search: Loop[Any], priors: Mapping[Any, Any], *, ax: Axes | None = None) -> Axes:
    """The probability of the search's conclusion under each prior."""
    table = diagnostics.prior_sensitivity(search, priors)
    if table["original"].isna().all():
        raise ValueError("a continuous target has no leader whose probability could be drawn; see the table")
    conclusion = literal(" or ".join(map(str, search.result.best)))
    return _bars(
        axes(ax, f"probability of {conclusion}", "prior", counts=False), list(table.index), table["original"]
    )


def _path(search: Loop[Any], wanted: str) -> xr.Dataset:
    path = diagnostics.trajectory(search)
    if wanted not in path:
        other = "marginals" if "site" in path else "entropy"
        raise ValueError(
            f"this {type(search).__name__} has no list of hypotheses, and so no leader to follow; see plots.{other}"
        )
    return path


def _by_step(values: xr.DataArray, ax: Axes) -> Axes:
    ax.plot(values["step"], values, marker=".", **next(styles(ax)))
    ax.axhline(0, color=GREY, lw=0.8)
    return ax


def _bars(ax: Axes, names: Sequence[Hashable], values: pd.Series, most: float = 1) -> Axes:
    ax.barh(range(len(names)), values, color=BLUE)
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set(xlim=(0, most), ylim=(max(len(names), 1) - 0.5, -0.5))
    return ax
