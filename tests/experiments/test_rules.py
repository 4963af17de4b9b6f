"""Rules and narrowing in the search of a user's model."""

from functools import cache

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

import bayes_gbs as gbs

GUESSES = np.array([0.05, 0.12, 0.25, 0.40, 0.55, 0.70])


def trial(dose):
    toxicity = jnp.array(GUESSES) ** jnp.exp(numpyro.sample("b", dist.Normal(0, 1.16)))
    numpyro.deterministic("toxicity", toxicity)
    numpyro.deterministic("best_dose", jnp.argmin(jnp.abs(toxicity - 0.25)))
    numpyro.sample("toxic", dist.Bernoulli(toxicity[dose]))


def plane(mix):
    weights = numpyro.sample("weights", dist.Normal(0, jnp.array([1.0, 3.0, 1.0])))
    numpyro.sample("reading", dist.Normal(weights @ mix, 1))


@cache
def doses(form):
    options = {"grid": {"b": np.linspace(-4, 4, 41)}} if form == "grid" else {"particles": 1000}
    return gbs.from_numpyro(trial, list(range(6)), target="best_dose", **options)


@cache
def mixes():
    return gbs.from_numpyro(plane, dist.Uniform(0, 1).expand([3]), particles=1000)


both_forms = pytest.mark.parametrize("form", ["grid", pytest.param("particles", marks=pytest.mark.slow)])


def overdose(belief, dose):
    return belief.probability_that(lambda sites: sites["toxicity"][:, dose] > 0.33)


def safe(dose, state):
    return overdose(state.belief, dose) < 0.25


def cautious(belief, rng):
    return int(
        np.argmax(np.where([overdose(belief, dose) < 0.25 for dose in range(6)], belief.information, -1))
    )


@both_forms
@pytest.mark.parametrize(
    "rules", [{"allow": safe}, {"policy": cautious}, {"allow": safe, "goal": "variance"}]
)
def test_no_cohort_is_overdosed(form, rules):
    for seed in range(3):
        search = gbs.Search(doses(form), seed=seed, **rules)
        for _ in range(3):
            search.tell(0, 0)
        highest = max(dose for dose in range(6) if overdose(search.belief, dose) < 0.25)
        asked = search.ask_batch(3) + search.ask_batch(3, pending=[1, 1, 1]) + search.suggest(3)
        assert len(asked) > 6 and max(asked) <= highest < 5


@both_forms
def test_cohorts_share_a_dose(form):
    search = gbs.Search(doses(form), allow=lambda dose, state: set(state.pending) <= {dose}, seed=0)
    assert search.ask_batch(3) == [search.ask()] * 3 and search.ask_batch(2, pending=[4]) == [4, 4]


@pytest.mark.slow
def test_a_table_keeps_a_rule_in_the_trials_of_its_estimates():
    """At the lowest dose little is learned, so a run that broke the rule would know more."""
    runs = (
        gbs.simulate(doses("grid"), steps=6, trials=20, seed=0, allow=allow)
        for allow in (None, lambda dose, _: dose == 0)
    )
    free, ruled = (float(run["estimates"]["sd"].sel(site="best_dose", step=6).mean()) for run in runs)
    assert ruled > 1.15 * free


@pytest.mark.slow
def test_the_best_design_on_the_edge_of_a_region_is_found():
    """Of the mixes that sum to at most 1, all of the second part tells most: log(10) / 2 nats."""
    search = gbs.Search(mixes(), allow=lambda mix, state: mix.sum() <= 1, budget=9, seed=0)
    batch = search.ask_batch(3)
    assert len(batch) == 3 and all(mix.sum() <= 1 for mix in batch)
    assert np.log1p(batch[0] ** 2 @ [1, 9, 1]) / 2 > 0.95 * np.log(10) / 2


@pytest.mark.slow
@pytest.mark.parametrize("policy", [None, "random"])
def test_a_rule_holds_in_a_space(policy):
    asked = []

    def oracle(truth, rng):
        return lambda mix: asked.append(mix) or 0.0

    def tiny(mix, state):
        return mix.sum() < 1e-3

    search = gbs.Search(mixes(), policy=policy, allow=tiny, budget=9, seed=0)
    asked += search.ask_batch(2)
    gbs.simulate(search, steps=2, trials=1, oracle=oracle, seed=0)
    assert len(asked) == 4 and all(mix.sum() < 1e-3 for mix in asked)

    search = gbs.Search(
        mixes(), policy=policy, allow=lambda mix, state: set(state.pending) <= {mix}, budget=9, seed=0
    )
    assert search.ask_batch(2) == [search.ask()] * 2
    assert gbs.Search(mixes(), policy=policy, allow=lambda *_: False, budget=9).result.reason == "blocked"


@pytest.mark.slow
def test_a_users_policy_cannot_break_a_rule_in_a_space():
    search = gbs.Search(
        mixes(), policy=lambda *_: np.ones(3), allow=lambda mix, state: mix.sum() <= 1, budget=9
    )
    with pytest.raises(ValueError, match="may not be asked now"):
        search.ask()


