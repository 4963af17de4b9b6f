"""The files in `saved/` were written when their kinds were new, and every later release must open them whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_gbs as gbs
from bayes_gbs._load import KINDS
from tests.algorithms.test_algorithms import above
from tests.experiments.test_particles import lined
from tests.experiments.test_state import drifter, heater, is_new
from tests.experiments.test_user_model import coin
from tests.jobs import COINS

SAVED = Path(__file__).parents[1] / "saved"
CONTENTS = json.loads(SAVED.with_name("saved_contents.json").read_text())
SUPPLIED = {
    "loop": lambda: {"belief": COINS},
    "experiment": lambda: {"problem": lined()},
    "experiment_state": lambda: {"problem": heater(), "allow": is_new},
    "experiment_drift": lambda: {"problem": drifter()},
    "search_model": lambda: {"problem": gbs.from_numpyro(coin, [1, 2], grid={"bias": [0.2, 0.5, 0.7]})},
    "volume_splitting": lambda: {
        "problem": gbs.algorithms.ContinuousClass(dist.Uniform(0, 1), above, np.linspace(0, 1, 11))
    },
}


def files_of(name):
    """A search in each format, from the first that could hold it."""
    return [SAVED / f"{name}.json", SAVED / "format_2" / f"{name}.json"][CONTENTS[name].get("since", 1) - 1 :]


def test_every_kind_has_a_file():
    for place in 0, -1:
        assert {json.loads(files_of(name)[place].read_text())["kind"] for name in CONTENTS} == set(KINDS)


@pytest.mark.versions
@pytest.mark.parametrize(
    "path",
    [path for name in CONTENTS for path in files_of(name)],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_it_opens_whole_and_goes_on(path, tmp_path):
    parts = SUPPLIED.get(name := path.stem, dict)()
    loop, expected = gbs.load(path, **parts), CONTENTS[name]
    assert (type(loop).__name__, loop.result.n_queries) == (expected["type"], expected["n_queries"])
    assert json.loads(json.dumps(loop.history)) == expected["history"]
    if "posterior" in expected:
        # A table weighed "none of these" otherwise when this was saved, which changes all the rows alike.
        scale = sum(expected["posterior"]) / loop.belief.posterior.sum() if name == "search_table" else 1
        np.testing.assert_allclose(scale * loop.belief.posterior, expected["posterior"], atol=1e-9)
    loop.undo()
    loop.save(tmp_path / "again.json")
    again = gbs.load(tmp_path / "again.json", **parts)
    assert (again.ask(), again.result) == (loop.ask(), loop.result)


def test_a_saved_learner_keeps_its_classes_and_known_labels():
    learner = gbs.load(SAVED / "active_learning_classes.json")
    assert (learner.classes, learner.known) == (("news", "sport", "arts"), {2: "sport", 4: "arts"})
    assert learner.predict([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]).tolist() == list(learner.classes)


def test_answers_that_were_saved_as_unplaced_count_where_their_places_are_back(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(SAVED / "format_2" / "edited", tmp_path / "copy"))
    birds = json.loads(cli("ask", "birds.csv", "--state", "birds.json", "--json")[1])
    assert birds["answers"] == [["colour", "brown|red"], ["span", 20], ["tail (2)", "down"]]
    pets = json.loads(cli("select", "pets.csv", "--state", "pets.json", "--json")[1])
    assert pets["answers"] == [[1, "dog"], [2, "bird"]] and len(pets["out"]) == 1


def test_a_saved_simulation_opens():
    run = gbs.diagnostics.read(SAVED / "comparison.nc")
    assert gbs.diagnostics.comparison(run).loc["flat", ["queries", "error"]].tolist() == [2, 0]


JUNK = [None, True, -1, 0, 3, 0.5, 10**30, 1e308, "", "x", "x" * 999, [], [[]], [1, 2], {}, {"path": "x"}]


def damaged(content, places, junk):
    """``content`` with the value that ``places`` leads to replaced."""
    if not places or not content or not isinstance(content, dict | list):
        return junk
    key = list(content)[places[0] % len(content)] if isinstance(content, dict) else places[0] % len(content)
    content[key] = damaged(content[key], places[1:], junk)
    return content


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(set(CONTENTS) - set(SUPPLIED) | {"experiment"})),
    st.sampled_from(["history", "settings"]),
    st.lists(st.integers(0, 20), max_size=5),
    st.sampled_from(JUNK),
)
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(saved answers? ha(s|ve) no place|Since the search was saved)")
def test_a_damaged_file_is_refused_or_works(tmp_path_factory, name, part, places, junk):
    folder = shutil.copytree(SAVED, tmp_path_factory.getbasetemp() / "damaged", dirs_exist_ok=True)
    content = json.loads((path := folder / f"{name}.json").read_text())
    path.write_text(json.dumps(content | {part: damaged(content[part], places, junk)}))
    try:
        loop = gbs.load(path, **SUPPLIED.get(name, dict)())
    except ValueError as error:
        assert path.name in str(error)
    else:
        assert (loop.ask() is None) == (loop.result.reason != "running")
