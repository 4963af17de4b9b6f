"""Submodules whose clones lack what an old commit needs."""

import shutil
from pathlib import Path

import pytest

from tests.bisection.git.repositories import commit, git, sh

TEST = sh('test "$(cat lib/n)" = "$(cat wanted)" && test ! -e bug')


@pytest.fixture
def clone(tmp_path, monkeypatch, repository):
    """Clone a project whose middle commits pin an old version of lib. Returns the culprit."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    git("config", "--global", "protocol.file.allow", "always")
    git("config", "--global", "uploadpack.allowFilter", "true")
    git("init", "-q", "-b", "main", lib := tmp_path / "lib")
    for version in "10":
        (lib / "n").write_text(version)
        commit(folder=lib)
    git("submodule", "add", "-q", lib.as_uri(), "lib")
    ids = []
    for number, age in enumerate("01110"):
        git("-C", "lib", "checkout", "-q", f"main~{age}")
        Path("wanted").write_text(age)
        Path("bug" if number == 3 else f"file{number}").touch()
        ids.append(commit())
    git("tag", "c0", ids[0])

    def clone(*options):
        git("clone", "-q", repository.as_uri(), tmp_path / "clone")
        monkeypatch.chdir(tmp_path / "clone")
        if options:
            git("submodule", "init")
            git("clone", "-q", *options, lib.as_uri(), "lib")
            git("submodule", "absorbgitdirs")
        return ids[3]

    return clone


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_what_the_clone_lacks_is_fetched(bisect, clone, option):
    culprit = clone(option)
    before = sorted(Path(".git/modules").rglob("*"))
    assert bisect(*TEST)["best"] == [culprit]
    assert sorted(Path(".git/modules").rglob("*")) == before


def test_from_a_server_that_gives_only_branches(bisect, clone):
    culprit = clone("--depth=1")
    git("config", "--global", "protocol.version", "0")
    assert bisect(*TEST)["best"] == [culprit]


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_one_that_cannot_be_filled_is_an_error(cli, clone, tmp_path, option):
    clone(option)
    shutil.rmtree(tmp_path / "lib")
    status, out, err = cli("bisect", "--good=c0", *TEST)
    assert (status, out) == (2, "")
    assert all(
        text in err.splitlines()[-1] for text in ("submodule 'lib'", "git: ", "submodule update --init")
    )


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--depth=1"]])
def test_the_build_may_fill_it(bisect, clone, options):
    culprit = clone(*options)
    if options:
        git("-C", "lib", "remote", "set-url", "origin", "absent")
    found = bisect("--build", "git submodule update --init", *TEST)
    assert (found["best"], found["untestable"]) == ([culprit], [])
    assert "no clone" not in found["notes"]


def test_one_that_is_not_initialised_is_mentioned_once(bisect, clone):
    clone()
    assert bisect("--budget=4", "--", "false")["notes"].count("no clone of the submodule 'lib'") == 1


def test_a_failed_build_does_not_hide_why_it_is_empty(bisect, clone, tmp_path):
    clone("--depth=1")
    shutil.rmtree(tmp_path / "lib")
    found = bisect("--budget=2", "--build", "cat lib/n", *TEST)
    assert "the submodule 'lib' cannot be filled (git: " in found["notes"]
