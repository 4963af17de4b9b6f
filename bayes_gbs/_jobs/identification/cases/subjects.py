"""Columns that say whom, or what, a case is of. Such a subject may well come back, and be named in many rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence

import numpy as np

from bayes_gbs._jobs.identification.readers.identifiers import heading_words
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support import notation
from bayes_gbs._support.text import listing

#: On their own, these head the subject even if there are only a few. The others may head kinds of person, too.
_ONLY_PERSON = "patient|patientin|paciente|pt|participant|person|subject|subj|speaker|who"
_PERSON = (
    f"{_ONLY_PERSON}|customer|client|user|employee|student|pupil|respondent|resident|individual|donor|"
    "applicant|caller"
)
_RECORD = "account|case|record|sample|specimen|ticket|order|accession|animal|device|study|member|child|owner"
_NUMBER = "id|identifier|no|nr|nbr|num|number|#"
_PART_OF_NAME = re.compile(
    rf"(?:(?:{_PERSON})s? ?)?(?:(?:first|last|given|family|middle|maiden|sur|fore|vor|nach) ?name|initials)|"
    r"prénom|apellidos?|cognome"
)
#: These name a person, whatever the cells hold.
_OF_PERSON = re.compile(
    rf"mrn|ssn|pid|u?subjid|login|(?:tele)?phone(?: (?:{_NUMBER}))?|"
    rf"(?:nhs|social security|medical record) (?:{_NUMBER})|"
    rf"id ?(?:{_PERSON})|(?:.* )?(?:{_PERSON})(?: code)? ?(?:{_NUMBER})|e ?mail(?: address)?|"
    rf"(?:(?:{_PERSON}|member|child|owner)s? ?)?(?:full |nick)?name|name of (?:the )?(?:{_PERSON})|"
    r"nom|nombre|nome|naam|姓名|氏名"
)
_OF_RECORD = re.compile(rf"id|id ?(?:{_RECORD})|(?:.* )?(?:{_RECORD})(?: code)? ?(?:{_NUMBER})")
#: What these head is often in capitals, as names are.
_OF_KIND = re.compile(
    r"\b(?:city|town|country|county|state|region|place|site|location|job|title|occupation|product|model|brand|"
    r"breed|species|drug|hospital|ward|department|school|company|type|category)\b"
)
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
#: Without a heading that says so, it takes more different values than this to name subjects.
_FEW_KINDS = 8


def naming_columns(sheet: Sheet, others: Collection[int]) -> list[int]:
    """The columns that name the subject, apart from ``others``."""
    return [column for column in range(len(sheet.header)) if column not in others and _names(sheet, column)]


def found_subjects(
    sheet: Sheet, naming: Sequence[int], copies: Callable[[], np.ndarray]
) -> tuple[np.ndarray, str]:
    """The number of each row's subject, by the ``naming`` columns or else as ``copies`` has it; and how, in words."""
    if not (columns := _subject_columns(sheet, naming)):
        return copies(), "taking near copies for one"
    subject, by = subjects_in(sheet, columns), f"by {listing([sheet.header[column] for column in columns])}"
    if subject.max() < 0.95 * len(subject):
        return subject, by
    return _joined(subject, copies()), f"{by} and by near copies"  # It may only number the visits.


def _subject_columns(sheet: Sheet, naming: Sequence[int]) -> list[int]:
    """Of the ``naming`` columns, those that together say best who comes back.

    A person comes before a record, and a whole name before one part of it. Of the rest, the one that finds the fewest
    subjects is the safest.
    """
    parts = [column for column in naming if _PART_OF_NAME.fullmatch(_heading(sheet, column))]
    records = [[column] for column in naming if _is_record(_heading(sheet, column))]
    persons = [[column] for column in naming if column not in parts and [column] not in records]
    choices = (persons + [parts] if len(parts) > 1 else persons) or ([parts] if parts else records)
    return min(choices, key=lambda columns: subjects_in(sheet, columns).max(), default=[])


