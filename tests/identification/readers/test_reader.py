"""Files as people save and type them."""

import csv
import io

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_gbs as gbs
from bayes_gbs._sheets import files, sheet

ROWS = [
    ["name", "colour", "flies", "weight"],
    ["crow", "black", "yes", "0.4..0.6"],
    ["café cat", "black|white", "no", "3.5"],
    ["swan", "white", "?", "9..12"],
]


def text(rows=ROWS, **dialect):
    csv.writer(out := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(
            [3.5 if cell == "3.5" else {"yes": True, "no": False}.get(cell, cell) for cell in row]
        )
    book.save(out := io.BytesIO())
    return out.getvalue()


def meaning(problem):
    """The names, and the posterior after some answers."""
    search = gbs.Search(problem)
    for told in (("colour", "black"), ("flies", "no"), ("weight", 4)):
        search.tell(*told)
    return (
        problem.hypotheses,
        sorted(query.lower() for query in problem.queries),
        search.posterior.round(12).tolist(),
    )


def cells(problem, query):
    column = problem.likelihood.columns[problem.queries.index(query)]
    return column.kind, [column.text(row) for row in range(len(problem.hypotheses))]


def one_column(write, values, **options):
    rows = [["name", "q", "other"], *([f"r{i}", value, f"s{i}"] for i, value in enumerate(values))]
    return cells(gbs.read_table(write(text(rows)), **options), "q")


FORMS = {
    "crlf": text(lineterminator="\r\n"),
    "cr": text(lineterminator="\r"),
    "no last line end": text().rstrip(),
    "tabs": text(delimiter="\t"),
    "semicolons and decimal commas": text(delimiter=";").replace("0.4..0.6", "0,4-0,6").replace("3.5", "3,5"),
    "quoted decimal commas": text().replace("0.4..0.6", '"[0,4; 0,6]"').replace("3.5", '"3,5"'),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text(delimiter="\t").encode("utf-16"),
    "utf-16 without a mark": text().encode("utf-16-be"),
    "windows-1252": text().encode("cp1252"),
    "decomposed accents": text().replace("é", "e\u0301"),
    "title": "Animals, by size\n\n" + text(),
    "padded title": "Animals,,,\nExported,2024-01-05,,\n" + text(),
    "title with commas": "Animals, by size, 2020\n" + text(),
    "title as wide as the table": "Animals, by size, second draft, 2020\n\n" + text(),
    "comment": "# made on Monday, in a hurry, in the rain, outside\n" + text(),
    "separator line": "sep=;\n" + text(delimiter=";"),
    "code fence": f"```csv\n{text()}```\n",
    "empty rows": text().replace("\n", "\n\n,,,\n  \n"),
    "trailing separators": text().replace("\n", ",,\n"),
    "trailing separator in the header": text().replace("\n", ",\n", 1),
    "margin": text([["", *row] for row in ROWS]),
    "spaces": text(quoting=csv.QUOTE_ALL).replace('","', ' ", " '),
    "case": text()
    .replace("black|", "BLACK | ")
    .replace("yes", "Y")
    .replace("no", "False")
    .replace("colour", "Colour"),
    "brackets": text()
    .replace("black|white", '"[black, white]"')
    .replace("9..12", '"[9,12]"')
    .replace("0.4..0.6", "[.4-.6]"),
    "blank corner": text().removeprefix("name"),
    "xlsx": workbook([["Animals"], [], *ROWS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(write, form):
    assert meaning(gbs.read_table(write(FORMS[form], "other.dat"))) == meaning(gbs.read_table(write(text())))


def test_layouts_and_names(write):
    clean = meaning(gbs.read_table(write(text())))
    assert meaning(gbs.read_table(write(text(zip(*ROWS, strict=True))), layout="transposed")) == clean
    assert meaning(gbs.read_table(write(text(row[::-1] for row in ROWS)), name="Name")) == clean
    assert meaning(gbs.read_table(write(text(row[1:] for row in ROWS)), name=False)) == (range(3), *clean[1:])
    triples = [
        [row[0], query, part]
        for row in ROWS[1:]
        for query, cell in zip(ROWS[0][1:], row[1:], strict=True)
        for part in cell.split("|")
    ]
    assert (
        meaning(gbs.read_table(write(text([["name", "query", "value"], *triples])), layout="long")) == clean
    )
    pairs = gbs.read_table(write("disease,sign\nflu,fever\nflu,cough\ncold,Cough\n"), layout="long")
    assert (pairs.hypotheses, pairs.queries, pairs.signs.tolist()) == (
        ("flu", "cold"),
        ("fever", "cough"),
        [[1, 1], [-1, 1]],
    )


def test_repeated_names_are_kept_and_told_apart(write):
    problem = gbs.read_table(write("n,a,a\nfrog,1,0\nfrog,0,0\nfrog (2),1,1\nNA,0,1\n"))
    assert problem.hypotheses == ("frog", "frog (3)", "frog (2)", "NA") and problem.queries == ("a", "a (2)")


@pytest.mark.parametrize(
    ("values", "kind", "understood"),
    [
        (["Y", "true", "1", "No", "f", "0"], "yes/no", ["yes"] * 3 + ["no"] * 3),
        (["+1", "-1", "?"], "yes/no", ["yes", "no", "?"]),
        (["1.0", "0.0", "u", "NaN", "n/a"], "yes/no", ["yes", "no", "?", "?", "n/a"]),
        (["-1", "0", "1"], "numeric", ["-1.0", "0.0", "1.0"]),
        (["Yes", "Y", "FALSE", "sometimes"], "states", ["yes", "yes", "no", "sometimes"]),
        (["0", "1", "[0, 1]"], "numeric", ["0.0", "1.0", "0..1"]),
        (["y", "t", "n"], "states", ["y", "t", "n"]),
        (["None", "none", "some", ""], "states", ["None", "None", "some", "?"]),
        (["10..20", "10-20", "[10-20]", "[10, 20]", "10 – 20", "10 to 20"], "numeric", ["10..20"] * 6),
        (
            ["-5--2", "1e3", "[1, 3, 5]", "1|3..4", "N/A", "NA"],
            "numeric",
            ["-5..-2", "1000.0", "1|3|5", "1|3..4", "n/a", "?"],
        ),
        (["1,234.5", "2,000"], "numeric", ["1234.5", "2000.0"]),
        (["1 200", "25\u00a0000,5", "1'000-2'000"], "numeric", ["1200.0", "25000.5", "1000..2000"]),
        (["1.234,5", "2,25"], "numeric", ["1234.5", "2.25"]),
        (["90-100", "80-89", "lt-80"], "states", ["90-100", "80-89", "lt-80"]),
        (["1", "1e90"], "states", ["1", "1e90"]),
        (["2024-01", "inf", "1e999"], "states", ["2024-01", "inf", "1e999"]),
        (["small, round", "[x, f]", "x"], "states", ["small, round", "x|f", "x"]),
    ],
)
def test_how_cells_are_understood(write, values, kind, understood):
    assert one_column(write, values) == (kind, understood)


def test_points_that_may_group_thousands(write):
    path = write("name;w;v\na;1.200;1,5\nb;950;2\n")
    with pytest.raises(ValueError, match="column 'w'.*decimals or thousands"):
        gbs.read_table(path)
    assert cells(gbs.read_table(path, decimal=","), "w")[1] == ["1200.0", "950.0"]


def test_a_footnote_is_pointed_out_and_a_first_row_is_never_taken_for_the_header(write):
    assert "'Source: a book'" in gbs.read_table(write(text() + "Source: a book,,,\n")).notes[0]
    for content in (
        "n,2019,2020\np,red,big\nq,blue,small\nr,grey,tiny\n",
        "n,a,b\n\np,red,big\nq,blue,small\n",
        "n,a,b\np,?,?\nq,1,0\nr,0,1\n",
    ):
        assert gbs.read_table(write(content)).hypotheses[0] == "p"


def test_an_ambiguous_comma_is_refused_until_the_mark_is_given(write):
    with pytest.raises(ValueError, match="row 3, column 'q'.*'1,250'.*decimal"):
        one_column(write, ["7", "1,250"])
    assert one_column(write, ["7", "1,250"], decimal=",")[1] == ["7.0", "1.25"]
    assert one_column(write, ["7", "1,250"], decimal=".")[1] == ["7.0", "1250.0"]


@pytest.mark.parametrize(
    ("content", "blank", "read", "understood"),
    [
        ("n,a,b\np,●,\nq,,●\n", None, "no", ["yes", "no"]),
        ("n,a,b\np,Y,\nq,,y\n", "unknown", "unknown", ["yes", "?"]),
        ("n,a,b\np,Y,N\nq,,Y\n", None, "unknown", ["yes", "?"]),
        ("n,a,b\np,Y,N\nq,,Y\n", "no", "no", ["yes", "no"]),
        ("n,a,b\np,Y,red\nq,,Y\n", "inapplicable", "inapplicable", ["yes", "n/a"]),
    ],
)
def test_blanks(write, content, blank, read, understood):
    problem = gbs.read_table(write(content), blank=blank)
    assert cells(problem, "a")[1] == understood and f'read as "{read}"' in problem.notes[0]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("n,a\n", {}, "no rows"),
        ("n\np\nq\n", {}, "no column left"),
        ("n,a,b\np,1,0\nq,1\n", {}, "row 3: it has 2 cells and the header has 3"),
        ("n,a\np,1\nq,1,0\n", {}, "row 3: it has 3 cells"),
        ("n,a\np,1,0\nq,0,1\n", {}, "row 2: it has 3 cells"),
        ('n,a\np,"red\nq,blue\n', {}, "row 2: a quotation mark"),
        ("n,a,,c\np,1,1,1\n", {}, "column 3: it has values but no heading"),
        ("n,a\np,1\n,0\n,1\n", {}, "row 3, column 'n': the name is blank"),
        ("n,a,prior\np,1,2\nq,0,-1\n", {}, "row 3, column 'prior'.*not '-1'"),
        ("n,a\np,1\n", {"ignore": ["b"]}, "no column 'b'; it has 'n', 'a'"),
        ("n,a\np,1\n", {"blank": "maybe"}, "blank must be"),
        ("n,a\np,1\n", {"none_of_these": 1}, "none_of_these must be"),
        ("n,a\np,1\n", {"layout": "tall"}, "layout must be"),
        (b"\xd0\xcf\x11\xe0....", {}, "save it as CSV or xlsx"),
        (b"PK\x03\x04broken", {}, "cannot be read as a workbook"),
        (b"n,a\n\x81\x8d,1\n", {}, "not text in UTF-8"),
    ],
)
def test_errors_name_the_place_and_the_fix(write, content, options, message):
    with pytest.raises(ValueError, match=message):
        gbs.read_table(write(content), **options)


def test_limits(write, monkeypatch):
    monkeypatch.setattr(files, "MAX_CELLS", 10)
    with pytest.raises(ValueError, match="more cells than the limit"):
        gbs.read_table(write(text()))
    with open(path := write(""), "wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        gbs.read_table(path)


PIECES = [*'01,,,;\t\n\n\r"|[]?.- ', "..", "n/a", "yes", "é", "\0", "prior", "1e99", "9" * 30, "a", "b", "NA"]


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 4), st.sampled_from(PIECES)), max_size=5))
def test_a_damaged_table_is_searched_or_refused(tmp_path_factory, edits):
    content = text()
    for place, cut, piece in edits:
        content = content[:place] + piece + content[place + cut :]
    (path := tmp_path_factory.getbasetemp() / "damaged.csv").write_bytes(content.encode())
    try:
        problem = gbs.read_table(path)
    except ValueError as error:
        assert "damaged.csv" in str(error) or "prior" in str(error)
        return
    search = gbs.Search(problem, seed=0)
    search.run(gbs.oracles.noisy(problem, problem.hypotheses[0], seed=0))
    assert np.isclose(search.posterior.sum() + search.result.none_of_these, 1)


