"""Read a table with one row for each hypothesis."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._finite.problem import Problem
from bayes_gbs._formats.files import MAX_CELLS, too_many_cells
from bayes_gbs._formats.interpret import Interpreter
from bayes_gbs._formats.questions import read_questions
from bayes_gbs._formats.sheet import Sheet, read_sheet, told_apart
from bayes_gbs._keys.key import Character, Key
from bayes_gbs._keys.likelihood import read_condition
from bayes_gbs._keys.problem import column_of, key_problem
from bayes_gbs._support import notation
from bayes_gbs._support.checks import distribution, within
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import listing, quoted

LAYOUTS = ("wide", "transposed", "long")
File = str | PathLike[str]


def read_table(
    path: File,
    *,
    noise: Any = 0.05,
    none_of_these: float = 0.05,
    name: str | bool | None = None,
    group: str | None = None,
    ignore: Iterable[str] = (),
    blank: str | None = None,
    repeat: bool = False,
    prior: Any = None,
    questions: File | None = None,
    layout: str = "wide",
    decimal: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> Problem:
    """Read a CSV, TSV or xlsx table with a row for each hypothesis and a column for each query.

    An entry is yes or no, a state, several states (``a|b``), a number, a range (``10..20``), unknown (``?``) or
    inapplicable (``n/a``). What the reader had to decide is in the problem's ``notes``.

    Parameters
    ----------
    noise
        The chance of a wrong answer, in any form that `Problem` takes.
    none_of_these
        The prior probability that the truth is not in the table.
    name
        The column of names: the first by default, or False to number the rows.
    group
        A column of groups. The search then aims at the group, stops on its mass and names it in ``best``.
    ignore
        Columns to leave out.
    blank
        "no", "unknown" or "inapplicable". By default "no" if the table has nothing but one mark and blanks,
        and otherwise "unknown".
    repeat
        Whether a query may be asked again, for fresh evidence.
    prior
        A column of weights (by default one headed "prior", if it holds numbers), a file of names and weights,
        or the weights themselves.
    questions
        A file that gives queries their wording, cost, noise and conditions.
    layout
        "wide"; "transposed", with a column for each hypothesis; or "long", with rows of hypothesis, query
        and optionally the cell.
    decimal
        The decimal mark, where a number such as 1,250 leaves it in doubt.
    encoding, separator
        Those of the text files, such as "shift_jis" and "|". By default they are found, among UTF-8, UTF-16,
        UTF-32 and Windows-1252, and among comma, semicolon and tab.
    """
    none_of_these, ignore = within("none_of_these", none_of_these, 0, 1, "[)"), column_names(ignore)
    if layout not in LAYOUTS:
        raise ValueError(f"layout must be one of {listing(LAYOUTS)}, not {quoted(layout)}")
    read = partial(read_sheet, encoding=encoding, separator=separator)
    sheet = read(path, transposed=layout == "transposed")
    sheet = _widened(sheet, name) if layout == "long" else sheet
    key = _key(
        sheet,
        name,
        layout,
        group,
        ignore,
        prior,
        None if questions is None else read(questions),
        blank,
        decimal,
    )
    from_file = isinstance(prior, PathLike) or (isinstance(prior, str) and sheet.lookup(prior) is None)
    if from_file:
        key = replace(key, weights=_weights_from_file(read(prior), key.taxa))
    options = {
        "none_of_these": none_of_these,
        "name": name,
        "group": group,
        "ignore": ignore,
        "blank": blank,
        "repeat": bool(repeat),
        "layout": layout,
        "decimal": decimal,
        "questions": file_option(questions),
        "prior": file_option(prior) if from_file else prior if isinstance(prior, str) else None,
    }
    source = source_of("read_table", sheet, options, encoding, separator)
    problem = key_problem(key, noise=noise, none_of_these=none_of_these, repeat=bool(repeat), source=source)
    return problem if prior is None or isinstance(prior, str | PathLike) else problem.replace(prior=prior)


def _key(
    sheet: Sheet,
    name: str | bool | None,
    layout: str,
    group: str | None,
    ignore: list[str],
    prior: Any,
    questions: Sheet | None,
    blank: str | None,
    decimal: str | None,
) -> Key:
    first = name is None or name is True or layout == "long"
    name_column = None if name is False else 0 if first else sheet.find(name, "name")
    group_column = None if group is None else sheet.find(group, "group")
    ignored = [sheet.find(column, "ignore") for column in ignore]
    taxa, notes = _names(sheet, name_column)
    if name is None and sheet.lookup("name") and layout != "long":
        notes.append('The names are taken from the first column; the option name can choose "name" instead.')
    prior_column = _prior_column(sheet, prior, [name_column, group_column, *ignored])
    if prior is None and prior_column is not None:
        notes.append('The column "prior" is read as the prior.')
    set_aside = [name_column, group_column, prior_column, *ignored]
    characters, more = read_characters(sheet, set_aside, questions, blank, decimal)
    groups = None if group_column is None else categories(sheet, group_column, "group")
    weights = None if prior_column is None else _weights(sheet, prior_column)
    return Key(taxa, characters, weights, groups, (*sheet.notes, *notes, *more))


def read_characters(
    sheet: Sheet, set_aside: Sequence[int | None], questions: Sheet | None, blank: Any, decimal: str | None
) -> tuple[tuple[Character, ...], list[str]]:
    """The columns that are not set aside, and notes."""
    kept = [j for j in range(len(sheet.header)) if j not in set_aside]
    if not kept:
        raise ValueError(
            f"{sheet.path} has no column left to ask about: it has {listing(sheet.header)}; "
            "separate its columns with commas, semicolons or tabs, or give the option separator"
        )
    others = [sheet.header[j] for j in set_aside if j is not None]
    described, notes = read_questions(questions, [sheet.header[j] for j in kept], others)
    interpreter, columns = Interpreter(sheet, kept, blank, decimal), list(zip(kept, described, strict=True))
    characters = [interpreter.character(*column) for column in progress(columns, "reading columns")]
    for place, (index, about) in enumerate(columns):
        if voids := [
            _implies(characters[other], *condition) for other, *condition in about.question.conditions
        ]:
            characters[place] = interpreter.character(index, about, np.any(voids, axis=0))
    return tuple(characters), list(dict.fromkeys([*interpreter.notes, *notes]))


def source_of(
    reader: str, sheet: Sheet, options: dict[str, Any], encoding: str | None, separator: str | None
) -> dict[str, Any]:
    """A reader's call, as a saved search records it."""
    given = {name: value for name, value in (("encoding", encoding), ("separator", separator)) if value}
    return {"reader": reader, "path": str(sheet.path.resolve()), "options": options | given}


