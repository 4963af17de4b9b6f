"""Noticing a build whose product lies outside its worktree, so that going back to a kept one tests another commit."""

from __future__ import annotations

import math

from bayes_gbs._core.loop import retell
from bayes_gbs._jobs.bisection.bisection import Bisection

#: The prior odds of such a build. It is acted on at even odds, which a sound build reaches in at most 5% of searches.
_LOG_ODDS = math.log(0.05)
#: A search does not end while the chance is above this that such a build has misled it.
_TOLERATED = 0.01


class StaleBuilds:
    """Weighs the runs a second time, each as a run of the commit that was built last."""

    def __init__(self, bisection: Bisection) -> None:
        self._bisection = bisection
        self._if_stale = bisection.belief
        #: The places in the history of the runs that went back to a kept worktree.
        self._revisits: set[int] = set()

    def told(self, commit: str, built_last: str, answer: bool | float) -> None:
        """Call this after each answer."""
        self._if_stale = self._if_stale.update(self._if_stale.index(built_last), answer)
        if commit != built_last:
            self._revisits.add(len(self._bisection.history) - 1)

    @property
    def suspected(self) -> bool:
        if not self._revisits:
            return False
        log_odds = _LOG_ODDS + self._if_stale.log_marginal - self._bisection.belief.log_marginal
        result = self._bisection.result
        if log_odds > 0 or result.reason not in ("confident", "no_fit"):
            return log_odds > 0
        stands = (
            self._if_stale.probability_of(result.best)
            if result.best
            else self._if_stale.changepoint.unchanged
        )
        return math.exp(log_odds) * (1 - stands) > _TOLERATED

    def take_back(self) -> int:
        """Drop the runs that went back, and count them. The others hold either way."""
        history = self._bisection.history
        retell(self._bisection, [run for place, run in enumerate(history) if place not in self._revisits])
        return len(self._revisits)
