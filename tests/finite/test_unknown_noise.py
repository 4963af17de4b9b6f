"""The joint posterior of the hypothesis and its rates."""

import arviz_stats as azs
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special

import bayes_gbs as gbs
from bayes_gbs import diagnostics, families, oracles
from tests.finite.test_search import told
from tests.helpers import ZOO


def log_marginal(a, b, wrong, right):
    """Of so many wrong and right answers under Beta(a, b) cut at 1/2, up to a constant."""
    return special.betaln(a + wrong, b + right) + np.log(special.betainc(a + wrong, b + right, 0.5))


def answered(noise, n, true_noise=0.2, size=6):
    problem = families.thresholds(size, noise=noise)
    oracle, queries = (
        oracles.noisy(problem, 2, noise=true_noise, seed=0),
        np.random.default_rng(0).integers(size + 1, size=n),
    )
    answers = np.array([oracle(query) for query in queries])
    return told(problem, zip(queries, answers, strict=True)), problem.signs[:, queries], answers


@pytest.mark.parametrize(("a", "b"), [(1.0, 1.0), (0.5, 0.5), (0.125, 3.0), (2.0, 18.0), (200.0, 1800.0)])
@pytest.mark.parametrize(("n", "tolerance"), [(0, 1e-9), (30, 1e-8), (1000, 1e-5)])
def test_one_rate_against_the_closed_form(a, b, n, tolerance):
    search, signs, answers = answered(dist.Beta(a, b), n)
    wrong = (signs != answers).sum(axis=1)
    log_joint = log_marginal(a, b, wrong, n - wrong)
    exact = special.log_softmax(log_joint)
    np.testing.assert_allclose(search.state.log_posterior[exact > -200], exact[exact > -200], atol=tolerance)
    mean = special.softmax(log_joint) @ np.exp(log_marginal(a + 1, b, wrong, n - wrong) - log_joint)
    rate = search.marginal("noise")
    assert rate.index @ rate == pytest.approx(mean, rel=tolerance)


def test_a_pair_of_rates_against_the_closed_form():
    search, signs, answers = answered((dist.Beta(1, 9), dist.Beta(2, 4)), 40, (0.05, 0.3))
    counts = [
        [((signs == sign) & (answers == answer)).sum(axis=1) for answer in (-sign, sign)] for sign in (-1, 1)
    ]
    exact = special.softmax(log_marginal(1, 9, *counts[0]) + log_marginal(2, 4, *counts[1]))
    np.testing.assert_allclose(search.posterior, exact, rtol=1e-8)
    means = [
        search.marginal(name).index @ search.marginal(name) for name in ("false_positive", "false_negative")
    ]
    assert means[0] < 0.15 < means[1]


@pytest.mark.slow
def test_the_model_integrated_over_its_rate_gives_the_same():
    import jax
    from numpyro.infer.util import log_density

    search, _, answers = answered(dist.Uniform(0.05, 0.3), 12)
    arguments = search.problem.signs, [query for query, _ in search.history], answers
    nodes, weights = np.polynomial.legendre.leggauss(12)

    def density(hypothesis, rate):
        options = {"prior": None, "noise": dist.Uniform(0.05, 0.3)}
        return log_density(
            gbs.models.noisy_response, arguments, options, {"hypothesis": hypothesis, "noise": rate}
        )[0]

    with jax.enable_x64(True):
        joint = np.exp(jax.vmap(jax.vmap(density, (None, 0)), (0, None))(np.arange(6), 0.175 + 0.125 * nodes))
    np.testing.assert_allclose(search.posterior, joint @ weights / (joint @ weights).sum(), rtol=1e-10)


@pytest.mark.slow
def test_the_model_draws_rates_below_a_half():
    import jax
    from numpyro.infer import Predictive

    draws = Predictive(gbs.models.noisy_response, num_samples=2000)(
        jax.random.key(0), [[1]], [0], prior=None, noise=dist.Beta(1, 1)
    )
    assert draws["noise"].max() <= 0.5 and draws["noise"].mean() == pytest.approx(0.25, abs=0.015)


def test_queries_are_chosen_by_information_under_the_joint_posterior(write):
    from scipy.stats import entropy

    for problem, first in (
        (families.thresholds(5, noise=(0.02, dist.Beta(1, 3))), (2, 1)),
        (gbs.read_table(write(ZOO), noise=dist.Beta(1, 3)), ("flies", "no")),
    ):
        state = told(problem, [first]).state
        for query, found in enumerate(state.information):
            terms, relatives = problem.likelihood.with_relatives(query)
            if problem.none_of_these:  # It is the fresh row and copies of the others, all one target.
                copies = [
                    (1 - rate) * relatives[:, :-1] + rate * terms[:, -1:] for rate in (0.05, 0.15, 0.3, 0.6)
                ]
                terms = np.hstack([terms, *copies])
            by_row = np.einsum("gr,gk,kra->ra", state.mass, problem.noise_rates.basis, terms)
            n = len(problem.hypotheses)
            joint = np.maximum(np.vstack([by_row[:n], by_row[n:].sum(axis=0)]), 0)
            assert found == pytest.approx(
                entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel()), abs=1e-12
            )


def test_simulated_worlds_draw_their_rate_from_a_prior():
    problem, law = families.thresholds(2, noise=0.03), dist.Uniform(0.1, 0.5)
    run = gbs.simulate(problem, true_noise=law, steps=1, trials=4000, seed=0)
    assert float(run["posterior"]["error"][..., 1].mean()) == pytest.approx(0.3, abs=0.025)


@pytest.mark.versions
@pytest.mark.slow
def test_nuts_agrees_with_the_exact_posterior_and_with_exact_leave_one_out():
    search, _, _ = answered(dist.Beta(2, 8), 25)
    run, exact = diagnostics.sample_noise(search, draws=600, warmup=300, seed=0), search.marginal("noise")
    summary = azs.summary(run, var_names=["noise"], round_to="none").loc["noise"]
    assert abs(summary["mean"] - exact.index @ exact) < 4 * summary["mcse_mean"] and summary["r_hat"] < 1.02
    np.testing.assert_allclose(
        np.bincount(run["posterior"]["hypothesis"].values.ravel(), minlength=6) / 1200,
        search.posterior,
        atol=0.05,
    )
    np.testing.assert_allclose(
        azs.loo(run, pointwise=True).elpd_i, diagnostics.leave_one_out(search)["elpd"], atol=0.08
    )


@pytest.mark.slow
def test_a_rate_per_query_finds_the_unreliable_one():
    problem, rates = families.thresholds(4, noise=dist.Beta(2, 8)), [0.03, 0.03, 0.03, 0.45, 0.03]
    oracle = oracles.noisy_per_query(problem, 0, rates, seed=0)
    run = diagnostics.sample_noise(
        told(problem, [(q, oracle(q)) for q in list(range(5)) * 30]),
        per_query=True,
        draws=300,
        warmup=300,
        seed=0,
    )
    means = run["posterior"]["query_noise"].mean(("chain", "draw")).to_series()
    assert means["3"] > 0.25 > 0.12 > means.drop("3").max() and run["log_likelihood"]["answers"].shape == (
        2,
        300,
        150,
    )


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        (dist.Uniform(0.6, 0.9), "no mass"),
        (dist.Bernoulli(0.1), "continuous"),
        (dist.Beta(np.ones(2), 9), "one number"),
    ],
)
def test_bad_priors_on_the_rate(noise, message):
    with pytest.raises(ValueError, match=message):
        families.thresholds(3, noise=noise)
