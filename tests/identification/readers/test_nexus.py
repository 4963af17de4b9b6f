"""NEXUS, command by command."""

import pytest

import bayes_gbs as gbs
from bayes_gbs._jobs.identification.readers.taxonomic import read_key
from tests.finite.test_search import told
from tests.identification.readers.key_files import written
from tests.identification.readers.test_taxonomic import entries

TAXA = "#NEXUS\nbegin taxa; dimensions ntax=3; taxlabels Ash Box Elm; end;\n"


def block(matrix, nchar=1, form="", more=""):
    """A block of characters, which has its commands on one line and its rows on the next."""
    return f"begin characters; dimensions nchar={nchar}; format {form}; {more} matrix\n{matrix}\n; end;\n"


FOUR = block("Ash 0000 Box 1111 Elm 2222", 4, more="charlabels bud bark 'leaf tip' seed;")


@pytest.fixture
def read(tmp_path):
    return lambda *blocks: gbs.read_table(written(tmp_path, TAXA + "".join(blocks)))


@pytest.fixture
def ordered(tmp_path):
    def names(*blocks):
        key = read_key(written(tmp_path, TAXA + "".join(blocks)), "NEXUS", None, None)
        return [character.name for character in key.characters if character.order == "ordered"]

    return names


@pytest.mark.parametrize("command", ["charstatelabels 1 height /", "charlabels height; statelabels 1"])
def test_punctuation_stays_within_a_label(read, command):
    problem = read(block("Ash 0 Box 1 Elm 2", more=f"{command} <2m 2-9m(+) >9m;"))
    assert entries(problem) == {"height": ["<2m", "2-9m(+)", ">9m"]}
    assert told(problem, [("height", "2-9m(+)")]).posterior.idxmax() == "Box"


def test_a_quoted_label_may_hold_any_separator(read):
    labels = """charstatelabels 1 'length/width' / ',' "a, b" 'it''s < 1', 2 / _ long_and_thin,;"""
    assert entries(read(block("Ash 00 Box 11 Elm 21", 2, more=labels))) == {
        "length/width": [",", "a, b", "it's < 1"],
        "character 2": ["0", "long and thin", "long and thin"],
    }


@pytest.mark.parametrize(
    ("equate", "row", "expected"),
    [
        ("x=(0 1)", "xx", ["0 or 1", "0 or 1"]),
        ("x={0,2} y = 1", "xy", ["0 or 2", "1"]),
        ("E=(01) e=?", "Ee", ["0 or 1", "not recorded"]),
        ("x=- y=(1~2)", "x(0y)", ["n/a", "0 or 1 or 2"]),
    ],
)
def test_equates(read, equate, row, expected):
    problem = read(block(f"Ash {row} Box 11 Elm 22", 2, f'symbols="012" equate="{equate}"'))
    assert [column[0] for column in entries(problem).values()] == expected


@pytest.mark.parametrize(
    ("form", "matrix", "expected"),
    [
        ('symbols="ab"', "Ash A Box b Elm B", ["a", "b", "b"]),
        ('respectcase symbols="aA"', "Ash A Box a Elm A", ["A (2)", "a", "A (2)"]),
        ('symbols="-+" missing=x gap=!', "Ash - Box X Elm !", ["-", "not recorded", "n/a"]),
        ("data=DNA miss=N interleave=no", "Ash r Box T Elm n", ["A or G", "T", "not recorded"]),
        ("datatype=mixed(standard:1)", "Ash 0 Box 7 Elm ?", ["0", "7", "not recorded"]),
        ("statesformat=individuals", "Ash (0 0 1) Box 1 Elm 2", ["0 or 1", "1", "2"]),
        ("labels=no", "2 1 0", ["2", "1", "0"]),
        ("", "1 2\n2 1\n3 0", ["2", "1", "0"]),
    ],
)
def test_formats(read, form, matrix, expected):
    problem = read(block(matrix, form=form))
    assert problem.hypotheses == ("Ash", "Box", "Elm") and entries(problem) == {"character 1": expected}


def test_tokens_are_labels_or_symbols(read):
    labels = "charstatelabels 1 bud / black 'pale green', 2 bark / smooth black;"
    matrix = "Ash black black Box 'pale green' 0 Elm (black pale_green) ?"
    assert entries(read(block(matrix, 2, "tokens", labels))) == {
        "bud": ["black", "pale green", "black or pale green"],
        "bark": ["black", "smooth", "not recorded"],
    }


@pytest.mark.parametrize(
    ("form", "matrix"), [("", "buds 012\nkeys 1.0"), ("interleave", "buds 01\nkeys 1.\nbuds 2\nkeys 0")]
)
def test_a_transposed_matrix_names_its_characters_and_matches_the_first_taxon(read, form, matrix):
    problem = read(block(matrix, 2, f"transpose matchchar=. {form}"))
    assert entries(problem) == {"buds": ["0", "1", "2"], "keys": ["1", "1", "0"]}


