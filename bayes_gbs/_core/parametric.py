"""Beliefs about the named sites of a model: what they add, and the stop on precision."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_gbs._core.belief import Belief, Summary, Told
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.result import Result
from bayes_gbs._core.sample import Estimate, Sample
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._core.stopping import StoppingRule, usual_rule, when_settled
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import quoted

if TYPE_CHECKING:
    from xarray import DataTree

    from bayes_gbs._core.horizon import Horizon
    from bayes_gbs._core.planning import Planner


class LostMode(NamedTuple):
    """A ``note`` that the draws miss part of the posterior. It ``is_final`` if no further answer can mend that."""

    note: str
    is_final: bool


class Parametric(Belief):
    """A belief whose queries are the designs of a model, listed or not, and whose unknowns have names."""

    #: The most that it can claim for any conclusion.
    most_confidence: float = 1.0
    #: Whether each query changes what later ones measure, so that their order matters, even without an answer.
    is_ordered: bool = False

    @property
    @abstractmethod
    def sample(self) -> Sample:
        """The posterior of every site."""

    @property
    @abstractmethod
    def targets(self) -> tuple[str, ...]:
        """The sites that the search is after."""

    @property
    @abstractmethod
    def collapse(self) -> str | None:
        """Why its draws no longer stand for the posterior, if they do not."""

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]:
        """Every reason to distrust the estimates."""

    @property
    @abstractmethod
    def may_misfit(self) -> bool:
        """Whether its few answers lean towards a `misfit`, so that a few more should settle it."""

    def lost_mode(self, precision: Mapping[str, float]) -> LostMode | None:
        """Whether part of the posterior is missing that would spoil a precision. It may take as long as the search."""
        return None

    def vet(self, query: Any, answer: Any) -> None:
        """A ValueError for a new answer that `parse` lets pass, since a saved history may hold it."""

    @abstractmethod
    def draws(self, answers: Sequence[Told], count: int, rng: np.random.Generator) -> DataTree:
        """Equally weighted draws as ArviZ data, with the ``answers`` that led here."""

    def estimates(self, prob: float) -> list[Estimate]:
        return self.sample.estimates(prob)

    @cached_property
    def _sites(self) -> tuple[Mapping[str, np.ndarray], np.ndarray]:
        return self.sample.values, self.sample.weights

    @abstractmethod
    def shortlist_for(self, criterion: Criterion, rng: np.random.Generator) -> Shortlist:
        """The open queries that are worth most to a criterion."""

    def has_rollouts(self, criterion: Criterion) -> bool:
        """Whether it is quick enough, and has a stop sharp enough, to look ahead by rollouts rather than by a plan."""
        return False

    @abstractmethod
    def planner(
        self, horizon: Horizon, greedy: Shortlist, rng: np.random.Generator, steps: int | None
    ) -> Planner:
        """What values plans of some ``steps``, or of as many as suit it. ``greedy`` has the best single queries."""

    @abstractmethod
    def joint_worths(self, queries: Sequence[Any], criterion: Criterion) -> np.ndarray:
        """Independent estimates of what the answers to a sequence of queries are worth together."""

    @abstractmethod
    def given(self, parts: Any) -> Belief:
        """The same posterior, for a choice among only the designs that have some parts."""

    @abstractmethod
    def losses(self, criterion: Criterion) -> np.ndarray:
        """Each decision's loss, as the rows of the `sample` by decisions."""

    @abstractmethod
    def written(self, query: Any, answer: Any) -> dict[str, Any]:
        """One entry of a saved history."""

    @abstractmethod
    def fingerprint(self) -> dict[str, Any]:
        """What notices that a saved experiment is resumed under another model."""

    @abstractmethod
    def witnesses(self, queries: Sequence[Any]) -> list[Any]:
        """Some of these designs, each with a checksum of the model there, as JSON values."""

    @abstractmethod
    def edits_since(self, fingerprint: dict[str, Any], witnesses: list[Any] | None) -> list[str]:
        """Phrases for how its designs differ from those of a saved search; a ValueError if its model does."""

    @abstractmethod
    def namesake(self, design: Any) -> Any:
        """The one listed design that agrees with a saved one in the parts that both have; or else that as it is."""

    @property
    @abstractmethod
    def is_continuous(self) -> bool:
        """Whether a target is, so that estimates say more than a leader does."""


