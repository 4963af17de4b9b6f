"""Plots of a problem's geometry, coloured by the weighted vote W."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from bayes_gbs._core.loop import Loop
from bayes_gbs._finite.graph import neighbor_graph
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.search import Search
from bayes_gbs._finite.state import State
from bayes_gbs._simulation.worlds import finite_state
from bayes_gbs._support.plotting import DIVERGING, GREY, axes, legend, literal

MAX_NODES = 5000
_PIXELS, _NUMBERED = 500, 10


def neighbors(subject: Problem | Loop[Any], *, ax: Axes | None = None) -> Axes:
    """The neighbor graph, with each cell coloured by W under a search's posterior, or a problem's prior.

    The edges along which W changes sign, among which modified SGBS draws, are black.
    """
    import networkx as nx

    state = _searching(subject)[1]
    graph = neighbor_graph(state.problem)
    if len(graph) > MAX_NODES:
        raise ValueError(f"the graph has {len(graph):,} cells, and a plot shows {MAX_NODES:,} at most")
    layout = (
        nx.kamada_kawai_layout(graph)
        if len(graph) <= 400 and nx.is_connected(graph)
        else nx.spring_layout(graph, seed=0)
    )
    votes = state.vote
    vote = {node: votes[state.index(node)] for node in graph}
    ax = axes(ax, "layout (no unit)", "layout (no unit)", counts=False)
    crossing = [vote[one] * vote[other] < 0 for one, other in graph.edges]
    segments = [(layout[one], layout[other]) for one, other in graph.edges]
    colours, widths = np.where(crossing, "black", "#BBBBBB").tolist(), np.where(crossing, 1.8, 0.8).tolist()
    ax.add_collection(LineCollection(segments, colors=colours, linewidths=widths, zorder=1))
    size = float(np.clip(6000 / len(graph), 8, 160))
    places = np.array([layout[node] for node in graph]).T
    dots = ax.scatter(
        places[0],
        places[1],
        s=size,
        c=list(vote.values()),
        cmap=DIVERGING,
        vmin=-1,
        vmax=1,
        edgecolors=GREY,
        linewidths=0.5,
    )
    for node in graph if len(graph) <= 30 else ():
        ax.annotate(literal(node, 16), layout[node], (7, 7), textcoords="offset points", fontsize="small")
    ax.set(xticks=[], yticks=[])
    ax.figure.colorbar(dots, ax=ax, label="weighted vote W")
    return ax


def arrangement(subject: Problem | Loop[Any], *, ax: Axes | None = None) -> Axes:
    """The cells of planar halfspaces or boxes, coloured by W, with a search's queries, the first ten numbered."""
    search, state = _searching(subject)
    problem = state.problem
    if problem.classify is None or problem.points is None or problem.points.shape[1] != 2:
        raise ValueError(
            "arrangement draws halfspaces or boxes in the plane; for a loaded search, pass load the problem"
        )
    told = [(state.index(query), answer) for query, answer in search.history if answer is not None]
    shown = np.vstack(
        [np.quantile(problem.points, [0.1, 0.9], axis=0), problem.points[[query for query, _ in told]]]
    )
    margin = np.ptp(shown, axis=0).max() / 5 or 1
    low, high = shown.min(axis=0) - margin, shown.max(axis=0) + margin
    low, high = np.clip([low, high], *problem.domain)
    x, y = np.linspace(low, high, _PIXELS).T
    signs = np.array(
        [
            np.packbits(plus := problem.classify(np.column_stack([x, np.full(_PIXELS, row)])), axis=0)
            for row in y
        ]
    )
    vote = np.array([2 * state.posterior @ np.unpackbits(row, axis=0, count=len(plus)) - 1 for row in signs])
    border = np.zeros(vote.shape, bool)
    border[1:] |= (signs[1:] != signs[:-1]).any(axis=1)
    border[:, 1:] |= (signs[..., 1:] != signs[..., :-1]).any(axis=1)

    ax = axes(ax, "$x_1$", "$x_2$", counts=False)
    frame: Any = {"extent": (low[0], high[0], low[1], high[1]), "origin": "lower", "aspect": "auto"}
    image = ax.imshow(vote, cmap=DIVERGING, vmin=-1, vmax=1, alpha=0.45, **frame)
    ax.imshow(border[..., None] * [0, 0, 0, 0.55], **frame)
    for sign, marker, face in ((1, "^", "white"), (-1, "v", "black")):
        if queries := [query for query, answer in told if answer == sign]:
            ax.scatter(
                problem.points[queries, 0],
                problem.points[queries, 1],
                s=45,
                c=face,
                marker=marker,
                edgecolors="black",
                label=f"answered {sign:+d}",
                zorder=3,
            )
    for turn, query in enumerate(list(dict(told))[:_NUMBERED], 1):
        ax.annotate(str(turn), problem.points[query], (5, 5), textcoords="offset points", fontsize="small")
    ax.figure.colorbar(image, ax=ax, label="weighted vote W")
    return legend(ax)


def _searching(subject: Problem | Loop[Any]) -> tuple[Loop[Any], State]:
    search = subject if isinstance(subject, Loop) else Search(subject, seed=0)
    if (state := finite_state(search.belief)) is None:
        raise ValueError(
            f"this plot shows the cells of a Problem, which a {type(subject).__name__} does not have"
        )
    return search, state
