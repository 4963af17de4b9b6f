"""``bayes-gbs page``: write a key as one web page that works offline."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from bayes_gbs import examples
from bayes_gbs._console.output import note, print_json, say
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.search import Search
from bayes_gbs._jobs.identification.cases.coarsening import TooFewSubjects
from bayes_gbs._jobs.identification.commands.tables import (
    add_table_arguments,
    are_cases,
    read_problem,
    reading_words,
    table_path,
)
from bayes_gbs._jobs.identification.keys import portraits
from bayes_gbs._jobs.identification.keys.key import About
from bayes_gbs._jobs.identification.page.document import MARK, page_of
from bayes_gbs._jobs.identification.page.pictures import Album
from bayes_gbs._support.disk import check_writable, replace_file
from bayes_gbs._support.text import counted

_EXAMPLE = About(
    "Common minerals",
    "Forty minerals, told apart by the tests of a field kit.",
    "Written by a language model from general knowledge. No mineralogist has checked it.",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    add = parser.add_argument_group("the page").add_argument
    add("--output", type=Path, metavar="FILE", help="write it here (default: the table's name with .html)")
    add("--title", metavar="TEXT", help="(default: the key's own, or its file's name)")
    add("--description", metavar="TEXT", help="what the key covers (default: the key's own)")
    add("--credit", metavar="TEXT", help="who made the key (default: the key's own)")
    add(
        "--licence", "--license", metavar="TEXT", help="on what terms it may be used (default: the key's own)"
    )
    add("--pictures", type=Path, metavar="FOLDER", help="look here too for the pictures that the key names")
    add("--no-pictures", action="store_true", help="leave out all pictures")
    add(
        "--confidence", type=float, default=0.95, metavar="P", help="stop at this probability (default: 0.95)"
    )
    add("--budget", type=int, metavar="N", help="stop after this many answers")
    add(
        "--reveal-cases",
        action="store_true",
        help="publish the full model of cases, from which a reader can recover them (default: the private one)",
    )


def run(args: argparse.Namespace) -> int:
    table = table_path(args)
    name = table.resolve().name if table.is_dir() else table.stem.removesuffix(".sdd")
    output = _output(args.output, name)
    if args.pictures is not None and not args.pictures.is_dir():
        raise ValueError(f"--pictures: {args.pictures} is no folder; name the one that holds the pictures")
    if args.reveal_cases and (args.private or not are_cases(args)):
        raise ValueError("--reveal-cases applies only to cases, and not together with --private")
    if are_cases(args) and not args.reveal_cases:
        args.private = True
    words = reading_words(args)
    is_example = table == examples.MINERALS
    resuming = {
        "command": shlex.join(["bayes-gbs", "ask", *words]),
        "table": None if is_example else words[0],
    }
    if is_example:  # Its wordings and help change no probability, so `ask` does without them.
        args.questions = args.questions or table.with_name("minerals_questions.csv")
    search = Search(_problem(args), confidence=args.confidence, budget=args.budget, seed=0)
    about = _EXAMPLE if is_example else portraits.described(search.belief).about
    about = about._replace(
        **{field: given for field in About._fields if (given := getattr(args, field)) is not None}
    )
    about = about._replace(title=about.title.strip() or name[:1].upper() + name[1:].replace("_", " "))
    folders = [
        table if table.is_dir() else table.parent,
        args.pictures,
        args.questions and Path(args.questions).parent,
    ]
    album = Album([] if args.no_pictures else [folder for folder in folders if folder])
    page, notes = page_of(search, about, album, resuming)
    replace_file(output, data := page.encode(errors="replace"))
    note(*notes)
    counts = {
        "candidates": len(search.problem.hypotheses),
        "questions": len(portraits.askable(search.belief)),
        "pictures": page.count('"data:image/'),
    }
    if args.json:
        print_json({"output": str(output), "bytes": len(data), **counts, **about._asdict()})
    else:
        held = ", ".join(counted(count, what.removesuffix("s")) for what, count in counts.items() if count)
        say(
            f"Wrote {output} ({len(data) / 10**6:.2f} MB): {held}. Open it in a browser; it needs no network."
        )
    return 0


def _problem(args: argparse.Namespace) -> Problem:
    try:
        return read_problem(args)
    except TooFewSubjects as error:
        raise ValueError(f"{error}. If the cases themselves may be published, give --reveal-cases") from None


def _output(given: Path | None, name: str) -> Path:
    """The file to write. A key's page is written over, other HTML only by name, and anything else never."""
    output = given or Path(f"{name}.html")
    check_writable(output)
    if output.is_file() and not (given and given.suffix.lower() in (".html", ".htm")):
        with output.open("rb") as file:
            if (start := file.read(1000)) and MARK.encode() not in start:
                raise ValueError(f"{output} exists, and is no page of a key; name another file with --output")
    return output
