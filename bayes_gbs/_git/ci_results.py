"""Reading results from CI: a table, lines of a commit and its result, or JSON objects."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from bayes_gbs._formats.files import open_records
from bayes_gbs._git import verdicts
from bayes_gbs._git.logs import colourless
from bayes_gbs._git.numbers import Measured, written
from bayes_gbs._git.subjects import Subject
from bayes_gbs._support import notation
from bayes_gbs._support.text import listing, quoted

#: Headings, without case or punctuation.
_COMMIT = re.compile(r"(?:head|git|commit)*(?:commit|sha1?|hash|rev|revision)(?:id)?|item|version")
_NUMBER = re.compile(
    r"(?:value|result|time|seconds|duration|elapsed|mean|median|score|(?=[mnu]s))(?:in)?(?:([mnu]s)|s)?"
)
_FAILED, _PASSED = re.compile("(?:is)?fail(?:ed|ure)?"), re.compile("(?:is)?(?:pass(?:ed)?|success|ok)")
_STATUS = re.compile("exit(?:code|status)?|returncode|rc")

#: The number of a row, and its cells.
_Line = tuple[int, list[str]]
#: A commit, or None if it is unknown; and its answer, or None if the run gave none.
PastResult = tuple[str | None, bool | Measured | None]


def read_results(path: Path, text: str | None, subject: Subject, *, numbers: bool) -> list[PastResult]:
    """One for each row. ``text`` is the file's, unless it is a workbook."""
    is_json = text is not None and re.match(r"\s*(?:\[\s*)?\{", text)
    rows = _objects(path, str(text)) if is_json else _table(path, subject)
    known = subject.names({cell for _, cells in rows for cell in cells})
    start = next((place for place, (_, cells) in enumerate(rows) if known.keys() & cells), None)
    if start is None:
        raise ValueError(
            f"{path} names no {subject.noun} of this search; give one and its result on each line"
        )
    # Rows of commits that are unknown here may come before the first that is known.
    headed = [place for place in range(start) if not any(map(_is_data, rows[place][1]))]
    header = max((rows[place][1] for place in reversed(headed)), key=_filled, default=[])
    body = [row for row in rows[headed[-1] + 1 if headed else 0 :] if row[1] != header]
    columns = list(zip_longest(*(cells for _, cells in body), fillvalue=""))
    headings = [re.sub(r"\W|_", "", cell.lower()) for cell in [*header, *[""] * len(columns)]]

    def likeness(column: int) -> tuple[bool, int]:
        """A column of branches names commits too, but few."""
        distinct = len({known[cell] for cell in columns[column] if cell in known})
        return bool(distinct and _COMMIT.fullmatch(headings[column])), distinct

    which = max(range(len(columns)), key=likeness)
    others = {column: cells for column, cells in enumerate(columns) if column != which and any(cells)}
    column, parse = (_numbers if numbers else _verdicts)(path, others, headings)
    found: list[PastResult] = []
    for (number, _), commit, cell in zip(body, columns[which], columns[column], strict=True):
        answer = None if verdicts.says_nothing(cell) else parse(cell)
        if answer is None and commit in known and not verdicts.says_nothing(cell):
            wanted = "a number" if numbers else "pass, fail or skip"
            raise ValueError(f"{path}, row {number}: {quoted(cell)} is no result; write {wanted}")
        found.append((known.get(commit), answer))
    return found


