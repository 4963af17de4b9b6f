"""A column of states."""

from __future__ import annotations

import math
import re
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._jobs.identification.keys.columns import Answer, Chances, Column
from bayes_gbs._jobs.identification.keys.key import Character, Entry, Qualified
from bayes_gbs._support import notation, ordering
from bayes_gbs._support.names import did_you_mean, places_of
from bayes_gbs._support.notation import INAPPLICABLE, NO, YES, key
from bayes_gbs._support.text import listing, quoted
from bayes_gbs.models._constants.identification import FURTHER_STATE, NEAR_MISS, RARE

_OR, _AND = re.compile(r"(,? or |[,|;/])", re.IGNORECASE), re.compile(r"(&|,? and |[,+])", re.IGNORECASE)
_SAYS_BOTH = re.compile(r"[&+]| and ", re.IGNORECASE)
#: A state's name is looked for across this many separators.
_LONGEST_STATE = 24


class StateColumn(Column):
    """An entry answers evenly among its usual states, and when wrong among the others.

    ``entries`` holds the state numbers of each distinct entry; an unknown entry has none, and answers uniformly.
    """

    def __init__(self, character: Character) -> None:
        assert character.states is not None
        self.states = states = character.states
        self.kind = "yes/no" if states[:2] == (YES, NO) and set(states[2:]) <= {INAPPLICABLE} else "states"
        self.inapplicable = states.index(INAPPLICABLE) if INAPPLICABLE in states else None
        self._order, self._spellings = character.order, character.spellings
        self._numbers = {key(state): number for number, state in enumerate(states)}

        place: dict[Entry, int] = {}
        says_nothing = len(states) if len(states) > 1 else -1
        vague = [isinstance(entry, tuple) and len(entry) == says_nothing for entry in character.entries]
        merged = [
            place.setdefault(() if is_vague else entry, len(place))
            for is_vague, entry in zip(vague, character.entries, strict=True)
        ]
        self.codes = np.array(merged, np.min_scalar_type(len(place)))[character.codes]
        self._vague_rows = np.flatnonzero(np.array(vague)[character.codes])
        self.qualified = {entry: form for form, entry in place.items() if isinstance(form, Qualified)}
        weights = [self._weights(entry) for entry in place]
        self.entries = [tuple(by_state) for by_state in weights]
        self.sizes = np.array([len(entry) for entry in self.entries])
        self.known = self.sizes > 0
        self._entry_of = np.repeat(np.arange(len(self.entries)), self.sizes)
        self._state_of = np.array([state for entry in self.entries for state in entry], int)
        self._weight_of = np.array([weight for by_state in weights for weight in by_state.values()], float)

    def _weights(self, entry: Entry) -> dict[int, float]:
        if isinstance(entry, tuple):
            return dict.fromkeys(entry, 1.0)
        weights = dict.fromkeys(entry.rare, RARE) | dict.fromkeys(entry.usual, 1.0)
        if entry.void:
            weights[self.inapplicable] = sum(weights.values()) * entry.void / (1 - entry.void)
        return dict(sorted(weights.items()))

    def _plain(self, answer: Any) -> Answer:
        is_list, text = isinstance(answer, list | tuple | set | frozenset), str(answer).strip()
        for parts in [list(answer)] if is_list else [[answer], self._alternatives(text)]:
            numbers = {self._number(part) for part in parts}
            if numbers and None not in numbers:
                return Answer(sorted(number for number in numbers if number is not None))
        if not is_list:
            if key(text) in self._spellings and (found := self._divided(self._spellings[key(text)], _OR)):
                return Answer(found)
            if found := self._divided(re.sub("^either ", "", text, flags=re.IGNORECASE), _OR):
                return Answer(found)
            found = self._divided(re.sub("^both ", "", text, flags=re.IGNORECASE), _AND)
            if key(text) == "both" and len(self._applicable) == 2:
                return Answer(self._applicable, both=True)
            if found and _SAYS_BOTH.search(text) and self.inapplicable not in found:
                return Answer(found, both=len(found) > 1)
        allowed = listing(self.options(), 12) + did_you_mean(text, self.states)
        raise ValueError(f"{quoted(answer)} is not one of its answers: {allowed}")

    def _alternatives(self, text: str) -> list[str]:
        """The alternatives of an answer, with each state of a range such as "small-large" if they have an order."""
        scale, found = [self.states[state] for state in self._applicable], []
        for part in notation.alternatives(text):
            may_span = self._order in ("ordered", "circular") and self._number(part) is None
            spanned = notation.between(part, scale, circular=self._order == "circular") if may_span else None
            found += spanned or [part]
        return found

    def _divided(self, text: str, separator: re.Pattern[str]) -> list[int] | None:
        """The states in a list, although their own names may hold its separators."""
        parts = separator.split(text)
        before: dict[int, set[int]] = {0: set()}
        for start in range(0, len(parts), 2):
            ends = range(start + 1, min(len(parts), start + 2 * _LONGEST_STATE) + 1, 2)
            for end in ends if start in before else ():
                if (number := self._number("".join(parts[start:end]).strip())) is not None:
                    before.setdefault(end + 1, before[start] | {number})
        return sorted(before.get(len(parts) + 1, ())) or None

    def _number(self, answer: object) -> int | None:
        whole = isinstance(answer, float) and answer.is_integer()
        word = key(str(int(answer) if isinstance(answer, float) and whole else answer))
        if word not in self._numbers:
            word = key(self._spellings.get(word, word))
        if notation.is_inapplicable(word):
            return self.inapplicable
        if word in self._numbers:
            return self._numbers[word]
        if (truth := notation.truth(word)) is not None and (self.kind == "yes/no" or not whole):
            return self._by_truth.get(truth)
        return self._loosely.get(notation.loosely(word))

    @cached_property
    def _by_truth(self) -> dict[bool | None, int]:
        """The state that means yes, such as "present" or "oui", and that which means no."""
        words = [word if len(word) > 1 and word.isalpha() else "" for word in self._numbers]
        return _only([notation.truth(word) for word in words]) | {
            truth: self._numbers[word] for truth, word in ((True, YES), (False, NO)) if word in self._numbers
        }

    @cached_property
    def _loosely(self) -> dict[str, int]:
        return _only([notation.loosely(word) for word in self._numbers])

    @cached_property
    def _applicable(self) -> list[int]:
        return [state for state in range(len(self.states)) if state != self.inapplicable]

    def _others(self, pieces: list[int]) -> list[int]:
        """The other states. Whoever says "not red" has seen some colour, so "n/a" counts only if no other is left."""
        rest = sorted(set(range(len(self.states))).difference(pieces))
        return [state for state in rest if state != self.inapplicable] or rest

    def spell(self, pieces: list[int]) -> str:
        return "|".join(self.states[state] for state in pieces)

    def phrase(self, pieces: list[int]) -> str:
        named = {self.states[state] for state in pieces}
        return " or ".join(state for state in self.options() if state in named)

    def outcomes(self, most: int) -> list[list[int]]:
        return [list(range(start, len(self.states), most)) for start in range(min(most, len(self.states)))]

    def masses(self, answers: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        answer_of = np.full(len(self.states), len(answers))
        for place, states in enumerate(answers):
            answer_of[states] = place
        width = len(answers) + 1
        slots = self._entry_of * width + answer_of[self._state_of]
        hits, weights = (
            np.bincount(slots, weight, len(self.entries) * width).reshape(-1, width)
            for weight in (None, self._weight_of)
        )
        named = np.array([len(states) for states in answers])
        inside = self.sizes[:, None]
        outside = len(self.states) - inside
        total = np.where(inside > 0, weights.sum(axis=1, keepdims=True), 1)
        fit = np.where(inside > 0, weights[:, :-1] / total, self.strange(answers))
        miss = np.where(outside > 0, (named - hits[:, :-1]) / np.maximum(outside, 1), fit)
        if self._order in ("ordered", "circular"):
            near = self._near @ (answer_of[:, None] == np.arange(len(answers)))
            miss += NEAR_MISS * self._near.any(axis=1, keepdims=True) * (near - miss)
        return fit, miss

    @cached_property
    def _near(self) -> np.ndarray:
        """Entries by states: where a near miss lands, for the entries that can have one."""
        n, place = len(self._applicable), np.full(len(self.states), np.nan)
        place[self._applicable] = np.arange(n)
        steps = np.abs(place[self._state_of, None] - place)
        steps = np.minimum(steps, n - steps) if self._order == "circular" else steps
        nearest = np.full((len(self.entries), len(self.states)), np.inf)
        np.fmin.at(nearest, self._entry_of, steps)
        weights = FURTHER_STATE**nearest * (nearest > 0)
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)

    def strange(self, answers: list[list[int]]) -> np.ndarray:
        return np.array([len(states) for states in answers]) / len(self.states)

    def chances(self, answer: Answer) -> Chances:
        """For "both" each state is a look of its own, unless the entry has just these together."""
        if not answer.both:
            return super().chances(answer)
        fit, miss = self.masses([[state] for state in answer.pieces])
        orders = np.arange(1, len(answer.pieces) + 1)
        looks, wrong = (fit * orders).prod(axis=1), np.where(fit > 0, fit, miss).prod(axis=1)
        for entry, qualified in self.qualified.items():
            if qualified.together and list(qualified.usual) == answer.pieces:
                looks[entry] = 1 - qualified.void
        strange = math.prod(orders / len(self.states))
        return Chances(looks[:, None], np.where(looks > 0, looks, wrong)[:, None], np.array([strange]))

    def n_outcomes(self) -> int:
        return len(self.states)

    def pieces(self, entry: int) -> list[int]:
        return list(self.entries[entry])

    def covers(self, whole: list[int], part: list[int]) -> bool:
        return set(part) <= set(whole)

    def touched(self, outcomes: list[list[int]], pieces: list[int]) -> np.ndarray:
        return np.array([not set(states).isdisjoint(pieces) for states in outcomes])

    def options(self) -> list[str]:
        return list(self._options)

    @cached_property
    def _options(self) -> list[str]:
        order = ordering.natural(self.states) if self._order == "met" else None
        places = order or sorted(range(len(self.states)), key=lambda state: state == self.inapplicable)
        return [self.states[place] for place in places]

    def negative(self) -> np.ndarray:
        shares: dict[tuple[int, ...], float] = {(0,): 0.0, (1,): 1.0} if self.kind == "yes/no" else {}
        return np.array([shares.get(entry, 0.5) for entry in self.entries])

    def stated(self) -> np.ndarray:
        stated = super().stated()
        stated[self._vague_rows] = True
        return stated

    def content(self) -> bytes:
        scale = [self._order] if self._order in ("ordered", "circular") else []
        more = [self.qualified] if self.qualified else []
        described = (self.kind, len(self.states), self.entries, *scale, *more)
        return repr(described).encode() + self.codes.tobytes()


def _only(keys: list[Any]) -> dict[Any, int]:
    """The place of each key that occurs only once."""
    return {name: places[0] for name, places in places_of(keys).items() if len(places) == 1}
