"""What ModelSelection makes of the user's columns, ids, gaps and labels."""

import numpy as np
import pandas as pd
import pytest

import bayes_gbs as gbs
from bayes_gbs._core.loop import retell
from tests.selection.test_selection import table


def frame_of(classes=2):
    predictions, labels = table(classes, rates=(0.35, 0.05, 0.3))
    return pd.DataFrame(predictions, columns=["weak", "best", "mid"]), labels


def accuracies(selection, labels):
    for example, label in zip(selection.initial.queries, labels, strict=True):
        selection.tell(example, label)
    return selection.report().iloc[:, 0].to_dict()


@pytest.mark.parametrize("heading", ["label", "y_true", "Target", "id"])
def test_a_column_of_labels_or_ids_is_no_model_unless_it_is_named(heading):
    frame, labels = frame_of()
    frame[heading] = labels
    with pytest.warns(UserWarning, match=rf"'{heading}' is not taken for a model.*models=\["):
        assert gbs.ModelSelection(frame).initial.hypotheses == ("weak", "best", "mid")
    assert gbs.ModelSelection(frame, models=["mid", heading]).initial.hypotheses == ("mid", heading)


def test_models_with_free_answers_are_told_from_ids_and_text():
    rng = np.random.default_rng(0)
    truth, wrong, worse = rng.integers(10**5, size=(3, 60))
    old = np.where(rng.random(60) < 0.3, truth, wrong)
    frame = pd.DataFrame({"old": old, "older": old, "new": np.where(rng.random(60) < 0.9, truth, worse)})
    frame = frame.assign(nr=range(60), question=[f"How many {n}?" for n in truth])
    frame.loc[3, "remarks"] = "checked"
    with pytest.warns(UserWarning) as caught:
        assert gbs.ModelSelection(frame).initial.predictions.names == ("old", "older", "new")
    first, second, third = (str(warning.message) for warning in caught)
    assert "'remarks' is not taken for a model" in third
    assert "'nr'" in first and "identifiers" in first and "'question'" in second and "free text" in second


@pytest.mark.parametrize(
    ("classes", "recode", "message"),
    [
        (2, lambda own: 2 * own - 1, "'best' predicts -1, 1 where column 'weak' predicts 0, 1"),
        (2, lambda own: own + 1, "'best' predicts 1, 2 where"),
        (2, lambda own: own.map({0: "no", 1: "yes"}), "'best' predicts 'no', 'yes' where"),
        (3, lambda own: "LABEL_" + own.astype(str), "'best' predicts 'LABEL_0'"),
        (5, lambda own: own + 1, "'best' predicts 1, 2, 3, 4 and 1 more"),
        (60, lambda own: own + 1, "'best' predicts"),
        (2, lambda own: own * 0.5 + own.index % 5 / 10, "'best' holds .* a probability"),
    ],
)
def test_a_model_coded_unlike_the_others_is_refused_unless_it_is_named(classes, recode, message):
    frame, _ = frame_of(classes)
    frame["best"] = recode(frame["best"])
    with pytest.raises(ValueError, match=message):
        gbs.ModelSelection(frame)
    with pytest.warns(UserWarning, match="'best'"):
        assert "best" in gbs.ModelSelection(frame, models=frame.columns).initial.hypotheses


def test_models_that_lack_some_classes_and_ratings_in_halves_are_no_clash():
    frame, _ = frame_of(3)
    gbs.ModelSelection(frame.assign(weak=frame.weak.clip(0, 1), mid=frame.mid.clip(1, 2)))
    assert sorted(gbs.ModelSelection(frame / 2).classes) == [0, 0.5, 1]


def test_case_matters_only_where_one_model_uses_both():
    with pytest.warns(
        UserWarning, match="Read the class 'HAD' as 'had'|'hid', 'hId' are different"
    ) as caught:
        selection = gbs.ModelSelection([["hid", "hid"], ["hId", "HAD"], ["had", "hid"]])
    assert len(caught) == 2 and selection.classes == ("hid", "hId", "had")
    with pytest.raises(ValueError, match="'HID' could be any of the classes 'hid', 'hId'"):
        selection.tell(0, "HID")
    assert accuracies(selection, ["hId", "hId", "Had"]) == pytest.approx({0: 2 / 3, 1: 0})
    assert selection.history[2] == (2, "had")


