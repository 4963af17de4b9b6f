"""Rare, ordered and dependent entries, and answers with "both", "not" and "probably"."""

import itertools

import numpy as np
import pytest

import bayes_gbs as gbs
from tests.finite.test_search import told
from tests.helpers import enumerated
from tests.identification.readers.test_entries import column

NAN, INF = np.nan, np.inf


def chances(problem, query, answer):
    return (problem.noise_rates.basis[0] @ problem.likelihood.terms(problem.query_index(query), answer))[
        : len(problem.hypotheses)
    ]


def dependent(write, table, conditions, **options):
    questions = "query,inapplicable_if\n" + "".join(f"{query},{own}\n" for query, own in conditions.items())
    return gbs.read_table(write(table), questions=write(questions, "questions.csv"), **options)


@pytest.mark.slow
def test_measurements_equal_their_program(write):
    problem = column(
        write, ["10-20", "(2-)3-5(-7)", ">30", "<-2", "1|25", "n/a", "?"], noise=0.1, none_of_these=0.2
    )
    low = [[9.5, NAN], [2.5, 1.5], [30.5, NAN], [-INF, NAN], [0.5, 24.5], [NAN, NAN], [NAN, NAN]]
    high = [[20.5, NAN], [5.5, 7.5], [INF, NAN], [-2.5, NAN], [1.5, 25.5], [NAN, NAN], [NAN, NAN]]
    share = np.ones((7, 2))
    share[1] = 3 * 0.8, 6 * 0.2  # So that an extreme has a fifth of the density within the range.
    options = {
        "prior": None,
        "noise": 0.1,
        "none_of_these": 0.2,
        "share": share,
        "inapplicable": np.eye(7)[5],
        "rate_weights": problem.likelihood.rate_weights,  # The table has another column.
    }
    cuts = [-10.5, 5.5, 6.5, 30.5]
    for place, answer in enumerate(["<-10", "-10..5", 6, "7..30", ">30", "n/a"]):
        exact = enumerated(
            gbs.models.measurement_response, {"hypothesis": 8}, low, high, cuts, [place], **options
        )
        search = told(problem, [("size", answer)])
        np.testing.assert_allclose([*search.posterior, search.result.none_of_these], exact, rtol=1e-8)


def test_every_kind_of_entry_is_a_distribution(write):
    table = "n,awn,size,tint\np,no|yes,(2-)3-5(-7),a (rarely c)\nq,yes,<4,a&b\nr,no,?,?\ns,yes,9+|1,[b-d]\nt,?,n/a,b\n"
    questions = "query,inapplicable_if,type,states\nsize,awn=no,,\ntint,awn=no,circular,a|b|c|d|e\n"
    problem = gbs.read_table(write(table), questions=write(questions, "questions.csv"), noise=0.2)
    for place, query in enumerate(problem.queries):
        answers = problem.likelihood.answers(place)
        np.testing.assert_allclose(sum(chances(problem, query, answer) for answer in answers), 1)


def test_rare_states_extremes_and_open_ends(write):
    states = column(write, ["red (rarely tan)", "tan", "ash"], noise=0)
    assert chances(states, "size", "tan") == pytest.approx([1 / 6, 1, 0])
    sizes = column(write, ["(2-)3-5(-7)", "<5", ">10", "10+"], noise=0)
    assert chances(sizes, "size", 7)[0] == pytest.approx(chances(sizes, "size", 4)[0] / 5)
    fitting = [(chances(sizes, "size", answer) > 0).tolist() for answer in (0, 5, 8, 10, 900)]
    assert np.array(fitting, int).tolist() == [
        [0, 1, 0, 0],
        [1, 0, 0, 0],
        [0] * 4,
        [0, 0, 0, 1],
        [0, 0, 1, 1],
    ]


@pytest.mark.parametrize(
    ("kind", "near"), [("ordered", [16, 4, 1]), ("circular", [4, 1, 4]), ("states", [1, 1, 1])]
)
def test_a_wrong_answer_is_more_often_a_neighbor(write, kind, near):
    problem = column(
        write, "ab", noise=0.2, questions=write(f"query,type,states\nsize,{kind},a|b|c|d\n", "q.csv")
    )
    wrong = [chances(problem, "size", state)[0] for state in "bcd"]
    assert wrong == pytest.approx(0.2 * (np.divide(near, sum(near)) + 1 / 3) / 2)


@pytest.mark.parametrize(
    ("spelled", "spellings"),
    [
        ("red&tan", ["tan&red", "Red and tan", "both red and tan", "red + tan"]),
        ("tan|ash, pale", ["not red", "NOT Red", "ash, pale or tan", "either tan or ash, pale"]),
        ("ash, pale", ["neither red nor tan", "not red or tan"]),
        ("probably red", ["Probably red", "maybe red", "red?"]),
        ("probably tan|ash, pale", ["probably not red"]),
    ],
)
def test_hedged_answers_have_one_spelling_which_is_saved(write, tmp_path, spelled, spellings):
    problem = column(write, ["red", "tan", "ash, pale", "n/a"])
    assert {told(problem, [("size", own)]).history[0][1] for own in [spelled, *spellings]} == {spelled}
    (search := told(problem, [("size", spelled)])).save(tmp_path / "state.json")
    assert gbs.load(tmp_path / "state.json").posterior.equals(search.posterior)


