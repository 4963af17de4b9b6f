"""Entries and layouts that say more than one plain number or state."""

import datetime
import gzip
import io
import re
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_gbs as gbs
from bayes_gbs._sheets.formats import shown
from bayes_gbs._support.quantities import quantity
from tests.finite.test_search import told
from tests.identification.readers.test_reader import cells, text


def said(problem, query):
    """A column's entries as the dialogue words them."""
    likelihood, place = problem.likelihood, problem.queries.index(query)
    return [likelihood.expected(place, row) for row in range(len(problem.hypotheses))]


def column(write, values, heading="size", **options):
    rows = [["name", heading, "other"], *([f"r{i}", value, "ab"[i % 2]] for i, value in enumerate(values))]
    return gbs.read_table(write(text(rows)), **options)


def book(*sheets, merged=(), formats=()):
    """Each sheet is a title and its rows. Merges and formats are for the last."""
    made = openpyxl.Workbook()
    made.remove(made.active)
    for title, rows in sheets:
        sheet = made.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cells_ in merged:
        sheet.merge_cells(cells_)
    for cell, form in dict(formats).items():
        sheet[cell].number_format = form
    made.save(out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize(
    "reading",
    [
        {"5 mm": "5 mm", "15-20mm": "15 to 20 mm", "3 – 4 cm": "30 to 40 mm", "8 mm to 1 cm": "8 to 10 mm"},
        {"1 in": "1 in", "2 in": "2 in", "1 ft": "12 in", '3"': "3 in"},
        {"10 °C": "10 °C", "20°C": "20 °C", "212 °F": "100 °C"},
        {"1,5 kg": "1.5 kg", "2 kg": "2 kg", "250 g": "0.25 kg"},
        {"4%": "4%", "10-12 %": "10 to 12%", "7": "7%"},
        {"1 1/2 in": "1.5 in", "2½ in": "2.5 in", "3/4 in": "0.75 in", "5 ft 3 in": "63 in"},
        {"50% ± 5%": "45 to 55%", "30±5 %": "25 to 35%"},
        {"4 (rarely 6)": "4 (rarely 4 to 6)", "4 (rarely 2)": "4 (rarely 2 to 4)"},
        {"5 mW": "5 mW", "7 mW": "7 mW", "1 MW": "1000000000 mW"},
        {"○": "yes", "×": "no"},
        {"☒": "yes", "☐": "no"},
        {"$5.50": "5.5 $", "$12": "12 $"},
        {"<5": "under 5", "≤ 5": "5 or less", "up to 6": "6 or less", "> 30": "over 30", "5+": "5 or more"},
        {
            "at least 2": "2 or more",
            "3 or less": "3 or less",
            "between 4 and 6": "4 to 6",
            "15 ± 5": "10 to 20",
        },
        {"c. 4": "4", "ca 5": "5", "~6": "6", "about 7-9": "7 to 9", "2, 4 or 8": "2 or 4 or 8"},
        {
            "(2-)3-5(-7)": "3 to 5 (rarely 2 to 7)",
            "(1)2-4": "2 to 4 (rarely 1 to 4)",
            "6(–9)": "6 (rarely 6 to 9)",
        },
        {"3-5(-7) cm": "3 to 5 cm (rarely 3 to 7 cm)", "4-5 cm (m)|6 cm (f)": "4 to 5 cm or 6 cm"},
        {
            "red": "red",
            "tan": "tan",
            "red, tan": "red or tan",
            "tan/red": "red or tan",
            "tan or red": "red or tan",
        },
        {
            "red": "red",
            "red (rarely tan)": "red (rarely tan)",
            "red|tan (rare)": "red (rarely tan)",
            "ash": "ash",
        },
        {"red": "red", "tan": "tan", "tan & red": "red and tan", "red and tan": "red and tan"},
        {"thin (m)|wide (f)": "thin or wide", "thin": "thin", "flat ♀": "flat"},
        {"Nov-Jan": "Jan or Nov or Dec", "May": "May"},
        {"si": "sí", "sí": "sí", "no": "no"},
        {
            "#NV": "not recorded",
            "#SPILL!": "not recorded",
            "#¡VALOR!": "not recorded",
            "#1": "#1",
            "#fff": "#fff",
        },
        {"✓": "yes", "X": "no", "×": "no", "✔️": "yes"},
    ],
)
def test_how_entries_are_understood(write, reading):
    problem = column(write, list(reading))
    assert said(problem, "size") == list(reading.values())
    for row, entry in enumerate(reading):  # Each is an answer too, and fits its own row.
        if not entry.startswith("#") and "(m)" not in entry and "(rare)" not in entry:
            assert told(problem, [("size", entry)]).explain(f"r{row}")["verdict"][0] == "match"


@pytest.mark.parametrize(
    "values",
    [
        ["C3", "C4"],
        ["12 V AC", "12 V DC"],
        ["5 mM", "2 nM", "1 M"],
        ["3G", "4G"],
        ["1960s", "1970s"],
        ["10²", "10³"],
        ["1.2.10", "2", "3.1"],
        ["ano", "año"],
        ["2WD", "4WD"],
        ["1st", "2nd"],
        ["0", "1+", "2+"],
        ["1 spur", "2 spurs"],
        ["2 red spots", "20 grey bands"],
        ["adult (m)", "adult (f)", "young"],
        ["black & white", "red", "salt and pepper"],
        ["má", "mà", "ma"],
        ["か", "が"],
    ],
)
def test_states_that_only_look_like_more(write, values):
    assert cells(column(write, values), "size") == ("states", values)


@pytest.mark.parametrize(
    ("values", "note"),
    [
        (["red, tan", "grey", "blue"], "Read as single states.*'red, tan'"),
        (["5 mm", "3 kg"], "cannot be converted.*read as states"),
        (["5 mm", "3 cm", "7"], "some numbers have no unit"),
        (["03-May", "10-Aug"], "turns a range such as 10-12 into a date"),
    ],
)
def test_doubt_gets_a_note(write, values, note):
    assert re.search(note, " ".join(column(write, values).notes))


@pytest.mark.parametrize("content", ["hue,species\nred,ash\ntan,oak\n", "size,tree\n3-5,ash\n<2,oak\n"])
def test_names_that_are_not_in_the_first_column_are_pointed_out(write, content):
    assert "the option name can choose" in gbs.read_table(write(content)).notes[0]


def test_x_is_yes_without_ticks_or_beside_a_no(write):
    assert cells(column(write, ["x", "-"]), "size")[1] == ["yes", "no"]
    problem = gbs.read_table(write("n,a,b,c\np,✓,X,x\nq,X,X,no\n"))
    assert [cells(problem, query)[1] for query in "abc"] == [["yes", "no"], ["no", "no"], ["yes", "no"]]
    found = gbs.identify(problem, write("tag,a\none,X\ntwo,✓\n", "specimens.csv"))
    assert found["best"].tolist() == ["q", "p"]


def test_a_heading_or_the_file_of_questions_gives_the_unit(write):
    assert said(column(write, ["1 cm", "7"], "size (mm)"), "size (mm)") == ["10", "7"]
    problem = column(write, ["3-5", "10-20", "30-40"], questions=write("query,unit\nsize,mm\n", "q.csv"))
    assert told(problem, [("size", "1.5 cm")]).history == (("size", 15.0),)
    assert told(problem, [("size", "over 1 and under 2 cm")]).history == (("size", "11..19"),)
    assert told(problem, [("size", ">25")]).result.best == ("r2",)
    for other, answer, message in (
        (problem, "2 kg", "cannot be converted"),
        (column(write, "12"), "2 cm", "names none"),
    ):
        with pytest.raises(ValueError, match=message):
            told(other, [("size", answer)])


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*"0159-.,()<>+|±% ", "mm", " cm", " to ", " or ", "c. ", "n/a", "°F"]), max_size=9
    )
)
def test_any_quantity_has_rising_spans_or_is_refused(parts):
    if found := quantity("".join(parts), "."):
        try:
            usual, rare = found.spans("mm")
        except ValueError:
            return
        assert usual and not any(low > high for low, high in (*usual, *rare))


