"""A forest as a finite class, whose posterior is not Bayes' rule over all its rows at once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._finite.layout import Layout
from bayes_gbs._finite.likelihood import plausible
from bayes_gbs._finite.masses import Masses, Split, row_weights
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.scores import Scores, Scoring
from bayes_gbs._finite.state import State
from bayes_gbs._jobs.identification.cases.cases import Cases
from bayes_gbs._jobs.identification.cases.forest import Blending, Forest
from bayes_gbs._jobs.identification.cases.likelihood import Learned
from bayes_gbs._math.blending import outsider_log_odds
from bayes_gbs._math.information import log, log_sum, log_sum_by_segment
from bayes_gbs._math.weights import Targets, Weights

if TYPE_CHECKING:
    import networkx as nx


def forest_problem(
    cases: Cases, forest: Forest, blend: Blending, none_of_these: float, overclaim: float
) -> Problem:
    share = forest.counts / np.bincount(forest.label, forest.counts)[forest.label]
    layout = Layout(hypothesis=forest.label, share=share, none_of_these=none_of_these)
    likelihood = ForestLikelihood(cases, forest, blend, none_of_these, overclaim)
    return Problem.from_likelihood(
        cases.labels, cases.answers.queries, likelihood, layout, prior=cases.prior(), belief_type=ForestState
    )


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
            np.array(
                [np.bincount(label, counts * chances[: len(label)]) for chances in self.block(query).T]
            ).T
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
        likelihood = self.likelihood
        known, outside = np.split(row_weights(weights), [len(likelihood.forest.counts)])
        log_odds = log(outside.sum(keepdims=True) / known.sum())
        information = likelihood.forest.information(known[None] / known.sum(), log_odds, likelihood.blend)[
            0, likelihood.first
        ]
        return information, information


class ForestState(State):
    """Each label has its calibrated probability, which its rows share as the trees' even average has it.

    The tally holds the log likelihood of each row, then that of independent answers, and last what answers
    unlike all the cases have added to the log odds of "none of these".

    Questions are chosen under `average`, the rows' weights before calibration. So cross-validation can fit
    the calibration to searches that it does not change.
    """

    _is_product = False

    @property
    def _likelihood(self) -> ForestLikelihood:
        assert isinstance(self.problem.likelihood, ForestLikelihood)
        return self.problem.likelihood

    @property
    def _sums(self) -> np.ndarray:
        return np.zeros(len(self._likelihood.forest.counts) + 2) if self._tally is None else self._tally

    def _tally_after(self, query: int, answer: Any) -> np.ndarray:
        likelihood, forest = self._likelihood, self._likelihood.forest
        if not (named := likelihood.named(query, answer)).any():
            novel = likelihood.log_likelihood(query, answer, self.problem.noise_rates)[0]
            return np.append(self._sums[:-1], self._sums[-1] + (novel[-1] - novel[0]))
        outcomes = forest.starts[query] + np.flatnonzero(named)
        return self._sums + np.append(
            np.log(likelihood.chance(query, answer, forest.chances[outcomes].T)), [0]
        )

    @property
    def log_weights(self) -> np.ndarray:
        return self._pooled[0][None]

    @property
    def average(self) -> np.ndarray:
        return self._pooled[1]

    @cached_property
    def _pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated log weight of each row, and its weight before calibration."""
        problem, likelihood, sums = self.problem, self._likelihood, self._sums
        forest, blend = likelihood.forest, likelihood.blend
        weights, log_trees, opinions = forest.pooled(sums[None, :-1])
        log_rows = sums[:-2] + np.log(forest.share) - log_trees[0, forest.tree]
        log_labels = opinions.log_labels(log(problem.prior), blend.powers)[0]
        log_rows += (log_labels - log_sum_by_segment(log_rows, forest.label, len(log_labels)))[forest.label]
        average = weights[0] * (problem.prior / forest.prior)[forest.label]
        average /= average.sum()
        if problem.layout.out:
            possible = problem.possible[forest.label]
            log_rows, average = log_rows + log(possible * 1.0), average * possible
        if likelihood.none_of_these:
            odds = outsider_log_odds(likelihood.none_of_these, opinions.strangeness, blend.novelty) + sums[-1]
            log_rows, average = np.append(log_rows, odds), np.append(average, np.exp(np.minimum(odds, 30)))
        return log_rows, average

    @cached_property
    def scores(self) -> Scores:
        return _ForestScores(self)

    @property
    def _cell_information(self) -> np.ndarray:
        return self.scores.information

    def expected_ratio(self, query: int, target: int, chances: np.ndarray) -> float:
        likelihood, sums = self._likelihood, self._sums
        forest, blend = likelihood.forest, likelihood.blend
        added = np.log(
            forest.chances[forest.starts[query] + np.arange(likelihood.cases.answers.sizes[query])]
        )
        opinions = forest.pooled(sums[:-1] + np.vstack([np.zeros_like(added[0]), added])).opinions
        odds = outsider_log_odds(likelihood.none_of_these, opinions.strangeness, blend.novelty) + sums[-1]
        log_mass = np.column_stack([opinions.log_labels(log(self.problem.prior), blend.powers), odds])
        log_odds = log_sum(np.delete(log_mass, target, axis=1), axis=1) - log_mass[:, target]
        with np.errstate(invalid="ignore"):  # NaN where the odds are already 0 or infinite.
            return float(chances @ np.exp(log_odds[1:] - log_odds[0]))

    def _verdict(self, hypothesis: Any, query: int, answer: Any) -> tuple[str, float]:
        verdict, chance = super()._verdict(hypothesis, query, answer)
        if answer is None:
            return verdict, chance
        likelihood = self._likelihood
        named = likelihood.named(query, answer)
        if likelihood.cases.private and not named.any():
            return "unknown", chance
        fits = likelihood.typical(query)[self.problem.hypothesis_index(hypothesis)] @ named
        return "match" if fits else "conflict", chance


class _ForestScores(Scores):
    def __init__(self, state: ForestState) -> None:
        problem, cost = state.problem, state.problem.likelihood.cell_cost
        self._average, self._blend = state.average, state._likelihood.blend
        targets, scoring = problem.layout.targets, Scoring.of(problem)
        super().__init__(state.log_weights, targets, problem.masses, scoring, state.open_cells, cost)

    @cached_property
    def information(self) -> np.ndarray:
        return self.masses.information(self.weights._replace(capped=self._average[None]))[0]

    @cached_property
    def candidates(self) -> np.ndarray:
        return (self.cost < np.inf) & (True if self.open is None else self.open)

    @cached_property
    def live(self) -> np.ndarray:
        return self.largest(self.information)[0] > self._blend.least_information(self.weights.leading)
