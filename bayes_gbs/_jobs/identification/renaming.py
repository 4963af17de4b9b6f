"""Which of a table's names are the saved ones in another spelling, or under another number.

Some names hold a place: DELTA's "3. leaves", NEXUS's "character 3" and a second "colour (2)". Names that differ in no
more than that, their letter case or their unit share a *stem*. A stem with one column is that column. Among several,
an answer goes by the `mark_of` its column's entries. Rows that are numbered or share a name go by theirs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from bayes_gbs._core.saved import Entry, Saved
from bayes_gbs._core.unplaced import UNPLACED, name_in
from bayes_gbs._finite.problem import Problem
from bayes_gbs._jobs.identification.keys.likelihood import KeyLikelihood
from bayes_gbs._jobs.identification.keys.marks import (
    agreement,
    holds_place,
    mark_of,
    row_marks,
    row_stem,
    stem,
)
from bayes_gbs._support import notation
from bayes_gbs._support.names import places_of
from bayes_gbs._support.text import counted, listing

#: A marked column keeps this share of its entries if it has moved, and the second if it has stayed and been edited.
_ALIKE, _EDITED = 0.75, 0.5


def with_names_of(problem: Problem, saved: Saved) -> tuple[Saved, list[str]]:
    """A saved search with its names as the problem spells them, and phrases for those that differ."""
    recipe = saved.settings["problem"]
    then = recipe["names"]
    spellings = {
        "hypotheses": _respelled_candidates(then["hypotheses"], problem.hypotheses),
        "queries": _renamed_questions(then["queries"], problem.queries),
    }
    phrases = [
        f"{counted(len(names), what)} respelled ({listing(list(names.values()), 3)})"
        for what, names in zip(("candidate", "question"), spellings.values(), strict=True)
        if names
    ]
    spellings["hypotheses"] |= _moved_rows(recipe, problem, spellings["queries"])

    def respelled(lists: dict[str, Any]) -> dict[str, Any]:
        axes = {"hypotheses": "hypotheses", "out": "hypotheses", "queries": "queries"}
        parts = [part for part in axes if lists.get(part)]
        return lists | {
            part: [spellings[axes[part]].get(name, name) for name in lists[part]] for part in parts
        }

    changes = list(map(respelled, saved.settings.get("changes", ())))
    settings = saved.settings | {"problem": recipe | {"names": respelled(then)}, "changes": changes}
    history = _followed_all(saved.history, then["queries"], problem)
    return replace(saved, settings=settings, history=history), phrases


def _moved_rows(recipe: dict[str, Any], problem: Problem, renamed: dict[str, str]) -> dict[Any, Any]:
    """Today's name of each saved row that is numbered or shares a name, found by its entries.

    One that is not found has been edited or deleted. It keeps its name unless others with its stem have moved.
    """
    then = dict(recipe.get("row_marks", ()))
    if not then or not isinstance(likelihood := problem.likelihood, KeyLikelihood):
        return {}
    today = dict(zip(problem.queries, likelihood.columns, strict=True))
    columns = {
        old: today[new] for old in recipe["names"]["queries"] if (new := renamed.get(old, old)) in today
    }
    found, free = {}, defaultdict(list)
    for name, mark in reversed(row_marks(problem.hypotheses, columns, set(map(row_stem, then)))):
        if then.get(name) == mark:
            found[name] = name
        else:
            free[row_stem(name), mark].append(name)
    found |= {
        name: rows.pop() for name in then if name not in found and (rows := free[row_stem(name), then[name]])
    }
    moved = {row_stem(name) for name in found if found[name] != name}
    return {name: found.get(name, f"{name} as it was") for name in then if row_stem(name) in moved}


def _respelled_candidates(then: Sequence[Any], now: Sequence[Any]) -> dict[Any, Any]:
    """Today's spelling of each saved candidate that differs from it only in letter case or spacing."""
    return _one_to_one(then, now, lambda name: notation.key(str(name)))


def _renamed_questions(then: Sequence[str], now: Sequence[str]) -> dict[str, str]:
    """Today's name of each saved question that has another, and the only column of its stem."""
    names = {*then, *now}
    return _one_to_one(then, now, lambda name: stem(name, names))


def _one_to_one(then: Sequence[Any], now: Sequence[Any], key: Callable[[Any], str]) -> dict[Any, Any]:
    if set(then) <= set(now):
        return {}
    before, after = places_of(map(key, then)), places_of(map(key, now))
    pairs = (
        (then[places[0]], now[after[shared][0]])
        for shared, places in before.items()
        if len(places) == len(after.get(shared, ())) == 1
    )
    return {old: new for old, new in pairs if old != new}


def _followed_all(history: Sequence[Entry], then: Sequence[str], problem: Problem) -> list[Entry]:
    """Saved answers under today's names of their columns; with none, and why, where that cannot be told."""
    names = {*then, *problem.queries}
    before, after = (_by_stem(queries, names) for queries in (then, problem.queries))
    stems = [stem(str(name_in(entry)), names) for entry in history]
    return [
        _followed(entry, before[shared], after[shared], problem)
        for entry, shared in zip(history, stems, strict=True)
    ]


def _by_stem(queries: Sequence[str], names: Collection[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for query in queries:
        groups[stem(query, names)].append(query)
    return groups


def _followed(entry: Entry, before: list[str], after: list[str], problem: Problem) -> Entry:
    """One answer, given the questions that had the stem of its own and those that have it now."""
    name, is_new = name_in(entry), UNPLACED not in entry
    if not after or (is_new and len(before) == len(after) == 1):
        found = after or [name]
    elif "column" in entry:
        scores = _agreements(entry["column"], after, problem)
        found = [query for query, score in scores.items() if score == max(scores.values()) >= _ALIKE]
        has_stayed = is_new and before == after and (name in found or not found)
        found = [name] if has_stayed and scores.get(name, 0) >= _EDITED else found
    elif len(before) > 1 and before != after and is_new and holds_place(name, before):
        entry, found = entry | {"column": ""}, []  # Nothing says which of them it was, now or later.
    elif name in after and ((before == after and is_new) or not holds_place(name, after)):
        found = [name]
    else:
        found = after
    if len(found) == 1:
        return {key: value for key, value in entry.items() if key != "id"} | {"query": found[0]}
    why = "several columns have had this name, and it cannot be told which was meant"
    return entry | {"query": None, "id": name, UNPLACED: why}


def _agreements(mark: str, queries: list[str], problem: Problem) -> dict[str, float]:
    """How well the column of each query agrees with a saved mark."""
    if not isinstance(likelihood := problem.likelihood, KeyLikelihood):
        return {}
    columns = {query: likelihood.columns[problem.query_index(query)] for query in queries}
    return {
        query: agreement(mark, mark_of(problem.hypotheses, column, wide=True))
        for query, column in columns.items()
    }
