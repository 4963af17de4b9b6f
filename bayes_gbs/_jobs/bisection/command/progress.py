"""What a bisection prints while it runs."""

from __future__ import annotations

from bayes_gbs._console.output import note
from bayes_gbs._jobs.bisection.git.numbers import Measured
from bayes_gbs._jobs.bisection.git.resuming import Resumable
from bayes_gbs._jobs.bisection.git.subjects import Subject
from bayes_gbs._jobs.bisection.git.trial import Outcome
from bayes_gbs._support.text import percent


def standing(bisection: Resumable, subject: Subject) -> str:
    """The leading suspect and its probability, as text."""
    result = bisection.result
    if result.none_of_these > (result.probability or 0):
        return f"no {subject.noun} ({percent(result.none_of_these)})"
    others = f" or {len(result.best) - 1:,} more" if len(result.best) > 1 else ""
    return f"{subject.short(result.best[0])}{others} ({percent(result.probability or 0)})"


def progress(bisection: Resumable, subject: Subject, commit: str, outcome: Outcome) -> None:
    answer = outcome.answer
    unit = bisection.journal.unit
    number = "" if answer is None else f"run {bisection.result.n_queries}"
    why = f"{answer.as_(unit):.6g} {unit}".rstrip() if isinstance(answer, Measured) else outcome.why
    note(f"{number:>8}  {subject.short(commit)} {why + ';':<11} leading: {standing(bisection, subject)}")
