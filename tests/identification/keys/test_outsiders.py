"""A specimen that is in no row: its model against brute force, and what a search then says."""

import itertools

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.contrib.funsor import config_enumerate
from numpyro.infer import Predictive
from scipy.stats import entropy

import bayes_gbs as gbs
from tests.finite.test_search import told
from tests.helpers import enumerated
from tests.identification.commands.test_cli import as_json

RATES = (0.05, 0.15, 0.3, 0.6, 1.0)
#: The third column is the opposite of the first.
SIGNS = np.array([[1, 1, 0, 0], [1, 0, 0, 1], [0, 0, 1, 1], [0, 1, 1, 1]])
LEAD = [1.5, 11.3, "metallic", "grey", "grey", "none", "no", "no", "no", "no", "yes", "no"]


def table(write, signs, **options):
    header = ",".join(["name", *(f"q{column}" for column in range(signs.shape[1]))])
    rows = [",".join([f"r{place}", *map(str, row)]) for place, row in enumerate(signs)]
    return gbs.read_table(write("\n".join([header, *rows])), **options)


def brute_force(problem, answers, noise, character=(0, 1, 0, 3)):
    """The joint probability of the answers and each row, then "none of these", over all that an outsider may be."""
    n, outside = len(SIGNS), problem.none_of_these
    loose = 0.1 + 0.9 / (n + 1)

    def chance(row, query, answer):
        return 1 - noise if SIGNS[row, query] == answer else noise

    def on_its_own(query, answer):
        return (0.9 / (n + 1) * np.mean([chance(row, query, answer) for row in range(n)]) + 0.1 / 2) / loose

    total, characters = 0, sorted({character[query] for query, _ in answers})
    weights = zip(RATES, problem.likelihood.rate_weights, strict=True)
    for (rate, weight), copied in itertools.product(weights, range(n)):
        law = np.append((1 - rate) * np.eye(n)[copied] + rate * (1 - loose) / n, rate * loose)
        for donors in itertools.product(range(n + 1), repeat=len(characters)):
            donor = [donors[characters.index(character[query])] for query, _ in answers]
            each = [
                on_its_own(*own) if row == n else chance(row, *own)
                for row, own in zip(donor, answers, strict=True)
            ]
            total += weight / n * law[list(donors)].prod() * np.prod(each)
    rows = [np.prod([chance(row, *own) for own in answers]) for row in range(n)]
    return np.append(np.multiply(rows, (1 - outside) / n), outside * total)


def by_name(answers):
    return [(f"q{query}", "yes" if answer else "no") for query, answer in answers]


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize(
    "answers", [[(1, 1), (3, 0)], [(0, 1), (1, 0), (2, 0), (3, 0)], [(0, 1), (2, 1), (0, 1), (1, 1)]]
)
def test_the_search_and_the_program_are_the_sum_over_all_outsiders(write, answers, noise):
    problem = table(write, SIGNS, noise=noise, none_of_these=0.2, repeat=True)
    exact, search = brute_force(problem, answers, noise), told(problem, by_name(answers))
    np.testing.assert_allclose(
        [*search.posterior, search.result.none_of_these], exact / exact.sum(), atol=1e-12
    )
    fit = np.eye(2)[SIGNS]
    options = {"prior": None, "noise": noise, "none_of_these": 0.2}
    program = enumerated(
        gbs.models.table_response, {"hypothesis": 5}, fit, 1 - fit, *np.transpose(answers), **options
    )
    np.testing.assert_allclose(program, exact / exact.sum(), atol=1e-12)


@pytest.mark.parametrize("repeat", [False, True])
def test_predictive_and_information_allow_for_what_equal_columns_have_said(write, repeat):
    problem, answers = table(write, SIGNS, noise=0.1, none_of_these=0.2, repeat=repeat), [(0, 1), (1, 0)]
    belief = told(problem, by_name(answers)).belief
    for query in np.flatnonzero(belief.open):
        joint = np.array([brute_force(problem, [*answers, (query, answer)], 0.1) for answer in (1, 0)])
        joint /= joint.sum()
        assert list(belief.predictive(query).values()) == pytest.approx(joint.sum(axis=1))
        information = entropy(joint.sum(axis=0)) + entropy(joint.sum(axis=1)) - entropy(joint.ravel())
        assert belief.information[query] == pytest.approx(information)


