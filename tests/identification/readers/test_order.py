"""Sorting the rows of a table, or moving its columns, changes no entry's meaning."""

import random

import pytest

import bayes_gbs as gbs
from tests.finite.test_search import told
from tests.identification.readers.test_entries import column, said
from tests.identification.readers.test_reader import text

#: The entries that a column may have, and answers that are worth giving.
COLUMNS = {
    "wings": (["yes", "N", "?", "", "yes|no", "n/a"], ["yes", "no"]),
    "tail": (["yes", "no", "no (rarely yes)"], ["yes", "no"]),
    "hue": (
        ["red", "Red.", "tan", "red, tan", "tan (rarely red)", "red & tan", "écru", "ecru"],
        ["red", "tan"],
    ),
    "span": (["3 cm", "25 mm", "4-6 cm", "<20 mm", "?"], [3, 25, "4 cm"]),
    "legs": (["2", "4", "6|8", "(2-)4-6", "n/a"], [2, 5]),
    "2020": (["1,5", "2", "many", "12,25"], ["2", "many"]),
    "season": (["May", "Nov-Feb", "Jun-Aug", "Jan"], ["Jan", "May-Jul"]),
    "size": (["small", "large", "medium", "small|medium"], ["small", "medium-large"]),
    "spots": (["1", "2", "some", "lots"], ["1", "some"]),
    "a": (["x", "", "x"], ["yes", "no"]),
    "A": (["up", "down"], ["up"]),
    "photo": (["a.png", "b.jpg", "to come", ""], []),
}
QUESTIONS = "query,type,noise,inapplicable_if\nsize,ordered,,\nspots,ordered,,\nA,,0.3,\nlegs,,,wings=no\n"


def beliefs(write, rows, answers, layout):
    """The posterior by name after each of the answers that the table takes, with the chance of "none of these"."""
    path = write(text(zip(*rows, strict=True) if layout == "transposed" else rows))
    questions = write(QUESTIONS, "questions.csv")
    problem = gbs.read_table(path, name="tag", noise=(0.02, 0.2), questions=questions, layout=layout)
    search, found = gbs.Search(problem), {}
    for query, answer in answers:
        try:
            search.tell(query, answer)
        except ValueError:
            continue
        found |= {(query, name): share for name, share in search.posterior.items()}
        found[query, None] = search.result.none_of_these
    return found


@pytest.mark.parametrize("seed", range(40))
def test_shuffled_rows_and_columns_give_the_same_posterior(write, seed):
    rng, layout = random.Random(seed), "wide" if seed % 4 else "transposed"
    header = ["tag", *COLUMNS]
    rows = [[f"r{row}", *(rng.choice(entries) for entries, _ in COLUMNS.values())] for row in range(3 + seed)]
    answers = [(query, rng.choice(choices)) for query, (_, choices) in COLUMNS.items() if choices]
    expected = beliefs(write, [header, *rows], answers, layout)
    assert len({query for query, _ in expected}) > 5
    for _ in range(3):
        rng.shuffle(rows)
        places = rng.sample(range(len(header)), len(header))
        shuffled = [[row[place] for place in places] for row in (header, *rows)]
        assert beliefs(write, shuffled, answers, layout) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("values", [["3 cm", "25 mm"], ["25 mm", "3 cm"]])
def test_of_two_units_that_are_as_common_the_smaller_is_the_columns(write, values):
    assert sorted(said(column(write, values), "size")) == ["25 mm", "30 mm"]


def test_a_long_table_is_judged_by_all_its_rows(write):
    rows = [
        [f"r{row}", f"AB{1000 + min(row, 520)}", f"p{row}.png" if row > 30 else f"lost {row}"]
        for row in range(1200)
    ]
    for ordered in (rows, rows[::-1]):
        problem = gbs.read_table(write(text([["name", "code", "view"], *ordered])))
        assert [question.ask for question in problem.likelihood.questions] == [True, False]


def test_a_first_row_of_words_above_numbers_is_not_the_header(write):
    problem = gbs.read_table(write("species,2020,leaf\nash,many,pinnate\noak,3,lobed\nelm,5,oval\n"))
    assert (problem.hypotheses, problem.queries) == (("ash", "oak", "elm"), ("2020", "leaf"))


def test_an_index_that_sorting_has_scattered_is_not_asked(write):
    problem = gbs.read_table(write(",name,leaf\n900,ash,oval\n17,oak,lobed\n455,elm,oval\n"), name="name")
    assert gbs.Search(problem).ask() == "leaf" and told(problem, [("leaf", "oval")]).ask() is None
