"""Model selection: regret beside other methods, the truth of its stops and intervals, and its speed.

Regret is the best model's score on the pool less the recommended model's, summed over 100 labels.
The real tables are from Okanovic et al. (arXiv 2410.13609), with the labels of GLUE and PACS.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd

from bayes_gbs._support.progress import progress
from benchmarks import selection_baselines as methods
from benchmarks.harness import Figure, alone, data, in_fresh_process, release
from benchmarks.selection_tables import DISSENTING, REAL, TUNED, true_scores
from benchmarks.selection_trials import followed, pools
from benchmarks.trained_tables import HELD_OUT, KINDS

POOLS = 25


def trials(kind, names, count, **options):
    """A row for each pool. Two tables run at a time, each in a process of its own."""

    def one(name):
        code = (
            f"import os, sys; os.environ['OPENBLAS_NUM_THREADS'] = os.environ['OMP_NUM_THREADS'] = '1'\n"
            f"sys.path[:0] = {path}\nfrom benchmarks.selection_trials import measure\n"
            f"measure({kind!r}, {name!r}, {count}, **{options})"
        )
        return pd.DataFrame(json.loads(in_fresh_process(code)[0])).assign(name=name)

    data("cases" if kind in KINDS else "predictions")
    path = [release().name] if options.get("release") else []
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(one, name) for name in names]
        return pd.concat([run.result() for run in progress(runs, kind)])


def shown(regrets):
    return f"{np.mean(regrets):.2f} ± {np.std(regrets, ddof=1) / len(regrets) ** 0.5:.2f}"


def by_table(kind, runs):
    for name, own in runs.groupby("name", sort=False):
        value = (
            f"{shown(own.regret)}, {own.regret.mean() / own.selector.mean():.2f} of Model Selector's; states "
            f"{own.stated.mean():.2f}, true {own.true.mean():.2f}; intervals hold {own.holds.mean():.0%}; "
            f"stops right {own.right.mean():.0%}"
        )
        yield Figure(
            f"{kind}, {name}", value, f"Model Selector {shown(own.selector)}; random {shown(own.random)}"
        )


def together(kind, runs, limit, before=None):
    """``before`` has the stops of the first release, and ``limit`` is that of the ratio of the regrets."""
    tables = runs.groupby("name").mean()
    ratio, random = (geometric_mean(tables.regret / tables[peer]) for peer in ("selector", "random"))
    yield Figure(
        f"{kind}: regret over Model Selector's, geometric mean",
        f"{ratio:.2f}",
        f"at most {limit}; {random:.2f} of that of random labels",
    )
    gap = (tables.stated - tables.true).abs().mean()
    value = f"{runs.stated.mean():.3f} and {runs.true.mean():.3f}; {gap:.3f} apart on the average table"
    yield Figure(f"{kind}: stated and true probability", value, "at most 0.07 apart")
    value = f"{runs.holds.mean():.1%}, and {100 * runs.width.mean():.1f} points wide after 100 labels"
    yield Figure(f"{kind}: the leader's intervals", value, "85% to 96%")
    value = f"{runs.right.mean():.1%} of {len(runs)} right, after {runs.labels.mean():.0f} labels on average"
    beside, met = "at least 88%", runs.right.mean() >= 0.88
    if before is not None:
        beside += f"; the first release {before.right.mean():.1%} after {before.labels.mean():.0f}"
        met &= runs.labels.mean() <= before.labels.mean()
    yield Figure(f"{kind}: stops at 0.9", value, beside)


def with_release(kind, names, count):
    return [trials(kind, names, count, release=old) for old in (False, True)]


def held_out():
    """Classifiers trained on the tables of cases that chose no default."""
    runs = {kind: with_release(kind, HELD_OUT, 20) for kind in KINDS}
    for kind, (now, before) in runs.items():
        yield from by_table(kind, now)
        yield from together(kind, now, 1.2, before)
    now = pd.concat([own.assign(name=kind + own.name) for kind, (own, _) in runs.items()])
    yield from together("all", now, 0.55, pd.concat([before for _, before in runs.values()]))


def real_tables():
    now, before = with_release("real", REAL, POOLS)
    yield from by_table("real", now)
    yield from together("real", now, 0.55, before)


def dissenting_tables():
    now, before = with_release("made up", DISSENTING, 10)
    yield from by_table("made up", now)
    yield from together("made up", now, 1.2, before)


def other_metrics():
    for metric in ("balanced_accuracy", "f1"):
        runs = trials("varied", HELD_OUT, 10, metric=metric)
        yield from by_table(metric, runs)
        yield from together(metric, runs, 1.2)


def paper_methods():
    """Nowak's methods take two classes. The three-part one names a model only once its budget is spent."""
    for name in ("sst2", "rte", "cola"):
        for method in (methods.plain_sgbs, methods.three_part):
            regrets = [
                methods.regret(partial(method, noise=TUNED[name]), *drawn, true_scores(*drawn), seed)
                for seed, drawn in enumerate(pools("real", name, POOLS))
            ]
            yield Figure(f"regret, {name}, {method.__name__.replace('_', ' ')}", shown(regrets))


TIMING = """
import time, numpy as np, bayes_gbs as gbs
from benchmarks.selection_tables import corrupted
rng = np.random.default_rng(0)
labels = rng.integers({classes}, size={examples})
columns = [corrupted(labels, rate, {classes}, rng).astype(np.int16) for rate in np.linspace(0.1, 0.3, 100)]
start = time.perf_counter()
selection = gbs.ModelSelection(np.column_stack(columns), seed=0)
ready = time.perf_counter()
for _ in range({steps}):
    example = selection.ask()
    selection.tell(example, labels[example])
print(ready - start, (time.perf_counter() - ready) / {steps})
"""


@alone
def speed():
    """The mean time of `ask` and `tell` with 100 models. The last size is the largest allowed."""
    for examples, limit, steps in ((1_000, 0.07, 50), (50_000, 1, 10), (500_000, 10, 3)):
        for classes in (2, 10, 1_000)[: 2 if examples > 50_000 else 3]:
            printed, gigabytes = in_fresh_process(
                TIMING.format(classes=classes, examples=examples, steps=steps)
            )
            start, each = map(float, printed.split())
            value = f"{each * 1e3:.0f} ms a label, {gigabytes:.2f} GB, {start:.1f} s to start"
            what = f"{examples:,} examples, {classes:,} classes"
            yield Figure(what, value, f"{limit * 1e3:,.0f} ms, 2 GB")


def few_pools():
    """A first look, in seconds."""
    ours = theirs = 0
    for seed, drawn in enumerate(pools("real", "sst2", 6)):
        ours += followed(*drawn, true_scores(*drawn), seed)["regret"]
        theirs += methods.regrets("sst2", *drawn, true_scores(*drawn), seed)["selector"]
    yield Figure("sst2, 6 pools: regret over Model Selector's", f"{ours / theirs:.2f}", "under 0.8")


BENCHMARKS = [few_pools, held_out, real_tables, dissenting_tables, other_metrics, paper_methods, speed]
