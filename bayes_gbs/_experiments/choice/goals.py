"""What an answer is worth: how much it tells of a target, or how far it lowers a variance or an expected loss.

Each goal holds what it needs of some particles, and its ``worth`` is the mean gain over their `Futures`, in JAX.
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.nn import one_hot
from jax.scipy.special import ndtr, xlogy

from bayes_gbs._math.information import Array, surprise

#: Where the particles' variance is over this many times the local one, the excess lies in other modes.
_ONE_MODE = 4
#: The weight of the losses' variance beside the loss itself. It ranks designs that cannot yet change the decision.
_TIE_BREAK = 1e-3
#: An SD of a normal score that is only rounding error.
_NO_SPREAD = 1e-12


class Remainder(NamedTuple):
    """What a sharp answer tells beyond the power to which the particles could take it, by a local Gaussian.

    Attributes
    ----------
    tempered, final
        Answers by axes: the posterior's variances at that power and at 1, as shares of those before the answer.
    gradients
        Answers by axes by the goal's features.
    """

    tempered: Array
    final: Array
    gradients: Array

    def root(self, variances: Array) -> Array:
        """For each answer, axes by features: a square root of the features' covariance, given that of the axes."""
        return jnp.sqrt(variances)[..., None] * self.gradients

    def gains(self) -> Array:
        """For each answer, how far the entropy of the features falls from the tempered posterior to the final one."""
        return _entropy(self.root(self.tempered)) - _entropy(self.root(self.final))

    def pooling_gap(self, chances: Array) -> Array:
        """How far tempering widens the gap between the entropy of the mean covariance and the mean entropy.

        An estimate from the covariance pooled over the answers falls short by that gap, so it is added back.
        """

        def gap(roots: Array) -> Array:
            pooled = (jnp.sqrt(chances)[:, None, None] * roots).reshape(-1, roots.shape[2])
            return _entropy(pooled) - chances @ _entropy(roots)

        return jnp.maximum(gap(self.root(self.tempered)) - gap(self.gradients), 0)


class Futures(NamedTuple):
    """The posteriors that may follow one design.

    Attributes
    ----------
    now, later
        The particles' weights now, and answers by particles after each answer.
    divergences
        The Kullback-Leibler divergence of each posterior from the present one.
    chances
        The probability of each answer.
    sampled
        1 if the particles are a random sample, whose noise looks like a gain and is taken off; 0 if they are all rows.
    remainder
        Where ``later`` is tempered, what is left.
    """

    now: Array
    later: Array
    divergences: Array
    chances: Array
    sampled: Array
    remainder: Remainder | None = None

    def spread_within(self, features: Array) -> Array:
        """The features' covariance after an answer, on average."""
        means = self.later @ features
        scale = self.chances / jnp.maximum(1 - self.sampled * (self.later**2).sum(axis=1), 1e-6)
        return (features.T * (scale @ self.later)) @ features - (means.T * scale) @ means


class AllInformation(NamedTuple):
    """Information about all the latents. ``energy`` is half the squared norm of their normal scores, or else 0.

    Its expected change is 0. Adding that turns a divergence into a fall of the entropy, which varies far less from
    one simulated answer to the next.
    """

    energy: Array

    def worth(self, futures: Futures) -> Array:
        each = futures.divergences - (futures.later - futures.now) @ self.energy
        if (rest := futures.remainder) is not None:
            each += jnp.log(rest.tempered / rest.final).sum(axis=1) / 2
        return futures.chances @ each


class ClassInformation(NamedTuple):
    """Information about a target with few values. ``features`` is particles by values, 1 where a particle has one."""

    features: Array

    def worth(self, futures: Futures) -> Array:
        now, later = futures.now @ self.features, futures.later @ self.features
        divergences = xlogy(later, later / jnp.where(now > 0, now, 1)).sum(axis=1)
        # Miller and Madow's correction, from how much the weights vary among the particles of each value.
        even = (later / jnp.where(now > 0, now, 1)) ** 2 * (futures.now**2 @ self.features)
        variances = futures.later**2 @ self.features - even
        noise = (variances * (1 - later) / jnp.where(later > 0, 2 * later, 1)).sum(axis=1)
        return futures.chances @ (divergences - futures.sampled * noise)


