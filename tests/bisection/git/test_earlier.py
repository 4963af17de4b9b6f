"""Evidence from before this sitting: other ranges, CI, a git bisect, and piped results."""

import hashlib
import io
import json
import os
import select
import subprocess
from pathlib import Path

import pytest

import bayes_gbs as gbs
from bayes_gbs._cli.main import main
from bayes_gbs._console import terminal
from tests.bisection.git.repositories import FAILS_IF_BAD, build, git, line


def earlier(found):
    search = gbs.load(found["state"])
    return [(search.initial.queries[run[0]], run[1]) for run in search.settings().get("earlier", [])]


@pytest.mark.slow
def test_runs_are_reused_once_when_the_range_changes_and_never_after_fresh(bisect):
    ids = build(line(8), bug="c5")
    first = bisect("--bad=c6", "--budget=4", *FAILS_IF_BAD, good="c2")
    second = bisect("--budget=2", *FAILS_IF_BAD, good="c2")
    assert earlier(second) == [tuple(run) for run in first["answers"]]
    third = bisect("--budget=1", *FAILS_IF_BAD)
    assert (third["n_earlier"], third["n_queries"]) == (6, 1)
    assert "Reusing 6 runs" in third["notes"]
    assert bisect("--budget=1", "--", "false")["n_earlier"] == 0
    narrow = bisect("--budget=0", *FAILS_IF_BAD, good="c7")
    inside = sum(
        commit in (ids["c7"], ids["c8"]) for own in (first, second, third) for commit, _ in own["answers"]
    )
    assert f"eaving out {7 - inside} " in narrow["notes"]
    assert bisect("--fresh", "--budget=1", *FAILS_IF_BAD)["n_earlier"] == 0
    assert bisect("--budget=2", *FAILS_IF_BAD)["n_earlier"] == 0


def test_a_named_state_follows_a_range_that_widens(bisect, tmp_path):
    build(line(8), bug="c5")
    state = "--state", tmp_path / "state.json"
    first = bisect(*state, "--bad=c6", "--budget=3", *FAILS_IF_BAD, good="c2")
    assert bisect(*state, "--budget=4", *FAILS_IF_BAD)["answers"][:3] == first["answers"]


@pytest.mark.parametrize("pattern", [None, "x"])
def test_a_file_of_the_first_release_resumes_and_is_reused(bisect, pattern):
    ids = build(line(3))
    meaning = {"command": ["true"], "build": None, "timeout": None, "on_timeout": "fail", "pattern": pattern}
    key = hashlib.sha256(json.dumps([[ids["c0"]], ids["c2"], False, meaning]).encode()).hexdigest()[:20]
    old = gbs.Bisection([ids["c0"], ids["c1"], ids["c2"]])
    old.initial.commits.key = key
    old.tell(ids["c1"], True)
    Path(".git/bayes-gbs").mkdir()
    old.save(f".git/bayes-gbs/{key}.json")
    old.save("named.json")
    strict = ["--budget=0", *["--pattern=x"] * bool(pattern)]
    options = *strict, *["--on-mismatch=pass"] * bool(pattern), "--", "true"
    assert bisect(*options)["n_earlier"] == 1
    assert bisect("--bad=c2", *options)["answers"] == [[ids["c1"], True]]
    assert bisect("--bad=c2", "--state=named.json", *strict, "--", "true")["n_queries"] == 1
    if pattern:
        assert "--on-mismatch pass resumes them" in bisect("--bad=c2", *strict, "--", "true")["notes"]


