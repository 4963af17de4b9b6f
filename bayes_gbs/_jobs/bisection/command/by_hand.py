"""A bisection whose runs a person or a script makes."""

from __future__ import annotations

import argparse
from contextlib import suppress

from bayes_gbs._console.dialogue import Dialogue
from bayes_gbs._jobs.bisection.command.progress import standing
from bayes_gbs._jobs.bisection.git import verdicts
from bayes_gbs._jobs.bisection.git.numbers import written
from bayes_gbs._jobs.bisection.git.places import Workplace
from bayes_gbs._jobs.bisection.git.resuming import Resumable
from bayes_gbs._jobs.bisection.git.subjects import Commits, Subject
from bayes_gbs._support.text import quoted


class ByHand(Dialogue):
    def __init__(
        self, bisection: Resumable, args: argparse.Namespace, subject: Subject, place: Workplace
    ) -> None:
        super().__init__(bisection, args)
        self.bisection, self.subject, self.place = bisection, subject, place
        self.named = "REV=ANSWER" if isinstance(subject, Commits) else "ITEM=ANSWER"
        self.help = f"skip if it cannot be tested, undo, quit, or {self.named} for any {subject.noun}"
        self._shown: str | None = None
        #: How many more answers were to something else than to what was shown.
        self._unprompted = 0

    def show(self, query: str) -> list[str]:
        moved = self.place.commit != query
        self._shown = query
        if moved:
            self.place.check_out(query)
            self.place.check_complete()
        n_runs = self.bisection.result.n_queries
        title = self.subject.titles([query])[query]
        lines = [f"Leading: {standing(self.bisection, self.subject)}"] if n_runs else []
        lines.append(f"Run {n_runs + 1}: {self.subject.short(query)} {title}".rstrip())
        if isinstance(self.subject, Commits):
            lines.append(f"  {'now' if moved else 'still'} checked out in {self.place.path}")
        return [*lines, "  a number" if self.args.measure else "  pass / fail"]

    def query(self, text: str) -> str:
        commit = self.subject.name(text)
        if commit not in self.subject.history.numbers:
            raise ValueError(f"{quoted(text)} is outside this search; name a commit from the good to the bad")
        return commit

    def answer(self, query: str, text: str) -> bool | float:
        if self.args.measure:
            if (measured := written(text)) is None:
                raise ValueError(f"{quoted(text)} is no answer; give a number, or skip")
            return self.bisection.journal.number(measured)
        if (failed := verdicts.failed(text)) is None:
            raise ValueError(f"{quoted(text)} is no answer; give pass, fail or skip")
        return failed

    def heed(self, line: str) -> None:
        """Act on a line, taking "REV fail" for "REV=fail", since a script is as likely to write either."""
        name, _, word = line.replace("\t", " ").rpartition(" ")
        if "=" not in line and name and not (self.args.measure and written(line)):
            with suppress(ValueError):
                line = f"{self.query(name.strip())}={word}"
        super().heed(line)
        self._unprompted += 1 if "=" in line and self.bisection.history[-1][0] != self._shown else -1

    def waits_for_us(self) -> bool:
        """False for a script that names commits itself: it follows no prompts, and is silent while a test runs."""
        return self._unprompted <= 0
