"""Keys in DELTA, SDD, NEXUS and Identikit."""

import re
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_gbs as gbs
from bayes_gbs._jobs.identification.keys.key import Help, Picture
from bayes_gbs._jobs.identification.readers.taxonomic import drafts
from benchmarks.keys import random_delta
from tests.finite.test_search import told
from tests.identification.commands.test_cli import as_json
from tests.identification.keys.test_answers import chances
from tests.identification.readers.key_files import DELTA, IDENTIKIT, KEYS, NEXUS, SDD, written
from tests.identification.readers.test_entries import said


@pytest.fixture
def read(tmp_path):
    return lambda content, **options: gbs.read_table(written(tmp_path / "key", content), **options)


def entries(problem):
    return {query: said(problem, query) for query in problem.queries}


def likelihood_of(problem):
    return problem.likelihood


def test_delta(read):
    problem = read(DELTA)
    assert problem.hypotheses == ("Carex alpha", "Carex beta", "Carex beta var. minor", "Carex gamma")
    assert entries(problem) == {
        "1. awns (presence)": ["present or absent", "absent", "absent", "present"],
        "2. awns (shape)": ["straight or n/a", "n/a", "n/a", "bent"],
        "3. leaves (length)": [
            "3 to 5 mm long (rarely 2 to 7 mm long)",
            "10 to 20 mm long",
            "8 mm long",
            "not recorded",
        ],
        "4. (colour)": [
            "yellow or orange or red",
            "white (rarely yellow)",
            "white (rarely yellow)",
            "white or yellow or orange or red",
        ],
        "6. stamens": ["3", "2 or 3", "2 or 3", "n/a"],
    }
    own = likelihood_of(problem)
    assert own.profiles[0].texts == {"5. (habitat)": "wet, café lawns"}
    assert own.questions[0].help == Help("Look with a lens if < 1 mm.", (Picture("awns.png"),))
    assert own.questions[0].state_help == {"absent": Help("absent (even in young plants)")}
    assert own.cost.tolist() == pytest.approx([1, 1, 1, 1.4**-2, 1]) and problem.prior.tolist() == [
        0.4,
        0.2,
        0.2,
        0.2,
    ]
    assert chances(problem, "4. (colour)", "orange")[1] > chances(problem, "4. (colour)", "red")[1]
    assert told(problem, [("3. leaves (length)", "1.5 cm")]).result.best == ("Carex beta",)


def test_delta_in_one_file_or_through_one_of_its_files(read, tmp_path):
    expected = entries(read(DELTA))
    assert entries(gbs.read_table(tmp_path / "key" / "items")) == expected
    whole = "".join(DELTA.values()).replace("*DEPENDENT CHARACTERS 1,2", "*APPLICABLE CHARACTERS 1,1")
    (tmp_path / "one.txt").write_bytes(whole.replace("\n", "\r\n").encode("utf-16"))
    assert entries(gbs.read_table(tmp_path / "one.txt")) == expected


NEXUS_ENTRIES = {
    "awns": ["present or absent", "absent", "present"],
    "tip": ["straight", "n/a", "bent"],
    "tip (2)": ["mid or dark", "pale", "not recorded"],
    "character 4": ["1", "1", "2"],
}


@pytest.mark.parametrize(
    ("option", "matrix"),
    [
        ("", None),
        (
            "INTERLEAVE",
            "Carex_alpha (01)0\n'Carex beta' 1-\ngamma 01\n\nCarex_alpha {12}1\n'Carex beta' 01\ngamma ?2",
        ),
        ("TRANSPOSE", "awns (01)10\ntip 0-1\ntip (12)0?\n4 112"),
        ("NOLABELS", "(01)0(12)1 1-01\n01\n?2"),
    ],
)
def test_nexus(read, option, matrix):
    content = re.sub(r"(?s)MATRIX.*?;", f"MATRIX\n{matrix}\n;", NEXUS) if matrix else NEXUS
    problem = read(content.replace("FORMAT", f"FORMAT {option}"))
    assert problem.hypotheses == ("Carex alpha", "Carex beta", "gamma") and entries(problem) == NEXUS_ENTRIES
    assert chances(problem, "tip (2)", "mid")[1] > chances(problem, "tip (2)", "dark")[1]
    own = likelihood_of(problem)
    assert own.questions[0].help.text == "Use a lens." and own.profiles[1].comments == {"tip (2)": "faded"}


