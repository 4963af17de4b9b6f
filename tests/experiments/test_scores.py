"""What designs are worth, against exact values, and the designs that are chosen by it."""

from functools import cache

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import stats

import bayes_gbs as gbs
from benchmarks import scores as references
from tests.experiments.test_estimates import ITEMS, gridded
from tests.finite.test_search import told
from tests.jobs import carried

SDS = np.array([1e-6, 0.001, 0.1, 1.0])


def instrument(sd):
    both = numpyro.sample("both", dist.Normal().expand([2]))
    numpyro.deterministic("wanted", both[0])
    numpyro.sample("y", dist.Normal(both, sd).to_event(1))


@cache
def instruments():
    return gbs.from_numpyro(instrument, list(SDS), target="wanted")


def wrong_sign(decision, sites):
    return np.where(decision == "up", -1, 1) * sites["wanted"] / 2


def assert_nats(scores, exact):
    assert references.within_limit(np.asarray(scores), np.asarray(exact)) < 1


@pytest.mark.optimised
@pytest.mark.slow
def test_a_sharper_instrument_is_worth_more_and_is_taken():
    search = gbs.Search(instruments(), seed=0)
    found, exact = search.belief.worth_at(SDS), np.log1p(SDS**-2) / 2
    np.testing.assert_allclose(found["worth"], exact, atol=0.1)
    assert search.ask() == 1e-6 and 0 < 0.7 * found["se"].sum() < 0.1


@pytest.mark.slow
def test_more_effort_gives_a_smaller_error():
    belief = gbs.Search(carried()).belief
    found = belief.worth_at(ITEMS[1:5])
    assert (found["worth"] == belief.information_at(ITEMS[1:5])).all()
    assert 0 < belief.worth_at(ITEMS[1:5], effort=6)["se"].sum() < 0.7 * found["se"].sum()


@pytest.mark.optimised
@pytest.mark.slow
def test_variance_and_loss_are_the_gaussians():
    belief = gbs.Search(instruments()).belief
    np.testing.assert_allclose(belief.worth_at(SDS, goal="variance")["worth"], 1 / (1 + SDS**2), rtol=0.06)
    found = belief.worth_at(SDS, goal=wrong_sign, decisions=["up", "down"])["worth"]
    np.testing.assert_allclose(found, (2 * np.pi * (1 + SDS**2)) ** -0.5, rtol=0.12)
    assert gbs.Search(instruments(), goal="variance", seed=0).ask() == 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(10, 10, None), (7, 3, 5)])
def test_linear_gaussians_of_many_unknowns(shape):
    scores, _, exact = references.linear_gaussian_case(*shape, np.random.default_rng(0), quick=True)
    assert exact.max() > 15
    assert_nats(scores, exact)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "counts",
        "fringes",
        "a discrete target, under a sharp nuisance",
        "a band, beside a sharp nuisance",
        "one of 16 and a sharp reading, without a target",
        "uniform noise, beside a sharp nuisance",
    ],
)
def test_other_answers_and_targets(name):
    model, options, designs, exact = references.OTHERS[name]()
    scores = gbs.Search(gbs.from_numpyro(model, designs, **options)).belief.information
    assert_nats(scores, [exact(design) for design in designs])


@pytest.mark.slow
@pytest.mark.optimised
@pytest.mark.parametrize("name", ["a censored answer", "one of 200, beside a sharp nuisance"])
def test_answers_and_targets_that_need_more_particles(name):
    model, options, designs, exact = references.OTHERS[name]()
    scores = gbs.Search(gbs.from_numpyro(model, designs, **options)).belief.information_at(designs)
    assert_nats(scores, [exact(design) for design in designs])


@pytest.mark.optimised
@pytest.mark.slow
def test_sharp_answers_with_heavy_tails_score_as_gaussians_of_the_same_fisher_information():
    model, _, designs, exact = references.OTHERS["Cauchy prior and noise"]()
    scores = gbs.Search(gbs.from_numpyro(model, designs)).belief.information_at(designs)
    # The entropy of a standard Cauchy is log 4π, and its Fisher information a half.
    excess = np.log(4 * np.pi) - stats.norm(0, 2**0.5).entropy()
    np.testing.assert_allclose(scores, [exact(own) + excess * (own < 0.1) for own in designs], atol=0.2)


@pytest.mark.slow
def test_a_curve_as_the_target_is_worth_as_much_as_its_parameters():
    def model(sd):
        both = numpyro.sample("both", dist.Normal().expand([2]))
        numpyro.deterministic("curve", both[0] * jnp.exp(both[1] * jnp.linspace(0, 0.5, 6)))
        numpyro.sample("y", dist.Normal(both, sd).to_event(1))

    scores = gbs.Search(gbs.from_numpyro(model, SDS, target="curve")).belief.information
    assert_nats(scores, np.log1p(SDS**-2))


