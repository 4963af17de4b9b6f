"""All that follows from an evaluation's runs, each part worked out when it is first asked for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._core.belief import without_cached
from bayes_gbs._core.stopping import USUAL_CONFIDENCE
from bayes_gbs._jobs.evaluation.allocation import Allocation
from bayes_gbs._jobs.evaluation.checkpoints import Checkpoint, fit_from, last_checkpoint
from bayes_gbs._jobs.evaluation.fitting import ResponseFit
from bayes_gbs._jobs.evaluation.forecast import ScoreForecast
from bayes_gbs._jobs.evaluation.item_order import ItemOrders, can_race
from bayes_gbs._jobs.evaluation.pairs import Pairs, Scale
from bayes_gbs._jobs.evaluation.past import PastScores
from bayes_gbs._jobs.evaluation.questions import BestSystem, Claim, Inquiry, PreciseScores, RegressionGate
from bayes_gbs._jobs.evaluation.record import RunRecord
from bayes_gbs._jobs.evaluation.standings import ScoreLaw

#: Runs of a pair are taken never to differ once this many reruns have not.
CHECKS = 20
#: Outside a race, up to this share of the runs is spread evenly over the systems.
_EVEN_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Study:
    """What an evaluation is given. ``margin`` is a share of the scale."""

    pairs: Pairs
    scale: Scale
    inquiry: Inquiry
    margin: float
    system_costs: np.ndarray
    item_costs: np.ndarray
    past: PastScores | None
    repeats: int
    deterministic: bool
    seed: int
    #: The pairs that gave no score in an earlier invocation or in a log. They may be tried again.
    failed: frozenset[int] = frozenset()


@dataclass(frozen=True, eq=False)
class ScorePosterior:
    """Beliefs that differ only in what may be asked share one of these. ``known`` is any checkpoint of the record."""

    study: Study
    record: RunRecord
    known: Checkpoint | None = None

    def extended(self, runs: tuple[tuple[int, float], ...]) -> ScorePosterior:
        """The posterior after more (query, share of the scale)."""
        return ScorePosterior(
            self.study, self.record.extended(runs), vars(self).get("checkpoint", self.known)
        )

    @cached_property
    def checkpoint(self) -> Checkpoint | None:
        return last_checkpoint(self.record, self.study.past, self.known)

    @cached_property
    def fit(self) -> ResponseFit:
        return fit_from(self.checkpoint, self.record, self.study.past)

    @cached_property
    def forecast(self) -> ScoreForecast:
        return ScoreForecast(self.fit, self.record.by_pair, self.study.past is not None)

    @cached_property
    def these_items(self) -> ScoreLaw:
        forecast, n_items = self.forecast, len(self.study.item_costs)
        mean = _with_a_toss(forecast.mean, n_items + self.runs) if forecast.run_noise else forecast.mean
        return ScoreLaw(mean, forecast.covariance, forecast.bounds, self.study.margin, self.study.seed)

    @cached_property
    def new_items(self) -> ScoreLaw:
        mean = _with_a_toss(self.forecast.mean, len(self.study.item_costs))
        bounds = np.zeros_like(mean), np.ones_like(mean)
        return ScoreLaw(
            mean, self.forecast.covariance_on_new_items, bounds, self.study.margin, self.study.seed
        )

    @cached_property
    def runs(self) -> np.ndarray:
        """How many each system has had."""
        scores = self.record.by_pair
        return np.bincount(scores.system, scores.n_runs, len(self.study.system_costs)).astype(int)

    @cached_property
    def ranking(self) -> np.ndarray:
        """The systems by their expected scores, and last those that have none."""
        return np.lexsort((-self.these_items.mean, self.runs == 0))

    @cached_property
    def claim(self) -> Claim:
        return self.study.inquiry.claim(self.these_items, int(self.ranking[0]))

    @property
    def checks_wanted(self) -> int:
        """How many more reruns it takes to settle whether runs of a pair differ."""
        is_known = self.study.deterministic or self.record.reruns_differ
        return 0 if is_known else max(CHECKS - self.record.n_reruns, 0)

    @cached_property
    def unconfirmed(self) -> tuple[np.ndarray, list[int]]:
        """Where a gate's two systems differ on an item and it may be luck: the differences, and the pairs to rerun.

        Some reruns that agree do not rule out a rare slip, and one slip can decide a gate on few items.
        """
        runs = self.record.by_pair
        if self.study.deterministic or self.record.reruns_differ:
            return np.zeros(0), []
        table, is_single = np.full(self.record.shape, np.nan), np.zeros(self.record.shape, bool)
        table[runs.system, runs.item], is_single[runs.system, runs.item] = runs.mean, runs.n_runs == 1
        differences = np.abs(table[0] - table[1])
        is_single &= differences > 0
        return differences[is_single.any(axis=0)], np.flatnonzero(is_single).tolist()

    @cached_property
    def doubts(self) -> list[int]:
        """The pairs to rerun before a gate fails; none while it is not about to."""
        inquiry, (named, probability) = self.study.inquiry, self.claim
        is_failing = isinstance(inquiry, RegressionGate) and named == inquiry.baseline
        return self.unconfirmed[1] if is_failing and probability >= USUAL_CONFIDENCE else []

    @cached_property
    def allocation(self) -> Allocation:
        study, leader, n_runs = self.study, int(self.ranking[0]), len(self.record)
        stakes = study.inquiry.stakes(self.these_items, leader)
        race, least = None, 0.0
        is_for_the_best = isinstance(study.inquiry, BestSystem)
        knows_items = study.past is not None or (is_for_the_best and can_race(*self.record.shape))
        if knows_items and not isinstance(study.inquiry, PreciseScores):
            at_stake = stakes(np.zeros(len(self.runs)))
            at_stake[leader] = -np.inf
            race = leader, int(at_stake.argmax())
        elif is_for_the_best:
            # On shared items, a few failures where the others passed would write off a system that is unlike them.
            least = min(n_runs**0.5, _EVEN_SHARE * n_runs / len(self.runs))
        earlier = None if study.past is None else study.past.fitted(self.fit.parameters.graded)
        orders = ItemOrders(self.forecast, earlier, study.repeats, study.item_costs, study.seed, race)
        return Allocation.start(
            self.forecast,
            stakes,
            orders,
            study.system_costs,
            least - self.runs,
            self.checks_wanted,
            self.doubts,
        )

    def __getstate__(self) -> dict[str, Any]:
        return without_cached(self, vars(self))


def _with_a_toss(mean: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    """A mean of ``count`` scores and one toss of a coin, so that a clean sweep is not taken for a perfect score."""
    return (mean * count + 0.5) / (count + 1)
