"""Putting a search's questions to a person or a script, and saving after every answer."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from bayes_gbs._console.output import note
from bayes_gbs._console.terminal import completing, impatient, is_terminal, typed
from bayes_gbs._core import storage
from bayes_gbs._core.loop import Loop
from bayes_gbs._core.resuming import unplaced_notes
from bayes_gbs._core.saved import Saved
from bayes_gbs._support.disk import claim
from bayes_gbs._support.text import counted, quoted

_SKIP = ("skip", "?")
#: The sign in QUERY=ANSWER, and not that in a range such as >=5.
_NAMING = re.compile("(?<![<>])=")
#: After the result, a pipe may bring this many answers to nothing. It could be endless, as from ``yes``.
_MOST_UNUSED = 200


def add_dialogue_arguments(parser: argparse.ArgumentParser, confidence: float | None) -> None:
    """The options of every command that asks questions. ``confidence`` is its default, for the help."""
    add = parser.add_argument_group("the search").add_argument
    default = "never" if confidence is None else confidence
    add("--confidence", type=float, metavar="P", help=f"stop at this probability (default: {default})")
    add("--budget", type=int, metavar="N", help="stop after this many answers")
    add("--seed", type=int, default=0, help="breaks ties (default: 0)")
    add("--state", type=Path, metavar="FILE", help="save here after every answer, and resume from here")
    add(
        "--answer",
        action="append",
        default=[],
        metavar="[QUESTION=]ANSWER",
        help="answer the next question, or the one named; ? skips it; may be repeated",
    )
    add("--undo", action="store_true", help="first take back the last saved answer")


@contextmanager
def opened(state: Path | None, kind: str) -> Iterator[Saved | None]:
    """The search of some ``kind`` in a ``state`` file, if there is one. No other process can save there meanwhile."""
    with nullcontext() if state is None else claim(state):
        saved = storage.read(state) if state is not None and state.exists() else None
        if saved is not None and saved.kind != kind:
            raise ValueError(f"{state} holds another kind of search; name another file")
        yield saved


def note_resumed(state: Path, loop: Loop[Any], edits: Sequence[str]) -> None:
    """Say that a saved search goes on, what has been edited, and which answers have no place."""
    note(f"Resuming {state} after {counted(loop.result.n_queries, 'answer')}.", *edits, *unplaced_notes(loop))


class _Unasked(ValueError):
    """An answer that names no query came after the search had stopped."""


class Dialogue:
    """Takes answers from the options and then from standard input. A job overrides how they are shown and read."""

    #: What can be typed besides an answer.
    help = "skip, undo, quit, or QUERY=ANSWER to answer or change any query"
    #: How to answer a query that was not asked.
    named = "QUERY=ANSWER"
    #: Whether there is still a prompt once the search has stopped. A pipe is read to its end either way.
    stays = False

    def __init__(self, loop: Loop[Any], args: argparse.Namespace) -> None:
        self.loop, self.args = loop, args
        #: Words that do something else than answer, each taking the rest of the line.
        self.commands: dict[str, Callable[[str], None]] = {}
        self._names_queries = False

    def show(self, query: Any) -> list[str]:
        """The lines that put a query, or that follow the result if it is None."""
        return [str(query)]

    def query(self, text: str) -> Any:
        """The query that a person means by ``text``, or a ValueError."""
        return self.loop.initial.queries[self.loop.initial.index(text)]

    def answer(self, query: Any, text: str) -> Any:
        """The answer that a person means by ``text``."""
        return text

    def taken(self, query: Any, text: str, answer: Any) -> None:
        """Called once an answer has been told."""

    def current(self) -> Any:
        """The query that an answer without a name is for; None once the search has stopped."""
        return self.loop.ask()

    def heed(self, line: str) -> None:
        """Take an ``--answer``, or a line that is none of the ``commands``."""
        self._tell(line)

    def waits_for_us(self) -> bool:
        """Whether a pipe that is silent after the result may be waiting for this process to end.

        One that names its queries follows no prompts, and may have more to say.
        """
        return not self._names_queries

    def completions(self, line: str) -> list[str]:
        """The lines that Tab may make of the start of one."""
        return []

    def run(self, *, hands_over: bool = False) -> str | None:
        """Go on until the input ends or the person quits, or on a terminal until the search stops, unless it `stays`.

        The options apply together or not at all. With ``--json`` nobody is prompted, and lines are read only
        from a pipe or a file, and only if no option gave an answer. With ``hands_over``, the first line after the
        result that names no query is returned, for what is asked next.
        """
        if self.args.undo:
            self.loop.undo()
        for text in self.args.answer:
            self.heed(text)
        self._save()
        if self.args.json and (self.args.answer or self.args.undo or sys.stdin is None or is_terminal()):
            return None
        with completing(self.completions), impatient() as wait:
            return self._converse(wait, hands_over and not self.args.json)

    def _converse(self, wait: Callable[[], None], hands_over: bool) -> str | None:
        talks = not self.args.json
        unused, has_heard = 0, bool(self.args.answer or self.args.undo)
        if talks and self.current() is not None:
            note(f"Type an answer, or {self.help}.")
        while unused < _MOST_UNUSED:
            stopped = (query := self.current()) is None
            prompts = talks and (self.stays or not stopped)
            if stopped and is_terminal() and not prompts:
                return None
            if stopped and has_heard and not is_terminal() and self.waits_for_us():
                wait()
            if prompts:
                note("", *self.show(query))
            line = typed(prompt=prompts)
            if stopped and hands_over and line is not None and "=" not in line:
                return line
            if line is None or line.lower() in ("quit", "exit") or (stopped and not line and is_terminal()):
                if prompts:
                    note(
                        ""
                        if self.args.state is None or stopped
                        else f"Saved in {self.args.state}; the same command resumes."
                    )
                return None
            has_heard = True
            self._names_queries |= bool(_NAMING.search(line))
            try:
                self._obey(line)
            except _Unasked as error:
                note(error)
                unused += not is_terminal()
            except (ValueError, OSError) as error:
                if self.args.json:
                    raise
                note(error)
            self._save()
        note("The rest of the input was not read.")
        return None

    def _obey(self, line: str) -> None:
        word, _, rest = line.partition(" ")
        if line.lower() == "undo":
            self.loop.undo()
        elif word.lower() in self.commands:
            self.commands[word.lower()](rest.strip())
        elif line:
            self.heed(line)

    def _tell(self, text: str) -> None:
        query, text = self._split(text)
        if query is None:
            raise _Unasked(f"the search has stopped, so {quoted(text)} answers nothing; write {self.named}")
        skipped = text.strip().lower() in _SKIP
        text = text.strip().removeprefix("\\")
        answer = None if skipped else self.answer(query, text)
        self.loop.tell(query, answer)
        self.taken(query, text, answer)

    def _split(self, text: str) -> tuple[Any, str]:
        """The query and the answer's text. Either may hold an equals sign too, so each is tried as the divider."""
        unknown = None
        signs = list(re.finditer("=", text))
        whole = [sign for sign in signs[1:] if text[: sign.start()].strip() in self.loop.initial.queries]
        for sign in (
            signs if not whole or text[: signs[0].start()].strip() in self.loop.initial.queries else whole
        ):
            try:
                return self.query(text[: sign.start()].strip()), text[sign.end() :]
            except ValueError as error:
                unknown = unknown or error
        query = self.current()
        if unknown is not None:
            with suppress(ValueError):
                if query is not None:
                    self.loop.initial.parse(self.loop.initial.index(query), self.answer(query, text))
                    return query, text
            raise unknown
        return query, text

    def _save(self) -> None:
        if self.args.state is not None:
            self.loop.save(self.args.state)
