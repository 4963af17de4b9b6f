"""Learn a problem from a file of labelled cases."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from bayes_gbs._finite.problem import Problem
from bayes_gbs._jobs.identification.cases import cache
from bayes_gbs._jobs.identification.cases.cases import FEWEST_SUBJECTS, Cases
from bayes_gbs._jobs.identification.cases.likelihood import Learned
from bayes_gbs._jobs.identification.cases.membership import MOST_EXPOSURE
from bayes_gbs._jobs.identification.cases.posterior import forest_problem
from bayes_gbs._jobs.identification.cases.reading import Reading
from bayes_gbs._jobs.identification.cases.validation import Learning, learn
from bayes_gbs._jobs.identification.readers.table import File
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support.text import counted, listing, percent, quoted

#: With fewer held-out searches, or a wider margin, the notes call the probabilities rough.
_FEW, _WIDE = 200, 0.05
#: A query can be seen to give the label away only if guessing makes this many errors.
_FEWEST_ERRORS = 8
_LEARNED, _ROUGH, _PRIVATE = "Learned from", "The probabilities are rough", "Nothing in this model rests"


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
    encoding: str | None = None,
    separator: str | None = None,
    keep: Iterable[str] = (),
    spellings: str = "auto",
    cache: bool = True,
    sheet: str | None = None,
    subject: str | bool | None = None,
    private: bool = False,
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
    keep
        Columns to use although they look like row numbers, identifiers, timestamps or free text. If the column
        of labels is among them, ``NA`` and ``n/a`` are labels.
    spellings
        Labels that differ only in case, spacing or a final full stop: "merge" them, keep them "apart", or with
        "auto" keep them apart where their cases clearly differ.
    cache
        Whether to keep what was learned on disk, and use it when the same cases are read again. The folder is the
        user's own for caches, or else that in the environment variable ``BAYES_GBS_CACHE``.
    subject
        The column that says whom each case is of. It is never asked, and the rows of one subject are held out
        together. By default it is found by its heading or its cells; with none, near copies count as one subject.
        False takes each row for a subject of its own.
    private
        Learn the model that may be published: nothing in it rests on fewer than 10 subjects. Rarer states are left
        out, and rarer labels count as "none of these". This is not differential privacy.
    """
    return problem_from(Reading(**locals()))


def problem_from(reading: Reading, sheet: Sheet | None = None, questions: Sheet | None = None) -> Problem:
    """The problem learned from `Reading.table`."""
    table = reading.table(sheet, questions)
    source, cases, none_of_these, notes = reading.source(table), table.cases, table.none_of_these, table.notes
    del table  # Its text can take as much memory as the forest.
    forest, blend, learned = _fitted(cases, none_of_these, reading)
    problem = forest_problem(cases, forest, blend, none_of_these, reading.overclaim)
    return problem.changed(source=source, notes=(*notes, *learned))


def calibration_notes(problem: Problem) -> list[str]:
    """Those of the notes that say how far to trust the probabilities, and what the model gives away."""
    return [note for note in problem.notes if note.startswith((_LEARNED, _ROUGH, _PRIVATE))]


def _fitted(cases: Cases, none_of_these: float, reading: Reading) -> cache.FittedForest:
    """The forest of these cases, from the cache if it is there."""
    inputs = (
        Learned.unweighed(cases).fingerprint(),
        cases.answers.queries,
        cases.labels,
        cases.subject.tolist(),
        cases.private,
        none_of_these,
        reading.overclaim,
    )
    path = cache.path_of(inputs) if reading.cache else None
    if path is not None and (fitted := cache.load(path)) is not None:
        return fitted
    learning = learn(cases, none_of_these, reading.overclaim)
    fitted = cache.FittedForest(
        learning.forest, learning.blend, [*_warnings(cases), *_findings(cases, learning)]
    )
    return fitted if path is None else fitted._replace(notes=fitted.notes + cache.store(path, fitted))


def _findings(cases: Cases, learning: Learning) -> list[str]:
    """The notes on how the held-out searches went, and on what a private model gives away."""
    (searches, right, claimed, questions), n = learning.report, learning.subjects
    of_subjects = f" of {cases.n_subjects:,} subjects" if cases.n_subjects < len(cases) else ""
    notes = [
        f"{_LEARNED} {len(cases):,} cases{of_subjects}, and calibrated on {searches:,} of them held out. "
        f"Those searches claimed {percent(claimed)} and were right {percent(right)} of the time, "
        f"in {questions:.1f} questions."
    ]
    # Two standard errors, after Agresti and Coull, so that a few searches that were all right do not give 0.
    margin = 2 * math.sqrt((n * right + 2) * (n - n * right + 2) / (n + 4) ** 3)
    if n < _FEW or margin > _WIDE:
        points = counted(max(round(100 * margin), 1), "point")
        notes.append(f"{_ROUGH}: from so few searches, even their mean may be off by {points}.")
    if cases.private:
        notes.append(
            f"{_PRIVATE} on fewer than {FEWEST_SUBJECTS} subjects. In a test it ranked a case that it had learned from "
            f"above one that it had not {learning.exposure:.0%} of the time, where chance is 50%. "
            "This is not differential privacy."
        )
        if learning.exposure > MOST_EXPOSURE:
            notes.append(
                f"With so few subjects, no smoothing brought that share down to {MOST_EXPOSURE:.0%}."
            )
    return notes


def _warnings(cases: Cases) -> list[str]:
    notes = [
        f"The column {quoted(query)} alone gives the label away. If it is known only after the diagnosis, "
        "leave it out with the option ignore."
        for query in _giveaways(cases)
    ]
    if single := [cases.labels[label] for label in np.flatnonzero(np.bincount(cases.label) == 1)]:
        notes.append(f"Labels with one case only, in case any is misspelled: {listing(single)}.")
    return notes


def _giveaways(cases: Cases) -> list[str]:
    """The queries that alone leave under a twentieth of the errors of guessing the commonest label.

    Each case is judged by the others with its answer, so that states which occur once score nothing. Labels that
    occur once could only be errors, and do not count.
    """
    answers, all_counts, found = cases.answers, cases.counts()[np.bincount(cases.label) > 1], []
    for query, counts in zip(answers.queries, np.split(all_counts, answers.starts[1:], axis=1), strict=True):
        total, ranked = counts.sum(), np.sort(np.vstack([counts, np.zeros(counts.shape[1])]), axis=0)
        errors = total - ranked[-1] @ (ranked[-1] - 1 > ranked[-2])
        guessing = total - counts.sum(axis=1).max()
        if total >= len(cases) / 2 and guessing >= _FEWEST_ERRORS and errors < guessing / 20:
            found.append(query)
    return found
