"""Decide what each column of a sheet holds: yes and no, states, or measurements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._formats.questions import Description
from bayes_gbs._formats.sheet import Sheet
from bayes_gbs._keys.key import Character
from bayes_gbs._support import notation
from bayes_gbs._support.notation import INAPPLICABLE, MISSING, NO, YES, Span, key
from bayes_gbs._support.text import quoted

_BLANKS = {"no": NO, "unknown": "?", "inapplicable": INAPPLICABLE}
#: The states, entries and decimal mark of a `Character`.
_Reading = tuple[tuple[str, ...] | None, Sequence[tuple[Any, ...]], str]


class Interpreter:
    """Reads the query columns of one sheet, and keeps notes of what it had to decide."""

    def __init__(self, sheet: Sheet, columns: Sequence[int], blank: Any, decimal: str | None) -> None:
        check_decimal(decimal)
        self.sheet, self.decimal = sheet, decimal
        self.notes: list[str] = []
        self._spans: dict[str, dict[str, tuple[Span, ...]]] = {".": {}, ",": {}}
        present = np.zeros(len(sheet.strings), bool)
        for column in columns:
            present[sheet.codes[:, column]] = True
        codes = np.flatnonzero(present[1:])[:20] + 1
        marks = {_meaning(sheet.strings[code]) for code in codes}
        ticked = present[0] and len(marks) == 1 and not marks & {NO, "?", INAPPLICABLE}
        self.blank = _blank(blank) if blank is not None else "no" if ticked else "unknown"
        self._mark = marks.pop() if ticked and self.blank == "no" else None
        if present[0]:
            why = (
                "as asked"
                if blank is not None
                else f"since the table has {'only' if ticked else 'more than'} one mark"
            )
            self.notes.append(
                f'Blank cells are read as "{self.blank}", {why}; the option blank changes that.'
            )

    def character(self, index: int, about: Description, void: Any = None) -> Character:
        """Read one column. In the rows where ``void`` is true, an unknown cell is inapplicable."""
        texts, first, codes = self.sheet.distinct(index)
        if void is not None:
            unknown = np.array([not text or notation.is_unknown(text) for text in texts])[codes]
            if (unknown & void).any():
                codes, texts = np.where(unknown & void, len(texts), codes), [*texts, INAPPLICABLE]
        if self._mark is not None:
            texts = [YES if text and _meaning(text) == self._mark else text for text in texts]
        found = self._yes_no(texts, about.states) or (
            None if about.as_states else self._numeric(index, texts, first)
        )
        states, entries, decimal = found or self._states(index, texts, about.states)
        codes = codes.astype(np.min_scalar_type(len(texts)))
        return Character(self.sheet.header[index], states, entries, codes, decimal, about.question)

    @cached_property
    def _uses_decimal_commas(self) -> bool:
        return any("," in text and notation.number(text, ",") is not None for text in self.sheet.strings)

    def _parts(self, text: str) -> list[str]:
        """The states that a cell names; none if it is unknown."""
        parts = notation.alternatives(text or _BLANKS[self.blank])
        if any(notation.is_unknown(part) for part in parts):
            return []
        return [INAPPLICABLE if notation.is_inapplicable(part) else part for part in parts]

    def _yes_no(self, texts: list[str], states: Sequence[str]) -> _Reading | None:
        if len(texts) > 100 or any(key(text).replace(" ", "") in ("[0,1]", "[-1,1]") for text in texts):
            return None
        cells = [[] if key(text) in MISSING | {"u"} else self._parts(text) for text in texts]
        words = {key(part) for parts in (*cells, states) for part in parts} - {INAPPLICABLE}
        only_letters = not words and any(key(text) in MISSING | {"u"} for text in texts)
        if only_letters or not notation.is_yes_no_column(words):
            return None
        number = {True: 0, False: 1, None: 2}
        numbered = [tuple(sorted({number[notation.yes_or_no(part)] for part in parts})) for parts in cells]
        inapplicable = any(2 in cell for cell in numbered)
        return (YES, NO, *[INAPPLICABLE] * inapplicable), numbered, "."

    def _numeric(self, index: int, texts: list[str], first: np.ndarray) -> _Reading | None:
        mark = self.decimal or notation.decimal_mark(texts, self.sheet.decimal)
        doubtful = (
            mark == "." != self.decimal and self.sheet.decimal == "," and notation.points_may_group(texts)
        )
        parsed, cells, words = self._spans[mark or "."], [], []
        for place, text in enumerate(texts):
            if text not in parsed:
                # As a tuple, which the garbage collector soon stops visiting: there may be millions.
                parsed[text] = tuple(notation.spans(text or _BLANKS[self.blank], mark or ".") or ())
            cells.append(parsed[text])
            if not cells[-1] and text and self._parts(text) and key(text) not in MISSING:
                words.append(place)
                if len(words) > 2:
                    return None
        if words and len(texts) >= 2 * len(words) + 1 and sum(map(bool, cells)) > len(words):
            where = self.sheet.where(first[words[0]], index)
            self.notes.append(
                f"{where}: {quoted(texts[words[0]])} is no number, so the column is read as states."
            )
        if words or all(math.isnan(low) for cell in cells for low, _ in cell):
            return None
        if doubtful and self._uses_decimal_commas:
            raise ValueError(
                f"{self.sheet.path}, column {quoted(self.sheet.header[index])}: its points could mark decimals or "
                "thousands, as others have decimal commas; say which mark is the decimal one with the option decimal"
            )
        if doubtful:
            self.notes.append("Points in numbers are read as decimal marks; the option decimal changes that.")
        if mark is None:
            raise comma_in_doubt(self.sheet, index, texts, first)
        return None, cells, mark

    def _states(self, index: int, texts: list[str], states: Sequence[str]) -> _Reading:
        labels: dict[str, tuple[int, str]] = {}

        spelled_out = any(key(text) in ("yes", "no", "true", "false") for text in texts)

        def number(label: str) -> int:
            if spelled_out and key(label) in ("yes", "y", "true", "t", "no", "n", "false", "f"):
                label = _meaning(label)
            return labels.setdefault(key(label), (len(labels), label))[0]

        for state in states:
            number(state)
        cells = [tuple(sorted({number(part) for part in self._parts(text)})) for text in texts]
        if doubtful := [labels[word][1] for word in sorted(MISSING) if word in labels]:
            column = quoted(self.sheet.header[index])
            self.notes.append(f"{quoted(doubtful[0])} is a state of {column}; write ? if it means unknown.")
        return tuple(label for _, label in labels.values()) or (YES, NO), cells, "."


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {quoted(decimal)}")


def comma_in_doubt(sheet: Sheet, column: int, texts: list[str], first: np.ndarray) -> ValueError:
    """For a column whose distinct ``texts``, which come first in the rows ``first``, have no decimal mark."""
    example = next(place for place, text in enumerate(texts) if notation.decimal_mark([text], None) is None)
    return ValueError(
        f"{sheet.where(first[example], column)}: the comma in {quoted(texts[example])} could mark "
        "decimals or thousands; say which mark is the decimal one with the option decimal"
    )


def _meaning(text: str) -> str:
    if notation.is_unknown(text) or notation.is_inapplicable(text):
        return "?" if notation.is_unknown(text) else INAPPLICABLE
    return {True: YES, False: NO, None: key(text)}[notation.yes_or_no(text)]


def _blank(blank: Any) -> str:
    for name, meaning in _BLANKS.items():
        if _meaning(str(blank)) == meaning:
            return name
    raise ValueError(f"blank must be 'no', 'unknown' or 'inapplicable', not {quoted(blank)}")
