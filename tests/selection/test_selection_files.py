"""``bayes-gbs select`` with ids, gaps, metrics, batches, and states of files that read differently now."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import bayes_gbs as gbs

SAVED = Path(__file__).parents[1] / "saved" / "selections"
MAIL = """key,text,a,b,c
m1,=1+1,spam,ham,ham
m2,"f(a,b)
g(c,d)",ham,spam,ham
m3,Grüße,spam,spam,ham
m4,Hi there,ham,,spam
m5,Lunch at 1?,ham,ham,spam
"""


@pytest.fixture
def select(cli, tmp_path, monkeypatch):
    """Runs the command in a folder that holds mail.csv; gives the JSON, or else the last line of the refusal."""
    monkeypatch.chdir(tmp_path)
    Path("mail.csv").write_text(MAIL, encoding="utf-8")

    def run(command):
        status, out, err = cli("select", *command.split(), "--json")
        return json.loads(out) if status == 0 else err.splitlines()[-1]

    return run


def rows_of(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def fill(name, labels, encoding="utf-8", delimiter=","):
    header, *rows = rows_of(name)
    filled = [[*row[:-1], labels.get(row[0], "")] for row in reversed(rows)]
    with open(name, "w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *filled])


def test_json_names_what_is_left_out_and_missing(select):
    result = select("mail.csv")
    assert (result["left_out"], result["missing"]) == ({"key": "identifiers", "text": "free text"}, {"b": 1})
    assert result["id"] == f"m{result['query'] + 1}"
    assert "1 missing prediction counts as wrong: 1 of model 'b'." in result["notes"]
    forced = select("mail.csv --model key")
    assert len(forced["models"]) == 4 and forced["left_out"] == {"text": "free text"}


def test_a_class_with_a_full_stop_is_noted(select, write):
    write("a,b\ncat,cat.\ndog,dog\ncat,cat\ndog,cat\n")
    assert any("another class of 'cat.'" in note for note in select("table.csv")["notes"])


def test_the_labels_are_written_out_without_the_predictions(select, cli):
    select("mail.csv --id key --state s.json --answer m3=spam --answer m5=ham")
    Path("mail.csv").write_text(MAIL.replace("m5,Lunch at 1?,ham,ham,spam\n", ""), encoding="utf-8")
    select("mail.csv --state s.json")
    Path("mail.csv").unlink()
    rows = [row[:3] for row in csv.reader(cli("answers", "s.json")[1].splitlines())]
    assert rows == [["example", "text", "label"], ["m3", "Grüße", "spam"], ["m5", "Lunch at 1?", "ham"]]


def test_na_is_missing_among_numbers_and_a_class_among_words(select, write):
    write("a,b,label\n1,NA,1\n0,1,NA\n0,0,0\n")
    result = select("table.csv --replay label")
    assert result["missing"] == {"b": 1} and [row["true_accuracy"] for row in result["models"]] == [1, 0.5]
    write("a,b\nEU,NA\nNA,NA\n")
    assert select("table.csv")["classes"] == ["EU", "NA"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0,1\n1,1,2\n0,1,2\n", "labels ('1', '2') look coded unlike the predictions ('0', '1')"),
        ("0,0,-1\n1,1,1\n0,1,1\n", "with '0' for '-1'"),
        ("0,-1,0\n1,1,1\n", "column 'b' predicts '-1', '1' where column 'a' predicts '0', '1'"),
        ("0.2,0.1,0\n0.9,0.7,1\n", "column 'a' holds '0.2', '0.9', each a score or a probability"),
        ("hid,hid,HID\nhId,hid,hid\n", "row 2, column 'label': 'HID' could be any of"),
    ],
)
def test_a_replay_refuses_other_codings(select, write, rows, message):
    write("a,b,label\n" + rows * 4)
    assert message in select("table.csv --replay label")


def test_a_typed_label_in_another_coding_names_both(select, write):
    write("a,b\n0,1\n1,0\n")
    assert "coded '1', '2', recode them, with '0' for '1', '1' for '2'" in select("table.csv --answer 2")
    write("example,label\n0,1\n1,new 2\n", "labels.csv")
    assert "look coded unlike the predictions" in select("table.csv --labels labels.csv")["notes"][-1]


def test_a_replay_follows_the_metric_and_allows_a_third_class(select, write, cli):
    write("a,b,label\n0,1,1\n0,1,0\n0,1,0\n0,0,0\n0,0,2\n")
    assert select("table.csv --replay label")["true_best"] == ["a"]
    result = select("table.csv --replay label --metric f1")
    assert (result["best"], result["true_best"], result["regret"], result["positive"]) == (
        ["b"],
        ["b"],
        0,
        "1",
    )
    assert [(row["f1"], row["true_f1"]) for row in result["models"]] == [(0.5, 0.5), (0, 0)]
    out = cli("select", "table.csv", "--replay", "label", "--metric", "balanced_accuracy")[1]
    assert "highest balanced accuracy" in out and "the best is b at 44.4%" in out


def test_ids_and_the_metric_are_resumed_and_may_be_changed(select, cli):
    assert "key: m" in cli("select", "mail.csv", "--state", "s.json", stdin="3=ham\n")[2]
    result = select("mail.csv --state s.json --id key --metric f1 --positive spam --answer m1=spam")
    assert result["answers"] == [["m4", "ham"], ["m1", "spam"]] and result["query"] == result["id"]
    assert select("mail.csv --state s.json") == result
    assert select("mail.csv --state s.json --metric accuracy")["positive"] is None
    assert "no example has the id '0'" in select("mail.csv --state s.json --answer 0=ham")
    assert select("mail.csv --state s.json --id text")["answers"] == [["Hi there", "ham"], ["=1+1", "spam"]]
    assert "row 4, column 'a': the id 'spam' is also that of row 2" in select("mail.csv --id a")
    assert "row 5, column 'b': the id is blank" in select("mail.csv --id b")


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8", ","), ("cp1252", ";"), ("utf-16", "\t")])
def test_a_batch_goes_out_and_its_labels_come_back(select, encoding, delimiter):
    command = "mail.csv --id key --text text --state s.json"
    batch = select(f"{command} --batch 5 --to b.csv")["batch"]
    header, *rows = rows_of("b.csv")
    assert header == ["key", "text", "label"] and [row[0] for row in rows] == batch
    assert ["m1", "'=1+1", ""] in rows and ["m3", "Grüße", ""] in rows
    fill("b.csv", {"m1": "SPAM", "m2": "news", "m3": "new news", "m4": "skip"}, encoding, delimiter)
    filled = Path("b.csv").read_bytes()
    assert "holds 4 labels not yet saved" in select(f"{command} --batch 5 --to b.csv")
    assert Path("b.csv").read_bytes() == filled
    result = select(f"{command} --labels b.csv --batch 5 --to b.csv")
    assert dict(result["answers"]) == {"m1": "spam", "m2": "news", "m3": "news", "m4": None}
    assert rows_of("b.csv")[1:] == [["m5", "Lunch at 1?", ""]]


def test_labels_are_taken_whole_or_not_at_all_and_changes_are_reported(select, write):
    command = "mail.csv --state s.json --labels table.csv"
    select("mail.csv --state s.json --answer 0=ham")
    saved = Path("s.json").read_bytes()
    write("key,example,label\nm2,1,ham\nm3,2,spma\nm9,,ham\nm1,3,ham\nm2,1,spam\n")
    refusal = select(command)
    for fault in (
        "row 3: no model predicts 'spma'",
        "row 4: no example has the id 'm9'",
        "row 5: example 3 has the id 'm4', not 'm1'",
        "row 6: row 2 gives the same example another label",
    ):
        assert fault in refusal
    assert "is not overwritten" in select("mail.csv --batch 1 --to mail.csv")
    assert Path("s.json").read_bytes() == saved
    write("example,label\n0,spam\n1,ham\n")
    assert select(command)["changed"] == [{"example": 0, "was": "ham", "now": "spam"}]
    assert select(command)["changed"] == []
    assert select("mail.csv --state s.json --undo")["answers"] == [[0, "spam"]]


def test_ids_and_classes_survive_a_spreadsheet(select, write):
    write("id,a,b\n007,01,02\n7,02,01\n1-2,01,02\n12345678901234567,02,01\n", "codes.csv")
    select("codes.csv --id id --batch 4 --to b.csv")
    first, header = sorted(rows_of("b.csv"))[::4]
    assert (first[:2], header) == (["007", "0"], ["id", "example", "check", "label"])
    write("id;example;label\n7;0;1\n7;1;2\n02. Jan;2;1\n1,23457E+16;3;2\n")
    answers = select("codes.csv --id id --labels table.csv")["answers"]
    assert answers == [["007", "01"], ["7", "02"], ["1-2", "01"], ["12345678901234567", "02"]]
    write("id,label\n1.23457E+16,1\n")
    assert "a spreadsheet has rewritten it" in select("codes.csv --id id --labels table.csv")


@pytest.mark.parametrize(
    ("name", "models", "answers"),
    [
        ("dropped", ["new", "old", "older"], [[0, "12"], [2, "31"]]),
        ("kept", ["a", "b", "p", "signs"], [[0, "1"], [1, "0"]]),
        ("merged", ["a", "b"], [[1, "had"], [2, "hid"]]),
    ],
)
def test_a_state_of_the_first_release_keeps_its_models(select, name, models, answers):
    """Never regenerate these files."""
    shutil.copytree(SAVED, ".", dirs_exist_ok=True)
    result = select(f"{name}.csv --state {name}.json")
    assert sorted(model for row in result["models"] for model in row["models"]) == models
    assert result["answers"] == answers
    assert any("1 new model ('new')" in line for line in result["edits"]) == (name == "dropped")
    assert [list(pair) for pair in gbs.load(SAVED / f"{name}.json").history] == answers


def test_states_that_hold_no_text_follow_a_sort_as_far_as_they_can(select):
    """Never regenerate these files."""
    shutil.copytree(SAVED, ".", dirs_exist_ok=True)
    header, *rows = Path("pets.csv").read_text().splitlines()
    Path("reversed.csv").write_text("\n".join([header, *rows[::-1]]))
    result = select("reversed.csv --state pets_by_id.json")
    assert result["answers"] == [["p0", "bird"], ["p1", "dog"], ["p4", "cat"]]
    result = select("reversed.csv --state pets_by_row.json")
    assert result["answers"] == [[10, "dog"], [7, "cat"], [4, None]]
    assert result["unplaced"] == [[{"former row": 0}, "bird"]]
    answers = select("pets.csv --state pets_by_row.json")["answers"]
    assert answers == [[0, "bird"], [1, "dog"], [4, "cat"], [7, None]]