def options_of(source: dict[str, Any], locate: Callable[[str], File] = str) -> dict[str, Any]:
    """The arguments that `source_of` recorded. ``locate`` finds a file that one of them names."""
    options = source["options"].items()
    return {name: locate(value["path"]) if isinstance(value, dict) else value for name, value in options}


def categories(sheet: Sheet, column: int, what: str) -> tuple[tuple[str, ...], np.ndarray]:
    """The distinct values of a column without blanks, in any letter case, and each row's place among them."""
    found: dict[str, tuple[int, str]] = {}
    places = [
        found.setdefault(notation.key(text), (len(found), text))[0] for text in sheet.filled(column, what)
    ]
    return tuple(text for _, text in found.values()), np.array(places)


def column_names(names: Iterable[str] | None) -> list[str]:
    """One name, or several, as a list."""
    return [names] if isinstance(names, str) else [str(name) for name in (() if names is None else names)]


def file_option(path: File | None) -> dict[str, str] | None:
    """A reader's option that names a file, as a saved search records it."""
    return None if path is None else {"path": str(Path(path).resolve())}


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


def _prior_column(sheet: Sheet, prior: Any, taken: list[int | None]) -> int | None:
    if isinstance(prior, str) and (sheet.lookup(prior) is not None or not Path(prior).is_file()):
        return sheet.find(prior, "prior")
    column = sheet.lookup("prior")
    if column is None or column in taken:
        return None
    return column if any(notation.number(text) is not None for text in sheet.texts(column)) else None


def _weights(sheet: Sheet, column: int) -> np.ndarray:
    texts = sheet.texts(column)
    mark = notation.decimal_mark(texts, sheet.decimal)
    weights = [notation.number(text, mark) for text in texts]
    for row, weight in enumerate(weights):
        if weight is None or weight < 0:
            raise ValueError(
                f"{sheet.where(row, column)}: a prior must be a number, 0 or more, not {quoted(texts[row])}"
            )
    return np.array(weights)


def _weights_from_file(sheet: Sheet, hypotheses: Sequence[Any]) -> np.ndarray:
    if len(sheet.header) < 2:
        raise ValueError(f"{sheet.path} must have a column of names and then one of weights")
    names = {notation.key(str(name)): name for name in hypotheses} | {str(name): name for name in hypotheses}
    written = [
        names.get(name, names.get(notation.key(name), name)) for name in told_apart(sheet.filled(0, "name"))
    ]
    weights = _weights(sheet, sheet.lookup("prior", "weight", "count") or 1)
    return distribution(f"the prior in {sheet.path}", dict(zip(written, weights, strict=True)), hypotheses)


def _widened(sheet: Sheet, name: str | bool | None) -> Sheet:
    """Turn rows of (hypothesis, query) or (hypothesis, query, cell) into a row for each hypothesis."""
    if len(sheet.header) not in (2, 3):
        raise ValueError(
            f"{sheet.path} has {len(sheet.header)} columns; a long list has hypothesis, query and perhaps value"
        )
    first = sheet.find(name, "name") if isinstance(name, str) else 0
    second, *third = (j for j in range(len(sheet.header)) if j != first)
    (names, rows), (queries, columns) = categories(sheet, first, "name"), categories(sheet, second, "query")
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
