"""Whether a model's designs are well chosen, and whether its search knows when it is wrong."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

import bayes_gbs as gbs
from bayes_gbs._support.progress import progress
from benchmarks.harness import Figure


def log_level(times, ka, ke, volume, xp=jnp):
    return xp.log(400 / volume * ka / (ka - ke) * (xp.exp(-ke * times) - xp.exp(-ka * times)))


MEDIANS = {"absorption": 1, "elimination": 0.1, "volume": 20}


def blood(times):
    ka, ke, volume = (numpyro.sample(name, dist.LogNormal(np.log(own), 0.5)) for name, own in MEDIANS.items())
    numpyro.deterministic("log_clearance", jnp.log(ke * volume))
    numpyro.sample("y", dist.Normal(log_level(times, ka, ke, volume), 0.1).to_event(1))


def clearance_error(times, patients=1000):
    """The RMS error of the posterior mean of the log clearance, by importance sampling, on the same patients."""
    rng = np.random.default_rng(1)
    draws = np.array([*MEDIANS.values()]) * np.exp(0.5 * rng.normal(size=(200_000 + patients, 3)))
    levels, wanted = log_level(np.asarray(times), *draws.T[..., None], np), np.log(draws[:, 1] * draws[:, 2])
    answers, levels = levels[:patients] + 0.1 * rng.normal(size=(patients, len(times))), levels[patients:]
    misses, norms = [], (levels**2).sum(axis=1) / 2
    for answer, truth in zip(answers, wanted, strict=False):
        log_weights = (levels @ answer - norms) / 0.1**2
        near = log_weights > log_weights.max() - 15
        misses.append(
            np.average(wanted[patients:][near], weights=np.exp(log_weights[near] - log_weights.max())) - truth
        )
    return np.sqrt(np.mean(np.square(misses)))


def clearance(seeds=5):
    times = dist.Uniform(jnp.full(6, 0.1), 24).to_event(1)
    problem = gbs.from_numpyro(blood, times, target="log_clearance")
    random = np.mean([clearance_error(own) for own in np.random.default_rng(0).uniform(0.1, 24, (seeds, 6))])
    for goal in ("information", "variance"):
        chosen = [np.sort(gbs.Search(problem, goal=goal, seed=seed).ask()) for seed in range(seeds)]
        errors = [clearance_error(own) for own in chosen]
        yield Figure(
            f"error of the log clearance from six samples, by {goal}, {seeds} seeds",
            f"{np.mean(errors):.3f}, at most {max(errors):.3f}; the first at {chosen[0].round(1)}",
            f"random times {random:.3f}",
        )


def cubic(seeds=5):
    def model(xs):
        weights = numpyro.sample("w", dist.Normal().expand([4]).to_event(1))
        numpyro.sample("y", dist.Normal(xs[:, None] ** jnp.arange(4) @ weights, 0.01).to_event(1))

    def exact(xs):
        features = np.asarray(xs)[:, None] ** np.arange(4)
        return np.linalg.slogdet(np.eye(4) + features.T @ features / 0.01**2)[1] / 2

    problem = gbs.from_numpyro(model, dist.Uniform(-1, 1).expand([12]).to_event(1))
    found = [exact(gbs.Search(problem, seed=seed).ask()) for seed in range(seeds)]
    random = np.mean([exact(own) for own in np.random.default_rng(0).uniform(-1, 1, (1000, 12))])
    yield Figure(
        f"nats from twelve points of a cubic, {seeds} seeds",
        f"{np.mean(found):.2f}, at least {min(found):.2f}",
        f"random {random:.2f}, the optimum {exact([-1, -(0.2**0.5), 0.2**0.5, 1] * 3):.2f}",
    )


def fringes(time):
    numpyro.sample(
        "shot", dist.Bernoulli(jnp.cos(numpyro.sample("frequency", dist.Uniform()) * time / 2) ** 2)
    )


def frequency(runs=40, seed=1):
    problem, rng, errors = gbs.from_numpyro(fringes, dist.Uniform(0, 1e6)), np.random.default_rng(seed), []
    for run, truth in enumerate(progress(rng.random(runs), "runs")):

        def shot(time, truth=truth):
            return rng.random() < np.cos(truth * time / 2) ** 2

        chosen, fixed = gbs.Search(problem, budget=50, check_fit=False, seed=run), gbs.Search(problem)
        chosen.run(shot)
        for time in (9 / 8) ** np.arange(1, 51):
            fixed.tell(time, shot(time))
        errors.append([abs(search.result.best[0] - truth) for search in (chosen, fixed)])
    (ours, theirs), (worst, their_worst) = np.median(errors, axis=0), np.max(errors, axis=0)
    yield Figure(
        f"error of a frequency after 50 shots at times up to a million, {runs} runs",
        f"median {ours:.1e}, at most {worst:.1e}",
        f"times of (9/8)^k: median {theirs:.1e}, at most {their_worst:.1e}",
    )


def decay(time):
    rate, start = numpyro.sample("rate", dist.LogNormal(0, 1)), numpyro.sample("start", dist.Uniform(50, 500))
    numpyro.deterministic("half_life", jnp.log(2) / rate)
    numpyro.sample("count", dist.Poisson(start * jnp.exp(-rate * time) + 1))


def counting(rng, excess):
    """A sample from the prior, whose counts have ``excess`` times a Poisson's SD."""
    return counts(rng, rng.uniform(50, 500), rng.lognormal(), excess)


