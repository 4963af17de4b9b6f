"""Characters that apply only where others have certain states.

Where a controlling character varies within a taxon, its dependants are "n/a" for that share of the taxon's specimens.
`forms` ties those answers together.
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


def with_voids(characters: Sequence[Character], column_of: Callable[[Character], Column]) -> list[Character]:
    """The characters with "n/a" wherever their controllers imply it, or may."""
    columns: dict[int, Column] = {}

    def column(query: int) -> Column:
        if query not in columns:
            columns[query] = column_of(_explicit(characters[query]))
        return columns[query]

    result = list(characters)
    for query, gates in gates_of([character.question for character in characters], column).items():
        chances = [_passes(column(other), pieces) for other, pieces in gates.items()]
        void = (1 - np.prod([np.ones(len(characters[query].codes)), *chances], axis=0)).round(12)
        result[query] = _voided(characters[query], void)
    return [_explicit(character) for character in result]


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


def _voided(character: Character, void: np.ndarray) -> Character:
    """With each taxon's share ``void`` of "n/a". An entry that the author wrote stands, even against its controller."""
    states = character.states
    states = states if states is None or INAPPLICABLE in states else (*states, INAPPLICABLE)
    nothing = NO_SPAN if states is None else states.index(INAPPLICABLE)
    entries, codes = list(character.entries), character.codes.astype(int)
    made: dict[Entry, int] = {}
    for row in np.flatnonzero(void).tolist():
        entry = entries[codes[row]]
        qualified = Qualified(entry) if isinstance(entry, tuple) else entry
        if void[row] == 1 and (qualified.implicit or not qualified.usual):
            entry = (nothing,)
        elif void[row] < 1 and qualified.usual and nothing not in (*qualified.usual, *qualified.rare):
            entry = replace(qualified, void=float(void[row]))
        else:
            continue
        codes[row] = made.setdefault(entry, len(entries) + len(made))
    return replace(character, states=states, entries=[*entries, *made], codes=codes) if made else character


def known_to_apply(
    gates: dict[int, Gates], columns: Sequence[Column], told: Iterable[tuple[int, Answer]]
) -> list[int]:
    """The dependants that some answers show to apply."""
    # For each controller: the answers that it was given, and the sets of pieces that it cannot have.
    has: dict[int, list[list[Any]]] = {}
    lacks: dict[int, list[list[Any]]] = {}
    for query, answer in told:
        column = columns[query]
        if not answer.doubted:
            has.setdefault(query, []).append(answer.pieces)
        # Whoever says "probably bent" doubts the shape, and has seen the awn.
        if column.inapplicable is None or not any(
            column.covers([column.inapplicable], [piece]) for piece in answer.pieces
        ):
            for other, blocking in gates.get(query, {}).items():
                lacks.setdefault(other, []).append(blocking)

    def lets_through(other: int, blocking: list[Any]) -> bool:
        covers = columns[other].covers
        seen = (not any(covers(blocking, [piece]) for piece in pieces) for pieces in has.get(other, ()))
        return any(seen) or any(covers(pieces, blocking) for pieces in lacks.get(other, ()))

    return [
        query
        for query, controllers in gates.items()
        if all(lets_through(*gate) for gate in controllers.items())
    ]
