"""Simulated tests for `benchmarks.flakiness`."""

import json
from functools import cache
from itertools import count

import networkx as nx
import numpy as np
import pandas as pd

from bayes_gbs import Bisection
from benchmarks.harness import data

COMMITS = 128
PLACES = np.arange(COMMITS + 1)
#: Runs copy the last outcome; share one draw of luck; fail anywhere during an outage; fail only during a spell.
SPELLS = ("copied", "luck", "outages", "spells only")


def independent(trial, culprit, rng, before, after):
    return lambda commit: bool(rng.random() < (after if commit >= culprit else before))


def uneven(trial, culprit, rng, before, after):
    """Each commit's rate is uniform in the range of its side."""
    rates = np.where(culprit <= PLACES, rng.uniform(*after, len(PLACES)), rng.uniform(*before, len(PLACES)))
    return lambda commit: bool(rng.random() < rates[commit])


def spells(trial, culprit, rng, pairs):
    """The trials take turns through the sorts of spell, the pairs of rates, and mean lengths of 5 to 10 runs."""
    sort, rates, length = SPELLS[trial % 4], pairs[trial // 4 % len(pairs)], rng.uniform(5, 10)
    share = 0.2 if sort == "outages" else 0.6
    state = None

    def test(commit):
        nonlocal state
        rate = rates[commit >= culprit]
        if sort in ("copied", "luck"):
            if state is None or rng.random() < 1 / length:
                state = rng.random() < rate if sort == "copied" else rng.random()
            return bool(state if sort == "copied" else state < rate)
        begins = share if state is None else 1 - 1 / length if state else share / (1 - share) / length
        state = rng.random() < begins
        return bool(rng.random() < ((0.9 if state else rate) if sort == "outages" else state * rate))

    return test


def numbers(trial, culprit, rng, shift, drift=0, threshold=False):
    """Noise of 1, and one run in twenty stalls for 3 to 30 more. ``drift`` is the step of a random walk."""
    level, unit = 50.0, 10.0 ** (trial % 7 - 3)

    def test(commit):
        nonlocal level
        level += drift * rng.normal()
        number = (
            level + shift * (commit >= culprit) + rng.normal() + (rng.random() < 0.05) * rng.uniform(3, 30)
        )
        return bool(number > 50 + shift / 2) if threshold else number * unit

    test.change = shift * unit
    return test


def modes(trial, culprit, rng, n_modes):
    """No change. Each mode is 1.15 to 2.5 times the last and 1% to 5% wide, and all shares are equally likely."""
    centres, shares = 40 * rng.uniform(1.15, 2.5, n_modes).cumprod(), rng.dirichlet(np.ones(n_modes))
    width = rng.uniform(0.01, 0.05)
    return lambda commit: rng.choice(centres, p=shares) * rng.normal(1, width)


def spread(trial, culprit, rng, factor):
    return lambda commit: rng.normal(100, factor if commit >= culprit else 1)


def slow_share(trial, culprit, rng, before, after):
    """A run takes 40 or 85, and the share of the slow ones changes."""
    is_slow = independent(trial, culprit, rng, before, after)
    return lambda commit: (85 if is_slow(commit) else 40) * rng.normal(1, 0.024)


@cache
def real_series(half):
    """Every second benchmark's times. Half 0 chose the defaults, and half 1 is reported."""
    table = pd.read_csv(data("timings/jmh.csv"))
    return [times.to_numpy() for _, times in table.groupby("benchmark").seconds][half::2]


def series(trial, culprit, rng, factor, in_order, half=1):
    """A real benchmark's times, drawn at random or from some point on as they were taken, and scaled if bad."""
    times = real_series(half)[trial % len(real_series(half))]
    places = count(rng.integers(len(times)))

    def test(commit):
        time = times[next(places) % len(times)] if in_order else rng.choice(times)
        return time * (factor if commit >= culprit else 1)

    return test


@cache
def real_rates():
    """The rates of real flaky tests that fail at least once in 200 runs, in order."""
    table = pd.read_csv(data("timings/flake_counts.csv"))
    rates = np.sort(table.failed / (table.failed + table.passed))
    return rates[rates >= 0.005]


def real_rate(trial, n_trials):
    """The trials' rates are even quantiles of the real ones, in an order that has nothing to do with the culprit's."""
    return real_rates()[np.random.default_rng(0).permutation(n_trials)[trial] * len(real_rates()) // n_trials]


def real_flake(trial, culprit, rng, n_trials):
    return independent(trial, culprit, rng, 0, real_rate(trial, n_trials))


def trials(world, n_trials, arguments, size=COMMITS, stream=11):
    """Each culprit, spread evenly over the line, with its test."""
    for trial in range(n_trials):
        culprit = 1 + trial * size // n_trials
        yield culprit, globals()[world](trial, culprit, np.random.default_rng([trial, stream]), *arguments)


def records(world, n_trials, arguments, size=COMMITS, stream=11, **options):
    """A record of each search. ``stream`` picks the random numbers of the tests."""
    for seed, (culprit, test) in enumerate(trials(world, n_trials, arguments, size, stream)):
        search = Bisection(nx.path_graph(size + 1, create_using=nx.DiGraph), seed=seed, **options)
        result = search.run(test)
        moves = 1 + int(np.count_nonzero(np.diff([commit for commit, _ in search.history])))
        record = {"reason": result.reason, "right": result.best == (culprit,), "runs": result.n_queries}
        record |= {"moves": moves, **search.findings()}
        if hasattr(test, "change") and options.get("outcome") == "number":
            _, low, high = search.levels()["change"]
            record["holds"] = low <= test.change <= high
        yield record


def measure(world, n_trials, arguments, options):
    print(json.dumps(list(records(world, n_trials, arguments, **options))))
