"""The key that ``bayes-gbs tree`` prints."""

import json
import math

import networkx as nx
import numpy as np
import pytest

import bayes_gbs as gbs
from bayes_gbs.algorithms import _shortest, decision_tree
from bayes_gbs.algorithms._shortest import shortest_tree
from tests.core.test_rollout import least_cost, random_signs
from tests.helpers import ZOO
from tests.jobs import grasses


def table_of(answers, prior):
    header = ["n", "prior", *(f"q{query}" for query in range(len(answers)))]
    rows = ([f"r{i}", str(prior[i]), *(f"s{answer}" for answer in row)] for i, row in enumerate(answers.T))
    return "\n".join(map(",".join, [header, *rows]))


def endings(tree, truth_answers):
    node, asked = 0, []
    while tree[node]:
        asked.append(query := tree.nodes[node]["query"])
        (node,) = (child for child, edge in tree[node].items() if edge["answer"] == truth_answers[query])
    return tree.nodes[node]["hypotheses"], asked


@pytest.mark.parametrize("has_costs", [False, True])
def test_a_tiny_key_is_the_best_and_leads_every_row_home(has_costs, write):
    excess = []
    for seed in range(5):
        rng, (answers, prior) = np.random.default_rng(seed), random_signs(seed, 7, 5)
        answers[0] += answers[1] * (seed % 2)  # A question with three answers.
        cost = rng.permutation(5) + 1 if has_costs else np.ones(5)
        questions = write(
            "column,cost\n" + "".join(f"q{q},{c}\n" for q, c in enumerate(cost)), "questions.csv"
        )
        problem = gbs.read_table(write(table_of(answers, prior)), questions=questions)
        tree, spent = shortest_tree(problem), 0
        for row, column in enumerate(answers.T):
            names, asked = endings(tree, {f"q{q}": f"s{answer}" for q, answer in enumerate(column)})
            assert f"r{row}" in names and len(names) == (column == answers.T).all(axis=1).sum()
            spent += prior[row] * sum(cost[int(query[1:])] for query in asked)
        best = least_cost(answers, prior, cost)
        assert [spent, tree.graph["mean_cost" if has_costs else "mean_depth"]] == pytest.approx([best, best])
        assert 0 < tree.graph["entropy_floor"] <= least_cost(answers, prior, np.ones(5)) + 1e-9
        excess.append(decision_tree(problem).graph["mean_depth"] - tree.graph["mean_depth"])
    assert max(excess) > 0.05


def test_keys_with_groups_ranges_and_conditions_are_no_longer_and_part_the_same_rows(write):
    for problem in (
        gbs.read_table(write(ZOO), ignore=["kind"]),
        gbs.read_table(write(ZOO), group="kind"),
        grasses(),
    ):
        tree, even = shortest_tree(problem), decision_tree(problem)
        assert nx.is_arborescence(tree)
        assert tree.graph["entropy_floor"] <= tree.graph["mean_depth"] <= even.graph["mean_depth"]
        named = [
            {name for _, names in key.nodes("hypotheses", default=()) for name in names}
            for key in (tree, even)
        ]
        assert named[0] == named[1]


def test_the_floor_allows_for_questions_with_more_answers(write):
    """Twelve rows, by one question with three answers and two with two."""
    answers = np.indices((3, 2, 2)).reshape(3, -1)
    graph = shortest_tree(gbs.read_table(write(table_of(answers, np.ones(12))))).graph
    assert graph["entropy_floor"] == pytest.approx(3) == graph["mean_depth"]
    graph = shortest_tree(gbs.Problem(np.eye(5))).graph
    assert graph["entropy_floor"] == pytest.approx(math.log2(5))


def test_a_key_that_would_take_too_long_is_that_of_the_even_splits(monkeypatch):
    answers, prior = random_signs(0)
    problem = gbs.Problem(answers.T, prior=prior)
    even = decision_tree(problem).graph["mean_depth"]
    assert shortest_tree(problem).graph["mean_depth"] < even
    monkeypatch.setattr(_shortest, "_MOST_WORK", 300)
    assert shortest_tree(problem).graph["mean_depth"] == even


def test_the_command_says_how_far_the_key_is_from_the_floor(cli, write):
    path = write("n,a,b\np,y,y\nq,y,n\nr,n,y\n")
    assert (
        "1.67 on average, if no answer is wrong. That is 0.08 above the entropy floor of 1.58."
        in cli("tree", path)[2]
    )
    report = json.loads(cli("tree", path, "--json")[1])
    assert (report["entropy_floor"], report["mean_cost"]) == (pytest.approx(math.log2(3)), None)
    questions = write("column,cost\na,5\nb,1\n", "questions.csv")
    _, printed, said = cli("tree", path, "--questions", questions)
    assert printed.startswith("1) b") and "at a cost of 4.33" in said
