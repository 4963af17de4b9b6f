"""Decide what each column of a sheet holds: yes and no, states, or measurements."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bayes_gbs._jobs.identification.keys.key import Character, Entry, Order, entry_of
from bayes_gbs._jobs.identification.readers import lists, measures
from bayes_gbs._jobs.identification.readers.questions import Description
from bayes_gbs._sheets.decimals import check_decimal, mark_of, note_on_points
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support import notation, units
from bayes_gbs._support.dates import MONTHS, is_date
from bayes_gbs._support.notation import INAPPLICABLE, MISSING, NO, NO_SPAN, YES, Span, key
from bayes_gbs._support.ordering import natural
from bayes_gbs._support.quantities import RAISED, Quantity, common_unit
from bayes_gbs._support.text import listing, quoted

_BLANKS = {"no": NO, "unknown": "?", "inapplicable": INAPPLICABLE}
_SPELLED_OUT = {"yes", "y", "true", "t", "no", "n", "false", "f"}
_TICKS, _CROSSES = frozenset("✓✔✅☑√🗸○◯⭕"), frozenset("x×✕✖☒❎")


class Interpreter:
    """Reads the query columns of one sheet, and keeps notes of what it had to decide."""

    def __init__(self, sheet: Sheet, columns: Sequence[int], blank: str | None, decimal: str | None) -> None:
        check_decimal(decimal)
        self.sheet, self.decimal = sheet, decimal
        self.notes: list[str] = []
        self._spans: dict[str, dict[str, tuple[Span, ...]]] = {".": {}, ",": {}}
        present = np.zeros(len(sheet.strings), bool)
        for column in columns:
            present[sheet.codes[:, column]] = True
        codes = np.flatnonzero(present[1:])[:20] + 1
        self._has_ticks = has_ticks(sheet.strings)
        self._unlisted: list[str] = []
        texts = sheet.decoded(codes)
        spelled = crosses(texts) if self._has_ticks else {}
        marks = {_meaning(spelled.get(key(text), text)) for text in texts}
        ticked = present[0] and len(marks) == 1 and not marks & {NO, "?", INAPPLICABLE}
        self.blank = _blank(blank) if blank is not None else "no" if ticked else "unknown"
        self._mark = marks.pop() if ticked and self.blank == "no" else None
        if present[0]:
            inferred = f"since the table has {'only' if ticked else 'more than'} one mark"
            why = inferred if blank is None else "as asked"
            self.notes.append(
                f'Blank cells are read as "{self.blank}", {why}; the option blank changes that.'
            )

    def all_notes(self) -> list[str]:
        if not self._unlisted:
            return self.notes
        unlisted = (
            f"Read as single states, since their parts are not states of their columns: {listing(self._unlisted, 3)}. "
            "Write a|b for alternatives."
        )
        return [*self.notes, unlisted]

    def character(self, index: int, about: Description, void: np.ndarray | None = None) -> Character:
        """Read one column. In the rows where ``void`` is true, an unknown cell is inapplicable."""
        texts, first, codes = self.sheet.distinct(index)
        if void is not None:
            unknown = np.array([not text or notation.is_unknown(text) for text in texts])[codes]
            if (unknown & void).any():
                codes, texts = np.where(unknown & void, len(texts), codes), [*texts, INAPPLICABLE]
        if not about.question.is_text:
            texts, replaced = lists.in_one_spelling(texts, about.states)
            self.notes += [f"{quoted(word)} is read as {quoted(state)}." for word, state in replaced.items()]
        spellings = crosses(texts) if self._has_ticks else {}
        texts = [spellings.get(key(text), text) for text in texts] if spellings else texts
        if self._mark is not None:
            texts = [YES if text and _meaning(text) == self._mark else text for text in texts]
        codes = codes.astype(np.min_scalar_type(len(texts)))
        name = self.sheet.header[index]
        template = Character(name, None, (), codes, question=about.question, spellings=spellings)
        return (
            self._yes_no(template, texts, about.states)
            or (None if about.order else self._numeric(template, index, texts, first, about))
            or self._states(template, texts, about)
        )

    def _parts(self, text: str) -> list[str]:
        """The states that a cell names; none if it is unknown."""
        parts = notation.alternatives(text or _BLANKS[self.blank])
        if any(notation.is_unknown(part) for part in parts):
            return []
        return [INAPPLICABLE if notation.is_inapplicable(part) else part for part in parts]

    def _yes_no(self, template: Character, texts: list[str], states: Sequence[str]) -> Character | None:
        """The character with these distinct ``texts`` as yes and no, or None if they are something else."""
        if len(texts) > 100 or any(key(text).replace(" ", "") in ("[0,1]", "[-1,1]") for text in texts):
            return None
        cells = [[] if key(text) in MISSING | {"u"} else self._parts(text) for text in texts]
        words = {key(part) for parts in (*cells, states) for part in parts} - {INAPPLICABLE}
        only_letters = not words and any(key(text) in MISSING | {"u"} for text in texts)
        if only_letters or not notation.is_yes_no_column(words):
            return None
        if {"x", "yes"} == words:
            self.notes.append(
                f"Both X and yes are read as yes in {quoted(template.name)}; write no if X means that."
            )
        number = {True: 0, False: 1, None: 2}
        numbered = [tuple(sorted({number[notation.yes_or_no(part)] for part in parts})) for parts in cells]
        inapplicable = any(2 in cell for cell in numbered)
        states = (YES, NO, INAPPLICABLE) if inapplicable else (YES, NO)
        return replace(template, states=states, entries=numbered)

    def _numeric(
        self, template: Character, index: int, texts: list[str], first: np.ndarray, about: Description
    ) -> Character | None:
        """The character as measurements, or None if it holds states. ``first`` is the first row of each text."""
        mark = self.decimal or mark_of(self.sheet, texts)
        parsed, words, dates = self._spans[mark or "."], [], []
        cells: list[Entry] = []
        quantities: dict[int, Quantity] = {}
        for place, text in enumerate(texts):
            if (cell := parsed.get(text)) is None:
                is_raised = not text.isascii() and RAISED.search(text)
                # As a tuple, which the garbage collector soon stops visiting: there may be millions.
                cell = parsed[text] = (
                    () if is_raised else tuple(notation.spans(text or _BLANKS[self.blank], mark or ".") or ())
                )
            cells.append(cell)
            if cell or not text or not self._parts(text) or key(text) in MISSING:
                continue
            if found := measures.written(text, mark or "."):
                quantities[place] = found
            elif is_date(text):
                dates.append(place)
            else:
                words.append(place)
                if len(words) > 2:
                    return None
        n_measured = sum(_has_known_unit(found) or not any(found.units) for found in quantities.values())
        if dates and not words:
            self._blame_dates(index, texts, first[dates[0]], texts[dates[0]], cells, bool(quantities))
        if words and len(texts) >= 2 * len(words) + 1 and sum(map(bool, cells)) + n_measured > len(words):
            self._read_as_states(first[words[0]], index, f"{quoted(texts[words[0]])} is no number")
        any_bare = any(not math.isnan(low) for cell in cells if isinstance(cell, tuple) for low, _ in cell)
        if words or dates or not (any_bare or quantities):
            return None
        if quantities and (about.states or measures.are_states(texts, quantities)):
            return None
        question = template.question
        if quantities:
            named = question.unit or units.in_heading(template.name)
            try:
                unit = common_unit(quantities.values(), named, any_bare=any_bare)
                entries = {place: entry_of(*found.spans(unit)) for place, found in quantities.items()}
            except ValueError as error:
                if any_bare or any(map(_has_known_unit, quantities.values())):
                    self._read_as_states(first[next(iter(quantities))], index, str(error))
                return None
            cells = [entries.get(place, cell) for place, cell in enumerate(cells)]
            question = question if named else replace(question, unit=unit)
        if mark is None:
            self.notes.append(note_on_points(self.sheet, index))
        counts = {"in": True, "count": True, "rn": False, "measurement": False}.get(about.type)
        return replace(template, entries=cells, decimal=mark or ".", question=question, counts=counts)

    def _blame_dates(
        self, index: int, texts: list[str], row: int, date: str, cells: list[Entry], has_quantities: bool
    ) -> None:
        """Refuse a date among numbers. A column of nothing else may really hold dates, and gets a note."""
        where = self.sheet.where(row, index)
        is_year = [bool(re.fullmatch(r"(?:1[5-9]|20)\d\d", text)) for text in texts]
        numbers = [cell for cell, year in zip(cells, is_year, strict=True) if not year and cell != (NO_SPAN,)]
        if has_quantities or any(numbers):
            raise ValueError(f"{where}: {quoted(date)} is a date among numbers; {measures.WAS_A_RANGE}")
        if date.count(".") < 2:  # Or they may be versions.
            self.notes.append(
                f"{where}: the column holds dates, which are read as states; {measures.WAS_A_RANGE}."
            )

    def _read_as_states(self, row: int, index: int, why: str) -> None:
        self.notes.append(f"{self.sheet.where(row, index)}: {why}, so the column is read as states.")

    def _states(self, template: Character, texts: list[str], about: Description) -> Character:
        parts, declared = [self._parts(text) for text in texts], about.states
        order: Order = (about.order or "listed") if declared else "met"
        listed, spellings = [lists.Enumeration(cell) for cell in parts], dict(template.spellings)
        if not about.question.is_text:
            if not declared and (months := lists.months(parts)):
                declared, order = tuple(months), "circular"
                spellings |= {key(name[:3]): name for name in months} | dict(zip(MONTHS, months, strict=True))
            sexless = lists.without_sexes(parts, declared)
            listed, unlisted = lists.divided(sexless, declared, order)
            self._unlisted += [text for text in unlisted if not is_date(text)]
            if sexless != parts:
                self.notes.append(
                    f"A state of {quoted(template.name)} that is marked for one sex counts for the whole row."
                )
            if not declared and about.order in ("ordered", "circular"):
                declared, order = self._natural_order(template.name, listed, about.order)

        labels: dict[str, tuple[int, str]] = {}
        spelled_out = any(key(text) in ("yes", "no", "true", "false") for text in texts)

        def number(label: str) -> int:
            if spelled_out and key(label) in _SPELLED_OUT:
                label = _meaning(label)
            label = spellings.get(key(label), label)
            return labels.setdefault(key(label), (len(labels), label))[0]

        words = {key(state) for cell in listed for state in (*cell.usual, *cell.rare)} - {INAPPLICABLE}
        if not declared and spelled_out and words <= _SPELLED_OUT and len({*map(_meaning, words)}) == 2:
            declared = YES, NO  # In this order they are a yes/no question, whichever row comes first.
        n_declared = len({number(state) for state in declared})
        entries = [
            entry_of([*map(number, cell.usual)], [*map(number, cell.rare)], together=cell.together)
            for cell in listed
        ]
        states = tuple(label for _, label in labels.values())
        if doubtful := [labels[word][1] for word in sorted(MISSING) if word in labels]:
            self.notes.append(
                f"{quoted(doubtful[0])} is a state of {quoted(template.name)}; write ? if it means unknown."
            )
        others = [state for state in states[n_declared:] if state != INAPPLICABLE]
        if others and order in ("ordered", "circular"):
            self.notes.append(
                f"The order of {quoted(template.name)} lacks {listing(others)}, and is not used; add it."
            )
            order = "listed"
        for written, read in zip(parts, listed, strict=True):  # What a cell says may be given as an answer.
            if len(written) == 1 and key(written[0]) not in labels and not read.together:
                named = {*map(number, [*read.usual, *read.rare])}
                spellings.setdefault(key(written[0]), "|".join(states[state] for state in sorted(named)))
        spellings |= {
            key(part): bare
            for cell in parts
            for part in cell
            if key(part) not in labels and key(bare := lists.SEX.sub("", part)) in labels
        }
        states = states or (YES, NO)
        return replace(template, states=states, entries=entries, order=order, spellings=spellings)

    def _natural_order(
        self, name: str, listed: list[lists.Enumeration], order: Order
    ) -> tuple[tuple[str, ...], Order]:
        states = list({key(state): state for cell in listed for state in (*cell.usual, *cell.rare)}.values())
        # Where the order of the rows breaks a tie, reading them backwards gives another scale.
        backwards = [len(states) - 1 - place for place in natural(states[::-1]) or ()]
        if (places := natural(states)) and places == backwards:
            return tuple(states[place] for place in places), order
        self.notes.append(
            f"The order of {quoted(name)} is not known; list its states in the file of questions."
        )
        return (), "met"


def _has_known_unit(found: Quantity) -> bool:
    return any(map(units.is_known, found.units))


def has_ticks(texts: Iterable[str]) -> bool:
    return not {mark + emoji for mark in (*_TICKS, "☐") for emoji in ("", "\ufe0f")}.isdisjoint(texts)


def crosses(texts: Sequence[str]) -> dict[str, str]:
    """How a column of a sheet with ticks spells yes and no. Beside a tick X is no; beside a "no" it is still yes."""
    if len(texts) > 100:
        return {}
    words = {key(text) for text in texts if text and _meaning(text) not in ("?", INAPPLICABLE)}
    if words == {"☒", "☐"}:
        return {"☒": YES}
    others = words - _TICKS - _CROSSES
    if (not words & _TICKS and others) or any(notation.yes_or_no(word) is None for word in others):
        return {}
    return dict.fromkeys(_CROSSES, NO) | dict.fromkeys(_TICKS, YES)


def _meaning(text: str) -> str:
    if notation.is_unknown(text) or notation.is_inapplicable(text):
        return "?" if notation.is_unknown(text) else INAPPLICABLE
    return {True: YES, False: NO, None: key(text)}[notation.yes_or_no(text)]


def _blank(blank: object) -> str:
    for name, meaning in _BLANKS.items():
        if _meaning(str(blank)) == meaning:
            return name
    raise ValueError(f"blank must be 'no', 'unknown' or 'inapplicable', not {quoted(blank)}")
