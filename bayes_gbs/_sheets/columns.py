"""What a column holds: row numbers, identifiers, subjects, timestamps, free text or pictures.

Each job decides what to do with each kind.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import StrEnum

import numpy as np

from bayes_gbs._sheets import headings
from bayes_gbs._sheets.headings import Heading, is_name
from bayes_gbs._sheets.pictures import mentions_a_picture, names_a_picture, picture_files
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support import dates, notation
from bayes_gbs._support.quantities import common_unit, quantity
from bayes_gbs._support.text import listing

#: Names are judged by so many first cells, and a column of cases by so many, evenly spaced.
_FIRST_CELLS, _SPACED_CELLS = 500, 2000
#: Unless its heading tells, it takes about this many cells, or different values, to judge a column of cases.
_FEWEST = 8
_ADDRESS = r"(?i)(?:https?://|www\.)\S+|\S+\.(?:jpe?g|png|gif|pdf)|[0-9a-f]{8}-[0-9a-f-]{27}"

_CODE = r"[A-Za-z]{1,10}[-_:. ]?\d{4,}[A-Za-z]?"
_EMAIL = r"[^@\s]+@[^@\s]+\.\w+"
_ODD_NUMBER = r"[$€£¥<>~]? ?-?\d[\d.,]*(?:[/:]\d+| ?[^\d\s-]{1,6})?"
_WHOLE = re.compile(r"([0-9]{1,18})(?:[.,]0)?")


class Kind(StrEnum):
    """What a column holds, in the words of the notes."""

    ROW_NUMBERS = "row numbers"
    IDENTIFIERS = "identifiers"
    TIMESTAMPS = "timestamps"
    FREE_TEXT = "free text"
    PICTURES = "pictures"
    ODD_NUMBERS = "to be written as plain numbers"
    LABELS = "true labels"
    SCORES = "scores or probabilities"
    EMPTY = "no prediction"


def kinds_in_words(sheet: Sheet, kinds: dict[int, Kind]) -> str:
    """Some columns for a note, as in "'id', 'code' (identifiers); 'remarks' (free text)"."""
    names = defaultdict(list)
    for column, kind in sorted(kinds.items()):
        names[kind].append(sheet.header[column])
    return "; ".join(f"{listing(names[kind])} ({kind})" for kind in names)


def n_indexes(sheet: Sheet) -> int:
    """How many of the first columns are unnamed ones in which pandas and R count the rows."""
    most = max(len(sheet.header) - 2, 0)
    return next((column for column in range(most) if not _is_index(sheet, column)), most)


def _is_index(sheet: Sheet, column: int) -> bool:
    heading = sheet.header[column]
    if heading in ("X", "index") and is_name(sheet.header[column + 1]):  # It was read and written again.
        heading = ""
    if not re.fullmatch(headings.UNNAMED, notation.key(heading)):
        return False
    texts = [text for text in sheet.texts(column) if text]
    if not texts or not all(text.isdecimal() and len(text) < 10 for text in texts):
        return False
    # Rows may have been sorted or filtered, but codes such as 404 are names.
    numbers = np.array(texts, int)
    return bool(heading or numbers.max() <= 20 * len(numbers) or (np.diff(numbers) > 0).all())


def column_of_names(sheet: Sheet) -> int:
    """The first column; or the first after an index, if that has words which mostly differ."""
    if not (column := n_indexes(sheet)) or is_name(sheet.header[column]):
        return column
    texts = sheet.texts(column)
    are_answers = all(_are_truths([text]) or notation.spans(text, ".") for text in texts[:_FIRST_CELLS])
    return column if all(texts) and not are_answers and len(set(texts)) > len(texts) / 2 else 0


def likelier_names(sheet: Sheet, taken: int) -> str | None:
    """The heading of a column that looks more like names than the one taken for them."""
    if (named := sheet.lookup("name")) is not None:
        return None if named == taken else sheet.header[named]
    if is_name(sheet.header[taken]):
        return None
    texts = sheet.decoded(sheet.codes[:_FIRST_CELLS, taken])
    are_entries = np.mean(["|" in text or quantity(text, ".") is not None for text in texts]) > 0.3
    for column in range(taken + 1, len(sheet.header)):
        if is_name(sheet.header[column]) or are_entries:
            names = sheet.decoded(sheet.codes[:_FIRST_CELLS, column])
            if len(set(names)) == len(names) and not any(quantity(text, ".") for text in names):
                return sheet.header[column]
    return None


def kind_by_heading(written: str) -> Kind | None:
    """The kind of a column beside predictions, where the heading alone tells it."""
    heading = Heading(re.sub("[.-]", " ", written))
    if heading.says(headings.LABELS):
        return Kind.LABELS
    return Kind.IDENTIFIERS if heading.says(headings.EXAMPLES) else None


def holds_pictures(sheet: Sheet, column: int) -> bool:
    """Whether half of a column's distinct cells name picture files. Many rows may share one, or say none."""
    cells = sheet.decoded(np.unique(sheet.codes[:, column]))
    n_named = sum(map(names_a_picture, cells)) if mentions_a_picture("\n".join(cells)) else 0
    return n_named > 0 and 2 * n_named >= sum(bool(picture_files(text)) for text in cells)


