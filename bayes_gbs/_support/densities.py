"""A NumPyro distribution as the weights of a list of values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs._support.text import listing

if TYPE_CHECKING:
    from jax.typing import ArrayLike
    from numpyro.distributions import Distribution


def masses_at(name: str, law: Distribution, labels: Sequence[Any]) -> np.ndarray:
    """The labels' masses, up to a constant. They count by place if they are no numbers, or under a Categorical."""
    try:
        values = np.arange(labels.start, labels.stop) if isinstance(labels, range) else np.array(labels)
    except ValueError:  # Tuples of several lengths.
        values = np.array(None)
    one_each = np.shape(getattr(law, "probs", ())) == (len(labels),) and law.shape() == ()
    by_place = one_each or values.dtype.kind not in "biuf"
    if by_place and not law.support.is_discrete:
        raise ValueError(
            f"{name} is continuous, but {listing(labels, 3)} are no numbers; give weights or a Categorical"
        )
    values = np.arange(len(labels)) if by_place else values
    if values.shape[1:] != law.shape():
        raise ValueError(
            f"{name} draws values of shape {law.shape()}, not like {listing(labels, 3)}; give one that does"
        )
    if by_place and getattr(law.support, "upper_bound", 0) >= len(labels):
        raise ValueError(
            f"{name} has more values than the {len(labels):,} that it should weigh; give it one for each"
        )
    with jax.enable_x64(True):
        log_mass = np.array(jax.jit(jax.vmap(lambda value: log_density(law, value)))(values))
    if not law.support.is_discrete and values.ndim == 1:
        log_mass += np.log(spacing(values))
    return np.exp(log_mass - (log_mass.max() if np.isfinite(log_mass.max()) else 0))


def log_density(law: Distribution, value: ArrayLike) -> jax.Array:
    """The log density of a whole value; -inf outside the support, even where NumPyro does not validate."""
    return jnp.where(jnp.all(law.support(value)), jnp.sum(law.log_prob(value)), -jnp.inf)


def spacing(grid: np.ndarray) -> np.ndarray:
    """The weight that each point of a grid gives a density, in the grid's own order."""
    order = np.argsort(grid)
    return np.gradient(grid[order].astype(float))[np.argsort(order)] if len(grid) > 1 else np.ones(1)
