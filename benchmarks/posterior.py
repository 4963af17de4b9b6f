"""Unknown noise, and a user's own model beside the package questplus."""

import time

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import questplus

import bayes_gbs as gbs
from bayes_gbs._support.progress import progress
from benchmarks.harness import Figure, alone

STIMULI = THRESHOLDS = np.linspace(-2, 0, 41)
SLOPES, LAPSES, GUESS = np.linspace(0.5, 8, 6), np.linspace(0, 0.04, 5), 0.02
GRID = {"threshold": THRESHOLDS, "slope": SLOPES, "lapse": LAPSES}


def unknown_noise():
    """The truth and the flip rate are drawn from the prior: the rate from Beta(2, 8), cut at 0.5."""
    rng = np.random.default_rng(0)
    rates = rng.beta(2, 8, 4000)
    worlds = list(zip(rng.integers(64, size=2000), rates[rates < 0.5], strict=False))
    found = {}
    for name, noise in (("unknown", dist.Beta(2, 8)), ("low", 0.05)):
        problem, results = gbs.families.thresholds(64, noise=noise), []
        for seed, (truth, rate) in enumerate(worlds):
            result = gbs.Search(problem, budget=300, seed=seed).run(
                gbs.oracles.noisy(problem, truth, noise=rate, seed=seed)
            )
            if result.reason == "confident":
                results.append((result.best == (truth,), result.probability, result.n_queries))
        right, claimed, asked = np.mean(results, axis=0)
        found[name] = (
            f"{right:.1%} of {len(results):,} stops right, claimed {claimed:.1%}, in {asked:.1f} queries"
        )
    yield Figure("unknown rate, 2,000 searches", found["unknown"], f"fixed at 0.05: {found['low']}")


def seen(x, threshold, slope, lapse, exp=np.exp):
    return 1 - lapse - (1 - GUESS - lapse) * exp(-(10 ** (slope * (x - threshold))))


def model(x):
    threshold = numpyro.sample("threshold", dist.Uniform(-2, 0))
    slope = numpyro.sample("slope", dist.Uniform(0.5, 8))
    lapse = numpyro.sample("lapse", dist.Uniform(0, 0.04))
    numpyro.sample("seen", dist.Bernoulli(seen(x, threshold, slope, lapse, jnp.exp)))


def peer():
    return questplus.QuestPlus(
        stim_domain={"intensity": STIMULI},
        param_domain={
            "threshold": THRESHOLDS,
            "slope": SLOPES,
            "lower_asymptote": [GUESS],
            "lapse_rate": LAPSES,
        },
        outcome_domain={"response": [1, 0]},
        func="weibull",
        stim_scale="log10",
    )


@alone
def same_trials():
    """questplus chooses the stimuli; both take the answers, and both are timed choosing and updating."""
    rng, quest = np.random.default_rng(0), peer()
    search = gbs.Search(
        gbs.from_numpyro(model, STIMULI, grid=GRID, target="threshold"), confidence=None, seed=0
    )
    joint, times, agree = gbs.Search(gbs.from_numpyro(model, STIMULI, grid=GRID), confidence=None), [], 0
    for _ in range(40):
        start = time.perf_counter()
        x = quest.next_stim["intensity"]
        quest.update(
            stim={"intensity": x},
            outcome={"response": (answer := int(rng.random() < seen(x, -0.8, 3.5, 0.02)))},
        )
        middle = time.perf_counter()
        search.ask(), search.tell(x, answer)
        times.append((time.perf_counter() - middle, middle - start))
        agree += joint.ask() == x
        joint.tell(x, answer)
    gap = np.abs(joint.state.posterior - quest.posterior.values.ravel()).max()
    yield Figure("posterior after 40 trials: largest difference from questplus", f"{gap:.0e}")
    yield Figure("stimuli on which the search without a target agrees with questplus", str(agree), "of 40")
    ours, theirs = np.median(times, axis=0)
    yield Figure(
        "time of a trial",
        f"{ours * 1e3:.2f} ms ({ours / theirs:.2f} of it)",
        f"questplus {theirs * 1e3:.1f} ms",
    )


def aiming():
    """questplus's rule, the least entropy of all three parameters, is the search without a target.

    A few observers with shallow slopes make most of the error, so 2,000 runs measure the ratio only to about
    0.02. Hence three sets of them, and each run's error as its own posterior expects it, which has the same mean.
    """
    rng = np.random.default_rng(0)
    problems = [gbs.from_numpyro(model, STIMULI, grid=GRID, target=target) for target in ("threshold", None)]
    made, expected = np.empty((2, 6000, 2))
    for run in progress(range(len(made)), "paired runs"):
        truth, uniforms = [rng.choice(values) for values in GRID.values()], rng.random(40)
        for side, problem in enumerate(problems):
            search = gbs.Search(problem, confidence=None, seed=run)
            for uniform in uniforms:
                if (x := search.ask()) is not None:
                    search.tell(x, uniform < seen(x, *truth))
            marginal = search.state.posterior.reshape(41, -1).sum(axis=1)
            made[run, side] = abs(marginal @ THRESHOLDS - truth[0])
            expected[run, side] = marginal @ abs(marginal @ THRESHOLDS - THRESHOLDS)
        if (run + 1) % 2000 == 0:
            yield error_ratio(f"runs {run - 1998:,} to {run + 1:,}", made[run - 1999 : run + 1])
    yield error_ratio("all 6,000 paired runs", made)
    yield error_ratio("as the posteriors expect it", expected)


def error_ratio(which, errors):
    ours, theirs = errors.mean(axis=0)
    se = np.std(errors[:, 0] - ours / theirs * errors[:, 1]) / theirs / len(errors) ** 0.5
    return Figure(
        f"mean absolute threshold error after 40 trials, {which}",
        f"{ours:.4f} ({ours / theirs:.3f} ± {se:.3f} of it)",
        f"questplus's rule {theirs:.4f}",
    )


BENCHMARKS = [unknown_noise, same_trials, aiming]
