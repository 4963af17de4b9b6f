"""What a design's answer is expected to tell, from weighted particles.

It is the mean divergence of the posterior after the answer from the posterior now. The mean is over every answer
where they are few, and otherwise over simulated ones: nested Monte Carlo, with the same numbers for every design.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs._core.sample import Sample, resampled
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import surprise
from bayes_gbs._programs.batches import Traceable
from bayes_gbs._programs.program import Program
from bayes_gbs._programs.runs import Values, keys, log_chances, rows_of, simulate

#: Designs are scored this many at a time.
BLOCK = 48
#: A target's values are put in at most this many groups, of at least this many particles on average.
_MOST_GROUPS, _GROUP_SIZE = 32, 16


class Effort(NamedTuple):
    """How many particles to score on, and how many answers to simulate."""

    particles: int
    answers: int


class Judge(NamedTuple):
    """What scores designs.

    Attributes
    ----------
    groups
        For a target with nuisance: 2 by groups by particles, 1 where a particle's target lies in the group. The
        second grouping ignores the target, and so measures what chance alone adds.
    options, keys
        Every answer, or else the keys with which the first particles simulate one each.
    """

    values: Values
    weights: Any
    groups: Any
    options: Values | None
    keys: Any

    @classmethod
    def of(
        cls,
        values: Values,
        weights: np.ndarray,
        aim: Aim | None,
        options: Values | None,
        effort: Effort,
        rng: np.random.Generator,
    ) -> Judge:
        count, groups = effort.particles, None
        n_groups = min(count // _GROUP_SIZE, _MOST_GROUPS)
        labels: np.ndarray | None
        if aim is not None and aim.labels is not None:
            # An unlikely value of the target gets more than its share of particles, each of less weight.
            thinning = np.sqrt(np.bincount(aim.labels, weights))[aim.labels]
            rows = resampled(weights / np.where(thinning > 0, thinning, 1), count, rng)
            own, labels = thinning[rows], np.stack([aim.labels[rows], np.zeros(count, int)])
        else:
            rows, own = resampled(weights, count, rng), np.ones(count)
            labels = (
                None
                if aim is None
                else np.stack([cells := _cells(aim.points[rows], n_groups), rng.permutation(cells)])
            )
        if labels is not None:
            groups = (labels[:, None] == np.arange(_MOST_GROUPS)[:, None]).astype(float)
        drawing = keys(rng, effort.answers) if options is None else None
        with jax.enable_x64(True):
            return jax.device_put(cls(rows_of(values, rows), own / own.sum(), groups, options, drawing))

    def scores(self, program: Program, splits: Sequence[Traceable]) -> np.ndarray:
        """In nats."""
        return program.over(_information, splits, None, self, BLOCK)


class Aim(NamedTuple):
    """Each particle's target: a ``label`` if it takes few values, and otherwise a point."""

    labels: np.ndarray | None
    points: np.ndarray

    @classmethod
    def of(cls, sample: Sample, targets: Sequence[str], scales: np.ndarray) -> Aim | None:
        """None if the particles agree on the target, so that only the rest is left to learn."""
        points = np.column_stack([column.values for column in sample.select(targets)]) / scales
        alive = sample.weights > 0
        first, place = distinct(points[alive])
        if len(first) == 1:
            return None
        labels = np.zeros(len(points), int)
        labels[alive] = place
        return cls(labels if len(first) <= _MOST_GROUPS else None, points)


def _cells(points: np.ndarray, count: int) -> np.ndarray:
    """Halve the points again and again along their widest coordinate. Equal points stay together."""
    labels = np.zeros(len(points), int)
    for depth in range(count.bit_length() - 1):
        for label in np.unique(labels):
            own = np.flatnonzero(labels == label)
            along = points[own, points[own].std(axis=0).argmax()]
            middle = np.median(along)
            labels[own] += (along > middle if middle < along.max() else along >= middle) << depth
    return labels


def _information(program: Program, design: Any, _: Any, judge: Judge) -> Any:
    values, weights, groups, options, drawing = judge
    if options is not None:
        chances = jnp.exp(log_chances(program, design, None, (options, values)))
        chances /= jnp.maximum(chances.sum(axis=1, keepdims=True), 1e-300)  # A masked answer has no density.
        if groups is None:
            return surprise(weights @ chances).sum() - weights @ surprise(chances).sum(axis=1)
        joint = groups @ (weights[:, None] * chances)
        information = (
            surprise(joint.sum(axis=1)).sum(axis=1)
            + surprise(joint.sum(axis=2)).sum(axis=1)
            - surprise(joint).sum(axis=(1, 2))
        )
        return information[0] - information[1]
    answers = simulate(program, design, drawing, rows_of(values, slice(len(drawing))))
    log_chance = jax.vmap(jax.vmap(partial(program.log_chance, design), (None, 0)), (0, None))(
        answers, values
    )
    log_chance = jnp.nan_to_num(jnp.maximum(log_chance - log_chance.max(axis=1, keepdims=True), -700))
    after, shares = weights * jnp.exp(log_chance), weights[: len(drawing)] / weights[: len(drawing)].sum()
    total = after.sum(axis=1)
    if groups is None:
        return shares @ ((after * log_chance).sum(axis=1) / total - jnp.log(total))
    later, now = groups @ after.T / total, (groups @ weights)[..., None]
    information = (-surprise(later) - later * jnp.log(jnp.where(now > 0, now, 1))).sum(axis=1) @ shares
    return information[0] - information[1]
