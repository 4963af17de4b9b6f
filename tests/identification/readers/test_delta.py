"""DELTA, directive by directive."""

import pytest

import bayes_gbs as gbs
from tests.identification.readers.key_files import written
from tests.identification.readers.test_entries import said
from tests.identification.readers.test_taxonomic import edited

TREES = {
    "specs": "*CHARACTER TYPES 2,RN\n",
    "chars": "*CHARACTER LIST\n#1. buds/\n1. few/\n2. many/\n#2. leaf/ cm/\n#3. bark/ 1. smooth/ 2. rough/\n",
    "items": "*ITEM DESCRIPTIONS\n# Ash/ 1,1 2,10 3,1\n#+ Box/ 2,2-4\n# Elm/ 1,2 2,6 3,2\n",
}


@pytest.fixture
def read(tmp_path):
    def problem(specs="", content=TREES):
        return gbs.read_table(written(tmp_path, content | {"specs": content["specs"] + specs}))

    return problem


@pytest.mark.parametrize(
    ("state", "name", "help_text"),
    [
        ("few (<3)", "few (<3)", None),
        ("odd (<3 or >9)", "odd (<3 or >9)", None),
        ("length<width", "length<width", None),
        ("> 9", "> 9", None),
        ("few \\i{}<or none>\\i0{}", "few", "few (or none)"),
        ("few <if >2 cm>", "few", "few (if >2 cm)"),
        ("few <(<3) <unchecked>>, small", "few, small", "few ((<3)), small"),
    ],
)
def test_a_bracket_within_a_word_is_text(read, state, name, help_text):
    problem = read(content=edited(TREES, "few", state))
    assert said(problem, "1. buds") == [name, name, "many"]
    assert {one.text for one in problem.likelihood.questions[0].state_help.values()} == {help_text} - {None}


def test_brackets_in_the_names_of_characters_and_taxa(read):
    problem = read(
        content=edited(edited(TREES, "buds", "buds (<1 cm)"), "Ash/ 1,1", "Ash (<2 m) <L.>/ 1,1<so>")
    )
    assert (problem.queries[0], problem.hypotheses[0]) == ("1. buds (<1 cm)", "Ash (<2 m)")
    assert problem.likelihood.profiles[0].comments == {"1. buds (<1 cm)": "so"}


def test_a_number_that_lists_states_has_the_first_as_its_unit(read):
    problem = read("*NUMBERS OF STATES 2,2", edited(TREES, "leaf/ cm/", "leaf/ 1. cm/ 2. not used/"))
    assert said(problem, "2. leaf") == ["10 cm", "2 to 4 cm", "6 cm"]
    assert problem.notes == ("Read by their type, with the first of their states as a unit: '2. leaf'.",)


def test_weights_say_the_same_as_abundances_and_reliabilities(read):
    weights = read("*ITEM WEIGHTS 1,8 2,.5 *CHA WEI 1,0.25 3,32")
    points = read("*ITEM ABUNDANCES 1,8 2,4 *CHARACTER RELIABILITIES 1,3 3,10")
    for problem in (weights, points):
        assert problem.prior.tolist() == pytest.approx([8 / 9.5, 0.5 / 9.5, 1 / 9.5])
        assert problem.likelihood.cost.tolist() == pytest.approx([1.4**2, 1, 1.4**-5]) and not problem.notes


@pytest.mark.parametrize(
    ("directive", "expected"),
    [
        ("*PERCENT ERROR 2,25", ["8 to 12.5 cm", "2 to 4 cm", "4.8 to 7.5 cm"]),
        ("*ABSOLUTE ERROR 2,0.5", ["9.5 to 10.5 cm", "2 to 4 cm", "5.5 to 6.5 cm"]),
    ],
)
def test_an_error_widens_single_measurements(read, directive, expected):
    assert said(read(directive), "2. leaf") == expected


@pytest.mark.parametrize("directive", ["*EXCLUDE ITEMS 1", "*INCLUDE ITEMS 2-3"])
def test_an_excluded_item_is_left_out_and_still_describes_its_variant(read, directive):
    problem = read(f"{directive} *ITEM WEIGHTS 3,3")
    assert problem.hypotheses == ("Box", "Elm") and said(problem, "1. buds") == ["few", "many"]
    assert problem.prior.tolist() == pytest.approx([0.25, 0.75])
    assert problem.notes == ("Left out, since the key excludes them: 'Ash'.",)