@pytest.mark.parametrize(
    ("items", "cell", "expected"),
    [
        ("", "4.5", "4.5"),
        ("", "-1.5E1", "-15"),
        ("", "?", "not recorded"),
        ("", "-", "n/a"),
        ("", "(4 2.5 3)", "2.5 to 4"),
        ("items=(min max)", "(2 6)", "2 to 6"),
        ("items=(min max)", "(2 ?)", "2 or more"),
        ("items=(average variance samplesize)", "(10 4 30)", "6 to 14"),
        ("items=(min average variance max)", "(7 10 4 20)", "7 to 14 (rarely 7 to 20)"),
        ("items=(average states)", "(3 1 2 6)", "1 to 6"),
    ],
)
def test_continuous_characters(read, items, cell, expected):
    problem = read(block(f"Ash {cell}\nBox ?\nElm {cell}", form=f"datatype=continuous {items}"))
    assert entries(problem) == {"character 1": [expected, "not recorded", expected]}


def test_blocks_are_joined_by_their_taxa_with_the_first_standard_one_first(read):
    problem = read(
        block("Elm 30 Ash 2.5", form="datatype=continuous", more="title height;"),
        block("Ash A Box A Elm G", form="datatype=dna"),
        block("Box 0 Ash 0 Elm 1"),
        "begin data; dimensions ntax=2 nchar=1; charlabels thorns; matrix Yew 1 ash 0; end;",
    )
    assert problem.hypotheses == ("Box", "Ash", "Elm", "Yew")
    assert list(entries(problem).items()) == [
        ("character 1", ["0", "0", "1", "not recorded"]),
        ("character 1 (height)", ["not recorded", "2.5", "30", "not recorded"]),
        ("character 1 (block 2)", ["A", "A", "G", "not recorded"]),
        ("thorns", ["not recorded", "0", "not recorded", "1"]),
    ]
    assert problem.likelihood.askable.tolist() == [True, True, False, True]
    assert problem.notes == ("Never asked, but open to an answer: 'character 1 (block 2)'.",)


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("charset set2 = 1; typeset * t = ord: set2;", ["bud"]),
        ("charset a = 1; charset 'b c' = a 4; typeset * t = ord: b_c;", ["bud", "seed"]),
        ("charset v (vector) = 0110; typeset * t = unord: v, ord: remainder;", ["bud", "seed"]),
        ("typeset * t (vector) = unord ord unord ord;", ["bark", "seed"]),
        ("typeset * t = ord: bark - 'leaf tip';", ["bark", "leaf tip"]),
        ("typeset * t = ord: 2-.\\2;", ["bark", "seed"]),
        ("typeset * t = unord: 1-3; options deftype=ord;", ["seed"]),
        ("typeset other = ord: all; typeset * t = ord: 3;", ["leaf tip"]),
    ],
)
def test_ordered_characters(ordered, commands, expected):
    assert ordered(FOUR, f"begin assumptions; {commands} end;") == expected


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("typeset * t = ord: 1;", ["late"]),
        ("typeset * t (characters = 'the first') = ord: 1;", ["early"]),
        ("link characters = the_first; typeset * t = ord: 1;", ["early"]),
    ],
)
def test_an_assumption_is_about_the_block_that_it_names_or_the_last(ordered, commands, expected):
    first = block("Ash 0 Box 1 Elm 2", more="title the_first; charlabels early;")
    second = block("Ash 0 Box 1 Elm 2", more="charlabels late;")
    assert ordered(first, second, f"begin assumptions; {commands} end;") == expected


def test_excluded_characters_keep_their_place_and_are_not_asked(read):
    problem = read(FOUR.replace("matrix", "eliminate 1; matrix"), "begin assumptions; exset * x = 3-4; end;")
    assert problem.queries == ("bud", "bark", "leaf tip", "seed")
    assert problem.likelihood.askable.tolist() == [False, True, False, False]


def test_what_is_not_used_is_named(read):
    problem = read(
        FOUR.replace("charlabels", "charlables"),
        "begin assumptions; wtset * w = 2: 1; exset x = 1; typeset * t = dollo: 2; end;\n",
        "begin paup; delete Ash; log start; end; begin notes; text character=9 text=gone; end;",
    )
    assert problem.notes[0] == (
        "Not used: 'CHARLABLES on line 3', 'WTSET on line 6', 'EXSET on line 6', 'the type DOLLO', "
        "'DELETE on line 7', 'TEXT on line 7'."
    )
    assert problem.likelihood.askable.all()


ROWS = "Ash 0 Box 1 Elm 1"


