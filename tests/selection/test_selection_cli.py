"""``bayes-gbs select``."""

import json

import pytest

PETS = """id,sentence,label,good,twin,bad,worse
0,It purrs,cat,cat,cat,dog,dog
1,It barks \x1b[2J,dog,dog,dog,cat,dog
2,It sings,bird,bird,bird,bird,cat
3,It naps,cat,cat,cat,cat,cat
4,It digs,dog,dog,dog,dog,bird
5,It swims,fish,dog,dog,cat,bird
"""


@pytest.fixture
def pets(tmp_path):
    path = tmp_path / "pets.csv"
    path.write_text(PETS)
    return path


def test_a_replay_reports_the_true_accuracies(cli, pets):
    status, out, err = cli("select", pets, "--replay", "label", "--json")
    result = json.loads(out)
    assert (status, result["best"], result["reason"], result["regret"]) == (
        0,
        ["good", "twin"],
        "exhausted",
        0,
    )
    assert sorted(example for example, _ in result["answers"]) == [0, 1, 2, 4, 5]
    truth = {row["models"][0]: row["true_accuracy"] for row in result["models"]}
    assert truth == pytest.approx({"good": 5 / 6, "bad": 3 / 6, "worse": 2 / 6})
    assert "'id' is not taken for a model" in err and "'sentence' is not taken for a model" in err
    assert "No model ever predicts 'fish'" in err
    _, out, _ = cli("select", pets, "--replay", "label", "--top", 1)
    assert "good = twin" in out and "and 2 more" in out and "Regret: 0.00 points" in out


def test_the_dialogue_shows_text_catches_slips_saves_and_resumes(cli, pets, tmp_path):
    options = ("select", pets, "--text", "sentence", "--state", tmp_path / "state.json")
    status, _, err = cli(*options, stdin="0=CAT\n2=brid\n5=new fish\n2=bird\n4=skip\n")
    assert status == 0 and "no model predicts 'brid'" in err
    assert "sentence: It barks \\x1b[2J" in err and "\x1b" not in err
    result = json.loads(cli(*options, "--json")[1])
    assert result["answers"] == [[0, "cat"], [5, "fish"], [2, "bird"], [4, None]]
    assert (result["query"], result["text"]) == (1, {"sentence": "It barks \x1b[2J"})
    result = json.loads(cli(*options, "--json", "--answer", "dog", "--margin", 0.2)[1])
    assert (result["n_queries"], result["reason"], result["margin"]) == (4, "exhausted", 0.2)


def test_changed_predictions_resume_and_another_table_does_not(cli, pets, tmp_path):
    state = tmp_path / "state.json"
    cli("select", pets, "--state", state, "--answer", "cat")
    pets.write_text(PETS.replace("cat,bird\n", "cat,cat\n"))
    status, _, err = cli("select", pets, "--state", state)
    assert status == 0 and "after 1 answer" in err and "has other predictions of 'worse'." in err
    saved = state.read_bytes()
    pets.write_text("sentence,good,bad\nIt flies,bird,dog\nIt hunts,cat,bird\nIt howls,dog,bird\n")
    status, _, err = cli("select", pets, "--state", state, "--answer", "cat")
    assert status == 2 and "these are other predictions" in err and state.read_bytes() == saved


@pytest.mark.parametrize(
    "content",
    [
        "label;a;b\n1;1,0;0\n0;0,0;0\n0;1,0;0\n1;1,0;0\n",
        "label,a,b\nyes,Yes,no\nno,NO,no\nno,yes,no\nYES,yes,no\n",
    ],
)
def test_spellings_of_one_class_are_one_class(cli, pets, content):
    pets.write_text(content)
    result = json.loads(cli("select", pets, "--replay", "label", "--json")[1])
    assert len(result["classes"]) == 2 and [row["true_accuracy"] for row in result["models"]] == [0.75, 0.5]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\n1,\n0,?\n", (), "'b' is not taken for a model, since it holds no prediction"),
        ("id,a\n0,1\n1,1\n", (), "two or more models"),
        ("a,b\n" + "".join(f"0.{i}1,0.{i}3\n" for i in range(40)), (), "probabilit"),
        ("label,a,b\npos,1,0\nneg,0,1\n", ("--replay", "label"), "spell the classes alike"),
        (PETS, ("--text", "missing"), "has no column 'missing'"),
        (PETS, ("--margin", "1"), "margin must be"),
        (PETS, ("--answer", "9=cat"), "from 0 to 5"),
        (PETS, ("--replay", "label", "--undo"), "leave out"),
    ],
)
def test_bad_input_gets_a_line_and_status_2(cli, pets, content, options, message):
    pets.write_text(content)
    status, out, err = cli("select", pets, *options)
    assert (status, out) == (2, "") and message in err.splitlines()[-1]
