"""Experiments that unfold in time: looking ahead, beside the greedy rule and random designs.

The worlds and the scores are written apart from the library. What an experiment gained is the fall in entropy, by
quadrature on a grid of the unknowns. Truths are a scrambled Sobol' sequence, and every policy meets the same ones with
the same noise, so the standard errors, which take them to be independent, are on the safe side.
"""

import itertools
import statistics
import time

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import special, stats

import bayes_gbs as gbs
from bayes_gbs._support.progress import progress
from benchmarks.harness import Figure, alone, in_fresh_process
from benchmarks.published import drug

POLICIES = {"looking ahead": "lookahead", "greedy": "information", "random": "random"}
STEP, JITTER = 0.05, 0.1 * 0.05**0.5
POPULATION, DEATH_RATE = 50, stats.truncnorm(-1, np.inf, 1, 1)


def uniforms(count, dimensions, seed):
    return stats.qmc.Sobol(dimensions, seed=seed).random(count)


def fall_in_entropy(log_prior, log_likelihood):
    """From the log densities at the points of an even grid."""
    prior, posterior = special.softmax(log_prior), special.softmax(log_prior + log_likelihood)
    return special.entr(prior).sum() - special.entr(posterior).sum()


def with_error(values):
    return f"{np.mean(values):.3f} ± {stats.sem(values):.3f}"


def later(time, state):
    return all(time > earlier for earlier in state.asked)


def timed_run(search, oracle):
    """The seconds of each step."""
    seconds = []
    while True:
        start = time.perf_counter()
        if (design := search.ask()) is None:
            return seconds
        search.tell(design, oracle(design))
        seconds.append(time.perf_counter() - start)


# The pendulum of Kerrigan, Hedman, Iqbal and Rainforth's TestBED (2026).


def swung(angle, speed, torque, mass, length, xp=np):
    acceleration = -3 * 9.81 * xp.sin(angle) / (2 * length) + 3 * (torque - 0.1 * speed) / (mass * length**2)
    return angle + STEP * speed, speed + STEP * acceleration


def pendulum(torque, state):
    mass, length = numpyro.sample("body", dist.LogNormal(0, 0.1).expand([2]))
    return numpyro.sample("seen", dist.Normal(jnp.stack(swung(*state, torque, mass, length, jnp)), JITTER))


def pendulum_gains(policy, runs, seed):
    """The nats of each run, and the seconds of every step after the first run, which compiles."""
    problem = gbs.from_numpyro(pendulum, dist.Uniform(-1, 1), state=np.zeros(2))
    grid = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 501)] * 2)).reshape(2, -1)
    gains, seconds = [], []
    for run, truth in enumerate(progress(np.exp(0.1 * special.ndtri(uniforms(runs, 2, seed))), "runs")):
        rng, path = np.random.default_rng([seed, run]), [np.zeros(2)]

        def push(torque, truth=truth, rng=rng, path=path):
            path.append(rng.normal(swung(*path[-1], torque, *truth), JITTER))
            return path[-1]

        search = gbs.Search(problem, policy=policy, budget=50, check_fit=False, seed=run)
        seconds.append(timed_run(search, push))
        squares = sum(
            (seen[1] - swung(*state, torque, *np.exp(grid))[1]) ** 2
            for state, (torque, seen) in zip(path, search.history, strict=False)
        )
        gains.append(fall_in_entropy(-(grid**2).sum(axis=0) / 0.02, -squares / (2 * JITTER**2)))
    return np.array(gains), np.array(seconds[1:])


@alone
def swinging(runs=32, seed=1):
    for name, policy in POLICIES.items():
        gains, seconds = pendulum_gains(policy, runs, seed)
        yield Figure(
            f"pendulum, {name}: nats in 50 steps, {runs} runs",
            f"{with_error(gains)}; a step takes {seconds.mean():.2f} s, and the slowest of a run "
            f"{np.median(seconds.max(axis=1)):.2f} s",
            "published: random 2.34, best 3.98",
        )


# Times that must increase.


