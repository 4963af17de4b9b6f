"""The subject of each case, from the columns that name it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from bayes_gbs._sheets.headings import PART_OF_NAME, PERSON_IDS, RECORD_IDS, Heading
from bayes_gbs._sheets.sheet import Sheet
from bayes_gbs._support import notation
from bayes_gbs._support.text import listing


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
    headings = {column: Heading(sheet.header[column]).bare for column in naming}
    parts = [column for column in naming if headings[column].says(PART_OF_NAME)]
    records = [[j] for j in naming if headings[j].says(RECORD_IDS) and not headings[j].says(PERSON_IDS)]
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
    is_gap = np.array([notation.is_gap(name) for name in distinct])[numbers]
    if is_gap.mean() >= 0.5 and not is_gap[0] and len(set(numbers[~is_gap])) == (~is_gap).sum():
        return np.cumsum(~is_gap) - 1
    return np.unique(np.where(is_gap, -1 - np.arange(len(names)), numbers), return_inverse=True)[1]


def _joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A number for each case, shared by those that either of two numberings puts together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(one)
    links = coo_array((np.ones(n), (one, n + other)), (2 * n, 2 * n))
    return np.unique(connected_components(links, directed=False)[1][one], return_inverse=True)[1]
