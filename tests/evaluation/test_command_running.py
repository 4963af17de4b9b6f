"""``bayes-gbs evaluate`` with a command: its names, its scores and its failures."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

import bayes_gbs as gbs
from tests.evaluation.commands import ITEMS, SCORE, TWO, calls, in_a_new_folder, saved, sh  # noqa: F401
from tests.manual import shell

ONE = "--systems", "good", "--repeats", 1, "--precision", 1e-9, "--confidence", 1
GATE = *TWO, "--baseline"


def test_it_finds_the_best_and_saves_every_run(evaluate):
    found = evaluate(*TWO, "--jobs", 4, *sh())
    assert found["best"] == ["good"] and found["reason"] == "confident"
    assert found["spent"]["runs"] == len(calls()) < found["spent"]["full_runs"] == 80
    assert sorted(saved()) == sorted((system, item, system == "good") for system, item in calls())
    assert gbs.load("evaluation.json").result.best == ("good",)
    assert evaluate(*TWO, *sh())["n_queries"] == evaluate()["n_queries"] == found["n_queries"] == len(calls())


def test_the_budget_holds_with_many_jobs(evaluate):
    assert (
        evaluate(*TWO, "--confidence", 1, "--budget", 3, "--jobs", 8, *sh())["n_queries"] == len(calls()) == 3
    )


@pytest.mark.parametrize(
    ("options", "status", "verdict"),
    [(["good"], 1, "worse"), (["bad"], 0, "not worse"), (["bad", "--budget", 1], 3, "undecided")],
)
def test_a_gate_has_an_exit_status(evaluate, options, status, verdict):
    assert evaluate(*GATE, *options, *sh(), status=status)["verdict"] == verdict


def test_the_baseline_need_not_be_listed(evaluate):
    found = evaluate(
        "--baseline", "good", "--systems", "bad", "--items", *ITEMS, "--budget", 0, *sh(), status=3
    )
    assert {row["system"] for row in found["systems"]} == {"bad", "good"}


def test_names_reach_the_command_as_they_are(evaluate):
    names = ["$(touch hacked)", "a b; 'c'", "--help", "{system}", "é*"]
    Path("items.txt").write_text("\n".join(names), "utf-8")
    script = 'test "$2" = "$EVAL_ITEM" && test "$1" = -- && test "$3" = --of=good && echo 1'
    evaluate(*ONE, "--items", "items.txt", *sh(script), "sh", "--", "{item}", "--of={system}")
    assert sorted(saved()) == [("good", name, 1) for name in sorted(names)] and not Path("hacked").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["sh", "-c", "echo {item}"], "never put into a script"),
        (["bash", "-ec", "{system}"], "never put into a script"),
        (["python", "-c", "print('{item}')"], "never put into a script"),
        (["echo", "{item}"], "'-x' would be taken for an option"),
        (["echo", "--ids={items}"], "'a,b' has one"),
        (["echo", "{items}", "{item}"], "choose one"),
        (["./missing"], "cannot start"),
    ],
)
def test_a_command_that_cannot_work_is_refused(evaluate, command, message):
    Path("items.txt").write_text("-x\na,b\n")
    assert message in evaluate.refuses(*ONE, "--items", "items.txt", "--", *command)


def test_only_a_last_line_that_is_a_score_counts(evaluate):
    printed = {
        "bare": ("loaded 3 models\n0.25\n\n", 0.25),
        "labelled": ("Score: 50%", 0.5),
        "coloured": ("\x1b[32mPASS\x1b[0m\n", 1),
        "false": ("False\r\n", 0),
        "sentence": ("rate limit: retry in 1\n", None),
        "letter": ("C\n", None),
        "nan": ("nan\n", None),
        "huge": ("1e999\n", None),
        "silent": ("", None),
    }
    for name, (text, _) in printed.items():
        Path(name).write_text(text)
    evaluate(*ONE, "--items", *printed, "--", "cat", "{item}")
    assert {item: score for _, item, score in saved()} == {
        name: score for name, (_, score) in printed.items()
    }


def test_a_failed_run_is_retried_shown_and_tried_again_next_time(evaluate):
    script = "test $EVAL_ITEM != b || test -e mended || { echo 1; echo no key >&2; exit 4; }; echo 1"
    arguments = *ONE, "--items", "a", "b", "c", *sh(script)
    out = evaluate.text(*arguments)
    assert Counter(item for _, item in calls()) == {"a": 1, "b": 3, "c": 1} and ("good", "b", None) in saved()
    assert "3 calls failed: 3 exited with status 4" in out and "next time: 1 run" in out
    assert "saying 'no key'" in evaluate.notes
    assert ["no key" in log.read_text() for log in Path("evaluation.json.logs").iterdir()] == [True] * 3
    Path("mended").touch()
    assert evaluate(*arguments)["n_queries"] == 3 and len(calls()) == 6


def test_a_retry_that_works_counts(evaluate):
    found = evaluate(*TWO, *sh(f'mkdir "$EVAL_SYSTEM$EVAL_ITEM" && exit 1; {SCORE}'))
    assert found["best"] == ["good"]
    assert found["failures"] == {"calls": {"exited with status 1": found["n_queries"]}, "given_up": {}}


def test_a_failure_can_count_as_the_lowest_score(evaluate):
    arguments = *ONE, "--items", "a", "b", "c", "--scale", 1, 5
    command = sh("test $EVAL_ITEM = b && echo 4")
    found = evaluate(*arguments, "--on-failure", "lowest", *command)
    assert sorted(saved()) == [("good", "a", 1), ("good", "b", 4), ("good", "c", 1)] and len(calls()) == 3
    assert found["failures"]["given_up"] == {"good": 2}
    assert "counted under --on-failure lowest" in evaluate.refuses(*arguments, *command)


def test_a_run_is_ended_at_the_time_limit(evaluate):
    options = *ONE, "--items", "a", "b", "--timeout", 0.01, "--on-failure", "lowest"
    assert "timed out" in evaluate.refuses(*options, *sh("echo 1; sleep 600")) and saved() == []


@pytest.mark.parametrize("failure", ["skip", "lowest"])
@pytest.mark.parametrize("broken", ["*", "good", "bad"])
def test_a_system_that_always_fails_ends_a_gate_early(evaluate, broken, failure):
    script = f"case $EVAL_SYSTEM in {broken}) echo no such model; exit 1;; esac; echo 0"
    message = evaluate.refuses(*GATE, "good", "--on-failure", failure, *sh(script))
    assert "got no score on 13 items in a row" in message and "no such model" in message
    assert len(calls()) < 30 and not any(broken in ("*", system) for system, *_ in saved())


def test_a_gate_on_few_items_does_not_pass_on_failures_alone(evaluate):
    gate = "--systems", "new", "--baseline", "old", "--items", "a", "b", "--on-failure", "lowest"
    assert "got no score on 2 items" in evaluate.refuses(*gate, "--", "false")


def test_an_outage_is_not_saved_as_lowest_scores(evaluate):
    script = "test $(wc -l < calls) -le 3 && echo 1"
    assert "in a row" in evaluate.refuses(*ONE, "--items", *ITEMS, "--on-failure", "lowest", *sh(script))
    assert [score for *_, score in saved()] == [1, 1, 1, 0]


@pytest.mark.slow
def test_items_that_always_fail_do_not_condemn_a_system(evaluate):
    arguments = *ONE, "--items", *range(100), *sh("test $((EVAL_ITEM % 2)) = 0 && echo 1")
    for _ in range(2):  # The second time, only those that fail are left.
        found = evaluate(*arguments)
        assert (found["n_queries"], found["failures"]["given_up"]) == (50, {"good": 50})
        assert evaluate()["n_queries"] == 50 and "no score in 50 runs" in evaluate.notes


def test_a_score_off_the_scale_waits_for_the_right_scale(evaluate):
    arguments = *ONE, "--items", "a", "b"
    assert re.search("printed 7 .* --scale LOW HIGH", evaluate.refuses(*arguments, *sh("echo 7")))
    found = evaluate(*arguments, "--scale", 0, 10, *sh("echo 7"))
    assert (found["margin"], found["n_queries"], len(calls())) == (0.1, 2, 2)


def test_a_call_takes_several_items_and_keeps_what_it_finished(evaluate):
    script = (
        'echo start; for item; do test "$item" != q3 || { printf "q3 0"; exit 1; }; echo "$item: 1"; done'
    )
    found = evaluate(*ONE, "--items", *ITEMS[:12], "--batch", 6, *sh(script), "sh", "{items}")
    assert {item: score for _, item, score in saved()} == dict.fromkeys(ITEMS[:12], 1) | {"q3": None}
    assert found["n_queries"] == 11 and len(calls()) < 11


def test_a_batch_can_be_one_argument_or_a_variable(evaluate):
    script = (
        'test "$1" = "--ids=$(echo "$EVAL_ITEMS" | paste -sd, -)" && echo "$EVAL_ITEMS" | sed "s/$/,0.5/"'
    )
    evaluate(*ONE, "--items", "a 1", "b", "c", *sh(script), "sh", "--ids={items}")
    assert sorted(saved()) == [("good", item, 0.5) for item in ("a 1", "b", "c")] and len(calls()) == 1


@pytest.mark.slow
def test_the_manuals_example_with_inspect(tmp_path):
    if (program := shutil.which("inspect")) is None:
        pytest.skip("inspect-ai is not on the path; it brings 80 packages, so no extra installs it")
    page = (Path(__file__).parents[2] / "docs/score-files.md").read_text(encoding="utf-8")
    script, lines = re.findall(r"^```text\n(.*?)^```", page, re.S | re.M)
    (tmp_path / "sums.py").write_text(script)
    environment = os.environ | {"XDG_DATA_HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    printed = shell(lines, tmp_path, environment, commands=Path(program).parent)
    searched, read = re.findall(r"^mockllm/careful .* confident.*", printed, re.M)
    assert searched.partition(" after ")[2] == read.partition(" after ")[2] and "failed" not in printed
