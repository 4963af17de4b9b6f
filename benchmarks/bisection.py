"""Flaky bisection beside git-bayesect, the truth of what it reports, and its speed on large histories."""

import json
import tempfile
import time
from contextlib import closing
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import networkx as nx
import numpy as np

from bayes_gbs import Bisection
from bayes_gbs._console.running.processes import Processes
from bayes_gbs._math.information import binary_entropy
from benchmarks.harness import Figure, alone, in_fresh_process

COMMITS, TRIALS, SWITCH_COST, MOST_RUNS = 128, 128, 10, 5_000
#: Failure rates as (after, before).
CLEAN, NOISY = [(1, 0), (0.6, 0), (0.3, 0)], [(0.9, 0.1), (0.7, 0.1)]


def line(n_suspects):
    return nx.path_graph(n_suspects + 1, create_using=nx.DiGraph)


def branching(size, long_branches, seed=0):
    """A tenth of the commits are merges: of short topic branches, or between 30 long ones."""
    rng, graph = np.random.default_rng(seed), nx.DiGraph()
    graph.add_node(0)

    def commit(*parents):
        graph.add_edges_from([(parent, len(graph)) for parent in parents])
        return len(graph) - 1

    tips = [0] * (30 if long_branches else 1)
    while len(graph) < size:
        if long_branches:
            one, other = rng.integers(len(tips), size=2)
            tips[one] = commit(tips[one], *[tips[other]] * (rng.random() < 0.104))
        else:
            topic = max(tips[0] - int(rng.integers(200)), 0)
            for _ in range(rng.integers(1, 10)):
                topic = commit(topic)
            for _ in range(rng.integers(9)):
                tips[0] = commit(tips[0])
            tips[0] = commit(tips[0], topic)
    commit(*tips)
    return graph


class Means(NamedTuple):
    """Over searches: test runs, changes of commit, and the shares that were right and that hit `MOST_RUNS`."""

    runs: float
    moves: float
    right: float
    capped: float

    def cost(self, switch_cost):
        return self.runs + switch_cost * self.moves

    def shown(self, switch_cost):
        return f"{self.cost(switch_cost):.1f}, {self.right:.1%} right, {self.capped * TRIALS:.0f} at the cap"


def means(searches):
    rows = [
        (len(tested), 1 + np.count_nonzero(np.diff(tested)), right, len(tested) >= MOST_RUNS)
        for tested, right in searches
    ]
    return Means(*np.mean(rows, axis=0))


def cases(rates, trials, size=COMMITS):
    """Each culprit, spread evenly over the line, with its flaky test."""
    for trial in range(trials):
        culprit, rng = 1 + trial * size // trials, np.random.default_rng([trial, 7])
        yield culprit, lambda commit, culprit=culprit, rng=rng: bool(rng.random() < rates[commit < culprit])


@cache
def searches(rates, switch_cost=0, trials=TRIALS, size=COMMITS):
    """Each of our finished searches, with its culprit."""
    done = []
    for seed, (culprit, test) in enumerate(cases(rates, trials, size)):
        done.append((Bisection(line(size), switch_cost=switch_cost, budget=MOST_RUNS, seed=seed), culprit))
        done[-1][0].run(test)
    return done


def blames(search, culprit):
    return search.result.reason == "confident" and search.result.best == (culprit,)


def ours(rates, switch_cost):
    done = searches(rates, switch_cost)
    return means(([commit for commit, _ in search.history], blames(search, c)) for search, c in done)


def git_bayesect(test, size, most_runs):
    """The commits that it tests, and its leader.

    It is set up as by its own command: counting from the newest, with a slot for the good commit.
    """
    from git_bayesect import Bisector

    bisector, tested = Bisector(np.ones(size + 1)), []
    while bisector.distribution.max() < 0.95 and len(tested) < most_runs:
        tested.append(size - bisector.select())
        bisector.record(size - tested[-1], test(tested[-1]))
    return tested, size - bisector.distribution.argmax()


@cache
def peer(rates):
    done = [(git_bayesect(test, COMMITS, MOST_RUNS), culprit) for culprit, test in cases(rates, TRIALS)]
    return means((tested, leader == culprit) for (tested, leader), culprit in done)


def floor(rates, size=COMMITS):
    """log N over the capacity of a test whose rates are known."""
    share = np.linspace(0, 1, 10_001)[:, None]
    mix = np.hstack([share, 1 - share])
    return np.log(size) / np.max(binary_entropy(mix @ rates) - mix @ binary_entropy(np.array(rates, float)))


