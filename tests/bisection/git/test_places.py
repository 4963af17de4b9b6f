"""Where the test runs: kept worktrees, cleaning, folders, submodules, and the user's own tree."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_gbs as gbs
from bayes_gbs._jobs.bisection.git.places import Bench, Workplace
from tests.bisection.git.repositories import FAILS_IF_BAD, build, commit, git, heard, line, listening, sh


def test_going_back_to_a_kept_worktree_takes_no_build(bisect, tmp_path):
    ids = build(line(2), bug="c2")
    script = f"git rev-parse HEAD | tee built >> '{tmp_path}/builds'"
    test = sh('test "$(cat built)" = $(git rev-parse HEAD) -a ! -e bug')
    found = bisect("--confidence=0.9999999", "--build", script, *test)
    tested = [commit for commit, _ in found["answers"]]
    builds = (tmp_path / "builds").read_text()
    assert found["best"] == [ids["c2"]]
    # Each is built once before the culprit is confirmed on fresh builds, and once after.
    before, _, after = builds.rpartition(f"{ids['c2']}\n{ids['c1']}\n{ids['c2']}\n")
    assert all(len(part.split()) == len(set(part.split())) for part in (before, after))
    assert sum(a != b for a, b in zip(tested, tested[1:], strict=False)) > len(builds.split())


def test_the_worktree_that_was_used_longest_ago_gives_way():
    bench = Bench([Workplace(Path(name)) for name in "xy"])
    for name in "abac":
        bench.place_for(name).check_out(name)
    assert sorted(bench.held) == ["a", "c"]


@pytest.mark.slow
@pytest.mark.parametrize("script", ["ls > '{}'", "ls > made && cp made '{}'"])
def test_a_build_that_installs_is_made_again_on_going_back(bisect, tmp_path, script):
    ids = build(line(2), bug="c2")
    found = bisect("--build", script.format(tmp_path / "app"), *sh('! grep -q bug "$0"', tmp_path / "app"))
    assert found["best"] == [ids["c2"]]
    assert all(failed == (commit == ids["c2"]) for commit, failed in found["answers"])
    assert "may be using the latest build" in found["notes"]


@pytest.mark.parametrize(
    ("litter", "rebuilds"), [("mkdir -p a/b; echo x > src/c0", False), ("echo x >> out", True)]
)
def test_cleaning_between_runs_keeps_what_the_build_made(bisect, tmp_path, litter, rebuilds):
    build(line(1))
    script = f"touch out; echo >> '{tmp_path}/builds'"
    test = sh(f"test -e out -a ! -s out -a ! -e a -a ! -s src/c0 || exit 1; {litter}")
    options = "--budget=5", "--switch-cost=50", "--build", script
    answers = bisect(*options, "--clean", *test)["answers"]
    assert [failed for _, failed in answers] == [False] * 5
    assert len((tmp_path / "builds").read_text()) == (5 if rebuilds else len(dict(answers)))
    assert any(failed for _, failed in bisect(*options, *test)["answers"])


def test_the_folder_in_which_the_command_runs(bisect, monkeypatch):
    scripts = {"src/only.sh": "test ! -e ../bug", "src/both.sh": "exit 125", "both.sh": "test ! -e bug"}
    ids = build(line(2), bug="c2", extra=lambda _: scripts)
    monkeypatch.chdir("src")
    for test in ["--", "./only.sh"], ["--", "./both.sh"], ["--cwd=.", *sh("test ! -e ../bug")]:
        assert bisect(*test)["best"] == [ids["c2"]]


def test_a_commit_without_the_folder_is_untestable(bisect):
    ids = build(line(3), bug="c3", extra=lambda name: {"new/file": ""} if name > "c1" else {})
    found = bisect("--cwd=new", *sh("test ! -e ../bug"))
    assert found["best"] == [ids["c3"]]
    assert {ids["c0"], ids["c1"]} >= set(found["untestable"]) != set()


def test_untracked_files_are_copied_in(bisect):
    ids = build(line(2), bug="c2")
    Path(".env").write_text("secret")
    Path("data/deep").mkdir(parents=True)
    found = bisect("--copy=.env", "--copy=data", *sh("test -s .env -a -d data/deep -a ! -e bug"))
    assert found["best"] == [ids["c2"]]


@pytest.mark.slow
def test_submodules_come_from_the_local_clone_and_are_cleaned(cli, bisect, tmp_path):
    git("init", "-q", remote := tmp_path / "remote")
    (remote / "version").write_text("1")
    old = commit(folder=remote)
    (remote / "version").write_text("2")
    commit(folder=remote)
    Path("lib").mkdir()
    Path("lib/vendored").touch()
    good = commit()
    git("rm", "-rq", "lib")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", remote, "lib")
    git("-C", "lib", "checkout", "-q", old)
    commit()
    git("-C", "lib", "checkout", "-q", "-")
    bad = commit()
    shutil.rmtree(remote)
    script = "git submodule update --init && test ! -e lib/litter && touch lib/litter"
    test = sh('test -e lib/vendored -a -e lib/version && exit 125; test "$(cat lib/version)" != 2')
    found = bisect("--worktrees=1", "--build", script, *test, good=good)
    assert (found["best"], found["untestable"]) == ([bad], [])
    assert "overwrite your submodule" in cli("bisect", "--good", good, "--in-place", "--", "false")[2]
    assert git("status", "--porcelain") == ""


def test_the_sparse_patterns_are_those_of_the_current_worktree(bisect, monkeypatch, tmp_path):
    ids = build(line(2), bug="c2", extra=lambda _: {"one/file": "", "two/file": ""})
    git("worktree", "add", "-q", "--detach", tmp_path / "linked")
    git("sparse-checkout", "set", "--cone", "one")
    monkeypatch.chdir(tmp_path / "linked")
    git("sparse-checkout", "set", "--cone", "two")
    assert bisect(*sh("test -e two -a ! -e one -a ! -e bug"))["best"] == [ids["c2"]]


def test_hooks_in_the_configuration_do_not_run(bisect, tmp_path):
    build(line(2))
    git("config", "hook.mine.command", f"touch '{tmp_path}/hooked' #")
    for event in "post-checkout", "post-index-change", "reference-transaction":
        git("config", "--add", "hook.mine.event", event)
    bisect("--budget=2", "--", "true")
    assert not (tmp_path / "hooked").exists()
    git("checkout", "-q", "c1")
    if not (tmp_path / "hooked").exists():
        pytest.skip("this git has no hooks in its configuration")


@pytest.mark.slow
def test_a_partial_clone_can_ask_on_the_terminal(repository, tmp_path, write):
    """The stand-in for ssh serves the local repository, once it has read a password from the terminal."""
    ids = build(line(3), bug="c2", extra=lambda name: {"version": name})
    git("config", "uploadpack.allowFilter", "true")
    git("clone", "-q", "--filter=blob:none", repository.as_uri(), clone := tmp_path / "partial")
    ask = write(
        f'#!/bin/sh\nread password < /dev/tty && touch "{tmp_path}/asked" && exec git upload-pack "$1"', "ask"
    )
    ask.chmod(0o755)
    git("-C", clone, "config", "remote.origin.uploadpack", ask)
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"password\n" * 20)
    code = "import os, sys; os.login_tty(os.dup(0)); os.dup2(int(sys.argv[1]), 1); os.execv(sys.argv[2], sys.argv[2:])"
    with open(tmp_path / "out", "w") as out:
        command = sys.executable, "-m", "bayes_gbs", "bisect", "--good=c0", "--json", *FAILS_IF_BAD
        launcher = sys.executable, "-c", code, str(out.fileno())
        subprocess.run([*launcher, *command], cwd=clone, stdin=terminal, pass_fds=[out.fileno()], timeout=120)
    os.close(keyboard), os.close(terminal)
    assert json.loads((tmp_path / "out").read_text())["best"] == [ids["c2"]]
    assert (tmp_path / "asked").exists()


def test_an_editable_install_is_warned_of_before_any_run(bisect, repository, tmp_path):
    build(line(2))
    (record := tmp_path / "venv/lib/python3.11/site-packages/app-1.dist-info").mkdir(parents=True)
    (record / "direct_url.json").write_text(
        json.dumps({"url": repository.as_uri(), "dir_info": {"editable": True}})
    )
    (tmp_path / "venv/bin").mkdir()
    (program := tmp_path / "venv/bin/pytest").symlink_to(shutil.which("true"))
    assert "editable install" in bisect("--budget=1", "--", program)["notes"].partition("run 1")[0]
    assert "editable install" not in bisect("--budget=1", "--in-place", "--", program)["notes"]
    assert "editable install" not in bisect("--budget=1", "--", "true")["notes"]


def test_in_place_keeps_the_users_files_and_restores_the_branch(cli, bisect, repository, monkeypatch):
    ids = build(line(4), bug="c3", extra=lambda name: {"late/file": ""} if name == "c4" else {})
    Path(".git/info").mkdir(exist_ok=True)
    Path(".git/info/exclude").write_text("ignored\n")
    for name in "ignored", "untracked":
        Path(name).write_text("mine")
    monkeypatch.chdir("late")
    found = bisect(
        "--in-place", *sh("git add -Af; echo edit > src/c0; test -s ignored -a -s untracked -a ! -e bug")
    )
    monkeypatch.chdir(repository)
    assert found["best"] == [ids["c3"]]
    assert git("show", found["notes"].split("git stash apply ")[1][:12] + ":src/c0") == "edit"
    assert cli("bisect", "--good=c0", "--in-place", *sh("exit 200"))[0] == 2
    assert git("status", "--porcelain", "--branch", "--ignored") == "## main\n?? untracked\n!! ignored"


def test_in_place_refuses_to_lose_anything(cli):
    build(line(2), extra=lambda name: {} if name == "c2" else {".env": "old"})
    Path(".git/info").mkdir(exist_ok=True)
    Path(".git/info/exclude").write_text(".env\n")
    Path(".env").write_text("mine")
    command = "bisect", "--good=c0", "--in-place", "--", "false"
    assert "overwritten by checkout: .env; move" in cli(*command)[2]
    Path("src/c0").write_text("mine")
    assert "commit or stash" in cli(*command)[2]
    git("update-index", "--assume-unchanged", "src/c0")
    assert "--no-assume-unchanged" in cli(*command)[2]
    assert Path(".env").read_text() == Path("src/c0").read_text() == "mine"
    assert git("branch", "--show-current") == "main"


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda n: n.name)
def test_in_place_restores_the_branch_after_a_signal(tmp_path, number):
    build(line(4))
    test = sh('echo > "$0"; sleep 600', tmp_path / "hung")
    # Stands in for git, and says when it has gone back to the branch.
    (wrapper := tmp_path / "git").write_text(
        f'#!/bin/sh\n"{shutil.which("git")}" "$@" || exit\n'
        f'case "$*" in *checkout*" main --") echo > "{tmp_path}/home"; esac\n'
    )
    wrapper.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, "-m", "bayes_gbs", "bisect", "--good=c0", "--in-place", *test]
    with (
        listening(tmp_path / "hung") as hung,
        listening(tmp_path / "home") as home,
        subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as process,
    ):
        try:
            assert heard(hung)
            assert git("branch", "--show-current") == ""
            Path(git("ls-files").splitlines()[0]).write_text("an edit of mine")
        finally:
            process.send_signal(number)
        assert heard(home)
        process.wait()
    assert git("branch", "--show-current") == "main"
    if number == signal.SIGKILL:
        assert "+an edit of mine" in git("stash", "show", "--patch")


def test_in_place_spares_a_merge_that_is_under_way(cli):
    ids = build(line(2))
    Path(".git/MERGE_HEAD").write_text(ids["c1"] + "\n")
    assert "under way" in cli("bisect", "--good=c0", "--in-place", "--", "true")[2]


@pytest.mark.slow
def test_in_place_never_runs_the_bytecode_of_another_commit(bisect, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    ids = build(line(1), extra=lambda name: {"m.py": f"status = {name[1]}"})
    found = bisect(
        "--in-place", "--budget=4", "--", sys.executable, "-S", "-c", "import m, sys; sys.exit(m.status)"
    )
    assert {tuple(run) for run in found["answers"]} == {(ids["c0"], False), (ids["c1"], True)}


def test_a_parent_listed_twice(bisect):
    ids = build(line(1))
    person = "A <a@example.com> 1700000009 +0000"
    text = f"tree {git('rev-parse', 'c1^{tree}')}\n" + f"parent {ids['c1']}\n" * 2
    twice = git(
        "hash-object", "-tcommit", "-w", "--stdin", stdin=f"{text}author {person}\ncommitter {person}\n\nx\n"
    )
    state = bisect("--bad", twice, "--answer=fail")["state"]
    assert gbs.load(state).result.n_queries == 1


def test_errors_carry_gits_remedy(cli, monkeypatch, repository, tmp_path):
    build(line(3))
    git("clone", "-q", "--depth=1", repository.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert "git fetch --unshallow" in cli("bisect", "--good=HEAD~2")[2]
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    (error,) = cli("bisect", "--good=HEAD~2")[2].splitlines()
    assert error.endswith(f"git config --global --add safe.directory {tmp_path / 'shallow'}")


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--in-place"], []])
@pytest.mark.parametrize("watcher_too", [False, True])
def test_a_search_straight_after_a_kill_in_place(bisect, tmp_path, options, watcher_too):
    ids = build(line(8), bug="c7")
    test = sh('echo > "$0"; sleep 600', tmp_path / "hung")
    command = [sys.executable, "-m", "bayes_gbs", "bisect", "--good=c0", "--in-place", *test]
    with (
        listening(tmp_path / "hung") as hung,
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as process,
    ):
        try:
            assert heard(hung)
            assert git("rev-parse", "HEAD") != ids["c8"]
            assert bisect("--budget=0", good="HEAD~8")["n_suspects"] == 8
            listed = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
            children = [row.split() for row in listed.splitlines() if row.split()[1] == str(process.pid)]
            (watcher,) = [int(child[0]) for child in children if "stash" in child]
            if watcher_too:
                os.kill(watcher, signal.SIGKILL)
        finally:
            process.kill()
    found = bisect(*options, *FAILS_IF_BAD)
    assert (found["best"], found["n_suspects"]) == ([ids["c7"]], 8)
    assert git("branch", "--show-current") == "main"
    assert ("back on main" in found["notes"]) == watcher_too
    assert not list(Path(".git").glob("*trail"))


def test_a_user_who_has_moved_on_since_a_kill_stays_there(bisect):
    ids = build(line(4))
    Path(".git/bayes-gbs-in-place-trail").write_text(f"main\n{ids['c4']}\n{ids['c2']}\n")
    git("checkout", "-q", "c3")
    assert bisect("--budget=0")["n_suspects"] == 3
    assert git("rev-parse", "HEAD") == ids["c3"]
