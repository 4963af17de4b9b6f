"""Giving a fresh loop its saved answers, each by its name, although what is searched may have been edited."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Told
from bayes_gbs._core.loop import Loop
from bayes_gbs._core.order import OrderedLoop, is_ordered
from bayes_gbs._core.saved import Entry, Saved, read_name
from bayes_gbs._core.unplaced import UNPLACED, UnplacedAnswers
from bayes_gbs._support.text import counted, listing


def resume(loop: Loop[Any], saved: Saved, *, edited: bool = False) -> None:
    """Tell a fresh loop the whole history, in one replay. It may then save over the file.

    If what is searched was ``edited``, an answer that has no place is kept aside. Otherwise that is a ValueError,
    unless the entry is marked as unplaced. A job whose examples go by their ``content`` finds their rows first, and
    gives one that has none the query None and that mark.
    """
    placed: dict[int, Told] = {}
    reasons: dict[int, str] = {}
    tells_of: dict[Any, list[int]] = {}
    for number, entry in enumerate(saved.history):
        index = None
        try:
            index = loop.initial.index(_named(loop, entry))
            placed[number] = loop._read(index, entry)
            tells_of.setdefault(index, []).append(number)
        except ValueError as error:
            # Without one of its steps, the state of an ordered model would be wrong at all the later ones.
            if not (edited or UNPLACED in entry) or is_ordered(loop.initial):
                raise
            reasons[number] = str(error).partition(";")[0]
            # Answers that this one corrected must not stand again.
            for earlier in () if loop.initial.repeatable else tells_of.pop(index, ()):
                del placed[earlier]
                reasons[earlier] = "a later answer replaced it"
    n_placed = list(accumulate((number in placed for number in range(len(saved.history))), initial=0))
    loop._unplaced = UnplacedAnswers(
        tuple(
            (n_placed[number], saved.history[number] | {UNPLACED: reasons[number]})
            for number in sorted(reasons)
        )
    )
    loop._changes = tuple(
        change | {"at": n_placed[min(change["at"], len(saved.history))]} for change in loop._changes
    )
    loop._rewrite(tuple(placed.values()))
    if isinstance(loop, OrderedLoop):
        loop._out = tuple(loop._indices(saved.settings.get("out", ())))
    loop._journal = saved.settings.get("journal")
    loop._digests = {saved.path: saved.digest}


def _named(loop: Loop[Any], entry: Entry) -> Any:
    if entry["query"] is None and UNPLACED in entry:
        raise ValueError(entry[UNPLACED])
    return read_name(entry["query"], loop.initial.queries)


def unplaced_notes(loop: Loop[Any]) -> tuple[str, ...]:
    """The line that lists a loop's `Loop.unplaced` answers, if it has any."""
    return loop._still_unplaced().notes


def names_changed(what: str, then: Sequence[Hashable], now: Sequence[Hashable]) -> list[str]:
    """Phrases such as "1 new model ('large')" for what a list of names has gained and lost, and for a new order."""
    before, after = set(then), set(now)
    gained, lost = [name for name in now if name not in before], [name for name in then if name not in after]
    phrases = [f"{phrase} ({listing(gained, 3)})" for phrase in count_changed(what, len(gained))]
    phrases += [f"{phrase} ({listing(lost, 3)})" for phrase in count_changed(what, -len(lost))]
    if [name for name in then if name in after] != [name for name in now if name in before]:
        phrases.append(f"{what}s in another order")
    return phrases


def count_changed(what: str, n_more: int) -> list[str]:
    """The phrase "2 new rows" or "2 rows fewer"; none for a count that is the same."""
    if not n_more:
        return []
    return [counted(n_more, f"new {what}") if n_more > 0 else f"{counted(-n_more, what)} fewer"]


def shared_share(then: Iterable[Hashable], now: Iterable[Hashable]) -> float:
    """The share of the shorter of two lists of names that is in the other too."""
    before, after = set(then), set(now)
    return len(before & after) / max(min(len(before), len(after)), 1)


def aligned_by_name(numbers: Any, then: Sequence[Hashable], now: Sequence[Hashable]) -> np.ndarray:
    """The numbers of some names, for the names there are ``now``. A new one gets the mean."""
    by_name, mean = dict(zip(then, numbers, strict=True)), np.mean(numbers)
    return np.array([by_name.get(name, mean) for name in now], float)


def edit_notes(subject: str, phrases: Sequence[str]) -> list[str]:
    """The line that says what has changed in a ``subject``, if anything has."""
    return [f"Since the search was saved, {subject} has {', '.join(phrases)}."] if phrases else []
