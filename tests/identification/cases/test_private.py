"""The model that may be published."""

import base64
import json
import os
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import bayes_gbs as gbs
from bayes_gbs._jobs.identification.cases.growing import grow
from benchmarks.privacy import scores
from tests.finite.test_search import told
from tests.identification.cases.tables import CASES, patients, visits
from tests.identification.cases.test_reading import table
from tests.identification.commands.test_cli import as_json


def with_oddities(n=200):
    """One patient, seen 30 times, is like nobody else in anything."""
    frame = patients(n).assign(name=[f"Person {number}" for number in range(n)], tattoo="no", pulse="?")
    odd = {"age": 113, "weight": 251.0, "town": "Zennor", "job": "astronaut", "tattoo": "yes", "pulse": 37}
    odd |= {"name": "Ada Ash", "diagnosis": ["flu", "kuru"] * 15}
    return pd.concat([frame, frame.loc[[0] * 30].assign(**odd)])


def contents(page):
    """All that a page holds but its arrays."""
    packed = zlib.decompress(
        base64.b64decode(re.search(r'id="key"[^>]*>([^<]+)', page.read_text("utf-8"))[1])
    )
    return packed[4 : 4 + int.from_bytes(packed[:4], "little")].decode()


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_page_holds_nothing_that_one_subject_has(cli, write, tmp_path):
    status, _, notes = cli("page", write(with_oddities().to_csv(index=False)), "--cases")
    assert status == 0 and "'kuru'" in notes and "'tattoo', 'pulse'" in notes
    text = contents(tmp_path / "table.html")
    assert not re.search("Zennor|astronaut|kuru|tattoo|pulse|Ada Ash|Person", text)
    assert "fewer than 10 subjects" in text and "not differential privacy" in text
    key = json.loads(text)
    assert not re.search(r"\b(113|251)\b", json.dumps([own["expected"] for own in key["questions"]]))
    assert [own["measure"]["extent"] for own in key["questions"] if own["measure"]] == [None, None]
    assert all(own["scale"]["vicinity"][1] > 1e40 for own in key["model"]["columns"] if own["scale"])


def test_the_order_of_states_and_labels_does_not_spell_out_the_first_case(write):
    first, second = (table(write, patients(200)[::step], private=True).cases for step in (1, -1))
    assert first.labels == second.labels
    assert [own.options() for own in first.answers.columns] == [
        own.options() for own in second.answers.columns
    ]


@pytest.mark.parametrize("count", [1, 3])
def test_every_row_and_bin_has_ten_subjects(write, count):
    frame = visits(patients(200), count)
    cases = table(write, frame.assign(patient=frame.index), private=True).cases
    forest = grow(cases)
    assert (
        forest.counts[forest.counts != 0.5].min() > 10 - 1e-6
        and (forest.counts == 0.5).sum() == forest.sizes.size
    )
    np.testing.assert_allclose(
        np.bincount(forest.label, forest.counts) / 16, frame.value_counts("diagnosis") / count + 0.5
    )
    for name, outcomes in zip(cases.answers.queries[:2], cases.answers.outcomes, strict=False):
        assert len(outcomes) > 4
        assert all(frame.index[frame[name].between(low, high)].nunique() >= 10 for ((low, high),) in outcomes)


def test_an_answer_that_few_of_a_label_gave_moves_none_of_its_numbers(write):
    frame = patients(200)
    rare = frame.index[frame["diagnosis"] == "mumps"]
    frame.loc[rare[9:], "town"] = "?"
    chances = []
    for town in ("Ely", "Deal"):
        frame.loc[rare[:9], "town"] = town
        cases = table(write, frame, private=True).cases
        start = cases.answers.starts[cases.answers.queries.index("town")]
        chances.append(cases.frequencies(4)[0][:, start : start + 4])
    np.testing.assert_array_equal(*chances)


@pytest.mark.slow
def test_a_description_names_only_what_ten_subjects_have(write, uncalibrated):
    frame = patients(200)
    rare = frame.index[frame["diagnosis"] == "mumps"]
    frame.loc[rare, "town"] = ["Deal"] * 9 + ["Ely"] * (len(rare) - 9)
    path = write(frame.to_csv(index=False))
    said = []
    for private in (False, True):
        problem = gbs.read_cases(path, private=private, none_of_these=0)
        said.append(
            problem.likelihood.expected(problem.queries.index("town"), problem.hypotheses.index("mumps"))
        )
    assert "Deal" in said[0] and said[1] == "mostly Ely"


