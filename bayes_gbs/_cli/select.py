"""``bayes-gbs select``: pick the best of many models with few labels."""

from __future__ import annotations

import argparse
import textwrap
from functools import partial
from pathlib import Path
from typing import Any

from bayes_gbs._cli.dialogue import Dialogue, add_dialogue_arguments, opened
from bayes_gbs._cli.files import add_text_arguments
from bayes_gbs._cli.output import aligned, note, print_result, together
from bayes_gbs._formats.predictions import PredictionFile, read_predictions
from bayes_gbs._selection.replay import Regrets, replay
from bayes_gbs._selection.selection import ModelSelection
from bayes_gbs._support.checks import whole
from bayes_gbs._support.text import counted, listing, percent, quoted

_REPLAY_BUDGET, _MOST_CLASSES, _MOST_TEXT = 100, 30, 4_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predictions",
        type=Path,
        metavar="PREDICTIONS",
        help="a CSV, TSV or xlsx file: a row for each example, and a column of predicted classes for each model",
    )
    add = parser.add_argument
    repeated: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
    add("--text", **repeated, help="show this column with each example; may be repeated")
    add("--ignore", **repeated, help="leave out a column that is no model; may be repeated")
    add(
        "--replay",
        metavar="COLUMN",
        help=f"take the labels from this column and report the regret (default budget: {_REPLAY_BUDGET})",
    )
    add("--margin", type=float, metavar="M", help="a loss of accuracy that does not matter (default: 0.01)")
    add("--top", type=int, default=10, metavar="N", help="list this many models, 0 for all (default: 10)")
    add_text_arguments(add)
    add_dialogue_arguments(parser, confidence=None)


def run(args: argparse.Namespace) -> int:
    whole("--top", args.top)
    if args.replay is not None and (args.answer or args.undo):
        raise ValueError("--replay takes every label from its column; leave out --answer and --undo")
    read = partial(
        read_predictions,
        args.predictions,
        label=args.replay,
        text=args.text,
        ignore=args.ignore,
        encoding=args.encoding,
        separator=args.separator,
        sheet_name=args.sheet,
    )
    table = read()
    votes = table.votes
    unlimited = args.replay is not None and args.budget is None and args.confidence is None
    fresh = ModelSelection(
        votes,
        budget=_REPLAY_BUDGET if unlimited else args.budget,
        confidence=args.confidence,
        margin=0.01 if args.margin is None else args.margin,
        seed=args.seed,
    )
    with opened(args, fresh, ["margin"]) as selection:
        if not selection.initial.predictions.same_as(votes):  # It may have been saved from a literal reading.
            votes = (table := read(literal=True)).votes
        if not selection.initial.predictions.same_as(votes):
            raise ValueError(
                f"{args.state} was saved for other predictions than those now in {args.predictions}; "
                "restore them and the same --text and --ignore, or name another state file"
            )
        note(
            *table.sheet.notes,
            f"{counted(len(votes.codes), 'example')}, {counted(len(votes.names), 'model')} "
            f"({len(votes.groups):,} distinct), {counted(len(votes.classes), 'class', 'classes')}.",
        )
        outcome = None
        if table.labels is None:
            _Labels(selection, table, args).run()
        else:
            outcome = replay(selection, table.labels, args.state)
    _report(selection, table, outcome, args)
    return 0


class _Labels(Dialogue):
    help = "new CLASS for one that no model predicts, skip, undo, quit, or EXAMPLE=CLASS to label any example"

    def __init__(self, selection: ModelSelection, table: PredictionFile, args: argparse.Namespace) -> None:
        super().__init__(selection, args)
        self.selection, self.table = selection, table

    def show(self, query: int) -> list[str]:
        """The votes are not shown, because they would sway the person who labels."""
        result, lines = self.selection.result, []
        if result.n_queries:
            chance = percent(result.probability or 0)
            lines.append(f"Leading: {together(result.best, word=' = ')} ({chance} {_close(self.selection)})")
        lines.append(
            f"Label {result.n_queries + 1}: example {query} (row {self.table.sheet.rows[query]} of the file)"
        )
        for heading, text in _texts(self.table, query).items():
            shown = text if len(text) <= _MOST_TEXT else text[:_MOST_TEXT] + "..."
            lines += textwrap.wrap(f"{heading}: {shown}", 100, initial_indent="  ", subsequent_indent="    ")
        return [*lines, "  " + together(self._classes(), _MOST_CLASSES, " / ")]

    def query(self, text: str) -> int:
        return self.selection.initial.index(int(text) if text.isdecimal() and len(text) < 10 else text)

    def answer(self, query: int, text: str) -> Any:
        """A slip of the finger must not count against every model, so a new class has to be announced."""
        classes = self._classes()
        if text in classes or self.table.votes.code(text) is not None:
            return text
        if len(alike := [name for name in classes if name.casefold() == text.casefold()]) == 1:
            return alike[0]
        word, _, name = text.partition(" ")
        if word.lower() == "new" and name.strip():
            return name.strip()
        raise ValueError(
            f"no model predicts {quoted(text)}; give one of {listing(classes)}, or write {quoted(f'new {text}')}"
        )

    def _classes(self) -> list[str]:
        told = [label for _, label in self.selection.history if label is not None]
        names = {str(label) for label in (*self.selection.classes, *told)}
        return sorted(names, key=lambda name: name.zfill(12) if name.isdecimal() else name)


def _texts(table: PredictionFile, example: int) -> dict[str, str]:
    sheet = table.sheet
    return {
        sheet.header[column]: sheet.strings[sheet.codes[example, column]] for column in table.text_columns
    }


def _close(selection: ModelSelection) -> str:
    points = selection.initial.margin * 100
    return f"within {points:g} point{'s' * (points != 1)} of the best" if points else "as good as the best"


def _report(
    selection: ModelSelection, table: PredictionFile, outcome: Regrets | None, args: argparse.Namespace
) -> None:
    query, rows = selection.ask(), selection.report().to_dict("records")
    fields: dict[str, Any] = {
        "margin": selection.initial.margin,
        "query": query,
        "text": None if query is None else _texts(table, query),
        "classes": selection.classes,
        "answers": selection.history,
        "models": rows,
    }
    cells = [["accuracy", "90% interval", "best", "close", "model"]]
    for row in rows:
        interval = f"{row['low']:.1%} to {row['high']:.1%}"
        chances = [percent(row["p_best"]), percent(row["p_within_margin"])]
        cells.append([f"{row['accuracy']:.1%}", interval, *chances, together(row["models"], word=" = ")])
    footer = [f"best: the chance of being the most accurate; close: that of being {_close(selection)}."]
    if outcome is not None:
        fields |= {"regret": outcome.regret, "regrets": outcome.regrets, "true_best": outcome.best}
        cells[0].insert(-1, "true")
        for row, line in zip(rows, cells[1:], strict=True):
            row["true_accuracy"] = outcome.accuracies[row["models"][0]]
            line.insert(-1, f"{row['true_accuracy']:.1%}")
        footer.append(
            f"By the labels, the best is {together(outcome.best)} at {max(outcome.accuracies.values()):.1%}. "
            f"Regret: {100 * outcome.regret:.2f} points now, and {100 * sum(outcome.regrets):.1f} summed over "
            f"the {counted(len(outcome.regrets), 'label')} of this run."
        )
    shown = args.top or len(rows)
    more = [f"  and {len(rows) - shown:,} more; --top 0 lists all"] * (len(rows) > shown)
    print_result(selection.result, args.json, fields, [*aligned(cells[: 1 + shown]), *more, *footer])
