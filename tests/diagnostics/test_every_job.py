"""Every diagnostic and plot, on every job."""

import warnings

import numpy as np
import numpyro.distributions as dist
import pytest
from matplotlib import pyplot

import bayes_gbs as gbs
from bayes_gbs import diagnostics, plots
from tests.diagnostics.test_diagnostics import drawn
from tests.jobs import COINS, JOBS, POOL, SIGNS, UNCLAIMING, UNLISTED, begun, every_job


def retold(name, history):
    loop = JOBS[name]()
    for told in history:
        loop.tell(*told)
    return loop


@every_job
def test_a_trajectory_is_the_belief_after_each_answer(name):
    loop = begun(name)
    path = diagnostics.trajectory(loop)
    for step in range(len(loop.history) + 1):
        belief = retold(name, loop.history[:step]).belief
        assert path["entropy"][step] == pytest.approx(belief.entropy / np.log(2))
        if name not in UNLISTED:
            np.testing.assert_allclose(path["posterior"][step], belief.posterior)
    drawn(plots.entropy, loop)
    for plot in (plots.posterior, plots.odds):
        if name in UNLISTED:
            with pytest.raises(ValueError, match="no list of hypotheses"):
                plot(loop)
        else:
            drawn(plot, loop)


@every_job
def test_leave_one_out_is_refitting(name):
    loop = begun(name, 5)
    table = diagnostics.leave_one_out(loop)
    for place, (query, answer) in enumerate(loop.history):
        # Equal answers share one score, and random draws depend on the order of the others.
        out = loop.history.index((query, answer)) if name == "volume" else place
        others = retold(name, loop.history[:out] + loop.history[out + 1 :])
        chance = np.exp(others.belief.log_predictive(others.belief.index(query), answer))
        assert np.exp(table["elpd"][place]) == pytest.approx(
            chance, abs=0.1 if name in ("learner", "classes", "particles") else 1e-9
        )
    assert table["probability_wrong"].dropna().between(0, 1).all()
    drawn(plots.leave_one_out, loop)


@every_job
def test_a_predictive_check_carries_the_answers(name):
    check = diagnostics.predictive_check(loop := begun(name, 5), draws=200, seed=0)
    observed, fresh = check["observed_data"]["answers"], check["posterior_predictive"]["answers"]
    assert observed.shape == (len(loop.history),) and fresh.shape == (1, 200, len(loop.history))
    draws = ["chain", "draw"]
    within = (fresh.min(draws) <= observed) & (observed <= fresh.max(draws))
    assert (within if name == "numbers" else (fresh == observed).any(draws)).mean() >= 0.8
    assert 0 < check.attrs["p_value"] <= 1
    drawn(plots.predictive_check, loop)


@every_job
def test_prior_sensitivity_favours_the_prior_that_foresaw_the_answers(name):
    loop = begun(name, 5)
    if name == "particles":
        ability = loop.summary().loc["ability"]
        table = diagnostics.prior_sensitivity(
            loop, {"own": None, "wise": {"ability": dist.Normal(ability["mean"], 0.3)}}
        )
        assert table["log_evidence"]["wise"] > table["log_evidence"]["own"]
        assert table["original"]["own"] == pytest.approx(loop.result.probability)
        return
    if name in UNLISTED:
        with pytest.raises(ValueError, match="no list of hypotheses"):
            plots.prior_sensitivity(loop, {"flat": None})
        return
    posterior, start = loop.belief.posterior, loop.initial.posterior
    priors = {"same": np.ones(len(start)) if name == "selection" else start, "wise": posterior}
    table = diagnostics.prior_sensitivity(loop, priors)
    assert table["log_evidence"]["wise"] > table["log_evidence"]["same"]
    if name not in UNCLAIMING:
        # Under another prior an evaluation has only its chances of being the best, with no margin.
        claimed = posterior.max() if name == "evaluation" else loop.result.probability
        assert table["original"]["same"] == pytest.approx(claimed)
    drawn(plots.prior_sensitivity, loop, priors)


def test_a_prior_by_importance_weights_is_the_prior_itself():
    weights, loop = np.arange(1, 19), begun("reweighted", 4)
    direct = gbs.Loop(type(COINS)(weights / weights.sum()))
    for told in loop.history:
        direct.tell(*told)
    np.testing.assert_allclose(loop.belief.posterior, direct.belief.posterior)
    assert loop.belief.predictive(0) == pytest.approx(direct.belief.predictive(0))


