"""The posteriors that a design's answers would leave, and their worth to a goal, in JAX.

The mean is over every answer where they are few, and otherwise over simulated ones, with the same random numbers for
every design. An answer that is *sharp* leaves all the weight on a particle or two, which then show nothing. Its
likelihood is raised only to the power that leaves enough of them, so they still see the modes and the shape of the
posterior. The rest of the way is narrow and so nearly Gaussian, and follows from the Fisher information.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from bayes_gbs._experiments.choice.goals import (
    AllInformation,
    AnyGoal,
    Futures,
    Loss,
    Remainder,
    TargetInformation,
    about_elements,
)
from bayes_gbs._experiments.choice.regression import cross_fitted
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, imagined_steps, log_chances, rows_of, simulate
from bayes_gbs._math.information import Array, surprise

#: The step of the central differences, in SDs. Unlike gradients, they exist for every model that runs.
STEP = 1e-7
#: The log of the lowest power, and how often its range is halved.
_LOWEST, _HALVINGS = -40.0, 8
#: The tails of the noise are looked at this many of its SDs out.
_TAIL = 8


class ScoringSample(NamedTuple):
    """What designs are scored on.

    Attributes
    ----------
    options, keys
        Every answer, or else the keys with which the first particles simulate one each.
    sampled
        As in `Futures`.
    moving
        As its keys, any targets that the goal must take from each design's own step.
    """

    values: Values
    weights: Array
    options: Values | None
    keys: Array | None
    sampled: Array
    goal: AnyGoal
    moving: dict[str, None] | None = None


class Neighborhoods(NamedTuple):
    """Around each particle that simulates an answer.

    Attributes
    ----------
    scores
        The normal scores of all the particles' continuous latents. Their columns are the axes.
    nudged
        The latents, by particle, side and axis: a `STEP` down and a step up.
    gradients
        Of the goal's features, by particle and axis.
    keys
        By particle, for the answers from which its Fisher information is estimated.
    """

    scores: Array
    nudged: Values
    gradients: Array
    keys: Array


def fewest_effective(count: int) -> float:
    """How many of ``count`` particles a tempered answer leaves. More would blur it, and fewer be noisy."""
    return count**0.5


def plain_worth(program: Program, design: Any, _: Any, particles: ScoringSample) -> tuple[Array, ...]:
    """For `Program.over`: the worth, the mean of 1 / the effective number of particles that an answer leaves, and the
    doubt about any moving target before the answer. They are NaN where a stepped model is undefined.
    """
    particles, doubt = _at_design(program, design, particles)
    if particles.options is None:
        answers, log_likelihoods = _simulated(program, design, particles)
        futures = _weighed(particles, log_likelihoods)
        truths = rows_of(particles.values, slice(len(log_likelihoods)))
        is_defined = jnp.isfinite(jax.vmap(partial(program.log_chance, design))(answers, truths)).mean() > 0.5
    else:
        futures = _enumerated(program, design, particles)
        is_defined = futures.chances.sum() > 0.5
    found = particles.goal.worth(futures), futures.chances @ (futures.later**2).sum(axis=1), doubt
    return found if program.stepped is None else tuple(jnp.where(is_defined, part, jnp.nan) for part in found)


def worth_by_fisher(
    program: Program, design: Any, _: Any, shared: tuple[ScoringSample, Neighborhoods]
) -> tuple[Array, Array, Array]:
    """For `Program.over`: the worth of sharp answers to a smooth goal, and whether their noise has two awkward shapes.

    Those are heavy tails, and a hard edge that no power softens.
    """
    particles, around = shared
    answers, log_likelihoods = _simulated(program, design, particles)
    precisions, axes = _curvatures(program, design, particles, around)
    worth, hard_edge = _tempered_worth(particles, around, log_likelihoods, precisions, axes)
    if isinstance(particles.goal, AllInformation):  # Tempering hides what is told of discrete latents.
        plain = _weighed(particles, log_likelihoods)
        worth = jnp.maximum(worth, plain.chances @ plain.divergences)
    centres = rows_of(particles.values, slice(len(axes)))
    falls, expected = jax.vmap(partial(_fall, program, design))(
        answers, centres, around.nudged, precisions[:, -1], axes[..., -1]
    )
    return worth, jnp.minimum(falls, expected).sum() < expected.sum() / 2, hard_edge


def worth_by_quadratic(
    program: Program, design: Any, _: Any, shared: tuple[ScoringSample, Neighborhoods]
) -> Array:
    """For `Program.over`: `worth_by_fisher` for noise with heavy tails, which no power widens as it does a Gaussian.

    The Gaussian of the same Fisher information stands in for the likelihood, so other modes go unseen.
    """
    particles, around = shared
    precisions, axes = _curvatures(program, design, particles, around)
    offsets = (around.scores - around.scores[: len(axes), None]) @ axes
    quadratic = -(offsets**2 * precisions[:, None]).sum(axis=2) / 2
    return _tempered_worth(particles, around, quadratic, precisions, axes)[0]


def worth_by_regression(
    program: Program, design: Any, _: Any, shared: tuple[ScoringSample, Array]
) -> tuple[Array, Array, Array]:
    """For `Program.over`: three estimates of the worth of sharp answers, which need no gradient and all fall short.

    The first is that of the tempered answers. But tempering for the sake of a sharply measured nuisance hides what is
    told weakly of the goal. So the goal's features are regressed on an answer from each particle. In the second, an
    answer weighs the particles whose fitted features are near its own. The third is the information by the fit's
    residuals, were those Gaussian, and is 0 for any goal but a target's information.
    """
    particles, keys = _at_design(program, design, shared[0])[0], shared[1]
    goal: Any = particles.goal
    answers, log_likelihoods = _simulated(program, design, particles, keys)
    features = goal.features - (goal.features.mean(axis=1, keepdims=True) if isinstance(goal, Loss) else 0)
    features -= features.mean(axis=0)
    fitted = cross_fitted(jnp.hstack([part.reshape(len(part), -1) for part in answers.values()]), features)
    unit = fitted / jnp.maximum(jnp.abs(fitted).max(), 1e-300)
    nearness = 1e9 * (2 * unit[: len(log_likelihoods)] @ unit.T - (unit**2).sum(axis=1))
    tempered, by_nearness = (
        goal.worth(_tempered(particles, log_weights)[0]) for log_weights in (log_likelihoods, nearness)
    )
    if not isinstance(goal, TargetInformation):
        return tempered, by_nearness, jnp.zeros(())
    before, after = (jnp.linalg.slogdet(part.T @ part)[1] for part in (features, features - fitted))
    return tempered, by_nearness, jnp.nan_to_num(before - after, nan=0, posinf=0) / 2


def _at_design(program: Program, design: Any, particles: ScoringSample) -> tuple[ScoringSample, Array]:
    """The sample with a goal about any moving targets as the design's step leaves them, and the doubt about those."""
    if particles.moving is None:
        return particles, jnp.zeros(())
    sites = imagined_steps(program, design, None, particles.values).sites
    elements = jnp.hstack([sites[name].reshape(len(particles.weights), -1) for name in particles.moving])
    goal, doubt = about_elements(particles.goal, jnp.nan_to_num(elements.astype(float)), particles.weights)
    return particles._replace(goal=goal), doubt


