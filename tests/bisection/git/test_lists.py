"""Searching a list that is not commits."""

from pathlib import Path

import pytest

from tests.bisection.git.repositories import sh

ITEMS = ["1.0", "two words", "$(touch expanded)", "é; touch expanded", "2.0"]


@pytest.fixture(autouse=True)
def no_repository(repository, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("list").write_text("\r\n".join(ITEMS) + "\r\n\r\n", encoding="utf-16")
    Path("new").write_text("\n".join(ITEMS[3:]), encoding="utf-8")


@pytest.mark.parametrize(
    "options",
    [
        sh('! grep -qxF "$0" new', "{}"),
        ("--jobs=2", *sh('! grep -qxF "${0#app==}" new', "app=={}")),
        ("--build", 'echo "$BISECT_ITEM" > installed', *sh("! grep -qxFf installed new")),
    ],
)
def test_an_item_arrives_as_it_is(bisect, options):
    assert bisect("--list=list", *options, good=None)["best"] == [ITEMS[3]]
    assert not Path("expanded").exists()


@pytest.mark.parametrize("polluter", [ITEMS[0], ITEMS[2]])
def test_the_test_that_pollutes_a_later_one(bisect, polluter):
    test = sh('for item; do test "$item" != "$0" || exit 1; done', polluter, "{...}", "victim")
    assert bisect("--list=list", *test, good=None)["best"] == [polluter]


def test_runs_are_reused_only_where_they_mean_the_same(bisect):
    for mark in "{}", "{...}":
        Path("list").write_text("a\nb\nc\n")
        bisect("--list=list", "--budget=3", "--", "false", mark, good=None)
        Path("list").write_text("z\na\nb\nc\n")
        found = bisect("--list=list", "--budget=1", "--", "false", mark, good=None)
        assert found["n_earlier"] == 3 if mark == "{}" else "leaving out" in found["notes"]


def test_by_hand_with_a_prior_and_earlier_results(cli, bisect, write):
    earlier = write("two words pass\n2.0=fail\n3.0 fail\n", "results")
    options = "--list=list", "--prior=two words=0", "--earlier", earlier
    assert "pass / fail" in cli("bisect", *options, stdin="two words=pass\n")[2]
    found = bisect(*options, good=None)
    assert (found["answers"], found["n_earlier"]) == ([["two words", False]], 2)
    assert ["two words"] not in [row["names"] for row in found["candidates"]]


@pytest.mark.parametrize(
    ("text", "command", "message"),
    [
        ("a\nb\na\n", ["true"], "on lines 1 and 3"),
        ("a\n", ["true"], "too few items"),
        ("a\nb\n", ["sh", "-c", "pip install app=={}"], "never put into a script"),
        ("a\nb\n", ["env", "bash", "-ec", "{}"], "never put into a script"),
        ("a\nb\n", ["python", "-c", "print({})"], "never put into a script"),
    ],
)
def test_refusals(cli, write, text, command, message):
    status, _, err = cli("bisect", "--list", write(text), "--", *command)
    assert status == 2
    assert message in err