def test_sdd(read):
    problem = read(SDD)
    assert (
        problem.hypotheses == ("Carex alpha", "Carex beta", "</script>")
        and "such as 'Carex'" in problem.notes[0]
    )
    assert entries(problem) == {
        "awns": ["present or absent", "absent", "present"],
        "tip": ["straight (rarely bent) or n/a", "n/a", "not recorded"],
        "leaves": ["3 to 5 mm (rarely 2 to 7 mm)", "10 to 20 mm", "not recorded"],
    }
    own = likelihood_of(problem)
    assert own.questions[0].help == Help("Use a lens if <1 mm.", (Picture("awns.png", "An awn"),))
    assert own.profiles[0].texts == {"habitat": "wet"} and own.cost[0] < own.cost[1]
    assert likelihood_of(read(SDD.replace("Rating5of5", ""))).cost[0] == 1
    assert entries(read(SDD.replace(' xmlns="http://rs.tdwg.org/UBIF/2006/"', ""))) == entries(problem)


@pytest.mark.parametrize(
    ("measures", "expected"),
    [
        ({"Min": 5}, "5 mm or more"),
        ({"Max": 5}, "5 mm or less"),
        ({"Mean": 8, "SD": 1}, "6 to 10 mm"),
        ({"Min": 0, "Max": 9, "UMethLower": 0, "UMethUpper": 0}, "0 to 9 mm"),
    ],
)
def test_the_measures_of_sdd(read, measures, expected):
    given = "".join(f'<Measure type="{name}" value="{value}"/>' for name, value in measures.items())
    assert said(read(SDD.replace('<Status code="DataUnavailable"/>', given)), "leaves")[2] == expected


def test_nexus_as_other_programs_write_it(read):
    content = NEXUS.replace('"0 1 2"', '"0~2"').replace("{1,2}", "{1~2}").replace("(0 1)", "(0/1)")
    content = "[a comment]\n" + content + "begin paup; log file=bob's.log; end;\nThat's all"
    assert entries(read(content)) == NEXUS_ENTRIES


def test_identikit(read):
    problem = read(IDENTIKIT)
    assert (
        problem.hypotheses == ("Opilio alpha", "Opilio beta", "Nelima gamma")
        and "1 taxon" in problem.notes[0]
    )
    assert entries(problem) == {
        "Saddle": ["hardly visible or clear", "not manifest", "n/a"],
        "Season": ["spring or autumn or winter", "summer", "not recorded"],
        "Length": ["2 to 4.5 mm", "6 mm", "not recorded"],
    }
    question = likelihood_of(problem).questions[0]
    assert (question.wording, question.help) == (
        "Saddle on the back",
        Help("Seen from above.", (Picture("saddle.png", "A saddle"),)),
    )
    assert told(problem, [("Saddle", "faint")]).history == (("Saddle", "hardly visible"),)
    assert told(read(IDENTIKIT, group="Family"), [("Saddle", "clear")]).result.best == ("Phalangiidae",)


def test_identikit_names_what_it_does_not_use(read):
    content = edited(edited(IDENTIKIT, "Weight,", "Weight,Latitude"), "numeric,5,", "numeric,5,2")
    assert read(content).notes[-1] == "Not used: 'Latitude'."
    unordered = read(edited(IDENTIKIT, "novalue,summer", "novalue,monsoon")).notes
    assert "Read without an order, since values.csv lacks some of their states: 'Season'." in unordered
    assert not any("Not used" in note or "order" in note for note in read(IDENTIKIT).notes)


def test_a_range_of_identikit_may_run_between_groups_of_states(read):
    months = ["jan,winter", "feb,winter", "apr,spring", "jul,summer", "oct,autumn"]
    values = "Character,CharacterState,StateGroup\n" + "".join(f"Season,{month}\n" for month in months)
    assert said(read(IDENTIKIT | {"values.csv": values}), "Season")[:2] == ["jan or feb or apr or oct", "jul"]


