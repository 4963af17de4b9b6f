"""The paper's algorithms, and its theorems in simulation at sizes where their bounds are below 1."""

import itertools

import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given, settings
from scipy import stats

import bayes_gbs as gbs
from bayes_gbs import bounds, families, oracles
from bayes_gbs.algorithms import (
    GBS,
    NGBS,
    AdaptiveRepetition,
    Agnostic,
    ContinuousClass,
    LieTolerant,
    VolumeSplitting,
    decision_tree,
)
from tests.helpers import ZOO, sign_matrices


@given(sign_matrices(8, 8))
def test_gbs_follows_its_tree(signs):
    problem = gbs.Problem(signs, prior=np.arange(1, len(signs) + 1))
    tree, depths = decision_tree(problem), []
    for truth in problem.hypotheses:
        search, node = GBS(problem), 0
        result = search.run(oracles.noisy(problem, truth))
        for query, answer in search.history:
            assert tree.nodes[node]["query"] == query
            node = next(child for child, edge in tree[node].items() if edge["answer"] == answer)
        assert result.best == tree.nodes[node]["hypotheses"] == (truth,) and result.reason == "confident"
        depths.append(result.n_queries)
    assert tree.graph == {"worst_depth": max(depths), "mean_depth": pytest.approx(problem.prior @ depths)}


def test_gbs_with_equal_rows_skips_and_contradictions():
    problem = gbs.Problem([[1, 1], [1, 1], [1, -1], [-1, -1]])
    assert GBS(problem).run(lambda query: 1).best == (0, 1)
    assert GBS(problem).run(lambda query: None).reason == "exhausted"
    search = GBS(problem)
    search.tell(0, -1), search.tell(1, 1)
    assert (search.result.best, search.result.reason) == ((), "no_fit")


def test_a_key_leads_every_row_of_a_table_home(write):
    problem = gbs.read_table(write(ZOO), ignore=["kind"])
    tree = decision_tree(problem)
    assert {name for node in tree if not tree[node] for name in tree.nodes[node]["hypotheses"]} == set(
        problem.hypotheses
    )
    grouped = decision_tree(gbs.read_table(write("n,a,b,g\np,1,1,x\nq,1,0,x\nr,0,1,y\ns,0,0,y\n"), group="g"))
    assert grouped.graph["worst_depth"] == 1 and grouped.nodes[0]["query"] == "a"
    assert GBS(gbs.read_table(write("n,a,b\np,y,y\nq,y,n\nr,n,y\n"))).run(
        {"a": "yes", "b": "no"}.get
    ).best == ("q",)


