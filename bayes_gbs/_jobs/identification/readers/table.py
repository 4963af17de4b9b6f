"""Read a table with one row for each hypothesis, or a key in its own format."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_gbs._finite.problem import Problem
from bayes_gbs._jobs.identification.keys.key import Key
from bayes_gbs._jobs.identification.keys.problem import key_problem
from bayes_gbs._jobs.identification.readers import taxonomic
from bayes_gbs._jobs.identification.readers.spreadsheet import sheet_key
from bayes_gbs._jobs.identification.readers.weights import weights_from_file
from bayes_gbs._sheets.columns import column_of_names
from bayes_gbs._sheets.sheet import Sheet, read_sheet
from bayes_gbs._support.checks import within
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
    sheet: str | None = None,
    keep: Iterable[str] = (),
) -> Problem:
    """Read a table with a row for each hypothesis and a column for each query, or a key in a taxonomist's format.

    ``path`` is a CSV, TSV or xlsx file, an SDD or NEXUS file, or a folder in the format of DELTA or Identikit.

    An entry is yes or no, a state, several states (``a|b``), a number, a range (``10..20``), unknown (``?``) or
    inapplicable (``n/a``). What the reader had to decide is in the problem's ``notes``.

    Parameters
    ----------
    noise
        The chance of a wrong answer, in any form that `Problem` takes.
    none_of_these
        The prior probability that the truth is not in the table. Such a truth is taken to resemble some row.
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
    sheet
        The name of a workbook's sheet. By default the first that holds a table.
    keep
        Columns to ask although they look like identifiers, pictures or free text.
    """
    return TableReading(**locals()).problem()


@dataclass(frozen=True)
class TableReading:
    """The arguments of `read_table`.

    The last two come from a saved search. ``heading`` is that of the column which held the names: unless ``name`` says
    otherwise it still does, wherever it has moved. The ``optional`` columns to keep or ignore may have been deleted.
    """

    path: File
    noise: Any = 0.05
    none_of_these: float = 0.05
    name: str | bool | None = None
    group: str | None = None
    ignore: Iterable[str] = ()
    blank: str | None = None
    repeat: bool = False
    prior: Any = None
    questions: File | None = None
    layout: str = "wide"
    decimal: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    keep: Iterable[str] = ()
    heading: str | None = None
    optional: Sequence[str] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        if self.layout not in LAYOUTS:
            raise ValueError(f"layout must be one of {listing(LAYOUTS)}, not {quoted(self.layout)}")
        vars(self).update(
            none_of_these=within("none_of_these", self.none_of_these, 0, 1, "[)"),
            ignore=column_names(self.ignore),
            keep=column_names(self.keep),
            repeat=bool(self.repeat),
        )

    @classmethod
    def of(cls, source: dict[str, Any], noise: Any, locate: Callable[[str], File] = str) -> TableReading:
        """The reading that a problem's ``source`` recorded. ``locate`` finds a file that it names."""
        return cls(locate(source["path"]), noise, **options_of(source, locate))

    def problem(self, sheet: Sheet | None = None, questions: Sheet | None = None) -> Problem:
        """The problem in the files, or in a ``sheet`` and ``questions`` that were read some other way."""
        questions = questions if self.questions is None else self._read(self.questions)
        if sheet is None and (kind := taxonomic.format_of(self.path)):
            key, heading = self._taxonomic_key(kind, questions), None
        else:
            sheet = sheet or self._sheet()
            is_known = (
                self.name is None and self.heading is not None and sheet.lookup(self.heading) is not None
            )
            roles = replace(self, name=self.heading if is_known else self.name, **still_there(self, sheet))
            key = sheet_key(sheet, questions, roles)
            heading = self.heading if is_known else sheet.header[column_of_names(sheet)]
        prior = self.prior
        from_file = isinstance(prior, PathLike) or (
            isinstance(prior, str) and (not sheet or sheet.lookup(prior) is None)
        )
        if from_file:
            weights = weights_from_file(self._read(prior, headed=False), key.taxa, self.decimal)
            key = replace(key, weights=weights)
        names = ("none_of_these", "name", "group", "ignore", "blank", "repeat", "layout", "decimal")
        options = {name: getattr(self, name) for name in names} | {
            "questions": file_option(self.questions),
            "prior": file_option(prior) if from_file else prior if isinstance(prior, str) else None,
        }
        source = source_of("read_table", self, options | ({"keep": self.keep} if self.keep else {}))
        source |= {"heading": heading} if self.name is None else {}
        settings = {name: getattr(self, name) for name in ("noise", "none_of_these", "repeat")}
        problem = key_problem(key, source=source, **settings)
        return problem if prior is None or isinstance(prior, str | PathLike) else problem.replace(prior=prior)

    def _taxonomic_key(self, kind: str, questions: Sheet | None) -> Key:
        usual = dict.fromkeys(("name", "blank", "decimal", "sheet")) | {"layout": "wide", "keep": []}
        if unfit := [name for name, value in usual.items() if getattr(self, name) != value]:
            raise ValueError(
                f"the option {unfit[0]} is for spreadsheets, and {self.path} is in {kind}; leave it out"
            )
        key = taxonomic.read_key(Path(self.path), kind, self.encoding, self.separator)
        return taxonomic.adjusted(key, self.group, list(self.ignore), questions)

    def _sheet(self) -> Sheet:
        transposed, headed = self.layout == "transposed", not isinstance(self.name, str)
        return self._read(self.path, transposed=transposed, sheet=self.sheet, headed=headed)

    def _read(self, path: File, **options: Any) -> Sheet:
        return read_sheet(path, encoding=self.encoding, separator=self.separator, **options)


def source_of(reader: str, call: Any, options: dict[str, Any]) -> dict[str, Any]:
    """A reader's call, as a saved search records it."""
    given = {name: value for name in ("encoding", "separator", "sheet") if (value := getattr(call, name))}
    return {"reader": reader, "path": str(Path(call.path).resolve()), "options": options | given}


def options_of(source: dict[str, Any], locate: Callable[[str], File] = str) -> dict[str, Any]:
    """The arguments that `source_of` recorded. ``locate`` finds a file that one of them names."""
    options = source["options"]
    files = {name: locate(value["path"]) for name, value in options.items() if isinstance(value, dict)}
    optional = [*options.get("keep", ()), *options["ignore"]]
    return options | files | {"heading": source.get("heading"), "optional": optional}


def still_there(call: Any, sheet: Sheet) -> dict[str, Any]:
    """A reader's options ``keep`` and ``ignore``, without those ``optional`` columns that the sheet lacks."""
    gone = {name for name in call.optional if sheet.lookup(name) is None}
    return {role: [name for name in getattr(call, role) if name not in gone] for role in ("keep", "ignore")}


def column_names(names: Iterable[str] | None) -> list[str]:
    """One name, or several, as a list."""
    return [names] if isinstance(names, str) else [str(name) for name in (() if names is None else names)]


def file_option(path: File | None) -> dict[str, str] | None:
    """A reader's option that names a file, as a saved search records it."""
    return None if path is None else {"path": str(Path(path).resolve())}
