"""`Bisection` on graphs: its sums against brute force, and its conclusions."""

import doctest
from collections import defaultdict

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_gbs as gbs
from bayes_gbs._jobs.bisection import ancestry, bisection, history
from bayes_gbs._jobs.bisection.kinds import Kinds
from tests.bisection.histories import DIAMOND, flaky, line, suspects, tangle
from tests.helpers import assert_refused_once_damaged


@given(st.integers(0, 2**32), st.integers(1, 90))
def test_sums_over_ancestors_match_networkx(seed, size):
    graph = tangle(seed, size)
    commits = history.History.from_graph(graph)
    values = np.random.default_rng(seed).normal(size=len(graph))
    sums = commits.ancestry.sums(values)
    for name, number in commits.numbers.items():
        expected = sorted(
            commits.numbers[c] for c in nx.ancestors(graph, name) | {name} if graph.in_degree(c)
        )
        assert np.flatnonzero(commits.ancestry.mask(number)).tolist() == expected
        assert sums[number] == pytest.approx(values[expected].sum(), abs=1e-12)
    assert history.History.from_saved(commits.saved).names == commits.names


@given(st.integers(0, 2**32), st.integers(1, 40))
def test_kinds_are_the_suspects_that_make_the_same_tested_commits_bad(seed, size):
    ancestry = history.History.from_graph(tangle(seed, size)).ancestry
    tested = np.random.default_rng(seed).integers(ancestry.size, size=8).tolist()
    some, _ = Kinds.start(ancestry.size).split(ancestry, tested[:3])
    kinds, origin = some.split(ancestry, tested[3:])
    masks = np.transpose([ancestry.mask(commit) for commit in kinds.column])
    assert list(kinds.column) == list(dict.fromkeys(tested))
    assert (kinds.bad[kinds.kind] == masks).all() and len(kinds.bad) == len(np.unique(masks, axis=0))
    assert (origin[kinds.kind] == some.kind).all()


@given(st.integers(0, 2**32), st.integers(1, 25), st.sampled_from([0.3, 0.6, 0.9]))
def test_suspects_are_grouped_exactly_when_no_testable_commit_separates_them(seed, size, share):
    graph, rng = tangle(seed, size), np.random.default_rng(seed)
    untestable = {commit for commit in graph if rng.random() < share}
    search, expected = gbs.Bisection(graph), defaultdict(set)
    for commit in untestable:
        search.tell(commit, None)
    for commit in suspects(graph):
        expected[frozenset((nx.descendants(graph, commit) | {commit}) - untestable)].add(commit)
    assert {frozenset(group) for group, _ in search.belief.leaders(100)} == set(
        map(frozenset, expected.values())
    )
    hidden = {search.belief.queries[commit] for commit in np.flatnonzero(search.belief.groups.hidden)}
    assert hidden == expected[frozenset()] | expected[frozenset(set(graph) - untestable)]


def test_the_docstring_example():
    assert doctest.testmod(bisection) == (0, 3)


@pytest.mark.parametrize("switch_cost", [0, 10])
def test_a_culprit_is_found_in_a_graph_with_merges(switch_cost):
    culprit = suspects(graph := tangle(0, 25))[0]
    search = gbs.Bisection(graph, switch_cost=switch_cost, seed=0)
    assert search.run(flaky(graph, culprit, 0.7, 0.1)).best == (culprit,)


def test_dear_moves_are_made_less_often():
    def moves(switch_cost):
        search = gbs.Bisection(line(64), switch_cost=switch_cost, seed=0)
        search.run(flaky(line(64), 22, 0.5))
        return np.count_nonzero(np.diff([commit for commit, _ in search.history]))

    assert moves(10) < 0.7 * moves(0)


