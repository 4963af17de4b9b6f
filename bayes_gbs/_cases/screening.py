"""Columns that describe the record and not the case, and columns that give the label away."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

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
_REMARK_HEADING = re.compile(r"notes|comments?|remarks?")
_TEXT_HEADING = re.compile(rf"\b(?:{_REMARK_HEADING.pattern}|note|description)$")
_WHOLE = re.compile(r"([0-9]{1,18})(?:[.,]0)?")


def bookkeeping(sheet: Sheet, column: int) -> str | None:
    """What a column holds if it is "row numbers", "identifiers", "timestamps" or "free text"; otherwise None."""
    filled = sheet.codes[sheet.codes[:, column] > 0, column]
    cells = [sheet.strings[code] for code in filled[:: len(filled) // _SAMPLE + 1].tolist()]
    cells = [text for text in cells if not (notation.is_unknown(text) or notation.is_inapplicable(text))]
    heading = notation.key(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", sheet.header[column]))
    distinct, enough = list(dict.fromkeys(cells)), len(cells) >= _FEWEST
    is_remark = bool(_REMARK_HEADING.fullmatch(heading))
    if len(distinct) < 3:
        return "free text" if is_remark and 0 < len(cells) < len(sheet.rows) / 2 else None
    # A few states under such a heading, as in "model id", may well tell something.
    named_id = bool(_ID_HEADING.search(heading))
    named_id &= len(distinct) > max(len(cells) / 10, min(20, len(cells) - 1))
    first = distinct[:50]
    if _mostly(len(text) < 60 and _TIMESTAMP.fullmatch(notation.key(text)) for text in first):
        return "timestamps" if len(distinct) >= min(_FEWEST, len(cells)) else None
    if _mostly(notation.spans(text, notation.decimal_mark([text], ".") or ".") for text in first):
        if _TIME_HEADING.search(heading) and all(re.match(r"\d{5}", text) for text in first):
            return "timestamps"
        if not all(wholes := [_WHOLE.fullmatch(text) for text in cells]):
            return None
        numbers = np.array([int(whole[1]) for whole in wholes if whole])
        counting = _counting(numbers, filled) if enough or named_id else None
        return counting or ("identifiers" if named_id else None)
    # A state that no other case has teaches nothing. Their share is the chance that the next case brings a new one.
    parts = Counter(part for text in cells for part in notation.alternatives(notation.key(text)))
    alone = sum(count == 1 for count in parts.values()) / max(parts.total(), 1)
    is_prose = bool(_TEXT_HEADING.search(heading)) or np.mean([text.count(" ") for text in first]) >= 2
    if (is_remark and alone) or (is_prose and (alone == 1 or (alone > 0.3 and enough))):
        return "free text"
    return "identifiers" if named_id or (alone > 0.6 and enough) else None


def _mostly(truths: Iterable[Any]) -> bool:
    return bool(np.mean([bool(own) for own in truths]) > 0.8)


def _counting(numbers: np.ndarray, codes: np.ndarray) -> str | None:
    """Whole numbers are no measurement if they never repeat, and run on or are too long to have been measured.

    ``numbers`` is a sample of the column whose cells are ``codes``.
    """
    if len(np.unique(codes)) < 0.95 * len(codes):
        return None
    steps = np.diff(numbers)
    in_order = ((steps > 0).all() or (steps < 0).all()) and (len(numbers) > 30 or np.ptp(steps) == 0)
    if in_order or np.ptp(numbers) < 1.5 * len(codes):
        return "row numbers"
    return "identifiers" if numbers.min() >= max(10**7, numbers.max() / 10) else None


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
