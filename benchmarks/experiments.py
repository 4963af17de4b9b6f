"""Adaptive experiments on particles: how much they learn, whether their intervals hold, and how fast they are."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from catsim.estimation import NumericalSearchEstimator
from catsim.initialization import FixedPointInitializer
from catsim.item_bank import ItemBank
from catsim.selection import MaxInfoSelector
from catsim.simulation import Simulator
from catsim.stopping import TestLengthStopper
from numpyro.infer import MCMC, NUTS

import bayes_gbs as gbs
from bayes_gbs._support.progress import progress
from benchmarks import experiment_models as models
from benchmarks.harness import Figure, alone, in_fresh_process


def covers(search, truth):
    table = search.summary(0.9)
    return ((table["low"] <= np.ravel(truth)) & (np.ravel(truth) <= table["high"])).to_numpy()


def coverage(name, held):
    """``held`` is truths by elements."""
    mean, each = np.mean(held), np.mean(held, axis=0)
    se = np.mean(held, axis=1).std(ddof=1) / len(held) ** 0.5
    return Figure(
        f"{name}: 90% intervals that hold, {len(held)} truths",
        f"{mean:.1%} ± {se:.1%}; by element {each.min():.0%} to {each.max():.0%}",
        "90%",
    )


_STEPS = """
import time, numpy as np, bayes_gbs as gbs
from benchmarks import experiment_models as models
problem, rng, times = gbs.from_numpyro(models.source_finding, models.PLANE), np.random.default_rng(1), []
for run, truth in enumerate(rng.normal(size=(6, 2, 2))):
    search, start = gbs.Search(problem, budget=30, seed=run), time.perf_counter()
    search.run(lambda x: rng.normal(models.signal(truth, np.asarray(x), np), models.READING_SD))
    times.append((time.perf_counter() - start) / search.result.n_queries)
