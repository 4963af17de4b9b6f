"""``bayes-gbs check``: how a table was understood, and how well it can be searched."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import Any

from bayes_gbs._console.output import aligned, print_json, say, together
from bayes_gbs._finite.certificate import Certificate, certify
from bayes_gbs._finite.problem import Problem
from bayes_gbs._jobs.identification.commands.tables import (
    add_table_arguments,
    are_cases,
    read_problem,
    reader_options,
    table_path,
)
from bayes_gbs._jobs.identification.keys.survey import survey
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import counted, percent
from bayes_gbs.algorithms import decision_tree

_MOST_SHOWN = 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    add = parser.add_argument_group("the report").add_argument
    add(
        "--true-noise", type=float, metavar="P", help="the most that an answer really errs (default: --noise)"
    )
    add("--delta", type=float, default=0.05, metavar="P", help="the chance of error to allow (default: 0.05)")
    add(
        "--folds",
        type=int,
        default=5,
        metavar="K",
        help="for cases: folds to hold out in turn, or 0 (default: 5)",
    )
    add("--all", action="store_true", help="cut no list short")


def run(args: argparse.Namespace) -> int:
    within("--delta", args.delta, 0, 1, "()")
    within("--true-noise", args.true_noise or 0, 0, 0.5, "[)")
    problem = read_problem(args)
    report = {"n_hypotheses": len(problem.hypotheses), "n_queries": len(problem.queries), **survey(problem)}
    has_signs = problem.likelihood.plus() is not None
    certificate = certify(problem, true_noise=args.true_noise, delta=args.delta) if has_signs else None
    report |= {"notes": problem.notes, "certificate": certificate and vars(certificate)}
    report["held_out"] = _held_out(args) if are_cases(args) and args.folds else None
    if args.json:
        print_json(report)
        return 0
    say(*_contents(report, None if args.all else _MOST_SHOWN), "")
    if certificate is not None:
        say(*_guarantees(certificate, _key(problem)))
    elif report["held_out"] is not None:
        say(*_accuracy(report["held_out"]))
    else:
        say(
            "The paper's guarantees need a table of plain yes and no. `bayes-gbs simulate` shows what to expect here."
        )
    return 0


def _key(problem: Problem) -> str:
    try:
        depths = decision_tree(problem).graph
    except ValueError as error:
        return f"no key can be printed: {error}"
    return f"always taking the most even split needs {depths['mean_depth']:.1f}, and at most {depths['worst_depth']}"


def _held_out(args: argparse.Namespace) -> dict[str, Any]:
    from bayes_gbs import diagnostics

    cases = diagnostics.held_out(table_path(args), folds=args.folds, **reader_options(args))
    means = {
        "accuracy": cases["right"].mean(),
        "claimed": cases["probability"].mean(),
        "questions": cases["n_queries"].mean(),
    }
    return {
        "cases": len(cases),
        "folds": args.folds,
        **means,
        "calibration": diagnostics.calibration(cases).to_dict("records"),
    }


def _contents(report: dict[str, Any], most: int | None) -> Iterator[str]:
    def section(title: str, rows: list[Any], most: int | None = most) -> Iterator[str]:
        if rows:
            yield from ("", title, *aligned(rows[:most]))
        if most is not None and len(rows) > most:
            yield f"  and {len(rows) - most:,} more; --all lists them"

    def described(column: dict[str, Any]) -> tuple[str, ...]:
        values = (
            f"{column['low']:g} to {column['high']:g} {column['unit']}"
            if "low" in column
            else together(column["states"], most or 10**9, " | ")
        )
        unknown = f"{column['unknown']:.0%} unknown" if column["unknown"] else ""
        return (
            column["name"],
            column["kind"],
            unknown,
            "" if values == "yes | no" or column["kind"] == "text" else values,
        )

    def sets(name: str, word: str) -> list[list[str]]:
        return [[together(names, most or len(names), word)] for names in report[name] or ()]

    distinct = (
        "" if report["n_distinct"] is None else f", in {counted(report['n_distinct'], 'distinct row')},"
    )
    yield f"{counted(report['n_hypotheses'], 'candidate')}{distinct} and {counted(report['n_queries'], 'question')}."
    yield from section("Columns:", [described(column) for column in report["columns"]], most and 100)
    yield from section(
        "Rows that cannot be told apart; add a column that separates them:", sets("indistinguishable", " = ")
    )
    yield from section(
        "Rows that no answer is sure to separate; fill in or narrow their entries:", sets("confusable", " ~ ")
    )
    yield from section(
        "Missing entries that would separate the most of these pairs:",
        [
            (entry["hypothesis"], entry["query"], f"about {entry['pairs']:.1f}, at best {entry['most']}")
            for entry in report["missing"] or ()
        ],
    )
    yield from section("Useless columns, the same in every row:", [[name] for name in report["useless"]])
    yield from section("Equal columns; each only double-checks the others:", sets("equal_columns", " = "))


def _guarantees(found: Certificate, key: str) -> Iterator[str]:
    wrong = f"wrong at most {100 * found.delta:g}% of the time"
    yield (
        f"There are {counted(found.n_hypotheses, 'different row')} and "
        f"{counted(found.n_cells, 'different question')}."
    )
    if found.coherence is not None:
        advice = (
            "questions can split the rows evenly"
            if found.coherence < 0.5
            else "add questions that split the rows more evenly"
        )
        yield f"Coherence is {found.coherence:.3f}, where 0 is best and 1 worst: {advice}."
    if found.k is not None:
        yield (
            "Every question leads to every other in steps that change at most k = "
            f"{counted(found.k, 'row')}; 1 is best."
        )
    yield "If no answer is wrong:"
    yield f"  no method needs fewer than {found.entropy_floor:.1f} questions on average;"
    yield f"  {key};"
    promise = (
        f"is void: {found.void['theorem1_depth']}"
        if found.theorem1_depth is None
        else f"is {found.theorem1_depth}"
    )
    yield f"  Theorem 1's bound on that {promise}."
    if found.true_noise:
        yield (
            f"If {100 * found.true_noise:g}% of answers are wrong and questions can be repeated "
            f"(--repeat), to be {wrong}:"
        )
        yield f"  no method needs fewer than {found.capacity_floor:.1f} questions on average;"
        for name, what in (
            ("sgbs_queries", "--policy sgbs"),
            ("modified_sgbs_queries", "--policy modified_sgbs"),
        ):
            count = getattr(found, name)
            yield (
                f"  {what} has no guarantee: {found.void[name]};"
                if count is None
                else f"  {what} needs at most {count:,};"
            )
        if found.decay_rate is not None:
            yield (
                f"  each of its questions removes at least {found.decay_rate:.2%} of the bound on its "
                "error (Theorem 4);"
            )
        best = (
            ""
            if found.best_queries is None
            else f", where modified_sgbs needs at most {found.best_queries:,}"
        )
        yield f"  guarantees are strongest with --true-noise {found.true_noise:g} --noise {found.best_noise:.3g}{best}."
    yield "These are worst cases. `bayes-gbs simulate` shows what to expect."


def _accuracy(found: dict[str, Any]) -> Iterator[str]:
    yield (
        f"On {found['cases']:,} held-out cases ({found['folds']} folds), searches were right "
        f"{percent(found['accuracy'])} "
        f"of the time, claimed {percent(found['claimed'])}, and asked {found['questions']:.1f} questions on average."
    )
    rows = [
        (
            row["count"],
            percent(row["claimed"]),
            percent(row["right"]),
            f"{row['lower']:.0%} to {row['upper']:.0%}",
        )
        for row in found["calibration"]
    ]
    yield from aligned([("cases", "claimed", "right", "90% interval"), *rows])
