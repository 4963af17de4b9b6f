"""The answers of a job that has no noise, written out, so that all its queries are scored at once in a rollout."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._support.progress import progress

#: The most queries times hypotheses that are written out.
MAX_ANSWERS = 5 * 10**7
#: Queries are scored in blocks of about this many numbers, which stay in the processor's cache.
_BLOCK = 2**15
#: Up to this many rows, it is quicker to compare them in pairs than to count each answer.
_FEW_ROWS = 6

#: For a query: each answer that it may get, with the rows that give it.
Partition = Callable[[int], Iterable[tuple[Hashable, np.ndarray]]]


@dataclass(frozen=True, eq=False)
class AnswerTable:
    """Which rows answer alike. A row is a hypothesis.

    Attributes
    ----------
    codes
        Rows by queries: the number of the answer, among that query's own.
    giveaways
        For each answer that leaves a single row even as the first of a search: those (query, row) pairs.
    is_exact
        Whether the belief can learn from just those queries that part its rows. A belief that was only probed
        may have more to it.
    """

    codes: np.ndarray
    giveaways: dict[Any, list[tuple[int, int]]]
    is_exact: bool

    @classmethod
    def of(cls, partition: Partition, n_rows: int, n_queries: int, *, is_exact: bool) -> AnswerTable | None:
        """The table; None if it is too large, or if some row may give either of two answers."""
        if n_rows * n_queries > MAX_ANSWERS:
            return None
        codes, giveaways = np.zeros((n_queries, n_rows), np.min_scalar_type(n_rows)), dict[Any, Any]()
        for query in progress(range(n_queries), "listing the answers"):
            has_answered = np.zeros(n_rows, bool)
            for code, (answer, rows) in enumerate(partition(query)):
                if has_answered[rows].any():
                    return None
                has_answered[rows], codes[query, rows] = True, code
                if len(rows) == 1:
                    giveaways.setdefault(answer, []).append((query, int(rows[0])))
        return cls(np.ascontiguousarray(codes.T, np.min_scalar_type(codes.max())), giveaways, is_exact)

    def information(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The entropy of each query's answer, in nats, where some ``rows`` have ``weights`` that sum to 1."""
        codes = self.codes[rows]
        if len(rows) <= _FEW_ROWS:
            return -weights @ np.log([weights @ (codes == own) for own in codes])
        size = max(_BLOCK // max(len(rows), self._n_codes), 1)
        parts = []
        for start in range(0, codes.shape[1], size):
            block = codes[:, start : start + size]
            slots = block + np.arange(block.shape[1]) * self._n_codes
            mass = np.bincount(slots.ravel(), np.repeat(weights, block.shape[1]))
            if len(rows) < self._n_codes:
                parts.append(-weights @ np.log(mass[slots]))
            else:
                terms = mass * np.log(np.where(mass > 0, mass, 1))
                parts.append(-np.add.reduceat(terms, np.arange(block.shape[1]) * self._n_codes))
        return np.concatenate(parts)

    def work(self, n_rows: int) -> float:
        """That of `information` for so many rows."""
        return 40 + self.codes.shape[1] * (n_rows + 3) / 100

    @cached_property
    def _n_codes(self) -> int:
        return int(self.codes.max()) + 1
