"""Summaries, comparisons and plots."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import stats

import bayes_gbs as gbs
from bayes_gbs import diagnostics, families, oracles, plots
from tests.finite.test_search import told
from tests.helpers import ZOO

PROBLEM = families.thresholds(32, noise=0.25)
SIZE = {"steps": 30, "trials": 1000, "seed": 0}
PEAK = stats.norm(24, 2).pdf(np.arange(32)) + 1e-6
ONE_SLIP = [(3, -1), (4, 1), (3, -1), (6, -1), (4, 1), (5, 1)]


@pytest.fixture(scope="module")
def run():
    return gbs.simulate(PROBLEM, true_noise=0.1, **SIZE)


@pytest.fixture(scope="module")
def priors():
    return gbs.compare_priors(
        PROBLEM,
        {"uniform": None, "_$informed$": PEAK, "wrong": PEAK[::-1], "again": None},
        truth=PEAK,
        **SIZE,
    )


def test_decay_lies_between_the_floor_and_the_bound(run):
    summary = diagnostics.decay(run, gbs.certify(PROBLEM))
    error, log_C = (run["posterior"][name].values[0] for name in ("error", "log_C"))
    np.testing.assert_allclose(summary["error_mcse"], stats.sem(error))
    np.testing.assert_allclose(summary["mean_C"], np.exp(log_C).mean(axis=0))
    np.testing.assert_allclose(summary["bound"], 31 * 0.9 ** np.arange(31))
    assert (summary["floor"] <= summary["error"] + 3 * summary["error_mcse"]).all() and summary["floor"][
        3
    ] > 0.4
    assert (summary["error"] <= summary["bound"]).all() and summary["fitted_rate"] > summary[
        "theorem4_rate"
    ] == pytest.approx(0.1)
    ordered = np.sort(log_C[:, -1])
    assert float((summary["log_C_upper"] - summary["log_C_lower"])[-1]) == pytest.approx(
        (ordered[900:] - ordered[:100]).min()
    )
    assert diagnostics.decay(run)["bound"].isnull().all()


def test_the_fitted_rate_recovers_a_known_one_within_its_error(run):
    scores = []
    for seed in range(30):
        fake = run.copy(deep=True)
        fake["posterior"]["error"][0] = np.random.default_rng(seed).geometric(0.2, (1000, 1)) > np.arange(31)
        summary = diagnostics.decay(fake)
        scores.append(float((summary["fitted_rate"] - 0.2) / summary["fitted_rate_se"]))
    assert abs(np.mean(scores)) < 0.7 and 0.6 < np.std(scores) < 1.5


def test_a_noiseless_run_is_summarised_without_nan():
    summary = diagnostics.decay(gbs.simulate(families.thresholds(32), **SIZE))
    assert (
        summary["log_C_upper"][-1] == -np.inf
        and not summary[["log_C", "log_C_lower", "mean_C"]].to_dataarray().isnull().any()
    )


@pytest.mark.parametrize(("true_noise", "holds"), [(0.1, True), (0.25, True), (0.251, False), (0.4, False)])
def test_the_supermartingale_check_flags_too_low_a_noise(true_noise, holds):
    assert (
        bool(diagnostics.supermartingale(gbs.simulate(PROBLEM, true_noise=true_noise, **SIZE))["holds"])
        is holds
    )


def test_stops_are_where_a_search_stops(run):
    stops, probability = diagnostics.stops(run, 0.9), run["sample_stats"]["probability"].values[0]
    expected = [next((step for step, p in enumerate(trial) if p >= 0.9 - 1e-6), 30) for trial in probability]
    assert (
        stops["queries"].values[0].tolist() == expected
        and (stops["confident"] == (stops["probability"] >= 0.9 - 1e-6)).all()
    )


def test_calibration_tells_true_claims_from_false_ones(run):
    table = diagnostics.calibration({"probability": [0.7] * 10 + [1.0], "right": [True] * 7 + [False] * 4})
    assert table[["count", "claimed", "right"]].values.ravel() == pytest.approx([10, 0.7, 0.7, 1, 1, 0])

    def covered(run):
        table = diagnostics.calibration(run)
        return ((table["lower"] <= table["claimed"]) & (table["claimed"] <= table["upper"])).mean()

    assert covered(gbs.simulate(PROBLEM, **SIZE)) >= 0.7 and covered(run) < 0.4


def test_priors_meet_the_same_truths_and_noise(priors):
    assert priors["posterior"]["log_C"].dims == ("chain", "draw", "step", "p0")
    truth = priors["sample_stats"]["truth"]
    assert (truth == truth.sel(p0="uniform")).all() and abs(truth.mean() - 24) < 0.3
    alone = gbs.simulate(PROBLEM.replace(prior=PEAK), truth=PEAK, **SIZE)
    assert (alone["posterior"]["log_C"] == priors["posterior"]["log_C"].sel(p0="_$informed$")).all()
    table = diagnostics.comparison(priors)
    assert table["queries_difference"].iloc[1] < -1 < 1 < table["queries_difference"]["wrong"]
    assert table.loc["again", ["queries_difference", "queries_difference_se"]].tolist() == [0, 0]


def test_policies_and_noises_compare_the_same_way():
    study = diagnostics.compare(
        PROBLEM, policies=["modified_sgbs", "random"], noises=[0.25, 0.05], true_noise=0.1, **SIZE
    )
    table = diagnostics.comparison(study)
    assert (
        table.loc[("random", 0.25), "queries_difference"] > 5
        and table.loc[("modified_sgbs", 0.05), "error_difference"] > 0.03
    )
    assert diagnostics.supermartingale(study)["holds"].values.tolist() == [[True, False]] * 2
    assert diagnostics.decay(study, gbs.certify(PROBLEM))["theorem4_rate"].notnull().values.tolist() == [
        [True, False],
        [False, False],
    ]
    with pytest.raises(ValueError, match="the prior 'short' must have length 32"):
        gbs.compare_priors(PROBLEM, {"short": [1, 2]}, **SIZE)


@pytest.mark.versions
def test_netcdf_round_trips(run, priors, tmp_path):
    search, path = told(families.thresholds(8, noise=0.1), ONE_SLIP), tmp_path / "saved.nc"
    for tree in (run, priors, diagnostics.predictive_check(search)):
        diagnostics.save(tree, path)
        assert diagnostics.read(path).equals(tree)
    for summary in (
        diagnostics.decay(priors),
        diagnostics.stops(run),
        diagnostics.supermartingale(run),
        diagnostics.trajectory(search),
    ):
        diagnostics.save(summary, path)
        xr.testing.assert_identical(diagnostics.read(path).to_dataset(), summary)
    for table in (
        diagnostics.comparison(priors),
        diagnostics.leave_one_out(search),
        diagnostics.prior_sensitivity(search, {"flat": None}),
    ):
        diagnostics.save(table, path)
        assert (
            diagnostics.read(path)
            .to_dataset()
            .to_dataframe()
            .select_dtypes("number")
            .equals(table.select_dtypes("number"))
        )
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match="damaged"):
        diagnostics.read(path)


def test_trajectory(write):
    problem, answers = gbs.read_table(write(ZOO)), [("colour", "black"), ("kind", None), ("flies", "yes")]
    path = diagnostics.trajectory(told(problem, answers))
    for step, count in enumerate((0, 1, 3)):
        search = told(problem, answers[:count])
        np.testing.assert_allclose(path["posterior"][step], search.posterior)
        assert path["entropy"][step] == pytest.approx(
            stats.entropy([*search.posterior, search.result.none_of_these], base=2)
        )
        assert path["log_odds"][step] == pytest.approx(np.log(1 / search.result.probability - 1))


def test_leave_one_out_equals_refitting_and_finds_the_slip():
    problem = families.thresholds(8, noise=0.1)
    table = diagnostics.leave_one_out(told(problem, ONE_SLIP))
    for place, (query, answer) in enumerate(ONE_SLIP):
        others = told(problem, ONE_SLIP[:place] + ONE_SLIP[place + 1 :]).posterior
        assert table["elpd"][place] == pytest.approx(
            np.log(others @ np.where(problem.signs[:, query] == answer, 0.9, 0.1))
        )
    assert table["probability_wrong"].idxmax() == table["elpd"].idxmin() == 3
    assert diagnostics.leave_one_out(told(problem.replace(noise=0), ONE_SLIP))[
        "probability_wrong"
    ].tolist() == [0, 0, 0, 1, 0, 0]


def test_the_predictive_check_notices_too_low_a_noise():
    def p_value(noise):
        search = gbs.Search(families.thresholds(8, noise=noise), confidence=None, budget=60, seed=0)
        search.run(oracles.noisy(search.problem, 3, noise=0.25, seed=0))
        check = diagnostics.predictive_check(search, seed=0)
        assert float(check["posterior_predictive"]["conflicts"].mean()) == pytest.approx(60 * noise, rel=0.05)
        return check.attrs["p_value"]

    assert p_value(0.05) < 0.01 and p_value(0.25) > 0.05


def test_prior_sensitivity():
    search = told(families.thresholds(2, noise=0.2), [(1, 1)])
    table = diagnostics.prior_sensitivity(search, {"flat": None, "sceptic": [0.1, 0.9]})
    assert table["best"].tolist() == [(0,), (1,)]
    np.testing.assert_allclose(
        table[["original", "log_evidence"]], [[0.8, np.log(0.5)], [0.08 / 0.26, np.log(0.26)]]
    )


def drawn(plot, *arguments):
    ax = (figure := Figure()).subplots()
    assert plot(*arguments, ax=ax) is ax and ax.get_xlabel() and ax.get_ylabel() and ax.has_data()
    figure.draw_without_rendering()
    return ax


@pytest.mark.versions
def test_plots_of_simulations(run, priors):
    for plot in (plots.error_decay, plots.log_C, plots.stops, plots.supermartingale):
        drawn(plot, run)
        assert [text.get_text() for text in drawn(plot, priors).get_legend().texts][:2] == [
            "uniform",
            r" _\$informed\$",
        ]
    drawn(plots.calibration, run), drawn(plots.comparison, priors)
    curves = {
        line.get_label(): line.get_ydata()
        for line in drawn(plots.error_decay, run, gbs.certify(PROBLEM)).lines
    }
    assert (
        curves["Theorem 4's bound"][0] == 31
        and curves["error"][10] == run["posterior"]["error"][..., 10].mean()
    )


def test_plots_of_a_search():
    rng = np.random.default_rng(0)
    for problem in (
        families.halfspaces(rng.normal(size=(5, 2)), rng.normal(size=5), noise=0.1),
        families.boxes(np.sort(rng.random((4, 2, 2))), noise=0.1),
    ):
        search = gbs.Search(problem, seed=0)
        drawn(plots.arrangement, problem), search.run(oracles.noisy(problem, 1, seed=0))
        assert (
            sum(len(dots.get_offsets()) for dots in drawn(plots.arrangement, search).collections)
            == search.result.n_queries
        )
    for plot in (plots.posterior, plots.entropy, plots.odds, plots.leave_one_out, plots.predictive_check):
        drawn(plot, search)
    drawn(plots.prior_sensitivity, search, {"flat": None, r"$\bad{$": [1, 2, 3, 4]})
    np.testing.assert_allclose(drawn(plots.neighbors, search).collections[1].get_array(), search.state.vote)
    with pytest.raises(ValueError, match="in the plane"):
        plots.arrangement(PROBLEM)
