"""SDD's measures, ratings, modifiers and rules."""

import pytest

import bayes_gbs as gbs
from tests.identification.readers.key_files import SDD, written
from tests.identification.readers.test_entries import said
from tests.identification.readers.test_taxonomic import edited


@pytest.fixture
def read(tmp_path):
    return lambda old, new: gbs.read_table(written(tmp_path, edited(SDD, old, new)))


def measured(read, measures):
    given = "".join(f'<Measure type="{name}" value="{value}"/>' for name, value in measures.items())
    return read('<Status code="DataUnavailable"/>', given)


@pytest.mark.parametrize(
    ("measures", "expected"),
    [
        (
            {"Min": 2, "ObserverEstLower": 6, "ObserverEstUpper": 8, "Max": 30},
            "6 to 8 mm (rarely 2 to 30 mm)",
        ),
        ({"UMethCentral": 7}, "7 mm"),
        ({"Min": "2,5", "Max": 4}, "2.5 to 4 mm"),
        ({"Mean": 9, "UMethUpper": 14}, "9 to 14 mm"),
        ({"Min": 4, "Median": 9}, "4 to 9 mm"),
        ({"Min": 4, "Mean": 9, "Max": 14, "N": 30}, "4 to 14 mm"),
        ({"Min": 8, "Mean": 9, "SD": 1, "Max": 14}, "8 to 11 mm (rarely 8 to 14 mm)"),
    ],
)
def test_measures(read, measures, expected):
    problem = measured(read, measures)
    assert said(problem, "leaves")[2] == expected and not any("Not used" in note for note in problem.notes)


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        ({"Min": 9, "Max": 4}, "the lower of these measures lies above"),
        ({"Min": "1,250"}, "'1,250' is no plain number"),
        ({"Min": 2, "Max": "long"}, "'long' is no plain number"),
    ],
)
def test_measures_in_doubt_are_named_and_leave_the_entry_unknown(read, measures, message):
    problem = measured(read, measures)
    assert said(problem, "leaves")[1:] == ["10 to 20 mm", "not recorded"]
    assert problem.notes[-2].startswith("Not used: 'the measures on line") and message in problem.notes[-1]


@pytest.mark.parametrize(
    ("context", "cost"),
    [("ObservationConvenience", 1.4**-5), ("RequiredExpertise", 1.4**5), ("PhylogeneticWeighting", 1)],
)
def test_a_rating_is_read_in_its_context(read, context, cost):
    assert read("<Rating ", f'<Rating context="{context}" ').likelihood.cost[0] == pytest.approx(cost)


@pytest.mark.parametrize(
    ("kind", "most", "expected"),
    [
        ("Frequency", 0.2, "straight (rarely bent) or n/a"),
        ("Certainty", 0.2, "straight (rarely bent) or n/a"),
        ("Frequency", 0.9, "straight or bent or n/a"),
        ("Frequency", 0, "straight or n/a"),
        ("Seasonal", 0.2, "straight or bent or n/a"),
        ("Spatial", 0, "straight or bent or n/a"),
    ],
)
def test_only_frequency_or_certainty_makes_a_state_rare(read, kind, most, expected):
    modifier = f'<ModifierClass>{kind}</ModifierClass><ProportionRange upperestimate="{most}"/>'
    problem = read("rarely</Label></Representation>", f"so</Label></Representation>{modifier}")
    assert said(problem, "tip")[0] == expected
    assert ("Not used: 'the modifier so'." in problem.notes) == (kind in ("Seasonal", "Spatial"))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('<Measure type="Min"', '<PMeasure type="PercLower"', "the measure PercLower"),
        ("</Scope>", '<Sex code="Male"/></Scope>', "Sex"),
        ("</SummaryData>", "</SummaryData><SampleData/>", "SampleData"),
        ('<Modifier ref="m1"/>', '<Modifier ref="m7"/>', "the undefined Modifier m7"),
        ('<Categorical ref="c2"', '<Categorical statemodel="Between" ref="c2"', "the statemodel Between"),
        ("</OnlyApplicableIf>", '<State ref="bent"/></OnlyApplicableIf>', "OnlyApplicableIf on line"),
    ],
)
def test_what_is_not_used_is_named(read, old, new, named):
    assert read(old, new).notes[-1].startswith(f"Not used: '{named}")
