"""What a result says beside its headline: the claims in words, and what was spent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bayes_gbs._core.sample import USUAL_PROB
from bayes_gbs._jobs.evaluation.posterior import ScorePosterior
from bayes_gbs._jobs.evaluation.questions import PreciseScores, RegressionGate
from bayes_gbs._support.text import counted, percent, printable

_MOST_NAMED = 5


class Spending(NamedTuple):
    """The runs that gave a score and their cost, beside those of running every system once on every item."""

    runs: int
    cost: float
    full_runs: int
    full_cost: float


def costs_by_system(scores: ScorePosterior) -> np.ndarray:
    study, runs = scores.study, scores.record.by_pair
    return study.system_costs * np.bincount(
        runs.system, runs.n_runs * study.item_costs[runs.item], len(scores.runs)
    )


def spending(scores: ScorePosterior) -> Spending:
    study = scores.study
    full_cost = float(study.system_costs.sum() * study.item_costs.sum())
    return Spending(len(scores.record), float(costs_by_system(scores).sum()), len(study.pairs), full_cost)


def notes_on(
    scores: ScorePosterior, verdict: str | None, closed: Collection[int], lost: Sequence[int]
) -> tuple[str, ...]:
    """Sentences on the claims, reruns, the ``closed`` and ``lost`` pairs and what was spent; none before any score."""
    if not len(scores.record):
        return ()
    gaps = _lost(scores, lost) if lost else _gaps(scores, closed)
    notes = _claims(scores, verdict), _reruns(scores), gaps, _spent(scores)
    return tuple(printable(note) for note in notes if note)


def _claims(scores: ScorePosterior, verdict: str | None) -> str:
    study, system = scores.study, scores.claim.system
    inquiry, names, width = study.inquiry, study.pairs.systems, study.scale.width
    if isinstance(inquiry, PreciseScores):
        whose = "Every score" if len(names) > 1 else "The score"
        low, high = study.scale.score(scores.new_items.interval(USUAL_PROB)[:, system])
        return (
            f"{whose} on these items is within {inquiry.precision * width:g} of its estimate with probability "
            f"{percent(scores.claim.probability)}. On new items like them, {names[system]} scores "
            f"{low:#.3g} to {high:#.3g}."
        )
    p_close = scores.these_items.chances.within_margin, scores.new_items.chances.within_margin
    if isinstance(inquiry, RegressionGate):
        new = 1 - inquiry.baseline
        lead = f"Gate: {verdict}. {names[new]} is more than {study.margin * width:g} behind {names[inquiry.baseline]}"
        these, others = (percent(1 - chances[new]) for chances in p_close)
    else:
        lead = f"{names[system]} is within {study.margin * width:g} of the best" if study.margin else ""
        lead = lead or f"{names[system]} is the best"
        these, others = (percent(chances[system]) for chances in p_close)
    return f"{lead} with probability {these} on these items, and {others} on new items like them."


def _reruns(scores: ScorePosterior) -> str | None:
    if scores.record.reruns_differ:
        return "Runs of one pair differ, so a score is what many runs of each item would give."
    is_mostly_run = np.bincount(scores.record.by_pair.system).max() > len(scores.study.item_costs) / 2
    if is_mostly_run and scores.checks_wanted and not scores.record.n_reruns:
        return (
            "The scores on these items are those of one run each. Whether a rerun would differ is not known."
        )
    return None


def _lost(scores: ScorePosterior, lost: Sequence[int]) -> str:
    """A sentence on the pairs for which a gate's new system gave no score."""
    return (
        f"No score came from {scores.study.pairs[lost[0]][0]} on {counted(len(lost), 'item')}. The gate passes only "
        "if it would with the lowest score on those; mend the runs, or count them as that score."
    )


def _gaps(scores: ScorePosterior, closed: Collection[int]) -> str | None:
    gaps = Counter(scores.study.pairs[query][0] for query in sorted(closed)).most_common()
    if not gaps:
        return None
    some = ", ".join(f"{system} on {counted(count, 'item')}" for system, count in gaps[:_MOST_NAMED])
    more = f", and {len(gaps) - _MOST_NAMED:,} more" if len(gaps) > _MOST_NAMED else ""
    return f"No score came from {some}{more}. Those are forecast from the other runs, and are not failures."


def _spent(scores: ScorePosterior) -> str:
    spent = spending(scores)
    runs = f"{counted(spent.runs, 'run')}, {spent.runs / spent.full_runs:.1%} of the {spent.full_runs:,} of every pair"
    if (spent.cost, spent.full_cost) == (spent.runs, spent.full_runs):
        return f"It took {runs}."
    return f"It took {runs}; they cost {spent.cost:,.6g}, {spent.cost / spent.full_cost:.1%} of {spent.full_cost:,.6g}."
