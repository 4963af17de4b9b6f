"""Add a search's answers, and its label, to the file of cases."""

from __future__ import annotations

import csv
import io
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayes_gbs._finite.search import Search
from bayes_gbs._jobs.identification.cases.reading import MISSING_LABEL, NO_LABEL, CaseFile, Reading
from bayes_gbs._jobs.identification.keys.measurements import NumericColumn
from bayes_gbs._jobs.identification.keys.states import StateColumn
from bayes_gbs._sheets.files import is_formula, open_records
from bayes_gbs._support import notation
from bayes_gbs._support.disk import replace_file, writing
from bayes_gbs._support.text import quoted


def add_case(search: Search, label: Any = None) -> dict[str, str]:
    """Append a search's answers to the file that `read_cases` learned from, and return the new row by column.

    A question that was not answered gets ``?``. The row is written in the file's own encoding, separator and
    spellings, whole or not at all. The next `read_cases` learns from it, as does a saved search that is resumed.

    Parameters
    ----------
    label
        The true label, which may be a new one. None confirms the result of a finished search.
    """
    return appended(search, label, once=False)


def appended(search: Search, label: Any, *, once: bool) -> dict[str, str]:
    """`add_case`, which with ``once`` refuses a case that seems to have been added since the search began."""
    source = search.problem.source if isinstance(search, Search) else None
    if source is None or source["reader"] != "read_cases":
        raise ValueError("a case can be added only from a Search of a problem from read_cases")
    answers = {query: answer for query, answer in search.history if answer is not None}
    if not answers:
        raise ValueError("the search has no answers, so there is no case to add")
    label, reading, path = _label(search, label), Reading.of(source), Path(source["path"])
    reading = replace(reading, private=False)  # The file itself has every state and label.
    with writing(path):
        sheet = (table := reading.table()).sheet
        row = _row(table, answers, label)
        if once:
            _check_new(table, row, source.get("first_rows", source["rows"]))
        data = _with_row(reading, table, row)
        with tempfile.TemporaryDirectory() as folder:
            (draft := Path(folder) / path.name).write_bytes(data)
            _check_meaning(table, replace(reading, path=draft).table())
        replace_file(path, data)
    return dict(zip(sheet.header, row, strict=True))


def known_label(search: Search, text: str) -> str | None:
    """The one label that ``text`` spells, exactly or else in any letter case."""
    labels = search.problem.hypotheses
    alike = [label for label in labels if notation.key(label) == notation.key(text)]
    return text if text in labels else alike[0] if len(alike) == 1 else None


def _label(search: Search, label: Any) -> str:
    if label is None:
        if search.result.reason in ("running", "no_fit"):
            why = "is not finished" if search.result.best else "found no label that fits"
            raise ValueError(f"the search {why}, so there is nothing to confirm; give the true label")
        return str(search.result.best[0])
    text = str(label).strip() if np.isscalar(label) and label == label else ""
    known = known_label(search, text)
    if isinstance(label, float):  # As pandas has whole numbers in a column with gaps.
        known = known or known_label(search, text.removesuffix(".0"))
    if known is None and text in (*NO_LABEL, *MISSING_LABEL):
        raise ValueError(f"label must name the case's true label, not {quoted(label)}")
    return known or text


def _check_new(table: CaseFile, row: list[str], start: int) -> None:
    """Refuse a row that is among those from ``start`` on, if only with another label or without its last answers."""
    sheet = table.sheet
    asked = [sheet.header.index(query) for query in table.cases.answers.queries]
    for number, codes in zip(sheet.rows[start:], sheet.codes[start:], strict=True):
        if all(sheet.strings[codes[column]] in ("?", row[column]) for column in asked):
            raise ValueError(
                f"this case was already added to {sheet.path}, as row {number}; correct it there. "
                "If that is another case, give this one's answers without --state"
            )


