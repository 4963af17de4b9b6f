"""Small seeded studies of whether each job's claims come true, and of what its options buy."""

import tempfile
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pandas as pd
from scipy import stats
from sklearn.datasets import load_digits

import bayes_gbs as gbs
from bayes_gbs import algorithms, diagnostics
from benchmarks import designs
from benchmarks.harness import Figure, data
from tests.bisection.histories import flaky, in_spells, line, suspects, tangle, timed
from tests.experiments.test_estimates import gridded
from tests.experiments.test_particles import lined
from tests.finite.test_search import told
from tests.identification.cases.tables import patients, searched, visits
from tests.jobs import begun
from tests.kernel.test_kernel_bayesian import flipped, moons


def at_least(what, value, limit):
    return Figure(what, f"{value:.3g}", f"at least {limit}")


def at_most(what, value, limit):
    return Figure(what, f"{value:.3g}", f"at most {limit}")


def over(what, value, limit):
    return Figure(what, f"{value:.3g}", f"over {limit:.3g}")


def under(what, value, limit):
    return Figure(what, f"{value:.3g}", f"under {limit:.3g}")


def near(what, value, wanted, slack):
    return Figure(what, f"{value:.3f}", f"within {slack} of {wanted:.3f}")


def bisections():
    for cost in 0, 10:
        right = covered = 0
        for seed in range(40):
            culprit = suspects(graph := tangle(seed, 25))[0]
            search = gbs.Bisection(graph, switch_cost=cost, seed=seed)
            right += search.run(flaky(graph, culprit, 0.7, 0.1, seed=seed)).best == (culprit,)
            before, after = search.rates().values()
            covered += (before.low <= 0.1 <= before.high) + (after.low <= 0.7 <= after.high)
        yield at_least(f"graphs with merges, a move costs {cost}: right, of 40", right, 35)
        yield at_least("their intervals that hold, of 80", covered, 64)
    for drift in 0, 0.3:
        right = held = 0
        for culprit in range(1, 41, 2):
            search = gbs.Bisection(line(40), outcome="number", budget=300, seed=0)
            right += search.run(timed(culprit, 3, culprit, drift)).best == (culprit,)
            held += search.levels()["change"].low <= 3 <= search.levels()["change"].high
        yield at_least(f"numbers, a drift of {drift}: right, of 20", right, 18)
        yield at_least("their intervals that hold, of 20", held, 15)


def unchanged_histories():
    results = [gbs.Bisection(line(30), seed=n).run(flaky(line(30), 1, 0.4, 0.4, seed=n)) for n in range(6)]
    yield at_least("always flaky: no_fit, of 6", sum(result.reason == "no_fit" for result in results), 5)
    searches = [gbs.Bisection(line(32), switch_cost=10, budget=150, seed=seed) for seed in range(10)]
    for seed, search in enumerate(searches):
        search.run(in_spells(flaky(line(32), 1, 0.4, 0.4, seed=seed), 5, np.random.default_rng([seed, 1])))
    yield at_most("in spells: blames, of 10", sum(own.result.reason == "confident" for own in searches), 1)
    yield at_least(
        "in spells: finds them, of 10", sum(own.findings()["bursts"] >= 0.9 for own in searches), 8
    )


def savings():
    def tested(seed, culprit, rate, **options):
        search = gbs.Bisection(line(64), seed=seed, **options)
        search.run(flaky(line(64), culprit, rate, seed=seed))
        return [commit for commit, _ in search.history]

    def cost(switch_cost):
        searches = (tested(seed, 1 + 7 * seed, 0.5, switch_cost=switch_cost) for seed in range(8))
        return sum(len(own) + 10 * np.count_nonzero(np.diff(own)) for own in searches)

    def runs(hint):
        return sum(len(tested(seed, 1 + 9 * seed, 0.6, rates=hint)) for seed in range(5))

    yield under("a move costs 10: the cost if the search knows, over that if not", cost(10) / cost(0), 0.7)
    yield under("the runs with a right hint, over those without", runs((0, 0.6)) / runs(None), 0.85)