def drug_gains(policy, allow, runs, seed):
    problem, centre = gbs.from_numpyro(drug, dist.Uniform(0, 24)), np.log([1, 0.1, 20])
    grid = np.stack(np.meshgrid(*[np.linspace(-4.5, 4.5, 73)] * 3)).reshape(3, -1)

    def law(time, scores):
        ka, ke, volume = np.exp(centre + 0.05**0.5 * scores.T).T
        level = 400 / volume * ka / (ka - ke) * (np.exp(-ke * time) - np.exp(-ka * time))
        return level, np.sqrt(0.01 * level**2 + 0.1)

    for run, truth in enumerate(progress(special.ndtri(uniforms(runs, 3, seed)), "runs")):
        rng = np.random.default_rng([seed, run])
        search = gbs.Search(problem, policy=policy, allow=allow, budget=5, check_fit=False, seed=run)
        search.run(lambda time, truth=truth, rng=rng: rng.normal(*law(time, truth)))
        log_likelihood = sum(stats.norm.logpdf(level, *law(time, grid)) for time, level in search.history)
        yield fall_in_entropy(-(grid**2).sum(axis=0) / 2, log_likelihood)


def blood_samples(runs=64, seed=1):
    free = np.array(list(drug_gains("information", None, runs, seed)))
    yield Figure(f"drug, five times in any order, greedy: nats, {runs} runs", with_error(free))
    for name, policy in POLICIES.items():
        gains = np.array(list(drug_gains(policy, later, runs, seed)))
        yield Figure(f"drug, increasing times, {name}", with_error(gains), f"{with_error(free - gains)} less")


def death(time, state):
    alive, before = state
    rate = numpyro.sample("rate", dist.TruncatedNormal(1, 1, low=0))
    return numpyro.sample("alive", dist.Binomial(alive, jnp.exp(-rate * (time - before)))), time


RATES = np.linspace(0.002, 6, 1500)


def death_gain(times, lifetimes):
    """The fall in entropy from counting, at some times, a population with these lifetimes."""
    times = np.array([0, *times])
    alive = (lifetimes > times[:, None]).sum(axis=1)
    gaps = np.diff(times)[:, None] * RATES
    log_likelihood = -alive[1:] @ gaps - np.diff(alive) @ np.log(-np.expm1(-gaps))
    return fall_in_entropy(DEATH_RATE.logpdf(RATES), log_likelihood)


def populations(count, seed):
    rates = DEATH_RATE.ppf(uniforms(count, 1, seed))
    return np.random.default_rng(seed).exponential(1 / rates, (count, POPULATION))


def best_fixed_times(seed):
    """By brute force over every four of 14 times, on populations of its own."""
    worlds, times = populations(128, seed), [0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.3, 1.7, 2.2, 3, 4, 5.5, 7.5, 10]
    fours = list(itertools.combinations(times, 4))
    return max(progress(fours, "designs"), key=lambda four: sum(death_gain(four, world) for world in worlds))


def dying(runs=128, seed=1):
    problem, worlds = (
        gbs.from_numpyro(death, dist.Uniform(0, 10), state=(POPULATION, 0.0)),
        populations(runs, seed),
    )
    best, planned = best_fixed_times(seed + 1), gbs.plan(problem, 4, allow=later)
    fixed = np.array([death_gain(best, world) for world in worlds])
    yield Figure(f"death process, the best fixed times {best}: nats, {runs} runs", with_error(fixed))
    gains = np.array([death_gain(planned, world) for world in worlds])
    yield Figure(
        f"death process, gbs.plan {np.round(planned.designs, 2).tolist()}",
        f"{with_error(gains)}; it expects {planned.worth:.3f} ± {planned.se:.3f}",
        f"{with_error(gains - fixed)} more",
    )
    for name, policy in POLICIES.items():
        gains = []
        for run, world in enumerate(progress(worlds, "runs")):
            search = gbs.Search(problem, policy=policy, allow=later, budget=4, check_fit=False, seed=run)
            search.run(lambda time, world=world: (world > time).sum())
            gains.append(death_gain([time for time, _ in search.history], world))
        yield Figure(f"death process, {name}", with_error(gains), f"{with_error(gains - fixed)} more")


# A level that drifts.

DRIFT, READING = dist.LogNormal(np.log(0.3), 0.7), 0.5


def drifting(push, level, drift=0.3):
    level = 0.9 * level + push + numpyro.sample("kick", dist.Normal(0, drift))
    numpyro.sample("reading", dist.Normal(numpyro.deterministic("level", level), READING))
    return level


def drifting_at_an_unknown_rate(push, level):
    return drifting(push, level, numpyro.sample("drift", DRIFT))


