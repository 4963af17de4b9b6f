"""The optional file that describes a table's queries, one row for each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bayes_gbs._jobs.identification.keys.key import Help, Order, Question, cost_of, pictures_in
from bayes_gbs._sheets.columns import n_indexes
from bayes_gbs._sheets.decimals import plain_numbers
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support import notation
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import listing, quoted

_NUMERIC = ("cost", "noise", "false_positive", "false_negative", "reliability")
#: The columns that are read. A heading may also have spaces for the underscores, or be a synonym.
_FIELDS = (*_NUMERIC, *"wording ask do_not_ask inapplicable_if states unit type help picture".split())
_SYNONYMS = {"wording": ("text", "prompt"), "picture": ("pictures",)}
#: Types of character that are states even when written as numbers; the short ones are DELTA's.
_ORDERS: dict[str, Order] = {
    **dict.fromkeys(("states", "categorical", "um"), "listed"),
    **dict.fromkeys(("ordered", "ordinal", "om"), "ordered"),
    "circular": "circular",
}


class Description(NamedTuple):
    """What the file says of one query: how to ask it, states to allow, and the ``type`` that it gives."""

    question: Question = Question()
    states: tuple[str, ...] = ()
    type: str = ""

    @property
    def order(self) -> Order | None:
        """The order of its states, if the type says that it has states."""
        return _ORDERS.get(self.type)

    def as_text(self) -> Description:
        return Description(replace(self.question, ask=False, is_text=True), self.states, "states")


def read_questions(
    sheet: Sheet | None, queries: Sequence[str], others: Sequence[str], decimal: str | None = None
) -> tuple[list[Description], list[str]]:
    """A `Description` of each query, and notes. Rows about ``others``, columns that are no query, are passed over."""
    questions = [Description()] * len(queries)
    if sheet is None:
        return questions, []
    name_column = sheet.lookup("query", "question", "column", "name") or n_indexes(sheet)
    found = {name: sheet.lookup(name, name.replace("_", " "), *_SYNONYMS.get(name, ())) for name in _FIELDS}
    columns = {field: column for field, column in found.items() if column is not None}
    numbers = _numbering([*queries, *others])
    values = {field: plain_numbers(sheet, columns[field], decimal) for field in _NUMERIC if field in columns}
    seen = set()
    for row, name in enumerate(sheet.filled(name_column, "query's name")):
        query = numbers.get(name, numbers.get(notation.key(name)))
        if query is None or query in seen:
            fault = "is described twice"
            if query is None:
                fault = f"is no column of the table: {listing(queries)}"
            raise ValueError(
                f"{sheet.where(row, name_column)}: {quoted(name)} {fault}; correct or delete this row"
            )
        seen.add(query)
        if query < len(queries):
            questions[query] = _Row(sheet, row, columns, values).description(numbers, len(queries))
    used = {*range(n_indexes(sheet)), name_column, *columns.values()}
    unused = [name for j, name in enumerate(sheet.header) if j not in used]
    return questions, [f"{sheet.path.name}: no use is made of {listing(unused)}."] if unused else []


def asked_columns(sheet: Sheet | None, header: Sequence[str]) -> set[int]:
    """The columns of a table that the file of questions describes and asks."""
    described = read_questions(sheet, header, (), ".")[0]  # Its numbers do not matter here.
    return {column for column, about in enumerate(described) if about != Description() and about.question.ask}


def _numbering(names: Sequence[str]) -> dict[str, int]:
    """Each column's place by its name and, as for "10. ligule", by the number that begins it."""
    numbered = {match[1]: j for j, name in enumerate(names) if (match := re.match(r"(\d+)\.\s", name))}
    exact = {name: j for j, name in enumerate(names)}
    return numbered | {notation.key(name): j for name, j in exact.items()} | exact


@dataclass(frozen=True)
class _Row:
    sheet: Sheet
    row: int
    columns: dict[str, int]
    values: dict[str, list[float | None]]

    def description(self, numbers: dict[str, int], n_queries: int) -> Description:
        noise = self.number("noise", 0, 0.5, "[)")
        rates = [self.number(field, 0, 0.5, "[)") for field in ("false_positive", "false_negative")]
        false_positive, false_negative = (noise if rate is None else rate for rate in rates)
        reliability = self.number("reliability", 0, 10, "[]")
        question = Question(
            wording=self.text("wording") or None,
            cost=self.number("cost", 0, 1e100, "()") or cost_of(reliability),
            rates=(false_positive, false_negative),
            ask=self.truth("ask") is not False and not self.truth("do_not_ask"),
            conditions=tuple(condition for condition in self.conditions(numbers) if condition[0] < n_queries),
            unit=self.text("unit"),
            help=Help(self.text("help"), pictures_in(self.text("picture"), self.sheet.path.parent)),
        )
        states = tuple(notation.alternatives(self.text("states")))
        return Description(question, states, notation.key(self.text("type")))

    def text(self, field: str) -> str:
        return self.sheet.cell(self.row, self.columns[field]) if field in self.columns else ""

    def where(self, field: str) -> str:
        return self.sheet.where(self.row, self.columns[field])

    def number(self, field: str, low: float, high: float, ends: str) -> float | None:
        if not (text := self.text(field)):
            return None
        value = self.values[field][self.row]
        return within(f"{self.where(field)}: it", text if value is None else value, low, high, ends)

    def truth(self, field: str) -> bool | None:
        truth = notation.yes_or_no(self.text(field))
        if truth is None and self.text(field):
            raise ValueError(f"{self.where(field)}: write yes or no, not {quoted(self.text(field))}")
        return truth

    def conditions(self, numbers: dict[str, int]) -> list[tuple[int, str, str]]:
        """Read ``query=answer; query=answer``, although a name may itself hold a semicolon or an equals sign."""
        found, pending = [], ""
        for part in self.text("inapplicable_if").split(";"):
            pending = f"{pending};{part}" if pending.strip() else part
            for sign in re.finditer("=", pending):
                name, answer = pending[: sign.start()].strip(), pending[sign.end() :].strip()
                if (query := numbers.get(name, numbers.get(notation.key(name)))) is not None:
                    found.append((query, answer, self.where("inapplicable_if")))
                    pending = ""
                    break
        if pending.strip():
            raise ValueError(
                f"{self.where('inapplicable_if')}: {quoted(pending.strip())} is not "
                "query=answer with a column of the table as the query"
            )
        return found