def test_an_unknown_noise_is_summed_out_with_the_outsiders(write):
    answers = [(0, 1), (2, 1), (1, 1)]
    problem = table(write, SIGNS, noise=dist.Uniform(0.0, 0.4), none_of_these=0.2)
    nodes, weights = np.polynomial.legendre.leggauss(4)
    exact = weights @ [brute_force(problem, answers, 0.2 * (1 + node)) for node in nodes]
    search = told(problem, by_name(answers))
    np.testing.assert_allclose(
        [*search.posterior, search.result.none_of_these], exact / exact.sum(), rtol=1e-5
    )


@pytest.mark.slow
def test_simulated_outsiders_keep_to_one_value_of_a_character(write):
    problem, fit = table(write, SIGNS, noise=0.1, none_of_these=0.5), np.eye(2)[SIGNS]
    agree = sum(brute_force(problem, [(0, answer), (2, 1 - answer)], 0.1)[-1] for answer in (0, 1)) / 0.5
    assert agree > 0.7
    rng, belief = np.random.default_rng(0), gbs.Search(problem).initial
    oracles = (belief.oracle(None, rng) for _ in range(500))
    assert np.mean([oracle("q0") != oracle("q2") for oracle in oracles]) == pytest.approx(agree, abs=0.06)
    draws = Predictive(config_enumerate(gbs.models.table_response), {"hypothesis": np.full(2000, 4)})(
        jax.random.key(0), fit, 1 - fit, [0, 2], prior=None, noise=0.1, none_of_these=0.5
    )["answers"]
    assert np.mean(draws[:, 0] != draws[:, 1]) == pytest.approx(agree, abs=0.03)


@pytest.mark.slow
def test_a_simulation_with_outsiders_claims_what_is_true(write):
    problem = table(write, SIGNS, noise=0.05, none_of_these=0.4)
    truth = dict.fromkeys(problem.hypotheses, 0.15) | {"none of these": 0.4}
    run = gbs.simulate(problem, truth=truth, steps=4, trials=8000, seed=0)
    claimed, error = run["sample_stats"]["probability"][..., -1], run["posterior"]["error"][..., -1]
    assert float(claimed.mean()) == pytest.approx(1 - float(error.mean()), abs=0.015)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"repeat": True},
        {"noise": dist.Beta(2.0, 12.0), "group": "lustre"},
    ],
)
def test_a_batch_of_trials_is_the_same_as_one_search_after_another(write, options):
    lines = gbs.examples.MINERALS.read_text("utf-8").splitlines()[:16]
    doubled = [
        f"{line},{line.split(',')[1] if place else 'hardness again'}" for place, line in enumerate(lines)
    ]
    problem = gbs.read_table(write("\n".join(doubled)), none_of_these=0.3, **options)
    settings = {"truth": {"none of these": 2, "gold": 1, "talc": 1}, "steps": 5, "trials": 40, "seed": 0}
    batched = gbs.simulate(problem, **settings)
    queries = batched["sample_stats"]["query"].values.reshape(40, -1)[:, 1:]
    assert np.isin(queries, [0, len(problem.queries) - 1]).sum(axis=1).max() > 1
    driven = gbs.simulate(
        problem, policy=lambda state, rng: gbs.policies.Information()(state, rng), **settings
    )
    # Ties between queries are broken by other random numbers, and the two hardnesses are one cell.
    cell = problem.likelihood.cell
    same = (cell[queries] == cell[driven["sample_stats"]["query"].values.reshape(40, -1)[:, 1:]]).all(axis=1)
    assert same.mean() > 0.8
    for group, name in ("posterior", "log_C"), ("sample_stats", "ratio"):
        np.testing.assert_allclose(
            *(run[group][name].values.reshape(40, -1)[same] for run in (batched, driven)), atol=1e-8
        )


def test_the_rates_are_fitted_to_how_alike_the_rows_are_in_any_order(write):
    rng = np.random.default_rng(0)
    unlike = rng.integers(2, size=(40, 60))
    alike = np.where(rng.random(unlike.shape) < 0.15, unlike, np.repeat(unlike[:20], 2, axis=0))
    first, second, shuffled = (
        table(write, signs).likelihood.rate_weights for signs in (unlike, alike, alike[::-1, ::-1])
    )
    assert first[-1] > 0.7 and second[:3].sum() > 0.9
    np.testing.assert_allclose(second, shuffled)