@pytest.mark.slow
def test_the_likelihood_of_a_case_hardly_tells_members_from_strangers(write):
    members, strangers = patients(400).astype(str), patients(400, seed=1).astype(str)
    path, areas = write(members.to_csv(index=False)), []
    for private in (True, False):
        problem = gbs.read_cases(path, private=private, none_of_these=0)
        tests = [own[0] for frame in (members, strangers) for own in scores(problem, frame)]
        areas.append(roc_auc_score(np.arange(800) < 400, tests))
    assert areas[0] < 0.62 and areas[1] > 0.8


@pytest.mark.slow
def test_rare_labels_count_as_none_of_these_and_rare_states_as_no_evidence(write, uncalibrated):
    frame = patients(200)
    frame.loc[:19, "diagnosis"] = [f"rare {number % 5}" for number in range(20)]
    problem = gbs.read_cases(write(frame.to_csv(index=False)), private=True, none_of_these=0)
    assert problem.hypotheses == ("flu", "gout", "mumps") and problem.none_of_these == pytest.approx(0.1)
    assert told(problem, [("job", "astronaut")]).result.none_of_these == pytest.approx(0.1)


def test_one_case_written_twelve_times_is_no_label(write):
    frame = patients(300)
    frame = pd.concat([frame, frame.loc[[0] * 12].assign(diagnosis="kuru")])
    assert "kuru" not in table(write, frame, private=True).cases.labels


def test_negative_numbers_stay_and_one_subjects_decimals_do_not(write):
    frame = patients(300).assign(balance=np.random.default_rng(0).integers(100, 9000, 300).astype(float))
    frame.loc[:11, "balance"], frame.loc[12, "balance"] = -3000, 41.2375
    column = table(write, frame, private=True).cases.answers.columns[-1]
    assert column.per_unit == 1 and column.low < 0 and column.is_near([(-3000, -3000)])


def test_too_few_cases_are_refused_unless_they_may_be_revealed(cli, write):
    status, _, error = cli("page", path := write(CASES), "--cases")
    assert status == 2 and "too few subjects" in error and "--reveal-cases" in error
    assert cli("page", path, "--cases", "--reveal-cases")[0] == 0
    assert cli("page", "example", "--reveal-cases")[0] == 2
    frame = visits(patients(12), 20)
    with pytest.raises(ValueError, match="has 12 subjects, by 'patient': too few.*--no-subject"):
        table(write, frame.assign(patient=frame.index), private=True)


@pytest.mark.slow
def test_an_export_resumes_on_the_pages_model_and_caches_nothing(cli, write, tmp_path, monkeypatch):
    monkeypatch.setenv("BAYES_GBS_CACHE", str(tmp_path / "cache"))
    path = write(patients(120).to_csv(index=False))
    assert cli("page", path, "--cases", "--no-cache")[0] == 0
    key = json.loads(contents(tmp_path / "table.html"))
    assert {"--private", "--no-cache"} <= set(key["resuming"]["command"].split())
    history = [{"query": "fever", "answer": "yes"}]
    saved = write(json.dumps(key["saved"] | {"settings": key["settings"], "history": history}), "search.json")
    expected = told(gbs.read_cases(path, private=True, cache=False), [("fever", "yes")]).result.probability
    assert gbs.load(saved).result.probability == expected
    assert as_json(cli, "ask", path, "--cases", "--state", saved)["probability"] == expected
    assert not (tmp_path / "cache").exists()


@pytest.mark.slow
def test_a_case_is_added_from_a_private_search_as_it_was_told(write, uncalibrated):
    path = write(with_oddities().to_csv(index=False))
    search = told(gbs.read_cases(path, private=True, none_of_these=0), [("age", 44), ("job", "astronaut")])
    row = gbs.add_case(search, "flu")
    assert (row["age"], row["job"], row["tattoo"], row["name"]) == ("44", "astronaut", "?", "")


def test_neither_the_page_nor_a_shared_cache_gives_the_cases_away(
    cli, write, tmp_path, monkeypatch, uncalibrated
):
    (folder := tmp_path / "shared").mkdir()
    monkeypatch.setenv("BAYES_GBS_CACHE", str(folder))
    assert cli("page", write(patients(120).to_csv(index=False)), "--cases")[0] == 0
    assert "cells" not in json.loads(contents(tmp_path / "table.html"))["settings"]["problem"]["fingerprint"]
    (cached,) = folder.iterdir()
    assert os.name != "posix" or cached.stat().st_mode & 0o777 == 0o600