@pytest.mark.parametrize(
    "text",
    [
        "{c1} pass\n{c3} FAILED\n{c2} skip\n{other} fail\n",
        "c1=pass\nc3=fail\nc2=?\nnone=fail",
        "Nightly\n\nrun;branch;sha;status;conclusion\n1;main;{other};completed;failure\n"
        "2;main;{c1:.9};completed;success\n3;main;{c3:.9};completed;failure\n4;main;{c2:.9};completed;cancelled\n",
        "commit,passed\n{other},\n\x1b[33m{c1}\x1b[m,1\n{c3},0\n{c2},\n",
        "exit code\tcommit\n0\tc1\n2\tc3\n\tc2\n0\t{other}\n",
        '[{{"conclusion": "success", "headSha": "{c1}"}}, {{"conclusion": "failure", "headSha": "{c3}"}},'
        '{{"conclusion": "", "headSha": "{c2}"}}, {{"conclusion": "failure", "headSha": "{other}"}}]',
    ],
    ids=["words", "equals", "export", "flags", "statuses", "json"],
)
def test_results_from_ci(bisect, write, text):
    ids = build(line(3))
    path = write(text.format(**ids, other="f" * 40))
    found = bisect("--earlier", path, "--earlier", path)
    assert earlier(found) == [(ids["c1"], False), (ids["c3"], True)]
    assert "1 left out as outside" in found["notes"]
    assert "1 left out as without" in found["notes"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("commit,exit code\nc1,0\nc2,125\nc2,137\nc2,-9\nc3,1\n", "c1- c3+"),
        ("commit,passed,failed\nc1,1,0\nc3,1,1\n", "c1- c3+ c3-"),
        ("commit,failures,runs\nc1,0,2\nc3,2,3\n", "c1- c1- c3+ c3+ c3-"),
        ("commit,result,count\nc1,pass,2\nc3,fail,1\n", "c1- c1- c3+"),
        ("c1 pass\nc2=pass\nc3,fail\n", "c1- c2- c3+"),
        ("c1 passed\nv0.1 passed\nc3 failed\n", "c1- c3+"),
        ("branch,sha,result\nmain,ffffffff,pass\n", ""),
    ],
)
def test_every_run_in_a_file_counts_once(bisect, write, text, expected):
    names = {commit: name for name, commit in build(line(3)).items()}
    found = bisect("--earlier", write(text), "--earlier", write(text, "copy.csv"))
    assert " ".join(names[commit] + "-+"[failed] for commit, failed in earlier(found)) == expected


def test_an_ending_takes_runs_of_the_command_itself(cli, bisect, write):
    ids = build(line(3), bug="c3")
    path = write("c1 pass\nc2 fail\n" * 5)
    assert "cannot start" in cli("bisect", "--good=c0", "--earlier", path, "--", "./absent")[2]
    assert bisect("--earlier", path, "--budget=2", *FAILS_IF_BAD)["answers"][0] == [ids["c2"], False]
    assert "10 earlier results of last time" in bisect("--budget=2", *FAILS_IF_BAD)["notes"]


def test_an_edited_copy_is_another_test(bisect):
    build(line(3))
    for script in "exit 0", "exit 1":
        Path("check.sh").write_text(script)
        assert bisect("--copy=check.sh", "--budget=1", "--", "sh", "check.sh")["answers"][0][1] == (
            "1" in script
        )


def test_numbers_from_ci(bisect, write):
    ids = build(line(3))
    path = write("run;commit;Time (ms)\n7;c1;1\u00a0500,0\n8;c3;2,25 s\n9;c2;\n")
    assert earlier(bisect("--measure=time", "--earlier", path)) == [(ids["c1"], 1.5), (ids["c3"], 2.25)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("c1,1\nc2,0\n", [], "head a column of 0 and 1"),
        ("c1,pass\nc2,maybe\n", [], "row 2: 'maybe' is no result"),
        ("c1,pass,fail\nc2,pass,pass\n", [], "several columns of results"),
        ("c1,1,5.5\nc2,2,6.5\n", ["--measure=time"], "several columns of numbers"),
        ("c1 pass\nc2 pass\nc3 pass\nc3 pass fail\n", [], "several columns of results"),
        ("commit,failed\nc1,0\nc2,3\n", [], "only passes or only failures"),
        ("c0,c1,pass\nc1,c2,fail\n", [], "several columns that name commits"),
        ("c1,0.8\n", ["--measure=output", "--", "echo", "812 ms"], "earlier results have no unit"),
        ("x,pass\n", [], "names no commit"),
        ("", [], "names no commit"),
        ('[{"sha": ', [], "not complete JSON"),
        ("git bisect start\ngit bisect maybe c1\n", [], "line 2"),
        ("git bisect start --term-old=a --term-new=b c3 c0\n", ["--direction=either"], "up or down"),
    ],
)
def test_a_file_that_is_unclear_is_refused(cli, write, text, options, message):
    build(line(3))
    status, _, err = cli("bisect", "--good=c0", "--earlier", write(text), *options)
    assert status == 2
    assert message in err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps", "direction", "new_fails"),
    [
        (["start HEAD c1 -- src", "good c5", "skip c7", "bad c6"], "up", True),
        (["start", "new", "old c1", "old c5", "skip c7", "new c6"], "down", False),
        (
            ["start --term-old broken --term-new=mended HEAD c1", "broken c5", "skip c7", "mended c6"],
            "either",
            False,
        ),
    ],
)
def test_a_git_bisect_log_gives_the_range_and_one_run_for_each_mark(
    bisect, write, steps, direction, new_fails
):
    ids = build(line(8))
    for step in steps:
        subprocess.run(["git", "bisect", *step.split()], capture_output=True)
    log = write(git("bisect", "log"), "log")
    git("bisect", "reset", "c2")
    found = bisect("--earlier", log, "--direction", direction, good=None)
    marks = {"c8": new_fails, "c1": not new_fails, "c5": not new_fails, "c6": new_fails}
    assert earlier(found) == [(ids[name], failed) for name, failed in marks.items()]
    assert (found["n_suspects"], found["untestable"], found["reason"]) == (7, [ids["c7"]], "running")