def _row(table: CaseFile, answers: dict[str, Any], label: str) -> list[str]:
    """The cells of the new row. A column that is no question, such as the date, is left blank."""
    sheet, asked = table.sheet, table.cases.answers
    if gone := [query for query in answers if query not in asked.queries]:
        raise ValueError(
            f"{sheet.path} no longer has the question {quoted(gone[0])}; name it with the option keep"
        )
    cells = dict.fromkeys(sheet.header, "") | dict.fromkeys(asked.queries, "?")
    texts = {sheet.header[table.label_column]: label}
    for query, column in zip(asked.queries, asked.columns, strict=True):
        if query in answers and isinstance(column, NumericColumn):
            cells[query] = column.written(column.read(answers[query]))
            has_unit = column.unit and any(
                column.unit in text for text in sheet.texts(sheet.header.index(query))
            )
            if has_unit and cells[query][-1].isdecimal():
                cells[query] += f" {column.unit}"
        elif query in answers and isinstance(column, StateColumn):
            texts[query] = _as_the_file_has_it(table, query, column, answers[query])
    for text in texts.values():
        if is_formula(text) and text not in sheet.strings:
            raise ValueError(f"a spreadsheet would take {quoted(text)} for a formula; begin it with a letter")
    return list((cells | texts).values())


def _as_the_file_has_it(table: CaseFile, query: str, column: StateColumn, answer: str) -> str:
    """The answer in the file's spelling, such as "1" or "x" for "yes", and without "probably"."""
    with suppress(ValueError):  # It may be a new state.
        answer = column.respell(column.understand(answer)._replace(doubted=False))
    alike = [entry for entry, states in enumerate(column.entries) if column.spell(list(states)) == answer]
    rows = table.labelled[np.isin(column.codes, alike)]
    spellings = table.sheet.decoded(table.sheet.codes[rows, table.sheet.header.index(query)])
    return next((text for text in spellings if not notation.is_unknown(text)), answer)


def _with_row(reading: Reading, table: CaseFile, row: list[str]) -> bytes:
    """The bytes of the file with one more row."""
    path = table.sheet.path
    records = open_records(path, reading.encoding, reading.separator)
    if records.separator is None or records.encoding is None:
        raise ValueError(
            f"{path} is a workbook, which could lose its charts and formulas if it were rewritten; "
            f"save it as CSV, or add this row yourself: {row}"
        )
    width = next(len(fields) for number, fields in records.rows if number == table.sheet.rows[0])
    cells, line = dict(zip(table.sheet.columns.tolist(), row, strict=True)), io.StringIO()
    encoding = "utf-8" if records.encoding == "ascii" else records.encoding
    text = path.read_bytes().decode(encoding)
    end = next(end for end in ("\r\n", "\n", "\r") if end in text)
    csv.writer(line, delimiter=records.separator).writerow(cells.get(j + 1, "") for j in range(width))
    text += "" if text[-1] in "\r\n" else end
    try:
        return (text + line.getvalue()[:-2] + end).encode(encoding)
    except UnicodeEncodeError as error:
        unfit = quoted(error.object[error.start : error.end])
        raise ValueError(
            f"{path} is in {encoding}, which cannot hold {unfit}; save it as CSV (UTF-8)"
        ) from None


def _check_meaning(before: CaseFile, after: CaseFile) -> None:
    """Refuse a row that changes what other cells mean, as a "?" does in a sheet of ticks."""
    now = dict(zip(after.cases.answers.queries, after.cases.answers.columns, strict=True))
    for query, column in zip(before.cases.answers.queries, before.cases.answers.columns, strict=True):
        for row in np.unique(column.codes, return_index=True)[1] if query in now else ():
            if (then := column.text(row)) != now[query].text(row):
                place = before.sheet.where(before.labelled[row], before.sheet.header.index(query))
                raise ValueError(
                    f"{place}: adding the case would change its meaning from {quoted(then)} to "
                    f"{quoted(now[query].text(row))}; write that meaning out in the file, or give the option blank"
                )