def repetition():
    problem = gbs.families.thresholds(16, noise=0.2)
    repeats = algorithms.NGBS(problem, delta=0.15).repeats
    run = gbs.simulate(
        problem,
        steps=4 * repeats,
        trials=200,
        seed=0,
        algorithm=lambda p, seed: algorithms.NGBS(p, repeats=repeats),
    )
    errors, exact = (
        int(run["posterior"]["error"][..., -1].sum()),
        1 - stats.binom.cdf(repeats // 2, repeats, 0.2) ** 4,
    )
    yield over(
        "NGBS: p-value of its errors under their exact chance",
        stats.binomtest(errors, 200, exact).pvalue,
        0.01,
    )
    problem, rates = gbs.families.thresholds(8), np.linspace(0.05, 0.3, 9)
    oracles = (gbs.oracles.noisy_per_query(problem, 5, rates, seed=seed) for seed in range(60))
    wrong = [algorithms.AdaptiveRepetition(problem, delta=0.2).run(oracle).best != (5,) for oracle in oracles]
    yield at_most("adaptive repetition at delta = 0.2: wrong", np.mean(wrong), 0.1)


def unknown_noise():
    def right(noise):
        problem = gbs.families.thresholds(16, noise=noise)
        stops = diagnostics.stops(gbs.simulate(problem, true_noise=prior, steps=40, trials=1000, seed=0))
        return float(stops["right"].where(stops["confident"]).mean())

    prior = dist.Beta(2, 8)
    yield at_least("simulated stops that are right, with a prior on the rate", right(prior), 0.94)
    yield under("with the rate fixed at 0.03", right(0.03), 0.8)


def own_worlds():
    for name, steps in ("bisection", 12), ("own", 2):
        run = gbs.simulate(begun(name, 1), steps=steps, trials=200, seed=0)
        error = run["posterior"]["error"].mean(("chain", "draw")).values
        claimed = run["sample_stats"]["probability"].mean(("chain", "draw")).values
        yield at_most(f"{name}: the most that claim and accuracy differ", abs(1 - claimed - error).max(), 0.1)
        yield over("the fall in its error", error[0] - error[-1], 0.1)


def recovery():
    policies = {"batched": "information", "one by one": lambda belief, rng: int(belief.information.argmax())}
    for name, policy in policies.items():
        run = gbs.simulate(gridded(), steps=8, trials=250, policy=policy, seed=0)
        found = diagnostics.recovery(run, prob=0.8).sel(site="ability")
        miss, bias = abs(found["coverage"] - 0.8) / found["coverage_mcse"], found["bias"] / found["bias_mcse"]
        yield under(f"a grid, {name}: coverage's worst miss, in standard errors", float(miss.max()), 3.5)
        yield under("its worst bias, in standard errors", float(abs(bias).max()), 3.5)
        yield under("its last SD over its first", float(found["sd"][-1] / found["sd"][0]), 0.65)
        yield at_most(
            "error beside SD, relative gap", float(abs(found["error"] / found["sd"] - 1).max()), 0.15
        )
    priors = {"own": None, "wrong": {"slope": dist.Normal(3, 0.1)}}
    run = gbs.compare_priors(lined(), priors, steps=3, trials=60, seed=0, policy="random")
    found = diagnostics.recovery(run).sel(site="slope", step=3)
    yield over("particles: coverage", float(found["coverage"].sel(p0="own")), 0.78)
    yield under("coverage under a wrong prior", float(found["coverage"].sel(p0="wrong")), 0.1)
    yield over("bias under a wrong prior", float(found["bias"].sel(p0="wrong")), 2)


def misfit_on_a_grid():
    problem = gbs.from_numpyro(designs.block, np.linspace(-3, 3, 7), grid={"level": np.linspace(-4, 4, 101)})
    rng = np.random.default_rng(0)

    def share(excess, budget):
        searches = (gbs.Search(problem, confidence=None, budget=budget, seed=seed) for seed in range(50))
        return np.mean([search.run(designs.blocks(rng, excess)).reason == "misfit" for search in searches])

    yield at_most("right counts that end in misfit", share(1, 20), 0.02)
    yield at_least("counts with four times the SD that do", share(4, 10), 0.8)


def kernel_probabilities():
    model = gbs.BayesianKernelHalfspace(random_state=0).fit(*moons(300, 0.15, 0))
    for rate, slack in (0.15, 0.04), (0, 0.05):
        X, y = moons(5000, rate, 5)
        claimed = model.predict_proba(X, flips=rate > 0).max(axis=1).mean()
        yield near(f"moons, {rate:.0%} of test labels flipped: the claim", claimed, model.score(X, y), slack)
    points, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    for rate in 0, 0.15:
        X, y = points[order], flipped(labels[order], rate, 0)
        model = gbs.BayesianKernelHalfspace().fit(X[:150], y[:150])
        chances, y = model.predict_proba(X[150:]), y[150:]
        accuracy, log_chance = (chances.argmax(axis=1) == y).mean(), np.log(chances[range(len(y)), y]).mean()
        yield over(f"digits, {rate:.0%} flipped: accuracy", accuracy, 0.87 - 1.2 * rate)
        yield near("the claim", chances.max(axis=1).mean(), accuracy, 0.05)
        yield near("the flip rate", model.noise_, rate, 0.06)
        yield near("elpd_loo of a label", model.diagnose()["elpd_loo"] / 150, log_chance, 0.2)


def learned(frame, **options):
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "cases.csv"), index=False)
        return gbs.read_cases(path, **options)


def cases():
    frame, rng = load_digits(as_frame=True).frame.iloc[:, ::-1], np.random.default_rng(0)
    train, test = frame[frame.index % 4 > 0], frame[::4]
    problem = learned(train[train["target"] != 5], none_of_these=0.1)
    for size in 4, 16, 64:
        gaps = []
        for _, case in test.iterrows():
            search = told(problem, [(own, case[own]) for own in rng.permutation(problem.queries)[:size]])
            chances = pd.concat([search.posterior, pd.Series({"5": search.result.none_of_these})])
            gaps.append(chances.max() - (chances.idxmax() == str(int(case["target"]))))
        yield near(f"digits with a new label, {size} answers: claim less accuracy", np.mean(gaps), 0, 0.06)
    frame = visits(patients(800), 4)
    for what, own in ("named", frame.assign(name=frame.index)), ("unnamed", frame):
        right, claimed, _ = searched(learned(own), patients(700, seed=1))
        yield near(f"four visits each, {what}: the claim on new subjects", claimed, right, 0.04)


def real_cases():
    for name, least, most in ("soybean", 0.9, 7.5), ("chess", 0.97, 5):
        frame = pd.read_csv(data(f"cases/{name}.csv"), dtype=str, keep_default_na=False)
        right, claimed, asked = searched(learned(frame.drop(frame.index[::4]), none_of_these=0), frame[::4])
        yield over(f"{name}: right", right, least)
        yield near("the claim", claimed, right, 0.04)
        yield under("questions", asked, most)


BENCHMARKS = [
    bisections,
    unchanged_histories,
    savings,
    repetition,
    unknown_noise,
    own_worlds,
    recovery,
    misfit_on_a_grid,
    kernel_probabilities,
    cases,
    real_cases,
]
