"""The likelihood of a table, and searches of it."""

import csv
import itertools

import numpy as np
import pytest
from scipy.stats import entropy

import bayes_gbs as gbs
from bayes_gbs import examples
from bayes_gbs._jobs.identification.keys import likelihood as cells
from tests.finite.test_search import told
from tests.helpers import ZOO, enumerated

STATES = "name,colour,flies\ncrow,black,yes\ncat,black|white,no\nswan,white,?\nbat,brown,yes\n"


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.0, 0.1, (0.02, 0.3)])
def test_update_equals_enumeration_of_the_model(write, noise):
    half = [0.5, 0.5, 0]
    fit = [[[1, 0, 0], [1, 0, 0]], [half, [0, 1, 0]], [[0, 1, 0], half], [[0, 0, 1], [1, 0, 0]]]
    miss = [[[0, 0.5, 0.5], [0, 1, 0]], [[0, 0, 1], [1, 0, 0]], [[0.5, 0, 0.5], half], [half, [0, 1, 0]]]
    options = {"prior": [1, 2, 3, 4], "noise": noise, "none_of_these": 0.1}
    negative = [[0.5, 0], [0.5, 1], [0.5, 0.5], [0.5, 0]]
    exact = enumerated(
        gbs.models.table_response, {"hypothesis": 5}, fit, miss, [0, 1], [1, 1], negative=negative, **options
    )
    search = told(gbs.read_table(write(STATES), **options), [("colour", "white"), ("flies", "no")])
    np.testing.assert_allclose([*search.posterior, search.result.none_of_these], exact, rtol=1e-10)


@pytest.mark.slow
def test_measurements_equal_the_model_with_their_densities_integrated(write):
    from scipy import integrate, stats

    spans, edges = [(9.5, 20.5), (29.5, 30.5)], [-np.inf, 21.5, 22.5, np.inf]

    def chances(density):
        breaks = sorted({*edges, *np.ravel(spans)})
        parts = {low: integrate.quad(density, low, high)[0] for low, high in itertools.pairwise(breaks)}
        return [
            [
                sum(mass for at, mass in parts.items() if low <= at < high)
                for low, high in itertools.pairwise(edges)
            ]
        ]

    def wrong(low, high, reach):
        return lambda x: (
            (not low < x < high) * stats.laplace.pdf(max(low - x, x - high), 0, reach) / 2
            + stats.cauchy.pdf(x, 20, 10.5) / 2
        )

    fit = [chances(stats.uniform(low, high - low).pdf) for low, high in spans]
    miss = [chances(wrong(*span, reach)) for span, reach in zip(spans, (11 / 4, 2.1), strict=True)]
    exact = enumerated(
        gbs.models.table_response, {"hypothesis": 3}, fit, miss, [0], [1], prior=[1, 1], noise=0.1
    )
    search = told(
        gbs.read_table(write("n,size\np,10..20\nq,30\n"), noise=0.1, none_of_these=0), [("size", 22)]
    )
    np.testing.assert_allclose(search.posterior, exact[:2], rtol=1e-7)


@pytest.mark.parametrize("noise", [0.0, 0.2])
def test_the_answers_to_every_query_have_total_probability_one(write, noise):
    problem = gbs.read_table(write(ZOO), noise=noise)
    likelihood = problem.likelihood
    for query in range(len(problem.queries)):
        by_answer = [
            problem.noise_rates.basis[0] @ likelihood.terms(query, answer)
            for answer in likelihood.answers(query)
        ]
        np.testing.assert_allclose(np.sum(by_answer, axis=0), 1)
        np.testing.assert_allclose(
            np.transpose(by_answer),
            np.tensordot(problem.noise_rates.basis[0], likelihood.table(query)[0], 1),
            atol=1e-12,
        )


def test_near_misses_unknown_and_inapplicable(write):
    problem = gbs.read_table(write(ZOO))
    search = told(problem, [("weight", "5,3")])
    posterior = search.posterior
    assert (
        posterior["cat"] > 3 * posterior["swan"]
        and posterior["bat"] > posterior["swan"]
        and posterior["ghost"] < posterior["cat"]
    )
    assert told(problem, [("weight", 1e30)]).posterior.sum() > 0.5
    exact = gbs.read_table(write(ZOO), noise=0)
    assert told(exact, [("weight", 4)]).posterior.gt(0).tolist() == [False, True, False, True, False]
    assert told(exact, [("flies", "not applicable")]).result.best == ("ghost",)


