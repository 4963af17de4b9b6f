"""Models with a state or per-trial latents, against Kalman's filter, quadrature and the forward algorithm."""

import json
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import special, stats

import bayes_gbs as gbs

GAINS = np.linspace(0, 2, 41)
PUSHES = [-1.0, 0.0, 1.0]
slow = pytest.mark.slow


def heated(power, warmth):
    """The state is hidden, and follows from the latent and the designs."""
    warmth = 0.5 * warmth + numpyro.sample("gain", dist.Normal(1, 0.3)) * power
    numpyro.sample("reading", dist.Normal(numpyro.deterministic("warmth", warmth), 0.5))
    return warmth


@cache
def heater():
    return gbs.from_numpyro(heated, PUSHES, state=0, grid={"gain": GAINS})


def responses(history):
    """The warmth after each step at a gain of 1."""
    return np.array([sum(0.5 ** (t - s) * history[s][0] for s in range(t + 1)) for t in range(len(history))])


def heater_posterior(history):
    told = [
        (unit, reading)
        for unit, (_, reading) in zip(responses(history), history, strict=True)
        if reading is not None
    ]
    return special.softmax(
        stats.norm.logpdf(GAINS, 1, 0.3) + sum(stats.norm.logpdf(y, GAINS * x, 0.5) for x, y in told)
    )


def drifting(push, level, drift=0.3):
    level = 0.9 * level + push + numpyro.sample("kick", dist.Normal(0, drift))
    numpyro.sample("reading", dist.Normal(numpyro.deterministic("level", level), 0.5))
    return level


@cache
def drifter():
    return gbs.from_numpyro(
        drifting, PUSHES, state=dist.Normal(0, 1), per_trial=["kick"], target="level", particles=1000
    )


def kalman(history, drift=0.3, variance=1.0):
    """The level's mean and SD, and the log likelihood."""
    mean = log_likelihood = 0
    for push, reading in history:
        mean, variance = 0.9 * mean + push, 0.81 * variance + drift**2
        if reading is not None:
            log_likelihood = log_likelihood + stats.norm.logpdf(reading, mean, (variance + 0.25) ** 0.5)
            mean, variance = mean + variance / (variance + 0.25) * (reading - mean), 1 / (1 / variance + 4)
    return mean, variance**0.5, log_likelihood


def told(problem, history, **options):
    search = gbs.Search(problem, **{"confidence": None, "seed": 0} | options)
    for design, answer in history:
        search.tell(design, answer)
    return search


HISTORY = [(1.0, 1.2), (-1.0, None), (1.0, 0.6), (0.25, 0.9)]


def test_a_grid_is_exact_and_a_step_without_an_answer_moves_the_state():
    search = told(heater(), HISTORY, budget=4)
    exact = heater_posterior(HISTORY)
    assert np.allclose(search.posterior, exact)
    assert search.summary().loc["warmth", "mean"] == pytest.approx(exact @ GAINS * responses(HISTORY)[-1])
    assert (search.result.n_queries, search.result.reason) == (3, "budget")


def is_new(power, state):
    return power not in state.pending


def test_the_answers_to_a_batch_come_in_any_order_across_saving_and_undo(tmp_path):
    search = told(heater(), HISTORY[:1], policy="random", allow=is_new)
    first, second, third = batch = search.ask_batch(3)
    search.save(path := tmp_path / "search.json")
    search = gbs.load(path, problem=heater(), allow=is_new)
    search.tell(third, 9.0)
    search.undo()
    search.tell(third, 0.3)
    assert search.history[1:] == ((first, None), (second, None), (third, 0.3))
    assert "still wait" in str(search.result)
    search.save(path)
    search = gbs.load(path, problem=heater(), allow=is_new)
    search.tell(second, 0.2, step=2)
    search.tell(first, 0.1)
    history = (HISTORY[0], *zip(batch, (0.1, 0.2, 0.3), strict=True))
    assert search.history == history and not search.result.notes
    assert np.allclose(search.posterior, heater_posterior(history))
    search.save(path)
    assert gbs.load(path, problem=heater(), allow=is_new).history == history
    assert json.loads(path.read_text())["history"][-1] == {"query": first, "answer": 0.1, "step": 1}


