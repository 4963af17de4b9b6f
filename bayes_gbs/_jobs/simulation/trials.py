"""What a simulation draws before it starts, and what it records of each trial."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._numerics.belief import Belief
from bayes_gbs._numerics.information import Array, log_sum, namespace
from bayes_gbs._numerics.noise import Noise
from bayes_gbs._problems.problem import Problem


class Record(NamedTuple):
    """Each field is trials by steps. The last two describe the query that led to the step, so step 0 has none.

    Attributes
    ----------
    log_C, error
        The log odds against the truth, and whether something else leads.
    probability
        That of the leader.
    query
        The index of the query; -1 if none was asked.
    ratio
        The exact expectation of C after the answer over C before it, given the query.
    """

    log_C: Array
    error: Array
    probability: Array
    query: Array
    ratio: Array


@dataclass(frozen=True)
class Chunk:
    """Trials ``start`` to ``stop``. Each has its own stretch of one random stream, whoever runs it and when."""

    problem: Problem
    true_noise: Noise
    #: The chance that each row is the truth.
    truth: np.ndarray
    steps: int
    seed: int
    start: int
    stop: int

    def _uniforms(self, stream: int, per_trial: int) -> np.ndarray:
        bits: Any = np.random.PCG64([self.seed, stream]).advance(self.start * per_trial)
        return np.random.Generator(bits).random((self.stop - self.start, per_trial))

    def truths(self) -> tuple[np.ndarray, np.ndarray]:
        """The true row and the true noise node of each trial."""
        laws = self.truth, np.exp(self.true_noise.log_weight)
        rows, nodes = (
            np.searchsorted(np.cumsum(law) / np.cumsum(law)[-1], uniforms, side="right")
            for law, uniforms in zip(laws, self._uniforms(0, 2).T, strict=True)
        )
        return rows, nodes

    def luck(self) -> np.ndarray:
        """Trials by steps + 1 by three uniform numbers: for the query, the answer and a tie for the lead."""
        return self._uniforms(1, 3 * (self.steps + 1)).reshape(self.stop - self.start, -1, 3)


def standing(belief: Belief, truth: Array, uniform: Array) -> tuple[Array, Array, Array]:
    """``log_C``, ``error`` and ``probability`` for the true target. Tied leaders share the lead by lot."""
    xp = namespace(belief.log_mass)
    own = xp.take_along_axis(belief.log_mass, truth[..., None], axis=-1)[..., 0]
    leads = (own - belief.log_scale >= belief.lead) & (own > -xp.inf)
    return belief.log_odds_against(own), ~leads | (uniform * belief.n_leaders >= 1), belief.leading


def expected_ratio(
    log_weights: Array, is_truth: Array, basis: Array, terms: Array, true_chances: Array
) -> Array:
    """E[C after / C before] = Σ_a P(a) P(a | a rival) / P(a | the truth), summed over the answers a.

    ``terms`` is terms by rows by answers, and ``is_truth`` marks the rows of the true target.
    """
    xp = namespace(log_weights)

    def chances(rows: Array) -> Array:
        own = xp.where(rows[..., None, :], log_weights, -xp.inf)
        weights = basis.T @ xp.exp(own - log_sum(own, axis=(-2, -1), keepdims=True))
        return (weights[..., None] * terms).sum(axis=(-3, -2))

    with np.errstate(invalid="ignore", divide="ignore"):  # NaN where C is already 0 or infinite.
        return xp.where(true_chances > 0, true_chances * chances(~is_truth) / chances(is_truth), 0).sum(
            axis=-1
        )