@dataclass(frozen=True)
class ModelRule:
    """A stopping ``rule``, which also stops once each site in ``precision`` has a small enough SD.

    Without ``check_fit`` it goes on, and may stop, although the answers contradict the model.
    """

    precision: dict[str, float]
    check_fit: bool = True
    rule: StoppingRule = usual_rule

    @classmethod
    def around(
        cls, rule: StoppingRule, precision: Any, belief: Belief, check_fit: bool = True
    ) -> StoppingRule:
        """``rule`` with the arguments as a user writes them; itself where they add nothing."""
        if not isinstance(check_fit, bool | np.bool_):
            raise ValueError(f"check_fit must be True or False, not {quoted(check_fit)}")
        if precision is None and (not isinstance(belief, Parametric) or (check_fit and rule is usual_rule)):
            return rule
        return cls({} if precision is None else widths("precision", precision, belief), bool(check_fit), rule)

    def __call__(self, belief: Any, summary: Summary, confidence: float | None) -> str | None:
        usual = (when_settled if self.rule is usual_rule else self.rule)(belief, summary, confidence)
        if usual == "misfit" and not self.check_fit:  # The user's rule fell back on the job's own.
            usual = when_settled(belief, summary, confidence)
        if usual not in (None, "confident", "exhausted", "no_fit"):
            return usual  # A user's own reason, such as one of safety, comes before all else.
        if self.check_fit and summary.best and belief.misfit:
            return "misfit"
        if usual == "no_fit" or not self._is_met(belief):
            return usual
        if (loss := self.lost_mode(belief)) is None:
            return "confident"
        return "exhausted" if loss.is_final else usual

    def lost_mode(self, belief: Parametric) -> LostMode | None:
        """Why a precision that seems to be met is not."""
        return belief.lost_mode(self.precision) if self._is_met(belief) else None

    def _is_met(self, belief: Parametric) -> bool:
        if self.check_fit and belief.may_misfit:
            return False
        if not self.precision or not (sample := belief.sample).weights.any():
            return False
        wanted = ((column, sd) for name, sd in self.precision.items() for column in sample.select([name]))
        # Draws that have collapsed have a small SD, which means nothing.
        return all(sample.spread(column) <= sd for column, sd in wanted) and not belief.collapse


def widths(argument: str, given: Any, belief: Belief) -> dict[str, float]:
    """An argument that maps some sites or elements to positive numbers, checked."""
    if not isinstance(given, Mapping) or not given:
        raise ValueError(
            f"{argument} must map each site to a number, as in {{'slope': 0.1}}, not {quoted(given)}"
        )
    parametric(argument, belief).sample.select(list(given))
    return {
        name: within(f"the {argument} of {quoted(name)}", width, 0, np.inf, "()")
        for name, width in given.items()
    }


def is_never_sure(stop: StoppingRule, belief: Belief) -> bool:
    """Whether a rule has no conclusion to stop on, as the usual one has none for a continuous target on particles."""
    by_confidence = (stop.rule if isinstance(stop, ModelRule) and not stop.precision else stop) is usual_rule
    return (
        by_confidence
        and isinstance(belief, Parametric)
        and belief.is_continuous
        and not len(belief.hypotheses)
    )


def parametric(purpose: str, belief: Belief) -> Parametric:
    """The belief, or an error that says what needed named sites."""
    if not isinstance(belief, Parametric):
        raise ValueError(f"{purpose} needs the named sites of a model; build the problem with from_numpyro")
    return belief


def described(result: Result, belief: Parametric, stop: StoppingRule) -> Result:
    """A result with the names of the targets, their estimates, and the doubts about those."""
    wanted = belief.is_continuous and result.reason != "no_fit"
    estimates = tuple(belief.sample.estimates(names=belief.targets)) if wanted else ()
    lost = stop.lost_mode(belief) if isinstance(stop, ModelRule) else None
    notes = (*belief.notes, *([lost.note] if lost else []))
    return replace(result, targets=belief.targets, estimates=estimates, notes=notes)
