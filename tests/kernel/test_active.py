import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.datasets import make_moons
from sklearn.metrics import log_loss

import bayes_gbs as gbs
from bayes_gbs import ActiveLearner
from bayes_gbs._kernel import active, ep, pool
from bayes_gbs._kernel.choice import Forecast, shortlist
from bayes_gbs._kernel.inputs import Scaler
from bayes_gbs._kernel.kernels import RBF
from bayes_gbs._math.information import binary_entropy
from bayes_gbs._support.packing import pack

X, Y = make_moons(300, noise=0.15, random_state=0)
X_TEST, Y_TEST = make_moons(1000, noise=0.15, random_state=1)


def taught(n_labels, labels=Y, points=X, **options):
    learner = ActiveLearner(points, seed=0, **options)
    for _ in range(n_labels):
        row = learner.ask()
        learner.tell(row, labels[row])
    return learner


def test_it_learns_from_few_labels_and_stops_at_the_budget():
    learner = ActiveLearner(X, budget=25, seed=0)
    assert learner.run(Y.__getitem__) == gbs.Result((), None, 25, "budget")
    assert len(dict(learner.history)) == 25 and learner.ask() is None and learner.ask_batch(3) == []
    assert (learner.predict(X_TEST) == Y_TEST).mean() > 0.96


def test_it_outvotes_wrong_labels():
    flipped = np.random.default_rng(0).random(len(Y)) < 0.15
    learner = taught(70, Y ^ flipped)
    wrong = [row for row, _ in learner.history if flipped[row]]
    assert (learner.predict(X[wrong]) == Y[wrong]).sum() >= 3
    assert (learner.predict(X_TEST) == Y_TEST).mean() > 0.9


def test_scale_and_constant_columns_do_not_matter():
    def stretch(points):
        return np.column_stack([points * [1e200, 1e-200], np.full(len(points), 0.1)])

    plain, stretched = taught(10), taught(10, points=stretch(X))
    assert plain.history == stretched.history
    assert stretched.predict_proba(stretch(X_TEST)) == pytest.approx(plain.predict_proba(X_TEST), abs=1e-4)


def test_it_predicts_before_both_classes_are_seen():
    learner = ActiveLearner(X, seed=0)
    assert learner.predict_proba(X) == pytest.approx(0.5)
    learner.tell(0, 1)
    assert learner.predict_proba(X[:1])[0, 1] > 0.6


@given(
    n_rows=st.integers(1, 6),
    n_values=st.integers(1, 3),
    answers=st.lists(st.sampled_from([0, 1, None]), min_size=6, max_size=6),
)
def test_tiny_and_repetitive_pools_are_asked_once_through(n_rows, n_values, answers):
    points = np.arange(n_rows)[:, None] % n_values
    learner = ActiveLearner(points, seed=0)
    assert learner.run(answers.__getitem__).reason == "exhausted"
    assert sorted(learner.history) == list(enumerate(answers[:n_rows]))
    assert learner.predict_proba(points).sum(axis=1) == pytest.approx(1)


def test_a_batch_holds_no_near_duplicates():
    copies = np.repeat(X[:100], 3, axis=0) + np.random.default_rng(0).normal(size=(300, 2)) * 1e-3
    learner = taught(10, np.repeat(Y[:100], 3), copies, budget=20)
    batch = learner.ask_batch(15)
    assert len({row // 3 for row in batch}) == len(batch) == 10
    assert batch[0] == learner.ask() and batch == learner.ask_batch(15)


def test_undo_and_a_changed_answer_equal_a_fresh_run():
    learner = taught(30)
    for _ in range(3):
        learner.undo()
    assert (learner.predict_proba(X) == taught(27).predict_proba(X)).all()
    (row, label), *rest = learner.history
    learner.tell(row, 1 - label)
    fresh = ActiveLearner(X, seed=0)
    for told in [(row, 1 - label), *rest]:
        fresh.tell(*told)
    assert (learner.predict_proba(X) == fresh.predict_proba(X)).all()


def test_a_saved_learner_resumes_exactly(tmp_path):
    learner = taught(20)
    learner.tell(learner.ask(), None)
    learner.save(tmp_path / "pool.json")
    resumed = gbs.load(tmp_path / "pool.json")
    assert (resumed.ask(), resumed.history, resumed.result) == (
        learner.ask(),
        learner.history,
        learner.result,
    )
    assert (resumed.predict_proba(X_TEST) == learner.predict_proba(X_TEST)).all()


@pytest.mark.parametrize(
    "damage", [{"pool": pack(np.full((300, 2), np.nan))}, {"pool": pack(X[:1])}, {"pool": 3}, {"seed": None}]
)
def test_damaged_settings_are_refused(tmp_path, damage):
    path = tmp_path / "pool.json"
    taught(2).save(path)
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"settings": content["settings"] | damage}))
    with pytest.raises(ValueError, match="cannot resume"):
        gbs.load(path)


