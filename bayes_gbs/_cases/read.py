"""Learn a problem from a file of labelled cases."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayes_gbs._cases.model import Cases, Settings
from bayes_gbs._cases.validation import choose
from bayes_gbs._finite.problem import Problem, problem_of
from bayes_gbs._formats.sheet import Sheet, read_sheet
from bayes_gbs._formats.table import File, categories, column_names, file_option, read_characters, source_of
from bayes_gbs._keys.likelihood import MOST_OUTCOMES
from bayes_gbs._keys.problem import column_of
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import percent, quoted

#: The most cases × outcomes, and the most labels × outcomes.
MAX_ENTRIES, MAX_LABEL_ENTRIES = 5 * 10**7, 10**6
OVERCLAIM = 0.03


def read_cases(
    path: File,
    *,
    label: str | None = None,
    none_of_these: float = 0.05,
    ignore: Iterable[str] = (),
    blank: str | None = None,
    questions: File | None = None,
    decimal: str | None = None,
    overclaim: float = OVERCLAIM,
    settings: Sequence[float] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> Problem:
    """Learn each label's answers, and the prior, from a table with one row for each observed case.

    The model is `models.case_response`, and cross-validation on the cases chooses its settings. The problem's
    ``notes`` give them, with the accuracy and the claims of held-out searches.

    Parameters
    ----------
    label
        The column of labels; the first by default.
    none_of_these, ignore, blank, questions, decimal, encoding, separator
        As for `read_table`.
    overclaim
        The most by which held-out searches may claim more than their accuracy, one standard error included.
        A smaller value costs questions.
    settings
        (smoothing, blur, resemblance, temper), to skip the cross-validation.
    """
    none_of_these, overclaim = (
        within("none_of_these", none_of_these, 0, 1, "[)"),
        within("overclaim", overclaim, 0, 1),
    )
    ignore = column_names(ignore)
    sheet, cases, notes = tabulate(path, label, ignore, blank, questions, decimal, encoding, separator)
    if settings is None:
        chosen, accuracy, claimed = choose(cases, overclaim)
        notes.append(
            f"Learned from {len(cases.label):,} cases: {', '.join(f'{k} {v:g}' for k, v in chosen._asdict().items())}. "
            f"In cross-validation, searches claimed {percent(claimed)} and were right {percent(accuracy)} of the time."
        )
    else:
        chosen = _checked(settings)
    options: dict[str, Any] = {
        "label": label,
        "none_of_these": none_of_these,
        "ignore": ignore,
        "blank": blank,
        "decimal": decimal,
    }
    options |= {"questions": file_option(questions), "settings": list(chosen)}
    source = source_of("read_cases", sheet, options, encoding, separator)
    return problem_of(
        replace(cases.space(chosen, none_of_these), source=source), notes=[*sheet.notes, *notes]
    )


def tabulate(
    path: File,
    label: str | None = None,
    ignore: Iterable[str] = (),
    blank: str | None = None,
    questions: File | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> tuple[Sheet, Cases, list[str]]:
    """A file as it was read, its cases as outcomes, and the reader's notes."""
    read = partial(read_sheet, encoding=encoding, separator=separator)
    sheet = read(path)
    label_column = 0 if label is None else sheet.find(label, "label")
    labels, numbers = categories(sheet, label_column, "label")
    if len(labels) == len(numbers):
        raise ValueError(
            f"{sheet.path}: no label in {quoted(sheet.header[label_column])} occurs twice; name the column of "
            "labels, or read the file as a table"
        )
    set_aside = [label_column, *(sheet.find(column, "ignore") for column in column_names(ignore))]
    described = None if questions is None else read(questions)
    characters, notes = read_characters(sheet, set_aside, described, blank, decimal)
    columns = [column_of(character) for character in characters]
    n_bins = int(np.clip(math.sqrt(len(numbers)), 4, 32))
    outcomes = [column.outcomes(n_bins if column.kind == "numeric" else MOST_OUTCOMES) for column in columns]
    width = sum(map(len, outcomes))
    if len(numbers) * width > MAX_ENTRIES or len(labels) * width > MAX_LABEL_ENTRIES:
        raise ValueError(
            f"{sheet.path} has {len(numbers):,} cases and {len(labels):,} labels with {width:,} "
            "possible answers in all; "
            f"the limits are {MAX_ENTRIES:,} cases × answers and {MAX_LABEL_ENTRIES:,} labels × answers"
        )
    parts = [
        (column.masses(own)[0] * column.known[:, None])[column.codes]
        for column, own in zip(columns, outcomes, strict=True)
    ]
    queries, asked = tuple(own.name for own in characters), [own.question for own in characters]
    return sheet, Cases(labels, queries, columns, asked, outcomes, numbers, np.hstack(parts)), notes


def _checked(settings: Any) -> Settings:
    if np.ndim(settings) != 1 or len(settings) != 4:
        raise ValueError(f"settings must be (smoothing, blur, resemblance, temper), not {quoted(settings)}")
    limits = (1e6, "(]"), (1, "(]"), (1, "[)"), (1, "(]")
    named = zip(Settings._fields, settings, limits, strict=True)
    return Settings(*(within(name, value, 0, *limit) for name, value, limit in named))
