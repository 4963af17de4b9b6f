"""Cases as a private model may know them: with no label, state or bin of a measurement that few subjects have.

All that a page says of a column comes from the coarse one, so it cannot give away a rare state or an extreme value.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_gbs._jobs.identification.cases.cases import FEWEST_SUBJECTS, Answers, Cases
from bayes_gbs._jobs.identification.keys.columns import Column
from bayes_gbs._jobs.identification.keys.key import Character, Question
from bayes_gbs._jobs.identification.keys.likelihood import MOST_OUTCOMES
from bayes_gbs._jobs.identification.keys.measurements import NumericColumn
from bayes_gbs._jobs.identification.keys.problem import column_of
from bayes_gbs._support import notation
from bayes_gbs._support.notation import NO_SPAN, Span
from bayes_gbs._support.quantities import OPEN
from bayes_gbs._support.text import counted, listing


class TooFewSubjects(ValueError):
    """No private model can be learned."""


def publishable(cases: Cases, characters: Sequence[Character], n_bins: int) -> tuple[Cases, float, list[str]]:
    """The private cases; about what share of the subjects had labels that are left out; and notes on what is."""
    pairs = np.unique(np.column_stack([cases.label, cases.subject]), axis=0)
    subjects = np.bincount(pairs[:, 0], minlength=len(cases.labels))
    # In the order in which they were met, labels would give away that of the first case.
    by_name = sorted(range(len(subjects)), key=lambda label: notation.key(cases.labels[label]))
    common = [label for label in by_name if subjects[label] >= FEWEST_SUBJECTS]
    too_few = f"too few subjects for a private model, in which nothing rests on under {FEWEST_SUBJECTS}"
    if len(common) < 2:
        raise TooFewSubjects(
            f"{too_few}. It needs two labels with that many each; add cases, or merge labels"
        )
    place = np.full(len(subjects), -1)
    place[common] = np.arange(len(common))
    rows = np.flatnonzero(place[cases.label] >= 0)
    kept = [replace(character, codes=character.codes[rows]) for character in characters]
    if not (answers := _coarse_answers(kept, cases.subject[rows], n_bins)).queries:
        raise TooFewSubjects(f"{too_few}. No question has two answers with that many each; add cases")
    labels = tuple(cases.labels[label] for label in common)
    private = Cases(
        answers, labels, place[cases.label[rows]], np.arange(len(rows)), cases.subject[rows], True
    )
    # This number is published too, so it is counted in whole groups.
    n_rare = FEWEST_SUBJECTS * round(subjects[place < 0].sum() / FEWEST_SUBJECTS)
    return private, float(n_rare / (n_rare + subjects[common].sum())), _left_out(cases, private)


def _left_out(cases: Cases, private: Cases) -> list[str]:
    """A note for the owner of the cases, which no page shows."""
    columns = dict(zip(private.answers.queries, private.answers.columns, strict=True))
    labels = [label for label in cases.labels if label not in private.labels]
    queries = [query for query in cases.answers.queries if query not in columns]
    n_states = sum(
        len(column.options()) - len(columns[query].options())
        for query, column in zip(cases.answers.queries, cases.answers.columns, strict=True)
        if query in columns
    )
    parts = [
        labels and f'the labels {listing(labels)}, which count as "none of these"',
        queries and f"the questions {listing(queries)}",
        n_states and f"{counted(n_states, 'rare answer')}, for which to skip the question",
    ]
    said = "; ".join(str(part) for part in parts if part)
    return (
        [f"For having under {FEWEST_SUBJECTS} subjects, the private model leaves out {said}."] if said else []
    )


def _coarse_answers(characters: Sequence[Character], subject: np.ndarray, n_bins: int) -> Answers:
    """The characters that still have two outcomes. ``subject`` is that of each row; a rare answer becomes a gap."""
    coarse: dict[int, tuple[Character, Column, list[list[Any]]]] = {}
    for place, character in enumerate(characters):
        column = column_of(character)
        if isinstance(column, NumericColumn):
            outcomes = _bins(column, subject, n_bins)
            if sum(outcome != [NO_SPAN] for outcome in outcomes) > 1:
                coarse[place] = character, column_of(_binned(character, column, outcomes)), outcomes
            continue
        common = _common_states(character, column, subject)
        if len(common.states or ()) > 1:
            column = column_of(common)
            coarse[place] = character, column, column.outcomes(MOST_OUTCOMES)
    columns = {place: column for place, (_, column, _) in coarse.items()}
    return Answers(
        tuple(character.name for character, _, _ in coarse.values()),
        list(columns.values()),
        [_with_conditions_on(columns, character.question) for character, _, _ in coarse.values()],
        [outcomes for _, _, outcomes in coarse.values()],
    )


def _is_common(rows: np.ndarray, subject: np.ndarray) -> bool:
    return len(np.unique(subject[rows])) >= FEWEST_SUBJECTS


def _common_states(character: Character, column: Column, subject: np.ndarray) -> Character:
    """The character without its rare states. An order of appearance would spell out the first case, and is sorted."""
    assert character.states is not None
    names, entries = character.states, [column.pieces(entry) for entry in range(len(column.known))]
    counts = np.bincount(column.codes, minlength=len(entries))
    frequent = np.zeros(len(names))
    for states, count in zip(entries, counts, strict=True):
        frequent[states] += count
    kept = [
        state
        for state in np.flatnonzero(frequent >= FEWEST_SUBJECTS).tolist()
        if _is_common(np.array([state in states for states in entries])[column.codes], subject)
    ]
    if character.order == "met" and column.kind != "yes/no":
        kept.sort(key=lambda state: notation.key(names[state]))
    place = {state: number for number, state in enumerate(kept)}
    return replace(
        character,
        states=tuple(names[state] for state in kept),
        entries=[tuple(sorted(place[state] for state in states if state in place)) for states in entries],
        codes=column.codes,
    )


def _bins(column: NumericColumn, subject: np.ndarray, n_bins: int) -> list[list[Span]]:
    """About ``n_bins`` of equal counts, cut at round numbers and open at both ends; then "n/a", if that is common."""
    per_unit = _common_step(column, subject)
    steps = np.round(column.middles()[column.codes] * per_unit)
    measured = np.sort(steps[~np.isnan(steps)])
    n_bins = max(min(n_bins, len(measured) // (2 * FEWEST_SUBJECTS)), 2)
    cuts = [-1.0]  # A column takes negative numbers only if it has one.
    for quantile in np.arange(1, n_bins) / n_bins if len(measured) else ():
        # Any cut within a quarter of a bin will do, so that it need not be anybody's own value.
        low, high = np.quantile(measured, quantile + np.array([-0.25, 0.25]) / n_bins, method="nearest")
        if high == measured[-1]:  # So that the largest value, if many share it, can have a bin.
            high = measured[measured < high].max(initial=measured[0])
        cuts.append(_roundest(min(low, high), high))
    tops = [-np.inf]
    for top in sorted(cuts):
        if _is_common((tops[-1] < steps) & (steps <= top), subject) and _is_common(steps > top, subject):
            tops.append(top)
    lows = [-OPEN, *((top + 1) / per_unit for top in tops[1:])]
    highs = [*(top / per_unit for top in tops[1:]), OPEN]
    bins = [[span] for span in zip(lows, highs, strict=True)]
    is_void = column.inapplicable is not None and _is_common(
        column.masses([[NO_SPAN]])[0][column.codes, 0] * column.stated() > 0, subject
    )
    return [*bins, [NO_SPAN]] if is_void else bins


def _common_step(column: NumericColumn, subject: np.ndarray) -> float:
    """The steps in 1 of the last decimal place that enough subjects need."""
    values, per_unit = column.middles()[column.codes], min(column.per_unit, 1.0)
    while per_unit < column.per_unit and _is_common(
        np.abs(values * per_unit - np.round(values * per_unit)) > 1e-6, subject
    ):
        per_unit *= 10
    return per_unit


def _roundest(low: float, high: float) -> float:
    """The whole number from ``low`` to ``high`` with the most trailing zeros; of several, the nearest their middle."""
    for power in range(len(f"{max(abs(low), abs(high)):.0f}"), 0, -1):
        for unit in (10**power, 10**power // 2):
            if low <= (nearest := round((low + high) / 2 / unit) * unit) <= high:
                return float(nearest)
    return float(math.floor((low + high) / 2))


def _binned(character: Character, column: NumericColumn, outcomes: list[list[Span]]) -> Character:
    """The character with each entry as the bins that it touches."""
    touched = (column.masses(outcomes)[0] > 0) & column.known[:, None]
    patterns, code = np.unique(touched, axis=0, return_inverse=True)
    entries = [tuple(outcomes[place][0] for place in np.flatnonzero(pattern)) for pattern in patterns]
    return replace(character, entries=entries, codes=code.ravel()[column.codes], counts=column.counts)


def _with_conditions_on(columns: dict[int, Column], question: Question) -> Question:
    """The question with only its conditions on answers that can still be given. ``columns`` are by old number."""
    numbers, kept = list(columns), []
    for other, answer, place in question.conditions:
        with suppress(KeyError, ValueError):
            columns[other].read(answer)
            kept.append((numbers.index(other), answer, place))
    return replace(question, conditions=tuple(kept))