def kind_in_table(sheet: Sheet, column: int) -> Kind | None:
    """The kind of a column with a row for each candidate, or None for answers. Those may well all differ."""
    codes, heading = sheet.codes[:, column], Heading(sheet.header[column])
    counts = np.unique(codes[codes > 0], return_counts=True)[1]
    if 3 * len(counts) < counts.sum() - counts.max(initial=0) and not heading.says(headings.ANNOTATIONS):
        return None  # Most columns end here.
    distinct = set(cells := _known(sheet, codes))
    if len(distinct) < 3 and _are_truths(distinct):
        return None
    all_differ, mostly_differ = len(distinct) == len(cells), len(distinct) > 0.7 * len(cells)
    is_sparse = len(cells) < len(codes) / 2
    if heading.says(headings.ANNOTATIONS) and (
        mostly_differ or is_sparse or heading.says("notes|comments|remarks")
    ):
        are_states = heading.endswith(("source", "link", "image")) and all(map(str.isalpha, distinct))
        return None if are_states or all(notation.spans(text, ".") for text in distinct) else Kind.FREE_TEXT
    if not mostly_differ:
        return None
    is_named_id = heading.says(headings.ROW_IDS) and (all_differ or "name" in heading)
    if is_named_id and all(text.isdecimal() or not notation.spans(text, ".") for text in distinct):
        return Kind.IDENTIFIERS
    never_repeat = all_differ and len(cells) > 3
    if _all(_ADDRESS, distinct) or (
        never_repeat and not heading.says(headings.READINGS) and _all(_CODE, distinct)
    ):
        return Kind.IDENTIFIERS
    is_prose = never_repeat and _mean_spaces(distinct) >= 5 and not any("|" in text for text in distinct)
    return Kind.FREE_TEXT if is_prose else None


