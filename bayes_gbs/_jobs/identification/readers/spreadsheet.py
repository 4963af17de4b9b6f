"""From a sheet with a row for each hypothesis to a key."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayes_gbs._jobs.identification.keys.dependencies import read_condition
from bayes_gbs._jobs.identification.keys.key import Character, Help, Key, Picture, Profile, pictures_in
from bayes_gbs._jobs.identification.keys.problem import column_of
from bayes_gbs._jobs.identification.readers.interpret import Interpreter
from bayes_gbs._jobs.identification.readers.layouts import categories, looks_transposed, widened
from bayes_gbs._jobs.identification.readers.questions import asked_columns, read_questions
from bayes_gbs._jobs.identification.readers.weights import prior_column, weights_in
from bayes_gbs._sheets import columns as classify
from bayes_gbs._sheets.columns import Kind, n_indexes
from bayes_gbs._sheets.headings import REMARKS, Heading
from bayes_gbs._sheets.sheet import Sheet, renamed, told_apart
from bayes_gbs._support import notation
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import listing, quoted

if TYPE_CHECKING:
    from bayes_gbs._jobs.identification.readers.table import TableReading


def sheet_key(sheet: Sheet, questions: Sheet | None, options: TableReading) -> Key:
    """The key in a sheet, with the optional file of ``questions``."""
    name, is_long = options.name, options.layout == "long"
    if name is None and (other := classify.likelier_names(sheet, classify.column_of_names(sheet))):
        sheet = sheet.noting(
            f'The names are taken from the first column; the option name can choose "{other}" instead.'
        )
    elif options.layout == "wide" and name is None and looks_transposed(sheet):
        sheet = sheet.noting(
            'The rows look like questions. If each candidate has a column, give the option layout as "transposed".'
        )
    sheet = widened(sheet, name) if is_long else sheet
    name_column = None
    if name is not False:
        is_first = name is None or name is True or is_long
        name_column = classify.column_of_names(sheet) if is_first else sheet.find(name, "name")
        sheet = _candidates(sheet, name_column)
    group_column = None if options.group is None else sheet.find(options.group, "group")
    ignored = [sheet.find(column, "ignore") for column in options.ignore]
    taxa, notes = _names(sheet, name_column)
    if indexes := [j for j in range(n_indexes(sheet)) if j not in (name_column, *ignored)]:
        ignored += indexes
        notes.append("The first column only counts the rows, and is left out.")
    weighed = prior_column(sheet, options.prior, [name_column, group_column, *ignored])
    if options.prior is None and weighed is not None:
        notes.append('The column "prior" is read as the prior.')
    set_aside = [name_column, group_column, weighed, *ignored]
    kept = [*set_aside, *(sheet.find(column, "keep") for column in options.keep)]
    rest = [j for j in range(len(sheet.header)) if j not in kept]
    shown = _shown(sheet, rest, questions)
    characters, more = read_characters(sheet, set_aside, questions, options.blank, options.decimal, shown)
    if len(shown) == len(characters):
        raise ValueError(
            f"{sheet.path} has nothing to ask about but pictures; add a column of answers, or give the option keep"
        )
    groups = None if group_column is None else categories(sheet.filled(group_column, "group"))
    weights = None if weighed is None else weights_in(sheet, weighed, options.decimal)
    if shown:
        said = classify.kinds_in_words(sheet, shown)
        notes.append(f"Shown but not asked: {said}. The option keep asks a column anyway.")
    return Key(taxa, characters, weights, groups, (*sheet.notes, *notes, *more), _profiles(sheet, shown))


def _shown(sheet: Sheet, columns: list[int], questions: Sheet | None) -> dict[int, Kind]:
    """The kinds of those ``columns`` that are only shown.

    Identifiers and free text are asked after all if the file of questions describes them, or if no others are left.
    """
    pictures = {j: Kind.PICTURES for j in columns if classify.holds_pictures(sheet, j)}
    others = set(columns) - set(pictures)
    kinds = {}
    for column in others - asked_columns(questions, sheet.header) if others else ():
        if kind := classify.kind_in_table(sheet, column):
            kinds[column] = kind
    return pictures | kinds if len(kinds) < len(others) else pictures


def _profiles(sheet: Sheet, shown: dict[int, Kind]) -> list[Profile]:
    columns, profiles = sorted(shown), []
    for row in zip(*map(sheet.texts, columns), strict=True):
        pictures, texts = list[Picture](), {}
        for column, text in zip(columns, row, strict=True):
            if shown[column] == Kind.PICTURES:
                pictures += pictures_in(text)
            elif text:
                texts[sheet.header[column]] = text
        profiles.append(Profile(Help("", tuple(pictures)), texts))
    return profiles


def read_characters(
    sheet: Sheet,
    set_aside: Sequence[int | None],
    questions: Sheet | None,
    blank: str | None,
    decimal: str | None,
    texts: Collection[int] = (),
) -> tuple[tuple[Character, ...], list[str]]:
    """The columns that are not set aside, and notes. Those in ``texts`` are never asked."""
    kept = [j for j in range(len(sheet.header)) if j not in set_aside]
    if not kept:
        raise ValueError(
            f"{sheet.path} has no column left to ask about: it has {listing(sheet.header)}; "
            f"separate its columns with commas, semicolons or tabs, or give the option separator{sheet.hint}"
        )
    others = [sheet.header[j] for j in set_aside if j is not None]
    described, notes = read_questions(questions, [sheet.header[j] for j in kept], others, decimal)
    interpreter = Interpreter(sheet, [j for j in kept if j not in texts], blank, decimal)
    columns = {j: about.as_text() if j in texts else about for j, about in zip(kept, described, strict=True)}
    characters = [interpreter.character(j, columns[j]) for j in progress(kept, "reading columns")]
    for place, (index, about) in enumerate(columns.items()):
        if conditions := about.question.conditions:
            voids = [_implies(characters[other], *condition) for other, *condition in conditions]
            characters[place] = interpreter.character(index, about, np.any(voids, axis=0))
    return tuple(characters), list(dict.fromkeys([*interpreter.all_notes(), *notes]))


def _implies(character: Character, answer: str, place: str) -> np.ndarray:
    """The rows whose entry allows nothing but this answer."""
    column = column_of(character)
    whole = read_condition(column, answer, place)
    inside = [column.covers(whole, column.pieces(entry)) for entry in range(len(column.known))]
    return (column.known & inside)[column.codes]


def _candidates(sheet: Sheet, column: int) -> Sheet:
    """The sheet without the rows that are no candidates, with a note on each kind of them."""
    reasons = np.array([_why_no_candidate(sheet, row, column) for row in range(len(sheet.rows))])
    if 2 * np.count_nonzero(reasons) > len(reasons):  # Then this is hardly a column of names.
        return sheet
    for reason in np.unique(reasons[reasons != ""]):
        places = listing(sheet.rows[reasons == reason])
        sheet = sheet.noting(f"Left out {'column' if sheet.transposed else 'row'} {places}, {reason}.")
    return sheet.only(reasons == "") if any(reasons) else sheet


def _why_no_candidate(sheet: Sheet, row: int, column: int) -> str:
    name = sheet.cell(row, column)
    if notation.key(name).rstrip(":") in ("total", "totals", "grand total"):
        rest = sheet.decoded(np.delete(sheet.codes[row], column))
        if all(not text or notation.number(text) is not None for text in rest):
            return "as totals; rename it if it is a candidate"
    if sheet.transposed and Heading(name).says(REMARKS):
        return "as remarks; rename it if it is a candidate"
    return "" if name else "for lack of a name"


def _names(sheet: Sheet, column: int | None) -> tuple[Sequence[str | int], list[str]]:
    """The name of each row, or its number, and notes."""
    if column is None:
        return range(len(sheet.codes)), []
    written = sheet.filled(column, "name")
    names, bare = told_apart(written), np.count_nonzero(sheet.codes, axis=1) == 1
    notes = []
    if lone := [names[row] for row in np.flatnonzero(bare)]:
        notes.append(f"No cell is filled in for {listing(lone)}; delete any that is a heading or a footnote.")
    repeats = renamed(written)
    if len(repeats) > len(names) / 2:
        hint = "choose the column of names with the option name, number the rows, or read the file as cases"
        notes.append(f"Most names in {quoted(sheet.header[column])} are repeated; {hint}.")
    elif repeats:
        notes.append(f"Repeated names are told apart as {listing(repeats)}.")
    return names, notes
