"""Printing how the models of a selection stand."""

from __future__ import annotations

import argparse
from typing import Any

from bayes_gbs._console.output import aligned, note, print_result, together
from bayes_gbs._jobs.selection.predictions import PredictionFile
from bayes_gbs._jobs.selection.replay import Regrets
from bayes_gbs._jobs.selection.selection import ModelSelection, coding_warning
from bayes_gbs._support.text import counted, percent


def closeness(selection: ModelSelection) -> str:
    points = selection.initial.margin * 100
    if not points:
        return "as good as the best"
    return f"within {points:g} {'point' if points == 1 else 'points'} of the best"


def print_standings(
    selection: ModelSelection,
    table: PredictionFile,
    outcome: Regrets | None,
    fields: dict[str, Any],
    args: argparse.Namespace,
) -> None:
    """Print the result and the table. ``outcome`` is that of a replay, and ``fields`` are more for the JSON."""
    query = selection._next_example()
    rows = selection.report().to_dict("records")
    metric = selection.initial.metric
    place = None if query is None else table.votes.row(query)
    warnings = [warning] if (warning := coding_warning(selection)) else []
    note(*warnings)
    if out := selection._out():
        waiting = counted(len(out), "example is", "examples are")
        note(f"{waiting} out in batches; --labels takes the labels in, and --retry asks for them again.")
    fields = {
        "metric": metric.name,
        "positive": metric.positive,
        "margin": selection.initial.margin,
        "query": query,
        "id": None if place is None else table.id(place),
        "text": None if place is None else table.texts(place),
        "classes": selection.classes,
        "answers": selection.history,
        "unplaced": selection.unplaced,
        "out": out,
        "models": rows,
        "left_out": table.left_out,
        "missing": table.votes.missing,
        "notes": [*table.sheet.notes, *warnings],
    } | fields
    cells = [[metric.words, "90% interval", "best", "this pool", "new examples", "model"]]
    for row in rows:
        interval = f"{row['low']:.1%} to {row['high']:.1%}"
        chances = [percent(row[name]) for name in ("p_best", "p_within_margin", "p_new_examples")]
        cells.append([f"{row[metric.name]:.1%}", interval, *chances, together(row["models"], word=" = ")])
    best = "being the most accurate" if metric.name == "accuracy" else f"having the highest {metric.words}"
    footer = [
        f"best: the chance of {best} on this pool.",
        f"this pool, new examples: the chance of being {closeness(selection)} on it, and on more like it.",
    ]
    if outcome is not None:
        fields |= {"regret": outcome.regret, "regrets": outcome.regrets, "true_best": outcome.best}
        cells[0].insert(-1, "true")
        for row, line in zip(rows, cells[1:], strict=True):
            row[f"true_{metric.name}"] = score = outcome.scores[row["models"][0]]
            line.insert(-1, f"{score:.1%}")
        footer.append(
            f"By the labels, the best is {together(outcome.best)} at {max(outcome.scores.values()):.1%}. "
            f"Regret: {100 * outcome.regret:.2f} points now, and {100 * sum(outcome.regrets):.1f} summed over "
            f"the {counted(len(outcome.regrets), 'label')} of this run."
        )
    shown = args.top or len(rows)
    more = [f"  and {len(rows) - shown:,} more; --top 0 lists all"] if len(rows) > shown else []
    print_result(selection.result, args.json, fields, [*aligned(cells[: 1 + shown]), *more, *footer])
