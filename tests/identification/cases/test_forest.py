"""The forest: its fast path against its program and its replay, and its claims on cases that it has not seen."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.naive_bayes import BernoulliNB

import bayes_gbs as gbs
from bayes_gbs._jobs.identification.cases.replay import Replayer, Rule
from bayes_gbs._math.blending import INDEPENDENT, PLAIN
from tests.finite.test_search import told
from tests.helpers import enumerated
from tests.identification.cases.tables import CASES, echoing, faults, searched

QUESTIONS = "question,cost,inapplicable_if\nlight,3,\nhums,0.2,\nheat,1,hums=yes\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    faults().to_csv(path := tmp_path_factory.mktemp("cases") / "faults.csv", index=False)
    return path


@pytest.fixture(scope="module")
def problem(path):
    return gbs.read_cases(path)


def padded(own):
    """The arrays of `case_forest`, from a problem's likelihood."""
    forest, sizes = own.forest, own.cases.answers.sizes
    rows = np.zeros((len(forest.counts) + 1, len(sizes), sizes.max()))
    for query, size in enumerate(sizes):
        rows[:, query, :size] = own.block(query)
    used = np.arange(forest.sizes.max()) < forest.sizes[..., None]
    chances, counts = np.zeros(used.shape + rows.shape[1:]), np.zeros(used.shape)
    chances[used], counts[used] = rows[:-1], forest.counts
    return chances, counts, rows[-1]


@pytest.mark.parametrize(
    ("answers", "prior"),
    [([("hums", "no")], None), ([("heat", 52.0), ("light", "red"), ("hums", "no")], [5, 1, 2])],
)
@pytest.mark.slow
def test_the_search_is_the_program_as_shipped(problem, answers, prior):
    own = problem.likelihood
    assert not np.allclose(own.blend.powers, PLAIN) and not np.allclose(own.blend.novelty, INDEPENDENT)
    chances, counts, overall = padded(own)
    queries = [problem.queries.index(query) for query, _ in answers]
    places = [own.place(query, answer) for query, (_, answer) in zip(queries, answers, strict=True)]
    fitted = {"powers": own.blend.powers, "novelty": own.blend.novelty, "none_of_these": 0.05, "prior": prior}
    sizes = {"hypothesis": 4, "leaf": counts[0].size}
    exact = enumerated(gbs.models.case_forest, sizes, chances, counts, overall, queries, places, **fitted)
    search = told(problem.replace(prior=prior), answers)
    np.testing.assert_allclose([*search.posterior, search.result.none_of_these], exact.sum(axis=1), rtol=1e-6)
    leaves = exact[:-1].reshape(counts.shape)[counts > 0]
    np.testing.assert_allclose(search.belief.mass[0, :-1], leaves, rtol=1e-5, atol=1e-12)


@pytest.mark.slow
def test_information_is_that_of_the_trees_average_by_brute_force(path):
    search = told(gbs.read_cases(path, none_of_these=0), [("hums", "no")])
    own, weights = search.problem.likelihood, search.belief.average
    for query in 0, 2:
        joint = np.array([(weights * (own.forest.label == label)) @ own.block(query) for label in range(3)])
        exact = entropy(joint.sum(axis=0)) + entropy(joint.sum(axis=1)) - entropy(joint.ravel())
        assert search.belief.information[query] == pytest.approx(exact, abs=1e-5)


@settings(max_examples=20)
@given(st.permutations([("light", "red|amber"), ("hums", None), ("heat", "48..55")]))
def test_the_order_of_answers_does_not_matter(problem, answers):
    np.testing.assert_allclose(told(problem, answers).posterior, told(problem, sorted(answers)).posterior)


@pytest.mark.slow
@pytest.mark.parametrize("described", [False, True])
def test_the_batched_replay_is_the_search(path, write, described):
    problem = gbs.read_cases(path, questions=write(QUESTIONS) if described else None)
    own, frame = problem.likelihood, faults()
    rule = Rule(own.blend, 0.95, 0.05)
    ends = rule.endings(Replayer(own.forest, own).searches(own.cases.only(np.arange(30)), rule))
    for row, posterior, n_queries in zip(ends.case, rule.posterior(ends), ends.n_queries, strict=True):
        search = gbs.Search(problem, seed=0)
        assert search.run(frame.iloc[row].get).n_queries == n_queries
        np.testing.assert_allclose(search.posterior, posterior[:-1], atol=1e-4)


@pytest.mark.slow
def test_replayed_subsets_end_on_all_the_answers_even_those_of_several_outcomes(write):
    frame = faults()
    frame.loc[:9, "light"], frame.loc[5:14, "heat"] = "red|amber", "45..58"
    problem = gbs.read_cases(write(frame.to_csv(index=False)))
    own = problem.likelihood
    steps = Replayer(own.forest, own).subsets(own.cases.only(np.arange(20)), np.random.default_rng(0))
    assert (np.bincount(steps.case) == 3).all() and (steps.n_queries <= np.tile([1, 2, 3], 20)).all()
    for row, posterior in enumerate(Rule(own.blend, 1, 0.05).posterior(steps)[2::3]):
        search = told(problem, list(frame.iloc[row, 1:].items()))
        np.testing.assert_allclose(search.posterior, posterior[:-1], atol=1e-4)


def test_costs_conditions_and_explain(path, write, problem):
    search = gbs.Search(gbs.read_cases(path, questions=write(QUESTIONS)))
    assert search.ask() == "hums" != gbs.Search(problem).ask()
    search.tell("hums", "yes")
    assert search.belief.open.tolist() == [True, False, False]
    verdicts = told(problem, [("heat", 70), ("hums", None)])
    assert verdicts.explain("power")["verdict"].tolist() == ["match", "unknown"]
    assert verdicts.explain("fan")["verdict"].tolist() == ["conflict", "unknown"]


