"""Getting the labels of a model selection from a person: one at a time, or as batches in files."""

from __future__ import annotations

import argparse
import textwrap
from collections.abc import Hashable
from typing import Any

from bayes_gbs._console.dialogue import Dialogue
from bayes_gbs._console.output import note, together
from bayes_gbs._jobs.selection.batch_file import Batches
from bayes_gbs._jobs.selection.codings import in_order
from bayes_gbs._jobs.selection.predictions import PredictionFile
from bayes_gbs._jobs.selection.selection import ModelSelection, coding_warning
from bayes_gbs._jobs.selection.standings import closeness
from bayes_gbs._jobs.selection.typed_labels import announced, typed_label
from bayes_gbs._jobs.selection.votes import Label
from bayes_gbs._support.disk import check_writable
from bayes_gbs._support.text import counted, percent, quoted

_MOST_CLASSES, _MOST_TEXT = 30, 4_000


class Labelling(Dialogue):
    help = "new CLASS for one that no model predicts, skip, undo, quit, or EXAMPLE=CLASS to label any example"

    def __init__(self, selection: ModelSelection, table: PredictionFile, args: argparse.Namespace) -> None:
        super().__init__(selection, args)
        self.selection, self.table = selection, table

    def show(self, query: Hashable) -> list[str]:
        """The lines of a prompt. They leave out the votes, which would sway the person who labels."""
        table = self.table
        result = self.selection.result
        row = self.table.votes.row(query)
        lines = [warning] if (warning := coding_warning(self.selection)) else []
        if result.n_queries:
            chance = percent(result.probability or 0)
            lines.append(
                f"Leading: {together(result.best, word=' = ')} ({chance} {closeness(self.selection)} on this pool)"
            )
        lines.append(
            f"Label {result.n_queries + 1}: example {query} (row {table.sheet.rows[row]} of the file)"
        )
        texts = table.texts(row)
        if table.id_column is not None and table.votes.ids is None:
            texts = {
                table.sheet.header[table.id_column] or "id": table.sheet.cell(row, table.id_column)
            } | texts
        for heading, text in texts.items():
            shown = text if len(text) <= _MOST_TEXT else text[:_MOST_TEXT] + "..."
            lines += textwrap.wrap(f"{heading}: {shown}", 100, initial_indent="  ", subsequent_indent="    ")
        classes = in_order(map(str, (*self.selection.classes, *_told(self.selection))))
        return [*lines, "  " + together(classes, _MOST_CLASSES, " / ")]

    def current(self) -> Hashable:
        return self.selection._next_example()

    def query(self, text: str) -> Hashable:
        votes = self.table.votes
        is_number = votes.ids is None and text.isdecimal() and len(text) < 10
        try:
            return votes.examples[votes.row(int(text) if is_number else text)]
        except ValueError as error:
            if votes.ids is None and self.table.id_column is not None:
                heading = self.table.sheet.header[self.table.id_column]
                raise ValueError(
                    f"{error}; to name examples by their ids, give --id {quoted(heading)}"
                ) from None
            raise

    def answer(self, query: Hashable, text: str) -> Label:
        return typed_label(self.table.votes, _told(self.selection), text)

    def taken(self, query: Hashable, text: str, answer: Label) -> None:
        if (name := announced(self.table.votes, text)) and self.table.votes.code(name) is not None:
            note(f"{quoted(name)} is no new class, and was read as {quoted(answer)}.")


def exchange(selection: ModelSelection, table: PredictionFile, args: argparse.Namespace) -> dict[str, Any]:
    """Take in ``--labels``, save, and write ``--batch``; a refusal changes no file. Returns the fields for JSON."""
    batches = Batches(table, selection._handouts, args.encoding, args.separator)
    if args.undo:
        selection.undo()
    fields: dict[str, Any] = {}
    notes: list[str] = []
    if args.labels:
        fields["changed"], notes = _take_in(selection, batches, args)
    for text in args.answer:
        Labelling(selection, table, args).heed(text)
    if args.to is not None:
        fields["batch"] = _hand_out(selection, batches, args)
    batch = fields.get("batch")
    if args.state is not None:
        selection.save(args.state)
    elif args.labels:
        notes.append("Without --state these labels are not saved; give the same --labels next time.")
    note(*notes)
    if batch:
        batches.write(args.to, [table.votes.row(query) for query in batch])
        classes = together(in_order(selection.classes), _MOST_CLASSES, " / ")
        note(
            f"Wrote {counted(len(batch), 'example')} to {args.to}. Fill in its column 'label' with {classes}, "
            f"and give --labels {args.to}."
        )
    elif args.to is not None and selection.result.reason == "running":
        note(f"All that is worth labelling is out, so {args.to} was not written.")
    elif args.to is not None:
        note(f"The search has stopped, so {args.to} was not written.")
    return fields


def _hand_out(selection: ModelSelection, batches: Batches, args: argparse.Namespace) -> list[Hashable]:
    """Choose the next batch, and remember that it is out. Rows that are still blank in ``--to`` stay in it."""
    if selection.result.reason != "running":
        return []
    votes, out = selection.initial.predictions, selection._out()
    check_writable(args.to)
    kept = {} if args.state is None else _by_row(selection)
    blank = batches.still_blank(args.to, kept, selection._unplaced_labels())
    batch = [example for example in out if votes.row(example) in blank]
    if len(batch) < args.batch:
        batch += selection.ask_batch(args.batch - len(batch), pending=out)
    if args.state is not None:
        selection._handouts = selection._handouts.adding(votes, map(votes.row, batch))
    return batch


def _take_in(
    selection: ModelSelection, batches: Batches, args: argparse.Namespace
) -> tuple[list[dict[str, Any]], list[str]]:
    """The earlier labels that the files changed, and notes."""
    changed, notes = [], []
    for path in args.labels:
        earlier = _by_row(selection)
        returned = batches.read(path, _told(selection))
        news = returned.news(earlier)
        n_kept = sum(label is None and earlier.get(row) is not None for row, label in returned.labels.items())
        counts = {
            "of them to skip": list(news.values()).count(None),
            "already known": len(returned.labels) - len(news) - n_kept,
            "skipped, but labelled before and left so": n_kept,
            "left blank": returned.n_blank,
        }
        besides = "".join(f"; {count:,} {words}" for words, count in counts.items() if count)
        notes += [*returned.sheet.notes, f"Took {counted(len(news), 'label')} from {path}{besides}."]
        if strays := [entry for entry in returned.unplaced if entry not in selection._unplaced_labels()]:
            notes.append(f"Kept {counted(len(strays), 'more label')}, whose examples have no place now.")
        for entry in strays:
            selection._keep_unplaced(entry)
        for row, label in news.items():
            selection.tell(example := selection.initial.queries[row], label)
            if (was := earlier.get(row)) is not None:
                changed.append({"example": example, "was": was, "now": label})
                notes.append(f"Example {example} was labelled {quoted(was)}, and is now {quoted(label)}.")
    return changed, notes


def _by_row(selection: ModelSelection) -> dict[int, Label | None]:
    return {selection.initial.index(query): label for query, label in selection.history}


def _told(selection: ModelSelection) -> list[Label]:
    return list(dict.fromkeys(selection.belief.labels.values()))
