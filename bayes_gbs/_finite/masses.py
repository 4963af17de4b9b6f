"""Each query's answer masses under a posterior, for NumPy and JAX alike.

These are named tuples of arrays, so JAX takes them as they are. Weights are noise nodes by rows, after any
leading axes, and every result has one entry for each cell.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

from bayes_gbs._math.gaussian import with_flips
from bayes_gbs._math.information import Array, binary_entropy, namespace, surprise
from bayes_gbs._math.outsiders import Copies
from bayes_gbs._math.weights import Weights


class Split(NamedTuple):
    """How the hypotheses vote: the mass outside the largest camp, and whether that camp says +1."""

    minority: Array
    positive: Array


class Masses(Protocol):
    """What a problem gives to a policy."""

    def split(self, weights: Weights) -> Split:
        """The vote on each cell, in the units of ``weights.capped``."""

    def information(self, weights: Weights) -> tuple[Array, Array]:
        """What each cell's answer tells, in nats, about the target and about the row."""


class Votes(NamedTuple):
    """Hypotheses that each answer +1 or -1.

    ``plus`` is cells by rows, 1 where the answer is +1. It is None for thresholds, where row i answers +1 on
    the cells above i and masses are prefix sums. ``basis`` is `Noise.basis`, and ``rates`` each cell's own flip
    rate, where they have one.
    """

    plus: Array | None
    basis: Array
    rates: Array | None

    def plus_mass(self, weights: Array) -> Array:
        """Σ of ``weights`` over the rows that answer +1."""
        xp = namespace(weights)
        if self.plus is None:
            return xp.concatenate([xp.zeros_like(weights[..., :1]), xp.cumsum(weights, axis=-1)], axis=-1)
        return weights @ self.plus.T

    def split(self, weights: Weights) -> Split:
        plus = self.plus_mass(row_weights(weights))
        minus = weights.total[..., None] - plus
        return Split(namespace(plus).minimum(plus, minus), plus > minus)

    def information(self, weights: Weights) -> tuple[Array, Array]:
        """Given a hypothesis, the chance of an answer depends on the rates only through their means."""
        xp = namespace(weights.capped)
        joint = _normalised(weights)
        if self.rates is not None:
            yes = with_flips(self.plus_mass(joint[..., 0, :]), self.rates)
            information = xp.where(
                weights.total[..., None] > 0, binary_entropy(yes) - binary_entropy(self.rates), 0
            )
            return information, information
        mass, *wrong = (self.basis[:, k] @ joint for k in range(3))
        false_positive, false_negative = (part / xp.where(mass > 0, mass, 1) for part in wrong)
        yes = self._mean(mass * (1 - false_negative), mass * false_positive)
        doubt = self._mean(mass * binary_entropy(false_negative), mass * binary_entropy(false_positive))
        information = binary_entropy(yes) - doubt
        return information, information

    def _mean(self, if_plus: Array, if_minus: Array) -> Array:
        return if_minus.sum(axis=-1, keepdims=True) + self.plus_mass(if_plus - if_minus)


class Outcomes(NamedTuple):
    """Any likelihood, written out. An outcome is one answer to one cell; the last is padding, of no mass.

    Attributes
    ----------
    probability
        Terms by rows by outcomes. At a noise node, the likelihood is ``basis[node] @ probability``.
    basis
        Noise nodes by terms.
    slots
        Cells by answers: the outcomes of each cell, "yes" before "no", padded.
    fits
        Rows by outcomes: 1 where the row allows the answer.
    entropy
        Rows by cells: the entropy of the answer, at the mean noise.
    copies, relatives
        The copies of the rows, which weights have and these arrays do not, and the ``probability`` that they copy.
    members, pooled
        Where a target has rows or noise nodes that differ: each target's (term, row) pairs as flat indices,
        padded with 0, and their ``probability``, padded with zeros.
    """

    probability: Array
    basis: Array
    slots: Array
    fits: Array
    entropy: Array
    copies: Copies
    relatives: Array
    members: Array | None
    pooled: Array | None

    def split(self, weights: Weights) -> Split:
        camps = (self.copies.merged(row_weights(weights)) @ self.fits)[..., self.slots]
        return Split(weights.total[..., None] - camps.max(axis=-1), camps[..., 0] > camps[..., 1])

    def information(self, weights: Weights) -> tuple[Array, Array]:
        terms = self.basis.T @ _normalised(weights)
        # The outsiders are one row and one target: their answers' masses, and the entropy that is left given them.
        outside, left = 0, 0
        if len(self.copies.rates):
            terms, sources = self.copies.parted(terms)
            outside = sources.reshape(*terms.shape[:-2], -1) @ self.relatives.reshape(-1, self.fits.shape[1])
            left = self._entropy(outside) - surprise(sources[..., 0, :].sum(axis=-1, keepdims=True))
        if self.pooled is None:
            answer = self._entropy(terms[..., 0, :] @ self.probability[0] + outside) - left
            about_row = answer - terms[..., 0, :] @ self.entropy
            return about_row, about_row
        by_target = terms.reshape(-1, terms.shape[-2] * terms.shape[-1])[:, self.members].swapaxes(0, 1)
        joint = (by_target @ self.pooled).swapaxes(0, 1).reshape(*terms.shape[:-2], len(self.pooled), -1)
        answer = self._entropy(joint.sum(axis=-2) + outside) - left
        target = surprise(joint[..., self.slots[0]].sum(axis=-1)).sum(axis=-1, keepdims=True)
        about_target = answer + target - surprise(joint).sum(axis=-2)[..., self.slots].sum(axis=-1)
        known_noise = len(self.basis) == 1
        return about_target, answer - terms[..., 0, :] @ self.entropy if known_noise else about_target

    def _entropy(self, mass: Array) -> Array:
        return surprise(mass)[..., self.slots].sum(axis=-1)


def row_weights(weights: Weights) -> Array:
    """The weights with the noise summed out."""
    return weights.capped[..., 0, :] if weights.capped.shape[-2] == 1 else weights.capped.sum(axis=-2)


def _normalised(weights: Weights) -> Array:
    return weights.capped / namespace(weights.total).maximum(weights.total, 1)[..., None, None]
