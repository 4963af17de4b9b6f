"""The belief about a model with a state or per-trial latents: weighted fixed latents, each with a filter."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import jax
import numpy as np

from bayes_gbs._core.belief import Told, name_of
from bayes_gbs._core.criticism import Replicas
from bayes_gbs._core.parametric import LostMode
from bayes_gbs._core.sample import Sample, effective_size
from bayes_gbs._experiments import checking, doubts, smc
from bayes_gbs._experiments.misfit import FitCheck
from bayes_gbs._experiments.runs import Values, imagined_steps, rows_of
from bayes_gbs._experiments.second_runs import unlike_repeat
from bayes_gbs._experiments.sequential import filtering, nesting
from bayes_gbs._experiments.sequential.filtering import Filters, Timeline, effective_particles
from bayes_gbs._experiments.setup import Setup
from bayes_gbs._experiments.stepping import KEY
from bayes_gbs._experiments.weighted import MOST_DECLINED, ParticleBelief, WeightedBelief
from bayes_gbs._inference.particles import Particles
from bayes_gbs._math.information import log, log_sum, normalised
from bayes_gbs._support.keys import keys
from bayes_gbs._support.text import quoted

#: Random filters have this many particles in all for each of the setup's, or a single one half as many, and each has
#: at least so many. The error of the fixed latents falls with the total, however it is divided.
_PER_PARTICLE, _FEWEST_IN_FILTER = 32, 32
#: There is a random filter for each of this many of the setup's particles, and at least so many if it has that many.
_PER_FILTER, _FEWEST_FILTERS = 8, 500
#: The most rows that may each have a random filter.
MOST_FILTERED_ROWS = 2**14
#: The mean variance of the filters' estimates of an answer's log likelihood, past which they mislead.
_MOST_NOISE = 0.25
#: A random design is drawn again, up to so often, while the model is undefined there.
_REDRAWS = 200


@dataclass(frozen=True, eq=False)
class FilteredBelief(WeightedBelief):
    """``log_weights`` are those of the fixed latents. Its `values` are all the particles of all their ``filters``.

    With a state, ``told`` also has the steps whose answer is None. ``noise`` is the sum over the answers of 1 / the
    effective size of a filter.
    """

    filters: Filters
    noise: float

    @property
    @abstractmethod
    def fixed(self) -> Values:
        """The fixed latents of each filter."""

    @abstractmethod
    def _filtered(self, told: Told, filters: Filters) -> Self:
        """The belief with its weights and filters after a step."""

    @property
    def is_ordered(self) -> bool:  # type: ignore[override]
        assert self.program.stepped is not None
        return self.program.stepped.has_state

    @cached_property
    def values(self) -> Values:
        """The latents and the state from which the next step is run, with a fresh key."""
        return self._flat(self.fixed, self.filters.state) | {KEY: keys(self._rng(7), len(self.weights))}

    @property
    def answered_values(self) -> Values:
        return self._flat(self.fixed, self.filters.before)

    @cached_property
    def weights(self) -> np.ndarray:
        return (self._fixed_weights[:, None] * np.exp(self.filters.log_weights)).ravel()

    @property
    def has_exact_likelihood(self) -> bool:
        return self.filters.size == 1

    def with_state(self, latents: Values) -> Values:
        shape, rng = (len(next(iter(latents.values()))), 1), self._rng(8)
        start = filtering.started(self.program, latents, shape, rng)
        filters = jax.device_get(Timeline(self.program, self.told).filtered(latents, start, rng)[0])
        return latents | rows_of(filters.state | {KEY: filters.before[KEY]}, (slice(None), 0))

    def after(self, query: Any, answer: Any) -> Self:
        if answer is not None or not self.is_ordered:
            return super().after(query, answer)
        return self.update(query, None).closing(self.closed if self.repeatable else self.closed | {query})

    def update(self, query: Any, answer: Any) -> Self:
        filters, told = self.filters, (query, answer)
        if answer is None and self.program.remembers_answers and filters.size == 1:
            filters = filters.widened(_filter_size(self.setup, len(self.log_weights)))
        later = self._filtered(told, filters) if self.weights.any() else self
        if self.is_ordered and not later.weights.any():
            raise ValueError(self._impossible(query, answer))
        noise = 0 if later.has_exact_likelihood else 1 / max(later._filter_strength, 1)
        later = replace(later, told=(*self.told, told), noise=self.noise + noise)
        return replace(later, fit=self.fit.after(None)) if answer is None else later._with_fit_checked()

    def log_predictive(self, query: Any, answer: Any) -> float:
        gains = Timeline(self.program, [(query, answer)]).filtered(self.fixed, self.filters, self._rng(9))[1]
        return float(log_sum(normalised(self.log_weights) + np.asarray(gains)))

    def _impossible(self, query: Any, answer: Any) -> str:
        design = quoted(name_of(self, query))
        after = f"after {quoted(name_of(self, self.told[-1][0]))}" if self.told else "at the start"
        if not self._is_defined(query):
            return (
                f"the design {design} cannot come {after}, since the model is undefined there; "
                "tell the steps in their order"
            )
        return (
            f"the answer {quoted(answer)} to {design} cannot come {after}, since the model rules it out at every "
            "draw; check it, and tell the steps in their order"
        )

    def _is_defined(self, query: Any) -> bool:
        likeliest = rows_of(self.values, [self.weights.argmax()])
        return bool(
            self.program.over(imagined_steps, [self.program.split(query)], None, likeliest).is_defined.all()
        )

    def random_query(self, rng: np.random.Generator) -> Any:
        for _ in range(_REDRAWS):
            if self._is_defined(query := super().random_query(rng)):
                break
        return query

    @property
    def exhausted(self) -> bool:
        latest = self.told[-MOST_DECLINED:]
        if len(latest) == MOST_DECLINED and all(answer is None for _, answer in latest):
            return True
        return self._is_closed if self.has_moving_target else super().exhausted

    def fringes(self, rng: np.random.Generator) -> None:
        return None

    @property
    def collapse(self) -> str | None:
        strength = self._filter_strength * effective_size(self._fixed_weights)
        misleads = len(self.log_weights) > 1 and self.noise > _MOST_NOISE * len(self.told)
        if (
            self.has_exact_likelihood
            or not self.weights.any()
            or (strength >= doubts.FEWEST_DRAWS and not misleads)
        ):
            return self._collapse_of_fixed
        return (
            "The answers are too sharp or too surprising for the particles of the state, so the estimates may be too "
            "sure; use more particles, or put the per-trial noise into the answer's own distribution."
        )

    @property
    @abstractmethod
    def _collapse_of_fixed(self) -> str | None: ...

    def redrawn(self, setup: Setup, stream: int) -> tuple[Values, np.ndarray]:
        seed = int(np.random.default_rng([setup.seed, stream]).integers(2**31))
        other = replace(setup, seed=seed).sharing(setup)
        belief = started(self.problem.changed(setup=other)).replay(self.told)
        return belief.sites_and_state, belief.weights

    @property
    def sites_and_state(self) -> Values:
        return dict(self.sample.values) | self._flat({}, self.filters.state)

    def leave_one_out(self, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
        return checking.given_earlier(self, answers)

    def replicate(self, answers: Sequence[Told], draws: int, rng: np.random.Generator) -> Replicas:
        return checking.replicate_in_turn(self, answers, draws, rng)

    def _pointwise(self, answers: Sequence[Told], rows: np.ndarray) -> Values | None:
        if not self.has_exact_likelihood or len(self.program.answers) > 1:
            return None
        latents, rng, found = rows_of(self.fixed, rows), self._rng(8), []
        filters = filtering.started(self.program, latents, (len(rows), 1), rng)
        for told in self.told:
            filters, log_likelihood = Timeline(self.program, [told]).filtered(latents, filters, rng)
            found += [] if told[1] is None else [np.asarray(log_likelihood)]
        return dict.fromkeys(self.program.answers, np.array(found))

    @cached_property
    def _fixed_weights(self) -> np.ndarray:
        return np.exp(normalised(self.log_weights))

    @property
    def _filter_strength(self) -> float:
        """The effective number of particles in a filter."""
        return float(effective_particles(self.log_weights[:, None] + self.filters.log_weights))

    def _flat(self, by_filter: Mapping[str, Any], by_particle: Values) -> Values:
        """Arrays with a row for each particle of each filter."""
        return {name: np.repeat(part, self.filters.size, axis=0) for name, part in by_filter.items()} | {
            name: part.reshape(-1, *part.shape[2:]) for name, part in by_particle.items()
        }


@dataclass(frozen=True, eq=False)
class FilteredRows(FilteredBelief):
    """The fixed latents are the problem's rows, and the target follows from them."""

    @property
    def fixed(self) -> Values:
        assert self.setup.rows is not None
        return self.setup.rows.values

    @property
    def posterior(self) -> np.ndarray:
        return np.bincount(self.setup.hypotheses[1], self._fixed_weights)

    @cached_property
    def sample(self) -> Sample:
        rows, size = self._of_rows, self.filters.size
        return replace(
            rows,
            values=self._flat(rows.values, self.filters.sites),
            weights=self.weights,
            stretches={
                name: (low.repeat(size), high.repeat(size)) for name, (low, high) in rows.stretches.items()
            },
            fixed=self.has_exact_likelihood,
        )

    @property
    def _of_rows(self) -> Sample:
        return self.setup.sample(self._fixed_weights)

    @property
    def _collapse_of_fixed(self) -> str | None:
        assert self.setup.rows is not None
        return doubts.of_draws(np.bincount(self.setup.rows.draw, self._fixed_weights))

    def _filtered(self, told: Told, filters: Filters) -> Self:
        filters, new = jax.device_get(
            Timeline(self.program, [told]).filtered(self.fixed, filters, self._rng(0))
        )
        return replace(self, log_weights=self.log_weights + new, filters=filters)


