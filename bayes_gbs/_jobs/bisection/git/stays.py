"""Several runs of one commit in a row, between which nothing is worked out."""

from __future__ import annotations

import time

from bayes_gbs._jobs.bisection.belief import CulpritBelief
from bayes_gbs._jobs.bisection.failures import FailureBelief
from bayes_gbs._jobs.bisection.git.trial import Outcome

#: A stay is expected to tell this share of what is still unknown, which leaves the choice of commit about as good.
_SHARE_OF_ENTROPY = 0.04
#: Near the end, what is left to learn is not the entropy but the log odds, which a run moves no faster than before.
_LEAST_ENTROPY = 1.0
#: A search's first runs are chosen one by one. After those, a stay adds at most this share to the runs so far.
_SINGLE_RUNS, _GROWTH = 64, 0.125
#: Where fewer runs than this would do so, each tells enough to be worth a choice of its own.
_SHORTEST = 6
#: Beside this many seconds, a new choice costs nothing.
_MOST_SECONDS = 30
#: An answer that was less probable than this tells enough to choose again.
_SURPRISING = 0.2


class Stay:
    """As many runs of ``commit`` as tell little together, and at ``most`` that many."""

    def __init__(self, belief: CulpritBelief, commit: str, most: int | None = None) -> None:
        self.commit = commit
        self.outcomes: list[Outcome] = []
        #: The answers that are still to come.
        self.left = 1
        self._surprises: list[bool] = []
        self._deadline = time.perf_counter() + _MOST_SECONDS
        number = belief.index(commit)
        if (longest := (len(belief.runs) - _SINGLE_RUNS) * _GROWTH) >= 2:
            telling = (
                _SHARE_OF_ENTROPY
                * max(belief.entropy, _LEAST_ENTROPY)
                / max(belief.information[number], 1e-12)
            )
            self.left = int(min(telling, longest, most or longest)) if telling >= _SHORTEST else 1
            if isinstance(belief, FailureBelief):
                chances = belief.predictive(number)
                self._surprises = [answer for answer, chance in chances.items() if chance < _SURPRISING]

    def add(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        self.left -= outcome.answer is not None
        if outcome.answer in self._surprises or time.perf_counter() > self._deadline:
            self.left = 0
