"""A batch of examples as a CSV file for someone to label, and the labels that come back in it."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from bayes_gbs._console.files import write_csv
from bayes_gbs._jobs.selection.codings import in_order
from bayes_gbs._jobs.selection.predictions import PredictionFile
from bayes_gbs._jobs.selection.typed_labels import announced, typed_label
from bayes_gbs._jobs.selection.votes import Label, loosely
from bayes_gbs._sheets.files import STURDY
from bayes_gbs._sheets.sheet import Sheet, read_sheet, told_apart
from bayes_gbs._support import notation
from bayes_gbs._support.names import places_of
from bayes_gbs._support.text import counted, listing, quoted

_LABEL = "label"
_REWRITTEN = "if a spreadsheet has rewritten it as a number or a date, type it again with ' before it"
_MOST_FAULTS = 5


class Returned(NamedTuple):
    """The label of each example by its row, None where it was skipped, and how many were left blank."""

    labels: dict[int, Label | None]
    n_blank: int
    sheet: Sheet


class Batches:
    """Writes and reads the batches of one file of predictions. ``form`` has that file's encoding and separator."""

    def __init__(self, table: PredictionFile, **form: Any) -> None:
        self._table, self._form = table, form
        header = table.sheet.header
        self._text = [column for column in dict.fromkeys(table.text_columns) if column != table.id_column]
        # An example's number must never be taken for a column of the user's own.
        number = "example" if table.sheet.lookup("example") is None else "example number"
        ids = "id" if table.id_column is None else header[table.id_column] or "id"
        _, self._number, self._id, *self._headings = told_apart(
            [_LABEL, number, ids, *(header[column] for column in self._text)]
        )

    def write(self, path: Path, rows: Sequence[int]) -> None:
        """Write a batch. Ids that a spreadsheet would rewrite, such as 007, get the example's number beside them."""
        table = self._table
        columns: dict[str, Sequence[Any]] = {}
        if table.id_column is not None:
            columns[self._id] = [table.id(row) for row in rows]
        if table.votes.ids is None or not all(map(STURDY.fullmatch, columns[self._id])):
            columns[self._number] = rows
        for heading, column in zip(self._headings, self._text, strict=True):
            columns[heading] = [table.sheet.cell(row, column) for row in rows]
        columns[_LABEL] = [""] * len(rows)
        write_csv(path, [columns, *zip(*columns.values(), strict=True)])

    def check_replaceable(self, path: Path, kept: dict[int, Label | None]) -> None:
        """Refuse any file but a batch whose labels are all ``kept`` elsewhere."""
        if not path.exists() or not path.stat().st_size:
            return
        try:
            returned = self.read(path, [label for label in kept.values() if label is not None])
        except ValueError as error:
            raise ValueError(
                f"--to: {path} exists, and is not overwritten ({error}); name another file"
            ) from None
        if others := set(returned.sheet.header) - {_LABEL, self._number, self._id, *self._headings}:
            raise ValueError(
                f"--to: {path} has columns that would be lost ({listing(sorted(others))}); name another file"
            )
        if lost := sum(
            row not in kept or not is_same(kept[row], label) for row, label in returned.labels.items()
        ):
            raise ValueError(
                f"--to: {path} holds {counted(lost, 'label')} not yet saved; take the file in with --labels and "
                "--state, or name another file"
            )

    def read(self, path: Path, told: Collection[Label]) -> Returned:
        """All the labels, or a ValueError that lists the rows at fault. ``told`` has the earlier labels.

        A batch is saved by another program than the predictions were, so their form is only the second guess.
        """
        try:
            return self._returned(read_sheet(path, headed=False), told)
        except ValueError:
            for option in (self._form, *({name: value} for name, value in self._form.items())):
                if any(option.values()):
                    with suppress(ValueError):
                        return self._returned(read_sheet(path, headed=False, **option), told)
            raise

    def _returned(self, sheet: Sheet, told: Collection[Label]) -> Returned:
        if (label := sheet.lookup(_LABEL)) is None:
            raise ValueError(f"{sheet.path} needs a column {quoted(_LABEL)}, and has {listing(sheet.header)}")
        number = sheet.lookup(self._number)
        ids = None if self._table.id_column is None else sheet.lookup(self._id, f"'{self._id}")
        if ids is None and (number is None or self._table.votes.ids is not None):
            wanted = self._number if self._table.votes.ids is None else self._id
            raise ValueError(
                f"{sheet.path} has no column {quoted(wanted)} to say which example a label is for; it has "
                f"{listing(sheet.header)}"
            )
        texts = sheet.texts(label)
        known = [*told, *filter(None, (announced(self._table.votes, text) for text in set(texts)))]
        labels: dict[int, Label | None] = {}
        lines: dict[int, int] = {}
        faults = []
        meant = cache(partial(self._label, known=known))
        for line, text in enumerate(texts):
            if not text:
                continue
            cells = [None if column is None else sheet.cell(line, column) for column in (number, ids)]
            try:
                row, answer = self._row(*cells), meant(text)
                if not is_same(labels.setdefault(row, answer), answer):
                    raise ValueError(f"row {lines[row]} gives the same example another label; delete one")
                lines.setdefault(row, sheet.rows[line])
            except ValueError as error:
                faults.append(f"row {sheet.rows[line]}: {error}")
        if (n_more := len(faults) - _MOST_FAULTS) > 0:
            faults[_MOST_FAULTS:] = [f"{counted(n_more, 'more row')} at fault"]
        if faults:
            raise ValueError(f"{sheet.path}, {'. Also '.join(faults)}. No label was taken in")
        return Returned(labels, texts.count(""), sheet)

    def _row(self, number: str | None, name: str | None) -> int:
        """The row of the example with this number, or else with this id. The two must not disagree."""
        if not number:
            if not name:
                raise ValueError("it has a label, but names no example; fill that in, or delete the row")
            return self._row_of_id(name)
        last = len(self._table.votes.codes) - 1
        value = notation.number(number)
        if value is None or value % 1 or not 0 <= value <= last:
            raise ValueError(f"{quoted(number)} is no example's number; give one from 0 to {last}")
        known_id, name = self._table.id(row := int(value)) or "", name or ""
        is_spelled = not name or not known_id or known_id in (name, name.removeprefix("'"))
        if is_spelled or _is_same_number(known_id, name, 1e-5):
            return row
        if STURDY.fullmatch(known_id) or name in self._rows_by_id:
            raise ValueError(
                f"example {row} has the id {quoted(known_id)}, not {quoted(name)}; sort all the columns together, "
                "and give the predictions that the batch came from"
            )
        return row

    def _row_of_id(self, name: str) -> int:
        by_id = self._rows_by_id
        rows = by_id.get(name) or by_id.get(name.removeprefix("'"))
        if rows is None and re.fullmatch(r"[0-9]{1,15}(?:[.,]0+)?", name):
            rows = self._rows_by_value.get(loosely(name).lstrip("0"))
        if rows is None:
            hint = _REWRITTEN if not STURDY.fullmatch(name) else "correct it, or delete the row"
            raise ValueError(
                f"no example has the id {quoted(name)}; the ids are {listing(list(by_id), 3)}; {hint}"
            )
        if len(rows) > 1:
            raise ValueError(
                f"the id {quoted(name)} fits {len(rows)} examples; keep the batch's column {quoted(self._number)}"
            )
        return rows[0]

    @cached_property
    def _rows_by_id(self) -> dict[str, list[int]]:
        column = self._table.id_column
        return places_of([] if column is None else self._table.sheet.texts(column))

    @cached_property
    def _rows_by_value(self) -> dict[str, list[int]]:
        return places_of(
            (self._table.id(row) or "").lstrip("0") for row in range(len(self._table.votes.codes))
        )

    def _label(self, text: str, known: list[Label]) -> Label | None:
        votes, as_text = self._table.votes, text.startswith("'")
        classes = [*votes.classes, *known]
        if as_text and text not in classes:
            text = text[1:]
        elif notation.number(text) is not None:
            # A spreadsheet saves 01 as 1, and 1.10 as 1.1 or 1,1.
            alike = in_order(str(label) for label in classes if _is_same_number(str(label), text))
            if len(set(map(loosely, alike))) > 1 and len(text) <= min(len(str(label)) for label in alike):
                raise ValueError(
                    f"a spreadsheet makes {quoted(text)} of each of {listing(alike)}; type ' before it"
                )
            text = str(alike[0]) if len(alike) == 1 else text
        # A code page without some letter saves it as ?, which then cannot be told from a skip.
        skips = ("skip", "?") if all(str(label).isascii() for label in classes) else ("skip",)
        if text.lower() in skips and votes.code(text) is None:
            return None
        try:
            return typed_label(votes, known, text)
        except ValueError as error:
            if set(text) == {"?"}:
                raise ValueError(f"{error}; if its letters were lost, save the file as CSV UTF-8") from None
            if any(map(str.isdecimal, text)) and not all(STURDY.fullmatch(str(label)) for label in classes):
                raise ValueError(f"{error}; {_REWRITTEN}") from None
            raise


def is_same(one: Label | None, other: Label | None) -> bool:
    """Whether two labels, each spelled as its class is, say the same."""
    return one is other if one is None or other is None else str(one) == str(other)


def _is_same_number(one: str, other: str, tolerance: float = 0) -> bool:
    first, second = notation.number(one), notation.number(other)
    return first is not None and second is not None and math.isclose(first, second, rel_tol=tolerance)
