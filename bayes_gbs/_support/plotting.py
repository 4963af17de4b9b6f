"""What every plot shares."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayes_gbs._support.text import printable

#: Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
)
GREY = "#666666"
#: For W, from -1 to +1; safe for the same readers.
DIVERGING = "PuOr"


def axes(ax: Axes | None, xlabel: str, ylabel: str, *, counts: bool = True) -> Axes:
    """``ax`` or new axes, labelled. With ``counts`` the horizontal ticks are whole numbers."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    if counts:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def styles(ax: Axes) -> Iterator[dict[str, Any]]:
    """Colours and dashes for curves, going on from those that the axes already show."""
    used = sum(line.get_gid() == "curve" for line in ax.lines)
    every = [
        {"color": colour, "linestyle": dash, "gid": "curve"}
        for dash in ("-", "--", ":")
        for colour in COLOURS
    ]
    return cycle(every[used % len(every) :] + every[: used % len(every)])


def literal(name: object, width: int = 40) -> str:
    """A user's text as matplotlib shows it unchanged: never as mathematics, and never dropped from a legend."""
    text = printable(name)
    text = text if len(text) <= width else text[: width - 1] + "…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def legend(ax: Axes) -> Axes:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(framealpha=0.85, edgecolor="none", fontsize="small")
    return ax
