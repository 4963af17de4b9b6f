"""The built-in policies, each written once over `Scores`, for NumPy and JAX alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from bayes_gbs._core.belief import Belief
from bayes_gbs._core.choice import GENERAL, Choose, checked_policy, further
from bayes_gbs._finite.batch import most_informative_after
from bayes_gbs._finite.graph import cell_edges
from bayes_gbs._finite.joint import Joint
from bayes_gbs._finite.scores import Scores
from bayes_gbs._finite.state import State, joint_of
from bayes_gbs._math.information import Array
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import listing


class Policy(ABC):
    """A built-in rule. Like a user's, it can be called as ``policy(state, rng)``."""

    _name: ClassVar[str]
    _uses_edges: ClassVar[bool] = False

    @abstractmethod
    def _selection_weights(self, scores: Scores, edges: Array) -> Array:
        """A whole number for each cell, in proportion to which the next query is drawn."""

    def law(self, state: State) -> np.ndarray:
        """The probability that each query is the next."""
        joint = joint_of(state)
        weights, law = self._weights_at(joint), np.zeros(len(state.queries))
        for cell in np.flatnonzero(weights).tolist():
            law[joint.query_of(cell)] = weights[cell] / weights.sum()
        return law

    def __call__(self, state: Belief, rng: np.random.Generator) -> int:
        if not isinstance(state, State):
            return _general(self._name)(state, rng)
        joint = joint_of(state)
        if not joint.scores.live and joint.last_resort is not None:
            return joint.last_resort
        weights = self._weights_at(joint)
        cells = np.flatnonzero(weights)
        cells = np.repeat(cells, weights[cells].astype(int))
        return joint.query_of(cells[rng.integers(len(cells))])

    def _weights_at(self, joint: Joint) -> np.ndarray:
        return self._selection_weights(joint.scores, cell_edges(joint.space) if self._uses_edges else None)


@dataclass(frozen=True)
class SGBS(Policy):
    """Ask where the weighted hypotheses disagree most: the largest minority, which is the smallest ``|W|``."""

    _name = "sgbs"

    def _selection_weights(self, scores: Scores, edges: Array) -> Array:
        return scores.tied(scores.split.minority, scores.largest(scores.split.minority))


@dataclass(frozen=True)
class ModifiedSGBS(Policy):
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
class Information(Policy):
    """Ask what is expected to tell most about the hypothesis, or its group, for its cost."""

    _name = "information"

    def _selection_weights(self, scores: Scores, edges: Array) -> Array:
        if scores.scoring.plain:
            return SGBS()._selection_weights(scores, edges)
        worth = scores.information if scores.cost is None else scores.information / scores.cost
        return scores.tied(worth, scores.largest(worth))


@dataclass(frozen=True)
class Random(Policy):
    """Ask any cell that may be asked: the baseline that ignores the answers."""

    _name = "random"

    def _selection_weights(self, scores: Scores, edges: Array) -> Array:
        if scores.open is not None:
            return scores.open
        return scores.xp.ones_like(scores.split.positive)  # JAX needs only the shape, and skips the product.


_NAMED: dict[str, Any] = {rule._name: rule for rule in (ModifiedSGBS, SGBS, Information, Random)}
NAMES = tuple(_NAMED)


@further.register(SGBS)
@further.register(ModifiedSGBS)
@further.register(Information)
def _further(
    policy: Policy, belief: Belief, pending: Sequence[int], size: int, rng: np.random.Generator
) -> list[int]:
    if not isinstance(belief, State):
        return further.dispatch(object)(policy, belief, pending, size, rng)
    return most_informative_after(belief, pending, size, rng, repeats=belief.repeatable)


def resolve(policy: Any, belief: Belief) -> Choose:
    """The callable that a ``policy`` argument stands for."""
    if not isinstance(belief, State):
        policy = Information._name if policy is None else policy
        return _general(policy) if isinstance(policy, str) and policy in _NAMED else checked_policy(policy)
    if policy is None:
        space = joint_of(belief).space
        return ModifiedSGBS() if space.is_signs and space.noise.symmetric else Information()
    return checked_policy(policy, {name: rule() for name, rule in _NAMED.items()})


def _general(name: str) -> Choose:
    if name not in GENERAL:
        raise ValueError(
            f"the policy {name!r} needs the votes of a Problem; use one of {listing(list(GENERAL))}"
        )
    return GENERAL[name]


def to_json(policy: Any) -> dict[str, Any] | None:
    """A built-in policy's name and settings; None for a user's own."""
    return {"name": policy._name, **asdict(policy)} if type(policy) in _NAMED.values() else None


def from_json(saved: dict[str, Any] | None, given: Any) -> Any:
    """The policy of a saved search: ``given`` if there is one."""
    if given is not None:
        return given
    if saved is None:
        raise ValueError(
            "its policy or its loss was a function, which JSON cannot hold; "
            "pass it again as policy=, or as goal= with its decisions="
        )
    return _NAMED[saved["name"]](**{name: value for name, value in saved.items() if name != "name"})