def _enumerated(program: Program, design: Any, particles: ScoringSample) -> Futures:
    """The futures after every possible answer."""
    assert particles.options is not None
    likelihoods = jnp.exp(log_chances(program, design, None, (particles.options, particles.values))).T
    likelihoods /= jnp.maximum(likelihoods.sum(axis=0), 1e-300)  # A masked answer has no density.
    chances = likelihoods @ particles.weights
    ratios = likelihoods / jnp.maximum(chances, 1e-300)[:, None]
    divergences = -surprise(ratios) @ particles.weights
    return Futures(particles.weights, ratios * particles.weights, divergences, chances, particles.sampled)


def _simulated(
    program: Program, design: Any, particles: ScoringSample, keys: Array = None
) -> tuple[Values, Array]:
    """An answer from each of the first particles, and the log likelihoods of the very first as answers by particles."""
    assert particles.keys is not None
    keys = particles.keys if keys is None else keys
    answers = simulate(program, design, keys, rows_of(particles.values, slice(len(keys))))
    first = rows_of(answers, slice(len(particles.keys)))
    each = jax.vmap(jax.vmap(partial(program.log_chance, design), (None, 0)), (0, None))(
        first, particles.values
    )
    return answers, jnp.nan_to_num(each - each.max(axis=1, keepdims=True), nan=0, neginf=-1e300)


def _weighed(particles: ScoringSample, log_likelihoods: Array) -> Futures:
    """The futures after simulated answers, from their log likelihoods as answers by particles."""
    now, first = particles.weights, particles.weights[: len(log_likelihoods)]
    log_likelihoods = jnp.maximum(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True), -300)
    later = now * jnp.exp(log_likelihoods)
    total = later.sum(axis=1)
    divergences = (later * log_likelihoods).sum(axis=1) / total - jnp.log(total)
    return Futures(now, later / total[:, None], divergences, first / first.sum(), particles.sampled)


