"""The three questions, through the public class."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_gbs as gbs
from tests.evaluation.worlds import evaluation, finished, passes, rates, searched, told

FIELD = passes([*np.linspace(-2, 1, 19), 1.8], 600)


def coin(chances, seed=0):
    rng = np.random.default_rng(seed)
    return lambda pair: rng.random() < chances[pair]


def wins_and_losses(wins, losses, n_items=200):
    table = np.tile(np.arange(n_items) % 2, (2, 1)) * 1.0
    table[:, : wins + losses] = np.repeat([[1, 0], [0, 1]], [wins, losses], axis=1)
    return table


def test_the_best_is_found_from_few_runs_which_go_to_the_close_ones():
    search = searched(FIELD)
    report = search.report()
    assert (search.result.best, search.result.reason) == ((19,), "confident")
    assert search.result.probability == report.p_these_items[19] >= 0.95
    assert search.spent == (report.runs.sum(), report.cost.sum(), 12_000, 12_000) and search.spent.runs < 2000
    longer = searched(FIELD, confidence=None, budget=1500).report()
    assert report.index[0] == 19 and longer.runs[19] > 5 * longer.runs[0]
    assert f"{search.spent.runs:,} runs" in str(search.result) and "12,000" in str(search.result)


@pytest.mark.slow
@pytest.mark.parametrize("question", [{}, {"baseline": 0}, {"precision": 0.03}])
def test_a_past_makes_each_question_cheaper(question):
    without = with_past = 0
    for seed in range(10):
        table = passes([2.6, 2.3, *np.linspace(-1, 4, 40)], 600, seed)
        past = np.where(np.random.default_rng(seed).random((600, 40)) < 0.3, np.nan, table[2:].T)
        without += searched(table[:2], 60, seed=seed, **question).spent.runs
        with_past += searched(table[:2], 60, past=past, seed=seed, **question).spent.runs
    assert with_past < 0.9 * without


def test_best_on_these_items_is_kept_apart_from_best_on_new_ones():
    search = told(wins_and_losses(21, 18), margin=0)
    assert (search.result.best, search.result.probability, search.result.reason) == ((0,), 1, "confident")
    assert 0.55 < search.report().p_new_items[0] < 0.72
    assert "100.0% on these items" in str(search.result) and "on new items" in str(search.result)
    assert told(wins_and_losses(40, 5), margin=0).report().p_new_items[0] > 0.99


def test_systems_that_tie_are_both_named():
    assert told(wins_and_losses(10, 10), margin=0).result.best == (0, 1)


def test_without_a_confidence_it_runs_to_the_budget_or_the_end():
    assert searched(FIELD, confidence=None, budget=1234).spent.runs == 1234
    search = searched(FIELD[:3, :30], 7, confidence=None, deterministic=True)
    assert (search.spent.runs, search.result.reason) == (90, "exhausted")
    np.testing.assert_allclose(search.report().score.sort_index(), FIELD[:3, :30].mean(axis=1), atol=1e-9)


@pytest.mark.parametrize("unlike", [False, True])
def test_a_system_far_above_its_past_is_not_held_back(unlike):
    table = passes([4.0, *np.linspace(-4, -1, 30)], 600)
    new = np.random.default_rng(0).permutation(table[0])[None] if unlike else table[:1]
    rows = [
        searched(new, past=table[1:].T, confidence=None, budget=100, seed=seed).summary().iloc[0]
        for seed in range(8)
    ]
    assert np.mean([row["mean"] for row in rows]) == pytest.approx(new.mean(), abs=0.03)
    assert sum(row.low <= new.mean() <= row.high for row in rows) >= 5


def test_scores_to_a_precision():
    search = searched(FIELD[[3, 15]], 20, precision=0.05)
    assert search.result.reason == "confident" and search.spent.runs < 700
    np.testing.assert_allclose(search.report().score.sort_index(), FIELD[[3, 15]].mean(axis=1), atol=0.05)
    assert [row.name for row in search.result.estimates] == [1, 0] and "within 0.05" in str(search.result)
    alone = searched(FIELD[:1], 20, margin=0.05)
    assert alone.history == searched(FIELD[:1], 20, precision=0.05).history


def test_another_scale_changes_only_the_units():
    table = rates([0, 0.3, 1], 150).round(1)
    usual, rated = searched(table, 20), searched(1 + 8 * table, 20, scale=(1, 9), margin=0.08)
    assert [pair for pair, _ in usual.history] == [pair for pair, _ in rated.history]
    np.testing.assert_allclose(
        1 + 8 * usual.summary()[["mean", "low"]], rated.summary()[["mean", "low"]], 1e-4
    )


@pytest.mark.parametrize(("pair", "verdict"), [([19, 8], "worse"), ([8, 19], "not worse")])
def test_a_gate_decides_early(pair, verdict):
    search = searched(FIELD[pair], 20, baseline=0)
    assert (search.verdict, search.result.reason) == (verdict, "confident") and search.spent.runs < 400
    assert search.result.best == (pair.index(19),) and f"Gate: {verdict}." in str(search.result)
    assert searched(FIELD[pair], baseline=0, budget=4).verdict == "undecided"
    assert searched(FIELD[pair]).verdict is None


def test_a_gate_allows_for_luck_until_runs_are_known_not_to_differ():
    table = wins_and_losses(22, 16)
    assert told(table, baseline=0, repeats=1).verdict == "not shown worse"
    assert told(table, baseline=0, deterministic=True).verdict == "worse"
    assert told(wins_and_losses(22, 6), baseline=0, repeats=1).verdict == "worse"
    search = told(table, baseline=0)
    assert (search.verdict, search.result.reason) == ("undecided", "running")
    assert finished(search, table.__getitem__).verdict == "worse"
    assert {item for (_, item), _ in search.history[400:]} == set(range(38))


@pytest.mark.parametrize(
    ("losses", "verdict"), [(3, "not shown worse"), (5, "not shown worse"), (6, "worse")]
)
def test_a_gate_on_few_items_is_the_sign_test(losses, verdict):
    assert told(wins_and_losses(losses, 0, 10), baseline=0, repeats=1).verdict == verdict


def test_one_slip_does_not_fail_a_gate_though_other_reruns_agree():
    table = np.tile(np.arange(30) % 2, (2, 1))
    search = told(np.where(np.arange(30) < 29, table, [[1], [0]]), baseline=0)
    for item in range(20):
        search.tell((0, item), table[0, item])
    assert finished(search, table.__getitem__).verdict != "worse"


def test_a_clean_sweep_says_much_of_new_items():
    assert told(wins_and_losses(20, 0, 20)).report().p_new_items[0] > 0.999
    assert told(np.array([np.ones(20), np.arange(20) % 2]), margin=0).report().p_new_items[0] > 0.995


def test_the_result_tells_of_runs_without_a_score():
    search = told(FIELD[:2, :20])
    search.tell((1, 3), None), search.tell((1, 4), None)
    assert "No score came from 1 on 2 items" in str(search.result)


def test_the_command_prints_each_note_on_a_line_of_its_own(cli):
    assert "\nNote: It took" in cli("evaluate", "example", "--budget", "50")[1]


@pytest.mark.slow
def test_a_gate_seldom_fails_a_system_against_itself():
    chances = np.tile(rates([0.0], 60), (2, 1))
    searches = [
        finished(evaluation(chances, baseline=0, seed=seed), coin(chances, seed), 40) for seed in range(30)
    ]
    assert sum(search.verdict == "worse" for search in searches) <= 2


def test_a_gate_never_passes_a_system_without_a_score():
    search = finished(evaluation(FIELD[:2, :20], baseline=0), lambda pair: None if pair[0] else 0)
    assert (search.verdict, search.result.reason) == ("undecided", "exhausted")


def test_reruns_end_if_they_never_differ_and_go_on_if_they_do():
    chances = rates([0.0, 0.1], 80)
    fixed, noisy = searched(passes([0.0, 0.1], 80), 20, confidence=None), evaluation(chances, confidence=None)
    assert fixed.spent.runs == 160 + 20 and finished(noisy, coin(chances), 20).spent.runs == 160 * 5
    assert "Runs of one pair differ" in str(noisy.result) and "differ" not in str(fixed.result)
    exact = np.sqrt((chances * (1 - chances)).sum(axis=1) / 5) / 80
    np.testing.assert_allclose(noisy.summary().sd.sort_index(), exact, rtol=0.2)


def test_a_second_run_counts_beside_the_first():
    search = told(np.ones((1, 2)))
    search.tell((0, 1), 0)
    assert search.spent.runs == 3 and search.belief.scores.forecast.mean == pytest.approx([0.75])


def test_a_batch_has_no_pair_twice_nor_one_that_is_out_or_gave_none():
    chances = rates([0.0, 0.1], 30)
    history = finished(evaluation(chances, confidence=None, budget=90), coin(chances), 10).history
    search = evaluation(chances, confidence=None)
    for pair in (*history, ((0, 0), None)):
        search.tell(*pair)
    out = search.ask_batch(25)
    rest = search.ask_batch(100, pending=out)
    assert len(set(out + rest)) == len(out + rest) > 40 and (0, 0) not in out + rest


def test_cheap_runs_are_preferred_and_costs_add_up():
    table = np.tile(FIELD[10], (2, 1))
    systems, items = ["dear", "cheap"], range(600)
    cost = {"dear": 9, "cheap": 1} | {item: 1 + 19 * (item % 2) for item in items}
    search = gbs.Evaluation(systems, items, confidence=None, budget=200, cost=cost, baseline="dear")
    finished(search, lambda pair: table[0, pair[1]], 20)
    pairs = [pair for pair, _ in search.history]
    assert search.report().runs["cheap"] > 120 and sum(item % 2 for _, item in pairs) < 60
    assert search.spent.cost == sum(cost[system] * cost[item] for system, item in pairs)
    assert search.spent.full_cost == 10 * 300 * 21 and "they cost" in str(search.result)


def test_a_past_means_the_same_in_any_form(tmp_path):
    items, past = [f"q{n}" for n in range(40)], FIELD[:6, :40].T.copy()
    past[3, 2] = past[7] = np.nan
    frame = pd.DataFrame(past, pd.Index(items, name="item"), list("abcdef"))
    frame.to_csv(tmp_path / "past.csv")
    long = frame.reset_index().melt("item", var_name="system", value_name="score")
    forms = [
        past,
        past.T,
        past.tolist(),
        frame.T,
        frame[::-1].drop("q7"),
        frame.reset_index(),
        long,
    ]
    forms += [frame.to_dict(), frame.astype("boolean"), frame.reset_index(drop=True)]
    for form in forms:
        np.testing.assert_array_equal(
            gbs.Evaluation(["x"], items, past=form).initial.study.past.table, past.T
        )
    with pytest.warns(UserWarning, match="7 cells with no score"):
        read = gbs.Evaluation(["x"], items, past=tmp_path / "past.csv")
    np.testing.assert_array_equal(read.initial.study.past.table, past.T)
    with pytest.warns(UserWarning, match="past has 1 item that will not be run, left out: 'q39'"):
        gbs.Evaluation(["x"], items[:-1], past=frame)


def test_all_that_it_was_given_is_saved_with_the_names_of_its_runs(tmp_path):
    systems, items = [("model", 1), ("model", 2)], range(50)
    options = {
        "cost": [2, 3],
        "past": 5 * FIELD[:5, :50].T,
        "scale": (0, 5),
        "baseline": systems[1],
        "repeats": 2,
    }
    search = finished(gbs.Evaluation(systems, items, 0.1, None, 30, **options), lambda pair: pair[1] % 6, 10)
    search.save(path := tmp_path / "search.json")
    loaded = gbs.load(path)
    assert loaded.report().equals(search.report()) and loaded.settings() == search.settings()
    (system, item), score = search.history[0]
    assert json.loads(path.read_text())["history"][0] == {"query": [list(system), item], "answer": score}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"systems": "ab"}, "systems must be a list of names"),
        ({"systems": ["a", "a"]}, "'a' more than once"),
        ({"items": []}, "there are 0 items"),
        ({"items": [None]}, "among the items"),
        ({"items": range(10**9)}, "give from 1 to 200,000"),
        ({"systems": range(1000), "items": range(30_000)}, "limit is 20,000,000; use a random sample"),
        ({"margin": 1}, "margin must be"),
        ({"scale": (5, 1)}, "the lowest score and then the highest"),
        ({"baseline": "c"}, "'c' is not a system"),
        ({"baseline": "a", "systems": ["a", "b", "c"]}, "give two systems"),
        ({"cost": {"a": 1}}, "cost has none for 'b'"),
        ({"cost": {"a": 1, "b": 0}}, "positive number"),
        ({"cost": {"a": 1, "b": 1, "c": 1}}, "'c', which is no system or item"),
        ({"past": np.ones((5, 5))}, "a row for each of the 3 items"),
        ({"past": pd.DataFrame({"old": [1]}, ["w"])}, "none is one of the items"),
        ({"past": pd.DataFrame({"old": [1, 0]}, ["x", "x"])}, "'x' more than once"),
        ({"past": pd.DataFrame({"old": [80]}, ["y"])}, "past, 'old' on 'y': the score 80 is off the scale"),
        ({"past": pd.DataFrame({"old": ["pass"]}, ["y"])}, "'pass' is not a score"),
        ({"past": np.full((3, 2), np.nan)}, "no score on any"),
        ({"deterministic": "no"}, "True or False"),
    ],
)
def test_bad_arguments_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        gbs.Evaluation(**{"systems": ["a", "b"], "items": ["x", "y", "z"]} | options)


@pytest.mark.parametrize(
    ("pair", "score", "message"),
    [
        ("a", 1, "give a pair"),
        (("x", "a"), 1, "'x' is not a system"),
        (("a", "w"), 1, "'w' is not a known item"),
        (("a", "x"), 1.5, "'a' on 'x': the score 1.5 is off the scale from 0 to 1"),
        (("a", "x"), float("nan"), "or None if the run gave none"),
        (("a", "x"), "1", "is not a score"),
    ],
)
def test_a_bad_run_changes_nothing(pair, score, message):
    search = gbs.Evaluation(["a", "b"], ["x", "y"])
    with pytest.raises(ValueError, match=message):
        search.tell(pair, score)
    assert search.history == ()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["math", "alpaca_eval"])
def test_a_real_table(name, shared):
    table = pd.read_csv(shared / f"data/scores/{name}.csv", index_col=0).dropna().to_numpy(float).T
    search = searched(table)
    assert table[search.result.best[0]].mean() >= table.mean(axis=1).max() - 0.01
    assert search.spent.runs < 0.12 * table.size


def test_runs_outlive_edits_to_the_systems_and_items(tmp_path):
    past = pd.DataFrame({"old": [0, 1, 1, 0], "older": [0, 1, 0, 0]}, list("wxyz"))
    search = gbs.Evaluation(["a", "b", "c"], list("wxyz"), cost={"a": 1, "b": 2, "c": 6}, past=past)
    for query, answer in (("a", "w"), 1), (("c", "x"), 0), (("b", "z"), 1), (("b", "y"), 0):
        search.tell(query, answer)
    search.save(path := tmp_path / "evaluation.json")
    with pytest.warns(
        UserWarning, match=r"1 new system \('d'\), 1 system fewer \('c'\).*2 saved answers have no"
    ):
        edited = gbs.load(path, problem=(["d", "b", "a"], list("vyxw")))
    assert edited.history == ((("a", "w"), 1), (("b", "y"), 0)) and edited.spent.cost == 3
    edited.save(path)
    with pytest.warns(UserWarning, match="1 new item"):
        assert gbs.load(path, problem=(search.systems, search.items)).history == search.history
    with pytest.raises(ValueError, match="none of the items"):
        gbs.load(path, problem=(search.systems, [1, 2]))


@pytest.mark.parametrize(
    ("failing", "n_items", "passes"), [([1], 12, False), ([1], 1, True), ([0], 12, True), ([0, 1], 12, True)]
)
def test_a_gate_does_not_pass_on_the_items_that_are_left(failing, n_items, passes):
    search = gbs.Evaluation([0, 1], range(40), baseline=0, repeats=1, margin=0.05)
    for system, item in np.ndindex(2, 40):
        search.tell((system, item), None if system in failing and item < n_items else 1)
    assert search.verdict in (("not worse", "not shown worse") if passes else ("undecided",))
