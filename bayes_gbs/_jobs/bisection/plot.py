"""A bisection along its history."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from bayes_gbs._jobs.bisection.bisection import Bisection
from bayes_gbs._jobs.bisection.findings import not_reproduced
from bayes_gbs._jobs.bisection.numbers import NumberBelief
from bayes_gbs._support.plotting import BLUE, GREY, ORANGE, VERMILION, axes, literal
from bayes_gbs._support.text import percent, quoted

#: A longer history is drawn in this many bars, each with the sum of its commits.
_MOST_BARS = 400
_SHARE = 0.3


def bisection(search: Bisection, *, labels: Mapping[Any, str] | None = None, ax: Axes | None = None) -> Axes:
    """The probability that each commit is the culprit, with every run in a panel above.

    Commits go from old to new, with each branch in one piece after its parents. Passes and failures rise in the order
    in which they were run, so that a burst shows as a band across commits. Numbers stand at their values, beside the
    two levels. Earlier evidence is hollow.

    Parameters
    ----------
    labels
        The text to show for a commit, in place of its name.
    """
    if not isinstance(search, Bisection):
        raise ValueError(f"search must be a Bisection, not {quoted(search)}")
    if labels is not None and not hasattr(labels, "get"):
        raise ValueError(f"labels must map each commit to its text, not {quoted(labels)}")
    belief = search.belief
    names = search.belief.queries

    def name(place: float, _: Any = None) -> str:
        commit = names[int(place)] if 0 <= place < len(names) else ""
        return literal(commit if labels is None else labels.get(commit, commit), 14)

    width = -(-len(names) // _MOST_BARS)
    xlabel = "commits, oldest first" if width == 1 else f"commits, oldest first, {width:,} to a bar"
    ax = axes(ax, xlabel, "P(culprit)")
    starts = np.arange(0, len(names), width)
    mass = np.add.reduceat(belief.changepoint.culprit, starts)
    ax.stairs(mass, np.append(starts, len(names)) - 0.5, fill=True, color=BLUE, linewidth=1, edgecolor=BLUE)
    if belief.closed:
        closed = sorted(belief.closed)
        ax.plot(closed, np.zeros(len(closed)), "^", color=ORANGE, clip_on=False, label="untestable")
    margin = 0.5 + 0.02 * len(names)
    # The posterior keeps to the bottom of the axes, so that both panels fit wherever one would.
    ticks = np.asarray(MaxNLocator(2).tick_values(0, max(mass.max(), 0.01)))
    ax.set(xlim=(-margin, len(names) - 1 + margin), ylim=(0, ticks[-1] / _SHARE), yticks=ticks)
    ax.spines["left"].set_bounds(0, ticks[-1])
    ax.yaxis.label.set_y(_SHARE / 2)
    ax.xaxis.set(major_locator=MaxNLocator(6, integer=True), major_formatter=FuncFormatter(name))
    ax.tick_params(axis="x", labelsize="small")
    ax.yaxis.set_major_formatter(PercentFormatter(1))

    above = ax.inset_axes((0, _SHARE + 0.07, 1, 0.93 - _SHARE), sharex=ax)
    above.spines[["top", "right"]].set_visible(False)
    above.tick_params(labelbottom=False)
    (_numbers if search.outcome == "number" else _outcomes)(above, search)
    leader = int(belief.changepoint.culprit.argmax())
    result = search.result
    if result.none_of_these > (result.probability or 0):
        sought = {"up": "rise", "down": "fall", "either": "change"}[search.direction]
        title = (
            "not reproduced" if not_reproduced(belief) else f"no {sought}: {percent(result.none_of_these)}"
        )
    else:
        first = belief.index(result.best[0])
        others = len(result.best) - 1
        more = f" or {others:,} more" if others else ""
        title = f"{name(first)}{more}: {percent(result.probability or 0)}"
        above.axvline(leader - 0.5, color=GREY, linewidth=0.8, linestyle=":", zorder=0)
    above.set_title(title, loc="left")
    handles = above.get_legend_handles_labels()[0] + ax.get_legend_handles_labels()[0]
    if handles:
        place: dict[str, Any] = {
            "loc": "lower right",
            "bbox_to_anchor": (1, 1),
            "borderaxespad": 0,
            "columnspacing": 0.8,
        }
        above.legend(
            handles=handles, ncols=len(handles), frameon=False, fontsize="small", handletextpad=0.2, **place
        )
    return ax


def _outcomes(ax: Axes, search: Bisection) -> None:
    """Draw the passes and failures in the order of their runs. Earlier runs take the numbers up to 0."""
    runs, n_earlier = search.belief.runs, len(search.initial.runs)
    order = np.arange(len(runs)) + 1 - n_earlier
    for failed, label, marker, colour in (False, "passed", "o", GREY), (True, "failed", "X", VERMILION):
        _scatter(
            ax, search, order, np.array([run.answer == failed for run in runs], bool), marker, colour, label
        )
    ax.set_ylabel("run")
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def _numbers(ax: Axes, search: Bisection) -> None:
    """Draw the numbers and the two levels. A stall that would flatten everything else is drawn at the edge."""
    values = np.array([run.answer for run in search.belief.runs], float)
    ax.set_ylabel("number")
    assert isinstance(search.belief, NumberBelief)
    levels, medians = search.levels(), search.belief.medians
    shown = values
    if not np.isnan(medians["before"]):
        low, high = np.quantile(values, [0.15, 0.85])
        low, high = (
            min(low, medians["before"], medians["after"]),
            max(high, medians["before"], medians["after"]),
        )
        shown = values.clip(2 * low - high, 2 * high - low) if high > low else values
        size = len(search.belief.queries)
        leader = int(search.belief.changepoint.culprit.argmax())
        for side, ends in ("before", [-0.5, leader - 0.5]), ("after", [leader - 0.5, size - 0.5]):
            ax.plot(ends, [medians[side]] * 2, color=BLUE, label="level, 90%" if side == "before" else None)
            ax.fill_between(ends, levels[side].low, levels[side].high, color=BLUE, alpha=0.2, linewidth=0)
    _scatter(ax, search, shown, shown == values, "o", GREY, "run")
    _scatter(ax, search, shown, shown != values, "D", VERMILION, "off the scale")


def _scatter(
    ax: Axes, search: Bisection, heights: np.ndarray, picked: np.ndarray, marker: str, colour: str, label: str
) -> None:
    places = np.array([run.commit for run in search.belief.runs], int)
    earlier = np.arange(len(places)) < len(search.initial.runs)
    style: dict[str, Any] = {"marker": marker, "color": colour, "linestyle": "none", "markersize": 4.5}
    for shown, face in (picked & ~earlier, colour), (picked & earlier, "none"):
        if shown.any():
            ax.plot(
                places[shown], heights[shown], markerfacecolor=face, markeredgewidth=0.6, label=label, **style
            )
            label = "_"
