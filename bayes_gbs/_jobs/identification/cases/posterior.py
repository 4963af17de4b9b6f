"""A forest as a finite class, whose posterior is not Bayes' rule over all its rows at once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._finite.joint import Joint
from bayes_gbs._finite.likelihood import plausible
from bayes_gbs._finite.masses import Masses, Split, row_weights
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.scores import Scores, Scoring
from bayes_gbs._finite.space import Layout, Space
from bayes_gbs._jobs.identification.cases.cases import Cases
from bayes_gbs._jobs.identification.cases.forest import Blending, Forest
from bayes_gbs._jobs.identification.cases.likelihood import Learned
from bayes_gbs._math.blending import outsider_log_odds
from bayes_gbs._math.information import log, log_sum, log_sum_by_segment
from bayes_gbs._math.weights import Targets, Weights

if TYPE_CHECKING:
    import networkx as nx


def forest_space(
    cases: Cases, forest: Forest, blend: Blending, none_of_these: float, overclaim: float
) -> Space:
    share = forest.counts / np.bincount(forest.label, forest.counts)[forest.label]
    layout = Layout(hypothesis=forest.label, share=share, none_of_these=none_of_these)
    likelihood = ForestLikelihood(cases, forest, blend, none_of_these, overclaim)
    space = Space.of(cases.labels, cases.answers.queries, likelihood, layout, prior=cases.prior())
    return replace(space, joint_type=ForestJoint)


class ForestLikelihood(Learned):
    """Its fingerprint is that of the cases, since another scikit-learn may grow other trees from them."""

    temper = np.nan

    def __init__(
        self, cases: Cases, forest: Forest, blend: Blending, none_of_these: float, overclaim: float
    ) -> None:
        settings = ["private forest" if cases.private else "forest", overclaim]
        super().__init__(cases, forest.chances.T, settings, outsider=none_of_these > 0)
        self.forest, self.blend, self.none_of_these = forest, blend, none_of_these

    def log_likelihood(self, query: int, answer: Any, noise: Noise) -> np.ndarray:
        return log(self.terms(query, answer)[:1])

    def typical(self, query: int) -> np.ndarray:
        """Labels by outcomes: what fits a label's answers as a whole, since among so many rows some fit anything."""
        counts, label = self.forest.counts, self.forest.label
        return plausible(
            np.array([np.bincount(label, counts * own[: len(label)]) for own in self.block(query).T]).T
        )

    def masses(self, noise: Noise, pools: Targets | None) -> Masses:
        return _ForestMasses(self)

    def tree(self, prior: np.ndarray) -> nx.DiGraph:
        from bayes_gbs._jobs.identification.cases.key import key_of

        return key_of(self, prior)


