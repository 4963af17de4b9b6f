"""Model selection: regret beside other methods, the truth of its stops and intervals, and its speed.

Regret is the best model's accuracy on the pool less the recommended model's, summed over 100 labels.
The real tables are from Okanovic et al. (arXiv 2410.13609), with the labels of GLUE and PACS.
"""

import statistics
from functools import partial
from itertools import islice

import numpy as np

import bayes_gbs as gbs
from bayes_gbs._support.progress import progress
from benchmarks import selection_baselines as methods
from benchmarks.harness import Figure, in_fresh_process
from benchmarks.selection_tables import DISSENTING, REAL, TRAINED, TUNED, pool

POOLS, LABELS = 25, 100
#: Model Selector's ε for a table that its authors did not tune it on.
EPSILON = 0.4


def pools(table):
    return [pool(table(seed), seed) for seed in range(POOLS)]


def shortfall(predictions, labels):
    """How far each model's accuracy is below the best."""
    accuracy = (predictions == labels[:, None]).mean(axis=0)
    return accuracy.max() - accuracy


def regret(method, pools, steps=LABELS):
    """The summed regret on each pool."""
    totals = []
    for seed, drawn in enumerate(progress(pools, "pools")):
        recommended = list(islice(method(*drawn, np.random.default_rng(seed)), steps))
        totals.append(shortfall(*drawn)[recommended].sum())
    return np.array(totals)


def shown(regrets):
    return f"{regrets.mean():.2f} ± {regrets.std(ddof=1) / len(regrets) ** 0.5:.2f}"


def compared(name, table, limit=None):
    """A figure, and its ratio to Model Selector."""
    drawn, epsilon = pools(table), TUNED.get(name.partition(",")[0], EPSILON)
    ours, theirs = (
        regret(methods.ours, drawn),
        regret(partial(methods.model_selector, epsilon=epsilon), drawn),
    )
    ratio = ours.mean() / theirs.mean()
    beside = f"Model Selector {shown(theirs)}; random {shown(regret(methods.random_sampling, drawn))}"
    value = f"{shown(ours)}, {ratio:.2f} of Model Selector's"
    return Figure(f"regret, {name}", value, beside, limit and ratio <= limit), ratio


def real_tables():
    ratios = {}
    for name, table in REAL.items():
        figure, ratios[name] = compared(name, table, 1 if name == "pacs" else None)
        yield figure
    mean = statistics.geometric_mean(ratios[name] for name in ("sst2", "rte", "cola"))
    yield Figure(
        "geometric mean of the ratios on sst2, rte and cola", f"{mean:.2f}", "at most 0.6", mean <= 0.6
    )


def paper_methods():
    """Nowak's methods take two classes. The three-part one names a model only once its budget is spent."""
    for name in ("sst2", "rte", "cola"):
        drawn = pools(REAL[name])
        for method in (methods.plain_sgbs, methods.three_part):
            regrets = regret(partial(method, noise=TUNED[name]), drawn)
            yield Figure(f"regret, {name}, {method.__name__.replace('_', ' ')}", shown(regrets))


def dissenting_tables():
    for name, table in DISSENTING.items():
        yield compared(name, table, 1.3)[0]


def trained_tables():
    for name, table in TRAINED.items():
        yield compared(name, table)[0]


def stops():
    """Stop at "within one point of the best, at 0.9", then check that claim and the 90% intervals."""
    for tables in (*({name: table} for name, table in (REAL | TRAINED).items()), DISSENTING):
        right, used, covered, widths = [], [], [], []
        drawn = [
            each for table in tables.values() for each in pools(table)[: POOLS if len(tables) == 1 else 10]
        ]
        for seed, (predictions, labels) in enumerate(progress(drawn, "pools")):
            selection = gbs.ModelSelection(predictions, confidence=0.9, seed=seed)
            result, report = selection.run(labels.__getitem__), selection.report()
            right.append(shortfall(predictions, labels)[result.best[0]] <= 0.01 + 1e-12)
            used.append(result.n_queries)
            truth = (predictions == labels[:, None]).mean(axis=0)[report.index]
            covered.append(np.mean((report.low <= truth) & (truth <= report.high)))
            widths.append((report.high - report.low).iloc[0])
        name = next(iter(tables)) if len(tables) == 1 else "all dissenting tables"
        value = f"{sum(right)} of {len(right)}, after a median of {np.median(used):.0f} labels"
        yield Figure(f"right stops, {name}", value, "at least 88%", np.mean(right) >= 0.88)
        value = f"{np.mean(covered):.0%}; the leader's is {100 * np.median(widths):.0f} points wide"
        yield Figure(f"intervals that hold, {name}", value, "90% claimed", np.mean(covered) >= 0.88)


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


def speed():
    """The mean time of `ask` and `tell` with 100 models. The last size is the largest allowed."""
    for examples, limit, steps in ((1_000, 0.05, 50), (50_000, 1, 10), (500_000, 10, 3)):
        for classes in (2, 10, 1_000)[: 2 if examples > 50_000 else 3]:
            printed, gigabytes = in_fresh_process(
                TIMING.format(classes=classes, examples=examples, steps=steps)
            )
            start, each = map(float, printed.split())
            value = f"{each * 1e3:.0f} ms a label, {gigabytes:.2f} GB, {start:.1f} s to start"
            what = f"{examples:,} examples, {classes:,} classes"
            yield Figure(what, value, f"{limit * 1e3:,.0f} ms, 2 GB", each < limit and gigabytes < 2)


BENCHMARKS = [real_tables, paper_methods, dissenting_tables, trained_tables, stops, speed]
