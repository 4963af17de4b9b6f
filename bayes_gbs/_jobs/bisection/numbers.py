"""The belief when a run gives a number: `bayes_gbs.models.shifted_numbers`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from bayes_gbs._core import criticism
from bayes_gbs._core.belief import Oracle, Told
from bayes_gbs._core.sample import Estimate
from bayes_gbs._jobs.bisection.belief import CulpritBelief, Run
from bayes_gbs._jobs.bisection.kinds import Kinds
from bayes_gbs._jobs.bisection.levels import Fit, Stories, fit
from bayes_gbs._math.information import Array, binary_entropy, drawn, log_sum, normalised, surprise
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import quoted
from bayes_gbs.models._constants.bisection import (
    EVENTS,
    NOISE_VARIANCES,
    STEP_VARIANCES,
    TAILS,
    is_sought,
    rounding_squares,
    shift_prior,
)

_LARGEST = 1e50
#: No number is taken to be known to more digits than this share of it.
_FINEST = 1e-12
#: A forecast takes this many stories of each kind, and puts the next number on this many nodes.
_STORIES, _NODES = 8, 32
_DRAWS = 20_000
#: A run this many standard deviations from its side's level is out of line.
_OUT_OF_LINE = 3


class _Drawn(NamedTuple):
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


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberBelief(CulpritBelief):
    """An answer is what the run measured."""

    stories: Stories = field(default_factory=Stories.start)
    #: How many numbers followed another, and the step of the finest last digit among all.
    freedom: int = 0
    resolution: float = 1.0

    def parse(self, query: int, answer: Any) -> float:
        value: Any = answer.item() if getattr(answer, "shape", None) == () else answer
        is_number = isinstance(value, Real | Decimal) and not isinstance(value, bool)
        if is_number and value == value and abs(value) <= _LARGEST:
            return float(value)
        raise ValueError(
            f"an answer is a number within ±{_LARGEST:g}, or None (untestable), not {quoted(answer)}"
        )

    def _statistics(self, runs: Sequence[Run], kinds: Kinds, origin: np.ndarray) -> dict[str, Any]:
        stories = self.stories.at(np.append(origin, [-1]))
        freedom = self.freedom
        resolution = self.resolution
        for commit, number, follows in progress(runs, "weighing runs") if len(runs) > 1 else runs:
            freedom = freedom + follows
            resolution = min(resolution, _last_digit(number))
            stories = stories.branched(np.append(kinds.bad[:, kinds.column[commit]], False), number, follows)
            stories = stories.pruned(freedom, rounding_squares(max(freedom, 1), resolution))
        return {"stories": stories, "freedom": freedom, "resolution": resolution}

    def blank(self, prior: np.ndarray) -> Self:
        return self.start(self.commits, prior, "either")

    @cached_property
    def varies(self) -> bool:
        return len({run.answer for run in self.runs}) > 1

    @cached_property
    def fitted(self) -> Fit:
        prior = shift_prior(self.direction)
        found = fit(
            self.stories, prior, self.freedom, rounding_squares(max(self.freedom, 1), self.resolution)
        )
        found.log_mass[-1] -= np.log(prior[2].sum())
        found.measured[-1] = found.expected[-1] = found.variance[-1] = 0
        return found

    @cached_property
    def log_evidence(self) -> np.ndarray:
        return log_sum(self.fitted.log_mass, axis=(1, 2, 3))

    @cached_property
    def _given_kind(self) -> np.ndarray:
        return np.exp(self.fitted.log_mass - self.log_evidence[:, None, None, None])

    @property
    def _is_sought(self) -> np.ndarray:
        """Whether each part of the change's prior goes the way that is sought."""
        return is_sought(shift_prior(self.direction)[0] < 0, self.direction)

    @cached_property
    def sought(self) -> np.ndarray:
        return (self._given_kind[:-1].sum(axis=(1, 2)) @ self._is_sought).clip(0, 1)

    @property
    def drifts(self) -> np.ndarray:
        """The probability of each way of drifting."""
        return self.changepoint.by_kind @ self._given_kind.sum(axis=(2, 3))

    def _picked(self, kind: Any, place: Any) -> _Drawn:
        """The story and part at each ``place``, which is a flat index into all that a ``kind`` has."""
        at = (kind, *np.unravel_index(place, self._given_kind.shape[1:]))
        return _Drawn(at[1], *self.stories.at(at[:3])[1:4], *(values[at] for values in self.fitted[1:]))

    @cached_property
    def _forecast(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes; then on a good commit and on a bad one, for each kind, their chances and what the levels learn.

        It is of an ordinary run: a stall tells nothing, wherever it is.
        """
        given = self._given_kind.reshape(len(self._given_kind), 1, -1)
        quantiles = np.broadcast_to((np.arange(_STORIES) + 0.5) / _STORIES, (len(given), _STORIES))
        stories = self._picked(np.arange(len(given))[:, None], drawn(given, quantiles))
        leverage = np.array([0, 1])[:, None, None] - stories.lag
        steady = 1 + STEP_VARIANCES[stories.drift, 0] + stories.level_variance
        variance = steady + leverage**2 * stories.change_variance
        mean, scale = stories.level + leverage * stories.change, stories.scale * np.sqrt(variance)

        # The nodes are quantiles of all the forecasts together, flattened so that unlikely kinds get some.
        freedom = max(self.freedom, 1)
        points = mean[..., None] + scale[..., None] * np.linspace(-2.4, 2.4, 7) * (1 + 1 / freedom)
        order = np.argsort(points, axis=None)
        mass = (
            np.broadcast_to(np.sqrt(self.changepoint.by_kind)[:, None, None], points.shape)
            .ravel()[order]
            .cumsum()
        )
        ordered = points.ravel()[order]
        nodes = np.unique(ordered[np.searchsorted(mass, mass[-1] * (np.arange(_NODES) + 0.5) / _NODES)])
        gaps = np.diff(nodes, prepend=-np.inf, append=np.inf)
        standard = (nodes - mean[..., None]) / scale[..., None]
        log_density = -(freedom + 1) / 2 * np.log1p(standard**2 / freedom)
        # A node at the edge of a wide gap stands for no more of it than the forecast itself reaches.
        widths = np.minimum(gaps[:-1], 2 * scale[..., None]) + np.minimum(gaps[1:], 2 * scale[..., None])
        chances = np.exp(log_density - log_density.max(axis=-1, keepdims=True)) * widths
        chances /= chances.sum(axis=-1, keepdims=True)
        return nodes, chances.mean(axis=2), np.log(variance / steady).mean(axis=2) / 2

    @cached_property
    def information(self) -> np.ndarray:
        """What the next number tells of the culprit, and of the size of the change."""
        if not self.follows:  # It only sets the level, which the middle does as well as anywhere.
            return binary_entropy(self.is_bad) * 1e-3
        nodes, chances, learned = self._forecast
        entropy = sum(surprise(self.expected(*chances[..., node]).clip(0)) for node in range(len(nodes)))
        left = surprise(chances).sum(axis=-1) - learned
        return TAILS[0] * np.maximum(entropy - self.expected(*left), 0)

    def _ancestors(self, query: int) -> np.ndarray:
        """For each kind, the probability of the culprits of that kind that make ``query`` bad."""
        return np.append(
            np.bincount(self.kinds.kind, self.changepoint.changed * self.ancestry.mask(query)), 0
        )

    def predictive(self, query: int) -> dict[float, float]:
        """The predictive of an ordinary run, on nodes that stand for the numbers near them."""
        nodes, (good, bad), _ = self._forecast
        chances = (self.changepoint.by_kind @ good + self._ancestors(query) @ (bad - good)).clip(0)
        return dict(zip(nodes.tolist(), (chances / chances.sum()).tolist(), strict=True))

    def log_predictive(self, query: int, answer: Any) -> float:
        """A log density, which for the first two numbers is only nominal, since nothing sets the level and scale."""
        return self.update(query, answer).log_marginal - self.log_marginal - math.log(2 * math.pi) / 2

    @cached_property
    def due_before_blame(self) -> tuple[float, float]:
        """The runs due at each end. Slowdowns often come in several steps, and the others show at the ends.

        Each end gets one run, and two more if that is out of line with its side.
        """
        kind = self.changepoint.by_kind.argmax()
        story = self._picked(kind, self._given_kind[kind].argmax())
        sink = self.ancestry.size - 1
        due = [1, 1]
        for commit, number, _ in self.runs:
            if commit < self.ancestry.n_sources or commit == sink:
                usual = story.level + ((commit == sink) - story.lag) * story.change
                due[commit == sink] += 2 * bool(abs(number - usual) > _OUT_OF_LINE * story.scale)
        return min(due[0], 3), min(due[1], 3)

    def _draws(
        self, kinds: np.ndarray, rng: np.random.Generator, parts: np.ndarray | bool = True
    ) -> tuple[np.ndarray, ...]:
        """For each of some kinds a way of drifting, σ, the good level now, and the change from some ``parts``."""
        places = np.zeros(len(kinds), int)
        for kind in np.unique(kinds):
            chances = np.exp(normalised(np.where(parts, self.fitted.log_mass[kind], -np.inf))).ravel()
            places[kinds == kind] = rng.choice(len(chances), (kinds == kind).sum(), p=chances / chances.sum())
        stories = self._picked(kinds, places)
        scale = stories.scale * np.sqrt(stories.freedom / rng.chisquare(stories.freedom))
        change = rng.normal(
            stories.measured + stories.expected * scale, scale * np.sqrt(stories.change_variance)
        )
        level = rng.normal(stories.level - stories.lag * change, scale * np.sqrt(stories.level_variance))
        return stories.drift, scale, level, change

    @cached_property
    def levels(self) -> dict[str, np.ndarray]:
        """Draws of the usual number on each side, and of the change; NaN until three numbers are told."""
        rng, by_kind = np.random.default_rng(0), self.changepoint.by_kind
        level = change = np.full(2, math.nan)
        if self.freedom >= 2:
            *_, level, change = self._draws(rng.choice(len(by_kind), _DRAWS, p=by_kind), rng)
        return {"before": level, "after": level + change, "change": change}

    @property
    def medians(self) -> dict[str, float]:
        """The medians of the `levels`. Tails are heavy, so they are steadier than the means while runs are few."""
        return {name: float(np.median(draws)) for name, draws in self.levels.items()}

    def estimates(self, prob: float) -> list[Estimate]:
        def estimate(name: str, draws: np.ndarray) -> Estimate:
            low, high = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2]).tolist()
            sd = math.inf if self.freedom == 2 else float(draws.std())  # Student's t has none yet.
            return Estimate(name, float(draws.mean()), sd, low, high)

        return [estimate(*level) for level in self.levels.items()]

    def replicate(self, answers: Sequence[Told], draws: int, rng: np.random.Generator) -> criticism.Replicas:
        """A number conflicts if it lies outside the middle 80% of its forecast. The first two of a search have none."""
        observed = np.array([number for _, number in answers], float)
        belief = self
        fresh = np.tile(observed, (draws, 1))
        for place, (query, number) in enumerate(progress(answers, "replicating answers")):
            if belief.follows and belief.freedom:
                fresh[:, place] = belief.next_numbers(query, draws, rng)
            belief = belief.after(query, number)
        low, high = np.quantile(fresh, [0.1, 0.9], axis=0)
        real, replicated = (
            ((numbers < low) | (numbers > high)).sum(axis=-1) for numbers in (observed, fresh)
        )
        return criticism.Replicas(observed, fresh, np.full(draws, real), replicated, "their forecast")

    def _world(self, kind: int | None, sought: bool, bad: np.ndarray, rng: np.random.Generator) -> Oracle:
        kinds = np.array([len(self.kinds.bad) if kind is None else kind])
        parts = kind is None or self._is_sought == sought
        drift, scale, level, change = (values[0] for values in self._draws(kinds, rng, parts))

        def run(commit: int) -> float:
            nonlocal level
            level, noise = _step(drift, scale, level, rng)
            return float(level + change * bad[commit] + noise)

        return run

    def next_numbers(self, query: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws from the whole predictive, stalls and jumps included."""
        by_kind = self.changepoint.by_kind
        kinds = rng.choice(len(by_kind), count, p=by_kind)
        drift, scale, level, change = self._draws(kinds, rng)
        bad = rng.random(count) * by_kind[kinds] < self._ancestors(query)[kinds]
        return sum(_step(drift, scale, level, rng)) + change * bad


def _step(drift: Array, scale: Array, level: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The machine's level at the next run, and that run's noise."""
    event = drawn(EVENTS[drift], np.asarray(rng.random(np.shape(drift))))
    level = rng.normal(level, scale * np.sqrt(STEP_VARIANCES[drift, event]))
    return level, rng.normal(0, scale * np.sqrt(NOISE_VARIANCES[event]))


def _last_digit(number: float) -> float:
    """The step of a number's last decimal, and 1 for a whole number."""
    exponent = int(Decimal(repr(number)).normalize().as_tuple().exponent)
    return max(10.0 ** min(exponent, 0), _FINEST * min(abs(number), 1 / _FINEST), 1 / _LARGEST)
