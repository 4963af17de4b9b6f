"""Columns that describe the record and not the case, and columns that give the label away."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from bayes_gbs._jobs.identification.cases.cases import Cases
from bayes_gbs._jobs.identification.readers.identifiers import heading_words
from bayes_gbs._jobs.identification.readers.measures import in_one_unit
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support import notation
from bayes_gbs._support.quantities import quantity

#: A column is judged by this many of its cells, evenly spaced, and needs the fewest unless its heading tells.
_SAMPLE, _FEWEST = 2000, 8
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[+-]\d\d:?\d\d))?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[a-z.]{{0,2}}[ -]{_MONTH}[ ,-]+\d{{2,4}}|{_MONTH} \d\d?[a-z]{{0,2}},? \d{{4}}"
)
_TIMESTAMP = re.compile(rf"(?:[a-z]{{3,9}},? )?(?:{_DAY})(?:[t ,]+{_CLOCK})?|{_CLOCK}")
#: These are dates only under a heading that says so: 04-Jan, Jan 23, 2023-01, 12/01, 2.3.11, 20230103.
_SHORT_DATE = re.compile(
    rf"\d\d?[-. ]+{_MONTH}|{_MONTH}[- ]\d+|\d{{4}}[-/]\d\d?|\d\d?/\d+|\d\d?\.\d\d?\.\d*|\d{{5}}.*"
)
_TIME_HEADING = re.compile(r"\b(?:date|timestamp|datetime|created|updated|modified)\b|\b\w+ed (?:at|on)$")
_DURATION_HEADING = re.compile(r"\b(?:duration|elapsed|length|pace)\b")
#: Such a heading could also be a gas or a score, so its cells must all differ.
_ROW_HEADING = re.compile(r"|#|no\.?|nr\.?|number|row|index|unnamed: \d+")
#: What these identify may be a kind of thing, as in "error id", so they need many different values.
_ID_HEADING = re.compile(r"^id\b|\b(?:id|[gu]uid|serial|ticket|identifier)(?: ?\d| no\.?| number)?$")
#: These identify whom or what a case is of, who may well come back.
_SUBJECT = (
    "patient|subject|participant|person|customer|client|user|employee|student|account"
    "|case|record|sample|specimen|ticket|order|accession"
)
_SUBJECT_HEADING = re.compile(
    rf"id|mrn|ssn|id ?(?:{_SUBJECT})|(?:.* )?(?:{_SUBJECT})(?: code)? ?(?:id|no\.?|nr\.?|num|number|#)"
)
_REMARK_HEADING = re.compile(r"notes|comments?|remarks?")
_TEXT_HEADING = re.compile(rf"\b(?:{_REMARK_HEADING.pattern}|note|description)$")
_WHOLE = re.compile(r"([0-9]{1,18})(?:[.,]0)?")
_QUANTITY = re.compile(r"[$€£¥<>~]? ?-?\d[\d.,]*(?:[/:]\d+| ?[^\d\s-]{1,6})?")


def bookkeeping(sheet: Sheet, column: int) -> str | None:
    """What a column holds, such as "row numbers" or "free text", if nothing can be learned from it."""
    filled = sheet.codes[sheet.codes[:, column] > 0, column]
    cells = [sheet.strings[code] for code in filled[:: len(filled) // _SAMPLE + 1].tolist()]
    gaps = {text for text in set(cells) if notation.is_unknown(text) or notation.is_inapplicable(text)}
    cells = [text for text in cells if text not in gaps]
    heading = heading_words(sheet.header[column])
    distinct, enough = list(dict.fromkeys(cells)), len(cells) >= _FEWEST
    is_remark = bool(_REMARK_HEADING.fullmatch(heading))
    if len(distinct) < 3:
        return "free text" if is_remark and 0 < len(cells) < len(sheet.rows) / 2 else None
    first, named_id = distinct[:50], _is_named_id(heading, len(distinct), len(cells))
    named_row = bool(_ROW_HEADING.fullmatch(heading)) and len(distinct) == len(cells)
    if _are_times(heading, first):
        return "timestamps" if len(distinct) >= min(_FEWEST, len(cells)) else None
    if _mostly(notation.spans(text, notation.decimal_mark([text], ".") or ".") for text in first):
        numbers = [int(whole[1]) for text in cells if (whole := _WHOLE.fullmatch(text))]
        are_whole = len(numbers) > 0.95 * len(cells)
        counting = are_whole and (enough or named_id or named_row) and _counting(np.array(numbers), filled)
        return counting or ("identifiers" if named_id or (named_row and are_whole) else None)
    if not (named_id or named_row) and _are_quantities(first):
        return None
    # A state that no other case has teaches nothing. Their share is the chance that the next case brings a new one.
    parts = Counter(part for text in cells for part in notation.alternatives(notation.key(text)))
    alone = sum(count == 1 for count in parts.values()) / max(parts.total(), 1)
    is_prose = bool(_TEXT_HEADING.search(heading)) or np.mean([text.count(" ") for text in first]) >= 2
    if (is_remark and alone) or (is_prose and (alone == 1 or (alone > 0.3 and enough))):
        return "free text"
    if named_id or named_row:
        return "identifiers"
    if alone <= 0.6 or not enough:
        return None
    return "to be written as plain numbers" if _mostly(map(_QUANTITY.fullmatch, first)) else "identifiers"


def _mostly(truths: Iterable[Any]) -> bool:
    return bool(np.mean([bool(own) for own in truths]) > 0.8)


def _are_quantities(texts: list[str]) -> bool:
    """Such as "$52.37" and "68.6%", all of one kind."""
    found = [quantity(text, notation.decimal_mark([text], ".") or ".") for text in texts]
    try:
        in_one_unit({place: own for place, own in enumerate(found) if own}, "", False)
    except ValueError:
        return False
    return _mostly(found)


def _is_named_id(heading: str, n_distinct: int, n_cells: int) -> bool:
    if _SUBJECT_HEADING.fullmatch(heading):
        return n_distinct > min(_FEWEST, n_cells - 1)
    return bool(_ID_HEADING.search(heading)) and n_distinct > max(n_cells / 4, min(20, n_cells - 1))


def _are_times(heading: str, texts: list[str]) -> bool:
    patterns = [_TIMESTAMP, *[_SHORT_DATE] * bool(_TIME_HEADING.search(heading))]
    return not _DURATION_HEADING.search(heading) and _mostly(
        len(text) < 60 and any(own.fullmatch(notation.key(text)) for own in patterns) for text in texts
    )


def _counting(numbers: np.ndarray, codes: np.ndarray) -> str | None:
    """Whole numbers are no measurement if they never repeat, and run on or are too long to have been measured.

    ``numbers`` is a sample of the column whose cells are ``codes``. A few measurements can lie close together, and
    some dozens be sorted, without a tie.
    """
    if len(np.unique(codes)) < 0.95 * len(codes):
        return None
    steps = np.diff(numbers)
    in_order = (steps > 0).all() or (steps < 0).all()
    even = np.mean(steps == np.median(steps)) > 0.7
    close = np.ptp(numbers) < len(codes) * (1.5 if len(codes) > 20 else 1)
    if close or (in_order and (even or len(numbers) > 50)):
        return "row numbers"
    return "identifiers" if numbers.min() >= max(10**7, numbers.max() / 10) else None


def giveaways(cases: Cases) -> list[str]:
    """The queries that alone leave under a twentieth of the errors of guessing the commonest label.

    Each case is judged by the others with its answer, so that states which occur once score nothing. Labels that
    occur once could only be errors, and do not count.
    """
    answers, counts, found = cases.answers, cases.counts()[np.bincount(cases.label) > 1], []
    for query, own in zip(answers.queries, np.split(counts, answers.starts[1:], axis=1), strict=True):
        total, ranked = own.sum(), np.sort(np.vstack([own, np.zeros(own.shape[1])]), axis=0)
        errors = total - ranked[-1] @ (ranked[-1] - 1 > ranked[-2])
        guessing = total - own.sum(axis=1).max()
        found += [query] * bool(total >= len(cases) / 2 and guessing >= _FEWEST and errors < guessing / 20)
    return found
