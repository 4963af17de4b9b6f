"""Models that are easily misread: each gets its right posterior, or is refused."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.contrib.control_flow import cond, scan
from numpyro.infer.reparam import LocScaleReparam
from scipy import stats

import bayes_gbs as gbs
from benchmarks import latent_laws
from tests.experiments.test_particles import assert_near, exactly, line
from tests.finite.test_search import told

GENERATOR = np.random.default_rng(0)


@pytest.mark.versions
@pytest.mark.parametrize(
    "noise",
    [
        lambda: jax.random.normal(numpyro.prng_key()),
        lambda: 1.0 * jax.random.bernoulli(numpyro.prng_key(), 0.01),
        lambda: float(np.random.rand() < 1e-6),  # noqa: NPY002
        lambda: GENERATOR.normal(),
        lambda: random.random(),
    ],
    ids=["key", "rare key", "rare np.random", "generator", "random"],
)
def test_randomness_outside_a_site_is_refused(noise):
    def model(x):
        numpyro.sample("y", dist.Normal(numpyro.sample("slope", dist.Normal()) * x + noise(), 0.1))

    with pytest.raises(ValueError, match="outside its sites"):
        gbs.from_numpyro(model, [1.0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["HurdleLogNormal", "MixtureGeneral, spike and slab", "ProjectedNormal", "Delta"]
)
def test_an_answer_that_tells_nothing_leaves_the_prior(name):
    assert latent_laws.drift(name) < 0.05


def spiked(x):
    law = dist.MixtureGeneral(
        dist.Categorical(jnp.array([0.4, 0.6])),
        [dist.Delta(0.0), dist.Normal()],
        support=dist.constraints.real,
    )
    numpyro.deterministic("none", (effect := numpyro.sample("effect", law)) == 0)
    numpyro.sample("y", dist.Normal(effect, x))


@pytest.mark.slow
@pytest.mark.parametrize("grid", [None, {"effect": np.arange(-100, 101) / 20}])
def test_a_point_mass_is_weighed_by_its_bayes_factor(grid):
    spike, slab = 0.4 * stats.norm(0, 0.5).pdf(0.8), 0.6 * stats.norm(0, 1.25**0.5).pdf(0.8)
    search = told(gbs.from_numpyro(spiked, [1.0], grid=grid, target="none"), [(1.0, 0.8)] * 4)
    assert search.posterior[True] == pytest.approx(spike / (spike + slab), abs=0.02)


class Rectified(dist.Distribution):
    support = dist.constraints.nonnegative

    def sample(self, key, sample_shape=()):
        return jnp.maximum(jax.random.normal(key, sample_shape), 0)

    def log_prob(self, value):
        return jnp.where(value > 0, dist.Normal().log_prob(value), np.log(0.5))


@pytest.mark.parametrize(
    ("law", "grid", "message"),
    [
        (Rectified, None, "point mass at 0"),
        (lambda: dist.LeftCensoredDistribution(dist.Normal(), True), None, "is censored"),
        (lambda: dist.HurdleLogNormal(0.5), {"effect": [0.5, 1.0]}, "its grid would lose"),
    ],
)
@pytest.mark.slow
def test_a_prior_that_would_be_lost_is_refused(law, grid, message):
    def model(x):
        numpyro.sample("y", dist.Normal(numpyro.sample("effect", law()), x))

    with pytest.raises(ValueError, match=message):
        gbs.from_numpyro(model, [1.0], grid=grid)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "truth", "grid"),
    [
        (lambda: dist.VonMises(0.0, 0.01), np.pi, None),
        (lambda: dist.Uniform(0, 2 * np.pi), 0.0, {"phase": np.linspace(0, 2 * np.pi, 300, endpoint=False)}),
    ],
)
def test_an_angle_is_averaged_on_its_circle(law, truth, grid):
    def model(x):
        numpyro.sample("y", dist.Normal(jnp.cos(x - numpyro.sample("phase", law())), 0.1))

    designs = np.arange(4) * 0.8
    search = told(gbs.from_numpyro(model, designs, grid=grid), [(x, np.cos(x - truth)) for x in designs])
    row, sd = search.summary().loc["phase"], 0.1 / np.linalg.norm(np.sin(designs))
    assert np.cos(row["mean"] - truth) > np.cos(0.01) and row["sd"] == pytest.approx(sd, rel=0.08)
    assert row["high"] - row["low"] == pytest.approx(3.29 * sd, rel=0.1)
    run = gbs.simulate(search, steps=0, trials=200, seed=0)
    found = gbs.diagnostics.recovery(run).sel(site="phase", step=0)
    assert found["error"] == pytest.approx(sd, rel=0.2) and found["coverage"] == pytest.approx(0.9, abs=0.07)
    assert grid is None or search.marginal("phase").index.tolist() == grid["phase"].tolist()


def test_a_deterministic_angle_is_averaged_on_its_circle():
    def model(x):
        phase = numpyro.sample("phase", dist.Uniform(-np.pi, np.pi))
        numpyro.deterministic("degrees", jnp.rad2deg(phase))
        numpyro.deterministic("back", jnp.arctan2(jnp.sin(-phase), jnp.cos(phase)))
        numpyro.deterministic("height", 180 * jnp.sin(phase))
        numpyro.sample("y", dist.Normal(jnp.cos(x - phase), 0.1))

    grid, designs = {"phase": np.linspace(-np.pi, np.pi, 360, endpoint=False)}, np.arange(4) * 0.8
    search = told(gbs.from_numpyro(model, designs, grid=grid), [(x, np.cos(x - 3.12)) for x in designs])
    table, sd = search.summary(), 0.1 / np.linalg.norm(np.sin(designs))
    np.testing.assert_allclose(table.loc[["degrees", "back"], "mean"], [np.rad2deg(3.12), -3.12], rtol=1e-3)
    np.testing.assert_allclose(table.loc[["degrees", "back"], "sd"], [np.rad2deg(sd), sd], rtol=0.05)
    assert "height" not in search.belief.sample.circles


def test_draws_of_a_reparameterised_site_are_not_ignored():
    def model(x):
        slope = numpyro.sample("slope", dist.Normal(numpyro.sample("centre", dist.Normal()), 1))
        numpyro.sample("y", dist.Normal(slope * x, 1))

    decentred = numpyro.handlers.reparam(model, {"slope": LocScaleReparam(0)})
    with pytest.raises(ValueError, match="'slope' is deterministic.*'slope_decentered'"):
        gbs.from_numpyro(decentred, [1.0], draws={"centre": np.arange(9.0), "slope": np.arange(9.0)})


@pytest.mark.slow
def test_a_hierarchy_inside_scan_and_cond_is_the_gaussian():
    def model(t):
        start = numpyro.sample("start", dist.Normal())
        last, path = scan(
            lambda last, _: (numpyro.sample("x", dist.Normal(last)),) * 2, start, None, length=2
        )
        branches = [lambda own: numpyro.sample("end", dist.Normal(own))] * 2
        numpyro.sample("y", dist.Normal(jnp.append(path, cond(start > 0, *branches, last))[t], 0.1))

    covariance = np.minimum.outer(*[np.arange(1.0, 5)] * 2)
    gain = covariance[-1] / (4 + 0.01)
    table = told(gbs.from_numpyro(model, [0, 1, 2]), [(2, 3.0)]).summary()
    assert_near(table, 3 * gain, np.diag(covariance - np.outer(gain, covariance[-1])) ** 0.5, 0.12)


@pytest.mark.slow
def test_another_default_generator_changes_nothing():
    with jax.default_prng_impl("rbg"):
        search = gbs.Search(gbs.from_numpyro(lambda x: line(x), dist.Uniform(-2, 2)), budget=2, seed=0)
        search.run(lambda x: 1 + x)
    mean, covariance = exactly(search.history)
    assert_near(search.summary(), mean, np.diag(covariance) ** 0.5)


@pytest.mark.slow
def test_a_rating_that_an_item_lacks_is_refused_on_a_grid_and_still_opens_from_a_file(tmp_path):
    def model(item):
        numpyro.sample(
            "y", dist.OrderedLogistic(numpyro.sample("trait", dist.Normal()), jnp.asarray(item["cuts"]))
        )

    items = [{"cuts": np.array([0.0])}, {"cuts": np.array([-1.5, -0.5, 0.5, 1.5])}]
    search = told(gbs.from_numpyro(model, items, grid={"trait": np.linspace(-4, 4, 21)}), [(items[0], 1)])
    with pytest.raises(ValueError, match="3 lies outside the support"):
        search.tell(items[0], 3)
    search.save(path := tmp_path / "rated.json")
    path.write_text(path.read_text().replace('"answer": 1', '"answer": 3'))
    assert gbs.load(path, problem=search.problem).history[0][1] == 3


@pytest.mark.slow
@pytest.mark.parametrize("mark", [0.05, 0.25])
def test_a_grid_points_mass_goes_to_both_sides_of_a_cut(mark):
    def exam(difficulty):
        numpyro.deterministic("passes", (ability := numpyro.sample("ability", dist.Normal())) > mark)
        numpyro.sample("right", dist.Bernoulli(logits=3 * (ability - difficulty)))

    grid, ability = np.linspace(-4, 4, 17), np.linspace(-6, 6, 24_001)
    problem = gbs.from_numpyro(exam, [0.0], grid={"ability": grid}, target="passes")
    for right, wrong in [(0, 0), (12, 10), (30, 10), (45, 45)]:
        search = told(problem, [(0.0, 1)] * right + [(0.0, 0)] * wrong)
        weights = stats.norm.pdf(ability) * stats.binom.pmf(
            right, right + wrong, stats.logistic.cdf(3 * ability)
        )
        assert search.posterior[True] == pytest.approx(np.average(ability > mark, weights=weights), abs=0.02)
    assert search.marginal("ability").index.tolist() == grid.tolist()
