"""What ``bayes-gbs evaluate`` does with saved runs."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_gbs as gbs
from tests.bisection.git.repositories import heard, listening
from tests.evaluation.commands import ITEMS, SCORE, TWO, calls, in_a_new_folder, saved, sh  # noqa: F401

#: Every run of two systems on two items.
ALL = "--systems", "bad", "good", "--items", "a", "b", "--repeats", 1, "--precision", 1e-9, "--confidence", 1
#: A job in the background inherits an ignored SIGINT. A ``preexec_fn`` would fork, of which JAX warns.
AS_IN_A_TERMINAL = (
    "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    "runpy.run_module('bayes_gbs', run_name='__main__')"
)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_signal_loses_no_run_and_leaves_no_process(evaluate, number):
    command = sh(f"test $(wc -l < calls) != 25 || {{ exec > hung; echo; sleep 600; }}; {SCORE}")
    arguments = [
        sys.executable,
        "-c",
        AS_IN_A_TERMINAL,
        "evaluate",
        *map(str, TWO),
        "--precision=1e-9",
        *command,
    ]
    with (
        listening("hung") as hung,
        subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process,
    ):
        try:
            assert heard(hung)
            assert "in use by another process" in evaluate.refuses(*TWO, *command)
            assert evaluate()["n_queries"] == 24
        finally:
            process.send_signal(number)
        assert not heard(hung)
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert evaluate("--budget", 25, *command)["n_queries"] == 25
    assert [run[:2] for run in saved()] == calls()[:24] + calls()[25:]


def test_runs_that_are_under_way_at_an_error_are_saved(evaluate):
    script = "test $EVAL_SYSTEM$EVAL_ITEM = bada && echo 9 || echo 1"
    assert "off the scale" in evaluate.refuses(*ALL, "--jobs", 4, *sh(script))
    assert len(saved()) == 3


def test_systems_and_items_come_and_go_without_losing_runs(evaluate):
    evaluate(*ALL, *sh())
    assert evaluate(*ALL, "--systems", "good", "new", "--items", "b", "c", *sh())["n_queries"] == 4
    assert "Leaving out 3 runs" in evaluate.notes
    with pytest.warns(UserWarning, match="3 saved answers have no place"):
        assert gbs.load("evaluation.json").result.n_queries == 4
    assert evaluate(*ALL, "--systems", "bad", "good", "new", "--items", *"abc", *sh())["n_queries"] == 9
    assert len(calls()) == len(set(calls())) == 9


def test_options_hold_until_the_systems_are_stated_again(evaluate):
    evaluate(*TWO, "--baseline", "good", "--margin", 0.05, "--budget", 1, *sh(), status=3)
    assert evaluate("--budget", 80, *sh(), status=1)["margin"] == 0.05
    found = evaluate("--systems", "good", "bad")
    assert (found["baseline"], found["margin"], found["spent"]["full_runs"]) == (None, 0.01, 2 * len(ITEMS))
    assert "without the --baseline of last time" in evaluate.notes


def test_a_changed_command_needs_a_decision(evaluate):
    evaluate(*ALL, *sh())
    before = Path("evaluation.json").read_bytes()
    assert "4 saved runs" in evaluate.refuses(*ALL, *sh("echo 1")) and "--on-change keep" in evaluate.notes
    assert Path("evaluation.json").read_bytes() == before
    evaluate(*ALL, "--on-change", "keep", *sh("echo 1"))
    evaluate(*ALL, *sh("echo 1"))
    assert len(calls()) == 4
    evaluate(*ALL, "--on-change", "discard", *sh("echo 0.5"))
    assert [run[2] for run in saved()] == [0.5] * 4
    assert sorted(run[2] for run in saved("evaluation.json.aside-1")) == [0, 0, 1, 1]


def test_an_edited_script_is_a_changed_command_and_a_log_is_not(evaluate):
    Path("run.sh").write_text('echo >> "$1"; echo 1')
    Path("log.txt").touch()
    arguments = *ALL, "--", "sh", "run.sh", "log.txt"
    evaluate(*arguments)
    Path("log.txt").write_text("")
    evaluate(*arguments)
    Path("run.sh").write_text("echo 0")
    assert "'run.sh' changed" in evaluate.refuses(*arguments)


def test_a_script_that_is_edited_during_the_runs_is_noticed(evaluate):
    Path("run.sh").write_text('echo "# edited" >> run.sh; echo 1\n')
    evaluate(*ALL, "--", "sh", "run.sh")
    assert "'run.sh' changed" in evaluate.refuses(*ALL, "--", "sh", "run.sh")


def test_an_edited_prompt_bears_only_on_its_system(evaluate):
    Path("bad.txt").write_text("0")
    Path("good.txt").write_text("1")
    command = *sh('cat "$1"'), "sh", "{system}.txt"
    evaluate(*ALL, *command)
    Path("bad.txt").write_text("0.5")
    evaluate(*ALL, "--systems", "good", *command)
    assert "'bad.txt' changed, which bears on 2 saved runs" in evaluate.refuses(*ALL, *command)
    evaluate(*ALL, "--on-change", "discard", *command)
    assert sorted(run[2] for run in saved()) == [0.5, 0.5, 1, 1] and len(calls()) == 6


def test_fresh_sets_the_runs_aside(evaluate):
    evaluate(*ALL, *sh())
    assert evaluate(*ALL, "--fresh", "--budget", 1, *sh())["n_queries"] == 1
    assert len(saved("evaluation.json.aside-1")) == 4


def test_it_goes_on_from_an_evaluation_saved_in_python(evaluate):
    search = gbs.Evaluation(["bad", "good"], ["a", "b"], precision=1e-9, repeats=1)
    search.tell(("good", "a"), 1)
    search.save("evaluation.json")
    assert evaluate(*sh())["n_queries"] == 4 and len(calls()) == 3


@pytest.mark.parametrize("content", ['{"mine": 1}', "{"])
def test_another_file_is_never_overwritten(evaluate, content):
    Path("evaluation.json").write_text(content)
    assert "name another file" in evaluate.refuses(*ALL, *sh())
    assert Path("evaluation.json").read_text() == content


def test_costs_and_the_past_are_saved(evaluate):
    Path("systems.csv").write_text("system,cost\nbad,2\ngood,3\n")
    Path("items.csv").write_text("item,cost\na,1\nb,10\n")
    Path("past.csv").write_text("item,old,older\na,1,0\nb,1,\n")
    evaluate(*ALL, "--systems", "systems.csv", "--items", "items.csv", "--past", "past.csv", *sh())
    assert evaluate()["spent"]["cost"] == 55 and "cost" in evaluate.text()
    evaluate("--systems", "systems.csv")
    assert "without the --precision and --past" in evaluate.notes


def test_a_score_off_the_scale_does_not_outlive_its_command(evaluate):
    evaluate.refuses(*TWO, *sh("echo 7"))
    assert "--on-change" in evaluate.refuses("--scale", 0, 10, *sh("echo 1"))
    evaluate("--budget", 2, *sh("echo 1"))
    evaluate("--budget", 4, "--scale", 0, 10, *sh("echo 1"))
    assert [score for _, _, score in saved()] == [1] * 4


def test_a_gate_remembers_crashes_until_they_are_mended(evaluate):
    script = "test $EVAL_SYSTEM = old || test -e mended || test $((EVAL_ITEM % 2)) = 0 || exit 1"
    script += "; test $EVAL_SYSTEM = new -o $((EVAL_ITEM % 4)) != 0 && echo 1 || echo 0"
    gate = "--baseline", "old", "--systems", "new", "--items", *range(12), "--deterministic", *sh(script)
    for arguments in gate, (), gate, ("--retry",):
        assert evaluate(*arguments, status=3)["verdict"] == "undecided"
    search = gbs.load("evaluation.json")
    assert search.verdict == "undecided" and "No score came from new on 6 items" in str(search.result)
    Path("mended").touch()
    assert evaluate(*gate)["verdict"] == "not worse"