def beside_peer(all_rates, switch_cost):
    what, ratios = "total cost" if switch_cost else "runs", []
    for rates in all_rates:
        mine, theirs = ours(rates, switch_cost), peer(rates)
        ratios.append(mine.cost(switch_cost) / theirs.cost(switch_cost))
        yield Figure(
            f"{what} at {rates}",
            mine.shown(switch_cost),
            f"git-bayesect {theirs.shown(switch_cost)}; floor {floor(rates):.1f} runs",
        )
    ratio = geometric_mean(ratios)
    yield Figure(f"{what} over git-bayesect's, geometric mean", f"{ratio:.2f}")


def share_right(all_rates, switch_cost):
    right = np.mean([ours(rates, switch_cost).right for rates in all_rates])
    return Figure("right overall", f"{right:.1%}", "stops are at 95%")


def runs():
    yield from beside_peer(CLEAN, 0)
    yield from beside_peer(NOISY, 0)
    yield share_right(CLEAN + NOISY, 0)


def cost():
    yield from beside_peer(CLEAN[1:] + NOISY, SWITCH_COST)
    yield share_right(CLEAN[1:] + NOISY, SWITCH_COST)


def honesty():
    """Stops at 0.95 and 90% intervals, at fixed rates and so not on draws from the prior."""
    harder = [(0.1, 0), (0.3, 0.05), (0.9, 0.5)]
    for rates in CLEAN[1:] + NOISY + harder:
        done = searches(rates, 0, 96) if rates in harder else searches(rates, 0)
        held = [
            [r.low <= true <= r.high for r, true in zip(s.rates().values(), rates[::-1], strict=True)]
            for s, _ in done
        ]
        before, after = np.mean(held, axis=0)
        yield Figure(
            f"{rates}, {len(done)} searches of {np.mean([s.result.n_queries for s, _ in done]):.0f} runs",
            f"{np.mean([blames(*one) for one in done]):.1%} right, "
            f"{np.mean([s.result.reason == 'no_fit' for s, _ in done]):.1%} no_fit; "
            f"intervals hold {before:.0%} before, {after:.0%} after",
            "95%; 90%",
        )


def nothing_changed():
    for switch_cost in 0, SWITCH_COST, 1000:
        always, never = (searches((rate, rate), switch_cost, 1)[0][0].result for rate in (1, 0))
        yield Figure(
            f"always fails; never fails; a move costs {switch_cost}",
            f"{always.reason} in {always.n_queries} runs; {never.reason} in {never.n_queries}",
        )
    for size in COMMITS, 8:
        results = [search.result for search, _ in searches((0.3, 0.3), 0, 60, size)]
        yield Figure(
            f"fails 30% of the time on all {size} commits",
            f"no_fit in {sum(result.reason == 'no_fit' for result in results)} of {len(results)}, "
            f"median {np.median([result.n_queries for result in results]):.0f} runs",
        )


def timed(size, long_branches):
    """Print the seconds to set up, and those of each of 40 choices with its answer."""
    graph, rng = branching(size, long_branches), np.random.default_rng(0)
    bad = nx.descendants(graph, size // 3) | {size // 3}
    times = [time.perf_counter()]
    search = Bisection(graph, confidence=None, switch_cost=1, seed=0)
    for _ in range(40):
        times.append(time.perf_counter())
        commit = search.ask()
        search.tell(commit, rng.random() < (0.7 if commit in bad else 0.1))
    print(json.dumps(np.diff([*times, time.perf_counter()]).tolist()))


@alone
def speed():
    """Memory includes the networkx graph."""
    for long_branches in False, True:
        for size in 100_000, 1_000_000:
            printed, memory = in_fresh_process(
                f"from benchmarks.bisection import *; timed({size}, {long_branches})"
            )
            setup, *choices = json.loads(printed)
            yield Figure(
                f"{size:,} commits, {'long branches that cross-merge' if long_branches else 'short topic branches'}",
                f"{setup:.1f} s to set up, {np.median(choices):.3f} s a choice "
                f"(at most {max(choices):.3f}), {memory:.2f} GB",
            )


@alone
def clock():
    """Polling would see a sleep of 70 ms end after 113."""
    with closing(Processes({})) as processes, tempfile.TemporaryFile() as out:
        least = min(processes.run(["sleep", "0.07"], Path.cwd(), {}, (out, out), 60)[1] for _ in range(30))
    yield Figure("a run of 70 ms under a time limit", f"{least * 1e3:.0f} ms")


BENCHMARKS = [runs, cost, honesty, nothing_changed, speed, clock]
