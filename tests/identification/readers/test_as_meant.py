"""Sheets whose cells, taken as they are stored, say something other than their authors meant."""

import datetime
import io

import openpyxl
import pytest

import bayes_gbs as gbs
from bayes_gbs._sheets.formats import shown, shown_date, stored
from tests.finite.test_search import told
from tests.identification.readers.test_entries import CLEAN, book, column, said
from tests.identification.readers.test_reader import cells, text


def noted(problem, words):
    return any(words in note for note in problem.notes)


@pytest.mark.parametrize(
    ("value", "form", "expected"),
    [
        (2, 'General" m"', "2 m"),
        (0.125, 'general\\ "kg"', "0.125 kg"),
        (-3, 'General" °C";\\-General" °C"', "-3 °C"),
        (4, '"$"General', "$4"),
        (2.5, '# ?/?" in"', "2.5 in"),
        (2.5, '#\\ ?/4" in"', "2.5 in"),
        (0.00012, '0.0E+00" m"', "0.00012 m"),
        (20, '0" metres"', "20 metres"),
        (20, "0\\ \\c\\m", "20 cm"),
        (7, "[Blue]General", "7"),
        (5551234, "000-0000", "5551234"),
    ],
)
def test_a_number_keeps_the_unit_of_its_format(value, form, expected):
    assert shown(value, form) == (expected, False)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("mmm", "Mar"),
        ("[$-409]mmmm;@", "March"),
        ("m", "3"),
        ("yyyy", "2021"),
        ("dddd", "Friday"),
        ('"day "d', "5"),
        ("mmm-yy", "Mar 2021"),
        ("d-mmm", "2021-03-05"),
        ("dd/mm/yyyy", "2021-03-05"),
        ("h:mm", "2021-03-05"),
    ],
)
def test_a_date_is_the_part_that_is_shown(form, expected):
    assert shown_date(datetime.datetime(2021, 3, 5), form) == expected


def test_escapes_are_characters():
    assert [*map(stored, ["a_x0020_b", "_xD83D__xDE00_", "size_x", "_xD83D_"])] == [
        "a b",
        "😀",
        "size_x",
        "�",
    ]


def test_a_workbook_is_read_as_it_looks(write):
    rows = [
        ["name", "height", "bark_x000D_", "buds in"],
        ["ash", 3, "grey_x000D_\n", datetime.date(2019, 4, 1)],
        ["oak", 40, "grey", datetime.date(2022, 4, 9)],
        ["elm", 6, "brown", datetime.date(2022, 2, 1)],
    ]
    formats = {"B2": 'General" m"', "B3": 'General" cm"', "B4": 'General" m"'}
    problem = gbs.read_table(
        write(book(("S", rows), formats=formats | dict.fromkeys(["D2", "D3", "D4"], "mmm")))
    )
    assert {query: said(problem, query) for query in problem.queries} == {
        "height": ["3 m", "0.4 m", "6 m"],
        "bark": ["grey", "grey", "brown"],
        "buds in": ["Apr", "Apr", "Feb"],
    }
    assert told(problem, [("buds in", "feb")]).result.best == ("elm",) and not problem.notes


def test_hidden_rows_and_columns_are_read_and_named(write):
    made = openpyxl.load_workbook(io.BytesIO(book(("S", CLEAN))))
    made.active.row_dimensions[3].hidden = True
    made.active.column_dimensions.group("B", "C", hidden=True)
    made.save(out := io.BytesIO())
    problem = gbs.read_table(write(out.getvalue()))
    assert problem.hypotheses == ("ash", "oak", "elm") and noted(problem, "'column B to C', 'row 3'")


def test_the_shared_workbook(shared):
    problem = gbs.read_table(shared / "faults" / "keys" / "shown.xlsx")
    assert [said(problem, query)[:2] for query in problem.queries[:3]] == [
        ["2 m", "0.2 m"],
        ["red", "red"],
        ["Mar", "Mar"],
    ]
    assert noted(problem, "'column E', 'row 4'")


@pytest.mark.parametrize("place", [1, 2, 4])
@pytest.mark.parametrize(
    ("row", "why"), [(["", "wet", "x"], "for lack of a name"), (["Total", "", "47"], "as totals")]
)
def test_a_row_that_is_no_candidate_is_left_out_wherever_it_is(write, place, row, why):
    problem = gbs.read_table(write(text([*CLEAN[:place], row, *CLEAN[place:]])))
    assert problem.hypotheses == ("ash", "oak", "elm") and noted(problem, f"Left out row {place + 1}, {why}")
    assert cells(problem, "teeth") == ("numeric", ["7.0", "0.0", "40.0"])


def test_a_transposed_table_loses_its_unnamed_row_and_its_remarks(write):
    rows = [
        *map(list, zip(*CLEAN, ["Notes", "see the plate", "count twice"], strict=True)),
        ["", "wet", "", "", ""],
    ]
    problem = gbs.read_table(write(text(rows)), layout="transposed")
    assert (problem.hypotheses, problem.queries) == (("ash", "oak", "elm"), ("leaf", "teeth"))
    assert noted(problem, "row 4, for lack of a name") and noted(problem, "column 5, as remarks")
    assert cells(problem, "teeth")[0] == "numeric"


