"""From a sheet with a row for each hypothesis to a key."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_gbs._jobs.identification.keys.dependencies import read_condition
from bayes_gbs._jobs.identification.keys.key import Character, Help, Key, Picture, Profile, pictures_in
from bayes_gbs._jobs.identification.keys.problem import column_of
from bayes_gbs._jobs.identification.readers.identifiers import (
    annotation,
    first_named,
    holds_pictures,
    is_headed_as_pictures,
    likelier_names,
    n_indexes,
)
from bayes_gbs._jobs.identification.readers.interpret import Interpreter
from bayes_gbs._jobs.identification.readers.questions import Description, read_questions
from bayes_gbs._jobs.identification.readers.weights import prior_column, weights_in
from bayes_gbs._sheets.records import MAX_CELLS, too_many_cells
from bayes_gbs._sheets.sheet import Sheet, told_apart
from bayes_gbs._support import notation
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import listing, quoted


def sheet_key(
    sheet: Sheet,
    questions: Sheet | None,
    *,
    name: str | bool | None,
    layout: str,
    group: str | None,
    ignore: list[str],
    keep: list[str],
    prior: Any,
    blank: str | None,
    decimal: str | None,
    pictures_by_heading: bool,
) -> Key:
    """The options are those of `TableReading`."""
    sheet = _widened(sheet, name) if layout == "long" else sheet
    first = name is None or name is True or layout == "long"
    name_column = None if name is False else first_named(sheet) if first else sheet.find(name, "name")
    group_column = None if group is None else sheet.find(group, "group")
    ignored = [sheet.find(column, "ignore") for column in ignore]
    taxa, notes = _names(sheet, name_column)
    if indexes := [j for j in range(n_indexes(sheet)) if j not in (name_column, *ignored)]:
        ignored += indexes
        notes.append("The first column only counts the rows, and is left out.")
    if name is None and layout == "wide" and (other := likelier_names(sheet, name_column or 0)) is not None:
        notes.append(
            f'The names are taken from the first column; the option name can choose "{other}" instead.'
        )
    weighed = prior_column(sheet, prior, [name_column, group_column, *ignored])
    if prior is None and weighed is not None:
        notes.append('The column "prior" is read as the prior.')
    set_aside = [name_column, group_column, weighed, *ignored]
    kept = [*set_aside, *(sheet.find(column, "keep") for column in keep)]
    rest = [] if sheet.literal else [j for j in range(len(sheet.header)) if j not in kept]
    pictures = [] if pictures_by_heading else [j for j in rest if holds_pictures(sheet, j)]
    shown = dict.fromkeys(pictures, "pictures") | _annotations(
        sheet, [j for j in rest if j not in pictures], questions, pictures_by_heading
    )
    characters, more = read_characters(sheet, set_aside, questions, blank, decimal, shown)
    if len(shown) == len(characters):
        raise ValueError(
            f"{sheet.path} has nothing to ask about but pictures; add a column of answers, or give the option keep"
        )
    groups = None if group_column is None else categories(sheet.filled(group_column, "group"))
    weights = None if weighed is None else weights_in(sheet, weighed)
    notes = [*sheet.notes, *notes, *_not_asked(sheet, shown), *more]
    return Key(taxa, characters, weights, groups, tuple(notes), _profiles(sheet, shown))


def _annotations(
    sheet: Sheet, columns: list[int], questions: Sheet | None, pictures_by_heading: bool
) -> dict[int, str]:
    """Those that hold identifiers or free text, unless the file of questions describes them or no others are left."""
    about = read_questions(questions, sheet.header, ())[0] if columns else []
    found = {}
    for column in columns:
        if about[column] != Description() and about[column].question.ask:
            continue
        if pictures_by_heading and is_headed_as_pictures(sheet, column):
            found[column] = "pictures"
        elif kind := annotation(sheet, column):
            found[column] = kind
    return found if len(found) < len(columns) else {}


def _not_asked(sheet: Sheet, shown: dict[int, str]) -> list[str]:
    """The note on the columns that are only shown, from what each of them holds."""
    headings = defaultdict(list)
    for column, kind in sorted(shown.items()):
        headings[kind].append(sheet.header[column])
    said = "; ".join(f"{listing(own)} ({kind})" for kind, own in headings.items())
    return [f"Shown but not asked: {said}. The option keep asks a column anyway."] if shown else []


def _profiles(sheet: Sheet, shown: dict[int, str]) -> list[Profile]:
    columns, profiles = sorted(shown), []
    for row in zip(*map(sheet.texts, columns), strict=True):
        pictures, texts = list[Picture](), {}
        for column, text in zip(columns, row, strict=True):
            if shown[column] == "pictures":
                pictures += pictures_in(text)
            elif text:
                texts[sheet.header[column]] = text
        profiles.append(Profile(Help("", tuple(pictures)), texts))
    return profiles


def read_characters(
    sheet: Sheet,
    set_aside: Sequence[int | None],
    questions: Sheet | None,
    blank: Any,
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
    described, notes = read_questions(questions, [sheet.header[j] for j in kept], others)
    interpreter = Interpreter(sheet, [j for j in kept if j not in texts], blank, decimal)
    columns = [
        (j, about.as_text() if j in texts else about) for j, about in zip(kept, described, strict=True)
    ]
    characters = [interpreter.character(*column) for column in progress(columns, "reading columns")]
    for place, (index, about) in enumerate(columns):
        if voids := [
            _implies(characters[other], *condition) for other, *condition in about.question.conditions
        ]:
            characters[place] = interpreter.character(index, about, np.any(voids, axis=0))
    return tuple(characters), list(dict.fromkeys([*interpreter.all_notes(), *notes]))


def categories(texts: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The distinct texts, in any letter case, and each one's place among them."""
    found: dict[str, tuple[int, str]] = {}
    places = [found.setdefault(notation.key(text), (len(found), text))[0] for text in texts]
    return tuple(text for _, text in found.values()), np.array(places)


