"""Suspects that would make the same tested commits bad. They share a likelihood, which is worked out once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.bisection.ancestry import Ancestry


class Kinds(NamedTuple):
    """The paper's partition turned round: classes of hypotheses that agree on every query so far."""

    #: Each commit's kind.
    kind: np.ndarray
    #: The column of each tested commit.
    column: dict[int, int]
    #: Kinds by tested commits: whether the commit is bad if the culprit is of that kind.
    bad: np.ndarray

    @classmethod
    def start(cls, size: int) -> Kinds:
        return cls(np.zeros(size, int), {}, np.zeros((1, 0), bool))

    def split(self, ancestry: Ancestry, commits: Iterable[int]) -> tuple[Kinds, np.ndarray]:
        """The kinds once ``commits`` are tested too, and for each the present kind of which it is a part."""
        fresh = [commit for commit in dict.fromkeys(commits) if commit not in self.column]
        kind = self.kind
        count = len(self.bad)
        steps = []
        if not fresh:
            return self, np.arange(count)
        for commit in fresh:
            codes = 2 * kind + ancestry.mask(commit)
            used = np.bincount(codes) > 0
            kind, count = (used.cumsum() - 1)[codes], int(used.sum())
            steps.append(np.flatnonzero(used).astype(np.int32))
        origin = np.arange(count)
        columns = []
        for codes in reversed(steps):
            origin, is_bad = np.divmod(codes[origin], 2)
            columns.append(is_bad > 0)
        column = self.column | {commit: len(self.column) + i for i, commit in enumerate(fresh)}
        return Kinds(kind, column, np.column_stack([self.bad[origin], *reversed(columns)])), origin