def test_identikit_says_how_it_reads_a_comma_in_a_number(read):
    problem = read(edited(IDENTIKIT, "[2-4.5]", '"1,250"'))
    assert said(problem, "Length")[0] == "1250 mm"
    assert (
        "In 'Length', a number such as 1,250 is read as 1250; write 1.25 if that is meant." in problem.notes
    )


def test_identikit_names_a_weight_that_is_no_number(read):
    problem = read(edited(IDENTIKIT, "text,7", "text,high"))
    assert problem.likelihood.cost[0] == 1
    assert problem.notes[-1] == "Not used: 'the Weight of Saddle, which is no number'."


def test_identikit_is_searched_without_a_config_that_cannot_be_read(read):
    problem = read(IDENTIKIT | {"config.csv": "title,Harvestmen\n"})
    assert problem.notes[-2] == "Not used: 'config.csv'." and "has no column 'Key'" in problem.notes[-1]


@pytest.mark.parametrize(
    ("kind", "old", "new", "query", "expected"),
    [
        ("DELTA", "2. yellow", "2. white.", "4. (colour)", ["white", "orange", "red"]),
        ("NEXUS", "pale mid dark", "pale. mid pale", "tip (2)", ["pale", "mid"]),
        ("SDD", "<Label>curly<", "<Label>bent.<", "tip", ["straight", "bent", "n/a"]),
        ("Identikit", "novalue", "clear.", "Saddle", ["hardly visible", "clear", "n/a"]),
        (
            "Identikit",
            "Saddle,clear",
            "Saddle,clear.",
            "Saddle",
            ["hardly visible", "clear", "not manifest", "n/a"],
        ),
    ],
)
def test_a_final_full_stop_makes_no_other_state(read, kind, old, new, query, expected):
    problem = read(edited(KEYS[kind], old, new))
    assert likelihood_of(problem).columns[problem.queries.index(query)].options() == expected
    dotted = re.search(r"[a-z]+\.", new)[0]
    assert told(problem, [(query, dotted)]).history == ((query, dotted[:-1]),)


def test_a_final_full_stop_leaves_an_ordinal_character_its_order(read):
    dotted = read(edited(IDENTIKIT, "Season,autumn", "Season,autumn."))
    assert said(dotted, "Season")[:2] == ["spring or autumn or winter", "summer"]
    assert dotted.notes == read(IDENTIKIT).notes


def test_the_options_of_a_table_apply(read, write):
    questions = write("query,wording,do not ask\n3,How long?,\n4,,yes\n")
    problem = read(DELTA, ignore="1. awns (presence)", questions=questions, prior=[1, 1, 1, 1])
    own = likelihood_of(problem)
    assert own.questions[1].wording == "How long?" and own.questions[1].unit == "mm long"
    assert own.askable.tolist() == [True, True, False, True]
    with pytest.raises(ValueError, match="layout is for spreadsheets"):
        read(DELTA, layout="long")


@pytest.mark.parametrize("kind", KEYS)
def test_every_command_takes_every_format(cli, tmp_path, write, kind):
    path, state = written(tmp_path / "key", KEYS[kind]), tmp_path / "state.json"
    problem = gbs.read_table(path)
    answer = likelihood_of(problem).columns[0].options()[1]
    first = as_json(cli, "ask", path, "--state", state, "--answer", f"{problem.queries[0]}={answer}")
    assert (
        gbs.load(state).history == ((problem.queries[0], answer),)
        and as_json(cli, "ask", path, "--state", state) == first
    )
    assert as_json(cli, "check", path)["n_hypotheses"] == len(problem.hypotheses)
    assert problem.hypotheses[1] in cli("tree", path)[1]
    specimens = write(f"tag,{problem.queries[0]}\nx,{answer}\n")
    assert as_json(cli, "identify", path, specimens)["specimens"][0]["probability"] == pytest.approx(
        first["probability"]
    )
    assert cli("ask", path, "--cases")[0] == 2


