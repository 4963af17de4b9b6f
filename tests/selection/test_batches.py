"""Batches that are out: they are remembered, and their labels come back to their own examples."""

import csv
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


def returned(rows, encoding="utf-8", separator=",", errors="strict"):
    """Write a batch as a person or an earlier release does, without checks."""
    with open("b.csv", "w", encoding=encoding, errors=errors, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)


def test_a_skip_that_comes_back_late_replaces_no_label(select, frame, cli):
    state = "--id key --state s.json"
    first, second = select(frame, f"{state} --batch 2 --to b.csv")["batch"]
    select(frame, f"{state} --answer {first}=dog")
    fill("b.csv", "skip")
    assert "1 skipped, but labelled before" in cli("select", "p.csv", *state.split(), "--labels", "b.csv")[2]
    result = select(frame, f"{state} --labels b.csv --batch 2 --to b.csv")
    assert result["answers"] == [[first, "dog"], [second, None]] and len(result["batch"]) == 2


def test_the_last_label_of_a_deleted_example_stands(select, frame):
    state = "--id key --state s.json"
    (gone,) = select(frame, f"{state} --batch 1 --to b.csv")["batch"]
    fewer = frame[frame["key"] != gone]
    for label in ("cat", "dog", "cat"):
        fill("b.csv", label)
        assert select(fewer, f"{state} --labels b.csv")["unplaced"] == [[gone, label]]
    fill("b.csv", "dog", lambda batch: pd.concat([batch, batch.assign(label="bird")]))
    assert "gives the same example another label" in select(fewer, f"{state} --labels b.csv")
    assert select(frame, state)["answers"] == [[gone, "cat"]]


def test_a_number_alone_is_refused_once_the_rows_have_moved(select, frame):
    table = shown(frame, "text")
    select(table, "--state s.json --answer 3=dog")
    returned([["example", "label"], [7, "cat"]])
    grown = pd.concat([table, shown(examples([99], np.random.default_rng(0)), "text")])
    assert select(grown, "--state s.json --labels b.csv")["answers"] == [[3, "dog"], [7, "cat"]]
    assert select(table[::-1], "--state s.json --answer 0=dog")["answers"][1] == [52, "cat"]
    assert "a number alone may name another" in select(table[::-1], "--state s.json --labels b.csv")


def test_a_batch_of_bare_ids_follows_its_examples_when_the_ids_are_written_anew(select):
    table = examples(range(60), np.random.default_rng(0), 20).drop(columns="sentence")
    batch = select(table, "--id key --state s.json --batch 3 --to b.csv")["batch"]
    fill("b.csv", "cat")
    renamed = table[::-1].assign(key=table["key"].to_numpy())
    result = select(renamed, "--state s.json --labels b.csv")
    assert [name for name, _ in result["answers"]] == [f"doc-{59 - int(name[4:])}" for name in batch]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_text_whose_lines_look_like_rows_goes_out_and_comes_back_whole(select, frame, separator):
    frame["sentence"] = [f"f(a,b,{n})\ng(c,d,ü)\nh(i,j,k)".replace(",", separator) for n in range(60)]
    first, second = select(frame, "--separator , --id key --text sentence --batch 2 --to b.csv")["batch"]
    texts = dict(zip(frame["key"], frame["sentence"], strict=True))
    assert list(pd.read_csv("b.csv")["sentence"]) == [texts[first], texts[second]]
    rows = [["key", "sentence", "label"], [first, texts[first], "cat"], [second, texts[second], "dog"]]
    returned(rows, "ascii", separator, "replace")
    assert select(frame, "--separator , --id key --labels b.csv")["answers"] == [
        [first, "cat"],
        [second, "dog"],
    ]


def test_a_quotation_mark_that_swallows_a_label_is_refused(select, frame, write):
    write('key,sentence,label\ndoc-1,"Sentence 1 says so,cat\ndoc-2,Sentence 2 says so",dog\n')
    assert "a quotation mark is never closed" in select(frame, "--id key --labels table.csv")


