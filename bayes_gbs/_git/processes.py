"""Running the user's commands so that none of their processes is left behind."""

from __future__ import annotations

import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from bayes_gbs._git import guard


class Stopped(Exception):
    """The search is ending, so this run was cut short and says nothing."""


class Processes:
    """Starts each command in a process group of its own, and ends the whole group with it."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._lock, self._stopped = threading.Lock(), False
        self._running: set[int] = set()
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", guard.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def run(self, command: Sequence[str], folder: Path, output: IO[bytes], limit: float | None) -> int | None:
        """The exit status as a shell gives it, or None if ``limit`` seconds passed. OSError if it cannot start."""
        with self._lock:
            if self._stopped:
                raise Stopped
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**self._environment, "PWD": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            self._running.add(process.pid)
            self._tell_guard(f"+{process.pid}\n")
        try:
            status = process.wait(limit)
        except subprocess.TimeoutExpired:
            status = None
        with self._lock:
            guard.kill_group(process.pid)
            self._running.remove(process.pid)
            self._tell_guard(f"-{process.pid}\n")
            stopped = self._stopped
        process.wait()
        if stopped:
            raise Stopped
        return 128 - status if status is not None and status < 0 else status

    def stop(self) -> None:
        """End what is running, and start nothing more."""
        with self._lock:
            self._stopped = True
            for group in self._running:
                guard.kill_group(group)

    def close(self) -> None:
        """Dismiss the guard, once every `run` has returned."""
        self._guard.communicate()

    def _tell_guard(self, line: str) -> None:
        assert self._guard.stdin is not None
        with suppress(BrokenPipeError):  # Without its guard, a search still cleans up unless it is killed.
            self._guard.stdin.write(line.encode())
