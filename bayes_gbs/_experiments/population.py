"""The spread of a model's continuous sites over past experiments, as priors for the next."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import biject_to

from bayes_gbs._core.sample import resampled
from bayes_gbs._experiments.belief import ModelBelief
from bayes_gbs._experiments.runs import rows_of
from bayes_gbs._experiments.smoothing import widening
from bayes_gbs._math.information import log_sum

_DRAWS, _ROUNDS, _FEWEST = 500, 50, 3


@jax.enable_x64(True)
def population(beliefs: Sequence[ModelBelief]) -> dict[str, dist.Distribution]:
    """Priors by site: a Gaussian for each unconstrained element, fitted by EM on reweighted particles, and widened.

    A site whose prior depends on another keeps that prior.
    """
    program = beliefs[0].program
    n = len(beliefs)
    if n < _FEWEST or not all(belief.weights.any() for belief in beliefs):
        raise ValueError(
            f"learning a spread takes at least {_FEWEST} searches, each with answers that fit; give more"
        )
    shapes = [{name: like.shape for name, like in belief.program.latents.items()} for belief in beliefs]
    if any(other != shapes[0] for other in shapes):
        raise ValueError("the searches have different sites; give searches of one model")
    names = [name for name in program.latents if name not in program.discrete | program.children]
    if not names or any(belief.setup.sources.drawn or belief.setup.sources.grid for belief in beliefs):
        raise ValueError(
            "particles give a prior only for continuous sites that have no grid or draws; leave those out"
        )
    laws = program.laws(program.probes[0])
    transforms = {name: biject_to(laws[name].support) for name in names}
    rng = np.random.default_rng(0)
    points = []
    log_old = []
    for belief in beliefs:
        values = rows_of(belief.values, resampled(belief.weights, _DRAWS, rng))
        free = {name: transforms[name].inv(values[name]) for name in names}
        densities = belief.program.inspect(values).log_densities
        jacobians = (
            np.reshape(transforms[name].log_abs_det_jacobian(free[name], values[name]), (_DRAWS, -1))
            for name in names
        )
        log_old.append(
            sum(densities[name] for name in names) + sum(jacobian.sum(axis=1) for jacobian in jacobians)
        )
        points.append(np.hstack([np.reshape(free[name], (_DRAWS, -1)) for name in names]))
    mean, scale = _fitted(np.array(points), np.array(log_old))
    priors = {}
    start = 0
    for name in names:
        shape = np.shape(free[name])[1:]
        columns = slice(start, start := start + int(np.prod(shape)))
        law = dist.Normal(
            mean[columns].reshape(shape), widening(n - 1) * scale[columns].reshape(shape)
        ).to_event(len(shape))
        priors[name] = (
            law
            if np.isinf(program.ends[name]).all() and laws[name].support.event_dim == 0
            else dist.TransformedDistribution(law, transforms[name])
        )
    return priors


def _fitted(points: np.ndarray, log_old: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the predictive SD of each element over the searches.

    ``points`` is searches by draws by elements, from posteriors under the priors whose densities are ``log_old``.
    """
    n, weights = len(points), np.full(log_old.shape, 1 / log_old.shape[1])
    # Each search measures only so well, and so n of them leave at least this much doubt about their mean.
    least = points.var(axis=1).mean(axis=0) / n
    for _ in range(_ROUNDS):
        mean = np.tensordot(weights, points, 2) / n
        variance = np.maximum(np.tensordot(weights, (points - mean) ** 2, 2) / (n - 1), least)
        log_weights = -((points - mean) ** 2 / variance).sum(axis=2) / 2 - log_old
        weights = np.exp(log_weights - log_sum(log_weights, axis=1, keepdims=True))
    return mean, np.sqrt(variance * (1 + 1 / n) + least)