@pytest.mark.parametrize("directive", ["*EXCLUDE CHARACTERS 1-2", "*INCLUDE CHARACTERS 3"])
def test_an_excluded_character_keeps_its_place_and_is_not_asked(read, directive):
    problem = read(directive)
    assert problem.queries == ("1. buds", "2. leaf", "3. bark") and gbs.Search(problem).ask() == "3. bark"
    assert problem.likelihood.askable.tolist() == [False, False, True]


def test_only_the_files_for_identification_exclude(read):
    runs = {
        "toint": "*TRANSLATE INTO INTKEY FORMAT\n*INPUT FILE specs\n*EXCLUDE CHARACTERS 3\n*CHA REL 1,7\n",
        "tonat": "*TRANSLATE INTO NATURAL LANGUAGE\n*EXCLUDE ITEMS 3\n*PRINT WIDTH 80\n*CHA REL 1,2\n",
    }
    problem = read(content=TREES | runs)
    assert problem.hypotheses == ("Ash", "Box", "Elm")
    assert problem.likelihood.askable.tolist() == [True, True, False]
    assert problem.notes[-1] == "Not used: '*EXCLUDE ITEMS in tonat', '*CHARACTER RELIABILITIES in tonat'."


def test_other_directives_are_named_unless_they_only_print(read):
    printing = (
        "*SHOW x *OMIT INNER COMMENTS *NO DATA LISTING *ITEM SUBHEADINGS *NEW PARAGRAPHS AT CHARACTERS 2\n"
    )
    assert read(printing).notes == ()
    assert read(
        f"{printing}*KEY STATES 2,~5/6~ *USE NORMAL VALUES 2 *ITME WEIGHTS 1,2 *INPUT FILE more"
    ).notes == (
        "Not used: '*KEY STATES in specs', '*USE NORMAL VALUES in specs', '*ITME WEIGHTS in specs', "
        "'*INPUT FILE more'.",
    )


@pytest.mark.parametrize(
    ("phrase", "data", "cause"),
    [
        ("*EXCLUDE ITEMS", "1 4", "there is no item '4', only 1 to 3"),
        ("*INCLUDE CHARACTERS", "1,2", "'1,2' cannot be read"),
        ("*ITEM WEIGHTS", "2,8 1,heavy", "'1,heavy' cannot be read"),
        ("*PERCENT ERROR", "2-9,10", "there is no character '2-9'"),
        ("*TAXON IMAGES", "# Ash ash.png", "a taxon's name does not end in /"),
        ("*CHARACTER IMAGES", "#1. buds.png <@feature", "the comment '<@feature' is never closed"),
    ],
)
def test_a_directive_that_cannot_be_read_is_named_and_changes_nothing(read, phrase, data, cause):
    problem = read(f"{phrase} {data}")
    assert problem.notes[0] == f"Not used: '{phrase}'." and f"specs, line 2: {cause}" in problem.notes[1]
    assert said(problem, "2. leaf") == ["10 cm", "2 to 4 cm", "6 cm"] and problem.likelihood.askable.all()
    assert problem.prior.tolist() == pytest.approx([1 / 3] * 3)


def test_the_first_of_a_repeated_directive_counts(read):
    problem = read("*EXC ITE 1\n*EXC ITE 2")
    assert problem.hypotheses == ("Box", "Elm")
    assert problem.notes[-1] == "Not used: 'a second *EXCLUDE ITEMS in specs'."


def test_a_star_within_a_comment_begins_no_directive(read):
    problem = read(content=edited(TREES, "2,10", "2,10<see *NOTE below>"))
    assert problem.likelihood.profiles[0].comments == {"2. leaf": "see *NOTE below"} and not problem.notes


def test_other_codes_for_the_states_are_named(read):
    assert read("*STATE CODES 012 *STARTUP IMAGES a.png").notes == ("Not used: '*STATE CODES in specs'.",)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("few/\n2. many", "<3/\n2. >3", "chars, line 3: the comment .* is never closed"),
        ("few/\n2. many", "< 3/\n2. > 3", "chars, line 3: the comment .* is never closed"),
        ("2,RN", "2,RN\n*CHA TYP 2,IN", r"specs, line 2: \*CHARACTER TYPES comes a second time"),
        ("2,RN", "2,RN\n*EXCLUDE CHARACTERS 1-3", "no characters to ask about"),
        ("2,RN", "2,UM", "specs, line 1: character 2 is of the type UM, but lists no states"),
    ],
)
def test_what_is_in_doubt_is_refused(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(content=edited(TREES, old, new))