@pytest.mark.parametrize(
    "told", [(-1, 0), (300, 0), (1.5, 0), (0, 2), (0, -1), (0, "1"), (0, np.nan), (0, [1])]
)
def test_a_bad_tell_changes_nothing(told):
    learner = ActiveLearner(X, seed=0)
    with pytest.raises(ValueError, match="row"):
        learner.tell(*told)
    assert learner.history == ()


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([1, 2, 3], "one row per point"),
        (np.zeros((0, 2)), "one row per point"),
        ([[1, np.nan]], "row 0, column 1"),
        ([["a"]], "real numbers"),
        ([[1j]], "real numbers"),
        (np.zeros((50_001, 1)), "over the limit"),
    ],
)
def test_bad_pools(points, message):
    with pytest.raises(ValueError, match=message):
        ActiveLearner(points)


def test_columns_must_be_those_of_the_pool():
    frame = pd.DataFrame(X, columns=["a", "b"])
    learner = ActiveLearner(frame)
    with pytest.raises(ValueError, match="those of the pool"):
        learner.predict(frame[["b", "a"]])
    with pytest.raises(ValueError, match="1 columns"):
        learner.predict(X[:, :1])


def test_steps_between_runs_of_ep_equal_the_gaussian_of_their_sites():
    kernel, signs = RBF(0.7), 2.0 * Y[:12] - 1
    process = pool.start(kernel, X)
    for row, sign in enumerate(signs):
        process = pool.observe(process, X, row, sign)
        if row == 6:
            process = pool.revisit(process, X, np.arange(7), signs[:7])
    gram = kernel(X, X)
    precision, shift = process.sites
    gain = np.linalg.solve(np.eye(12) + precision[:, None] * gram[:12, :12], np.diag(precision))
    covariance = gram - gram[:, :12] @ gain @ gram[:12]
    assert process.mean == pytest.approx(covariance[:, :12] @ shift, abs=1e-6)
    assert process.variance == pytest.approx(covariance.diagonal(), abs=1e-6)
    assert pool.covariance(process, X, [40])[0] == pytest.approx(covariance[40], abs=1e-6)


def test_disagreement_is_near_the_information_by_importance_sampling():
    rng, rows, kernels = np.random.default_rng(0), np.arange(6), (RBF(0.4), RBF(1.5))
    points, signs = X[:30], 2.0 * Y[:6] - 1
    processes = []
    for kernel in kernels:
        process = pool.start(kernel, points)
        for row in rows:
            process = pool.observe(process, points, row, signs[row])
        processes.append(pool.revisit(process, points, rows, signs))
    latent = np.vstack([rng.multivariate_normal(np.zeros(30), k(points, points), 20_000) for k in kernels])
    noise = rng.beta(1, ep.NOISE_SHAPE, (len(latent), 1)) / 2
    chances = noise + (1 - 2 * noise) * gbs.kernel.erf(latent, pool.STEEPNESS)
    weights = np.where(signs > 0, chances[:, rows], 1 - chances[:, rows]).prod(axis=1)
    weights /= weights.sum()
    information = binary_entropy(weights @ chances) - weights @ binary_entropy(chances)
    assert Forecast(tuple(processes)).disagreement()[6:] == pytest.approx(information[6:], abs=0.07)


