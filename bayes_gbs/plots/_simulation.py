"""Plots of simulations. A comparison gets a curve for each alternative."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayes_gbs import diagnostics
from bayes_gbs._finite.certificate import Certificate
from bayes_gbs._support.plotting import BLUE, GREY, axes, legend, literal, styles
from bayes_gbs._support.text import listing, quoted
from bayes_gbs.diagnostics._simulation import checked_run, compared_dimensions, stops_by_its_rule, stops_on

_HEADROOM = 2


def error_decay(
    run: xr.DataTree,
    certificate: Certificate | None = None,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    theory: bool = True,
) -> Axes:
    """The error by step, within two Monte Carlo errors, on a log scale.

    With ``theory``, Fano's floor is drawn too. So is Theorem 4's bound, with the mean of C that it bounds, for a
    single run to which the problem's ``certificate`` shows that it applies. Calls on the same axes add curves.
    """
    ax = axes(ax, "queries", "probability of error")
    summary = diagnostics.decay(run, certificate)
    least = 0.5 / run["posterior"].sizes["draw"]
    for name, part, style in _alternatives(run, summary, ax, label or "error"):
        error, margin = part["error"], 2 * part["error_mcse"]
        ax.plot(part["step"], error.where(error > 0, least / 100), label=name, **style)
        ax.fill_between(
            part["step"],
            (error - margin).clip(least / 100),
            error + margin,
            color=style["color"],
            alpha=0.2,
            lw=0,
        )
    top = 1.0 if ax.get_yscale() != "log" else ax.get_ylim()[1] / _HEADROOM
    if theory and summary["error"].ndim == 1 and summary["bound"].notnull().any():
        ax.plot(summary["step"], summary["bound"], "--", color="black", label="Theorem 4's bound")
        ax.plot(summary["step"], summary["mean_C"], "-.", color=GREY, label="mean of $C_n$ over trials")
        top = max(top, float(summary["bound"][0]))
    if theory and summary["floor"].notnull().all():
        floor = summary["floor"].min(compared_dimensions(run))
        ax.plot(summary["step"], floor.clip(least / 100), ":", color=GREY, label="information floor")
    ax.set(yscale="log", ylim=(least, top * _HEADROOM))
    return legend(ax)


def log_C(run: xr.DataTree, *, ax: Axes | None = None, prob: float = 0.9, label: str | None = None) -> Axes:
    """The median of the log odds against the truth, in its highest-density band."""
    ax = axes(ax, "queries", "log odds against the truth, $\\log C_n$")
    summary = diagnostics.decay(run, prob=prob)
    for name, part, style in _alternatives(run, summary, ax, label or f"median and {prob:.0%} HDI"):
        ax.plot(part["step"], part["log_C"], label=name, **style)
        ax.fill_between(
            part["step"], part["log_C_lower"], part["log_C_upper"], color=style["color"], alpha=0.2, lw=0
        )
    ax.axhline(0, color=GREY, lw=0.8)
    return legend(ax)


def stops(run: xr.DataTree, confidence: float | None = 0.95, *, ax: Axes | None = None) -> Axes:
    """The share of trials that have reached ``confidence``, or with None their loop's own stop, by query."""
    ax = axes(ax, "queries", f"share of trials {_sure(run, confidence)}")
    step = run["posterior"]["step"]
    for name, part, style in _alternatives(run, diagnostics.stops(run, confidence), ax, None):
        share = (part["confident"] & (part["queries"] <= step)).mean(["chain", "draw"])
        ax.plot(step, share, drawstyle="steps-post", label=name, **style)
    ax.set_ylim(0, 1.02)
    return legend(ax)


def supermartingale(run: xr.DataTree, *, ax: Axes | None = None) -> Axes:
    """The exact one-step ratio of C, from its mean over trials up to its largest. Lemma 2 keeps it below 1."""
    ax = axes(ax, "queries", "$E[C_n / C_{n-1}]$")
    for name, part, style in _alternatives(run, diagnostics.supermartingale(run), ax, "mean, up to largest"):
        ax.plot(
            part["step"], part["mean_ratio"], label=name + ("" if part["holds"] else ": exceeds 1"), **style
        )
        ax.fill_between(
            part["step"], part["mean_ratio"], part["max_ratio"], color=style["color"], alpha=0.2, lw=0
        )
    ax.axhline(1, color=GREY, lw=0.8)
    return legend(ax)


def calibration(claims: Any, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """The share right against the claimed probability, with 90% intervals; see `diagnostics.calibration`."""
    table = diagnostics.calibration(claims)
    ax = axes(ax, "claimed probability", "share that was right", counts=False)
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.8)
    dimensions = table.index.names[:-1]
    parts = table.reset_index().groupby(list(dimensions), sort=False) if dimensions else [((), table)]
    for (values, part), style in zip(parts, styles(ax), strict=False):
        name = _name(dict(zip(dimensions, values, strict=True)), label)
        ax.plot(part["claimed"], part["right"], marker="o", markersize=4, label=name, **style)
        ax.vlines(part["claimed"], part["lower"], part["upper"], color=style["color"])
    return legend(ax)


def comparison(
    run: xr.DataTree, measure: str = "queries", *, confidence: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Each alternative's paired difference from the first, within two standard errors.

    ``measure`` is "queries", "error" or "final_error", as in `diagnostics.comparison`.
    """
    measures = {
        "queries": f"queries to be {_sure(run, confidence)}",
        "error": "error at the stop",
        "final_error": "final error",
    }
    if measure not in measures:
        raise ValueError(f"measure must be one of {listing(list(measures))}, not {quoted(measure)}")
    table = diagnostics.comparison(run, confidence)
    names = [literal(", ".join(map(str, name)) if isinstance(name, tuple) else name) for name in table.index]
    ax = axes(
        ax,
        f"{measures[measure]}: difference from {names[0]}",
        ", ".join(compared_dimensions(run)),
        counts=False,
    )
    places = np.arange(len(table))
    ax.axvline(0, color=GREY, lw=0.8)
    ax.errorbar(
        table[f"{measure}_difference"],
        places,
        xerr=2 * table[f"{measure}_difference_se"],
        fmt="o",
        color=BLUE,
        capsize=3,
    )
    ax.set_yticks(
        places, [f"{name} ({value:.3g})" for name, value in zip(names, table[measure], strict=True)]
    )
    ax.set_ylim(len(table) - 0.5, -0.5)
    return ax


def _sure(run: xr.DataTree, confidence: float | None) -> str:
    """What a trial is when it stops, in words."""
    if stops_on(checked_run(run)) == "precision" and stops_by_its_rule(run, confidence):
        return "precise enough"
    return "sure enough" if confidence is None else f"{100 * confidence:g}% sure"


def _alternatives(
    run: xr.DataTree, summary: xr.Dataset, ax: Axes, alone: str | None
) -> Iterator[tuple[str, xr.Dataset, dict[str, Any]]]:
    """The label, the part of ``summary`` and the line style of each alternative; ``alone`` labels a single run."""
    dimensions = compared_dimensions(run)
    style = styles(ax)
    for values in product(*(summary[dimension].values.tolist() for dimension in dimensions)):
        at = dict(zip(dimensions, values, strict=True))
        yield _name(at, alone), summary.sel(at), next(style)


def _name(at: dict[str, Any], alone: str | None) -> str:
    name = ", ".join(f"β = {value}" if dimension == "beta" else str(value) for dimension, value in at.items())
    return literal(name or alone or "")
