"""The next runs as a CSV file for the user to make, and the scores that come back in it."""

from __future__ import annotations

import argparse
import math
import shlex
from contextlib import suppress
from pathlib import Path

from bayes_gbs._console.files import write_csv
from bayes_gbs._console.output import note
from bayes_gbs._jobs.evaluation.command.ledger import Ledger
from bayes_gbs._jobs.evaluation.command.options import ROWS
from bayes_gbs._jobs.evaluation.evaluation import Evaluation
from bayes_gbs._jobs.evaluation.pairs import Scale
from bayes_gbs._jobs.evaluation.readers.scores import parsed, refusal
from bayes_gbs._sheets.files import STURDY
from bayes_gbs._sheets.sheet import Sheet, read_sheet
from bayes_gbs._support import notation
from bayes_gbs._support.text import counted, listing, quoted

#: The number of each row tells a second run from a second reading, and survives a spreadsheet that makes 7 of 007.
_TICKET = "gbs_run"
_HEADER = ("system", "item", "score", _TICKET)
_SHEETS = (".csv", ".tsv", ".txt", ".xlsx")


def batch_in(path: Path, args: argparse.Namespace) -> Sheet | None:
    """The file as a sheet if it is a batch, and None if it is anything else."""
    if path.suffix.lower() in _SHEETS and path.is_file():
        with suppress(ValueError):  # The reader of results says what is wrong with it.
            sheet = read_sheet(
                path, encoding=args.encoding, separator=args.separator, sheet=args.sheet, headed=False
            )
            if sheet.lookup(_TICKET) is not None:
                return sheet
    return None


def filled_in(sheet: Sheet, ledger: Ledger, scale: Scale) -> tuple[dict[int, float | None], list[int]]:
    """The scores of a batch by their tickets, with None for "skip"; and the tickets left blank."""
    system, item, score, number = (sheet.find(heading, "a batch") for heading in _HEADER)
    scores: dict[int, float | None] = {}
    blank = []
    for row, text in enumerate(sheet.texts(score)):
        value = notation.number(sheet.cell(row, number)) or 0
        ticket, cells = int(value), (sheet.cell(row, system), sheet.cell(row, item))
        is_known = value == ticket and 0 < ticket <= len(ledger.journal.handed)
        if not (is_known and all(map(_may_be, cells, ledger.pair_of(ticket)))):
            raise ValueError(
                f"{sheet.where(row, number)}: {ledger.path} handed out no such run of {quoted(cells[0])} on "
                f"{quoted(cells[1])}; give the --state that wrote the batch, and sort all its columns together. "
                "To read it as plain scores, delete this column"
            )
        answer = parsed(text, scale, sheet.decimal)
        if answer is not None and math.isnan(answer):
            blank.append(ticket)
            continue
        if text.lower() != "skip" and (answer is None or not scale.low <= answer <= scale.high):
            fix = "give a number, leave it blank for now, or write skip"
            raise refusal(text, scale, sheet.where(row, score), fix)
        if scores.setdefault(ticket, answer) != answer:
            raise ValueError(
                f"{sheet.where(row, score)}: another row gives this run another score; delete one"
            )
    return scores, blank


def hand_out(search: Evaluation, ledger: Ledger, scale: Scale, args: argparse.Namespace) -> list[int]:
    """Save, write the next batch to ``--to``, and return its tickets. Rows that are still blank there stay in it."""
    path, size = args.to, args.batch or ROWS
    tickets = []
    if search.result.reason == "running":
        tickets = _still_blank(path, ledger, scale, args)
        if len(tickets) < size:
            tickets += ledger.hand_out(search.ask_batch(size - len(tickets), pending=ledger.pending))
    ledger.begin_saving()
    if tickets:
        rows = [(*ledger.pair_of(ticket), "", ticket) for ticket in tickets]
        write_csv(path, [_HEADER, *rows])
        given = [f"--{name}={value}" for name in ("batch", "state") if (value := getattr(args, name))]
        again = shlex.join(["bayes-gbs", "evaluate", str(path), "--to", str(path), *given])
        note(f"Wrote {counted(len(rows), 'run')} to {path}. Fill in its column 'score', and then: {again}")
    elif search.result.reason == "running":
        note(f"All that is worth running is out, so {path} was not written; --retry hands it out again.")
    else:
        note(f"The search has stopped, so {path} was not written.")
    return tickets


def _still_blank(path: Path, ledger: Ledger, scale: Scale, args: argparse.Namespace) -> list[int]:
    """The tickets that are out in a file which is to be replaced, or a ValueError if anything else would be lost."""
    if not path.exists() or not path.stat().st_size:
        return []
    if (sheet := batch_in(path, args)) is None:
        raise ValueError(f"--to: {path} exists and is no batch; name another file")
    if others := [heading for heading in sheet.header if notation.key(heading) not in _HEADER]:
        raise ValueError(
            f"--to: {path} has columns that would be lost ({listing(others)}); name another file"
        )
    try:
        scores, blank = filled_in(sheet, ledger, scale)
    except ValueError as error:
        raise ValueError(f"--to: {path} is not overwritten, so name another file: {error}") from None
    if lost := scores.items() - ledger.returned.items():
        raise ValueError(
            f"--to: {path} holds {counted(len(lost), 'score')} not yet saved; "
            f"take it in too, as in: bayes-gbs evaluate {path} --to {path}"
        )
    pending = set(ledger.pending)
    return [ticket for ticket in blank if ticket in ledger.journal.out and ledger.pair_of(ticket) in pending]


def _may_be(cell: str, name: str) -> bool:
    """Whether a cell may hold this name. A spreadsheet can make anything of one that is not sturdy."""
    return notation.key(cell) == notation.key(name) or not STURDY.fullmatch(name)
