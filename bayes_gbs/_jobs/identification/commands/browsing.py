"""What ``bayes-gbs ask`` shows of the candidates and the questions, and how it finds one by a short name."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from bayes_gbs._console.output import aligned, candidates, together
from bayes_gbs._core.belief import NEGLIGIBLE
from bayes_gbs._core.result import is_outside, status_of
from bayes_gbs._finite.conflicts import explanation
from bayes_gbs._finite.conflicts import member as likeliest_member
from bayes_gbs._finite.narrowing import members
from bayes_gbs._finite.search import Search
from bayes_gbs._jobs.identification.keys import portraits
from bayes_gbs._jobs.identification.keys.columns import NOT_RECORDED
from bayes_gbs._jobs.identification.keys.key import Help, Profile
from bayes_gbs._support import notation
from bayes_gbs._support.names import did_you_mean, meant
from bayes_gbs._support.text import counted, listing, quoted

_LEADERS, _BEST, _MOST_LISTED, _MOST_PICTURES = 5, 10, 40, 5
_WIDTH = 100
_LIST = re.compile(r" ?, ?| and | n?or ")


def one_of(what: str, text: str, names: Sequence[Any]) -> Any:
    """The one name that a short form stands for."""
    found = [names[place] for place in meant(text, names)]
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"{quoted(text)} could be {listing(found, 6)}; type more of the one that you mean")
    raise ValueError(
        f"{quoted(text)} is not a {what}{did_you_mean(text, names) or f'; give one of {listing(names)}'}"
    )


def wording_of(search: Search, query: str) -> str:
    wording = portraits.described(search.belief).questions[search.initial.index(query)].wording
    return wording or (query if query.endswith("?") else f"{query}?")


def conclusion(search: Search) -> list[str]:
    """The result and its notes, in the words of the dialogue."""
    status = status_of(search.result)
    plainly = status.replace("hypothesis", "candidate").replace("query", "question")
    return str(search.result).replace(status, plainly).split("\n")


def leaders(search: Search) -> list[tuple[tuple[Any, ...], float]]:
    """The leading candidates with their probabilities. The one that the result names is first among its ties."""
    best = search.result.best
    found = search.belief.leaders(_LEADERS)
    first = [leader for leader in found if leader[0] == best] or [(best, search.result.probability or 0)]
    return [*first, *(leader for leader in found if leader[0] != best)][:_LEADERS] if best else []


def standing(search: Search) -> list[str]:
    outside = search.result.none_of_these
    last = [(("none of these",), outside)] if outside > 0 else []
    return candidates([*last, *leaders(search)] if is_outside(search.result) else [*leaders(search), *last])


class Browser:
    """Looks up a search's candidates and questions. A method named as a command gives the lines to show."""

    def __init__(self, search: Search) -> None:
        self.search, self.problem = search, search.problem
        self.likelihood = portraits.described(search.belief)
        self.names = [
            *self.problem.hypotheses,
            *(group for group in self.problem.layout.groups or () if group not in self.problem.hypotheses),
        ]

    def candidate(self, text: str) -> Hashable:
        """The name of a candidate or a group; with no text, that of the leader."""
        if text:
            return one_of("candidate", text, self.names)
        if not (leading := leaders(self.search) or self.search.belief.leaders(1)):
            raise ValueError("no candidate is leading; name one")
        return leading[0][0][0]

    def listed(self, text: str) -> list[Hashable]:
        """The one name, or each name in a list."""
        parts = [text] if meant(text, self.names) else _LIST.split(text)
        return [one_of("candidate", part, self.names) for part in parts]

    def some_candidates(self, text: str) -> list[Hashable]:
        """All that each short form in a list stands for, or that have it as a text, such as their family."""

        def named(part: str) -> list[Any]:
            texts = (
                map(notation.key, self.profile(row).texts.values())
                for row in range(len(self.problem.hypotheses))
            )
            return [self.names[place] for place in meant(part, self.names)] or [
                name
                for name, row_texts in zip(self.names, texts, strict=False)
                if notation.key(part) in row_texts
            ]

        return named(text) or [
            name
            for part in _LIST.split(text)
            for name in named(part.strip()) or [self.candidate(part.strip() or part)]
        ]

    def question(self, text: str) -> str:
        """The question that a short form of its name or its wording stands for."""
        queries = self.problem.queries
        wordings = [question.wording or "" for question in self.likelihood.questions]
        if not meant(text, queries) and len(worded := meant(text, wordings)) == 1:
            return queries[worded[0]]
        return one_of("question", text, queries)

    def some_questions(self, text: str) -> list[str]:
        """All that each short form in a list stands for; "3-9" is those whose names begin with such a number."""
        queries = self.problem.queries
        found = []
        for part in (
            [text] if meant(text, queries) and "," not in text or text in queries else text.split(",")
        ):
            ends = re.fullmatch(r" ?(\d{1,9}) ?- ?(\d{1,9}) ?", part)
            numbers = [re.match(r"(\d{1,9})\.\s", query) for query in queries]
            places = [
                j
                for j, number in enumerate(numbers)
                if ends and number and int(ends[1]) <= int(number[1]) <= int(ends[2])
            ]
            found += [queries[j] for j in places or meant(part.strip(), queries)] or [
                self.question(part.strip())
            ]
        return found

    def row(self, name: Hashable) -> int:
        """The row of a candidate. A group stands for its likeliest member."""
        return self.problem.hypothesis_index(likeliest_member(self.search.belief, name))

    def profile(self, row: int) -> Profile:
        return self.likelihood.profiles[row] if self.likelihood.profiles else Profile()

    def left(self) -> np.ndarray:
        return portraits.remaining(self.search.belief, self.search.answers)

    def verdicts(self, name: Hashable) -> list[tuple[str, Any, str, str]]:
        """Each answer so far: its question, itself, its verdict, and what the table expected."""
        row = self.row(name)
        return [
            (
                query,
                "?" if answer is None else answer,
                verdict,
                self.likelihood.expected(self.problem.query_index(query), row),
            )
            for query, answer, verdict, _ in explanation(self.search.belief, name, self.search.answers)
        ]

    def why(self, text: str) -> list[str]:
        name = self.candidate(text if meant(text, self.names) else text.removeprefix("not "))
        rows = [
            (self._called(query), self.said(query, answer), verdict, f"expected: {expected}")
            for query, answer, verdict, expected in self.verdicts(name)
        ]
        return (
            [f"Answers, for {self._title(name)}:", *aligned(rows)] if rows else ["There are no answers yet."]
        )

    def _called(self, query: str) -> str:
        """What to call a question: its wording, unless its name is a shorter way to say that."""
        question = self.likelihood.questions[self.problem.query_index(query)]
        if not question.wording or question.wording in query:
            return query
        return f"{question.wording} {question.hidden_bracket(query)}".rstrip()

    def _title(self, name: Hashable) -> str:
        member = self.problem.hypotheses[self.row(name)]
        return str(name) if member == name else f"{member}, the likeliest of {name}"

    def said(self, query: str, answer: Any) -> str:
        return answer if answer == "?" else self.likelihood.said(self.problem.query_index(query), answer)

    def remaining(self, text: str) -> list[str]:
        posterior, left = self.search.belief.posterior, np.flatnonzero(self.left())
        order = left[np.argsort(-posterior[left], kind="stable")][
            : None if text.lower() == "all" else _MOST_LISTED
        ]
        more = (
            [f"  and {len(left) - len(order):,} more; type: candidates all"] if len(order) < len(left) else []
        )
        return [
            f"{counted(len(left), 'candidate')} of {len(posterior):,} left:",
            *candidates(([self.problem.hypotheses[row]], posterior[row]) for row in order.tolist()),
            *more,
        ]

    def best_questions(self, every: bool = False) -> list[str]:
        """The questions by what they would tell for their cost, with the one that is being asked first."""
        belief = self.search.belief
        worth = np.where(
            belief.open & (belief.information >= NEGLIGIBLE), belief.information / belief.cost, 0
        )
        ranked = [
            self.problem.queries[query]
            for query in np.argsort(-worth, kind="stable").tolist()
            if worth[query] > 0
        ]
        asked = self.search.ask()
        return list(dict.fromkeys(ranked if asked is None else [asked, *ranked]))[: None if every else _BEST]

    def questions(self, text: str) -> list[str]:
        best = self.best_questions(text.lower() == "all")
        lines = [f"  {number:>2}) {wording_of(self.search, query)}" for number, query in enumerate(best, 1)]
        if not lines:
            return ["No question is left that could tell more."]
        return ["The best questions; to take the second, type: ask 2", *lines]

    def about(self, query: str) -> list[str]:
        """What the key says of a question and of its answers."""
        question = self.likelihood.questions[self.problem.query_index(query)]
        lines = [*_shown(question.help)]
        for state, key_help in question.state_help.items():
            lines += _shown(
                key_help._replace(
                    text=key_help.text if key_help.text.startswith(state) else f"{state}: {key_help.text}"
                )
            )
        return [f"About {wording_of(self.search, query)}", *lines] if lines else []

    def describe(self, text: str) -> list[str]:
        row = self.row(named := self.candidate(text))
        profile = self.profile(row)
        rows = []
        for query in portraits.askable(self.search.belief):
            name, expected = self.problem.queries[query], self.likelihood.expected(query, row)
            comment = profile.comments.get(name)
            if comment or expected not in (NOT_RECORDED, notation.INAPPLICABLE):
                rows.append((self._called(name), f"{expected} ({comment})" if comment else expected))
        return [
            f"{self._title(named)}:",
            *_shown(profile.help),
            *(line for name, said in (*rows, *profile.texts.items()) for line in _wrapped(f"{name}: {said}")),
        ]

    def compare(self, text: str) -> list[str]:
        one, other = (self.row(name) for name in self._pair(text))
        first, second = self.problem.hypotheses[one], self.problem.hypotheses[other]
        apart, overlapping = portraits.differences(self.search.belief, one, other)
        lines = [
            f"{first} and {second} differ in:"
            if apart
            else f"No question is sure to tell {first} from {second}."
        ]
        if overlapping and not apart:
            lines.append("They differ in part in:")
        for query in apart or overlapping:
            lines += _wrapped(self._called(self.problem.queries[query]))
            said = [
                (name, self.likelihood.expected(query, row)) for name, row in ((first, one), (second, other))
            ]
            lines += [f"    {line}" for line in aligned(said)]
        if apart and overlapping:
            lines.append(f"They differ in part in {len(overlapping):,} more.")
        return lines

    def _pair(self, text: str) -> list[Hashable]:
        """The two candidates to compare: those named; or one, and the likeliest other; or the two likeliest."""
        for divider in (
            re.finditer(r", ?| (?:with|and|to|vs\.?|versus) ", text) if text not in self.names else ()
        ):
            parts = text[: divider.start()], text[divider.end() :]
            if all(meant(part, self.names) for part in parts) or not meant(text, self.names):
                return [self.candidate(part.strip()) for part in parts]
        first = self.candidate(text)
        order = np.argsort(-self.search.belief.posterior, kind="stable").tolist()
        others = [row for row in order if row not in members(self.problem, [first])]
        if not others:
            raise ValueError("there is no other candidate to compare it with")
        return [first, self.problem.hypotheses[others[0]]]

    def apart(self, text: str) -> list[str]:
        row = self.row(self.candidate(text))
        chosen, alike = portraits.diagnosis(self.search.belief, row)
        name = self.problem.hypotheses[row]
        names = [self.problem.hypotheses[other] for other in alike.tolist()]
        lines = [f"What sets {name} apart:"] if chosen else []
        for query, count in chosen:
            said = f"{self._called(self.problem.queries[query])}: {self.likelihood.expected(query, row)}"
            lines += _wrapped(f"{said} (unlike {counted(count, 'other')})")
        if names:
            lines.append(f"No question is sure to tell {name} from {together(names)}.")
        return lines


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent="  ", subsequent_indent="      ", break_on_hyphens=False
    )


def _shown(key_help: Help) -> Iterator[str]:
    yield from _wrapped(key_help.text)
    yield from (f"      picture: {picture.source}" for picture in key_help.pictures[:_MOST_PICTURES])
    if len(key_help.pictures) > _MOST_PICTURES:
        yield f"      and {counted(len(key_help.pictures) - _MOST_PICTURES, 'more picture')}"
