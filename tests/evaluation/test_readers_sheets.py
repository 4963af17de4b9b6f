import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayes_gbs._jobs.evaluation.pairs import Scale
from bayes_gbs._jobs.evaluation.readers.names import read_names
from bayes_gbs._jobs.evaluation.readers.results import read_results
from bayes_gbs._sheets.files import csv_text

FOUR_RUNS = [("a", "q1", 1), ("a", "q2", 0), ("b", "q1", 0.5), ("b", "q2", 1)]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(text, name="scores.csv"):
    """A file of the text, in which " / " ends a line."""
    Path(name).write_bytes(text.replace(" / ", "\n").encode())
    return Path(name)


def read(text, scale=(0, 1), **options):
    return read_results([written(text)], scale=Scale(*scale), **options)


@pytest.mark.parametrize(
    "text",
    [
        "item,a,b / q1,1,0.5 / q2,0,1",
        ",a,b / q1,1,0.5 / q2,0,1",
        ",question_id,a,b / 0,q1,1,0.5 / 1,q2,0,1",
        "Results of May /  / Task;a;b / q1;1;0,5 / q2;0;1",
        "question,id,a,b,cost / Why?,q1,1,0.5,7 / How?,q2,0,1,9",
        "item,topic,a,b,Average / q1,maths,1,0.5,0.75 / q2,law,0,1,0.5 / Mean,,0.5,0.75,0.6",
        "model,q1,q2 / a,1,0 / b,0.5,1",
        "system,item,score / a,q1,1 / a,q2,0 / b,q1,0.5 / b,q2,1",
        "Accuracy,Task ID,modelName,latency_ms / 1,q1,a,9 / 0,q2,a,8 / 0.5,q1,b,7 / 1,q2,b,6",
        ",model,id,bleu / 0,a,q1,1 / 1,a,q2,0 / 2,b,q1,0.5 / 3,b,q2,1",
        "prompt,id,score / a,q1,PASS / a,q2,fail / b,q1,50% / b,q2,True",
        "model,prompt,correct / a,q1,C / a,q2,I / b,q1,.5 / b,q2,yes",
    ],
)
def test_layouts_of_one_table(text):
    assert sorted(read(text).runs) == FOUR_RUNS


@pytest.mark.parametrize(
    "headings",
    [("model", "agent"), ("prod", "test"), ("old score", "new score"), ("100", "200"), ("time-llm", "C")],
)
def test_systems_whose_names_resemble_headings(headings):
    assert read(f"item,{','.join(headings)} / q1,1,0 / q2,0,1").systems == headings


@pytest.mark.parametrize("seed", range(12))
def test_wide_and_long_forms_agree(seed):
    rng = np.random.default_rng(seed)
    systems = [f"m{number}" for number in range(rng.integers(1, 6))]
    items = [f"{number:03}" for number in range(rng.integers(1, 30))]
    scores = rng.uniform(1, 10, (len(items), len(systems))).round(rng.integers(4))
    table = pd.DataFrame(np.where(rng.random(scores.shape) < 0.2, np.nan, scores), items, systems)
    table = table.rename_axis(index="item", columns="system")
    long = table.melt(value_name="score", ignore_index=False).reset_index()
    long = long.iloc[rng.permutation(len(long)), rng.permutation(3)]
    form = {"sep": ";", "decimal": ","} if seed % 2 else {}
    found = [
        read(text, (1, 10)) for text in (table.to_csv(**form), table.T.to_csv(**form), long.to_csv(**form))
    ]
    for results in found:
        assert sorted(results.runs) == sorted(found[0].runs)
        pd.testing.assert_frame_equal(results.frame().loc[items, systems], table)


def test_a_batch_comes_back_with_its_names_as_they_were():
    names = [
        "001",
        "1.10",
        "=1+1",
        "-x",
        "@me",
        "'quoted",
        "a,b",
        'say "hi"',
        "é ✓",
        "NA",
        "item",
        "total",
        "?",
    ]
    rows = [(name, name, 1.0) for name in names]
    Path("batch.csv").write_text(csv_text([("system", "item", "score"), *rows]), "utf-8-sig", newline="")
    assert list(read_results([Path("batch.csv")], scale=Scale()).runs) == rows


def test_a_blank_score_was_not_run_and_repeats_are_averaged_in_the_frame():
    results = read("system,item,score / a,1,1 / a,1,0 / b,2, / a,2,NaN")
    assert (results.systems, results.items) == (("a", "b"), ("1", "2"))
    assert list(results.runs) == [("a", "1", 1), ("a", "1", 0)]
    assert results.runs[-1] == ("a", "1", 0)
    np.testing.assert_array_equal(results.frame(), [[0.5, np.nan], [np.nan, np.nan]])
    assert "2 cells with no score" in results.notes[1] and "repeated run: 1 row" in results.notes[0]