def test_real_files_as_their_makers_saved_them(shared):
    tables, raw = shared / "data" / "tables", shared / "data" / "raw"
    wiser, unnamed = gbs.read_table(tables / "wiser.csv"), gbs.read_table(raw / "wiser_clean.csv", name=False)
    assert [cells(wiser, query) for query in wiser.queries] == [
        cells(unnamed, query) for query in unnamed.queries
    ]
    tidy = gbs.read_table(tables / "mushroom_species.csv")
    untidy = gbs.read_table(raw / "mushroom_primary_data_edited.csv", name="name", ignore=["family", "class"])
    assert len(untidy.hypotheses) == 173 and [query.lower() for query in untidy.queries] == list(tidy.queries)
    assert all(
        cells(tidy, query) == cells(untidy, query) for query in ("cap-diameter", "stem-width", "has-ring")
    )
    assert gbs.read_table(tables / "guess_who.csv").signs.shape == (24, 15)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("separator", ",;\t")
def test_every_encoding_and_separator_is_found(write, encoding, separator):
    numbers = [["label", "x", "y"], *([f"é{i}", f"{i}.5", f"-{i}"] for i in range(20))]
    commas = [
        ["name, in full", "colour, main"],
        ["crow, a bird", "red, brown"],
        ["café, a cat", "blue, green"],
    ]
    for rows in (ROWS, numbers, commas):
        read = sheet.read_sheet(write(text(rows, delimiter=separator).encode(encoding)))
        assert [list(read.header), read.texts(0)] == [rows[0], [row[0] for row in rows[1:]]]
        assert bool(read.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(("separator", "inner"), [(",", ";"), (";", ","), (",", "\t"), ("\t", ",")])
def test_the_lines_within_a_quoted_cell_do_not_choose_the_separator(write, separator, inner):
    code = "f(a;b;c)\ng(d;e;f)\nh(i;j;k)".replace(";", inner)
    rows = [["key", "code", "label"], *([f"doc-{row}", code, "cat"] for row in range(40))]
    read = sheet.read_sheet(write(text(rows, delimiter=separator)))
    assert (list(read.header), read.texts(1)) == (rows[0], [code] * 40)


def test_other_encodings_and_separators_are_named_and_saved(write, cli, tmp_path):
    path = write("имя|цвет, основной\nворон|чёрный\nлебедь|белый\nворон|серый\n".encode("cp1251"))
    options = {"encoding": "cp1251", "separator": "|"}
    search = gbs.Search(gbs.read_table(path, **options))
    search.tell("цвет, основной", "белый"), search.save(tmp_path / "state.json")
    assert gbs.load(tmp_path / "state.json").result.best == ("лебедь",)
    assert gbs.read_cases(path, **options).hypotheses == ("ворон", "лебедь")
    assert "белый -> лебедь" in cli("tree", path, "--encoding", "cp1251", "--separator", "|")[1]
    votes = write("label:一:二\n猫:猫:犬\n犬:犬:犬\n".encode("shift_jis"), "votes.txt")
    assert cli("select", votes, "--replay=label", "--encoding=shift_jis", "--separator=:")[1].startswith("一")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "encoding must name one"),
        ({"encoding": "hex"}, "encoding must name one"),
        ({"encoding": "ascii"}, "is not text in.*the encoding given"),
        ({"separator": ";;"}, "separator must be one character"),
        ({"separator": "tab"}, "no column left.*option separator"),
    ],
)
def test_a_wrong_encoding_or_separator_is_refused(write, options, message):
    with pytest.raises(ValueError, match=message):
        gbs.read_table(write(text()), **options)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_unmarked_utf_16_that_begins_in_another_script(write, encoding):
    assert gbs.read_table(write("名,色\r\n猫,黒\r\n犬,白\r\n".encode(encoding))).hypotheses == ("猫", "犬")
