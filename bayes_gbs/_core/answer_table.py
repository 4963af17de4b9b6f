"""The answers of a job that has no noise, written out, so that all its queries are scored at once in a rollout."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._math.information import TIE
from bayes_gbs._support.progress import progress

#: The most queries times hypotheses that are written out.
MAX_ANSWERS = 5 * 10**7
#: Queries are scored in blocks of about this many numbers, which stay in the processor's cache.
_BLOCK = 2**15
#: Up to this many rows, it is quicker to compare them in pairs than to count each answer.
_FEW_ROWS = 6
#: An answer is taken to win if it reaches the stop in this many cases.
_PROBES = 3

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
    wins
        Rows by queries: where the answer reaches a stop that mere certainty may not. None if that is nowhere.
    """

    codes: np.ndarray
    giveaways: dict[Any, list[tuple[int, int]]]
    is_exact: bool
    wins: np.ndarray | None = None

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

    def with_wins(self, stops: Callable[[int, Any], bool]) -> AnswerTable:
        """The table of a guessing game, in which ``stops(query, answer)`` says whether a first answer would end it.

        The greedy rule sees nothing in a guess that tells nothing, so it must be told which of them win.
        """
        wins = np.zeros(self.codes.shape, bool)
        for answer, pairs in self.giveaways.items():
            if all(stops(query, answer) for query, _ in pairs[:_PROBES]):
                queries, rows = zip(*pairs, strict=True)
                wins[rows, queries] = True
        return replace(self, wins=wins) if wins.any() else self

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

    def chances_to_win(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The probability that each query's answer wins."""
        chances = np.zeros(self.codes.shape[1])
        if self.wins is not None:
            wins = self.wins[rows]
            queries = np.flatnonzero(wins.any(axis=0))
            chances[queries] = weights @ wins[:, queries]
        return chances

    def unlike(self, rows: np.ndarray, queries: np.ndarray, cost: np.ndarray | None) -> np.ndarray:
        """The places of the queries that differ from all before them in how they part the rows, win or cost."""
        codes = self.codes[rows[:, None], queries].T
        # Random marks of the rows, summed by answer, tell two partitions apart.
        marks = np.random.default_rng(0).random(len(rows))
        slots = codes + np.arange(len(codes))[:, None] * self._n_codes
        sums = np.bincount(slots.ravel(), np.tile(marks, len(codes)))[slots] @ marks
        if self.wins is not None:
            sums += np.sqrt(marks) @ self.wins[rows[:, None], queries]
        if cost is not None:
            sums *= np.asarray(cost)[queries]
        return np.sort(np.unique(np.round(np.log(sums) / TIE), return_index=True)[1])

    def work(self, n_rows: int) -> float:
        """That of `information` for so many rows."""
        return 40 + self.codes.shape[1] * (n_rows + 3) / 100

    @cached_property
    def _n_codes(self) -> int:
        return int(self.codes.max()) + 1
