"""Simulating a loop from where it stands, and with answers of the user's own."""

import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import networkx as nx
import numpy as np
import numpyro.distributions as dist
import pytest

import bayes_gbs as gbs
from bayes_gbs import diagnostics, families, oracles
from tests.finite.test_search import told
from tests.jobs import COINS, JOBS, LABELS, PROBLEMS, SIGNS
from tests.simulation.test_simulation import errors


def test_a_fresh_search_is_simulated_as_its_problem_is():
    size = {"steps": 4, "trials": 20, "seed": 0}
    assert gbs.simulate(gbs.Search(SIGNS, policy="sgbs"), **size).identical(
        gbs.simulate(SIGNS, policy="sgbs", **size)
    )


def test_it_tells_how_many_more_queries_a_search_needs():
    search = told(families.thresholds(64), [(32, True), (16, False), (24, None)])
    run = gbs.simulate(search, steps=6, trials=400, seed=0)
    assert set(np.unique(run["sample_stats"]["truth"])) == set(range(16, 32))
    assert not (run["sample_stats"]["query"] == 24).any()
    stops = diagnostics.stops(run)
    assert float(stops["confident"].mean()) == pytest.approx(14 / 16, abs=0.05)
    assert float(stops["queries"].mean()) == pytest.approx(4, abs=0.15)


def test_what_the_answers_told_of_the_noise_goes_into_the_trials():
    search = gbs.Search(families.thresholds(2, noise=dist.Uniform(0, 0.5)), confidence=None, seed=0)
    for answer in [1, -1] * 20:
        search.tell(0, answer)
    run, rate = gbs.simulate(search, steps=1, trials=2000, seed=0), search.marginal("noise")
    assert errors(run)[1] == pytest.approx(rate.index @ rate, abs=0.04) and errors(run)[1] > 0.38


@pytest.mark.slow
def test_a_simulated_bisection_takes_the_runs_that_real_ones_take():
    def fresh(seed):
        return gbs.Bisection(nx.path_graph(5, create_using=nx.DiGraph), budget=90, seed=seed)

    def steady(truth, rng):
        return lambda commit: truth is not None and commit >= truth

    for truth, name in ((3, 3), (None, "none of these")):
        stops = diagnostics.stops(
            gbs.simulate(fresh(0), steps=90, trials=2, truth=name, oracle=steady, seed=0)
        )
        real = fresh(1).run(steady(truth, None))
        assert stops["right"].all() and float(stops["queries"].mean()) == pytest.approx(real.n_queries, abs=1)


def test_known_labels_can_be_the_truth():
    selection = JOBS["selection"]()
    run = gbs.simulate(selection, steps=40, trials=2, truth=LABELS, seed=0)
    assert errors(run)[-1] == 0 and (run["posterior"]["log_C"][..., -1] < 0).all()
    with pytest.raises(ValueError, match="labels of its 60 examples"):
        gbs.simulate(selection, steps=1, trials=1, truth=1)


def test_a_liar_beats_gbs_and_not_the_search_that_expects_it():
    problem = families.thresholds(16)
    options = {
        "steps": 12,
        "trials": 16,
        "oracle": lambda truth, rng: oracles.liar(problem, truth, [0]),
        "seed": 0,
    }
    assert errors(gbs.simulate(gbs.algorithms.GBS(problem), **options))[-1] == 1
    assert errors(gbs.simulate(gbs.algorithms.LieTolerant(problem, lies=1), **options))[-1] == 0


@pytest.mark.slow
def test_bursts_make_a_search_too_sure():
    def in_bursts(truth, rng):
        wrong = itertools.chain.from_iterable([rng.random() < 0.15] * 6 for _ in itertools.count())
        return lambda query: (query > truth) != next(wrong)

    stops = diagnostics.stops(gbs.simulate(SIGNS, steps=12, trials=150, oracle=in_bursts, seed=0), 0.9)
    assert float(stops["probability"].mean()) > float(stops["right"].mean()) + 0.05


