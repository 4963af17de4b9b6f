"""Saved runs that are no longer of the same test, and builds that are not of their commit."""

import json
import re
from pathlib import Path

import pytest

import bayes_gbs as gbs
from tests.bisection.git.repositories import FAILS_IF_BAD, build, git, line, sh


def set_aside(found):
    """The runs in the file that a search says it has set aside."""
    (path,) = re.findall(r" in (/.*\.aside-\d+)$", found["notes"], re.MULTILINE)
    return [list(run) for run in gbs.load(path).history]


@pytest.mark.parametrize("form", ["argument", "in a script", "on PATH", "build", "copied folder"])
def test_an_edited_script_is_another_test(bisect, tmp_path, monkeypatch, form):
    build(line(4))
    (folder := Path("tools") if form == "copied folder" else tmp_path / "my tools").mkdir()
    script = folder / "check"
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    options = {
        "argument": ("--", "sh", script),
        "in a script": sh(f"cd . && '{script}'"),
        "on PATH": ("--", "check"),
        "build": ("--build", f"cp '{script}' made", "--", "./made"),
        "copied folder": ("--copy=tools", "--", "tools/check"),
    }[form]
    script.write_text("exit 0")
    script.chmod(0o755)
    first = bisect("--budget=2", *options)
    script.write_text("exit 1")
    second = bisect("--budget=1", *options)
    assert [failed for _, failed in second["answers"]] == [True]
    assert set_aside(second) == first["answers"]
    script.write_text("exit 2")
    assert bisect("--budget=0", *options, good="c1")["n_earlier"] == 0


def test_a_file_that_the_test_writes_is_no_part_of_it(bisect, write):
    build(line(4))
    test = sh('echo run >> "$0"', log := write("", "log"))
    bisect("--budget=2", *test)
    log.write_text("")
    assert "Resuming after 2 runs" in bisect("--budget=3", *test)["notes"]


def test_runs_of_a_replaced_commit_are_set_aside(bisect):
    ids = build(line(4), bug="c2")
    first = bisect(*FAILS_IF_BAD)
    person = "-c", "user.name=A", "-c", "user.email=a@example.com"
    git("replace", "c2", git(*person, "commit-tree", "c1^{tree}", "-p", "c1", "-m", "Repaired"))
    second = bisect(*FAILS_IF_BAD)
    assert (first["best"], second["best"]) == ([ids["c2"]], [ids["c3"]])
    kept = [run for run in first["answers"] if run[0] != ids["c2"]]
    assert second["answers"][: len(kept)] == kept
    assert set_aside(second) == first["answers"]


def test_so_are_all_runs_once_a_file_is_replaced(bisect):
    build(line(2))
    bisect("--budget=2", *FAILS_IF_BAD)
    git("replace", "c0:src/c0", git("hash-object", "-w", "--stdin", stdin="other"))
    assert bisect("--budget=0", *FAILS_IF_BAD)["answers"] == []


@pytest.fixture
def hidden(tmp_path):
    """A test that fails from the commit named in a file, which its words do not name; and that file."""
    return sh('test ! -e "src/$(cat "$0/culprit")"', tmp_path), tmp_path / "culprit"


def test_a_finished_search_tests_again_whatever_its_budget_was(bisect, hidden):
    ids, (test, culprit) = build(line(8)), hidden
    culprit.write_text("c3")
    first = bisect(*test)
    again = bisect(f"--budget={first['n_queries']}", *test)
    assert (again["reason"], again["best"]) == ("confident", [ids["c3"]])
    assert {commit for commit, _ in again["answers"][first["n_queries"] :]} == {ids["c2"], ids["c3"]}
    assert bisect("--budget=1", *test)["reason"] == "budget"


