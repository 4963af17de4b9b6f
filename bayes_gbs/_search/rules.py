"""The built-in policies, each written once over `Scores`, for NumPy and JAX alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from bayes_gbs._numerics.checks import within
from bayes_gbs._numerics.information import Array
from bayes_gbs._numerics.text import listing, quoted
from bayes_gbs._problems.graph import cell_edges
from bayes_gbs._problems.problem import Problem
from bayes_gbs._search.scores import Scores
from bayes_gbs._search.state import State

Choose = Callable[[State, np.random.Generator], Any]


class Policy(ABC):
    """A built-in rule. Like a user's, it can be called as ``policy(state, rng)``."""

    _name: ClassVar[str]
    _uses_edges: ClassVar[bool] = False

    @abstractmethod
    def _tickets(self, scores: Scores, edges: Array) -> Array:
        """How many tickets each cell holds in the draw for the next query."""

    def law(self, state: State) -> np.ndarray:
        """The probability that each query is the next."""
        tickets = self._tickets_now(state)
        law = np.zeros(len(state.problem.queries))
        for cell in np.flatnonzero(tickets).tolist():
            law[state._query_of(cell)] = tickets[cell] / tickets.sum()
        return law

    def __call__(self, state: State, rng: np.random.Generator) -> int:
        tickets = self._tickets_now(state)
        cells = np.flatnonzero(tickets)
        cells = np.repeat(cells, tickets[cells].astype(int))
        return state._query_of(cells[rng.integers(len(cells))])

    def _tickets_now(self, state: State) -> np.ndarray:
        return self._tickets(state._scores, cell_edges(state.problem) if self._uses_edges else None)


@dataclass(frozen=True)
class SGBS(Policy):
    """Ask where the weighted hypotheses disagree most: the largest minority, which is the smallest |W|."""

    _name = "sgbs"

    def _tickets(self, scores: Scores, edges: Array) -> Array:
        return scores.tied(scores.split.minority, scores.largest(scores.split.minority))


@dataclass(frozen=True)
class ModifiedSGBS(Policy):
    """SGBS with neighbor randomization, for which Theorem 4 holds.

    Let b be the smallest |W|. If b > ``tau`` and W changes sign along some edges of the neighbor graph, draw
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

    def _tickets(self, scores: Scores, edges: Array) -> Array:
        xp, (minority, positive) = scores.xp, scores.split
        largest = scores.largest(minority)
        best = scores.tied(minority, largest)
        lopsided = 2 * largest < (1 - self.tau - scores.tie) * scores.belief.total[..., None]
        if (edges is not None and not edges.size) or (xp is np and not (self.strict or lopsided.any())):
            return best
        one, other = (slice(-1), slice(1, None)) if edges is None else edges
        crossing = positive[..., one] != positive[..., other]
        for usable in (scores.open, ~best if self.strict else None):
            if usable is not None:
                crossing &= usable[..., one] & usable[..., other]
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

    def _tickets(self, scores: Scores, edges: Array) -> Array:
        if scores.rules.plain:
            return SGBS()._tickets(scores, edges)
        worth = scores.information if scores.cost is None else scores.information / scores.cost
        return scores.tied(worth, scores.largest(worth))


@dataclass(frozen=True)
class Random(Policy):
    """Ask any cell that may be asked: the baseline that ignores the answers."""

    _name = "random"

    def _tickets(self, scores: Scores, edges: Array) -> Array:
        if scores.open is not None:
            return scores.open
        return scores.xp.ones_like(scores.split.positive)  # JAX needs only the shape, and skips the product.


_NAMED: dict[str, Any] = {rule._name: rule for rule in (ModifiedSGBS, SGBS, Information, Random)}
NAMES = tuple(_NAMED)


def resolve(policy: Any, problem: Problem) -> Choose:
    """The callable that a ``policy`` argument stands for."""
    if policy is None:
        return ModifiedSGBS() if problem._is_signs and problem._noise.symmetric else Information()
    if isinstance(policy, str) and policy in _NAMED:
        return _NAMED[policy]()
    if not callable(policy) or isinstance(policy, type):
        raise ValueError(
            f"policy must be one of {listing(NAMES)} or a callable (state, rng), not {quoted(policy)}"
        )
    return policy


def to_json(policy: Any) -> dict[str, Any] | None:
    """A built-in policy's name and settings; None for a user's own."""
    return {"name": policy._name, **asdict(policy)} if type(policy) in _NAMED.values() else None


def from_json(saved: dict[str, Any] | None, given: Any) -> Any:
    """The policy of a saved search: ``given`` if there is one."""
    if given is not None:
        return given
    if saved is None:
        raise ValueError("its policy was a function, which JSON cannot hold; pass it again as policy=")
    return _NAMED[saved["name"]](**{name: value for name, value in saved.items() if name != "name"})