@pytest.mark.slow
def test_a_key_with_varying_controllers_is_simulated(cli, tmp_path):
    summary = as_json(
        cli, "simulate", written(tmp_path / "key", random_delta(12, 20, 0)), "--trials=50", "--steps=6"
    )
    assert summary["error"][-1] < 0.2


def edited(content, old, new):
    if isinstance(content, str):
        assert old in content
        return content.replace(old, new, 1)
    name = next(name for name, text in content.items() if old in text)
    return content | {name: edited(content[name], old, new)}


def line_of(text):
    return SDD[: SDD.index(text)].count("\n") + 1


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("DELTA", "1,2 3,10", "1,7 3,10", "items, line 5: character 1 has no state '7'"),
        ("DELTA", "3,8", "9,8", "items, line 7: there is no character '9'"),
        ("DELTA", "3,8", "3,8-2", "items, line 7: character 3 needs rising numbers"),
        ("DELTA", "<rarely>", "<rarely", "items, line 5: the comment .* is never closed"),
        ("DELTA", "<rarely>", "<" * 60 + ">" * 60, "items, line 5: comments lie more than 50 deep"),
        ("DELTA", "# Carex gamma/", "", "items, line 9: .* twice"),
        ("DELTA", "1. present/", "1. present", "chars, line 3|specs"),
        ("DELTA", "#6. stamens/\n", "", "specs, line 2: there should be 6 characters"),
        ("DELTA", "#3.", "#4.", "chars, line 7: character 3 should begin here"),
        ("DELTA", "1,2:2", "1,2;2", "specs, line 6: '1,2;2' cannot be read"),
        ("DELTA", "*ITEM DESCRIPTIONS", "*COMMENT", r"has \*ITEM DESCRIPTIONS"),
        ("NEXUS", "1-0.", "1-0", "line 13: 'Carex beta' has 3 entries where DIMENSIONS says 4"),
        ("NEXUS", "0 1 ? 2", "0 1 ?", "line 14: 'gamma' has 3 entries"),
        ("NEXUS", "0 1 ? 2", "0 1 ? 7", "line 14: '7' in 'gamma' is none of the SYMBOLS"),
        ("NEXUS", "gamma 0", "delta 0", "line 14: 'delta' is not among the TAXLABELS"),
        ("NEXUS", "NCHAR=4", "NCHAR=many", "line 8: DIMENSIONS cannot be read"),
        ("NEXUS", "NCHAR=4", "NCHAR=400000000", "past the limit"),
        ("NEXUS", "'faded';\nEND;", "'fad", "line 20: a quotation mark is never closed"),
        ("NEXUS", "'faded';\nEND;", "", "line 18: this block has no END"),
        ("NEXUS", "GAP=-", "GAP=- TOKENS", "line 13: '1-0.' in 'Carex beta' is none of the SYMBOLS"),
        ("DELTA", "# Carex gamma/", "*COMMENT checked\n# Carex gamma/", "items, line 8: .*cuts short"),
        (
            "DELTA",
            "lawns> 6,3\n# Carex beta/\n1,2",
            "<5 m> 6,3\n# Carex beta/\n5<>5 m> 1,2",
            "line 3: .*never closed",
        ),
        ("SDD", 'id="c2"', 'id="c1"', "another character has the id"),
        ("NEXUS", "FORMAT", "FORMAT DATATYPE=CONTINUOUS", "line 12: '.1,2.' in .* is no rising numbers"),
        ("SDD", "</Characters>", "", r"line \d+: Opening and ending tag mismatch"),
        (
            "SDD",
            '<State ref="curly">',
            '<State ref="wavy">',
            f"line {line_of('<State ref=' + chr(34) + 'curly')}: 'tip' has no state 'wavy'",
        ),
        ("SDD", '<Node id="n1">', '<Node id="n1"><Parent ref="n1"/>', "within themselves"),
        ("SDD", "<Characters>", "<a>" * 300 + "</a>" * 300 + "<Characters>", r"line \d+: Excessive depth"),
        ("SDD", "<Datasets", '<!DOCTYPE d [<!ENTITY e SYSTEM "other.txt">]><Datasets', "declares entities"),
        ("Identikit", "[2-4.5]", "02-Apr", "taxa.csv, row 2, column 'Length'.*into a date"),
        ("Identikit", "[autumn-spring]", "[fall-spring]", "taxa.csv, row 2, column 'Season'.*no range"),
        ("Identikit", "Taxon,Family", "Taxon,Length", "taxa.csv has two columns with the same heading"),
        ("Identikit", "summer,6", "summer", "taxa.csv, row 4: it has 4 cells"),
        ("Identikit", "Body,Length", "Body,Width", "characters.csv, row 6: taxa.csv has no column 'Width'"),
    ],
    ids=lambda value: value[:12],
)
def test_a_damaged_file_gives_its_line(read, kind, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(edited(KEYS[kind], old, new))


@pytest.mark.parametrize("kind", KEYS)
def test_size_has_a_limit(read, monkeypatch, kind):
    monkeypatch.setattr(drafts, "MAX_ENTRIES", 8)
    with pytest.raises(ValueError, match="past the limit"):
        read(KEYS[kind])


PIECES = [
    *"019,;:/-&#*<>()[]{}'\"|=.\\ \n",
    "",
    "",
    "U",
    "V",
    "é",
    "\0",
    "9" * 30,
    "END;",
    "n/a",
    "\\u99999999?",
    "\\'",
]


@pytest.mark.parametrize("kind", KEYS)
@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.floats(0, 1), st.integers(0, 6), st.sampled_from(PIECES)), max_size=3
    )
)
@pytest.mark.slow
def test_a_damaged_key_is_searched_or_refused(tmp_path_factory, kind, edits):
    files = dict(KEYS[kind]) if isinstance(KEYS[kind], dict) else {"key": KEYS[kind]}
    for which, share, cut, piece in edits:
        text = files[name := list(files)[which % len(files)]]
        files[name] = text[: int(share * len(text))] + piece + text[int(share * len(text)) + cut :]
    path = written(tmp_path_factory.getbasetemp() / f"damaged-{kind}", files.get("key", files))
    try:
        problem = gbs.read_table(path)
    except ValueError as error:
        assert "damaged" in str(error)
        return
    search = gbs.Search(problem, seed=0)
    search.run(gbs.oracles.noisy(problem, problem.hypotheses[0], seed=0))
    assert np.isclose(search.posterior.sum() + search.result.none_of_these, 1)


