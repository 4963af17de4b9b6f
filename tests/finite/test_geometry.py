"""Cells, neighbors, coherence, the families and the certificate."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import bayes_gbs as gbs
from bayes_gbs import bounds, families
from bayes_gbs.algorithms import decision_tree
from tests.helpers import distance, sign_matrices


def columns(signs):
    return {tuple(column) for column in np.transpose(signs)}


def built(case):
    given_ = case["input"]
    return {
        "thresholds": lambda: families.thresholds(given_["N"]),
        "intervals": lambda: families.intervals(given_["intervals"]),
        "halfspaces": lambda: families.halfspaces(given_["a"], given_["b"], cube=given_["domain"] != "R^d"),
        "dyadic": lambda: families.dyadic(given_["N"]),
        "matrix": lambda: gbs.Problem(case["matrix"]),
    }[given_["family"]]()


def test_geometry_reference_cases(reference):
    for case in reference("geometry"):
        for problem in (built(case), gbs.Problem(case["matrix"])):
            found, expected = gbs.certify(problem), case["expected"]
            assert columns(problem.signs) == columns(case["matrix"])
            assert (found.n_hypotheses, found.n_cells, found.k) == (
                expected["n_hypotheses"],
                expected["n_cells"],
                expected["smallest_k"],
            )
            assert found.coherence == pytest.approx(expected["coherence"]["value"], abs=1e-9)
            assert gbs.neighbor_graph(problem).number_of_edges() == expected["n_edges"]
            assert found.theorem1_depth == expected["theorem1_bound"]
            assert found.gbs_depth == min(expected["theorem1_bound"], expected["n_hypotheses"] - 1)
            assert (
                expected["gbs_depth_best_ties"]
                <= decision_tree(problem).graph["worst_depth"]
                <= expected["gbs_depth_worst_ties"]
            )


def test_bounds_reference_cases(reference):
    for case in reference("bounds"):
        n, budget, depth, repeats, lies, delta = (
            case["input"][name] for name in ("N", "n", "n0", "R", "lies", "delta")
        )
        alpha, expected = 0.1, dict(case["expected"])
        beta = bounds.best_noise(alpha)
        found = gbs.certify(families.thresholds(n, noise=beta), true_noise=alpha, delta=delta)
        rate, potential = found.decay_rate, math.sqrt(n * (n - 1) / 2)
        computed = {
            "best_beta": found.best_noise,
            "epsilon": bounds.epsilon(alpha, beta),
            "lambda": rate,
            "theorem4_C0_form": bounds.modified_sgbs_error(n - 1, rate, budget),
            "theorem4_printed_power": bounds.modified_sgbs_error(n, rate, budget),
            "theorem4_queries": found.modified_sgbs_queries,
            "plain_sgbs_bound": bounds.sgbs_error(potential, 0.5, alpha, beta, budget),
            "theorem2_binomial": bounds.ngbs_error(depth, repeats, alpha),
            "smallest_odd_R_binomial": bounds.ngbs_repeats(depth, alpha, delta),
            "theorem5_excess": bounds.agnostic_excess(budget),
            "theorem5_error": bounds.agnostic_error(n, rate, alpha, budget),
            "lies_queries": bounds.lies_queries(depth, lies),
            "lies_lower_bound": bounds.lies_floor(n, lies),
            "adaptive_repeats_by_dissenting_answers_0_to_3_first_decision": [
                next(t for t in range(2 * no + 1, 99) if bounds.adaptive_decided(t - no, no, delta / 2))
                for no in range(4)
            ],
        }
        for name, value in computed.items():
            assert value == pytest.approx(expected.pop(name), rel=1e-9), name
        assert potential * (1 - found.sgbs_rate) ** budget == pytest.approx(computed["plain_sgbs_bound"])
        # What is left are the paper's printed forms, each looser than the one implemented.
        assert computed["theorem4_printed_power"] < expected.pop("theorem4_printed_exp")
        assert (
            computed["theorem2_binomial"]
            < expected.pop("theorem2_hoeffding")
            < expected.pop("theorem2_printed")
        )
        assert computed["theorem5_excess"] < expected.pop("theorem5_excess_printed") and not expected


@given(sign_matrices(), st.integers(1, 3))
def test_neighbors_and_smallest_k_against_the_definition(signs, k):
    signs = np.vstack([signs, -signs[:1], signs[:1]])
    problem, pairs = gbs.Problem(signs), list(itertools.combinations(range(signs.shape[1]), 2))
    assert set(gbs.neighbor_graph(problem, k).edges) == {
        pair for pair in pairs if distance(signs, *pair) <= k
    }
    assert gbs.certify(problem).k == next(
        j for j in range(1, 9) if nx.is_connected(gbs.neighbor_graph(problem, j))
    )


@given(sign_matrices())
def test_coherence_is_attained_and_equals_its_dual(signs):
    found = gbs.certify(gbs.Problem(signs))
    law = np.array([found.distribution.get(query, 0) for query in range(signs.shape[1])])
    assert law.sum() == pytest.approx(1) and np.abs(signs @ law).max() == pytest.approx(
        found.coherence, abs=1e-9
    )
    both = np.vstack([signs, -signs])  # The largest t that some mixture of ±h exceeds on every cell.
    rows = np.hstack([-both.T, np.ones((signs.shape[1], 1))])
    dual = linprog([0] * len(both) + [-1], rows, np.zeros(len(rows)), [[1] * len(both) + [0]], [1])
    assert -dual.fun == pytest.approx(found.coherence, abs=1e-8)


@given(sign_matrices(), st.integers(0, 99))
def test_lemma_1_lemma_3_and_theorem_1(signs, seed):
    problem, n = gbs.Problem(signs), len(signs)
    found = gbs.certify(problem)
    c, k = found.coherence + 1e-9, found.k
    vote = np.random.default_rng(seed).dirichlet(np.full(n, 0.3)) @ signs
    bipolar = any(vote[i] * vote[j] < 0 for i, j in gbs.neighbor_graph(problem, k).edges)
    assert np.abs(vote).min() <= c or bipolar
    if found.theorem1_depth is None:
        assert (np.abs(signs.sum(axis=1)) == signs.shape[1]).any()
        return

    def worst_depth(rows):
        """Under the worst of all tie-breaks."""
        if len(rows) == 1:
            return 0
        balance = np.abs(signs[rows].sum(axis=0))
        return 1 + max(
            worst_depth(rows[signs[rows, q] == s])
            for q in np.flatnonzero(balance == balance.min())
            for s in (1, -1)
        )

    for size in range(2, n + 1):
        for rows in itertools.combinations(range(n), size):
            for level in (c, (1 + c) / 2):
                assert np.abs(signs[list(rows)].sum(axis=0)).min() <= level * size or level * size < k
    assert (
        math.log2(n)
        <= decision_tree(problem).graph["worst_depth"]
        <= worst_depth(np.arange(n))
        <= found.gbs_depth
    )


def test_nodes_are_named_by_the_first_query_of_each_cell():
    graph = gbs.neighbor_graph(gbs.Problem([[1, 1, -1, -1], [1, 1, 1, 1]]))
    assert list(graph.nodes) == [0, 2] and list(graph.edges) == [(0, 2)]


@pytest.mark.parametrize("n", [1, 2, 7])
def test_thresholds_act_as_their_matrix_does(n):
    prior = np.random.default_rng(n).dirichlet(np.full(n, 0.3))
    ordered = families.thresholds(n, noise=0.2, prior=prior)
    dense = gbs.Problem(ordered.signs, noise=0.2, prior=prior)
    assert nx.utils.graphs_equal(gbs.neighbor_graph(ordered), gbs.neighbor_graph(dense))
    assert gbs.certify(ordered, true_noise=0.1) == gbs.certify(dense, true_noise=0.1)
    assert (ordered.signs == np.sign(ordered.points - np.arange(1, n + 1)[:, None] / (n + 1))).all()
    rng = np.random.default_rng(0)
    searches = [gbs.Search(problem, confidence=None, seed=0) for problem in (ordered, dense)]
    for step in range(40 if n > 1 else 0):
        for rule in (
            gbs.policies.ModifiedSGBS(),
            gbs.policies.ModifiedSGBS(0),
            gbs.policies.ModifiedSGBS(strict=True),
            gbs.policies.SGBS(),
        ):
            np.testing.assert_allclose(*(rule.law(search.state) for search in searches))
        query, answer = searches[0].ask() or 1, None if step == 30 and n > 2 else rng.random() < 0.5
        for search in searches:
            search.tell(query, answer)
        np.testing.assert_allclose(*(search.posterior for search in searches))
        assert searches[0].result.reason == searches[1].result.reason


def cells_by_linear_programs(a, b, cube):
    found = set()
    for signs in itertools.product([1, -1], repeat=len(a)):
        rows = np.column_stack([-np.array(signs)[:, None] * a, np.ones(len(a))])
        box = [(-1, 1) if cube else (None, None)] * a.shape[1]
        if -linprog([0] * a.shape[1] + [-1], rows, signs * b, bounds=[*box, (None, 1)]).fun > 1e-7:
            found.add(signs)
    return found


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 5), st.booleans())
def test_degenerate_halfspaces_against_one_linear_program_per_pattern(seed, dimension, n, cube):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(-1, 2, (n, dimension)) * 0.3, rng.integers(-2, 3, n) * 0.1
    a[~a.any(axis=1), 0] = 0.3
    problem = families.halfspaces(a, b, cube=cube)
    assert columns(problem.signs) == cells_by_linear_programs(a, b, cube)
    assert (np.sign(a @ problem.points.T + b[:, None]) == problem.signs).all()
    assert not cube or np.abs(problem.points).max() < 1


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_halfspace_counts(scale):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(60, 2))
    for normals, offsets, count in [
        (a, -a @ [0.1, 0.3], 120),
        ([[1, 0], [0, 1], [1, 1]], [-0.1, -0.2, -0.3], 6),
        (a, rng.normal(size=60), 1831),
        (rng.normal(size=(20, 3)), rng.normal(size=20), 1351),
        (rng.normal(size=(9, 4)), np.zeros(9), 2 * sum(math.comb(8, j) for j in range(4))),
        (rng.normal(size=(5, 50)), rng.normal(size=5), 32),
        ([[1, 1], [2, 2], [-1, -1], [3, 3]], [1, 2, -1, 0], 3),
    ]:
        found = gbs.certify(families.halfspaces(normals, scale * np.array(offsets)))
        assert (found.n_cells, found.coherence, found.k) == (count, 0, 1)


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_boxes_against_a_full_grid(seed, dimension):
    rng = np.random.default_rng(seed)
    limits = np.sort(rng.permuted(np.tile(np.arange(6), (4, dimension, 1)), axis=2)[..., :2]) / 5

    def signs(points):
        return np.array(
            [
                [1 if all(lo <= x < hi for x, (lo, hi) in zip(p, box, strict=True)) else -1 for p in points]
                for box in limits
            ]
        )

    problem = families.boxes(limits)
    assert columns(problem.signs) == columns(
        signs(list(itertools.product(np.arange(0.1, 1, 0.2), repeat=dimension)))
    )
    assert (signs(problem.points) == problem.signs).all() and len(problem.queries) == len(
        columns(problem.signs)
    )


def test_a_few_halfspaces_in_a_cube_of_many_dimensions():
    a, b = (
        np.vstack([np.ones(12), np.ones(12), np.eye(12)[:2], -np.ones(12)]),
        np.array([-11.5, 3, 0, 0.5, 20]),
    )
    problem = families.halfspaces(a, b, cube=True)
    assert columns(problem.signs) == cells_by_linear_programs(a, b, True) and np.abs(problem.points).max() < 1


def test_pool_takes_functions_and_estimators():
    from sklearn.tree import DecisionTreeClassifier

    points = np.arange(4.0)[:, None]
    fitted = DecisionTreeClassifier().fit(points, [0, 0, 1, 1])
    problem = families.pool(points, [fitted, lambda x: x[:, 0] > 1.5, lambda x: np.sign(x[:, 0] - 0.5)])
    assert gbs.Search(problem).run(lambda query: problem.points[query, 0] > 1.5).best == (0, 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: families.halfspaces(np.random.default_rng(0).normal(size=(200, 6)), 1), "families.pool"),
        (lambda: families.halfspaces([[0, 0]], [1]), "row 0 of a is zero"),
        (lambda: families.halfspaces([[1, 0]], [1, 2]), "2 offsets for 1"),
        (lambda: families.intervals([(0, 0.5), (0.6, 0.2)]), r"pairs\[1\]"),
        (lambda: families.boxes([[(0, 1)], [(0, 1), (0, 1)]]), "same axes"),
        (lambda: families.dyadic(6), "power of two"),
        (lambda: families.dyadic(2**20), "limit"),
        (lambda: families.thresholds(10**9), "10,000,000"),
        (lambda: families.pool([1, 2], [lambda x: [3, 4]]), "classifier 0"),
        (lambda: gbs.neighbor_graph(families.thresholds(10**6), k=2), "limit"),
    ],
)
def test_bad_families(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(
    ("problem", "true_noise", "name", "why"),
    [
        (families.thresholds(4, noise=0.1), None, "decay_rate", "not above the true noise"),
        (families.thresholds(4, noise=0.1), 0.2, "sgbs_queries", "not above the true noise"),
        (families.dyadic(8, noise=0.2), 0.1, "modified_sgbs_queries", "not 1-neighborly"),
        (gbs.Problem([[1, 1], [1, -1]], noise=0.2), 0.1, "theorem1_depth", "c. = 1"),
        (families.thresholds(2, noise=0.2, prior=[1, 0]), 0.1, "modified_sgbs_queries", "rules out"),
        (families.thresholds(2, noise=(0.1, 0.2)), None, "capacity_floor", "not one known number"),
    ],
)
def test_a_void_bound_has_a_reason_and_no_number(problem, true_noise, name, why):
    import re

    found = gbs.certify(problem, true_noise=true_noise)
    assert getattr(found, name) is None and re.search(why, found.void[name])
    assert all(getattr(found, void) is None for void in found.void) and "void" in found._repr_html_()


def test_bounds_follow_the_prior():
    found = gbs.certify(
        families.thresholds(3, noise=0.25, prior=[0.5, 0.49, 0.01]), true_noise=0.1, delta=0.01
    )
    assert found.modified_sgbs_queries == math.ceil(math.log(100 / 0.01) / 0.1)
    assert found.entropy_floor == pytest.approx(1.0707, abs=1e-4)
    assert found.capacity_floor == pytest.approx((1.0707 - 0.0808 - 0.01) / 0.5310, abs=1e-3)
    assert bounds.error_floor(6, 64, 0) == pytest.approx(63 / 64) and bounds.error_floor(6, 64, 6) == 0
    assert bounds.error_floor(1, 2, bounds.capacity(0.1)) == pytest.approx(0.1)
