"""Simulated tests for `benchmarks.flakiness`. It uses public names alone, so that a past release can be run on it."""

import json

import networkx as nx
import numpy as np

from bayes_gbs import Bisection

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


def trials(world, count, arguments):
    """Each culprit, spread evenly over the line, with its test."""
    for trial in range(count):
        culprit = 1 + trial * COMMITS // count
        yield culprit, globals()[world](trial, culprit, np.random.default_rng([trial, 11]), *arguments)


def measure(world, count, arguments, options):
    """Print a record of each search."""
    records = []
    for seed, (culprit, test) in enumerate(trials(world, count, arguments)):
        search = Bisection(nx.path_graph(COMMITS + 1, create_using=nx.DiGraph), seed=seed, **options)
        result = search.run(test)
        moves = 1 + int(np.count_nonzero(np.diff([commit for commit, _ in search.history])))
        record = {"reason": result.reason, "right": result.best == (culprit,), "runs": result.n_queries}
        record |= {"moves": moves, **(search.findings() if hasattr(search, "findings") else {})}
        if options.get("outcome") == "number":
            _, low, high = search.levels()["change"]
            record["holds"] = low <= test.change <= high
        records.append(record)
    print(json.dumps(records))
