"""The paper's α_x: a flip rate for each query."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

import bayes_gbs as gbs
from bayes_gbs import bounds, diagnostics, families
from tests.finite.test_search import mean_ratio, told
from tests.helpers import ZOO, enumerated, sign_matrices
from tests.simulation.test_simulation import check_by_replay, errors

RNG = np.random.default_rng(0)
#: Its columns come in equal pairs, whose rates differ.
SIGNS = np.repeat(RNG.choice([-1, 1], (8, 5)), 2, axis=1)
RATES = dict(enumerate(RNG.uniform(0, 0.4, 10).round(2).tolist()))


@pytest.mark.slow
def test_the_update_and_the_information_are_those_of_the_model():
    queries, answers, prior = [0, 1, 1, 4, 9], [1, -1, 1, 1, -1], np.arange(1, 9)
    search = told(gbs.Problem(SIGNS, noise=RATES, prior=prior), zip(queries, answers, strict=True))
    exact = enumerated(
        gbs.models.noisy_response, {"hypothesis": 8}, SIGNS, queries, answers, prior=prior, noise=RATES
    )
    np.testing.assert_allclose(search.posterior, exact, rtol=1e-10)
    rates = np.array(list(RATES.values()))
    yes = np.where(SIGNS > 0, 1 - rates, rates)
    information = entropy([exact @ yes, 1 - exact @ yes]) - exact @ entropy([yes, 1 - yes])
    np.testing.assert_allclose(search.belief.information, information, atol=1e-12)
    assert search.ask() == information.argmax() and search.problem.noise == RATES


def test_the_cleaner_of_two_equal_columns_is_asked(write):
    frame = pd.DataFrame([[1, 1], [0, 0]], columns=["cheap", "careful"])
    for problem in (gbs.Problem(frame), gbs.read_table(write(frame.to_csv()))):
        noisy = problem.replace(noise={"Cheap": 0.3, "careful": 0.01})
        assert {gbs.Search(noisy, seed=seed).ask() for seed in range(5)} == {"careful"}
        assert gbs.Search(noisy.replace(noise=0.1), seed=0).ask() == "cheap"


def test_a_table_takes_it_as_it_takes_a_file_of_questions(write):
    rates = defaultdict(lambda: 0.05, flies=0.3)
    by_file = gbs.read_table(write(ZOO), questions=write("query,noise\nflies,0.3\n", "questions.csv"))
    answers = [("flies", "no"), ("weight", 4)]
    one, other = (told(problem, answers) for problem in (gbs.read_table(write(ZOO), noise=rates), by_file))
    np.testing.assert_allclose(one.posterior, other.posterior)
    np.testing.assert_allclose(one.belief.information, other.belief.information, atol=1e-12)


@pytest.mark.slow
def test_a_batch_replays_in_the_loop_and_its_claims_are_true():
    problem = gbs.Problem(SIGNS, noise=RATES)
    check_by_replay(problem, None, gbs.simulate(problem, steps=6, trials=8, seed=0), 1e-8)
    run = gbs.simulate(problem, steps=6, trials=3000, policy="random", seed=0)
    claimed = run["sample_stats"]["probability"].mean(("chain", "draw"))
    np.testing.assert_allclose(errors(run), 1 - claimed, atol=0.03)
    assert diagnostics.supermartingale(run)["holds"]


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["sgbs", lambda state, rng: 1])
def test_simulated_answers_are_wrong_at_their_own_querys_rate(policy):
    problem = gbs.Problem([[1, 1, 1], [1, -1, 1]], noise=0.1)
    run = gbs.simulate(
        problem, steps=1, trials=600, true_noise={0: 0.0, 1: 0.3, 2: 0.0}, policy=policy, seed=0
    )
    assert errors(run)[1] == pytest.approx(0.3, abs=0.06)
    np.testing.assert_allclose(run["sample_stats"]["ratio"][..., 1], 1 - bounds.epsilon(0.3, 0.1), rtol=1e-4)


@given(sign_matrices(), st.integers(0, 99))
def test_theorem_4_holds_at_the_hardest_query(signs, seed):
    rng = np.random.default_rng(seed)
    alpha = rng.uniform(0, 0.2, signs.shape[1])
    beta, prior = alpha + rng.uniform(0.01, 0.25, len(alpha)), rng.dirichlet(np.ones(len(signs)))
    search = told(gbs.Problem(signs, noise=dict(enumerate(beta)), prior=prior), [])
    found = gbs.certify(search.problem, true_noise=dict(enumerate(alpha)))
    plain = gbs.certify(gbs.Problem(signs, prior=prior), true_noise=alpha.min())
    assert (found.noise, found.true_noise, found.capacity_floor) == (
        beta.max(),
        alpha.max(),
        plain.capacity_floor,
    )
    if found.decay_rate is not None:
        least = min(map(bounds.epsilon, alpha, beta))
        assert found.decay_rate == pytest.approx(least * min((1 - found.coherence) / 2, 0.25))
        law = gbs.policies.ModifiedSGBS().law(search.state)
        for truth in range(len(signs)):
            ratio = sum(
                mean_ratio(search, law * (np.arange(len(law)) == q), truth, alpha[q]) for q in range(len(law))
            )
            assert ratio <= 1 - found.decay_rate + 1e-9


def test_one_query_that_is_noisier_than_assumed_voids_the_bound():
    found = gbs.certify(families.thresholds(3, noise=0.2), true_noise={0: 0.1, 1: 0.3, 2: 0.1, 3: 0.1})
    assert found.decay_rate is None and "true noise 0.3" in found.void["decay_rate"]


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ({0: 0.1}, "no rate for 1, 2"),
        ({0: 0.1, 1: 0.1, 7: 0.1}, "7 is not a query"),
        ({0: 0.5}, "rate of 0 must"),
    ],
)
def test_bad_rates(noise, message):
    with pytest.raises(ValueError, match=message):
        families.thresholds(2, noise=noise)


def test_there_is_no_one_rate_to_report_and_the_advice_suits_every_query():
    rates = {query: 0.3 if query else 0.02 for query in range(9)}
    problem = gbs.families.thresholds(8, noise=rates)
    with pytest.raises(ValueError, match="no marginal of 'noise'"):
        gbs.Search(problem).marginal("noise")
    advised = float(gbs.certify(problem).void["decay_rate"].rpartition("=")[2])
    assert gbs.certify(problem.replace(noise=advised), true_noise=rates).decay_rate > 0
