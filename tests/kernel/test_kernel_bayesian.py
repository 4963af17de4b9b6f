import itertools
from functools import partial

import jax
import numpy as np
import pytest
from numpyro import handlers
from numpyro.infer import Predictive
from scipy.special import ndtr
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.utils.estimator_checks import check_estimator

import bayes_gbs as gbs
from bayes_gbs import BayesianKernelHalfspace, kernel
from bayes_gbs._kernel import ep, nuts
from bayes_gbs._kernel.basis import Basis
from bayes_gbs._math.gaussian import opposed
from bayes_gbs.models._kernel_halfspace import class_chances, kernel_halfspace


def moons(n, flip, seed):
    X, y = make_moons(n, noise=0.15, random_state=seed)
    return X, y ^ (np.random.default_rng(seed).random(n) < flip)


def flipped(y, rate, seed):
    rng, n_classes = np.random.default_rng(seed), y.max() + 1
    return (y + (rng.random(len(y)) < rate) * rng.integers(1, n_classes, len(y))) % n_classes


def blobs(n, flip, seed):
    X, y = make_blobs(n, centers=[[0, 0], [4, 0], [2, 4]], random_state=seed)
    return X, np.array(["oak", "ash", "elm"])[flipped(y, flip, seed)]


@pytest.fixture(scope="module")
def three():
    return BayesianKernelHalfspace(random_state=0).fit(*blobs(90, 0.15, 0))


@pytest.fixture(scope="module")
def fitted():
    return BayesianKernelHalfspace(random_state=0).fit(*moons(300, 0.15, 0))


@pytest.mark.parametrize("name", ["erf", "sigmoid"])
def test_model_uses_the_public_transfer_functions(name):
    a = np.linspace(-1, 1, 9)
    assert class_chances(opposed(a), 1.7, 0.0, name)[:, 1] == pytest.approx(
        getattr(kernel, name)(a, 1.7), abs=1e-6
    )


def test_ep_has_the_priors_of_the_model():
    fixed = handlers.condition(kernel_halfspace, {"weights": np.ones(1), "steepness": 1.0, "noise": 0.1})
    sites = handlers.trace(fixed).get_trace(np.ones((1, 1)), np.ones(1))
    steepness = sites["steepness"]["fn"]
    assert (np.exp(steepness.loc), steepness.scale) == pytest.approx(
        (ep.STEEPNESS_MEDIAN, ep.STEEPNESS_SPREAD)
    )
    masses = np.exp(np.asarray(sites["noise"]["fn"].log_prob(ep.NOISES))) * np.sqrt(ep.NOISES)
    assert masses / masses.sum() == pytest.approx(np.exp(ep.LOG_NOISE_PRIOR), abs=1e-6)


@pytest.mark.slow
def test_ep_matches_rejection_sampling_from_the_model():
    features, residual = np.random.default_rng(0).normal(size=(5, 2)) * 0.7, np.full(5, 0.1)
    model = handlers.condition(kernel_halfspace, {"steepness": 1.0})
    simulate = Predictive(partial(model, features, residual=residual), num_samples=200_000, parallel=True)
    prior = jax.device_get(jax.jit(simulate)(jax.random.key(0)))
    total = 0
    for labels in itertools.product([0, 1], repeat=5):
        kept = (prior["labels"] == labels).all(axis=1)
        fit = ep.propagate(features, residual, np.array(labels), 2, 1.0)
        total += np.exp(fit.log_evidence)
        if kept.mean() > 0.03:
            assert fit.log_evidence == pytest.approx(np.log(kept.mean()), abs=0.1)
            assert fit.mean == pytest.approx(opposed(prior["weights"][kept].mean(axis=0)), abs=0.07)
            assert fit.noise == pytest.approx(prior["noise"][kept].mean(), abs=0.02)
    assert total == pytest.approx(1, abs=0.05)


