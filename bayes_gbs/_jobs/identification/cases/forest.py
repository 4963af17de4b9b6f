"""The fast form of `models.case_forest`, for many searches at once: each array's first axis is the search."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_gbs._math.blending import (
    INDEPENDENT,
    PLAIN,
    blended,
    outsider_log_odds,
    resolution,
    strangeness,
    support,
)
from bayes_gbs._math.information import log_sum, surprise

#: Once a question would remove this share of the leader's doubt it is worth asking, however little that is.
DOUBT_SHARE = 0.1
#: In single precision, information below this is rounding.
LEAST_VISIBLE = 1e-5
#: Smaller weights change no sum, and their products would be subnormal numbers, which are slow.
_LEAST_LOG_WEIGHT = -30.0


class Blending(NamedTuple):
    """What cross-validation fits. ``floor`` is the information, in nats, that makes a question worth asking."""

    powers: np.ndarray = PLAIN
    novelty: np.ndarray = INDEPENDENT
    floor: float = 0.0

    def least_information(self, leading: np.ndarray) -> np.ndarray:
        """The information that a question needs. With no floor it needs none, since it may let the next one tell."""
        least = np.minimum(self.floor, DOUBT_SHARE * (1 - leading)) + LEAST_VISIBLE
        return least if self.floor else least - 1


class Opinions(NamedTuple):
    """All that the posterior needs of some answers, as `_math.blending` defines it."""

    support: np.ndarray
    resolution: np.ndarray
    strangeness: np.ndarray

    def log_labels(self, log_prior: np.ndarray, powers: np.ndarray) -> np.ndarray:
        """The log posterior of the labels, given that the truth is one of them."""
        return blended(log_prior, self.support, self.resolution, powers)

    def posterior(self, log_prior: np.ndarray, blend: Blending, none_of_these: float) -> np.ndarray:
        """The probability of each label, and last of "none of these"."""
        odds = outsider_log_odds(none_of_these, self.strangeness, blend.novelty)[:, None]
        return np.exp(np.hstack([self.log_labels(log_prior, blend.powers), odds]) - np.logaddexp(0, odds))


class Pooled(NamedTuple):
    """The rows' ``weights`` under the trees' even average, and the log probability of the answers under each tree."""

    weights: np.ndarray
    log_trees: np.ndarray
    opinions: Opinions


@dataclass(frozen=True, eq=False)
class Forest:
    """A row is one label's part of one leaf. Rows come in blocks, by label and then by tree.

    Attributes
    ----------
    chances
        Outcomes by rows, with a last row for all the cases together.
    counts
        The cases in each row. A block's first row is the root, with the label's typical answers and its imagined cases.
    sizes
        Labels by trees: the rows in each block.
    starts
        The first outcome of each query.
    """

    chances: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray
    starts: np.ndarray

    @cached_property
    def label(self) -> np.ndarray:
        """The label of each row."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes.sum(axis=1))

    @cached_property
    def tree(self) -> np.ndarray:
        """The tree of each row."""
        return np.repeat(np.arange(self.sizes.size) % self.sizes.shape[1], self.sizes.ravel())

    @cached_property
    def share(self) -> np.ndarray:
        """Each row's prior probability within its tree."""
        return self.counts * (self.sizes.shape[1] / self.counts.sum())

    @cached_property
    def prior(self) -> np.ndarray:
        """The prior probability of each label."""
        return np.bincount(self.label, self.counts) / self.counts.sum()

    @cached_property
    def _blocks(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes.ravel()

    def block(self, query: int) -> np.ndarray:
        """The chances of one query's outcomes, rows by outcomes."""
        return np.split(self.chances, self.starts[1:])[query].T

    def pooled(self, log_likelihood: np.ndarray) -> Pooled:
        """Bayes' rule within each tree, from each row's log likelihood."""
        sizes, n_trees, dtype = self.sizes.ravel(), self.sizes.shape[1], log_likelihood.dtype
        weights = log_likelihood[:, :-1] + np.log(self.share).astype(dtype)
        top = np.maximum.reduceat(weights, self._blocks, axis=1)
        weights -= np.repeat(top, sizes, axis=1)
        np.exp(np.maximum(weights, _LEAST_LOG_WEIGHT, out=weights), out=weights)
        sums = np.add.reduceat(weights, self._blocks, axis=1)
        log_blocks = (top + np.log(sums)).reshape(-1, *self.sizes.shape)
        log_trees = log_sum(log_blocks, axis=1)
        blocks = np.exp(np.maximum(log_blocks - log_trees[:, None], _LEAST_LOG_WEIGHT))
        weights *= np.repeat(blocks.reshape(sums.shape) / (n_trees * sums), sizes, axis=1)

        log_roots = log_likelihood[:, self._blocks[::n_trees]] + np.log(self.prior)
        roots = np.exp(log_roots - log_sum(log_roots, axis=1, keepdims=True))
        supports = support(blocks.mean(axis=2), roots, self.prior)
        resolved = resolution(n_trees * np.vecdot(weights, weights), self.share @ self.share / n_trees)
        log_ratio = log_likelihood[:, -1] - log_sum(log_trees, axis=1) + np.log(n_trees)
        opinions = Opinions(supports, resolved, strangeness(log_ratio, resolved, supports, self.prior))
        return Pooled(weights, log_trees, opinions)

    def information(self, weights: np.ndarray, log_odds: np.ndarray, blend: Blending) -> np.ndarray:
        """What each query tells of the label, or of "none of these".

        ``weights`` sum to 1. Beside them that has ``log_odds``. It answers like all the cases as far as
        the blend trusts such a likelihood, and otherwise as the weights do.
        """
        weights, ends = weights.astype(np.float32, copy=False), np.cumsum(self.sizes.sum(axis=1))
        joint = np.empty((len(ends) + 1, len(weights), len(self.chances)), np.float32)
        for label, rows in enumerate(map(slice, [0, *ends], ends)):
            np.matmul(weights[:, rows], self.chances[:, rows].T, out=joint[label])
        odds, trust = np.exp(np.minimum(log_odds, -_LEAST_LOG_WEIGHT))[:, None], min(blend.novelty[0], 1)
        joint[-1] = odds * (trust * self.chances[:, -1] + (1 - trust) * joint[:-1].sum(axis=0))
        joint += 1e-30
        # Each query is normalised by its own sums, in which most rounding errors of single precision then cancel.
        labels, answers = np.add.reduceat(joint, self.starts, axis=2).astype(float), joint.sum(axis=0)
        total = labels.sum(axis=0)
        after = -sum(mass * np.log(mass / answers) for mass in joint)
        after = np.add.reduceat(after, self.starts, axis=1, dtype=float) / total
        return np.maximum(surprise(labels / total).sum(axis=0) - after, 0)
