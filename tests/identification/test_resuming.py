"""A saved search outlives edits to its table."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_gbs as gbs
from tests.identification.commands.test_cli import as_json

BIRDS = """bird,colour,span,sings,kind
wren,brown,15 cm,yes,small
crow,black,95 cm,no,large
robin,red,21 cm,yes,small
gull,white,140 cm,no,large
"""
ANSWERS = (("colour", "red"), ("span", 20.0), ("sings", "yes"))


def told(problem, answers):
    search = gbs.Search(problem, confidence=None, seed=0)
    for query, answer in answers:
        search.tell(query, answer)
    return search


def loaded(path, **given):
    """The search, and what its warning said."""
    with warnings.catch_warnings(record=True, action="always") as said:
        search = gbs.load(path, **given)
    return search, " ".join(str(warning.message) for warning in said)


@pytest.fixture
def birds(write, tmp_path):
    table = write(BIRDS)
    told(gbs.read_table(table), ANSWERS).save(state := tmp_path / "state.json")
    return table, state


def edit(table, change):
    change(pd.read_csv(table, dtype=str)).to_csv(table, index=False)


def test_the_file_holds_names(birds):
    assert json.loads(birds[1].read_text())["history"] == [
        {"query": "colour", "answer": "red"},
        {"query": "span", "answer": 20, "unit": "cm"},
        {"query": "sings", "answer": "yes"},
    ]
    assert loaded(birds[1])[1] == ""


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda frame: frame.sort_values("bird"), "has candidates in another order."),
        (lambda frame: frame.iloc[:, ::-1], "has questions in another order."),
        (lambda frame: frame.drop(index=1), "has 1 candidate fewer ('crow')."),
        (
            lambda frame: frame.replace("gull", "tern"),
            "1 new candidate ('tern'), 1 candidate fewer ('gull').",
        ),
        (lambda frame: frame.replace("brown", "red"), "has other entries."),
        (lambda frame: frame.assign(seen=["a", "b", "a", "b"]), "has 1 new question ('seen')."),
        (lambda frame: frame.drop(columns="kind"), "has 1 question fewer ('kind')."),
    ],
)
def test_it_resumes_on_the_edited_table_and_says_what_changed(birds, cli, change, said):
    table, state = birds
    edit(table, change)
    search, warning = loaded(state)
    assert search.history == ANSWERS and warning.endswith(said)
    assert search.posterior.equals(told(gbs.read_table(table, name="bird"), ANSWERS).posterior)
    status, _, notes = cli("ask", table, "--state", state, "--json")
    assert status == 0 and said in notes
    assert loaded(state)[1] == ""


@pytest.mark.parametrize(
    "change", [lambda frame: frame.drop(columns="colour"), lambda frame: frame.replace("red", "orange")]
)
def test_an_answer_without_a_place_is_listed_kept_and_counts_again(birds, cli, change):
    table, state = birds
    before = gbs.load(state)
    edit(table, change)
    search, warning = loaded(state)
    assert (search.history, search.unplaced) == (ANSWERS[1:], ANSWERS[:1])
    assert "'colour': 'red'" in warning and "'colour': 'red'" in str(search.result)
    for _ in range(2):
        assert as_json(cli, "ask", table, "--state", state)["unplaced"] == [["colour", "red"]]
    table.write_text(BIRDS)
    again = loaded(state)[0]
    assert (again.history, again.unplaced, again.result) == (ANSWERS, (), before.result)


def test_a_corrected_answer_never_stands_again_and_a_newer_one_stays(birds):
    table, state = birds
    (search := gbs.load(state)).tell("colour", "white")
    search.save(state)
    edit(table, lambda frame: frame.replace("white", "grey"))
    search = loaded(state)[0]
    assert "colour" not in dict(search.history)
    search.undo()
    search.tell("colour", "black")
    search.save(state)
    table.write_text(BIRDS)
    assert dict(loaded(state)[0].history) == {"colour": "black", "span": 20}


@pytest.mark.parametrize(
    ("answer", "converted"), [(20, 200), ("probably 12.5..20|n/a", "probably 125..200|n/a"), ("<2", "<20")]
)
def test_a_measurement_keeps_its_size_when_the_column_takes_another_unit(write, tmp_path, answer, converted):
    table = write(BIRDS.replace("95 cm", "n/a"))
    told(gbs.read_table(table), [("span", answer)]).save(state := tmp_path / "state.json")
    table.write_text(table.read_text().replace(" cm", "0 mm"))
    in_mm = told(gbs.read_table(table), [("span", converted)])
    search = loaded(state)[0]
    assert search.history == in_mm.history
    table.write_text(table.read_text().replace(" mm", ""))
    assert [query for query, _ in loaded(state)[0].unplaced] == ["span"]


def test_what_was_ruled_out_or_weighted_follows_its_name(birds):
    table, state = birds
    problem = gbs.read_table(
        table, prior=[1, 2, 3, 6], noise={"colour": 0.1, "span": 0.2, "sings": 0.3, "kind": 0.2}
    )
    search = told(problem, ANSWERS[:1])
    search.rule_out("crow")
    search.narrow(queries=["colour", "span"])
    search.save(state, overwrite=True)
    edit(table, lambda frame: frame.iloc[::-1, [0, 4, 3, 2, 1]])
    again = loaded(state)[0]
    pd.testing.assert_series_equal(again.posterior.sort_index(), search.posterior.sort_index())
    assert again.ask() == "span" and again.problem.noise == problem.noise
    edit(table, lambda frame: frame.replace("crow", "rook"))
    again, warning = loaded(state)
    assert again.posterior["rook"] > 0 and "mean of the weights" in warning
    again.save(state)
    table.write_text(BIRDS)
    again = loaded(state)[0]
    assert again.posterior["crow"] == 0
    again.undo(), again.undo()
    assert again.posterior["crow"] > 0 and again.history == ANSWERS[:1]


def test_bringing_all_back_includes_rows_that_come_later(birds):
    table, state = birds
    (search := gbs.load(state)).narrow(hypotheses=["wren"])
    search.narrow(hypotheses=search.problem.hypotheses)
    search.save(state)
    table.write_text(BIRDS + "finch,red,20 cm,yes,small\n")
    assert loaded(state)[0].posterior["finch"] > 0.3


def test_an_ignored_column_may_be_deleted(write, tmp_path):
    told(gbs.read_table(table := write(BIRDS), ignore="kind"), ANSWERS).save(state := tmp_path / "state.json")
    edit(table, lambda frame: frame.drop(columns="kind"))
    assert gbs.load(state).history == ANSWERS


@pytest.mark.parametrize(
    "other",
    [
        "rock,colour,span,sings,kind\njade,red,2 cm,no,x\nopal,white,1 cm,no,y\n",
        "bird,legs,beak\nwren,2,thin\ncrow,2,thick\n",
        "bird,colour,a,b\nwren,red,1,0\nx,blue,0,1\ny,red,1,1\nz,red,0,0\n",
    ],
)
def test_another_table_is_refused_and_the_file_left_alone(birds, cli, other):
    table, state = birds
    before = state.read_bytes()
    table.write_text(other)
    status, _, error = cli("ask", table, "--state", state)
    assert status == 2 and "another table" in error and state.read_bytes() == before
    assert len(sum((search := loaded(state, reanalyse=True)[0]).history + search.unplaced, ())) == 6


@pytest.mark.parametrize("option", ["--noise=0.2", "--none-of-these=0.3", "--repeat"])
def test_other_assumptions_are_refused(birds, cli, option):
    status, _, error = cli("ask", birds[0], "--state", birds[1], option)
    assert status == 2 and "has changed since the search was saved, when it was" in error


def test_a_forgotten_option_is_named_beside_the_edits(write, tmp_path, cli):
    told(gbs.read_table(table := write(BIRDS), group="kind"), ANSWERS).save(state := tmp_path / "s.json")
    edit(table, lambda frame: frame.drop(index=1))
    assert "('kind'), another option group." in cli("ask", table, "--state", state)[2]


def test_the_command_keeps_a_prior_that_python_gave(write, tmp_path, cli):
    gbs.Search(gbs.read_table(table := write(BIRDS), prior=[1, 1, 9, 1])).save(state := tmp_path / "s.json")
    table.write_text(BIRDS + "finch,red,20 cm,yes,small\n")
    assert "mean of the weights" in cli("ask", table, "--state", state)[2]
    np.testing.assert_allclose(gbs.load(state).problem.prior, np.array([1, 1, 9, 1, 3]) / 15)


def test_names_may_change_their_case_and_a_heading_its_unit(write, tmp_path):
    table = write(BIRDS.replace("span", "span (cm)").replace(" cm,", "0,"))
    search = told(gbs.read_table(table), [("colour", "red"), ("span (cm)", 200)])
    search.rule_out("crow")
    search.save(state := tmp_path / "s.json")
    table.write_text(table.read_text().upper().replace("(CM)", "(m)"))
    edit(table, lambda frame: frame.iloc[:, ::-1])
    again, warning = loaded(state)
    assert again.history == (("COLOUR", "RED"), ("SPAN (m)", 2)) and again.posterior["CROW"] == 0
    assert "4 candidates respelled" in warning


def test_a_ruling_that_lapses_and_a_unit_that_is_assumed_are_named(write, tmp_path):
    search = told(gbs.read_table(table := write(BIRDS.replace(" cm", ""))), ANSWERS)
    search.rule_out("robin")
    search.save(state := tmp_path / "s.json")
    table.write_text(BIRDS.replace("robin", "redbreast"))
    warning = loaded(state)[1]
    assert "under that name: 'robin'" in warning and "20.0 to 'span' is taken to be in cm" in warning


@pytest.mark.parametrize("answer", ["not red", "probably not red or white", "brown or black"])
def test_a_denial_allows_new_states_and_alternatives_outlive_one_of_them(birds, cli, answer):
    table, state = birds
    state.unlink()
    assert cli("ask", table, "--state", state, "--answer", f"colour={answer}")[0] == 0
    before = gbs.load(state).history
    table.write_text(BIRDS.replace("crow,black", "finch,green"))
    search, afresh = (
        loaded(state)[0],
        told(gbs.read_table(table), [("colour", answer.replace(" or black", ""))]),
    )
    assert search.history == afresh.history and not search.unplaced
    search.save(state)
    table.write_text(BIRDS)
    assert loaded(state)[0].history == before


def test_an_unplaced_answer_that_was_given_again_is_no_longer_announced(birds, cli):
    table, state = birds
    edit(table, lambda frame: frame.replace("red", "orange"))
    assert "\nNote: 1 saved answer has no place" in (printed := cli("ask", table, "--state", state))[1]
    assert "\\n" not in printed[1] + printed[2]
    assert as_json(cli, "ask", table, "--state", state, "--answer", "colour=orange")["unplaced"] == []
    assert loaded(state)[1] == ""


COLUMNS = {"a": "11100010", "b": "01010101", "c": "00111001", "new": "10001111"}


def key_of(kind, order):
    """A key whose characters are told apart only by their places."""
    taxa = {f"t{row}": [COLUMNS[column][row] for column in order] for row in range(8)}
    if kind == "csv":
        rows = [
            ["taxon", *["leaves"] * len(order)],
            *([name, *(f"s{x}" for x in row)] for name, row in taxa.items()),
        ]
        return "\n".join(map(",".join, rows))
    if kind == "nex":
        matrix = "\n".join(f"{name} {''.join(row)}" for name, row in taxa.items())
        return f"#NEXUS\nBEGIN DATA;\nDIMENSIONS NTAX=8 NCHAR={len(order)};\nMATRIX\n{matrix}\n;\nEND;\n"
    names = ["leaves" if column in "ab" else f"{column} parts" for column in order]
    characters = [f"#{number}. {name}/\n1. rough/\n2. smooth/" for number, name in enumerate(names, 1)]
    items = [
        f"# {name}/ " + " ".join(f"{j},{int(x) + 1}" for j, x in enumerate(row, 1))
        for name, row in taxa.items()
    ]
    return "\n".join(["*CHARACTER LIST", *characters, "*ITEM DESCRIPTIONS", *items, ""])


@pytest.mark.parametrize("kind", ["csv", "nex", "delta"])
@pytest.mark.parametrize("order", ["new a b c", "b c", "c b a", "a new c", "b a c"])
def test_a_character_that_goes_by_its_place_is_followed_by_its_entries(write, tmp_path, kind, order):
    def answered(columns):
        problem = gbs.read_table(write(key_of(kind, columns), f"key.{kind}"))
        state = {"csv": "s1", "nex": "1", "delta": "smooth"}[kind]
        return told(
            problem,
            [(problem.queries[columns.index(column)], state) for column in "abc" if column in columns],
        )

    (first := answered(["a", "b", "c"])).save(state := tmp_path / "s.json")
    expected = answered(order.split())
    for _ in range(2):
        (search := loaded(state)[0]).save(state)
        assert search.history == expected.history and len(search.history + search.unplaced) == 3
    answered(["a", "b", "c"])
    assert loaded(state)[0].history == first.history


def test_an_answer_is_not_given_to_a_twin_that_its_column_has_gained(birds):
    table, state = birds
    edit(table, lambda frame: frame[["bird", "colour", *frame.columns[1:]]])
    for _ in range(2):
        (search := loaded(state)[0]).save(state)
        assert search.unplaced == ANSWERS[:1]
    table.write_text(BIRDS)
    assert loaded(state)[0].history == ANSWERS


def random_table(rng):
    n = int(rng.integers(4, 9))
    columns = {"name": [f"taxon {row}" for row in range(n)]}
    for column in range(rng.integers(4, 8)):
        pool = [
            ["yes", "no"],
            ["red", "green", "blue", "grey"],
            ["2 mm", "7 mm", "1 cm", "3 cm"],
            ["1", "5", "9"],
        ]
        columns[f"q{column}"] = rng.choice(pool[rng.integers(4)], n)
    return pd.DataFrame(columns)


def edited_at_random(frame, rng):
    """Up to a third of the rows and columns go, new ones come, entries change and everything moves."""
    frame = frame.drop(index=rng.choice(frame.index, rng.integers(len(frame) // 3 + 1), replace=False))
    frame = frame.drop(columns=rng.choice(frame.columns[1:], rng.integers(2), replace=False))
    for new in range(rng.integers(3)):
        frame.loc[100 + new] = [f"new {new}", *(rng.choice(frame[column]) for column in frame.columns[1:])]
    if rng.random() < 0.5:
        frame["notes"] = rng.choice(["seen once", "common"], len(frame))
    for column in rng.choice(frame.columns[1:], rng.integers(3)):
        frame.loc[rng.choice(frame.index), column] = rng.choice(frame[column])
    return frame.iloc[rng.permutation(len(frame)), rng.permutation(frame.shape[1])]


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_after_any_edit_every_answer_is_on_its_question(tmp_path_factory, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("edits")
    table, state, frame = folder / "table.csv", folder / "state.json", random_table(rng)
    frame.to_csv(table, index=False)
    said = {query: rng.choice(frame[query]) for query in rng.permutation(frame.columns[1:])[:4].tolist()}
    (first := told(gbs.read_table(table), said.items())).save(state)
    edited_at_random(frame, rng).to_csv(table, index=False)
    search, afresh = loaded(state)[0], told(gbs.read_table(table, name="name"), [])
    unplaced = []
    for query, answer in said.items():  # As the person gave them, to a search that never saw the first table.
        try:
            afresh.tell(query, answer)
        except ValueError:
            unplaced.append(query)
    assert search.history == afresh.history and [query for query, _ in search.unplaced] == unplaced
    search.save(state)
    frame.to_csv(table, index=False)
    again = loaded(state)[0]
    assert (again.history, again.unplaced, again.result) == (first.history, (), first.result)


@pytest.mark.slow
def test_cases_may_be_sorted_added_to_and_have_their_labels_moved(write, tmp_path, cli):
    rng = np.random.default_rng(0)
    fault = rng.choice(["fan", "disk", "wire"], 90)
    frame = pd.DataFrame(
        {
            "fault": fault,
            "hums": np.where(fault == "fan", "yes", "no"),
            "light": rng.choice(["red", "off"], 90),
        }
    )
    table, state = write(frame.to_csv(index=False)), tmp_path / "state.json"
    before = as_json(
        cli, "ask", table, "--cases", "--state", state, "--answer", "hums=yes", "--answer", "light=red"
    )
    edit(table, lambda frame: pd.concat([frame, frame[:5]]).sort_values("light")[["light", "fault", "hums"]])
    status, out, notes = cli("ask", table, "--cases", "--state", state, "--json")
    assert status == 0 and "5 new cases" in notes
    assert (json.loads(out)["answers"], json.loads(out)["best"]) == (before["answers"], ["fan"])


@pytest.mark.parametrize("name", [None, False], ids=["one name", "numbered"])
@pytest.mark.parametrize(
    ("rows", "left"),
    [([2, 0, 1], [0, 2]), ([1, 2], [0, 1]), ([0, 3, 2], [1, 2])],
    ids=["sorted", "deleted", "edited"],
)
def test_a_ruling_follows_a_row_whose_name_is_only_its_place(write, tmp_path, name, rows, left):
    frogs = ["frog,red,yes", "frog,green,no", "frog,brown,no", "frog,green,yes"]
    table = write("\n".join(["animal,colour,spots", *frogs[:3]]))
    search = gbs.Search(gbs.read_table(table, name=name))
    search.rule_out(search.problem.hypotheses[0])
    search.save(state := tmp_path / "state.json")
    table.write_text("\n".join(["animal,colour,spots,new", *(f"{frogs[row]},{row % 2}" for row in rows)]))
    for _ in range(2):
        search = loaded(state)[0]
        assert np.flatnonzero(search.posterior).tolist() == left
        search.save(state)


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda search: search.rule_out("frog"), [0, 2, 3]),
        (lambda search: search.narrow(hypotheses=["frog", "toad"]), [1, 2]),
    ],
    ids=["ruled out", "kept"],
)
def test_a_namesake_that_is_inserted_later_does_not_take_a_ruling(write, tmp_path, change, left):
    rows = "frog,red,yes\ntoad,brown,no\nnewt,brown,yes\n"
    table = write(f"animal,colour,spots\n{rows}")
    change(search := gbs.Search(gbs.read_table(table)))
    search.save(state := tmp_path / "state.json")
    table.write_text(f"animal,colour,spots\nfrog,green,no\n{rows}")
    for _ in range(2):
        search = loaded(state)[0]
        assert np.flatnonzero(search.posterior).tolist() == left
        search.save(state)