@pytest.mark.parametrize(("classes", "coding"), [(2, [1, 2]), (2, [-1, 1]), (2, ["a", "b"]), (3, [1, 2, 3])])
def test_labels_in_another_coding_get_a_warning_and_no_confidence(classes, coding):
    frame, labels = frame_of(classes)
    selection = gbs.ModelSelection(frame, confidence=0.6, budget=25, seed=0)
    with pytest.warns(UserWarning, match=r"labels \(.*\) look coded unlike the predictions \(0, 1") as caught:
        assert selection.run(lambda row: coding[labels[row]]).reason == "budget"
    assert len(caught) == 1


def ratings(lowest, seed):
    """Five ratings, which six models of seven tend to put one too low."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(5, size=300)
    slips = rng.choice([-1, 0, 1], (300, 7), p=[0.7, 0.25, 0.05])
    slips[:, 3] = rng.choice([-1, 0, 1], 300, p=[0.25, 0.5, 0.25])
    return (labels[:, None] + slips).clip(0, 4) + lowest, labels + lowest


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("lowest", [0, 1])
def test_correct_ratings_draw_no_warning_though_most_models_put_them_too_low(lowest, seed):
    predictions, labels = ratings(lowest, seed)
    result = gbs.ModelSelection(predictions, confidence=0.9, seed=seed).run(labels.__getitem__)
    assert (result.best, result.reason) == ((3,), "confident")


def test_labels_that_avoid_a_class_and_fit_a_shift_get_a_warning_once_they_are_many():
    predictions, labels = table(3, examples=200, rates=(0.1, 0.2, 0.3))
    selection, rows = gbs.ModelSelection(predictions, seed=0), np.flatnonzero(labels < 2)
    for row in rows[:29]:
        selection.tell(row, labels[row] + 1)
    with pytest.warns(UserWarning, match="coded unlike"):
        selection.tell(rows[29], labels[rows[29]] + 1)


@pytest.mark.parametrize("label", [0.7, "0.7", "0,7", np.float32(0.25), 1e-5, -1.5])
def test_a_fraction_among_whole_classes_is_refused(label):
    selection = gbs.ModelSelection(frame_of(3)[0])
    with pytest.raises(ValueError, match="not a whole number, as the classes .* are"):
        selection.tell(0, label)
    selection.tell(0, 2.0)
    assert selection.history == ((0, 2),)


def test_labels_that_are_all_1_settle_nothing_until_a_0_comes():
    selection = gbs.ModelSelection([[0, 1]] * 30, confidence=0.6, seed=0)
    for example in range(16):
        selection.tell(example, 1)
    assert selection.result.reason == "running" and selection.result.probability > 0.9
    selection.tell(16, 0)
    selection.tell(17, 2)
    selection.tell(18, 1)
    assert (selection.result.best, selection.result.reason) == ((1,), "confident")


def test_yes_for_1_is_refused_and_still_loads(tmp_path):
    selection = gbs.ModelSelection(frame_of()[0])
    with pytest.raises(
        ValueError, match="'yes' is coded unlike the predictions, which are 0, 1.*1 for 'yes'"
    ):
        selection.tell(0, "yes")
    retell(selection, [(0, "yes")])
    selection.save(tmp_path / "old.json")
    assert gbs.load(tmp_path / "old.json").history == ((0, "yes"),)


@pytest.mark.parametrize(
    "predictions",
    [
        [[1, None], [0, 0], [1, " "], [0, 1]],
        [[1, np.ma.masked], [0, 0], [1, np.nan], [0, 1]],
        np.array([[1, np.nan], [0, 0], [1, np.nan], [0, 1]]),
        np.ma.masked_equal([[1, 9], [0, 0], [1, 9], [0, 1]], 9),
        list(np.ma.masked_equal([[1, 9], [0, 0], [1, 9], [0, 1]], 9)),
        pd.DataFrame([[1, None], [0, 0], [1, None], [0, 1]], dtype="Int64"),
        pd.DataFrame([["1", None], ["0", "0"], ["1", None], ["0", "1"]], dtype="category"),
    ],
)
def test_a_missing_prediction_is_wrong_even_against_a_new_class(predictions):
    with pytest.warns(UserWarning, match="2 missing predictions count as wrong: 2 of model 1"):
        selection = gbs.ModelSelection(predictions)
    assert len(selection.classes) == 2
    assert accuracies(selection, [1, 0, "other", 0]) == pytest.approx({0: 3 / 4, 1: 1 / 4})


def test_a_column_without_predictions_is_left_out():
    with pytest.warns(UserWarning, match="'gone' is not taken for a model, since it holds no prediction"):
        assert "gone" not in gbs.ModelSelection(frame_of()[0].assign(gone=np.nan)).initial.hypotheses


@pytest.mark.parametrize(
    "ids", [np.arange(500, 380, -1), [f"doc-{n}" for n in range(120)], pd.date_range("2020", periods=120)]
)
def test_examples_go_by_their_ids(ids, tmp_path):
    frame, labels = frame_of()
    by_row = gbs.ModelSelection(frame, budget=3, seed=0)
    by_row.run(labels.__getitem__)
    for selection in (
        gbs.ModelSelection(frame.assign(key=ids), ids="key", budget=3, seed=0),
        gbs.ModelSelection(frame, ids=ids, budget=3, seed=0),
    ):
        assert set(selection.ask_batch(2)) < set(ids)
        selection.run(dict(zip(ids, labels, strict=True)).__getitem__)
        assert selection.history == tuple((ids[row], label) for row, label in by_row.history)
    selection.save(tmp_path / "state.json")
    loaded = gbs.load(tmp_path / "state.json")
    loaded.tell(ids[7], 1)
    assert [str(query) for query, _ in loaded.history] == [
        str(ids[row]) for row in (*dict(by_row.history), 7)
    ]
    with pytest.raises(ValueError, match="no example has the id 7"):
        loaded.tell(7, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ids": ["a", "b", "a"]}, "more than one example has the id 'a'"),
        ({"ids": [1.0, np.nan, 2.0]}, "the id is blank at position 1"),
        ({"ids": ["a"]}, "1 ids for 3 examples"),
        ({"ids": {"a", "b", "c"}}, "in order"),
        ({"ids": "key"}, "no column 'key'"),
        ({"models": "a"}, "must be a list"),
        ({"models": ["a", "c"]}, "no column 'c'"),
        ({"models": ["a", "b"], "ids": "a"}, "both ids and models"),
    ],
)
def test_bad_ids_and_models_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gbs.ModelSelection(pd.DataFrame({"a": [0, 1, 1], "b": [1, 0, 1]}), **options)


def test_the_metric_names_the_report_and_is_saved(tmp_path):
    predictions = [["ham", "spam"], ["ham", "spam"], ["ham", "spam"], ["ham", "ham"]]
    selection = gbs.ModelSelection(predictions, metric="f1", positive="Spam")
    selection.save(tmp_path / "state.json")
    loaded = gbs.load(tmp_path / "state.json")
    assert accuracies(loaded, ["spam", "ham", "ham", "ham"]) == pytest.approx({0: 0, 1: 1 / 2})
    assert (loaded.report().columns[0], loaded.result.best) == ("f1", (1,))


@pytest.mark.parametrize(("ours", "theirs"), [(0, -1), (-1, 0), (1, -1)])
def test_classes_centred_on_0_are_another_coding(ours, theirs):
    predictions, labels = table()
    selection = gbs.ModelSelection(predictions + ours, confidence=0.9, budget=25, seed=0)
    with pytest.warns(UserWarning, match="coded unlike"):
        assert selection.run((labels + theirs).__getitem__).reason == "budget"


def test_grades_in_fifths_and_models_that_each_lack_a_class_are_taken():
    predictions, _ = table(5)
    assert sorted(gbs.ModelSelection((predictions + 1) / 5).classes) == [0.2, 0.4, 0.6, 0.8, 1]
    with pytest.warns(UserWarning, match="spell the classes alike"):
        assert len(gbs.ModelSelection(table(4)[0].clip([0, 0, 0, 1], [2, 2, 2, 3])).report()) == 4


def test_as_many_classes_as_a_byte_holds_load_again(tmp_path):
    gbs.ModelSelection(np.tile(np.arange(128)[:, None], 3), seed=0).save(tmp_path / "state.json")
    assert gbs.load(tmp_path / "state.json").classes == tuple(range(128))


def test_a_truth_is_read_by_its_ids():
    (predictions, labels), rng = table(), np.random.default_rng(0)
    ids = rng.permutation(len(labels))
    belief, truth = (
        gbs.ModelSelection(predictions, ids=ids, seed=0).belief,
        pd.Series(labels, ids).sort_index(),
    )
    assert list(map(belief.oracle(truth, rng), ids)) == labels.tolist()
    with pytest.raises(ValueError, match="no label for 0"):
        belief.oracle(truth[1:], rng)
