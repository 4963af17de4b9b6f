"""ModelSelection as its users meet it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import bayes_gbs as gbs
from bayes_gbs._core.loop import retell
from bayes_gbs._jobs.selection import outcomes, votes
from tests.helpers import assert_refused_once_damaged


def noisy(labels, rates, classes, rng):
    """A model for each error rate, with independent mistakes."""
    shape = (len(labels), len(rates))
    wrong = (labels[:, None] + rng.integers(1, classes, shape)) % classes
    return np.where(rng.random(shape) < rates, wrong, labels[:, None])


def table(classes=3, examples=120, rates=(0.4, 0.1, 0.3, 0.35)):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=examples)
    return noisy(labels, rates, classes, rng), labels


def asked(selection, labels):
    selection.run(labels.__getitem__)
    return [query for query, _ in selection.history]


@settings(max_examples=25)
@given(arrays(np.int8, st.tuples(st.integers(1, 7), st.integers(2, 6)), elements=st.integers(0, 3)))
def test_running_to_the_end_asks_the_contested_examples_and_names_exactly_the_best(grid):
    labels, predictions = grid[:, 0], grid[:, 1:]
    selection = gbs.ModelSelection(predictions, seed=0)
    contested = np.flatnonzero((predictions != predictions[:, :1]).any(axis=1))
    queries = asked(selection, labels)
    assert set(queries) >= set(contested.tolist()) and len(contested) >= 0.75 * len(queries)
    accuracy = (predictions == labels[:, None]).mean(axis=0)
    assert selection.result.best == tuple(np.flatnonzero(accuracy == accuracy.max()))
    assert (selection.result.probability, selection.result.reason) == (1, "exhausted")
    for example, label in enumerate(labels):
        selection.tell(example, label)
    report = selection.report()
    for column in ("accuracy", "low", "high"):
        np.testing.assert_allclose(report[column], accuracy[report.index])
    assert report.p_best.sum() == pytest.approx(1)


@pytest.mark.parametrize("classes", [2, 5])
def test_labels_overrule_a_crowd_that_shares_its_mistakes(classes):
    rng = np.random.default_rng(1)
    labels = rng.integers(classes, size=300)
    crowd = noisy(noisy(labels, [0.35], classes, rng)[:, 0], [0.04] * 20, classes, rng)
    predictions = np.column_stack([crowd, noisy(labels, [0.08], classes, rng)])
    selection = gbs.ModelSelection(predictions, confidence=0.9, budget=60, seed=0)
    result = selection.run(labels.__getitem__)
    assert (result.best, result.reason) == ((20,), "confident")
    # The same votes, with the crowd right.
    assert 20 not in gbs.ModelSelection(predictions, budget=10, seed=0).run(crowd[:, 0].__getitem__).best


def test_a_wider_margin_stops_sooner_and_draws_never_give_certainty():
    predictions, labels = table(rates=(0.2, 0.22, 0.25))
    results = [
        gbs.ModelSelection(predictions, confidence=confidence, margin=margin, seed=0).run(labels.__getitem__)
        for confidence, margin in [(0.98, 0.1), (0.98, 0), (1, 0.5)]
    ]
    contested = (predictions != predictions[:, :1]).any(axis=1).sum()
    assert results[0].n_queries < results[1].n_queries < contested <= results[2].n_queries


def test_a_few_labels_where_all_agree_find_the_errors_that_the_models_share():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1000)
    predictions = noisy(noisy(labels, [0.3], 2, rng)[:, 0], [0.01, 0.05, 0.08], 2, rng)
    selection = gbs.ModelSelection(predictions, budget=100, seed=0)
    rows = predictions[asked(selection, labels)]
    assert 5 <= (rows == rows[:, :1]).all(axis=1).sum() <= 25
    leader = next(selection.report().itertuples())
    assert leader.low < (predictions[:, leader.Index] == labels).mean() < leader.high < leader.low + 0.3


def test_a_model_that_wins_in_one_corner_of_the_votes_is_not_taken_to_win_in_another():
    predictions = [[0, 1, 0, 1]] * 100 + [[2, 3, 4, 4]] * 140
    selection = gbs.ModelSelection(predictions, seed=0)
    for row in range(30):
        selection.tell(row, 0)
    assert selection.result.probability < 0.8 and selection.ask() >= 100


def test_a_short_run_of_luck_among_unrelated_models_does_not_end_the_search():
    predictions, _ = table(5, examples=300, rates=[0.6] * 7)
    selection = gbs.ModelSelection(predictions, confidence=0.9, seed=0)
    for _ in range(3):
        selection.tell(row := selection.ask(), predictions[row, 0])
    assert selection.result.reason == "running"


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1"])
@pytest.mark.parametrize("wins", [32, 36, 50])
def test_a_lead_that_is_certain_on_the_pool_is_as_likely_on_new_examples_as_a_sign_test_says(metric, wins):
    labels = np.arange(200) % 2
    right = np.array([[1, 0]] * wins + [[0, 1]] * (60 - wins) + [[1, 1]] * 140)
    selection = gbs.ModelSelection(
        np.where(right, labels[:, None], 1 - labels[:, None]), margin=0, metric=metric, seed=0
    )
    retell(selection, list(enumerate(labels.tolist())))
    report = selection.report()
    assert report.p_within_margin[0] == 1
    assert report.p_new_examples[0] == pytest.approx(stats.beta.sf(0.5, wins + 1, 61 - wins), abs=0.08)


def test_one_win_in_five_examples_says_little_of_new_ones():
    selection = gbs.ModelSelection([[0, 1], [0, 0], [1, 1], [0, 0], [1, 1]], seed=0)
    retell(selection, list(enumerate([0, 0, 1, 0, 1])))
    assert 0.7 < selection.report().p_new_examples[0] < 0.9


@pytest.mark.parametrize("metric", ["balanced_accuracy", "f1"])
def test_a_known_label_that_got_no_vote_counts_in_its_own_class_on_new_examples(metric):
    votes = np.repeat(
        [[0, 0], [1, 1], [1, 0], [0, 1], [0, 0], [2, 0]], counts := [80, 80, 20, 20, 19, 1], axis=0
    )
    selection = gbs.ModelSelection(votes, metric=metric, seed=0)
    retell(selection, list(enumerate(np.repeat([0, 1, 0, 1, 2, 2], counts).tolist())))
    assert selection.result.best == (1,) and selection.report().p_new_examples[1] > 0.9


def test_a_file_that_is_sorted_by_its_labels_does_not_steer_the_questions():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 300)
    predictions = noisy(noisy(labels, [0.1], 2, rng)[:, 0], [0.01, 0.1], 2, rng)
    rows = np.array(asked(gbs.ModelSelection(predictions, budget=80, seed=0), labels))
    agreed = rows[predictions[rows, 0] == predictions[rows, 1]]
    assert len(agreed) > 10 and (predictions[agreed, 0] == labels[agreed]).mean() > 0.7


def test_identical_models_are_reported_together():
    predictions, labels = table()
    frame = pd.DataFrame(predictions, columns=list("abcd")).assign(twin=predictions[:, 1])
    selection = gbs.ModelSelection(frame, budget=20, seed=0)
    result = selection.run(labels.__getitem__)
    assert (result.best, result.n_queries, result.reason) == (("b", "twin"), 20, "budget")
    report = selection.report()
    assert len(report) == 4 and report.models.iloc[0] == ("b", "twin")
    assert report.p_within_margin.iloc[0] == result.probability
    assert (selection.report(0.5).low >= report.low).all() and (report.low < report.accuracy).all()


@pytest.mark.versions
def test_the_spelling_of_the_classes_changes_nothing():
    predictions, labels = table()
    words = np.array(["zebra", "ant", "moth"])
    mixed = pd.DataFrame(predictions).astype({0: float, 1: str, 2: "category", 3: "Int64"})
    expected = asked(gbs.ModelSelection(predictions, budget=6, seed=0), labels)
    for spelled, answers in [
        (words[predictions], words[labels]),
        (words[predictions].tolist(), words[labels]),
        (predictions * 10.0, labels * 10),
        (mixed, labels.astype(str)),
    ]:
        assert asked(gbs.ModelSelection(spelled, budget=6, seed=0), answers) == expected


def test_a_class_that_no_model_predicts_counts_against_them_all():
    selection = gbs.ModelSelection(table()[0], seed=0)
    before = selection.report().accuracy
    for _ in range(10):
        selection.tell(selection.ask(), "something else")
    assert (selection.report().accuracy < 0.3 * before.max()).all()
    assert selection.result.n_queries == 10 and selection.result.probability < 0.9


def test_a_skipped_example_stays_unknown():
    selection = gbs.ModelSelection([[0, 1], [1, 1]], seed=0)
    selection.tell(selection.ask(), None)
    assert (selection.result.reason, selection.result.n_queries) == ("exhausted", 0)
    assert 0.4 < selection.result.probability < 0.9


def test_saving_undoing_and_correcting_are_replays(tmp_path):
    predictions, labels = table()
    frame = pd.DataFrame(np.array(["x", "y", "z"])[predictions], columns=["a", 7, ("b", 1), "d"])
    selection = gbs.ModelSelection(frame, margin=0.03, budget=9, seed=3)
    for answer in ("x", None, "new", "z"):
        selection.tell(selection.ask(), answer)
    selection.tell(selection.history[0][0], "y")
    selection.save(tmp_path / "state.json")
    loaded = gbs.load(tmp_path / "state.json")
    assert (loaded.ask(), loaded.result, loaded.history) == (
        selection.ask(),
        selection.result,
        selection.history,
    )
    loaded.tell(loaded.ask(), "x")
    loaded.undo()
    pd.testing.assert_frame_equal(loaded.report(), selection.report())


@pytest.mark.parametrize(
    "damage",
    [
        lambda settings: settings.update(margin=-1),
        lambda settings: settings["predictions"].update(classes=[0]),
        lambda settings: settings["predictions"].update(classes=[0, 1, "1"]),
        lambda settings: settings["predictions"].update(names=[1]),
        lambda settings: settings["predictions"]["codes"].update(shape=[480]),
        lambda settings: settings["predictions"]["codes"].update(data="AAAA"),
        lambda settings: settings.pop("predictions"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    assert_refused_once_damaged(gbs.ModelSelection(table()[0]), damage, tmp_path / "state.json")


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([0, 1, 1], "examples × models"),
        ([[0, 1], [1]], "rows of one length"),
        (np.zeros((0, 3)), "examples × models"),
        (np.zeros((4, 3, 2)), "examples × models"),
        ([[0, 1], [1, np.inf]], "model 1 for example 1 is unusable"),
        ([[" ", None]], "no column of predicted classes"),
        ([[[1], 2], [3, 4]], "not a class"),
        (pd.DataFrame([[0, 1]], columns=["a", "a"]), "more than one model is named 'a'"),
        (np.random.default_rng(0).random((50, 2)), "probability"),
        (np.zeros((2, 1001)), "transpose"),
        (np.broadcast_to(0, (10**6, 100)), "random sample"),
        (np.arange(votes.MAX_CLASSES + 2).reshape(-1, 2), "limit"),
    ],
)
def test_bad_predictions_are_refused(predictions, message):
    with pytest.raises(ValueError, match=message):
        gbs.ModelSelection(predictions)


@pytest.mark.parametrize(("query", "answer"), [(-1, 0), (120, 0), (0.5, 0), (0, np.nan), (0, ""), (0, [1])])
def test_a_bad_label_changes_nothing(query, answer):
    selection = gbs.ModelSelection(table()[0], seed=0)
    with pytest.raises(ValueError):
        selection.tell(query, answer)
    assert selection.history == ()


@pytest.mark.parametrize("classes", [2, 40])
def test_a_sample_of_a_large_pool_forecasts_as_the_whole_does(monkeypatch, classes):
    predictions, labels = table(classes, examples=2000, rates=(0.2, 0.25, 0.3, 0.3, 0.4))

    def report(most_options):
        monkeypatch.setattr(outcomes, "MOST_OPTIONS", most_options)
        selection = gbs.ModelSelection(predictions, budget=150, seed=0)
        for example in range(150):
            selection.tell(example, labels[example])
        return selection.report().sort_index().drop(columns="models")

    whole, sampled = report(10**6), report(900)
    columns = ["accuracy", "low", "high"]
    np.testing.assert_allclose(sampled[columns], whole[columns], atol=0.012)
    np.testing.assert_allclose(sampled.p_best, whole.p_best, atol=0.07)


def test_the_last_askable_example_of_a_large_pool_is_found(monkeypatch):
    monkeypatch.setattr(outcomes, "MOST_OPTIONS", 8)
    selection = gbs.ModelSelection([[0, 1]] * 60, seed=0)
    for example in range(59):
        selection.tell(example, None)
    assert selection.ask() == 59