@pytest.mark.slow
def test_a_simulations_ratio_is_the_expected_change_of_the_odds(problem):
    search, own = told(problem, [("hums", "no")]), problem.likelihood

    def odds(state):
        return 1 / state.posterior[1] - 1

    exact = [odds(search.belief.update(0, answer)) / odds(search.belief) for answer in own.answers(0)]
    ratios = [search.belief.expected_ratio(0, 1, certain) for certain in np.eye(len(exact))]
    np.testing.assert_allclose(ratios, exact, rtol=1e-5)
    run = gbs.simulate(problem, steps=1, trials=300, seed=0)
    changes = np.exp(run["posterior"]["log_C"].diff("step").values.ravel())
    ratio = float(gbs.diagnostics.supermartingale(run)["mean_ratio"][-1])
    assert ratio == pytest.approx(changes.mean(), abs=4 * changes.std() / 300**0.5)


@pytest.mark.slow
def test_an_answer_unlike_all_cases_favours_no_label_but_none_of_these(problem):
    for answer in ("heat", 1e6), ("light", "blue"), ("light", 7):
        search = told(problem, [answer])
        np.testing.assert_allclose(search.posterior / search.posterior.sum(), problem.prior)
        odds = 0.05 / 0.95 * (1 / 92 + 0.1) * 92
        assert search.result.none_of_these == pytest.approx(odds / (1 + odds))
    assert gbs.simulate(problem, steps=2, trials=10, seed=0)["posterior"]["error"].shape == (1, 10, 3)


@pytest.mark.slow
def test_answers_that_tell_only_together(write):
    frame = pd.DataFrame(list(itertools.product([0, 1], repeat=4)) * 12, columns=list("abcd"))
    frame.insert(0, "label", frame["a"] ^ frame["b"])
    problem = gbs.read_cases(write(frame.to_csv(index=False)), none_of_these=0)
    right, claimed, _ = searched(problem, frame[:16])
    assert right == 1 and claimed > 0.95
    assert {"a", "b"} <= {query for _, query in gbs.algorithms.decision_tree(problem).nodes(data="query")}


@pytest.mark.slow
def test_correlated_questions_do_not_make_it_too_sure(write):
    train, test = echoing(600, 1), echoing(400, 2)
    forest = gbs.read_cases(write(train.to_csv(index=False)), none_of_these=0)
    naive = BernoulliNB().fit(train.iloc[:, 1:].values, train["label"])
    # Whatever the other five say, the sign is right three times in four.
    assert naive.predict_proba([[1] * 6])[0, 1] > 0.99
    search = told(forest, [(query, 1) for query in forest.queries])
    assert search.posterior["1"] == pytest.approx(0.75, abs=0.06)
    right, claimed, _ = searched(forest, test)
    assert abs(claimed - right) < 0.06


@pytest.mark.slow
def test_overclaim_buys_shorter_searches_with_higher_claims(write):
    frame = faults(450)
    path = write(frame[:300].to_csv(index=False))
    true, bold = (
        searched(gbs.read_cases(path, none_of_these=0, overclaim=own), frame[300:]) for own in (0, 0.1)
    )
    assert true[1] + 0.02 < bold[1] <= true[1] + 0.1 and bold[2] <= true[2]


def test_notes_call_the_probabilities_rough_only_for_few_cases(problem, write):
    assert "probabilities are rough" in problem.notes[-1]
    assert "rough" not in " ".join(gbs.read_cases(write(echoing(600, 1).to_csv(index=False))).notes)


@pytest.mark.parametrize(
    "text", [CASES, "n,a\np,1\np,0\n", "n,a\np,1\np,1\nq,0\nr,?\n", "n,a\np,1\nq,1\np,1\n"]
)
def test_the_smallest_files(write, text):
    problem = gbs.read_cases(write(text))
    result = gbs.Search(problem).run(lambda query: 1)
    assert 0 < result.probability < 1 and "rough" in problem.notes[-1]
    assert gbs.algorithms.decision_tree(problem).graph["worst_depth"] <= 2


def test_a_tiny_file_can_be_held_out(write):
    assert len(gbs.diagnostics.held_out(write("n,a\nx,1\nx,1\ny,0\ny,0\nz,1\n"))) == 5


def test_one_truth_has_no_entropy(problem):
    assert gbs.simulate(problem, steps=1, trials=2, truth="fan")["constant_data"]["entropy_bits"] == 0


def test_a_printed_key_sends_every_answer_one_way(problem):
    tree, frame = gbs.algorithms.decision_tree(problem), faults(300, 1).replace("?", np.nan).dropna()
    assert nx.is_arborescence(tree)
    assert all(tree.nodes[step]["query"] != tree.nodes[then].get("query") for step, then in tree.edges)

    def takes(text, answer):
        low, high = text.partition("over ")[2].partition(" ")[0], text.partition(" or less")[0].split()[-1]
        if "over" in text or "less" in text:
            return float(low or "-inf") < float(answer) <= float(high if "less" in text else "inf")
        return answer in text.split("|")

    right = []
    for _, case in frame.iterrows():
        node = 0
        while query := tree.nodes[node].get("query"):
            (node,) = [own for own, edge in tree[node].items() if takes(edge["answer"], case[query])]
        right.append(tree.nodes[node]["hypotheses"] == (case["fault"],))
    assert np.mean(right) > 0.75
