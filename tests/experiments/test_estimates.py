"""Summaries, draws, doubts, recovery and plots, on grids and particles."""

import re
import warnings
from functools import cache

import numpy as np
import numpyro.distributions as dist
import pytest
from matplotlib.figure import Figure
from scipy import stats

import bayes_gbs as gbs
from bayes_gbs import diagnostics, plots
from bayes_gbs._core.sample import Estimate
from tests.diagnostics.test_diagnostics import drawn
from tests.experiments.test_particles import NOISE, exactly, line, lined
from tests.experiments.test_user_model import graded
from tests.finite.test_search import told

HISTORY = [(-1.0, 0.2), (1.0, 1.1), (0.5, 1.5), (1.0, 0.4)]
ITEMS = np.linspace(-2, 2, 9)


@cache
def gridded(low=-4, high=4, count=41):
    return gbs.from_numpyro(graded, ITEMS, grid={"ability": np.linspace(low, high, count)})


@pytest.mark.parametrize("on_grid", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_summary_draws_and_marginals_are_the_gaussians(on_grid):
    grid = dict.fromkeys(["level", "slope"], np.linspace(-4, 4, 161))
    search = told(gbs.from_numpyro(line, [0.0, 1.0], grid=grid) if on_grid else lined(), HISTORY)
    (mean, covariance), table, data = exactly(HISTORY), search.summary(0.8), search.draws(3000)
    sd = np.diag(covariance) ** 0.5
    assert table.index.tolist() == ["level", "slope"] and table.columns.tolist() == [
        "mean",
        "sd",
        "low",
        "high",
    ]
    np.testing.assert_allclose(
        table.T, [mean, sd, *stats.norm(mean, sd).interval(0.8)], atol=0.002 if on_grid else 0.03
    )
    level, slope = (data["posterior"][name].values[0] for name in table.index)
    x, y = data["constant_data"]["design"].values, data["observed_data"]["y"].values
    assert list(zip(x, y, strict=True)) == HISTORY and data["log_likelihood"]["y"].dims == (
        "chain",
        "draw",
        "answer",
    )
    np.testing.assert_allclose(
        data["log_likelihood"]["y"][0], stats.norm(level[:, None] + np.outer(slope, x), NOISE).logpdf(y)
    )
    np.testing.assert_allclose(np.cov(level, slope), covariance, atol=0.012)
    joint = search.marginal("level", "slope")
    np.testing.assert_allclose(
        np.cov(np.array(joint.index.tolist()).T, aweights=joint, ddof=0), covariance, atol=0.012
    )
    assert (own := search.marginal("slope")).index @ own == pytest.approx(table["mean"]["slope"])
    scores = diagnostics.leave_one_out(search)["elpd"]
    for place, (x, y) in enumerate(HISTORY):
        mean, covariance = exactly(HISTORY[:place] + HISTORY[place + 1 :])
        law = stats.norm(mean @ [1, x], np.sqrt([1, x] @ covariance @ [1, x] + NOISE**2))
        assert scores[place] == pytest.approx(law.logpdf(y), abs=0.15)


@pytest.mark.versions
@pytest.mark.slow
def test_arviz_takes_the_draws_and_the_check_notices_wild_answers():
    rng = np.random.default_rng(0)
    honest, wild = (
        told(lined(), [(x, rng.normal(x, sd)) for x in np.linspace(-2, 2, 30)]) for sd in (NOISE, 3 * NOISE)
    )
    assert (
        diagnostics.predictive_check(wild, seed=0).attrs["p_value"]
        < 0.01
        < diagnostics.predictive_check(honest, seed=0).attrs["p_value"]
    )
    with warnings.catch_warnings(action="ignore"):  # ArviZ warns of its own future.
        data = diagnostics.to_arviz(honest.draws(2000))
        import arviz as az

        loo = az.loo(data)
    elpd = loo["elpd_loo"] if hasattr(loo, "index") else loo.elpd
    assert elpd == pytest.approx(diagnostics.leave_one_out(honest)["elpd"].sum(), abs=0.3)


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (("t", -0.74281, 0.04, -0.81007, -0.67983), "t = -0.74 [-0.81, -0.68]"),
        (("n", 12345.6, 900, 10876.1, 13999.9), "n = 12300 [10900, 14000]"),
        (("a\x1b", -1e-9, 1, -1.64, 1.64), r"a\x1b = 0.0 [-1.6, 1.6]"),
    ],
)
def test_an_estimate_has_the_digits_that_it_knows(estimate, text):
    assert str(Estimate(*estimate)) == text


