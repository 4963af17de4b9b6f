"""What the algorithms share that take a problem as bare signs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from bayes_gbs._core import criticism
from bayes_gbs._core.belief import Belief, Oracle, Told
from bayes_gbs._core.loop import Loop
from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._finite.recipes import recipe
from bayes_gbs._finite.signs import Signs
from bayes_gbs._finite.state import State


class BareSigns:
    """Signs, or a table of plain yes and no, without groups or "none of these"."""

    def __init__(self, problem: Problem, purpose: str) -> None:
        likelihood, self.hypotheses = finite(problem).likelihood, problem.hypotheses
        self.problem = problem if likelihood.is_signs else Problem(likelihood.checked_plus(purpose))
        assert isinstance(self.problem.likelihood, Signs)
        self.column = self.problem.likelihood.column

    def n_plus(self, counts: np.ndarray) -> np.ndarray:
        """For each query, the sum of ``counts`` over the hypotheses that answer +1."""
        masses: Any = self.problem.masses
        return masses.plus_mass(counts.astype(float))[self.problem.likelihood.cell]

    def tied_with(self, row: int) -> tuple[Any, ...]:
        target = self.problem.layout.target
        rows = [row] if target is None else np.flatnonzero(target == target[row]).tolist()
        return tuple(self.hypotheses[member] for member in rows)


@dataclass(frozen=True, eq=False)
class WithPosterior(Belief):
    """An algorithm's own record, beside the problem's posterior given the same answers.

    The algorithm asks and concludes by its record alone. The posterior is what simulates and diagnoses it.
    """

    state: State
    bare: BareSigns

    @property
    def queries(self) -> Sequence[Any]:
        return self.state.queries

    @property
    def hypotheses(self) -> Sequence[Any]:
        return self.state.hypotheses

    @property
    def posterior(self) -> np.ndarray:
        return self.state.posterior

    @property
    def information(self) -> np.ndarray:
        return self.state.information

    def index(self, query: Any) -> int:
        return self.state.index(query)

    def parse(self, query: int, answer: Any) -> Any:
        return self.state.parse(query, answer)

    def predictive(self, query: int) -> dict[Any, float]:
        return self.state.predictive(query)

    def log_predictive(self, query: int, answer: Any) -> float:
        return self.state.log_predictive(query, answer)

    def leave_one_out(self, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
        return self.state.leave_one_out(answers)

    def replicate(self, answers: Sequence[Told], draws: int, rng: np.random.Generator) -> criticism.Replicas:
        return self.state.replicate(answers, draws, rng)

    def with_prior(self, prior: Any) -> Self:
        return replace(self, state=self.state.with_prior(prior))

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        return self.state.oracle(truth, rng)


Recorded = TypeVar("Recorded", bound=WithPosterior)


class SignLoop(Loop[Recorded]):
    """A loop in which any query may be repeated, whatever the problem says."""

    @property
    def problem(self) -> Problem:
        """What is searched."""
        return self.initial.state.problem

    def _job_settings(self) -> dict[str, Any]:
        return {"problem": recipe(self.problem)}
