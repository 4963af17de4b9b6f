"""Searches that the first release saved, of tables that read differently now. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import bayes_gbs as gbs
from tests.identification.commands.test_cli import as_json

FOLDER = Path(__file__).parents[1] / "saved" / "read_differently"
CONTENTS = json.loads((FOLDER / "contents.json").read_text())
REFUSED_NOW = {"headless", "dates", "quotes"}


@pytest.fixture
def copied(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "copy"))


def assert_whole(search, then):
    assert [list(told) for told in search.history] == then["history"]
    if then["table"] == "cases.csv":  # It was saved under the exemplar model, and goes on under the forest.
        return
    assert search.ask() == then["next"]
    # The first release weighed "none of these" otherwise, which changes all the rows alike.
    expected = np.divide(then["posterior"], sum(then["posterior"]))
    np.testing.assert_allclose(search.posterior / search.posterior.sum(), expected, atol=1e-9)


@pytest.mark.versions
@pytest.mark.parametrize("name", CONTENTS)
def test_it_opens_with_all_its_answers(name, copied, cli):
    then, path = CONTENTS[name], f"{name}.json"
    assert_whole(gbs.load(path), then)
    if name != "cases":
        assert "as it was read when the search began" in gbs.load(path).problem.notes[-1]
    if name not in {"cases", *REFUSED_NOW}:
        assert_whole(gbs.load(path, problem=gbs.read_table(then["table"], **then["options"])), then)
    flags = [f"--{option}={value}" for option, value in then["options"].items()] + ["--cases"] * (
        name == "cases"
    )
    assert as_json(cli, "ask", then["table"], "--state", path, *flags)["answers"] == then["history"]
    assert_whole(gbs.load(path), then)  # As the command saved it again.


def test_a_table_that_has_changed_is_still_refused(copied):
    Path("units.csv").write_text(Path("units.csv").read_text().replace("8 mm", "9 mm"))
    with pytest.raises(ValueError, match="has changed since"):
        gbs.load("units.json")
