"""A selection's labels stay with their examples when the predictions are edited, or else wait for them."""

import csv
import warnings

import numpy as np
import pandas as pd
import pytest

import bayes_gbs as gbs

CLASSES = np.array(["cat", "dog", "bird"])
NAMINGS = ("ids", "text", "counted", "counted and text", "neither")


def examples(numbers, rng, n_models=4):
    """Predictions whose index says which example a row is. The library is never shown it."""
    truth = np.asarray(numbers) % 3
    guesses = {
        f"m{model}": CLASSES[np.where(rng.random(len(truth)) < 0.5, rng.integers(3, size=len(truth)), truth)]
        for model in range(n_models)
    }
    names = {"key": [f"doc-{n}" for n in numbers], "sentence": [f"Sentence {n} says so" for n in numbers]}
    return pd.DataFrame(names | guesses, index=numbers)


def shown(frame, naming):
    """The table as a user has it."""
    hidden = {"key"} - ({"key"} if naming == "ids" else set()) | (
        {"sentence"} if "text" not in naming else set()
    )
    table = frame.drop(columns=list(hidden)).reset_index(drop=True)
    return table.assign(key=table.index) if "counted" in naming else table


def labelled(frame, naming, path, rows=range(0, 60, 4)):
    """Save labels that each name their example."""
    with warnings.catch_warnings(action="ignore"):
        table = shown(frame, naming)
        selection = gbs.ModelSelection(table, ids="key" if "key" in table else None, seed=0)
        for row in rows:
            selection.tell(selection.initial.queries[row], f"example {frame.index[row]}")
    selection.save(path)