@dataclass(frozen=True, eq=False)
class FilteredParticles(FilteredBelief, ParticleBelief):
    """The fixed latents are particles that move. A model without any has a single filter."""

    @property
    def fixed(self) -> Values:
        return self.particles.values

    @cached_property
    def sample(self) -> Sample:
        program = self.program
        fixed = program.with_derived(self.fixed | {KEY: self.filters.before[KEY][:, 0]})
        values = self._flat(fixed, self.filters.sites)
        in_order = {name: values[name] for name in (*fixed, *program.moving)}
        return Sample(in_order, self.weights, program.discrete, circles=program.circles)

    @property
    def _draws_of_target(self) -> tuple[int, float]:
        weights = self.weights if self.has_moving_target else self._fixed_weights
        return len(weights), effective_size(weights)

    @property
    def _collapse_of_fixed(self) -> str | None:
        return doubts.of_particles(self.particles) if self.program.latents else None

    def lost_mode(self, precision: Mapping[str, float]) -> LostMode | None:
        return unlike_repeat(self.sample, self._repeat, precision) if self.program.latents else None

    @cached_property
    def _repeat(self) -> Sample:
        values, weights = self.redrawn(self.setup, 6)
        return replace(
            self.sample, values={name: values[name] for name in self.sample.values}, weights=weights
        )

    def _filtered(self, told: Told, filters: Filters) -> Self:
        particles, filters = nesting.updated(
            self.setup.coordinates, self.particles, filters, self.told, told, self._rng(0)
        )
        return replace(self, log_weights=particles.log_weights, particles=particles, filters=filters)


