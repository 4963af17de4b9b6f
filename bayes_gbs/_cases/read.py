"""Learn a problem from a file of labelled cases."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bayes_gbs._cases import cache
from bayes_gbs._cases.cases import Cases
from bayes_gbs._cases.exemplars import exemplar_space
from bayes_gbs._cases.likelihood import Learned
from bayes_gbs._cases.posterior import forest_space
from bayes_gbs._cases.reading import Reading
from bayes_gbs._cases.screening import giveaways
from bayes_gbs._cases.validation import learn
from bayes_gbs._finite.problem import Problem, problem_of
from bayes_gbs._formats.table import File
from bayes_gbs._support.text import counted, listing, percent, quoted

#: With fewer held-out searches, or a wider margin, the notes call the probabilities rough.
_FEW, _WIDE = 200, 0.05
_LEARNED, _ROUGH = "Learned from", "The probabilities are rough"


def read_cases(
    path: File,
    *,
    label: str | None = None,
    none_of_these: float = 0.05,
    ignore: Iterable[str] = (),
    blank: str | None = None,
    questions: File | None = None,
    decimal: str | None = None,
    overclaim: float = 0.0,
    settings: Sequence[float] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    keep: Iterable[str] = (),
    spellings: str = "auto",
    cache: bool = True,
    sheet: str | None = None,
) -> Problem:
    """Learn each label's answers, and the prior, from a table with one row for each observed case.

    The model is `models.case_forest`, calibrated by cross-validation on the cases. The problem's ``notes`` say how
    the held-out searches went, and what the reader had to decide. Rows with no label are left out.

    Parameters
    ----------
    label
        The column of labels; the first by default.
    none_of_these, ignore, blank, questions, decimal, encoding, separator, sheet
        As for `read_table`.
    overclaim
        The most by which held-out searches may claim more than their accuracy, one standard error included.
        A larger value saves questions.
    settings
        (smoothing, blur, resemblance, temper), to use `models.case_response` instead, with no cross-validation.
    keep
        Columns to use although they look like row numbers, identifiers, timestamps or free text. If the column
        of labels is among them, ``NA`` and ``n/a`` are labels.
    spellings
        Labels that differ only in case or spacing: "merge" them, keep them "apart", or with "auto" keep them
        apart where their cases clearly differ.
    cache
        Whether to keep what was learned on disk, and use it when the same cases are read again. The folder is the
        user's own for caches, or else that in the environment variable ``BAYES_GBS_CACHE``.
    """
    return problem_from(Reading(**locals()))


def problem_from(reading: Reading) -> Problem:
    sheet, _, _, cases, notes = reading.table()
    source = reading.source(sheet)
    del sheet  # Its text can take as much memory as the forest.
    if reading.settings is None:
        forest, blend, learned = _lesson(cases, reading)
        space = forest_space(cases, forest, blend, reading.none_of_these, reading.overclaim)
    else:
        space, learned = exemplar_space(cases, reading.settings, reading.none_of_these), _warnings(cases)
    return problem_of(replace(space, source=source), notes=[*notes, *learned])


def calibration_notes(problem: Problem) -> list[str]:
    """Those of the notes that say how far to trust the probabilities."""
    return [note for note in problem.notes if note.startswith((_LEARNED, _ROUGH))]


def _lesson(cases: Cases, reading: Reading) -> cache.Lesson:
    subject = (
        Learned.unweighed(cases).fingerprint(),
        cases.answers.queries,
        cases.labels,
        reading.none_of_these,
        reading.overclaim,
    )
    path = cache.place_of(subject) if reading.cache else None
    if path is not None and (lesson := cache.recall(path)) is not None:
        return lesson
    forest, blend, (n, right, claimed, questions) = learn(cases, reading.none_of_these, reading.overclaim)
    # Two standard errors, after Agresti and Coull, so that a few searches that were all right do not give 0.
    margin = 2 * math.sqrt((n * right + 2) * (n - n * right + 2) / (n + 4) ** 3)
    points = counted(max(round(100 * margin), 1), "point")
    notes = [
        *_warnings(cases),
        f"{_LEARNED} {len(cases):,} cases, and calibrated on {n:,} of them held out. Those searches claimed "
        f"{percent(claimed)} and were right {percent(right)} of the time, in {questions:.1f} questions.",
        *[f"{_ROUGH}: from so few searches, even their mean may be off by {points}."]
        * (n < _FEW or margin > _WIDE),
    ]
    lesson = cache.Lesson(forest, blend, notes)
    return lesson if path is None else lesson._replace(notes=notes + cache.remember(path, lesson))


def _warnings(cases: Cases) -> list[str]:
    notes = [
        f"The column {quoted(query)} alone gives the label away. If it is known only after the diagnosis, "
        "leave it out with the option ignore."
        for query in giveaways(cases)
    ]
    if single := [cases.labels[own] for own in np.flatnonzero(np.bincount(cases.label) == 1)]:
        notes.append(f"Labels with one case only, in case any is misspelled: {listing(single)}.")
    return notes