# Real keys.

REAL = {
    "delta_grasses": (14, 84),
    "delta_ants": (32, 47),
    "identikit_harvestmen": (30, 44),
    "nexus/Sun2018.nex": (54, 225),
    "nexus/Vinther2008.nex": (23, 57),
    "nexus/delta-grasses.nex": (14, 75),
    "sdd/genetta-num.sdd.xml": (20, 46),
    "sdd/BC_Gadiformes_du_monde.sdd.xml": (9, 7),
    "sdd/SDD_reptiles.xml": (24, 20),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL)
def test_each_taxon_ends_on_itself_or_on_one_that_its_answers_fit_as_well(shared, name):
    problem = gbs.read_table(shared / "data" / "keys" / name)
    columns = dict(zip(problem.queries, likelihood_of(problem).columns, strict=True))
    assert (len(problem.hypotheses), len(problem.queries)) == REAL[name]
    for row, taxon in enumerate(problem.hypotheses):
        search = gbs.Search(problem, seed=0)
        result = search.run(lambda query, row=row: columns[query].text(row))
        assert "conflict" not in set(search.explain(taxon)["verdict"])
        if taxon == "toto":  # It has no entries.
            assert search.posterior[taxon] == 0
            continue
        assert taxon in result.best or (
            result.reason == "exhausted" and search.posterior[taxon] > 0.9 * search.posterior.max()
        )


