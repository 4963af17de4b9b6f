"""Plans and looking ahead in a user's model, against brute force; given parts of a design; costs that move."""

import itertools
from functools import cache

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest

import bayes_gbs as gbs
from bayes_gbs import families
from tests.experiments.test_state import HISTORY, heater

pytestmark = pytest.mark.optimised
slow = pytest.mark.slow


def sprung(push, state):
    """A spring whose pushes tell most if they keep time with it. The reading is linear in the gain."""
    place, speed = state
    speed = speed - place + numpyro.sample("gain", dist.Normal()) * push
    numpyro.sample("reading", dist.Normal(numpyro.deterministic("place", place + speed), 4.0))
    return place + speed, speed


@cache
def spring():
    return gbs.from_numpyro(sprung, [-1.0, 0.0, 1.0], state=(0.0, 0.0), particles=1000)


def nats(pushes):
    place = speed = total = 0
    for push in pushes:
        speed += push - place
        place += speed
        total += place**2 / 16
    return np.log1p(total) / 2


def best_nats(steps, is_allowed=lambda pushes: True):
    return max(map(nats, filter(is_allowed, itertools.product([-1, 0, 1], repeat=steps))))


def pushes_of(search):
    search.run(lambda push: 0.0)
    return [push for push, _ in search.history]


@slow
def test_a_plan_and_the_default_policy_find_the_best_sequence():
    planned = gbs.plan(spring(), 8)
    assert nats(planned) == pytest.approx(best_nats(8))
    assert planned.worth == pytest.approx(best_nats(8), abs=0.06) and 0 < planned.se < 0.03
    assert nats(pushes_of(gbs.Search(spring(), budget=8, seed=0))) > best_nats(8) - 0.03


@slow
def test_looking_ahead_spends_a_quota_best_and_the_rule_sees_only_real_answers():
    def two_pushes(push, state):
        assert state.history == search.history
        return push == 0 or np.count_nonzero(state.asked) < 2

    search = gbs.Search(spring(), allow=two_pushes, budget=7, seed=0)
    assert np.count_nonzero(search.ask_batch(7)) <= 2
    assert nats(pushes_of(search)) == pytest.approx(
        best_nats(7, lambda pushes: np.count_nonzero(pushes) <= 2), abs=0.02
    )


@slow
def test_a_search_that_looks_ahead_to_a_loss_resumes_with_the_same_design(tmp_path):
    def loss(sign, sites):
        return sign * sites["gain"] < 0

    options = {"goal": loss, "decisions": [-1, 1]}
    search = gbs.Search(spring(), policy=gbs.policies.Lookahead(0.5), budget=6, seed=0, **options)
    search.tell(1.0, 2.0)
    search.save(path := tmp_path / "search.json")
    with pytest.raises(ValueError, match="pass it to load as goal="):
        gbs.load(path, problem=spring())
    resumed = gbs.load(path, problem=spring(), **options)
    assert (resumed.policy, resumed.ask()) == (search.policy, search.ask())
    assert resumed.expected_loss().idxmin() == 1


def line(x):
    intercept, slope = numpyro.sample("weights", dist.Normal().expand([2]))
    numpyro.sample("y", dist.Normal(intercept + slope * x, 0.3))


def later(x, state):
    return all(x > earlier for earlier in state.asked)


@slow
def test_increasing_designs_lose_little_where_the_greedy_rule_is_blocked():
    problem = gbs.from_numpyro(line, dist.Uniform(-1, 2))
    greedy, ahead = (
        gbs.Search(problem, policy=policy, allow=later, budget=4, seed=0) for policy in (None, "lookahead")
    )
    assert greedy.run(lambda x: 0.0).reason == "blocked"
    xs = pushes_of(ahead)

    def information(xs):
        rows = np.column_stack([np.ones(4), xs])
        return np.linalg.slogdet(np.eye(2) + rows.T @ rows / 0.09)[1] / 2

    assert xs == sorted(set(xs)) and information(xs) > information([-1, -1, 2, 2]) - 0.05


def test_only_a_state_and_a_budget_look_ahead_by_default():
    assert gbs.Search(heater(), budget=len(HISTORY)).policy == gbs.policies.Lookahead()
    assert gbs.Search(heater()).policy != gbs.policies.Lookahead()


def test_a_plan_for_a_table_has_its_exact_worth():
    planned = gbs.plan(families.thresholds(8), 7)
    assert len(set(planned)) == 7 and planned.worth == pytest.approx(np.log(8))
    with pytest.raises(ValueError, match="from 1 to 256"):
        gbs.plan(families.thresholds(8), 1000)


def dosed(patient):
    """An answer tells most at the dose that is a tenth of the age."""
    offset = numpyro.sample("offset", dist.Normal(0, 0.3))
    numpyro.sample("responds", dist.Bernoulli(logits=2 * (patient["dose"] - patient["age"] / 10 - offset)))


@cache
def clinic():
    designs = pd.DataFrame(itertools.product(np.arange(10.0), [30, 60]), columns=["dose", "age"])
    return gbs.from_numpyro(dosed, designs, grid={"offset": np.linspace(-1.2, 1.2, 25)})


@pytest.mark.parametrize("age", [60, pytest.param(81, marks=slow)])
def test_given_parts_of_listed_designs(age):
    search = gbs.Search(clinic(), seed=0)
    assert search.ask(given={"age": age}) == {"dose": age // 10, "age": age}
    search.tell(search.ask(given={"age": age}), 1)
    ruled = gbs.Search(
        clinic(), allow=lambda patient, state: patient["dose"] < 5 and patient["age"] > 20, seed=0
    )
    assert ruled.ask_batch(2, given={"age": age}) == [{"dose": 4, "age": age}] * 2
    assert ruled.ask(given={"age": 10}) is None


@slow
@pytest.mark.parametrize("policy", ["information", "random", "lookahead"])
def test_given_parts_of_a_space(policy):
    design = gbs.Search(open_clinic(), policy=policy, budget=3, seed=0).ask(given={"age": 72})
    assert design["age"] == 72 and (policy == "random" or design["dose"] == pytest.approx(7.2, abs=0.4))


@cache
def open_clinic():
    return gbs.from_numpyro(dosed, {"dose": dist.Uniform(0, 10), "age": dist.Uniform(18, 90)}, particles=1000)


def test_given_is_checked():
    for given, message in [({"weight": 3}, "some of 'dose', 'age'"), ({"age": "old"}, "must hold a number")]:
        with pytest.raises(ValueError, match=message):
            gbs.Search(clinic()).ask(given=given)
    with pytest.raises(ValueError, match="designs with named parts"):
        gbs.Search(heater()).ask(given={"age": 3})
    with pytest.raises(ValueError, match="build the problem with from_numpyro"):
        gbs.Search(families.thresholds(8)).ask(given={"age": 3})


@slow
def test_a_stage_that_is_slow_to_move():
    def surface(place):
        heights = numpyro.sample("heights", dist.Normal().expand([4]))
        numpyro.sample("reading", dist.Normal(jnp.asarray(heights)[place], 1.0))

    def minutes(place, state):
        assert all(answer == 0 for _, answer in state.history)
        return 1 + 20 * abs(place - (state.asked or [2])[-1])

    problem = gbs.from_numpyro(surface, range(4), cost=minutes)
    assert gbs.Search(problem, seed=0).ask_batch(3) == [2, 2, 2]
    search = gbs.Search(problem, seed=0)
    search.tell(0, 0.0)
    assert search.ask() == 0 and list(search.belief.shortlist().cost).count(61) == 1
    assert gbs.Search(problem, policy="lookahead", budget=3, seed=0).ask() == 2
