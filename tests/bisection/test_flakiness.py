"""Bursts, uneven rates, falls, hints and earlier evidence."""

import numpy as np
import pytest

import bayes_gbs as gbs
from bayes_gbs._jobs.bisection.bisection import Sitting
from tests.bisection.histories import flaky, in_spells, line, told


def found(search):
    return {name for name, probability in search.findings().items() if probability >= 0.9}


def sampled(rates, each, /, **options):
    """A search that was told ``each`` runs of every commit, in turns."""
    rng = np.random.default_rng(0)
    runs = [(commit, bool(rng.random() < rate)) for _ in range(each) for commit, rate in enumerate(rates)]
    return gbs.Bisection(range(len(rates)), earlier=[Sitting(runs)], **options)


def test_spells_are_found_and_no_innocent_commit_is_blamed():
    search = gbs.Bisection(line(32), switch_cost=10, budget=150, seed=0)
    search.run(in_spells(flaky(line(32), 1, 0.4, 0.4), 5, np.random.default_rng([0, 1])))
    assert search.result.reason != "confident" and "bursts" in found(search)


def test_the_same_counts_tell_less_in_spells_than_in_turns():
    def doubt(runs):
        return told(gbs.Bisection(["old", "new"]), runs).result.none_of_these

    assert doubt([("old", False)] * 8 + [("new", True)] * 8) > 10 * doubt([("old", False), ("new", True)] * 8)


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([0.05] * 4 + [0.6] * 8, set()),
        ([0.02, 0.08, 0.05, 0.03, 0.8, 0.25, 0.9, 0.3, 0.6, 0.2, 0.85, 0.4], {"uneven"}),
        ([0.9] * 4 + [0.1] * 8, {"opposite"}),
    ],
)
def test_findings(rates, expected):
    search = sampled(rates, 60)
    assert found(search) == expected
    assert search.result.best == (() if "opposite" in expected else (4,))
    for rate, side in zip(search.rates().values(), (rates[:4], rates[4:]), strict=True):
        assert rate.mean == pytest.approx(np.mean(side), abs=0.05)


@pytest.mark.parametrize("rates", [[0] * 6 + [0.4] * 6 + [1] * 6, [0] * 6 + [0.8] * 6 + [0] * 6])
def test_a_second_change(rates):
    assert "second_change" in found(sampled(rates, 20, direction="either"))


def test_a_rate_between_the_sides_ends_the_search_without_blame():
    rates = [0.02, 0.04, 0.03, 0.05, 0.06, 0.02, 0.11, 0.9, 0.3, 0.7, 0.25, 0.8]
    runs = [(commit, run < 400 * rate) for commit, rate in enumerate(rates) for run in range(400)]
    search = gbs.Bisection(range(12), earlier=runs)
    assert search.result.reason == "exhausted"
    assert search.posterior[[6, 7]].sum() > 0.99 > 0.95 > search.posterior.max()


@pytest.mark.parametrize(("direction", "rises"), [("down", False), ("either", False), ("either", True)])
def test_a_change_in_the_direction_sought(direction, rises):
    search = gbs.Bisection(line(30), direction=direction, seed=0)
    assert search.run(lambda commit: (commit >= 12) == rises).best == (12,)
    assert (search.rates()["after"].mean > 0.8) == rises == (search.rates()["before"].mean < 0.2)


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_change_the_other_way_is_told_and_not_blamed(direction):
    search = gbs.Bisection(line(30), direction=direction, seed=0)
    assert search.run(lambda commit: (commit >= 12) == (direction == "down")).reason == "no_fit"
    assert search.findings()["opposite"] > 0.95


def test_a_fall_is_a_rise_read_backwards():
    runs = [(8, True), (2, False), (5, True), (5, False), (4, False), (0, False), (6, True)]
    rise = told(gbs.Bisection(range(9), rates=(0.1, 0.6)), runs)
    fall = told(gbs.Bisection(range(8, -1, -1), direction="down", rates=(0.6, 0.1)), runs)
    np.testing.assert_allclose(rise.posterior, fall.posterior[::-1])


