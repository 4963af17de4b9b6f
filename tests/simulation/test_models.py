"""Comparing the priors of a user's model, on a grid and on particles."""

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayes_gbs as gbs
from bayes_gbs import diagnostics, plots
from tests.diagnostics.test_diagnostics import drawn
from tests.experiments.test_estimates import gridded
from tests.experiments.test_particles import exactly, lined
from tests.finite.test_search import told


@pytest.mark.slow
def test_a_truth_by_site_on_a_grid_is_the_same_as_its_weights():
    priors, size = (
        {"own": dist.Normal(), "right": dist.Normal(1, 0.3)},
        {"steps": 6, "trials": 200, "seed": 0},
    )
    by_site = gbs.compare_priors(gridded(), priors, truth={"ability": dist.Normal(1, 0.3)}, **size)
    by_weight = gbs.compare_priors(
        gridded(), priors, truth=stats.norm(1, 0.3).pdf(gridded().hypotheses), **size
    )
    assert by_site["posterior"].equals(by_weight["posterior"])
    assert diagnostics.decay(by_site)["log_C"].sel(step=6).diff("p0") < 0
    truths = by_site["estimates"]["truth"].sel(site="ability")
    assert not np.isin(truths, gridded().hypotheses).any() and abs(truths.mean() - 1) < 0.1
    fixed = gbs.simulate(gridded(), steps=1, trials=3, truth={"ability": 0.77}, seed=0)
    assert (fixed["sample_stats"]["truth"] == 24).all() and gridded().hypotheses[24] == pytest.approx(0.8)


def test_between_a_grids_points_the_nearest_is_right_unless_there_is_a_tolerance():
    weights, grid = gridded().prior, np.array(gridded().hypotheses)
    options = {
        "steps": 0,
        "trials": 1,
        "truth": {"ability": 0.27},
        "oracle": lambda truth, rng: bool,
        "seed": 0,
    }
    for tolerance, near, error in [(None, np.isclose(grid, 0.2), 1), (0.3, np.abs(grid - 0.27) < 0.3, 0)]:
        found = gbs.simulate(gridded(), tolerance=tolerance, **options)["posterior"]
        assert found["log_C"].item() == pytest.approx(np.log(weights @ ~near / (weights @ near)))
        assert found["error"].item() == error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "slack"), [(0.5, 0.15), (-1.0, 2.0)], ids=["near", "beyond every particle"]
)
def test_the_odds_against_a_tolerance_are_the_gaussians(truth, slack):
    history = [(-2.0, -1.0), (2.0, 1.4)]
    (_, mean), covariance = exactly(history)
    near = np.diff(stats.norm(mean, covariance[1, 1] ** 0.5).cdf([truth - 0.2, truth + 0.2])).item()
    run = gbs.simulate(
        told(lined(), history), steps=0, trials=1, truth={"slope": truth}, tolerance={"slope": 0.2}
    )
    assert run["posterior"]["log_C"].item() == pytest.approx(np.log(1 / near - 1), abs=slack)
    assert run["posterior"]["error"].item() == (abs(truth - mean) > 0.2)


@pytest.mark.slow
def test_priors_on_particles_differ_in_their_queries_to_a_precision(tmp_path):
    priors = {"own": None, "narrow": {"slope": dist.Normal(0, 0.15)}}
    # The truths suit both priors, since answers that strain one would hold its stop back.
    truth, precision = priors["narrow"], {"slope": 0.12}
    run = gbs.compare_priors(lined(), priors, truth=truth, steps=7, trials=4, precision=precision, seed=0)
    diagnostics.save(run, tmp_path / "run.nc")
    table = diagnostics.comparison(run := diagnostics.read(tmp_path / "run.nc"))
    # Each answer at an end of the space adds 16 to the slope's precision, which must reach 69.
    assert table["queries"].tolist() == [5, 2] and (table["confident"] == 1).all()
    assert run["estimates"]["tolerance"].sel(site="slope", p0="own") == 0.24
    assert "precise enough" in drawn(plots.comparison, run).get_xlabel()
    for plot in (plots.log_C, plots.error_decay, plots.stops):
        drawn(plot, run)


def test_a_tolerance_and_a_precision_need_a_model():
    for option in ({"tolerance": 0.1}, {"precision": {"hypothesis": 1}}):
        with pytest.raises(ValueError, match="from_numpyro"):
            gbs.simulate(gbs.families.thresholds(4), steps=1, trials=1, **option)
    with pytest.raises(ValueError, match="tolerance of 'ability'"):
        gbs.simulate(gridded(), steps=1, trials=1, tolerance=-1)


@pytest.mark.slow
def test_a_precision_on_a_grid_sets_the_tolerance_too():
    run = gbs.compare_priors(
        gridded(), {"own": dist.Normal()}, steps=14, trials=60, precision={"ability": 0.5}, seed=0
    )
    row = diagnostics.comparison(run).iloc[0]
    assert row["error"] < 0.15 and 8 < row["queries"] <= 14
