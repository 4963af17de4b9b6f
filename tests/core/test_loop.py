"""The concrete loop, with a belief, a policy and a stopping rule of the user's own."""

import inspect
import json
from dataclasses import dataclass

import numpy as np
import pytest

import bayes_gbs as gbs
from bayes_gbs import families
from tests.jobs import COINS, JOBS, MANUAL, SAVED, begun


@dataclass(frozen=True)
class Skittish(gbs.Belief):
    """Which of three doors hides a dog, which barks at a knock either always or one time in five."""

    joint: np.ndarray
    hypotheses = queries = range(1, 4)

    @property
    def posterior(self):
        return self.joint.sum(axis=1)

    def barks(self, query):
        return np.outer(np.arange(3) == query, [1, 0.2])

    def update(self, query, answer):
        joint = self.joint * (self.barks(query) if answer else 1 - self.barks(query))
        return type(self)(joint / (joint.sum() or 1))

    def predictive(self, query):
        return {
            True: (self.joint * self.barks(query)).sum(),
            False: (self.joint * (1 - self.barks(query))).sum(),
        }


DOORS = Skittish(np.full((3, 2), 1 / 6))


def test_the_manuals_job_is_short_and_uses_public_names_only():
    assert len(MANUAL[0].splitlines()) < 60
    assert not [block for block in MANUAL if "._" in block or "import _" in block]


def test_every_job_is_the_loop_itself():
    for job in {type(make()) for make in JOBS.values()}:
        for method in ("ask", "ask_batch", "tell", "undo", "run", "save"):
            assert inspect.getattr_static(job, method) is vars(gbs.Loop)[method]


def test_the_default_oracle_keeps_a_nuisance_fixed_through_a_trial():
    rng = np.random.default_rng(0)
    shares = np.array([np.mean(list(map(DOORS.oracle(2, rng), [2] * 15))) for _ in range(100)])
    assert 35 < (shares == 1).sum() < 65 and shares[shares < 1].mean() == pytest.approx(0.2, abs=0.05)


def test_a_once_only_belief_closes_and_replaces_its_answers():
    class Once(Skittish):
        repeatable = False

    loop = gbs.Loop(Once(DOORS.joint), seed=0)
    assert loop.run(lambda door: False).reason == "exhausted" and len(loop.history) == 3
    loop.tell(2, np.True_)
    assert (loop.result.best, loop.result.n_queries, dict(loop.history)[2]) == ((2,), 3, True)
    loop.tell(3, 1)
    assert loop.result == gbs.Result((), 0.0, 3, "no_fit", 1.0)


def test_costs_steer_the_default_policy():
    class Priced(Skittish):
        cost = np.array([5.0, 1.0, 5.0])

    assert {gbs.Loop(Priced(DOORS.joint), seed=seed).ask() for seed in range(8)} == {2}


def test_looking_two_ahead_finds_the_best_pair():
    exec(MANUAL[2].partition("\n\n\nprint")[0], scope := {"np": np})
    problem = gbs.Problem(np.random.default_rng(3).choice([-1, 1], (8, 6)), prior=np.arange(1, 9))
    start = gbs.Search(problem).belief

    def left_after_two(first):
        futures = [(p, start.update(first, a)) for a, p in start.predictive(first).items() if p > 0]
        return sum(p * (later.entropy - later.information.max()) for p, later in futures)

    chosen = gbs.Search(problem, policy=scope["two_ahead"]).ask()
    assert left_after_two(chosen) == pytest.approx(min(map(left_after_two, range(6))), abs=0.01)


def test_own_rules_are_checked_and_asked_for_again_on_loading(tmp_path):
    def stop(belief, summary, confidence):
        return "confident" if belief.entropy < 0.5 else None

    def first(belief, rng):
        return 0

    loop = gbs.Loop(DOORS, policy=first, stop=stop, budget=4)
    assert loop.run(lambda door: False).reason == "budget"
    loop.save(path := tmp_path / "doors.json")
    with pytest.raises(ValueError, match="pass belief= and policy= and stop="):
        gbs.load(path)
    with pytest.raises(ValueError, match="differs in: prior, likelihood"):
        gbs.load(path, belief=loop.belief, policy=first, stop=stop)
    loaded = gbs.load(path, belief=DOORS, policy=first, stop=stop)
    loaded.tell(3, True)
    assert loaded.result.reason == "confident"
    with pytest.raises(ValueError, match="stopping rule returned True"):
        gbs.Loop(DOORS, stop=lambda *_: True).ask()
    with pytest.raises(ValueError, match="takes no belief"):
        gbs.load(SAVED / "gbs.json", belief=DOORS)


def test_a_belief_that_is_not_one_is_refused_with_the_fix():
    class Bare(gbs.Belief):
        update = predictive = None

    with pytest.raises(ValueError, match="subclass of Belief"):
        gbs.Loop(families.thresholds(3))
    with pytest.raises(ValueError, match="lacks 'queries', 'hypotheses', 'posterior'"):
        gbs.Loop(Bare())
    with pytest.raises(ValueError, match="3 probabilities that sum to at most 1"):
        gbs.Loop(Skittish(np.ones((3, 2)))).ask()
    with pytest.raises(ValueError, match="'up' is not one of its answers: 'left'"):
        gbs.Loop(COINS).tell(COINS.queries[0], "up")


def test_a_batch_keeps_to_the_budget():
    search = gbs.Search(families.thresholds(64, noise=0.1), budget=5, seed=0)
    search.tell(32, True)
    assert len(batch := search.ask_batch(9)) == 4 and len(search.ask_batch(9, pending=batch[:3])) == 1
    assert search.ask_batch(1, pending=batch) == []
    with pytest.raises(ValueError, match="pending must be a list"):
        begun("table").ask_batch(1, pending="streak")


def test_a_batch_splits_a_range_evenly_and_repeats_only_what_noise_leaves_open():
    assert gbs.Search(families.thresholds(64), seed=0).ask_batch(2, pending=[32]) in ([16, 48], [48, 16])
    assert gbs.Search(gbs.Problem([[1], [-1]]), seed=0).ask_batch(3) == [0]
    assert gbs.Search(gbs.Problem([[1], [-1]], noise=0.3), seed=0).ask_batch(3) == [0, 0, 0]


def test_a_plain_loop_saves_its_answers_as_json(tmp_path):
    (loop := begun("own")).save(path := tmp_path / "coins.json")
    entries = json.loads(path.read_text())["history"]
    assert [(tuple(entry["query"]), entry["answer"]) for entry in entries] == list(loop.history)