@pytest.mark.parametrize(
    ("query", "spellings"),
    [
        ("flies", ["yes", " Y ", "TRUE", True, 1, np.True_, "1", "+"]),
        ("flies", ["no", "n", False, -1, 0, 0.0]),
        (
            "Colour ",
            [
                "black|white",
                "[White, black]",
                ["white", "black"],
                {"black", "white"},
                "black, white",
                "black or white",
            ],
        ),
        ("weight", [4, 4.0, "4", " 4,0 ", np.float32(4)]),
        ("weight", ["3..5", "3-5", (3, 5), "[3, 5]"]),
        ("weight", ["3|5", "3 or 5", [3, 5], {3, 5}]),
        ("weight", [None, "?", float("nan")]),
    ],
)
def test_spellings_of_an_answer(write, query, spellings):
    problem = gbs.read_table(write(ZOO))
    assert len({told(problem, [(query, spelling)]).history for spelling in spellings}) == 1


@pytest.mark.parametrize(
    ("query", "answer", "message"),
    [
        ("colour", "red", "'black', 'white', 'brown'"),
        ("weight", "big", "a number"),
        ("weight", True, "a number"),
        ("size", 1, "not a query"),
    ],
)
def test_bad_answers_name_what_is_allowed(write, query, answer, message):
    with pytest.raises(ValueError, match=message):
        told(gbs.read_table(write(ZOO)), [(query, answer)])


def test_order_never_matters_and_an_answer_can_be_changed(write):
    problem, answers = gbs.read_table(write(ZOO)), [("colour", "white"), ("flies", "no"), ("weight", 10)]
    expected = told(problem, answers).posterior
    for order in itertools.permutations(answers):
        np.testing.assert_allclose(told(problem, order).posterior, expected, rtol=1e-12)
    changed = told(problem, [("flies", "yes"), *answers])
    np.testing.assert_allclose(changed.posterior, expected, rtol=1e-12)
    assert changed.result.n_queries == 3
    changed.undo(), changed.undo()
    assert changed.history == (("flies", "yes"), ("colour", "white"))
    assert told(gbs.read_table(write(ZOO), repeat=True), [("flies", "yes")] * 2).result.n_queries == 2


def test_explain(write):
    search = told(
        gbs.read_table(write(ZOO)), [("colour", "black"), ("flies", "yes"), ("weight", 4), ("kind", None)]
    )
    assert search.explain("cat")["verdict"].tolist() == ["match", "conflict", "match", "unknown"]
    assert search.explain("bat")["verdict"].tolist() == ["conflict", "match", "unknown", "unknown"]
    assert search.explain("ghost")["verdict"].tolist() == ["unknown", "conflict", "conflict", "unknown"]
    assert search.explain("cat")["probability"][:2].tolist() == pytest.approx([0.475, 0.025])


def test_useless_questions_are_not_asked_and_a_batch_holds_no_twins(write):
    path = write(
        "n,same,a,twin,opposite,b,void\np,1,1,1,0,1,?\nq,1,1,1,0,0,?\nr,1,0,0,1,1,?\ns,1,0,0,1,0,?\n"
    )
    search = gbs.Search(gbs.read_table(path, noise=0, none_of_these=0), confidence=None, seed=0)
    assert len(search.problem.queries) == 6 and search.run(lambda query: query != "opposite").n_queries == 2
    for seed in range(5):
        search = gbs.Search(gbs.read_table(path), seed=seed)
        batch = search.suggest(6)
        assert len(batch) == 2 and "b" in batch and batch[0] == search.ask()
    search = gbs.Search(gbs.read_table(path), confidence=None, seed=0)
    assert search.run(lambda query: query != "opposite").reason == "exhausted"
    assert sorted(dict(search.history)) == ["a", "b", "opposite", "twin"]


def test_groups_are_aimed_at_even_when_no_single_question_tells_of_them(write):
    path = write("n,a,b,c,g\np,1,1,1,x\nq,1,1,0,x\nr,0,1,1,x\ns,0,0,0,Y\nt,1,0,1,y\nu,0,0,0,y\n")
    search = gbs.Search(gbs.read_table(path, group="g", noise=0.01, none_of_these=0), seed=0)
    assert search.run(lambda query: "no") == gbs.Result(("Y",), pytest.approx(0.99), 1, "confident")
    assert search.marginal("group").to_dict() == pytest.approx({"x": 0.01, "Y": 0.99})
    parity = gbs.read_table(
        write("n,a,b,g\np,1,1,x\nq,0,0,x\nr,0,1,y\ns,1,0,y\n"), group="g", noise=0, none_of_these=0
    )
    assert gbs.Search(parity).run(lambda query: query == "a").best == ("y",)


