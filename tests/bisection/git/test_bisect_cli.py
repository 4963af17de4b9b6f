"""``bayes-gbs bisect`` on real repositories."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_gbs as gbs
from tests.bisection.git.repositories import FAILS_IF_BAD, MERGES, build, git, heard, line, listening

#: Seeded by the number of runs so far, and failing 70% of the time with the bug and 5% without.
FLAKY = """
echo run >> "$1"
test -e broken && exit 125
draw=$(wc -l < "$1" | tr -d ' ' | git hash-object --stdin | cut -c1-2)
if test -e bug; then limit=179; else limit=13; fi
test $((0x$draw)) -ge $limit
"""


@pytest.mark.versions
def test_a_flaky_failure_on_a_topic_branch(bisect, write, tmp_path):
    ids = build(MERGES, bug="t2", broken={"c4"})
    found = bisect("--", "sh", write(FLAKY, "flaky.sh"), tmp_path / "runs")
    assert (found["reason"], found["best"]) == ("confident", [ids["t2"]])
    assert len(ids["t2"]) == 40
    assert found["rates"]["before"]["mean"] < 0.3 < found["rates"]["after"]["mean"]
    assert len(found["answers"]) == len((tmp_path / "runs").read_text().split())
    assert gbs.load(found["state"]).result.best == (ids["t2"],)


def test_first_parents_blame_the_merge(bisect):
    ids = build(MERGES, bug="t2")
    found = bisect("--first-parent", *FAILS_IF_BAD)
    assert (found["best"], found["n_suspects"]) == ([ids["merge"]], 7)


def test_the_report_and_the_progress(cli):
    ids = build(line(8), bug="c5")
    status, out, err = cli("bisect", "--good", "c0", "--bad", "main", *FAILS_IF_BAD)
    assert status == 0
    assert f"{ids['c5']} Add c5 \\x1b[31m" in out
    assert all(text in out for text in ("rate before", "rate after", "90% interval", "confident"))
    assert "run 3" in err
    assert "noise" not in out + err


@pytest.mark.slow
def test_an_untestable_stretch_is_reported_together(bisect):
    ids = build(line(10), bug="c5", broken={"c4", "c5", "c6"})
    expected = [ids[f"c{i}"] for i in (4, 5, 6, 7)]
    assert bisect("--", "sh", "-c", "test -e broken && exit 125; test ! -e bug")["best"] == expected
    assert bisect("--build", "test ! -e broken", *FAILS_IF_BAD)["best"] == expected


@pytest.mark.slow
@pytest.mark.parametrize(("status", "reason"), [(1, "no_fit"), (0, "no_fit"), (125, "exhausted")])
def test_a_constant_command_blames_nobody(cli, status, reason):
    build(line(6))
    command = "bisect", "--good", "c0", "--budget", "2000", "--", "sh", "-c", f"exit {status}"
    out = cli(*command)[1].lower()
    assert reason in out
    assert "no commit is" in out


def test_the_budget_lists_suspects_and_the_same_command_resumes(cli, bisect):
    ids = build(line(16), bug="c9")
    out = cli("bisect", "--good=c0", "--budget=4", *FAILS_IF_BAD)[1]
    assert "remaining suspects" in out
    assert "4 runs" in out
    first = bisect("--budget=5", *FAILS_IF_BAD)
    resumed = bisect("--prior", "c9=2", *FAILS_IF_BAD, good=ids["c0"])
    assert "Resuming after 5 runs" in resumed["notes"]
    assert resumed["answers"][:5] == first["answers"]
    assert resumed["best"] == [ids["c9"]]
    for other in ["--", "false"], ["--pattern=x", *FAILS_IF_BAD], ["--fresh", *FAILS_IF_BAD]:
        assert bisect("--budget=1", *other)["n_queries"] == 1


def test_the_users_tree_index_branch_and_hooks_are_left_alone(bisect, repository, monkeypatch, tmp_path):
    ids = build(line(6), bug="c3")
    Path("staged").write_text("staged")
    git("add", "staged")
    Path("src/c1").write_text("edited")
    Path("untracked").write_text("untracked")
    git("worktree", "add", "-q", "--detach", tmp_path / "unmounted")
    (tmp_path / "unmounted").rename(tmp_path / "elsewhere")
    for name in "post-checkout", "reference-transaction":
        (hook := Path(".git/hooks", name)).parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\ntouch '{repository}/hooked'\n")
        hook.chmod(0o755)

    def everything():
        files = (path for path in repository.rglob("*") if path.is_file())
        return {
            path: path.read_bytes() for path in files if "bayes-gbs" not in path.relative_to(repository).parts
        }

    before = everything()
    monkeypatch.chdir("src")
    monkeypatch.setenv("GIT_DIR", str(repository / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repository / ".git/index"))
    monkeypatch.setenv("GIT_WORK_TREE", str(repository))
    found = bisect("--", "sh", "-c", "git rm -qf --cached --ignore-unmatch src/c0; test -d src -a ! -e bug")
    assert found["best"] == [ids["c3"]]
    assert everything() == before


def test_from_a_linked_worktree_and_a_bare_repository(bisect, monkeypatch, tmp_path):
    ids = build(line(6), bug="c3")
    git("worktree", "add", "-q", "--detach", tmp_path / "linked", "c4")
    git("clone", "-q", "--bare", ".", tmp_path / "bare")
    for folder, n_suspects in ("linked", 4), ("bare", 6):
        monkeypatch.chdir(tmp_path / folder)
        found = bisect(*FAILS_IF_BAD)
        assert (found["best"], found["n_suspects"]) == ([ids["c3"]], n_suspects)


def test_a_build_runs_once_for_each_checkout_in_a_clean_tree(bisect, tmp_path):
    ids = build(line(8), bug="c3")
    Path(".git/info").mkdir(exist_ok=True)
    Path(".git/info/exclude").write_text("built\n")
    script = f"test ! -e built -a ! -s src/c0 && touch built && git rev-parse HEAD >> '{tmp_path}/builds'"
    test = "--", "sh", "-c", "echo litter > src/c0; test -e built -a ! -e bug"
    found = bisect("--switch-cost=20", "--worktrees=1", "--build", script, *test)
    tested = [commit for commit, _ in found["answers"]]
    moves = [commit for i, commit in enumerate(tested) if i == 0 or commit != tested[i - 1]]
    assert (found["best"], found["untestable"]) == ([ids["c3"]], [])
    assert (tmp_path / "builds").read_text().split() == moves != tested
    assert (
        "the build failed"
        in bisect("--keep-ignored", "--worktrees=1", "--fresh", "--build", script, *test)["notes"]
    )


def test_measured_times_set_the_cost_of_a_move(cli, monkeypatch):
    from bayes_gbs._jobs.bisection.git.trial import Outcome, Runner

    def run(self, bench, commit):
        tree = bench.place_for(commit)
        moved, tree.commit = tree.commit != commit, commit
        return Outcome(False, "passed", "passed", 600.0 if moved else None, 10.0)

    build(line(30))
    monkeypatch.setattr(Runner, "run", run)
    found = json.loads(cli("bisect", "--good=c0", "--budget=12", "--json", "--", "true")[1])
    assert found["seconds"] == {"switch": 600, "test": 10}
    assert len({commit for commit, _ in found["answers"]}) <= 3


@pytest.mark.parametrize(("meaning", "answer"), [("fail", True), ("pass", False), ("skip", None)])
def test_a_time_limit(bisect, meaning, answer):
    build(line(2))
    found = bisect("--timeout=0.05", "--on-timeout", meaning, "--budget=1", "--", "sleep", "600")
    assert found["answers"][0][1] is answer


def test_jobs_run_at_once_in_their_own_worktrees_and_keep_the_budget(bisect, tmp_path):
    ids = build(MERGES, bug="c4")
    (met := tmp_path / "met").mkdir()
    os.mkfifo(f"{met}.gate")
    # A run waits at the gate until three worktrees have come, and the third opens it for all.
    script = """
        exec 3<> "$0.gate"; touch "$0/${PWD##*/}"
        if test $(ls "$0" | wc -l) -ge 3; then printf '\\n\\n' >&3; else read _ <&3; fi; test ! -e bug
    """
    options = "--jobs=3", "--timeout=60", "--on-timeout=skip", "--", "sh", "-c", script, met
    assert bisect("--budget=5", *options)["n_queries"] == 5
    found = bisect(*options)
    assert (found["reason"], found["best"], found["untestable"]) == ("confident", [ids["c4"]], [])


def test_several_good_commits_a_merge_base_and_an_unrelated_root(bisect):
    ids = build(
        {**line(4), "side": ["c1"], "t1": ["c0"], "root": [], "tip": ["c4", "t1", "root"]}, bug="root"
    )
    found = bisect("--good", "t1", *FAILS_IF_BAD, good="side")
    assert f"merge base {ids['c1'][:12]}" in found["notes"]
    assert (found["best"], found["n_suspects"]) == ([ids["root"]], 5)


@pytest.mark.parametrize(("options", "touching"), [([], "t2"), (["--first-parent"], "merge")])
def test_priors_by_path_and_by_commit(bisect, monkeypatch, options, touching):
    ids = build(MERGES)
    monkeypatch.chdir("src")
    found = bisect(*options, "--path", "t2", "--prior", "c2=4", "--prior", "c3=0")
    weights = {row["names"][0]: row["probability"] for row in found["candidates"]}
    relative = {name: round(weights.get(ids[name], 0) / weights[ids["c1"]], 6) for name in ids}
    assert {name: w for name, w in relative.items() if w not in (0, 1)} == {touching: 10, "c2": 4}
    assert relative["c3"] == 0


@pytest.mark.slow
def test_by_hand(cli, bisect):
    ids = build(line(8), bug="c3")
    err = cli("bisect", "--good", "c0", stdin="maybe\nfail\nundo\nc8=fail\nquit\n")[2]
    assert "checked out in" in err
    assert "give pass, fail or skip" in err
    found = bisect()
    assert found["answers"] == [[ids["c8"], True]]
    order = list(ids.values())
    while found["query"]:
        found = bisect("--answer", "fail" if order.index(found["query"]) >= 3 else "pass")
    assert found["best"] == [ids["c3"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--", "./absent.sh"], "cannot start"),
        (["--", "src/c0"], "cannot start"),
        (["--", "sh", "-c", "no-such-program"], "also on the good commit"),
        (["--build", "no-such-program", "--", "true"], "cannot start"),
        (["--jobs=2", "--", "sh", "-c", "exit 200"], "status 200"),
        (["--", "sh", "-c", "kill -9 $$"], "status 137"),
        (["--bad=--all"], "names no commit"),
        (["--bad=^c1"], "names no commit"),
        (["--bad=c1..c2"], "names no commit"),
        (["--bad=HEAD:src"], "names no commit"),
        (["--good=c3", "--bad=c1"], "older"),
        (["--good=root"], "shares no history"),
        (["--pattern=(", "--", "true"], "no regular expression"),
        (["--jobs=0", "--", "true"], "--jobs"),
        (["--timeout=1"], "needs a test"),
        (["--path=absent"], "no suspect touches"),
        (["--prior=c0=2"], "no suspect"),
        (["--prior=c1"], "REV=WEIGHT"),
        (["--on-mismatch=pass", "--", "true"], "needs --pattern"),
        (["--list=absent"], "leave out --good"),
        (["--in-place", "--jobs=2", "--", "true"], "only one work tree"),
        (["--in-place", "--clean", "--", "true"], "leave out --clean"),
        (["--measure=time", "--rates", "0", "1"], "leave out --rates"),
        (["--copy=absent", "--", "true"], "does not exist"),
        (["--copy=.git", "--", "true"], "nor .git"),
        (["--cwd=..", "--", "true"], "outside the work tree"),
        (["--plot=plot.txt", "--", "true"], "must end in"),
        (["--plot=absent/plot.png", "--", "true"], "folder does not exist"),
    ],
)
def test_errors_are_one_line_and_no_evidence(cli, arguments, message):
    build({"root": [], **line(3)})
    status, out, err = cli("bisect", "--good=c0", *arguments)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]
    assert all(gbs.load(path).history == () for path in Path(".git").glob("bayes-gbs/*.json"))


def test_127_is_a_failure_if_the_good_commit_runs(bisect):
    ids = build(line(6), bug="c2")
    assert bisect("--", "sh", "-c", "test ! -e bug || exit 127")["best"] == [ids["c2"]]


def test_the_wrong_place_or_state_file_is_refused(cli, bisect, monkeypatch, tmp_path, repository):
    build({**line(3), "t1": ["c0"], "t2": ["t1"], "tip": ["c3", "t2"]})
    bisect("--state", tmp_path / "state.json")
    assert "another command" in cli("bisect", "--good=c2", "--state", tmp_path / "state.json")[2]
    git("clone", "-q", "--depth=2", repository.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert "--unshallow" in cli("bisect", "--good=HEAD^")[2]
    monkeypatch.chdir(tmp_path)
    assert "inside the repository" in cli("bisect", "--good=c0")[2]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_a_signal_loses_no_run_and_leaves_no_process(cli, bisect, tmp_path, number):
    """The fourth run hangs in a grandchild that holds a FIFO, which reads as ended once no process holds it."""
    ids = build(line(16), bug="c11")
    hang = '(trap "" INT TERM; echo; sleep 600) > "$0/fifo" & wait'
    script = f'echo run >> "$0/runs"; if test $(wc -l < "$0/runs") -eq 4; then {hang}; fi; test ! -e bug'
    test = "--", "sh", "-c", script, tmp_path
    command = [sys.executable, "-m", "bayes_gbs", "bisect", "--good=c0", *test]
    with (
        listening(tmp_path / "fifo") as held,
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            assert heard(held) == b"\n" and held.read(1) is None
            assert "in use by another process" in cli("bisect", "--good=c0", *test)[2]
            assert bisect("--budget=1", "--", "true")["n_queries"] == 1
            assert "bisect-0" in git("worktree", "list")
        finally:
            process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
        assert ("bisect-0" in git("worktree", "list")) == (number == signal.SIGKILL)
        assert heard(held) == b""
    found = bisect(*test)
    assert "Resuming after 3 runs" in found["notes"]
    assert found["best"] == [ids["c11"]]
    assert found["n_queries"] == len((tmp_path / "runs").read_text().split()) - 1