def resumed(path, table, **options):
    """The selection after it was loaded and saved again, and the warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        selection = gbs.load(path, problem=table, **options)
    selection.save(path)
    return selection, " ".join(str(warning.message) for warning in caught)


def is_right(selection, frame):
    return all(label == f"example {frame.index[row]}" for row, label in selection.answers)


def edited(frame, edit, rng):
    models = [name for name in frame if name.startswith("m")]
    match edit:
        case "shuffle":
            return frame.sample(frac=1, random_state=rng)
        case "sort":
            return frame.sort_values(rng.choice(models))
        case "delete":
            return frame.drop(index=rng.choice(frame.index, rng.integers(1, 5), replace=False))
        case "append" | "insert":
            new = examples(10**4 + rng.choice(10**6, rng.integers(1, 5)), rng, 0)
            new = new.assign(**{name: rng.choice(CLASSES, len(new)) for name in models})
            at = len(frame) if edit == "append" else rng.integers(len(frame))
            return pd.concat([frame[:at], new, frame[at:]])
        case "move columns":
            return frame[rng.permutation(frame.columns)]
        case "add a model":
            return frame.assign(**{f"m{rng.integers(10, 10**6)}": rng.choice(CLASSES, len(frame))})
        case "remove a model":
            return frame.drop(columns=rng.choice(models))
        case "rename a model":
            return frame.rename(columns={models[0]: f"{models[0]} v2"})
        case "retrain":
            return frame.assign(**{rng.choice(models): rng.choice(CLASSES, len(frame))})
        case "notes":
            return frame.assign(notes=np.where(rng.random(len(frame)) < 0.1, "look again", None))
        case "capitals":
            return frame.assign(**{name: frame[name].str.title() for name in models})


EDITS = (
    *("shuffle", "sort", "delete", "append", "insert", "move columns", "notes", "capitals"),
    *("add a model", "remove a model", "rename a model", "retrain"),
)


@pytest.mark.parametrize("naming", NAMINGS)
def test_random_edits_leave_each_label_on_its_example_or_unplaced(tmp_path, naming):
    for seed in range(20):
        rng, path = np.random.default_rng(seed), tmp_path / f"{seed}.json"
        frame = first = examples(range(60), rng)
        labelled(first, naming, path)
        edits = rng.choice(EDITS, rng.integers(1, 4), replace=False)
        for edit in edits:
            frame = edited(frame, edit, rng)
        is_named = naming == "ids" or "text" in naming
        try:
            selection, _ = resumed(path, shown(frame, naming))
        except ValueError as error:
            assert not is_named and "nothing shows which rows are the same" in str(error), (seed, edits)
            continue
        assert is_right(selection, frame), (seed, edits)
        assert len(selection.history) + len(selection.unplaced) == 15
        if is_named:
            assert len(selection.history) == frame.index.isin(range(0, 60, 4)).sum(), (seed, edits)
        selection, _ = resumed(path, shown(first, naming))
        assert is_right(selection, first) and len(selection.history) == 15, (seed, edits)


@pytest.fixture
def frame():
    return examples(range(60), np.random.default_rng(0))


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("append", "new row"),
        ("add a model", "1 new model"),
        ("remove a model", "1 model fewer"),
        ("rename a model", "1 new model ('m0 v2'), 1 model fewer ('m0')."),
        ("retrain", "other predictions of 'm"),
        ("move columns", "models in another order"),
    ],
)
def test_an_edit_that_moves_no_row_keeps_every_label_and_is_named(tmp_path, frame, naming, edit, words):
    labelled(frame, naming, tmp_path / "s.json")
    now = edited(frame, edit, np.random.default_rng(1))
    selection, said = resumed(tmp_path / "s.json", shown(now, naming))
    assert len(selection.history) == 15 and is_right(selection, now) and words in said
    assert resumed(tmp_path / "s.json", shown(now, naming))[1] == ""


def test_equal_predictions_are_not_one_example(tmp_path):
    table = np.array([[0, 1], [1, 1], [0, 1], [0, 0], [1, 0], [1, 0]])
    selection = gbs.ModelSelection(table, seed=0)
    selection.tell(0, 1)
    selection.tell(3, 0)
    selection.save(tmp_path / "s.json")
    selection, said = resumed(tmp_path / "s.json", table[::-1])
    assert selection.history == ((2, 0),) and selection.unplaced == (({"former row": 0}, 1),)
    assert "1 saved answer has no place" in said
    with pytest.warns(UserWarning, match="no place"):
        gbs.load(tmp_path / "s.json").save(tmp_path / "s.json")
    assert resumed(tmp_path / "s.json", table)[0].history == ((0, 1), (3, 0))


def test_a_label_told_without_the_predictions_follows_its_text(tmp_path, frame):
    labelled(frame, "text", tmp_path / "s.json", rows=[3])
    selection = gbs.load(tmp_path / "s.json")
    selection.tell(7, "example 7")
    selection.save(tmp_path / "s.json")
    assert resumed(tmp_path / "s.json", shown(frame[::-1], "text"))[0].history == (
        (56, "example 3"),
        (52, "example 7"),
    )


def test_a_corrected_text_keeps_its_label_and_another_does_not(tmp_path, frame):
    labelled(frame, "text", tmp_path / "s.json", rows=[3, 9])
    frame.loc[[3, 9], "sentence"] = ["Sentence 3 says so.", "Something else"]
    selection, _ = resumed(tmp_path / "s.json", shown(frame, "text"))
    assert selection.history == ((3, "example 3"),)
    gbs.export_answers(tmp_path / "s.json", tmp_path / "labels.csv")
    with open(tmp_path / "labels.csv", newline="") as file:
        rows = [(row["sentence"], row["label"], bool(row["unplaced"])) for row in csv.DictReader(file)]
    assert rows == [("Sentence 3 says so.", "example 3", False), ("Sentence 9 says so", "example 9", True)]


def test_ids_that_were_written_anew_give_way_to_the_text(tmp_path, frame):
    with pytest.warns(UserWarning, match="'sentence' is not taken for a model"):
        selection = gbs.ModelSelection(frame, ids="key", seed=0)
    selection.tell("doc-5", "cat")
    selection.save(tmp_path / "s.json")
    now = frame[::-1].assign(key=frame["key"].to_numpy())
    assert resumed(tmp_path / "s.json", now)[0].history == (("doc-54", "cat"),)


def test_an_index_that_was_kept_through_a_sort_is_found_again(tmp_path, frame):
    table = shown(frame, "neither")
    selection = gbs.ModelSelection(table, ids=table.index, seed=0)
    selection.tell(5, "cat")
    selection.save(tmp_path / "s.json")
    assert resumed(tmp_path / "s.json", table.sort_values("m1"))[0].history == ((5, "cat"),)


@pytest.mark.parametrize("naming", ["ids", "neither"])
@pytest.mark.parametrize("names", [{"cat": "feline"}, {"cat": 0, "dog": 1, "bird": 2}])
def test_labels_take_the_new_names_of_their_classes(tmp_path, frame, naming, names):
    table = shown(frame, naming)
    selection = gbs.ModelSelection(
        table, ids=table.get("key"), models=["m0", "m1"], metric="f1", positive="cat"
    )
    selection.tell(selection.initial.queries[0], "cat")
    selection.save(tmp_path / "s.json")
    selection, said = resumed(tmp_path / "s.json", table.map(lambda cell: names.get(cell, cell)))
    assert selection.answers == ((0, names["cat"]),) and f"the class {names['cat']!r} for 'cat'" in said
    assert (selection.initial.metric.positive, selection.initial.hypotheses) == (names["cat"], ("m0", "m1"))


def test_a_corrected_label_does_not_stand_again_when_its_correction_has_no_class(tmp_path, frame):
    table = shown(frame, "ids")
    selection = gbs.ModelSelection(table, ids="key", seed=0)
    selection.tell("doc-0", "dog")
    selection.tell("doc-0", "cat")
    selection.save(tmp_path / "s.json")
    retrained = table.assign(**{f"m{n}": np.roll(["dog", "lion", "bird", "dog"] * 15, n) for n in range(4)})
    assert resumed(tmp_path / "s.json", retrained)[0].history == ()
    assert resumed(tmp_path / "s.json", table)[0].history == (("doc-0", "cat"),)


def test_another_table_with_the_same_ids_is_refused(tmp_path, frame):
    with pytest.warns(UserWarning, match="'sentence' is not taken for a model"):
        gbs.ModelSelection(frame, ids="key", seed=0).save(tmp_path / "s.json")
    other = examples(range(100, 160), np.random.default_rng(1)).assign(key=frame["key"].to_numpy())
    with pytest.raises(ValueError, match="these are other predictions"):
        resumed(tmp_path / "s.json", other)


@pytest.mark.parametrize("naming", NAMINGS)
def test_another_table_is_refused(tmp_path, frame, naming):
    labelled(frame, naming, tmp_path / "s.json")
    other = examples(range(100, 170), np.random.default_rng(1))
    with pytest.raises(ValueError, match="these are other predictions"):
        resumed(tmp_path / "s.json", shown(other, naming))


def told(table, path, ids=None, rows=range(0, 60, 4)):
    """Save labels that each name the example in the table's index."""
    with warnings.catch_warnings(action="ignore"):
        selection = gbs.ModelSelection(table.reset_index(drop=True), ids=ids, seed=0)
        for row in rows:
            selection.tell(selection.initial.queries[row], f"example {table.index[row]}")
    selection.save(path)
    return path


