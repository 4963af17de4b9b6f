"""The update, the policies and the loop, on signs."""

import json
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, entropy

import bayes_gbs as gbs
from bayes_gbs import bounds, families, oracles
from bayes_gbs.policies import SGBS, Information, ModifiedSGBS, Random
from tests.helpers import enumerated, sign_matrices

POLICIES = ["sgbs", "modified_sgbs", "information", "random"]
RULES = {
    "plain": SGBS(),
    "strict": ModifiedSGBS(strict=True),
    "nonstrict": ModifiedSGBS(tau=0),
    "tau_half": ModifiedSGBS(),
}


def told(problem, answers, **options):
    search = gbs.Search(problem, **{"confidence": None, "seed": 0} | options)
    for query, answer in answers:
        search.tell(query, answer)
    return search


def odds(search, truth):
    posterior = search.state.posterior
    return np.delete(posterior, truth).sum() / posterior[truth]


def mean_ratio(search, law, truth, alpha):
    """E[C after / C before], by trying both answers to every query that the rule may ask."""
    before, signs, mean = odds(search, truth), search.problem.signs, 0
    for query in np.flatnonzero(law):
        for flip, chance in ((1, 1 - alpha), (-1, alpha)):
            search.tell(query, flip * signs[truth, query])
            mean += law[query] * chance * odds(search, truth) / before
            search.undo()
    return mean


@pytest.mark.versions
@pytest.mark.parametrize("noise", [0.0, 0.15, (0.02, 0.3)])
@pytest.mark.parametrize("n_answers", [0, 1, 25])
def test_update_equals_enumeration_of_the_model(noise, n_answers):
    rng = np.random.default_rng(1)
    signs, prior = rng.choice([-1, 1], (12, 7)), rng.dirichlet(np.ones(12))
    problem, queries = gbs.Problem(signs, noise=noise, prior=prior), rng.integers(7, size=n_answers)
    answers = list(map(oracles.noisy(problem, 3, seed=2), queries))
    exact = enumerated(
        gbs.models.noisy_response, {"hypothesis": 12}, signs, queries, answers, prior=prior, noise=noise
    )
    posterior = told(problem, zip(queries, answers, strict=True)).posterior.to_numpy()
    np.testing.assert_allclose(posterior, exact, rtol=1e-10, atol=0)


@pytest.mark.versions
@pytest.mark.slow
def test_model_samples_signs_at_its_noise_and_funsor_agrees():
    import jax
    from numpyro.contrib.funsor import config_enumerate
    from numpyro.infer import Predictive

    signs, options = np.array([[1, 1, -1], [1, -1, -1]]), {"prior": [0.3, 0.7], "noise": 0.2}
    draws = Predictive(gbs.models.noisy_response, num_samples=4000)(
        jax.random.key(0), signs, [0, 1, 2], **options
    )
    assert np.mean(draws["hypothesis"]) == pytest.approx(0.7, abs=0.03)
    assert np.mean(draws["answers"] != signs[draws["hypothesis"]]) == pytest.approx(0.2, abs=0.02)
    inferred = Predictive(config_enumerate(gbs.models.noisy_response), num_samples=4000, infer_discrete=True)
    drawn = inferred(jax.random.key(1), signs, [1, 1], [1, 1], **options)["hypothesis"]
    assert np.mean(drawn) == pytest.approx(
        told(gbs.Problem(signs, **options), [(1, 1)] * 2).posterior[1], abs=0.03
    )


def test_soft_step_reference_cases(reference):
    for case in reference("soft_step"):
        given_, expected = case["input"], case["expected"]
        prior, alpha = [float(Fraction(p)) for p in given_["prior"]], float(Fraction(given_["alpha"]))
        search = told(
            gbs.Problem(case["matrix"], noise=float(Fraction(given_["beta"])), prior=prior), given_["answers"]
        )
        np.testing.assert_allclose(search.posterior, [p["value"] for p in expected["posterior"]], rtol=1e-12)
        np.testing.assert_allclose(search.state.vote, [float(Fraction(w)) for w in expected["W"]], atol=1e-12)
        assert 1 - gbs.certify(search.problem, true_noise=alpha).decay_rate == pytest.approx(
            expected["one_minus_lambda"]["value"]
        )
        for name, rule in expected["rules"].items():
            law = RULES[name].law(search.state)
            np.testing.assert_allclose(law, [float(Fraction(q)) for q in rule["query_law"]])
            assert mean_ratio(search, law, given_["truth"], alpha) == pytest.approx(
                rule["expected_ratio"]["value"]
            )


