"""`plots.bisection`."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import bayes_gbs as gbs
from bayes_gbs import plots
from tests.bisection.histories import told


def drawn(search, **options):
    """The axes of the posterior and of the runs, and the points of each labelled set of runs."""
    ax = plots.bisection(search, ax=Figure(layout="constrained").subplots(), **options)
    ax.figure.savefig(io.BytesIO(), format="svg")
    (above,) = ax.child_axes
    return ax, above, {line.get_label(): line.get_xydata().tolist() for line in above.lines}


def test_it_shows_the_posterior_and_every_run():
    search = told(
        gbs.Bisection(["a", "$b$", "c", "d"]), [("$b$", False), ("c", True), ("d", None), ("c", True)]
    )
    ax, above, points = drawn(search, labels={"c": "$x^$"})
    np.testing.assert_allclose(ax.patches[0].get_data().values, [0, *search.posterior])
    assert (points["passed"], points["failed"]) == ([[1, 1]], [[2, 2], [2, 3]])
    assert above.get_title("left").startswith(r"\$x^\$")
    assert "untestable" in [text.get_text() for text in above.get_legend().get_texts()]


def test_a_stall_is_drawn_at_the_edge():
    runs = [(commit, 10 + 5 * commit + run / 100) for run, commit in enumerate([0, 1] * 6)]
    _, above, points = drawn(told(gbs.Bisection(range(2), outcome="number"), [*runs, (0, 1e4)]))
    assert points["run"] == [list(run) for run in runs]
    assert len(points["off the scale"]) == 1 and above.get_ylim()[1] < 30


@pytest.mark.parametrize("outcome", ["failure", "number"])
def test_a_long_history_before_any_run(outcome):
    ax, _, _ = drawn(gbs.Bisection(range(2001), outcome=outcome))
    assert len(values := ax.patches[0].get_data().values) <= 400 and values.sum() == pytest.approx(0.8)


def test_another_job_is_refused():
    with pytest.raises(ValueError, match="must be a Bisection"):
        plots.bisection(gbs.Search(gbs.families.thresholds(4)))
