"""Running chunks of trials here, or on an executor."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future

from bayes_gbs._simulation.trials import Record, Trials
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import quoted

Task = tuple[Callable[[Trials], Record], Trials]


def run_tasks(tasks: list[Task], executor: Executor | None) -> list[Record]:
    """Hand every task out at once, and collect them in order."""
    if executor is None:
        return [work(trials) for work, trials in progress(tasks, "simulating")]
    if not hasattr(executor, "submit"):
        raise ValueError(f"executor must be a concurrent.futures executor, not {quoted(executor)}")
    futures: list[Future[Record]] = []
    try:
        with warnings.catch_warnings():  # A forked worker that would need JAX says so itself, with the fix.
            warnings.filterwarnings("ignore", r".*fork\(\)")
            futures.extend(executor.submit(work, trials) for work, trials in tasks)
        return [future.result() for future in progress(futures, "simulating")]
    except (CancelledError, BrokenExecutor):
        raise ConnectionError(
            "the scheduler or the pool stopped before the trials were done; start it again, and repeat the call"
        ) from None
    finally:
        for future in futures:
            future.cancel()
