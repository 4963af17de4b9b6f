"""Bisection where runs come in spells, rates are uneven, hints are given or answers are numbers."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_gbs._math.information import binary_entropy
from benchmarks.bisection import floor, git_bayesect
from benchmarks.flaky_worlds import COMMITS, PLACES, SPELLS, real_rate, real_series, trials
from benchmarks.harness import Figure, alone, in_fresh_process

SEARCHES, MOST_RUNS = 100, 700
MEASURED = {"outcome": "number"}
#: Failure rates as (before, after).
INDEPENDENT = [(0, 1), (0, 0.6), (0, 0.3), (0.1, 0.9), (0.1, 0.7)]


def searches(*cases):
    """A table of searches for each (world, its arguments, options), two at a time, each in a process of its own."""

    def one(case):
        world, arguments, options = case
        options = {"budget": MOST_RUNS} | options
        count = options.pop("count", SEARCHES)
        code = "from benchmarks.flaky_worlds import measure; "
        printed, _ = in_fresh_process(code + f"measure({world!r}, {count}, {arguments}, {options})")
        return pd.DataFrame(json.loads(printed)).eval("blames = reason == 'confident'")

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(one, cases))


def right(table):
    return table.right[table.blames].mean()


def shown(table):
    ends = ", ".join(f"{share:.1%} {reason}" for reason, share in table.reason.value_counts(True).items())
    return f"{table.runs.mean():.1f} runs; {ends}" + f"; {right(table):.1%} of blames right" * bool(
        table.right.any()
    )


def in_spells(pairs):
    costs = 0, 10
    tables = searches(*(("spells", (pairs,), {"switch_cost": cost}) for cost in costs))
    for cost, table in zip(costs, tables, strict=True):
        found = f"; finds bursts in {(table.bursts >= 0.9).mean():.0%}"
        yield Figure(f"a move costs {cost}", shown(table) + found)
        for place, sort in enumerate(SPELLS):
            yield Figure(f"of these, {sort}", shown(table[place::4]))


def spells_unchanged():
    yield from in_spells([(0.1, 0.1), (0.3, 0.3), (0.5, 0.5)])


def spells_changed():
    yield from in_spells([(0, 0.5), (0.02, 0.7), (0.1, 0.8)])


def uneven():
    (table,) = searches(("uneven", ((0, 0.1), (0.1, 0.9)), {"count": 4 * SEARCHES}))
    found = f"; finds uneven rates in {(table.uneven >= 0.9).mean():.0%}"
    yield Figure("0 to 0.1, then 0.1 to 0.9", shown(table) + found)


def independent():
    tables = searches(*(("independent", rates, {"count": 4 * COMMITS}) for rates in INDEPENDENT))
    for rates, table in zip(INDEPENDENT, tables, strict=True):
        yield Figure(f"{rates}", shown(table))
    findings = pd.concat(tables)[["bursts", "uneven", "opposite", "second_change"]]
    yield Figure("searches with a false finding at 0.9", f"{(findings >= 0.9).any(axis=1).mean():.1%}")


def knowing(rates):
    """The mean runs of a search that is told the rates, and that something changed."""
    chance, counts = np.where(PLACES[:, None] >= PLACES[1:], rates[1], rates[0]), []
    for _, test in trials("independent", SEARCHES, rates):
        posterior, count = np.full(COMMITS, 1 / COMMITS), 0
        while posterior.max() < 0.95:
            commit = np.argmax(
                binary_entropy((chance @ posterior).clip(0, 1)) - binary_entropy(chance) @ posterior
            )
            posterior = posterior * (chance[commit] if test(commit) else 1 - chance[commit])
            posterior, count = posterior / posterior.sum(), count + 1
        counts.append(count)
    return np.mean(counts)


def hints():
    told = searches(*(("independent", rates, {"rates": rates}) for rates in INDEPENDENT[1:]))
    for rates, table in zip(INDEPENDENT[1:], told, strict=True):
        ratio = table.runs.mean() / (known := knowing(rates))
        yield Figure(f"{rates}, rightly hinted", shown(table), f"{ratio:.2f} of {known:.1f} at known rates")
    wrong = [((0.1, 0.7), (0, 0.4)), ((0, 0.3), (0, 0.9)), ((0, 0.6), (0.3, 0.9)), ((0.2, 0.8), (0.01, 0.2))]
    tables = searches(*(("independent", rates, {"rates": hint}) for rates, hint in wrong))
    for (rates, hint), table in zip(wrong, tables, strict=True):
        yield Figure(f"{rates}, hinted as {hint}", shown(table))


def numbers():
    for shift in 1, 2, 6:
        ours, split = searches(("numbers", (shift,), MEASURED), ("numbers", (shift, 0, True), {}))
        yield Figure(
            f"a shift of {shift}",
            f"{shown(ours)}; {named(ours):.1%} right in all; the interval holds {ours.holds.mean():.0%}",
            f"{ours.runs.mean() / split.runs.mean():.2f} of pass and fail at the midpoint: {shown(split)}",
        )
    others = {
        "no shift": (0, 0),
        "no shift, a drift of 0.3": (0, 0.3),
        "a shift of 2, a drift of 0.3": (2, 0.3),
    }
    for what, table in zip(
        others, searches(*(("numbers", some, MEASURED) for some in others.values())), strict=True
    ):
        yield Figure(what, f"{shown(table)}; finds a drift in {(table.drift >= 0.9).mean():.0%}")


def named(table):
    return (table.right & table.blames).mean()


def rare(count=SEARCHES, size=64, most_runs=30_000):
    """The rates of real flaky tests, from a rate of 0."""
    (ours,) = searches(("real_flake", (count,), {"count": count, "size": size, "budget": most_runs}))
    rates = np.array([real_rate(trial, count) for trial in range(count)])
    floors = np.array([floor((rate, 0), size) for rate in rates])
    theirs = []
    for culprit, test in trials("real_flake", count, (count,), size):
        tested, leader = git_bayesect(test, size, most_runs)
        reason = "confident" if len(tested) < most_runs else "budget"
        theirs.append({"reason": reason, "right": leader == culprit, "runs": len(tested)})
    theirs = pd.DataFrame(theirs).eval("blames = reason == 'confident'")
    for least, most in (0.005, 1), (0.005, 0.02), (0.02, 0.2), (0.2, 1):
        among = (least <= rates) & (rates < most)
        table, ratio = ours[among], ours.runs[among].sum() / floors[among].sum()
        yield Figure(
            f"{among.sum()} rates from {least:.1%} to {most:.0%}",
            f"{shown(table)}; {ratio:.2f} of the floor, and {(table.runs / floors[among]).mean():.2f} search by search",
            f"git-bayesect: {shown(theirs[among])}",
        )


def shapes(count=SEARCHES):
    """Made-up timings that are not normal, on 32 commits."""
    cases = {
        "two modes, no change": ("modes", (2,), None),
        "three modes, no change": ("modes", (3,), None),
        "a fourfold spread": ("spread", (4,), "spread"),
        "slow runs go from 20% to 70%": ("slow_share", (0.2, 0.7), "share"),
    }
    options = MEASURED | {"count": count, "size": 32}
    tables = searches(*((world, arguments, options) for world, arguments, _ in cases.values()))
    for (what, (*_, aspect)), table in zip(cases.items(), tables, strict=True):
        if aspect is None:
            yield Figure(what, shown(table))
        else:
            said = (table[["level", "spread", "share"]].idxmax(axis=1) == aspect)[table.blames].mean()
            yield Figure(what, f"{shown(table)}; {said:.0%} say so")


def real_timings():
    """Four searches of 32 commits on each of the series that chose no default."""
    options = MEASURED | {"count": 4 * len(real_series(1)), "size": 32}
    cases = [(factor, in_order) for factor in (1, 1.05) for in_order in (False, True)]
    tables = searches(*(("series", case, options) for case in cases))
    for (factor, in_order), table in zip(cases, tables, strict=True):
        order = "in the order taken" if in_order else "drawn at random"
        if factor == 1:
            yield Figure(f"no change, {order}", shown(table))
        else:
            yield Figure(f"5% slower, {order}", shown(table))


@alone
def timings(count=12, size=32):
    """The command on a real repository, where a script's loop grows by a quarter at one commit, or at none."""
    for grows in True, False:
        records = []
        for trial in range(count):
            culprit = 1 + trial * size // count
            with tempfile.TemporaryDirectory() as folder:
                git = [
                    "git",
                    "-C",
                    folder,
                    "-c",
                    "user.name=Benchmark",
                    "-c",
                    "user.email=benchmark@example.com",
                ]
                subprocess.run([*git, "init", "-q"], check=True)
                for commit in range(size + 1):
                    steps = 1_000_000 + 250_000 * (grows and commit >= culprit)
                    Path(folder, "work.py").write_text(f"sum(i * i for i in range({steps}))  # {commit}\n")
                    subprocess.run([*git, "add", "work.py"], check=True)
                    subprocess.run([*git, "commit", "-qm", str(commit)], check=True)
                command = [
                    sys.executable,
                    "-m",
                    "bayes_gbs",
                    "bisect",
                    f"--good=HEAD~{size}",
                    "--measure=time",
                ]
                command += [f"--budget={MOST_RUNS}", "--json", "--", sys.executable, "-S", "work.py"]
                found = json.loads(
                    subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
                )
            named = [found["subjects"][commit] for commit in found["best"]]
            right = grows and named == [str(culprit)]
            records.append({"reason": found["reason"], "right": right, "runs": found["n_queries"]})
        table = pd.DataFrame(records).eval("blames = reason == 'confident'")
        yield Figure(f"{count} searches, {'a quarter more work' if grows else 'no change'}", shown(table))


BENCHMARKS = [
    independent,
    rare,
    uneven,
    hints,
    numbers,
    shapes,
    real_timings,
    spells_changed,
    spells_unchanged,
    timings,
]
