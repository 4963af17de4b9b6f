import json
import shutil
import warnings
from enum import Enum
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.linear_model import LogisticRegression

import bayes_gbs as gbs
from bayes_gbs import ActiveLearner
from bayes_gbs._jobs.active import outlook
from bayes_gbs._kernel.inputs import Scaler
from bayes_gbs._support.packing import pack
from tests.jobs import SAVED

X, Y = make_moons(300, noise=0.15, random_state=0)
X_TEST, Y_TEST = make_moons(1000, noise=0.15, random_state=1)
BLOBS, BLOB = make_blobs(300, 4, centers=5, cluster_std=2.5, random_state=0)
NAMES = ["ant", "bee", "cat", "dog", "eel"]
ANIMALS = np.array(NAMES)[BLOB]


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
    others = [taught(25, *make_moons(300, noise=0.15, random_state=seed)[::-1]) for seed in (2, 3)]
    assert np.mean([each.predict(X_TEST) == Y_TEST for each in (learner, *others)]) > 0.96


def test_a_class_that_surrounds_another_is_found_in_a_few_labels():
    circles = [make_circles(300, noise=0.15, factor=0.5, random_state=seed) for seed in range(4)]
    assert np.mean([taught(12, labels, points).predict(points) == labels for points, labels in circles]) > 0.8


def test_points_on_a_sphere_are_not_told_apart_by_rounding():
    corners = np.array(list(np.ndindex(2, 2, 2, 2, 2)))
    assert ActiveLearner(corners).belief.halfspace.pool.radial == pytest.approx(0, abs=1e-9)


def test_among_many_classes_the_first_seen_do_not_crowd_out_the_rest():
    ours, peer = [], []
    for seed in range(3):
        points, labels = make_blobs(200, 12, centers=25, cluster_std=6, random_state=seed)
        points /= points.std(axis=0)
        learner = ActiveLearner(points, classes=range(25), seed=0)
        for row in range(25):
            learner.tell(row, labels[row])
        ours.append(learner.predict(points) == labels)
        with warnings.catch_warnings(
            action="ignore", category=UserWarning
        ):  # Most labels are of a new class.
            peer.append(LogisticRegression().fit(points[:25], labels[:25]).predict(points) == labels)
    assert np.mean(ours) > np.mean(peer)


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


@pytest.mark.slow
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


@pytest.mark.slow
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
    "damage",
    [
        *({"pool": pool} for pool in (pack(np.full((300, 2), np.nan)), pack(X[:1]), 3)),
        {"seed": None},
        {"classes": ["a", "b"]},
        {"changes": [{"at": 0, "known": [[300, 1]]}]},
        {"changes": [{"at": 0, "known": [[3, 2]]}]},
    ],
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


def test_lone_outliers_are_left_unasked():
    rng = np.random.default_rng(0)
    points = np.vstack(
        [np.pad(X, [(0, 0), (0, 2)]) + rng.normal(size=(300, 4)), rng.normal(size=(15, 4)) * 50]
    )
    learner = taught(15, (points[:, 0] > 0.5).astype(int), points)
    assert sum(row >= 300 for row, _ in learner.history) <= 2


def test_nearly_constant_columns_are_damped():
    points = np.column_stack([X[:, 0], np.arange(300) % 2, np.arange(300) < 3])
    smooth, even, rare = Scaler.fit(points, rare=0.5)(points).std(axis=0)
    plain = Scaler.fit(points)(points).std(axis=0)
    assert smooth / even == pytest.approx(plain[0] / plain[1])
    assert rare / even < plain[2] / plain[1] / 5


@pytest.mark.slow
def test_draws_become_a_problem_that_can_be_simulated():
    problem = taught(8, points=X[:40]).to_problem(16)
    assert (len(problem.hypotheses), len(problem.queries)) == (16, 40)
    errors = gbs.simulate(problem, steps=30, trials=50, seed=0)["posterior"]["error"].mean(["chain", "draw"])
    assert errors[-1] < errors[0] / 2


@pytest.mark.slow
def test_many_classes_keep_their_names_and_their_order():
    forward, backward = (taught(25, ANIMALS, BLOBS, classes=names) for names in (NAMES, NAMES[::-1]))
    assert (forward.predict(BLOBS) == ANIMALS).mean() > 0.85
    assert forward.history == backward.history
    assert forward.predict_proba(BLOBS) == pytest.approx(backward.predict_proba(BLOBS)[:, ::-1], abs=1e-6)
    problem = forward.to_problem(5)
    assert list(problem.queries[4:6]) == [(0, "eel"), (1, "ant")]
    with pytest.raises(ValueError, match="Did you mean 'cat'|did you mean 'cat'"):
        forward.tell(forward.ask(), "Cat")