def test_theorem_2():
    problem = families.thresholds(16, noise=0.2)
    repeats = NGBS(problem, delta=0.15).repeats
    tail = 4 * stats.binom.sf(np.array([repeats, repeats - 2]) // 2, [repeats, repeats - 2], 0.2)
    assert (
        repeats % 2
        and tail[0] <= 0.15 < tail[1]
        and bounds.ngbs_error(4, repeats, 0.2) == pytest.approx(tail[0])
    )
    run = gbs.simulate(
        problem, steps=4 * repeats, trials=5, seed=0, algorithm=lambda p, seed: NGBS(p, repeats=repeats)
    )
    # It errs just when lies carry one of its four votes, which is the event that the theorem bounds.
    minorities = [vote * repeats + place for vote in range(4) for place in range(repeats // 2)]
    for carried in (None, *range(4)):
        lies = minorities + ([] if carried is None else [carried * repeats + repeats // 2])
        result = NGBS(problem, repeats=repeats).run(oracles.liar(problem, 11, lies))
        assert (result.best == (11,)) == (carried is None)
    assert (run["sample_stats"]["query"][..., 1:] >= 0).all()
    with pytest.raises(ValueError, match="odd"):
        NGBS(problem, repeats=4)


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["modified_sgbs", "sgbs"])
def test_theorem_4_corollary_1_and_the_plain_bound(policy):
    rng = np.random.default_rng(0)
    problem = families.halfspaces(rng.normal(size=(8, 2)), rng.normal(size=8), noise=0.25)
    found = gbs.certify(problem, true_noise=0.1)
    assert found.decay_rate == pytest.approx(bounds.epsilon(0.1, 0.25) / 4)
    run = gbs.simulate(problem, steps=50, trials=3000, true_noise=0.1, policy=policy, seed=0)
    error = run["posterior"]["error"].mean(("chain", "draw")).values
    for n in (25, 35, 50):
        bound = (
            bounds.sgbs_error(28**0.5, 0.5, 0.1, 0.25, n)
            if policy == "sgbs"
            else bounds.modified_sgbs_error(7, 0.1, n)
        )
        assert error[n] <= bound < 1
    stops = gbs.diagnostics.stops(run, 0.99)
    assert float((stops["confident"] & ~stops["right"]).mean()) <= bounds.stopping_error(7, 0.99) < 1


@pytest.mark.slow
def test_theorem_5_and_lemma_4():
    problem, budget = families.thresholds(4, noise=0.25), 120
    wrong = [
        Agnostic(problem, budget=budget, seed=seed)
        .run(oracles.noisy(problem, seed % 4, noise=0.1, seed=seed))
        .best
        != (seed % 4,)
        for seed in range(40)
    ]
    assert np.mean(wrong) <= bounds.agnostic_error(4, 0.1, 0.1, budget) < 1

    # A truth outside the class, which leads the active search to threshold 3 although 7 has the least risk.
    problem, labels = families.thresholds(8, noise=0.1), np.array([-1, -1, -1, -1, 1, -1, -1, -1, 1])
    weights = np.array([1, 1, 1, 1, 1, 6, 6, 6, 1]) / 24
    risk = 0.1 + 0.8 * (problem.signs != labels) @ weights
    risks = []
    for seed in range(60):
        search = Agnostic(problem, budget=45, distribution=weights, seed=seed)
        best = search.run(oracles.outsider(problem, labels, noise=0.1, seed=seed)).best
        risks.append(risk[[finalist[0] for finalist in (*search.finalists, best)]])
        first, second = (problem.signs[finalist[0]] for finalist in search.finalists)
        assert len(search.history) == (45 if (first != second).any() else 30)
        assert all(first[query] != second[query] for query, _ in search.history[30:])
    first, second, final = np.transpose(risks)
    assert final.mean() <= min(first.mean(), second.mean()) + bounds.agnostic_excess(45) < first.mean()
    contested = np.isclose(first, risk[3]) & np.isclose(second, risk[7])
    assert (
        np.mean(final[contested] > risk[7])
        <= bounds.runoff_error(15, (risk[3] - risk[7]) / weights[4:8].sum())
        < 1
    )


def test_agnostic_takes_any_active_method_and_can_be_undone():
    problem = families.thresholds(8)
    search = Agnostic(problem, budget=30, first=lambda problem, seed: GBS(problem), seed=0)
    result = search.run(oracles.noisy(problem, 5))
    assert result.best == search.finalists[0] == (5,) and [query for query, _ in search.history[:3]] == [
        4,
        6,
        5,
    ]
    for _ in search.history[1:]:
        search.undo()
    assert search.ask() == 6 and search.finalists == ()


def test_adaptive_repetition_needs_no_noise_level():
    problem, rates = families.thresholds(8), np.linspace(0.05, 0.3, 9)
    oracle = oracles.noisy_per_query(problem, 5, rates, seed=0)
    assert AdaptiveRepetition(problem, delta=0.2).run(oracle).best == (5,)
    assert AdaptiveRepetition(families.thresholds(2), delta=0.02).run(lambda query: 1).n_queries == 11
    coin = itertools.cycle([1, -1])
    result = AdaptiveRepetition(problem, max_repeats=40).run(lambda query: next(coin))
    assert (result.reason, result.n_queries) == ("undecided", 40)


@pytest.mark.slow
@settings(max_examples=8)
@given(sign_matrices(5, 5))
def test_every_placing_of_the_lies_is_survived(signs):
    problem = gbs.Problem(signs)
    for lies in range(3):
        most = bounds.lies_queries(decision_tree(problem).graph["worst_depth"], lies)
        placings = [
            places for count in range(lies + 1) for places in itertools.combinations(range(most), count)
        ]
        for truth, places in itertools.product(problem.hypotheses, placings):
            result = LieTolerant(problem, lies=lies).run(oracles.liar(problem, truth, places))
            assert result.best == (truth,) and result.n_queries <= most
    assert LieTolerant(families.thresholds(2), lies=1).run(
        oracles.liar(families.thresholds(2), 0, [0, 1])
    ).best == (1,)


def above(draws, points):
    return points > draws[:, None]


def test_volume_splitting_bisects_far_below_the_spacing_of_its_draws():
    thresholds = ContinuousClass(dist.Uniform(0, 1), above, np.linspace(0, 1, 20_001))
    search = VolumeSplitting(thresholds, n_draws=300, budget=12, seed=0)
    result = search.run(lambda query: thresholds.points[query] > 0.6180339)
    assert 2**-14 < np.ptp(search.draws) < 2**-11 and abs(result.best[0] - 0.6180339) < 2**-11
    assert len(np.unique(search.draws)) > 250


def test_volume_splitting_draws_from_the_noisy_posterior():
    points = np.linspace(-2, 2, 41)
    search = VolumeSplitting(
        ContinuousClass(dist.Normal(), above, points, noise=0.2), n_draws=4000, budget=10, seed=0
    )
    search.run(lambda query: points[query] > 0.73)
    grid = np.linspace(-6, 6, 12_001)
    weight = stats.norm.pdf(grid) * np.prod(
        [np.where((points[q] > grid) == (a > 0), 0.8, 0.2) for q, a in search.history], axis=0
    )
    assert (
        stats.kstest(search.draws, lambda x: np.interp(x, grid, weight.cumsum() / weight.sum())).statistic
        < 0.04
    )


def test_volume_splitting_finds_a_direction():
    points = np.random.default_rng(0).normal(size=(1500, 3))
    halfspaces = ContinuousClass(dist.Normal().expand([3]), lambda w, x: w @ x.T, points)
    (found,) = (
        VolumeSplitting(halfspaces, budget=15, seed=0).run(lambda query: points[query] @ [1, 2, -2] > 0).best
    )
    assert np.dot(found, [1, 2, -2]) / np.linalg.norm(found) / 3 > 0.998
