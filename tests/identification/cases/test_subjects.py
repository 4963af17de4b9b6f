"""Subjects who come back: never a question, and held out whole."""

import numpy as np
import pytest

import bayes_gbs as gbs
from bayes_gbs._jobs.identification.cases.reading import Reading
from tests.identification.cases.tables import faults, patients, visits
from tests.identification.cases.test_reading import table
from tests.jobs import SAVED

FIRST, LAST = (
    ["Ada", "Bo", "Cy", "Di", "Ed", "Flo"],
    ["Ash", "Birch", "Cole", "Dale", "Elm", "Fox", "Gale", "Hart"],
)
NAMES = np.array([f"{first} {last}" for first in FIRST for last in LAST])


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("name", NAMES),
        ("Name", NAMES[:3]),
        ("patient", NAMES[:4]),
        ("patientName", np.char.lower(NAMES)),
        ("surname", LAST),
        ("patient id", np.arange(5)),
        ("participant", np.arange(48) + 1),
        ("Patient name:", NAMES[:40]),
        ("Name (surname first)", np.char.lower(NAMES[:6])),
        ("patient_nbr", np.arange(12) * 37),
        ("Betroffene", NAMES),
        ("contact", [f"{name.replace(' ', '.')}@example.org" for name in NAMES]),
        ("ref", [f"K{number}" for number in range(48)]),
        ("code", np.arange(48) + 100),
    ],
)
def test_a_column_that_names_the_subject_is_never_asked(write, heading, names):
    frame = visits(patients(48), 3)
    frame[heading] = np.resize(names, 48)[frame.index]
    questions = write(f"query,wording\n{heading},Who is it?\n", "questions.csv")
    cases = table(write, frame, questions=questions).cases
    assert heading not in cases.answers.queries and cases.n_subjects == len(names)
    assert heading in table(write, frame, keep=heading).cases.answers.queries


@pytest.mark.parametrize(
    ("heading", "states"),
    [
        ("customer", ["new", "returning", "trade"]),
        ("subject", ["maths", "art", "history", "music"]),
        ("child", ["0", "1", "2", "3"]),
        ("device number", ["1", "2", "3"]),
        ("member", ["Gold Plus", "Silver Plus"]),
        ("phone", ["android", "iphone"]),
        ("post", [f"Head {name}" for name in NAMES[:35]]),
        ("drug name", ["aspirin", "insulin", "none"]),
        ("city", [f"New {name}" for name in [*FIRST, *LAST]]),
    ],
)
def test_a_kind_of_person_or_thing_is_still_a_question(write, heading, states):
    frame = patients(200).assign(**{heading: np.resize(states, 200)})
    cases = table(write, frame).cases
    assert heading in cases.answers.queries and cases.n_subjects == 200


def test_a_person_comes_before_a_record_and_a_whole_name_before_its_parts(write):
    frame = visits(patients(48), 3)
    samples = np.append(0, np.arange(len(frame) - 1))
    assert (
        table(write, frame.assign(**{"sample id": samples, "name": NAMES[frame.index]})).cases.n_subjects
        == 48
    )
    parts = dict(
        zip(
            ["first name", "last name"],
            np.transpose([name.split() for name in NAMES[frame.index]]),
            strict=True,
        )
    )
    assert table(write, frame.assign(**parts)).cases.n_subjects == 48


def test_a_name_that_is_written_once_holds_for_the_rows_below(write):
    frame = visits(patients(48), 3).sort_index(kind="stable")
    frame = frame.assign(
        name=np.where(frame.index.duplicated(), "", NAMES[frame.index]), age=np.arange(144) % 50
    )
    np.testing.assert_array_equal(table(write, frame).cases.subject, frame.index)


def test_the_option_names_the_column_or_turns_the_search_off(write):
    frame = visits(patients(40), 2).assign(ward=np.resize(["a", "b", "c", "d", ""], 80))
    cases = table(write, frame, subject="ward").cases
    assert "ward" not in cases.answers.queries and cases.n_subjects == 4 + 16
    assert table(write, frame, subject=False).cases.n_subjects == 80
    for options, message in [
        ({"subject": "wart"}, "wart"),
        ({"subject": "diagnosis"}, "cannot be the label"),
        ({"subject": "ward", "keep": "ward"}, "or be kept"),
        ({"subject": True}, "heading of a column"),
    ]:
        with pytest.raises(ValueError, match=message):
            table(write, frame, **options)
    with pytest.raises(ValueError, match="no label has cases of two subjects"):
        table(write, frame.assign(name=frame["diagnosis"]))


@pytest.mark.parametrize("named", [True, False])
def test_no_fold_parts_a_subjects_rows(write, named):
    frame = visits(patients(100), 4)
    cases = table(write, frame.assign(patient=frame.index) if named else frame).cases
    parted = [len(set(frame.index[known]) & set(frame.index[held])) for known, held in cases.folds(5, 0)]
    assert sum(parted) <= (0 if named else 2) and cases.n_subjects > 85


@pytest.mark.parametrize(
    "frame", [patients(300), faults(), faults(600).drop(columns="heat")], ids=["wide", "narrow", "states"]
)
def test_independent_cases_are_not_taken_for_copies(write, frame):
    assert table(write, frame).cases.n_subjects == len(frame)


def test_a_row_of_totals_is_no_label(write):
    path = write(faults().to_csv(index=False) + "Total,,,4500\n")
    found = Reading(path).table()
    assert "Total" not in found.cases.labels and any("row of totals: 92" in note for note in found.notes)
    assert "Total" in Reading(path, keep="fault").table().cases.labels


@pytest.mark.slow
def test_a_search_saved_while_names_were_asked_keeps_its_answers(uncalibrated):
    folder = SAVED / "336d327" / "reread"
    assert gbs.read_cases(folder / "visits.csv").queries == ("fever", "cough")
    with pytest.warns(UserWarning, match=r"1 candidate fewer \('Total'\)"):
        search = gbs.load(folder / "visits.json")
    assert search.history == (("patient", "dd"), ("fever", "no")) and search.result.best == ("cold",)
