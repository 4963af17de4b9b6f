"""Files of format 1, in folders named for the commits that wrote them. Never regenerate them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bayes_gbs as gbs
from tests.identification.test_resuming import loaded
from tests.jobs import SAVED

COMMITS = "1088a3a", "336d327"
CONTENTS = {
    (commit, name): then
    for commit in COMMITS
    for name, then in json.loads((SAVED / commit / "contents.json").read_text()).items()
}


@pytest.fixture
def within(tmp_path, monkeypatch):
    return lambda commit: monkeypatch.chdir(shutil.copytree(SAVED / commit, tmp_path / "copy"))


def assert_whole(search, then):
    assert list(map(list, search.history)) == then["history"] and not search.unplaced
    if then["table"] != "faults.csv":  # Cases have another model now, as has "none of these".
        expected = pd.Series(then["posterior"])
        found = search.posterior[expected.index]
        assert list(found / found.sum()) == pytest.approx(list(expected / expected.sum()), abs=1e-9)


@pytest.mark.parametrize(("commit", "name"), CONTENTS)
def test_it_opens_whole_and_is_saved_with_names(commit, name, within):
    within(commit)
    then, path = CONTENTS[commit, name], Path(f"{name}.json")
    before = path.read_bytes()
    assert_whole(search := gbs.load(path), then)
    assert path.read_bytes() == before
    search.save(path)
    assert all(isinstance(entry["query"], str) for entry in json.loads(path.read_text())["history"])
    assert_whole(gbs.load(path), then)


@pytest.mark.parametrize("commit", COMMITS)
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.sort_values("leaf"),
        lambda frame: pd.concat([frame, frame[:1].assign(nr="5", tree="rowan")]),
        lambda frame: frame.assign(bark=["grey", "brown", "brown", "black"]),
        lambda frame: frame[["nr", "tree", "thorns", "leaf", "height", "kind", "prior"]],
    ],
    ids=["sorted", "row", "column", "moved"],
)
def test_it_opens_on_a_table_that_was_edited_meanwhile(commit, change, within):
    within(commit)
    change(pd.read_csv("trees.csv", dtype=str, skiprows=2)).to_csv("trees.csv", index=False)
    assert_whole(loaded("wide.json")[0], CONTENTS[commit, "wide"])


@pytest.mark.parametrize("commit", COMMITS)
def test_cases_may_be_added_before_it_is_opened(commit, within):
    within(commit)
    with open("faults.csv", "a") as file:
        file.write("blue,lamp,no\nblue,lamp,no\n")
    search = loaded("cases.json")[0]
    assert_whole(search, CONTENTS[commit, "cases"])
    assert "lamp" in search.problem.hypotheses


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [("transposed", "leaf", "leaves", "restore the columns"), ("weighted", "oak", "elm", "restore the rows")],
)
def test_a_place_whose_name_cannot_be_found_is_never_guessed(name, old, new, message, within):
    within("336d327")
    Path("across.csv").write_text(Path("across.csv").read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        gbs.load(f"{name}.json")


def test_rulings_on_rows_that_cannot_be_found_are_named_and_the_answers_count(within):
    within("336d327")
    Path("across.csv").write_text(Path("across.csv").read_text().replace("oak", "elm"))
    search, warning = loaded("narrowed.json")
    assert search.history == (("thorns", "no"),) and search.posterior.all() and "make them again" in warning


def test_a_script_that_is_run_again_may_save_over_its_own_answers(within):
    within("336d327")
    search = gbs.Search(gbs.read_table("pairs.csv", layout="long"), seed=0)
    text = Path("long.json").read_text()
    Path("long.json").write_text(text.replace("pairs.csv", Path("pairs.csv").resolve().as_posix()))
    search.tell("thorns", "yes")
    with pytest.raises(ValueError, match="holds the answers of another search"):
        search.save("long.json")
    search.tell("keys", "no")
    search.save("long.json")
    assert gbs.load("long.json").history == search.history


DYING = """
import os, sys
from bayes_gbs._cli.main import main

def die(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove", "os.chmod") and "narrowed.json" in str(arguments[0]):
        if (left := left - 1) < 0:
            os._exit(9)

left = int(sys.argv[1])
sys.addaudithook(die)
sys.exit(main("ask across.csv --layout transposed --state narrowed.json --json --answer leaf=lobed".split()))
"""


@pytest.mark.slow
def test_a_kill_at_any_step_of_a_migration_and_its_save_loses_nothing(within):
    within("336d327")
    then, seen = CONTENTS["336d327", "narrowed"], set()
    for steps in range(100):
        shutil.copy(SAVED / "336d327" / "narrowed.json", ".")
        status = subprocess.run([sys.executable, "-c", DYING, str(steps)], capture_output=True).returncode
        search = gbs.load("narrowed.json")
        seen.add((status, version := json.loads(Path("narrowed.json").read_text())["version"]))
        if version == 2:
            assert search.history[-1] == ("leaf", "lobed")
            search.undo()
        assert_whole(search, then)
        if status != 9:
            break
    assert seen == {(9, 1), (9, 2), (0, 2)}


@pytest.mark.parametrize(
    ("name", "told", "best"),
    [
        ("units", ("length", 30), "long"),
        ("turned", ("leaf", "0"), "sloe"),
        ("angles", ("1. leaf<lower>", "oval"), "sloe"),
    ],
)
def test_an_answer_keeps_its_meaning_where_its_question_has_another_name_or_unit_now(name, told, best):
    search = gbs.load(SAVED / "336d327" / "reread" / f"{name}.json")
    assert (search.history, search.result.best) == ((told,), (best,))
