"""Which commit to run next, and when to stop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Summary
from bayes_gbs._core.result import Reason
from bayes_gbs._core.stopping import is_sure, when_sure
from bayes_gbs._jobs.bisection.belief import CulpritBelief
from bayes_gbs._jobs.bisection.untestable import chance_testable
from bayes_gbs._math.information import binary_entropy, pick_best
from bayes_gbs.models._constants.bisection import UNCHANGED

#: The lengths of stay over which the cost of a move may be spread. Each is twice the last.
_STAYS = (1, 2, 4, 8, 16, 32, 64)
#: However dear a move, stay for no run that tells this many times less than one elsewhere. Such runs only polish
#: a rate, which does not bring the end nearer.
_MOST_INFORMATION_RATIO = 64
#: Every choice takes time in proportion to the commits tested. Past this many, a new one must be this much better.
_MANY_TESTED, _FAMILIAR = 24, 1.15
#: A change the other way is followed up from this probability, so that the ending can tell of it.
_WORTH_FOLLOWING = 0.25


def unchecked_end(belief: CulpritBelief, due: tuple[float, float]) -> int | None:
    """A good source or the bad sink, if it is testable and has had fewer runs than are ``due`` there."""
    sink, sources = belief.ancestry.size - 1, range(belief.ancestry.n_sources)
    wanting = [sink] if belief.tally[sink] < due[1] else []
    wanting += sources if sum(belief.tally[source] for source in sources) < due[0] else []
    return next((commit for commit in wanting if belief.tried.get(commit, True)), None)


def looks_unchanged(belief: CulpritBelief, confidence: float | None) -> bool:
    """Whether it is sure that nothing changed, as far as testable commits can show."""
    culprit, unchanged = belief.changepoint[:2]
    return is_sure(unchanged + culprit[belief.groups.hidden].sum(), confidence)


@dataclass(frozen=True)
class InformationPerCost:
    """The policy: the run that tells most for its cost, unless an end must be checked first."""

    switch_cost: float
    confidence: float | None

    def __call__(self, belief: CulpritBelief, rng: np.random.Generator) -> int:
        return self.holding([] if belief.current is None else [belief.current], belief, rng)

    def holding(self, held: list[int], belief: CulpritBelief, rng: np.random.Generator) -> int:
        """For someone to whom it costs nothing to go to the commits ``held``."""
        end = unchecked_end(belief, belief.due_before_acquittal)
        if end is not None and looks_unchanged(belief, self.confidence):
            return end
        end = unchecked_end(belief, belief.due_before_blame)
        if end is not None and any(is_sure(mass, self.confidence) for _, mass in belief.leaders(1)):
            return end
        worth = information = np.maximum(belief.worth, 1e-15)
        if self.switch_cost > 0:
            worth = _worth_of_moving(belief, information, self.switch_cost)
            worth[held] = information[held]
        if len(belief.tally) > _MANY_TESTED:
            worth[list(belief.tally)] *= _FAMILIAR
        if belief.closed:
            worth = worth * chance_testable(len(worth), belief.tried)
        return pick_best(worth, rng)


def when_shown(belief: Any, summary: Summary, confidence: float | None) -> Reason | None:
    """The stopping rule. The prior alone ends no search: blame takes two answers that differ, acquittal both ends."""
    (culprit, unchanged), hidden = belief.changepoint[:2], belief.groups.hidden
    checked = unchecked_end(belief, belief.due_before_acquittal) is None
    if belief.prior[hidden].any():
        # Only the prior can favour "nothing changed" over a hidden culprit, unless the rate is one that no
        # change allows. A prior alone is no ground for either conclusion.
        prior_odds = belief.prior[hidden].sum() * (1 - UNCHANGED) / UNCHANGED
        refuted = culprit[hidden].sum() < 0.1 * prior_odds * unchanged
        if not refuted and (belief.exhausted or (checked and looks_unchanged(belief, confidence))):
            return "exhausted"
    opposite = belief.changepoint.opposite
    checked &= opposite < _WORTH_FOLLOWING or is_sure(opposite, confidence)
    may_blame = belief.varies and unchecked_end(belief, belief.due_before_blame) is None
    shown = summary._replace(
        probability=summary.probability if may_blame else None,
        none_of_these=summary.none_of_these if checked else 0.0,
    )
    stuck = confidence is not None and belief.is_stuck
    return when_sure(belief, shown, confidence) or ("exhausted" if stuck else None)


def _worth_of_moving(belief: CulpritBelief, information: np.ndarray, switch_cost: float) -> np.ndarray:
    """Information per unit of cost over the best length of stay.

    Repeated runs reveal, at a falling pace, at most whether the commit is bad and what the first run tells.
    """
    most = binary_entropy(belief.is_bad) + information
    left, worth = 1 - information / most, information / _MOST_INFORMATION_RATIO
    for stay in _STAYS:
        worth = np.maximum(worth, most * (1 - left) / (switch_cost + stay))
        left *= left
    return worth
