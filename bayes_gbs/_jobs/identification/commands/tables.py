"""The options of every command that reads a table or cases."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayes_gbs import examples
from bayes_gbs._console.files import add_text_arguments
from bayes_gbs._console.output import note
from bayes_gbs._finite.problem import Problem
from bayes_gbs._jobs.identification.readers.table import LAYOUTS, TableReading
from bayes_gbs._support.disk import seen_from

if TYPE_CHECKING:
    from bayes_gbs._jobs.identification.cases.reading import Reading

_SHARED = (
    "none_of_these",
    "ignore",
    "blank",
    "questions",
    "decimal",
    "encoding",
    "separator",
    "sheet",
    "keep",
)
_TABLE_ONLY = ("noise", "name", "group", "repeat", "prior", "layout")
_CASES_ONLY = ("spellings", "subject", "private")


def rates(text: str) -> float | tuple[float, ...]:
    """The noise of an option: ``0.05``, or a pair as ``0.01,0.3``."""
    parts = tuple(float(part) for part in text.split(","))
    if len(parts) == 2 and text.startswith("0,") and "." not in text:
        return float(text.replace(",", "."))
    return parts[0] if len(parts) == 1 else parts


def add_table_arguments(parser: argparse.ArgumentParser, also: str = "") -> None:
    parser.add_argument(
        "table",
        metavar="TABLE",
        help="a CSV, TSV or xlsx table; a key in DELTA, SDD, NEXUS or Identikit; "
        f"or 'example' for a table of minerals{also}",
    )
    add = parser.add_argument_group("reading the table").add_argument
    add("--noise", type=rates, metavar="P", help="the chance of a wrong answer, or FP,FN (default: 0.05)")
    add(
        "--none-of-these", type=float, metavar="P", help="the chance that the truth is no row (default: 0.05)"
    )
    add("--name", metavar="COLUMN", help="the column of names (default: the first)")
    add("--no-names", dest="name", action="store_const", const=False, help="number the rows instead")
    add("--group", metavar="COLUMN", help="aim at the group in this column")
    add("--ignore", action="append", metavar="COLUMN", help="leave a column out; may be repeated")
    add("--keep", action="append", metavar="COLUMN", help="use one that looks like identifiers or free text")
    add("--blank", choices=("no", "unknown", "inapplicable"), help="what an empty cell means")
    add("--repeat", action="store_const", const=True, help="a question may be asked again")
    add("--prior", metavar="COLUMN|FILE", help="weights of the rows")
    add("--questions", metavar="FILE", help="the wording, cost, noise and conditions of the questions")
    add(
        "--layout",
        choices=LAYOUTS,
        help="a row (wide, the default), a column or many pairs for each candidate",
    )
    add("--decimal", choices=(".", ","), metavar=".|,", help="the decimal mark, where it is in doubt")
    add_text_arguments(add)
    add = parser.add_argument_group("learning from cases").add_argument
    add("--cases", action="store_true", help="each row is one labelled case; learn the table from them")
    add("--label", metavar="COLUMN", help="the column of labels (default: the first); implies --cases")
    add(
        "--spellings",
        choices=("auto", "merge", "apart"),
        help="labels that differ only in case (default: apart if their cases differ)",
    )
    add(
        "--subject",
        metavar="COLUMN",
        help="the column that says whom a case is of (default: it is looked for)",
    )
    add(
        "--no-subject",
        dest="subject",
        action="store_const",
        const=False,
        help="each row is of another subject",
    )
    add(
        "--private",
        action="store_const",
        const=True,
        help="use the model that may be published, as page does",
    )
    add("--no-cache", action="store_true", help="learn anew, and keep nothing on disk")


def are_cases(args: argparse.Namespace) -> bool:
    return args.cases or args.label is not None


def reader_options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as the reader's arguments."""
    given = {
        name: value
        for name in (*_SHARED, *_TABLE_ONLY, *_CASES_ONLY)
        if (value := getattr(args, name)) is not None
    }
    if not are_cases(args):
        if unfit := [name for name in _CASES_ONLY if name in given]:
            raise ValueError(f"--{unfit[0]} applies only to cases; add --cases or --label")
        return given
    if unfit := [name for name in _TABLE_ONLY if name in given]:
        raise ValueError(
            f"--{unfit[0]} does not apply to cases, from which cells, noise and prior are learned"
        )
    return given | {"label": args.label}


def reading_words(args: argparse.Namespace) -> list[str]:
    """The table and its options as they could be typed in its folder."""
    folder = table_path(args).resolve().parent

    def bare(path: str | Path) -> str:
        return seen_from(folder, path) if Path(path).exists() else str(path)

    words = [bare(args.table) if table_path(args) != examples.MINERALS else "example"]
    if args.cases:
        words.append("--cases")
    if args.no_cache:
        words.append("--no-cache")
    for name, value in reader_options(args).items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool):
            words.append(flag if value else {"name": "--no-names", "subject": "--no-subject"}[name])
        elif value is not None:
            value = bare(value) if name in ("questions", "prior") else value
            value = ",".join(map(str, value)) if isinstance(value, tuple) else value
            words += [f"{flag}={item}" for item in (value if isinstance(value, list) else [value])]
    return words


def table_path(args: argparse.Namespace) -> Path:
    return (
        examples.MINERALS if args.table == "example" and not Path(args.table).is_file() else Path(args.table)
    )


def reading_of(args: argparse.Namespace) -> TableReading | Reading:
    """How the options say to read the file."""
    if not are_cases(args):
        return TableReading(table_path(args), **reader_options(args))
    from bayes_gbs._jobs.identification.cases.reading import Reading

    return Reading(table_path(args), cache=not args.no_cache, **reader_options(args))


def read_problem(args: argparse.Namespace) -> Problem:
    """Read what the options name, and print the reader's notes."""
    problem = reading_of(args).problem()
    note(*problem.notes)
    return problem
