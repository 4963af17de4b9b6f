"""Batched simulation, held to the ask/tell loop."""

from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import numpyro.distributions as dist
import pytest
import xarray as xr

import bayes_gbs as gbs
from bayes_gbs import examples, families
from bayes_gbs._finite.policies import resolve
from bayes_gbs._simulation import batched
from bayes_gbs.policies import ModifiedSGBS
from tests.helpers import ZOO

RNG = np.random.default_rng(0)
LINES = families.halfspaces(
    RNG.normal(size=(9, 2)), RNG.normal(size=9), noise=0.2, prior=RNG.dirichlet(np.ones(9))
)
TWINS = gbs.Problem(np.tile(RNG.choice([-1, 1], (6, 8)), (2, 1))[:9], noise=0.1)


def errors(run):
    return run["posterior"]["error"].mean(("chain", "draw")).values


def check_by_replay(problem, policy, run, tolerance):
    """Each step asks what the policy may ask, and some answer takes the search to the recorded odds and ratio."""
    rule, likelihood = resolve(policy, gbs.Search(problem).belief), problem.likelihood
    for trial in range(run["posterior"].sizes["draw"]):
        own = {
            name: values[0, trial].values
            for group in ("posterior", "sample_stats")
            for name, values in run[group].items()
        }
        search = gbs.Search(problem, confidence=None)
        rows = problem.layout.row_mass(np.arange(len(problem.hypotheses)) == own["truth"]).nonzero()[0]
        of_row = (
            np.arange(likelihood.n_rows) if problem.layout.targets is None else problem.layout.targets.of_row
        )
        truth = of_row == of_row[rows[0]]

        def log_odds(state, truth=truth):
            with np.errstate(divide="ignore"):
                return np.log(state.mass[:, ~truth].sum()) - np.log(state.mass[:, truth].sum())

        state = search.state
        assert own["log_C"][0] == pytest.approx(log_odds(state), abs=tolerance)
        for query, log_C, error in zip(own["query"][1:], own["log_C"][1:], own["error"][1:], strict=True):
            assert (query >= 0) == state.scores.live
            if query >= 0:
                query = int(state.first_open(likelihood.cell[query]))
                assert rule.law(state)[query] > 0
                state = min(
                    (state.after(query, a) for a in likelihood.answers(query)),
                    key=lambda s, c=log_C: abs(log_odds(s) - c),
                )
            assert log_C == pytest.approx(log_odds(state), abs=tolerance)
            mass = np.bincount(of_row, state.mass.sum(axis=0))
            behind = mass.max() - mass[of_row[rows[0]]]
            assert error if behind > 1e-5 else not error or np.sort(mass)[-2] > mass.max() - 1e-5


@pytest.mark.versions
@pytest.mark.parametrize("policy", ["sgbs", "modified_sgbs", ModifiedSGBS(strict=True), "information"])
def test_batched_signs_replay_in_the_loop(policy):
    check_by_replay(LINES, policy, gbs.simulate(LINES, steps=12, trials=8, policy=policy, seed=0), 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.2, (0.05, 0.3), dist.Beta(2, 10)])
