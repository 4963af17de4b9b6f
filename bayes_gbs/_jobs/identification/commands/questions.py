"""The dialogue of ``bayes-gbs ask``."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._console.dialogue import Dialogue
from bayes_gbs._console.output import aligned, note, together
from bayes_gbs._finite.narrowing import members, net_change
from bayes_gbs._finite.search import Search
from bayes_gbs._finite.state import State
from bayes_gbs._jobs.identification.commands.browsing import Browser, conclusion, standing, wording_of
from bayes_gbs._jobs.identification.commands.options import (
    BETWEEN,
    HEDGED,
    MOST_OPTIONS,
    are_numbered,
    as_written,
    begun,
    in_short,
    offered,
    place_in,
)
from bayes_gbs._jobs.identification.keys.columns import Column
from bayes_gbs._jobs.identification.readers.weights import weights_from_file
from bayes_gbs._sheets.sheet import read_sheet
from bayes_gbs._support import notation
from bayes_gbs._support.names import did_you_mean, meant
from bayes_gbs._support.text import counted, quoted

_BUILT_IN = ("why", "undo", "skip", "quit")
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
    r"(?:no[,.!]? )?(?:((?:it|that)(?: is|'s|’s)? ?(?:not|n't|n’t))|not)\b ?(.*?)[.!]?", re.I
)
_THE_LEADER = ("that", "that one", "this", "this one", "it", "right")
_CANNOT_TELL = re.compile(
    r"(?:i )?(?:(?:do ?n[o'’]?t|can ?n?[o'’]?t) (?:know|tell|see)|(?:am )?not sure|no idea|unsure)", re.I
)
#: These change the search, so the start of an option comes before them.
_CHANGES = ("only", "without", "all", "prior", "not")
_BEFORE_A_CANDIDATE = re.compile(
    r"(?:why(?: not)?|describe|compare|apart|diagnose|only|without|prior|it is not) ", re.I
)
_BEFORE_A_QUESTION = re.compile(r"(?:ask|help|(?:only|without) questions) ", re.IGNORECASE)


class Questions(Dialogue):
    help, named = "skip, back, quit, or help", "QUESTION=ANSWER"

    def __init__(self, search: Search, args: argparse.Namespace, *, stays: bool) -> None:
        super().__init__(search, args)
        self.search = search
        self.browser = Browser(search)
        self.stays = stays
        self.commands["why"] = self._showing(self.browser.why)
        #: The question that the person chose, with the belief then; and the beliefs last shown and last listed for.
        self._chosen: tuple[str | None, State | None] = (None, None)
        self._shown: State | None = None
        self._listed: State | None = None
        #: Words that are commands only where they are no answer.
        self._words: dict[str, Callable[[str], None]] = {
            "help": self._help,
            "back": self._back,
            "ask": self._ask,
            "only": lambda text: self._subset(text, keep=True),
            "without": lambda text: self._subset(text, keep=False),
            "all": self._all,
            "prior": self._prior,
            "describe": self._showing(self.browser.describe),
            "compare": self._showing(self.browser.compare),
            **dict.fromkeys(("apart", "diagnose"), self._showing(self.browser.apart)),
            **dict.fromkeys(("questions", "best"), self._list_questions),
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
            result, *notes = conclusion(self.search)
            lines = [f"Result: {result}", *notes]
            if self.search.result.best:
                lines += standing(self.search)
            return [*lines, then] if is_new else [then]
        options, counts = offered(self.search, query)
        said = [
            option if count is None else f"{option} ({count:,} left)"
            for option, count in zip(options, counts, strict=False)
        ]
        if are_numbered(self._column(query)):
            said = [f"  {number}) {option}" for number, option in enumerate(said, 1)]
        else:
            said = ["  " + " / ".join(said)]
        if len(options) > MOST_OPTIONS:
            said.append(f"  or one of {len(options) - MOST_OPTIONS:,} more")
        leading = ["Leading:", *standing(self.search)] if self.search.result.n_queries and is_new else []
        explained = "  (help explains it)" if self.browser.about(query) else ""
        return [
            *leading,
            f"Question {len(self.search.history) + 1}: {wording_of(self.search, query)}{explained}",
            *said,
        ]

    def query(self, text: str) -> Any:
        return self.browser.question(text)

    def _column(self, query: str) -> Column:
        return self.browser.likelihood.columns[self.search.initial.index(query)]

    def _options(self) -> list[str]:
        """The states of the question that is being asked."""
        query = self.current()
        return [] if query is None or self._column(query).kind == "numeric" else self._column(query).options()

    def answer(self, query: Any, text: str) -> Any:
        likelihood, index = self.browser.likelihood, self.search.initial.index(query)
        try:
            return as_written(likelihood, index, text)
        except ValueError as error:
            if _CANNOT_TELL.fullmatch(text):
                return None
            if (answer := in_short(likelihood, index, text)) is None:
                raise ValueError(f"{query}: {error}") from None
            return answer

    def taken(self, query: Any, text: str, answer: Any) -> None:
        """Say so where the answer is not just what was typed, and where it contradicts another."""
        said = "cannot tell" if answer is None else self.browser.said(query, answer)
        is_plain = (
            answer is None
            or self._column(query).kind == "yes/no"
            or re.fullmatch(r"-?[\d.]+", text)
            and isinstance(answer, float)
        )
        if not (is_plain or self.args.json or notation.key(said) == notation.key(text)):
            note(f"Taken as {quoted(said, 200)}.")
        likelihood = self.browser.likelihood
        told = dict(self.search.answers)
        for controller, given in told.items():
            for dependant in likelihood.closes(controller, given) if given is not None else ():
                pair = [self.search.problem.queries[index] for index in (controller, dependant)]
                if query in pair and told.get(dependant) not in (None, notation.INAPPLICABLE):
                    note(
                        f"The answer to {quoted(pair[0])} means that {quoted(pair[1])} does not apply; check both."
                    )

    def heed(self, line: str) -> None:
        """Act on a line: as an answer in full if it is one, or else as a command, or else as an answer in short."""
        word, _, rest = line.partition(" ")
        command = self._words.get(word.lower())
        denied = _NOT_THAT.fullmatch(line)
        if (command or denied) and (
            self._is_answer(line) or (word.lower() in _CHANGES and begun(self._options(), line))
        ):
            command = denied = None
        if command:
            command(rest.strip())
        elif denied and denied[2].lower() in _THE_LEADER:
            if not (self.search.result.best and (self.search.history or self.current() is None)):
                raise ValueError("no candidate is leading; name the one that it is not")
            self._rule_out(self.search.result.best)
        elif denied and (denied[1] or self._names_candidates(denied[2])):
            self._rule_out(self.browser.listed(denied[2]))
        else:
            try:
                super().heed(line)
            except ValueError as error:
                hint = "" if "did you mean" in str(error) else self._hint(line)
                raise type(error)(f"{error}{hint}") from None

    def _hint(self, line: str) -> str:
        if "=" in line:
            return ""
        name, _, rest = line.replace(":", " ", 1).partition(" ")
        if len(name) > 2 and rest and len(named := meant(name, self.search.problem.queries)) == 1:
            return (
                f"; to answer another question, type {self.search.problem.queries[named[0]]}={rest.strip()}"
            )
        return did_you_mean(name, [*self._words, *_BUILT_IN]) if len(name) > 2 else ""

    def _is_answer(self, line: str) -> bool:
        with suppress(ValueError):
            query, text = self._split(line)
            # "only" may begin a question's name, and is short for none.
            if query is not None and text != line:
                return notation.key(line).startswith(notation.key(str(query)))
            index = None if query is None else self.search.initial.index(query)
            return index is not None and as_written(self.browser.likelihood, index, text) is not None
        return False

    def _names_candidates(self, text: str) -> bool:
        """Whether the text names candidates. A short form that fits an answer too means the answer."""
        if self.current() is None or (
            text and notation.key(text) in {notation.key(str(name)) for name in self.browser.names}
        ):
            return True
        with suppress(ValueError):
            return not (text.isdecimal() or meant(text, self._options())) and bool(self.browser.listed(text))
        return False

    def completions(self, line: str) -> list[str]:
        names: list[Any]
        if command := _BEFORE_A_QUESTION.match(line):
            rest, names = line[command.end() :], list(self.search.problem.queries)
        elif command := _BEFORE_A_CANDIDATE.match(line):
            rest, names = line[command.end() :], self.browser.names
        else:
            try:
                query, rest = self._split(line)
            except ValueError:
                return []
            names = (
                []
                if query is None or self._column(query).kind == "numeric"
                else self._column(query).options()
            )
            if line.lower().startswith("not "):
                names += self.browser.names
            elif rest == line and " " not in line and (line or not names):
                names += [*self._words, *_BUILT_IN, *(f"{name}=" for name in self.search.problem.queries)]
        hedged = HEDGED.fullmatch(rest)
        for last in (rest, rest[hedged.end(1) if hedged else 0 :], BETWEEN.split(rest)[-1]):
            fitting = [str(name) for name in names if notation.key(str(name)).startswith(notation.key(last))]
            if not fitting and len(short := meant(last, names)) == 1 and not BETWEEN.search(last):
                fitting = [str(names[short[0]])]
            if fitting:
                return [line[: len(line) - len(last)] + name for name in fitting if name.isprintable()]
        return []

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
            if about:
                note("", *about)

    def _back(self, text: str) -> None:
        if text and not (text.isdecimal() and len(text) < 5):
            raise ValueError("type back, or back 3 for three steps")
        for _ in range(int(text or 1)):
            if self._chosen[1] is self.search.belief:
                self._chosen = None, None
            else:
                self.search.undo()

    def _ask(self, text: str) -> None:
        """Choose a question. A number is its place in the list, or if none was listed the start of its name."""
        best = self.browser.best_questions(every=True)
        numbered = f"{text}. "
        is_name = self._listed is not self.search.belief and any(
            name.startswith(numbered) for name in self.search.problem.queries
        )
        if not text or (text.isdecimal() and not is_name):
            if (place := place_in(best, text or "1")) is None:
                raise ValueError(f"the list has {counted(len(best), 'question')}; type questions to see it")
            self._chosen = best[place], self.search.belief
        else:
            self._chosen = self.query(text), self.search.belief

    def _list_questions(self, text: str) -> None:
        self._listed = self.search.belief
        note(*self.browser.questions(text))

    def _rule_out(self, names: Sequence[Hashable]) -> None:
        self.search.rule_out(*names)
        note(f"Ruled out {together(names, word=' and ')}.")

    def _subset(self, text: str, *, keep: bool) -> None:
        word, _, rest = text.partition(" ")
        if not text:
            raise ValueError("name some candidates, or write questions and name some of those")
        if word.lower() in ("question", "questions", "character", "characters") and rest:
            named = set(self.browser.some_questions(rest))
            closed = self.search.initial.closed
            kept = [
                name
                for j, name in enumerate(self.search.problem.queries)
                if (name in named if keep else name not in named and j not in closed)
            ]
            self.search.narrow(queries=kept)
            note(f"Keeping {counted(len(kept), 'question')}; all brings back the rest.")
        else:
            rows = members(self.browser.problem, self.browser.some_candidates(text))
            chosen = np.isin(np.arange(len(self.search.problem.hypotheses)), rows)
            left = np.flatnonzero(
                chosen if keep else ~chosen & (self.search.belief.problem.prior > 0)
            ).tolist()
            self.search.narrow(hypotheses=[self.search.problem.hypotheses[row] for row in left])
            names = together([self.search.problem.hypotheses[row] for row in rows], word=", ")
            note(f"{'Keeping only' if keep else 'Dropped'} {names}; all brings back the rest.")

    def _all(self, text: str) -> None:
        problem = self.search.problem
        word = text.lower()
        if word not in ("", "candidates", "questions"):
            raise ValueError("type all, all candidates or all questions")
        self.search.narrow(
            hypotheses=None if word == "questions" else problem.hypotheses,
            queries=None if word == "candidates" else problem.queries,
        )
        note(f"Brought back the {word or 'candidates and questions'} that were dropped.")
        if self.search.belief.problem.layout.out:
            note("Those that you ruled out stay out; back takes back one change at a time.")

    def _prior(self, text: str) -> None:
        """Change the prior. Factors apply to the prior that stands, before any subset."""
        problem = self.search.problem
        change = net_change(self.search.settings().get("changes", []))
        hypotheses = problem.hypotheses
        weights = np.array(change.get("prior", problem.prior))
        if text.lower() in ("even", "flat", "uniform"):
            weights[:] = 1
        elif "=" not in text:
            if not (text and len(text) < 4000 and Path(text).is_file()):
                raise ValueError("write prior NAME=5, prior even, or prior and a file of names and weights")
            weights = weights_from_file(read_sheet(text, headed=False), hypotheses)
        else:
            parts = re.findall(r"\s*(.+?)\s*=\s*(\S+?)(?:,(?!\d)|;|\s*$)", text)
            for name, factor in parts or [(text, "")]:
                if (value := notation.number(factor)) is None or value < 0:
                    raise ValueError(f"a weight must be a number, 0 or more, not {quoted(factor)}")
                weights[members(self.browser.problem, self.browser.some_candidates(name))] *= value
        self.search.narrow(prior=weights)
        note("The prior is changed.")
