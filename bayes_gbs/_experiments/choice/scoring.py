"""Scoring designs on a sample of the posterior, each by the estimator that suits it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from bayes_gbs._core.sample import resampled
from bayes_gbs._experiments.batches import Traceable
from bayes_gbs._experiments.choice import futures
from bayes_gbs._experiments.choice.courses import Course
from bayes_gbs._experiments.choice.futures import Neighborhoods, ScoringSample
from bayes_gbs._experiments.choice.gaussianising import NormalScores
from bayes_gbs._experiments.choice.geometry import Geometry
from bayes_gbs._experiments.choice.goals import (
    AllInformation,
    AnyGoal,
    ClassInformation,
    Loss,
    TargetInformation,
    Variance,
)
from bayes_gbs._experiments.choice.objective import MOST_CLASSES, Objective
from bayes_gbs._experiments.runs import rows_of
from bayes_gbs._math.cells import median_cells
from bayes_gbs._support.keys import keys

if TYPE_CHECKING:
    from bayes_gbs._experiments.belief import ModelBelief

#: Designs are scored this many at a time, or fewer if their arrays would hold more than so many numbers.
BLOCK, _BLOCK_NUMBERS = 48, 2**22
#: The Fisher information is estimated from this many answers for each dimension of an answer's event.
_FISHER_ANSWERS = 16


class Effort(NamedTuple):
    """How well to score.

    Attributes
    ----------
    particles, answers
        How many particles weigh how many simulated answers. A goal other than all the latents takes twice the
        particles, since it divides them by their target.
    entries
        Where the answers are enumerated instead, four times the particles weigh them, up to this product of the two.
    sharp
        A design is sharp once the mean of 1 / the effective number of particles that its answers leave exceeds this;
        for such other goals, a quarter of this.
    block
        The most designs at a time.
    """

    particles: int
    answers: int
    entries: int
    sharp: float
    block: int


#: For searching many designs, for choosing among the best, and for showing to the user.
ROUGH = Effort(128, 12, 2**13, 0.3, BLOCK)
CAREFUL = Effort(512, 64, 2**16, 0.2, 16)
REPORTED = Effort(2048, 64, 2**18, 0.04, 4)


class Scorer:
    """Scores any designs on the same particles and random numbers, so that their differences are precise.

    The particles are drawn from the belief's values by ``weights``. With a ``course``, each design is a sequence.
    """

    def __init__(
        self,
        belief: ModelBelief,
        weights: np.ndarray,
        objective: Objective,
        effort: Effort,
        rng: np.random.Generator,
        course: Course | None = None,
    ) -> None:
        self._belief, self._weights = belief, weights
        self._program = belief.program
        self._targets = objective.sites
        self._course, self._runner = course, course or belief.program
        self._options = None if course else belief.setup.options
        self._is_moving, self._is_net = objective.is_moving, objective.is_net
        self._most_doubt: float | None = None
        self._has_discrete_target = not self._program.discrete.isdisjoint(self._targets)
        self._kind = objective.goal
        self._effort = effort
        self._rng = rng
        if self._options is None:
            self._n_answers = effort.answers
            count = effort.particles * (1 if self._kind is AllInformation else 2)
        else:
            self._n_answers = len(next(iter(self._options.values())))
            count = min(4 * effort.particles, effort.entries // self._n_answers)
        # A sum over all of a few fixed rows is exact. Simulated answers and normal scores need equal weights.
        is_few = belief.setup.rows is not None and len(weights) <= count
        is_exact = is_few and self._options is not None and self._kind is not TargetInformation
        rows, weights = (
            (np.arange(len(weights)), weights) if is_exact else _drawn(objective, weights, count, rng)
        )
        values = rows_of(belief.values, rows)
        self._table = objective.table[rows]
        self._geometry = Geometry(belief, values, rng)
        drawing = keys(rng, self._n_answers) if self._options is None else None
        particles = ScoringSample(
            values,
            weights,
            self._options,
            drawing,
            float(not is_exact),
            self._goal(weights),
            dict.fromkeys(self._targets) if self._is_moving else None,
        )
        with jax.enable_x64(True):
            self._particles = jax.device_put(particles)

    def scores(self, splits: Sequence[Traceable]) -> np.ndarray:
        """The worth of each design to the goal: for information, in nats."""
        worth, concentration, doubt = self._runner.over(
            futures.plain_worth, splits, None, self._particles, self._block()
        )
        sharp = concentration > self._effort.sharp / (1 if self._kind is AllInformation else 4)
        if sharp.any() and self._options is None:
            worth[sharp] = self._sharp_scores(list(compress(splits, sharp)), worth[sharp])
        if self._is_net and np.isfinite(worth).any():
            # From that of the worst design that was first seen, so that a worth stays positive to set against a cost.
            self._most_doubt = (
                doubt[np.isfinite(worth)].max() if self._most_doubt is None else self._most_doubt
            )
            worth += self._most_doubt - doubt
        return worth

    def _sharp_scores(self, splits: Sequence[Traceable], plain: np.ndarray) -> np.ndarray:
        """The scores of designs whose answers are sharp; their ``plain`` scores where there are no better."""
        if self._kind in (ClassInformation, Loss):
            return self._by_regression(splits).max(axis=0)
        if (around := self._neighborhoods) is None:
            return plain if self._kind is AllInformation else self._by_regression(splits).max(axis=0)
        over = self._runner.over
        shared = (self._particles, around)
        size = self._block(evaluations=2 * around.scores.shape[1] * around.keys.shape[1])
        worth, heavy, hard_edge = over(futures.worth_by_fisher, splits, None, shared, size)
        if (heavy := heavy & ~hard_edge).any():
            worth[heavy] = over(futures.worth_by_quadratic, list(compress(splits, heavy)), None, shared, size)
        if self._kind is AllInformation:
            return worth + self._hidden_by_tempering(splits)
        unseen = hard_edge | self._has_discrete_target  # The gradients do not show all that is told.
        if unseen.any():
            worth[unseen] = np.fmax(
                worth[unseen], self._by_regression(list(compress(splits, unseen))).max(axis=0)
            )
        return worth

    def _by_regression(self, splits: Sequence[Traceable]) -> np.ndarray:
        """The estimates of `futures.worth_by_regression` by designs, but for a Gaussian's of a discrete target."""
        shared = self._particles, self._all_keys
        found = self._runner.over(futures.worth_by_regression, splits, None, shared, self._block())
        return np.array(found[:2] if self._has_discrete_target else found)

    def _hidden_by_tempering(self, splits: Sequence[Traceable]) -> np.ndarray | float:
        """What sharp answers tell of the discrete latents, beyond what their tempered likelihood shows."""
        if self._of_discrete_latents is None:
            return 0.0
        tempered, by_nearness = self._of_discrete_latents._by_regression(splits)
        return np.maximum(by_nearness - tempered, 0)

    @cached_property
    def _of_discrete_latents(self) -> Scorer | None:
        sites = tuple(name for name in self._program.latents if name in self._program.discrete)
        if not sites:
            return None
        return Scorer(
            self._belief,
            self._weights,
            Objective.about(self._belief, sites),
            self._effort,
            self._rng,
            self._course,
        )

    def _goal(self, weights: np.ndarray) -> AnyGoal:
        table = self._table
        if self._kind is ClassInformation:
            return ClassInformation(np.eye(MOST_CLASSES)[table])
        if self._kind is Variance:
            return Variance(table - weights @ table)
        if self._kind is Loss:
            return Loss(table)
        normal = self._geometry.normal if self._options is None else None
        everything = AllInformation(0 * weights if normal is None else (normal.scores**2).sum(axis=1) / 2)
        if self._kind is AllInformation:
            return everything
        # Each cell should keep a few of the particles that an answer leaves.
        left = len(table) / 8 if self._options is not None else futures.fewest_effective(len(table))
        depth = int(np.log2(min(left / 2, MOST_CLASSES)))
        cells = ClassInformation(np.eye(2**depth)[median_cells(table, depth)])
        return TargetInformation(self._target_scores.scores, cells, everything)

    @cached_property
    def _target_scores(self) -> NormalScores:
        """The normal scores of as many of the target's elements as the particles can show a covariance of."""
        return NormalScores.of(self._table[:, : len(self._table) // 4], self._rng)

    @cached_property
    def _all_keys(self) -> np.ndarray:
        """A key for each particle, of which the first are those that simulate the answers."""
        return np.concatenate([self._particles.keys, keys(self._rng, len(self._table) - self._n_answers)])

    @cached_property
    def _neighborhoods(self) -> Neighborhoods | None:
        """Around the particles that simulate answers; None if steps in the latents would not show all."""
        if (
            self._is_moving
            or not self._belief.has_exact_likelihood
            or (normal := self._geometry.normal) is None
        ):
            return None
        nudged, n_axes = self._geometry.nudged(self._n_answers), normal.scores.shape[1]
        gradients = np.zeros((self._n_answers, n_axes, 0))
        if self._kind is not AllInformation:
            gradients = self._geometry.gradients(nudged, self._targets)
        if self._kind is TargetInformation:
            gradients = self._target_scores.of_changes(gradients[..., : len(self._target_scores.root)])
        drawing = keys(self._rng, self._n_answers, _FISHER_ANSWERS * min(self._program.event_size, n_axes))
        with jax.enable_x64(True):
            return jax.device_put(Neighborhoods(normal.scores, nudged, gradients, drawing))

    def _block(self, evaluations: int = 0) -> int:
        """How many designs fit in a block, if each answer is also evaluated so often for its Fisher information."""
        size = sum(like.size for like in self._runner.answers.values())
        numbers = self._n_answers * (len(self._table) + evaluations) * size
        return int(np.clip(_BLOCK_NUMBERS // numbers, 1, self._effort.block))


def _drawn(
    objective: Objective, weights: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows in random order, and their weights. An unlikely class gets more than its share, each of less weight."""
    thinning = np.ones(len(weights))
    if objective.goal is ClassInformation:
        thinning = np.sqrt(np.bincount(objective.table, weights))[objective.table]
    rows = resampled(weights / np.where(thinning > 0, thinning, 1), count, rng)
    return rows, thinning[rows] / thinning[rows].sum()