def allowed(problem, query, row):
    """The states or spans that an entry allows; None if it is unknown."""
    column = likelihood_of(problem).columns[problem.queries.index(query)]
    if not column.stated()[row]:
        return None
    entry = int(column.codes[row])
    if column.kind == "numeric":
        spans = column.pieces(entry)  # The conversion gives a range with its extremes.
        inner = [
            own for own in spans if not any(own != other and column.covers([other], [own]) for other in spans)
        ]
        return set(map(str, inner))
    return {column.states[state] for state in column.pieces(entry) or range(len(column.states))}


def test_the_delta_grasses_are_their_conversion_to_csv(shared):
    tables, delta = shared / "data" / "tables", gbs.read_table(shared / "data" / "keys" / "delta_grasses")
    table = gbs.read_table(tables / "grass_genera.csv", questions=tables / "grass_genera_questions.csv")
    assert delta.hypotheses == table.hypotheses and len(delta.queries) == len(table.queries)
    as_words = {"yes": "present", "no": "absent"}
    different = [
        (query, taxon, ours, theirs)
        for query, other in zip(delta.queries, table.queries, strict=True)
        for row, taxon in enumerate(delta.hypotheses)
        if (ours := allowed(delta, query, row))
        != (theirs := (own := allowed(table, other, row)) and {as_words.get(s, s) for s in own})
    ]
    assert different == []


def test_the_delta_and_nexus_grasses_agree(shared):
    keys = shared / "data" / "keys"
    delta, nexus = (
        gbs.read_table(keys / "delta_grasses"),
        gbs.read_table(keys / "nexus" / "delta-grasses.nex"),
    )
    numbers = re.findall(
        r"\[\d+\((\d+)\)\]", (keys / "nexus" / "delta-grasses.nex").read_text(encoding="utf-8")
    )
    by_number, compared, different = {query.split(".")[0]: query for query in delta.queries}, 0, []
    assert nexus.hypotheses == delta.hypotheses
    for number, query, column in zip(numbers, nexus.queries, likelihood_of(nexus).columns, strict=False):
        original = likelihood_of(delta).columns[delta.queries.index(by_number[number])]
        states = [
            [state for state in getattr(own, "states", ()) if state != "n/a"] for own in (original, column)
        ]
        if len(states[0]) == len(
            states[1]
        ):  # The export cuts measurements into classes, and pools some states.
            renamed = dict(zip(*states, strict=True))
            for row in range(14):
                ours, theirs = (allowed(delta, by_number[number], row), allowed(nexus, query, row))
                ours = ours and ({renamed[state] for state in ours - {"n/a"}} or {"n/a"})
                compared, different = (
                    compared + 1,
                    different + [(number, row, ours, theirs)] * (ours != theirs),
                )
    assert compared > 800 and different == []


def test_an_awnless_festuca_keys_out_as_festuca(shared):
    tables = shared / "data" / "tables"
    problem = gbs.read_table(tables / "grass_genera.csv", questions=tables / "grass_genera_questions.csv")
    awns = [query for query in problem.queries if query.split(".")[0] in ("47", "48", "49", "50", "51")]
    search = told(problem, [(query, "n/a") for query in awns[1:]] + [(awns[0], "awnless")])
    assert set(search.explain("Festuca")["verdict"]) == {"match"}
    assert search.posterior["Festuca"] / search.posterior["Poa"] == pytest.approx((1 / 3) / (1 / 2), rel=0.1)


@pytest.mark.parametrize("name", ["Sun2018.nex", "Vinther2008.nex"])
def test_nexus_agrees_with_the_matrix_of_commonnexus(shared, name):
    from commonnexus import Nexus
    from commonnexus.blocks.characters import GAP

    path = shared / "data" / "keys" / "nexus" / name
    with warnings.catch_warnings(action="ignore"):
        matrix = Nexus.from_file(path).characters.get_matrix()
    problem = gbs.read_table(path)
    for row, cells in enumerate(matrix.values()):
        for column, cell in zip(likelihood_of(problem).columns, cells.values(), strict=True):
            if cell is None:
                assert not column.stated()[row]
            else:
                states = {column.read("n/a" if own == GAP else own)[0] for own in cell}
                assert set(column.pieces(column.codes[row]) or range(len(column.states))) == states
