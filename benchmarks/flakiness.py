"""Bisection where runs come in spells, rates are uneven, hints are given or answers are numbers.

The peer is the first release, whose model has independent runs alone. It is taken from this repository's history.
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
from benchmarks.flaky_worlds import COMMITS, PLACES, SPELLS, trials
from benchmarks.harness import Figure, alone, in_fresh_process, release

SEARCHES, MOST_RUNS = 200, 700
#: Failure rates as (before, after).
INDEPENDENT = [(0, 1), (0, 0.6), (0, 0.3), (0.1, 0.9), (0.1, 0.7)]


def searches(*cases):
    """A table of searches for each (world, its arguments, options), two at a time, each in a process of its own."""

    def one(case):
        world, arguments, options = case
        options = {"budget": MOST_RUNS} | options
        path, count = [release().name] * options.pop("release", False), options.pop("count", SEARCHES)
        code = f"import sys; sys.path[:0] = {path}; from benchmarks.flaky_worlds import measure; "
        printed, _ = in_fresh_process(code + f"measure({world!r}, {count}, {arguments}, {options})")
        return pd.DataFrame(json.loads(printed)).eval("blames = reason == 'confident'")

    release()
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(one, cases))


def with_release(world, arguments, **options):
    return searches((world, arguments, options), (world, arguments, options | {"release": True}))


def right(table):
    return table.right[table.blames].mean()


def shown(table):
    ends = ", ".join(f"{share:.1%} {reason}" for reason, share in table.reason.value_counts(True).items())
    return f"{table.runs.mean():.1f} runs; {ends}" + f"; {right(table):.1%} of blames right" * bool(
        table.right.any()
    )


def in_spells(pairs, enough):
    options = [{"switch_cost": cost, "release": old} for old in (False, True) for cost in (0, 10)]
    tables = searches(*(("spells", (pairs,), some) for some in options))
    for cost, ours, theirs in zip((0, 10), tables[:2], tables[2:], strict=True):
        found = f"; finds bursts in {(ours.bursts >= 0.9).mean():.0%}"
        yield Figure(
            f"a move costs {cost}", shown(ours) + found, f"the release: {shown(theirs)}", enough(ours)
        )
        for place, sort in enumerate(SPELLS):
            yield Figure(f"of these, {sort}", shown(ours[place::4]), shown(theirs[place::4]))


def spells_unchanged():
    yield from in_spells([(0.1, 0.1), (0.3, 0.3), (0.5, 0.5)], lambda table: table.blames.mean() <= 0.05)


def spells_changed():
    pairs = [(0, 0.5), (0.02, 0.7), (0.1, 0.8)]
    yield from in_spells(pairs, lambda table: table.blames.mean() >= 0.8 and right(table) >= 0.9)


def uneven():
    ours, theirs = with_release("uneven", ((0, 0.1), (0.1, 0.9)), count=2 * SEARCHES)
    found = f"; finds uneven rates in {(ours.uneven >= 0.9).mean():.0%}"
    yield Figure(
        "0 to 0.1, then 0.1 to 0.9", shown(ours) + found, f"the release: {shown(theirs)}", right(ours) >= 0.85
    )


def independent():
    ratios, alarms = [], []
    for rates in INDEPENDENT:
        ours, theirs = with_release("independent", rates, count=4 * COMMITS)
        ratios.append(ours.runs.mean() / theirs.runs.mean())
        alarms.append((ours[["bursts", "uneven", "opposite", "second_change"]] >= 0.9).any(axis=1).mean())
        yield Figure(f"{rates}", f"{ratios[-1]:.3f} of the release's; {shown(ours)}", shown(theirs))
    ratio = geometric_mean(ratios)
    yield Figure("geometric mean", f"{ratio:.3f}", "at most 1.06", ratio <= 1.06)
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
        yield Figure(
            f"{rates}, rightly hinted",
            shown(table),
            f"{ratio:.2f} of {known:.1f} at known rates",
            ratio <= 1.4,
        )
    wrong = [((0.1, 0.7), (0, 0.4)), ((0, 0.3), (0, 0.9)), ((0, 0.6), (0.3, 0.9)), ((0.2, 0.8), (0.01, 0.2))]
    tables = searches(*(("independent", rates, {"rates": hint}) for rates, hint in wrong))
    for (rates, hint), table in zip(wrong, tables, strict=True):
        yield Figure(f"{rates}, hinted as {hint}", shown(table), "90% right", right(table) >= 0.9)


def numbers():
    measured = {"outcome": "number"}
    for shift in 1, 2, 6:
        ours, split, old = searches(
            ("numbers", (shift,), measured),
            *(("numbers", (shift, 0, True), {"release": old}) for old in (False, True)),
        )
        ratio, found = (
            ours.runs.mean() / min(split.runs.mean(), old.runs.mean()),
            (ours.right & ours.blames).mean(),
        )
        yield Figure(
            f"a shift of {shift}",
            f"{shown(ours)}; {found:.1%} right in all; the interval holds {ours.holds.mean():.0%}",
            f"{ratio:.2f} of pass and fail: {shown(split)}; in the release {shown(old)}",
            ratio <= 1.1 and found >= 0.92,
        )
    others = {
        "no shift": (0, 0),
        "no shift, a drift of 0.3": (0, 0.3),
        "a shift of 2, a drift of 0.3": (2, 0.3),
    }
    for what, table in zip(
        others, searches(*(("numbers", some, measured) for some in others.values())), strict=True
    ):
        yield Figure(what, f"{shown(table)}; finds a drift in {(table.drift >= 0.9).mean():.0%}")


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


BENCHMARKS = [independent, uneven, hints, numbers, spells_changed, spells_unchanged, timings]
