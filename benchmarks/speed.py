"""Speed and scale, each beside a yardstick timed in turn with it."""

import compileall
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import bayes_gbs as gbs
from benchmarks.harness import Figure, alone, in_fresh_process, seconds


def paired(ours, yardstick, repeats=7):
    """The median times of both, and the median of their ratios, after a first call of each."""
    ours(), yardstick()
    times = [(seconds(ours, 1), seconds(yardstick, 1)) for _ in range(repeats)]
    return *map(statistics.median, zip(*times, strict=True)), statistics.median(a / b for a, b in times)


def numpy_loop(signs, noise, trials, steps):
    """Plain SGBS as one would first write it, with no care for ties, far leaders or diagnostics."""
    rng = np.random.default_rng(0)
    truth, log_weights = rng.integers(len(signs), size=trials), np.zeros((trials, len(signs)), np.float32)
    for _ in range(steps):
        query = np.abs(np.exp(log_weights - log_weights.max(axis=1, keepdims=True)) @ signs).argmin(axis=1)
        answer = signs[truth, query] * np.where(rng.random(trials) < noise, -1, 1)
        log_weights += (signs.T[query] != answer[:, None]) * np.float32(np.log(noise / (1 - noise)))


@alone
def simulation():
    import jax

    rng = np.random.default_rng(0)
    for size, trials, steps, repeats in ((1000, 1024, 40, 7), (3000, 256, 20, 7), (1000, 10_240, 40, 2)):
        signs, weights = rng.choice(np.float32([-1, 1]), (size, size)), rng.random((trials, size), np.float32)
        problem = gbs.Problem(signs, noise=0.1)

        def products(weights=weights, signs=signs, steps=steps):
            for _ in range(steps):
                weights @ signs

        def simulate(problem=problem, trials=trials, steps=steps):
            gbs.simulate(problem, steps=steps, trials=trials, seed=0)

        ours, bare, ratio = paired(simulate, products, repeats)
        loop = seconds(lambda: numpy_loop(signs, 0.1, trials, steps), 1)  # noqa: B023
        yield Figure(
            f"simulate {size} × {size}, {trials:,} trials, {steps} steps, on {jax.default_backend()}",
            f"{ours:.2f} s: {1 / ratio:.2f} of the products' speed",
            f"bare products {bare:.2f} s; plain NumPy loop {loop:.2f} s",
        )


THRESHOLDS = """
import time, numpy as np, bayes_gbs as gbs
from benchmarks.harness import seconds
n, values = {n}, np.random.default_rng(0).random({n})
gbs.Search(gbs.families.thresholds(4)).ask()
def search():
    run = gbs.Search(gbs.families.thresholds(n, noise=0.1), confidence=None, budget=30, seed=0)
    run.run(lambda query: query > n // 3)
print(seconds(search, 3) / 30, seconds(values.cumsum, 21))
"""


@alone
def thresholds():
    for n in (10**6, 10**7):
        printed, memory = in_fresh_process(THRESHOLDS.format(n=n))
        query, prefix = map(float, printed.split())
        yield Figure(
            f"{n:,} thresholds: a query, construction included",
            f"{query * 1e3:.1f} ms: {query / prefix:.1f} prefix sums; {memory:.2f} GB",
            f"a prefix sum {prefix * 1e3:.1f} ms",
        )
    small, large = (gbs.families.thresholds(n, noise=0.1) for n in (10**4, 10**5))
    slow, fast, ratio = paired(
        *(lambda p=p: gbs.simulate(p, steps=20, trials=64, seed=0) for p in (large, small)), 3
    )
    yield Figure(
        "simulate 100,000 thresholds, 64 trials, 20 steps",
        f"{slow:.2f} s: {ratio:.1f} times",
        f"10,000: {fast:.2f} s",
    )


@alone
def neighbor_graph():
    """The cells are a random walk that flips one of 300 hypotheses at a time."""
    rng = np.random.default_rng(0)
    for n_cells, repeats in ((50_000, 3), (500_000, 1)):
        flips = np.zeros((300, n_cells + n_cells // 100), bool)
        flips[rng.integers(300, size=flips.shape[1]), np.arange(flips.shape[1])] = True
        problem, graphs = gbs.Problem(np.logical_xor.accumulate(flips, axis=1)), []
        took = seconds(lambda: graphs.append(len(gbs.neighbor_graph(problem))), repeats)  # noqa: B023
        yield Figure(f"neighbor graph of {graphs[0]:,} cells", f"{took:.2f} s")


@alone
def start_up():
    def process(*arguments):
        return lambda: subprocess.run(arguments, check=True, stdin=subprocess.DEVNULL, capture_output=True)

    compileall.compile_dir(Path(gbs.__file__).parent, quiet=1)  # As pip does, unless the install is editable.
    command = Path(sys.executable).with_name("bayes-gbs")
    with tempfile.TemporaryDirectory() as folder:
        question = "ask", "example", "--state", f"{folder}/state.json", "--answer", "streak=white", "--json"
        for what, arguments in (
            ("bayes-gbs --help", ["--help"]),
            ("one scripted question, with a state file", question),
        ):
            ours, numpy, ratio = paired(
                process(command, *arguments), process(sys.executable, "-c", "import numpy"), 11
            )
            yield Figure(what, f"{ours:.2f} s: {ratio:.1f} times", f"importing NumPy {numpy:.2f} s")


BENCHMARKS = [simulation, thresholds, neighbor_graph, start_up]
