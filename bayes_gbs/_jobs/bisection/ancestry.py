"""Sums over the ancestors of every commit at once, in time linear in the size of the history.

Each commit hangs from one parent, which makes a tree, and owns the ancestors that this parent lacks: itself
and, for a merge, what it brings in. Commits are numbered so that those are a few ranges. A sum over ancestors
is then a prefix sum over the numbers, followed by a prefix sum down the tree.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

MAX_RANGES = 10_000_000

#: A set of commits: every number below the first item, and the set bits of the second, counted from there.
_Set = tuple[int, int]


def numbering(parents: Sequence[Sequence[int]], sink: int) -> list[int] | None:
    """An order with the sources first and each branch in one piece after its parents; None for a cycle."""
    order = _parents_first(parents, sink)
    if order is None or len(order) < len(parents):
        return None
    depth = [0] * len(parents)
    for commit in order:
        for parent in parents[commit]:
            depth[commit] = max(depth[commit], depth[parent] + 1)
    deepest_first = [
        sorted(commits, key=lambda p: -depth[p]) if len(commits) > 1 else commits for commits in parents
    ]
    order = _parents_first(deepest_first, sink) or []
    return [commit for commit in order if not parents[commit]] + [c for c in order if parents[c]]


def _parents_first(parents: Sequence[Sequence[int]], sink: int) -> list[int] | None:
    """The depth-first postorder of the sink's ancestors; None if they hold a cycle."""
    entered, left = bytearray(len(parents)), bytearray(len(parents))
    order, stack = [], [sink]
    while stack:
        commit = stack.pop()
        if commit < 0:
            left[~commit] = True
            order.append(~commit)
        elif not entered[commit]:
            entered[commit] = True
            stack.append(~commit)
            stack.extend(reversed(parents[commit]))
        elif not left[commit]:
            return None
    return order


class Ancestry:
    """The suspects among each commit's ancestors, itself included. Sources are no suspects.

    ``parents`` lists each commit's parents, in the numbers that `numbering` gives.
    """

    def __init__(self, parents: Sequence[Sequence[int]]) -> None:
        self.size = size = len(parents)
        self.n_sources = sum(not commits for commits in parents)
        self.children: list[list[int]] = [[] for _ in parents]
        for commit, commits in enumerate(parents):
            for parent in commits:
                self.children[parent].append(commit)
        self._earliest: dict[frozenset[int], frozenset[int]] = {}
        stems, merges, bounds = self._merged_ranges(parents)
        self._owner = np.repeat(np.array(merges, np.int32), [len(ends) // 2 for ends in bounds])
        self._low, self._high = np.concatenate([np.empty(0, np.int32), *bounds]).reshape(-1, 2).T.copy()

        # A commit's subtree takes the places from `_enter` up to `_leave`. The roots hang from slot -1.
        weight = [1] * (size + 1)
        for commit in reversed(range(size)):
            weight[stems[commit]] += weight[commit]
        enter, free = [0] * size, [0] * (size + 1)
        for commit, stem in enumerate(stems):
            enter[commit] = free[stem]
            free[stem] += weight[commit]
            free[commit] = enter[commit] + 1
        self._enter = np.array(enter)
        self._leave = self._enter + weight[:size]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each commit, the sum of ``values`` over the suspects among its ancestors."""
        owned = values.astype(float)
        owned[: self.n_sources] = 0
        if len(self._owner):
            below = np.concatenate([[0], owned.cumsum()])
            owned += np.bincount(self._owner, below[self._high] - below[self._low], self.size)
        steps = -np.bincount(self._leave, owned, self.size + 1)
        steps[self._enter] += owned
        return steps.cumsum()[self._enter]

    def mask(self, commit: int) -> np.ndarray:
        """Which suspects would make ``commit`` bad."""
        place = self._enter[commit]
        found = (self._enter <= place) & (place < self._leave)
        if (owned := found[self._owner]).any():
            opened, closed = (np.bincount(end[owned], minlength=self.size) for end in (self._low, self._high))
            found |= (opened - closed).cumsum() > 0
        found[: self.n_sources] = False
        return found

    def earliest(self, suspects: frozenset[int]) -> frozenset[int]:
        """The suspects that descend from none of the others."""
        if suspects not in self._earliest:
            listed = list(suspects)
            self._earliest[suspects] = frozenset(one for one in listed if self.mask(one)[listed].sum() == 1)
        return self._earliest[suspects]

    def _merged_ranges(
        self, parents: Sequence[Sequence[int]]
    ) -> tuple[list[int], list[int], list[np.ndarray]]:
        """Each commit's parent in the tree; the merges; and the ends of the ranges that each brings in."""
        stems, merges, bounds, n_ranges = [-1] * self.size, [], [], 0
        known: dict[int, _Set] = dict.fromkeys(range(self.n_sources), (self.n_sources, 0))
        for commit in range(self.n_sources, self.size):
            its_parents = parents[commit]
            stem = (
                its_parents[0]
                if len(its_parents) == 1
                else max(its_parents, key=lambda p: known[p][0] + known[p][1].bit_count())
            )
            start, bits = known[stem]
            brought = 0
            for parent in its_parents:
                if parent != stem:
                    brought |= _counted_from(start, known[parent]) & ~bits
                if self.children[parent][-1] == commit:
                    del known[parent]
            if brought:
                merges.append(commit)
                bounds.append(_range_ends(start, brought))
                if (n_ranges := n_ranges + len(bounds[-1]) // 2) > MAX_RANGES:
                    raise ValueError(
                        f"the merges of this history are too tangled (over {MAX_RANGES:,} ranges of ancestors); "
                        "follow first parents only, or start from a later good commit"
                    )
            bits |= brought | 1 << (commit - start)
            filled = (bits ^ (bits + 1)).bit_length() - 1 if bits & 1 else 0
            stems[commit], known[commit] = stem, (start + filled, bits >> filled)
        return stems, merges, bounds


def _counted_from(start: int, commits: _Set) -> int:
    """The members from ``start`` on, as bits."""
    shift, bits = commits[0] - start, commits[1]
    return ((bits + 1) << shift) - 1 if shift >= 0 else bits >> -shift


def _range_ends(start: int, bits: int) -> np.ndarray:
    """The first member of each run of set bits, and the number after its last, alternately."""
    edges = bits ^ (bits << 1)
    packed = np.frombuffer(edges.to_bytes(edges.bit_length() // 8 + 1, "little"), np.uint8)
    used = np.flatnonzero(packed != 0)
    places = np.flatnonzero(np.unpackbits(packed[used], bitorder="little"))
    return (start + 8 * used[places // 8] + places % 8).astype(np.int32)