def zipped(name):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(name, "text")
    return out.getvalue()


CLEAN = [["name", "leaf", "teeth"], ["ash", "pinnate", "7"], ["oak", "lobed", "0"], ["elm", "oval", "40"]]


@pytest.mark.parametrize(
    "content",
    [
        text([[index, *row] for index, row in zip(["", 0, 1, 2], CLEAN, strict=True)]),
        text([[index, *row] for index, row in zip(["Unnamed: 0", 8, 3, 5], CLEAN, strict=True)]),
        text([CLEAN[0][1:], *CLEAN[1:]], delimiter="\t"),
        text([CLEAN[0][1:], *CLEAN[1:]], quoting=1),
        text([CLEAN[0], *([index, *row] for index, row in enumerate(CLEAN[1:], 1))]),
        book(("Sheet1", [["Exported today"], ["by a program"]]), ("Sheet2", CLEAN)),
        book(("Read me", [["title", "Trees"], ["year", 2020]]), ("Trees", CLEAN)),
        book(("Trees", [["Trees of the north"], *CLEAN]), merged=["A1:C1"]),
    ],
    ids=range(8),
)
def test_indexes_short_headers_and_covers(write, content):
    problem = gbs.read_table(write(content))
    assert (problem.hypotheses, problem.queries) == (("ash", "oak", "elm"), ("leaf", "teeth"))
    assert cells(problem, "teeth")[1] == ["7.0", "0.0", "40.0"]