def n_followed(path, table):
    """The number of labels that count on an edited table. Each must be on its own example."""
    selection, _ = resumed(path, table.reset_index(drop=True))
    assert is_right(selection, table)
    return len(selection.history)


@pytest.mark.parametrize("heading", ["example", "n"])
def test_row_numbers_that_move_with_their_rows_are_followed(tmp_path, frame, heading):
    table = frame[["m0", "m1"]].assign(**{heading: range(60)})
    path, ordered = told(table, tmp_path / "s.json"), table.sort_values("m0")
    assert n_followed(path, ordered) == 15
    assert n_followed(path, ordered.drop(index=[1, 4]).assign(m9="cat")) == 14
    assert n_followed(path, table[10:]) == 12
    assert n_followed(path, table) == 15


@pytest.mark.parametrize("naming", ["ids", "text", "neither"])
@pytest.mark.parametrize("n_values", [60, 55])
def test_numbers_that_are_worked_out_anew_move_no_label(tmp_path, frame, naming, n_values):
    rng = np.random.default_rng(0)
    then, now = (shown(frame, naming).assign(rank=rng.permutation(60) % n_values) for _ in range(2))
    path = told(
        then[["rank", *shown(frame, naming)]], tmp_path / "s.json", "key" if naming == "ids" else None
    )
    assert n_followed(path, now) == 15