@pytest.mark.parametrize(
    ("commands", "unused", "cause"),
    [
        ("typeset * t = ord: 1, unord: set2;", "TYPESET", "'SET2' is no set"),
        ("typeset * t = ord: 1-9;", "TYPESET", "'9' is no set, label or number up to 4"),
        ("typeset * t = ord 1;", "TYPESET", "'ord 1' is no type with its list"),
        ("typeset * t (characters = gone) = ord: 1;", "TYPESET", "'1' is no set, label or number up to 0"),
        ("charset a = a; exset * x = 1 a;", "EXSET", "'a' is no set"),
        ("exset * x (vector) = 01;", "EXSET", "this VECTOR needs"),
    ],
)
def test_an_assumption_that_cannot_be_read_is_named_and_changes_nothing(
    read, ordered, commands, unused, cause
):
    assumptions = f"begin assumptions; {commands} end;"
    problem = read(FOUR, assumptions)
    assert problem.notes[0] == f"Not used: '{unused} on line 6'." and f"line 6: {cause}" in problem.notes[1]
    assert problem.likelihood.askable.all() and ordered(FOUR, assumptions) == []


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("statesformat=count", "STATESFORMAT=count is not read"),
        ("datatype=geographic", "DATATYPE=geographic is not read"),
        ("datatype=continuous", "'1,5' in 'Ash' is no rising numbers"),
    ],
)
def test_a_further_block_that_cannot_be_read_is_named(read, form, cause):
    damaged = block("Ash 1,5 Box 2 Elm 3", form=form)
    problem = read(block(ROWS), damaged)
    assert entries(problem) == {"character 1": ["0", "1", "1"]}
    assert problem.notes[0] == "Not used: 'MATRIX on line 6'." and cause in problem.notes[1]
    with pytest.raises(ValueError, match=cause):
        read(damaged)


def test_a_full_stop_is_the_first_taxons_entry_unless_it_is_declared(read):
    problem = read(block("Ash 1 Box . Elm 0"))
    assert entries(problem) == {"character 1": ["1", "1", "0"]} and "MISSING=." in problem.notes[0]
    problem = read(block("Ash 1 Box . Elm 0", form="missing=."))
    assert entries(problem) == {"character 1": ["1", "not recorded", "0"]}
    assert not any("MISSING" in note for note in problem.notes)


def test_labels_beyond_the_symbols_are_named(read):
    problem = read(block(ROWS, 1, 'symbols="01"', "statelabels 1 tan red grey _;"))
    assert entries(problem) == {"character 1": ["tan", "red", "red"]}
    assert problem.notes[0].startswith("Not used, for lack of SYMBOLS: the labels 'grey'; put quotation")
    assert not read(block(ROWS, 1, 'symbols="01"', "statelabels 1 tan red _ _;")).notes


def test_the_first_of_a_repeated_command_counts(read):
    problem = read(block(ROWS, more="charlabels bud;\ncharlabels bark;"))
    assert problem.queries == ("bud",) and problem.notes == ("Not used: 'CHARLABELS on line 4'.",)


@pytest.mark.parametrize("size", ["ntax = 3, nchar = 1", "ntax=3; dimensions nchar=1"])
def test_dimensions_in_two_parts(read, size):
    problem = read(f"begin data; dimensions {size}; matrix {ROWS}; end;")
    assert entries(problem) == {"character 1": ["0", "1", "1"]} and not problem.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (block(ROWS, more="charstatelabels 1 size / < 5mm more;"), "line 3: the labels of 1 have a lone <"),
        (block(ROWS, more="charstatelabels 1 leaf size / a b;"), "line 3: a / must follow"),
        (block(ROWS, more="statelabels 1 1,5mm 2mm;"), "line 3: '5mm' is no character's number"),
        (block(ROWS, more="charlabels leaf size;"), "line 3: there are labels for over 1"),
        (block(ROWS, more="charlabels a"), "line 3: this block has no MATRIX"),
        (block(ROWS, form="t"), "line 3: FORMAT has no 'T'"),
        (block(ROWS, form='equate="x=(0z)"'), r"line 3: 'x=\(0z\)' equates no SYMBOLS"),
        (block("Ash e Box 1 Elm 1", form='equate="E=0"'), "line 4: 'e' in 'Ash' is none of the SYMBOLS"),
        (block(ROWS, form="statesformat=count"), "line 3: STATESFORMAT=count is not read"),
        (block(ROWS, form="datatype=continuous items=(x y)"), r"line 3: ITEMS=\(x y\) is not read"),
        (block("Ash (6 2)", form="datatype=continuous items=(min max)"), "line 4: .* no rising numbers"),
        (block("Ash 1,5", form="datatype=continuous"), "line 4: .* no rising numbers"),
        (block("Ash . Box 1 Elm 1", form="matchchar=."), "line 4: '.' in 'Ash'"),
        (block("Ash 01 Box 1 Elm 1"), "line 4: 'Ash' has over 1 entries"),
        (block("b 011\na 001", 2, "transpose", "charlabels a b;"), "line 4: 'b' is not in its labels' order"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_is_in_doubt_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)
