"""Running a bisection to its end, with one worker or several at once."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean

from bayes_gbs._jobs.bisection.git.logs import RunLogs
from bayes_gbs._jobs.bisection.git.numbers import Measured
from bayes_gbs._jobs.bisection.git.places import Bench
from bayes_gbs._jobs.bisection.git.processes import Processes, Stopped
from bayes_gbs._jobs.bisection.git.recipe import Recipe
from bayes_gbs._jobs.bisection.git.resuming import Resumable
from bayes_gbs._jobs.bisection.git.retries import Retries
from bayes_gbs._jobs.bisection.git.stale import StaleBuilds
from bayes_gbs._jobs.bisection.git.subjects import Subject
from bayes_gbs._jobs.bisection.git.trial import Outcome, Runner
from bayes_gbs._support.text import counted

#: Times are averaged over this many of the latest, because a first build is often much slower than the rest.
_RECENT = 8


class Driver:
    """Gives each bench a thread that chooses, tests, tells and saves.

    Signals reach only the main thread, which waits, so an interruption never falls between a run and its saving.
    When the search stops, runs that have begun are finished: dropping them would favour the quicker outcome.

    Parameters
    ----------
    switch_cost
        None measures it.
    report
        Called with each commit and its outcome, once that is saved.
    """

    def __init__(
        self,
        bisection: Resumable,
        subject: Subject,
        state: Path,
        switch_cost: float | None,
        report: Callable[[str, Outcome], None],
    ) -> None:
        self._bisection, self._state, self._report = bisection, state, report
        self._subject = subject
        self._fixed_cost = switch_cost
        self._retries = Retries(bisection, subject.base)
        self._turn = threading.Condition()
        self._pending: list[str] = []
        self._stopped = False
        self._moves: list[float] = []
        self._tests: list[float] = []
        self._bookkeeping = 0.0
        self._watch: tuple[StaleBuilds, Callable[[str], None]] | None = None

    @property
    def seconds(self) -> dict[str, float | None]:
        """What a move to another commit, with its build, and a test have been taking."""
        times = {"switch": self._moves, "test": self._tests}
        return {name: fmean(seconds[-_RECENT:]) if seconds else None for name, seconds in times.items()}

    @property
    def switch_cost(self) -> float:
        """The cost of a move, in test runs."""
        move, test = self.seconds.values()
        if self._fixed_cost is not None:
            return self._fixed_cost
        return 0.0 if move is None or test is None else move / (test + self._bookkeeping)

    def watch_builds(self, warn: Callable[[str], None]) -> None:
        """For a single bench: keep only one worktree once the runs suggest that going back tests the wrong build."""
        self._watch = StaleBuilds(self._bisection), warn

    def run(self, benches: Sequence[Bench], recipe: Recipe, logs: RunLogs) -> None:
        """Go on until the search stops. Any error or interruption ends every test that is running."""
        with (
            closing(Processes(self._subject.environment)) as processes,
            ThreadPoolExecutor(len(benches)) as pool,
        ):
            runner = Runner(recipe, self._subject, processes, logs)
            try:
                for worker in [pool.submit(self._work, runner, bench, processes) for bench in benches]:
                    worker.result()
            finally:
                self._stop(processes)

    def _work(self, runner: Runner, bench: Bench, processes: Processes) -> None:
        try:
            with suppress(Stopped):
                while (commit := self._take(bench)) is not None:
                    self._record(bench, commit, runner.run(bench, commit))
        except BaseException:
            self._stop(processes)
            raise

    def _take(self, bench: Bench) -> str | None:
        with self._turn:
            while not self._stopped:
                if (commit := self._choose(bench)) is not None:
                    self._pending.append(commit)
                    return commit
                if not self._pending:
                    break
                self._turn.wait()
            return None

    def _choose(self, bench: Bench) -> str | None:
        if self._retries.hopeless:
            return None
        commit = self._bisection._ask_beside(self._pending, bench.held, self.switch_cost)
        if commit is not None:
            return self._retries.witness(self._pending) or commit
        return None if self._pending else self._retries.second_chance() or self._unconfirmed()

    def _unconfirmed(self) -> str | None:
        """A commit still to be run before the search ends, since earlier evidence may be of another test."""
        bisection, history = self._bisection, self._bisection.initial.commits
        result, budget = bisection.result, bisection.budget
        if not bisection.initial.runs or (budget is not None and result.n_queries >= budget):
            return None
        sides = []
        if result.reason == "confident":
            sides = [result.best[-1], *history.parents_of(result.best[0])[:1]]
        elif result.reason == "no_fit":
            sides = [history.names[-1], self._subject.base]
        return next(
            (commit for commit in sides if history.numbers[commit] not in bisection.belief.tried), None
        )

    def _record(self, bench: Bench, commit: str, outcome: Outcome) -> None:
        with self._turn:
            start = time.perf_counter()
            journal = self._bisection.journal
            self._pending.remove(commit)
            if self._retries.settles(commit, outcome):
                answer = outcome.answer
                self._bisection.tell(
                    commit, journal.number(answer) if isinstance(answer, Measured) else answer
                )
            journal.endings[outcome.ending] = journal.endings.get(outcome.ending, 0) + 1
            journal.gave_up = self._retries.hopeless
            self._bisection.save(self._state)
            for times, seconds in (self._moves, outcome.move_seconds), (self._tests, outcome.test_seconds):
                if seconds is not None:
                    times.append(seconds)
            self._report(commit, outcome)
            if outcome.answer is not None:
                self._check_builds(bench, commit)
            self._bookkeeping = time.perf_counter() - start
            self._turn.notify_all()

    def _check_builds(self, bench: Bench, commit: str) -> None:
        if self._watch is None:
            return
        builds, warn = self._watch
        builds.told(commit, bench.built_last or commit, self._bisection.history[-1][1])
        if builds.suspected:
            self._watch = None
            dropped = counted(builds.take_back(), "run")
            bench.keep_one()
            self._bisection.save(self._state)
            warn(
                "The test may be using the latest build, whichever worktree it runs in. So every move now builds, "
                f"as with --worktrees 1, and the search goes on without {dropped} in kept worktrees."
            )

    def _stop(self, processes: Processes) -> None:
        processes.stop()
        with self._turn:
            self._stopped = True
            self._turn.notify_all()
