"""A good commit that is no ancestor of the bad one, and holds a fix."""

import json

import pytest

from tests.bisection.git.repositories import build, line, sh

FORKED = line(4) | {"side": ["c2"]}


def test_a_bad_merge_base_is_reported_as_by_git(cli):
    ids = build(FORKED)
    command = "bisect", "--good=side", "--bad=c4", "--switch-cost=0"
    status, out, _ = cli(*command, *sh("test -e src/side"))
    assert status == 3
    assert out.splitlines()[:2] == [
        f"The merge base {ids['c2']} is bad.",
        f"This means the bug has been fixed between {ids['c2']} and [{ids['side']}].",
    ]
    assert "nothing changed" not in out
    found = json.loads(cli(*command, "--json", *sh("test -e src/side"))[1])["bad_merge_base"]
    assert (found["base"], found["good"]) == (ids["c2"], ids["side"])


def test_a_test_that_fails_on_the_good_commit_too_blames_no_merge_base(bisect):
    build(FORKED)
    found = bisect("--bad=c4", "--", "false", good="side")
    assert (found["reason"], found["bad_merge_base"]) == ("no_fit", None)


def test_nor_does_one_failure_there(bisect, tmp_path):
    ids = build(FORKED, bug="c4")
    test = sh('test ! -e src/c3 && mkdir "$0" && exit 1; test ! -e bug', tmp_path / "failed")
    found = bisect("--bad=c4", "--prior=c3=100", *test, good="side")
    assert [ids["c2"], True] in found["answers"]
    assert found["best"] == [ids["c4"]]


@pytest.mark.slow
def test_a_flaky_merge_base(cli, tmp_path):
    build(FORKED)
    script = 'echo >> "$0"; test -e src/side || wc -l < "$0" | git hash-object --stdin | grep -q "^[0-7]"'
    assert cli("bisect", "--good=side", "--bad=c4", "--switch-cost=0", *sh(script, tmp_path / "runs"))[0] == 3


@pytest.mark.slow
def test_a_test_that_is_as_flaky_on_the_good_commit(bisect, tmp_path):
    build(FORKED)
    script = 'echo >> "$0"; wc -l < "$0" | git hash-object --stdin | grep -q "^[0-7]"'
    assert bisect("--bad=c4", *sh(script, tmp_path / "runs"), good="side")["bad_merge_base"] is None