def _powers(weights: Array, log_likelihoods: Array) -> Array:
    """As a column: for each answer the highest power up to 1 that leaves `fewest_effective` particles."""
    # A rough power will do, since both halves of the estimate use the same one.
    gaps = jnp.maximum(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True), -1e30).astype(
        jnp.float32
    )
    weights = (weights / weights.max()).astype(jnp.float32)

    def halve(step: Array, low: Array) -> Array:
        tried = low - _LOWEST / 2 ** (step + 1.0)
        later = weights * jnp.exp(jnp.maximum(jnp.exp(tried).astype(jnp.float32) * gaps, -30))
        enough = later.sum(axis=1) ** 2 >= fewest_effective(len(weights)) * (later**2).sum(axis=1)
        return jnp.where(enough[:, None], tried, low)

    # Bisection stops one step short of its upper end.
    start = jnp.full((len(gaps), 1), _LOWEST * (1 - 2.0**-_HALVINGS))
    return jnp.exp(jax.lax.fori_loop(0, _HALVINGS, halve, start))


def _tempered(particles: ScoringSample, log_likelihoods: Array) -> tuple[Futures, Array, Array]:
    """The futures at `_powers`, those powers, and which answers no power can temper.

    Such answers rule nearly every particle out, as under uniform noise. They are taken to tell nothing.
    """
    powers = _powers(particles.weights, log_likelihoods)
    stuck = (log_likelihoods > -1e299).sum(axis=1) < fewest_effective(len(particles.weights)) / 2
    return _weighed(particles, jnp.where(stuck[:, None], 0, powers * log_likelihoods)), powers, stuck


def _tempered_worth(
    particles: ScoringSample, around: Neighborhoods, log_likelihoods: Array, precisions: Array, axes: Array
) -> tuple[Array, Array]:
    """The worth of tempered answers with a local Gaussian's remainder, and whether any could not be tempered."""
    tempered, powers, stuck = _tempered(particles, log_likelihoods)
    variances = jnp.where(stuck[:, None], 1, 1 / (1 + powers * precisions)), 1 / (1 + precisions)
    remainder = Remainder(*variances, axes.swapaxes(1, 2) @ around.gradients)
    return particles.goal.worth(tempered._replace(remainder=remainder)), stuck.any()


def _curvatures(
    program: Program, design: Any, particles: ScoringSample, around: Neighborhoods
) -> tuple[Array, Array]:
    """At each particle that simulates an answer, the eigenvalues of the Fisher information, rising, and its axes."""
    centres = rows_of(particles.values, slice(len(around.keys)))
    precisions, axes = jnp.linalg.eigh(
        jax.vmap(partial(_fisher, program, design))(centres, around.nudged, around.keys)
    )
    return jnp.where(precisions > 1e-14 * precisions[:, -1:], precisions, 0), axes


def _fall(
    program: Program,
    design: Any,
    answer: Values,
    values: Values,
    nudged: Values,
    precision: Array,
    axis: Array,
) -> tuple[Array, Array]:
    """How far an answer's log likelihood falls on both sides of its particle, and how far a Gaussian's would."""
    reach = jnp.minimum(_TAIL / jnp.sqrt(precision), 1)
    sides = reach * jnp.array([0, -1, 1])[:, None] * axis / (2 * STEP)
    moved = {
        name: values[name] + jnp.tensordot(sides, nudged[name][1] - nudged[name][0], 1)
        for name, value in values.items()
        if value.dtype.kind == "f"
    }
    here, down, up = jax.vmap(lambda latents: program.log_chance(design, answer, values | latents))(moved)
    return jnp.nan_to_num(here - (down + up) / 2), precision * reach**2 / 2


def _fisher(program: Program, design: Any, values: Values, nudged: Values, keys: Array) -> Array:
    """The covariance of the score at one particle. Independent elements of the answer each add their own."""
    answers = jax.vmap(lambda key: program.simulated(design, key, values))(keys)
    of_answers = jax.vmap(partial(program.log_chance_by_element, design), (0, None))
    down, up = jax.vmap(jax.vmap(partial(of_answers, answers)))(nudged)
    scores = jnp.nan_to_num((up - down) / (2 * STEP), nan=0, posinf=0, neginf=0).reshape(len(up), -1)
    return scores @ scores.T / len(keys)