def test_priors_from_a_column_a_file_or_a_mapping(write):
    path = write("n,a,Prior,count\np,1,75%,1\nq,0,25%,4\n")
    assert gbs.read_table(path).prior.tolist() == [0.75, 0.25] and gbs.read_table(path).queries == (
        "a",
        "count",
    )
    for prior in ("count", write("n,count\nQ,4\np,1\n", "counts.csv"), {"q": 4, "p": 1}):
        assert gbs.read_table(path, prior=prior).prior.tolist() == pytest.approx([0.2, 0.8])


def test_the_file_of_questions(write):
    table = write("n,1. wings,span,lab,secret\np,yes,long,1,a\nq,yes,short,2,b\nr,no,?,3,c\ns,no,n/a,4,d\n")
    questions = write(
        "query,wording,cost,false_positive,false_negative,do not ask,inapplicable_if,type,states\n"
        "1. wings,Has it wings?,,0.01,0.3,,,,\nspan,,2,,,,1=no,,long|short|medium\nlab,,50,,,,,UM,\nsecret,,,,,x,,,\n",
        "questions.csv",
    )
    problem = gbs.read_table(table, questions=questions, none_of_these=0)
    assert gbs.Search(gbs.read_table(table)).ask() in ("lab", "secret") and gbs.Search(problem).ask() in (
        "1. wings",
        "span",
    )
    search = told(problem, [("1. wings", "no")])
    assert search.posterior["p"] / search.posterior["r"] == pytest.approx(0.3 / 0.99)
    assert search.run(lambda query: "3").reason == "exhausted" and list(dict(search.history)) == [
        "1. wings",
        "lab",
    ]
    assert told(problem, [("span", "medium")]).explain("r")["verdict"].tolist() == ["conflict"]
    asked = gbs.simulate(problem, steps=4, trials=50, true_noise=0, truth="r", seed=0)["sample_stats"][
        "query"
    ].values[0]
    assert not (asked == 3).any() and (asked[:, -1] == -1).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("query,cost\nsize,1\n", "row 2, column 'query': 'size' is no column"),
        ("query,cost\nflies,0\n", "row 2, column 'cost'.*not 0"),
        ("query,noise\nflies,often\n", "not 'often'"),
        ("query,inapplicable_if\nweight,size=1\n", "query=answer"),
        ("query,inapplicable_if\nweight,colour=red\n", "row 2.*'red' is not one of"),
    ],
)
def test_bad_files_of_questions(write, content, message):
    with pytest.raises(ValueError, match=message):
        gbs.read_table(write(ZOO), questions=write(content, "questions.csv"))


@pytest.mark.parametrize("group", [None, "kind"])
def test_information_by_brute_force_and_column_by_column(write, monkeypatch, group):
    def state():
        return told(gbs.read_table(write(ZOO), group=group), [("colour", "black")]).state

    small = state()
    problem, weights = small.problem, small.mass[0]
    target = np.arange(6) if group is None else np.array([0, 1, 0, 1, 2, 3])
    target = np.pad(target, (0, 20), "edge")
    for query, found in enumerate(small.information):
        chances = np.tensordot(problem.noise_rates.basis[0], problem.likelihood.table(query)[0], 1)
        relatives = chances
        if (
            problem.queries[query] == "weight"
        ):  # As the rows are when wrong a third of the time, and else as usual.
            relatives = np.tensordot(
                [1, 0.05 + 0.95 / 3, 0.05 + 0.95 / 3], problem.likelihood.table(query)[0], 1
            )
        copies = [(1 - rate) * relatives[:-1] + rate * chances[-1] for rate in (0.05, 0.15, 0.3, 0.6)]
        chances = np.vstack([chances, *copies])
        joint = np.eye(target.max() + 1)[target].T @ (weights[:, None] * chances)
        assert found == pytest.approx(entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel()))
    monkeypatch.setattr(cells, "_WRITTEN_OUT_UP_TO", 0)
    large = state()
    assert isinstance(large.problem.masses, cells.ByColumn)
    np.testing.assert_allclose(large.information, small.information)
    np.testing.assert_allclose(large.scores.split.minority, small.scores.split.minority)


