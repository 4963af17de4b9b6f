"""``bayes-gbs ask --append``: confirm or correct a result, and add it to the cases."""

from __future__ import annotations

import argparse
from functools import partial
from itertools import chain

from bayes_gbs._console.output import note
from bayes_gbs._console.terminal import typed
from bayes_gbs._core import storage
from bayes_gbs._finite.search import Search
from bayes_gbs._jobs.identification.cases.appending import appended, known_label
from bayes_gbs._support.text import listing, quoted

#: Typed twice, these are more likely impatience than a new label. After a backslash they are one.
_REPLIES = ("y", "yes", "n", "no", "undo", "back", "help", "why")


def append(search: Search, args: argparse.Namespace, first: str | None) -> dict[str, str] | None:
    """The row that was added, if any. With ``--json`` nobody is asked, and the option itself confirms.

    ``first`` is a line that was piped after the result.
    """
    label = args.append_as
    if label is None and search.result.reason == "running":
        note("The case was not added, since the search is not finished; --append-as LABEL adds it as it is.")
        return None
    if label is None and not args.json and (label := _asked(search, first)) is None:
        note("The case was not added.")
        return None
    row = appended(search, label, once=args.state is not None)
    if args.state is not None:
        # The file may now be sorted, so from here on the case is looked for in all its rows.
        saved = storage.read(args.state)
        saved.settings["problem"]["source"]["first_rows"] = 0
        storage.write(args.state, saved.kind, saved.settings, saved.history, saved.digest)
    name = search.result.best[0] if label is None else known_label(search, label.strip()) or label
    new = "" if name in search.problem.hypotheses else "the new label "
    note(f"Added the case to {args.table}, as {new}{quoted(name)}.")
    return row


def _asked(search: Search, first: str | None) -> str | None:
    """The label that the person confirms or types; None to leave the case out."""
    leader = next(iter(search.result.best), None)
    doubted = None
    confirm = "" if leader is None else f"Press Enter if it was {quoted(leader)}. "
    note("", f"What was it really? {confirm}Type its label, or skip to leave it out of the cases.")
    for line in chain([] if first is None else [first], iter(partial(typed, prompt=True), None)):
        if line is None or line.lower() in ("skip", "?", "quit", "exit"):
            break
        text = line.removeprefix("\\")
        if label := known_label(search, text) if text else leader:
            return label
        if text and text == doubted and line.lower() not in _REPLIES:
            return text
        if leader is not None and doubted is None and text.lower() in ("y", "yes"):
            return leader
        labels = listing(search.problem.hypotheses, 20)
        note(f"The labels are {labels}. Type one of them, a new one twice, or skip.")
        doubted, leader = text, None  # After a slip, Enter must not add the label that was being corrected.
    return None
