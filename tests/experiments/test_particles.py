"""Particles against exact posteriors, and the designs that they choose."""

import itertools
from contextlib import nullcontext
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import stats
from scipy.special import softmax

import bayes_gbs as gbs
from tests.finite.test_search import told
from tests.jobs import carried

NOISE = 0.5
#: Each run of the model's Python, which happens only while JAX compiles.
TRACES = []


def line(x):
    TRACES.append(None)
    level, slope = numpyro.sample("level", dist.Normal()), numpyro.sample("slope", dist.Normal())
    numpyro.sample("y", dist.Normal(numpyro.deterministic("height", level + slope * x), NOISE))


@cache
def lined():
    return gbs.from_numpyro(line, dist.Uniform(-2, 2), seed=0)


def exactly(history):
    """The mean and the covariance of the line's posterior."""
    x, y = np.reshape(history, (-1, 2)).T
    features = np.column_stack([np.ones_like(x), x])
    covariance = np.linalg.inv(np.eye(2) + features.T @ features / NOISE**2)
    return covariance @ features.T @ y / NOISE**2, covariance


def assert_near(table, mean, sd, slack=0.1):
    """Within ``slack`` posterior SDs."""
    assert (np.abs(table["mean"] - mean) < slack * sd).all() and (np.abs(table["sd"] - sd) < slack * sd).all()


@pytest.mark.slow
def test_a_line_is_learned_exactly_at_the_ends_of_its_space_and_nothing_compiles_again():
    rng, search = np.random.default_rng(0), gbs.Search(lined(), precision={"slope": 0.04}, seed=0)
    traces = []
    while (x := search.ask()) is not None:
        search.tell(x, rng.normal(0.7 - 1.2 * x, NOISE))
        traces.append(len(TRACES))
    mean, covariance = exactly(search.history)
    assert traces[-1] == traces[1] and search.result.reason == "confident" and 36 <= len(traces) <= 44
    assert_near(search.summary(), mean, np.diag(covariance) ** 0.5)
    assert np.mean([abs(x) for x, _ in search.history]) > 1.9


@pytest.mark.versions
def test_information_is_the_gaussians():
    history, designs = [(1.0, 0.3), (1.5, 1.0)], np.linspace(-2, 2, 5)
    features, covariance = np.column_stack([np.ones(5), designs]), exactly(history)[1]
    exact = np.log1p(((features @ covariance) * features).sum(axis=1) / NOISE**2) / 2
    np.testing.assert_allclose(told(lined(), history).belief.information_at(designs), exact, rtol=0.25)


@pytest.mark.parametrize("history", [[(1e4, 3.0)], [(1.0, 30.0)]], ids=["sharp", "far out"])
def test_tempering_takes_in_one_overwhelming_answer(history):
    search, (mean, covariance) = told(lined(), history), exactly(history)
    # An answer twenty SDs from its forecast is also a misfit.
    with pytest.warns(RuntimeWarning, match="stray further") if history[0][1] == 30 else nullcontext():
        assert_near(search.summary(), mean, np.diag(covariance) ** 0.5)


def test_a_search_that_could_never_stop_says_so():
    with pytest.raises(ValueError, match="would never stop"):
        gbs.Search(lined()).run(lambda x: 0.0)
    with pytest.raises(ValueError, match="cannot show a confidence"):
        gbs.Search(carried(), confidence=0.99999)


@pytest.mark.versions
def test_a_deterministic_target_is_claimed_as_quadrature_says():
    history, ability = [(0.0, 1), (0.5, 1), (1.0, 0), (0.25, 1)], np.linspace(-6, 6, 4001)
    chances = [stats.logistic.cdf((2 * y - 1) * (ability - x)) for x, y in history]
    weights = stats.norm.pdf(ability) * np.prod(chances, axis=0)
    search = told(carried(), history)
    assert search.result.probability == pytest.approx(weights @ (ability > 0.3) / weights.sum(), abs=0.03)
    assert str(search.result).startswith("passes = True (") and search.posterior[True] == pytest.approx(
        search.result.probability
    )
    assert abs(gbs.Search(carried(), seed=0).ask() - 0.3) < 0.75


