"""Files of cases as people keep them, and the cache."""

import numpy as np
import pandas as pd
import pytest

import bayes_gbs as gbs
from bayes_gbs._jobs.identification.cases import cache, read
from bayes_gbs._jobs.identification.cases.reading import Reading
from tests.finite.test_search import told
from tests.identification.cases.tables import CASES, faults

N, RNG = 60, np.random.default_rng(0)
DAYS = pd.date_range("2024-01-05 09:30", periods=N, freq="31h")
ASKED = ("light", "hums", "heat")


def table(write, frame, **options):
    return Reading(write(frame.to_csv(index=False)), **options).table()


@pytest.mark.parametrize(
    ("heading", "values", "kind"),
    [
        ("Id", np.arange(N), "row numbers"),
        ("x", RNG.permutation(N) + 1.0, "row numbers"),
        ("Remarks", ["see me"] * 3 + [""] * 57, "free text"),
        ("x", np.cumsum(RNG.integers(1, 99, N)), "row numbers"),
        ("patientID", RNG.integers(10**4, size=N), "identifiers"),
        ("x", RNG.integers(10**9, 10**10, N), "identifiers"),
        ("x", [f"T-{own:x}" for own in RNG.integers(10**9, size=N)], "identifiers"),
        ("ID", [*RNG.integers(10**4, size=N - 1), "12b"], "identifiers"),
        ("ID", 2023 + np.arange(N) / 1000, "identifiers"),
        *[
            (heading, RNG.integers(10**5, size=20).repeat(3), "identifiers")
            for heading in (
                "Patient No",
                "MRN",
                "case number",
                "patientid",
                "ID_patient",
                "Sample code number",
            )
        ],
        *[("Date", DAYS.strftime(form), "timestamps") for form in ("%d-%b", "%d/%m", "%Y%m%d")],
        ("created_at", [f"{2019 + own // 12}-{own % 12 + 1:02}" for own in range(N)], "timestamps"),
        *[
            ("duration", [form.format(own, own + 9) for own in range(N)], "to be written as plain numbers")
            for form in ("1{}/{}", "{}:{:02}")
        ],
        ("x", DAYS.astype(str), "timestamps"),
        ("x", DAYS.strftime("%d/%m/%y"), "timestamps"),
        ("x", DAYS.strftime("%b %d, %Y %I:%M %p"), "timestamps"),
        ("timestamp", 1.7e9 + RNG.random(N) * 1e6, "timestamps"),
        ("x", [f"rang back on line {own}" if own % 3 else "" for own in range(N)], "free text"),
        ("notes", ["ok"] * 30 + [f"call {own}" for own in range(30)], "free text"),
    ],
)
def test_bookkeeping_is_left_out_with_a_note_unless_it_is_kept(write, heading, values, kind):
    frame = faults(N).assign(**{heading: values})
    found = table(write, frame)
    assert found.cases.answers.queries == ASKED and f"{heading!r} ({kind})" in found.notes[0]
    assert table(write, frame, keep=heading).cases.answers.queries == (*ASKED, heading)


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("age", RNG.integers(18, 90, N)),
        ("income", RNG.integers(10**4, 10**6, N)),
        ("weight", np.sort(RNG.random(N)).round(6)),
        ("date", RNG.choice(["april", "may", "june"], N)),
        ("description", RNG.choice(["will not turn on", "makes a loud noise", "smells of hot dust"], N)),
        ("NO", RNG.integers(90, size=N)),
        ("index", RNG.random(N)),
        ("Error ID", [f"E{own % 12}" for own in range(N)]),
        ("atomic number", RNG.integers(1, 99, N)),
        ("firmware", [f"2.{own % 3 + 1}.{own % 4 + 10}" for own in range(N)]),
        ("age", [34, 41, 29, 38, 44, 31, 36, 42, 33, 39, 45, 30]),
        *[
            ("fee", [form.format(own, own + 9) for own in range(N)])
            for form in ("${}.{}", "{}.{}%", "{}.{} kg")
        ],
        ("price", np.cumsum(RNG.integers(1, 99, 40))),
        ("model id", RNG.choice(["A1", "B2", "C3", "D4"], N)),
    ],
)
def test_real_questions_are_not_taken_for_bookkeeping(write, heading, values):
    found = table(write, faults(len(values)).assign(**{heading: values}))
    assert found.cases.answers.queries == (*ASKED, heading) and not found.notes


def test_bookkeeping_and_unlabelled_rows_change_no_probability(write):
    frame = faults()
    messy = pd.concat([frame, frame[:2].assign(fault=["", "?"])]).assign(Id=np.arange(92))
    clean, read = (gbs.read_cases(write(own.to_csv(index=False))) for own in (frame, messy))
    assert read.notes[0] == "Left out 2 rows with no label yet: 92, 93."
    np.testing.assert_array_equal(*(told(own, [("heat", 50)]).posterior for own in (clean, read)))


def test_missing_labels_as_programs_write_them_and_dates_for_labels(write):
    frame = faults(N)
    frame.loc[:3, "fault"] = "NA", "n/a", "NA", "Na"
    found = table(write, frame)
    assert (
        found.cases.labels == ("Na", "disk", "power", "fan") and "If 'NA', 'n/a' is a label" in found.notes[0]
    )
    assert "NA" in table(write, frame, keep="fault").cases.labels
    frame.insert(0, "seen", DAYS[:20].repeat(3))
    assert "'seen', which looks like timestamps" in table(write, frame).notes[-1]


