"""From log weights to the weights that policies score, exactly, however far ahead the leader is.

Plain posterior weights round to (1, 0, 0, ...) once the leader is sure, and then every query looks useless.
So the leader is left out, the others are scaled by the runner-up, and the leader is put back with its odds
capped. A cap changes no ranking by minority mass, since a leader with a majority is in no minority.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import Array, log, log_sum, log_sum_by_segment, namespace


class Targets(NamedTuple):
    """What the search must tell apart: ``of_row[r]`` is one of ``labels``, which is 0, 1, 2, ..."""

    of_row: Array
    labels: Array


class Weights(NamedTuple):
    """A posterior, in arrays that share any leading axes.

    Attributes
    ----------
    log_mass
        The unnormalised log mass of each target.
    log_scale
        The log mass of the runner-up, which is the unit of ``rest`` and ``capped``.
    lead
        How many nats the leader is ahead of that.
    n_leaders
        How many targets share the lead.
    rest
        The mass of every target but one leader; 0 if no other is possible.
    capped
        Noise nodes by rows, with the leader's odds capped.
    total
        The sum of ``capped``.
    """

    log_mass: Array
    log_scale: Array
    lead: Array
    n_leaders: Array
    rest: Array
    capped: Array
    total: Array

    @property
    def log_total(self) -> Array:
        """The logarithm of the normalising constant."""
        return self.log_scale + namespace(self.rest).logaddexp(self.lead, log(self.rest))

    @property
    def leading(self) -> Array:
        """The leader's probability; 0 if nothing is possible."""
        xp = namespace(self.rest)
        return xp.where(self.total > 0, 1 / (1 + self.rest * xp.exp(-xp.maximum(self.lead, 0))), 0)

    def log_odds_against(self, log_mass: Array) -> Array:
        """log C of the target with this log mass: +inf if it is impossible, -inf if it is certain."""
        xp = namespace(self.rest)
        possible = log_mass > -xp.inf
        relative = xp.where(possible, log_mass, self.log_scale) - self.log_scale
        behind = log(xp.maximum(self.rest - xp.exp(xp.minimum(relative, 0)), 0))
        others = xp.where(relative >= self.lead, log(self.rest), xp.logaddexp(self.lead, behind))
        return xp.where(possible, others - relative, xp.inf)

    def standing(self, truth: Array, uniform: Array) -> tuple[Array, Array, Array]:
        """log C of the true target, whether another leads, and `leading`. Tied leaders share the lead by lot."""
        xp = namespace(self.log_mass)
        log_truth = xp.take_along_axis(self.log_mass, truth[..., None], axis=-1)[..., 0]
        leads = (log_truth - self.log_scale >= self.lead) & (log_truth > -xp.inf)
        return self.log_odds_against(log_truth), ~leads | (uniform * self.n_leaders >= 1), self.leading


def weigh(log_weights: Array, targets: Targets | None, cap: float) -> Weights:
    """The weights of ``log_weights``, noise nodes by rows. Without ``targets`` each row is its own."""
    xp = namespace(log_weights)
    one_node = log_weights.shape[-2] == 1
    log_mass = log_weights[..., 0, :] if one_node else log_sum(log_weights, axis=-2)
    if targets is not None:
        log_mass = log_sum_by_segment(log_mass, targets.of_row, len(targets.labels))
    top = xp.max(log_mass, axis=-1, keepdims=True)
    on_top = log_mass == top
    n_leaders = xp.sum(on_top, axis=-1, keepdims=True, dtype=np.int32 if xp is np else log_mass.dtype)
    second = xp.max(log_mass, axis=-1, keepdims=True, where=~on_top, initial=-xp.inf)
    possible = top > -xp.inf
    log_scale = xp.where((n_leaders > 1) | (second == -xp.inf), xp.where(possible, top, 0), second)
    lead = top - log_scale
    mass = _exp_up_to(log_mass - log_scale, 0)
    rest = xp.where(possible, xp.sum(mass, axis=-1, keepdims=True) - 1, 0)
    log_capped = xp.minimum(lead, log(cap * xp.maximum(rest, 1)))
    leader = xp.exp(log_capped)
    if xp is np:  # NumPy is quickest changing the leaders in place, and XLA fusing it all afresh.
        np.copyto(mass, leader, where=on_top)
    else:
        mass = _exp_up_to(log_mass - log_scale, log_capped)
    if one_node and targets is None:
        capped = mass[..., None, :]
    else:
        finite = xp.where(log_mass > -xp.inf, log_mass, 0)
        if targets is not None:
            finite, mass = finite[..., targets.of_row], mass[..., targets.of_row]
        capped = xp.exp(log_weights - finite[..., None, :]) * mass[..., None, :]
    total = (rest + leader)[..., 0]
    return Weights(log_mass, log_scale[..., 0], lead[..., 0], n_leaders[..., 0], rest[..., 0], capped, total)


def expected_ratio(
    log_weights: Array, is_truth: Array, answer_masses: Callable[[Array], Array], true_chances: Array
) -> Array:
    """E[C after / C before] = Σ_a P(a) P(a | a rival) / P(a | the truth), summed over the answers a.

    ``is_truth`` marks the rows of the true target. ``answer_masses`` takes weights, noise nodes by rows.
    """
    xp = namespace(log_weights)

    def chances(rows: Array) -> Array:
        chosen = xp.where(rows[..., None, :], log_weights, -xp.inf)
        return answer_masses(xp.exp(chosen - log_sum(chosen, axis=(-2, -1), keepdims=True)))

    with np.errstate(invalid="ignore", divide="ignore"):  # NaN where C is already 0 or infinite.
        return xp.where(true_chances > 0, true_chances * chances(~is_truth) / chances(is_truth), 0).sum(
            axis=-1
        )


def _exp_up_to(exponent: Array, most: Array) -> Array:
    """exp(min(exponent, most)), in the memory of ``exponent`` if NumPy owns it."""
    xp = namespace(exponent)
    if xp is np:
        return np.exp(np.minimum(exponent, most, out=exponent), out=exponent)
    return xp.exp(xp.minimum(exponent, most))