def test_a_state_is_never_taken_for_a_hedge(write):
    problem = column(write, ["not hairy", "hairy", "woolly", "probably smooth"])
    assert [told(problem, [("size", own)]).result.best for own in ("not hairy", "probably smooth")] == [
        ("r0",),
        ("r3",),
    ]


def test_both_not_and_probably(write):
    problem = column(write, ["red&tan", "red", "red|tan", "tan", "ash"], noise=0.1)
    assert chances(problem, "size", "red&tan") == pytest.approx([1, 0.05, 0.5, 0.05, 0.025])
    assert chances(problem, "size", "tan|ash") == pytest.approx(1 - chances(problem, "size", "red"))
    assert chances(problem, "size", "probably ash") == pytest.approx(
        (chances(problem, "size", "ash") + 1 / 3) / 2
    )
    sizes = column(write, ["4", "3-5", "9"], noise=0, none_of_these=0)
    assert told(sizes, [("size", "not 4")]).posterior.tolist() == pytest.approx([0, 0.4, 0.6])
    assert told(sizes, [("size", "probably 9")]).posterior.min() > 0
    yes_no = column(write, ["yes", "no"])
    assert [told(yes_no, [("size", own)]).history[0][1] for own in ("probably", "probably not", "both")] == [
        "probably yes",
        "probably no",
        "yes&no",
    ]


def test_probably_counts_for_less_with_cases_too(write):
    path = write("label,hum,heat\n" + "a,loud,1\nb,soft,2\na,loud,2\nb,soft,1\n" * 10)
    problem = gbs.read_cases(path)
    sure, doubted = (told(problem, [("hum", answer)]).posterior for answer in ("not soft", "probably loud"))
    assert sure["a"] / sure["b"] > doubted["a"] / doubted["b"] > 1


AWNS = "n,awn,tip,length\np,no|yes,bent,long\nq,no,n/a,n/a\nr,yes,bent|flat,long\ns,no|yes,flat,short|long\n"
ON_AWN = {"tip": "awn=no", "length": "awn=no"}


def test_dependants_of_a_varying_character_equal_brute_force(write):
    """Each row is an even mixture of specimens. Any of their answers, in any order, give the share that agree."""
    problem = dependent(write, AWNS, ON_AWN, noise=0, none_of_these=0)
    awnless = [("no", "n/a", "n/a")]
    specimens = [
        [("yes", "bent", "long"), *awnless],
        awnless,
        [("yes", "bent", "long"), ("yes", "flat", "long")],
        [("yes", "flat", "short"), ("yes", "flat", "long"), *awnless * 2],
    ]
    for specimen, size in itertools.product({own for row in specimens for own in row}, (1, 2, 3)):
        for asked in itertools.permutations(range(3), size):
            shares = np.array(
                [np.mean([all(own[j] == specimen[j] for j in asked) for own in row]) for row in specimens]
            )
            search = told(problem, [(problem.queries[j], specimen[j]) for j in asked])
            np.testing.assert_allclose(search.posterior, shares / shares.sum(), atol=1e-12)


def test_inapplicable_is_no_conflict_where_the_controller_varies(write):
    search = told(dependent(write, AWNS, ON_AWN), [("tip", "n/a")])
    assert search.posterior["q"] == pytest.approx(2 * search.posterior["p"])
    assert search.explain("p")["verdict"].tolist() == ["match"]
    inside = told(dependent(write, AWNS, ON_AWN, none_of_these=0), [("tip", "n/a")])
    assert inside.belief.log_predictive(2, "n/a") > np.log(0.9)


def test_what_depends_on_an_inapplicable_question_is_closed_too(write):
    table = "n,leg,foot,claw\np,no,?,?\nq,yes,no,?\nr,yes,yes,long\ns,no|yes,no|yes,short\n"
    problem = dependent(write, table, {"foot": "leg=no", "claw": "foot=no"}, noise=0, none_of_these=0)
    assert chances(problem, "claw", "n/a") == pytest.approx([1, 1, 0, 0.75])
    assert told(problem, [("leg", "no")]).belief.closed == {0, 1, 2}
    assert told(problem, [("leg", "probably no")]).belief.closed == {0}


def keyed_out(tree, specimen):
    node = 0
    while "query" in tree.nodes[node]:
        answer = specimen[tree.nodes[node]["query"]]
        (node,) = (child for child, edge in tree[node].items() if answer in edge["answer"].split("|"))
    return tree.nodes[node]["hypotheses"]