@pytest.mark.parametrize("switch_cost", [0, 10, 1e6])
@pytest.mark.parametrize("size", [1, 2, pytest.param(128, marks=pytest.mark.slow)])
@pytest.mark.parametrize("fails", [True, False])
def test_a_test_that_always_or_never_fails_blames_nobody(fails, size, switch_cost):
    search = gbs.Bisection(line(size), switch_cost=switch_cost, budget=300 if fails else 3000)
    result = search.run(lambda _: fails)
    assert (result.reason, result.best, result.probability) == ("no_fit", (), 0)
    assert result.none_of_these >= 0.95


@pytest.mark.parametrize("culprit", [1, 3000])
def test_a_culprit_at_either_end_of_a_long_history_is_not_taken_for_no_change(culprit):
    assert gbs.Bisection(line(3000), seed=0).run(lambda commit: commit >= culprit).best == (culprit,)


def test_a_rare_failure_at_the_last_commit_is_waited_for():
    search = gbs.Bisection(line(1000), seed=0)
    assert search.run(lambda _: False).reason == "no_fit"
    assert 0.997 ** search.history.count((1000, False)) <= 0.05


def test_a_test_that_was_always_flaky_blames_nobody():
    assert gbs.Bisection(line(30), seed=0).run(flaky(line(30), 1, 0.4, 0.4)).reason == "no_fit"


def test_an_untestable_commit_is_no_evidence_and_stays_a_suspect():
    search = gbs.Bisection(line(20), seed=0)
    before = search.posterior
    search.tell(10, None)
    assert search.posterior.equals(before)
    assert search.result.n_queries == 0
    result = search.run(flaky(line(20), 10, 0.8, untestable={9, 10, 11}))
    assert (result.reason, result.best) == ("confident", (9, 10, 11, 12))
    assert sorted(commit for commit, answer in search.history if answer is None) == [9, 10, 11]


def test_a_long_broken_stretch_is_not_walked_through():
    search = gbs.Bisection(line(1000), seed=0)
    assert search.run(flaky(line(1000), 900, 1, untestable=range(200, 800))).best == (900,)
    assert sum(answer is None for _, answer in search.history) < 30


@pytest.mark.parametrize(
    ("culprit", "untestable"), [(5, range(41)), (5, range(1, 41)), (40, {40}), (39, {38, 39, 40}), (1, {0})]
)
def test_untestable_commits_that_hide_the_change_are_not_taken_for_no_change(culprit, untestable):
    result = gbs.Bisection(line(40), budget=2000, seed=0).run(
        flaky(line(40), culprit, 1, untestable=untestable)
    )
    assert result.reason == "exhausted"
    assert culprit in result.best


def test_always_failing_is_no_fit_though_the_bad_commit_is_untestable():
    result = gbs.Bisection(line(40), budget=150, seed=0).run(lambda commit: None if commit == 40 else True)
    assert result.reason == "no_fit"


@pytest.mark.parametrize(
    "prior", [[1, 3, 0, 0], [9, 1, 3, 0, 0], {"bad": 0, "m": 0, "b": 3, "a": 1, "good": 9}], ids=str
)
def test_priors(prior):
    posterior = gbs.Bisection(DIAMOND, prior=prior).posterior
    assert posterior.to_dict() == pytest.approx({"a": 0.2, "b": 0.6, "m": 0, "bad": 0})


def test_budget_undo_and_saving(tmp_path):
    graph = nx.relabel_nodes(tangle(3, 30), lambda c: ("c", c) if c % 2 else str(c))
    prior = np.arange(1, len(suspects(graph)) + 1)
    search = gbs.Bisection(graph, budget=8, switch_cost=2, prior=prior, least_difference=0.2, seed=1)
    search.tell(search.ask(), None)
    assert search.run(flaky(graph, suspects(graph)[3], 0.5)).reason == "budget"
    last = search.history[-1][0]
    search.undo()
    search.save(tmp_path / "saved.json")
    loaded = gbs.load(tmp_path / "saved.json")
    assert (loaded.result, loaded.history) == (search.result, search.history)
    assert loaded.ask() == search.ask() == last
    assert loaded.posterior.to_dict() == search.posterior.to_dict()


