"""Columns that say whom, or what, a case is of. Such a subject may well come back, and be named in many rows."""

from __future__ import annotations

import re
from collections.abc import Collection

import numpy as np

from bayes_gbs._formats.identifiers import heading_words
from bayes_gbs._formats.sheet import Sheet
from bayes_gbs._support import notation

_PERSON = (
    "patient|subject|participant|person|customer|client|user|employee|student|pupil|respondent|member|speaker|"
    "individual|donor|applicant|caller|child|owner"
)
_THING = "account|case|record|sample|specimen|ticket|order|accession|animal|device"
#: These name the subject, whatever the cells hold.
_NAMING = re.compile(
    rf"id|pid|mrn|ssn|id ?(?:{_PERSON}|{_THING})|"
    rf"(?:.* )?(?:{_PERSON}|{_THING})(?: code)? ?(?:id|no\.?|nr\.?|num|number|#)|"
    rf"(?:(?:{_PERSON})(?:'s)? ?)?(?:(?:full|first|last|given|family|middle|maiden|sur|fore|nick) ?)?name|"
    rf"name of (?:the )?(?:{_PERSON})|initials|"
    rf"(?:(?:{_PERSON}) )?(?:e-?mail(?: address)?|(?:tele)?phone (?:no\.?|number))|"
    r"(?:vor|nach)name|nom|prénom|nombre|apellidos?|nome|cognome|naam|姓名|氏名"
)
#: These may also head a kind of person, such as "new" or "returning".
_BARE = re.compile(rf"(?:{_PERSON})(?: code)?|who")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
#: Without a heading that says so, it takes more different values than this to name subjects.
_FEW_KINDS = 8


def naming_columns(sheet: Sheet, others: Collection[int]) -> list[int]:
    """The columns that name the subject, apart from ``others``."""
    return [column for column in range(len(sheet.header)) if column not in others and _names(sheet, column)]


def subjects_in(sheet: Sheet, column: int) -> np.ndarray:
    """A number for each row, shared by the rows with one name in any letter case. A row with no name has its own."""
    distinct, place = np.unique(sheet.codes[:, column], return_inverse=True)
    names = [notation.key(sheet.strings[code]) for code in distinct.tolist()]
    is_gap = np.array([_is_gap(name) for name in names])[place]
    numbers = np.unique(np.array(names, object), return_inverse=True)[1][place]
    return np.unique(np.where(is_gap, -1 - np.arange(len(place)), numbers), return_inverse=True)[1]


def _is_gap(text: str) -> bool:
    return not text or notation.is_unknown(text) or notation.is_inapplicable(text)


def _names(sheet: Sheet, column: int) -> bool:
    heading, codes = heading_words(sheet.header[column]), np.unique(sheet.codes[:, column])
    sample = (sheet.strings[code] for code in codes[:: len(codes) // 200 + 1].tolist())
    texts = [text for text in sample if not _is_gap(text)]
    if all(notation.yes_or_no(text) is not None for text in texts):
        return False
    if _NAMING.fullmatch(heading) or all(map(_EMAIL.fullmatch, texts)):
        return True
    is_many = len(texts) > _FEW_KINDS
    if _BARE.fullmatch(heading):
        return is_many or all(_is_full_name(text) or re.fullmatch(r"\w*\d", text) for text in texts)
    if not is_many:
        return False
    if any(notation.spans(text, ".") for text in texts):
        numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 19]
        # Subjects are numbered in a run, or with more digits than anything is measured in.
        if len(numbers) < len(texts) or (np.ptp(numbers) > 1.5 * len(codes) and min(numbers) < 10**4):
            return False
    elif np.mean([_is_full_name(text) for text in texts]) > 0.8 and len(codes) > len(sheet.rows) / 10:
        return True
    return _goes_with_the_rest(sheet, column)


def _is_full_name(text: str) -> bool:
    """Such as "Ada Byron", "Byron, Ada" or "A. de la Cruz"."""
    words = re.split(r"[\s,.'’-]+", text.strip("."))
    return (
        1 < len(words) < 6
        and all(map(str.isalpha, words))
        and words[0][0].isupper()
        and words[-1][0].isupper()
    )


def _goes_with_the_rest(sheet: Sheet, column: int) -> bool:
    """Whether rows with one value agree in most of what varies, as a subject's age, sex and town do."""
    order = np.argsort(sheet.codes[:, column], kind="stable")
    own = sheet.codes[order, column]
    pairs = np.flatnonzero((own[1:] == own[:-1]) & (own[1:] > 0))
    if len(pairs) < len(own) / 5:
        return False
    pairs = pairs[:: len(pairs) // 500 + 1]
    first, second = (np.delete(sheet.codes[order[own]], column, axis=1) for own in (pairs, pairs + 1))
    by_chance = (first == np.random.default_rng(0).permutation(second)).mean(axis=0)
    fixed = ((first == second).mean(axis=0) > 0.95) & (by_chance < 0.7)
    # Such columns must also tell most of the values apart, or those are kinds of thing, as towns are in countries.
    n_values = len(np.unique(own[pairs]))
    return bool(fixed.sum() > 2 and len(np.unique(first[:, fixed], axis=0)) > n_values / 2)
