"""Characters that apply only where others have certain states.

Where a controlling character varies within a taxon, its dependants are "n/a" for that share of the taxon's specimens.
That share is paid for once: by the controlling answer, or else by the first of its dependants.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_gbs._jobs.identification.keys.columns import Answer, Column
from bayes_gbs._jobs.identification.keys.key import Character, Entry, Qualified, Question
from bayes_gbs._support.notation import INAPPLICABLE, NO_SPAN

#: For each character that controls a query, directly or through others, the pieces that make the query inapplicable.
Gates = dict[int, list[Any]]


def read_condition(column: Column, answer: str, place: str) -> list[Any]:
    """The pieces of the answer in an ``inapplicable_if`` condition."""
    try:
        return column.read(answer)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def gates_of(questions: Sequence[Question], column: Callable[[int], Column]) -> dict[int, Gates]:
    """Those of every query that has any. What depends on an inapplicable character is inapplicable too."""
    direct = {
        query: [(other, read_condition(column(other), *where)) for other, *where in question.conditions]
        for query, question in enumerate(questions)
        if question.conditions
    }
    found = {}
    for query in direct:
        gates: Gates = {}
        pending = [query]
        while pending:
            for other, pieces in direct.get(pending.pop(), ()):
                if other != query:
                    pending += [other] * (other not in gates)
                    pieces = [
                        *pieces,
                        *[column(other).inapplicable] * (column(other).inapplicable is not None),
                    ]
                    gates[other] = list(dict.fromkeys([*gates.get(other, ()), *pieces]))
        found[query] = gates
    return found


def with_voids(
    characters: Sequence[Character], column_of: Callable[[Character], Column]
) -> tuple[list[Character], dict[int, dict[int, np.ndarray]]]:
    """The characters with "n/a" wherever their controllers imply it, or may.

    With them, for each dependant that may or may not apply to some taxa: each controller's chance, by taxon, of
    leaving it applicable.
    """
    columns: dict[int, Column] = {}

    def column(query: int) -> Column:
        if query not in columns:
            columns[query] = column_of(_explicit(characters[query]))
        return columns[query]

    result, passing = list(characters), {}
    for query, gates in gates_of([own.question for own in characters], column).items():
        chances = {other: _passes(column(other), pieces) for other, pieces in gates.items()}
        void = (1 - np.prod([np.ones(len(characters[query].codes)), *chances.values()], axis=0)).round(12)
        result[query], varies = _voided(characters[query], void)
        if varies.any():
            passing[query] = {other: np.where(varies, own, 1) for other, own in chances.items()}
    return [_explicit(own) for own in result], passing


def _passes(column: Column, blocking: list[Any]) -> np.ndarray:
    """Whoever scored a dependant of an unknown controller saw it, so there it applies."""
    blocked = np.minimum(column.masses([blocking])[0][:, 0], 1).round(12)
    return 1 - blocked[column.codes] * column.stated()


def _explicit(character: Character) -> Character:
    def plain(entry: Entry) -> Entry:
        if isinstance(entry, tuple) or not entry.implicit:
            return entry
        return replace(entry, implicit=False) if entry.void else entry.usual

    is_plain = character.states is None or all(isinstance(entry, tuple) for entry in character.entries)
    return (
        character if is_plain else replace(character, entries=[plain(entry) for entry in character.entries])
    )


def _voided(character: Character, void: np.ndarray) -> tuple[Character, np.ndarray]:
    """An entry that the author wrote stands, even against its controller. With it, the taxa that now vary."""
    states = character.states
    states = states if states is None or INAPPLICABLE in states else (*states, INAPPLICABLE)
    nothing = NO_SPAN if states is None else states.index(INAPPLICABLE)
    entries, codes, varies = list(character.entries), character.codes.astype(int), np.zeros(len(void), bool)
    made: dict[Entry, int] = {}
    for row in np.flatnonzero(void).tolist():
        entry = entries[codes[row]]
        own = Qualified(entry) if isinstance(entry, tuple) else entry
        if void[row] == 1 and (own.implicit or not own.usual):
            entry = (nothing,)
        elif void[row] < 1 and own.usual and nothing not in (*own.usual, *own.rare):
            entry, varies[row] = replace(own, void=float(void[row])), True
        else:
            continue
        codes[row] = made.setdefault(entry, len(entries) + len(made))
    if not made:
        return character, varies
    return replace(character, states=states, entries=[*entries, *made], codes=codes), varies


class Settled:
    """What some answers say of whether each dependant applies."""

    def __init__(
        self, gates: dict[int, Gates], columns: Sequence[Column], told: Iterable[tuple[int, Answer]] = ()
    ):
        self._gates, self._columns = gates, columns
        #: For each controller: the answers that it was given, and the sets of pieces that it cannot have.
        self._has: dict[int, list[list[Any]]] = {}
        self._lacks: dict[int, list[list[Any]]] = {}
        #: The gates of the dependants that were answered "n/a".
        self._shut: list[Gates] = []
        for query, answer in told:
            self.add(query, answer)

    def add(self, query: int, answer: Answer) -> None:
        """Whoever says "probably bent" doubts the shape, and has seen the awn."""
        if not answer.doubted:
            self._has.setdefault(query, []).append(answer.pieces)
        if (applies := self.applies_by(query, answer)) is False:
            self._shut.append(self._gates.get(query, {}))
        for other, pieces in self._gates.get(query, {}).items() if applies else ():
            self._lacks.setdefault(other, []).append(pieces)

    def applies_by(self, query: int, answer: Answer) -> bool | None:
        """Whether the answer itself says that its query applies; None if it leaves that open."""
        column = self._columns[query]
        void = [
            column.inapplicable is not None and column.covers([column.inapplicable], [own])
            for own in answer.pieces
        ]
        return False if all(void) and not answer.doubted else None if any(void) else True

    def passed(self, query: int) -> list[int]:
        """The controllers that are known to leave the query applicable."""

        def lets_through(other: int, blocking: list[Any]) -> bool:
            covers = self._columns[other].covers
            seen = (not any(covers(blocking, [piece]) for piece in own) for own in self._has.get(other, ()))
            return any(seen) or any(covers(own, blocking) for own in self._lacks.get(other, ()))

        return [other for other, blocking in self._gates[query].items() if lets_through(other, blocking)]

    def is_void(self, query: int) -> bool:
        gates = self._gates[query]
        return any(
            self._columns[other].covers(blocking, own)
            for other, blocking in gates.items()
            for own in self._has.get(other, ())
        ) or any(shut and all(gates.get(other) == own for other, own in shut.items()) for shut in self._shut)
