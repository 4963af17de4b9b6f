"""A column of a table, in which each entry is a distribution over answers.

An entry answers from ``fit`` when the answer is right, and from ``miss`` when noise makes it wrong. Both are
computed once for each distinct entry, and ``codes`` gives each row's entry.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._jobs.identification.keys.key import Qualified

#: What `Column.expected` says of an empty entry.
NOT_RECORDED = "not recorded"

_DOUBTED = re.compile(
    r"(?:probably|maybe|perhaps|possibly|i think)\b[ ,]*(.*)|(.*[^?\s]) ?\?", re.I | re.DOTALL
)
_DENIED = re.compile(r"(?:not|neither|anything but) (.+)", re.IGNORECASE | re.DOTALL)


class Answer(NamedTuple):
    """The specimen shows one of ``pieces``, or with ``both`` all of them. A ``doubted`` answer may be a guess.

    If it was given as "not red", ``denied`` has those pieces, and ``pieces`` the others.
    """

    pieces: list[Any]
    both: bool = False
    doubted: bool = False
    denied: tuple[Any, ...] = ()


class Chances(NamedTuple):
    """A column's `Column.masses` and `Column.strange` for some answers."""

    fit: np.ndarray
    miss: np.ndarray
    strange: np.ndarray


class Column(ABC):
    """An answer is handled as a list of pieces: states, or intervals of a measurement."""

    kind: str
    codes: np.ndarray
    #: For each distinct entry, whether it says anything.
    known: np.ndarray
    #: The distinct entries that have rare pieces or the like.
    qualified: dict[int, Qualified]
    #: The piece that stands for "n/a", if the column has one.
    inapplicable: Any = None
    #: How often the relative of a row, as `_math.outsiders` has it, answers from the row's ``miss``.
    shift = 0.0

    def understand(self, answer: object) -> Answer:
        """What an answer says, or a ValueError that says what is allowed.

        "Probably" and "not" are words of their own only where the whole is no state.
        """
        try:
            return self._plain(answer)
        except ValueError:
            text = answer.strip() if isinstance(answer, str) else ""
            if doubted := _DOUBTED.fullmatch(text):
                text = doubted[1] or doubted[2] or ("yes" if text.lower() == "probably" else "")
                with suppress(ValueError):
                    return self._plain("no" if text.lower() == "not" else text)._replace(doubted=True)
            if denied := _DENIED.fullmatch(text):
                with suppress(ValueError):
                    excluded = self._plain(denied[1].replace(" nor ", " or "))
                    if not excluded.both and (rest := self._others(excluded.pieces)):
                        return Answer(rest, doubted=bool(doubted), denied=tuple(excluded.pieces))
            raise

    def read(self, answer: object) -> list[Any]:
        """The pieces that an answer names."""
        return self.understand(answer).pieces

    def respell(self, answer: Answer) -> Any:
        """The one spelling of an answer."""
        pieces = answer.pieces
        spelled = "&".join(self.spell([piece]) for piece in pieces) if answer.both else self.spell(pieces)
        if not answer.doubted:
            return spelled
        return f"probably {str(spelled).removesuffix('.0') if isinstance(spelled, float) else spelled}"

    @abstractmethod
    def _plain(self, answer: object) -> Answer:
        """An answer with neither "probably" nor "not"."""

    @abstractmethod
    def _others(self, pieces: list[Any]) -> list[Any]:
        """What is left of the answers without these."""

    @abstractmethod
    def spell(self, pieces: list[Any]) -> Any:
        """The one spelling of some alternatives."""

    @abstractmethod
    def phrase(self, pieces: list[Any]) -> str:
        """Some alternatives as a person would say them."""

    @abstractmethod
    def outcomes(self, most: int) -> list[list[Any]]:
        """About ``most`` answers at most, which exclude one another and leave nothing out."""

    @abstractmethod
    def masses(self, answers: list[list[Any]]) -> tuple[np.ndarray, np.ndarray]:
        """``fit`` and ``miss``, distinct entries by answers."""

    @abstractmethod
    def strange(self, answers: list[list[Any]]) -> np.ndarray:
        """The chance of each answer from something that is like no row."""

    def response(self, answers: list[list[Any]]) -> Chances:
        return Chances(*self.masses(answers), self.strange(answers))

    def of_relatives(self, response: Chances) -> Chances:
        """The response of the rows' relatives."""
        if not self.shift:
            return response
        return response._replace(fit=response.fit + self.shift * (response.miss - response.fit))

    def chances(self, answer: Answer) -> Chances:
        """The `response` to one answer, leaving aside any doubt."""
        return self.response([answer.pieces])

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
        """Bytes that are equal for columns that tell the same about every row, whatever their states are called."""

    def negative(self) -> np.ndarray:
        """For each entry, the share of its noise that is the false-positive rate; the rest is the other."""
        return np.full(len(self.known), 0.5)

    @cached_property
    def idle(self) -> bool:
        """Whether every row answers alike."""
        return bool((self.codes == self.codes[0]).all()) or self.n_outcomes() == 1

    def _anything(self) -> str:
        options = self.options()
        return " or ".join(options) if len(options) < 5 else "any"

    def stated(self) -> np.ndarray:
        """For each row, whether its entry was filled in, if only with every state."""
        return self.known[self.codes]

    def text(self, row: int) -> str:
        """A row's entry as it was understood."""
        entry = self.codes[row]
        return str(self.spell(self.pieces(entry))) if self.known[entry] else "?"

    def expected(self, row: int) -> str:
        """A row's entry as a person would say it."""
        entry = int(self.codes[row])
        if not self.known[entry]:
            return self._anything() if self.stated()[row] else NOT_RECORDED
        if (qualified := self.qualified.get(entry)) is None:
            return self.phrase(self.pieces(entry))
        usual = [[piece] for piece in qualified.usual] if qualified.together else [list(qualified.usual)]
        rare = f" (rarely {self.phrase(list(qualified.rare))})" if qualified.rare else ""
        return " and ".join(map(self.phrase, usual)) + rare + (" or n/a" if qualified.void > 0 else "")
