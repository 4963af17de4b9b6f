"""Running a bisection to its end, on one worktree or several at once."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean

from bayes_gbs._bisection.bisection import Bisection, ask_beside
from bayes_gbs._git.processes import Processes, Stopped
from bayes_gbs._git.repository import Repository
from bayes_gbs._git.trial import Outcome, Recipe, Runner
from bayes_gbs._git.worktrees import Worktree

#: Times are averaged over this many of the latest, because a first build is often much slower than the rest.
_RECENT = 8


class Driver:
    """Gives each worktree a thread that chooses, tests, tells and saves.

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
        bisection: Bisection,
        state: Path,
        switch_cost: float | None,
        report: Callable[[str, Outcome], None],
    ) -> None:
        self._bisection, self._state, self._report = bisection, state, report
        self._fixed_cost = switch_cost
        self._turn = threading.Condition()
        self._pending: list[str] = []
        self._stopped = False
        self._moves: list[float] = []
        self._tests: list[float] = []
        self._bookkeeping = 0.0

    @property
    def seconds(self) -> dict[str, float | None]:
        """What a move to another commit, with its build, and a test have been taking."""
        times = {"switch": self._moves, "test": self._tests}
        return {name: fmean(some[-_RECENT:]) if some else None for name, some in times.items()}

    @property
    def switch_cost(self) -> float:
        """The cost of a move, in test runs."""
        move, test = self.seconds.values()
        if self._fixed_cost is not None:
            return self._fixed_cost
        return 0.0 if move is None or test is None else move / (test + self._bookkeeping)

    def run(self, repository: Repository, trees: Sequence[Worktree], recipe: Recipe, base: str) -> None:
        """Go on until the search stops. Any error or interruption ends every test that is running."""
        with closing(Processes(repository.environment)) as processes, ThreadPoolExecutor(len(trees)) as pool:
            runner = Runner(recipe, processes, base)
            try:
                for worker in [pool.submit(self._work, runner, tree, processes) for tree in trees]:
                    worker.result()
            finally:
                self._stop(processes)

    def _work(self, runner: Runner, tree: Worktree, processes: Processes) -> None:
        try:
            with suppress(Stopped):
                while (commit := self._take(tree)) is not None:
                    self._record(commit, runner.run(tree, commit))
        except BaseException:
            self._stop(processes)
            raise

    def _take(self, tree: Worktree) -> str | None:
        with self._turn:
            while not self._stopped:
                commit = ask_beside(self._bisection, self._pending, tree.commit, self.switch_cost)
                if commit is not None:
                    self._pending.append(commit)
                    return commit
                if not self._pending:
                    break
                self._turn.wait()
            return None

    def _record(self, commit: str, outcome: Outcome) -> None:
        with self._turn:
            start = time.perf_counter()
            self._pending.remove(commit)
            self._bisection.tell(commit, outcome.failed)
            self._bisection.save(self._state)
            for times, seconds in (self._moves, outcome.move_seconds), (self._tests, outcome.test_seconds):
                if seconds is not None:
                    times.append(seconds)
            self._report(commit, outcome)
            self._bookkeeping = time.perf_counter() - start
            self._turn.notify_all()

    def _stop(self, processes: Processes) -> None:
        processes.stop()
        with self._turn:
            self._stopped = True
            self._turn.notify_all()