def test_a_truth_outside_the_class():
    problem, truths = PROBLEMS["table"](), []

    def strange(truth, rng):
        truths.append(truth)
        return lambda query: 30 if "(" in query else None

    run = gbs.simulate(problem, steps=12, trials=3, truth="none of these", oracle=strange, seed=0)
    assert truths == [None] * 3 and errors(run)[[0, -1]].tolist() == [0, 0]
    assert (run["posterior"]["log_C"][..., -1] < run["posterior"]["log_C"][..., 0]).all()
    modelled = gbs.simulate(problem, steps=2, trials=5, truth="none of these", seed=0)
    assert (modelled["sample_stats"]["truth"] == len(problem.hypotheses)).all()


@pytest.mark.slow
def test_policies_and_priors_of_any_loop_are_compared_in_the_same_worlds():
    priors = {"flat": None, "sure": np.eye(11)[4] + 1e-3}
    study = diagnostics.compare(
        JOBS["bisection"](),
        policies=["information", "random"],
        priors=priors,
        truth=5,
        steps=4,
        trials=20,
        seed=0,
    )
    table = diagnostics.comparison(study)["final_error"]
    assert table["sure"].max() < table["flat"].min() - 0.2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("bisection", {"true_noise": 0.1}, "pass oracle="),
        ("bisection", {"policy": "sgbs"}, "needs the votes of a Problem"),
        ("bisection", {"truth": 99}, "not a hypothesis"),
        ("signs", {"truth": "none of these"}, "none_of_these is 0"),
        ("signs", {"oracle": lambda truth, rng: 1}, "must return the function"),
        ("signs", {"oracle": print, "true_noise": 0.1}, "instead of true_noise"),
        ("signs", {"algorithm": print}, "with a Problem"),
    ],
)
def test_bad_arguments(name, options, message):
    with pytest.raises(ValueError, match=message):
        gbs.simulate(JOBS[name](), steps=1, trials=1, **options)


@pytest.mark.versions
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
def test_a_forking_pool_is_refused_in_one_line_where_it_would_hang():
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        with pytest.raises(ValueError, match="^JAX does not survive a fork;.*'spawn'\\)$"):
            gbs.simulate(SIGNS, steps=4, trials=20, executor=pool)
        options = {"steps": 2, "trials": 3, "seed": 0}
        bisection = JOBS["bisection"]()
        assert gbs.simulate(bisection, executor=pool, **options).identical(gbs.simulate(bisection, **options))


def narrow(belief, summary, confidence):
    return "confident" if belief.entropy < 1.5 else None


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda seed: gbs.Loop(gbs.Search(SIGNS).belief, policy=gbs.policies.SGBS(), stop=narrow, seed=seed),
        lambda seed: gbs.Loop(COINS, stop=narrow, confidence=None, seed=seed),
        lambda seed: gbs.Search(SIGNS, confidence=0.6, seed=seed),
        lambda seed: gbs.Search(SIGNS, budget=3, seed=seed),
        lambda seed: gbs.algorithms.NGBS(SIGNS, repeats=3),
    ],
)
def test_without_a_confidence_the_stops_are_the_loops_own(make):
    rng, start = np.random.default_rng(0), make(0).belief
    real = [make(seed).run(start.oracle(start.draw(rng), rng)) for seed in range(40)]
    stops = diagnostics.stops(gbs.simulate(make(0), steps=14, trials=40, seed=0), None).mean()
    assert float(stops["queries"]) == pytest.approx(np.mean([own.n_queries for own in real]), rel=0.25)
    assert float(stops["confident"]) == pytest.approx(
        np.mean([own.reason == "confident" for own in real]), abs=0.1
    )


def test_the_truth_of_any_job_may_be_weights():
    run = gbs.simulate(JOBS["own"](), steps=0, trials=12, truth=[0] * 16 + [1, 1], seed=0)
    assert set(np.unique(run["sample_stats"]["truth"])) == {16, 17}