@pytest.mark.slow
def test_ep_of_three_classes_matches_rejection_sampling_from_the_model():
    features, residual = np.random.default_rng(0).normal(size=(4, 2)) * 0.7, np.full(4, 0.1)
    model = partial(kernel_halfspace, features, residual=residual, n_classes=3)
    simulate = Predictive(handlers.condition(model, {"steepness": 1.0}), num_samples=100_000, parallel=True)
    prior = jax.device_get(jax.jit(simulate)(jax.random.key(0)))
    weights = prior["weights"] - prior["weights"].mean(axis=2, keepdims=True)
    total = 0
    for labels in itertools.product(range(3), repeat=4):
        kept = (prior["labels"] == labels).all(axis=1)
        fit = ep.propagate(features, residual, np.array(labels), 3, 1.0)
        total += np.exp(fit.log_evidence)
        if kept.mean() > 0.01:
            assert fit.log_evidence == pytest.approx(np.log(kept.mean()), abs=0.15)
            assert fit.mean == pytest.approx(weights[kept].mean(axis=0), abs=0.12)
            assert fit.noise == pytest.approx(prior["noise"][kept].mean(), abs=0.02)
    assert total == pytest.approx(1, abs=0.05)


@pytest.mark.optimised
@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
@pytest.mark.slow
def test_nuts_of_three_classes_mixes_and_agrees_with_ep():
    X, y = blobs(45, 0.1, 1)
    fast = BayesianKernelHalfspace(kernels=["linear"]).fit(X, y)
    slow = BayesianKernelHalfspace("nuts", 0, kernels=["linear"], n_chains=2, n_draws=500).fit(X, y)
    grid, _ = blobs(100, 0, 2)
    assert np.abs(fast.predict_proba(grid) - slow.predict_proba(grid)).mean() < 0.04
    report = slow.diagnose()
    assert report["r_hat"] < 1.03 and report["divergences"] == 0 and report["ess"] > 100
    assert report["elpd_loo"] == pytest.approx(fast.diagnose()["elpd_loo"], abs=3)
    assert slow.sharpness_ == 1 and slow.posterior_["posterior"]["weights"].sizes["class"] == 3
    assert slow.draws(grid, 1000).probability.mean(axis=0) == pytest.approx(
        slow.predict_proba(grid), abs=0.02
    )


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
@pytest.mark.slow
def test_nuts_mixes_and_agrees_with_ep():
    X, y = moons(60, 0.1, 1)
    kernels = ["linear", kernel.RBF(0.5)]
    fast = BayesianKernelHalfspace(kernels=kernels).fit(X, y)
    slow = BayesianKernelHalfspace("nuts", 0, kernels=kernels, n_chains=2, n_draws=500).fit(X, y)
    grid, _ = moons(200, 0, 2)
    assert np.abs(fast.predict_proba(grid) - slow.predict_proba(grid)).mean() < 0.03
    report = slow.diagnose()
    assert report["r_hat"] < 1.03 and report["divergences"] == 0 and report["ess"] > 100
    assert report["elpd_loo"] == pytest.approx(fast.diagnose()["elpd_loo"], abs=2)
    assert slow.posterior_["log_likelihood"]["labels"].shape == (2, 500, 60)
    assert slow.posterior_["posterior"]["noise"].dtype == np.float64 and not jax.config.jax_enable_x64
    draws = slow.draws(grid, 1000)
    assert draws.probability.mean(axis=0) == pytest.approx(slow.predict_proba(grid)[:, 1], abs=0.02)


def test_runs_under_several_kernels_are_averaged_by_their_weights():
    points = np.ones((1, 1))
    basis = Basis.spanning(kernel.Linear(), points, rank=1, tolerance=1e-6)
    weights = opposed(np.array([9.0, -9.0]).reshape(2, 1, 1))
    runs = [nuts.Sampled(basis, "sigmoid", each, np.ones(1), np.full(1, 0.1)) for each in weights]
    posterior = nuts.Averaged(tuple(runs), np.array([0.75, 0.25]))
    assert posterior.probability(points, flips=False)[0] == pytest.approx([0.25, 0.75])
    assert posterior.probability(points, flips=True)[0] == pytest.approx([0.3, 0.7])
    draws = posterior.draw(points, 4000, np.random.default_rng(0))
    assert draws.probability[:2000].mean() == pytest.approx(0.7, abs=0.03)


def test_the_flips_are_counted_and_seen_through(fitted):
    X, y = moons(5000, 0, 5)
    assert fitted.sharpness_ == 1
    assert fitted.noise_ == pytest.approx(0.15, abs=0.05)
    assert fitted.score(X, y) > 0.95
    assert (
        fitted.predict_proba(X, flips=False).max(axis=1).mean() > fitted.predict_proba(X).max(axis=1).mean()
    )


def test_one_example_of_each_class_is_enough():
    X = np.eye(5)
    assert BayesianKernelHalfspace().fit(X, list("edcba")).predict(X).tolist() == list("edcba")


