"""Priors as NumPyro distributions, on any site, and learned from past searches."""

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayes_gbs as gbs
from tests.experiments.test_estimates import gridded
from tests.experiments.test_particles import NOISE, lined
from tests.experiments.test_user_model import GRID, psychometric
from tests.finite.test_search import told

THRESHOLDS = gbs.families.thresholds(64, noise=0.1)


def normalised(weights):
    return weights / weights.sum()


def test_a_distribution_weighs_numbers_by_value_and_names_by_place():
    places, named = np.arange(64), gbs.read_table(gbs.examples.MINERALS)
    np.testing.assert_allclose(
        THRESHOLDS.replace(prior=dist.Normal(40, 5)).prior, normalised(stats.norm(40, 5).pdf(places))
    )
    np.testing.assert_allclose(
        gbs.families.thresholds(64, prior=dist.Poisson(9.0)).prior, normalised(stats.poisson(9).pmf(places))
    )
    np.testing.assert_allclose(
        named.replace(prior=dist.Categorical(weights := normalised(np.arange(1.0, 41)))).prior, weights
    )
    for law, message in [(dist.Normal(), "no numbers"), (dist.Categorical(np.ones(50) / 50), "more values")]:
        with pytest.raises(ValueError, match=message):
            named.replace(prior=law)


def test_the_sites_of_the_papers_model_take_priors():
    law, history = dist.Beta(2, 8), [(30, 1), (30, -1), (12, -1)]
    by_site = THRESHOLDS.replace(prior={"hypothesis": dist.Normal(20, 9), "noise": law})
    direct = THRESHOLDS.replace(noise=law, prior=stats.norm(20, 9).pdf(range(64)))
    np.testing.assert_allclose(told(by_site, history).posterior, told(direct, history).posterior)


def test_a_site_on_a_grid_takes_a_prior():
    values = np.array(gridded().hypotheses)
    np.testing.assert_allclose(
        gridded().replace(prior=dist.Normal(1, 0.5)).prior, normalised(stats.norm(1, 0.5).pdf(values))
    )
    np.testing.assert_allclose(gridded().replace(prior=values**2).prior, normalised(values**2))


@pytest.mark.slow
def test_a_nuisance_takes_a_prior_at_the_start_or_later():
    options, prior = {"grid": GRID, "target": "threshold"}, {"slope": dist.Gamma(2, 1)}
    at_once = gbs.from_numpyro(psychometric, [-1.0], prior=prior, **options)
    for problem in (at_once, gbs.from_numpyro(psychometric, [-1.0], **options).replace(prior=prior)):
        np.testing.assert_allclose(
            gbs.Search(problem).marginal("slope"), normalised(stats.gamma(2).pdf(GRID["slope"]))
        )
    for prior, message in [
        ({"slope": dist.Normal().expand([2])}, "has shape"),
        ({"slope": dist.Poisson(2.0)}, "discrete"),
    ]:
        with pytest.raises(ValueError, match=message):
            at_once.replace(prior=prior)


def searched(problem, truths, **limits):
    searches = [gbs.Search(problem, seed=seed, **limits) for seed in range(len(truths))]
    for seed, (search, truth) in enumerate(zip(searches, truths, strict=True)):
        search.run(gbs.oracles.noisy(problem, truth, seed=seed))
    return searches


@pytest.mark.parametrize("prior", [None, np.arange(64.0, 0, -1) ** 2], ids=["uniform", "wrong"])
def test_a_learned_prior_predicts_new_truths_nearly_as_well_as_the_true_one(prior):
    world = normalised(stats.norm(45, 4).pdf(range(64)))
    truths = np.random.default_rng(0).choice(64, 30, p=world).tolist()
    learned = gbs.learn_prior(searched(THRESHOLDS.replace(prior=prior), truths, budget=9))
    assert learned.min() > 0 and stats.entropy(world, learned) < 0.25 < 1 < stats.entropy(world, np.ones(64))
    np.testing.assert_allclose(THRESHOLDS.replace(prior=learned).prior, learned)


def test_nothing_is_learned_from_nothing_and_names_lend_nothing_to_their_neighbors():
    np.testing.assert_allclose(gbs.learn_prior([gbs.Search(THRESHOLDS)] * 3), 1 / 64)
    problem = gbs.read_table(gbs.examples.MINERALS, noise=0.01)
    learned = gbs.learn_prior(searched(problem, ["quartz"] * 9 + ["calcite"] * 3, confidence=0.99))
    assert (
        learned["quartz"] == pytest.approx(3 * learned["calcite"], rel=0.2)
        and learned.drop(["quartz", "calcite"]).max() < 0.02
    )
    for searches, message in [
        ([], "no searches"),
        ([gbs.Search(problem), gbs.Search(THRESHOLDS)], "different hypotheses"),
    ]:
        with pytest.raises(ValueError, match=message):
            gbs.learn_prior(searches)


@pytest.mark.slow
def test_particles_learn_the_spread_of_a_population_and_not_of_its_noise():
    rng = np.random.default_rng(0)
    slopes = rng.normal(1.5, 0.3, 40)
    searches = [told(lined(), [(x, rng.normal(slope * x, NOISE)) for x in (-1.0, 1.0)]) for slope in slopes]
    table = gbs.Search(lined().replace(prior=gbs.learn_prior(searches))).summary()
    np.testing.assert_allclose(table.loc["slope", ["mean", "sd"]], [slopes.mean(), slopes.std()], atol=0.13)
    assert table["sd"]["level"] < 0.3
