"""Whatever a model is made of, its posterior is NumPyro's own."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpyro import handlers
from numpyro.infer.util import log_density
from scipy import stats
from scipy.special import softmax

import bayes_gbs as gbs
from tests.finite.test_search import told

GRID = {"top": np.linspace(0.2, 2, 7), "rate": np.linspace(0.05, 1.85, 10)}
DATA = np.array([0.4, 0.9, 0.1, 0.7, 1.3, 0.6])
PARTS = (
    "factor",
    "scaled prior",
    "scaled data",
    "scaled answer",
    "subsample",
    "masked",
    "improper",
    "support",
)


def made_of(parts, continuous):
    def model(x, subsample_size=2):
        flat = dist.ImproperUniform(dist.constraints.positive, (), ())
        with handlers.scale(scale=1.7 if "scaled prior" in parts else 1.0):
            top = numpyro.sample("top", flat if "improper" in parts else dist.Gamma(3, 3))
        rate = numpyro.sample("rate", dist.Uniform(0, top if "support" in parts else 2.0))
        if "scaled data" in parts:
            with handlers.scale(scale=0.3):
                numpyro.sample("pilot", dist.Poisson(rate), obs=2)
        if "subsample" in parts:
            with numpyro.plate("rows", len(DATA), subsample_size=subsample_size) as rows:
                numpyro.sample("earlier", dist.Normal(rate, 1), obs=jnp.asarray(DATA)[rows])
        if "masked" in parts:
            with handlers.mask(mask=np.array([True, False])):
                numpyro.sample("gappy", dist.Normal(top, 0.5), obs=jnp.array([0.8, np.nan]))
        with handlers.scale(scale=0.5 * x if "scaled answer" in parts else 1.0):
            numpyro.sample(
                "y", dist.Normal(rate * x, top) if continuous else dist.Binomial(2, jnp.exp(-rate * x))
            )
        if "factor" in parts:
            numpyro.factor("penalty", -3 * (top - rate) ** 2)

    return model


def numpyros(model, grid, history):
    """On an even grid. Each answer adds what the whole density gains by it, and so all else counts once."""

    def log_joint(values):
        def without(site):
            return site["name"] == "y"

        prior = log_density(
            handlers.block(handlers.substitute(model, values | {"y": 1}), without), (1, None), {}, {}
        )[0]
        gains = [
            log_density(model, (x, None), {}, values | {"y": jnp.asarray(y)})[0] - prior for x, y in history
        ]
        return jnp.where(prior > -jnp.inf, prior + sum(gains), -jnp.inf)

    with jax.enable_x64(True):
        points = dict(
            zip(grid, (own.ravel() for own in np.meshgrid(*grid.values(), indexing="ij")), strict=True)
        )
        return points, softmax(np.asarray(jax.jit(jax.vmap(log_joint))(points)))


def check_on_the_grid(parts, continuous, history):
    model = made_of(parts, continuous)
    search = told(gbs.from_numpyro(model, [1, 2], grid=GRID), history)
    np.testing.assert_allclose(search.posterior, numpyros(model, GRID, history)[1], atol=1e-10)


@pytest.mark.slow
def test_everything_at_once_is_numpyros():
    check_on_the_grid(PARTS, False, [(1, 2), (2, 0), (0.5, 1)])


@pytest.mark.slow
@settings(max_examples=6)
@given(
    st.sets(st.sampled_from(PARTS)),
    st.booleans(),
    st.lists(st.tuples(st.sampled_from([1, 2, 0.5]), st.integers(0, 2)), max_size=4),
)
@example(set(PARTS), True, [(1, 2), (0.5, 0)])
def test_the_posterior_on_a_grid_is_numpyros(parts, continuous, history):
    check_on_the_grid(parts, continuous, history)


@pytest.mark.slow
@pytest.mark.parametrize("continuous", [False, True])
def test_the_posterior_of_particles_is_numpyros(continuous):
    model, history = made_of(PARTS, continuous), [(1, 1), (2, 0), (3, 1)]
    table = told(gbs.from_numpyro(model, [1, 2]), history).summary()
    points, weights = numpyros(
        model, {"top": np.linspace(0.004, 3, 400), "rate": np.linspace(0.002, 3, 401)}, history
    )
    for name, values in points.items():
        sd = np.sqrt(weights @ (values - weights @ values) ** 2)
        np.testing.assert_allclose(table.loc[name, ["mean", "sd"]], [weights @ values, sd], atol=0.08 * sd)


def piloted(x):
    bias = numpyro.sample("bias", dist.Beta(1, 1))
    numpyro.sample("heads", dist.Binomial(x, bias))
    numpyro.sample("pilot", dist.Binomial(10, bias), obs=8)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"draws": {"bias": stats.beta(9, 3).ppf(np.arange(0.5, 2000) / 2000)}},
        {"draws": 20_000, "seed": 0},
        {"draws": {"bias": stats.beta(9, 3).rvs(4000, random_state=0)}, "particles": 4000},
        {},
    ],
)
def test_the_models_own_data_count_once(options):
    table = told(gbs.from_numpyro(piloted, [1, 4], **options), [(4, 0)]).summary()
    exact = stats.beta(9, 7)
    np.testing.assert_allclose(
        table.loc["bias"],
        [exact.mean(), exact.std(), *exact.interval(0.9)],
        atol=0.025 if "particles" in options else 0.012,
    )


@pytest.mark.slow
def test_an_enumerated_site_follows_the_data_given_each_draw():
    def model(x):
        level, on = numpyro.sample("level", dist.Normal()), numpyro.sample("on", dist.Bernoulli(0.5))
        numpyro.sample("pilot", dist.Normal(level + on), obs=2.0)
        numpyro.sample("y", dist.Bernoulli(logits=level - x))

    search = gbs.Search(gbs.from_numpyro(model, [0], draws={"level": np.array([0.0, 2.0])}))
    odds = np.exp([1.5, -0.5])
    np.testing.assert_allclose(search.marginal("level"), 0.5)
    assert search.marginal("on")[1] == pytest.approx(np.mean(odds / (1 + odds)))


def test_a_float32_grid_keeps_its_end():
    def model(x):
        numpyro.sample("y", dist.Bernoulli(numpyro.sample("lapse", dist.Uniform(0, 0.1))))

    grid = np.linspace(0, 0.1, 5, dtype=np.float32)
    assert float(grid[-1]) > 0.1
    np.testing.assert_allclose(gbs.from_numpyro(model, [0], grid={"lapse": grid}).prior, 0.2, atol=1e-6)


@pytest.mark.slow
def test_supports_that_follow_a_rare_value():
    def model(x):
        rare = numpyro.sample("rare", dist.Bernoulli(1e-6))
        count = numpyro.sample("count", dist.DiscreteUniform(0, 1 + 4 * rare))
        numpyro.sample("y", dist.Binomial(count, 0.5))

    result = told(gbs.from_numpyro(model, [0]), [(0, 5)]).result
    assert (result.best, result.probability) == (((1, 5),), 1) and "rare = 1, count = 5" in str(result)


@pytest.mark.slow
def test_a_subsample_that_is_all_the_model_holds_keeps_its_scale_and_missing_data_are_imputed():
    def model(x):
        mean = numpyro.sample("mean", dist.Normal())
        with numpyro.plate("rows", 6, subsample_size=2):
            numpyro.sample("earlier", dist.Normal(mean), obs=jnp.array([1.0, 2.0]))
        with numpyro.plate("more", 2):
            numpyro.sample(
                "gappy", dist.Normal(mean), obs=jnp.array([3.0, 0]), obs_mask=jnp.array([True, False])
            )
        numpyro.sample("y", dist.Normal(mean, x))

    table = gbs.Search(gbs.from_numpyro(model, [1.0])).summary()
    np.testing.assert_allclose(table.loc["mean", ["mean", "sd"]], [12 / 8, 8**-0.5], atol=0.03)


def unbounded(x):
    numpyro.sample(
        "y", dist.Normal(numpyro.sample("level", dist.ImproperUniform(dist.constraints.real, (), ())), x)
    )


def weighed_by_design(x):
    numpyro.factor(
        "penalty", jnp.where(x == 5, -1.0, 0) * (level := numpyro.sample("level", dist.Normal())) ** 2
    )
    numpyro.sample("y", dist.Normal(level))


def undefined(x):
    numpyro.sample("y", dist.Normal(0, jnp.sqrt(numpyro.sample("level", dist.Normal())), validate_args=False))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (unbounded, "'level' is improper"),
        (weighed_by_design, "'penalty' depends on the design"),
        (undefined, "'y' is NaN"),
    ],
)
def test_what_has_no_posterior_is_refused_for_its_own_reason(model, message):
    with pytest.raises(ValueError, match=message):
        gbs.from_numpyro(model, range(1, 100))
