"""Redraw the manual's pictures from its own examples: ``python docs/pictures/draw.py [NAME...]``.

Two are not drawn here. ``error_decay.png`` is what the README's first command writes, and ``page.png`` is a screenshot.
"""

import re
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import bayes_gbs as gbs
from bayes_gbs import plots

HERE = Path(__file__).resolve().parent
WIDE = (9, 3.3)


def panels(count=2, size=WIDE):
    return plt.subplots(1, count, figsize=size, layout="constrained")[1]


def fit(search, site, truth):
    left, right = panels()
    plots.curve(search, ax=left)
    plots.marginals(search, site, ax=[right], truth={site: truth})
    return left


def arrangement(page):
    left, right = panels(size=(9, 3.8))
    plots.arrangement(page["search"], ax=left)
    return plots.neighbors(page["search"], ax=right)


def kernel(page):
    x, y = np.meshgrid(np.linspace(-2, 3, 60), np.linspace(-1.5, 2, 45))
    points, model = np.column_stack([x.ravel(), y.ravel()]), page["bayes"]
    maps = {
        "probability of the second class": (model.predict_proba(points, flips=False)[:, 1], "RdBu"),
        "its posterior standard deviation": (model.draws(points, 1000).probability.std(axis=0), "Greys"),
    }
    for ax, (title, (values, colours)) in zip(panels(), maps.items(), strict=True):
        plt.colorbar(ax.contourf(x, y, values.reshape(x.shape), 10, cmap=colours, alpha=0.7))
        for label, (colour, marker) in enumerate([("#D55E00", "o"), ("#0072B2", "^")]):
            ax.scatter(
                *page["X"][page["y"] == label].T, s=16, c=colour, marker=marker, edgecolors="white", lw=0.4
            )
        ax.set(title=title, xticks=[], yticks=[])
    return ax


def time(page):
    def alive(time):
        return (page["lifetimes"] > time).sum()

    greedy = gbs.Search(page["problem"], policy="information", allow=page["later"], budget=4, seed=0)
    greedy.run(alive)
    ax, times = panels(1, (7, 3.2)), np.linspace(0, 10, 1000)
    ax.plot(times, [alive(time) for time in times], color="grey")
    ax.plot(*np.transpose(page["search"].history), "o", color="#0072B2", ms=9, label="looking ahead")
    ax.plot(*np.transpose(greedy.history), "X", color="#D55E00", ms=8, label="greedy")
    ax.set(xlabel="time", ylabel="animals alive")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax


def simulation(page):
    left, right = panels()
    plots.error_decay(page["run"], ax=left, theory=False)
    return plots.stops(page["run"], ax=right)


def diagnostics(page):
    left, right = panels()
    plots.leave_one_out(page["search"], ax=left)
    return plots.odds(page["search"], ax=right)


def selection(page):
    replay, reports = gbs.ModelSelection(page["frame"], confidence=0.9, seed=0), []
    for example, label in page["selection"].history:
        replay.tell(example, label)
        reports.append(replay.report())
    (left, right), counts = panels(), np.arange(1, len(reports) + 1)
    for name, colour in zip(reports[-1].index, ["#0072B2", "#D55E00", "#009E73", "#CC79A7"], strict=True):
        mean, low, high, close = np.transpose(
            [report.loc[name, ["accuracy", "low", "high", "p_within_margin"]].tolist() for report in reports]
        )
        left.plot(counts, mean, color=colour)
        left.fill_between(counts, low, high, color=colour, alpha=0.12, lw=0)
        right.plot(counts, close, color=colour, label=name)
    left.set(xlabel="labels", ylabel="accuracy, with 90% interval")
    right.set(xlabel="labels", ylabel="probability within a point of the best", ylim=(0, 1))
    right.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    for ax in left, right:
        ax.spines[["top", "right"]].set_visible(False)
    return left


#: Each picture's page, and what draws it from the names that the page's first example leaves.
PICTURES = {
    "observer": ("../README.md", lambda page: fit(page["search"], "threshold", 0.7)),
    "search": ("search.md", lambda page: plots.posterior(page["search"], ax=panels(1, (7, 3.2)))),
    "arrangement": ("papers.md", arrangement),
    "kernel": ("kernel.md", kernel),
    "decay": ("experiments.md", lambda page: fit(page["search"], "half_life", np.log(2) / 0.7)),
    "time": ("time.md", time),
    "simulation": ("simulation.md", simulation),
    "diagnostics": ("posterior.md", diagnostics),
    "bisection": ("bisection.md", lambda page: plots.bisection(page["search"], ax=panels(1, (8, 4)))),
    "selection": ("selection.md", selection),
    "evaluation": ("evaluation.md", lambda page: page["search"].plot()),
}


def redraw(name):
    source, draw = PICTURES[name]
    example = re.search(r"^```python\n(.*?)^```", (HERE.parent / source).read_text("utf-8"), re.S | re.M)[1]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        exec(example, page := {})
        np.ravel(draw(page))[0].figure.savefig("full.png", dpi=100)
        Image.open("full.png").convert("RGB").quantize(128).save(HERE / f"{name}.png", optimize=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        redraw(name)