def _implies(character: Character, answer: str, place: str) -> np.ndarray:
    """The rows whose entry allows nothing but this answer."""
    column = column_of(character)
    whole = read_condition(column, answer, place)
    inside = [column.covers(whole, column.pieces(entry)) for entry in range(len(column.known))]
    return (column.known & inside)[column.codes]


def _names(sheet: Sheet, column: int | None) -> tuple[Sequence[Any], list[str]]:
    if column is None:
        return range(len(sheet.codes)), []
    written = sheet.filled(column, "name")
    rest = [sheet.strings[code] for code in np.delete(sheet.codes[-1], column)]
    is_total = notation.key(written[-1]).rstrip(":") in ("total", "totals", "grand total")
    if is_total and all(not text or notation.number(text) is not None for text in rest):
        raise ValueError(
            f"{sheet.where(len(written) - 1, column)}: this looks like a row of totals; delete or rename it"
        )
    names, bare = told_apart(written), np.count_nonzero(sheet.codes, axis=1) == 1
    lone = [names[row] for row in np.flatnonzero(bare)]
    notes = [f"No cell is filled in for {listing(lone)}; delete any that is a heading or a footnote."] * bool(
        lone
    )
    renamed = [new for old, new in zip(written, names, strict=True) if old != new]
    if len(renamed) > len(names) / 2:
        hint = "choose the column of names with the option name, number the rows, or read the file as cases"
        return names, [*notes, f"Most names in {quoted(sheet.header[column])} are repeated; {hint}."]
    return names, notes + [f"Repeated names are told apart as {listing(renamed)}."] * bool(renamed)


def _widened(sheet: Sheet, name: str | bool | None) -> Sheet:
    """Turn rows of (hypothesis, query) or (hypothesis, query, cell) into a row for each hypothesis."""
    if n_indexes(sheet) == 1 and len(sheet.header) == 4:
        sheet = replace(sheet, header=sheet.header[1:], codes=sheet.codes[:, 1:], columns=sheet.columns[1:])
    if len(sheet.header) not in (2, 3):
        raise ValueError(
            f"{sheet.path} has {len(sheet.header)} columns; a long list has hypothesis, query and perhaps value"
        )
    first = sheet.find(name, "name") if isinstance(name, str) else 0
    second, *third = (j for j in range(len(sheet.header)) if j != first)
    (names, rows), (queries, columns) = (
        categories(sheet.filled(first, "name")),
        categories(sheet.filled(second, "query")),
    )
    if len(names) * len(queries) > MAX_CELLS:
        raise too_many_cells(sheet.path)
    cells: dict[tuple[int, int], dict[str, None]] = {}
    for row, column, value in zip(
        rows, columns, sheet.texts(third[0]) if third else ["yes"] * len(rows), strict=True
    ):
        cells.setdefault((row, column + 1), {})[value] = None
    strings = {"": 0}
    codes = np.zeros((len(names), len(queries) + 1), np.int32, order="F")
    codes[:, 0] = [strings.setdefault(text, len(strings)) for text in names]
    for place, values in cells.items():
        codes[place] = strings.setdefault("|".join(filter(None, values)), len(strings))
    numbers = sheet.rows[np.unique(rows, return_index=True)[1]]
    header = told_apart([sheet.header[first], *queries])
    return replace(sheet, header=header, codes=codes, strings=list(strings), rows=numbers)