def test_the_printed_key_finds_a_specimen_that_lacks_the_part(write):
    table = "n,tip,awn,hue\np,bent,no|yes,red\nq,n/a,no,tan\nr,flat,yes,red\ns,curly,yes,red\n"
    tree = gbs.algorithms.decision_tree(dependent(write, table, {"tip": "awn=no"}))
    assert tree.nodes[0]["query"] == "tip"
    assert keyed_out(tree, {"tip": "n/a", "awn": "no", "hue": "red"}) == ("p",)
    assert keyed_out(tree, {"tip": "bent", "awn": "yes", "hue": "red"}) == ("p",)


def test_the_printed_key_offers_no_inapplicable_where_the_part_is_known_to_be_there(write):
    table = "n,awn,tip\np,long|none,bent\nq,long|none,flat\nr,short,bent\ns,tiny,flat\n"
    tree = gbs.algorithms.decision_tree(dependent(write, table, {"tip": "awn=none"}))
    assert keyed_out(tree, {"awn": "long", "tip": "bent"}) == ("p",)
    assert keyed_out(tree, {"awn": "none"}) == ("p", "q")


def test_the_mean_depth_holds_once_states_are_pooled(write, monkeypatch):
    monkeypatch.setattr("bayes_gbs._jobs.identification.keys.likelihood.MOST_OUTCOMES", 4)
    path = write("n,kind,odd\n" + "".join(f"r{i},k{i},{i // 4 % 2}\n" for i in range(40)))
    assert gbs.algorithms.decision_tree(gbs.read_table(path)).graph == pytest.approx(
        {"worst_depth": 2, "mean_depth": 2}
    )


def test_narrowing_equals_a_search_that_began_so(write, tmp_path):
    path = write("n,a,b,kind\np,1,1,x\nq,1,0,x\nr,0,1,y\ns,0,0,z\n")
    search = told(gbs.read_table(path, ignore="kind"), [("a", 1)])
    before = search.posterior
    search.narrow(hypotheses=["p", "q", "r"], queries=["a"])
    search.narrow(prior={"p": 1, "q": 3, "r": 1, "s": 9})
    began = told(gbs.read_table(path, ignore="kind", prior=[1, 3, 1, 0]), [("a", 1)])
    np.testing.assert_allclose(search.posterior, began.posterior)
    assert search.ask() is None
    search.rule_out("q")
    np.testing.assert_allclose(search.posterior, began.posterior * [1, 0, 1, 1] / (1 - began.posterior["q"]))
    search.save(tmp_path / "state.json")
    again = gbs.load(tmp_path / "state.json", problem=gbs.read_table(path, ignore="kind"))
    assert again.posterior.equals(search.posterior)
    for _ in range(3):
        again.undo()
    assert again.posterior.equals(before) and again.ask() == "b"
    with pytest.raises(ValueError, match="no candidate"):
        again.rule_out(*"pqrs")
    grouped = gbs.Search(gbs.read_table(path, group="kind"))
    grouped.rule_out("x")
    assert grouped.posterior.gt(0).tolist() == [False, False, True, True]


@pytest.mark.parametrize("noise", [0, 0.05])
def test_what_is_settled_is_not_paid_for_again(write, noise):
    """A wrong answer may have misled about the form, so under noise each further answer costs about that much."""
    table = "n,awn,tip,length\np,no|yes,bent,long\nq,yes,bent,long\nr,no|yes,?,?\ns,no,n/a,n/a\nt,yes,flat,short\n"
    problem, close = dependent(write, table, ON_AWN, noise=noise), {"rel": 2.5 * noise or 1e-9}
    awnless = told(problem, [("awn", "no"), ("tip", "n/a"), ("length", "n/a")]).posterior
    assert awnless["p"] == pytest.approx(awnless["r"], **close)
    assert awnless["p"] == pytest.approx(awnless["s"] * 0.5 / (1 - noise), **close)
    once, twice = (
        told(problem, [("tip", "bent"), *more]).posterior for more in ([], [("length", "probably long")])
    )
    assert twice["q"] / twice["p"] == pytest.approx(once["q"] / once["p"], **close)


def test_ruling_out_a_label_favours_none_of_these_as_much_as_the_others(write, tmp_path):
    problem = gbs.read_cases(write("label,hum\n" + "a,loud\nb,soft\nc,none\n" * 10))
    search = told(problem, [("hum", "loud")])
    before, outside = search.posterior, search.result.none_of_these
    search.rule_out(search.result.best)
    assert search.result.none_of_these == pytest.approx(outside / (1 - before["a"]))
    search.save(tmp_path / "state.json")
    assert gbs.load(tmp_path / "state.json", problem=search.problem).posterior.equals(search.posterior)


@pytest.mark.parametrize("unit", ["m", "m high", "mm", "cm"])
def test_a_unit_that_ends_like_the_columns_own_is_still_converted(write, unit):
    metres = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1, "km": 1000}
    problem = column(write, ["1-2", "4.5-9"], questions=write(f"query,unit\nsize,{unit}\n", "q.csv"))
    for (own, size), space in itertools.product(metres.items(), ["", " "]):
        read = told(problem, [("size", f"5{space}{own}")]).history[0][1]
        assert read == pytest.approx(5 * size / metres[unit.split()[0]])
