"""Pairing the rows of two tables by columns of integers. An alignment has each old row's new one, or `NOWHERE`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

NOWHERE = -1
#: An odd multiplier, which mixes the columns of a row into one hash.
_MIXER = np.int64(6364136223846793005)


class Pair(NamedTuple):
    """One column, as it was and as it is."""

    then: np.ndarray
    now: np.ndarray

    def agreement(self, rows: np.ndarray) -> float:
        """The share of the aligned rows in which it is unchanged."""
        found = rows != NOWHERE
        return float(np.mean(self.then[found] == self.now[rows[found]])) if found.any() else 0.0

    def is_rearranged(self) -> bool:
        """Whether both sides have the same values, in any order."""
        return np.array_equal(np.sort(self.then), np.sort(self.now))


def joint(pairs: Sequence[Pair]) -> Pair:
    """A hash of each row's cells in one or more columns."""
    then, now = (np.zeros(len(side), np.int64) for side in pairs[0])
    for pair in pairs:
        then, now = then * _MIXER + pair.then, now * _MIXER + pair.now
    return Pair(then, now)


def by_position(n_then: int, n_now: int) -> np.ndarray:
    """The alignment in which no row has moved."""
    rows = np.arange(n_then)
    return np.where(rows < n_now, rows, NOWHERE)


def by_unique_key(keys: Pair) -> np.ndarray:
    """The alignment of the rows whose key is in each table once."""
    (then, old), (now, new) = _singles(keys.then), _singles(keys.now)
    rows = np.full(len(keys.then), NOWHERE)
    if len(now):
        places = np.searchsorted(now, then).clip(max=len(now) - 1)
        found = now[places] == then
        rows[old[found]] = new[places[found]]
    return rows


def by_turn(keys: Pair) -> np.ndarray:
    """The alignment in which the rows with one key keep their order."""
    return by_unique_key(joint([keys, Pair(_turns(keys.then), _turns(keys.now))]))


def by_subsequence(keys: Pair) -> np.ndarray:
    """If rows were only inserted or only deleted, the alignment on which all the ways of doing so agree."""
    is_longer = len(keys.then) > len(keys.now)
    short, long = (side.tolist() for side in (keys[::-1] if is_longer else keys))
    first, last = _earliest(short, long), _earliest(short[::-1], long[::-1])
    if first is None or last is None:
        return np.full(len(keys.then), NOWHERE)
    places = np.where(first == len(long) - 1 - last[::-1], first, NOWHERE)
    return inverse(places, len(long)) if is_longer else places


def by_common_start(keys: Pair) -> np.ndarray:
    """For a table that begins with the other: no row has moved, but last rows that end both may have, and get none."""
    rows, n_shorter = by_position(*map(len, keys)), min(map(len, keys))
    if len(keys.then) != len(keys.now):
        differs = np.flatnonzero(keys.then[-n_shorter:] != keys.now[-n_shorter:])
        rows[differs.max(initial=-1) + 1 :] = NOWHERE
    return rows


def by_neighbours(rows: np.ndarray, keys: Pair) -> np.ndarray:
    """The alignment of the runs of rows that ``rows`` lacks, where a run has kept its neighbours, length and keys."""
    is_lost, n_now = rows == NOWHERE, len(keys.now)
    runs = np.cumsum(~is_lost)
    new_before = np.append(-1, rows[~is_lost])
    shifts = new_before - np.append(-1, np.flatnonzero(~is_lost))
    is_enclosed = np.append(np.diff(shifts) == 0, new_before[-1] == new_before.max())
    places = np.arange(len(rows)) + shifts[runs]
    places = where_equal(filled(rows, np.where(is_enclosed[runs] & (places < n_now), places, NOWHERE)), keys)
    is_broken = np.isin(runs, runs[is_lost & (places == NOWHERE)])
    return np.where(is_lost & ~is_broken, places, NOWHERE)


def where_equal(rows: np.ndarray, keys: Pair) -> np.ndarray:
    """An alignment without the pairs whose keys differ."""
    return np.where(keys.then == keys.now[rows], rows, NOWHERE)


def n_found(rows: np.ndarray) -> int:
    """The number of old rows that have a new one."""
    return int(np.count_nonzero(rows != NOWHERE))


def inverse(rows: np.ndarray, n_now: int) -> np.ndarray:
    """Each new row's old one."""
    old = np.full(n_now, NOWHERE)
    old[rows[rows != NOWHERE]] = np.flatnonzero(rows != NOWHERE)
    return old


def filled(rows: np.ndarray, more: np.ndarray) -> np.ndarray:
    """An alignment with the pairs of another whose rows are both still free."""
    return np.where((rows == NOWHERE) & ~np.isin(more, rows[rows != NOWHERE]), more, rows)


def n_conflicts(rows: np.ndarray, other: np.ndarray, n_now: int) -> int:
    """The number of rows, old or new, to which two alignments give different partners."""
    sides = (rows, other), (inverse(rows, n_now), inverse(other, n_now))
    return max(int(np.sum((one != two) & (one != NOWHERE) & (two != NOWHERE))) for one, two in sides)


def is_nested(keys: Pair) -> bool:
    """Whether the shorter table's keys are all in the longer one, and as often."""
    return n_found(by_turn(keys)) == min(map(len, keys))


def _singles(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys that occur once, in order, and their rows."""
    order = np.argsort(keys)
    differs = np.concatenate([[True], np.diff(keys[order]) != 0, [True]])
    rows = order[differs[:-1] & differs[1:]]
    return keys[rows], rows


def _turns(keys: np.ndarray) -> np.ndarray:
    """For each row, the number of earlier rows with its key."""
    order = np.argsort(keys, kind="stable")
    turns = np.empty(len(keys), np.int64)
    turns[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turns


def _earliest(short: list[int], long: list[int]) -> np.ndarray | None:
    """The first places at which one list runs through another, or None if it does not."""
    place = -1
    try:
        return np.array([place := long.index(key, place + 1) for key in short])
    except ValueError:
        return None
