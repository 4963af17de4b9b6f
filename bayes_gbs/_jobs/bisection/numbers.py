"""The belief when a run gives a number: the average of two models of the noise, by their evidence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from numbers import Real
from typing import Any, Self

import numpy as np

from bayes_gbs._core import criticism
from bayes_gbs._core.belief import Oracle, Told
from bayes_gbs._core.sample import Estimate
from bayes_gbs._core.stopping import is_sure
from bayes_gbs._jobs.bisection.belief import CulpritBelief, Run
from bayes_gbs._jobs.bisection.kinds import Kinds
from bayes_gbs._jobs.bisection.modes import aspects_by_mode
from bayes_gbs._jobs.bisection.noise import NoiseModel
from bayes_gbs._jobs.bisection.normal_noise import NormalNoise
from bayes_gbs._jobs.bisection.resampled_noise import ResampledNoise
from bayes_gbs._math.information import binary_entropy, drawn, log_sum, surprise
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import quoted
from bayes_gbs.models._constants.bisection import DIRECTIONS, TAILS
from bayes_gbs.models._constants.resampling import ANY_SHAPE, first_difference

_LARGEST = 1e50
#: No number is taken to be known to more digits than this share of it.
_FINEST = 1e-12
#: A forecast puts the next number on this many nodes.
_NODES = 32
_DRAWS = 20_000
#: A run this many standard deviations from its side's level is out of line.
_OUT_OF_LINE = 3
#: Runs must go between the culprit and its parent this often. That cancels a steady drift, and where identical code has
#: two modes, the chance that they fall into line with any one commit is then under 2%.
_ALTERNATIONS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberBelief(CulpritBelief):
    """An answer is what the run measured."""

    normal: NormalNoise
    #: It needs a scale, and so begins when two numbers differ.
    resampled: ResampledNoise | None = None
    #: The step of the finest last digit among the numbers.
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
        rows, every = np.append(origin, [-1]), (*self.runs, *runs)
        normal, resampled = self.normal.at(rows), self.resampled and self.resampled.at(rows)
        start, resolution = len(self.runs), self.resolution
        if resampled is None:
            _, numbers, follows = map(np.array, zip(*every, strict=True))
            if unit := first_difference(numbers, follows):
                resampled = ResampledNoise.start(self.direction, unit, len(rows))
                normal, start, resolution = NormalNoise(self.direction).at(np.minimum(rows, 0)), 0, 1.0
        for run in progress(every[start:], "weighing runs") if len(runs) > 1 else every[start:]:
            resolution = min(resolution, _last_digit(run.answer))
            told = (
                np.append(kinds.bad[:, kinds.column[run.commit]], False),
                run.answer,
                run.follows,
                resolution,
            )
            normal, resampled = normal.after(*told), resampled and resampled.after(*told)
        return {"normal": normal, "resampled": resampled, "resolution": resolution}

    def blank(self, prior: np.ndarray) -> Self:
        return self.start(self.commits, prior, "either", normal=NormalNoise("either"))

    @cached_property
    def varies(self) -> bool:
        return len({run.answer for run in self.runs}) > 1

    @property
    def _models(self) -> list[NoiseModel]:
        return [self.normal] if self.resampled is None else [self.normal, self.resampled]

    @cached_property
    def _log_by_model(self) -> np.ndarray:
        log_prior = np.log([1 - ANY_SHAPE, ANY_SHAPE])
        return np.array([model.log_evidence + log_prior[i] for i, model in enumerate(self._models)])

    @cached_property
    def log_evidence(self) -> np.ndarray:
        return log_sum(self._log_by_model, axis=0)

    @cached_property
    def _model_given_kind(self) -> np.ndarray:
        return np.exp(self._log_by_model - self.log_evidence)

    @property
    def _model_and_kind(self) -> np.ndarray:
        """The joint posterior of the model of the noise and the kind of culprit."""
        return self._model_given_kind * self.changepoint.by_kind

    @cached_property
    def sought(self) -> np.ndarray:
        return (self._model_given_kind * [model.sought for model in self._models]).sum(axis=0)[:-1].clip(0, 1)

    @property
    def drift(self) -> float:
        """The probability that the machine drifts."""
        return float((self._model_and_kind * [model.drifts for model in self._models]).sum())

    @cached_property
    def aspects(self) -> np.ndarray:
        """The probability that a commit changed each of the ``ASPECTS``, either way."""
        joint = self._model_and_kind[:, :-1]
        by_model = np.einsum("mk,mka->ma", joint, [model.aspects[:-1] for model in self._models])
        if self.resampled is not None:
            sides = self.resampled.bad[joint[-1].argmax()]
            if (sharper := aspects_by_mode(self.resampled.pool, sides, self.direction)) is not None:
                by_model[-1] = joint[-1].sum() * sharper
        return by_model.sum(axis=0)

    def sided_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """All the numbers, and whether each is likelier than not to be from a changed commit."""
        commits, numbers, _ = map(np.array, zip(*self.runs, strict=True))
        return numbers, self.is_bad[commits] > 0.5

    @cached_property
    def _forecast(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes; then on a good commit and on a bad one, for each kind, their chances and what the levels learn.

        It is of an ordinary run: a stall tells nothing, wherever it is.
        """
        forecasts = [model.forecast for model in self._models]
        bells = [
            np.broadcast_arrays(one.mean, one.scale, one.weight * share[:, None])
            for one, share in zip(forecasts, self._model_given_kind, strict=True)
        ]
        mean, scale, weight = np.concatenate(bells, axis=-1)
        learned = (self._model_given_kind[:, None] * [one.learned for one in forecasts]).sum(axis=0)

        # The nodes are quantiles of all the forecasts together, flattened so that unlikely kinds get some.
        freedom = max(self.normal.freedom, 1)
        points = mean[..., None] + scale[..., None] * np.linspace(-2.4, 2.4, 7) * (1 + 1 / freedom)
        order = np.argsort(points, axis=None)
        mass = (np.sqrt(self.changepoint.by_kind)[:, None] * weight).repeat(points.shape[-1])[order].cumsum()
        ordered = points.ravel()[order]
        nodes = np.unique(ordered[np.searchsorted(mass, mass[-1] * (np.arange(_NODES) + 0.5) / _NODES)])
        gaps = np.diff(nodes, prepend=-np.inf, append=np.inf)
        standard = (nodes - mean[..., None]) / scale[..., None]
        log_density = -(freedom + 1) / 2 * np.log1p(standard**2 / freedom)
        # A node at the edge of a wide gap stands for no more of it than the forecast itself reaches.
        widths = np.minimum(gaps[:-1], 2 * scale[..., None]) + np.minimum(gaps[1:], 2 * scale[..., None])
        chances = np.exp(log_density - log_density.max(axis=-1, keepdims=True)) * widths
        return nodes, ((weight / chances.sum(axis=-1))[..., None, :] @ chances)[..., 0, :], learned

    @property
    def _predictive_by_side(self) -> np.ndarray:
        return self._forecast[1]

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
        return self.update(query, answer).log_marginal - self.log_marginal

    @cached_property
    def due_before_blame(self) -> tuple[float, float]:
        """The runs due at each end. Slowdowns often come in several steps, and the others show at the ends.

        Each end gets one run, and two more if that is out of line with its side.
        """
        commits, numbers = np.array([run[:2] for run in self.runs]).reshape(-1, 2).T
        ends = commits < self.ancestry.n_sources, commits == self.ancestry.size - 1
        residuals = self.normal.residuals(int(self.changepoint.by_kind.argmax()), ends[1], numbers)
        good, bad = (3 if (abs(residuals[end]) > _OUT_OF_LINE).any() else 1 for end in ends)
        return good, bad

    def shows_a_change(self, confidence: float | None) -> bool:
        """Whether it would be sure of a change from even odds.

        By Ville's inequality, a search where nothing changed then errs no more often than the confidence allows.
        """
        prior, none = sum(DIRECTIONS[self.direction]), float(self.changepoint.by_kind[-1])
        return self.varies and is_sure((1 - none) / (1 - none + none * prior / (1 - prior)), confidence)

    @cached_property
    def unconfirmed(self) -> int | None:
        """The leader or its parent, until their runs have been interleaved. None if either cannot be tested."""
        leader = int(self.changepoint.culprit.argmax())
        pair = [leader, *self.commits.parents[leader][:1]]
        if self.closed.intersection(pair):
            return None
        turns = [commit for commit, _ in groupby(run.commit for run in self.runs if run.commit in pair)]
        return None if len(turns) > _ALTERNATIONS else pair[-1] if turns[-1:] == [leader] else leader

    def _drawn_models(self, count: int, rng: np.random.Generator) -> list[tuple[NoiseModel, np.ndarray]]:
        """``count`` draws from the posterior, as each model with the kinds that were drawn with it."""
        joint = self._model_and_kind
        place, kinds = np.divmod(drawn(joint.ravel(), rng.random(count)), joint.shape[1])
        return [(model, kinds[place == i]) for i, model in enumerate(self._models)]

    @cached_property
    def levels(self) -> dict[str, np.ndarray]:
        """Draws of the usual number on each side, and of the change; NaN until three numbers are told."""
        rng = np.random.default_rng(0)
        level = change = np.full(2, math.nan)
        if self.normal.freedom >= 2:
            draws = np.hstack([model.levels(kinds, rng) for model, kinds in self._drawn_models(_DRAWS, rng)])
            level, change = rng.permutation(draws, axis=1)
        return {"before": level, "after": level + change, "change": change}

    @property
    def medians(self) -> dict[str, float]:
        """The medians of the `levels`. Tails are heavy, so they are steadier than the means while runs are few."""
        return {name: float(np.median(draws)) for name, draws in self.levels.items()}

    def estimates(self, prob: float) -> list[Estimate]:
        def estimate(name: str, draws: np.ndarray) -> Estimate:
            low, high = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2]).tolist()
            sd = math.inf if self.normal.freedom == 2 else float(draws.std())  # Student's t has none yet.
            return Estimate(name, float(draws.mean()), sd, low, high)

        return [estimate(*level) for level in self.levels.items()]

    def replicate(self, answers: Sequence[Told], draws: int, rng: np.random.Generator) -> criticism.Replicas:
        """A number conflicts if it lies outside the middle 80% of its forecast. The first two of a search have none."""
        observed = np.array([number for _, number in answers], float)
        belief = self
        fresh = np.tile(observed, (draws, 1))
        for place, (query, number) in enumerate(progress(answers, "replicating answers")):
            if belief.follows and belief.normal.freedom:
                fresh[:, place] = belief.next_numbers(query, draws, rng)
            belief = belief.after(query, number)
        low, high = np.quantile(fresh, [0.1, 0.9], axis=0)
        real, replicated = (
            ((numbers < low) | (numbers > high)).sum(axis=-1) for numbers in (observed, fresh)
        )
        return criticism.Replicas(observed, fresh, np.full(draws, real), replicated, "their forecast")

    def _world(self, kind: int | None, sought: bool, bad: np.ndarray, rng: np.random.Generator) -> Oracle:
        row = len(self.kinds.bad) if kind is None else kind
        chances = self._model_given_kind[:, row]
        if kind is not None:
            chances = chances * abs(np.array([model.sought[row] for model in self._models]) - (not sought))
        model = self._models[drawn(chances, np.float64(rng.random()))]
        run = model.worlds(np.array([row]), None if kind is None else sought, rng)
        return lambda commit: float(run(bad[[commit]])[0])

    def next_numbers(self, query: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws from the whole predictive, stalls and jumps included."""
        by_kind, if_bad = self.changepoint.by_kind, self._ancestors(query)
        numbers = [
            model.worlds(kinds, None, rng)(rng.random(len(kinds)) * by_kind[kinds] < if_bad[kinds])
            for model, kinds in self._drawn_models(count, rng)
        ]
        return rng.permutation(np.concatenate(numbers))


def _last_digit(number: float) -> float:
    """The step of a number's last decimal, and 1 for a whole number."""
    exponent = int(Decimal(repr(number)).normalize().as_tuple().exponent)
    return max(10.0 ** min(exponent, 0), _FINEST * min(abs(number), 1 / _FINEST), 1 / _LARGEST)
