"""``bayes-gbs evaluate`` without a command: batches, scores that exist, and replays."""

import csv
import json
from pathlib import Path

import pytest

import bayes_gbs as gbs
from tests.evaluation.commands import ITEMS, TWO, calls, in_a_new_folder, saved, sh  # noqa: F401


def rows(path="batch.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill(path="batch.csv", change=lambda row: {"score": int(row["system"] == "good")}, delimiter=","):
    filled = [row | change(row) for row in rows(path)]
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, filled[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(filled)


def table(path="scores.csv", items=ITEMS, **scores):
    scores = scores or {"bad": 0, "good": 1}
    lines = [["item", *scores], *([item, *map(str, scores.values())] for item in items)]
    Path(path).write_text("".join(",".join(line) + "\n" for line in lines))
    return path


def test_batches_go_round_until_the_search_stops(evaluate):
    found = evaluate(*TWO, "--batch", 10, "--to", "batch.csv")
    while found["batch"]:
        assert found["batch"] == [[row["system"], row["item"]] for row in rows()] == found["out"]
        fill()
        found = evaluate("batch.csv", "--batch", 10, "--to", "batch.csv")
    assert (found["best"], found["reason"]) == (["good"], "confident") and "has stopped" in evaluate.notes
    assert evaluate("batch.csv", "batch.csv")["n_queries"] == found["n_queries"] == len(saved())


def test_what_is_out_is_not_handed_out_or_run_again(evaluate):
    first = evaluate(*TWO, "--precision", 1e-9, "--batch", 5, "--to", "first.csv")["batch"]
    second = evaluate("--batch", 5, "--to", "second.csv")["batch"]
    assert evaluate("--batch", 5, "--to", "first.csv")["batch"] == first
    evaluate("--budget", 14, *sh())
    assert len({*map(tuple, first + second), *calls()}) == 14
    assert evaluate("--to", "third.csv")["batch"] == [] and "--retry" in evaluate.notes
    assert len(evaluate("--to", "third.csv", "--retry")["batch"]) == 10


def test_rows_may_be_left_skipped_and_corrected(evaluate):
    evaluate(*TWO, "--batch", 3, "--to", "batch.csv")
    fill(change=lambda row: {"score": {"1": "pass", "2": "skip", "3": ""}[row["gbs_run"]]})
    assert len(evaluate("batch.csv")["out"]) == 1 and [run[2] for run in saved()] == [1, None]
    fill(change=lambda row: {"score": {"1": "0,5", "2": "skip", "3": "0"}[row["gbs_run"]]}, delimiter=";")
    assert evaluate("batch.csv")["out"] == [] and [run[2] for run in saved()] == [None, 0.5, 0]
    assert "1 in place of earlier scores; 1 already known" in evaluate.notes


def test_a_second_run_of_a_pair_is_no_second_reading(evaluate):
    options = "--systems", "good", "--items", "a", "b", "--precision", 1e-9
    evaluate(*options, "--to", "first.csv")
    evaluate("--retry", "--to", "second.csv")
    fill("first.csv"), fill("second.csv")
    for _ in range(2):
        assert evaluate("first.csv", "second.csv")["n_queries"] == len(rows("first.csv") + rows("second.csv"))


def test_awkward_names_survive_a_spreadsheet(evaluate):
    names = ["=1+1", "@sum", "007", "3-4", 'a,"b"', "naïve"]
    Path("items.txt").write_text("\n".join(names), "utf-8")
    evaluate("--systems", "+good", "--items", "items.txt", "--repeats", 1, "--to", "batch.csv")
    assert {(row["system"], row["item"][0]) for row in rows()} == {("'+good", first) for first in "'03an"}
    fill(change=lambda row: {"score": 1, "item": {"007": "7", "3-4": "04-Mar"}.get(row["item"], row["item"])})
    evaluate("batch.csv")
    assert sorted(saved()) == [("+good", name, 1) for name in sorted(names)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": 2}, "row 2, column 'score': the score '2' is off the scale"),
        ({"score": "fine"}, "'fine' is not a score"),
        ({"score": 1, "gbs_run": 9}, "handed out no such run"),
        ({"score": 1, "item": "other"}, "handed out no such run"),
    ],
)
def test_a_faulty_batch_changes_nothing(evaluate, change, message):
    evaluate(*TWO, "--batch", 3, "--to", "batch.csv")
    fill(change=lambda row: change)
    assert message in evaluate.refuses("batch.csv") and saved() == []


def test_a_batch_needs_the_state_that_wrote_it(evaluate):
    evaluate(*TWO, "--batch", 3, "--to", "batch.csv", "--state", "other.json")
    fill()
    assert "give the --state that wrote the batch" in evaluate.refuses("batch.csv", "--to", "next.csv")


def test_a_batch_overwrites_nothing_of_value(evaluate):
    assert "is no batch" in evaluate.refuses(*TWO, "--to", table())
    evaluate(*TWO, "--batch", 3, "--to", "batch.csv")
    fill()
    assert "3 scores not yet saved" in evaluate.refuses("--to", "batch.csv")
    fill(change=lambda row: {"remark": "slow"})
    assert "'remark'" in evaluate.refuses("batch.csv", "--to", "batch.csv")


def test_plain_scores_answer_a_batch(evaluate):
    system, item = evaluate(*TWO, "--batch", 2, "--to", "batch.csv")["batch"][0]
    Path("plain.csv").write_text(f"system,item,score\n{system},{item},1\n")
    assert len(evaluate("plain.csv", "--state", "evaluation.json")["out"]) == 1
    fill()
    assert evaluate("batch.csv")["n_queries"] == 2


def test_files_alone_are_reported_on_and_not_saved(evaluate):
    evaluate("--systems", "other", "--items", "a", "b", "--budget", 1, *sh())
    found = evaluate(table())
    assert (found["best"], found["n_queries"], found["state"], len(saved())) == (["good"], 80, None, 1)


@pytest.mark.parametrize(("n_lost", "verdict", "status"), [(2, "not shown worse", 0), (8, "worse", 1)])
def test_a_gate_on_files_alone_waits_for_no_rerun(evaluate, n_lost, verdict, status):
    rows = "".join(f"q{n},{int(n < 80)},{int(n < 80 - n_lost)}\n" for n in range(100))
    Path("scores.csv").write_text("item,old,new\n" + rows)
    assert evaluate("scores.csv", "--baseline", "old", status=status)["verdict"] == verdict


def test_files_count_once_and_the_search_goes_on_from_them(evaluate):
    options = "--repeats", 1, "--precision", 1e-9
    for _ in range(2):
        assert evaluate(table(items="ab", bad=0, good=""), *options, *sh())["n_queries"] == 4
    assert sorted(calls()) == [("good", "a"), ("good", "b")]
    assert evaluate(table("all.csv", "abc", bad=0.5, good=1), "--state", "evaluation.json")["n_queries"] == 6
    assert sorted(run[2] for run in saved()) == [0.5] * 3 + [1] * 3
    (aside,) = Path().glob("evaluation.json.aside-*")
    assert sorted(run[2] for run in saved(aside)) == [0, 0, 1, 1]


def test_items_that_do_not_match_are_refused(evaluate):
    assert "none match" in evaluate.refuses(table(), "--items", "x", "y")


def test_a_replay_says_what_it_saved_and_whether_it_was_right(evaluate):
    found = evaluate(table(), "--replay")
    assert found["replay"] == {
        "scores": {"bad": 0, "good": 1},
        "right": True,
        "saved": 1 - found["n_queries"] / 80,
    }
    assert found["n_queries"] < 80 and [path.name for path in Path().iterdir()] == ["scores.csv"]
    assert evaluate("scores.csv", "--replay", "--baseline", "good", status=1)["replay"]["right"] is True
    assert (
        evaluate("scores.csv", "--replay", "--baseline", "bad", "--budget", 1, status=3)["replay"]["right"]
        is None
    )
    blind = "scores.csv", "--replay", "--systems", "good", "--budget", 0
    assert "the answer is wrong" in evaluate.text(*blind)


def test_a_replay_has_repeats_and_gaps_and_does_not_see_its_own_past(evaluate):
    lines = [f"{pair},{score}" for pair in ("x,a", "x,b", "y,a") for score in (0, 1)]
    Path("runs.csv").write_text("\n".join(["system,item,score", *lines, "y,a,1", "y,a,1"]))
    found = evaluate("runs.csv", "--replay", "--precision", 1e-9, "--past", "runs.csv")
    assert found["replay"]["scores"] == {"x": 0.5, "y": 0.75} and 3 <= found["n_queries"] <= 6
    assert "1 gap" in evaluate.notes and "past is used without 'x', 'y'" in evaluate.notes


@pytest.mark.slow
def test_the_example_says_that_it_is_simulated(evaluate):
    out = evaluate.text("example", "--top", 3, "--plot", "plot.png")
    assert "are simulated" in out and "and 9 more" in out and "the answer is right" in out
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_names_stay_text_in_the_report(evaluate):
    out = evaluate.text("--systems", "\x1b[2Jx", "y", "--items", "a", "b", "--to", "batch.csv")
    assert "\x1b" not in out + evaluate.notes and r"\x1b[2Jx" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no systems to evaluate"),
        ("--systems a b -- true", "no items to evaluate"),
        ("--systems a b --items gone.txt", "there is no file gone.txt"),
        ("--systems a b --items c d", "no scores yet"),
        ("--systems a b --items c d sh run.sh {item}", "put -- before the command"),
        ("--replay", "--replay needs a table"),
        ("example --to batch.csv", "leave out --to"),
        ("example -- true", "leave out the command"),
        ("--jobs 2", "--jobs needs a command"),
        ("--jobs 0 -- true", "--jobs must be"),
        ("--timeout 0 -- true", "--timeout must be"),
        ("--batch 5", "--batch needs --to"),
        ("--to batch.xlsx", "name it batch.csv"),
        ("--to batch.csv -- true", "--to is for runs that you make yourself"),
        ("x.csv --state x.csv", "would overwrite"),
        ("example --plot plot.doc", "--plot must end in"),
    ],
)
def test_bad_options_name_the_fix_and_write_nothing(evaluate, arguments, message):
    assert message in evaluate.refuses(*arguments.split()) and not any(Path().iterdir())


def test_batches_outlive_a_load_and_a_save_in_python(evaluate):
    evaluate(*TWO, "--batch", 3, "--to", "batch.csv")
    fill()
    evaluate("batch.csv", "--batch", 2, "--to", "next.csv")
    before = json.loads(Path("evaluation.json").read_text())
    gbs.load("evaluation.json").save("evaluation.json")
    after = json.loads(Path("evaluation.json").read_text())
    assert after == before and len(after["settings"]["journal"]["out"]) == 2 and after["history"][0]["ticket"]
