"""Labelled cases as numbers. An outcome is a state of a query, or a bin of its measurements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._keys.columns import Column
from bayes_gbs._keys.key import Question
from bayes_gbs._math.priors import IMAGINED_CASES

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Answers:
    """The columns of a file that are asked about, and each one's outcomes."""

    queries: tuple[str, ...]
    columns: Sequence[Column]
    questions: Sequence[Question]
    outcomes: list[list[list[Any]]]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(own) for own in self.outcomes])

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def query_of(self) -> np.ndarray:
        """The query of each outcome."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def observed(self) -> csr_array:
        """Rows by outcomes, each query's part summing to 1, or to 0 where the row has no answer."""
        from scipy import sparse

        parts = [
            sparse.csr_array(column.masses(own)[0] * column.known[:, None])[column.codes]
            for column, own in zip(self.columns, self.outcomes, strict=True)
        ]
        return sparse.hstack(parts, format="csr")

    def by_query(self, values: np.ndarray) -> np.ndarray:
        """Sums over each query's outcomes."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def shares(self, counts: np.ndarray) -> np.ndarray:
        """Normalised within each query."""
        return counts / np.repeat(self.by_query(counts), self.sizes, axis=-1)

    def blurred(self, counts: np.ndarray, blur: float) -> np.ndarray:
        """Measurements spread to other bins, with a standard deviation of ``blur`` times their number."""
        counts = counts.copy()
        for start, column, outcomes in zip(self.starts, self.columns, self.outcomes, strict=True):
            if column.kind == "numeric":
                bins = np.arange(len(outcomes) - np.isnan(outcomes[-1][0][0]))  # "n/a" comes last.
                kernel = np.exp(-0.5 * ((bins[:, None] - bins) / (blur * len(bins))) ** 2)
                kernel = np.where(kernel > 1e-20, kernel / kernel.sum(axis=1, keepdims=True), 0)
                own = slice(start, start + len(bins))
                counts[..., own] = counts[..., own] @ kernel.astype(counts.dtype)
        return counts


@dataclass(frozen=True, eq=False)
class Cases:
    """Some ``rows`` of the answers, and each one's place among the labels."""

    answers: Answers
    labels: tuple[str, ...]
    label: np.ndarray
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, places: np.ndarray) -> Cases:
        return replace(self, label=self.label[places], rows=self.rows[places])

    @property
    def observed(self) -> csr_array:
        return self.answers.observed[self.rows]

    def prior(self) -> np.ndarray:
        """The labels' counts, with `IMAGINED_CASES` added to each."""
        return np.bincount(self.label, minlength=len(self.labels)) + IMAGINED_CASES

    def counts(self) -> np.ndarray:
        """Labels by outcomes."""
        return totals(self.label, len(self.labels), self.observed)

    def frequencies(self, smoothing: float, blur: float) -> tuple[np.ndarray, np.ndarray]:
        """Each label's typical answers, which start from ``smoothing`` cases that answer like all; and those of all."""
        counts = self.answers.blurred(self.counts(), blur)
        overall = self.answers.shares(counts.sum(axis=0) + 1)
        return self.answers.shares(counts + smoothing * overall), overall


def totals(group: np.ndarray, n_groups: int, observed: csr_array) -> np.ndarray:
    """The sum of each group's rows."""
    from scipy.sparse import csr_array

    n = len(group)
    return (
        csr_array((np.ones(n, observed.dtype), (group, np.arange(n))), (n_groups, n)) @ observed
    ).toarray()