def level_problem(model):
    return gbs.from_numpyro(model, dist.Uniform(-1, 1), state=0.0, per_trial=["kick"], target="level")


def levels(drift, rng):
    """An oracle, and the list to which it adds each true level."""
    path = [0.0]

    def read(push):
        path.append(0.9 * path[-1] + push + rng.normal(0, drift))
        return rng.normal(path[-1], READING)

    return read, path


def kalman(history, drift):
    """After each answer, the level's mean and SD and the log likelihood so far; for one rate of drift, or many."""
    mean, variance, log_likelihood = 0, 0, 0
    for push, reading in history:
        mean, variance = 0.9 * mean + push, 0.81 * variance + drift**2
        total = variance + READING**2
        log_likelihood = log_likelihood - (np.log(total) + (reading - mean) ** 2 / total) / 2
        mean, variance = mean + variance / total * (reading - mean), variance * READING**2 / total
        yield mean, variance**0.5, log_likelihood


def followed(search, read, steps, name="level"):
    """A site's estimate after each of some answers to random pushes."""
    rng = np.random.default_rng(0)
    for push in rng.uniform(-1, 1, steps):
        search.tell(push, read(push))
        yield search.belief.sample.estimates(names=[name])[0]


def tracking(seed=1):
    search = gbs.Search(level_problem(drifting), seed=seed)
    ours = np.array([row[1:3] for row in followed(search, levels(0.3, np.random.default_rng(seed))[0], 1000)])
    exact = np.array([row[:2] for row in kalman(search.history, 0.3)])
    means, sds = (np.abs(ours - exact) / exact[:, 1:]).T
    yield Figure(
        "drifting level, 1,000 answers: distance from the Kalman filter, in its SDs",
        f"the mean by {means.mean():.3f}, and at most {means.max():.3f}; the SD by at most {sds.max():.3f}",
    )


def unknown_drift(runs=32, seed=1):
    """Each run is also held to the exact posterior, which tells far more than the share of so few truths."""
    problem, grid = level_problem(drifting_at_an_unknown_rate), np.linspace(-3.5, 3.5, 2001)
    rates, rows = 0.3 * np.exp(0.7 * grid), []
    for run, truth in enumerate(
        progress(0.3 * np.exp(0.7 * special.ndtri(uniforms(runs, 1, seed)[:, 0])), "runs")
    ):
        search = gbs.Search(problem, seed=run)
        read, path = levels(truth, np.random.default_rng([seed, run]))
        for _ in range(20):
            for push in np.linspace(-1, 1, 50):
                search.tell(push, read(push))
            drift, level = search.belief.sample.estimates(names=["drift", "level"])
            exact = special.softmax(list(kalman(search.history, rates))[-1][2] - grid**2 / 2)
            mass = exact @ ((drift.low <= rates) & (rates <= drift.high))
            rows.append((level.low <= path[-1] <= level.high, drift.low <= truth <= drift.high, mass))
    by_step = np.reshape(rows, (runs, 20, 3))
    (level, drift, mass), last = by_step.mean(axis=(0, 1)), by_step[:, -1].mean(axis=0)
    yield Figure(
        f"unknown drift, {runs} runs, at every 50th of 1,000 answers: 90% intervals that hold",
        f"the level {level:.1%}, the drift {drift:.1%}; at the last answer, the drift {last[1]:.1%}",
        f"the exact posterior gives the drift's intervals {mass:.1%}, and at the last answer {last[2]:.1%}",
    )


@alone
def long_runs():
    code = """
import numpy as np
from benchmarks.in_time import *
search = gbs.Search(level_problem(drifting_at_an_unknown_rate), budget=1000, seed=0)
print(*timed_run(search, levels(0.3, np.random.default_rng(0))[0])[1:])
"""
    printed, memory = in_fresh_process(code)
    seconds = list(map(float, printed.split()))
    yield Figure(
        "unknown drift, looking ahead over 1,000 answers: a step, after the first, which compiles",
        f"{statistics.median(seconds):.3f} s at the median, {statistics.median(seconds[-100:]):.3f} s in the last 100, "
        f"at most {max(seconds):.2f} s; {sum(step > 0.2 for step in seconds)} took over 0.2 s; {memory:.2f} GB",
    )


BENCHMARKS = [swinging, long_runs, blood_samples, dying, tracking, unknown_drift]
