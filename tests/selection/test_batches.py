"""Batches that are out: they are remembered, and their labels come back to their own examples."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.selection.test_following import examples, shown


@pytest.fixture
def frame():
    return examples(range(60), np.random.default_rng(0))


@pytest.fixture
def select(cli, tmp_path, monkeypatch):
    """Runs the command on a DataFrame; gives the JSON, or else the last line of the refusal."""
    monkeypatch.chdir(tmp_path)

    def run(table, options=""):
        table.to_csv("p.csv", index=False)
        status, out, err = cli("select", "p.csv", *options.split(), "--json")
        return json.loads(out) if status == 0 else err.splitlines()[-1]

    return run


def fill(name, labels, change=lambda batch: batch):
    change(pd.read_csv(name, dtype=str).assign(label=labels)).to_csv(name, index=False)


@pytest.mark.parametrize("state", ["--state a.json", "--state new.json", ""])
@pytest.mark.parametrize("naming", ["text", "counted and text"])
@pytest.mark.parametrize("text", ["--text sentence", ""])
def test_labels_find_their_sentences_after_a_sort(select, frame, naming, text, state):
    options = text + (" --id key" if "counted" in naming else "")
    batch = select(shown(frame, naming), f"{options} --state a.json --batch 8 --to b.csv")["batch"]
    fill("b.csv", [f"new example {row}" for row in batch])
    now = frame.sort_values("m0")
    answers = select(shown(now, naming), f"{options} {state} --labels b.csv")["answers"]
    assert [label for _, label in answers] == [f"example {now.index[int(row)]}" for row, _ in answers]
    assert len(answers) == 8


def test_a_batch_without_a_check_goes_by_its_text(select, frame, write):
    write("example;sentence;label\n0;SENTENCE  7 says so;cat\n")
    assert select(shown(frame, "text"), "--labels table.csv")["answers"] == [[7, "cat"]]
    write("example,sentence,label\n7,Sentence 77 says so,cat\n")
    assert "no examples have the text" in select(shown(frame, "text"), "--labels table.csv")


def test_a_batch_whose_columns_were_sorted_apart_is_refused(select, frame):
    select(frame, "--id key --text sentence --batch 4 --to b.csv")
    fill("b.csv", "cat", lambda batch: batch.assign(key=batch["key"][::-1].to_numpy()))
    assert "sort all the columns together" in select(frame, "--id key --labels b.csv")


def test_a_batch_of_ids_that_now_name_other_texts_is_refused(select, frame):
    select(frame, "--id key --batch 4 --to b.csv")
    fill("b.csv", "cat")
    renamed = frame[::-1].assign(key=frame["key"].to_numpy())
    assert "its example has the id" in select(renamed, "--id key --labels b.csv")


def test_bare_predictions_need_the_state_once_they_are_edited(select, frame):
    table = shown(frame, "neither")
    batch = select(table, "--state s.json --batch 4 --to b.csv")["batch"]
    fill("b.csv", "cat")
    assert [row for row, _ in select(table, "--labels b.csv")["answers"]] == batch
    assert "nothing shows which example it is" in select(table[::-1], "--labels b.csv")
    answers = select(table.assign(m9=table["m0"]), "--state s.json --labels b.csv")["answers"]
    assert [row for row, _ in answers] == batch


def test_two_people_label_at_once(select, frame):
    state = "--id key --state s.json"
    first = select(frame, f"{state} --batch 3 --to a.csv")["batch"]
    second = select(frame[::-1], f"{state} --batch 3 --to b.csv")
    assert second["out"] == first + second["batch"] and len({*second["out"], second["query"]}) == 7
    assert select(frame, f"{state} --answer cat")["answers"][0][0] not in second["out"]
    fill("b.csv", ["cat", "skip", ""])
    result = select(frame, f"{state} --labels b.csv --batch 3 --to b.csv")
    assert result["batch"][0] == second["batch"][2] and result["out"] == first + result["batch"]
    result = select(frame, f"{state} --retry")
    assert result["out"] == [] and [label for _, label in result["answers"]] == ["cat", "cat"]
    fill("a.csv", "dog")
    assert select(frame, f"{state} --labels a.csv")["answers"][2:] == [[name, "dog"] for name in first]


@pytest.mark.parametrize(("naming", "options"), [("ids", "--id key"), ("text", "")])
def test_a_label_that_comes_back_for_a_deleted_example_waits_for_it(select, frame, naming, options):
    table, options = shown(frame, naming), f"{options} --state s.json"
    gone, _ = select(table, f"{options} --batch 2 --to b.csv")["batch"]
    fill("b.csv", ["cat", "dog"])
    fewer = table[table["key"] != gone] if naming == "ids" else table.drop(index=gone)
    for _ in range(2):
        result = select(fewer, f"{options} --labels b.csv")
        assert (len(result["answers"]), len(result["unplaced"]), result["out"]) == (1, 1, [])
    assert [gone, "cat"] in select(table, options)["answers"]
