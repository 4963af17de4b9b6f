"""What to do about runs that give no answer: try again, write the commit off, or give up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from bayes_gbs._jobs.bisection.bisection import Bisection
from bayes_gbs._jobs.bisection.git.trial import UNMEASURED, UNRELATED, Outcome

#: The tries in a row that a commit gets where it is likely that another will answer.
_PATIENCE = 3
#: How often a commit that hides the answer is written off before the search ends: if nothing suggests that skips
#: come and go, and if something does. In the first case only a few of a broken stretch are tried again.
_ROUNDS, _ROUNDS_IF_TRANSIENT, _SPOT_CHECKS = 2, 6, 4
#: After this many commits in a row give no answer, those that surely should are tried: at first, and later on.
_FIRST_STREAK, _LATER_STREAK = 3, 8


class Retries:
    """Decides when a commit is told to be untestable, and which such commits are tried again."""

    def __init__(self, bisection: Bisection, base: str) -> None:
        self._bisection = bisection
        self._witnesses, self._streak_limit = [str(bisection.initial.commits.names[-1]), base], _FIRST_STREAK
        self._answered: set[str] = set()
        #: For each commit since its last answer: the runs not yet told, and the times that it was written off.
        self._strikes: Counter[str] = Counter()
        self._rounds: Counter[str] = Counter()
        self._streak: set[str] = set()
        self._transient = False
        for commit, answer in bisection.history:
            self._count(commit, answer is not None)

    @property
    def hopeless(self) -> bool:
        """Whether nothing can be tested, so that going through the other commits would only waste time."""
        return len(self._streak) >= self._streak_limit and self._streak.issuperset(self._witnesses)

    def settles(self, commit: str, outcome: Outcome) -> bool:
        """Whether to tell this outcome. If not, the commit stays as it was, and is likely to be asked again."""
        if outcome.answer is not None:
            self._streak.clear()
            self._witnesses, self._streak_limit = [commit], _LATER_STREAK
        else:
            self._strikes[commit] += 1
            doubtful = commit in self._answered or outcome.ending in (UNRELATED, UNMEASURED)
            decisive = commit in self._witnesses and len(self._streak) >= self._streak_limit
            if self._strikes[commit] < (_PATIENCE if doubtful else 1 + decisive):
                return False
            self._streak.add(commit)
        self._count(commit, outcome.answer is not None)
        return True

    def witness(self, pending: Collection[str]) -> str | None:
        """A commit that shows whether anything can be tested, once that is in doubt."""
        due = self._witnesses if len(self._streak) >= self._streak_limit else []
        return next((commit for commit in due if commit not in self._streak and commit not in pending), None)

    def second_chance(self) -> str | None:
        """Once the search has stopped: an untestable commit that stands between it and a sharper answer."""
        belief, result, budget = self._bisection.belief, self._bisection.result, self._bisection.budget
        if budget is not None and result.n_queries >= budget:
            return None
        closed = [belief.queries[commit] for commit in sorted(belief.closed)]
        if result.reason == "confident":
            together = set(result.best if len(result.best) > 1 else ())
            closed = [commit for commit in closed if commit in together]
        elif result.reason != "exhausted":
            return None
        if not self._transient and len(closed) > _SPOT_CHECKS:
            closed = [closed[i * (len(closed) - 1) // (_SPOT_CHECKS - 1)] for i in range(_SPOT_CHECKS)]
        most = _ROUNDS_IF_TRANSIENT if self._transient else _ROUNDS
        due = [commit for commit in closed if self._rounds[commit] < most]
        return min(due, key=self._rounds.__getitem__, default=None)

    def _count(self, commit: str, answered: bool) -> None:
        strikes = self._strikes.pop(commit, 0)
        if answered:
            self._transient |= bool(self._rounds.pop(commit, 0) or strikes)
            self._answered.add(commit)
        else:
            self._transient |= commit in self._answered
            self._rounds[commit] += 1
