import json
import os
import tempfile

import pytest

from tests.bisection.git.repositories import git


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    """An empty repository as the current folder. No worktree or temporary file may outlive a test."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    git("init", "-q", "-b", "main", "--object-format=sha1", folder := tmp_path / "a repository")
    monkeypatch.chdir(folder)
    yield folder
    assert list(scratch.iterdir()) == []
    assert list(folder.glob(".git/worktrees/bisect*")) == []


@pytest.fixture
def bisect(cli):
    """Run with --json and a fixed cost of moves, so that no choice depends on the clock."""

    def bisect(*arguments, good="c0", stdin=""):
        ends = ["--good", good] if good else []
        status, out, err = cli("bisect", *ends, "--switch-cost=0", "--json", *arguments, stdin=stdin)
        assert status == 0, err
        return json.loads(out) | {"notes": err}

    return bisect