def test_a_batch_that_was_dropped_leaves_no_steps_behind():
    def in_turn(belief, rng):
        return len(belief.pending) if belief.pending or not belief.told else 2

    search = told(heater(), [], policy=in_turn)
    assert search.ask_batch(3) == PUSHES
    for _ in range(2):
        search.tell(search.ask(), 0.0)
    assert search.history == ((-1.0, 0.0), (1.0, 0.0))


def test_an_oracle_carries_the_true_state():
    oracle = heater().initial_belief().oracle({"gain": 1000.0}, np.random.default_rng(0))
    assert np.allclose([oracle(power) for power, _ in HISTORY], 1000 * responses(HISTORY), atol=2)


def test_a_lost_answer_is_not_taken_for_a_late_one():
    assert told(heater(), [(1.0, None), (1.0, 0.5)]).history == ((1.0, None), (1.0, 0.5))


def test_pending_steps_count_against_the_budget_once():
    search = told(heater(), [], policy="random", budget=5, seed=3)
    batch = search.ask_batch(2)
    assert batch[0] != batch[1]
    search.tell(batch[1], 0.0)
    assert len(search.ask_batch(9, pending=batch[:1])) == 3


@pytest.mark.parametrize(("step", "message"), [(0, "had the design 1.0"), (3, "from 0 to 1")])
def test_a_wrong_step_changes_nothing(step, message):
    search = told(heater(), HISTORY[:1])
    with pytest.raises(ValueError, match=message):
        search.tell(0.0, 0.5, step=step)
    assert search.history == tuple(HISTORY[:1])


def test_a_drifting_level_follows_the_kalman_filter_and_nothing_compiles_again():
    rng, compiled = np.random.default_rng(0), []
    search, level = told(drifter(), HISTORY), 0.9

    def note(event, *_, **__):
        compiled.extend([event] if "backend_compile" in event else [])

    search.summary()
    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        for push in rng.choice(PUSHES, 40):
            level = 0.9 * level + push + rng.normal(0, 0.3)
            search.tell(push, rng.normal(level, 0.5))
            mean, sd, _ = kalman(search.history)
            assert np.allclose(search.summary().loc["level", ["mean", "sd"]], [mean, sd], atol=0.08 * sd)
        assert not compiled
        jax.jit(lambda x: x + rng.random())(1.0)
        assert compiled, "the listener must notice a compilation"
    finally:
        jax.monitoring.unregister_event_duration_listener(note)


@slow
def test_the_information_about_a_moving_target_is_the_kalman_filters():
    variance = 0.81 * kalman(HISTORY)[1] ** 2 + 0.09
    belief = told(drifter(), HISTORY).belief
    assert belief.information_at([1.0]) == pytest.approx(np.log1p(variance / 0.25) / 2, abs=0.03)
    assert belief.worth_at([1.0], goal="variance")["worth"][0] == pytest.approx(
        variance**2 / (variance + 0.25), rel=0.1
    )


@slow
def test_a_moving_target_is_not_left_to_drift_so_as_to_have_more_to_learn():
    problem = gbs.from_numpyro(
        lambda wait, level: drifting(0, level, jnp.sqrt(wait)),
        [0.1, 4.0],
        state=0.0,
        per_trial="kick",
        particles=500,
    )
    assert gbs.Search(problem, seed=0).ask() == 0.1


@slow
@pytest.mark.optimised
def test_a_rate_of_drift_does_not_collapse():
    def model(push, level):
        return drifting(push, level, numpyro.sample("drift", dist.LogNormal(-1, 0.7)))

    rng, level, history = np.random.default_rng(1), 0, []
    for _ in range(300):
        history.append((0.0, rng.normal(level := 0.9 * level + rng.normal(0, 0.6), 0.5)))
    search = told(gbs.from_numpyro(model, [0.0], state=0.0, per_trial="kick"), history)
    scores = np.linspace(-4, 4, 801)
    rates = np.exp(-1 + 0.7 * scores)
    exact = special.softmax(kalman(history, rates, 0.0)[2] - scores**2 / 2)
    mean, sd = exact @ rates, (exact @ rates**2 - (exact @ rates) ** 2) ** 0.5
    found = search.summary().loc["drift"]
    assert found["mean"] == pytest.approx(mean, abs=0.4 * sd) and found["sd"] == pytest.approx(sd, rel=0.25)
    assert len(np.unique(search.belief.fixed["drift"])) > 400