def test_a_right_hint_saves_runs_in_any_spelling():
    def runs(hint, seed):
        search = gbs.Bisection(line(64), rates=hint, seed=seed)
        return search.run(flaky(line(64), 1 + 9 * seed, 0.6, seed=seed)).n_queries

    assert runs((0, 0.6), 1) == runs([0.6, 0], 1) == runs({"after": 0.6, "before": 0}, 1) < runs(None, 1)


def test_a_wrong_hint_is_outweighed():
    search = sampled([0.3] * 4 + [0.7] * 4, 100, rates=(0, 1))
    assert search.result.best == (4,)
    assert search.rates()["before"].mean == pytest.approx(0.3, abs=0.05)


def test_earlier_results_are_evidence_in_any_order_and_are_saved(tmp_path):
    earlier = [(3, False)] * 6 + [(4, True)] * 6
    search = gbs.Bisection(range(9), earlier=earlier, budget=2, rates=(0, 0.5), direction="either")
    turns = gbs.Bisection(range(9), earlier=earlier[::2] + earlier[1::2], rates=(0, 0.5), direction="either")
    np.testing.assert_allclose(search.posterior, turns.posterior)
    assert (search.result.best, search.result.n_queries, search.history) == ((4,), 0, ())
    search.tell(8, True)
    search.save(tmp_path / "saved.json")
    assert gbs.load(tmp_path / "saved.json").posterior.equals(search.posterior)


@pytest.mark.parametrize("kind", [list, tuple, np.array])
def test_a_list_is_a_line(kind):
    search = gbs.Bisection(kind(["1.9", "1.10", "2.0", "2.1"]), seed=0)
    assert search.run(lambda version: version.startswith("2")).best == ("2.0",)
    assert list(search.posterior.index) == ["1.10", "2.0", "2.1"]


def test_a_failure_in_one_run_of_fifty_is_found_in_about_as_many_runs_as_foretold():
    search, test = gbs.Bisection(line(8), seed=0), flaky(line(8), 5, 0.02)
    while not search.belief.varies or search.result.n_queries < 100:
        search.tell(commit := search.ask(), test(commit))
    so_far, foretold = search.result.n_queries, search.belief.runs_to_go
    result = search.run(test)
    assert (result.reason, result.best, result.notes) == ("confident", (5,), ())
    assert 1 / 4 < foretold / (result.n_queries - so_far) < 4
    assert search.rates()["after"].low < 0.02 < search.rates()["after"].high


def test_rare_rates_are_compared_by_their_ratio():
    rates = [0.005] * 4 + [0.04] * 4
    runs = [(commit, run < 1000 * rate) for commit, rate in enumerate(rates) for run in range(1000)]
    result = gbs.Bisection(range(8), earlier=runs).result
    assert (result.reason, result.best) == ("confident", (4,))


@pytest.mark.parametrize(
    ("direction", "said"),
    [
        ("up", "The 300 at the new end rule out a rate of 0.99% or more"),
        ("down", "The 20 at the old end rule out a rate of 14% or more"),
        ("either", "The 20 at each end rule out a rate of 14% or more"),
    ],
)
def test_runs_that_all_pass_rule_out_a_rate_only_where_the_failure_must_be(direction, said):
    earlier = [(0, False)] * 20 + [(4, False)] * 500 + [(8, False)] * 299
    search = gbs.Bisection(range(9), direction=direction, earlier=earlier, budget=1)
    search.tell(8, False)
    assert search.result.reason == "budget"
    assert f"not reproduced in 820 runs. {said}" in str(search.result)


def test_while_no_run_fails_the_runs_to_go_are_those_that_would_rule_out_the_rarest_rate():
    search = told(gbs.Bisection(line(8)), [(0, False)] * 6 + [(8, False)] * 3)
    assert search.belief.runs_to_go is None
    assert told(search, [(8, False)] * 17).belief.runs_to_go == pytest.approx(
        np.log(0.05) / np.log(0.997) - 20
    )
