"""A model whose likelihood is evaluated as it is needed."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._experiments import doubts, smc
from bayes_gbs._experiments.experiment import Experiment
from bayes_gbs._experiments.misfit import FitCheck
from bayes_gbs._experiments.sequential import belief as sequential
from bayes_gbs._experiments.setup import Setup
from bayes_gbs._experiments.spelling import Vector, spelled
from bayes_gbs._experiments.weighted import ParticleBelief, WeightedBelief
from bayes_gbs._math.information import log
from bayes_gbs._support.text import counted, html_table, listing, quoted

#: The most particles times unknown numbers.
MAX_COORDINATES = 2 * 10**7


class Untabulated(Experiment):
    """``start`` is its belief before any answer. ``offered`` has any designs to which a space was narrowed."""

    start: WeightedBelief
    offered: dict[Unlisted, None] | None = None
    noise = none_of_these = 0.0  # type: ignore[assignment]

    @classmethod
    def of(cls, setup: Setup) -> Untabulated:
        problem, program = cls.__new__(cls), setup.program
        vars(problem).update(setup=setup, notes=tuple(doubts.of_problem(program, setup.sources)))
        if not program.batcher.compiles:
            warnings.warn(doubts.UNCOMPILED, RuntimeWarning, stacklevel=3)
        if setup.rows is not None:
            problem.start = (
                sequential.started(problem)
                if program.stepped
                else WeightedBelief(problem, (), FitCheck(), log(setup.row_prior))
            )
            return problem
        if program.undefined and not (program.outline.flat or setup.sources.grid or setup.sources.drawn):
            raise ValueError(
                f"the density of {quoted(program.undefined[0])} is NaN for many draws of the prior; "
                "check that its parameters are valid, such as a scale that is positive"
            )
        if (size := setup.particles * sum(setup.coordinates.sizes)) > MAX_COORDINATES:
            raise ValueError(
                f"particles × unknown numbers is {size:,}, past the limit of {MAX_COORDINATES:,}; use fewer"
            )
        if program.stepped:
            problem.start = sequential.started(problem)
        else:
            particles = smc.started(
                setup.coordinates, setup.particles, np.random.default_rng([setup.seed, 0, 3])
            )
            problem.start = ParticleBelief(problem, (), FitCheck(), particles.log_weights, particles)
        if not problem.start.weights.any():
            raise ValueError(
                "the model's density is 0 at every draw of its prior; check its factors, data and grids"
            )
        return problem

    @property
    def hypotheses(self) -> Sequence[Hashable]:
        return () if self.setup.rows is None else self.setup.hypotheses[0]

    @cached_property
    def queries(self) -> Sequence[Hashable]:  # type: ignore[override]
        return tuple(spelled(design, Vector) for design in self.setup.program.designs.given)

    @property
    def prior(self) -> np.ndarray:
        return self.start.posterior

    def _offering(self, offered: dict[Unlisted, None] | None) -> Untabulated:
        """The same problem, with its space narrowed to some designs."""
        problem = self.changed(offered=offered)
        problem.start = replace(self.start, problem=problem)
        return problem

    def initial_belief(self) -> WeightedBelief:
        return self.start

    @property
    def _unknowns(self) -> str:
        program = self.setup.program
        return listing([*program.latents, *program.moving])

    def _parts(self) -> tuple[str, str]:
        setup = self.setup
        carried = (
            counted(setup.particles, "particle") if setup.rows is None else counted(len(setup.rows), "point")
        )
        return carried, counted(len(self.queries), "design") if self.queries else "a space of designs"

    def __repr__(self) -> str:
        carried, designs = self._parts()
        return f"<Problem: {self._unknowns} on {carried}, {designs}>"

    def _repr_html_(self) -> str:
        (carried, designs), program = self._parts(), self.setup.program
        rows = [
            ("latents", f"{self._unknowns}, on {carried}"),
            ("target", listing(self.setup.targets)),
        ]
        rows += [("answer", listing(list(program.answers))), ("queries", designs)]
        return html_table("Problem", [*rows, *(("note", note) for note in self.notes)])