@pytest.mark.parametrize(
    "earlier", [[], ["--confidence=1", "--budget=20"], pytest.param(["--bad=c7"], marks=pytest.mark.slow)]
)
def test_saved_runs_that_new_ones_contradict_are_set_aside(bisect, hidden, earlier):
    ids, (test, culprit) = build(line(8)), hidden
    culprit.write_text("c3")
    first = bisect(*earlier, *test)
    culprit.write_text("c6")
    second = bisect(*test)
    order = list(ids.values())
    assert (second["best"], second["n_earlier"]) == ([ids["c6"]], 0)
    assert all(failed == (order.index(commit) >= 6) for commit, failed in second["answers"])
    assert "--bad=c7" in earlier or set_aside(second)[: first["n_queries"]] == first["answers"]
    assert bisect("--budget=0", *test)["n_earlier"] == 0


def test_saved_runs_name_no_culprit_once_nothing_can_be_tested(bisect, tmp_path):
    build(line(8), bug="c3")
    test = sh('test -e "$0/broken" && exit 125; test ! -e bug', tmp_path)
    bisect(*test)
    (tmp_path / "broken").touch()
    found = bisect(*test)
    assert (found["reason"], found["gave_up"]) == ("exhausted", True)


def test_no_change_is_tested_again_too(bisect, hidden):
    ids, (test, culprit) = build(line(2)), hidden
    culprit.write_text("c0")
    assert bisect(*test)["reason"] == "no_fit"
    culprit.write_text("c2")
    assert bisect(*test)["best"] == [ids["c2"]]


@pytest.mark.parametrize("named", [False, True])
def test_fresh_destroys_nothing(bisect, tmp_path, named):
    build(line(4))
    options = *["--state", tmp_path / "state.json"] * named, "--fresh", "--", "false"
    first, second, third = (bisect(f"--budget={budget}", *options) for budget in (2, 1, 0))
    assert (set_aside(second), set_aside(third)) == (first["answers"], second["answers"])
    assert len(list(Path(first["logs"]).iterdir())) == 3


def test_a_file_of_the_release_keeps_its_runs_though_the_command_names_a_script(bisect, write):
    build(line(4), bug="c3")
    test = "--", "sh", write("test ! -e bug", "check.sh")
    first = bisect("--budget=3", *test)
    saved = json.loads((state := Path(first["state"])).read_text())
    journal = saved["settings"]["journal"]
    saved["settings"]["journal"] = {
        name: journal[name] for name in ("recipe", "generation", "unit", "endings", "gave_up", "bare")
    }
    state.write_text(json.dumps(saved))
    assert bisect(*test)["answers"][:3] == first["answers"]


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--jobs=1", "--jobs=2", "--worktrees=9"])
def test_a_build_that_installs_only_what_is_newer(bisect, tmp_path, option):
    """Even a clean checkout leaves unchanged files their old times, so only a new worktree installs them."""
    ids = build(line(8), extra=lambda name: {"app": f"exit {int(name >= 'c6')}"})
    install = f"test '{tmp_path}/app' -nt app || {{ cp app new && mv new '{tmp_path}/app'; }}"
    found = bisect(option, "--build", install, *sh('sh "$0/app"', tmp_path))
    assert (found["reason"], found["best"]) == ("confident", [ids["c6"]])


def test_an_incremental_build_that_misses_a_change(bisect):
    """On c2 it keeps an old product, if there is one, so that c3 seems to be the first to fail."""
    ids = build(line(4), bug="c2", broken={"c2"}, extra=lambda _: {".gitignore": "made"})
    script = "if test -e broken -a -e made; then echo > made; else ls > made; fi"
    found = bisect(
        "--keep-ignored", "--worktrees=1", "--prior=c4=9", "--build", script, *sh("! grep bug made")
    )
    assert found["best"] == [ids["c2"]]


def test_a_save_from_python_keeps_what_was_tested(bisect, tmp_path):
    build(line(4))
    (script := tmp_path / "check").write_text("exit 0")
    options = "--state", (state := tmp_path / "state.json"), "--", "sh", script
    first = bisect("--budget=2", *options)
    gbs.load(state).save(state)
    script.write_text("exit 1")
    assert set_aside(bisect("--budget=1", *options)) == first["answers"]