def test_of_two_texts_that_contradict_each_other_the_predictions_choose(tmp_path, frame):
    path = told(frame, tmp_path / "s.json")
    assert n_followed(path, frame[::-1].assign(key=frame["key"].to_numpy())) == 15


def test_ids_that_were_written_anew_over_shuffled_predictions_are_passed_over(tmp_path, frame):
    table = frame[["key", "m0", "m1"]]
    path = told(table, tmp_path / "s.json", "key")
    assert n_followed(path, table[::-1].assign(key=table["key"].to_numpy())) == 0
    assert n_followed(path, table) == 15


def test_ids_tell_apart_rows_that_are_otherwise_equal(tmp_path, frame):
    frame.iloc[40:, 1:] = frame.iloc[:20, 1:].to_numpy()
    assert n_followed(told(frame, tmp_path / "s.json", "key"), frame[::-1]) == 15


def test_a_corrected_id_is_found_by_its_text(tmp_path, frame):
    path = told(frame, tmp_path / "s.json", "key")
    assert n_followed(path, frame.replace({"doc-4": "doc-04"})[::-1]) == 15


@pytest.mark.parametrize("naming", ["text", "counted and text"])
def test_texts_that_are_corrected_side_by_side_or_blank_keep_their_labels(tmp_path, frame, naming):
    frame.loc[[20, 21, 59], "sentence"] = None
    labelled(frame, naming, path := tmp_path / "s.json", rows=[0, 4, 5, 20, 30, 59])
    frame.loc[:6, "sentence"] += "."
    now = frame.drop(index=10)
    selection, _ = resumed(path, shown(now, naming))
    assert len(selection.history) == 6 and is_right(selection, now)


def test_a_retrained_model_may_predict_each_class_as_often_as_before(tmp_path, frame):
    table = shown(frame, "neither")
    assert n_followed(told(table, tmp_path / "s.json"), table.assign(m0=np.roll(table["m0"], 7))) == 15


def test_remarks_may_be_edited_while_rows_are_deleted(tmp_path, frame):
    table = shown(frame, "neither").assign(notes=None)
    table.loc[3, "notes"] = "look again"
    path = told(table, tmp_path / "s.json")
    table.loc[[3, 9], "notes"] = [None, "odd"]
    assert n_followed(path, table.drop(index=30)) == 15


@pytest.mark.parametrize("naming", ["ids", "neither"])
@pytest.mark.parametrize("values", [["ann", "bob"], ["yes", "no"], [1, 2], ["ok", "ok"]])
def test_a_new_column_without_any_class_is_no_model(tmp_path, frame, naming, values):
    labelled(frame, naming, tmp_path / "s.json")
    selection, said = resumed(tmp_path / "s.json", shown(frame, naming).assign(checked=values * 30))
    assert selection.initial.predictions.names == ("m0", "m1", "m2", "m3") and len(selection.history) == 15
    assert "'checked' is not taken for a model" in said and "select --model checked" in said
