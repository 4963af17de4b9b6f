"""Running a bisection to its end, with one worker or several at once."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from statistics import fmean

from bayes_gbs._console.running.logs import RunLogs
from bayes_gbs._console.running.processes import Processes, Stopped
from bayes_gbs._jobs.bisection.git.confirmation import Confirmation
from bayes_gbs._jobs.bisection.git.numbers import Measured
from bayes_gbs._jobs.bisection.git.places import Bench
from bayes_gbs._jobs.bisection.git.recipe import Recipe
from bayes_gbs._jobs.bisection.git.resuming import Answered, Past, Resumable
from bayes_gbs._jobs.bisection.git.retries import Retries
from bayes_gbs._jobs.bisection.git.stays import Stay
from bayes_gbs._jobs.bisection.git.subjects import Subject
from bayes_gbs._jobs.bisection.git.trial import Outcome, Runner
from bayes_gbs._support.text import counted

#: Times are averaged over this many of the latest, because a first build is often much slower than the rest.
_RECENT = 8


class Driver:
    """Gives each bench a thread that chooses a commit, stays there for some runs, and tells them.

    Signals reach only the main thread, which waits, so an interruption never falls between a run and its saving.
    When the search stops, runs that have begun are finished: dropping them would favour the quicker outcome.

    Parameters
    ----------
    switch_cost
        None measures it.
    doubts_builds
        Whether a run might meet what was built for another commit.
    report, warn
        Called with each stay and the seconds of a test, once its runs are told; and with anything else to say.
    """

    def __init__(
        self,
        bisection: Resumable,
        subject: Subject,
        past: Past,
        benches: Sequence[Bench],
        *,
        switch_cost: float | None,
        doubts_builds: bool,
        report: Callable[[Stay, float | None], None],
        warn: Callable[[str], None],
    ) -> None:
        self._bisection, self._subject, self._past, self._benches = bisection, subject, past, benches
        self._fixed_cost, self._doubts_builds = switch_cost, doubts_builds
        self._report, self._warn = report, warn
        self._lock = threading.Condition()
        self._stays: list[Stay] = []
        #: The runs that have ended since the belief was last updated, in that order, each with the latest build.
        self._untold: list[tuple[Answered, str]] = []
        self._built_last = subject.base
        self._stopped = False
        self._moves: deque[float] = deque(maxlen=_RECENT)
        self._tests: deque[float] = deque(maxlen=_RECENT)
        self._bookkeeping = 0.0
        self._begin(bisection.result.n_queries + bisection.n_reused)

    @property
    def seconds(self) -> dict[str, float | None]:
        """What a move to another commit, with its build, and a test have been taking."""
        times = {"switch": self._moves, "test": self._tests}
        return {name: fmean(seconds) if seconds else None for name, seconds in times.items()}

    @property
    def switch_cost(self) -> float:
        """The cost of a move, in test runs."""
        move, test = self.seconds.values()
        if self._fixed_cost is not None:
            return self._fixed_cost
        return 0.0 if move is None or test is None else move / (test + self._bookkeeping)

    def run(self, recipe: Recipe, logs: RunLogs) -> None:
        """Go on until the search stops. Any error or interruption ends every test that is running."""
        bisection = self._bisection
        try:
            with (
                closing(Processes(self._subject.environment)) as processes,
                ThreadPoolExecutor(len(self._benches)) as pool,
            ):
                runner = Runner(recipe, self._subject, processes, logs)
                try:
                    for worker in [
                        pool.submit(self._work, runner, bench, processes) for bench in self._benches
                    ]:
                        worker.result()
                finally:
                    self._stop(processes)
            bisection.is_unconfirmed = self._confirmation.next_turn() is not None
            bisection.journal.finished = bisection.result.reason not in ("running", "budget")
        finally:
            self._tell()
            self._past.save(bisection)

    def _begin(self, n_saved: int) -> None:
        """Start from the runs that the search now holds, of which ``n_saved`` are of earlier sittings."""
        doubts_builds = self._doubts_builds and not self._bisection.journal.builds_afresh
        self._retries = Retries(self._bisection, self._subject.base)
        self._confirmation = Confirmation(
            self._bisection, self._subject.base, n_saved, doubts_builds=doubts_builds
        )

    def _work(self, runner: Runner, bench: Bench, processes: Processes) -> None:
        try:
            with suppress(Stopped):
                stay = self._take(bench)
                while stay is not None:
                    outcome = runner.run(bench, stay.commit)
                    with (
                        self._lock
                    ):  # Held throughout, so that a job which has a commit built is asked first.
                        self._record(stay, outcome)
                        stay = stay if stay.left else self._take(bench)
        except BaseException:
            self._stop(processes)
            raise

    def _take(self, bench: Bench) -> Stay | None:
        """The bench's next stay, once there is one; None when the search is over."""
        with self._lock:
            while not self._stopped:
                if (stay := self._choose(bench)) is not None:
                    self._stays.append(stay)
                    return stay
                if not self._stays:
                    break
                self._lock.wait()
            return None

    def _choose(self, bench: Bench) -> Stay | None:
        bisection, pending = self._bisection, [stay.commit for stay in self._stays]
        if self._confirmation.refutes:
            if pending:  # Their runs are as doubtful as the others.
                return None
            self._set_doubted_aside()
        if self._retries.hopeless or self._is_spent() or (pending and bisection.journal.builds_afresh):
            return None
        if self._confirmation.is_due and ((stay := self._confirming(bench)) or pending):
            return stay
        commit = bisection._ask_beside(pending, bench.held, self.switch_cost)
        if commit is None and pending:
            return None
        if commit is None and (commit := self._retries.second_chance()) is None:
            return self._confirming(bench)
        commit = self._retries.witness(pending) or commit
        if bisection.journal.builds_afresh and commit not in bench.held:
            self._discard_builds()
        return Stay(bisection.belief, commit)

    def _confirming(self, bench: Bench) -> Stay | None:
        """A part of the confirmation's turn. All jobs keep to its commit, so that no other is built meanwhile."""
        confirmation, last = self._confirmation, self._confirmation.turn
        turn = last if self._stays else confirmation.next_turn()
        if turn is None:
            return None
        if turn is not last and (confirmation.doubts_builds or self._bisection.journal.builds_afresh):
            self._discard_builds()
        unclaimed = turn.left - sum(stay.left for stay in self._stays)
        # Another job joins in only where that is worth its move.
        if self._stays and unclaimed <= (0 if turn.commit in bench.held else self.switch_cost):
            return None
        return Stay(self._bisection.belief, turn.commit, unclaimed)

    def _discard_builds(self) -> None:
        for bench in self._benches:
            bench.discard()

    def _is_spent(self, but: Stay | None = None) -> bool:
        """Whether the budget has no room for a run beside those that are under way."""
        budget = self._bisection.budget
        running = sum(stay is not but for stay in self._stays)
        return budget is not None and self._bisection.result.n_queries + len(self._untold) + running >= budget

    def _record(self, stay: Stay, outcome: Outcome) -> None:
        """Keep a run safe, and end its stay if that is due."""
        journal, turn = self._bisection.journal, self._confirmation.turn
        stay.add(outcome)
        if outcome.move_seconds is not None:
            self._built_last = stay.commit
        if self._retries.settles(stay.commit, outcome):
            number = self._bisection.initial.index(stay.commit)
            answer = (
                journal.number(outcome.answer) if isinstance(outcome.answer, Measured) else outcome.answer
            )
            if answer is None:
                stay.left = 0
            else:
                self._bisection.initial.parse(number, answer)  # What cannot be told must not be saved.
                if turn is not None:
                    turn.left -= 1
            self._past.file.append({"query": stay.commit, "answer": answer})
            self._untold.append(((stay.commit, answer), self._built_last))
        journal.endings[outcome.ending] = journal.endings.get(outcome.ending, 0) + 1
        journal.gave_up = self._retries.hopeless
        for times, seconds in (self._moves, outcome.move_seconds), (self._tests, outcome.test_seconds):
            if seconds is not None:
                times.append(seconds)
        is_over = self._bisection.result.reason != "running" and turn is None and outcome.answer is not None
        if not stay.left or is_over or self._is_spent(stay):
            self._end(stay)

    def _end(self, stay: Stay) -> None:
        start = time.perf_counter()
        stay.left = 0
        self._stays.remove(stay)
        self._tell()
        # The first run shows the unit of the numbers, and which files the test writes.
        if self._past.file.is_due or self._bisection.result.n_queries <= 1:
            self._past.save(self._bisection)
        self._report(stay, self.seconds["test"])
        self._bookkeeping = (time.perf_counter() - start) / len(stay.outcomes)
        self._lock.notify_all()

    def _tell(self) -> None:
        untold, self._untold = self._untold, []
        if untold:
            self._confirmation.tell([run for run, _ in untold], [built for _, built in untold])

    def _set_doubted_aside(self) -> None:
        confirmation = self._confirmation
        if confirmation.n_on_kept_builds:
            self._bisection.journal.builds_afresh = True
            self._discard_builds()
            self._warn(
                "Runs on kept builds are not borne out: the test may be using the latest build, whichever worktree "
                "it runs in, or what another left. So every move now builds in a new worktree, with one job."
            )
        else:
            self._warn("New runs do not bear out the saved ones; the test may have changed.")
        aside = self._past.keep_only(self._bisection, confirmation.trusted_runs)
        self._warn(
            f"The search goes on without {counted(confirmation.n_doubted, 'run')}, set aside in {aside}"
        )
        self._begin(0)

    def _stop(self, processes: Processes) -> None:
        processes.stop()
        with self._lock:
            self._stopped = True
            self._lock.notify_all()