def test_the_checks_find_a_wrong_run_and_a_flipped_label():
    bisection = retold("bisection", [(5, False), (6, True)] * 6 + [(2, True)])
    assert diagnostics.leave_one_out(bisection)["probability_wrong"].idxmax() == 12
    labels = (POOL[:, 0] > 0).astype(int)
    labels[slip := int(np.abs(POOL[:, 0]).argsort()[-5])] ^= 1
    table = diagnostics.leave_one_out(retold("learner", enumerate(labels)))
    assert table["elpd"].idxmin() == slip and table["probability_wrong"].isna().all()


def test_the_check_of_any_belief_notices_answers_that_its_model_does_not_give():
    rng, honest = np.random.default_rng(0), begun("own", 0)
    oracle = COINS.oracle(("a", "heavy"), rng)
    queries = [COINS.queries[query] for query in rng.integers(len(COINS.queries), size=60)]
    honest = retold("own", [(query, oracle(query)) for query in queries])
    wild = retold("own", [(query, str(rng.choice(["left", "level", "right"]))) for query in queries])
    p_honest, p_wild = (
        diagnostics.predictive_check(loop, seed=0).attrs["p_value"] for loop in (honest, wild)
    )
    assert p_wild < 0.01 and p_honest > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bisection", "selection", "learner", "volume", "own", "ngbs"])
def test_the_summaries_of_a_run(name):
    run = gbs.simulate(JOBS[name](), steps=3, trials=12, seed=0)
    for plot in (plots.error_decay, plots.log_C, plots.stops):
        drawn(plot, run)
    if name in UNCLAIMING:
        with pytest.raises(ValueError, match="claim no probability"):
            plots.calibration(run)
    else:
        assert diagnostics.calibration(run)["count"].sum() == 12 and drawn(plots.calibration, run)
        with pytest.raises(ValueError, match="true chance of every answer"):
            plots.supermartingale(run)
        with pytest.raises(ValueError, match="cells of a Problem"):
            plots.neighbors(JOBS[name]())
    with pytest.raises(ValueError, match="pass simulate"):
        diagnostics.calibration(JOBS[name]())


def test_calibration_keeps_the_alternatives_of_a_comparison_apart():
    study = diagnostics.compare(SIGNS, noises=[0.15, 0.01], policies=["sgbs"], steps=8, trials=600, seed=0)
    for claims in (study, diagnostics.stops(study)):
        table = diagnostics.calibration(claims)
        assert table.index.names == ["policy", "beta", "bin"]
        gap = (table["claimed"] - table["right"]) * table["count"] / 600
        assert abs(gap["sgbs"][0.15].sum()) < 0.05 and gap["sgbs"][0.01].sum() > 0.1
    alone = diagnostics.calibration(study.sel(policy="sgbs", beta=0.01))
    assert alone.equals(diagnostics.calibration(study).loc[("sgbs", 0.01)].rename_axis(None))
    stops = diagnostics.stops(study)
    assert diagnostics.calibration(stops.to_dataframe()).equals(diagnostics.calibration(stops))
    labels = [text.get_text() for text in drawn(plots.calibration, study).get_legend().texts]
    assert labels == ["sgbs, β = 0.15", "sgbs, β = 0.01"]


@pytest.mark.versions
@pytest.mark.slow
def test_arviz_takes_what_to_arviz_gives():
    run, check = (
        gbs.simulate(SIGNS, steps=2, trials=200, seed=0),
        diagnostics.predictive_check(begun("signs"), seed=0),
    )
    with warnings.catch_warnings(action="ignore"):  # ArviZ warns of its own future, and of a single chain.
        data = diagnostics.to_arviz(diagnostics.to_arviz(run))
        import arviz as az

        table = az.summary(data, var_names=["error"], kind="stats", round_to="none")
        az.plot_trace(data, var_names=["log_C"])
        assert "queries" in az.summary(diagnostics.to_arviz(diagnostics.stops(run))).index
        (getattr(az, "plot_ppc", None) or az.plot_ppc_dist)(replicas := diagnostics.to_arviz(check))
    assert replicas["predictions"]["conflicts"].equals(check["posterior_predictive"]["conflicts"])
    pyplot.close("all")
    np.testing.assert_allclose(table["mean"].astype(float), run["posterior"]["error"].mean(["chain", "draw"]))
    with pytest.raises(ValueError, match="no draws"):
        diagnostics.to_arviz(diagnostics.decay(run))