@pytest.mark.slow
def test_a_precision_holds_beside_a_stopping_rule():
    search = gbs.Search(mixes(), precision={"weights": 1.5}, stop=lambda *_: None, budget=9, seed=0)
    assert search.run(lambda mix: mix.sum()).reason == "confident"


@both_forms
def test_narrowing_is_conditioning(form, tmp_path):
    search, close = gbs.Search(doses(form), seed=0), {"abs": 1e-9 if form == "grid" else 0.06}
    search.tell(2, 1)
    before = search.posterior
    search.narrow(hypotheses=[1, 2, 3], queries=[0, 5])
    search.rule_out(2)
    assert search.posterior[[1, 3]].tolist() == pytest.approx(
        (before[[1, 3]] / before[[1, 3]].sum()).tolist(), **close
    )
    assert set(search.ask_batch(4)) <= {0, 5}
    search.save(tmp_path / "search.json")
    loaded = gbs.load(tmp_path / "search.json", problem=doses(form))
    assert (loaded.ask(), loaded.result) == (search.ask(), search.result)
    for bad in ({"hypotheses": [17]}, {"queries": [0.5]}):
        with pytest.raises(ValueError, match="17|0.5"):
            search.narrow(**bad)
    search.undo(), search.undo()
    assert search.posterior.equals(before)


@pytest.mark.slow
def test_a_prior_is_narrowed_by_site():
    prior = {"b": dist.Normal(1, 0.5)}
    search, other = gbs.Search(doses("grid")), gbs.Search(doses("grid").replace(prior=prior))
    search.tell(2, 1), other.tell(2, 1), search.narrow(prior=prior)
    np.testing.assert_allclose(search.posterior, other.posterior)


@pytest.mark.slow
def test_a_space_is_narrowed_to_some_designs(tmp_path):
    search = gbs.Search(mixes(), budget=9, seed=0)
    search.narrow(queries=[[1.0, 0, 0], [0, 0.9, 0]])
    search.save(tmp_path / "search.json")
    assert search.ask() == gbs.load(tmp_path / "search.json", problem=mixes()).ask() == (0, 0.9, 0)
    assert search.run(lambda mix: None).reason == "exhausted" and len(search.history) == 2
    with pytest.raises(ValueError, match="discrete target"):
        search.narrow(hypotheses=[0.5])


def test_cohorts_stay_full_however_sure_the_search_is():
    search = gbs.Search(doses("grid"), allow=lambda dose, state: dose == 0, confidence=None, check_fit=False)
    for _ in range(60):
        search.tell(0, 1)
    assert search.belief.information.max() < 1e-12 and search.ask_batch(3) == [0, 0, 0]


def item(fields):
    ability = numpyro.sample("ability", dist.Normal())
    numpyro.sample("right", dist.Bernoulli(logits=2 * (ability - fields["difficulty"])))


def test_a_batch_takes_items_of_equal_difficulty():
    bank = [
        {"topic": topic, "difficulty": difficulty} for topic in range(3) for difficulty in (-1.0, 0.0, 1.0)
    ]
    problem = gbs.from_numpyro(item, bank, grid={"ability": np.linspace(-4, 4, 17)}, repeat=False)
    batch = gbs.Search(problem, seed=0).ask_batch(9)
    assert len(set(batch)) == 9 and len(gbs.Search(problem, seed=0).suggest(9)) == 3


def reading(design):
    numpyro.sample("y", dist.Normal(numpyro.sample("a", dist.Normal()) * design["x"], 0.3))


@cache
def readings():
    return gbs.from_numpyro(
        reading, {"x": dist.Uniform(0, 2), "k": dist.DiscreteUniform(0, 2)}, particles=500
    )


@pytest.mark.slow
def test_a_batch_may_share_one_part_of_a_design():
    def same_x(design, state):
        return all(design["x"] == other["x"] and design["k"] != other["k"] for other in state.pending)

    batch = gbs.Search(readings(), allow=same_x, budget=9, seed=0).ask_batch(4)
    assert (
        sorted(design["k"] for design in batch) == [0, 1, 2] and len({design["x"] for design in batch}) == 1
    )


@pytest.mark.slow
def test_a_narrowed_space_has_an_empty_shortlist_once_declined_and_survives_another_prior():
    search, only = gbs.Search(readings(), budget=9, seed=0), {"x": 0.5, "k": 1}
    search.narrow(queries=[only])
    assert gbs.Loop(search.belief.with_prior({"a": dist.Normal(0, 0.5)})).ask() == only
    search.tell(only, None)
    assert search.belief.shortlist().best(1) == {}


@pytest.mark.slow
def test_an_unchecked_fit_holds_beside_a_rule_that_falls_back_on_the_jobs_own():
    rules = {"stop": lambda belief, *rest: belief.reason_to_stop(*rest), "budget": 6, "seed": 0}
    for check_fit, reason in ((True, "misfit"), (False, "budget")):
        answers = iter([5.0, -5.0] * 3)
        assert (
            gbs.Search(readings(), check_fit=check_fit, **rules).run(lambda _, a=answers: next(a)).reason
            == reason
        )
