"""The answers of any saved search as a CSV file, from that file alone."""

from __future__ import annotations

import argparse
import json
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_gbs._console.files import write_csv
from bayes_gbs._console.output import note, print_csv, print_json
from bayes_gbs._console.running import state_file
from bayes_gbs._core import storage
from bayes_gbs._core.placing import Placed, in_order
from bayes_gbs._core.saved import PLACE, Entry, Saved, is_place
from bayes_gbs._core.unplaced import UNPLACED, identity
from bayes_gbs._sheets.sheet import read_sheet
from bayes_gbs._support.disk import check_writable
from bayes_gbs._support.text import counted

#: What each job calls a query and an answer.
_HEADINGS = {
    "bisection": ("commit", "answer"),
    "active_learning": ("row", "label"),
    "model_selection": ("example", "label"),
    "experiment": ("design", "answer"),
}


def export_answers(path: str | PathLike[str], to: str | PathLike[str]) -> None:
    """Write the answers of a saved search as a CSV file. It needs neither the table nor the model.

    There is a row for each answer that stands, in the order told. A skipped query has a blank answer, and a last column
    says why an answer is `Loop.unplaced`, if any is.

    Parameters
    ----------
    path
        The saved JSON file, of any job.
    to
        The file to write, whole or not at all. Only an earlier list of answers is written over.
    """
    _write(answer_rows(Path(path)), Path(to))


def answer_rows(path: Path) -> list[dict[str, Any]]:
    """The answers in a file, each by the headings of its columns. All have the same."""
    saved = state_file.read(path)
    with storage.blaming(path):
        saved = _with_names(saved)
        rows = [_row(entry, saved.kind) for entry in _standing(saved)]
    headings = sorted(dict.fromkeys(heading for row in rows for heading in row), key=UNPLACED.__eq__)
    return [{heading: row.get(heading) for heading in headings} for row in rows]


def _with_names(saved: Saved) -> Saved:
    """Where a file has only the places of a table's queries, the table gives their names if it is still there."""
    if saved.settings.get("problem", {}).get("type") == "file" and "names" not in saved.settings["problem"]:
        from bayes_gbs._jobs.identification.loading import reopen

        with suppress(ValueError, OSError):
            return reopen(saved, None, checked=False).saved
    return saved


def _standing(saved: Saved) -> list[Entry]:
    """The entries that no later one has replaced. A model with a state has its steps in the order done."""
    entries = [*saved.history, *saved.settings.get("journal", {}).get("off_scale", ())]
    if saved.kind == "active_learning":
        from bayes_gbs._jobs.active.following import known_labels

        changes = saved.settings.get("changes", ())
        entries[:0] = [entry | {"known": True} for change in changes for entry in known_labels(change)]
    if any(entry.keys() & {"step", "skipped"} for entry in entries):
        log = [(entry["query"], _placed(entry)) for entry in entries]
        return [{"query": query, "answer": answer} for query, answer in in_order(log)[0]]
    if _repeats(saved):
        return entries
    latest = {identity(entry): entry for entry in entries}.values()
    return [entry for entry in latest if "known" not in entry or entry["answer"] is not None]


def _placed(entry: Entry) -> Placed:
    skipped = tuple(earlier["query"] for earlier in entry.get("skipped", ()))
    return Placed(entry["answer"], entry.get("step"), skipped)


def _repeats(saved: Saved) -> bool:
    """Whether a second answer to a query adds to the first. If not, it replaces it."""
    if source := saved.settings.get("problem", {}).get("source"):
        return bool(source["options"].get("repeat"))
    is_label = saved.kind in ("active_learning", "model_selection")
    return not is_label and saved.settings.get("model", {}).get("repeat", True)


def _row(entry: Entry, kind: str) -> dict[str, Any]:
    query, answer = _HEADINGS.get(kind, ("query", "answer"))
    if kind == "evaluation":
        parts = {"system": entry["query"][0], "item": entry["query"][1], "score": entry["answer"]}
    elif kind != "active_learning":  # An id is the query's name, whether or not it has a place.
        parts = {query: entry.get("id", entry["query"]), **_some(entry, "content"), answer: entry["answer"]}
    else:
        parts = {query: entry["query"], **_some(entry, "id", "content"), answer: entry["answer"]}
    row: dict[str, Any] = {}
    for name, value in (parts | _some(entry, "unit", "known", UNPLACED)).items():
        has_parts = isinstance(value, dict) and not is_place(value)
        for part, cell in value.items() if has_parts else [(name, value)]:
            # A part of a design or an example may be named as another column is.
            is_taken = has_parts and (part in row or part in (answer, "unit", "known", UNPLACED))
            row[f"{name} {part}" if is_taken else part] = _cell(cell)
    return row


def _some(entry: Entry, *names: str) -> dict[str, Any]:
    return {name: entry[name] for name in names if name in entry}


def _cell(value: Any) -> Any:
    if is_place(value):
        return f"#{value[PLACE] + 1} of the list"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _table(rows: list[dict[str, Any]]) -> list[list[Any]]:
    return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else [["query", "answer"]]


def _write(rows: list[dict[str, Any]], to: Path) -> None:
    check_writable(to)
    if to.exists() and to.stat().st_size and not _is_export(to, rows):
        raise ValueError(f"{to} exists, and is no earlier list of answers; name another file")
    write_csv(to, _table(rows))


def _is_export(path: Path, rows: list[dict[str, Any]]) -> bool:
    """Whether a file has the heading of the answers, and no column that these rows would lose."""
    with suppress(ValueError):
        header = set(read_sheet(path, headed=False).header) - {"unit", "known", UNPLACED}
        return bool(header & {"answer", "label", "score"}) and header <= set(_table(rows)[0])
    return path.read_bytes().split() == [b"query,answer"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("state", type=Path, metavar="FILE", help="a saved search of any job")
    parser.add_argument("--to", type=Path, metavar="CSV", help="write this file (default: print the CSV)")


def run(args: argparse.Namespace) -> int:
    rows = answer_rows(args.state)
    if args.to is not None:
        _write(rows, args.to)
        note(f"Wrote {counted(len(rows), 'answer')} to {args.to}.")
    if args.json:
        print_json({"answers": rows})
    elif args.to is None:
        print_csv(_table(rows))
    return 0