def test_a_yes_no_table_is_searched_like_its_signs(write):
    signs = gbs.families.thresholds(6).signs
    rows = ["n," + ",".join("abcdefg"), *(f"r{i}," + ",".join(map(str, row)) for i, row in enumerate(signs))]
    table = gbs.read_table(write("\n".join(rows)), noise=0.1, none_of_these=0, repeat=True)
    answers = [(3, 1), (2, -1), (3, 1), (2, -1)]
    states = (
        told(table, [("abcdefg"[q], a) for q, a in answers]).state,
        told(gbs.Problem(signs, noise=0.1), answers).state,
    )
    for rule in (gbs.policies.SGBS(), gbs.policies.ModifiedSGBS(), gbs.policies.Information()):
        np.testing.assert_allclose(*map(rule.law, states))


def test_none_of_these():
    problem = gbs.read_table(examples.MINERALS)
    search = gbs.Search(problem, seed=0)
    assert search.posterior.sum() == pytest.approx(0.95)
    absurd = [10, 19, "pearly", "blue", "red", "six", "yes", "yes", "yes", "yes", "yes", "yes"]
    result = search.run(dict(zip(problem.queries, absurd, strict=True)).get)
    assert (result.best, result.reason) == ((), "no_fit") and result.none_of_these >= 0.95


def test_answers_that_conflict_with_every_row_favour_none_of_these(write):
    birds = write(
        "n,length,mass,span,wings,colour\nwren,9..10,7..12,13..17,y,brown\ncrow,45..47,370..650,93..104,y,black\n"
    )
    far = [("length", 150), ("mass", 11_000), ("span", 230), ("wings", "no"), ("colour", "black")]
    assert told(gbs.read_table(birds), far).result.none_of_these > 0.8
    search = gbs.Search(gbs.read_table(birds), confidence=None, seed=0)
    search.run(gbs.oracles.noisy(search.problem, "crow", seed=0))
    assert len(search.history) == 4 and "wings" not in dict(search.history)


def test_many_values_in_a_column_are_told_apart(write, monkeypatch):
    path = write("n,mass,kind\n" + "".join(f"e{i},{1000 + i},g{i // 2}\n" for i in range(200)))
    exact = gbs.read_table(path, noise=0, none_of_these=0, ignore=["kind"])
    assert not gbs.simulate(exact, steps=1, trials=50, seed=0)["posterior"]["error"][..., 1].any()
    assert all(
        len(names) == 1 for _, names in gbs.algorithms.decision_tree(exact).nodes("hypotheses", default=[0])
    )
    monkeypatch.setattr(cells, "MOST_OUTCOMES", 4)
    coarse = gbs.read_table(path, noise=0, none_of_these=0)
    assert "too many values" in coarse.notes[-1]
    assert told(coarse, [("kind", "g10")], confidence=0.95).run(lambda query: 1021).best == ("e21",)


def test_a_column_of_one_state_separates_nothing(write):
    problem = gbs.read_table(write("n,a,b\np,yes,red\nq,yes,?\nr,no,red\n"), noise=0, none_of_these=0)
    assert told(problem, [("a", "yes")]).result.best == ("p", "q")


def test_a_group_is_explained_by_its_likeliest_member(write):
    search = told(gbs.read_table(write(ZOO), group="kind"), [("colour", "white"), ("weight", 10)])
    assert search.explain(search.result.best[0]).equals(search.explain("swan"))


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "ignore", "n_groups"), [("zoo", ["type"], 59), ("flex_coverage", [], 63)])
def test_every_row_ends_on_its_tied_group(shared, name, ignore, n_groups):
    path = shared / "data" / "tables" / f"{name}.csv"
    problem, rows, found = gbs.read_table(path, ignore=ignore), rows_of(path), set()
    for row in rows:
        twins = tuple(
            h
            for h, other in zip(problem.hypotheses, rows, strict=True)
            if all(other[q] == row[q] for q in problem.queries)
        )
        assert gbs.Search(problem, seed=0).run(row.get).best == twins
        found.add(twins)
    assert len(found) == n_groups


@pytest.mark.parametrize(
    "name", ["ant_genera", "grass_genera", "mushroom_species", "disease_symptom", "wiser"]
)
def test_real_tables_find_a_row_from_its_own_cells(shared, name):
    tables = shared / "data" / "tables"
    options = {"questions": tables / f"{name}_questions.csv"} if "genera" in name else {}
    options |= {"prior": tables / "disease_counts.csv", "noise": (0.02, 0.2)} if "disease" in name else {}
    problem = gbs.read_table(tables / f"{name}.csv", **options)
    rows = list(zip(problem.hypotheses, rows_of(tables / f"{name}.csv"), strict=True))[:25]
    assert np.mean([name in gbs.Search(problem, seed=0).run(row.get).best for name, row in rows]) >= 0.9
