"""What a bisection prints while it runs."""

from __future__ import annotations

from collections import Counter
from statistics import median

from bayes_gbs._console.output import note
from bayes_gbs._jobs.bisection.git.numbers import Measured
from bayes_gbs._jobs.bisection.git.resuming import Resumable
from bayes_gbs._jobs.bisection.git.stays import Stay
from bayes_gbs._jobs.bisection.git.subjects import Subject
from bayes_gbs._support.text import counted, percent

#: The forecast is worked out whenever the runs have grown by this factor, and said again if it has moved by this one.
_GROWTH, _SEVERAL_FOLD = 1.25, 3
_UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def standing(bisection: Resumable, subject: Subject) -> str:
    """The leading suspect and its probability, as text."""
    result = bisection.result
    if result.none_of_these > (result.probability or 0):
        return f"no {subject.noun} ({percent(result.none_of_these)})"
    others = f" or {len(result.best) - 1:,} more" if len(result.best) > 1 else ""
    return f"{subject.short(result.best[0])}{others} ({percent(result.probability or 0)})"


class Progress:
    """A line for each stay, and now and then how long the search will take."""

    def __init__(self, bisection: Resumable, subject: Subject, jobs: int) -> None:
        self._bisection, self._subject, self._jobs = bisection, subject, jobs
        #: The number of runs at which the next forecast is due, and the total that was last foretold.
        self._due = 1.0
        self._foretold: float | None = None

    def __call__(self, stay: Stay, test_seconds: float | None) -> None:
        bisection, result = self._bisection, self._bisection.result
        has_answers = any(outcome.answer is not None for outcome in stay.outcomes)
        number = f"run {result.n_queries}" if has_answers else ""
        what = f"{self._subject.short(stay.commit)} {self._endings(stay) + ';':<11}"
        note(f"{number:>8}  {what} leading: {standing(bisection, self._subject)}")
        if test_seconds is not None and result.reason == "running" and result.n_queries >= self._due:
            self._due = _GROWTH * result.n_queries
            self._forecast(test_seconds)

    def _endings(self, stay: Stay) -> str:
        unit, answers = self._bisection.journal.unit, [outcome.answer for outcome in stay.outcomes]
        numbers = [answer.as_(unit) for answer in answers if isinstance(answer, Measured)]
        whys = Counter(outcome.why for outcome in stay.outcomes if not isinstance(outcome.answer, Measured))
        parts = [why if len(answers) == 1 else f"{count:,} {why}" for why, count in whys.items()]
        if numbers:
            middle = f" (median of {len(numbers):,})" if len(numbers) > 1 else ""
            parts.insert(0, f"{median(numbers):.6g} {unit}".rstrip() + middle)
        return ", ".join(parts)

    def _forecast(self, test_seconds: float) -> None:
        if (to_go := self._bisection.belief.runs_to_go) is None:
            return
        total = self._bisection.result.n_queries + to_go
        if self._foretold is None or not 1 / _SEVERAL_FOLD < total / self._foretold < _SEVERAL_FOLD:
            self._foretold = total
            runs, seconds = counted(_roughly(to_go), "more run"), to_go * test_seconds / self._jobs
            unit = next((unit for unit, length in _UNITS.items() if seconds >= 2 * length), "second")
            note(
                f"Expect about {runs}, which is {counted(_roughly(seconds / _UNITS[unit]), unit)} of testing."
            )


def _roughly(number: float) -> int:
    """To two digits, and at least 1."""
    return max(round(float(f"{number:.2g}")), 1)