@given(sign_matrices(), st.integers(0, 99), st.sampled_from([*RULES.values(), Random()]))
def test_one_step_identity_lemma_2_and_theorem_4_for_every_truth(signs, seed, rule):
    alpha, beta = 0.1, 0.25
    prior = np.random.default_rng(seed).dirichlet(np.full(len(signs), 0.4)) + 1e-6
    search = told(gbs.Problem(signs, noise=beta, prior=prior), [])
    law, p, certificate = (
        rule.law(search.state),
        search.state.posterior,
        gbs.certify(search.problem, true_noise=alpha),
    )
    for truth in range(len(signs)):
        against = (1 - signs[truth] * (p @ signs)) / 2
        ratio = mean_ratio(search, law, truth, alpha)
        assert ratio == pytest.approx(
            1 - bounds.epsilon(alpha, beta) * law @ against / (1 - p[truth]), abs=1e-8
        )
        assert ratio <= 1 + 1e-9
        if certificate.decay_rate and rule in (RULES["tau_half"], RULES["nonstrict"]):
            assert ratio <= 1 - certificate.decay_rate + 1e-9


@given(sign_matrices(8, 8), st.integers(0, 99), st.sampled_from([0.0, 0.1, (0.02, 0.3)]))
def test_information_is_the_mutual_information_and_for_symmetric_noise_the_smallest_vote(signs, seed, noise):
    p = np.random.default_rng(seed).dirichlet(np.ones(len(signs)))
    state = told(gbs.Problem(signs, noise=noise, prior=p), []).state
    false_positive, false_negative = np.broadcast_to(noise, 2)
    yes = np.where(signs > 0, 1 - false_negative, false_positive)
    mutual = entropy([p @ yes, p @ (1 - yes)]) - p @ entropy([yes, 1 - yes])
    np.testing.assert_allclose(state.information, mutual, atol=1e-12)
    chosen = np.flatnonzero(Information().law(state))
    np.testing.assert_allclose(mutual[chosen], mutual.max(), rtol=1e-8)
    if false_positive == false_negative:
        np.testing.assert_allclose(np.abs(p @ signs)[chosen], np.abs(p @ signs).min(), atol=1e-9)


def test_ties_are_drawn_uniformly_among_cells_not_columns():
    problem = gbs.Problem(
        [[1, 1, 1, 1], [1, 1, 1, -1], [-1, -1, -1, 1], [-1, -1, -1, -1]], prior=[1, 1 + 1e-12, 1, 1]
    )
    counts = Counter(gbs.Search(problem, seed=seed).ask() for seed in range(400))
    assert set(counts) == {0, 3} and chisquare(list(counts.values())).pvalue > 0.01
    assert {told(problem, [(0, None), (3, None)], seed=seed).ask() for seed in range(5)} == {1}


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES[:3])
@pytest.mark.parametrize("problem", [families.thresholds(3), gbs.Problem(families.thresholds(3).signs)])
def test_a_far_leader_does_not_stall_the_search(policy, problem):
    search = gbs.Search(
        problem.replace(noise=0.25, prior=[1e-300, 1, 1e-300]), policy=policy, confidence=None, seed=0
    )
    for _ in range(400):
        search.tell(1, -1), search.tell(2, 1)
    assert search.state.log_posterior[2] < -1000 and search.ask() in (1, 2)
    while search.result.best != (2,):
        assert search.result.n_queries < 4500
        search.tell(query := search.ask(), query > 2)


@pytest.mark.slow
def test_ten_thousand_updates_stay_finite():
    search = gbs.Search(families.thresholds(16, noise=0.2), confidence=None, budget=10_000, seed=0)
    result = search.run(oracles.noisy(search.problem, 5, seed=0))
    assert (result.best, result.reason, result.probability) == ((5,), "budget", 1.0)
    assert np.isfinite(search.state.log_posterior).all() and search.posterior.sum() == pytest.approx(1)


@pytest.mark.parametrize("policy", [*POLICIES, lambda state, rng: rng.choice(np.flatnonzero(state.open))])
@pytest.mark.parametrize(
    "problem",
    [families.thresholds(9), families.dyadic(8), families.intervals([(0, 0.7), (0.1, 1), (0.2, 0.7)])],
)
def test_every_policy_finds_every_truth_without_noise(policy, problem):
    for truth in problem.hypotheses:
        search = gbs.Search(problem, policy=policy, confidence=1, seed=truth)
        assert search.run(oracles.noisy(problem, truth)).best == (truth,)
        assert search.posterior.tolist() == [float(h == truth) for h in problem.hypotheses]


def test_reasons_and_their_order():
    problem = gbs.Problem([[1, 1], [1, -1], [-1, -1]])
    assert told(problem, []).result.reason == "running"
    assert told(problem, [], budget=0).result.reason == "budget"
    assert told(problem, [(0, None), (1, None)], budget=0).result.reason == "exhausted"
    assert told(problem, [(0, -1)]).result.reason == "exhausted"
    assert told(problem, [(0, -1)], confidence=0.9, budget=1).result.reason == "confident"
    ruled_out = told(problem, [(0, -1), (1, 1), (1, -1)], budget=1)
    assert ruled_out.result == gbs.Result((), 0.0, 3, "no_fit", 1.0)
    assert ruled_out.ask() is None and ruled_out.posterior.tolist() == [0, 0, 0]
    ruled_out.undo(), ruled_out.undo()
    assert ruled_out.result.best == (2,)