def test_a_batch_with_no_score_yet_has_no_runs():
    results = read("system,item,score / a,1, / b,1,")
    assert not results.runs and results.frame().isna().all(axis=None)


def test_a_mean_stays_on_the_scale():
    assert read("system,item,score" + " / a,1,0.1" * 3, (0, 0.1)).frame().iloc[0, 0] == 0.1


def test_successes_in_trials_are_that_many_runs():
    results = read("system,item,successes,trials / a,q,2,3 / b,q,0,1 / c,q,,", (1, 5))
    assert [(system, score) for system, _, score in results.runs] == [("a", 5), ("a", 5), ("a", 1), ("b", 1)]


def test_words_and_percentages_follow_the_scale():
    results = read('item,a / 1,pass / 2,No / 3,7% / 4,"1,250" / 5,✓', (0, 100))
    assert [score for *_, score in results.runs] == [100, 0, 7, 1.25, 100]


def test_metric_chooses_a_column_or_rows():
    assert list(read("model,id,acc,f1 / a,1,1,0.5", metric="F1").runs) == [("a", "1", 0.5)]
    assert list(read("model,id,metric,value / a,1,acc,1 / a,1,f1,0.5", metric="f1").runs) == [("a", "1", 0.5)]
    assert "taken to be 'f1'" in read("system,item,score / a,1,1", metric="f1").notes[0]
    with pytest.raises(ValueError, match="no column 'f2'"):
        read("system,item,score,f1 / a,1,1,1", metric="f2")


def test_what_is_passed_over_is_noted():
    notes = read("item,topic,a,cost / q1,maths,1,3 / Total,,1,3").notes
    assert notes == (
        "scores.csv: Passed over the last row, 'Total'.",
        "scores.csv: Passed over the columns 'topic', 'cost'.",
    )


@pytest.mark.parametrize(
    ("text", "systems"),
    [
        ("item,max,mean,cls / q1,1,0,1 / q2,0,1,1", ("max", "mean", "cls")),
        ("item,a,b,c,mean,total / q1,1,0,1,0.67,2 / q2,0,,1,0.5,1", ("a", "b", "c")),
        ("item,a,b,c,mean / q1,1,0,1,0.7 / q2,0,0,1,0.3", ("a", "b", "c")),
        ("system,q1,q2 / a,1,0 / b,1,1 / c,0,0 / average,0.7,0.3", ("a", "b", "c")),
        ("item,speed,cost / q1,1,0 / q2,0,1", ("speed", "cost")),
        ("item,a,cost / q1,1,0.02 / q2,0,0.3", ("a",)),
        ("system,q1,q2 / max,1,0 / cls,1,1 / mean,0,1", ("max", "cls", "mean")),
        ("system,q1,q2 / max,1,0 / cls,1,1 / mean,1,0.5", ("max", "cls")),
    ],
)
def test_a_system_may_be_named_as_a_summary_or_a_cost(text, systems):
    assert read(text).systems == systems


def test_names_that_differ_only_in_case_stay_apart_with_a_note():
    results = read("system,item,score / beta,1,1 / BETA,2,0")
    assert results.systems == ("beta", "BETA") and "nearly alike: 'beta', 'BETA'" in results.notes[0]


def test_a_workbook_is_read_by_its_sheet():
    book = openpyxl.Workbook()
    book.active.append(["read me"])
    page = book.create_sheet("runs")
    for row in [("item", "a", "b"), ("q1", True, 0.5), ("q2", False, 1)]:
        page.append(row)
    page["C2"].number_format = "0%"
    book.save("scores.xlsx")
    assert sorted(read_results([Path("scores.xlsx")], scale=Scale(), sheet="runs").runs) == FOUR_RUNS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,a / q1,1 / q2,7", r"row 3, column 'a': the score '7' is off the scale .* --scale LOW HIGH"),
        ("item,a / q1,1 / q2,inf", "off the scale"),
        ("item,a / q1,1 / q2,timeout", "'timeout' is not a score; .* leave it blank"),
        ("item,a / q1,1 / q2,-", "'-' is not a score"),
        ("system,item,score / a,1,P", "'P' is not a score"),
        ("model,id,acc,f1 / a,1,1,1", "several metrics: 'acc', 'f1'; choose one with --metric NAME"),
        ("id,acc,f1 / 1,1,1", "several metrics"),
        ("model,id,metric,value / a,1,acc,1 / a,1,f1,1", "several metrics"),
        ("system,item / a,1", "no column of scores"),
        ("model,accuracy / a,0.9", "names each score's item"),
        ("model,task,doc_id,score / a,x,1,1 / a,x,2,1", "'task', 'doc_id' could name the item"),
        ("task,id,a,b / x,1,1,0 / x,2,0,1", "could name the item"),
        ("model,prompt,id,score / a,short,1,1 / a,long,1,0", "row 2 has the same names and another 'prompt'"),
        ("who,what,score / a,1,1 / a,2,1", "not clear which"),
        ("who,what,points / a,1,1 / a,0,1", "not clear that the column 'who'"),
        ("a,b / 0.5,1 / 0.25,0", "not clear that the column 'a'"),
        ("q1,1,0 / q2,0,1", "the header is missing"),
        ("system,item,score / a,,1", "the item is blank"),
        ("system,item,successes,trials / a,q,4,3", "no more successes than trials"),
        ("system,item,successes,trials / a,q,1,1e12", "whole numbers up to"),
        ("item" + "".join(f",m{n}" for n in range(1001)) + " / q" + ",1" * 1001, "1,001 systems"),
    ],
    ids=lambda text: text[:30],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_sheet_of_one_system_is_named_by_its_file_or_by_the_user():
    old, new = written("id,answer,score / 1,x,1", "old.csv"), written("id,correct / 1,no", "lr=3.csv")
    assert read_results([old, new], scale=Scale()).systems == ("old", "lr=3")
    assert list(read_results([Path("mine=old.csv")], scale=Scale()).runs) == [("mine", "1", 1)]
    with pytest.raises(ValueError, match="cannot be named 'mine'"):
        read_results([Path(f"mine={written('item,a,b / q,1,0')}")], scale=Scale())


