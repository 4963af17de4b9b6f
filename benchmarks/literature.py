"""Models from the literature of optimal design, on which the method was not developed. The priors are our own."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import stats

import bayes_gbs as gbs
from benchmarks.experiment_models import Clipped
from benchmarks.harness import Figure

TRIALS = 40


def emax(dose):
    """The sigmoid dose-response curve of dose-ranging trials."""
    placebo, effect = numpyro.sample("placebo", dist.Normal()), numpyro.sample("effect", dist.Normal(5, 1))
    log_ed50, hill = (
        numpyro.sample("wanted", dist.Normal(2, 1)),
        numpyro.sample("hill", dist.LogNormal(0.3, 0.3)),
    )
    share = jax.nn.sigmoid(hill * (jnp.log(dose + 1e-9) - log_ed50))
    numpyro.sample("response", dist.Normal(placebo + effect * share, 0.3))


def retention(lag):
    """Is forgetting a power or an exponential of the lag? After Cavagnaro, Myung, Pitt and Kujala (2010)."""
    power = numpyro.sample("wanted", dist.Bernoulli(0.5))
    start, rate = numpyro.sample("start", dist.Beta(2, 1)), numpyro.sample("rate", dist.Beta(1, 4))
    kept = jnp.where(power, (lag + 1) ** -rate, jnp.exp(-rate * lag / 20))
    numpyro.sample("recalled", dist.Binomial(20, start * kept))


def reaction(times):
    """The middle product of two consecutive reactions, after Box and Lucas (1959), and the log time of its peak."""
    first, second = (
        numpyro.sample(name, dist.LogNormal(np.log(own), 0.4)) for name, own in (("k1", 0.7), ("k2", 0.2))
    )
    numpyro.deterministic("wanted", jnp.log(jnp.log(first / second) / (first - second)))
    amount = first / (first - second) * (jnp.exp(-second * times) - jnp.exp(-first * times))
    numpyro.sample("yield", dist.Normal(amount, 0.01).to_event(1))


def resonance(frequency):
    """Photons from a Lorentzian dip, as in magnetic resonance."""
    centre, width = (
        numpyro.sample("wanted", dist.Uniform(-3, 3)),
        numpyro.sample("width", dist.LogNormal(-1, 0.3)),
    )
    background, depth = (
        numpyro.sample("background", dist.Gamma(400, 0.2)),
        numpyro.sample("depth", dist.Beta(6, 14)),
    )
    numpyro.sample(
        "photons", dist.Poisson(background * (1 - depth / (1 + ((frequency - centre) / width) ** 2)))
    )


def life_test(stress):
    """An accelerated test that ends at a fixed time, after Meeker and Escobar, and the log life under no stress."""
    life, slope = numpyro.sample("wanted", dist.Normal(4, 1)), numpyro.sample("slope", dist.Normal(6, 1.5))
    numpyro.sample("log_life", Clipped(life - slope * stress, 0.3, 2.5))


def inversion(delay):
    """Inversion recovery in MRI, which measures the relaxation time T1 from a magnitude."""
    log_t1 = numpyro.sample("wanted", dist.Normal(0, 0.5))
    size, flip = numpyro.sample("size", dist.LogNormal(0, 0.3)), numpyro.sample("flip", dist.Uniform(1.6, 2))
    numpyro.sample(
        "signal", dist.StudentT(5, jnp.abs(size * (1 - flip * jnp.exp(-delay / jnp.exp(log_t1)))), 0.01)
    )


def bioassay(dose):
    """The logistic assay of Chaloner and Larntz (1989), and the dose that kills 95%."""
    middle, slope = numpyro.sample("middle", dist.Uniform(-1, 1)), numpyro.sample("slope", dist.Uniform(2, 8))
    numpyro.deterministic("wanted", middle + np.log(19) / slope)
    numpyro.sample("dead", dist.Binomial(10, logits=slope * (dose - middle)))


#: The designs, and how many answers are asked for.
MODELS = {
    emax: (dist.Uniform(0, 150), 10),
    retention: (dist.Uniform(0, 100), 10),
    reaction: (dist.Uniform(0, 20).expand([2]).to_event(1), 3),
    resonance: (dist.Uniform(-5, 5), 12),
    life_test: (dist.Uniform(0, 1), 10),
    inversion: (dist.Uniform(0.02, 6), 6),
    bioassay: (dist.Uniform(-3, 3), 10),
}


def doubts(model, target, policy):
    """For each trial, in nats: the last log SD of what is wanted, or its entropy if it is a yes or no."""
    designs, steps = MODELS[model]
    problem = gbs.from_numpyro(model, designs, target=target)
    found = gbs.simulate(problem, steps=steps, trials=TRIALS, policy=policy, seed=1)["estimates"]
    found = found.sel(site="wanted").isel(chain=0, step=-1)
    if model is retention:
        return stats.bernoulli(found["mean"].values.clip(0, 1)).entropy()
    return np.log(found["sd"].values)


def unseen_models():
    for model, (_, steps) in MODELS.items():
        random, everything, aimed = (
            doubts(model, *own) for own in ((None, "random"), (None, None), ("wanted", None))
        )
        gains = np.array([random - aimed, random - everything, everything - aimed])
        mean, se = gains.mean(axis=1), gains.std(axis=1, ddof=1) / TRIALS**0.5
        with_target, without, difference = (f"{m:.2f} ± {s:.2f}" for m, s in zip(mean, se, strict=True))
        yield Figure(
            f"{model.__name__}: nats more than random designs, {steps} answers, {TRIALS} paired runs",
            f"{with_target} with the target, {without} without",
            f"the target adds {difference}",
        )
        jax.clear_caches()


BENCHMARKS = [unseen_models]
