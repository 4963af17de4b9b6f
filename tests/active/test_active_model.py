"""The active learner's arithmetic, with the settings that ship, against its NumPyro programs and brute force."""

from functools import cache, partial

import jax
import numpy as np
import pytest
from numpyro import handlers
from numpyro.infer.util import log_density
from scipy.special import softmax
from scipy.stats import spearmanr
from sklearn.datasets import make_moons

from bayes_gbs import ActiveLearner, models
from bayes_gbs._jobs.active.choice import errors_saved, is_check, spaced_best
from bayes_gbs._jobs.active.embedding import Terms
from bayes_gbs._jobs.active.forecast import Forecast
from bayes_gbs._kernel.sharpness import GRID
from bayes_gbs._math.information import surprise
from bayes_gbs.models._constants.halfspaces import POOL_KERNELS, sharpness_drift
from tests.active.test_active import BLOB, BLOBS, X, Y, taught

N_POINTS, N_LABELS = 24, 5
DATA = {2: (X[:N_POINTS], Y[:N_POINTS]), 3: (BLOBS[BLOB < 3][:N_POINTS], BLOB[BLOB < 3][:N_POINTS])}


def told(n_classes, n_labels=N_LABELS):
    points, labels = DATA[n_classes]
    learner = ActiveLearner(points, classes=range(n_classes), seed=0)
    for row in range(n_labels):
        learner.tell(row, labels[row])
    return learner


@cache
def importance_sample(n_classes):
    """Draws of the program's prior: their weights given the labels, their kernels and their chances at each point."""
    pool = told(n_classes, 0).belief.halfspace.pool
    values, vectors = np.linalg.eigh([Terms.between(pool, pool)(kernel) for kernel in POOL_KERNELS])
    program = partial(
        models.pool_halfspace,
        vectors * np.sqrt(values.clip(0))[:, None],
        pool.columns,
        steepness=[kernel.steepness for kernel in POOL_KERNELS],
        column_variance=[kernel.column for kernel in POOL_KERNELS],
        n_classes=n_classes,
    )

    def draw(key):
        sites = handlers.trace(handlers.seed(program, key)).get_trace()
        classes = np.arange(n_classes)[:, None]
        return sites["kernel"]["value"], sites["labels"]["fn"].log_prob(classes).T

    kernels, logs = jax.lax.map(draw, jax.random.split(jax.random.key(0), 30_000), batch_size=500)
    logs = np.asarray(logs, float)
    weights = softmax(logs[:, np.arange(N_LABELS), DATA[n_classes][1][:N_LABELS]].sum(axis=1))
    return weights, np.asarray(kernels), np.exp(logs)


@pytest.mark.slow
@pytest.mark.parametrize(("n_classes", "tolerance"), [(2, 0.03), (3, 0.05)])
def test_the_posterior_is_near_that_of_the_program(n_classes, tolerance):
    """Beyond two classes EP also gives them all one covariance."""
    weights, kernels, chances = importance_sample(n_classes)
    posterior = told(n_classes).belief.halfspace
    distance = np.abs(Forecast(posterior, 1.0, posterior.pool).answered - np.tensordot(weights, chances, 1))
    assert distance[N_LABELS:].mean() < tolerance and distance[N_LABELS:].max() < 3 * tolerance
    assert posterior.weights == pytest.approx(np.bincount(kernels, weights), abs=0.05)


def test_disagreement_is_near_the_information_under_the_program():
    weights, _, chances = importance_sample(2)
    information = (
        surprise(np.tensordot(weights, chances, 1)) - np.tensordot(weights, surprise(chances), 1)
    ).sum(axis=1)
    posterior = told(2).belief.halfspace
    ours = Forecast(posterior, 1.0, posterior.pool).disagreement()
    assert ours[N_LABELS:] == pytest.approx(information[N_LABELS:], abs=0.07)