def test_a_grid_stops_on_precision_and_prints_its_estimate():
    search = gbs.Search(gridded(), precision={"ability": 0.5}, seed=0)
    result = search.run(lambda difficulty: difficulty < 0.4)
    spreads = diagnostics.trajectory(search)["sd"].sel(site="ability").values
    assert result.reason == "confident" and spreads[-1] <= 0.5 < spreads[-2] and not result.notes
    assert all(str(result.estimates[0]) in text for text in (str(result), repr(result), result._repr_html_()))
    for precision, message in [
        ({"skill": 1}, "no site"),
        ({"ability": 0}, "precision of 'ability'"),
        (0.1, "must map"),
    ]:
        with pytest.raises(ValueError, match=message):
            gbs.Search(gridded(), precision=precision)
    with pytest.raises(ValueError, match="from_numpyro"):
        gbs.Search(gbs.families.thresholds(4)).draws()


@pytest.mark.slow
def test_a_narrow_grid_says_what_it_cuts_off_and_where_the_mass_piles():
    problem = gridded(-1, 1, 11)
    assert len(problem.notes) == 1 and re.search("cuts off 2[678]%", problem.notes[0])
    search = told(problem, [(2.0, 1)] * 40, precision={"ability": 0.01}, check_fit=False)
    assert search.result.reason == "running" and "coarser than its posterior" in str(search.result)
    with pytest.warns(RuntimeWarning) as caught:
        search.summary()
    assert sum("upper edge of its grid, 1;" in str(warning.message) for warning in caught) == 1


@pytest.mark.slow
def test_fixed_draws_say_when_they_collapse_and_recovery_shows_it():
    problem = gbs.from_numpyro(graded, ITEMS, draws=12, seed=0)
    assert not gbs.Search(problem).result.notes
    assert "12 fixed draws have collapsed" in str(told(problem, [(2.0, 1)] * 30).result)
    coverage = diagnostics.recovery(gbs.simulate(problem, steps=150, trials=200, seed=0))["coverage"]
    assert coverage.sel(site="ability", step=150) < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["information", lambda belief, rng: int(belief.information.argmax())])
def test_recovery_on_a_grid_tries_truths_between_its_points(policy):
    run = gbs.simulate(gridded(), steps=8, trials=12, policy=policy, seed=0)
    found, own = diagnostics.recovery(run).sel(site="ability"), run["estimates"].sel(site="ability")
    assert not np.isin(own["truth"], gridded().hypotheses).any() and found["sd"][-1] < 0.65 * found["sd"][0]
    misses = own["mean"] - own["truth"]
    np.testing.assert_allclose(found["bias"], misses.mean(("chain", "draw")), atol=1e-6)
    np.testing.assert_allclose(found["error"], (misses**2).mean(("chain", "draw")) ** 0.5, atol=1e-6)


@pytest.mark.slow
def test_recovery_of_particles_compares_priors_and_takes_a_fixed_truth(tmp_path):
    priors = {"own": None, "wrong": {"slope": dist.Normal(3, 0.1)}}
    run = gbs.compare_priors(lined(), priors, steps=3, trials=6, seed=0, policy="random")
    assert not np.isin(
        run["estimates"]["truth"].sel(site="slope"), gbs.Search(lined()).belief.values["slope"]
    ).any()
    diagnostics.save(run, tmp_path / "run.nc")
    found = diagnostics.recovery(diagnostics.read(tmp_path / "run.nc")).sel(site="slope", step=3)
    assert found["coverage"].sel(p0="own") > 0.78 and found["coverage"].sel(p0="wrong") < 0.1
    assert found["bias"].sel(p0="wrong") > 2
    for what in ("error", "bias", "coverage"):
        drawn(plots.recovery, run, "slope", what)
    log_C = diagnostics.decay(run)["log_C"].sel(step=3)
    assert log_C.sel(p0="own") < 3 and log_C.sel(p0="wrong") > 20
    fixed = gbs.simulate(lined(), steps=0, trials=8, truth={"slope": 1.5}, seed=0)["estimates"]["truth"]
    assert (fixed.sel(site="slope") == 1.5).all() and fixed.sel(site="level").std() > 0.3
    with pytest.raises(ValueError, match="no estimates"):
        diagnostics.recovery(gbs.simulate(gbs.families.thresholds(4), steps=1, trials=2))


def test_the_plots_draw_the_posterior():
    search, mean = told(lined(), HISTORY), exactly(HISTORY)[0]
    ax = drawn(plots.curve, search)
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, mean[0] + mean[1] * x, atol=0.06)
    assert len(ax.collections[-1].get_offsets()) == len(HISTORY)
    panels = plots.marginals(search, truth={"slope": 0.3}, ax=Figure().subplots(2))
    assert panels[1].lines[1].get_ydata() == [0.3, 0.3]
    np.testing.assert_allclose([panel.lines[0].get_ydata()[-1] for panel in panels], search.summary()["mean"])
    assert drawn(plots.joint, search, "level", "slope").collections[0].get_array().sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="'y', 'height'"):
        plots.curve(search, "slope")
