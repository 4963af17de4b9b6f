"""Identify every row of a sheet of specimens."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from bayes_gbs._core.loop import retell
from bayes_gbs._core.result import is_outside
from bayes_gbs._finite.conflicts import conflicts_with
from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._finite.search import Search
from bayes_gbs._jobs.identification.keys.likelihood import Described
from bayes_gbs._jobs.identification.readers.interpret import crosses, has_ticks
from bayes_gbs._jobs.identification.readers.table import File
from bayes_gbs._sheets.decimals import check_decimal, mark_of, note_on_points
from bayes_gbs._sheets.sheet import Sheet, read_sheet, told_apart
from bayes_gbs._support import notation
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import counted, listing, quoted

if TYPE_CHECKING:
    import pandas as pd

MAX_SPECIMENS, BLANKS = 100_000, ("unknown", "no")
#: A question that is still open. None skips one.
_OPEN = object()
_MOST_NOTED = 50
_FOUND = ("best", "probability", "none_of_these", "reason", "next_question")


def identify(
    problem: Problem,
    path: File,
    *,
    confidence: float = 0.95,
    seed: int = 0,
    blank: str = "unknown",
    decimal: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Give each row of a sheet to a search of a key or of cases, all its answers at once.

    The sheet's headings name questions, in any order. A ``?`` is a question that is still open, and so is a blank
    unless ``blank`` is "no", as for a sheet of ticks. An ``n/a`` that the table does not expect skips its question.
    The other columns are copied to the result, or else each specimen's ``row`` in the sheet. The reader's notes are in
    ``attrs["notes"]``.

    The result has the leader as ``best``, with its ``probability``: tied names are joined by "or". It is "none
    of these" where that is likelier. ``next_question`` is the best one to answer, unless the search has stopped.
    A note names the answers that conflict with the best. ``decimal``, ``encoding``, ``separator`` and ``sheet``
    are as for `read_table`.

    Examples
    --------
    >>> import bayes_gbs as gbs
    >>> found = gbs.identify(gbs.read_table(gbs.examples.MINERALS), gbs.examples.MINERALS)
    >>> bool((found["best"] == found["mineral"]).all())
    True
    """
    import pandas as pd

    likelihood = finite(problem).likelihood
    if not isinstance(likelihood, Described):
        raise ValueError("identify needs a problem from read_table or read_cases")
    check_decimal(decimal)
    if blank not in BLANKS:
        raise ValueError(f"blank must be 'unknown' or 'no', not {quoted(blank)}")
    specimens = read_sheet(path, encoding=encoding, separator=separator, sheet=sheet)
    if len(specimens.rows) > MAX_SPECIMENS:
        raise ValueError(f"{specimens.path} has over {MAX_SPECIMENS:,} specimens, the limit; split it")
    query_of, notes = _matched(specimens, list(problem.queries), likelihood), list(specimens.notes)
    if copied := {j: heading for j, heading in enumerate(specimens.header) if j not in query_of}:
        notes.append(f"Copied, since they are no questions: {listing([*copied.values()])}.")
    if blank == "unknown" and not specimens.codes[:, list(query_of)].all():
        notes.append(
            "Blank cells of specimens are questions that are still open; --specimen-blank no, or in Python blank, "
            'reads them as "no".'
        )
    ticked = has_ticks(specimens.strings)
    columns = [
        _answers(specimens, column, likelihood, query, blank, decimal, ticked, notes)
        for column, query in query_of.items()
    ]
    names = [problem.queries[query] for query in query_of.values()]

    @cache
    def found(answers: tuple[Any, ...]) -> tuple[Any, ...]:
        search = Search(problem, confidence=confidence, seed=seed)
        retell(search, [told for told in zip(names, answers, strict=True) if told[1] is not _OPEN])
        result = search.result
        rest = result.none_of_these, result.reason, search.ask()
        if is_outside(result):
            return ("none of these", result.none_of_these, *rest), []
        conflicts = conflicts_with(search.belief, result.best, search.answers)
        best = " or ".join(map(str, result.best))
        return (best, result.probability, *rest), [conflict.query for conflict in conflicts]

    rows = [found(answers) for answers in progress(list(zip(*columns, strict=True)), "identifying")]
    frame = pd.DataFrame([row for row, _ in rows], columns=list(_FOUND), dtype=object)
    frame = frame.astype(dict.fromkeys(_FOUND[1:3], float))
    conflicting = zip(specimens.rows, (queries for _, queries in rows), strict=True)
    doubted = [f"row {row} in {listing(queries)}" for row, queries in conflicting if queries]
    if doubted:
        notes.append(
            f"{counted(len(doubted), 'specimen')} may not be in the key, since answers conflict with the best: "
            f"{'; '.join(doubted[:_MOST_NOTED])}{'; and more' if len(doubted) > _MOST_NOTED else ''}."
        )
    headings = told_apart([*_FOUND, *copied.values()])[len(_FOUND) :]
    for place, (heading, column) in enumerate(zip(headings, copied, strict=True)):
        frame.insert(place, heading, specimens.texts(column))
    if not copied:
        frame.insert(0, "row", specimens.rows)
    frame.attrs["notes"] = tuple(dict.fromkeys(notes))
    return frame