def kind_in_cases(sheet: Sheet, column: int) -> Kind | None:
    """The kind of a column with a row for each case, or None for answers. Those must repeat, or be measured."""
    filled, heading = sheet.codes[sheet.codes[:, column] > 0, column], Heading(sheet.header[column])
    cells = _known(sheet, filled[:: len(filled) // _SPACED_CELLS + 1])
    distinct, enough = list(dict.fromkeys(cells)), len(cells) >= _FEWEST
    if len(distinct) < 3:
        is_sparse = 0 < len(cells) < len(sheet.rows) / 2
        return Kind.FREE_TEXT if is_sparse and heading.says(headings.REMARKS) else None
    first, named_id = distinct[:50], _is_named_id(heading, len(distinct), len(cells))
    named_row = heading.says(headings.ROWS) and len(distinct) == len(cells)
    form = dates.LOOSE_TIMESTAMP if heading.says(headings.TIMES) else dates.TIMESTAMP
    if not heading.says(headings.DURATIONS) and _mostly(dates.is_date(text, form) for text in first):
        return Kind.TIMESTAMPS if len(distinct) >= min(_FEWEST, len(cells)) else None
    if _mostly(notation.spans(text, notation.mark_in(text)) for text in first):
        numbers = [int(whole[1]) for text in cells if (whole := _WHOLE.fullmatch(text))]
        are_whole = len(numbers) > 0.95 * len(cells)
        if are_whole and (enough or named_id or named_row) and (kind := _kind_of_numbers(numbers, filled)):
            return kind
        return Kind.IDENTIFIERS if named_id or (named_row and are_whole) else None
    if not (named_id or named_row) and _are_quantities(first):
        return None
    # A state that no other case has teaches nothing. Their share is the chance that the next case brings a new one.
    states = Counter(part for text in cells for part in notation.alternatives(notation.key(text)))
    alone = sum(count == 1 for count in states.values()) / max(states.total(), 1)
    is_prose = heading.says(headings.PROSE) or _mean_spaces(first) >= 2
    if (heading.says(headings.REMARKS) and alone) or (is_prose and (alone == 1 or (alone > 0.3 and enough))):
        return Kind.FREE_TEXT
    if named_id or named_row:
        return Kind.IDENTIFIERS
    if alone <= 0.6 or not enough:
        return None
    are_numbers = _mostly(re.fullmatch(_ODD_NUMBER, text) for text in first)
    return Kind.ODD_NUMBERS if are_numbers else Kind.IDENTIFIERS


def names_subject(sheet: Sheet, column: int) -> bool:
    """Whether a column of cases says whom or what each is of. Such a subject may be named in many rows."""
    heading, codes = Heading(sheet.header[column]).bare, np.unique(sheet.codes[:, column])
    distinct = _known(sheet, codes[:: len(codes) // 200 + 1])
    if _are_truths(distinct):
        return False
    is_many = len(distinct) > _FEWEST
    if heading.endswith(("phone", "login")):  # These may as well be a make, or how it went.
        return is_many and heading.says(headings.PERSON_IDS)
    if heading.says(headings.PERSON_IDS, headings.PART_OF_NAME) or _all(_EMAIL, distinct):
        return True
    if not is_many:
        are_names = all(_is_full_name(text) or re.fullmatch(r"\w*\d", text) for text in distinct)
        return are_names and heading.says(headings.ONLY_PERSON)
    if heading.says(headings.RECORD_IDS, f"(?:{headings.PERSON})(?: code)?"):
        return True
    if any(notation.spans(text, ".") for text in distinct):
        numbers = [int(text) for text in distinct if text.isdecimal() and len(text) < 19]
        # Subjects are numbered in a run, or with more digits than anything is measured in.
        if len(numbers) < len(distinct) or (np.ptp(numbers) > 1.5 * len(codes) and min(numbers) < 10**4):
            return False
    n_fixed, tell_apart = _fixed_by(sheet, column)
    if _mostly(map(_is_full_name, distinct)) and not heading.says(headings.CATEGORIES):
        return n_fixed > 0
    return n_fixed > 1 and tell_apart


def _known(sheet: Sheet, codes: np.ndarray) -> list[str]:
    """The cells with these codes, but for those that are blank, unknown or inapplicable."""
    cells = sheet.decoded(codes)
    gaps = set(filter(notation.is_gap, set(cells)))
    return [text for text in cells if text not in gaps]


def _all(pattern: str, texts: Iterable[str]) -> bool:
    return all(re.fullmatch(pattern, text) for text in texts)


def _mostly(truths: Iterable[object]) -> bool:
    return bool(np.mean(list(map(bool, truths))) > 0.8)


def _mean_spaces(texts: Iterable[str]) -> float:
    return float(np.mean([text.count(" ") for text in texts]))


def _are_truths(texts: Iterable[str]) -> bool:
    return all(notation.yes_or_no(text) is not None for text in texts)


def _are_quantities(texts: list[str]) -> bool:
    """Whether most are such as "$52.37" or "68.6%", and all of one kind."""
    found = [quantity(text, notation.mark_in(text)) for text in texts]
    try:
        unit = common_unit(filter(None, found), "", any_bare=False)
        for measured in filter(None, found):
            measured.spans(unit)
    except ValueError:
        return False
    return _mostly(found)


def _is_named_id(heading: Heading, n_distinct: int, n_cells: int) -> bool:
    """Whether a column is headed as identifiers, and has enough different values for that."""
    if heading.says(headings.SUBJECT_IDS):
        return n_distinct > min(_FEWEST, n_cells - 1)
    return heading.says(headings.ANY_IDS) and n_distinct > max(n_cells / 4, min(20, n_cells - 1))


def _kind_of_numbers(numbers: list[int], codes: np.ndarray) -> Kind | None:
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
        return Kind.ROW_NUMBERS
    return Kind.IDENTIFIERS if min(numbers) >= max(10**7, max(numbers) / 10) else None


def _is_full_name(text: str) -> bool:
    """Whether it is such as "Ada Byron", "Byron, Ada" or "A. de la Cruz"."""
    words = re.split(r"[\s,.'’-]+", text.strip("."))
    are_words = 1 < len(words) < 6 and all(map(str.isalpha, words))
    return are_words and words[0][0].isupper() and words[-1][0].isupper()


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
