"""A column of a table, in which each entry is a distribution over answers.

An entry answers from ``fit`` when the answer is right, and from ``miss`` when noise makes it wrong. Both are
computed once for each distinct entry, and ``codes`` gives each row's entry.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_gbs._support import notation
from bayes_gbs._support.notation import INAPPLICABLE, NO, YES, key
from bayes_gbs._support.text import listing, quoted


class Column(ABC):
    """An answer is handled as a list of pieces: states, or intervals of a measurement."""

    kind: str
    codes: np.ndarray
    #: For each distinct entry, whether it says anything.
    known: np.ndarray

    @abstractmethod
    def read(self, answer: Any) -> list[Any]:
        """The pieces that an answer names, or a ValueError that says what is allowed."""

    @abstractmethod
    def spell(self, pieces: list[Any]) -> Any:
        """The one spelling of an answer."""

    @abstractmethod
    def outcomes(self, most: int) -> list[list[Any]]:
        """About ``most`` answers at most, which exclude one another and leave nothing out."""

    @abstractmethod
    def masses(self, answers: list[list[Any]]) -> tuple[np.ndarray, np.ndarray]:
        """``fit`` and ``miss``, distinct entries by answers."""

    @abstractmethod
    def strange(self, answers: list[list[Any]]) -> np.ndarray:
        """The chance of each answer from something that is like no row."""

    @abstractmethod
    def n_outcomes(self) -> int:
        """How many `outcomes` it takes to tell all the entries apart."""

    @abstractmethod
    def pieces(self, entry: int) -> list[Any]:
        """What a distinct entry allows; nothing if it is unknown."""

    @abstractmethod
    def covers(self, whole: list[Any], part: list[Any]) -> bool:
        """Whether the answer ``part`` implies the answer ``whole``."""

    @abstractmethod
    def touched(self, outcomes: list[list[Any]], pieces: list[Any]) -> np.ndarray:
        """Which of `outcomes` an answer may be."""

    @abstractmethod
    def options(self) -> list[str]:
        """The answers to offer a person."""

    @abstractmethod
    def content(self) -> bytes:
        """Equal for columns that tell the same about every row, whatever their states are called."""

    def negative(self) -> np.ndarray:
        """For each entry, the share of its noise that is the false-positive rate; the rest is the other."""
        return np.full(len(self.known), 0.5)

    @property
    def idle(self) -> bool:
        """Whether every row answers alike."""
        return len(self.known) == 1 or self.n_outcomes() == 1

    def text(self, row: int) -> str:
        """A row's entry as it was understood."""
        entry = self.codes[row]
        return str(self.spell(self.pieces(entry))) if self.known[entry] else "?"


class StateColumn(Column):
    """An entry answers uniformly among its states, and when wrong uniformly among the others.

    ``entries`` holds the state numbers of each distinct entry; an unknown entry has none, and answers uniformly.
    """

    def __init__(self, states: Sequence[str], entries: Sequence[tuple[int, ...]], codes: np.ndarray) -> None:
        self.states = tuple(states)
        self.kind = (
            "yes/no" if self.states[:2] == (YES, NO) and set(states[2:]) <= {INAPPLICABLE} else "states"
        )
        place: dict[tuple[int, ...], int] = {}
        says_nothing = len(states) if len(states) > 1 else -1
        merged = [
            place.setdefault(() if len(entry) == says_nothing else entry, len(place)) for entry in entries
        ]
        self.entries = list(place)
        self.codes = np.array(merged, np.min_scalar_type(len(place)))[codes]
        self.sizes = np.array([len(entry) for entry in self.entries])
        self.known = self.sizes > 0
        self._entry_of = np.repeat(np.arange(len(self.entries)), self.sizes)
        self._state_of = np.array([state for entry in self.entries for state in entry], int)
        self._numbers = {key(state): number for number, state in enumerate(states)}

    def read(self, answer: Any) -> list[int]:
        if isinstance(answer, list | tuple | set | frozenset):
            readings = [list(answer)]
        else:
            text = str(answer).strip()
            readings = [[answer], notation.alternatives(text), text.replace(" or ", ",").split(",")]
        for parts in readings:
            numbers = {self._number(part) for part in parts}
            if numbers and None not in numbers:
                return sorted(number for number in numbers if number is not None)
        raise ValueError(f"{quoted(answer)} is not one of its answers: {listing(self.states, 12)}")

    def _number(self, answer: Any) -> int | None:
        whole = isinstance(answer, float) and answer.is_integer()
        text = str(int(answer) if whole else answer)
        if notation.is_inapplicable(text):
            text = INAPPLICABLE
        elif key(text) not in self._numbers and (truth := notation.yes_or_no(text)) is not None:
            text = (YES if truth else NO) if self.kind == "yes/no" or not whole else text
        return self._numbers.get(key(text))

    def spell(self, pieces: list[int]) -> str:
        return "|".join(self.states[state] for state in pieces)

    def outcomes(self, most: int) -> list[list[int]]:
        return [list(range(start, len(self.states), most)) for start in range(min(most, len(self.states)))]

    def masses(self, answers: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        answer_of = np.full(len(self.states), len(answers))
        for place, states in enumerate(answers):
            answer_of[states] = place
        width = len(answers) + 1
        hits = np.bincount(
            self._entry_of * width + answer_of[self._state_of], minlength=len(self.entries) * width
        )
        hits = hits.reshape(-1, width)[:, :-1]
        named = np.array([len(states) for states in answers])
        inside = self.sizes[:, None]
        outside = len(self.states) - inside
        fit = np.where(inside > 0, hits / np.maximum(inside, 1), self.strange(answers))
        return fit, np.where(outside > 0, (named - hits) / np.maximum(outside, 1), fit)

    def strange(self, answers: list[list[int]]) -> np.ndarray:
        return np.array([len(states) for states in answers]) / len(self.states)

    def n_outcomes(self) -> int:
        return len(self.states)

    def pieces(self, entry: int) -> list[int]:
        return list(self.entries[entry])

    def covers(self, whole: list[int], part: list[int]) -> bool:
        return set(part) <= set(whole)

    def touched(self, outcomes: list[list[int]], pieces: list[int]) -> np.ndarray:
        return np.array([not set(states).isdisjoint(pieces) for states in outcomes])

    def options(self) -> list[str]:
        return list(self.states)

    def negative(self) -> np.ndarray:
        shares: dict[tuple[int, ...], float] = {(0,): 0.0, (1,): 1.0} if self.kind == "yes/no" else {}
        return np.array([shares.get(entry, 0.5) for entry in self.entries])

    def content(self) -> bytes:
        return repr((self.kind, len(self.states), self.entries)).encode() + self.codes.tobytes()
