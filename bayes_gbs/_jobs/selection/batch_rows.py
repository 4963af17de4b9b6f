"""Which example a row of a returned batch is for. Its check, id, number and text must not disagree."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from bayes_gbs._core.saved import Entry
from bayes_gbs._jobs.selection.content import counts_rows, is_similar
from bayes_gbs._jobs.selection.handouts import Handouts, checked_row, row_of
from bayes_gbs._jobs.selection.predictions import PredictionFile
from bayes_gbs._jobs.selection.rewriting import is_same_number, is_saved_as, may_be_garbled, plain
from bayes_gbs._jobs.selection.votes import loosely
from bayes_gbs._sheets.files import STURDY
from bayes_gbs._support import notation
from bayes_gbs._support.names import places_of
from bayes_gbs._support.text import listing, quoted

REWRITTEN = "if a spreadsheet has rewritten it as a number or a date, type it again with ' before it"
_SORT_TOGETHER = "sort all the columns together, and give the predictions that the batch came from"


class Naming(NamedTuple):
    """The cells of a batch's row that say which example it is. ``texts`` go by the columns of the predictions."""

    check: str
    number: str
    id: str
    texts: dict[int, str]


class ExampleFinder:
    """Finds the examples of batches in a file of predictions, which may have been edited since they went out."""

    def __init__(self, table: PredictionFile, handouts: Handouts) -> None:
        self._table, self._handouts = table, handouts
        self._rows_by_text: dict[int, dict[str, list[int]]] = {}

    @cached_property
    def _has_own_ids(self) -> bool:
        """Whether the examples have ids that are more than the numbers of their rows."""
        column = self._table.id_column
        return column is not None and not counts_rows(self._table.sheet.texts(column))

    def find(self, naming: Naming) -> int | Entry:
        """The example's row; or its entry, if it went out and has no row now; or a ValueError."""
        entry = self._handouts.named(naming.check, naming.id.removeprefix("'"))
        if entry is not None and entry["query"] is None:
            return entry
        votes = self._table.votes
        if entry is not None:
            row = row_of(entry, votes)
        else:
            row = checked_row(votes, naming.check, self._place(naming)) if naming.check else None
        if row is not None:
            self._check_texts(row, naming, may_differ=True)
            if not any(naming.texts.values()):
                self._check_name(row, naming, None if entry is None else entry["sent_as"])
            return row
        if naming.id and self._has_own_ids and not (naming.check and naming.id.isdecimal()):
            self._check_texts(row := self._named_row(naming), naming, may_differ=False)
            return row
        return self._numbered_row(naming)

    def _place(self, naming: Naming) -> int | None:
        """The row that has the number, or else the id, if any has."""
        if not naming.number:
            return next(iter(self._rows_by_id.get(naming.id, ())), None)
        value = notation.number(naming.number)
        is_row = value is not None and not value % 1 and 0 <= value < len(self._table.votes.codes)
        return int(value or 0) if is_row else None

    def _number_holds(self, naming: Naming) -> bool:
        """Whether nothing says that the rows have moved since it went out, as a check that found no row does."""
        return not (naming.check or self._handouts.rows_have_moved)

    def _numbered_row(self, naming: Naming) -> int:
        """The row of an example that has no id of its own. Its text counts for more than its number."""
        place = self._place(naming)
        if any(naming.texts.values()):
            if place is not None and not naming.check and self._has_texts(place, naming):
                return place
            if len(rows := self._rows_with(naming)) == 1:
                return rows[0]
            if (
                place is not None
                and self._number_holds(naming)
                and not rows
                and self._is_garbled(place, naming)
            ):
                return place
            text = quoted(next(filter(None, naming.texts.values())))
            raise ValueError(
                f"{len(rows) or 'no'} examples have the text {text}; put it back as it was, delete the row, or "
                f"{_SORT_TOGETHER}"
            )
        if naming.check:
            raise ValueError(
                "the predictions have changed since it went out, and nothing shows which example it is; give the "
                "--state with which the batch was written, or the predictions as they were"
            )
        if self._handouts.rows_have_moved:
            raise ValueError(
                "the rows of the predictions have moved, so a number alone may name another example; add the batch's "
                "column of checks or of texts, or give the label by --answer with the number that its example has now"
            )
        return self._named_row(naming)

    def _named_row(self, naming: Naming) -> int:
        """The row of the example with this number, or else with this id. The two must not disagree."""
        name = naming.id
        if not naming.number:
            if not name:
                raise ValueError("it has a label, but names no example; fill that in, or delete the row")
            return self._row_of_id(name)
        if (row := self._place(naming)) is None:
            last = len(self._table.votes.codes) - 1
            raise ValueError(f"{quoted(naming.number)} is no example's number; give one from 0 to {last}")
        known_id = self._table.id(row) or ""
        if not name or not known_id or known_id in (name, name.removeprefix("'")):
            return row
        if naming.check and name in self._rows_by_id:
            return self._row_of_id(name)
        # A spreadsheet may have made anything of an id that is not sturdy, and even the id of another example.
        is_sturdy = bool(STURDY.fullmatch(known_id))
        is_rounded = is_same_number(known_id, name, 0 if is_sturdy else 1e-5)
        is_rewritten = is_rounded or not (is_sturdy or name in self._rows_by_id)
        if not (is_rewritten and self._number_holds(naming)):
            raise ValueError(
                f"example {row} has the id {quoted(known_id)}, not {quoted(name)}; {_SORT_TOGETHER}"
            )
        return row

    def _row_of_id(self, name: str) -> int:
        by_id = self._rows_by_id
        rows = by_id.get(name) or by_id.get(name.removeprefix("'"))
        if rows is None and re.fullmatch(r"[0-9]{1,15}(?:[.,]0+)?", name):
            rows = self._rows_by_value.get(loosely(name).lstrip("0"))
        if rows is None:
            hint = REWRITTEN if not STURDY.fullmatch(name) else "correct it, or delete the row"
            raise ValueError(
                f"no example has the id {quoted(name)}; the ids are {listing(list(by_id), 3)}; {hint}"
            )
        if len(rows) > 1:
            raise ValueError(f"the id {quoted(name)} fits {len(rows)} examples; keep all the batch's columns")
        return rows[0]

    def _check_name(self, row: int, naming: Naming, sent_as: str | None) -> None:
        """Refuse a check beside the name of another example than it went out with, if that is known, or has now."""
        if sent_as is None:
            own, names = self._table.id(row) or "", [naming.id]
            others: Collection[str] = self._rows_by_id if self._has_own_ids else ()
        else:
            own, names, others = sent_as, [naming.id, naming.number], self._sent_names
        wrong = [name for name in names if name in others]
        if wrong and not any(own == name.removeprefix("'") or is_same_number(own, name) for name in names):
            raise ValueError(
                f"its example has the id {quoted(own)}, not {quoted(wrong[0])}; {_SORT_TOGETHER}"
            )

    def _check_texts(self, row: int, naming: Naming, *, may_differ: bool) -> None:
        """Refuse the text of another example, and unless it ``may_differ``, any that is no mere respelling."""
        if self._has_texts(row, naming):
            return
        cells = self._text_pairs(row, naming)
        unlike = [
            pair for pair in cells if not (is_similar(*pair) or may_be_garbled(*pair) or is_saved_as(*pair))
        ]
        if self._rows_with(naming) or (unlike and not may_differ):
            own, text = (unlike or cells)[0]
            raise ValueError(
                f"its example has the text {quoted(own)}, not {quoted(text)}; {_SORT_TOGETHER}, or clear that cell "
                "if the example is the right one"
            )

    def _text_pairs(self, row: int, naming: Naming) -> list[tuple[str, str]]:
        """Each text that came back, after that of a row."""
        return [(self._table.sheet.cell(row, column), text) for column, text in naming.texts.items() if text]

    def _has_texts(self, row: int, naming: Naming) -> bool:
        return all(is_saved_as(*pair) for pair in self._text_pairs(row, naming))

    def _is_garbled(self, row: int, naming: Naming) -> bool:
        """Whether a spreadsheet may have made the texts of a row's own."""
        return all(is_saved_as(*pair) or may_be_garbled(*pair) for pair in self._text_pairs(row, naming))

    def _rows_with(self, naming: Naming) -> list[int]:
        """The rows that have all the texts, of which the longest is unchanged but for its case and spaces."""
        column = max(naming.texts, key=lambda column: len(naming.texts[column]))
        if column not in self._rows_by_text:
            self._rows_by_text[column] = places_of(map(plain, self._table.sheet.texts(column)))
        rows = self._rows_by_text[column].get(plain(naming.texts[column]), [])
        return [row for row in rows if self._has_texts(row, naming)]

    @cached_property
    def _sent_names(self) -> set[str]:
        """The names with which examples went out, and the ids that they have now."""
        return {entry["sent_as"] for entry in self._handouts.entries} | self._rows_by_id.keys()

    @cached_property
    def _rows_by_id(self) -> dict[str, list[int]]:
        column = self._table.id_column
        return places_of([] if column is None else self._table.sheet.texts(column))

    @cached_property
    def _rows_by_value(self) -> dict[str, list[int]]:
        return places_of(
            (self._table.id(row) or "").lstrip("0") for row in range(len(self._table.votes.codes))
        )
