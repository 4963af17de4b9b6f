"""What untestable commits hide: suspects that no run can separate, and neighbors that are likely broken too."""

from __future__ import annotations

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.bisection.ancestry import Ancestry

#: Only trying a commit shows that it is untestable, so none is written off.
_LEAST_CHANCE = 0.05


class Groups(NamedTuple):
    """Suspects that have the same testable descendants, so that no run can tell them apart."""

    #: For each commit, one member of its group.
    label: np.ndarray
    #: The suspects that would make no testable commit bad, or all of them. They look as if nothing changed.
    hidden: np.ndarray


def inseparable(ancestry: Ancestry, untestable: list[int]) -> Groups:
    """Group the suspects, given the untestable commits in increasing order.

    A suspect's testable descendants are those of its witnesses: the earliest testable commits that it reaches.
    """
    label = np.arange(ancestry.size)
    hidden = np.zeros(ancestry.size, bool)
    witnesses: dict[int, frozenset[int]] = {}
    first_with: dict[frozenset[int], int] = {}
    for commit in reversed(untestable):
        reached = {witnesses.get(child, frozenset([child])) for child in ancestry.children[commit]}
        found = reached.pop() if len(reached) == 1 else ancestry.earliest(frozenset().union(*reached))
        witnesses[commit] = found
        if commit >= ancestry.n_sources:
            label[commit] = min(found) if len(found) == 1 else first_with.setdefault(found, commit)
            hidden[commit] = not found
    sources = range(ancestry.n_sources)
    if all(source in witnesses for source in sources):
        everywhere = np.arange(ancestry.size) >= ancestry.n_sources
        for witness in frozenset().union(*(witnesses[source] for source in sources)):
            everywhere &= ancestry.mask(witness)
        hidden |= everywhere
    return Groups(label, hidden)


def chance_testable(size: int, tried: dict[int, bool]) -> np.ndarray:
    """A guess that steers the choice out of a broken stretch in growing steps. It is no part of the posterior.

    A stretch that is known to be ``length`` long goes on for ``distance`` more with the chance
    length / (length + distance). Neighbors in the numbering are mostly neighbors on a branch.
    """
    lengths: dict[int, int] = {}
    for testable, group in groupby(sorted(tried), tried.__getitem__):
        if not testable:
            stretch = list(group)
            lengths |= dict.fromkeys(stretch, stretch[-1] - stretch[0] + 1)
    chance = np.ones(size)
    for first, last in pairwise([-1, *sorted(tried), size]):
        for end in lengths.keys() & (first, last) if last - first > 1 else ():
            distance = abs(np.arange(first + 1, last) - end)
            chance[first + 1 : last] *= distance / (lengths[end] + distance)
    chance = _LEAST_CHANCE + (1 - _LEAST_CHANCE) * chance
    chance[list(lengths)] = 0
    return chance
