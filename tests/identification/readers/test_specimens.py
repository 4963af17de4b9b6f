"""Identifying a whole sheet of specimens."""

import csv
import io
import json

import pytest

import bayes_gbs as gbs
from tests.finite.test_search import told
from tests.helpers import ZOO
from tests.identification.cases.tables import faults

SPECIMENS = "tag,FLIES,weight,colour,best\nA,yes,,?,1\nB,no,4,black,2\nC,NA,,,3\n"
ANSWERS = [[("flies", "yes")], [("flies", "no"), ("weight", 4), ("colour", "black")], []]


def test_each_row_is_a_search_of_a_key(write):
    problem = gbs.read_table(write(ZOO), ignore="kind")
    found = gbs.identify(problem, write(SPECIMENS, "specimens.csv")).fillna("")
    assert found["tag"].tolist() == list("ABC") and found["best (2)"].tolist() == list("123")
    assert "'tag', 'best'" in found.attrs["notes"][0]
    for row, answers in zip(found.itertuples(), ANSWERS, strict=True):
        search = gbs.Search(problem, seed=0)
        for query, answer in answers:
            search.tell(query, answer)
        result = search.result
        assert (row.best, row.reason, row.next_question) == (
            result.best[0],
            result.reason,
            search.ask() or "",
        )
        assert (row.probability, row.none_of_these) == pytest.approx(
            (result.probability, result.none_of_these)
        )


def test_cases_note_a_new_state_and_follow_the_sheets_own_decimal_mark(write):
    problem = gbs.read_cases(write(faults().to_csv(index=False)))
    found = gbs.identify(problem, write("heat;light\n61,250;blue\n", "specimens.csv"))
    expected = told(problem, [("heat", 61.25), ("light", "blue")]).result
    assert found["probability"][0] == pytest.approx(expected.probability)
    assert "row 2, column 'light': no case has 'blue'" in found.attrs["notes"][0]


def test_ticks_and_questions_that_do_not_apply(write):
    problem = gbs.read_cases(write(faults().to_csv(index=False)))
    path = write("hums,heat,light\n,n/a,\n,,\nx,,N/A\n", "specimens.csv")
    found = gbs.identify(problem, path, blank="no")
    assert found["row"].tolist() == [2, 4] and found["next_question"].tolist() == ["light", "heat"]
    expected = [told(problem, [("hums", own)]).result.probability for own in ("no", "yes")]
    assert found["probability"].tolist() == pytest.approx(expected)
    assert gbs.identify(problem, path)["probability"][0] == pytest.approx(0.95 / 3)


def test_none_of_these_and_ties(write):
    problem = gbs.read_table(write("n,a,b\np,1,1\nq,1,1\nr,0,0\n"), noise=0)
    found = gbs.identify(problem, write("a,b\n1,1\n1,0\n", "specimens.csv"))
    assert found["best"].tolist() == ["p or q", "none of these"] and found["probability"][1] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tag,colour\nA,black\nB,blak\n", "row 3, column 'colour': 'blak' is not one of"),
        ("tag,weight\nA,heavy\n", "row 2, column 'weight'"),
        ('tag,weight\nA,"1,200"\n', "decimals or thousands"),
        ("tag,size\nA,1\n", "none of its headings"),
        ("flies\n" + "yes\n" * 100_001, "the limit"),
    ],
    ids=lambda own: own[:20],
)
def test_bad_specimens(write, text, message):
    with pytest.raises(ValueError, match=message):
        gbs.identify(gbs.read_table(write(ZOO)), write(text, "specimens.csv"))


def test_the_command_keeps_text_as_text(cli, write, tmp_path):
    key = write("n,@a,+b\n=1+1,1,1\n-q,0,1\n-r,0,0\n")
    specimens = write('=tag,@a\n"=HYPERLINK(""x"")",1\n-2.5,0\n"é,\n1",\n', "specimens.csv")
    status, out, _ = cli("identify", key, specimens)
    header, *rows = csv.reader(io.StringIO(out))
    assert status == 0 and header[:2] == ["'=tag", "best"] and rows[1][-1] == "'+b"
    assert [row[0] for row in rows] == ['\'=HYPERLINK("x")', "-2.5", "é,\n1"]
    assert rows[0][1] == "'=1+1" and rows[1][1] in ("'-q", "'-r")
    printed = json.loads(
        cli("identify", key, specimens, "--output", output := tmp_path / "out.csv", "--json")[1]
    )
    assert output.read_bytes() == out.encode() and printed["specimens"][0]["best"] == "=1+1"
    assert "would overwrite" in cli("identify", key, specimens, "--output", specimens)[2]
