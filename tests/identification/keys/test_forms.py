"""Characters that depend on others, in taxa whose controlling characters vary."""

import itertools
from collections import Counter

import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayes_gbs as gbs
from tests.jobs import GRASSES, grasses

OPTIONS = [
    {},
    {"noise": 0, "none_of_these": 0},
    {"noise": (0.02, 0.2), "repeat": True},
    {"noise": dist.Beta(2, 12), "group": "hairs"},
]


def wandered(problem, rng, n_answers):
    """The answers of a random world to random open questions, and the belief after them."""
    belief, answers = gbs.Search(problem).belief, []
    oracle = belief.oracle(belief.draw(rng), rng)
    while len(answers) < n_answers and belief.open.any():
        query = belief.random_query(rng)
        answers.append((query, oracle(problem.queries[query])))
        belief = belief.after(*answers[-1])
    return answers, belief


def assert_coherent(belief, queries, *, is_exact=True):
    for query in queries:
        futures = [
            (p, belief.update(query, answer)) for answer, p in belief.predictive(query).items() if p > 0
        ]
        assert sum(p for p, _ in futures) == pytest.approx(1, abs=1e-9)
        np.testing.assert_allclose(
            sum(p * later.posterior for p, later in futures), belief.posterior, atol=1e-9
        )
        if is_exact and belief.open[query]:
            fall = belief.entropy - sum(p * later.entropy for p, later in futures)
            assert belief.information[query] == pytest.approx(fall, abs=1e-9)


@pytest.mark.parametrize("options", range(len(OPTIONS)))
def test_the_predictive_the_update_and_the_information_are_of_one_model(options, write):
    options = dict(OPTIONS[options])
    if "group" in options:
        options |= {"path": write(GRASSES.read_text().replace("yes|no\ns", "yes\ns"))}
    problem = grasses(**options)
    for seed in range(8):
        answers, belief = wandered(problem, np.random.default_rng(seed), seed % 4)
        assert_coherent(belief, range(len(problem.queries)), is_exact="group" not in options)
        for order in itertools.permutations(answers):
            np.testing.assert_allclose(
                problem.initial_belief().replay(order).posterior, belief.posterior, atol=1e-12
            )


ENTRIES = st.sampled_from(["a", "b", "a|b", "a|b|c", "c", "?", "n/a", "a|n/a"])


@given(
    st.lists(st.tuples(*[ENTRIES] * 4), min_size=2, max_size=4), st.sampled_from([0, 0.1]), st.integers(0, 99)
)
def test_any_key_is_coherent(tmp_path_factory, rows, noise, seed):
    folder = tmp_path_factory.mktemp("key")
    lines = [
        "name,w,x,y,z",
        "all a,a,a,a,a",
        "all b,b,b,b,b",
        *(f"r{i}," + ",".join(row) for i, row in enumerate(rows)),
    ]
    (folder / "key.csv").write_text("\n".join(lines))
    (folder / "q.csv").write_text("query,inapplicable_if\nx,w=a\ny,w=b\nz,x=b; y=a\n")
    problem = gbs.read_table(folder / "key.csv", questions=folder / "q.csv", noise=noise)
    assert_coherent(wandered(problem, np.random.default_rng(seed), seed % 3)[1], range(4))


def test_a_key_too_large_to_write_out_is_scored_alike(monkeypatch):
    small = grasses()
    monkeypatch.setattr("bayes_gbs._jobs.identification.keys.likelihood._WRITTEN_OUT_UP_TO", 0)
    large = grasses()
    assert type(large.masses) is not type(small.masses)
    for answers in ([], [(4, "yes")], [(0, "yes")]):
        beliefs = [problem.initial_belief().replay(answers) for problem in (small, large)]
        np.testing.assert_allclose(*(belief.information[belief.open] for belief in beliefs), atol=1e-12)


def test_nested_controllers_equal_brute_force():
    """The taxon p is awnless half the time; else its awn is straight, or bent and then twisted or not."""
    belief = grasses(noise=0, none_of_these=0).initial_belief().with_prior([1, 0, 0, 0, 0, 0])
    specimens = {
        ("no", "n/a", "n/a"): 1 / 2,
        ("yes", "straight", "n/a"): 1 / 4,
        ("yes", "bent", "yes"): 1 / 8,
        ("yes", "bent", "no"): 1 / 8,
    }
    for (specimen, share), order in itertools.product(specimens.items(), itertools.permutations(range(3))):
        later, log_share = belief, 0.0
        for query in order:
            answer = later.parse(query, specimen[query])
            log_share, later = log_share + later.log_predictive(query, answer), later.update(query, answer)
        assert np.exp(log_share) == pytest.approx(share)


def test_a_count_can_control(write):
    questions = write("query,inapplicable_if\nclaws,legs=0\n", "questions.csv")
    table = write("name,legs,claws\np,0|4,yes\nq,4,yes\nr,2,no\n")
    search = gbs.Search(gbs.read_table(table, questions=questions, noise=0, none_of_these=0))
    search.tell("legs", 4), search.tell("claws", "yes")
    assert search.posterior.tolist() == pytest.approx([1 / 3, 2 / 3, 0])


def test_hedged_and_joined_answers_are_sums_of_plain_ones():
    belief = grasses().initial_belief().update(3, "n/a")

    def chance(answer):
        return np.exp(belief.log_predictive(1, belief.parse(1, answer)))

    assert chance("bent|n/a") == pytest.approx(chance("bent") + chance("n/a"))
    assert sum(chance(f"probably {answer}") for answer in ("bent", "straight", "n/a")) == pytest.approx(1)


def test_a_simulated_specimen_is_of_one_form():
    problem = grasses(noise=0, none_of_these=0)
    oracles = (gbs.oracles.noisy(problem, "p", seed=seed) for seed in range(200))
    seen = Counter((oracle("shape"), oracle("awn")) for oracle in oracles)
    assert set(seen) == {("n/a", "no"), ("bent", "yes"), ("straight", "yes")}
    assert stats.binomtest(seen["n/a", "no"], 200).pvalue > 0.001


def test_simulated_odds_are_a_martingale():
    """Under the search's own model, the exact expected ratio of the odds is 1 at every step."""
    ratio = gbs.simulate(grasses(noise=0.1), steps=4, trials=30, seed=0)["sample_stats"]["ratio"].values
    assert np.isfinite(ratio).sum() > 60
    np.testing.assert_allclose(ratio[np.isfinite(ratio)], 1, rtol=1e-5)


def test_real_grasses_are_coherent(shared):
    problem = gbs.read_table(shared / "data" / "keys" / "delta_grasses")
    linked = list(problem.likelihood.links)
    belief = problem.initial_belief()
    for query in linked[:3]:
        belief = belief.after(query, max(chances := belief.predictive(query), key=chances.get))
    assert_coherent(belief, [query for query in linked if len(belief.predictive(query)) < 10][:8])