def test_classes_of_any_type_come_back_from_a_file_as_they_were(tmp_path):
    classes = ("1", 1, 2.5, ("a", 2), False)
    learner = ActiveLearner(X[:10], classes=classes, seed=0)
    for row, label in enumerate(classes):
        learner.tell(row, label)
    learner.tell_known({9: ("a", 2)})
    learner.save(tmp_path / "pool.json")
    again = gbs.load(tmp_path / "pool.json")
    assert repr((again.classes, again.history, again.known)) == repr(
        (classes, learner.history, {9: ("a", 2)})
    )
    assert again.predict(X[:10]).tolist() == [
        classes[place] for place in learner.predict_proba(X[:10]).argmax(axis=1)
    ]


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("ab", "must list"),
        (3, "must list"),
        ({"a", "b"}, "no order"),
        (["a"], "from 2 to 100"),
        (range(101), "from 2 to 100"),
        (["a", None], "must be text"),
        ([0, np.nan], "must be text"),
        (np.array([0, 1], "datetime64[ns]"), "must be text"),
        ([1, 1.0], "more than once"),
    ],
)
def test_bad_classes(classes, message):
    with pytest.raises(ValueError, match=message):
        ActiveLearner(X, classes=classes)


@pytest.mark.versions
@pytest.mark.slow
def test_a_sparse_pool_acts_as_its_dense_copy_and_can_be_saved(tmp_path):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(120, 400)) * (rng.random((120, 400)) < 0.05)
    labels = (dense[:, :100].sum(axis=1) > 0).astype(int)
    full, thin = (taught(15, labels, points) for points in (dense, sparse.coo_matrix(dense)))
    assert full.history == thin.history
    assert thin.predict_proba(dense) == pytest.approx(full.predict_proba(sparse.csr_array(dense)), abs=1e-5)
    thin.save(tmp_path / "thin.json")
    assert (gbs.load(tmp_path / "thin.json").predict_proba(dense) == thin.predict_proba(dense)).all()


def test_known_labels_spend_no_budget_and_are_never_asked_for():
    learner = ActiveLearner(X, budget=5, seed=0)
    learner.tell_known([*Y[:290], *[None] * 5, *[np.nan] * 5])
    assert learner.history == () and learner.known == dict(enumerate(Y[:290]))
    assert (learner.predict(X_TEST) == Y_TEST).mean() > 0.97
    assert learner.run(Y.__getitem__).n_queries == 5 and min(dict(learner.history)) >= 290


@pytest.mark.slow
def test_known_labels_can_be_corrected_undone_and_saved(tmp_path):
    learner, before = taught(6), taught(6).predict_proba(X)
    free = [row for row in range(40) if row not in dict(learner.history)]
    learner.tell_known({row: 1 - Y[row] for row in free})
    learner.tell_known({row: Y[row] for row in reversed(free)})
    at_once = ActiveLearner(X, seed=0)
    at_once.tell_known({row: Y[row] for row in free})
    for told in learner.history:
        at_once.tell(*told)
    learner.save(tmp_path / "pool.json")
    for other in (at_once, gbs.load(tmp_path / "pool.json")):
        assert (other.predict_proba(X) == learner.predict_proba(X)).all()
    learner.undo(), learner.undo()
    assert learner.known == {} and (learner.predict_proba(X) == before).all()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "2 labels for 300 rows"),
        ({300: 0}, "row number"),
        ({5: 2}, "row 5"),
        ({0: 1}, "use tell to correct"),
        ({0: None}, "use tell to correct"),
        (pd.Series(Y)[::-1], "not indexed as the pool"),
        (pd.DataFrame(Y), r"shape \(300, 1\)"),
        (sparse.csr_array(Y[:, None]), "shape"),
        ("01", "give a dict"),
    ],
)
def test_bad_known_labels_change_nothing(labels, message):
    learner = ActiveLearner(X, seed=0)
    learner.tell(0, 0), learner.tell_known({1: 1})
    with pytest.raises(ValueError, match=message):
        learner.tell_known(labels)
    for answer in (0, None):
        with pytest.raises(ValueError, match="tell_known"):
            learner.tell(1, answer)
    assert (learner.history, learner.known) == (((0, 0),), {1: 1})


@pytest.mark.slow
@pytest.mark.parametrize(("points", "truth"), [(X, Y), (BLOBS, BLOB)])
def test_the_accuracy_is_estimated_with_and_without_flips(points, truth):
    rng, n_classes = np.random.default_rng(0), truth.max() + 1
    noisy = (truth + (rng.random(300) < 0.15) * rng.integers(1, n_classes, 300)) % n_classes
    learner = ActiveLearner(points, classes=range(n_classes), seed=0)
    assert learner.accuracy().mean == pytest.approx(1 / n_classes)
    learner.tell_known({row: noisy[row] for row in range(120)})
    for flips, labels in ((True, noisy), (False, truth)):
        estimate, true = learner.accuracy(flips=flips, prob=0.95), (learner.predict(points) == labels).mean()
        assert estimate.low <= true <= estimate.high < estimate.low + 0.25
        confidence = learner.predict_proba(points, flips=flips).max(axis=1)
        if flips:
            confidence[:120] = learner.predict(points[:120]) == noisy[:120]
        assert estimate.mean == pytest.approx(confidence.mean())