print(np.mean(times[1:]))
"""


@alone
def source_finding_speed():
    """The median of two fresh processes, after the search that compiles."""
    step, peak = np.median(np.array([in_fresh_process(_STEPS) for _ in range(2)], float), axis=0)
    yield Figure("a step of source finding", f"{step * 1e3:.0f} ms, {peak:.2f} GB")


def source_finding():
    problem, rng, held = gbs.from_numpyro(models.source_finding, models.PLANE), np.random.default_rng(1), []
    for run, truth in enumerate(progress(rng.normal(size=(100, 2, 2)), "runs")):
        search = gbs.Search(problem, budget=30, seed=run)
        search.run(
            lambda x, truth=truth: rng.normal(models.signal(truth, np.asarray(x), np), models.READING_SD)
        )
        held.append(covers(search, truth))
    yield coverage("source finding", held)


def contrast_sensitivity():
    problem = gbs.from_numpyro(models.contrast_sensitivity, models.GRATINGS)
    found = gbs.simulate(problem, steps=50, trials=200, seed=1)["estimates"].isel(chain=0, step=-1)
    yield coverage(
        "contrast sensitivity, 50 trials", ((found["below"] > 0.05) & (found["below"] < 0.95)).values
    )
    fixed = gbs.from_numpyro(models.contrast_sensitivity, models.GRATINGS, draws=4000, seed=1)
    held = gbs.diagnostics.recovery(gbs.simulate(fixed, steps=50, trials=200, seed=1))["coverage"].isel(
        step=-1
    )
    yield Figure("the same with 4,000 fixed draws", f"{float(held.mean()):.1%}")


def logistic():
    def whole(x, y):
        w = numpyro.sample("w", dist.Normal(0, 1).expand([10]).to_event(1))
        numpyro.sample("y", dist.Bernoulli(logits=x @ w), obs=y)

    problem, rng = gbs.from_numpyro(models.logistic, models.POINTS), np.random.default_rng(1)
    nuts, held, gaps = (
        MCMC(NUTS(whole), num_warmup=500, num_samples=4000, progress_bar=False, jit_model_args=True),
        [],
        [],
    )
    for run in progress(range(100), "runs"):
        truth, search = rng.normal(size=10), gbs.Search(problem, budget=60, seed=run)
        search.run(lambda x, truth=truth: rng.logistic() < x @ truth)
        held.append(covers(search, truth))
        if run < 20:
            nuts.run(jax.random.key(run), *map(np.array, zip(*search.history, strict=True)))
            draws = np.asarray(nuts.get_samples()["w"])
            gaps.append(np.abs(search.summary()["mean"] - draws.mean(axis=0)) / draws.std(axis=0))
    yield coverage("ten logistic weights, 60 answers", held)
    yield Figure(
        "means from those of NUTS, in posterior SDs, 20 runs",
        f"{np.mean(gaps):.3f}, at most {np.max(gaps):.2f}",
    )


def adaptive_test():
    """catsim makes the bank, and runs as its manual shows: most information, and maximum likelihood, from 0."""
    bank, rng = ItemBank.generate_item_bank(300, "3PL", seed=1), np.random.default_rng(1)
    abilities = rng.normal(size=500)
    peer = Simulator(bank, abilities)
    peer.simulate(
        FixedPointInitializer(0),
        MaxInfoSelector(),
        NumericalSearchEstimator(),
        TestLengthStopper(max_items=25),
    )
    items = pd.DataFrame(bank.items[:, :3], columns=["a", "b", "c"])
    problem, estimates = gbs.from_numpyro(models.item_response, items, repeat=False), []
    for run, ability in enumerate(progress(abilities, "examinees")):
        search = gbs.Search(problem, budget=25, seed=run)
        result = search.run(
            lambda item, ability=ability: rng.random() < models.chance_right(item, ability, np)
        )
        estimates.append(result.estimates[0].mean)
    misses = np.array([estimates, peer.latest_estimations]) - abilities
    ours, theirs = np.sqrt(np.mean(misses**2, axis=1))
    se, worst = (
        np.std(misses**2, axis=1) / (2 * np.array([ours, theirs]) * len(abilities) ** 0.5),
        np.abs(misses).max(axis=1),
    )
    lengths = {len(own) for own in peer.administered_items}
    yield Figure(
        "RMS error of ability after 25 of 300 items, 500 examinees",
        f"{ours:.3f} ± {se[0]:.3f}; the worst {worst[0]:.2f}",
        f"catsim {theirs:.3f} ± {se[1]:.3f} after {lengths} items; its worst {worst[1]:.2f}",
    )


def dorfman(size):
    """Exactly: the tests and the people misjudged, if each pool of ``size`` that is positive is retested one by one."""
    n, p, wrong = models.PEOPLE, models.PREVALENCE, models.WRONG

    def positive(people):
        return wrong + (1 - 2 * wrong) * (1 - (1 - p) ** people)

    return n / size + n * positive(size), n * (
        p * (1 - (1 - wrong) ** 2) + (1 - p) * positive(size - 1) * wrong
    )


def pooled_tests(confidence=0.6, runs=200, seed=1):
    """The search stops once it is ``confidence`` sure of all forty at once."""
    problem, rng, found = gbs.from_numpyro(models.pooled_test, models.POOLS), np.random.default_rng(seed), []
    for run in progress(range(runs), "runs"):
        infected, search = (
            rng.random(models.PEOPLE) < models.PREVALENCE,
            gbs.Search(problem, confidence=confidence, budget=80, seed=run),
        )
        result = search.run(
            lambda pool, infected=infected: (pool @ infected > 0) != (rng.random() < models.WRONG)
        )
        misjudged = np.sum(np.array(result.best[0]) != infected)
        found.append(
            (result.n_queries, misjudged, result.probability, misjudged == 0, result.reason == "budget")
        )
    (tests, errors, claimed, right, capped), se = np.mean(found, axis=0), np.std(found, axis=0) / runs**0.5
    their_tests, their_errors = min(dorfman(size) for size in (2, 4, 5, 8, 10, 20))
    yield Figure(
        f"tests of 40 people, {runs} runs",
        f"{tests:.1f} ± {se[0]:.1f} ({tests / their_tests:.2f} of them); {capped * runs:.0f} hit the budget",
        f"Dorfman's best pools {their_tests:.1f}",
    )
    yield Figure("people misjudged", f"{errors:.2f} ± {se[1]:.2f}", f"Dorfman {their_errors:.2f}")
    yield Figure("runs with all forty right", f"{right:.1%} ± {se[3]:.1%}", f"claimed {claimed:.1%}")


@alone
def long_history():
    """Every design is new, so no two answers share their evaluation."""
    printed, peak = in_fresh_process(
        """
import time, numpy as np, numpyro.distributions as dist, bayes_gbs as gbs
from benchmarks.experiment_models import logistic
search = gbs.Search(gbs.from_numpyro(logistic, dist.Normal().expand([10]).to_event(1)), seed=1)
rng, times = np.random.default_rng(1), []
truth = rng.normal(size=10)
for _ in range(1300):
    start = time.perf_counter()
    search.tell(x := search.ask(), rng.logistic() < x @ truth)
    times.append(time.perf_counter() - start)
print(np.mean(times[1000:]), np.max(times[1000:]))
"""
    )
    mean, slowest = map(float, printed.split())
    yield Figure(
        "a step of the logistic model, from 1,000 to 1,300 answers",
        f"{mean * 1e3:.0f} ms, the slowest {slowest:.2f} s; {peak:.2f} GB",
    )


BENCHMARKS = [
    source_finding_speed,
    source_finding,
    contrast_sensitivity,
    logistic,
    adaptive_test,
    pooled_tests,
    long_history,
]
