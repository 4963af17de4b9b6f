"""A belief of weighted values, for any answers and designs. The values are fixed rows, or particles that move."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from bayes_gbs._core.belief import Oracle, Summary, Told, Unlisted
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.criticism import Replicas
from bayes_gbs._core.parametric import LostMode
from bayes_gbs._core.sample import Sample, effective_size, moments, resampled
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._experiments import checking, doubts, smc, truths
from bayes_gbs._experiments.answers import name_of_answer
from bayes_gbs._experiments.belief import ModelBelief
from bayes_gbs._experiments.choice.fringes import Fringes
from bayes_gbs._experiments.choice.objective import Objective
from bayes_gbs._experiments.choice.region import Region
from bayes_gbs._experiments.choice.scoring import CAREFUL, Scorer
from bayes_gbs._experiments.designs import Designs
from bayes_gbs._experiments.misfit import FitCheck, TailChances
from bayes_gbs._experiments.rows import hypotheses_of
from bayes_gbs._experiments.runs import Values, first_row, log_chances, rows_of, simulate
from bayes_gbs._experiments.second_runs import SecondRuns
from bayes_gbs._experiments.spelling import Vector, plain, spelled
from bayes_gbs._inference.particles import LEAST_SHARE, Particles
from bayes_gbs._math.information import log, log_sum, normalised, pick_best, surprise
from bayes_gbs._support.keys import keys

#: In a space, this many answers of None end the search.
MOST_DECLINED = 200
#: The most answers that `WeightedBelief.predictive` lists, and how many it draws where there are more.
_MOST_LISTED, _DRAWN = 1024, 256


@dataclass(frozen=True, eq=False)
class WeightedBelief(ModelBelief):
    """``told`` holds the answers so far. Here the values are the problem's rows."""

    problem: Any
    told: tuple[Told, ...]
    fit: FitCheck
    log_weights: np.ndarray

    #: What `offering` has put in place of the problem's designs, for one choice.
    _offer: ClassVar[tuple[Designs, dict[Unlisted, None] | None] | None] = None

    def __post_init__(self) -> None:
        vars(self).update(repeatable=self.program.designs.repeat, cost=self.program.designs.cost)

    @property
    def queries(self) -> Sequence[Hashable]:
        return self.problem.queries if self._offer is None else ()

    @property
    def designs(self) -> Designs:
        return self.program.designs if self._offer is None else self._offer[0]

    @property
    def listed_queries(self) -> list[Any] | None:
        if len(self.queries):
            return super().listed_queries
        return (
            None if self._offered is None else [query for query in self._offered if query not in self.closed]
        )

    def offering(self, designs: Designs, offered: dict[Unlisted, None] | None) -> Self:
        return self._with(_offer=(designs, offered), _real=self._real or self)

    @property
    def _offered(self) -> dict[Unlisted, None] | None:
        return self.problem.offered if self._offer is None else self._offer[1]

    @property
    def hypotheses(self) -> Sequence[Hashable]:
        return self.problem.hypotheses

    @cached_property
    def weights(self) -> np.ndarray:
        return np.exp(normalised(self.log_weights))

    @property
    def posterior(self) -> np.ndarray:
        return np.bincount(self.setup.hypotheses[1], self.weights)

    def parse(self, query: int | Unlisted, answer: Any) -> Any:
        return self._parsed(query, answer)

    def update(self, query: int | Unlisted, answer: Any) -> WeightedBelief:
        log_weights = self.log_weights + self.log_likelihoods(query, answer)
        return WeightedBelief(
            self.problem, (*self.told, (query, answer)), self.fit, log_weights
        )._with_fit_checked()

    def _with_fit_checked(self) -> Self:
        """The belief with its last answer added to the check of the fit."""
        tails = partial(
            TailChances.simulated, self.program, self.told[-1], self.answered_values, self.weights
        )
        return replace(self, fit=self._fit_after(tails))

    def log_predictive(self, query: int | Unlisted, answer: Any) -> float:
        return float(log_sum(normalised(self.log_weights) + self.log_likelihoods(query, answer)))

    def predictive(self, query: int | Unlisted) -> dict[Hashable, float]:
        """The probability of each answer. Where they are too many to list, some are drawn, and share it equally."""
        program = self.program
        splits = [self.program.split(query)]
        options = program.options(self.values, splits, min(_MOST_LISTED, 2**24 // len(self.weights)))
        if options is not None:
            chances = self.weights @ np.exp(
                program.over(log_chances, splits, None, (options, self.values))[0]
            )
        else:
            rng = self._rng(1)
            values = rows_of(self.values, resampled(self.weights, _DRAWN, rng))
            options = first_row(program.over(simulate, splits, keys(rng, 1, _DRAWN), values))
            chances = np.ones(_DRAWN)
        found: dict[Hashable, float] = {}
        for place, chance in enumerate((chances / (chances.sum() or 1)).tolist()):
            answer = name_of_answer(program, rows_of(options, place))
            found[answer] = found.get(answer, 0) + chance
        return found

    @cached_property
    def information(self) -> np.ndarray:
        """An estimate for each listed design, quicker and noisier than `information_at`. It is empty for a space."""
        if not len(self.queries) or not self.weights.any():
            return np.zeros(len(self.queries))
        scorer = Scorer(self, self.weights, Objective.of(self, Criterion()), CAREFUL, self._rng(2))
        return np.maximum(scorer.scores(self.program.batcher.splits), 0)

    @property
    def exhausted(self) -> bool:
        alive = self.weights > 0
        latents = (self.values[name] for name in self.program.latents)
        settled = all((values[alive] == values[alive.argmax()]).all() for values in latents)
        return settled or self._is_closed

    def shortlist(self, rng: np.random.Generator | int = 0) -> Shortlist:
        return self.shortlist_for(Criterion(), np.random.default_rng(rng))

    def random_query(self, rng: np.random.Generator) -> int | Unlisted:
        if len(self.queries):
            return super().random_query(rng)
        designs = self.designs
        design = (
            designs.pool[rng.integers(len(designs.pool))] if self.region is None else self.region.draw(rng)
        )
        return Unlisted(spelled(design, Vector))

    def is_open(self, query: int | Unlisted) -> bool:
        offered = self._offered
        return (offered is None or (query in offered and query not in self.closed)) and super().is_open(query)

    @cached_property
    def region(self) -> Region | None:
        if len(self.queries) or (self._permission is None and self._offered is None):
            return None
        known = [*self.pending, *(query for query, _ in self.told[::-1])]
        return Region(
            self.designs, self.is_open, known, None if self._offered is None else list(self._offered)
        )

    @property
    def _is_closed(self) -> bool:
        if len(self.queries):
            return not self.open.any()
        return len(self.closed) >= MOST_DECLINED or (self.region is not None and self.region.is_empty)

    def leave_one_out(self, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
        return checking.leave_one_out(self, answers)

    def replicate(self, answers: Sequence[Told], draws: int, rng: np.random.Generator) -> Replicas:
        return checking.replicate(self, answers, draws, rng)

    def with_prior(self, prior: Any) -> WeightedBelief:
        if self.told:
            raise ValueError("with_prior needs the belief before any answer; take a search's initial one")
        uniform = np.ones(len(self.hypotheses)) if len(self.hypotheses) else None
        problem = self.problem.replace(prior=uniform if prior is None else prior)
        return problem._offering(self.problem.offered).start.closing(self.closed)

    def draw(self, rng: np.random.Generator) -> Values:
        """The value of every site, by name."""
        return self._truths.draw(rng)

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        return truths.oracle(self, truth, rng)

    def score(self, truth: Any, rng: np.random.Generator) -> tuple[float, float, float]:
        return truths.score(self, truth, rng)

    @cached_property
    def _truths(self) -> truths.Truths:
        return truths.Truths.behind(self)


@dataclass(frozen=True, eq=False)
class ParticleBelief(WeightedBelief):
    """The values are those of a `Particles`. There is no list of hypotheses."""

    particles: Particles

    @property
    def values(self) -> Values:
        return self.particles.values

    @property
    def posterior(self) -> np.ndarray:
        return np.zeros(0)

    @property
    def most_confidence(self) -> float:  # type: ignore[override]
        return _succession(self._draws_of_target[0] * LEAST_SHARE)

    @property
    def _draws_of_target(self) -> tuple[int, float]:
        """How many particles show the target, and their effective number."""
        return len(self.weights), effective_size(self.weights)

    @cached_property
    def sample(self) -> Sample:
        return self.program.sample(self.values, self.weights)

    @cached_property
    def collapse(self) -> str | None:
        return doubts.of_particles(self.particles)

    def fringes(self, rng: np.random.Generator) -> Fringes | None:
        coordinates = self.setup.coordinates
        return (
            Fringes(coordinates, self.particles.position, self.weights, rng) if coordinates.sizes[0] else None
        )

    def update(self, query: int | Unlisted, answer: Any) -> ParticleBelief:
        particles = self.particles
        if self.weights.any():
            particles = smc.updated(
                self.setup.coordinates, particles, self.told, (query, answer), self._rng(0)
            )
        return ParticleBelief(
            self.problem, (*self.told, (query, answer)), self.fit, particles.log_weights, particles
        )._with_fit_checked()

    def lost_mode(self, precision: Mapping[str, float]) -> LostMode | None:
        return self._second_runs.lost_mode(self.sample, precision)

    @cached_property
    def _second_runs(self) -> SecondRuns:
        return SecondRuns(self.setup, self.particles, self.told, self._rng(6))

    @property
    def exhausted(self) -> bool:
        return super().exhausted if not self.is_continuous else self._is_closed

    @property
    def entropy(self) -> float:
        """The entropy of a discrete target, or else the sum over its elements of a Gaussian's with the same SD."""
        if not self.is_continuous:
            return float(surprise(self._target_posterior[1]).sum())
        spreads = np.array(
            [moments(column.values, self.weights)[1] for column in self.sample.select(self.targets)]
        )
        return float(np.log(math.sqrt(2 * math.pi * math.e) * spreads[spreads > 0]).sum())

    def summary(self, rng: np.random.Generator) -> Summary:
        if not self.weights.any():
            return Summary((), 0.0, 1.0)
        if self.is_continuous:
            means = [spelled(self.sample.mean(name)) for name in self.targets]
            return Summary((tuple(means) if len(means) > 1 else means[0],), None)
        names, mass = self._target_posterior
        leader = pick_best(mass, rng)
        # That no particle disagrees does not make it certain.
        probability = min(float(mass[leader]), _succession(self._draws_of_target[1]))
        return Summary(
            (names[leader],),
            probability,
            0.0,
            float(log(np.float64(1 - probability)) - math.log(probability)),
        )

    def probability_of(self, best: tuple[Any, ...]) -> float:
        if self.is_continuous:
            return math.nan
        return float(
            sum(p for name, p in self.sample.marginal(self.targets, 1).items() if plain(name) in best)
        )

    @cached_property
    def _target_posterior(self) -> tuple[tuple[Hashable, ...], np.ndarray]:
        """The distinct values of the target among the particles, and the mass of each."""
        names, owner = hypotheses_of([self.sample.values[name] for name in self.targets])
        return names, np.bincount(owner, self.weights)


def _succession(count: float) -> float:
    """Laplace's rule: the chance of one more like ``count`` that all agree."""
    return (count + 1) / (count + 2)
