"""Model selection: regret beside other methods, the truth of its stops and intervals, and its speed.

Regret is the best model's score on the pool less the recommended model's, summed over 100 labels.
The real tables are from Okanovic et al. (arXiv 2410.13609), with the labels of GLUE, PACS and that paper's drift set.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd

from bayes_gbs._support.progress import progress
from benchmarks import selection_baselines as methods
from benchmarks.harness import Figure, alone, data, in_fresh_process
from benchmarks.selection_tables import DISSENTING, REAL, TUNED, real, true_scores
from benchmarks.selection_trials import RESAMPLED_CHECKS, followed, pools, resampled
from benchmarks.trained_tables import HELD_OUT, KINDS

POOLS = 40


def trials(kind, names, count, **options):
    """A row for each pool. Two tables run at a time, each in a process of its own."""

    def one(name):
        code = (
            "import os; os.environ['OPENBLAS_NUM_THREADS'] = os.environ['OMP_NUM_THREADS'] = '1'\n"
            "from benchmarks.selection_trials import measure\n"
            f"measure({kind!r}, {name!r}, {count}, **{options})"
        )
        return pd.DataFrame(json.loads(in_fresh_process(code)[0])).assign(name=name)

    data("cases" if kind in KINDS else "predictions")
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(one, name) for name in names]
        return pd.concat([run.result() for run in progress(runs, kind)])


def shown(regrets):
    return f"{np.mean(regrets):.2f} ± {np.std(regrets, ddof=1) / len(regrets) ** 0.5:.2f}"


def by_table(kind, runs):
    for name, table in runs.groupby("name", sort=False):
        mean = table.mean(numeric_only=True)
        value = (
            f"{shown(table.regret)}, {mean.regret / mean.selector:.2f} of Model Selector's; states "
            f"{mean.stated:.2f}, true {mean.true:.2f}; intervals hold {mean.holds:.0%}; "
            f"stops right {mean.right:.0%}, after {mean.labels:.0f} labels"
        )
        yield Figure(
            f"{kind}, {name}", value, f"Model Selector {shown(table.selector)}; random {shown(table.random)}"
        )


def together(kind, runs):
    tables = runs.groupby("name").mean()
    ratio, random = (geometric_mean(tables.regret / tables[peer]) for peer in ("selector", "random"))
    yield Figure(
        f"{kind}: regret over Model Selector's, geometric mean",
        f"{ratio:.2f}",
        f"{random:.2f} of that of random labels",
    )
    gap = (tables.stated - tables.true).abs().mean()
    value = f"{runs.stated.mean():.3f} and {runs.true.mean():.3f}; {gap:.3f} apart on the average table"
    yield Figure(f"{kind}: stated and true probability", value)
    value = f"{runs.holds.mean():.1%}, and {100 * runs.width.mean():.1f} points wide after 100 labels"
    yield Figure(f"{kind}: the leader's 90% intervals hold", value)
    value = f"{runs.right.mean():.1%} of {len(runs)} right, after {runs.labels.mean():.0f} labels on average"
    yield Figure(f"{kind}: stops at 0.9", value)


def summarised(kind, runs):
    yield from by_table(kind, runs)
    yield from together(kind, runs)


def held_out():
    """Classifiers trained on the tables of cases that chose no default."""
    runs = {kind: trials(kind, HELD_OUT, 20) for kind in KINDS}
    for kind in KINDS:
        yield from summarised(kind, runs[kind])
    yield from together("all", pd.concat([runs[kind].assign(name=kind + runs[kind].name) for kind in KINDS]))


def real_tables():
    yield from summarised("real", trials("real", REAL, POOLS))


def dissenting_tables():
    yield from summarised("made up", trials("made up", DISSENTING, 10))


def other_metrics():
    for metric in ("balanced_accuracy", "f1"):
        yield from summarised(metric, trials("varied", HELD_OUT, 10, metric=metric))


def new_examples():
    """A whole table is the population, and a pool is 300 examples drawn from it with replacement."""
    tables = {"real": [real(name) for name in REAL for _ in range(10)]}
    tables["trained"] = [make(name, seed) for make in KINDS.values() for name in HELD_OUT for seed in (0, 1)]
    for kind, populations in tables.items():
        runs = np.array([resampled(*table, seed) for seed, table in enumerate(progress(populations, kind))])
        for count, (on_pool, stated, true) in zip(RESAMPLED_CHECKS, runs.mean(axis=0), strict=True):
            yield Figure(
                f"{kind}, {count} labels: within a point of the best on new examples",
                f"states {stated:.2f}, true {true:.2f}",
                f"states {on_pool:.2f} for the pool",
            )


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
    for examples, steps in ((1_000, 50), (50_000, 10), (500_000, 3)):
        for classes in (2, 10, 1_000)[: 2 if examples > 50_000 else 3]:
            printed, gigabytes = in_fresh_process(
                TIMING.format(classes=classes, examples=examples, steps=steps)
            )
            start, each = map(float, printed.split())
            value = f"{each * 1e3:.0f} ms a label, {gigabytes:.2f} GB, {start:.1f} s to start"
            what = f"{examples:,} examples, {classes:,} classes"
            yield Figure(what, value)


def few_pools():
    """A first look, in seconds."""
    ours = theirs = 0
    for seed, drawn in enumerate(pools("real", "sst2", 6)):
        ours += followed(*drawn, true_scores(*drawn), seed)["regret"]
        theirs += methods.regrets("sst2", *drawn, true_scores(*drawn), seed)["selector"]
    yield Figure("sst2, 6 pools: regret over Model Selector's", f"{ours / theirs:.2f}")


BENCHMARKS = [
    few_pools,
    held_out,
    real_tables,
    dissenting_tables,
    other_metrics,
    new_examples,
    paper_methods,
    speed,
]
