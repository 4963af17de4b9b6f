"""Columns that describe the record and not the case, and columns that give the label away."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from bayes_gbs._cases.cases import Cases
from bayes_gbs._formats.sheet import Sheet
from bayes_gbs._support import notation

#: A column is judged by this many of its cells, evenly spaced, and needs the fewest unless its heading tells.
_SAMPLE, _FEWEST = 2000, 8
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[+-]\d\d:?\d\d))?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
    rf"|\d\d?[a-z.]{{0,2}}[ -]{_MONTH}[ ,-]+\d{{2,4}}|{_MONTH} \d\d?[a-z]{{0,2}},? \d{{4}}"
)
_TIMESTAMP = re.compile(rf"(?:[a-z]{{3,9}},? )?(?:{_DAY})(?:[t ,]+{_CLOCK})?|{_CLOCK}")
_ID_HEADING = re.compile(
    r"^(?:|#|no\.?|nr\.?|row|index|unnamed: \d+)$|\b(?:id|uuid|serial|ticket|identifier)(?: ?\d| no\.?| number)?$"
)
_TIME_HEADING = re.compile(r"\b(?:date|timestamp|datetime)\b")
_TEXT_HEADING = re.compile(r"\b(?:notes?|comments?|remarks?|description)$")


def bookkeeping(sheet: Sheet, column: int) -> str | None:
    """What a column holds if it is "row numbers", "identifiers", "timestamps" or "free text"; otherwise None."""
    codes = sheet.codes[:: len(sheet.codes) // _SAMPLE + 1, column]
    cells = [sheet.strings[code] for code in codes[codes > 0].tolist()]
    cells = [text for text in cells if not (notation.is_unknown(text) or notation.is_inapplicable(text))]
    distinct = list(dict.fromkeys(cells))
    if len(distinct) < 3:
        return None
    heading = notation.key(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", sheet.header[column]))
    named_id, enough = bool(_ID_HEADING.search(heading)), len(cells) >= _FEWEST
    first = distinct[:50]
    if sum(len(text) < 60 and bool(_TIMESTAMP.fullmatch(notation.key(text))) for text in first) > 0.8 * len(
        first
    ):
        return "timestamps" if len(distinct) >= min(_FEWEST, len(cells)) else None
    numbers = sum(
        notation.spans(text, notation.decimal_mark([text], ".") or ".") is not None for text in first
    )
    if numbers > 0.8 * len(first):
        if _TIME_HEADING.search(heading) and all(re.match(r"\d{5}", text) for text in first):
            return "timestamps"
        if not all(text.isascii() and text.isdecimal() and len(text) < 19 for text in distinct):
            return None
        return _counting(np.array(list(map(int, cells))), named_id, enough, len(codes) == len(sheet.codes))
    parts = Counter(part for text in cells for part in notation.alternatives(notation.key(text)))
    alone = sum(count == 1 for count in parts.values()) / max(parts.total(), 1)
    is_prose = bool(_TEXT_HEADING.search(heading)) or np.mean([text.count(" ") for text in first]) >= 2
    # A state that no other case has teaches nothing. That share is also the chance that the next case brings a new one.
    if is_prose and (alone == 1 or (alone > 0.3 and enough)):
        return "free text"
    if (alone > 0.6 and enough) or (
        named_id and len(distinct) > max(len(cells) / 10, min(20, len(cells) - 1))
    ):
        return "identifiers"
    return None


def _counting(numbers: np.ndarray, named_id: bool, enough: bool, whole: bool) -> str | None:
    """Whole numbers are no measurement if they never repeat, and run on or are too long to have been measured."""
    n_distinct, steps = len(np.unique(numbers)), np.diff(numbers)
    if n_distinct >= 0.95 * len(numbers) and (enough or named_id):
        is_run = whole and np.ptp(numbers) < 1.5 * len(numbers)
        if is_run or ((steps > 0).all() or (steps < 0).all()) and (len(numbers) > 30 or np.ptp(steps) == 0):
            return "row numbers"
        if numbers.min() >= max(10**7, numbers.max() / 10):
            return "identifiers"
    return (
        "identifiers" if named_id and n_distinct > max(len(numbers) / 10, min(20, len(numbers) - 1)) else None
    )


def giveaways(cases: Cases) -> list[str]:
    """The queries that alone leave under a twentieth of the errors of guessing the commonest label.

    Each case is judged by the others with its answer, so that states which occur once score nothing.
    """
    answers, counts, found = cases.answers, cases.counts(), []
    for query, own in zip(answers.queries, np.split(counts, answers.starts[1:], axis=1), strict=True):
        total, ranked = own.sum(), np.sort(np.vstack([own, np.zeros(own.shape[1])]), axis=0)
        errors = total - ranked[-1] @ (ranked[-1] - 1 > ranked[-2])
        guessing = total - own.sum(axis=1).max()
        found += [query] * bool(total >= len(cases) / 2 and guessing >= _FEWEST and errors < guessing / 20)
    return found