@pytest.mark.slow
def test_a_design_of_many_coordinates_is_nearly_the_optimum():
    def cubic(xs):
        weights = numpyro.sample("w", dist.Normal().expand([4]).to_event(1))
        numpyro.sample("y", dist.Normal(xs[:, None] ** jnp.arange(4) @ weights, 0.01).to_event(1))

    xs = gbs.Search(gbs.from_numpyro(cubic, dist.Uniform(-1, 1).expand([12]).to_event(1)), seed=0).ask()
    features = np.asarray(xs)[:, None] ** np.arange(4)
    assert np.linalg.slogdet(np.eye(4) + features.T @ features / 0.01**2)[1] / 2 > 20.6


def fringes(time):
    frequency = numpyro.sample("frequency", dist.Uniform())
    numpyro.sample("shot", dist.Bernoulli(jnp.cos(frequency * time / 2) ** 2))


@pytest.mark.slow
def test_no_design_is_finer_than_the_particles_can_follow():
    search, rng = (
        gbs.Search(gbs.from_numpyro(fringes, dist.Uniform(0, 1e6)), budget=40, seed=0),
        np.random.default_rng(0),
    )
    assert search.ask() < 100
    assert search.run(lambda time: rng.random() < np.cos(0.37 * time / 2) ** 2).best[0] == pytest.approx(
        0.37, abs=1e-3
    )


def pass_or_fail(decision, sites):
    return np.where(sites["ability"] > 0.5, 1.0 * (decision == "fail"), 3.0 * (decision == "pass"))


@pytest.mark.versions
def test_every_goal_is_exact_on_a_grid_and_chooses_its_best(tmp_path):
    history, ability = [(0.0, 1), (1.0, 1)], np.array(gridded().hypotheses)
    search = told(gridded(), history, goal=pass_or_fail, decisions=["pass", "fail"])
    designs, weights = np.r_[ITEMS, 0.123], search.posterior.to_numpy()
    right = stats.logistic.cdf(ability - designs[:, None])
    joint = np.array([right, 1 - right]) * weights
    chances, losses = (
        joint.sum(axis=2),
        np.array([pass_or_fail(own, {"ability": ability}) for own in ("pass", "fail")]),
    )
    information = stats.entropy(chances) - stats.bernoulli(right).entropy() @ weights
    variance = ((joint @ ability) ** 2 / chances).sum(axis=0) - (weights @ ability) ** 2
    loss = (losses @ weights).min() - (joint @ losses.T).min(axis=2).sum(axis=0)
    np.testing.assert_allclose(search.belief.information_at(designs), information, atol=1e-12)
    np.testing.assert_allclose(
        search.belief.worth_at(designs, goal="variance")["worth"], variance, atol=1e-12
    )
    found = search.belief.worth_at(designs, goal=pass_or_fail, decisions=["pass", "fail"])
    np.testing.assert_allclose(found, np.column_stack([loss, 0 * loss]), atol=1e-3)
    np.testing.assert_allclose(search.expected_loss()[["pass", "fail"]], losses @ weights)
    by_variance = told(gridded(), history, goal="variance")
    assert search.ask() == ITEMS[loss[:-1].argmax()] and by_variance.ask() == ITEMS[variance[:-1].argmax()]

    by_variance.save(tmp_path / "variance.json"), search.save(tmp_path / "loss.json")
    assert gbs.load(tmp_path / "variance.json", problem=gridded()).policy == by_variance.policy
    with pytest.raises(ValueError, match="goal= with its decisions="):
        gbs.load(tmp_path / "loss.json", problem=gridded())
    again = gbs.load(tmp_path / "loss.json", problem=gridded(), goal=pass_or_fail, decisions=["pass", "fail"])
    assert again.ask_batch(2) == search.ask_batch(2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "entropy"}, "goal must be"),
        ({"goal": pass_or_fail}, "needs decisions="),
        ({"decisions": [1, 2]}, "decisions need a goal"),
        ({"goal": "variance", "policy": "random"}, "give only one"),
        ({"goal": lambda decision, sites: sites["skill"], "decisions": [1, 2]}, "each of ability, passes"),
        ({"goal": lambda decision, sites: 1 if sites["ability"] > 0 else 0, "decisions": [1, 2]}, "np.where"),
        ({"goal": lambda decision, sites: sites["ability"] + np.nan, "decisions": [1, 2]}, "make it finite"),
    ],
)
def test_bad_goals(options, message):
    with pytest.raises(ValueError, match=message):
        gbs.Search(gridded(), **options)


def test_goals_need_a_model_and_expected_loss_a_loss():
    with pytest.raises(ValueError, match="from_numpyro"):
        gbs.Search(gbs.families.thresholds(4), goal="variance")
    with pytest.raises(ValueError, match="has no loss"):
        gbs.Search(gridded()).expected_loss()
