"""Identification from real tables, and the speed of large ones."""

import csv
import math
import tempfile
from pathlib import Path

import numpy as np

import bayes_gbs as gbs
from benchmarks.harness import Figure, alone, data, in_fresh_process


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def person(row, noise, rng):
    """Answers from a row of 0, 1 and ?: a coin where it is unknown, and then wrong at the rate ``noise``."""
    return lambda query: (
        (rng.random() < 0.5 if row[query] == "?" else row[query] == "1") != (rng.random() < noise)
    )


def searches(problem, rows, noise, rounds, confidence=0.95):
    """The share right, the mean claim and the mean number of questions, over every row."""
    rng, found = np.random.default_rng(0), []
    for name, row in list(zip(problem.hypotheses, rows, strict=True)) * rounds:
        result = gbs.Search(problem, confidence=confidence, seed=rng).run(person(row, noise, rng))
        found.append((name in result.best, result.probability or result.none_of_these, result.n_queries))
    return np.mean(found, axis=0)


def wiser():
    path = data("tables/wiser.csv")
    rows = rows_of(path)
    right, _, asked = searches(gbs.read_table(path, noise=0, none_of_these=0), rows, 0, 4)
    floor = f"entropy floor {math.log2(len(rows)):.2f}"
    yield Figure("no noise", f"{right:.1%} right in {asked:.2f} questions", floor)
    for noise, outside in ((0.05, 0), (0.02, 0.05)):
        right, claimed, asked = searches(
            gbs.read_table(path, noise=noise, none_of_these=outside), rows, noise, 8
        )
        yield Figure(
            f"noise {noise}, none_of_these {outside}",
            f"{right:.1%} right, claimed {claimed:.1%}, in {asked:.2f} questions",
        )


def missing_row():
    """Search for each chemical in a table from which it was removed."""
    path = data("tables/wiser.csv")
    (header, *lines), rows = path.read_text(encoding="utf-8").splitlines(), rows_of(path)
    reasons, rng = {0.05: [], 0: []}, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for place, row in enumerate(rows):
            (without := Path(folder) / "without.csv").write_text(
                "\n".join([header, *lines[:place], *lines[place + 1 :]])
            )
            for outside, own in reasons.items():
                problem = gbs.read_table(without, noise=0.02, none_of_these=outside)
                own += [
                    gbs.Search(problem, seed=rng).run(person(row, 0.02, rng)).reason
                    for _ in range(4 if outside else 1)
                ]
    named, blind = (own.count("confident") / len(own) for own in reasons.values())
    yield Figure(
        "true row removed: names another with confidence",
        f"{named:.1%}",
        f"{blind:.1%} with none_of_these 0",
    )


def tied_groups():
    for name, ignore in (("zoo", ["type"]), ("flex_coverage", [])):
        rows = rows_of(path := data(f"tables/{name}.csv"))
        problem = gbs.read_table(path, ignore=ignore)
        cells = [[row[query] for query in problem.queries] for row in rows]
        results = [gbs.Search(problem, seed=0).run(row.get) for row in rows]
        groups = [
            tuple(h for h, other in zip(problem.hypotheses, cells, strict=True) if other == own)
            for own in cells
        ]
        right = sum(result.best == group for result, group in zip(results, groups, strict=True))
        asked = np.mean([result.n_queries for result in results])
        yield Figure(
            f"{name}: ends on the right tied group",
            f"{right} rows, in {asked:.1f} questions",
            f"of {len(rows)}",
        )


LARGE = """
import time, bayes_gbs as gbs
start = time.perf_counter()
problem = gbs.read_table({path!r})
loaded, times = time.perf_counter(), []
search, answer = gbs.Search(problem, confidence=None, seed=0), gbs.oracles.noisy(problem, {truth!r}, seed=0)
for _ in range(6):
    before = time.perf_counter()
    query = search.ask()
    times.append(time.perf_counter() - before)
    search.tell(query, answer(query))
print(loaded - start, max(times))
"""


@alone
def large():
    rng = np.random.default_rng(0)
    states = np.array(["red", "green", "blue", "white", "black", "red|blue", "?"])
    for n_rows, n_ranges in ((10_000, 0), (10_000, 100), (45_000, 0)):
        with tempfile.TemporaryDirectory() as folder:
            with open(path := Path(folder) / "large.csv", "w") as file:
                file.write(",".join(["name", *(f"q{j}" for j in range(1000))]) + "\n")
                for i in range(n_rows):
                    ranges = [
                        f"{low:.1f}..{low + width:.1f}"
                        for low, width in rng.random((n_ranges, 2)) * [500, 50]
                    ]
                    file.write(",".join([f"r{i}", *ranges, *rng.choice(states, 1000 - n_ranges)]) + "\n")
            printed, memory = in_fresh_process(LARGE.format(path=str(path), truth="r7"))
        loading, asking = map(float, printed.split())
        yield Figure(
            f"{n_rows:,} × 1,000 cells, {n_ranges} columns of ranges",
            f"loads in {loading:.1f} s and {memory:.2f} GB; slowest question {asking:.3f} s",
        )


BENCHMARKS = [wiser, missing_row, tied_groups, large]
