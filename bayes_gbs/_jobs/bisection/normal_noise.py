"""Numbers with normal noise, stalls and perhaps a drift: `bayes_gbs.models.shifted_numbers`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._jobs.bisection.noise import Bells, drawn_places
from bayes_gbs._jobs.bisection.stories import Fit, Stories, fit
from bayes_gbs._math.information import drawn, log_sum
from bayes_gbs.models._constants.bisection import (
    DRIFT_STEPS,
    EVENTS,
    NOISE_VARIANCES,
    STEP_VARIANCES,
    is_sought,
    rounding_squares,
    shift_prior,
)
from bayes_gbs.models._constants.resampling import ASPECTS

#: A forecast takes this many stories of each kind.
_STORIES = 8


class _Picked(NamedTuple):
    """Some stories, each with one part of the change's prior."""

    drift: np.ndarray
    level: np.ndarray
    lag: np.ndarray
    level_variance: np.ndarray
    scale: np.ndarray
    freedom: np.ndarray
    measured: np.ndarray
    expected: np.ndarray
    change_variance: np.ndarray

    @property
    def change(self) -> np.ndarray:
        return self.measured + self.expected * self.scale


@dataclass(frozen=True, eq=False)
class NormalNoise:
    """A `NoiseModel`. Only the level can change."""

    direction: str
    stories: Stories = field(default_factory=Stories.start)
    #: How many numbers followed another, and their squared rounding errors.
    freedom: int = 0
    rounding: float = rounding_squares(1, 1.0)

    def at(self, rows: np.ndarray) -> NormalNoise:
        return replace(self, stories=self.stories.at(rows))

    def after(self, bad: np.ndarray, number: float, follows: bool, resolution: float) -> NormalNoise:
        """With one more number, on a commit that is ``bad`` or not under each kind."""
        freedom = self.freedom + follows
        rounding = rounding_squares(max(freedom, 1), resolution)
        stories = self.stories.branched(bad, number, follows).pruned(freedom, rounding)
        return NormalNoise(self.direction, stories, freedom, rounding)

    @cached_property
    def _fit(self) -> Fit:
        prior = shift_prior(self.direction)
        found = fit(self.stories, prior, self.freedom, self.rounding)
        found.log_mass[-1] -= np.log(prior[2].sum())
        found.measured[-1] = found.expected[-1] = found.variance[-1] = 0
        return found

    @cached_property
    def log_evidence(self) -> np.ndarray:
        return log_sum(self._fit.log_mass, axis=(1, 2, 3))

    @cached_property
    def _given_kind(self) -> np.ndarray:
        return np.exp(self._fit.log_mass - self.log_evidence[:, None, None, None])

    @property
    def _is_sought(self) -> np.ndarray:
        """Whether each part of the change's prior goes the way that is sought."""
        return is_sought(shift_prior(self.direction)[0] < 0, self.direction)

    @property
    def sought(self) -> np.ndarray:
        return self._given_kind.sum(axis=(1, 2)) @ self._is_sought

    @property
    def drifts(self) -> np.ndarray:
        return self._given_kind[:, DRIFT_STEPS > 0].sum(axis=(1, 2, 3))

    @property
    def aspects(self) -> np.ndarray:
        return np.tile(np.array(ASPECTS) == "level", (len(self.log_evidence), 1))

    @property
    def forecast(self) -> Bells:
        given = self._given_kind.reshape(len(self._given_kind), 1, -1)
        quantiles = np.broadcast_to((np.arange(_STORIES) + 0.5) / _STORIES, (len(given), _STORIES))
        places = np.unravel_index(drawn(given, quantiles), self._given_kind.shape[1:])
        stories = self._picked((np.arange(len(given))[:, None], *places))
        leverage = np.array([0, 1])[:, None, None] - stories.lag
        steady = 1 + STEP_VARIANCES[stories.drift, 0] + stories.level_variance
        variance = steady + leverage**2 * stories.change_variance
        mean, scale = stories.level + leverage * stories.change, stories.scale * np.sqrt(variance)
        return Bells(mean, scale, np.full(_STORIES, 1 / _STORIES), np.log(variance / steady).mean(axis=2) / 2)

    def residuals(self, kind: int, bad: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """How many standard deviations some numbers lie from their sides' levels, in a kind's likeliest story."""
        story = self._picked(
            (kind, *np.unravel_index(self._given_kind[kind].argmax(), self._given_kind.shape[1:]))
        )
        return (numbers - story.level - (bad - story.lag) * story.change) / story.scale

    def levels(self, kinds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        *_, level, change = self._draws(kinds, None, rng)
        return level, change

    def worlds(
        self, kinds: np.ndarray, sought: bool | None, rng: np.random.Generator
    ) -> Callable[[np.ndarray], np.ndarray]:
        drift, scale, level, change = self._draws(kinds, sought, rng)

        def run(bad: np.ndarray) -> np.ndarray:
            nonlocal level
            event = drawn(EVENTS[drift], rng.random(len(kinds)))
            level = rng.normal(level, scale * np.sqrt(STEP_VARIANCES[drift, event]))
            return rng.normal(level + change * bad, scale * np.sqrt(NOISE_VARIANCES[event]))

        return run

    def _picked(self, at: tuple[Any, ...]) -> _Picked:
        """The story and the part at an index of (kind, way of drifting, story, part)."""
        index = tuple(map(np.asarray, at))
        return _Picked(
            index[1], *self.stories.at(index[:3])[1:4], *(values[index] for values in self._fit[1:])
        )

    def _draws(
        self, kinds: np.ndarray, sought: bool | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """For each of some kinds a way of drifting, σ, the good level now, and the change."""
        log_mass = np.where(sought is None or self._is_sought == sought, self._fit.log_mass, -np.inf)
        stories = self._picked(drawn_places(log_mass, kinds, rng))
        scale = stories.scale * np.sqrt(stories.freedom / rng.chisquare(stories.freedom))
        change = rng.normal(
            stories.measured + stories.expected * scale, scale * np.sqrt(stories.change_variance)
        )
        level = rng.normal(stories.level - stories.lag * change, scale * np.sqrt(stories.level_variance))
        return stories.drift, scale, level, change