@pytest.mark.slow
def test_a_target_passes_over_the_nuisance_and_cost_counts():
    def model(design):
        wanted, other = numpyro.sample("wanted", dist.Normal()), numpyro.sample("other", dist.Normal(0, 5))
        numpyro.sample(
            "y", dist.Normal(other if design == "other" else wanted, 0.5 if design == "dear" else 0.6)
        )

    designs, cost = ["other", "cheap", "dear"], {"other": 1, "cheap": 1, "dear": 3}
    assert gbs.Search(gbs.from_numpyro(model, designs, cost=cost)).ask() == "other"
    search = gbs.Search(gbs.from_numpyro(model, designs, target=["wanted"], cost=cost), budget=6, seed=0)
    np.testing.assert_allclose(search.belief.information, np.log1p([0, 1 / 0.36, 4]) / 2, atol=0.15)
    search.run(lambda design: 0.2)
    assert {design for design, _ in search.history} == {"cheap"}


@pytest.mark.slow
def test_constrained_sites_and_several_answers_are_conjugate():
    def model(design):
        rate, shares = (
            numpyro.sample("rate", dist.Gamma(2, 1)),
            numpyro.sample("shares", dist.Dirichlet(jnp.ones(3))),
        )
        numpyro.sample("clicks", dist.Poisson(rate * design["hours"]))
        numpyro.sample("kinds", dist.Multinomial(6, shares))

    space = {"hours": dist.Uniform(0.5, 4), "shift": dist.DiscreteUniform(1, 3)}
    search = gbs.Search(gbs.from_numpyro(model, space, observed=["clicks", "kinds"]), budget=8, seed=0)
    search.run(lambda design: {"clicks": 9, "kinds": [5, 1, 0]})
    hours = [design["hours"] for design, _ in search.history]
    rate, shares = stats.gamma(2 + 72, scale=1 / (1 + sum(hours))), stats.dirichlet([41, 9, 1])
    assert_near(search.summary(), np.r_[rate.mean(), shares.mean()], np.r_[rate.std(), shares.var() ** 0.5])
    assert np.mean(hours) > 3
    for answer, message in [
        (3, "a mapping"),
        ((-1, [6, 0, 0]), "outside the support"),
        ((0.5, [6, 0, 0]), "whole"),
        ((1, [6, 0]), "shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            search.tell({"hours": 1, "shift": 1}, answer)
    assert len(search.history) == 8


@pytest.mark.slow
def test_a_hierarchy_reaches_into_its_funnel():
    def model(group):
        mean, spread = numpyro.sample("mean", dist.Normal(0, 5)), numpyro.sample("spread", dist.HalfNormal(2))
        with numpyro.plate("groups", 8):
            effects = numpyro.sample("effects", dist.Normal(mean, spread))
        numpyro.sample("y", dist.Normal(effects[group]))

    groups, y, spreads = (
        np.arange(24) % 8,
        np.random.default_rng(0).normal(1, 1.05, 24),
        np.arange(0.002, 6, 0.004),
    )
    covariances = (25 + own**2 * (groups == groups[:, None]) + np.eye(24) for own in spreads)
    weights = softmax([stats.multivariate_normal(cov=own).logpdf(y) for own in covariances] - spreads**2 / 8)
    search = told(gbs.from_numpyro(model, range(8)), zip(groups, y, strict=True))
    row, ends = search.summary().loc["spread"], spreads[np.searchsorted(weights.cumsum(), [0.05, 0.95])]
    assert_near(row, weights @ spreads, np.sqrt(weights @ (spreads - weights @ spreads) ** 2))
    np.testing.assert_allclose(row[["low", "high"]], ends, rtol=0.3)
    with pytest.raises(ValueError, match="past the end"):
        search.tell(8, 0.0)


@pytest.mark.slow
def test_discrete_sites_move_as_enumeration_says():
    def model(pool):
        infected = numpyro.sample("infected", dist.Bernoulli(0.1).expand([16]).to_event(1))
        numpyro.sample("positive", dist.Bernoulli(jnp.where((infected * pool).sum() > 0, 0.95, 0.05)))

    problem = gbs.from_numpyro(model, dist.Bernoulli(0.3).expand([16]).to_event(1))
    search, truth = gbs.Search(problem, confidence=None, budget=10, seed=0), np.isin(range(16), [2, 3, 11])
    search.run(lambda pool: pool @ truth > 0)
    every = np.array(list(itertools.product([0, 1], repeat=16)))
    pools, answers = map(np.array, zip(*search.history, strict=True))
    weights = softmax(
        np.log(1 / 9) * every.sum(axis=1) + np.log(19) * ((every @ pools.T > 0) == answers).sum(axis=1)
    )
    np.testing.assert_allclose(search.summary()["mean"], weights @ every, atol=0.05)
    assert search.result.probability == pytest.approx(weights.max(), abs=0.05)
    assert gbs.Search(problem, budget=40, seed=0).run(lambda pool: pool @ truth > 0).best == (tuple(truth),)


@pytest.mark.slow
def test_unbounded_counts_and_modes_that_mirror_each_other():
    def model(x):
        count, sides = (
            numpyro.sample("count", dist.Poisson(30.0)),
            numpyro.sample("sides", dist.Normal().expand([2])),
        )
        numpyro.sample("y", dist.Normal(jnp.stack([count, sides.max(), sides.min()]), x))

    search, counts = (
        told(gbs.from_numpyro(model, [1.0]), [(3.0, [52, 1, -1]), (0.3, [50.2, 1, -1])] * 5),
        np.arange(100),
    )
    weights = softmax(
        stats.poisson(30).logpmf(counts)
        + 5 * (stats.norm(52, 3).logpdf(counts) + stats.norm(50.2, 0.3).logpdf(counts))
    )
    assert search.marginal("count")[50] == pytest.approx(weights[50], abs=0.01)
    assert search.marginal("sides[0]").loc[0:].sum() == pytest.approx(0.5, abs=0.05)


@pytest.mark.slow
def test_earlier_subjects_are_the_prior_and_the_particles_move_beyond_them():
    rng = np.random.default_rng(0)
    earlier = {"level": np.r_[rng.normal(-2, 0.3, 150), rng.normal(2, 0.3, 150)]}
    search = gbs.Search(gbs.from_numpyro(line, [0.0, 1.0], draws=earlier))
    assert search.marginal("level").loc[-1:1].sum() < 0.02
    search = told(search.problem, [(0.0, 2.1)] * 400)
    assert_near(search.summary().loc["level"], 2.1, NOISE / 20, 0.12)
    again = gbs.Search(gbs.from_numpyro(line, [0.0], draws=search.draws(), particles=2000))
    assert_near(again.summary(), search.summary()["mean"], search.summary()["sd"], 0.15)


@pytest.mark.slow
def test_collapsed_particles_say_so_and_are_never_precise():
    def model(x):
        numpyro.sample("y", dist.Uniform((level := numpyro.sample("level", dist.Normal())) - x, level + x))

    problem = gbs.from_numpyro(model, [1.0])
    assert_near(told(problem, [(0.01, 0.5)]).summary(), 0.5, 0.01 / 3**0.5, 0.15)
    lost = told(problem, [(1.0, 0.0), (1.0, 5.0)]).result
    assert lost.reason == "no_fit" and "None of the 4,000 particles" in str(lost)
    few = told(gbs.from_numpyro(model, [1.0], particles=20), [(1.0, 0.5)], precision={"level": 10})
    assert few.result.reason == "running"
    with pytest.warns(RuntimeWarning, match="20 particles have collapsed"):
        few.summary()


@pytest.mark.slow
def test_particles_that_cannot_follow_say_so():
    def model(x):
        w = numpyro.sample("w", dist.Normal().expand([12]))
        numpyro.sample("y", dist.Normal(jnp.sin(30 * w), x))

    with pytest.warns(RuntimeWarning, match="collapsed"):
        told(gbs.from_numpyro(model, [0.001], particles=400), [(0.001, np.zeros(12))]).summary()


@pytest.mark.versions
def test_the_users_precision_is_left_alone():
    assert told(lined(), [(1.0, 0.5)]).belief.values["level"].dtype == np.float64
    assert not jax.config.jax_enable_x64