def counts(rng, start, rate, excess):
    def count(time):
        mean, extra = start * np.exp(-rate * time) + 1, excess**2 - 1
        return rng.poisson(rng.gamma(mean / extra, extra) if extra else mean)

    return count


def line(x):
    level, slope = numpyro.sample("level", dist.Normal()), numpyro.sample("slope", dist.Normal())
    numpyro.sample("y", dist.Normal(level + slope * x, 0.3))


def measuring(rng, excess):
    level, slope = rng.normal(size=2)
    return lambda x: rng.normal(level + slope * x, 0.3 * excess)


def sampling(rng, excess):
    truth = np.array([*MEDIANS.values()]) * rng.lognormal(0, 0.5, 3)
    return lambda times: rng.normal(log_level(np.asarray(times), *truth, np), 0.1 * excess)


def block(x):
    numpyro.sample("seen", dist.Binomial(40, logits=numpyro.sample("level", dist.Normal()) - x))


def blocks(rng, excess):
    level = rng.normal()

    def seen(x):
        chance, alike = 1 / (1 + np.exp(x - level)), (excess**2 - 1) / 39
        return rng.binomial(
            40, rng.beta(*np.array([chance, 1 - chance]) * (1 / alike - 1)) if alike else chance
        )

    return seen


def misfit(right=100, wrong=100):
    """Right models run for 30 answers, and wrong ones for 10."""
    grid = {"level": np.linspace(-4, 4, 201)}
    worlds = {
        "decaying counts": (gbs.from_numpyro(decay, np.linspace(0, 10, 41), target="half_life"), counting),
        "a line": (gbs.from_numpyro(line, np.linspace(-2, 2, 9)), measuring),
        "pairs of blood samples": (
            gbs.from_numpyro(blood, [np.array([1.0, 6]), np.array([4.0, 24])]),
            sampling,
        ),
        "blocks of trials, on a grid": (gbs.from_numpyro(block, np.linspace(-3, 3, 13), grid=grid), blocks),
    }
    for name, (problem, world) in worlds.items():
        rng = np.random.default_rng(1)
        false, true = (
            np.mean(
                [
                    gbs.Search(problem, confidence=None, budget=budget, seed=run)
                    .run(world(rng, excess))
                    .reason
                    == "misfit"
                    for run in progress(range(runs), name)
                ]
            )
            for runs, budget, excess in ((right, 30, 1), (wrong, 10, 4))
        )
        yield Figure(
            f"misfit, {name}",
            f"{false:.0%} of {right} right models in 30 answers; {true:.0%} of {wrong} with four times the SD in 10",
            "false alarms are bounded by 0.5%",
        )


def early_stops(runs=100):
    """The manual's own search, which its precision stops after a few answers."""
    problem = gbs.from_numpyro(decay, dist.Uniform(0, 10), target="half_life")
    for excess in (1, 4):
        rng, ends = np.random.default_rng(1), []
        for run in progress(range(runs), "runs"):
            search = gbs.Search(problem, precision={"half_life": 0.05}, budget=50, seed=run)
            result = search.run(counts(rng, 200, 0.7, excess))
            holds = result.estimates[0].low < np.log(2) / 0.7 < result.estimates[0].high
            ends.append(
                (result.reason == "misfit", result.reason == "confident" and not holds, result.n_queries)
            )
        misfits, wrong, answers = np.mean(ends, axis=0)
        yield Figure(
            f"the manual's decay, with {excess} times a Poisson's SD, {runs} runs",
            f"{misfits:.0%} end in misfit, and {wrong:.0%} confident of an interval that misses; {answers:.1f} answers",
        )


def coarse_grid(runs=1000):
    """Abilities lie anywhere, and the mark lies within a step of a grid of 17 points."""
    for mark in (0.05, 0.25, 0.4):

        def exam(difficulty, mark=mark):
            numpyro.deterministic("passes", (ability := numpyro.sample("ability", dist.Normal())) > mark)
            numpyro.sample("right", dist.Bernoulli(logits=3 * (ability - difficulty)))

        problem = gbs.from_numpyro(
            exam, np.linspace(-3, 3, 25), grid={"ability": np.linspace(-4, 4, 17)}, target="passes"
        )
        rng, stops = np.random.default_rng(1), []
        for run, ability in enumerate(progress(rng.normal(size=runs), "examinees")):
            search = gbs.Search(problem, budget=100, seed=run)
            result = search.run(
                lambda difficulty, ability=ability, rng=rng: rng.logistic() < 3 * (ability - difficulty)
            )
            stops += [(result.probability, result.best == (ability > mark,))] * (result.reason == "confident")
        claimed, right = np.mean(stops, axis=0)
        se = np.sqrt(right * (1 - right) / len(stops))
        yield Figure(
            f"passing a mark of {mark} on a coarse grid, {len(stops)} stops in {runs} runs",
            f"{right:.1%} ± {se:.1%} right",
            f"claimed {claimed:.1%}",
        )


BENCHMARKS = [clearance, cubic, frequency, misfit, early_stops, coarse_grid]