def test_a_hint_at_the_rates(bisect):
    build(line(3))
    assert bisect("--rates", "0", "0.2")["rates"]["after"]["mean"] < bisect()["rates"]["after"]["mean"] - 0.1


@pytest.mark.slow
@pytest.mark.parametrize("as_json", [False, True])
def test_all_piped_results_count(cli, bisect, as_json):
    """The first twenty would convict c2."""
    build(line(2))
    lines = "c1=pass\nc2=fail\n" * 10 + "c1 fail\nc0\tfail\n" * 12
    assert cli("bisect", "--good=c0", *["--json"] * as_json, stdin=lines)[0] == 0
    assert bisect()["n_queries"] == 44


def test_a_slow_pipe_of_results_is_waited_for(monkeypatch, capsys):
    """The last result comes only once the pipe is empty, and only to a reader that still waits for it."""
    build(line(2))
    monkeypatch.setattr(terminal, "PATIENCE", 0)
    reading, writing = os.pipe()

    class SlowPipe(io.TextIOWrapper):
        def readline(self):
            if not select.select([reading], [], [], 0)[0] and os.get_blocking(reading):
                pipe.write(b"c2=pass\n"), pipe.close()
            return self.buffer.readline().decode()

    with open(writing, "wb", buffering=0) as pipe, SlowPipe(open(reading, "rb", buffering=0)) as stdin:
        pipe.write(b"c1=pass\nc2=fail\n" * 10)
        monkeypatch.setattr("sys.stdin", stdin)
        assert main(["bisect", "--good=c0", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["n_queries"] == 21


@pytest.mark.parametrize("heading", ["workflowName", "name", "Job", None])
@pytest.mark.parametrize("as_json", [False, True])
def test_workflows_are_not_pooled_unless_asked(cli, bisect, write, heading, as_json):
    ids = build(line(3))
    rows = [("c1", "lint", "failure"), ("c1", "tests", "success"), ("c3", "tests", "failure")]
    keys = "headSha", heading or "workflow", "conclusion"
    text = "\n".join(map(",".join, [keys, *rows] if heading else rows))
    path = write(json.dumps([dict(zip(keys, row, strict=True)) for row in rows]) if as_json else text)
    for options, fix in ([], "--workflow NAME"), (["--workflow=test"], "no workflow or job 'test'"):
        status, _, err = cli("bisect", "--good=c0", "--earlier", path, *options)
        assert status == 2
        assert "'lint', 'tests'" in err and fix in err
    found = bisect("--earlier", path, "--workflow=tests")
    assert earlier(found) == [(ids["c1"], False), (ids["c3"], True)]
    assert "2 results of 'tests', 1 failed; 1 left out as of another workflow" in found["notes"]
    assert bisect("--earlier", path, "--workflow=Tests")["n_earlier"] == 2
    assert bisect("--earlier", path, "--workflow=tests", "--workflow=lint")["n_earlier"] == 3


def test_a_job_within_a_workflow_and_names_that_only_number_the_runs(cli, bisect, write):
    build(line(3))
    rows = [f"c{i},{job},pass" for i in (1, 2) for job in ("ci,py3.9", "ci,py3.11", "docs,py3.9")]
    options = "--earlier", write("\n".join(["commit,workflow,job,result", *rows])), "--workflow=ci"
    assert "'py3.11', 'py3.9'" in cli("bisect", "--good=c0", *options)[2]
    assert bisect(*options, "--workflow=py3.9")["n_earlier"] == 2
    numbered = write("job,name,commit,result\n7,nightly 9,c1,pass\n8,nightly 10,c1,fail\n")
    assert bisect("--earlier", numbered)["n_earlier"] == 2
