"""The policies of a finite class, each written once over `Scores`, for NumPy and JAX alike."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from bayes_gbs._core.belief import Belief
from bayes_gbs._core.choice import BatchFiller, Choose, Policy
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.named import GENERAL, checked_policy, read_policy, written_policy
from bayes_gbs._core.parametric import Parametric
from bayes_gbs._core.shortlist import per_cost
from bayes_gbs._finite.batch import AveragedFutures
from bayes_gbs._finite.graph import cell_edges
from bayes_gbs._finite.scores import Scores
from bayes_gbs._finite.state import State
from bayes_gbs._math.information import Array
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import listing


class CellPolicy(Policy):
    """A rule that draws a cell. Like a user's, it can be called as ``policy(state, rng)``."""

    _name: ClassVar[str]
    _uses_edges: ClassVar[bool] = False

    @abstractmethod
    def _selection_weights(self, scores: Scores, edges: Array) -> Array:
        """A whole number for each cell, in proportion to which the next query is drawn."""

    def law(self, state: State) -> np.ndarray:
        """The probability that each query is the next."""
        weights, law = self._weights_at(state), np.zeros(len(state.queries))
        cells = np.flatnonzero(weights)
        law[state.first_open(cells)] = weights[cells] / weights.sum()
        return law

    def __call__(self, state: Belief, rng: np.random.Generator) -> int:
        if not isinstance(state, State):
            return _general(self._name)(state, rng)
        if not state.scores.live and state._last_resort is not None:
            return state._last_resort
        weights = self._weights_at(state)
        cells = np.flatnonzero(weights)
        cells = np.repeat(cells, weights[cells].astype(int))
        return int(state.first_open(cells[rng.integers(len(cells))]))

    def _batch_filler(self, belief: Belief, rng: np.random.Generator) -> BatchFiller:
        if not isinstance(belief, State) or isinstance(self, Random):
            return super()._batch_filler(belief, rng)
        # A model's equal designs, such as items of one difficulty, each bring their own evidence.
        return AveragedFutures(belief, rng, repeats=belief.repeatable or isinstance(belief, Parametric))

    def _weights_at(self, state: State) -> np.ndarray:
        return self._selection_weights(state.scores, cell_edges(state.problem) if self._uses_edges else None)


@dataclass(frozen=True)
class SGBS(CellPolicy):
    """Ask where the weighted hypotheses disagree most: the largest minority, which is the smallest ``|W|``."""

    _name = "sgbs"

    def _selection_weights(self, scores: Scores, edges: Array) -> Array:
        return scores.tied(scores.split.minority, scores.largest(scores.split.minority))


@dataclass(frozen=True)
class ModifiedSGBS(CellPolicy):
    """SGBS with neighbor randomization, for which Theorem 4 holds.

    Let b be the smallest ``|W|``. If b > ``tau`` and W changes sign along some edges of the neighbor graph, draw
    one such edge and ask either end. Otherwise act as SGBS.

    Parameters
    ----------
    tau
        In [0, 0.5]. Every value gives Theorem 4, and 0.5 randomizes least.
    strict
        Use the rule as printed instead, without ``tau``: an edge needs W > b at one end and W < -b at the
        other. It can miss Theorem 4's bound on one step.
    """

    tau: float = 0.5
    strict: bool = False

    _name = "modified_sgbs"
    _uses_edges = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "tau", within("tau", self.tau, 0, 0.5))
        object.__setattr__(self, "strict", bool(self.strict))

    def _selection_weights(self, scores: Scores, edges: Array) -> Array:
        xp, (minority, positive) = scores.xp, scores.split
        largest = scores.largest(minority)
        best = scores.tied(minority, largest)
        lopsided = 2 * largest < (1 - self.tau - scores.tie) * scores.weights.total[..., None]
        if (edges is not None and not edges.size) or (xp is np and not (self.strict or lopsided.any())):
            return best
        # Without a graph the cells are thresholds, each the neighbor of the next.
        one, other = (slice(-1), slice(1, None)) if edges is None else edges
        crossing = positive[..., one] != positive[..., other]
        for usable in (scores.open, ~best if self.strict else None):
            if usable is not None:
                crossing &= usable[..., one] & usable[..., other]
        # Drawing an edge and then either end draws each cell in proportion to the crossing edges that it ends.
        if xp is np:
            ends = np.zeros(len(best), np.int8 if edges is None else int)
            if edges is None:
                ends[one] += crossing
                ends[other] += crossing
            else:
                np.add.at(ends, edges[:, crossing], 1)
        else:
            ends = xp.zeros(best.shape, xp.int32).at[..., one].add(crossing).at[..., other].add(crossing)
        return xp.where((self.strict | lopsided) & crossing.any(axis=-1, keepdims=True), ends, best)


@dataclass(frozen=True)
class Information(CellPolicy):
    """Ask what is expected to tell most about the hypothesis, or its group, for its cost."""

    _name = "information"

    def _selection_weights(self, scores: Scores, edges: Array) -> Array:
        if scores.scoring.plain:
            return SGBS()._selection_weights(scores, edges)
        worth = per_cost(scores.information, scores.cost)
        return scores.tied(worth, scores.largest(worth))


@dataclass(frozen=True)
class Random(CellPolicy):
    """Ask any cell that may be asked: the baseline that ignores the answers."""

    _name = "random"

    def _selection_weights(self, scores: Scores, edges: Array) -> Array:
        if scores.open is not None:
            return scores.open
        return scores.xp.ones_like(scores.split.positive)  # JAX needs only the shape, and skips the product.


_NAMED: dict[str, Any] = {rule._name: rule for rule in (ModifiedSGBS, SGBS, Information, Random)}
NAMES = (*_NAMED, "lookahead")


def resolve(policy: Any, belief: Belief) -> Choose:
    """The callable that a ``policy`` argument stands for."""
    if not isinstance(belief, State):
        policy = Information._name if policy is None else policy
        return _general(policy) if isinstance(policy, str) and policy in _NAMED else checked_policy(policy)
    if policy is None:
        problem = belief.problem
        return (
            ModifiedSGBS() if problem.likelihood.is_signs and problem.noise_rates.symmetric else Information()
        )
    return checked_policy(policy, GENERAL | {name: rule() for name, rule in _NAMED.items()})


def _general(name: str) -> Choose:
    if name not in GENERAL:
        raise ValueError(
            f"the policy {name!r} needs the votes of a Problem; use one of {listing(list(GENERAL))}"
        )
    return GENERAL[name]


def to_json(policy: Any) -> dict[str, Any] | None:
    """A built-in policy's name and settings; None for a user's own."""
    if type(policy) in _NAMED.values():
        return {"name": policy._name, **asdict(policy)}
    written = "variance" if policy == Criterion("variance") else written_policy(policy)
    return {"name": written} if isinstance(written, str) else written


def from_json(saved: dict[str, Any]) -> str | Choose:
    """The ``policy`` argument that `to_json` stands for."""
    if saved["name"] == "lookahead":
        return read_policy(saved)
    name, settings = saved["name"], {key: value for key, value in saved.items() if key != "name"}
    return Criterion("variance") if name == "variance" else _NAMED[name](**settings) if settings else name