def test_the_accuracy_on_a_fully_labelled_pool_is_counted():
    labels, learner = Y[:60] ^ (np.arange(60) < 6), ActiveLearner(X[:60], seed=0)
    learner.tell_known(labels)
    true = (learner.predict(X[:60]) == labels).mean()
    assert learner.accuracy()[1:] == pytest.approx((true, 0, true, true)) and true < 1


def test_the_interval_allows_for_a_pool_that_is_unlike_the_chosen_rows(monkeypatch):
    learner = taught(10)
    estimate = learner.accuracy()
    monkeypatch.setattr(outlook, "sharpness_drift", lambda n_labels: 0.0)
    assert learner.accuracy().sd < estimate.sd and learner.accuracy().mean == estimate.mean


@pytest.mark.parametrize(("points", "truth"), [(X, Y), (BLOBS, BLOB)])
def test_the_suspects_are_the_labels_that_were_changed(points, truth):
    n_classes, changed = truth.max() + 1, [3, 30, 60, 90]
    labels = (truth + np.isin(np.arange(300), changed)) % n_classes
    learner = ActiveLearner(points, classes=range(n_classes), seed=0)
    assert learner.suspects().empty
    learner.tell_known(dict(enumerate(labels[:90])))
    learner.tell(90, labels[90])
    suspects = learner.suspects()
    assert set(changed) <= set(suspects.index[:6]) and len(suspects) == 91
    assert suspects.loc[changed, "instead"].tolist() == truth[changed].tolist()
    assert suspects["label"].tolist() == labels[suspects.index].tolist()
    assert list(suspects) == ["label", "instead"]


def test_it_stops_on_a_plateau_where_little_is_left_to_gain(tmp_path):
    learner = ActiveLearner(X, seed=0, min_gain=0.01)
    result = learner.run(Y.__getitem__)
    assert result.reason == "plateau" and result.n_queries < 100
    assert (learner.predict(X_TEST) == Y_TEST).mean() > 0.97
    learner.save(tmp_path / "pool.json")
    assert gbs.load(tmp_path / "pool.json").result == result


def test_predictions_that_still_change_are_no_plateau():
    """The parity of four columns looks like coin tosses at first, so the posterior expects no label to gain much."""
    points = np.random.default_rng(0).normal(size=(300, 4))
    labels = (points > 0).sum(axis=1) % 2
    assert ActiveLearner(points, seed=0, min_gain=0.05, budget=80).run(labels.__getitem__).reason == "budget"


def test_labels_of_one_class_alone_are_no_plateau():
    assert ActiveLearner(X, seed=0, min_gain=0.01, budget=50).run(lambda row: 0).reason == "budget"


def test_known_labels_alone_are_no_plateau():
    learner = ActiveLearner(X, seed=0, min_gain=0.05)
    learner.tell_known(dict(enumerate(Y[:200])))
    assert learner.run(Y.__getitem__) == gbs.Result((), None, 30, "plateau")


def test_a_batch_may_outnumber_the_rank_of_a_kernel():
    assert len(set(ActiveLearner(np.linspace(-1, 1, 100)[:, None], seed=0).ask_batch(90))) == 90


@pytest.mark.versions
def test_known_labels_are_read_as_their_container_means_them():
    frame = pd.DataFrame(X[:4], index=[7, 2, 9, 0])
    for labels in (
        pd.Series([1, None, 0, None], frame.index, "Int64"),
        np.ma.array([1, 1, 0, 0], mask=[0, 1, 0, 1]),
        [True, np.nan, Fraction(0), pd.NA],
    ):
        learner = ActiveLearner(frame)
        learner.tell_known(labels)
        assert learner.known == {0: 1, 2: 0}


def test_a_known_label_can_be_withdrawn_and_an_answer_repeated():
    learner = ActiveLearner(X[:3], seed=0)
    learner.tell(0, 1)
    learner.tell_known([1, 0, 1])
    learner.tell_known({2: None})
    assert (learner.known, learner.history, learner.ask()) == ({1: 0}, ((0, 1),), 2)


@pytest.mark.parametrize(
    "classes", [list(Enum("Size", {"a": "a", "b": "b"}, type=str)), [2**63 + 1, 1], ["a\0", "b"]]
)
def test_predictions_are_the_classes_themselves(classes):
    learner = ActiveLearner([[0], [1]], classes=dict.fromkeys(classes).keys())
    learner.tell_known(classes)
    assert learner.predict([[0], [1]]).tolist() == classes


def test_saving_loses_no_known_labels(tmp_path):
    stale, learner = ActiveLearner(X, seed=0), ActiveLearner(X, seed=0)
    stale.save(path := tmp_path / "pool.json")
    learner.tell_known({0: 1})
    learner.save(path)
    with pytest.raises(ValueError, match="another search"):
        stale.save(path)


def test_a_file_without_classes_holds_the_same_learner(tmp_path):
    old = SAVED / "active_learning.json"
    learner = gbs.load(old)
    learner.tell_known({1: 1})
    learner.save(copy := shutil.copy(old, tmp_path))
    assert gbs.load(copy).known == {1: 1}