@pytest.mark.parametrize("n_classes", DATA)
def test_the_sharpness_is_the_posterior_of_its_program(n_classes):
    labels, learner, forecasts = DATA[n_classes][1], told(n_classes, 0), []
    for row in range(12):
        forecasts.append(learner.belief.forecast(learner.belief.halfspace.pool[[row]]))
        learner.tell(row, labels[row])
    scores, (weights, noise) = (
        np.zeros((12, len(POOL_KERNELS), n_classes)),
        np.zeros((2, 12, len(POOL_KERNELS))),
    )
    for row, forecast in enumerate(forecasts):
        kept = row, slice(len(forecast.weights))
        scores[kept], weights[kept] = forecast.scores[:, 0], forecast.weights
        noise[kept] = [at.process.noise for at in forecast.latents]

    def density(sharpness):
        given = {"weights": weights, "noise": noise}
        return log_density(models.forecast_sharpness, (scores, labels[:12]), given, {"sharpness": sharpness})[
            0
        ]

    exact = softmax(np.asarray(jax.jit(jax.vmap(density))(GRID)) + np.log(GRID))  # The grid is geometric.
    assert np.exp(learner.belief.sharpness.log_masses) == pytest.approx(exact, abs=2e-3)


def test_the_pool_s_sharpness_drifts_as_in_its_program():
    each = np.ones((15, 1))
    program = handlers.substitute(handlers.seed(models.forecast_sharpness, 0), {"sharpness": 2.0})
    sites = handlers.trace(program).get_trace(np.zeros((15, 1, 2)), weights=each, noise=each / 9, chosen=True)
    drift = sites["pool_sharpness"]["fn"]
    assert (float(drift.loc), float(drift.scale)) == pytest.approx((np.log(2), sharpness_drift(15)))


def test_predictions_the_belief_and_the_draws_are_one_posterior():
    learner, (points, _) = told(2, 10), DATA[2]
    belief, stated = learner.belief, learner.predict_proba(points)
    assert [belief.predictive(row)[1] for row in range(N_POINTS)] == pytest.approx(stated[:, 1])
    latent, _, _ = belief.draws(belief.halfspace.pool, 4000, np.random.default_rng(0))
    clean = learner.predict_proba(points, flips=False)[:, 1]
    assert latent.argmax(axis=2).mean(axis=0) == pytest.approx(clean, abs=0.04)


def test_steps_between_runs_of_ep_equal_the_gaussian_of_their_sites():
    posterior = told(3, 7).belief.halfspace
    for row in range(7, 12):
        posterior = posterior.observe(row, DATA[3][1][row])
    pool, everything = posterior.pool, slice(None)
    terms = Terms.between(pool, pool)
    for at in posterior.at(pool, [process for process in posterior.processes if not process.kernel.column]):
        gram, precision, shift = terms(at.process.kernel), at.process.sites[:, 0], at.process.sites[:, 1:]
        gain = np.linalg.solve(np.eye(12) + precision[:, None] * gram[:12, :12], np.diag(precision))
        covariance = gram - gram[:, :12] @ gain @ gram[:12]
        assert at.mean == pytest.approx(covariance[:, :12] @ shift, abs=1e-4)
        assert at.covariance(terms, everything, everything) == pytest.approx(covariance, abs=1e-4)


def rank_correlation_with_exact_savings(seed):
    points, labels = make_moons(300, noise=0.15, random_state=seed)
    belief = taught(8, labels, points[:80]).belief
    pool, rows = belief.halfspace.pool, np.flatnonzero(belief.open)
    now = belief.forecast(pool)

    def saved(row, label):
        later = Forecast(belief.halfspace.observe(row, label), belief.sharpness.value, pool).clean
        return (later.max(axis=1) - later[np.arange(80), now.clean.argmax(axis=1)]).sum()

    exact = [now.answered[row] @ [saved(row, 0), saved(row, 1)] for row in rows]
    return spearmanr(errors_saved(now, rows), exact).statistic


@pytest.mark.slow
def test_errors_saved_rank_the_rows_as_telling_their_labels_does():
    assert np.mean([rank_correlation_with_exact_savings(seed) for seed in range(6)]) > 0.75


def test_the_shortlist_is_spread_over_the_most_disputed():
    assert spaced_best(np.array([1, 0, 3, 2])).tolist() == [2, 3, 0, 1]
    rows = spaced_best(np.arange(500.0))
    assert (rows[0], rows[-1], len(rows)) == (499, 450, 24)


def test_checks_grow_rarer():
    assert [number for number in range(1, 62) if is_check(number)] == [13, 18, 25, 32, 41, 50, 61]
