"""From a file of cases, as people keep one, to `Cases`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._finite.problem import Problem
from bayes_gbs._jobs.identification.cases.cases import Answers, Cases
from bayes_gbs._jobs.identification.cases.coarsening import TooFewSubjects, publishable
from bayes_gbs._jobs.identification.cases.copies import near_copies
from bayes_gbs._jobs.identification.cases.labels import SPELLINGS, labelled
from bayes_gbs._jobs.identification.cases.subjects import found_subjects, subjects_in
from bayes_gbs._jobs.identification.keys.key import Character
from bayes_gbs._jobs.identification.keys.likelihood import MOST_OUTCOMES
from bayes_gbs._jobs.identification.keys.problem import column_of
from bayes_gbs._jobs.identification.readers.questions import asked_columns
from bayes_gbs._jobs.identification.readers.spreadsheet import read_characters
from bayes_gbs._jobs.identification.readers.table import (
    File,
    column_names,
    file_option,
    options_of,
    source_of,
    still_there,
)
from bayes_gbs._math.cells import distinct
from bayes_gbs._sheets.columns import Kind, kind_in_cases, kinds_in_words, n_indexes, names_subject
from bayes_gbs._sheets.sheet import Sheet, read_sheet
from bayes_gbs._support import notation
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import counted, listing, quoted

#: The most cases × queries, and the most labels × outcomes.
MAX_ANSWERS, MAX_LABEL_ENTRIES = 25 * 10**6, 10**6
#: A forest's measurements share this many bins, of which each has between these two.
_ALL_BINS, _BINS = 800, (8, 24)

NO_LABEL = ("", "?", "??")
#: How programs write a missing label. The letter case tells "NA" from sodium.
MISSING_LABEL = ("NA", "NaN", "nan", "NULL", "n/a", "N/A", "#N/A")
_OTHER_SUBJECTS = (
    "if those are not the subjects, give the right column to the option subject, or a question to the option keep; "
    "subject=False (--no-subject) takes each row for one"
)
_TOTAL = re.compile(r"(?:(?:grand |sub)?totals?|sum|average|mean|count|summe|gesamt|totale|totaal):?")


class CaseFile(NamedTuple):
    """A file as it was read: all its rows, the column of labels, the labelled rows and their cases, and notes.

    ``none_of_these`` is the prior probability of any other label, among them those that a private model leaves out.
    """

    sheet: Sheet
    label_column: int
    labelled: np.ndarray
    cases: Cases
    none_of_these: float
    notes: list[str]


@dataclass(frozen=True)
class Reading:
    """The arguments of `read_cases`.

    The last two come from a saved search, as for a `TableReading`. ``heading`` is that of the column of labels.
    """

    path: File
    label: str | None = None
    none_of_these: float = 0.05
    ignore: Iterable[str] = ()
    blank: str | None = None
    questions: File | None = None
    decimal: str | None = None
    overclaim: float = 0.0
    encoding: str | None = None
    separator: str | None = None
    keep: Iterable[str] = ()
    spellings: str = "auto"
    cache: bool = True
    sheet: str | None = None
    subject: str | bool | None = None
    private: bool = False
    heading: str | None = None
    optional: Sequence[str] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if self.spellings not in SPELLINGS:
            raise ValueError(f"spellings must be one of {listing(SPELLINGS)}, not {quoted(self.spellings)}")
        if not (self.subject is None or self.subject is False or isinstance(self.subject, str)):
            raise ValueError(f"subject must be the heading of a column, or False, not {quoted(self.subject)}")
        vars(self).update(
            private=bool(self.private),
            none_of_these=within("none_of_these", self.none_of_these, 0, 1, "[)"),
            overclaim=within("overclaim", self.overclaim, 0, 1),
            ignore=column_names(self.ignore),
            keep=column_names(self.keep),
        )

    @classmethod
    def of(cls, source: dict[str, Any], locate: Callable[[str], File] = str) -> Reading:
        """The reading that `source` recorded. ``locate`` finds a file that it names."""
        return cls(locate(source["path"]), **options_of(source, locate))

    def source(self, table: CaseFile) -> dict[str, Any]:
        """Return this call as a saved search records it."""
        names = ["label", "none_of_these", "ignore", "blank", "decimal", "keep", "spellings", "overclaim"]
        names += ["subject", "private"] if self.cache else ["subject", "private", "cache"]
        options = {name: getattr(self, name) for name in names} | {"questions": file_option(self.questions)}
        read = {"rows": len(table.sheet.rows), "heading": table.sheet.header[table.label_column]}
        return source_of("read_cases", self, options) | read

    def problem(self, sheet: Sheet | None = None, questions: Sheet | None = None) -> Problem:
        """The problem that is learned from the `table`."""
        from bayes_gbs._jobs.identification.cases.read import problem_from

        return problem_from(self, sheet, questions)

    def table(self, sheet: Sheet | None = None, questions: Sheet | None = None) -> CaseFile:
        """The cases in the files, or in a ``sheet`` and ``questions`` that were read some other way."""
        sheet = sheet or self._read(self.path, self.sheet)
        questions = questions if self.questions is None else self._read(self.questions)
        return replace(self, **still_there(self, sheet))._cases(sheet, questions)

    def _cases(self, sheet: Sheet, questions: Sheet | None) -> CaseFile:
        notes = list(sheet.notes)
        is_known = self.label is None and self.heading is not None and sheet.lookup(self.heading) is not None
        heading = self.heading if is_known else self.label
        label_column = n_indexes(sheet) if heading is None else sheet.find(heading, "label")
        rows = self._labelled(sheet, label_column, notes)
        known = sheet if len(rows) == len(sheet.rows) else sheet.only(rows)
        naming = self._naming(known, label_column)
        characters = self._characters(known, label_column, naming, questions, notes)
        answers = _answers(characters)
        labels, label, spelled = labelled(known.texts(label_column), answers, self.spellings)
        if len(labels) == len(rows):
            raise _no_repeats(sheet, label_column)
        if len(labels) * (width := int(answers.sizes.sum())) > MAX_LABEL_ENTRIES:
            raise ValueError(
                f"{sheet.path} has {len(labels):,} labels and {width:,} possible answers in all; the limit is "
                f"{MAX_LABEL_ENTRIES:,} labels × answers; merge rare labels or ignore some columns"
            )
        kind = kind_in_cases(sheet, label_column) if heading is None else None
        if kind in (Kind.TIMESTAMPS, Kind.IDENTIFIERS):
            notes.append(
                f"The labels are taken from the first column, {quoted(sheet.header[label_column])}, which looks "
                f"like {kind}; the option label names another."
            )
        subject, how = self._subjects(known, naming, answers, label)
        # In order of appearance, so that the folds owe nothing to what the subjects are called.
        cases = Cases(answers, labels, label, np.arange(len(rows)), distinct(subject[:, None])[1])
        found, advice = counted(cases.n_subjects, "subject"), ""
        if cases.n_subjects < len(cases):
            found, advice = f"{found}, {how}", f"; {_OTHER_SUBJECTS}"
            notes.append(
                f"The cases are of {found}. Each one's are held out together; the option subject changes that."
            )
        elif self.private and self.subject is None and not naming:
            notes.append(
                "No column names the subjects, so each row is taken for one; the option subject names one."
            )
        rare, left_out = 0.0, list[str]()
        try:
            if self.private:
                cases, rare, left_out = publishable(cases, characters, _n_bins(characters))
        except TooFewSubjects as error:
            raise TooFewSubjects(f"{sheet.path} has {found}: {error}{advice}") from None
        if not cases.can_hold_out:
            raise ValueError(
                f"{sheet.path} has {found}: no label has cases of two subjects to test the model on{advice}"
            )
        none_of_these = self.none_of_these + (1 - self.none_of_these) * rare
        return CaseFile(sheet, label_column, rows, cases, none_of_these, notes + spelled + left_out)

    def _naming(self, sheet: Sheet, label_column: int) -> list[int]:
        """The columns that name the subject, beginning with that of the option, if it is given."""
        kept = {label_column, *(sheet.find(column, "keep") for column in self.keep)}
        given = [sheet.find(self.subject, "subject")] if isinstance(self.subject, str) else []
        if kept.intersection(given):
            raise ValueError(
                f"{quoted(self.subject)} names the subject, so it cannot be the label or be kept"
            )
        others = [j for j in range(len(sheet.header)) if j not in (*kept, *given)]
        return given + [column for column in others if names_subject(sheet, column)]

    def _subjects(
        self, sheet: Sheet, naming: list[int], answers: Answers, label: np.ndarray
    ) -> tuple[np.ndarray, str]:
        """The number of each row's subject, and how they were found, in words."""
        if self.subject is False:
            return np.arange(len(sheet.rows)), "as asked"
        if isinstance(self.subject, str):
            return subjects_in(sheet, naming[:1]), f"by {quoted(sheet.header[naming[0]])}"
        return found_subjects(sheet, naming, partial(near_copies, answers, label, exact_too=self.private))

    def _characters(
        self, sheet: Sheet, label_column: int, naming: list[int], described: Sheet | None, notes: list[str]
    ) -> tuple[Character, ...]:
        set_aside = [label_column, *(sheet.find(column, "ignore") for column in self.ignore)]
        set_aside += self._screened(sheet, set_aside, naming, described, notes)
        characters, more = read_characters(sheet, set_aside, described, self.blank, self.decimal)
        notes += more
        return characters

    def _read(self, path: File, sheet: str | None = None) -> Sheet:
        return read_sheet(path, encoding=self.encoding, separator=self.separator, sheet=sheet)

    def _labelled(self, sheet: Sheet, column: int, notes: list[str]) -> np.ndarray:
        """The rows that have a label in ``column``."""
        if sheet.codes.size - len(sheet.rows) > MAX_ANSWERS:
            raise ValueError(
                f"{sheet.path} has over {MAX_ANSWERS:,} cases × questions, the limit; use a sample"
            )
        texts, heading = sheet.texts(column), quoted(sheet.header[column])
        kept = any(sheet.lookup(name) == column for name in self.keep)
        missing = [] if kept else sorted(set(texts).intersection(MISSING_LABEL))
        no_label = {*NO_LABEL, *missing}
        known = np.array([text not in no_label for text in texts])
        if not known.any():
            raise ValueError(
                f"{sheet.path}: no row has a label in {heading}; fill it in, or name the column of labels"
            )
        if len({notation.key(text) for text in set(texts) - no_label}) == known.sum():
            raise _no_repeats(sheet, column)
        if rows := sheet.rows[~known].tolist():
            hint = f" If {listing(missing)} is a label, give {heading} to the option keep." if missing else ""
            notes.append(f"Left out {counted(len(rows), 'row')} with no label yet: {listing(rows)}.{hint}")
        if not kept and (totals := _totals(texts)):
            known[totals] = False
            notes.append(
                f"Left out {counted(len(totals), 'row')} of totals: {listing(sheet.rows[totals].tolist())}. "
                f"If {quoted(texts[totals[0]])} is a label, give {heading} to the option keep."
            )
        return np.flatnonzero(known)

    def _screened(
        self, sheet: Sheet, set_aside: list[int], naming: list[int], described: Sheet | None, notes: list[str]
    ) -> list[int]:
        """The columns not to ask: the ``naming`` ones, and any of a `Kind` that is neither kept nor described."""
        kept = {*set_aside, *(sheet.find(column, "keep") for column in self.keep)}
        kept |= asked_columns(described, sheet.header)
        kinds, indexes = {}, n_indexes(sheet)
        for column in range(len(sheet.header)):
            kind = None
            if column not in kept:
                kind = Kind.ROW_NUMBERS if column < indexes else kind_in_cases(sheet, column)
            if kind or (column in naming and column not in set_aside):
                kinds[column] = kind or Kind.IDENTIFIERS
        if kinds:
            said = kinds_in_words(sheet, kinds)
            if len({*kinds, *set_aside}) == len(sheet.header):
                raise ValueError(
                    f"{sheet.path} has no column left to ask about but {said}; the option keep uses one anyway"
                )
            notes.append(f"Neither asked nor learned from: {said}. The option keep uses a column anyway.")
        return list(kinds)


def _n_bins(characters: Sequence[Character]) -> int:
    """The number of bins for each measurement."""
    n_measured = sum(character.states is None for character in characters)
    most = np.clip(_ALL_BINS // max(n_measured, 1), *_BINS)
    return int(np.clip(math.sqrt(len(characters[0].codes)), 4, most))


def _answers(characters: Sequence[Character]) -> Answers:
    columns, n_bins = list(map(column_of, characters)), _n_bins(characters)
    outcomes = [column.outcomes(n_bins if column.kind == "numeric" else MOST_OUTCOMES) for column in columns]
    names = tuple(character.name for character in characters)
    return Answers(names, columns, [character.question for character in characters], outcomes)


def _totals(labels: Sequence[str]) -> list[int]:
    """The places of the rows that a spreadsheet sums the others in: among the last, and with a label of their own."""
    last = range(max(len(labels) - 4, 0), len(labels))
    return [
        row for row in last if _TOTAL.fullmatch(notation.key(labels[row])) and labels.count(labels[row]) == 1
    ]


def _no_repeats(sheet: Sheet, column: int) -> ValueError:
    return ValueError(
        f"{sheet.path}: no label in {quoted(sheet.header[column])} occurs twice; name the column of labels, "
        "or read the file as a table"
    )
