"""Which commit to run next, and when to stop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayes_gbs._core.belief import Summary
from bayes_gbs._core.choice import Policy
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._core.stopping import is_sure, when_settled
from bayes_gbs._jobs.bisection.untestable import chance_testable
from bayes_gbs._math.information import binary_entropy
from bayes_gbs.models._constants.bisection import UNCHANGED

if TYPE_CHECKING:
    from bayes_gbs._jobs.bisection.belief import CulpritBelief

#: The lengths of stay over which the cost of a move may be spread. Each is twice the last.
_STAYS = (1, 2, 4, 8, 16, 32, 64)
#: However dear a move, stay for no run that tells this many times less than one elsewhere. Such runs only polish
#: a rate, which does not bring the end nearer.
_MOST_INFORMATION_RATIO = 64
#: Every choice takes time in proportion to the commits tested. Past this many, a new one must be this much better.
_MANY_TESTED, _FAMILIAR = 24, 1.15
#: A change the other way is followed up from this probability, so that the ending can tell of it.
_WORTH_FOLLOWING = 0.25


def unchecked_ends(belief: CulpritBelief, due: tuple[float, float]) -> list[int]:
    """The bad sink and the good sources, if they are testable and have had fewer runs than are ``due`` there."""
    sink, sources = belief.ancestry.size - 1, range(belief.ancestry.n_sources)
    good, bad = belief.runs_at_ends
    wanting = [*([sink] if bad < due[1] else []), *(sources if good < due[0] else [])]
    return [commit for commit in wanting if commit not in belief.closed]


def looks_unchanged(belief: CulpritBelief, confidence: float | None) -> bool:
    """Whether it is sure that nothing changed, as far as testable commits can show."""
    culprit, unchanged = belief.changepoint[:2]
    return is_sure(unchanged + culprit[belief.groups.hidden].sum(), confidence)


def due_commit(belief: CulpritBelief) -> int | None:
    """The commit that must be run before a conclusion that is already sure can be drawn, if there is one."""
    due: list[int] = []
    if looks_unchanged(belief, belief.confidence):
        due = unchecked_ends(belief, belief.due_before_acquittal)
    elif is_sure(belief.group_mass.max() / (1 - belief.changepoint.by_kind[-1] or 1), belief.confidence):
        # That is the leader's probability if anything changed. These runs help to settle whether it did.
        due = due_before_blame(belief)
    return next((commit for commit in due if belief.is_open(commit)), None)


def due_before_blame(belief: CulpritBelief) -> list[int]:
    """The commits that need a run before the leader is blamed."""
    beside = [] if belief.unconfirmed is None else [belief.unconfirmed]
    return unchecked_ends(belief, belief.due_before_blame) + beside


def shortlist(belief: CulpritBelief, held: Sequence[int], switch_cost: float) -> Shortlist:
    """The open commits, or only one that is due. It costs nothing to move to the commits ``held``."""
    worth = np.maximum(belief.worth, 1e-15)
    if (due := due_commit(belief)) is not None:
        return Shortlist([due], worth[[due]])
    cost = None
    if switch_cost > 0:
        cost = _cost_of_moving(belief, worth, switch_cost)
        cost[list(held)] = 1
    if len(belief.tally) > _MANY_TESTED:
        worth[list(belief.tally)] *= _FAMILIAR
    if belief.closed:
        worth *= chance_testable(len(worth), belief.tried)
    commits = np.flatnonzero(belief.open)
    return Shortlist(commits, worth[commits], None if cost is None else cost[commits])


@dataclass(frozen=True)
class ForWorker(Policy):
    """The greedy choice for one of several workers, which has the commits ``held`` built."""

    held: list[int]
    switch_cost: float

    def __call__(self, belief: CulpritBelief, rng: np.random.Generator) -> int:
        return shortlist(belief, self.held, self.switch_cost).pick(rng)


def is_blocked(belief: CulpritBelief) -> bool:
    """Whether the runs have cornered the culprit among suspects that only commits which a rule forbids would part."""
    (culprit, unchanged), kinds = belief.changepoint[:2], belief.kinds
    by_kind = np.bincount(kinds.kind, culprit)
    # The suspects before every tested commit, and those after them all, look as if nothing changed.
    n_bad = kinds.bad.sum(axis=1)
    sides = [n_bad == 0, n_bad == kinds.bad.shape[1]]
    if is_sure(by_kind.max(), belief.confidence):
        cornered, needs_ends = [kinds.kind == by_kind.argmax()], any(belief.due_before_blame)
    elif is_sure(unchanged + by_kind[sides[0] | sides[1]].sum(), belief.confidence):
        cornered, needs_ends = [side[kinds.kind] for side in sides], True
    else:
        return False
    parting = np.zeros(belief.ancestry.size, bool)
    for suspects in (group & (belief.prior > 0) for group in cornered):
        made_bad = belief.ancestry.sums(suspects).round()
        parting |= (made_bad > 0) & (made_bad < suspects.sum())
    for ends in (range(belief.ancestry.n_sources), [len(parting) - 1]) if needs_ends else ():
        parting[ends] |= not any(belief.tally[end] for end in ends)
    if belief.unconfirmed is not None and is_sure(belief.group_mass.max(), belief.confidence):
        parting[belief.unconfirmed] = True
    parting[list(belief.closed)] = False
    return bool(parting.any() and not belief.open[parting].any() and due_commit(belief) is None)


def reason_to_stop(belief: CulpritBelief, summary: Summary, confidence: float | None) -> str | None:
    """Name a culprit only after two answers that differ, and report no change only after testing both ends."""
    (culprit, unchanged), hidden = belief.changepoint[:2], belief.groups.hidden
    checked = not unchecked_ends(belief, belief.due_before_acquittal)
    if belief.prior[hidden].any():
        # Only the prior can favour "nothing changed" over a hidden culprit, unless the rate is one that no
        # change allows. A prior alone is no ground for either conclusion.
        prior_odds = belief.prior[hidden].sum() * (1 - UNCHANGED) / UNCHANGED
        refuted = culprit[hidden].sum() < 0.1 * prior_odds * unchanged
        if not refuted and (belief.exhausted or (checked and looks_unchanged(belief, confidence))):
            return "exhausted"
    opposite = belief.changepoint.opposite
    checked &= opposite < _WORTH_FOLLOWING or is_sure(opposite, confidence)
    may_blame = belief.shows_a_change(confidence) and not due_before_blame(belief)
    shown = summary._replace(
        probability=summary.probability if may_blame else None,
        none_of_these=summary.none_of_these if checked else 0.0,
    )
    stuck = confidence is not None and belief.is_stuck
    return when_settled(belief, shown, confidence) or ("exhausted" if stuck else None)


def _cost_of_moving(belief: CulpritBelief, information: np.ndarray, switch_cost: float) -> np.ndarray:
    """What each commit's first run's information costs, with the move spread over the best length of stay.

    Repeated runs reveal, at a falling pace, at most whether the commit is bad and what the first run tells.
    """
    most = binary_entropy(belief.is_bad) + information
    left, worth = 1 - information / most, information / _MOST_INFORMATION_RATIO
    for stay in _STAYS:
        worth = np.maximum(worth, most * (1 - left) / (switch_cost + stay))
        left *= left
    return information / worth
