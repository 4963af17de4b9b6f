"""Plots of one real search."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayes_gbs import diagnostics
from bayes_gbs._numerics.checks import whole
from bayes_gbs._search.search import Search
from bayes_gbs.plots._style import BLUE, GREY, VERMILION, axes, legend, literal, styles

_MOST_BARS = 20


def posterior(search: Search, *, ax: Axes | None = None, top: int = 5) -> Axes:
    """The probability after each answer of the ``top`` hypotheses that ever rose highest."""
    ax, path = axes(ax, "answers", "posterior probability"), diagnostics.trajectory(search)
    shown = np.argsort(-path["posterior"].max("step").values, kind="stable")[: whole("top", top, least=1)]
    for hypothesis, style in zip(shown, styles(ax), strict=False):
        ax.plot(
            path["step"],
            path["posterior"][:, hypothesis],
            label=literal(search.problem.hypotheses[hypothesis]),
            **style,
        )
    if search.problem.none_of_these:
        ax.plot(path["step"], path["none_of_these"], ":", color=GREY, label="none of these")
    ax.set_ylim(0, 1.02)
    return legend(ax)


def entropy(search: Search, *, ax: Axes | None = None) -> Axes:
    """The entropy of the posterior after each answer."""
    return _by_step(search, "entropy", axes(ax, "answers", "entropy (bits)"))


def odds(search: Search, *, ax: Axes | None = None) -> Axes:
    """The log odds against the leader after each answer: what can be seen of log C without the truth."""
    return _by_step(search, "log_odds", axes(ax, "answers", "log odds against the leader"))


def leave_one_out(search: Search, *, ax: Axes | None = None) -> Axes:
    """The probability that each answer was wrong, in order; by name if there are at most twenty."""
    table, label = diagnostics.leave_one_out(search), "probability that the answer was wrong"
    if len(table) <= _MOST_BARS:
        names = [f"{query}: {answer}" for query, answer in zip(table["query"], table["answer"], strict=True)]
        return _bars(axes(ax, label, "answer", counts=False), names, table["probability_wrong"])
    ax = axes(ax, "answer", label)
    ax.bar(table.index + 1, table["probability_wrong"], color=BLUE)
    ax.set_ylim(0, 1.02)
    return ax


def predictive_check(search: Search, *, ax: Axes | None = None, seed: int | None = 0) -> Axes:
    """The number of conflicts with the truth among the real answers, beside that among simulated ones."""
    ax, check = (
        axes(ax, "answers that conflict with the truth", "probability"),
        diagnostics.predictive_check(search, seed=seed),
    )
    sides = (
        ("posterior", "real answers", -0.2, VERMILION),
        ("posterior_predictive", "simulated answers", 0.2, BLUE),
    )
    for group, label, shift, colour in sides:
        values, counts = np.unique(check[group]["conflicts"], return_counts=True)
        ax.bar(values + shift, counts / counts.sum(), 0.4, color=colour, label=label)
    ax.set_title(f"p = {check.attrs['p_value']:.3f}")
    return legend(ax)


def prior_sensitivity(search: Search, priors: Mapping[Any, Any], *, ax: Axes | None = None) -> Axes:
    """The probability of the search's conclusion under each prior."""
    table = diagnostics.prior_sensitivity(search, priors)
    conclusion = literal(" or ".join(map(str, search.result.best)))
    return _bars(
        axes(ax, f"probability of {conclusion}", "prior", counts=False), list(table.index), table["original"]
    )


def _by_step(search: Search, name: str, ax: Axes) -> Axes:
    path = diagnostics.trajectory(search)
    ax.plot(path["step"], path[name], marker=".", **next(styles(ax)))
    ax.axhline(0, color=GREY, lw=0.8)
    return ax


def _bars(ax: Axes, names: list[Any], probabilities: Any) -> Axes:
    ax.barh(range(len(names)), probabilities, color=BLUE)
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set(xlim=(0, 1), ylim=(max(len(names), 1) - 0.5, -0.5))
    return ax
