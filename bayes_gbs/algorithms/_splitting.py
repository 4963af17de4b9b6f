"""Generalized binary search, and three ways of making each of its decisions safe by repeating the query."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayes_gbs import bounds
from bayes_gbs._core.belief import Summary
from bayes_gbs._core.choice import Policy
from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._finite.signs import Thresholds, parse_sign
from bayes_gbs._support.checks import whole, within
from bayes_gbs.algorithms._signs import BareSigns, SignLoop, WithPosterior
from bayes_gbs.algorithms._tree import decision_tree


@dataclass(frozen=True, eq=False)
class VersionSpace(WithPosterior):
    """``viable`` marks one row of each class that fits the decisions; ``votes`` holds undecided (yes, no)."""

    #: Whether so many yes and no to one query are enough to believe their majority.
    decides: Callable[[VersionSpace, int, int], bool]
    max_repeats: float
    viable: np.ndarray
    votes: dict[int, tuple[int, int]] = field(default_factory=dict)
    closed: frozenset[int] = frozenset()
    n_decisions: int = 0
    n_outvoted: int = 0
    undecided: bool = False

    def update(self, query: int, answer: Any) -> VersionSpace:
        votes = dict(self.votes)
        yes, no = votes.pop(query, (0, 0))
        yes, no = (yes + 1, no) if parse_sign(answer) > 0 else (yes, no + 1)
        later = replace(self, state=self.state.update(query, answer), votes=votes, undecided=False)
        if not self.decides(self, yes, no):
            return replace(later, votes=votes | {query: (yes, no)}, undecided=yes + no >= self.max_repeats)
        return replace(
            later,
            viable=self.viable & (self.bare.column(query) == (yes > no)),
            n_decisions=self.n_decisions + 1,
            n_outvoted=self.n_outvoted + min(yes, no),
        )

    def after(self, query: int, answer: Any) -> VersionSpace:
        """A query that can no longer be answered loses its votes."""
        if answer is not None:
            return self.update(query, answer)
        votes = {other: counts for other, counts in self.votes.items() if other != query}
        return replace(self, votes=votes, closed=self.closed | {query})

    @cached_property
    def minority(self) -> np.ndarray:
        """For each open query, the size of the smaller part into which it splits the viable rows."""
        plus = self.bare.n_plus(self.viable)
        return np.minimum(plus, self.viable.sum() - plus) * self.open

    @property
    def exhausted(self) -> bool:
        return self.undecided or not self.minority.any()

    def summary(self, rng: np.random.Generator) -> Summary:
        rows = np.flatnonzero(self.viable)
        if not rows.size:
            return Summary((), None, 1.0)
        return Summary(self.bare.tied_with(rows[self.state.problem.prior[rows].argmax()]), None)

    def reason_to_stop(self, summary: Summary, confidence: float | None) -> str | None:
        if not summary.best:
            return "no_fit"
        if self.viable.sum() == 1:
            return "confident"
        return "undecided" if self.undecided else super().reason_to_stop(summary, None)


class _MostEven(Policy):
    def __call__(self, belief: VersionSpace, rng: np.random.Generator) -> int:
        return int(belief.minority.argmax())


class _Splitting(SignLoop[VersionSpace]):
    """Ask the query that splits the viable hypotheses most evenly, the first on a tie, until it is decided."""

    def __init__(
        self, problem: Problem, budget: int | None, decides: Callable[..., bool], **options: Any
    ) -> None:
        self._options = options
        bare = BareSigns(problem, type(self).__name__)
        target = bare.problem.layout.target
        viable = np.full(len(problem.hypotheses), target is None)
        if target is not None:
            viable[np.unique(target, return_index=True)[1]] = True
        most = options.get("max_repeats", math.inf)
        belief = VersionSpace(problem.initial_belief(), bare, partial(decides, options), most, viable)
        super().__init__(belief, policy=_MostEven(), confidence=None, budget=budget, seed=0)

    def _job_settings(self) -> dict[str, Any]:
        return super()._job_settings() | {"options": dict(self._options)}


class GBS(_Splitting):
    """Generalized binary search (Figure 1): believe every answer. It follows `decision_tree`.

    Examples
    --------
    >>> from bayes_gbs import families
    >>> result = GBS(families.thresholds(8)).run(lambda query: query > 5)
    >>> result.best, result.n_queries
    ((5,), 3)
    """

    kind = "gbs"

    def __init__(self, problem: Problem, *, budget: int | None = None) -> None:
        super().__init__(problem, budget, self._decides)

    @staticmethod
    def _decides(options: dict[str, Any], belief: VersionSpace, yes: int, no: int) -> bool:
        return True


class NGBS(_Splitting):
    """Noise-tolerant GBS (Figure 3): ask each query an odd number of times and believe the majority.

    Parameters
    ----------
    repeats
        R. By default the smallest odd one for which Theorem 2's exact binomial tail is at most ``delta``.
    delta
        The chance of failure to allow.
    true_noise
        The most that an answer errs; by default the problem's ``noise``, or the largest of its rates.
    """

    kind = "ngbs"

    def __init__(
        self,
        problem: Problem,
        *,
        repeats: int | None = None,
        delta: float = 0.05,
        true_noise: float | None = None,
        budget: int | None = None,
    ) -> None:
        if repeats is None:
            flips = finite(problem).noise_rates.flips
            alpha = float(flips.max()) if true_noise is None and flips is not None else true_noise
            if alpha is None:
                raise ValueError(
                    "the noise is not one known number; give repeats or true_noise, or use AdaptiveRepetition"
                )
            repeats = bounds.ngbs_repeats(_depth(problem), alpha, delta)
        self.repeats = whole("repeats", repeats, least=1)
        if self.repeats % 2 == 0:
            raise ValueError(f"repeats must be odd, so that there is a majority, not {repeats}")
        super().__init__(problem, budget, self._decides, repeats=self.repeats)

    @staticmethod
    def _decides(options: dict[str, Any], belief: VersionSpace, yes: int, no: int) -> bool:
        return yes + no >= options["repeats"]


class AdaptiveRepetition(_Splitting):
    """GBS for an unknown noise level: repeat each query until its answers cannot be a fair coin's.

    The j-th decision is made at the level δ/(j(j+1)), so the search is wrong with probability at most δ/2 for
    any noise below 1/2. A query still open after ``max_repeats`` answers ends the search ``"undecided"``.
    """

    kind = "adaptive_repetition"

    def __init__(
        self, problem: Problem, *, delta: float = 0.05, max_repeats: int = 1000, budget: int | None = None
    ) -> None:
        delta, max_repeats = within("delta", delta, 0, 1, "()"), whole("max_repeats", max_repeats, least=1)
        super().__init__(problem, budget, self._decides, delta=delta, max_repeats=max_repeats)

    @staticmethod
    def _decides(options: dict[str, Any], belief: VersionSpace, yes: int, no: int) -> bool:
        j = belief.n_decisions + 1
        return bounds.adaptive_decided(yes, no, options["delta"] / (j * (j + 1)))


class LieTolerant(_Splitting):
    """GBS against at most ``lies`` wrong answers, wherever they fall. It is always right.

    An answer is believed once it has been given more often than lies remain. That takes at most
    `bounds.lies_queries` queries.
    """

    kind = "lies"

    def __init__(self, problem: Problem, *, lies: int, budget: int | None = None) -> None:
        super().__init__(problem, budget, self._decides, lies=whole("lies", lies))

    @staticmethod
    def _decides(options: dict[str, Any], belief: VersionSpace, yes: int, no: int) -> bool:
        return yes != no and max(yes, no) > options["lies"] - belief.n_outvoted


def _depth(problem: Problem) -> int:
    """n₀, the most decisions that GBS makes."""
    if isinstance(finite(problem).likelihood, Thresholds):
        return math.ceil(math.log2(len(problem.hypotheses)))
    return decision_tree(BareSigns(problem, "NGBS").problem).graph["worst_depth"]
