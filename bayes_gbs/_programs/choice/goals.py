"""What an answer is worth: how much it tells of a target, or how far it lowers a variance or an expected loss.

Each goal holds what it needs of some particles, and its ``worth`` is the mean gain over their `Futures`, in JAX.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.scipy.special import xlogy

from bayes_gbs._math.information import Array

#: Where the particles' variance is over this many times the local one, the excess lies in other modes.
_ONE_MODE = 4
#: The weight of the losses' variance beside the loss itself. It ranks designs that cannot yet change the decision.
_TIE_BREAK = 1e-3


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

    def covariances(self) -> tuple[Array, Array]:
        """Those of the features after each answer, tempered and final."""
        across = self.gradients.swapaxes(1, 2)
        return (across * self.tempered[:, None]) @ self.gradients, (
            across * self.final[:, None]
        ) @ self.gradients


class Futures(NamedTuple):
    """The posteriors that may follow one design.

    Attributes
    ----------
    now, later
        The particles' weights now, and answers by particles after each answer.
    divergences
        Of each posterior from the present one.
    chances
        Of each answer.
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
    """About all the latents. ``energy`` is half the squared norm of their normal scores, or else 0.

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
    """About a target with few values. ``features`` is particles by values, 1 where a particle has the value."""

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
    """About a target with many values: the larger of two estimates, each of which errs on the low side.

    The information about its ``cells`` sees any shape in one or two dimensions. The fall in the log determinant of
    the covariance of its normal scores, the ``features``, is exact for a Gaussian in any number.
    """

    features: Array
    cells: ClassInformation
    everything: AllInformation

    def worth(self, futures: Futures) -> Array:
        now = (self.features.T * futures.now) @ self.features
        by_cells, by_moments = (
            self.cells.worth(futures),
            _log_ratio(now, futures.spread_within(self.features)),
        )
        by_moments = jnp.fmin(by_moments, self.everything.worth(futures._replace(remainder=None)))
        if futures.remainder is not None:
            tempered, final = futures.remainder.covariances()
            by_cells += futures.chances @ _log_ratio(tempered, final)
            # The particles' covariance is a mean over the answers, so its counterpart must be one too.
            by_moments += futures.chances @ _log_ratio(jnp.tensordot(futures.chances, tempered, 1), final)
        return jnp.maximum(by_cells, by_moments)


class Variance(NamedTuple):
    """The fall in the sum of the variances of the target's elements, the centred ``features``."""

    features: Array

    def worth(self, futures: Futures) -> Array:
        between = futures.chances @ (futures.later @ self.features) ** 2
        left = within = jnp.maximum(jnp.diag(futures.spread_within(self.features)), 0)
        if futures.remainder is not None:
            tempered, final = (
                futures.chances @ jnp.diagonal(own, axis1=1, axis2=2)
                for own in futures.remainder.covariances()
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


def _log_ratio(wider: Array, narrower: Array) -> Any:
    """The difference of the entropies of two Gaussians. A direction in which neither varies adds nothing."""
    floor = (
        1e-14 * jnp.eye(wider.shape[-1]) * (jnp.trace(wider, axis1=-2, axis2=-1)[..., None, None] + 1e-100)
    )
    return (jnp.linalg.slogdet(wider + floor)[1] - jnp.linalg.slogdet(narrower + floor)[1]) / 2