@slow
@pytest.mark.optimised
def test_a_state_that_sums_the_latents_keeps_in_step_with_them():
    def model(push, total):
        total += numpyro.sample("weights", dist.Normal().expand([3])) @ push
        numpyro.sample("reading", dist.Normal(total + numpyro.sample("error", dist.Normal()), 1))
        return total

    rng = np.random.default_rng(2)
    sums = (pushes := rng.uniform(-1, 1, (100, 3))).cumsum(axis=0)
    readings = rng.normal(sums @ rng.normal(size=3), 2**0.5)
    problem = gbs.from_numpyro(model, pushes[:1], state=0.0, per_trial="error")
    found = told(problem, zip(pushes, readings, strict=True)).summary().iloc[:3]
    covariance = np.linalg.inv(np.eye(3) + sums.T @ sums / 2)
    sds = np.diag(covariance) ** 0.5
    assert (np.abs(found["mean"] - covariance @ sums.T @ readings / 2) < 0.5 * sds).all()
    assert np.allclose(found["sd"], sds, rtol=0.25)


@slow
@pytest.mark.optimised
def test_two_modes_of_a_fixed_latent_stay_apart():
    def model(_):
        root = numpyro.sample("root", dist.Normal(0, 2))
        numpyro.sample("reading", dist.Normal(root**2 + numpyro.sample("error", dist.Normal()), 1))

    readings = np.random.default_rng(0).normal(4, 2**0.5, 150)
    sample = told(
        gbs.from_numpyro(model, [0.0], per_trial="error"), [(0.0, y) for y in readings]
    ).belief.sample
    roots, weights = sample.values["root"], sample.weights
    assert 0.25 < weights @ (roots > 0) < 0.75
    assert (weights @ (roots**2 - readings.mean()) ** 2) ** 0.5 == pytest.approx((2 / 150) ** 0.5, rel=0.25)


@slow
@pytest.mark.parametrize("noise", [1.0, 0.05])
def test_noise_is_integrated_out_without_a_state(noise):
    def model(dose):
        effect = numpyro.sample("effect", dist.Normal())
        numpyro.sample(
            "response", dist.Normal(effect * dose + numpyro.sample("patient", dist.Normal()), noise)
        )

    history = [(1.0, 0.3), (2.0, 2.9), (1.0, 1.4)]
    search = told(
        gbs.from_numpyro(model, [1.0, 2.0], per_trial=["patient"], grid={"effect": np.linspace(-4, 4, 81)}),
        history,
    )
    precision = 1 + 6 / (1 + noise**2)
    exact = [7.5 / (1 + noise**2) / precision, precision**-0.5]
    assert np.allclose(search.summary().loc["effect", ["mean", "sd"]], exact, atol=0.04)


@slow
def test_a_discrete_state_and_designs_of_text_follow_the_forward_algorithm():
    def machine(action, broken):
        chance = 0.0 if action == "mend" else jnp.where(broken, 1.0, 0.2)
        broken = numpyro.sample("broken", dist.Bernoulli(chance))
        numpyro.sample("rattles", dist.Bernoulli(jnp.where(broken, 0.8, 0.1)))
        return broken

    problem = gbs.from_numpyro(machine, ["run", "mend"], state=False, per_trial=["broken"], particles=1000)
    search, broken = told(problem, []), 0.0
    for action, rattles in [("run", 1), ("run", 0), ("mend", 1), ("run", 1), ("run", 1)]:
        broken = 0.0 if action == "mend" else broken + 0.2 * (1 - broken)
        odds = broken / (1 - broken) * (8 if rattles else 2 / 9)
        broken = odds / (1 + odds)
        search.tell(action, rattles)
        assert search.belief.probability_that(lambda sites: sites["broken"] == 1) == pytest.approx(
            broken, abs=0.02
        )
    assert search.result.best == (1,)
    assert told(problem, search.history, budget=6).ask() == "mend"  # That leaves no doubt.


def dying(time, state):
    alive, before = state
    rate = numpyro.sample("rate", dist.LogNormal(0, 0.5))
    return numpyro.sample("alive", dist.Binomial(alive, jnp.exp(-rate * (time - before)))), time