def test_evidence_finds_the_kernel():
    X, ring = make_circles(120, noise=0.1, factor=0.4, random_state=0)
    model = BayesianKernelHalfspace(kernels=["linear", kernel.RBF(0.5)])
    assert model.fit(X, ring).kernel_weights_[1] > 0.99
    assert model.fit(X, X[:, 0] > X[:, 1]).kernel_weights_[0] > 0.9


def test_low_rank_is_close_to_full_rank(fitted):
    X, _ = moons(300, 0, 3)
    rough = BayesianKernelHalfspace(rank=40).fit(*moons(300, 0.15, 0))
    assert np.abs(rough.predict_proba(X) - fitted.predict_proba(X)).mean() < 0.01


def test_draws_average_to_the_prediction_and_are_joint(fitted):
    X = np.array([[0, 1], [1, -0.5], [0.5, 0.25], [9, 9], [9, 9.001]])
    draws = fitted.draws(X, 5000)
    assert draws.probability.mean(axis=0) == pytest.approx(fitted.predict_proba(X)[:, 1], abs=0.02)
    assert draws.latent[:, 3] == pytest.approx(draws.latent[:, 4], abs=0.02)
    assert draws.latent[:, 3].std() > 0.7
    clean = ndtr(np.sqrt(2 * np.pi) * draws.steepness * draws.latent[:, 2])
    assert draws.probability[:, 2] == pytest.approx(draws.noise + (1 - 2 * draws.noise) * clean)


def test_draws_become_a_problem(fitted):
    X, _ = moons(30, 0, 4)
    problem = fitted.to_problem(X, 20)
    assert (len(problem.hypotheses), len(problem.queries)) == (20, 30)
    assert problem.noise == pytest.approx(0.15, abs=0.06)
    assert 1 < gbs.certify(problem).n_cells <= 30


def test_draws_of_three_classes_average_to_the_sharpened_prediction(three):
    X, _ = blobs(12, 0, 3)
    draws = three.draws(X, 4000)
    assert three.sharpness_ > 1.15
    assert draws.latent.shape == (4000, 12, 3) and np.abs(draws.latent.sum(axis=2)).max() < 1e-9
    assert draws.probability.mean(axis=0) == pytest.approx(three.predict_proba(X), abs=0.015)


def test_queries_of_three_classes_name_a_row_and_a_class(three):
    problem = three.to_problem([[0, 0], [4, 0], [2, 1.5]], 50)
    assert list(problem.queries[:4]) == [(0, "ash"), (0, "elm"), (0, "oak"), (1, "ash")]
    assert (problem.signs[:, :6] == [-1, -1, 1, 1, -1, -1]).all()
    false_positives, false_negatives = problem.noise
    assert false_negatives == pytest.approx(2 * false_positives) and three.noise_ < false_negatives < 0.3
    search = gbs.Search(problem, seed=0)
    assert (query := search.ask())[0] == 2
    search.tell(query, 1)


def test_many_classes_lower_the_limits(three):
    with pytest.raises(ValueError, match="lower n_draws to 1,333"):
        three.draws(np.zeros((5000, 2)), 2000)
    X, y = np.zeros((6000, 1)), np.arange(6000) % 100
    with pytest.raises(ValueError, match="with 100 classes EP is limited to 5,000 points"):
        BayesianKernelHalfspace().fit(X, y)
    with pytest.raises(ValueError, match="with 10 classes NUTS is limited to 200 points"):
        BayesianKernelHalfspace("nuts").fit(X[:500], y[:500] % 10)
    with pytest.raises(ValueError, match="lower n_draws to 6,250"):
        BayesianKernelHalfspace("nuts", n_draws=10_000).fit(X[:200], y[:200] % 10)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "laplace"}, "method must be"),
        ({"transfer": "sigmoid"}, "method='nuts'"),
        ({"kernels": []}, "one or more"),
        ({"kernels": "rbf"}, "a list"),
        ({"kernels": [lambda a, b: np.where(len(a) > 100, np.nan, a @ b.T)]}, "NaN"),
        ({"n_chains": 1}, "n_chains"),
        ({"random_state": -1}, "seed must be"),
        ({"method": "nuts"}, "limited to 2,000"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        BayesianKernelHalfspace(**settings).fit(*moons(2001, 0, 0))


@pytest.mark.slow
def test_scikit_learn_contract():
    check_estimator(BayesianKernelHalfspace(), on_skip=None)
