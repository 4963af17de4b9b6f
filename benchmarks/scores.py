"""Whether `information_at` is in nats: beside exact values, for weak answers and very sharp ones."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import special, stats

import bayes_gbs as gbs
from bayes_gbs._support.progress import progress
from benchmarks.experiment_models import Clipped
from benchmarks.harness import Figure

#: The noise of the answer, from far above its signal to far below.
SDS = 10.0 ** np.arange(1, -9, -0.25)
#: Unknowns, elements of the answer, and elements of the target; None for no target.
SHAPES = [
    (1, 1, None), (2, 1, 1), (2, 2, 1), (3, 5, None), (4, 2, 2), (5, 5, 3),
    (7, 1, None), (7, 3, 5), (10, 4, None), (10, 10, None), (10, 10, 1), (10, 15, 5), (10, 10, 9),
]  # fmt: skip


def within_limit(scores, exact):
    """The largest miss, as a share of 0.15 nats plus a tenth of the exact value."""
    return np.max(np.abs(scores - exact) / (0.15 + 0.1 * exact))


def linear_gaussian_case(unknowns, elements, aimed, rng, quick=False):
    """The scores, their standard errors and the exact values, where those lie between 0.05 and 20 nats.

    The ``quick`` scores are those by which a search chooses, and have no standard errors.
    """
    root = np.linalg.cholesky(
        stats.wishart(unknowns + 3, np.eye(unknowns)).rvs(random_state=rng).reshape(unknowns, -1)
    )
    features = rng.normal(size=(elements, unknowns)) / unknowns

    def model(sd):
        weights = numpyro.sample("w", dist.MultivariateNormal(jnp.ones(unknowns), scale_tril=root))
        numpyro.deterministic("wanted", weights[:aimed])
        numpyro.sample("y", dist.Normal(features @ weights, sd).to_event(1))

    def information(sd):
        # The entropy of the answer, less that given the target.
        others = features @ root[:, aimed or unknowns :]
        return sum(
            sign * np.log1p(np.linalg.svd(part, compute_uv=False) ** 2 / sd**2).sum() / 2
            for sign, part in ((1, features @ root), (-1, others))
        )

    exact = np.array([information(sd) for sd in SDS])
    kept = np.flatnonzero((exact >= 0.05) & (exact <= 20))
    kept = kept[np.unique(np.linspace(0, len(kept) - 1, 8).astype(int))]
    belief = gbs.Search(
        gbs.from_numpyro(model, SDS[kept] if quick else [1.0], target=aimed and "wanted")
    ).belief
    if quick:
        return belief.information, None, exact[kept]
    found = belief.worth_at(SDS[kept])
    return found["worth"].to_numpy(), found["se"].to_numpy(), exact[kept]


def linear_gaussian():
    rng = np.random.default_rng(1)
    cases = [linear_gaussian_case(*shape, rng) for shape in progress(SHAPES, "models")]
    for name, aimed in (("without a target", False), ("with a target", True)):
        scores, errors, exact = np.hstack(
            [case for case, shape in zip(cases, SHAPES, strict=True) if (shape[2] is not None) == aimed]
        )
        miss = np.abs(scores - exact)
        yield Figure(
            f"{name}: {len(exact)} designs worth {exact.min():.2f} to {exact.max():.1f} nats",
            f"off by {miss.mean():.3f} on average and {miss.max():.2f} at most",
            f"its own standard errors are {errors.mean():.3f}",
        )


def scalar_information(mean, sd, points, weights, classes=None):
    """By quadrature, for an answer N(mean(point), sd): about the point, or about its class."""
    levels = mean(points)
    edges = np.arange(levels.min() - 6 * sd, levels.max() + 6 * sd, sd / 8)
    kernel = stats.norm.pdf(np.arange(-48, 49) / 8) / 8

    def entropy(mass):
        return stats.entropy(np.convolve(np.histogram(levels, edges, weights=mass)[0], kernel, "same"))

    if classes is None:
        return entropy(weights) - stats.entropy(kernel)
    parts = [weights * (classes == label) for label in np.unique(classes)]
    return entropy(weights) - sum(part.sum() * entropy(part) for part in parts) / weights.sum()


POINTS = np.linspace(-5, 5, 2_000_001)
WEIGHTS = stats.norm.pdf(POINTS)


def bent(mean, target=None):
    """A curve of one unknown, read beside a sharp reading of a nuisance if there is a target."""

    def model(sd):
        level, other = numpyro.sample("level", dist.Normal()), numpyro.sample("other", dist.Normal())
        numpyro.deterministic("high", level > 0.5)
        numpyro.deterministic("far", jnp.abs(level) > 0.7)
        numpyro.sample("y", dist.Normal(mean(level, jnp), sd))
        numpyro.sample("z", dist.Normal(other * (target is not None), 0.001))

    def exact(sd):
        classes = {"high": POINTS > 0.5, "far": np.abs(POINTS) > 0.7}.get(target)
        return scalar_information(lambda points: mean(points, np), sd, POINTS, WEIGHTS, classes)

    return model, {"observed": ["y", "z"], "target": target}, [3.0, 1.0, 0.3, 0.03, 0.001], exact


def counts():
    def model(time):
        numpyro.sample("count", dist.Poisson(time * numpyro.sample("rate", dist.Gamma(3, 3))))

    def exact(time):
        rates = stats.gamma(3, scale=1 / 3).ppf(np.arange(0.5, 200) / 200) * time
        given = [
            stats.poisson(rate).entropy() if rate < 100 else stats.norm(0, rate**0.5).entropy()
            for rate in rates
        ]
        return special.entr(stats.nbinom(3, 3 / (3 + time)).pmf(np.arange(20 * time + 50))).sum() - np.mean(
            given
        )

    return model, {}, [0.3, 10.0, 1e3, 1e5], exact


def censored():
    def model(sd):
        numpyro.sample("y", Clipped(numpyro.sample("level", dist.Normal()), sd, 0.5))

    def exact(sd):
        def entropy(mean, scale):
            low, high = (-0.5 - mean) / scale, (0.5 - mean) / scale
            below, above = stats.norm.cdf(low), stats.norm.sf(high)
            inside = (1 - below - above) * stats.norm(0, scale).entropy()
            edges = (low * stats.norm.pdf(low) - high * stats.norm.pdf(high)) / 2
            return special.entr(below) + special.entr(above) + inside + edges

        return entropy(0, np.hypot(1, sd)) - np.average(entropy(POINTS, sd), weights=WEIGHTS)

    return model, {}, [3.0, 0.3, 0.01, 1e-4], exact


def switch():
    """A discrete target, which shifts a nuisance that a second reading pins down."""

    def model(sd):
        on, other = numpyro.sample("on", dist.Bernoulli(0.3)), numpyro.sample("other", dist.Normal(0, 3))
        numpyro.sample("y", dist.Normal(jnp.stack([other + on, other]), jnp.stack([sd, 0.001])).to_event(1))

    def exact(sd):
        return scalar_information(lambda on: on, sd, np.arange(2.0), np.array([0.7, 0.3]), np.arange(2))

    return model, {"target": "on"}, [2.0, 0.5, 0.2, 0.001], exact


def one_of(count, target):
    """A discrete unknown, read beside a sharp reading of a continuous one."""

    def model(sd):
        place, other = (
            numpyro.sample("place", dist.DiscreteUniform(1, count)),
            numpyro.sample("other", dist.Normal()),
        )
        numpyro.sample(
            "y", dist.Normal(jnp.stack([place / count, other]), jnp.stack([sd, 0.001])).to_event(1)
        )

    def exact(sd):
        of_place = scalar_information(lambda place: place / count, sd, np.arange(count), np.ones(count))
        return of_place + (0 if target else np.log(1000))

    return model, {"target": target}, [1.0, 0.1, 0.01], exact


def hard_edges():
    """Uniform noise, on the target and on a nuisance."""

    def model(width):
        both = numpyro.sample("both", dist.Normal().expand([2]))
        numpyro.deterministic("wanted", both[0])
        widths = jnp.stack([width, 0.001])
        numpyro.sample("y", dist.Uniform(both - widths, both + widths).to_event(1))

    def exact(width):
        y, step = np.linspace(-width - 8, width + 8, 20_001, retstep=True)
        density = (stats.norm.cdf(y + width) - stats.norm.cdf(y - width)) / (2 * width)
        return special.entr(density).sum() * step - np.log(2 * width)

    return model, {"target": "wanted"}, [30.0, 1.0, 0.01, 1e-4], exact


def heavy_tails():
    def model(scale):
        numpyro.sample("y", dist.Cauchy(numpyro.sample("level", dist.Cauchy()), scale))

    return model, {}, [3.0, 0.3, 0.01, 1e-5], lambda scale: np.log1p(1 / scale)


OTHERS = {
    "counts": counts,
    "a censored answer": censored,
    "Cauchy prior and noise": heavy_tails,
    "two mirrored modes": lambda: bent(lambda level, xp: level**2),
    "fringes": lambda: bent(lambda level, xp: xp.cos(40 * level)),
    "mirrored modes, beside a sharp nuisance": lambda: bent(lambda level, xp: level**2, "level"),
    "an exponential, beside a sharp nuisance": lambda: bent(lambda level, xp: xp.exp(level), "level"),
    "a threshold passed, beside a sharp nuisance": lambda: bent(lambda level, xp: level, "high"),
    "a threshold passed, with mirrored modes": lambda: bent(lambda level, xp: level**2, "high"),
    "a band, beside a sharp nuisance": lambda: bent(lambda level, xp: level, "far"),
    "a discrete target, under a sharp nuisance": switch,
    "one of 200, beside a sharp nuisance": lambda: one_of(200, "place"),
    "one of 16 and a sharp reading, without a target": lambda: one_of(16, None),
    "uniform noise, beside a sharp nuisance": hard_edges,
}


def other_answers():
    for name, build in progress(OTHERS.items(), "models"):
        model, options, designs, exact = build()
        scores = gbs.Search(gbs.from_numpyro(model, designs, **options)).belief.information_at(designs)
        exact = np.array([exact(design) for design in designs])
        worst = np.abs(scores - exact).max()
        yield Figure(name, f"{scores.round(2)}; off by {worst:.2f} at most", f"exactly {exact.round(2)}")


BENCHMARKS = [linear_gaussian, other_answers]
