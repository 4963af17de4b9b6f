"""``bayes-gbs ask``: identify a candidate by answering questions."""

from __future__ import annotations

import argparse
from typing import Any

from bayes_gbs._console.dialogue import add_dialogue_arguments, note_resumed, opened
from bayes_gbs._console.output import note, print_result, say
from bayes_gbs._core import storage
from bayes_gbs._core.resuming import resume
from bayes_gbs._core.saved import Saved
from bayes_gbs._finite import policies as rules
from bayes_gbs._finite.conflicts import conflicts_with
from bayes_gbs._finite.search import Search, restore
from bayes_gbs._jobs.identification.commands.browsing import (
    Browser,
    conclusion,
    leaders,
    standing,
    wording_of,
)
from bayes_gbs._jobs.identification.commands.options import offered
from bayes_gbs._jobs.identification.commands.questions import Questions
from bayes_gbs._jobs.identification.commands.tables import (
    add_table_arguments,
    are_cases,
    read_problem,
    reading_of,
)
from bayes_gbs._jobs.identification.loading import reopen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    add_dialogue_arguments(parser, confidence=0.95)
    parser.add_argument(
        "--policy", choices=rules.NAMES, help="how to choose questions (default: information)"
    )
    parser.add_argument(
        "--explain", metavar="NAME", help="list each answer as a match or a conflict for this candidate"
    )
    parser.add_argument("--suggest", type=int, metavar="N", help="also list N questions to ask together")
    add = parser.add_argument_group("adding the case to the file of cases").add_argument
    add("--append", action="store_true", help="at the end, confirm or correct the result and add the case")
    add("--append-as", metavar="LABEL", help="add the case with this label, whatever the result")


def run(args: argparse.Namespace) -> int:
    if (appends := args.append or args.append_as is not None) and not are_cases(args):
        raise ValueError("--append applies only to cases; add --cases or --label")
    if args.suggest is not None and args.suggest < 1:
        raise ValueError(f"--suggest must be at least 1, not {args.suggest}")
    with opened(args.state, Search.kind) as saved:
        search = _new(args) if saved is None else _resumed(saved, args)
        if args.explain is not None:
            Browser(search).candidate(args.explain)
        handed = Questions(search, args, stays=not appends).run(
            hands_over=args.append and args.append_as is None
        )
    fields, lines = _report(search, args)
    if not args.json:
        say(*conclusion(search), *lines)
    if appends:
        from bayes_gbs._jobs.identification.commands.confirm import append

        fields["appended"] = append(search, args, handed)
    if args.json:
        print_result(search.result, True, fields)
    return 0


def _new(args: argparse.Namespace) -> Search:
    problem, confidence = read_problem(args), 0.95 if args.confidence is None else args.confidence
    search = Search(problem, policy=args.policy, confidence=confidence, budget=args.budget, seed=args.seed)
    if args.state is not None:
        note(f"{args.state} does not exist, so this starts a new search, and saves it there.")
    return search


def _resumed(saved: Saved, args: argparse.Namespace) -> Search:
    """The saved search on the table as it is now, with the limits and the policy of any options."""
    reading = reading_of(args)
    with storage.blaming(args.state):
        if saved.settings["problem"]["type"] != "file":
            raise ValueError("it is no search of a file; go on with it in Python, or name another file")
        saved, problem, edits = reopen(saved, reading)
        limits = {
            name: value for name in ("confidence", "budget") if (value := getattr(args, name)) is not None
        }
        search = restore(saved.settings | limits, problem, policy=args.policy)
        resume(search, saved, edited=True)
    note(*problem.notes)
    note_resumed(args.state, search, edits)
    return search


def _report(search: Search, args: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    query = search.ask()
    browser = Browser(search)
    options, counts = (None, None) if query is None else offered(search, query)
    fields: dict[str, Any] = {
        "query": query,
        "wording": query and wording_of(search, query),
        "options": options,
        "leaves": counts,
        "answers": search.history,
        "unplaced": search.unplaced,
        "candidates": [{"names": names, "probability": p} for names, p in leaders(search)],
        "conflicts": [
            conflict._asdict()
            for conflict in conflicts_with(search.belief, search.result.best, search.answers)
        ],
        "n_remaining": browser.left().sum(),
    }
    lines = [] if search.result.reason == "no_fit" else standing(search)
    if args.explain is not None:
        verdicts = browser.verdicts(browser.candidate(args.explain))
        fields["explanation"] = [
            dict(zip(("query", "answer", "verdict"), row, strict=False)) for row in verdicts
        ]
        fields["expected"] = {row[0]: row[-1] for row in verdicts}
        lines += browser.why(args.explain)
    if args.suggest is not None:
        fields["suggested"] = search.suggest(args.suggest)
        lines += ["Ask together:", *(f"  {name}" for name in fields["suggested"])]
    return fields, lines
