"""The belief about every system's score on every item, as the loop sees it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Belief, Oracle, Summary, Told, masses
from bayes_gbs._core.sample import Estimate
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._core.work import StepWork
from bayes_gbs._jobs.evaluation.allocation import Allocation
from bayes_gbs._jobs.evaluation.fitting import level_odds
from bayes_gbs._jobs.evaluation.gate import verdict
from bayes_gbs._jobs.evaluation.pairs import Pairs
from bayes_gbs._jobs.evaluation.posterior import ScorePosterior, Study
from bayes_gbs._jobs.evaluation.questions import RegressionGate
from bayes_gbs._jobs.evaluation.record import RunRecord
from bayes_gbs._jobs.evaluation.standings import ROUNDING
from bayes_gbs._math.information import drawn, log
from bayes_gbs._support.text import quoted

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


@dataclass(frozen=True, eq=False)
class ScoreBelief(Belief):
    """The belief of an `Evaluation`. Its hypotheses say which system is the best, and a truth is a table of scores."""

    scores: ScorePosterior
    closed: frozenset[int] = frozenset()
    #: The worth of runs while some are out; None while none is.
    planned: Allocation | None = None

    @classmethod
    def start(cls, study: Study) -> ScoreBelief:
        return cls(ScorePosterior(study, RunRecord(study.pairs.shape)))

    @property
    def study(self) -> Study:
        return self.scores.study

    @property
    def queries(self) -> Pairs:
        return self.study.pairs

    @property
    def hypotheses(self) -> Sequence[Hashable]:
        return self.study.pairs.systems

    @property
    def posterior(self) -> np.ndarray:
        return self.scores.these_items.chances.best

    # Taking scores.

    def update(self, query: int, answer: float) -> ScoreBelief:
        return self.replay([(query, answer)])

    def replay(self, answers: Sequence[Told]) -> ScoreBelief:
        runs = tuple((query, self.study.scale.share(score)) for query, score in answers if score is not None)
        later = ScoreBelief(self.scores.extended(runs), self.closed)
        return later.closing([query for query, score in answers if score is None])

    def index(self, query: Any) -> int:
        return self.queries.find(query)

    def parse(self, query: int, answer: Any) -> float:
        return self.study.scale.checked(answer, "{} on {}".format(*map(quoted, self.queries[query])))

    def predictive(self, query: int) -> dict[float, float]:
        """The chance of each level of the score. A rerun repeats the pair's score until some rerun has not."""
        system, item = divmod(query, self.queries.shape[1])
        fit, scale, row = self.scores.fit, self.study.scale, self._row_of(query)
        if row is not None and not self.scores.record.reruns_differ:
            return {scale.score(float(self.scores.record.by_pair.mean[row])): 1.0}
        features = fit.kinds.features
        sd = np.sqrt(((features @ fit.covariance[system]) * features).sum(axis=1))
        odds = level_odds(fit.kinds, fit.curves.logit[system] + np.outer(_NODES, sd))
        chances = _NODE_WEIGHTS @ (odds / odds.sum(axis=0)) @ fit.membership[item]
        return dict(
            zip(scale.score(fit.kinds.levels).tolist(), (chances / chances.sum()).tolist(), strict=True)
        )

    def log_predictive(self, query: int, answer: float) -> float:
        """That of a score between two levels lies between theirs."""
        levels, chances = np.array(list(self.predictive(query).items())).T
        return float(log(np.interp(answer, levels, chances, left=0, right=0)))

    # Choosing.

    def expecting(self, query: int, rng: np.random.Generator) -> ScoreBelief:
        """No score is imagined: the run will lower its system's variance, whatever it gives."""
        planned = self._allocation.expecting(query, self._row_of(query) is not None)
        return ScoreBelief(self.scores, self.closed, planned)

    @cached_property
    def information(self) -> np.ndarray:
        """What each run would tell of its system's score, to first order: half their squared correlation."""
        return self.scores.allocation.squared_correlations().ravel() / 2

    def shortlist(self, rng: np.random.Generator | int = 0) -> Shortlist:
        """The one pair that is worth most. There are too many to offer with their worth at every step of a batch."""
        queries = [] if self._best is None else [self._best]
        return Shortlist(queries, np.ones(len(queries)))

    @property
    def open(self) -> np.ndarray:
        open, runs = super().open, self.scores.record.by_pair
        open[self.scores.record.queries[runs.n_runs >= self._most_runs]] = False
        open[list(self._out)] = False
        return open

    def is_open(self, query: Any) -> bool:
        row = self._row_of(query)
        is_done = row is not None and self.scores.record.by_pair.n_runs[row] >= self._most_runs
        is_free = not (is_done or query in self.closed or query in self._out)
        return is_free and (self._permission is None or self._permission(query))

    @property
    def _has_open_query(self) -> bool:
        return self._best is not None

    @property
    def exhausted(self) -> bool:
        return self._best is None

    @property
    def _step_work(self) -> StepWork:
        return StepWork(20_000 + len(self.queries) / 5, 1000)

    # Concluding.

    def summary(self, rng: np.random.Generator) -> Summary:
        """The system that the claim names, with any that are known to score the same."""
        system, probability = self.scores.claim
        law, named = self.scores.these_items, [system]
        if not isinstance(self.study.inquiry, RegressionGate) and law.sd[system] == 0:
            named = np.flatnonzero((law.sd == 0) & (np.abs(law.mean - law.mean[system]) <= ROUNDING)).tolist()
        return Summary(tuple(self.hypotheses[place] for place in named), probability)

    def reason_to_stop(self, summary: Summary, confidence: float | None) -> str | None:
        """Never "confident" before any score, nor of a drop at a gate that may be luck."""
        reason = super().reason_to_stop(summary, confidence)
        if reason != "confident":
            return reason
        is_early = not len(self.scores.record) or self.verdict(confidence) in ("undecided", "not shown worse")
        return None if is_early else reason

    def verdict(self, confidence: float | None) -> str | None:
        """The verdict of a gate, as `Evaluation.verdict` describes it; None for another question."""
        inquiry = self.study.inquiry
        if not isinstance(inquiry, RegressionGate):
            return None
        is_final = ScoreBelief(self.scores, self.closed).exhausted
        found = verdict(self.scores, inquiry, confidence, is_final=is_final)
        if found in ("worse", "undecided") or not self.lost:
            return found
        # A failure may be an outage, so it cannot fail the gate. It may be the system's fault, so it cannot be ignored.
        found = verdict(self._at_worst, inquiry, confidence, is_final=is_final)
        return "undecided" if found == "worse" else found

    @cached_property
    def lost(self) -> list[int]:
        """The pairs on which a gate's new system gave no score, unless the baseline gave none on that item either."""
        if not isinstance(inquiry := self.study.inquiry, RegressionGate):
            return []
        failed = np.zeros(self.queries.shape, bool)
        failed.flat[list(self.closed | self.study.failed)] = True
        failed.flat[self.scores.record.queries] = False
        return np.flatnonzero(failed & ~failed[inquiry.baseline]).tolist()

    @cached_property
    def _at_worst(self) -> ScorePosterior:
        """The posterior if the `lost` pairs had the lowest score."""
        return self.scores.extended(tuple((query, 0.0) for query in self.lost))

    def estimates(self, prob: float) -> list[Estimate]:
        """Each system's score on these items, the leader first."""
        law, scale = self.scores.these_items, self.study.scale
        low, high = scale.score(law.interval(prob))
        columns = (part.tolist() for part in (scale.score(law.mean), scale.width * law.sd, low, high))
        rows = list(map(Estimate, self.hypotheses, *columns))
        return [rows[system] for system in self.scores.ranking]

    def probability_of(self, best: tuple[Hashable, ...]) -> float:
        """The probability that the first of ``best`` is within the margin of the best system."""
        return float(self.scores.these_items.chances.within_margin[self.queries.find_system(best[0])])

    # Drawing a world.

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """A score for every system and item. A pair that has been run keeps its mean."""
        fit, runs = self.scores.fit, self.scores.record.by_pair
        kinds, weights = fit.kinds, fit.parameters.weights
        steps = np.linalg.cholesky(fit.covariance) @ rng.standard_normal((*weights.shape, 1))
        odds = level_odds(kinds, fit.curves.logit + steps[..., 0] @ kinds.features.T)
        kind = drawn(fit.membership, rng.random(len(fit.membership)))
        table = kinds.levels[drawn(np.moveaxis(odds, 0, -1)[:, kind], rng.random(self.queries.shape))]
        table[runs.system, runs.item] = runs.mean
        return self.study.scale.score(table)

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        table = self._checked_table(truth)
        return lambda pair: float(table.flat[self.index(pair)])

    def score(self, truth: Any, rng: np.random.Generator) -> tuple[float, float, float]:
        """The odds are against the best system, and the claim is that of the evaluation's question."""
        means = self.study.scale.share(self._checked_table(truth).mean(axis=1))
        is_best, p_best, claim = means >= means.max() - ROUNDING, masses(self)[:-1], self.scores.claim
        is_right = self.study.inquiry.holds(claim.system, self.scores.these_items, means)
        return (
            float(log(p_best[~is_best].sum()) - log(p_best[is_best].sum())),
            float(not is_right),
            claim.probability,
        )

    def _checked_table(self, truth: Any) -> np.ndarray:
        if np.shape(truth) != self.queries.shape:
            raise ValueError(
                f"the truth of an evaluation is an array of systems × items, shaped {self.queries.shape}"
            )
        return np.asarray(truth, float)

    @property
    def _allocation(self) -> Allocation:
        return self.planned or self.scores.allocation

    @cached_property
    def _best(self) -> int | None:
        return self._allocation.best(self.is_open)

    @cached_property
    def _out(self) -> frozenset[int]:
        planned = frozenset() if self.planned is None else self.planned.out
        return planned.union(self.pending) if self.pending else planned

    @property
    def _most_runs(self) -> int:
        """The most runs that one pair may have now: 1 unless a rerun could tell anything."""
        has_use = self.scores.record.reruns_differ or self.scores.checks_wanted or self.scores.doubts
        return self.study.repeats if has_use else 1

    def _row_of(self, query: int) -> int | None:
        """A pair's place among those that have been run."""
        queries = self.scores.record.queries
        row = int(queries.searchsorted(query))
        return row if row < len(queries) and queries[row] == query else None
