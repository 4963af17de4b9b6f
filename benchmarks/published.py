"""Five standard tasks of sequential design, beside the best trained networks.

The tasks and the published figures are those of Kerrigan, Hedman, Iqbal and Rainforth's TestBED (2026), Table 13.
Their score draws its contrasts from the prior, and so cannot exceed the log of their number, 20.72. This one draws
them from a proposal near the posterior (Foster and others, 2020). It is a lower bound on the same quantity, without
that ceiling.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import ndtr
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer.util import compute_log_probs
from scipy import special, stats
from sklearn.linear_model import RidgeCV
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import PolynomialFeatures

import bayes_gbs as gbs
from bayes_gbs._support.progress import progress
from benchmarks.experiment_models import PLANE, Clipped, source_finding
from benchmarks.harness import Figure

CONTRASTS, COMPONENTS, FROM_PRIOR = 20_000, 6, 0.25


def baskets(design):
    rho = numpyro.sample("rho", dist.Uniform(0.01, 1))
    alpha = numpyro.sample("alpha", dist.Dirichlet(jnp.ones(3)))
    u = numpyro.sample("u", dist.LogNormal(1, 3))
    one, other = (design**rho @ alpha) ** (1 / rho)
    noise = 0.005 * u * (1 + jnp.linalg.norm(design[0] - design[1]))
    numpyro.sample("rating", Clipped(u * (one - other), noise, np.log(2**22 - 1)))


def discounting(offer):
    k, a = numpyro.sample("k", dist.LogNormal(-4.25, 1.5)), numpyro.sample("a", dist.HalfNormal(2))
    gain = 100 / (1 + k * offer["days"]) - offer["now"]
    numpyro.sample("waits", dist.Bernoulli(0.01 + 0.98 * ndtr(gain / a)))


def drug(time):
    ka, ke, volume = numpyro.sample("rates", dist.LogNormal(jnp.log(jnp.array([1, 0.1, 20])), 0.05**0.5))
    level = 400 / volume * ka / (ka - ke) * (jnp.exp(-ke * time) - jnp.exp(-ka * time))
    numpyro.sample("level", dist.Normal(level, jnp.sqrt(0.01 * level**2 + 0.1)))


def enzyme(x):
    most, half = numpyro.sample("constants", dist.Uniform(20, 200).expand([2]))
    numpyro.sample("rate", dist.Normal(most * x / (half + x), 2.5))


@dataclass(frozen=True)
class Task:
    """``random`` and ``best`` are the published scores."""

    model: Any
    designs: Any
    steps: int
    runs: int
    random: float
    best: float
    #: Where random designs come from, if not from ``designs``.
    at_random: Any = None


BASKETS = dist.Uniform(0.01, 100).expand([2, 3]).to_event(2)
OFFERS = {"now": dist.Uniform(0, 100), "days": dist.LogUniform(1, 10**4)}
TASKS = {
    "sources": Task(source_finding, PLANE, 30, 60, 8.30, 18.56, dist.Normal().expand([2]).to_event(1)),
    "baskets": Task(baskets, BASKETS, 10, 40, 9.70, 15.77),
    "discounting": Task(discounting, OFFERS, 20, 150, 2.06, 4.81),
    "drug": Task(drug, dist.Uniform(0, 24), 10, 60, 3.37, 4.08),
    "enzyme": Task(enzyme, dist.Uniform(0, 400), 20, 150, 4.98, 6.01),
}


class World:
    """A model in NumPyro's unconstrained coordinates, apart from the library: its prior, answers and likelihood."""

    def __init__(self, model, design):
        self.model, self.design = model, design
        *latents, self.answer = (
            site
            for site in handlers.trace(handlers.seed(model, 0)).get_trace(design).values()
            if site["type"] == "sample"
        )
        self.laws, self.answer = {site["name"]: site["fn"] for site in latents}, self.answer["name"]
        self.maps = {name: biject_to(law.support) for name, law in self.laws.items()}
        self.shapes = {name: self.maps[name].inverse_shape(law.shape()) for name, law in self.laws.items()}
        self.log_prior = jax.jit(jax.vmap(self._log_prior))
        self.log_likelihood = jax.jit(jax.vmap(jax.vmap(self._log_likelihood, (None, 0, 0)), (0, None, None)))
        self.respond = jax.jit(self._respond)

    def points(self, sites):
        return np.hstack(
            [np.reshape(self.maps[name].inv(sites[name]), (len(sites[name]), -1)) for name in self.laws]
        )

    def drawn(self, count, seed):
        keys = jax.random.split(jax.random.key(seed), len(self.laws))
        return self.points(
            {
                name: law.sample(key, (count,))
                for key, (name, law) in zip(keys, self.laws.items(), strict=True)
            }
        )

    def _free(self, point):
        parts = jnp.split(
            point, np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes.values()])[:-1]
        )
        return {
            name: part.reshape(shape) for part, (name, shape) in zip(parts, self.shapes.items(), strict=True)
        }

    def sites(self, point):
        return {name: self.maps[name](free) for name, free in self._free(point).items()}

    def _log_prior(self, point):
        sites = self.sites(point)
        return sum(
            self.laws[name].log_prob(sites[name]).sum()
            + self.maps[name].log_abs_det_jacobian(free, sites[name]).sum()
            for name, free in self._free(point).items()
        )

    def _log_likelihood(self, point, design, answer):
        return compute_log_probs(self.model, (design,), {}, self.sites(point) | {self.answer: answer})[0][
            self.answer
        ]

    def _respond(self, point, design, seed):
        model = handlers.seed(handlers.substitute(self.model, self.sites(point)), jax.random.key(seed))
        return handlers.trace(model).get_trace(design)[self.answer]["value"]