def test_an_index_stays_the_names_where_nothing_else_could_be(write):
    assert gbs.read_table(write(",a,b\n0,yes,no\n1,no,no\n")).hypotheses == ("0", "1")
    assert gbs.read_table(write(",a,b\n500,red,big\n404,tan,big\n")).hypotheses == ("500", "404")


@pytest.mark.parametrize("content", ["oak,1\nash,2\nelm,1\n", ",name,weight\n0,oak,1\n1,ash,2\n2,elm,1\n"])
def test_a_prior_without_a_header_or_with_an_index(write, content):
    assert gbs.read_table(write(text(CLEAN)), prior=write(content, "p.csv")).prior.tolist() == [
        0.5,
        0.25,
        0.25,
    ]


def test_identifiers_and_free_text_are_shown_but_not_asked(write, cli):
    path = write("name,taxonID,wings,remarks\np,71,yes,shy\nq,12,yes,flies at dusk\nr,35,no,\n")
    problem = gbs.read_table(path, none_of_these=0)
    assert "'taxonID' (identifiers); 'remarks' (free text)" in problem.notes[0]
    search = gbs.Search(problem, confidence=None)
    assert search.run(lambda query: "yes").best == ("p", "q") and search.history == (("wings", "yes"),)
    assert told(problem, [("remarks", "shy")]).posterior.idxmax() == "p"
    assert "remarks: flies at dusk" in cli("ask", path, stdin="describe q\n")[2]
    assert gbs.Search(gbs.read_table(path, keep="taxonID")).ask() == "taxonID"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(CLEAN[1:] + [["rowan", "pinnate", "13"]]), "row 1.*header is missing"),
        ("ash,1,0,1\noak,0,0,1\nelm,1,1,0\n", "row 1.*header is missing"),
        ("n,leaf,leaf\n,shape,teeth\n" + text(CLEAN[1:]), "row 2.*second row of headings"),
        (text(CLEAN + CLEAN[:2]), "row 5: it repeats the header"),
        ('n,a,b\np,"5,1\nq,6,2\nr,"7,3\ns,8,4\n', "row 2: a quotation mark"),
        ('n,a,b\np,"5,1\nq,6",2\ns,8,4\n', "row 2: a quotation mark"),
        ('n\tc\tl\nx\t"red\t4\ny\tblue, grey\t6\nz\tgreen"\t7\n', "row 2: a quotation mark"),
        ('n,c\nx,red\ny,"\nz,"\nw,blue\n', "row 3: a quotation mark"),
        ("ash,yes,red\noak,no,tan\nelm,no,grey\n", "header is missing"),
        ("n,size,mass\nunit,mm,g\np,1,2\nq,3,4\n", "second row of headings"),
        ("n,size\np,20-30\nq,05-Aug\n", "row 3, column 'size'.*into a date"),
        (
            book(("S", [["n", "size"], ["p", "20-30"], ["q", datetime.date(2026, 8, 5)]])),
            "row 3.*into a date",
        ),
        (book(("S", [["n", "size"], ["p", 1], ["q", "=B2*2"]])), "cell B3: its formula was never calculated"),
        (book(("One", [["a title"]]), ("Two", [["another"]])), "option sheet one of 'One', 'Two'"),
        ('{"taxa": []}', "is JSON"),
        ("<!DOCTYPE html><html></html>", "is an HTML page"),
        ('<?xml version="1.0"?>\n<nex:nexml version="0.9">', "is a NeXML file"),
        ('<?xml version="1.0"?><key/>', "is XML, but not SDD"),
        ("xread\n2 2\na 01\nb 10;", "TNT"),
        (">one\nACGTACGTACGT\n", "FASTA"),
        ("((a,b),c);\n", "Newick"),
        (b"SQLite format 3\0", "SQLite"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "is a PDF"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is a picture"),
        (gzip.compress(text(CLEAN).encode()), "is compressed; unpack it"),
        (zipped("trees.csv"), "is compressed; unpack it"),
        (zipped("word/document.xml"), "is a Word document"),
    ],
    ids=lambda value: "workbook" if isinstance(value, bytes) else value[:12],
)
def test_errors_name_the_cause(write, content, message):
    with pytest.raises(ValueError, match=message):
        gbs.read_table(write(content))


