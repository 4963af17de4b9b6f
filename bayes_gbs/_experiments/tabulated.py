"""A model with one finite answer, on rows and listed designs: its likelihood is written out, and all is exact."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self, cast

import jax.numpy as jnp
import numpy as np

from bayes_gbs._core.belief import Told, Unlisted
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.sample import resampled
from bayes_gbs._experiments import doubts
from bayes_gbs._experiments.batches import Traceable
from bayes_gbs._experiments.belief import ModelBelief
from bayes_gbs._experiments.designs import Designs
from bayes_gbs._experiments.experiment import Experiment
from bayes_gbs._experiments.misfit import FitCheck, TailChances
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, first_row, log_chances, rows_of
from bayes_gbs._experiments.setup import Setup
from bayes_gbs._experiments.spelling import Vector, spelled
from bayes_gbs._experiments.weighted import WeightedBelief
from bayes_gbs._finite.layout import Layout, ties
from bayes_gbs._finite.likelihood import MAX_OUTCOME_ENTRIES, Likelihood, TooLarge, fixed_terms, plausible
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.state import State
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import Array, by_segment, log, mutual_information
from bayes_gbs._support.packing import checksum
from bayes_gbs._support.text import listing, quoted

#: An answer is checked under this many draws of the posterior.
_CHECKED_ROWS = 64


class Tabulated(Experiment):
    @classmethod
    def of(cls, setup: Setup) -> Tabulated:
        """`TooLarge` if the answers are not one number from a finite set, or the table would pass its limit."""
        likelihood = ModelLikelihood(setup)
        program = setup.program
        hypotheses, owner = setup.hypotheses
        prior, share = setup.prior
        probability = likelihood.probability
        if len(hypotheses) == len(owner):
            layout = Layout(ties(probability.transpose(1, 0, 2).reshape(len(owner), -1)))
        else:
            # Two values of the target are tied if they mix the same likelihoods in the same shares. A random
            # projection stands for each row's likelihood, and three values of its characteristic function for each
            # mixture of those.
            mark = np.einsum(
                "qra,qa->r", probability, np.random.default_rng(0).normal(size=probability.shape[::2])
            )
            mixtures = (
                np.array([np.bincount(owner, share * np.cos(k * mark)) for k in (1, 7, 50)]).T.round(11) + 0.0
            )
            layout = Layout(ties(mixtures), hypothesis=owner, share=share)
        queries = tuple(spelled(design, Vector) for design in program.designs.given)
        notes = tuple(doubts.of_problem(program, setup.sources))
        return cls.from_likelihood(
            hypotheses,
            queries,
            likelihood,
            layout,
            prior=prior,
            notes=notes,
            setup=setup,
            belief_type=TableBelief,
        )

    def reweighted(self, setup: Setup) -> Tabulated:
        return Problem.replace(self, prior=setup.weights).changed(setup=setup)


class ModelLikelihood(Likelihood):
    """A model's likelihood as a table, queries by rows by answers. An unlisted design's is worked out when told."""

    has_noise = False

    def __init__(self, setup: Setup) -> None:
        assert setup.rows is not None
        program = self._program = setup.program
        if not program.designs.given or sum(like.size for like in program.answers.values()) > 1:
            raise TooLarge
        self._rows = setup.rows.values
        self.n_rows = len(setup.rows)
        self.possible = setup.rows.log_prior(program) > -np.inf
        self._values, self.probability, self._powers = self._tabulate(
            program.batcher.splits, program.designs.given
        )
        self.repeatable, self.cost = program.designs.repeat, program.designs.cost
        self.temper = float(self._powers[0]) if np.ptp(self._powers) == 0 else math.nan
        marks = [
            self.probability.reshape(len(self._powers), -1),
            self._powers,
            self._powers if self.cost is None else self.cost,
        ]
        self.first, self.cell = distinct(np.column_stack(marks))
        self._last: tuple[Any, Any] = None, None

    def parse(self, query: Any, answer: Any) -> Any:
        values = self.answers(query)
        value = np.asarray(answer).item() if hasattr(answer, "shape") and np.size(answer) == 1 else answer
        if not isinstance(value, Real) or value not in values:
            raise ValueError(f"{quoted(answer)} is not one of its answers: {listing(values)}")
        return values[values.index(value)]

    def answers(self, query: Any) -> Sequence[Any]:
        return self.chances_at(query)[0]

    def terms(self, query: Any, answer: Any) -> np.ndarray:
        values, probability, _ = self.chances_at(query)
        return fixed_terms(probability[:, values.index(answer)])

    def fits(self, query: Any, answer: Any) -> np.ndarray:
        values, probability, _ = self.chances_at(query)
        return plausible(probability)[:, values.index(answer)]

    def log_likelihood(self, query: Any, answer: Any, noise: Noise) -> np.ndarray:
        values, probability, power = self.chances_at(query)
        return power * log(probability[None, :, values.index(answer)])

    def fingerprint(self) -> float:
        return checksum(self.probability)

    def chances_under(
        self, values: Values, splits: Sequence[Traceable], answers: Sequence[Any]
    ) -> np.ndarray:
        """The chance of each answer, as designs by values by answers."""
        ((name, like),) = self._program.answers.items()
        options = {name: np.array(answers, like.dtype).reshape(-1, *like.shape)}
        size = int(np.clip(2**21 // (len(next(iter(values.values()))) * len(answers)), 1, len(splits)))
        chances = np.exp(self._program.over(log_chances, splits, None, (options, values), size))
        chances[(chances == 1).all(axis=2)] = 1 / len(answers)  # A masked answer says nothing.
        return chances

    def chances_at(self, query: int | Unlisted) -> tuple[list[Any], np.ndarray, float]:
        """A query's answers, their chances as rows by answers, and the power to which those are raised."""
        if not isinstance(query, Unlisted):
            return self._values, self.probability[query], self._powers[query]
        if (last := self._last)[0] != query:
            values, probability, powers = self._tabulate([self._program.split(query)], [query.name])
            self._last = last = query, (values, probability[0], powers[0])
        return last[1]

    def _tabulate(
        self, splits: Sequence[Traceable], designs: Sequence[Any]
    ) -> tuple[list[Any], np.ndarray, np.ndarray]:
        program, rows = self._program, self._rows
        looked_at = rows_of(rows, self.possible)
        options = program.options(looked_at, splits, MAX_OUTCOME_ENTRIES // (self.n_rows * len(splits)))
        powers = (
            program.over(_scale, splits, None, first_row(rows), 64)
            if program.scaled
            else np.ones(len(splits))
        )
        if options is None:
            raise TooLarge
        answers = next(iter(options.values())).ravel().tolist()
        probability = self.chances_under(rows, splits, answers)
        probability[:, ~self.possible] = 1 / len(answers)
        if not (valid := np.abs(probability.sum(axis=2) - 1) < 1e-5).all():
            query, row = np.unravel_index(valid.argmin(), valid.shape)
            at = {name: spelled(values[row]) for name, values in rows.items()}
            raise ValueError(
                f"the chances of the answers {listing(answers)} do not sum to 1 "
                f"at design {quoted(designs[query])}, {at}"
            )
        # NumPyro clamps a probability of 0, or its complement, by rounding error.
        probability[probability < 1e-15] = 0
        return answers, probability, powers


@dataclass(frozen=True, eq=False)
class TableBelief(ModelBelief, State):
    """The `State` of a `Tabulated` problem."""

    told: tuple[Told, ...] = ()
    fit: FitCheck = FitCheck()

    @cached_property
    def weights(self) -> np.ndarray:
        return self.mass[0]

    def update(self, query: Any, answer: Any) -> Self:
        later = replace(super().update(query, answer), told=(*self.told, (query, answer)))
        answers, chances, _ = self._likelihood.chances_at(query)

        def tails(rng: np.random.Generator) -> TailChances:
            rows = resampled(later.weights, _CHECKED_ROWS, rng)
            return TailChances.tabulated(chances[rows], chances[rows, answers.index(answer)])

        # Nothing has seen it yet, and a copy would lose the weights that it has just worked out.
        object.__setattr__(later, "fit", later._fit_after(tails))
        return later

    def offering(self, designs: Designs, offered: dict[Unlisted, None] | None) -> WeightedBelief:
        untabulated = WeightedBelief(self.problem, self.told, self.fit, self.log_weights[0])
        return untabulated._with(_real=self._real or self).offering(designs, offered)

    def has_rollouts(self, criterion: Criterion) -> bool:
        return criterion == Criterion() and not self.is_continuous

    def vet(self, query: Any, answer: Any) -> None:
        answers, chances, _ = self._likelihood.chances_at(query)
        if not chances[self._likelihood.possible, answers.index(answer)].any():
            self._parsed(query, answer)

    def _scores(self, queries: Sequence[Any], criterion: Criterion, repeats: int) -> np.ndarray:
        if criterion != Criterion():
            return super()._scores(queries, criterion, repeats)
        names, owner = self.setup.hypotheses
        exact = []
        for query in queries:
            joint = by_segment(self._likelihood.chances_at(query)[1].T * self.weights, owner, len(names))
            exact.append(mutual_information(joint))
        return np.array([exact] * 2)

    @property
    def _likelihood(self) -> ModelLikelihood:
        return cast(ModelLikelihood, self.problem.likelihood)

    def true_chances(self, truths: Values) -> np.ndarray:
        """The chance of each answer as cells by truths by answers, for truths that need not be rows."""
        likelihood = self._likelihood
        return likelihood.chances_under(
            truths, [self.program.split(query) for query in likelihood.first], likelihood.answers(0)
        )


def _scale(program: Program, design: Any, _: Any, values: Values) -> Array:
    """For `Program.over`: the power to which the model raises the answer's likelihood."""
    scale = program.run(design, program.answers, values)[1][next(iter(program.answers))]["scale"]
    return jnp.sum(jnp.asarray(1.0 if scale is None else scale, float))