def proposal(world, search, prior_draws, rng):
    """Draws, and their log density as a function: a quarter prior, and otherwise Student's t about the posterior."""
    draws = search.draws(2000)["posterior"]
    points = world.points({name: draws[name].values[0] for name in world.laws})
    orders = [slice(None)]
    if world.model is source_finding:  # The sources have no order, so fit one and propose both.
        orders.append([2, 3, 0, 1])
        axis = points[:, :2] - points[:, 2:]
        points = np.where(
            (axis @ np.linalg.svd(axis, full_matrices=False)[2][0] > 0)[:, None], points, points[:, orders[1]]
        )
    centre, scale = points.mean(axis=0), points.std(axis=0)
    fit = GaussianMixture(COMPONENTS, reg_covar=1e-9, tol=1e-2, random_state=0).fit((points - centre) / scale)
    parts = [
        (
            weight / len(orders),
            stats.multivariate_t(
                (centre + scale * mean)[order],
                (shape * np.outer(scale, scale))[order][:, order],
                4,
                allow_singular=True,
            ),
        )
        for weight, mean, shape in zip(fit.weights_, fit.means_, 1.5 * fit.covariances_, strict=True)
        for order in orders
    ]
    shares = np.array([FROM_PRIOR, *((1 - FROM_PRIOR) * weight for weight, _ in parts)])
    counts = rng.multinomial(CONTRASTS, shares / shares.sum())
    drawn = [prior_draws[rng.integers(len(prior_draws), size=counts[0])]]
    drawn += [law.rvs(n, rng).reshape(n, -1) for (_, law), n in zip(parts, counts[1:], strict=True) if n]

    def log_density(points, log_prior):
        return special.logsumexp(
            [log_prior, *(law.logpdf(points) for _, law in parts)], axis=0, b=shares[:, None]
        )

    return np.vstack(drawn), log_density


def gains(world, search, truth, prior_draws, rng):
    """The contrastive bound, and minus the posterior's entropy from the same weights."""
    contrasts, log_proposal = proposal(world, search, prior_draws, rng)
    points = np.vstack([truth, contrasts])
    designs, answers = zip(*search.history, strict=True)
    designs = jax.tree.map(lambda *parts: np.array(parts), *map(as_given, designs))
    log_prior, log_likelihood = (
        np.nan_to_num(own, nan=-1e300, neginf=-1e300)
        for own in (
            world.log_prior(points),
            world.log_likelihood(points, designs, np.array(answers)).sum(axis=1),
        )
    )
    log_weights = np.where(
        log_prior > -1e300, log_prior + log_likelihood - log_proposal(points, log_prior), -np.inf
    )
    log_evidence = special.logsumexp(log_weights) - np.log(len(points))
    return log_likelihood[0] - log_evidence, special.softmax(log_weights) @ (
        log_prior + log_likelihood
    ) - log_evidence


def as_given(design):
    return dict(design) if hasattr(design, "keys") else np.asarray(design)


@jax.enable_x64(True)
def scores(task, runs, seed=1):
    """Runs by (chosen, random) by (the bound, the fall in entropy), each less the luck of its truth."""
    problem, rng = gbs.from_numpyro(task.model, task.designs), np.random.default_rng(seed)
    at_random = problem if task.at_random is None else gbs.from_numpyro(task.model, task.at_random)
    world = World(task.model, as_given(gbs.Search(problem, policy="random", seed=0).ask()))
    prior_draws, truths, found = world.drawn(10**6, seed), world.drawn(runs, seed + 1), []
    for run, truth in enumerate(progress(truths, "runs")):
        searches = (
            gbs.Search(own, policy=policy, budget=task.steps, check_fit=False, seed=run)
            for own, policy in ((problem, None), (at_random, "random"))
        )
        for search in searches:
            search.run(
                lambda design, truth=truth: np.asarray(
                    world.respond(truth, as_given(design), rng.integers(2**31))
                )
            )
            found.append(gains(world, search, truth, prior_draws, rng))
    found = np.reshape(found, (runs, 2, 2)) - [0, float(world.log_prior(prior_draws).mean())]
    return found - luck(found.reshape(runs, -1), truths, prior_draws).reshape(found.shape)


def luck(found, truths, prior_draws):
    """Control variates: the part of each run's scores that the other runs predict from its truth. Its mean is 0."""
    features = PolynomialFeatures(2, include_bias=False).fit_transform
    centred = features(truths) - features(prior_draws).mean(axis=0)
    fits = (RidgeCV().fit(np.delete(centred, run, 0), np.delete(found, run, 0)) for run in range(len(found)))
    return np.array([fit.coef_ @ own for fit, own in zip(fits, centred, strict=True)])


def figure(name):
    task = TASKS[name]
    found = scores(task, task.runs)
    mean, se = found.mean(axis=0), found.std(axis=0, ddof=1) / task.runs**0.5
    (bound, fall), (_, random) = (
        [f"{m:.2f} ± {s:.2f}" for m, s in zip(*own, strict=True)] for own in zip(mean, se, strict=True)
    )
    yield Figure(
        f"{name}: nats in {task.steps} steps, {task.runs} runs",
        f"{fall} by the fall in entropy, {bound} by the bound",
        f"random {random}; published: random {task.random:.2f}, best {task.best:.2f}",
    )


def five_tasks():
    for name in TASKS:
        yield from figure(name)


BENCHMARKS = [five_tasks]