@pytest.mark.parametrize(
    "damage",
    [
        lambda s: s.update(switch_cost=-1),
        lambda s: s.update(prior=s["graph"]["edges"]),
        lambda s: s.pop("graph"),
        lambda s: s.update(direction="sideways"),
        lambda s: s.update(earlier=[[9, True, False]]),
        lambda s: s.update(earlier=[[1, True, True]]),
        lambda s: s["graph"]["commits"].pop(),
        lambda s: s["graph"].update(commits=["same"] * 5),
    ],
)
def test_damaged_settings_are_refused(tmp_path, damage):
    assert_refused_once_damaged(gbs.Bisection(DIAMOND), damage, tmp_path / "state.json")


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (nx.DiGraph([(0, 1), (1, 2), (2, 1), (2, 3)]), {}, "cycle"),
        (nx.DiGraph([(0, 1), (2, 3), (3, 2)]), {}, "cycle"),
        (nx.DiGraph([(0, 1), (1, 1)]), {}, "cycle"),
        (nx.DiGraph([(0, 1), (0, 2)]), {}, "without children"),
        (nx.DiGraph(), {}, "at least two"),
        (nx.path_graph(3), {}, "DiGraph"),
        (DIAMOND, {"prior": [1, -1, 1, 1]}, "not negative"),
        (DIAMOND, {"prior": [1, 0, 0, 0, 0]}, "0 everywhere"),
        (DIAMOND, {"prior": {"a": 1}}, "no weight"),
        (DIAMOND, {"prior": np.array(1.0)}, "length 4"),
        (DIAMOND, {"switch_cost": float("nan")}, "switch_cost"),
        (DIAMOND, {"least_difference": 0}, "least_difference"),
        (["a", "b", "a"], {}, "more than once"),
        (["a"], {}, "at least two"),
        ("abc", {}, "or a list"),
        ({"a", "b"}, {}, "or a list"),
        ([[1], [2]], {}, "cannot be names"),
        (DIAMOND, {"outcome": "time"}, "outcome must be one of"),
        (DIAMOND, {"direction": None}, "direction must be one of"),
        (DIAMOND, {"rates": 0.3}, "two failure rates"),
        (DIAMOND, {"rates": (0, 30)}, "each of the rates"),
        (DIAMOND, {"rates": (0.3, 0.3)}, "no change"),
        (DIAMOND, {"rates": (0, 0.3), "outcome": "number"}, "numbers need none"),
        (DIAMOND, {"earlier": {"a": True}}, "list of"),
        (DIAMOND, {"earlier": [("a", None)]}, "leave out the untestable"),
        (DIAMOND, {"earlier": [("z", True)]}, "no commit"),
    ],
)
def test_bad_arguments(graph, options, message):
    with pytest.raises(ValueError, match=message):
        gbs.Bisection(graph, **options)


def test_histories_past_the_limits_are_refused(monkeypatch):
    monkeypatch.setattr(ancestry, "MAX_RANGES", 5)
    with pytest.raises(ValueError, match="too tangled"):
        gbs.Bisection(tangle(0, 50))
    monkeypatch.setattr(history, "MAX_COMMITS", 10)
    with pytest.raises(ValueError, match="over 10 commits"):
        gbs.Bisection(line(10))


@pytest.mark.parametrize(("query", "answer"), [("z", True), ([], True), ("a", "fail"), ("a", -1), ("a", 0.5)])
def test_a_bad_answer_changes_nothing(query, answer):
    search = gbs.Bisection(DIAMOND)
    with pytest.raises(ValueError, match="no commit|an answer is"):
        search.tell(query, answer)
    assert search.history == ()


def test_a_lucky_run_or_two_convicts_no_lone_suspect():
    search = gbs.Bisection(["old", "new"], seed=0)
    search.tell("old", False)
    search.tell("new", True)
    assert search.result.probability > 0.95 and search.result.reason == "running"
    result = search.run(lambda commit: commit == "new")
    assert (result.best, result.reason, result.n_queries) == (("new",), "confident", 6)
