"""Bisection where runs come in spells, rates are uneven, hints are given or answers are numbers.

The peers are the first release, whose model has independent runs alone, and the last. Both are taken from this
repository's history.
"""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

from bayes_gbs._math.information import binary_entropy
from benchmarks.bisection import floor, git_bayesect
from benchmarks.flaky_worlds import COMMITS, PLACES, SPELLS, real_rate, real_series, trials
from benchmarks.harness import RELEASE, Figure, alone, in_fresh_process, release

SEARCHES, MOST_RUNS = 100, 700
LAST_RELEASE = "336d327"
MEASURED = {"outcome": "number"}
#: Failure rates as (before, after).
INDEPENDENT = [(0, 1), (0, 0.6), (0, 0.3), (0.1, 0.9), (0.1, 0.7)]


def searches(*cases):
    """A table of searches for each (world, its arguments, options), two at a time, each in a process of its own."""

    def one(case):
        world, arguments, options = case
        options = {"budget": MOST_RUNS} | options
        path = [folders[commit].name] if (commit := options.pop("release", None)) else []
        count = options.pop("count", SEARCHES)
        code = f"import sys; sys.path[:0] = {path}; from benchmarks.flaky_worlds import measure; "
        printed, _ = in_fresh_process(code + f"measure({world!r}, {count}, {arguments}, {options})")
        return pd.DataFrame(json.loads(printed)).eval("blames = reason == 'confident'")

    folders = {commit: release(commit) for commit in (RELEASE, LAST_RELEASE)}
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(one, cases))


def with_last_release(world, arguments, **options):
    return searches((world, arguments, options), (world, arguments, options | {"release": LAST_RELEASE}))


def right(table):
    return table.right[table.blames].mean()


def shown(table):
    ends = ", ".join(f"{share:.1%} {reason}" for reason, share in table.reason.value_counts(True).items())
    return f"{table.runs.mean():.1f} runs; {ends}" + f"; {right(table):.1%} of blames right" * bool(
        table.right.any()
    )


def in_spells(pairs, enough):
    options = [{"switch_cost": cost, "release": old} for old in (None, RELEASE) for cost in (0, 10)]
    tables = searches(*(("spells", (pairs,), some) for some in options))
    for cost, ours, theirs in zip((0, 10), tables[:2], tables[2:], strict=True):
        found = f"; finds bursts in {(ours.bursts >= 0.9).mean():.0%}"
        yield Figure(f"a move costs {cost}", shown(ours) + found, f"the first release: {shown(theirs)}")
        for place, sort in enumerate(SPELLS):
            yield Figure(f"of these, {sort}", shown(ours[place::4]), shown(theirs[place::4]))


def spells_unchanged():
    yield from in_spells([(0.1, 0.1), (0.3, 0.3), (0.5, 0.5)], lambda table: table.blames.mean() <= 0.05)


def spells_changed():
    pairs = [(0, 0.5), (0.02, 0.7), (0.1, 0.8)]
    yield from in_spells(pairs, lambda table: table.blames.mean() >= 0.8 and right(table) >= 0.9)


def uneven():
    ours, theirs = with_last_release("uneven", ((0, 0.1), (0.1, 0.9)), count=4 * SEARCHES)
    found = f"; finds uneven rates in {(ours.uneven >= 0.9).mean():.0%}"
    yield Figure("0 to 0.1, then 0.1 to 0.9", shown(ours) + found, f"the last release: {shown(theirs)}")


def independent():
    ratios, alarms = [], []
    for rates in INDEPENDENT:
        ours, theirs = with_last_release("independent", rates, count=4 * COMMITS)
        ratios.append(ours.runs.mean() / theirs.runs.mean())
        alarms.append((ours[["bursts", "uneven", "opposite", "second_change"]] >= 0.9).any(axis=1).mean())
        yield Figure(f"{rates}", f"{ratios[-1]:.3f} of the last release's; {shown(ours)}", shown(theirs))
    ratio = geometric_mean(ratios)
    yield Figure("geometric mean", f"{ratio:.3f}", "at most 1.05")
    yield Figure("searches with a false finding at 0.9", f"{np.mean(alarms):.1%}")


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
        yield Figure(f"{rates}, hinted as {hint}", shown(table), "90% right")


def numbers():
    for shift in 1, 2, 6:
        ours, split, old = searches(
            ("numbers", (shift,), MEASURED),
            *(("numbers", (shift, 0, True), {"release": old}) for old in (None, RELEASE)),
        )
        ratio, found = (
            ours.runs.mean() / min(split.runs.mean(), old.runs.mean()),
            named(ours),
        )
        yield Figure(
            f"a shift of {shift}",
            f"{shown(ours)}; {found:.1%} right in all; the interval holds {ours.holds.mean():.0%}",
            f"{ratio:.2f} of pass and fail: {shown(split)}; in the release {shown(old)}",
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
    for least, most in (whole := (0.005, 1)), (0.005, 0.02), (0.02, 0.2), (0.2, 1):
        among = (least <= rates) & (rates < most)
        table, ratio = ours[among], ours.runs[among].sum() / floors[among].sum()
        is_met = named(table) >= 0.9 and table.blames.mean() - named(table) <= 0.05 and ratio <= 2.5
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
            yield Figure(what, shown(table), "at most 5% blame")
        else:
            said = (table[["level", "spread", "share"]].idxmax(axis=1) == aspect)[table.blames].mean()
            yield Figure(what, f"{shown(table)}; {said:.0%} say so", "85% name it")


def real_timings():
    """Four searches of 32 commits on each of the series that chose no default."""
    options = MEASURED | {"count": 4 * len(real_series(1)), "size": 32}
    cases = [(factor, in_order) for factor in (1, 1.05) for in_order in (False, True)]
    tables = searches(*(("series", case, options) for case in cases))
    for (factor, in_order), table in zip(cases, tables, strict=True):
        order = "in the order taken" if in_order else "drawn at random"
        if factor == 1:
            yield Figure(f"no change, {order}", shown(table), "at most 5% blame")
        else:
            yield Figure(f"5% slower, {order}", shown(table), "90% name it")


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
