"""The dialogue of ``bayes-gbs ask``."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._cli.browsing import Browser, conclusion, one_of, standing, wording_of
from bayes_gbs._cli.dialogue import Dialogue
from bayes_gbs._cli.output import aligned, note, together
from bayes_gbs._finite.narrowing import members
from bayes_gbs._formats.sheet import read_sheet
from bayes_gbs._formats.weights import weights_from_file
from bayes_gbs._keys import portraits
from bayes_gbs._keys.likelihood import Described
from bayes_gbs._search import Search, whole_prior
from bayes_gbs._support import notation
from bayes_gbs._support.names import did_you_mean, meant
from bayes_gbs._support.text import counted, quoted

_MOST_OPTIONS = 30
_HELP = [
    ("red, 2, 12 mm", "an answer, its number in the list, or a measurement"),
    ("red or brown", "one of these; also: red and brown, not red, probably red"),
    ("skip", "you cannot tell"),
    ("colour=red", "answer any question, or change an earlier answer"),
    ("back", "take back the last answer or change"),
    ("questions", "list the best questions; ask 2, or ask colour, puts one"),
    ("candidates", "list the candidates that are left"),
    ("why, why NAME", "your answers beside what the table expected"),
    ("describe NAME", "all that the table says of a candidate"),
    ("compare NAME, NAME", "how two candidates differ"),
    ("apart NAME", "the few things that set a candidate apart"),
    ("not NAME", "it is not that one"),
    ("only NAME, NAME", "keep these candidates; without NAME drops some"),
    ("only questions A, B", "ask only these; without questions A drops some"),
    ("all", "bring back the candidates and questions that were dropped"),
    ("prior NAME=5", "it is 5 times as likely beforehand; also: prior even, prior FILE"),
    ("quit", "stop, and show the result"),
]
_NOT_THAT = re.compile(
    r"(?:no[,.!]? )?(?:(?:it|that)(?: is|'s|’s)? ?(?:not|n't|n’t)|not)\b ?(.*?)[.!]?", re.I
)
_THE_LEADER = ("", "that", "that one", "this", "this one", "it", "right")
_HEDGE = re.compile(r"((?:(?:probably|maybe|perhaps|not|both) )*)(.*)", re.IGNORECASE | re.DOTALL)
_BETWEEN = re.compile(r"( ?[,|&] ?| or | and )", re.IGNORECASE)


def offered(search: Search, query: Any) -> tuple[list[str], list[int | None]]:
    """A question's options, and how many candidates each of the first leaves; None for "a number"."""
    index, left = search.initial.index(query), Browser(search).left()
    column = portraits.described(search.belief).columns[index]
    options = column.options()
    counts = [
        None
        if column.kind == "numeric" and not place
        else portraits.leaves(search.belief, left, index, option)
        for place, option in enumerate(options[:_MOST_OPTIONS])
    ]
    return options, counts


