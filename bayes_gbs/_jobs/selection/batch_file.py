"""A batch of examples as a CSV file for someone to label, and the labels that come back in it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from bayes_gbs._console.files import write_csv
from bayes_gbs._core.saved import Entry
from bayes_gbs._jobs.selection.batch_rows import REWRITTEN, ExampleFinder, Naming
from bayes_gbs._jobs.selection.batch_sheet import LABEL, read_batch
from bayes_gbs._jobs.selection.codings import in_order
from bayes_gbs._jobs.selection.handouts import OF_BATCH, Handouts, check_of
from bayes_gbs._jobs.selection.predictions import PredictionFile
from bayes_gbs._jobs.selection.rewriting import is_same_number
from bayes_gbs._jobs.selection.typed_labels import announced, typed_label
from bayes_gbs._jobs.selection.votes import Label, loosely
from bayes_gbs._sheets.files import STURDY
from bayes_gbs._sheets.sheet import Sheet, told_apart
from bayes_gbs._support import notation
from bayes_gbs._support.text import counted, listing, quoted

_MOST_FAULTS = 5


class Returned(NamedTuple):
    """The label of each example by its row, None where it was skipped, and the labels of those that have no row.

    ``blank`` has the rows of the examples that are still without a label, and ``n_blank`` counts the empty cells.
    """

    labels: dict[int, Label | None]
    unplaced: list[Entry]
    blank: set[int]
    n_blank: int
    sheet: Sheet

    def news(self, earlier: dict[int, Label | None]) -> dict[int, Label | None]:
        """The labels that add to some ``earlier`` ones, or differ from them. A skip replaces no label."""
        return {
            row: label
            for row, label in self.labels.items()
            if row not in earlier or not (label is None or _is_same(earlier[row], label))
        }


class Batches:
    """Writes and reads the batches of one file of predictions, which has an ``encoding`` and a ``separator``."""

    def __init__(
        self, table: PredictionFile, handouts: Handouts, encoding: str | None, separator: str | None
    ) -> None:
        self._table, self._finder = table, ExampleFinder(table, handouts)
        self._encoding, self._separator = encoding, separator
        header = table.sheet.header
        self._text = [column for column in dict.fromkeys(table.text_columns) if column != table.id_column]
        # An example's number must never be taken for a column of the user's own.
        number = "example" if table.sheet.lookup("example") is None else "example number"
        ids = "id" if table.id_column is None else header[table.id_column] or "id"
        check = "check" if table.sheet.lookup("check") is None else "example check"
        _, self._check, self._number, self._id, *self._headings = told_apart(
            [LABEL, check, number, ids, *(header[column] for column in self._text)]
        )

    def write(self, path: Path, rows: Sequence[int]) -> None:
        """Write a batch. A row gets a check where its id and text may not be enough to find its example."""
        table = self._table
        columns: dict[str, Sequence[Any]] = {}
        if table.id_column is not None:
            columns[self._id] = [table.id(row) for row in rows]
        if table.votes.ids is None or not all(map(STURDY.fullmatch, columns[self._id])):
            columns[self._number] = rows
        if self._number in columns or not self._text or columns[self._id][0].isdecimal():
            columns[self._check] = [check_of(table.votes, row) for row in rows]
        for heading, column in zip(self._headings, self._text, strict=True):
            columns[heading] = [table.sheet.cell(row, column) for row in rows]
        columns[LABEL] = [""] * len(rows)
        write_csv(path, [columns, *zip(*columns.values(), strict=True)])

    def still_blank(self, path: Path, kept: dict[int, Label | None], unplaced: list[Entry]) -> set[int]:
        """The rows without a label in a batch that is to be replaced, or a ValueError if anything would be lost.

        ``kept`` and ``unplaced`` have the labels that are saved elsewhere.
        """
        if not path.exists() or not path.stat().st_size:
            return set()
        try:
            returned = self.read(path, [label for label in kept.values() if label is not None])
        except ValueError as error:
            raise ValueError(
                f"--to: {path} exists, and is not overwritten ({error}); name another file"
            ) from None
        own = {LABEL, self._check, self._number, self._id, *self._headings, *self._table.sheet.header}
        if others := set(returned.sheet.header) - own:
            raise ValueError(
                f"--to: {path} has columns that would be lost ({listing(sorted(others))}); name another file"
            )
        if lost := len(returned.news(kept)) + sum(entry not in unplaced for entry in returned.unplaced):
            raise ValueError(
                f"--to: {path} holds {counted(lost, 'label')} not yet saved; take the file in with --labels and "
                "--state, or name another file"
            )
        return returned.blank

    def read(self, path: Path, told: Collection[Label]) -> Returned:
        """All the labels, or a ValueError that lists the rows at fault. ``told`` has the earlier labels."""
        sheet = read_batch(path, self._table.sheet, self._encoding, self._separator)
        if (label := sheet.lookup(LABEL)) is None:
            raise ValueError(f"{sheet.path} needs a column {quoted(LABEL)}, and has {listing(sheet.header)}")
        namings = self._namings(sheet, label)
        texts = sheet.texts(label)
        known = [*told, *filter(None, (announced(self._table.votes, text) for text in set(texts)))]
        labels: dict[int, Label | None] = {}
        unplaced: dict[str, Entry] = {}
        firsts: dict[int | str, tuple[int, Label | None]] = {}
        blank, faults = set(), []
        meant = cache(partial(self._label, known=known))
        for line, (naming, text) in enumerate(zip(namings, texts, strict=True)):
            if not text:
                with suppress(ValueError):
                    if isinstance(row := self._finder.find(naming), int):
                        blank.add(row)
                continue
            try:
                found, answer = self._finder.find(naming), meant(text)
                example = found if isinstance(found, int) else found["check"]
                first_row, first_answer = firsts.setdefault(example, (sheet.rows[line], answer))
                if not _is_same(first_answer, answer):
                    raise ValueError(f"row {first_row} gives the same example another label; delete one")
                if isinstance(found, int):
                    labels[found] = answer
                else:
                    names = {key: found[key] for key in found if key not in OF_BATCH}
                    unplaced[found["check"]] = names | {"answer": answer}
            except ValueError as error:
                faults.append(f"row {sheet.rows[line]}: {error}")
        if (n_more := len(faults) - _MOST_FAULTS) > 0:
            faults[_MOST_FAULTS:] = [f"{counted(n_more, 'more row')} at fault"]
        if faults:
            raise ValueError(f"{sheet.path}, {'. Also '.join(faults)}. No label was taken in")
        return Returned(labels, list(unplaced.values()), blank, texts.count(""), sheet)

    def _namings(self, sheet: Sheet, label: int) -> list[Naming]:
        """What each row says of its example, or a ValueError if no column could name one."""
        table = self._table
        check, number = sheet.lookup(self._check), sheet.lookup(self._number)
        ids = None if table.id_column is None else sheet.lookup(self._id, f"'{self._id}")
        content = table.votes.content.columns
        headings = {table.sheet.header.index(name): name for name in content if content[name].is_text}
        headings |= dict(zip(self._text, self._headings, strict=True))
        found = {
            column: sheet.lookup(heading) for column, heading in headings.items() if column != table.id_column
        }
        texts = {
            column: place for column, place in found.items() if place not in (None, label, check, number)
        }
        if ids is None and check is None and not texts and (number is None or table.votes.ids is not None):
            wanted = self._number if table.votes.ids is None else self._id
            raise ValueError(
                f"{sheet.path} has no column {quoted(wanted)} to say which example a label is for; it has "
                f"{listing(sheet.header)}"
            )

        def cell(line: int, column: int | None) -> str:
            return "" if column is None else sheet.cell(line, column)

        return [
            Naming(
                cell(line, check).lower(),
                cell(line, number),
                cell(line, ids),
                {column: cell(line, place) for column, place in texts.items()},
            )
            for line in range(len(sheet.rows))
        ]

    def _label(self, text: str, known: list[Label]) -> Label | None:
        votes, as_text = self._table.votes, text.startswith("'")
        classes = [*votes.classes, *known]
        if as_text and text not in classes:
            text = text[1:]
        elif notation.number(text) is not None:
            # A spreadsheet saves 01 as 1, and 1.10 as 1.1 or 1,1.
            alike = in_order(str(label) for label in classes if is_same_number(str(label), text))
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
                raise ValueError(f"{error}; {REWRITTEN}") from None
            raise


def _is_same(one: Label | None, other: Label | None) -> bool:
    """Whether two labels, each spelled as its class is, say the same."""
    return one is other if one is None or other is None else str(one) == str(other)
