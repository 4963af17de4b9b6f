"""Lines of standard input, from a person or from a pipe."""

from __future__ import annotations

import os
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

#: Once a search has stopped, a pipe that stays open and silent for this many seconds is taken to have ended.
PATIENCE = 3


def is_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def typed(*, prompt: bool) -> str | None:
    """The next line of standard input, or None at its end."""
    if prompt and is_terminal() and sys.stdout.isatty():  # Only `input` edits and completes.
        try:
            return input("> ").strip()
        except EOFError:
            return None
    if prompt:
        print("> ", end="", file=sys.stderr, flush=True)
    try:
        line = sys.stdin.readline() if sys.stdin else ""
    except BlockingIOError:
        return None
    return line.strip().lstrip("\ufeff") if line else None


@contextmanager
def completing(completions: Callable[[str], list[str]]) -> Iterator[None]:
    """Let Tab on a terminal replace the line so far with one of its ``completions``."""
    if is_terminal():
        with suppress(ImportError):  # Windows has no readline.
            import readline

            found: list[str] = []

            def complete(line: str, place: int) -> str | None:
                found[:] = completions(line) if place == 0 else found
                return next(iter(found[place:]), None)

            readline.set_completer(complete)
            readline.set_completer_delims("")
            readline.parse_and_bind(
                "bind ^I rl_complete" if "libedit" in (readline.__doc__ or "") else "tab: complete"
            )
    yield


@contextmanager
def impatient() -> Iterator[Callable[[], None]]:
    """Gives a function that waits for a pipe. Once that has stayed silent, `typed` gives only what has come already.

    A program that answers through a pipe may wait for this process to end before it closes the pipe.
    """
    silent = False

    def wait() -> None:
        nonlocal silent
        # It may have no descriptor, or one that cannot be waited on.
        with suppress(OSError, ValueError, TypeError):
            if not silent and not select.select([sys.stdin], [], [], PATIENCE)[0]:
                os.set_blocking(sys.stdin.fileno(), False)
                silent = True

    try:
        yield wait
    finally:
        if silent:
            os.set_blocking(sys.stdin.fileno(), True)
