"""One run of the user's test on one commit, and what its exit status means."""

from __future__ import annotations

import os
import re
import shlex
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bayes_gbs._git.processes import Processes
from bayes_gbs._git.worktrees import Worktree
from bayes_gbs._support.text import quoted

ANSWERS = {"fail": True, "pass": False, "skip": None}
_UNTESTABLE, _NOT_STARTED, _ABORT = 125, (126, 127), 128
_LONGEST_LINE = 2**20


@dataclass(frozen=True)
class Recipe:
    """Everything that decides what an answer means."""

    command: tuple[str, ...]
    #: For the shell, once after each checkout.
    build: str | None = None
    timeout: float | None = None
    #: A key of `ANSWERS`.
    on_timeout: str = "fail"
    pattern: re.Pattern[str] | None = None


class Outcome(NamedTuple):
    """An answer, the reason for it in a few words, and the seconds spent on the move and on the test."""

    failed: bool | None
    why: str
    move_seconds: float | None
    test_seconds: float | None


class _Exit(NamedTuple):
    status: int | None
    matched: bool
    last_line: str


class Runner:
    """Runs a recipe by the rules of ``git bisect run``.

    A shell exits with 126 or 127 when it cannot start a command, but so may a test that fails. As git does, we
    try the good commit ``base`` the first time, and give up if the same happens there.
    """

    def __init__(self, recipe: Recipe, processes: Processes, base: str) -> None:
        self._recipe, self._processes, self._base = recipe, processes, base
        self._can_start: set[tuple[str, ...]] = set()
        self._build = None if recipe.build is None else ("/bin/sh", "-c", recipe.build)

    def run(self, tree: Worktree, commit: str) -> Outcome:
        """Check out and build ``commit`` unless the worktree holds it, and test it once."""
        move_seconds = None
        if tree.commit != commit:
            tree.make(commit)  # Filling a new worktree is no part of what later moves will cost.
            start = time.perf_counter()
            built = self._prepare(tree, commit)
            move_seconds = time.perf_counter() - start
            if self._build is not None and built.status:
                self._check_start(self._build, built, tree, commit)
                tree.commit = None
                return Outcome(None, f"untestable: the build failed{_said(built)}", move_seconds, None)
        start = time.perf_counter()
        ended = self._execute(self._recipe.command, tree, self._recipe.timeout)
        test_seconds = time.perf_counter() - start
        self._check_start(self._recipe.command, ended, tree, commit)
        failed, why = self._meaning(ended)
        return Outcome(failed, why, move_seconds, None if failed is None else test_seconds)

    def _meaning(self, ended: _Exit) -> tuple[bool | None, str]:
        if ended.status == 0:
            return False, "passed"
        if ended.status == _UNTESTABLE:
            return None, "untestable"
        timed_out = ended.status is None
        failed, why = (ANSWERS[self._recipe.on_timeout], "timed out") if timed_out else (True, "failed")
        return (False, f"{why} without the pattern") if failed and not ended.matched else (failed, why)

    def _prepare(self, tree: Worktree, commit: str) -> _Exit:
        tree.check_out(commit)
        return _Exit(0, True, "") if self._build is None else self._execute(self._build, tree, None)

    def _check_start(self, command: tuple[str, ...], ended: _Exit, tree: Worktree, commit: str) -> None:
        if ended.status not in _NOT_STARTED or command in self._can_start:
            return
        again = ended
        if commit != self._base:
            again = self._prepare(tree, self._base)
            if command is not self._build:
                again = self._execute(command, tree, self._recipe.timeout)
        if again.status == ended.status:
            raise _cannot_start(command, f"status {ended.status}, also on the good commit{_said(ended)}")
        self._can_start.add(command)
        tree.commit = None  # The base is there now, and perhaps not built.

    def _execute(self, command: Sequence[str], tree: Worktree, limit: float | None) -> _Exit:
        """Output goes to a file: a pipe would stay open for as long as any process that the command started."""
        with tempfile.TemporaryFile() as output:
            try:
                status = self._processes.run(command, tree.path, output, limit)
            except OSError as error:
                raise _cannot_start(command, f"{error.strerror}, on commit {str(tree.commit)[:12]}") from None
            output.seek(0)
            lines = iter(lambda: output.readline(_LONGEST_LINE), b"")
            pattern = self._recipe.pattern if status != 0 else None
            matched = pattern is None or any(pattern.search(_text(line).rstrip("\r\n")) for line in lines)
            output.seek(max(output.seek(0, os.SEEK_END) - 1000, 0))
            ended = _Exit(status, matched, _text(output.read(1000)).strip().rpartition("\n")[2])
        if status is not None and status >= _ABORT:
            raise ValueError(
                f"{_shown(command)} ended with status {status} on commit {str(tree.commit)[:12]}{_said(ended)}; "
                f"{_ABORT} and above aborts the search, so make it exit with 1 if a crash is the failure you seek"
            )
        return ended


def _cannot_start(command: Sequence[str], cause: str) -> ValueError:
    return ValueError(
        f"cannot start {_shown(command)} ({cause}); it runs at the root of a fresh worktree, "
        "so give an absolute path to anything that is not in every commit"
    )


def _shown(command: Sequence[str]) -> str:
    return quoted(shlex.join(command))


def _said(ended: _Exit) -> str:
    return f", saying {quoted(ended.last_line)}" if ended.last_line else ""


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