@pytest.mark.parametrize(
    ("encoding", "separator", "batch_encoding", "batch_separator"),
    [
        ("cp1251", "|", "cp1251", "|"),
        ("cp1251", "|", "utf-8-sig", ";"),
        ("utf-16-le", ":", "utf-16-le", ":"),
        ("iso-2022-jp", ";", "iso-2022-jp", ","),
        ("utf-8", ",", "utf-16", "\t"),
    ],
)
def test_a_batch_may_have_the_form_of_the_predictions_or_its_own(
    cli, frame, tmp_path, monkeypatch, encoding, separator, batch_encoding, batch_separator
):
    monkeypatch.chdir(tmp_path)
    frame = frame.replace({"cat": "кот"}).assign(sentence=frame["sentence"] + ", да;нет")
    frame.to_csv("p.csv", index=False, encoding=encoding, sep=separator)
    rows = [["key", "sentence", "label"], ["doc-4", frame["sentence"][4], "кот"]]
    returned(rows, batch_encoding, batch_separator)
    options = f"--id key --labels b.csv --encoding {encoding} --separator {separator} --json"
    assert json.loads(cli("select", "p.csv", *options.split())[1])["answers"] == [["doc-4", "кот"]]


@pytest.mark.parametrize("naming", ["example", "key"])
@pytest.mark.parametrize(
    ("text", "rewritten"),
    [
        ("猫が好き", "????"),
        ("кот и пёс", "кот и пёс".encode("cp1251").decode("cp1252")),
        ("Grüße aus Köln", "Grüße aus Köln".encode().decode("cp1252")),
        ("Łódź “nocą”", 'Lódz "noca"'),
        ("1-2", "02. Jan"),
        ("-so good", "#NAME?"),
    ],
)
def test_a_batch_without_checks_survives_a_spreadsheet(select, frame, naming, text, rewritten):
    frame.loc[7, "sentence"] = text
    name, options = ("doc-7", "--id key --encoding utf-8") if naming == "key" else (7, "--encoding utf-8")
    returned([[naming, "sentence", "label"], [name, rewritten, "cat"]], "cp1252")
    table = frame if naming == "key" else shown(frame, "text")
    assert select(table, f"{options} --labels b.csv")["answers"] == [[name, "cat"]]


def test_a_batch_comes_back_as_a_workbook_with_remarks(select, frame):
    frame["notes"] = ["look again"] + [None] * 59
    select(frame, "--id key --state s.json --answer doc-1=dog")
    rows = {"key": ["doc-0", "doc-2"], "notes": ["unsure", None], "label": ["cat", "bird"]}
    pd.DataFrame(rows).to_excel("b.xlsx", index=False)
    answers = select(frame[::-1], "--state s.json --labels b.xlsx")["answers"]
    assert answers == [["doc-1", "dog"], ["doc-0", "cat"], ["doc-2", "bird"]]


def test_numbers_that_were_sorted_apart_from_their_checks_are_refused(select, frame):
    table = shown(frame, "neither")
    select(table, "--state s.json --batch 4 --to b.csv")
    fill("b.csv", "cat", lambda batch: batch.assign(example=batch["example"][::-1].to_numpy()))
    assert "sort all the columns together" in select(table, "--state s.json --labels b.csv")


def test_a_rounded_id_does_not_bear_out_a_number_after_a_sort(select, frame):
    table = shown(frame, "ids").assign(key=[str(12345678901234500 + n) for n in range(60)])
    batch = select(table, "--id key --state s.json --batch 2 --to b.csv")["batch"]
    fill("b.csv", "cat", lambda batch: batch.assign(key="1.23457E+16"))
    assert "give the predictions that the batch came from" in select(table[::-1], "--id key --labels b.csv")
    assert [name for name, _ in select(table[::-1], "--state s.json --labels b.csv")["answers"]] == batch
