"""Both fast paths against the densities of their NumPyro programs, summed by brute force."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import handlers
from numpyro.contrib import funsor
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs, Predictive
from numpyro.infer.util import log_density
from scipy.special import logsumexp, softmax
from scipy.stats import entropy, norm

import bayes_gbs as gbs
from bayes_gbs import models
from bayes_gbs.models._constants.bisection import (
    DRIFTS,
    HIGH_SHAPE,
    NOISE_VARIANCES,
    RATES,
    REGIMES,
    UNEVEN,
    rate_pairs,
)
from bayes_gbs.models._constants.resampling import ANY_SHAPE, ASPECT_OF, MEMORIES, SLOPES
from tests.bisection.histories import DIAMOND, descends, line, suspects, told

GRID = len(RATES)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def everywhere(density, shape):
    """A function of whole numbers, at all of them."""
    places = jnp.array(np.indices(shape).reshape(len(shape), -1).T)
    return np.asarray(jax.jit(lambda: jax.lax.map(density, places, batch_size=4096))()).reshape(shape)


def named(sites, values):
    return dict(zip(sites, values, strict=True))


def arguments(graph, runs):
    return descends(graph), [list(graph).index(commit) for commit, _ in runs], [answer for _, answer in runs]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "n_earlier"),
    [
        ({"least_difference": 0.1}, 0),
        ({"least_difference": 0.3, "direction": "down", "rates": (0.7, 0.0)}, 2),
        ({"least_difference": 0.1, "direction": "either"}, 0),
    ],
)
def test_passes_and_failures(options, n_earlier):
    graph, prior = line(2), [1, 3]
    runs = [(2, True), (2, True), (1, False), (2, False), (1, False), (1, True), (2, True)]
    given = options | {"prior": prior, "follows": np.arange(len(runs)) > n_earlier}
    parts = rate_pairs(options["least_difference"], options.get("direction", "up"), options.get("rates"))
    sites, runs_given = ("hypothesis", "change", "low", "high", "regime"), arguments(graph, runs)

    def density(values, offsets):
        """Less that of the offsets and shares. A commit uses one or the other, so one quadrature serves both."""
        point = named(sites, values)
        shares = 1 - jax.scipy.stats.norm.cdf(-offsets) ** (1 / HIGH_SHAPE)
        point |= {"offsets": offsets, "shares": shares}
        whole = log_density(models.flaky_runs, runs_given, given, point)[0]
        return (
            whole
            - (
                jax.scipy.stats.norm.logpdf(offsets) + jax.scipy.stats.beta.logpdf(shares, 1, HIGH_SHAPE)
            ).sum()
        )

    even = everywhere(lambda values: density(values, jnp.zeros(3)), (3, len(parts), GRID, GRID, UNEVEN))
    # Under uneven rates `high` is idle, so any value that has weight serves, once that weight is taken out.
    nodes = jnp.linspace(-5, 5, 21)

    def uneven_density(values):
        hypothesis, change, low, first, second = values
        point = hypothesis, change, low, jnp.where(hypothesis == 2, low, GRID - 1), UNEVEN
        model = handlers.seed(handlers.substitute(models.flaky_runs, named(sites, point)), 0)
        high = handlers.trace(model).get_trace(*runs_given, **given)["high"]
        offsets = jnp.array([0, nodes[first], nodes[second]])
        return density(point, offsets) - high["fn"].log_prob(high["value"])

    weights = np.log(softmax(norm.logpdf(nodes)))
    uneven = everywhere(uneven_density, (3, len(parts), GRID, len(nodes), len(nodes)))
    uneven = logsumexp(uneven + weights + weights[:, None], axis=(2, 3, 4))
    joint = softmax(np.dstack([logsumexp(even, axis=(2, 3)), uneven]))

    search = told(gbs.Bisection(graph, prior=prior, earlier=runs[:n_earlier], **options), runs[n_earlier:])
    falls = np.array([part.falls for part in parts])
    sought = {"up": ~falls, "down": falls, "either": falls | True}[search.direction]
    np.testing.assert_allclose(search.posterior, joint[:2, sought].sum(axis=(1, 2)), rtol=1e-4)
    np.testing.assert_allclose(search.belief.regimes, joint.sum(axis=(0, 1)), rtol=1e-4)
    assert search.findings().get("opposite", 0) == pytest.approx(joint[:2, ~sought].sum(), rel=1e-4)
    assert search.result.none_of_these == pytest.approx(1 - search.posterior.sum())


def test_the_plain_program_has_the_prior_that_it_was_released_with():
    runs = [("bad", True), ("a", False), ("b", True), ("b", False), ("good", False), ("m", True)]
    sites = "hypothesis", "before", "after"

    def density(values):
        return log_density(models.flaky_bisection, arguments(DIAMOND, runs), {}, named(sites, values))[0]

    allowed = RATES[:, None] + np.where(RATES > 0, 0.1, 0.05)[:, None] - 1e-12 <= RATES
    before = (1 - RATES[1:]) * allowed[1:].any(axis=1)
    after = allowed * np.append(np.full(160, 0.9 / 160), 0.1)
    prior = (
        np.append(0.3, 0.7 * before / before.sum())[:, None]
        * after
        / after.sum(axis=1, keepdims=True).clip(1e-9)
    )
    belief = told(gbs.Bisection(DIAMOND), runs).belief
    bad = belief.kinds.bad[belief.kinds.kind[[belief.index(name) for name in suspects(DIAMOND)]]]
    old, new = (np.exp(belief.log_likelihood(side)[:, 0]) for side in (~bad, bad))
    joint = prior * old[:, :, None] * new[:, None]
    program = softmax(everywhere(density, (5, GRID, GRID))[:-1])
    np.testing.assert_allclose(program, joint / joint.sum(), rtol=1e-9, atol=1e-30)


@pytest.mark.slow
def test_the_plain_program_can_be_sampled():
    model = handlers.condition(models.flaky_bisection, {"hypothesis": 1, "before": 0, "after": 160})
    trace = handlers.trace(handlers.seed(model, 0)).get_trace(np.tri(3).T, [0, 1, 2])
    assert trace["answers"]["value"].tolist() == [-1, 1, 1]


@pytest.mark.slow
def test_runs_drawn_from_the_program_come_as_the_search_predicts():
    queries = [1, 3, 3, 0]
    draws = jax.jit(
        lambda key: Predictive(models.flaky_runs, num_samples=20_000)(key, descends(line(3)), queries)
    )
    answers = np.asarray(draws(jax.random.key(0))["answers"])
    for sequence in itertools.product([False, True], repeat=len(queries)):
        belief, chance = gbs.Bisection(line(3)).belief, 1
        for query, failed in zip(queries, sequence, strict=True):
            belief, chance = belief.update(query, failed), chance * belief.predictive(query)[failed]
        assert (answers == sequence).all(axis=1).mean() == pytest.approx(
            chance, abs=4 * np.sqrt(chance / 20_000)
        )


@pytest.mark.slow
def test_numpyro_can_enumerate_the_runs():
    runs = [(1, True), (1, True), (0, False), (1, False)]
    point = {"offsets": np.zeros(2), "shares": np.full(2, 0.5)}
    sites = "hypothesis", "change", "low", "high", "regime"

    def density(values):
        return log_density(models.flaky_runs, arguments(line(1), runs), {}, point | named(sites, values))[0]

    model = funsor.enum(funsor.config_enumerate(models.flaky_runs), -1)
    summed = jax.jit(lambda point: funsor.log_density(model, arguments(line(1), runs), {}, point)[0])(point)
    assert float(summed) == pytest.approx(logsumexp(everywhere(density, (2, 2, GRID, GRID, len(REGIMES)))))


def test_the_information_about_the_culprit_is_the_expected_fall_of_its_entropy():
    def uncertainty(belief):
        return entropy(np.append(belief.changepoint.changed, belief.changepoint.by_kind[-1]))

    belief = told(gbs.Bisection(DIAMOND), [("m", True), ("a", False), ("m", False)]).belief
    for query in range(len(DIAMOND)):
        left = sum(
            p * uncertainty(belief.update(query, answer)) for answer, p in belief.predictive(query).items()
        )
        assert belief._information(0)[query] == pytest.approx(uncertainty(belief) - left)
        assert belief.information[query] > belief._information(0)[query]


NUMBERS = [(0, 10.31), (2, 13.52), (1, 9.83)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("direction", "runs"), [("up", NUMBERS), ("either", [(2, 10.31), (2, 10.45), (0, 13.07)])]
)
def test_numbers(direction, runs):
    """Both programs, averaged by their evidence.

    The level is integrated exactly, since the density is normal in it, and the scale and the shift on grids.
    """
    sizes = np.geomspace(0.1, 2000, 44)
    shifts, log_scales = jnp.append(sizes, -sizes), jnp.linspace(np.log(2e-3), np.log(100), 24)
    given = arguments(line(2), runs), {"direction": direction, "resolution": 0.01}
    events = np.array(list(itertools.product(range(len(NOISE_VARIANCES)), repeat=len(runs))))
    events = jnp.array(events[(events > 0).sum(axis=1) <= 2])

    def density(values):
        hypothesis, drift, story, shift, scale = values
        point = {"hypothesis": hypothesis, "drift": drift, "events": events[story]}
        point |= {"shift": shifts[shift], "log_scale": log_scales[scale]}
        step = jnp.exp(log_scales[scale])
        points = (point | {"levels": 10 + side * step[None]} for side in (-1, 0, 1))
        left, middle, right = (log_density(models.shifted_numbers, *given, one)[0] for one in points)
        curvature, slope = 2 * middle - left - right, (right - left) / 2
        whole = (
            middle + slope**2 / curvature / 2 - jnp.log(curvature) / 2 + jnp.log(step * abs(shifts[shift]))
        )
        return jnp.where(jnp.isfinite(middle), whole, -jnp.inf)

    normal = everywhere(density, (3, len(DRIFTS), len(events), len(shifts), len(log_scales)))
    normal = normal + np.log(np.sqrt(2 * np.pi) * np.diff(np.log(sizes))[0] * np.diff(log_scales)[0])
    normal, resampled = (1 - ANY_SHAPE) * np.exp(normal), ANY_SHAPE * np.exp(resampled_joint(*given))
    total = normal.sum() + resampled.sum()
    sought = normal[:2, :, :, np.asarray(shifts > 0) | (direction == "either")].sum(axis=(1, 2, 3, 4))
    sought += resampled[:2, (SLOPES > 0) | (direction == "either")].sum(axis=(1, 2))
    search = told(gbs.Bisection(line(2), outcome="number", direction=direction), runs)
    np.testing.assert_allclose(search.posterior, sought / total, atol=0.02)
    drifts = normal[:, 1:].sum() + resampled[..., 1:].sum()
    assert search.findings()["drift"] == pytest.approx(drifts / total, abs=0.02)
    # Laplace's method is at its roughest with three numbers. A lost factor of √2π would add 0.9.
    assert search.belief.log_marginal == pytest.approx(np.log(total), abs=0.4)


def resampled_joint(given, options):
    """The log density by hypothesis, change and memory."""

    def density(values):
        point = named(("hypothesis", "change", "memory"), values)
        return log_density(models.resampled_numbers, given, options, point)[0]

    return everywhere(density, (len(given[0]) + 1, len(SLOPES), len(MEMORIES)))


@pytest.mark.slow
def test_numbers_of_two_modes_in_two_sittings():
    commits = ["good", "bad", "a", "m", "b", "bad", "good", "a", "b"]
    runs = list(zip(commits, [40.1, 85.3, 39.7, 86.0, 40.1, 84.2, 41.2, 84.9, 40.6], strict=True))
    given, options = arguments(DIAMOND, runs), {"resolution": 0.1, "follows": np.arange(len(runs)) != 3}
    joint = resampled_joint(given, options)
    belief = told(gbs.Bisection(DIAMOND, outcome="number", earlier=runs[:3]), runs[3:]).belief
    rows = [*belief.kinds.kind[[belief.index(name) for name in suspects(DIAMOND)]], -1]
    prior = np.log([0.25, 0.25, 0.25, 0.25, 0.16])
    np.testing.assert_allclose(belief.resampled.log_evidence[rows] + prior, logsumexp(joint, axis=(1, 2)))
    aspects = [np.bincount(ASPECT_OF, softmax(one).sum(axis=1)) for one in joint]
    np.testing.assert_allclose(belief.resampled.aspects[rows], aspects)

    model = funsor.enum(funsor.config_enumerate(models.resampled_numbers), -1)
    assert float(jax.jit(lambda: funsor.log_density(model, given, options, {})[0])()) == pytest.approx(
        logsumexp(joint)
    )


@pytest.mark.slow
def test_the_levels_are_those_that_numpyros_sampler_finds():
    rng = np.random.default_rng(0)
    runs = [(commit, 20 + 3 * commit + rng.normal()) for commit in [0, 1] * 6]
    runs[4] = 0, 45.0

    @jax.jit
    def sample(key):
        kernel = DiscreteHMCGibbs(NUTS(models.shifted_numbers))
        mcmc = MCMC(kernel, num_warmup=300, num_samples=1500, progress_bar=False)
        mcmc.run(key, *arguments(line(1), runs))
        return mcmc.get_samples()

    draws = sample(jax.random.key(0))
    change = draws["shift"] * np.exp(draws["log_scale"]) * (draws["hypothesis"] == 0)
    belief = told(gbs.Bisection(line(1), outcome="number"), runs).belief
    by_kind = softmax(belief.normal.log_evidence[rows := [belief.kinds.kind[1], -1]] + np.log([1, 0.16]))
    _, found = belief.normal.levels(rng.choice(rows, 20_000, p=by_kind), rng)
    np.testing.assert_allclose(*(np.quantile(some, [0.5, 0.05, 0.95]) for some in (found, change)), atol=0.15)
