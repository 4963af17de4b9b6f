"""Which columns of a table, in a file or in memory, are models."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._jobs.selection.clashes import clashes
from bayes_gbs._jobs.selection.excerpt import Cells, Excerpt
from bayes_gbs._jobs.selection.votes import is_blank
from bayes_gbs._sheets.columns import Kind, kind_by_heading
from bayes_gbs._support import notation
from bayes_gbs._support.text import listing, quoted

#: More distinct fractions than this are scores, and no scale of ratings.
_MOST_FRACTIONS = 20
#: From 0 to 1, quarters may be grades, and anything finer is a probability.
_MOST_GRADES = 3
_NO_CLASS = "none of the models' classes"


class Remedies(NamedTuple):
    """How the user, given a column's name, makes it a model or leaves it out."""

    force: Callable[[Any], str]
    drop: Callable[[Any], str]


class Sorting(NamedTuple):
    """The columns that are models, what each of the others holds, and notes on the models that are in doubt."""

    models: list[int]
    left_out: dict[int, str]
    notes: list[str]


def sort_columns(
    cells: Cells,
    candidates: Sequence[int],
    forced: Collection[int],
    remedies: Remedies,
    *,
    labels: int | None = None,
    headed: bool = True,
    former: Collection[str] = (),
) -> Sorting:
    """Sort the ``candidates`` into models and others. Refuse a model that cannot be compared, unless it is ``forced``.

    A table that is not ``headed`` has nothing but models. ``labels`` is a column of true labels. ``former`` has the
    names of a saved search's models: a new column that has no class in common with them is no model.
    """
    free = [column for column in candidates if column not in forced]
    named = [column for column in free if headed and isinstance(cells.names[column], str)]
    left_out: dict[int, str] = {
        column: held for column in named if (held := kind_by_heading(cells.names[column]))
    }
    truths = (
        [labels] if labels is not None else [column for column in left_out if left_out[column] == Kind.LABELS]
    )
    models = [column for column in candidates if column not in left_out]
    excerpt = Excerpt(cells, [*models, *truths])
    left_out |= {column: Kind.EMPTY for column in models if excerpt.is_empty(column)}
    models = [column for column in models if column not in left_out]
    scores = _scores(excerpt, models, truths)
    models = [column for column in models if column not in scores or column in forced]
    partners = [*models, *truths]
    for column in models if headed else ():
        if column not in forced and _annotates(excerpt, column, partners):
            left_out[column] = Kind.IDENTIFIERS if _are_ids(cells.column(column)) else Kind.FREE_TEXT
    classes = set().union(*(excerpt.keys(column) for column in models if str(cells.names[column]) in former))
    for column in models if headed and classes else ():
        if column not in forced and classes.isdisjoint(excerpt.keys(column)):
            left_out.setdefault(column, _NO_CLASS)
    models = [column for column in models if column not in left_out]
    among_words = any(notation.number(key) is None for column in models for key in excerpt.keys(column))
    notes = []
    for column in scores:
        name, values = cells.names[column], listing(excerpt.shown(column), 3)
        if column in forced:
            notes.append(f"Column {quoted(name)} looks like scores ({values}), and is read as classes.")
        elif headed and len(models) > 1 and (among_words or excerpt.mostly_differ(column)):
            left_out[column] = Kind.SCORES
        else:
            raise ValueError(
                f"column {quoted(name)} holds {values}, each a score or a probability and not a class; turn them "
                f"into classes, as with p >= 0.5, or {remedies.drop(name)}; if they are classes, "
                f"{remedies.force(name)}"
            )
    for clash in clashes(excerpt, models, truths):
        name, other = cells.names[clash.column], cells.names[clash.other]
        message = (
            f"{quoted(name)} predicts {listing(excerpt.shown(clash.column), 4)} where column {quoted(other)} "
            f"predicts {listing(excerpt.shown(clash.other), 4)}; spell the classes alike, or {remedies.drop(name)}"
        )
        if clash.is_sure and clash.column not in forced:
            raise ValueError(f"column {message}; if they are different classes, {remedies.force(name)}")
        notes.append(f"Column {message} if it is no model.")
    return Sorting(models, dict(sorted(left_out.items())), notes)


def left_out_note(name: object, held: str, remedies: Remedies, use: str = "") -> str:
    """The note on a column that is no model. ``use`` says what else can be done with it."""
    advice = [use] if use else []
    advice.append(f"to make it a model, {remedies.force(name)}")
    if held in (Kind.SCORES, Kind.EMPTY):
        advice = ["to make it a model, fill it with predicted classes"]
    seems = "holds" if held == Kind.EMPTY else "seems to hold"
    return f"Column {quoted(name)} is not taken for a model, since it {seems} {held}; {'; '.join(advice)}."


def _scores(excerpt: Excerpt, models: list[int], truths: list[int]) -> list[int]:
    """The columns of numbers that measure, and do not name."""
    true = set().union(*map(excerpt.keys, truths))
    two_classes = any(excerpt.keys(column) == {"0", "1"} for column in (*models, *truths))
    found = []
    grades = {}
    for column in models:
        keys = excerpt.keys(column)
        fractions = {key for key in keys if (excerpt.number(key) or 0) % 1}
        are_true = fractions & true and len(fractions) <= _MOST_FRACTIONS
        if not fractions or are_true:
            continue
        is_many = len(fractions) > (_MOST_GRADES if excerpt.mostly_differ(column) else _MOST_FRACTIONS)
        if is_many and len(fractions) > len(keys) / 2:
            found.append(column)
        elif all((value := excerpt.number(key)) is not None and 0 <= value <= 1 for key in keys):
            grades[column] = fractions
    are_fine = len(set().union(*grades.values())) > _MOST_GRADES
    are_probabilities = two_classes or (are_fine and not _share_grades(excerpt, grades))
    return sorted([*found, *(grades if are_probabilities else ())])


def _share_grades(excerpt: Excerpt, grades: dict[int, set[str]]) -> bool:
    """Whether the first column's fractions are often just those of another, as probabilities are not."""
    first, *others = grades
    codes = excerpt.codes[first]
    rows = np.isin(codes, [code for code, key in enumerate(excerpt.key_of) if key in grades[first]])
    return any(np.mean(codes[rows] == excerpt.codes[other][rows]) > 0.5 for other in others)


def _annotates(excerpt: Excerpt, column: int, partners: list[int]) -> bool:
    """Whether most of its values differ or are blank, and it has nothing in common with any model or with the labels.

    Models that answer in free words or numbers share few classes, but they agree on the easy examples.
    """
    others = [other for other in partners if other != column]
    if not excerpt.mostly_differ(column):
        keys, are_remarks = excerpt.keys(column), excerpt.n_filled(column) < excerpt.n_rows / 4
        return are_remarks and bool(keys) and all(keys.isdisjoint(excerpt.keys(other)) for other in others)
    if any(excerpt.agree(column, other) for other in others):
        return False
    keys = excerpt.keys(column)
    if len(keys & set().union(*map(excerpt.keys, others))) >= len(keys) / 2:
        return False
    texts = [str(value) for value in excerpt.cells.column(column) if not is_blank(value)]
    return len(set(texts)) > len(texts) / 2


def _are_ids(values: list[Any]) -> bool:
    return len(texts := set(map(str, values))) == len(values) and not any(" " in text for text in texts)
