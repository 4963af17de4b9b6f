"""Beliefs about the named sites of a model: what they add, and the stop on precision."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.belief import Belief, Summary, Told
from bayes_gbs._core.result import Reason, Result
from bayes_gbs._core.sample import Sample
from bayes_gbs._core.stopping import when_sure
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import quoted

if TYPE_CHECKING:
    from xarray import DataTree


class Parametric(Belief):
    """A belief whose queries are the designs of a model, listed or not, and whose unknowns have names."""

    #: The most that it can claim for any conclusion.
    most_confidence: float = 1.0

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

    @abstractmethod
    def draws(self, answers: Sequence[Told], count: int, rng: np.random.Generator) -> DataTree:
        """Equally weighted draws as ArviZ data, with the ``answers`` that led here."""

    @abstractmethod
    def written(self, query: Any, answer: Any) -> dict[str, Any]:
        """One entry of a saved history."""

    @abstractmethod
    def fingerprint(self) -> dict[str, Any]:
        """What notices that a saved experiment is resumed under another model."""

    @property
    @abstractmethod
    def is_continuous(self) -> bool:
        """Whether a target is, so that estimates say more than a leader does."""


@dataclass(frozen=True)
class WhenPrecise:
    """The usual stopping rule, which also stops once each of some sites has a small enough SD."""

    precision: dict[str, float]

    @classmethod
    def of(cls, precision: Any, belief: Belief) -> WhenPrecise:
        """From the argument as a user writes it."""
        if not isinstance(precision, Mapping) or not precision:
            raise ValueError(
                f"precision must map each site to an SD, as in {{'slope': 0.1}}, not {quoted(precision)}"
            )
        parametric("precision", belief).sample.select(list(precision))
        return cls(
            {
                name: within(f"the precision of {quoted(name)}", sd, 0, np.inf, "()")
                for name, sd in precision.items()
            }
        )

    def __call__(self, belief: Any, summary: Summary, confidence: float | None) -> Reason | None:
        sample = belief.sample
        wanted = ((column, sd) for name, sd in self.precision.items() for column in sample.select([name]))
        # Draws that have collapsed have a small SD, which means nothing.
        if summary.best and all(sample.spread(column) <= sd for column, sd in wanted) and not belief.collapse:
            return "confident"
        return when_sure(belief, summary, confidence)


def parametric(purpose: str, belief: Belief) -> Parametric:
    """The belief, or an error that says what needed named sites."""
    if not isinstance(belief, Parametric):
        raise ValueError(f"{purpose} needs the named sites of a model; build the problem with from_numpyro")
    return belief


def described(result: Result, belief: Parametric) -> Result:
    """A result with the names of the targets, their estimates, and the belief's doubts about those."""
    wanted = belief.is_continuous and result.reason != "no_fit"
    estimates = tuple(belief.sample.estimates(names=belief.targets)) if wanted else ()
    return replace(result, targets=belief.targets, estimates=estimates, notes=belief.notes)