def started(problem: Any) -> FilteredBelief:
    """The belief before any answer."""
    setup, program = problem.setup, problem.setup.program
    rng, is_random = np.random.default_rng([setup.seed, 0, 3]), program.stepped.is_random
    particles: Particles | None = None
    if setup.rows is not None:
        fixed, log_weights = setup.rows.values, log(setup.row_prior)
    else:
        count = max(setup.particles // _PER_FILTER, min(setup.particles, _FEWEST_FILTERS))
        particles = smc.started(
            setup.coordinates, (count if program.latents else 1) if is_random else setup.particles, rng
        )
        fixed, log_weights = particles.values, particles.log_weights
    shape = len(log_weights), _filter_size(setup, len(log_weights)) if is_random else 1
    common = {"problem": problem, "told": (), "fit": FitCheck(), "log_weights": log_weights, "noise": 0.0}
    common["filters"] = filtering.started(program, fixed, shape, rng)
    return FilteredRows(**common) if particles is None else FilteredParticles(**common, particles=particles)


def _filter_size(setup: Setup, n_filters: int) -> int:
    if n_filters > max(MOST_FILTERED_ROWS, setup.particles):
        raise ValueError(
            f"the state follows from an answer that is missing, and only {MOST_FILTERED_ROWS:,} points of a grid can "
            "each follow all that it may have been; use a smaller grid, or particles"
        )
    return max(_PER_PARTICLE * setup.particles // max(n_filters, 2), _FEWEST_IN_FILTER)
