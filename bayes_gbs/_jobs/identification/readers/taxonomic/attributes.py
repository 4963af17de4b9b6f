"""The attributes of DELTA's items, such as "4,1/2<rarely>" and "3,(2-)3-5"."""

from __future__ import annotations

import re
from typing import Any

from bayes_gbs._jobs.identification.keys.key import Entry, Qualified, entry_of
from bayes_gbs._jobs.identification.readers.taxonomic.drafts import VOID, Draft
from bayes_gbs._jobs.identification.readers.taxonomic.passages import HIDDEN, Passage, readable
from bayes_gbs._support.notation import NO_SPAN, Span
from bayes_gbs._support.text import quoted
from bayes_gbs._support.units import rounded

_NUMBER = r"(-?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30}))"
_MEASUREMENT = re.compile(rf"(?:\({_NUMBER}-\))?{_NUMBER}(?:-{_NUMBER})?(?:-{_NUMBER})?(?:\(-{_NUMBER}\))?")
_ATTRIBUTE, _COMMENT = re.compile(rf"(\d{{1,9}}){HIDDEN}*(?:,(.*))?"), re.compile(f"{HIDDEN}+")
#: A comment that says only how seldom its value is met.
_RARELY = re.compile(r"(?i)(?:[<> ,]*+(?:very|rare(?:ly)?|occasionally|seldom|(?:1?\d|2[0-5])%))+[<> ,]*")
#: By character, an item's entry and its text or comments.
Description = dict[int, tuple[Entry, str]]


class Attributes:
    """Reads the attributes of items, under the specifications of each character."""

    def __init__(self, drafts: list[Draft]) -> None:
        self.drafts = drafts
        #: What an item has that leaves a character out, and that names it without a value.
        self.implicit: Description = {}
        self.unstated: dict[int, Entry] = {}
        #: How far a single measurement is widened.
        self.absolute_errors: dict[int, float] = {}
        self.percent_errors: dict[int, float] = {}
        self._known: dict[str, tuple[int, tuple[Entry, str]]] = {}

    def states(self, place: Passage, number: int, text: str) -> range:
        """The states of a character in "2" or "2-4", counted from 0."""
        count = len(self.drafts[number].states or ())
        return place.numbers(text, count, f"character {number + 1} has no state")

    def imply(self, place: Passage, number: int, omitted: str, unstated: str | None) -> None:
        self.implicit[number] = Qualified(tuple(self.states(place, number, omitted)), implicit=True), ""
        self.unstated[number] = tuple(self.states(place, number, unstated)) if unstated else ()

    def of_item(self, body: Passage) -> Description:
        found: Description = {}
        for word in re.finditer(r"\S+", body.mask):
            if (text := body.text[word.start() : word.end()]) not in self._known:
                self._known[text] = self._attribute(body.part(*word.span()))
            number, said = self._known[text]
            if number in found:
                raise body.error(f"a taxon has character {number + 1} twice; is a # missing?", word.start())
            found[number] = said
        return found

    def _attribute(self, word: Passage) -> tuple[int, tuple[Entry, str]]:
        if not (match := _ATTRIBUTE.fullmatch(word.mask)):
            raise word.error(f"{quoted(word.written)} is no attribute; write it like 12,1/2, with no spaces")
        (number,) = word.numbers(match[1], len(self.drafts))
        comments = [comment.span() for comment in _COMMENT.finditer(word.mask)]
        said = (self._comment(number, word.text[start:end]) for start, end in comments)
        text = "; ".join(filter(None, said))
        if self.drafts[number].is_text or not (values := (match[2] or "").replace(HIDDEN, "")):
            return number, (self.unstated.get(number, ()), text)
        rare_places = {
            word.mask.count("/", 0, start)
            for start, end in comments
            if start >= match.start(2) and _RARELY.fullmatch(word.written, start, end)
        }
        usual, rare = list[Any](), list[Any]()
        for place, value in enumerate(values.split("/")):
            if value == "U":
                return number, ((), text)
            for part in value.split("&"):  # As in Intkey, "and" allows each of its states.
                pieces, extremes = self._value(word, number, part)
                (rare if place in rare_places else usual).extend(pieces)
                rare += extremes
        return number, (entry_of(usual, rare), text)

    def _comment(self, number: int, text: str) -> str:
        """A comment without its brackets. Those within it are shown only in the value of a text character."""
        return readable(text[1:-1]) if self.drafts[number].is_text else readable(text)[1:-1]

    def _value(self, word: Passage, number: int, value: str) -> tuple[list[Any], list[Span]]:
        """The states or the span of one value, and its extremes."""
        draft = self.drafts[number]
        if value == "-":
            return [VOID if draft.states else NO_SPAN], []
        if value == "V":
            return list(range(len(draft.states or ()))), []
        if draft.states:
            states = [state for end in value.split("-") for state in self.states(word, number, end)]
            return list(range(min(states), max(states) + 1)) if draft.order == "ordered" else states, []
        match = _MEASUREMENT.fullmatch(value)
        numbers = list(map(float, filter(None, match.groups()))) if match else []
        if not match or numbers != sorted(numbers):
            message = f"character {number + 1} needs rising numbers such as (1-)2-5(-7), not {quoted(value)}"
            raise word.error(message)
        if len(numbers) == 1:
            return [self._widened(number, numbers[0])], []
        extremes = [(numbers[0], numbers[-1])] if match[1] or match[5] else []
        return [(numbers[bool(match[1])], numbers[-1 - bool(match[5])])], extremes

    def _widened(self, number: int, value: float) -> Span:
        """The range of a single value v: v ± the absolute error, or v / f to v × f with f = 1 + the percent error."""
        error, factor = self.absolute_errors.get(number, 0), 1 + self.percent_errors.get(number, 0) / 100
        if error or factor == 1:
            return (rounded(value - error), rounded(value + error)) if error else (value, value)
        # More digits would make the whole column that precise.
        ends = [value, *(float(f"{end:.3g}") for end in (value / factor, value * factor))]
        return min(ends), max(ends)
