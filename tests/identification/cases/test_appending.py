"""Confirming or correcting a search and adding its case, and what that does to saved searches."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import bayes_gbs as gbs
from bayes_gbs._jobs.identification.cases import growing
from tests.finite.test_search import told
from tests.identification.cases.tables import CASES, faults
from tests.jobs import SAVED

GERMAN = "Fälle\r\n\r\nNr;Grund;;läuft;Wärme;Farbe\r\n" + "".join(
    f"{row + 1};{'Lüfter' if row % 2 else 'Platte'};;{row % 2};{row % 4},5;{'grün' if row % 3 else 'rot'}\r\n"
    for row in range(10)
)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["", "\r\n"])
def test_the_row_is_written_as_the_file_has_its_own(write, encoding, ending, uncalibrated):
    path = write((GERMAN.rstrip() + ending).encode(encoding))
    search = told(gbs.read_cases(path, label="Grund"), [("läuft", "yes"), ("Wärme", 2.25), ("Farbe", None)])
    row = gbs.add_case(search, "lüfter")
    assert row == {"Nr": "", "Grund": "Lüfter", "läuft": "1", "Wärme": "2,25", "Farbe": "?"}
    assert path.read_bytes() == (GERMAN + ";Lüfter;;1;2,25;?\r\n").encode(encoding)


@pytest.mark.slow
def test_a_confirmed_case_is_learned_from_and_saved_searches_still_open(write, tmp_path, monkeypatch):
    path = write(faults().to_csv(index=False))
    search = gbs.Search(gbs.read_cases(path))
    search.run({"light": "red", "hums": "yes", "heat": 38}.get)
    search.save(state := tmp_path / "state.json")
    assert gbs.add_case(search)["fault"] == "fan"
    gbs.add_case(search, 'new, "odd" one')
    later = gbs.read_cases(path)
    assert later.hypotheses[-1] == 'new, "odd" one' and later.prior[0] == pytest.approx(31.5 / 94)
    for given in None, later:
        with pytest.warns(UserWarning, match="1 new candidate .*, 2 new cases"):
            opened = gbs.load(state, problem=given)
        np.testing.assert_array_equal(opened.posterior, told(later, search.history).posterior)
    opened.save(state)
    monkeypatch.setenv("BAYES_GBS_CACHE", str(tmp_path / "elsewhere"))
    monkeypatch.setattr(growing, "_TRIED", 1.0)  # As if another version grew other trees.
    assert gbs.load(state).history == search.history


@pytest.mark.parametrize(
    ("text", "answers", "label", "message"),
    [
        (CASES, [], "fan", "no answers"),
        (CASES, [("light", "red")], None, "not finished"),
        (CASES, [("light", "red")], " ? ", "must name"),
        (CASES, [("light", "red")], "n/a", "must name"),
        (CASES, [("light", "red")], "=SUM(A1)", "formula"),
        (CASES, [("light", "@red")], "fan", "formula"),
        (
            GERMAN.replace("Nr;Grund", "Grund;Nr").replace("2;L", "1;L").encode("cp1252"),
            [("läuft", 1)],
            "风扇",
            "cannot hold",
        ),
        ("n,a,b\np,x,\np,x,x\nq,,x\n", [("a", "yes")], "p", "change its meaning from 'no' to '\\?'"),
    ],
)
def test_a_case_that_cannot_be_added_leaves_the_file_alone(
    write, text, answers, label, message, uncalibrated
):
    before = (path := write(text)).read_bytes()
    with pytest.raises(ValueError, match=message):
        gbs.add_case(told(gbs.read_cases(path), answers), label)
    assert path.read_bytes() == before


def test_ticks_can_be_added_to_once_blanks_have_a_meaning(write, uncalibrated):
    path = write("n,a,b,c\np,x,,\np,x,x,\nq,,x,x\n")
    gbs.add_case(told(gbs.read_cases(path, blank="no"), [("a", "yes"), ("b", "no")]), "p")
    assert path.read_text().endswith("\np,x,,?\n")


def test_a_workbook_and_a_key_are_refused(tmp_path, uncalibrated):
    book = openpyxl.Workbook()
    for line in CASES.split():
        book.active.append(line.split(","))
    book.save(path := tmp_path / "cases.xlsx")
    with pytest.raises(ValueError, match=r"workbook.*\['fan', 'red', '\?'\]"):
        gbs.add_case(told(gbs.read_cases(path), [("light", "red")]), "fan")
    with pytest.raises(ValueError, match="from read_cases"):
        gbs.add_case(told(gbs.read_table(gbs.examples.MINERALS), [("lustre", "glassy")]), "talc")


@pytest.mark.parametrize(
    ("typed", "label"),
    [
        ("\n", "fan"),
        ("y\n", "fan"),
        ("DISK\n", "disk"),
        ("dsk\n\ndisk\n", "disk"),
        ("psu\npsu\n", "psu"),
        ("no\nno\ndisk\n", "disk"),
        ("\\no\n\\no\n", "no"),
        ("skip\n", None),
        ("", None),
    ],
)
def test_the_command_asks_what_it_really_was(cli, write, typed, label):
    path = write(CASES)
    status, out, _ = cli(
        "ask", path, "--cases", "--append", "--budget", 2, "--answer", "sound=hum", stdin=f"red\n{typed}"
    )
    assert status == 0 and out.startswith("fan")
    assert path.read_text() == CASES + (f"{label},red,hum\n" if label else "")


def test_a_script_adds_a_saved_search_once(cli, write, tmp_path, uncalibrated):
    command = "ask", (path := write(CASES)), "--cases", "--json", "--state", tmp_path / "state.json"
    assert json.loads(cli(*command, "--answer", "light=red", "--append")[1])["appended"] is None
    assert json.loads(cli(*command, "--append-as", "disk")[1])["appended"]["fault"] == "disk"
    for again in ["disk"], ["fan"], ["disk", "--answer", "sound=hum"]:
        status, _, err = cli(*command, "--append-as", *again)
        assert status == 2 and "already added" in err and path.read_text() == CASES + "disk,red,?\n"
    assert "as the new label 'dsk'" in cli(*command[:4], "--answer", "light=red", "--append-as", "dsk")[2]
    assert "only to cases" in cli("ask", "example", "--append")[2]


def test_a_saved_search_is_not_added_again_after_a_sort(cli, write, tmp_path, uncalibrated):
    command = "ask", (path := write(CASES)), "--cases", "--json", "--state", tmp_path / "state.json"
    assert cli(*command, "--answer", "light=red", "--append-as", "disk")[0] == 0
    header, *rows = path.read_text().splitlines()
    path.write_text(text := "\n".join([header, *sorted(rows, key=lambda row: "red" not in row)]))
    assert "already added" in cli(*command, "--append-as", "disk")[2] and path.read_text() == text


def test_the_command_resumes_a_search_with_its_overclaim(cli, write, tmp_path):
    search = told(gbs.read_cases(path := write(CASES), overclaim=0.1), [("light", "red")])
    search.save(state := tmp_path / "state.json")
    printed = json.loads(cli("ask", path, "--cases", "--json", "--state", state)[1])
    assert printed["probability"] == search.result.probability


def test_a_whole_number_is_the_label_that_the_file_has(write, uncalibrated):
    problem = gbs.read_cases(write(CASES.replace("disk", "1")))
    assert gbs.add_case(told(problem, [("light", "red")]), 1.0)["fault"] == "1"


def test_a_released_search_keeps_the_column_of_ids_that_it_answered(cli, tmp_path, uncalibrated):
    state, path = (
        shutil.copy(SAVED / name, tmp_path) for name in ("search_cases_literal.json", "vowels.csv")
    )
    now, then = gbs.read_cases(path), gbs.load(state)
    assert (now.hypotheses, now.queries) == (("hid", "hId"), ("high", "long"))
    assert (then.problem.hypotheses, then.problem.queries) == (now.hypotheses, ("Id", "high", "long"))
    np.testing.assert_array_equal(gbs.load(state, problem=now).posterior, then.posterior)
    command = "ask", path, "--cases", "--json", "--state", state
    first, second = (json.loads(cli(*command, *more)[1]) for more in (["--append-as", "hid"], []))
    assert first["probability"] == then.result.probability and first["appended"]
    assert first["answers"] == second["answers"] == [["Id", 24], ["high", "yes"]]
    assert "already added" in cli(*command, "--append-as", "hid")[2]


def test_a_search_saved_under_the_exemplar_model_goes_on_under_the_forest(
    cli, tmp_path, monkeypatch, uncalibrated
):
    """Never regenerate these files."""
    monkeypatch.chdir(shutil.copytree(SAVED / "exemplars", tmp_path / "copy"))
    history = (("light", "red|amber"), ("hums", None), ("heat", 47.5))
    forest = gbs.read_cases("faults.csv")
    for search in gbs.load("search.json"), gbs.load("search.json", problem=forest):
        assert search.history == history and "under the forest" in " ".join(search.problem.notes)
        np.testing.assert_array_equal(search.posterior, told(forest, history).posterior)
    cases = (path := Path("faults.csv")).read_text()
    path.write_text(cases.replace("green", "red", 1) + cases.splitlines()[1] + "\n")
    with pytest.warns(UserWarning, match="1 new case"):
        assert gbs.load("search.json").history == history
    path.write_text(cases)
    status, _, notes = cli("ask", path, "--cases", "--json", "--state", "search.json", "--answer", "hums=no")
    assert status == 0 and "under the forest" in notes
    again = gbs.load("search.json")  # As the command saved it.
    assert dict(again.history) == dict(history) | {"hums": "no"} and again.problem.notes == forest.notes