def _matched(sheet: Sheet, queries: list[str], likelihood: Described) -> dict[int, int]:
    """The query of each column of answers, by its exact heading, that in any letter case, or else its wording."""
    exact = {heading: column for column, heading in enumerate(sheet.header)}
    alike = {notation.key(heading): column for heading, column in exact.items() if heading not in queries}
    columns = [exact.get(query, alike.get(notation.key(query))) for query in queries]
    for query, question in enumerate(likelihood.questions):
        worded = alike.get(notation.key(question.wording)) if question.wording else None
        if columns[query] is None and worded not in columns:
            columns[query] = worded
    if all(column is None for column in columns):
        raise ValueError(
            f"{sheet.path}: none of its headings, {listing(sheet.header)}, is a question; name them as the table does: "
            f"{listing(queries)}"
        )
    query_of = {column: query for query, column in enumerate(columns) if column is not None}
    return {column: query for column, query in query_of.items() if not likelihood.questions[query].is_text}


def _answers(
    sheet: Sheet,
    column: int,
    likelihood: Described,
    query: int,
    blank: str,
    decimal: str | None,
    ticked: bool,
    notes: list[str],
) -> list[Any]:
    """Each row's answer. Numbers follow this sheet's decimal mark, which need not be the table's."""
    (texts, first, codes), asked = sheet.distinct(column), likelihood.columns[query]
    mark = decimal or mark_of(sheet, texts)
    if mark is None and asked.kind == "numeric":
        notes.append(note_on_points(sheet, column))
    answers, unseen, spelled = [], [], crosses(texts) if asked.kind == "yes/no" and ticked else {}
    for text, row in zip(texts, first, strict=True):
        if asked.kind == "numeric":
            spans = notation.spans(text, mark or ".", notation.LARGEST_ANSWER)
            meant = asked.spell(spans) if spans else notation.with_points(text, mark or ".")
        else:
            meant = spelled.get(notation.key(text), text)
        answer = _expected(likelihood, query, blank if meant == "" else meant)
        if notation.is_inapplicable(text) and (answer is None or likelihood.place(query, answer) is None):
            answer = None
        elif answer is None and notation.key(text) in {"", *notation.MISSING}:
            answer = _OPEN
        elif answer is None:
            try:
                answer = likelihood.parse(query, text)
            except ValueError as error:
                raise ValueError(f"{sheet.where(row, column)}: {error}; correct it, or write ?") from None
            unseen.append((row, text))
        answers.append(answer)
    if unseen:
        place, states = sheet.where(unseen[0][0], column), listing([text for _, text in unseen])
        notes.append(
            f"{place}: too few cases have {states} for the private model, to which such an answer is no evidence."
            if likelihood.is_private
            else f'{place}: no case has {states}. Such an answer favours no label, and counts for "none of these".'
        )
    return [answers[code] for code in codes.tolist()]


def _expected(likelihood: Described, query: int, text: str) -> Any:
    """The answer, or None if the table has no such state."""
    try:
        answer = Described.parse(likelihood, query, text)
    except ValueError:
        return None
    return _OPEN if answer is None else answer