def _verdicts(
    path: Path, columns: Mapping[int, Sequence[str]], headings: list[str]
) -> tuple[int, Callable[[str], bool | None]]:
    counts = {
        column: sum(verdicts.failed(cell) is not None for cell in cells) for column, cells in columns.items()
    }
    worded = [column for column, count in counts.items() if count]
    for column in columns:
        if _STATUS.fullmatch(headings[column]) and not worded:
            return column, lambda cell: int(cell) != 0 if re.fullmatch(r"-?\d{1,9}", cell) else None
        flags = all(notation.truth(cell) is not None or not cell for cell in columns[column])
        if flags and _FAILED.fullmatch(headings[column]):
            return column, notation.truth
        if flags and _PASSED.fullmatch(headings[column]):
            return column, lambda cell: not notation.truth(cell)
    full = [column for column in worded if 2 * counts[column] > max(counts.values())]
    if len({tuple(map(verdicts.failed, columns[column])) for column in full}) > 1:
        raise ValueError(f"{path} has several columns of results; keep only that of this test")
    if not full:
        raise ValueError(
            f"{path} has no column of pass and fail; write those words, or head a column of 0 and 1 "
            "with passed, failed or exit code, or add --measure for numbers"
        )
    return full[0], verdicts.failed


def _numbers(
    path: Path, columns: Mapping[int, Sequence[str]], headings: list[str]
) -> tuple[int, Callable[[str], Measured | None]]:
    numeric = [column for column, cells in columns.items() if any(map(written, cells))]
    chosen = [column for column in numeric if _NUMBER.fullmatch(headings[column])] or numeric
    if len(chosen) != 1:
        names = listing([headings[column] or column + 1 for column in chosen])
        cause = (
            f"several columns of numbers, {names}; keep one" if chosen else "no column of numbers; add one"
        )
        raise ValueError(f"{path} has {cause}")
    mark = notation.decimal_mark(columns[chosen[0]], None)
    if mark is None:
        raise ValueError(
            f"{path} has commas that may mark decimals or thousands; write its numbers as 1234.5"
        )
    unit = (named := _NUMBER.fullmatch(headings[chosen[0]])) and named[1]

    def parse(cell: str) -> Measured | None:
        found = written(notation.with_points(unicodedata.normalize("NFKC", cell), mark))
        return found and Measured(found.value, found.unit or unit or "")

    return chosen[0], parse


def _table(path: Path, subject: Subject) -> list[_Line]:
    rows = [
        (number, [colourless(cell).strip() for cell in cells]) for number, cells in open_records(path).rows
    ]
    rows = [(number, cells) for number, cells in rows if any(cells) and not cells[0].startswith("# ")]
    if all(len(cells) == 1 for _, cells in rows):
        return [(number, _divided(cells[0], subject)) for number, cells in rows]
    return rows


def _divided(line: str, subject: Subject) -> list[str]:
    """A line with no separator: words, or NAME=RESULT, or an item with spaces and then its result."""
    for sign in reversed(list(re.finditer(r"\s*[=:|]\s*|\s+", line))):
        if line[: sign.start()] in subject.history.numbers and subject.noun == "item":
            return [line[: sign.start()], line[sign.end() :]]
    return re.split(r"\s*[=|]\s*|:?\s+(?![mnuµ]?s$)", line.strip("| "))


def _objects(path: Path, text: str) -> list[_Line]:
    """An array of objects, one on each line, or an object that holds such an array."""
    try:
        decoder, values, rest = json.JSONDecoder(), [], text.strip()
        while rest:
            value, end = decoder.raw_decode(rest)
            values += value if isinstance(value, list) else [value]
            rest = rest[end:].lstrip()
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not complete JSON ({error}); save it again") from None
    objects = [value for value in values if isinstance(value, dict)]
    if len(objects) == 1:
        inner = [own for value in objects[0].values() if isinstance(value, list) for own in value]
        objects = [own for own in inner if isinstance(own, dict)] or objects
    keys = list(dict.fromkeys(key for own in objects for key in own))
    return list(enumerate([keys, *([_cell(own.get(key)) for key in keys] for own in objects)]))


def _cell(value: Any) -> str:
    return "" if value is None or isinstance(value, dict | list) else str(value)


def _is_data(cell: str) -> bool:
    is_heading = _FAILED.fullmatch(cell.lower()) or _PASSED.fullmatch(cell.lower())
    return bool(written(cell) or re.fullmatch("[0-9a-f]{7,}", cell)) or (
        verdicts.failed(cell) is not None and not is_heading
    )


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))
