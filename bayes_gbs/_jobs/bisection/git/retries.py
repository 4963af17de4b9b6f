"""What to do about runs that give no answer: try again, write the commit off, or give up."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection

from bayes_gbs._jobs.bisection.bisection import Bisection
from bayes_gbs._jobs.bisection.git.trial import UNMEASURED, UNRELATED, Outcome

#: The fewest tries in a row that a commit gets where it is likely that another will answer.
_PATIENCE = 3
#: Where skips come and go, a commit is tried until only this chance is left that it was unlucky, within these limits.
_UNLUCKY, _FEWEST_TRIES, _MOST_TRIES = 0.002, 9, 30
#: Where they have not, the tries on a commit that hides the answer, and how many of a broken stretch get them.
_TRIES, _SPOT_CHECKS = 5, 4
#: The tries on each commit that surely should answer, before the search gives up.
_LAST_TRIES = 7
#: In place of both, where the build failed: builds are dear, and seldom flaky.
_BUILDS = 2
#: After this many commits in a row give no answer, those that surely should are tried: at first, and later on.
_FIRST_STREAK, _LATER_STREAK = 3, 8


class Retries:
    """Decides when a commit is told to be untestable, and which such commits are tried again."""

    def __init__(self, bisection: Bisection, base: str) -> None:
        self._bisection = bisection
        self._witnesses, self._streak_limit = [str(bisection.initial.commits.names[-1]), base], _FIRST_STREAK
        self._answered: set[str] = set()
        self._unbuilt: set[str] = set()
        #: For each commit since its last answer: the runs without one, and how many of them are not yet told.
        self._misses: Counter[str] = Counter()
        self._strikes: Counter[str] = Counter()
        self._streak: set[str] = set()
        #: Whether any commit has both answered and been skipped.
        self._transient = False
        #: The skips and the answers on commits that had answered before, which give the rate of skips without bias.
        self._n_skips = self._n_answers = 0
        for commit, answer in bisection.history:
            self._count(commit, answer is not None)

    @property
    def hopeless(self) -> bool:
        """Whether nothing can be tested, so that going through the other commits would only waste time."""
        return len(self._streak) >= self._streak_limit and self._streak.issuperset(self._witnesses)

    def _tries(self, commit: str) -> int:
        """How many runs in a row without an answer show that it is the commit's fault."""
        if commit in self._unbuilt:
            return _TRIES if self._transient else _BUILDS
        if not self._transient:
            return _TRIES
        chance = (self._n_skips + 1) / (self._n_skips + self._n_answers + 2)
        return min(max(math.ceil(math.log(_UNLUCKY, chance)), _FEWEST_TRIES), _MOST_TRIES)

    def settles(self, commit: str, outcome: Outcome) -> bool:
        """Whether to tell this outcome. If not, the commit stays as it was, and is tried again."""
        self._count(commit, outcome.answer is not None)
        if outcome.answer is not None:
            self._streak.clear()
            self._witnesses, self._streak_limit = [commit], _LATER_STREAK
        else:
            self._strikes[commit] += 1
            if outcome.ending == "unbuilt":
                self._unbuilt.add(commit)
            if self._strikes[commit] < self._patience(commit, outcome):
                return False
            self._streak.add(commit)
        del self._strikes[commit]
        return True

    def _patience(self, commit: str, outcome: Outcome) -> int:
        """The tries in a row after which a commit is told to be untestable."""
        if outcome.ending == "unbuilt":
            patience, last = _PATIENCE if commit in self._answered else 1, _BUILDS
        elif commit in self._answered:
            patience, last = self._tries(commit), _LAST_TRIES
        else:
            patience, last = _PATIENCE if outcome.ending in (UNRELATED, UNMEASURED) else 1, _LAST_TRIES
        # With this commit the streak could be complete, and the search would give up.
        is_decisive = commit in self._witnesses and len(self._streak) + 1 >= self._streak_limit
        return max(patience, last) if is_decisive else patience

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
        due = [commit for commit in closed if self._misses[commit] < self._tries(commit)]
        return min(due, key=self._misses.__getitem__, default=None)

    def _count(self, commit: str, answered: bool) -> None:
        if not answered:
            self._misses[commit] += 1
            self._transient |= commit in self._answered
            return
        misses = self._misses.pop(commit, 0)
        self._transient |= misses > 0
        if commit in self._answered:
            self._n_skips += misses
            self._n_answers += 1
        self._answered.add(commit)