def test_a_column_that_gives_the_label_away_is_pointed_out(write, uncalibrated):
    frame = faults().assign(
        remedy=lambda own: own["fault"].map({"fan": "dust", "disk": "swap", "power": "plug"})
    )
    frame.loc[:4, ["fault", "remedy"]] = [[f"rare {own}", f"special {own}"] for own in range(5)]
    notes = gbs.read_cases(write(frame.to_csv(index=False))).notes
    assert (
        len(notes) == 3
        and notes[2].startswith("Learned from")
        and notes[0].startswith("The column 'remedy' alone gives the label away")
    )


def test_shuffled_row_numbers_in_a_long_file_and_a_label_with_one_case(write, uncalibrated):
    frame = faults(5000).assign(x=RNG.permutation(5000), grams=RNG.integers(5000, size=5000))
    frame.loc[7, "fault"] = "fann"
    problem = gbs.read_cases(write(frame.to_csv(index=False)))
    assert problem.queries == (*ASKED, "grams") and "misspelled: 'fann'" in problem.notes[-2]


def test_spellings_are_kept_apart_only_where_their_cases_differ(write):
    frame = faults().replace({"fault": {"disk": "FAN"}})
    frame.loc[frame.index % 9 == 5, "fault"] = "Power"
    found = table(write, frame)
    assert found.cases.labels == ("fan", "FAN", "power")
    assert (
        "'power', 'Power' are read as one" in found.notes[0]
        and "'fan', 'FAN' are kept apart" in found.notes[1]
    )
    assert table(write, frame, spellings="merge").cases.labels == ("fan", "power")
    assert table(write, frame, spellings="apart").cases.labels == ("fan", "FAN", "power", "Power")


def test_a_final_full_stop_is_another_spelling_of_a_label(write):
    frame = faults().replace({"fault": {"disk": "fan."}})
    frame.loc[frame.index % 9 == 5, "fault"] = "power."
    found = table(write, frame)
    assert found.cases.labels == ("fan", "fan.", "power")
    assert "'power', 'power.' are read as one" in found.notes[0]
    assert "'fan', 'fan.' are kept apart" in found.notes[1]
    assert table(write, frame, spellings="merge").cases.labels == ("fan", "power")


@pytest.mark.slow
def test_real_files(shared):
    tickets = gbs.read_cases(shared / "faults/cases/tickets.csv", label="root cause")
    assert tickets.queries == ("powers on", "beeps", "fan", "resolution")
    assert any(note.startswith("The column 'resolution' alone") for note in tickets.notes)
    assert gbs.diagnostics.held_out(shared / "faults/cases/cases-notes.csv", folds=2)["right"].all()
    for path in (shared / "data/cases").glob("*.csv"):
        frame, cases = pd.read_csv(path, dtype=str, keep_default_na=False), Reading(path).table().cases
        assert (len(cases.labels), len(cases.answers.queries)) == (
            frame.iloc[:, 0].nunique(),
            frame.shape[1] - 1,
        )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("n,a\np,1\nq,0\n", {}, "occurs twice"),
        ("n,a\n,1\n?,0\n", {}, "no row has a label in 'n'"),
        ("n,id\n" + "".join(f"p,{own}\n" for own in range(9)), {}, "no column left .* keep"),
        (CASES, {"keep": "smell"}, "keep: .* has no column 'smell'"),
        (CASES, {"spellings": "maybe"}, "spellings must be one of"),
    ],
)
def test_bad_cases(write, text, options, message):
    with pytest.raises(ValueError, match=message):
        gbs.read_cases(write(text), **options)


def test_noise_does_not_apply(write):
    with pytest.raises(ValueError, match="noise does not apply"):
        gbs.read_cases(write(CASES)).replace(noise=0.1)


@pytest.fixture
def fits(monkeypatch, tmp_path, uncalibrated):
    """A fresh cache, and a list that grows each time that something is learned."""
    calls, learn = [], read.learn
    monkeypatch.setenv("BAYES_GBS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(read, "learn", lambda *arguments: calls.append(1) or learn(*arguments))
    return calls


@pytest.mark.slow
def test_the_same_cases_are_learned_once(write, fits, tmp_path):
    first, again = (gbs.read_cases(write(CASES, name)) for name in ("a.csv", "b.csv"))
    assert len(fits) == 1 and first.notes == again.notes
    np.testing.assert_array_equal(*(told(own, [("light", "red")]).posterior for own in (first, again)))
    (kept,) = (tmp_path / "cache").iterdir()
    kept.write_bytes(kept.read_bytes()[:-99])
    gbs.read_cases(write(CASES))
    gbs.read_cases(write(CASES), cache=False)
    gbs.read_cases(write(CASES), overclaim=0.1)
    gbs.read_cases(write(CASES.replace("fan,red,?", "disk,red,?")))
    gbs.read_cases(write(CASES.replace("fan,red,?", "fan,red,click")))
    assert len(fits) == 6
    for slip in "fna", "dsik":
        assert f"misspelled: '{slip}'" in gbs.read_cases(write(f"{CASES}{slip},red,hum\n")).notes[0]


@pytest.mark.slow
def test_the_cache_keeps_to_its_size_and_need_not_be_writable(write, fits, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    for overclaim in 0, 0.1:
        gbs.read_cases(write(CASES), overclaim=overclaim)
    assert len(list((tmp_path / "cache").iterdir())) == 1
    monkeypatch.setenv("BAYES_GBS_CACHE", str(write(CASES) / "below a file"))
    assert "could not be cached" in gbs.read_cases(write(CASES)).notes[-1]