@dataclass(frozen=True)
class _ForestMasses:
    likelihood: ForestLikelihood

    def split(self, weights: Weights) -> Split:
        camps = [row_weights(weights) @ self.likelihood.table(query)[1] for query in self.likelihood.first]
        largest = np.array([camp.max() for camp in camps])
        return Split(weights.total - largest, np.array([camp[0] > camp[-1] for camp in camps]))

    def information(self, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
        own = self.likelihood
        known, outside = np.split(row_weights(weights), [len(own.forest.counts)])
        log_odds = log(outside.sum(keepdims=True) / known.sum())
        information = own.forest.information(known[None] / known.sum(), log_odds, own.blend)[0, own.first]
        return information, information


@dataclass(frozen=True, eq=False)
class ForestJoint(Joint):
    """Each label has its calibrated probability, which its rows share as the trees' even average has it.

    A tally holds the log likelihood of each row, then that of independent answers, and last what answers
    unlike all the cases have added to the log odds of "none of these".

    Questions are chosen under ``average``, the rows' weights before calibration. So cross-validation can fit
    the calibration to searches that it does not change.
    """

    tally: np.ndarray
    average: np.ndarray

    @classmethod
    def start(cls, space: Space) -> np.ndarray:
        return np.zeros(len(_likelihood(space).forest.counts) + 2)

    @classmethod
    def after(cls, space: Space, tally: np.ndarray, query: int, answer: Any) -> np.ndarray:
        own = _likelihood(space)
        if not (named := own.named(query, answer)).any():
            novel = own.log_likelihood(query, answer, space.noise)[0]
            return tally + np.append(cls.start(space)[1:], novel[-1] - novel[0])
        outcomes = own.forest.starts[query] + np.flatnonzero(named)
        return tally + np.append(np.log(own.chance(query, answer, own.forest.chances[outcomes].T)), [0])

    @classmethod
    def of(cls, space: Space, tally: np.ndarray, closed: frozenset[int]) -> ForestJoint:
        own = _likelihood(space)
        forest, blend = own.forest, own.blend
        weights, log_trees, opinions = forest.pooled(tally[None, :-1])
        log_rows = tally[:-2] + np.log(forest.share) - log_trees[0, forest.tree]
        log_labels = opinions.log_labels(log(space.prior), blend.powers)[0]
        log_rows += (log_labels - log_sum_by_segment(log_rows, forest.label, len(log_labels)))[forest.label]
        average = weights[0] * (space.prior / forest.prior)[forest.label]
        average /= average.sum()
        if space.layout.out:
            log_rows, average = (
                log_rows + log(space.possible * 1.0)[forest.label],
                average * space.possible[forest.label],
            )
        if own.none_of_these:
            odds = outsider_log_odds(own.none_of_these, opinions.strangeness, blend.novelty) + tally[-1]
            log_rows, average = np.append(log_rows, odds), np.append(average, np.exp(np.minimum(odds, 30)))
        return cls(space, log_rows[None], closed, tally, average)

    @cached_property
    def scores(self) -> Scores:
        return _ForestScores(self)

    @property
    def information(self) -> np.ndarray:
        return self.scores.information

    def odds_ratios(self, query: int, target: int) -> np.ndarray:
        own = _likelihood(self.space)
        outcomes = own.forest.starts[query] + np.arange(own.cases.answers.sizes[query])
        added = np.log(own.forest.chances[outcomes])
        opinions = own.forest.pooled(self.tally[:-1] + np.vstack([np.zeros_like(added[0]), added])).opinions
        odds = outsider_log_odds(own.none_of_these, opinions.strangeness, own.blend.novelty) + self.tally[-1]
        log_mass = np.column_stack([opinions.log_labels(log(self.space.prior), own.blend.powers), odds])
        log_odds = log_sum(np.delete(log_mass, target, axis=1), axis=1) - log_mass[:, target]
        with np.errstate(invalid="ignore"):  # NaN where the odds are already 0 or infinite.
            return np.exp(log_odds[1:] - log_odds[0])

    def explanation(self, hypothesis: Any, query: int, answer: Any) -> tuple[str, float]:
        verdict, chance = super().explanation(hypothesis, query, answer)
        if answer is None:
            return verdict, chance
        own = _likelihood(self.space)
        if own.cases.private and not own.named(query, answer).any():
            return "unknown", chance
        fits = own.typical(query)[self.space.hypothesis_index(hypothesis)] @ own.named(query, answer)
        return "match" if fits else "conflict", chance


class _ForestScores(Scores):
    def __init__(self, joint: ForestJoint) -> None:
        space = joint.space
        self._average, self._blend = joint.average, _likelihood(space).blend
        cost = space.likelihood.cell_cost
        super().__init__(
            joint.log_weights, space.targets, space.masses, Scoring.of(space), joint.open_cells, cost
        )

    @cached_property
    def information(self) -> np.ndarray:
        return self.masses.information(self.weights._replace(capped=self._average[None]))[0]

    @cached_property
    def candidates(self) -> np.ndarray:
        return (self.cost < np.inf) & (True if self.open is None else self.open)

    @cached_property
    def live(self) -> np.ndarray:
        return self.largest(self.information)[0] > self._blend.least_information(self.weights.leading)


def _likelihood(space: Space) -> ForestLikelihood:
    assert isinstance(space.likelihood, ForestLikelihood)
    return space.likelihood
