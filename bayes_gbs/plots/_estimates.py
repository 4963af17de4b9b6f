"""Plots of the estimates of a NumPyro model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayes_gbs import diagnostics
from bayes_gbs._core.loop import Loop, checked_loop
from bayes_gbs._core.parametric import parametric
from bayes_gbs._core.sample import USUAL_PROB
from bayes_gbs._support.checks import within
from bayes_gbs._support.plotting import BLUE, GREY, VERMILION, axes, legend, literal
from bayes_gbs._support.text import listing, quoted
from bayes_gbs.diagnostics._search import answered, estimates_by_step
from bayes_gbs.plots._simulation import _alternatives

_MOST_PANELS, _COLUMNS = 12, 3


def marginals(
    search: Loop[Any], sites: str | Sequence[str] | None = None, *, ax: Any = None, truth: Any = None
) -> list[Axes]:
    """Each marginal after each answer: its mean, in its 50% and 90% intervals.

    There is a panel for each element of ``sites``, by default the first twelve of all, and ``ax`` may give axes for
    them. ``truth`` maps any sites to values to mark.
    """
    sample = parametric("plots.marginals", checked_loop("search", search).belief).sample
    columns = (
        sample.select()[:_MOST_PANELS]
        if sites is None
        else sample.select([sites] if isinstance(sites, str) else sites)
    )
    path = estimates_by_step(search, [column.name for column in columns], (0.5, USUAL_PROB))
    true = {
        column.name: value
        for site, values in (truth or {}).items()
        for column, value in zip(sample.select([site]), np.ravel(values), strict=True)
    }
    panels = _panels(ax, len(columns))
    for place, (panel, column) in enumerate(zip(panels, columns, strict=True)):
        axes(panel, "answers", literal(column.name))
        (mean, _, *inner), (_, _, *outer) = path[:, :, place].transpose(1, 2, 0)
        for (low, high), alpha, label in ((outer, 0.2, "90%"), (inner, 0.4, "50%")):
            panel.fill_between(range(len(path)), low, high, color=BLUE, alpha=alpha, lw=0, label=label)
        panel.plot(mean, color=BLUE, label="mean")
        if column.name in true:
            panel.axhline(true[column.name], color=VERMILION, linestyle="--", label="truth")
    legend(panels[0])
    return panels


def curve(
    search: Loop[Any],
    site: str | None = None,
    *,
    along: str | int | None = None,
    at: Any = None,
    prob: float = USUAL_PROB,
    ax: Axes | None = None,
) -> Axes:
    """The fitted curve in its band, with the answers: the mean of the answer, or another ``site``, against the design.

    A design of several numbers is varied ``along`` one key or place, and the rest stay as in the design ``at``, by
    default the last that was answered. Only answers at such designs are drawn, larger where several coincide.
    For a model with a state, the curve is that of the next step, and no answers are drawn.
    """
    from bayes_gbs._experiments import curves

    belief: Any = parametric("plots.curve", checked_loop("search", search).belief)
    found = curves.curve(belief, answered(search), site, along, at)
    prob = within("prob", prob, 0, 1, "()")
    ax = axes(ax, literal(found.along), literal(found.site), counts=found.x.dtype.kind != "f")
    low, high = np.quantile(found.heights, [(1 - prob) / 2, (1 + prob) / 2], axis=1)
    ax.fill_between(found.x, low, high, color=BLUE, alpha=0.25, lw=0, label=f"{prob:.0%} band")
    ax.plot(found.x, found.heights.mean(axis=1), color=BLUE, label="posterior mean")
    if len(found.data):
        points, counts = np.unique(found.data, axis=0, return_counts=True)
        ax.scatter(
            points[:, 0],
            points[:, 1],
            s=16 * counts**0.7,
            color=VERMILION,
            alpha=0.7,
            lw=0,
            label="answers",
            zorder=3,
        )
    return legend(ax)


def joint(search: Loop[Any], x: str, y: str, *, ax: Axes | None = None, bins: int = 20) -> Axes:
    """The joint marginal of two sites or elements."""
    belief = parametric("plots.joint", checked_loop("search", search).belief)
    if len(belief.sample.select([x, y])) != 2 or x == y:
        raise ValueError(
            f"x and y must be two different numbers among {listing(list(belief.sample.columns))}"
        )
    table = belief.sample.marginal([x, y], bins).unstack(fill_value=0)
    ax = axes(ax, literal(x), literal(y), counts=False)
    mesh = ax.pcolormesh(
        table.index.astype(float),
        table.columns.astype(float),
        table.to_numpy().T,
        cmap="Blues",
        shading="nearest",
    )
    ax.figure.colorbar(mesh, ax=ax, label="posterior probability")
    return ax


def recovery(
    run: xr.DataTree, site: str, what: str = "error", *, ax: Axes | None = None, prob: float = USUAL_PROB
) -> Axes:
    """One element's "error" by step beside the posterior SD, or its "bias" or "coverage" ± 2 standard errors."""
    summary = diagnostics.recovery(run, prob=prob)
    for name, given, allowed in (
        ("site", site, summary["site"].values.tolist()),
        ("what", what, ["error", "bias", "coverage"]),
    ):
        if given not in allowed:
            raise ValueError(f"{name} must be one of {listing(allowed)}, not {quoted(given)}")
    label = {"error": "RMS error", "bias": "bias", "coverage": f"coverage of the {prob:.0%} interval"}[what]
    ax = axes(ax, "answers", f"{label} of {literal(site)}")
    for name, part, style in _alternatives(run, summary.sel(site=site), ax, what):
        ax.plot(part["step"], part[what], label=name, **style)
        if what == "error":
            ax.plot(part["step"], part["sd"], ":", color=style["color"])
        else:
            margin = 2 * part[f"{what}_mcse"]
            ax.fill_between(
                part["step"], part[what] - margin, part[what] + margin, color=style["color"], alpha=0.2, lw=0
            )
    if what == "error":
        ax.plot([], [], ":", color=GREY, label="posterior SD")
        ax.set_ylim(bottom=0)
    else:
        ax.axhline(prob if what == "coverage" else 0, color=GREY, lw=0.8)
    return legend(ax)


def _panels(ax: Any, count: int) -> list[Axes]:
    if ax is not None:
        if np.size(ax) != count:
            raise ValueError(
                f"ax must hold {count} axes, one for each element, not {np.size(ax)}; name fewer sites"
            )
        return list(np.ravel(ax))
    from matplotlib import pyplot

    columns = 2 if count == 4 else min(count, _COLUMNS)
    rows = -(-count // columns)
    figure = pyplot.figure(figsize=(max(3.6 * columns, 6), 0.6 + 2.6 * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