class Questions(Dialogue):
    help, named = "skip, back, quit, or help", "QUESTION=ANSWER"

    def __init__(self, search: Search, args: argparse.Namespace, *, stays: bool) -> None:
        super().__init__(search, args)
        self.search, self.browser, self.stays = search, Browser(search), stays
        self.commands["why"] = self._showing(self.browser.why)
        #: The question that the person chose, with the belief for which they chose it; and the belief last shown.
        self._chosen: tuple[Any, Any] = (None, None)
        self._shown: Any = None
        #: Words that are commands only where they are no answer.
        self._words: dict[str, Callable[[str], None]] = {
            "help": self._help,
            "back": lambda _: self._back(),
            "ask": self._ask,
            "only": lambda text: self._subset(text, keep=True),
            "without": lambda text: self._subset(text, keep=False),
            "all": self._all,
            "prior": self._prior,
            "describe": self._showing(self.browser.describe),
            "compare": self._showing(self.browser.compare),
            **dict.fromkeys(("apart", "diagnose"), self._showing(self.browser.apart)),
            **dict.fromkeys(("questions", "best"), self._showing(self.browser.questions)),
            **dict.fromkeys(("candidates", "remaining", "list"), self._showing(self.browser.remaining)),
        }

    def _showing(self, lines: Callable[[str], list[str]]) -> Callable[[str], None]:
        return lambda text: note(*lines(text))

    def current(self) -> Any:
        query, belief = self._chosen
        return query if belief is self.search.belief else self.search.ask()

    def show(self, query: Any) -> list[str]:
        is_new, self._shown = self._shown is not self.search.belief, self.search.belief
        if query is None:
            then = "Press Enter to finish, or type why, back, not that one, questions or help."
            lines = [
                f"Result: {conclusion(self.search)}",
                *standing(self.search) * bool(self.search.result.best),
            ]
            return [*lines * is_new, then]
        options, counts = offered(self.search, query)
        said = [own if n is None else f"{own} ({n:,} left)" for own, n in zip(options, counts, strict=False)]
        if _numbered(options):
            said = [f"  {number}) {option}" for number, option in enumerate(said, 1)]
        else:
            said = ["  " + " / ".join(said)]
        said += [f"  or one of {len(options) - _MOST_OPTIONS:,} more"] * (len(options) > _MOST_OPTIONS)
        leading = ["Leading:", *standing(self.search)] if self.search.result.n_queries and is_new else []
        explained = "  (help explains it)" * bool(self.browser.about(query))
        return [
            *leading,
            f"Question {len(self.search.history) + 1}: {wording_of(self.search, query)}{explained}",
            *said,
        ]

    def query(self, text: str) -> Any:
        return self.browser.question(text)

    def answer(self, query: Any, text: str) -> Any:
        try:
            return self._as_written(query, text)
        except ValueError:
            column = self.browser.likelihood.columns[self.search.initial.index(query)]
            if column.kind == "numeric" or not (longer := self._in_full(column.options(), text)):
                raise
            answer = self._as_written(query, longer)
            note(f"Taken as {quoted(answer)}.")
            return answer

    def _as_written(self, query: Any, text: str) -> Any:
        likelihood, index = self.browser.likelihood, self.search.initial.index(query)
        options, numbers = (
            likelihood.columns[index].options(),
            text.replace(",", " ").replace("|", " ").split(),
        )
        is_choice = (
            numbers and _numbered(options) and all(_place(number, options) is not None for number in numbers)
        )
        try:  # Cases allow a state that none of them showed, but typed in it is far more likely a slip.
            return Described.parse(
                likelihood, index, [options[int(n) - 1] for n in numbers] if is_choice else text
            )
        except ValueError as error:
            raise ValueError(f"{query}: {error}") from None

    def _in_full(self, options: list[str], text: str) -> str | None:
        """With the options that its short forms or numbers stand for."""

        def whole(part: str) -> str | None:
            found = (
                [_place(part, options)] if _numbered(options) and part.isdecimal() else meant(part, options)
            )
            if len(found) > 1:
                one_of("answer", part, options)
            return options[found[0]] if found and found[0] is not None else None

        hedges = _HEDGE.fullmatch(text)
        assert hedges is not None
        parts = _BETWEEN.split(hedges[2])
        names = [whole(part) for part in parts[::2]] if len(parts) > 1 else []
        if names and all(names):
            parts[::2] = map(str, names)
            return hedges[1] + "".join(parts)
        return hedges[1] + name if (name := whole(hedges[2])) else None

    def heed(self, line: str) -> None:
        """An answer as it is written comes first, then a command, and then an answer in short."""
        word, _, rest = line.partition(" ")
        command, denied = self._words.get(word.lower()), _NOT_THAT.fullmatch(line)
        if (command or denied) and self._is_answer(line):
            command = denied = None
        if command:
            command(rest.strip())
        elif denied and (denied[1].lower() in _THE_LEADER or self._names_a_candidate(denied[1])):
            self._rule_out(denied[1])
        else:
            try:
                super().heed(line)
            except ValueError as error:
                hint = did_you_mean(word, [*self._words, "why", "undo", "skip", "quit"]) * (
                    len(word) > 2 and "=" not in line
                )
                raise (type(error)(f"{error}{hint}") if "did you mean" not in str(error) else error) from None

    def _is_answer(self, line: str) -> bool:
        with suppress(ValueError):
            query, text = self._split(line)
            if (
                query is not None and text != line
            ):  # "prior" may begin a question's name, and is short for none.
                return notation.key(line).startswith(notation.key(str(query)))
            return query is not None and self._as_written(query, text) is not None
        return False

    def _names_a_candidate(self, text: str) -> bool:
        """A short form may fit an answer too, and then it means that."""
        query = self.current()
        options = (
            []
            if query is None
            else self.browser.likelihood.columns[self.search.initial.index(query)].options()
        )
        is_whole = notation.key(text) in {notation.key(str(name)) for name in self.browser.names}
        is_option = meant(text, options) or text.isdecimal()
        return (
            query is None
            or (not text.isdecimal() and is_whole)
            or (not is_option and bool(meant(text, self.browser.names)))
        )

    def completions(self, line: str) -> list[str]:
        word, space, rest = line.partition(" ")
        names: list[Any]
        if space and word.lower() in (
            "why",
            "describe",
            "compare",
            "apart",
            "diagnose",
            "only",
            "without",
            "not",
        ):
            done, comma, last = rest.rpartition(", ")
            start, names = f"{word} {done}{comma}", list(self.browser.names)
        elif space and word.lower() in ("ask", "help"):
            start, last, names = f"{word} ", rest, list(self.search.problem.queries)
        else:
            try:
                query, last = self._split(line)
            except ValueError:
                return []
            start = line[: len(line) - len(last)]
            column = (
                None if query is None else self.browser.likelihood.columns[self.search.initial.index(query)]
            )
            names = column.options() if column and column.kind != "numeric" else []
            if not start and (last or not names):
                names += [
                    *self._words,
                    "why",
                    "undo",
                    "skip",
                    "quit",
                    *(f"{own}=" for own in self.search.problem.queries),
                ]
        fitting = [str(name) for name in names if notation.key(str(name)).startswith(notation.key(last))]
        if not fitting and len(short := meant(last, names)) == 1:
            fitting = [str(names[short[0]])]
        return [start + name for name in fitting if name.isprintable()]

    def _help(self, text: str) -> None:
        query = self.query(text) if text else self.current()
        about = [] if query is None else self.browser.about(query)
        if text:
            note(*about or [f"The table says no more about {quoted(query)}."])
        else:
            note(
                "You can type:",
                *aligned(_HELP),
                "The first letters of a name are enough, and Tab completes it.",
            )
            note(*[""] * bool(about), *about)

    def _back(self) -> None:
        if self._chosen[1] is self.search.belief:
            self._chosen = None, None
        else:
            self.search.undo()

    def _ask(self, text: str) -> None:
        best = self.browser.best_questions(every=True)
        if text.isdecimal() or not text:
            if (place := _place(text or "1", best)) is None:
                raise ValueError(f"the list has {counted(len(best), 'question')}; type questions to see it")
            self._chosen = best[place], self.search.belief
        else:
            self._chosen = self.query(text), self.search.belief

    def _rule_out(self, text: str) -> None:
        names = self.search.result.best if text.lower() in _THE_LEADER else [self.browser.candidate(text)]
        if not names:
            raise ValueError("no candidate is leading; name the one that it is not")
        self.search.rule_out(*names)
        note(f"Ruled out {together(names, word=' and ')}.")

    def _subset(self, text: str, *, keep: bool) -> None:
        word, _, rest = text.partition(" ")
        if not text:
            raise ValueError("name some candidates, or write questions and name some of those")
        if word.lower() in ("question", "questions", "character", "characters") and rest:
            named, closed = set(self.browser.some_questions(rest)), self.search.initial.closed
            kept = [
                own
                for j, own in enumerate(self.search.problem.queries)
                if (own in named if keep else own not in named and j not in closed)
            ]
            self.search.narrow(queries=kept)
            note(f"Keeping {counted(len(kept), 'question')}; all brings back the rest.")
        else:
            rows = members(self.browser.space, self.browser.some_candidates(text))
            chosen = np.isin(np.arange(len(self.search.problem.hypotheses)), rows)
            left = np.flatnonzero(chosen if keep else ~chosen & (self.search.problem.prior > 0)).tolist()
            self.search.narrow(hypotheses=[self.search.problem.hypotheses[row] for row in left])
            note(f"Keeping {counted(len(left), 'candidate')}; all brings back the rest.")

    def _all(self, text: str) -> None:
        problem, word = self.search.problem, text.lower()
        if word not in ("", "candidates", "questions"):
            raise ValueError("type all, all candidates or all questions")
        self.search.narrow(
            hypotheses=None if word == "questions" else problem.hypotheses,
            queries=None if word == "candidates" else problem.queries,
        )
        note(f"Brought back the {word or 'candidates and questions'} that were dropped.")

    def _prior(self, text: str) -> None:
        """Factors apply to the prior that stands, before any subset."""
        hypotheses, weights = self.search.problem.hypotheses, whole_prior(self.search)
        if text.lower() in ("even", "flat", "uniform"):
            weights[:] = 1
        elif "=" not in text:
            if not (text and len(text) < 4000 and Path(text).is_file()):
                raise ValueError("write prior NAME=5, prior even, or prior and a file of names and weights")
            weights = weights_from_file(read_sheet(text, headed=False), hypotheses)
        else:
            parts = re.findall(r"\s*(.+?)\s*=\s*(\S+?)(?:, |;|,?\s*$)", text)
            for name, factor in parts or [(text, "")]:
                if (value := notation.number(factor)) is None or value < 0:
                    raise ValueError(f"a weight must be a number, 0 or more, not {quoted(factor)}")
                weights[members(self.browser.space, self.browser.some_candidates(name))] *= value
        self.search.narrow(prior=weights)
        note("The prior is changed.")


def _place(text: str, options: list[Any]) -> int | None:
    return int(text) - 1 if text.isdecimal() and len(text) < 9 and 1 <= int(text) <= len(options) else None


def _numbered(options: list[str]) -> bool:
    """Whether an option can be picked by its number, which must not be mistakable for an answer."""
    is_plain = options[:2] == ["yes", "no"] or options[0].startswith("a number")
    return not is_plain and not any(notation.spans(option, ".") and option != "n/a" for option in options)
