"""``bayes-gbs ask``: identify a row by answering questions."""

from __future__ import annotations

import argparse
from typing import Any

from bayes_gbs._cli.dialogue import Dialogue, add_dialogue_arguments, opened
from bayes_gbs._cli.output import aligned, candidates, note, print_result
from bayes_gbs._cli.tables import add_table_arguments, are_cases, read_problem
from bayes_gbs._finite.problem import space_of
from bayes_gbs._finite.state import joint_of
from bayes_gbs._keys.likelihood import Described
from bayes_gbs._policies import rules
from bayes_gbs._search import Search, explanation
from bayes_gbs._support import notation

_SHOWN, _MOST_OPTIONS = 5, 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table_arguments(parser)
    add_dialogue_arguments(parser, confidence=0.95)
    parser.add_argument(
        "--policy", choices=rules.NAMES, help="how to choose questions (default: information)"
    )
    parser.add_argument(
        "--explain", metavar="NAME", help="list each answer as a match or a conflict for this row"
    )
    parser.add_argument("--suggest", type=int, metavar="N", help="also list N questions to ask together")
    add = parser.add_argument_group("adding the case to the file of cases").add_argument
    add("--append", action="store_true", help="at the end, confirm or correct the result and add the case")
    add("--append-as", metavar="LABEL", help="add the case with this label, whatever the result")


def run(args: argparse.Namespace) -> int:
    if (appends := args.append or args.append_as is not None) and not are_cases(args):
        raise ValueError("--append applies only to cases; add --cases or --label")
    problem = read_problem(args)
    confidence = 0.95 if args.confidence is None else args.confidence
    fresh = Search(problem, policy=args.policy, confidence=confidence, budget=args.budget, seed=args.seed)
    if args.explain is not None:
        _explanation(fresh, args.explain)
    if args.suggest is not None and args.suggest < 1:
        raise ValueError(f"--suggest must be at least 1, not {args.suggest}")
    with opened(args, fresh, ["policy"], problem) as search:
        _Questions(search, args).run()
    fields, lines = _report(search, args)
    if not args.json:
        print_result(search.result, False, fields, lines)
    if appends:
        from bayes_gbs._cli.confirm import append

        fields["appended"] = append(search, args)
    if args.json:
        print_result(search.result, True, fields)
    return 0


class _Questions(Dialogue):
    help = "skip, undo, quit, why NAME, or QUERY=ANSWER to answer or change any question"

    def __init__(self, search: Search, args: argparse.Namespace) -> None:
        super().__init__(search, args)
        self.search = search
        self.commands["why"] = self._why

    def show(self, query: Any) -> list[str]:
        wording, options = _prompt(self.search, query)
        if _numbered(options):
            offered = [f"  {number}) {option}" for number, option in enumerate(options[:_MOST_OPTIONS], 1)]
            offered += [f"  or one of {len(options) - _MOST_OPTIONS:,} more"] * (len(options) > _MOST_OPTIONS)
        else:
            offered = ["  " + " / ".join(options[:_MOST_OPTIONS])]
        leading = ["Leading:", *_standing(self.search)] if self.search.result.n_queries else []
        return [*leading, f"Question {len(self.search.history) + 1}: {wording}", *offered]

    def answer(self, query: Any, text: str) -> Any:
        options = _prompt(self.search, query)[1]
        numbers = text.replace(",", " ").replace("|", " ").split()
        is_choice = numbers and all(
            n.isdecimal() and len(n) < 9 and 1 <= int(n) <= len(options) for n in numbers
        )
        answer = [options[int(n) - 1] for n in numbers] if is_choice and _numbered(options) else text
        likelihood, index = space_of(self.search.problem).likelihood, self.search.initial.index(query)
        assert isinstance(likelihood, Described)
        try:  # Cases allow a state that none of them showed, but typed in it is far more likely a slip.
            return Described.parse(likelihood, index, answer)
        except ValueError as error:
            raise ValueError(f"{query}: {error}") from None

    def _why(self, name: str) -> None:
        name = name or str(joint_of(self.search.belief).leaders(1)[0][0][0])
        note(f"Answers, for {name}:", *aligned(_explanation(self.search, name)))


def _numbered(options: list[str]) -> bool:
    """Whether an option can be picked by its number, which must not be mistakable for an answer."""
    is_plain = options[:2] == ["yes", "no"] or options[0].startswith("a number")
    return not is_plain and not any(notation.spans(option, ".") and option != "n/a" for option in options)


def _prompt(search: Search, query: Any) -> tuple[str, list[str]]:
    wording, options = space_of(search.problem).likelihood.prompt(search.initial.index(query))
    return wording or (query if query.endswith("?") else f"{query}?"), list(options)


def _leaders(search: Search) -> list[tuple[tuple[Any, ...], float]]:
    return joint_of(search.belief).leaders(_SHOWN) if search.result.best else []


def _standing(search: Search) -> list[str]:
    outside = search.result.none_of_these
    return candidates([*_leaders(search), *[(["none of these"], outside)] * (outside > 0)])


def _explanation(search: Search, name: str) -> list[tuple[Any, Any, str]]:
    hypothesis = int(name) if isinstance(search.problem.hypotheses, range) and name.isdecimal() else name
    return [
        (query, "?" if answer is None else answer, verdict)
        for query, answer, verdict, _ in explanation(search, hypothesis)
    ]


def _report(search: Search, args: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    query = search.ask()
    wording, options = (None, None) if query is None else _prompt(search, query)
    fields: dict[str, Any] = {
        "query": query,
        "wording": wording,
        "options": options,
        "answers": search.history,
    }
    fields["candidates"] = [{"names": names, "probability": p} for names, p in _leaders(search)]
    lines = [] if search.result.reason == "no_fit" else _standing(search)
    if args.explain is not None:
        verdicts = _explanation(search, args.explain)
        fields["explanation"] = [
            dict(zip(("query", "answer", "verdict"), row, strict=True)) for row in verdicts
        ]
        lines += [f"Answers, for {args.explain}:", *aligned(verdicts)]
    if args.suggest is not None:
        fields["suggested"] = search.suggest(args.suggest)
        lines += ["Ask together:", *(f"  {name}" for name in fields["suggested"])]
    return fields, lines
