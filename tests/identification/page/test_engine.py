"""The page's posterior, question and ending are those of `Search`."""

import pytest

import bayes_gbs as gbs
from benchmarks.keys import random_delta
from tests.identification.cases.tables import faults
from tests.identification.page.agreement import gaps
from tests.identification.page.browser import fragment_of
from tests.identification.page.samples import flags, random_table
from tests.identification.readers.key_files import KEYS, written
from tests.jobs import GRASSES, grasses

slow = pytest.mark.slow


def assert_agrees(found):
    assert found.states < 1e-6 and found.measurements < 0.01, found
    assert found.worth < 1e-3 and not found.other_endings, found


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=slow) for seed in range(1, 12))])
def test_random_tables(made, visit, tmp_path, seed):
    path, options = random_table(tmp_path, seed)
    assert_agrees(gaps(visit(made(path, *flags(options))), gbs.read_table(path, **options), 3, 8, seed))


@slow
@pytest.mark.parametrize("kind", KEYS)
def test_keys_in_their_own_formats(made, visit, tmp_path, kind):
    path = written(tmp_path / "key", KEYS[kind])
    tab = visit(made(path, "--confidence", 0.8, "--budget", 3))
    assert_agrees(gaps(tab, gbs.read_table(path), 4, 5, confidence=0.8, budget=3))


@slow
@pytest.mark.parametrize("options", [{}, {"repeat": True, "noise": 0}])
def test_taxa_with_several_forms(made, visit, options):
    page = made(GRASSES, "--questions", GRASSES.with_stem("grasses_questions"), *flags(options))
    assert_agrees(gaps(visit(page), grasses(**options), 6, 5))


@slow
def test_a_key_too_large_to_write_out(made, visit, tmp_path):
    path = written(tmp_path / "key", random_delta(300, 120, 0))
    assert_agrees(gaps(visit(made(path)), gbs.read_table(path), 2, 8))


@pytest.mark.parametrize(
    ("options", "private"),
    [({}, True), pytest.param({}, False, marks=slow), pytest.param({"none_of_these": 0}, True, marks=slow)],
)
def test_learned_cases(made, visit, write, options, private):
    path = write(faults().to_csv(index=False))
    questions = write("query,cost,inapplicable_if\nheat,2,\nhums,,light=amber\n", "questions.csv")
    options = options | {"questions": questions}
    problem, more = gbs.read_cases(path, private=private, **options), [] if private else ["--reveal-cases"]
    assert_agrees(gaps(visit(made(path, "--cases", *more, *flags(options))), problem, 6, 4))


@slow
@pytest.mark.parametrize(
    "name",
    [
        "tables/mushroom_species.csv",
        "keys/delta_grasses",
        "keys/identikit_harvestmen",
        "keys/sdd/genetta-num.sdd.xml",
        "cases/heart_cleveland.csv",
    ],
)
def test_real_data(made, visit, shared, name):
    path, are_cases = shared / "data" / name, name.startswith("cases")
    page = made(path, *["--cases"] * are_cases)
    problem = gbs.read_cases(path, private=True) if are_cases else gbs.read_table(path)
    assert_agrees(gaps(visit(page), problem, 3, 8))
    assert page.stat().st_size < 10**6


@slow
@pytest.mark.parametrize("options", [{}, {"repeat": True, "noise": 0}])
def test_equal_columns_and_a_row_with_no_entries(made, visit, write, options):
    rows = [
        "p,yes,no,red,red,1..2",
        "q,no,yes,red,red,2..5",
        "r,yes,no,blue,blue,7",
        "s,no,yes,green,green,?",
    ]
    path = write("\n".join(["name,hot,cold,tint,hue,size", *rows, "t,?,?,?,?,?"]))
    assert_agrees(gaps(visit(made(path, *flags(options))), gbs.read_table(path, **options), 4, 6))


@slow
def test_a_gap_is_seen(made, visit):
    tab = visit(made("example", "--noise", 0.06))
    problem = gbs.read_table(
        gbs.examples.MINERALS, questions=gbs.examples.MINERALS.with_stem("minerals_questions")
    )
    assert gaps(tab, problem, 1, 5, seed=1).measurements > 1e-3


@slow
def test_groups_that_no_single_answer_tells_of(made, visit, write):
    path = write("name,a,b,parity\nw,no,no,even\nx,no,yes,odd\ny,yes,no,odd\nz,yes,yes,even\n")
    tab = visit(made(path, "--group", "parity"))
    assert tab.heading in ("a", "b")
    assert_agrees(gaps(tab, gbs.read_table(path, group="parity"), 2, 3))


@slow
def test_measurements_finer_than_the_outcomes_are_still_asked(made, visit, write):
    """Among 3,000 numbers, neighbours share an outcome. Only the last resort can part them."""
    rows = "".join(f"r{row},{10 * row},t{row // 2 % 1500}\n" for row in range(3000))
    path = write(f"name,mass,twin\n{rows}")
    options = {"noise": 0, "none_of_these": 0, "keep": "twin"}
    search = gbs.Search(gbs.read_table(path, **options), seed=0)
    search.tell("twin", "t700")
    assert not search.belief.scores.live and search.ask() == "mass"
    tab = visit(made(path, *flags(options)), "q.twin=t700")
    assert tab.heading == "mass"
    tab.measure("14010")
    assert tab.leaders["r1401"] == 1


@slow
def test_measurements_far_from_the_key(made, visit):
    tab, search = visit(made("example")), gbs.Search(gbs.read_table(gbs.examples.MINERALS))
    for number in (-1e30, -5, 0, 2.649, 19.3, 19.36, 500, 1e9, 1e40):
        search.tell("density (g/cm3)", number)
        seen = tab.standing(fragment_of([("density (g/cm3)", number)]))
        assert dict(seen["rows"]) == pytest.approx(search.posterior.to_dict(), abs=1e-3)
        assert seen["outside"] == pytest.approx(search.result.none_of_these, abs=1e-3)
