"""Scoring designs on a sample of the posterior: setting up a goal, and picking the estimator that suits each design."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from bayes_gbs._core.sample import Sample, resampled
from bayes_gbs._math.cells import distinct
from bayes_gbs._programs import futures
from bayes_gbs._programs.batches import Traceable
from bayes_gbs._programs.futures import STEP, Neighborhoods, Particles
from bayes_gbs._programs.gaussianising import NormalScores
from bayes_gbs._programs.goals import (
    AllInformation,
    AnyGoal,
    ClassInformation,
    Loss,
    TargetInformation,
    Variance,
)
from bayes_gbs._programs.handlers import seed_key
from bayes_gbs._programs.program import Program
from bayes_gbs._programs.runs import Values, first_row, keys, rows_of

#: Designs are scored this many at a time, or fewer if their arrays would hold more than so many numbers.
BLOCK, _BLOCK_NUMBERS = 48, 2**22
#: A target with more values is treated as a continuous one.
_MOST_CLASSES = 32
#: With more continuous coordinates, the Fisher information is too dear, and sharp answers are scored too low.
MOST_COORDINATES = 100
#: The Fisher information is estimated from this many answers for each dimension of an answer's event.
_FISHER_ANSWERS = 16


class Effort(NamedTuple):
    """How well to score.

    Attributes
    ----------
    particles, answers
        How many particles weigh how many simulated answers. A goal with features takes twice the particles.
    entries
        Where the answers are enumerated instead: particles × answers.
    sharp
        Answers count as sharp once the mean of 1 / the effective number of particles that they leave exceeds this,
        or for a goal with features a quarter of it.
    block
        The most designs at a time.
    """

    particles: int
    answers: int
    entries: int
    sharp: float
    block: int


ROUGH = Effort(128, 12, 2**13, 0.3, BLOCK)
CAREFUL = Effort(512, 64, 2**16, 0.2, 16)
REPORTED = Effort(2048, 64, 2**18, 0.04, 4)


@dataclass(frozen=True, eq=False)
class Objective:
    """What designs are scored for, at every particle of a belief.

    Attributes
    ----------
    kind
        The class of its goal.
    table
        Particles by the target's elements, or by the decisions' losses; for classes, each particle's own.
    targets
        The sites whose elements the table holds.
    """

    kind: type
    table: np.ndarray | None = None
    targets: tuple[str, ...] = ()

    @classmethod
    def information(cls, sample: Sample, targets: tuple[str, ...]) -> Objective:
        """About some sites, where others are nuisance."""
        points, alive = elements(sample, targets), sample.weights > 0
        first, place = distinct(points[alive])
        if len(first) > _MOST_CLASSES:
            return cls(TargetInformation, points, targets)
        classes = np.zeros(len(points), int)
        classes[alive] = place
        return cls(ClassInformation, classes)

    def or_everything(self, weights: np.ndarray) -> Objective:
        """Information about all the latents where the particles agree, since only that can bring a rival back."""
        agree = self.table is not None and not np.ptp(self.table[weights > 0], axis=0).any()
        return Objective(AllInformation) if agree else self


def elements(sample: Sample, sites: Sequence[str]) -> np.ndarray:
    """Particles by the elements of some sites."""
    return np.column_stack([column.values for column in sample.select(sites)]).astype(float)


class Scorer:
    """Scores any designs on the same particles and random numbers, so that their differences are precise."""

    def __init__(
        self,
        program: Program,
        values: Values,
        weights: np.ndarray,
        fixed: bool,
        options: Values | None,
        objective: Objective,
        effort: Effort,
        rng: np.random.Generator,
    ) -> None:
        self._program, self._objective, self._effort, self._rng = program, objective, effort, rng
        self._has_features = objective.kind is not AllInformation
        self._n_answers = effort.answers if options is None else len(next(iter(options.values())))
        count = effort.particles * (2 if self._has_features else 1)
        count = count if options is None else min(4 * effort.particles, effort.entries // self._n_answers)
        is_whole = (
            fixed
            and options is not None
            and objective.kind is not TargetInformation
            and len(weights) <= count
        )
        self._rows, shares = (np.arange(len(weights)), weights) if is_whole else self._drawn(weights, count)
        self._values, self._options = rows_of(values, self._rows), options
        drawing = keys(rng, self._n_answers) if options is None else None
        with jax.enable_x64(True):
            self._particles = jax.device_put(
                Particles(self._values, shares, options, drawing, float(not is_whole), self._goal(shares))
            )

    def scores(self, splits: Sequence[Traceable]) -> np.ndarray:
        """The worth of each design to the goal: for information, in nats."""
        worth, concentration = self._program.over(
            futures.plain_worth, splits, None, self._particles, self._block(0)
        )
        sharp = np.flatnonzero(concentration > self._effort.sharp / (4 if self._has_features else 1))
        if len(sharp) and self._options is None:
            worth[sharp] = self._sharp_scores([splits[place] for place in sharp], worth[sharp])
        return worth

    def _sharp_scores(self, splits: Sequence[Traceable], plain: np.ndarray) -> np.ndarray:
        """Those of designs whose answers are sharp; their ``plain`` scores where there are no better."""
        over = self._program.over
        if self._objective.kind in (ClassInformation, Loss):
            return over(
                futures.worth_by_regression, splits, None, (self._particles, self._all_keys), self._block(0)
            )
        if (around := self._neighborhoods) is None:
            return plain
        shared, size = (
            (self._particles, around),
            self._block(2 * around.scores.shape[1] * around.keys.shape[1]),
        )
        worth, heavy_tails = over(futures.worth_by_fisher, splits, None, shared, size)
        if heavy_tails.any():
            heavy = [splits[place] for place in np.flatnonzero(heavy_tails)]
            worth[heavy_tails] = over(futures.worth_by_quadratic, heavy, None, shared, size)
        return worth

    def _drawn(self, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows in random order, and their weights. An unlikely class gets more than its share, each of less weight."""
        thinning = np.ones(len(weights))
        if self._objective.kind is ClassInformation:
            classes: Any = self._objective.table
            thinning = np.sqrt(np.bincount(classes, weights))[classes]
        rows = resampled(weights / np.where(thinning > 0, thinning, 1), count, self._rng)
        return rows, thinning[rows] / thinning[rows].sum()

    def _goal(self, weights: np.ndarray) -> AnyGoal:
        kind, table = self._objective.kind, self._table
        if kind is ClassInformation:
            return ClassInformation(np.eye(_MOST_CLASSES)[table])
        if kind is Variance:
            return Variance(table - weights @ table)
        if kind is Loss:
            return Loss(table)
        latents = self._latent_scores if self._options is None else None
        everything = AllInformation(
            np.zeros(len(weights)) if latents is None else (latents.scores**2).sum(axis=1) / 2
        )
        if kind is AllInformation:
            return everything
        # Each cell should keep a few of the particles that an answer leaves.
        left = len(weights) / 8 if self._options is not None else futures.fewest_effective(len(weights))
        depth = int(np.log2(min(left / 2, _MOST_CLASSES)))
        cells = ClassInformation(np.eye(2**depth)[_cells(table, depth)])
        return TargetInformation(self._target_scores.scores, cells, everything)

    @cached_property
    def _table(self) -> Any:
        return None if self._objective.table is None else self._objective.table[self._rows]

    @cached_property
    def _target_scores(self) -> NormalScores:
        return NormalScores.of(self._table[:, : len(self._rows) // 4], self._rng)

    @cached_property
    def _free(self) -> Values:
        """The coordinates of the particles' continuous latents."""
        program = self._program
        return first_row(program.over(_unconstrained, [program.first], None, self._values))

    @cached_property
    def _latent_scores(self) -> NormalScores | None:
        """None if there are no continuous coordinates, or too many."""
        columns = [own.reshape(len(own), -1) for own in self._free.values()]
        if not 0 < sum(own.shape[1] for own in columns) <= MOST_COORDINATES:
            return None
        return NormalScores.of(np.hstack(columns), self._rng)

    @cached_property
    def _all_keys(self) -> np.ndarray:
        """One for each particle, of which the first are those that simulate the answers."""
        return np.concatenate([self._particles.keys, keys(self._rng, len(self._rows) - self._n_answers)])

    @cached_property
    def _neighborhoods(self) -> Neighborhoods | None:
        program, count, latents = self._program, self._n_answers, self._latent_scores
        if latents is None:
            return None
        steps = STEP * np.array([-1, 1])[:, None, None] * latents.directions(count)[:, None]
        shape, origins = steps.shape[:3], np.repeat(np.arange(count), 2 * steps.shape[2])
        ends = np.cumsum([own[0].size for own in self._free.values()])
        parts = np.split(steps.reshape(len(origins), -1), ends[:-1], axis=1)
        free = {
            name: own[origins] + part.reshape(-1, *own.shape[1:])
            for (name, own), part in zip(self._free.items(), parts, strict=True)
        }
        nudged = first_row(
            program.over(_constrained, [program.first], None, (free, rows_of(self._values, origins)))
        )
        gradients = np.zeros((count, shape[2], 0))
        if self._has_features:
            sites = program.with_derived(nudged)
            down, up = np.concatenate(
                [sites[name].reshape(*shape, -1).astype(float) for name in self._objective.targets], axis=-1
            ).swapaxes(0, 1)
            gradients = np.nan_to_num((up - down) / (2 * STEP))
        if self._objective.kind is TargetInformation:
            gradients = self._target_scores.of_changes(gradients[..., : len(self._target_scores.root)])
        drawing = keys(self._rng, count, _FISHER_ANSWERS * min(program.event_size, shape[2]))
        by_axis = {name: own.reshape(*shape, *own.shape[1:]) for name, own in nudged.items()}
        with jax.enable_x64(True):
            return jax.device_put(Neighborhoods(latents.scores, by_axis, gradients, drawing))

    def _block(self, evaluations: int) -> int:
        """How many designs fit in a block, if each answer is also evaluated so often for its Fisher information."""
        size = sum(own.size for own in self._program.answers.values())
        numbers = self._n_answers * (len(self._rows) + evaluations) * size
        return int(np.clip(_BLOCK_NUMBERS // numbers, 1, self._effort.block))


def _unconstrained(program: Program, _: Any, __: Any, values: Values) -> Values:
    names = [name for name in program.latents if name not in program.discrete]
    keys = jax.random.split(seed_key(0), len(next(iter(values.values()))))
    return jax.vmap(lambda own, key: program.unconstrained(own, names, key))(values, keys)


def _constrained(program: Program, _: Any, __: Any, shared: tuple[Values, Values]) -> Values:
    return jax.vmap(program.constrained)(*shared)


def _cells(points: np.ndarray, depth: int) -> np.ndarray:
    """Halve the points ``depth`` times, each time along the widest standardised coordinate. Equal points stay together."""
    labels, points = (
        np.zeros(len(points), int),
        points / np.where(points.std(axis=0) > 0, points.std(axis=0), 1),
    )
    for level in range(depth):
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            along = points[members, points[members].std(axis=0).argmax()]
            middle = np.median(along)
            labels[members] += (along > middle if middle < along.max() else along >= middle) << level
    return labels
