"""``bayes-gbs identify``: the leader and the next question for each row of a sheet of specimens."""

from __future__ import annotations

import argparse
from pathlib import Path

from bayes_gbs._console.output import note, print_csv, print_json
from bayes_gbs._jobs.identification.commands.tables import add_table_arguments, read_problem, table_path
from bayes_gbs._jobs.identification.readers.specimens import BLANKS, identify
from bayes_gbs._sheets.files import csv_text
from bayes_gbs._support.disk import check_writable, is_one_of, replace_file
from bayes_gbs._support.text import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    add = parser.add_argument
    add("specimens", type=Path, metavar="SPECIMENS", help="a sheet with a row of answers for each specimen")
    add("--output", type=Path, metavar="FILE", help="write the CSV here (default: to standard output)")
    add(
        "--confidence",
        type=float,
        default=0.95,
        metavar="P",
        help="ask nothing more from here (default: 0.95)",
    )
    add(
        "--specimen-blank",
        choices=BLANKS,
        default="unknown",
        help="what a specimen's empty cell means (default: unknown)",
    )
    add("--specimen-sheet", metavar="NAME", help="of the workbook of specimens")
    add("--seed", type=int, default=0, help="breaks ties (default: 0)")


def run(args: argparse.Namespace) -> int:
    args.specimens.stat()  # Before the time is spent on learning.
    if args.output is not None:
        check_writable(args.output)
        if is_one_of(args.output, [table_path(args), args.specimens, args.questions, args.prior]):
            raise ValueError(
                f"--output would overwrite {args.output}, which is being read; name another file"
            )
    options = {
        name: getattr(args, name) for name in ("confidence", "seed", "decimal", "encoding", "separator")
    }
    frame = identify(
        read_problem(args), args.specimens, blank=args.specimen_blank, sheet=args.specimen_sheet, **options
    )
    note(*frame.attrs["notes"])
    rows = [list(frame.columns), *frame.to_numpy().tolist()]
    if args.output is not None:
        replace_file(args.output, csv_text(rows).encode())
        note(f"Wrote {counted(len(frame), 'specimen')} to {args.output}.")
    if args.json:
        print_json({"specimens": [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]})
    elif args.output is None:
        print_csv(rows)
    return 0