def subjects_in(sheet: Sheet, columns: Sequence[int]) -> np.ndarray:
    """A number for each row, shared by the rows with one name in any letter case.

    A row with no name has its own, unless most have none and no name comes twice: then each is written once, above
    the rest of its subject's rows.
    """
    names = [" ".join(map(notation.key, row)).strip() for row in zip(*map(sheet.texts, columns), strict=True)]
    distinct, numbers = np.unique(np.array(names, object), return_inverse=True)
    is_gap = np.array([_is_gap(name) for name in distinct])[numbers]
    if is_gap.mean() >= 0.5 and not is_gap[0] and len(set(numbers[~is_gap])) == (~is_gap).sum():
        return np.cumsum(~is_gap) - 1
    return np.unique(np.where(is_gap, -1 - np.arange(len(names)), numbers), return_inverse=True)[1]


def _joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A number for each case, shared by those that either of two numberings puts together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(one)
    groups = connected_components(coo_array((np.ones(n), (one, n + other)), (2 * n, 2 * n)), directed=False)[
        1
    ]
    return np.unique(groups[one], return_inverse=True)[1]


def _heading(sheet: Sheet, column: int) -> str:
    """Without brackets or punctuation."""
    bare = re.sub(r"[(\[].*|'", "", heading_words(sheet.header[column]))
    return " ".join(re.findall(r"[\w#]+", bare))


def _is_record(heading: str) -> bool:
    return bool(_OF_RECORD.fullmatch(heading)) and not _OF_PERSON.fullmatch(heading)


def _is_gap(text: str) -> bool:
    return not text or notation.is_unknown(text) or notation.is_inapplicable(text)


def _names(sheet: Sheet, column: int) -> bool:
    heading, codes = _heading(sheet, column), np.unique(sheet.codes[:, column])
    sample = (sheet.strings[code] for code in codes[:: len(codes) // 200 + 1].tolist())
    texts = [text for text in sample if not _is_gap(text)]
    if all(notation.yes_or_no(text) is not None for text in texts):
        return False
    is_many = len(texts) > _FEW_KINDS
    if heading.endswith(("phone", "login")):  # These may as well be a make, or how it went.
        return is_many and bool(_OF_PERSON.fullmatch(heading))
    if _OF_PERSON.fullmatch(heading) or _PART_OF_NAME.fullmatch(heading) or all(map(_EMAIL.fullmatch, texts)):
        return True
    if not is_many:
        are_names = all(_is_full_name(text) or re.fullmatch(r"\w*\d", text) for text in texts)
        return are_names and bool(re.fullmatch(_ONLY_PERSON, heading))
    if _OF_RECORD.fullmatch(heading) or re.fullmatch(f"(?:{_PERSON})(?: code)?", heading):
        return True
    if any(notation.spans(text, ".") for text in texts):
        numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 19]
        # Subjects are numbered in a run, or with more digits than anything is measured in.
        if len(numbers) < len(texts) or (np.ptp(numbers) > 1.5 * len(codes) and min(numbers) < 10**4):
            return False
    n_fixed, tell_apart = _fixed_by(sheet, column)
    if np.mean([_is_full_name(text) for text in texts]) > 0.8 and not _OF_KIND.search(heading):
        return n_fixed > 0
    return n_fixed > 1 and tell_apart


def _is_full_name(text: str) -> bool:
    """Such as "Ada Byron", "Byron, Ada" or "A. de la Cruz"."""
    words = re.split(r"[\s,.'’-]+", text.strip("."))
    return (
        1 < len(words) < 6
        and all(map(str.isalpha, words))
        and words[0][0].isupper()
        and words[-1][0].isupper()
    )


def _fixed_by(sheet: Sheet, column: int) -> tuple[int, bool]:
    """How many columns vary, but not among the rows with one value, as a subject's age and sex do not.

    With it, whether those tell most of the values apart. If not, these are kinds of thing, as towns in countries are.
    """
    order = np.argsort(sheet.codes[:, column], kind="stable")
    values = sheet.codes[order, column]
    pairs = np.flatnonzero((values[1:] == values[:-1]) & (values[1:] > 0))
    if len(pairs) < len(values) / 5:
        return 0, False
    pairs = pairs[:: len(pairs) // 500 + 1]
    first, second = (np.delete(sheet.codes[order[places]], column, axis=1) for places in (pairs, pairs + 1))
    by_chance = (first == np.random.default_rng(0).permutation(second)).mean(axis=0)
    fixed = ((first == second).mean(axis=0) > 0.95) & (by_chance < 0.7)
    n_patterns = len(np.unique(first[:, fixed], axis=0)) if fixed.any() else 0
    return int(fixed.sum()), n_patterns > len(np.unique(values[pairs])) / 2