@pytest.mark.parametrize(
    "content",
    [
        "bird,crest,mask\np,crest,none\nq,none,mask\nr,none,none\n",
        "drug,5 mg,2.5 mg,form\np,y,n,pill\nq,n,y,gel\nr,y,y,gel\n",
        "BMI é,a\np,1\nq,2\n",
        "ID3 é,a\np,1\nq,2\n",
        "party,yes,no\np,12,3\nq,4,9\nr,7,7\n",
        "plant,a,b,c\np,many,many,many\nq,1,2,3\nr,2,3,4\ns,3,4,5\n",
        "* DATA from 2020\nn,a,b\np,1,2\nq,2,3\n",
        "% " * 40 + "\r\nn,a,b\r\np,1,2\r\nq,2,3\r\n",
        "n,error code,host name\np,E1001,oak\nq,E1002,ash\nr,E2001,elm\ns,E3005,fir\n",
    ],
    ids=range(9),
)
def test_ordinary_tables_that_resemble_a_fault(write, content):
    problem = gbs.read_table(write(content))
    assert problem.hypotheses[:2] == ("p", "q") and problem.likelihood.askable.all()


def test_a_note_of_several_lines_is_no_stray_quote(write):
    assert gbs.read_table(write('n,a,b\np,1,"one,\ntwo, three, four"\nq,0,x\n')).hypotheses == ("p", "q")


@pytest.mark.parametrize(
    ("value", "form", "expected"),
    [
        (0.355, "0%", "36%"),
        (0.3551, "0.0%", "35.5%"),
        (2.5, "0", "3"),
        (2.675, "0.00", "2.68"),
        (1234.5, "#,##0.00", "1234.50"),
        (-1234.5, "#,##0_);[Red](#,##0)", "-1235"),
        (12, '0.0" mm"', "12.0 mm"),
        (5, "[$€-407]0.00", "€5.00"),
        (7, "000", "007"),
        (0, '"yes";;"no"', "no"),
        (1500000, "0.0,,", "1.5"),
        (0.00012, "0.00E+00", "0.00012"),
        (0.5, "# ?/?", "0.5"),
        (3, "@", "3"),
        (0, '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_);_(@_)', "0"),
        (1.5, "[$CHF-807] #,##0.00", "1.50"),
        (1.555, "?.??", "1.56"),
    ],
)
def test_a_number_is_read_as_it_is_shown(value, form, expected):
    assert shown(value, form)[0] == expected


def test_merged_and_formatted_cells(write):
    rows = [
        ["name", "Leaf", None, "sap"],
        [None, "shape", "water"],
        ["ash", "flat", 0.364, "x"],
        ["oak", None, 0.8],
        ["fir", "thin", 0.5],
    ]
    merged, formats = ["A1:A2", "B1:C1", "D1:D2", "B3:B4", "D3:D4"], dict.fromkeys(["C3", "C4", "C5"], "0%")
    problem = gbs.read_table(write(book(("S", rows), merged=merged, formats=formats)), blank="no")
    assert problem.queries == ("Leaf shape", "Leaf water", "sap") and "C3 holds 0.364" in problem.notes[0]
    assert [said(problem, query) for query in problem.queries] == [
        ["flat", "flat", "thin"],
        ["36%", "80%", "50%"],
        ["yes", "yes", "no"],
    ]
    assert {told(problem, [("Leaf water", answer)]).result.best for answer in ("36%", 36)} == {("ash",)}


def test_a_calculated_formula_is_its_value(write):
    source, out = (
        zipfile.ZipFile(io.BytesIO(book(("S", [["n", "a"], ["p", "=1+1"], ["q", 5]])))),
        io.BytesIO(),
    )
    with zipfile.ZipFile(out, "w") as copy:
        for name in source.namelist():
            copy.writestr(
                name,
                source.read(name)
                .replace(b"<v></v>", b"<v>2</v>")
                .replace(b"<v />", b"<v>2</v>")
                .replace(b"<v/>", b"<v>2</v>"),
            )
    assert cells(gbs.read_table(write(out.getvalue())), "a")[1] == ["2.0", "5.0"]


def test_every_reader_takes_a_sheet(write, cli, tmp_path):
    cases = [["label", "one", "two"], *(["ab"[i % 2], "ab"[i % 2], "ab"[i % 3 % 2]] for i in range(8))]
    path = write(book(("first", [["n", "z"], ["p", 1], ["q", 2]]), ("Trees", CLEAN), ("Cases", cases)))
    problem = gbs.read_table(path, sheet="trees")
    gbs.Search(problem).save(tmp_path / "state.json")
    assert gbs.load(tmp_path / "state.json").problem.hypotheses == ("ash", "oak", "elm")
    assert gbs.identify(problem, path, sheet="Trees")["best"].tolist() == ["ash", "oak", "elm"]
    assert gbs.read_cases(path, sheet="Cases").hypotheses == ("a", "b")
    assert cli("select", path, "--sheet=Cases", "--replay=label")[1].startswith("one")
    assert "it has 'first', 'Trees', 'Cases'" in cli("check", path, "--sheet=Bushes")[2]
    assert "is no workbook" in cli("check", "example", "--sheet=Trees")[2]
