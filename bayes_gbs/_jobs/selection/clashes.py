"""Finding the models that write their classes unlike the others, and so would lose for no fault of theirs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.selection.codings import FEW_CLASSES, FEWEST_EXAMPLES, are_integers, are_poles, rivals
from bayes_gbs._jobs.selection.excerpt import Excerpt
from bayes_gbs._jobs.selection.votes import MISSING

#: It takes this many rows to show that a column has nothing to do with the others, and so is no model.
_TELLING_ROWS = 100
_MOST_WITNESSES = 5


class Clash(NamedTuple):
    """A column, one with the usual classes, and whether it is surely the same classes that they write."""

    column: int
    other: int
    is_sure: bool


def clashes(excerpt: Excerpt, models: list[int], truths: list[int]) -> Iterator[Clash]:
    """Yield the models whose classes are not the usual ones: those of the most columns, true labels included."""
    models = [column for column in models if excerpt.keys(column)]
    users = Counter(map(excerpt.keys, (*models, *truths)))
    if len(models) < 2:
        return
    other = max(models, key=lambda column: (len(keys := excerpt.keys(column)) > 1, users[keys]))
    usual = excerpt.keys(other)
    witnesses = [column for column in (*truths, *models) if excerpt.keys(column) == usual][:_MOST_WITNESSES]
    for column in models:
        classes = excerpt.keys(column)
        numbered = are_integers(classes | usual)
        is_short = excerpt.n_rows < FEWEST_EXAMPLES
        if classes <= usual or usual <= classes or len(usual) < 2 or (numbered and is_short):
            continue
        if numbered and FEW_CLASSES < len(usual) < excerpt.n_rows and _is_shifted(excerpt, column, other):
            yield Clash(column, other, True)
        elif any(keys & (classes - usual) and keys & (usual - classes) for keys in users):
            continue  # Whatever holds classes of both kinds shows them to be different classes.
        elif (are_poles(classes) and are_poles(usual)) or any(
            classes == rival.keys() for rival in rivals(usual)
        ):
            # Models that were trained on different classes each have a set of their own.
            if 2 * (users[usual] + users[classes]) > users.total():
                is_model = excerpt.n_rows < _TELLING_ROWS or _is_related(excerpt, column, witnesses)
                # Numbers that mostly agree as they stand are the same classes, of which each model lacks one.
                agrees = np.mean(excerpt.codes[column] == excerpt.codes[other]) > 1 / len(usual)
                yield Clash(column, other, is_model and not (len(usual) > 2 and agrees))
        elif not any(classes & keys for keys in users if keys != classes):
            unlike = len(classes) == len(usual) and are_integers(classes) != are_integers(usual)
            yield Clash(column, other, unlike and _is_related(excerpt, column, witnesses))
        elif len(users) == 2 and len(classes) == len(usual) <= FEW_CLASSES and not is_short:
            yield Clash(column, other, False)


def _is_shifted(excerpt: Excerpt, column: int, other: int) -> bool:
    """Whether two columns of numbers agree far better once one is moved by 1. Rare classes blur their sets."""
    pairs = np.column_stack([excerpt.codes[column], excerpt.codes[other]])
    pairs = pairs[(pairs != MISSING).all(axis=1)].tolist()
    gaps = Counter(int(excerpt.key_of[one]) - int(excerpt.key_of[two]) for one, two in pairs)
    # Models of an ordered class miss by 1 in both directions.
    return any(gaps[shift] > 10 + 3 * (gaps[0] + gaps[-shift]) for shift in (1, -1))


def _is_related(excerpt: Excerpt, column: int, others: list[int]) -> bool:
    """Whether Pearson's χ² of a column against any of the others is five standard deviations over its mean."""
    for other in others:
        pairs = np.array([excerpt.codes[column], excerpt.codes[other]])
        rows, columns = (
            np.unique(codes, return_inverse=True)[1] for codes in pairs[:, (pairs != MISSING).all(0)]
        )
        if rows.any() and columns.any():
            counts = np.zeros((rows.max() + 1, columns.max() + 1))
            np.add.at(counts, (rows, columns), 1)
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(rows)
            freedom = rows.max() * columns.max()
            if ((counts - expected) ** 2 / expected).sum() > freedom + 5 * np.sqrt(2 * freedom):
                return True
    return False
