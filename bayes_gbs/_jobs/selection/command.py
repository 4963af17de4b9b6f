"""``bayes-gbs select``: pick the best of many models with few labels."""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path
from typing import Any

from bayes_gbs._console.dialogue import add_dialogue_arguments, note_resumed, opened
from bayes_gbs._console.files import add_text_arguments
from bayes_gbs._console.output import note
from bayes_gbs._core import storage
from bayes_gbs._core.loop import MAX_BATCH
from bayes_gbs._core.saved import Saved
from bayes_gbs._jobs.selection.labelling import Labelling, exchange
from bayes_gbs._jobs.selection.metrics import METRICS
from bayes_gbs._jobs.selection.predictions import PredictionFile, Roles, read_predictions
from bayes_gbs._jobs.selection.replay import replay
from bayes_gbs._jobs.selection.selection import CodingWarning, ModelSelection, resumed_on, saved_options
from bayes_gbs._jobs.selection.standings import print_standings
from bayes_gbs._jobs.selection.votes import Predictions
from bayes_gbs._support.checks import whole
from bayes_gbs._support.text import counted

_REPLAY_BUDGET = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predictions",
        type=Path,
        metavar="PREDICTIONS",
        help="a CSV, TSV or xlsx file: a row for each example, and a column of predicted classes for each model",
    )
    add = parser.add_argument
    repeated: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
    add("--id", metavar="COLUMN", help="name the examples by this column (default: by number, from 0)")
    add("--text", **repeated, help="show this column with each example; may be repeated")
    add("--ignore", **repeated, help="leave out a column that is no model; may be repeated")
    add("--model", **repeated, help="take this column for a model, whatever it looks like; may be repeated")
    add(
        "--replay",
        metavar="COLUMN",
        help=f"take the labels from this column and report the regret (default budget: {_REPLAY_BUDGET})",
    )
    add("--metric", choices=METRICS, help="what makes a model the best (default: accuracy)")
    add("--positive", metavar="CLASS", help="the class whose F1 counts (default: 1 of 0/1 or ±1, else all)")
    add("--margin", type=float, metavar="M", help="a loss in the metric that does not matter (default: 0.01)")
    add("--top", type=int, default=10, metavar="N", help="list this many models, 0 for all (default: 10)")
    add_text_arguments(add)
    add = parser.add_argument_group("labelling in a spreadsheet").add_argument
    add("--batch", type=int, metavar="N", help="choose this many examples to label together")
    add(
        "--to",
        type=Path,
        metavar="FILE",
        help="write the batch to this CSV file, with an empty column 'label'",
    )
    add(
        "--labels",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="take in the labels of a batch that has been filled in; may be repeated",
    )
    add("--retry", action="store_true", help="ask again for the examples that are out or were skipped")
    add_dialogue_arguments(parser, confidence=None)


def run(args: argparse.Namespace) -> int:
    _check_options(args)
    # The dialogue and the report say what the warning would.
    with (
        opened(args.state, ModelSelection.kind) as saved,
        warnings.catch_warnings(action="ignore", category=CodingWarning),
    ):
        selection, table, edits = _selection(args, saved)
        if args.retry:
            selection._retry()
        votes = table.votes
        outcome = None
        fields: dict[str, Any] = {"edits": edits}
        note(
            *table.sheet.notes,
            f"{counted(len(votes.codes), 'example')}, {counted(len(votes.names), 'model')} "
            f"({len(votes.groups):,} distinct), {counted(len(votes.classes), 'class', 'classes')}.",
        )
        if table.labels is not None:
            outcome = replay(selection, table.labels, args.state)
        elif args.labels or args.to:
            fields |= exchange(selection, table, args)
        else:
            Labelling(selection, table, args).run()
    print_standings(selection, table, outcome, fields, args)
    return 0


def _check_options(args: argparse.Namespace) -> None:
    whole("--top", args.top)
    if args.replay is not None and (args.answer or args.undo or args.labels or args.to):
        raise ValueError(
            "--replay takes every label from its column; leave out --answer, --undo, --labels and --batch"
        )
    if args.retry and args.state is None:
        raise ValueError("--retry goes with the --state file that remembers what is out")
    if (args.batch is None) != (args.to is None):
        raise ValueError("--batch and --to go together, as in --batch 20 --to batch.csv")
    if args.batch is not None:
        whole("--batch", args.batch, least=1, most=MAX_BATCH)
        if args.to.suffix.lower() in (".xlsx", ".xls", ".ods", ".tsv"):
            raise ValueError(f"--to writes a CSV file; name it {args.to.with_suffix('.csv')}")
        if args.state is not None and args.to.resolve() == args.state.resolve():
            raise ValueError("--to and --state name the same file; name two")


def _selection(
    args: argparse.Namespace, saved: Saved | None
) -> tuple[ModelSelection, PredictionFile, list[str]]:
    """The ``saved`` selection with whatever the options change, or else a new one; its file; and what was edited."""
    names = ("budget", "confidence", "margin", "metric", "positive")
    given = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    if saved is None:
        table = _read(args, None)
        unlimited = args.replay is not None and args.confidence is None
        defaults = {"budget": _REPLAY_BUDGET if unlimited else None, "seed": args.seed}
        return ModelSelection(table.votes, **defaults | given), table, []
    with storage.blaming(args.state):
        votes, options = Predictions.unpacked(saved.settings["predictions"]), saved_options(saved.settings)
    if args.metric not in (None, options.get("metric")):
        options.pop("positive", None)
    table = _read(args, votes)
    with storage.blaming(args.state):
        selection, edits = resumed_on(saved, votes, table.votes, options | given)
    note_resumed(args.state, selection, edits)
    return selection, table, edits


def _read(args: argparse.Namespace, saved: Predictions | None) -> PredictionFile:
    roles = Roles(args.replay, args.id, args.text, args.ignore, args.model)
    form = {"encoding": args.encoding, "separator": args.separator, "sheet": args.sheet}
    return read_predictions(args.predictions, roles, saved, **form)