def test_asking_each_question_three_times_does_not_rule_an_outsider_out(write):
    signs = np.random.default_rng(0).integers(2, size=(40, 8))
    once, thrice = (
        told(table(write, np.tile(signs, times), noise=0), by_name(enumerate(np.tile(signs[0], times))))
        for times in (1, 3)
    )
    assert thrice.result.none_of_these > 0.6 * once.result.none_of_these > 0


def test_lead_is_not_taken_for_silver():
    problem = gbs.read_table(gbs.examples.MINERALS)
    result = gbs.Search(problem, seed=0).run(dict(zip(problem.queries, LEAD, strict=True)).get)
    assert result.reason != "confident" and result.none_of_these > 0.3
    assert "2 answers conflict with silver" in str(result)


def test_none_of_these_is_the_headline_once_it_is_likelier_than_the_leader(cli, write):
    answers = {"hardness (Mohs)": 1.5, "density (g/cm3)": 13}
    problem = gbs.read_table(gbs.examples.MINERALS)
    result = told(problem, answers.items()).result
    assert result.best and result.reason == "running" and result.none_of_these > result.probability
    assert str(result).startswith("none of these (") and f"or else {result.best[0]} (" in str(result)
    out = cli("ask", "example", *(f"--answer={query}={answer}" for query, answer in answers.items()))[1]
    assert all("none of these" in line for line in out.splitlines()[:2])
    sheet = write(",".join(answers) + "\n1.5,13", "rocks.csv")
    assert gbs.identify(problem, sheet)["best"].tolist() == ["none of these"]
    assert not str(gbs.Search(problem).result).startswith("none")


def test_a_result_names_its_conflicts(cli, write):
    answers = {
        "streak": "red",
        "lustre": "metallic",
        "hardness (Mohs)": 6,
        "density (g/cm3)": 5.2,
        "colour": "blue",
    }
    problem = gbs.read_table(gbs.examples.MINERALS)
    result = told(problem, answers.items(), confidence=0.5).result
    assert result.best == ("hematite",) and "may not be in the key" in str(result)
    assert "1 answer conflicts with hematite (colour: blue, expected " in result.notes[0]
    printed = as_json(
        cli, "ask", "example", *(f"--answer={query}={answer}" for query, answer in answers.items())
    )
    assert [(own["query"], own["answer"]) for own in printed["conflicts"]] == [("colour", "blue")]
    sheet = write(",".join(answers) + "\n" + ",".join(map(str, answers.values())), "rocks.csv")
    assert "row 2 in 'colour'" in gbs.identify(problem, sheet).attrs["notes"][-1]
    assert not told(problem, list(answers.items())[:-1], confidence=0.5).result.notes


@pytest.mark.parametrize("none_of_these", [0, 0.05])
def test_a_row_with_no_entries_never_wins(write, none_of_these):
    problem = gbs.read_table(
        write("n,a,b,c\np,x,x,u\nq,y,y,u\nr,z,x,v\ntoto,?,?,?\n"), none_of_these=none_of_these
    )
    assert "'toto', so a search never ends there" in problem.notes[-1]
    assert gbs.Search(problem).result.none_of_these == pytest.approx(none_of_these)
    for answers in itertools.product("xyz", "xy", "uv"):
        assert told(problem, zip("abc", answers, strict=True)).posterior["toto"] == 0
    (search := gbs.Search(problem)).narrow(hypotheses=["toto"])
    assert search.result.reason == "no_fit"


def test_a_tie_goes_to_the_first_row_whatever_the_seed(write):
    problem = table(write, SIGNS)
    assert {told(problem, [("q0", "no")], seed=seed).result.best for seed in range(8)} == {("r2",)}


def test_a_column_written_in_halves_takes_a_number_for_the_half_around_it():
    problem = gbs.read_table(gbs.examples.MINERALS)

    def chance(hardness):
        return told(problem, [("hardness (Mohs)", hardness)]).explain("quartz").iloc[0]

    assert chance(6.8)["verdict"] == "match" and chance(6.8)["probability"] > 100 * chance(2)["probability"]
    assert chance(6.4)["verdict"] == "conflict"
    assert chance(">6.8")["probability"] == pytest.approx(chance(">=7")["probability"])