def test_files_are_joined_by_their_names():
    first, second = written("item,a / q1,1 / q2,0", "1.csv"), written("item,b,a / q3,1, / q2,0.5,1", "2.csv")
    results = read_results([first, second, first], scale=Scale())
    np.testing.assert_array_equal(results.frame(), [[1, np.nan], [0.5, 0.5], [np.nan, 1]])
    assert "read once" in results.notes[-2] and "scores of 'a' on the same items" in results.notes[-1]


def test_files_need_something_in_common():
    first, second = written("item,a / 1,1", "1.csv"), written("item,b / 001,1", "2.csv")
    with pytest.raises(ValueError, match="items do not match: 1.csv has '1' and 2.csv has '001'"):
        read_results([first, second], scale=Scale())
    link = written("item,c / 1,1 / 001,1", "3.csv")
    assert read_results([first, second, link], scale=Scale()).systems == ("a", "b", "c")


def test_real_tables_are_read_as_pandas_reads_them(shared):
    path = shared / "data/scores/alpaca_eval.csv"
    expected = pd.read_csv(path, index_col=0).rename_axis(columns="system")
    pd.testing.assert_frame_equal(read_results([path], scale=Scale()).frame(), expected)
    path = shared / "data/scores/terminalbench_repeats.csv"
    rows, runs = list(csv.DictReader(io.StringIO(path.read_text()))), read_results([path], scale=Scale()).runs
    assert len(runs) == sum(int(row["trials"]) for row in rows)
    assert sum(score for *_, score in runs) == sum(int(row["successes"]) for row in rows)


@pytest.mark.parametrize(
    ("name", "text", "what", "expected"),
    [
        ("n.txt", "\ufeff001\r\n\r\n What, why? \r\n", "items", (("001", "What, why?"), None)),
        ("n.csv", "question,id / Why?,007", "items", (("007",), None)),
        ("n.csv", "name / '=a / b", "systems", (("=a", "b"), None)),
        ("n.csv", "Cost ($);model / 0,5;a / $2;b", "systems", (("a", "b"), {"a": 0.5, "b": 2})),
        ("n.csv", "item;cost / q;0,5 / r;1.200", "items", (("q", "r"), {"q": 0.5, "r": 1200})),
        ("n.csv", ",item,cost / 0,q,3 / 1,r,1", "items", (("q", "r"), {"q": 3, "r": 1})),
    ],
)
def test_names_and_costs(name, text, what, expected):
    assert read_names(written(text, name), what) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("n.txt", "\n", "lists 0 items"),
        ("n.txt", "a / b / a", "'a' more than once"),
        ("n.csv", "q1 / q2", "whether 'q1' heads the items"),
        ("n.csv", "cost / 1 / 2", "whether 'cost' heads the items"),
        ("n.csv", "item,cost / q,1 / Total,1", "looks like a sum"),
        ("n.csv", "item;cost / q;1.200", "not plainly a positive number"),
        ("n.csv", "item,cost / q,", "the cost is blank"),
        ("n.csv", "item,cost / q,0", "row 2, column 'cost'"),
        ("n.csv", 'item,cost / q,"1,200"', "not plainly a positive number"),
    ],
)
def test_errors_in_names(name, text, message):
    with pytest.raises(ValueError, match=message):
        read_names(written(text, name), "items")
