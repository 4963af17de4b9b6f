"""What a policy sees: the scores of every cell under one posterior, or under a batch of them in JAX."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_gbs._finite.masses import Masses, Split, Votes
from bayes_gbs._math.information import TIE, Array, namespace
from bayes_gbs._math.weights import Targets, Weights, weigh

if TYPE_CHECKING:
    from bayes_gbs._finite.problem import Problem

#: An outsider that resembles the leader could be whittled at by every question there is. So a question that is asked
#: only once must also tell this many nats for each unit of the doubt that is the outsiders'.
OUTSIDER_FLOOR = 0.01


class Scoring(NamedTuple):
    """Settings of the scoring that follow from the kind of problem.

    Attributes
    ----------
    plain
        Signs with one known flip rate. The most informative cell is then the one with the largest minority.
    cap
        The most that the leader's odds count for. A minority needs only that the leader keeps its majority.
    floor
        A cell is worth asking if its score exceeds this share of the mass that is not the leader's.
    repeatable
        Whether a query stays open once it has been asked.
    first_outsider
        The row from which `OUTSIDER_FLOOR` applies; None if it does not.
    """

    plain: bool
    cap: float
    floor: float
    repeatable: bool
    first_outsider: int | None

    @classmethod
    def of(cls, problem: Problem) -> Scoring:
        likelihood = problem.likelihood
        plain, repeatable = (
            likelihood.is_signs and problem.noise_rates.flip is not None,
            likelihood.repeatable,
        )
        first_outsider = problem.layout.n_inside if len(likelihood.copies.rates) and not repeatable else None
        return cls(plain, 16.0 if plain else 1000.0, 1e-9 if repeatable else 1e-4, repeatable, first_outsider)


class Scores:
    """Each score is computed when first used.

    Parameters
    ----------
    open
        The cells that may be asked; None if all may.
    cost
        The cost of each cell; None if all are alike.
    """

    def __init__(
        self,
        log_weights: Array,
        targets: Targets | None,
        masses: Masses,
        scoring: Scoring,
        open: Array,
        cost: Array,
    ) -> None:
        self.weights: Weights = weigh(log_weights, targets, scoring.cap)
        self.masses, self.scoring, self.open, self.cost = masses, scoring, open, cost
        self.tie = TIE if log_weights.dtype == np.float64 else 1e-5

    @property
    def xp(self) -> Any:
        return namespace(self.weights.total)

    @cached_property
    def split(self) -> Split:
        return self.masses.split(self.weights)

    @cached_property
    def information(self) -> Array:
        """About the target. If no cell tells of that alone, as with exclusive or, then about the row."""
        about_target, about_row = self.masses.information(self.weights)
        if about_row is about_target:
            return about_target
        return self.xp.where(
            self._informative(about_target).any(axis=-1, keepdims=True), about_target, about_row
        )

    @cached_property
    def candidates(self) -> Array:
        """The cells among which a rule looks for its best; None for all."""
        return self.open if isinstance(self.masses, Votes) else self._informative(self.information)

    @cached_property
    def live(self) -> Array:
        """Whether any open cell can separate what is left."""
        contested = self.weights.rest > 0
        if self.xp is np and not contested.any():  # Which spares scoring a search that is over.
            return contested
        if not isinstance(self.masses, Votes):
            return contested & self.candidates.any(axis=-1)
        if self.open is None:
            return contested
        return contested & (
            self.largest(self.split.minority)[..., 0] > self.scoring.floor * self.weights.rest
        )

    def largest(self, scores: Array) -> Array:
        """The best score among the candidates."""
        scores = scores if self.candidates is None else self.xp.where(self.candidates, scores, -1)
        return scores.max(axis=-1, keepdims=True)

    def tied(self, scores: Array, largest: Array) -> Array:
        """The candidates whose score ties with ``largest``."""
        tied = scores >= largest - self.tie * self.xp.abs(largest)
        return tied if self.candidates is None else tied & self.candidates

    def _informative(self, information: Array) -> Array:
        xp, rest = self.xp, self.weights.rest
        least = self.scoring.floor * rest
        if self.scoring.first_outsider is not None:
            outside = self.weights.capped[..., self.scoring.first_outsider :].sum(axis=(-2, -1))
            least = xp.maximum(least, OUTSIDER_FLOOR * xp.minimum(outside, rest))
        informative = information > (least / xp.maximum(self.weights.total, 1))[..., None]
        informative = informative if self.cost is None else informative & (self.cost < np.inf)
        return informative if self.open is None else informative & self.open