@pytest.mark.parametrize(
    "content",
    [
        "x,ash,oak,elm\nleaf,oval,lobed,oval\nbark,grey,brown,brown\n",
        "x,ash,oak,elm\nheight,30,25,12\nthorny,no,yes,no\n",
        "Trait,ash,oak\nthorny,no,yes\nwinged,yes,no\n",
    ],
)
def test_a_table_that_looks_transposed_gets_a_hint(write, content):
    assert noted(gbs.read_table(write(content)), 'layout as "transposed"')
    assert not gbs.read_table(write(content), layout="transposed").notes


def test_a_transposed_table_without_names_is_refused(write):
    with pytest.raises(ValueError, match="column 1: most rows have no name"):
        gbs.read_table(write("name,ash,oak\n,oval,lobed\n,7,0\n"), layout="transposed")


def test_remarks_that_repeat_are_not_asked(write):
    problem = column(write, ["seen", "seen", "to do", "to do"], "Remarks")
    assert noted(problem, "'Remarks' (free text)")


def test_real_tables_get_no_such_hint(shared):
    for name in ("zoo", "guess_who", "mushroom_species", "grass_genera", "ant_genera"):
        assert not noted(gbs.read_table(shared / "data" / "tables" / f"{name}.csv"), "transposed")


def test_a_long_list_is_read_by_its_headings(write):
    path = write("remark,value,tree,question\nnew,oval,elm,leaf\n,lobed,oak,leaf\n")
    problem = gbs.read_table(path, layout="long", name="tree")
    assert problem.hypotheses == ("elm", "oak") and said(problem, "leaf") == ["oval", "lobed"]
    assert noted(problem, "No use is made of 'remark'")
    with pytest.raises(ValueError, match='heads two of its columns "query" and "value"'):
        gbs.read_table(write("a,b,c,d\nelm,leaf,oval,new\n"), layout="long")


@pytest.mark.parametrize(
    ("kind", "answer", "expected"),
    [
        ("ordered", "[low-high]", "low|mid|high"),
        ("ordered", "top to high", "high|top"),
        ("ordered", "low|high-top", "low|high|top"),
        ("ordered", "not low-high", "top"),
        ("circular", "top-low", "low|top"),
    ],
)
def test_any_range_of_ordered_states_is_an_answer(write, kind, answer, expected):
    questions = write(f"query,type,states\nsize,{kind},low|mid|high|top\n", "questions.csv")
    problem = column(write, ["[low-mid]", "high", "top"], questions=questions)
    assert told(problem, [("size", answer)]).history == (("size", expected),)


def test_states_without_an_order_have_no_ranges(write):
    with pytest.raises(ValueError, match="not one of its answers"):
        told(column(write, ["red", "tan", "ash"]), [("size", "red-ash")])


def test_a_full_stop_makes_no_other_state(write):
    problem = column(write, ["Marsh.", "marsh", "dune or marsh.", "dune", "sp."])
    assert said(problem, "size") == ["marsh", "marsh", "marsh or dune", "dune", "sp."]
    assert noted(problem, "'marsh.' is read as 'marsh'")
    for answer, state in (("marsh.", "marsh"), ("marsh", "marsh"), ("dune.", "dune"), ("sp", "sp.")):
        assert told(problem, [("size", answer)]).history == (("size", state),)
    assert cells(column(write, ["present.", "present", "absent"]), "size") == ("yes/no", ["yes", "yes", "no"])


@pytest.mark.parametrize(
    "values", [["1.", "1", "odd"], ["no. 2.", "no. 2"], ["and...", "and"], ["a.b", "ab"]]
)
def test_other_stops_stay(write, values):
    assert cells(column(write, values), "size") == ("states", values)


@pytest.mark.parametrize(("states", "read"), [("var.|sub", ["var.", "var."]), ("var.|var", ["var", "var."])])
def test_a_declared_spelling_stays(write, states, read):
    questions = write(f"query,states\nsize,{states}\n", "questions.csv")
    assert said(column(write, ["var", "var."], questions=questions), "size") == read


def test_points_that_may_group_thousands_in_the_other_files(write):
    table = write(text(CLEAN))
    weights = write("weight;name\n1.200;ash\n300;oak\n1.500;elm\n", "weights.csv")
    questions = write("query;cost\nleaf;1.200\n", "questions.csv")
    for options in ({"prior": weights}, {"questions": questions}):
        with pytest.raises(ValueError, match="row 2.*'1.200'.*option decimal"):
            gbs.read_table(table, **options)
    problem = gbs.read_table(table, prior=weights, questions=questions, decimal=",")
    assert problem.prior == pytest.approx([0.4, 0.1, 0.5]) and problem.likelihood.questions[0].cost == 1200
    assert gbs.read_table(table, questions=questions, decimal=".").likelihood.questions[0].cost == 1.2
    with pytest.raises(ValueError, match="'1.200'.*option decimal"):
        gbs.identify(problem, write("tag;teeth;mass\nx;1.200;2,5\n", "specimens.csv"))


def test_the_option_decimal_holds_for_a_column_of_weights(write):
    path = write('name,leaf,prior\nash,oval,"1,500"\noak,lobed,6\n')
    assert gbs.read_table(path, decimal=",").prior == pytest.approx([0.2, 0.8])


def test_a_heading_with_wide_brackets_gives_the_unit(write):
    assert said(column(write, ["1 cm", "7"], "size（mm）"), "size（mm）") == ["10", "7"]