def test_a_probability_equal_to_the_confidence_is_enough():
    assert told(gbs.Problem([[1], [-1]], noise=0.05), [(0, 1)], confidence=0.95).result.reason == "confident"


def test_equal_rows_are_named_together_and_count_as_one():
    frame = pd.DataFrame([[1, 0], [0, 1], [1, 0]], index=["a", "b", "c"], columns=["x", "y"])
    result = gbs.Search(gbs.Problem(frame, noise=0.1), seed=0).run(lambda query: query == "x")
    assert result.best == ("a", "c") and result.reason == "confident" and result.probability > 0.95


def test_a_skipped_query_can_leave_a_search_that_cannot_become_sure():
    search = told(families.thresholds(4, noise=0.1), [(2, None)], confidence=0.95)
    result = search.run(lambda query: query > 1)
    assert result.reason == "exhausted" and result.probability == pytest.approx(0.5)
    assert 2 not in dict(search.history[1:])


def test_ask_repeats_itself_and_undo_restores_everything():
    search = gbs.Search(families.thresholds(50, noise=0.1), policy="random", seed=3)
    before = search.ask(), search.result, search.posterior.tolist()
    assert search.ask() == before[0]
    search.tell(7, True), search.undo()
    assert (search.ask(), search.result, search.posterior.tolist()) == before
    with pytest.raises(ValueError, match="no answer to undo"):
        search.undo()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": [1, -1]}, "weight -1.0"),
        ({"prior": [1, math.nan]}, "weight nan"),
        ({"prior": [1]}, "length 2"),
        ({"prior": [0, 0]}, "0 everywhere"),
        ({"prior": {0: 1}}, "no weight to 1"),
        ({"noise": 0.5}, r"\[0, 0.5\), not 0.5"),
        ({"noise": -0.1}, "not -0.1"),
        ({"noise": math.nan}, "not nan"),
        ({"noise": "0.1"}, "not '0.1'"),
        ({"noise": (0.1, 0.1, 0.1)}, "pair"),
        ({"signs": pd.DataFrame([[1], [0]], columns=[None])}, "column without a name"),
        ({"signs": []}, "not empty"),
        ({"signs": [[1, 1], [1]]}, "equal length"),
        ({"signs": [[1, 2]]}, "holds 2 in row 0, column 1"),
        ({"signs": [[1, 0, -1]]}, "holds 0"),
        ({"signs": [[1, math.nan]]}, "holds nan"),
        ({"signs": pd.DataFrame([[1], [0]], index=["a", "a"])}, "more than one row named 'a'"),
    ],
)
def test_bad_problems(options, message):
    with pytest.raises(ValueError, match=message):
        gbs.Problem(**{"signs": [[1], [-1]]} | options)


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "best"},
        {"confidence": 1.5},
        {"confidence": 0},
        {"budget": -1},
        {"budget": 2.5},
        {"seed": -1},
    ],
)
def test_bad_search_options(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        gbs.Search(families.thresholds(3), **options)


@pytest.mark.parametrize(
    ("query", "answer"), [(9, 1), (-1, 1), ("a", 1), (1.5, 1), (1, 2), (1, "maybe"), (1, math.nan), (1, [1])]
)
def test_a_bad_tell_changes_nothing(query, answer):
    search = told(families.thresholds(3, noise=0.1), [(1, 1)])
    before = search.history, search.ask(), search.result
    with pytest.raises(ValueError, match="is not a"):
        search.tell(query, answer)
    assert (search.history, search.ask(), search.result) == before


def test_a_policy_must_return_an_open_query():
    with pytest.raises(ValueError, match="index from 0 to 3"):
        gbs.Search(families.thresholds(3), policy=lambda state, rng: 4).ask()
    with pytest.raises(ValueError, match="may not be asked"):
        told(families.thresholds(3), [(1, None)], policy=lambda state, rng: 1).ask()


def test_a_series_prior_is_matched_by_name():
    frame = pd.DataFrame([[1], [0]], index=["a", "b"])
    assert gbs.Problem(frame, prior=pd.Series({"b": 3, "a": 1})).prior.tolist() == [0.25, 0.75]


def test_names_stay_text_in_a_notebook_and_results_are_plain_json():
    frame = pd.DataFrame([[1], [0]], index=["<b>", "\x1b[31m"], columns=["<i>"])
    search = told(gbs.Problem(frame), [("<i>", 1)])
    assert all(
        "<i>" not in shown._repr_html_() and "&lt;b&gt;" in shown._repr_html_()
        for shown in (search.problem, search.result)
    )
    assert "\x1b" not in str(told(search.problem, [("<i>", 0)]).result)
    assert json.loads(json.dumps(vars(told(families.thresholds(2), [(1, 1)]).result)))["best"] == [0]