@slow
@pytest.mark.optimised
def test_a_state_that_is_the_answer_skips_a_lost_one_and_refuses_an_order_that_cannot_be():
    search = told(
        gbs.from_numpyro(dying, dist.Uniform(0, 5), state=(40, 0), particles=1000),
        [(0.5, 27), (1, None), (2, 7)],
    )
    for time, alive, message in [
        (1.5, 7, "1.5 cannot come after 2.0"),
        (3, 8, "the answer 8 to 3.0 cannot come"),
    ]:
        with pytest.raises(ValueError, match=message):
            search.tell(time, alive)
    assert len(search.history) == 3
    rates = np.linspace(0.01, 4, 400)
    log_likelihood = stats.binom.logpmf(27, 40, np.exp(-0.5 * rates)) + stats.binom.logpmf(
        7, 27, np.exp(-1.5 * rates)
    )
    exact = special.softmax(stats.lognorm.logpdf(rates, 0.5) + log_likelihood)
    assert search.summary().loc["rate", "mean"] == pytest.approx(exact @ rates, abs=0.025)


@slow
def test_simulation_diagnostics_and_plots():
    run = gbs.simulate(drifter(), steps=3, trials=40, policy="random", seed=0)
    last = gbs.diagnostics.recovery(run).sel(step=3, site="level")
    assert float(last["error"]) == pytest.approx(kalman(HISTORY[:1] * 3)[1], rel=0.3)
    with pytest.raises(ValueError, match="must set it in the mapping"):
        gbs.simulate(
            drifter(), steps=1, trials=1, policy="random", oracle=lambda truth, rng: lambda push: 0.0
        )
    search = told(drifter(), HISTORY)
    evidence = [kalman(HISTORY[:count])[2] for count in range(5)]
    assert np.allclose(gbs.diagnostics.leave_one_out(search)["elpd"].fillna(0), np.diff(evidence), atol=0.05)
    assert gbs.diagnostics.predictive_check(search, seed=0).attrs["p_value"] > 0.05
    means = gbs.plots.marginals(search, "level")[0].lines[0].get_ydata()
    assert np.allclose(means[1:], [kalman(HISTORY[:count])[0] for count in range(1, 5)], atol=0.05)
    forecast = gbs.plots.curve(search).lines[0].get_ydata()
    assert forecast[-1] == pytest.approx(0.9 * kalman(HISTORY)[0] + 1, abs=0.06)
    pointwise = told(heater(), HISTORY).draws(5)
    units = responses(HISTORY)[[0, 2, 3]] * pointwise["posterior"]["gain"].values[0, :, None]
    assert np.allclose(
        pointwise["log_likelihood"]["reading"][0], stats.norm.logpdf([1.2, 0.6, 0.9], units, 0.5)
    )


def returning(later):
    def model(design, state):
        numpyro.sample("reading", dist.Normal(numpyro.sample("mean", dist.Normal())))
        return later(state)

    return model


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (
            returning(lambda state: jnp.append(state, 1.0)),
            {"state": np.zeros(1)},
            r"from array\[1\] to array\[2\]",
        ),
        (returning(lambda state: state[0]), {"state": (0.0, 0.0)}, "changes its shape"),
        (returning(lambda state: None), {"state": 0.0}, "must return the next state"),
        (returning(lambda state: 1.0 if state else 0.0), {"state": 0.0}, "or its state as a Python number"),
        (returning(lambda state: state), {"state": "warm"}, "the state holds 'warm'"),
        (heated, {}, "give its first value as state="),
        (lambda design: None, {"state": 0.0}, "must take it and return the next"),
        (drifting, {"state": 0.0, "per_trial": ["kik"]}, "draws only 'kick', 'reading'"),
        pytest.param(
            lambda push, level: drifting(push, level, 1 + level**2),
            {"state": 0.0},
            "name it in per_trial=",
            marks=slow,
        ),
    ],
)
def test_a_model_that_cannot_step_is_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        gbs.from_numpyro(model, [0.0], **options)


@slow
def test_another_transition_is_noticed_on_loading(tmp_path):
    told(heater(), HISTORY).save(path := tmp_path / "search.json")
    other = gbs.from_numpyro(
        lambda power, warmth: 0.9 * heated(power, warmth), PUSHES, state=0, grid={"gain": GAINS}
    )
    with pytest.raises(ValueError, match="differs in: state"):
        gbs.load(path, problem=other)
    assert gbs.load(path, problem=other, reanalyse=True).history == tuple(HISTORY)
