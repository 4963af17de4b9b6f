"""Which commit to run next, and when to stop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_gbs._bisection.belief import CulpritBelief
from bayes_gbs._bisection.untestable import chance_testable
from bayes_gbs._core.belief import Summary
from bayes_gbs._core.result import Reason
from bayes_gbs._core.stopping import is_sure, when_sure
from bayes_gbs._math.information import binary_entropy, pick_best
from bayes_gbs._math.priors import UNCHANGED

#: The lengths of stay over which the cost of a move may be spread.
_STAYS = (1, 2, 4, 8, 16, 32, 64)
#: However dear a move, stay for no run that tells this many times less than one elsewhere. Such runs only polish
#: a rate, which does not bring the end nearer.
_MOST_INFORMATION_RATIO = 64
#: The runs that each end of the history gets before "nothing changed" is believed.
_RUNS_AT_ENDS = 6
_MISSED = 0.05


def unchecked_end(belief: CulpritBelief) -> int | None:
    """A good source or the bad sink, if it is testable and has had too few runs.

    In a long history the first and the last suspect have so little prior mass that "nothing changed" can reach
    any confidence without a run that would tell it from them. While no run at all has failed, the sink gets
    enough runs to show the rarest failure that counts, but for a chance of `_MISSED`.
    """
    sink, sources = belief.ancestry.size - 1, range(belief.ancestry.n_sources)
    rarest = belief.rate_prior.least_difference / 2
    due = _RUNS_AT_ENDS if belief.total[0] else np.log(_MISSED) / np.log1p(-rarest)
    wanting = [sink] if belief.downstream[:, sink].sum() < due else []
    wanting += sources if belief.runs_on_sources < _RUNS_AT_ENDS else []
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
        return self.starting_at(belief.current, belief, rng)

    def starting_at(self, current: int | None, belief: CulpritBelief, rng: np.random.Generator) -> int:
        """For someone who has the commit ``current`` checked out."""
        if looks_unchanged(belief, self.confidence) and (end := unchecked_end(belief)) is not None:
            return end
        worth = information = np.maximum(belief.information, 1e-15)
        if self.switch_cost > 0:
            worth = _worth_of_moving(belief, information, self.switch_cost)
            if current is not None:
                worth[current] = information[current]
        if belief.closed:
            worth = worth * chance_testable(len(worth), belief.tried)
        return pick_best(worth, rng)


def when_shown(belief: Any, summary: Summary, confidence: float | None) -> Reason | None:
    """The stopping rule. The prior alone ends no search: blame takes a failure and a pass, acquittal both ends."""
    (culprit, unchanged), hidden = belief.changepoint[:2], belief.groups.hidden
    checked = unchecked_end(belief) is None
    if belief.prior[hidden].any():
        # Only the prior can favour "nothing changed" over a hidden culprit, unless the rate is one that no
        # change allows. A prior alone is no ground for either conclusion.
        prior_odds = belief.prior[hidden].sum() * (1 - UNCHANGED) / UNCHANGED
        refuted = culprit[hidden].sum() < 0.1 * prior_odds * unchanged
        if not refuted and (belief.exhausted or (checked and looks_unchanged(belief, confidence))):
            return "exhausted"
    shown = summary._replace(
        probability=summary.probability if belief.total.all() else None,
        none_of_these=summary.none_of_these if checked else 0.0,
    )
    return when_sure(belief, shown, confidence)


def _worth_of_moving(belief: CulpritBelief, information: np.ndarray, switch_cost: float) -> np.ndarray:
    """Information per unit of cost over the best length of stay.

    Repeated runs reveal, at a falling pace, at most whether the commit is bad and what the first run tells.
    """
    is_bad = belief.ancestry.sums(belief.changepoint.culprit).clip(0, 1)
    most = binary_entropy(is_bad) + information
    left, worth = 1 - information / most, information / _MOST_INFORMATION_RATIO
    for stay in _STAYS:
        worth = np.maximum(worth, most * (1 - left**stay) / (switch_cost + stay))
    return worth