def test_the_moves_of_a_label_are_near_those_of_telling_it():
    points, signs = X[:80], 2.0 * Y[:80] - 1
    processes = tuple(pool.start(kernel, points) for kernel in (RBF(0.4), RBF(1.5)))
    for row in range(6):
        processes = tuple(pool.observe(process, points, row, signs[row]) for process in processes)

    def believed(processes):
        weights = np.exp([process.log_evidence for process in processes])
        chances = [ep.chance(process.mean, process.variance, pool.STEEPNESS) for process in processes]
        return weights.sum(), weights @ chances / weights.sum()

    forecast = Forecast(processes)
    for row in np.argsort(-forecast.disagreement())[:5]:
        (yes, if_yes), (no, if_no) = (
            believed([pool.observe(process, points, row, sign) for process in processes]) for sign in (1, -1)
        )
        told = np.abs(if_yes - if_no) * (yes * no) ** 0.5 / (yes + no)
        (moves,) = forecast.moves(points, np.array([row]), np.arange(80))
        assert np.abs(moves - told).sum() < 0.2 * told.sum()


def test_errors_saved_in_a_large_pool_are_near_their_full_sum():
    process, rows = pool.start(RBF(0.5), X_TEST), np.arange(20, 30)
    for row in range(20):
        process = pool.observe(process, X_TEST, row, 2.0 * Y_TEST[row] - 1)
    forecast = Forecast((process,))
    margins = np.abs(ep.chance(process.mean, process.variance, pool.STEEPNESS) - 0.5)
    moves = forecast.moves(X_TEST, rows, np.arange(len(X_TEST)))
    normal = norm.ppf((np.arange(400) + 0.5) / 400)
    saved = np.maximum(np.abs(moves[..., None] * normal) - margins[:, None], 0).mean(axis=2).sum(axis=1)
    assert forecast.errors_saved(X_TEST, rows) == pytest.approx(saved, abs=0.1 * saved.max())


def test_the_shortlist_starts_with_the_best_and_skips_what_was_asked():
    assert shortlist(np.array([1, -np.inf, 3, 2])).tolist() == [2, 3, 0]
    rows = shortlist(np.arange(10_000.0))
    assert (rows[0], rows[-1], len(rows)) == (9999, 9400, 24)


def test_lone_outliers_are_left_unasked():
    rng = np.random.default_rng(0)
    points = np.vstack(
        [np.pad(X, [(0, 0), (0, 2)]) + rng.normal(size=(300, 4)), rng.normal(size=(15, 4)) * 50]
    )
    learner = taught(15, (points[:, 0] > 0.5).astype(int), points)
    assert sum(row >= 300 for row, _ in learner.history) <= 2


def test_nearly_constant_columns_are_damped():
    points = np.column_stack([X[:, 0], np.arange(300) % 2, np.arange(300) < 3])
    smooth, even, rare = Scaler.fit(points, damp_rare=True)(points).std(axis=0)
    plain = Scaler.fit(points)(points).std(axis=0)
    assert smooth / even == pytest.approx(plain[0] / plain[1])
    assert rare / even < plain[2] / plain[1] / 5


def test_discounting_unseen_variance_improves_held_out_probabilities(monkeypatch):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1300, 30)) + rng.choice([-0.3, 0.3], (1300, 1))
    labels = (points.sum(axis=1) > 0) ^ (rng.random(1300) < 0.1)
    learner = taught(20, labels, points[:300])
    discounted = log_loss(labels[300:], learner.predict_proba(points[300:]))
    monkeypatch.setattr(active, "_UNSEEN_SHARE", 1.0)
    assert discounted < log_loss(labels[300:], learner.predict_proba(points[300:])) - 0.01


def test_draws_become_a_problem_that_can_be_simulated():
    problem = taught(8, points=X[:40]).to_problem(16)
    assert (len(problem.hypotheses), len(problem.queries)) == (16, 40)
    errors = gbs.simulate(problem, steps=30, trials=50, seed=0)["posterior"]["error"].mean(["chain", "draw"])
    assert errors[-1] < errors[0] / 2
