"""The commit whose next run is the best buy."""

from __future__ import annotations

import numpy as np

from bayes_gbs._jobs.bisection.evidence import Evidence
from bayes_gbs._jobs.bisection.untestable import chance_testable
from bayes_gbs._numerics.information import binary_entropy
from bayes_gbs._search.loop import pick_best

#: The lengths of stay over which the cost of a move may be spread.
_STAYS = (1, 2, 4, 8, 16, 32, 64)
#: However dear a move, stay for no run that tells this many times less than one elsewhere. Such runs only polish
#: a rate, which does not bring the end nearer.
_MOST_PATIENCE = 64
#: The runs that each end of the history gets before "nothing changed" is believed.
_RUNS_AT_ENDS = 6
_MISSED = 0.05


def unchecked_end(evidence: Evidence) -> int | None:
    """A good source or the bad sink, if it is testable and has had too few runs.

    In a long history the first and the last suspect have so little prior mass that "nothing changed" can reach
    any confidence without a run that would tell it from them. While no run at all has failed, the sink gets
    enough runs to show the rarest failure that counts, but for a chance of `_MISSED`.
    """
    sink, sources = evidence.ancestry.size - 1, range(evidence.ancestry.n_sources)
    rarest = evidence.rate_prior.least_difference / 2
    due = _RUNS_AT_ENDS if evidence.total[0] else np.log(_MISSED) / np.log1p(-rarest)
    wanting = [sink] if evidence.downstream[:, sink].sum() < due else []
    wanting += sources if evidence.runs_on_sources < _RUNS_AT_ENDS else []
    return next((commit for commit in wanting if evidence.tried.get(commit, True)), None)


def best_buy(evidence: Evidence, current: int | None, switch_cost: float, rng: np.random.Generator) -> int:
    """The most information per unit of cost, for someone who has ``current`` checked out."""
    worth = information = np.maximum(evidence.forecast[1], 1e-15)
    if switch_cost > 0:
        worth = _worth_of_moving(evidence, information, switch_cost)
        if current is not None:
            worth[current] = information[current]
    if evidence.untestable:
        worth = worth * chance_testable(len(worth), evidence.tried)
    return pick_best(worth, rng)


def _worth_of_moving(evidence: Evidence, information: np.ndarray, switch_cost: float) -> np.ndarray:
    """Information per unit of cost over the best length of stay.

    Repeated runs reveal, at a falling pace, at most whether the commit is bad and what the first run tells.
    """
    is_bad = evidence.ancestry.sums(evidence.posterior.culprit).clip(0, 1)
    most = binary_entropy(is_bad) + information
    left, worth = 1 - information / most, information / _MOST_PATIENCE
    for stay in _STAYS:
        worth = np.maximum(worth, most * (1 - left**stay) / (switch_cost + stay))
    return worth
