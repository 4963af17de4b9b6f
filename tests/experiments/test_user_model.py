"""Problems from a user's NumPyro model."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayes_gbs as gbs
from tests.finite.test_search import told

GRID = {
    "threshold": np.linspace(-2, 0, 11),
    "slope": np.linspace(0.5, 8, 4),
    "lapse": np.linspace(0, 0.04, 3),
}


def psychometric(x):
    threshold = numpyro.sample("threshold", dist.Uniform(-2, 0))
    slope = numpyro.sample("slope", dist.Uniform(0.5, 8))
    lapse = numpyro.sample("lapse", dist.Uniform(0, 0.04))
    numpyro.sample(
        "seen", dist.Bernoulli(1 - lapse - (0.98 - lapse) * jnp.exp(-(10 ** (slope * (x - threshold)))))
    )


def coin(flips):
    bias = numpyro.sample("bias", dist.Beta(2, 3))
    numpyro.sample("heads", dist.Binomial(3, bias**flips))


def graded(difficulty):
    ability = numpyro.sample("ability", dist.Normal())
    numpyro.deterministic("passes", ability > 0.3)
    numpyro.sample("right", dist.Bernoulli(logits=ability - difficulty))


def test_posterior_and_choices_are_those_of_quest_plus():
    """Its rule asks for the least expected entropy of all the parameters."""
    stimuli = GRID["threshold"]
    x, threshold, slope, lapse = np.meshgrid(stimuli, *GRID.values(), indexing="ij")
    seen = (1 - lapse - (0.98 - lapse) * np.exp(-(10 ** (slope * (x - threshold))))).reshape(len(stimuli), -1)
    chances, exact = np.array([1 - seen, seen]), np.full(seen.shape[1], 1 / seen.shape[1])
    joint, aimed = (
        told(gbs.from_numpyro(psychometric, stimuli, grid=GRID, target=target), [])
        for target in (None, "threshold")
    )
    for answer in (1, 1, 0, 1, 0, 0, 1, 1, 1, 0):
        best = ((chances @ exact) * stats.entropy(chances * exact, axis=2)).sum(axis=0).argmin()
        assert (x := joint.ask()) == stimuli[best]
        exact = exact * chances[answer, best] / (exact @ chances[answer, best])
        joint.tell(x, answer), aimed.tell(x, bool(answer))
    np.testing.assert_allclose(joint.posterior, exact, atol=1e-12)
    exact = exact.reshape(threshold.shape[1:])
    np.testing.assert_allclose(aimed.posterior, exact.sum(axis=(1, 2)), atol=1e-12)
    np.testing.assert_allclose(aimed.marginal("slope"), exact.sum(axis=(0, 2)), atol=1e-12)
    assert joint.problem.hypotheses[0] == (-2, 0.5, 0) and aimed.problem.hypotheses == tuple(stimuli)


@pytest.mark.slow
def test_aiming_passes_over_a_question_about_the_nuisance():
    def model(design):
        cause = numpyro.sample("cause", dist.Bernoulli(0.5))
        mood = numpyro.sample("mood", dist.Categorical(jnp.ones(4) / 4))
        chances = (
            jnp.eye(4)[mood] if design == "mood" else jnp.array([[0.8, 0.2, 0, 0], [0.2, 0.8, 0, 0]])[cause]
        )
        numpyro.sample("answer", dist.Categorical(chances))

    assert gbs.Search(gbs.from_numpyro(model, ["mood", "cause"])).ask() == "mood"
    search = gbs.Search(problem := gbs.from_numpyro(model, ["mood", "cause"], target="cause"))
    assert search.run(lambda design: 1) == gbs.Result((1,), pytest.approx(64 / 65), 3, "confident")
    assert told(problem, [("cause", 3)]).result.reason == "no_fit"
    error = gbs.simulate(problem, steps=1, trials=2000, seed=0)["posterior"]["error"]
    assert float(error[..., 1].mean()) == pytest.approx(0.2, abs=0.03)
    with pytest.raises(ValueError, match="0, 1, 2, 3"):
        search.tell("cause", 4)


@pytest.mark.parametrize(
    "options",
    [
        {"grid": {"bias": np.geomspace(0.01, 0.999, 400)}},
        {"draws": 4000, "seed": 0},
        {"draws": {"bias": stats.beta(2, 3).ppf(np.arange(0.5, 500) / 500)}},
    ],
)
@pytest.mark.slow
def test_grids_and_draws_approach_the_conjugate_posterior(options):
    posterior = told(gbs.from_numpyro(coin, [1, 2], **options), [(1, 3), (1, 2)]).posterior
    assert posterior.index @ posterior == pytest.approx(7 / 11, abs=0.01)


@pytest.mark.slow
def test_vectors_as_latents_and_designs():
    def model(x):
        w = numpyro.sample("w", dist.Normal().expand([2]).to_event(1))
        numpyro.sample("y", dist.Bernoulli(logits=w @ x))

    search = told(
        gbs.from_numpyro(model, np.eye(2), draws={"w[0]": [2.0, -2], "w[1]": [0.0, 0]}), [((1, 0), 1)]
    )
    assert search.result.best == ((2, 0),) and search.result.probability == pytest.approx(
        1 / (1 + np.exp(-2))
    )
    assert search.marginal("w")[[(2.0, 0.0)]].item() == pytest.approx(search.result.probability)


@pytest.mark.slow
def test_supports_that_depend_on_another_site_or_on_the_design():
    def model(n):
        top = numpyro.sample("top", dist.DiscreteUniform(1, 3))
        numpyro.sample("y", dist.Binomial(n, numpyro.sample("pick", dist.DiscreteUniform(0, top)) / 4))

    search = told(gbs.from_numpyro(model, [1, 5], target="top"), [])
    np.testing.assert_allclose(search.posterior, 1 / 3)
    assert told(search.problem, [(5, 5)]).result.reason != "no_fit"
    with pytest.raises(ValueError, match="outside the support"):
        search.tell(1, 5)


@pytest.mark.slow
def test_values_of_the_target_that_nothing_separates_are_tied():
    def model(x):
        level, slip = (
            numpyro.sample("level", dist.DiscreteUniform(-1, 1)),
            numpyro.sample("slip", dist.Bernoulli(0.3)),
        )
        numpyro.sample("y", dist.Bernoulli(0.1 + 0.7 * level**2 + 0.1 * slip))

    assert gbs.Search(gbs.from_numpyro(model, [0], target="level")).run(lambda x: 1).best == (-1, 1)


def nested(x):
    centre = numpyro.sample("centre", dist.Normal(3.0 * numpyro.sample("on", dist.Bernoulli(0.5))))
    numpyro.sample("y", dist.Bernoulli(logits=centre - x))


def branching(x):
    numpyro.sample("y", dist.Bernoulli(0.9 if numpyro.sample("on", dist.Bernoulli(0.5)) else 0.1))


def shifting(x):
    numpyro.sample("y", dist.Bernoulli(0.2 + 0.5 * numpyro.sample("on", dist.Bernoulli(x / 3))))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (coin, {"grid": {"bais": [0.5]}}, "'bais' is no latent site"),
        (coin, {"grid": {"bias": [2.0, 3.0]}}, "positive somewhere"),
        (coin, {"grid": {"bias": [0.5, 0.5]}}, "distinct"),
        (coin, {"draws": 9, "observed": "tails"}, "observed must be"),
        (coin, {"draws": 9, "observed": "bias"}, "'heads' depends on the design"),
        (psychometric, {"grid": dict.fromkeys(GRID, np.arange(1000))}, "past the limit"),
        (nested, {"draws": {"centre": np.arange(5.0)}}, "joint draws"),
        (branching, {}, "jnp.where"),
        (shifting, {}, "depends on the design"),
        (coin, {"draws": 9, "particles": 100}, "keep particles"),
        (coin, {"draws": {"bias": np.ones((3, 2))}}, r"of shape \(\)"),
        (coin, {"prior": {"bais": dist.Beta(1, 1)}}, "'bais' is no latent site"),
        (coin, {"target": "heads"}, "'heads' is no latent site"),
        (coin, {"cost": [1]}, "a number for each listed design"),
        (coin, {"cost": [1, 0]}, "each cost"),
        (coin, {"repeat": "no"}, "True or False"),
        (coin, {"particles": 10**7}, "from 4 to 1,000,000"),
    ],
)
def test_bad_models(model, options, message):
    with pytest.raises(ValueError, match=message):
        gbs.from_numpyro(model, [1, 2], **options)
