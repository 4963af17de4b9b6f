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
#: What the answers that a better reading spells otherwise have become.
RESPELLED = {
    "15-20 mm": "15..20",
    "pale-dark": "pale|mid|dark",
    0.089: 8.9,
    "slow, off": "slow|off",
    "10%": 10,
}


@pytest.fixture
def copied(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "copy"))


def expected(then):
    """The answers that count, and those that are unplaced: a spreadsheet's error value is no state any more."""
    answers = [[query, RESPELLED.get(answer, answer)] for query, answer in then["history"]]
    return [[told for told in answers if (told[1] == "#NV") == is_error] for is_error in (False, True)]


def assert_whole(search, then):
    assert [list(map(list, search.history)), list(map(list, search.unplaced))] == expected(then)
    if np.ptp(then["posterior"]):  # The first release took every tick and cross for a yes.
        assert search.posterior.argmax() == np.argmax(then["posterior"])


@pytest.mark.versions
@pytest.mark.filterwarnings("ignore:1 saved answer has no place now ..notes.. .#NV")
@pytest.mark.parametrize("name", CONTENTS)
def test_it_opens_with_all_its_answers(name, copied, cli):
    then, path = CONTENTS[name], f"{name}.json"
    assert_whole(gbs.load(path), then)
    if name not in {"cases", *REFUSED_NOW}:
        assert_whole(gbs.load(path, problem=gbs.read_table(then["table"], **then["options"])), then)
    flags = [f"--{option}={value}" for option, value in then["options"].items()]
    flags += ["--cases"] if name == "cases" else []
    for _ in "as it was saved", "as the command saved it again":
        report = as_json(cli, "ask", then["table"], "--state", path, *flags)
        assert [report["answers"], report["unplaced"]] == expected(then)
        assert json.loads(Path(path).read_text())["version"] == 2
        assert_whole(gbs.load(path), then)


@pytest.mark.parametrize("name", sorted(REFUSED_NOW))
def test_a_table_that_a_new_search_refuses_gives_the_posterior_that_it_gave(name, copied):
    then, search = CONTENTS[name], gbs.load(f"{name}.json")
    with pytest.raises(ValueError) as refusal:
        gbs.read_table(then["table"])
    assert str(refusal.value).partition(", ")[2] in " ".join(search.problem.notes)
    # The first release weighed "none of these" otherwise, which changes all the rows alike.
    posterior = np.divide(then["posterior"], sum(then["posterior"]))
    np.testing.assert_allclose(search.posterior / search.posterior.sum(), posterior, atol=1e-9)


def test_once_such_a_table_is_mended_it_is_checked_like_any_other(copied):
    gbs.load("dates.json").save("dates.json")
    damaged = (table := Path("dates.csv")).read_text()
    table.write_text(damaged.replace("12-Oct", "10-12").replace("10-Aug", "8-10"))
    with pytest.warns(UserWarning, match="other entries.*'length': '12-Oct'"):
        gbs.load("dates.json").save("dates.json")
    table.write_text(damaged)
    with pytest.raises(ValueError, match="date among numbers"):
        gbs.load("dates.json")


def test_a_table_that_has_changed_is_read_as_it_is_now(copied):
    Path("units.csv").write_text(Path("units.csv").read_text().replace("8 mm,hex", "18 mm,round"))
    search = gbs.load("units.json")
    assert search.posterior["short"] > 0.3
    assert "has been edited" in search.problem.notes[-1]