def test_batched_thresholds_replay_in_the_loop(noise):
    problem = families.thresholds(12, noise=noise, prior=np.random.default_rng(1).dirichlet(np.ones(12)))
    check_by_replay(problem, None, gbs.simulate(problem, steps=10, trials=8, seed=0), 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "options"),
    [
        ("information", {}),
        ("sgbs", {"repeat": True}),
        ("random", {"group": "kind"}),
        (None, {"noise": dist.Beta(2, 10)}),
    ],
)
def test_batched_tables_replay_in_the_loop(write, policy, options):
    problem = gbs.read_table(write(ZOO), prior=[5, 4, 3, 2, 1], **options)
    check_by_replay(problem, policy, gbs.simulate(problem, steps=5, trials=8, policy=policy, seed=0), 1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("problem", [LINES, LINES.replace(noise=(0.1, 0.3))])
def test_a_driven_policy_meets_the_same_truths_and_noise(problem):
    options = {"steps": 4, "trials": 30, "true_noise": 0.15, "seed": 5}
    batch = gbs.simulate(problem, policy="information", **options)
    driven = gbs.simulate(
        problem, policy=lambda state, rng: gbs.policies.Information()(state, rng), **options
    )
    assert (batch["sample_stats"]["truth"] == driven["sample_stats"]["truth"]).all()
    # Opposite cells tie, and are flipped alike unless the two rates differ.
    same = (batch["sample_stats"]["query"] == driven["sample_stats"]["query"]).all(
        "step"
    ).values | problem.noise_rates.symmetric
    assert same.sum() > 15
    for group, name in (("posterior", "log_C"), ("sample_stats", "ratio"), ("sample_stats", "probability")):
        np.testing.assert_allclose(
            batch[group][name].values[same], driven[group][name].values[same], atol=1e-4
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "problem",
    [
        TWINS,
        families.thresholds(20, noise=(0.05, 0.3)),
        gbs.read_table(examples.MINERALS, noise=0.3, none_of_these=0),
    ],
)
def test_claims_match_errors_when_the_noise_is_as_assumed(problem):
    run = gbs.simulate(problem, steps=6, trials=3000, seed=1)
    np.testing.assert_allclose(
        errors(run), 1 - run["sample_stats"]["probability"].mean(("chain", "draw")), atol=0.03
    )


def test_shape_of_the_result_and_a_fixed_truth():
    run = gbs.simulate(families.thresholds(8), steps=5, trials=2000, truth=0, seed=0)
    assert isinstance(run, xr.DataTree) and set(run["posterior"].data_vars) == {"log_C", "error"}
    assert dict(run["posterior"].sizes) == {"chain": 1, "draw": 2000, "step": 6}
    np.testing.assert_allclose(errors(run), [7 / 8, 3 / 4, 1 / 2, 0, 0, 0], atol=0.04)
    np.testing.assert_allclose(
        run["posterior"]["log_C"][0, 0], [np.log(7), np.log(3), 0, -np.inf, -np.inf, -np.inf], atol=1e-6
    )
    assert (run["sample_stats"]["query"][..., 4:] == -1).all()
    weighted = gbs.simulate(
        families.thresholds(8), steps=0, trials=2000, truth=[0, 1, 0, 0, 0, 0, 0, 3], seed=0
    )
    assert np.bincount(weighted["sample_stats"]["truth"][0]) / 2000 == pytest.approx(
        [0, 0.25, 0, 0, 0, 0, 0, 0.75], abs=0.03
    )


def test_a_truth_that_is_ruled_out_is_an_error_and_never_nan():
    run = gbs.simulate(families.thresholds(8), steps=6, trials=2000, true_noise=0.2, policy="random", seed=0)
    log_C = run["posterior"]["log_C"]
    assert (
        np.isposinf(log_C).any()
        and not log_C.isnull().any()
        and run["posterior"]["error"].values[np.isposinf(log_C)].all()
    )
    asked = np.bincount(run["sample_stats"]["query"][0, :, 1])
    assert asked == pytest.approx([2000 / 9] * 9, rel=0.25)


def test_single_precision_does_not_stall_behind_a_far_leader():
    problem = gbs.Problem(families.thresholds(3).signs, noise=0.25, prior=[1e-60, 1, 1e-60])
    run = gbs.simulate(problem, steps=300, trials=4, truth=2, true_noise=0, policy="sgbs", seed=0)
    assert errors(run)[[100, 300]].tolist() == [1, 0] and np.isfinite(run["posterior"]["log_C"]).all()


class Backwards(Executor):
    """Runs everything that was submitted, last first, when the first result is wanted."""

    def __init__(self):
        self.waiting = []

    def submit(self, work, *arguments):
        future = Future()
        self.waiting.append((future, work, arguments))

        def result():
            while self.waiting:
                own, work, arguments = self.waiting.pop()
                own.set_result(work(*arguments))
            return Future.result(future)

        future.result = result
        return future


@pytest.mark.slow
@pytest.mark.parametrize("problem", [LINES, LINES.replace(noise=(0.1, 0.3))])
def test_chunks_change_nothing_and_compile_once(monkeypatch, problem):
    whole = gbs.simulate(problem, steps=5, trials=50, seed=2)
    monkeypatch.setattr(batched, "_MOST_TRIALS", 16)
    chunked = gbs.simulate(problem, steps=5, trials=50, seed=2)
    compiled = batched._trials._cache_size()
    xr.testing.assert_allclose(whole["posterior"].to_dataset(), chunked["posterior"].to_dataset(), atol=1e-5)
    with ThreadPoolExecutor(3) as threads:
        for executor in (Backwards(), threads):
            assert gbs.simulate(problem, steps=5, trials=50, seed=2, executor=executor).identical(chunked)
    other = gbs.simulate(problem.replace(prior=np.ones(9)), steps=5, trials=50, true_noise=0.05, seed=3)
    assert batched._trials._cache_size() == compiled and not other.equals(chunked)


@pytest.mark.versions
def test_the_users_precision_is_left_alone():
    import jax

    single = gbs.simulate(TWINS, steps=3, trials=20, seed=0)
    assert not jax.config.jax_enable_x64
    with jax.enable_x64(True):
        assert gbs.simulate(TWINS, steps=3, trials=20, seed=0).identical(single)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": -1}, "steps must be"),
        ({"trials": 0}, "trials must be"),
        ({"trials": 10**9}, "past the limit"),
        ({"true_noise": 0.6}, "true_noise must be"),
        ({"truth": 99}, "not a hypothesis"),
        ({"truth": [1, 2]}, "length 9"),
        ({"executor": "dask"}, "executor must be"),
        ({"policy": "sgbs", "algorithm": print}, "instead of a policy"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        gbs.simulate(LINES, **{"steps": 3, "trials": 3} | options)