class TargetInformation(NamedTuple):
    """Information about a target with many values: the larger of two estimates, which both err on the low side.

    The information about its ``cells`` sees any shape in one or two dimensions. The fall in the log determinant of
    the covariance of its normal scores, the ``features``, is exact for a Gaussian in any number.
    """

    features: Array
    cells: ClassInformation
    everything: AllInformation

    def worth(self, futures: Futures) -> Array:
        now = (self.features.T * futures.now) @ self.features
        by_cells = self.cells.worth(futures)
        by_moments = (_log_volume(now) - _log_volume(futures.spread_within(self.features))) / 2
        # Features that are far from Gaussian can seem to tell more than all the latents do.
        by_moments = jnp.fmin(by_moments, self.everything.worth(futures._replace(remainder=None)))
        if (rest := futures.remainder) is None:
            return jnp.maximum(by_cells, by_moments)
        gain = futures.chances @ rest.gains()
        by_moments = jnp.fmin(
            by_moments + gain + rest.pooling_gap(futures.chances), self.everything.worth(futures)
        )
        return jnp.maximum(by_cells + gain, by_moments)


class Variance(NamedTuple):
    """The fall in the sum of the variances of the target's elements, the centred ``features``."""

    features: Array

    def worth(self, futures: Futures) -> Array:
        between = futures.chances @ (futures.later @ self.features) ** 2
        left = within = jnp.maximum(jnp.diag(futures.spread_within(self.features)), 0)
        if (rest := futures.remainder) is not None:
            tempered, final = (
                futures.chances @ (rest.root(variances) ** 2).sum(axis=1)
                for variances in (rest.tempered, rest.final)
            )
            local = jnp.minimum(within, _ONE_MODE * tempered)
            left = within - local * (1 - final / jnp.where(tempered > 0, tempered, 1))
        # As a share of the two parts, so that the noise of the larger one cancels.
        share = 1 - left / jnp.where(between + within > 0, between + within, 1)
        return futures.now @ self.features**2 @ share


class Loss(NamedTuple):
    """The fall in the expected loss of the best decision. ``features`` is particles by decisions."""

    features: Array

    def worth(self, futures: Futures) -> Array:
        regrets = self.features - self.features[:, (futures.now @ self.features).argmin(), None]
        now, later = futures.now @ regrets, futures.later @ regrets
        scale = jnp.sqrt((futures.now @ (regrets - now) ** 2).max())
        moved = ((later - now) ** 2).mean(axis=1) / jnp.where(scale > 0, scale, 1)
        return futures.chances @ (_TIE_BREAK * moved - later.min(axis=1))


AnyGoal = AllInformation | ClassInformation | TargetInformation | Variance | Loss


def about_elements(goal: AnyGoal, elements: Array, weights: Array) -> tuple[AnyGoal, Array]:
    """A goal of the same kind and size about other values of its target, given as particles by elements.

    With it comes the doubt about those in the goal's units: their variance, or their entropy up to a constant.
    """
    centred = elements - weights @ elements
    variances = weights @ centred**2
    if isinstance(goal, Variance):
        return Variance(centred), variances.sum()
    if isinstance(goal, ClassInformation):
        n_classes = goal.features.shape[1]
        places = jnp.unique(elements, axis=0, return_inverse=True, size=n_classes)[1]
        classes = one_hot(places.ravel() % n_classes, n_classes)
        return ClassInformation(classes), surprise(weights @ classes).sum()
    assert isinstance(goal, TargetInformation)
    # A little noise keeps an element that is known, or that repeats another, from making the covariance singular.
    sds = jnp.sqrt(variances) + _NO_SPREAD
    scores = (centred / sds)[:, : goal.features.shape[1]]
    scores += 1e-6 * np.random.default_rng(0).standard_normal(scores.shape)
    n_cells = goal.cells.features.shape[1]
    cells = one_hot(jnp.minimum(ndtr(scores[:, 0]) * n_cells, n_cells - 1).astype(int), n_cells)
    entropy = jnp.log(sds).sum() + _log_volume((scores.T * weights) @ scores) / 2
    return goal._replace(features=scores, cells=ClassInformation(cells)), entropy


def _log_volume(covariance: Array) -> Array:
    return jnp.linalg.slogdet(covariance)[1]


def _entropy(root: Array) -> Array:
    """A Gaussian's entropy, up to a constant, from a root of its covariance. Directions without variance add 0."""
    return jnp.log(jnp.maximum(jnp.linalg.svd(root, compute_uv=False) / _NO_SPREAD, 1)).sum(axis=-1)
