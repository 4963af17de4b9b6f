"""Labelled cases as numbers. An outcome is a state of a query, or a bin of its measurements."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._jobs.identification.keys.columns import Column
from bayes_gbs._jobs.identification.keys.key import Question
from bayes_gbs.models._constants.identification import IMAGINED_CASES

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: Nothing in a private model rests on fewer subjects than this.
FEWEST_SUBJECTS = 10
#: Weights that sum to this, but for rounding, are those of enough subjects.
ENOUGH_WEIGHT = FEWEST_SUBJECTS - 1e-3
#: The standard deviation with which a measurement spreads, as a share of its number of bins.
_BLUR = 0.05


@dataclass(frozen=True, eq=False)
class Answers:
    """The columns of a file that are asked about, and each one's outcomes."""

    queries: tuple[str, ...]
    columns: Sequence[Column]
    questions: Sequence[Question]
    outcomes: list[list[list[Any]]]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(outcomes) for outcomes in self.outcomes])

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
            sparse.csr_array(column.masses(outcomes)[0] * column.known[:, None])[column.codes]
            for column, outcomes in zip(self.columns, self.outcomes, strict=True)
        ]
        return sparse.hstack(parts, format="csr")

    def by_query(self, values: np.ndarray) -> np.ndarray:
        """Sums over each query's outcomes."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def shares(self, counts: np.ndarray) -> np.ndarray:
        """The counts, normalised within each query."""
        return counts / np.repeat(self.by_query(counts), self.sizes, axis=-1)

    def blurred(self, counts: np.ndarray) -> np.ndarray:
        """The counts with each measurement spread to its neighboring bins."""
        counts = counts.copy()
        for start, column, outcomes in zip(self.starts, self.columns, self.outcomes, strict=True):
            if column.kind == "numeric":
                bins = np.arange(len(outcomes) - np.isnan(outcomes[-1][0][0]))  # "n/a" comes last.
                kernel = np.exp(-0.5 * ((bins[:, None] - bins) / (_BLUR * len(bins))) ** 2)
                kernel = np.where(kernel > 1e-20, kernel / kernel.sum(axis=1, keepdims=True), 0)
                measured = slice(start, start + len(bins))
                counts[..., measured] = counts[..., measured] @ kernel.astype(counts.dtype)
        return counts


@dataclass(frozen=True, eq=False)
class Cases:
    """Some ``rows`` of the answers, each one's place among the labels, and the number of its subject.

    From ``private`` cases nothing is learned that rests on fewer than `FEWEST_SUBJECTS`.
    """

    answers: Answers
    labels: tuple[str, ...]
    label: np.ndarray
    rows: np.ndarray
    subject: np.ndarray
    private: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, places: np.ndarray) -> Cases:
        return replace(self, label=self.label[places], rows=self.rows[places], subject=self.subject[places])

    @property
    def observed(self) -> csr_array:
        return self.answers.observed[self.rows]

    @property
    def n_subjects(self) -> int:
        return len(np.unique(self.subject))

    @property
    def subject_labels(self) -> np.ndarray:
        """The label of each subject's first case."""
        return self.label[np.unique(self.subject, return_index=True)[1]]

    @property
    def can_hold_out(self) -> bool:
        """Whether any label is that of two subjects."""
        return bool(np.bincount(self.subject_labels).max() > 1)

    def folds(self, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The places to learn from and those to hold out. Subjects stay whole, and labels are spread evenly.

        There are no more folds than the commonest label has subjects.
        """
        from sklearn.model_selection import StratifiedKFold

        labels, subject = self.subject_labels, np.unique(self.subject, return_inverse=True)[1]
        splitter = StratifiedKFold(
            min(count, np.bincount(labels).max()), shuffle=True, random_state=seed % 2**32
        )
        # A rare label misses some folds.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return [
                (np.flatnonzero(np.isin(subject, known)), np.flatnonzero(np.isin(subject, held)))
                for known, held in splitter.split(labels, labels)
            ]

    @cached_property
    def weight(self) -> np.ndarray:
        """What each case counts for: 1, which in a private model a subject's cases of one label share.

        A sum of these weights within a label is then at most the number of subjects behind it.
        """
        if not self.private:
            return np.ones(len(self))
        _, pair, size = np.unique(
            self.subject * len(self.labels) + self.label, return_inverse=True, return_counts=True
        )
        return 1 / size[pair]

    def prior(self) -> np.ndarray:
        """The labels' counts, with `IMAGINED_CASES` added to each."""
        return np.bincount(self.label, self.weight, len(self.labels)) + IMAGINED_CASES

    def totals(self, group: np.ndarray, n_groups: int, dtype: type = float) -> np.ndarray:
        """Groups by outcomes: the weight of the cases that gave each. ``group`` is that of each case."""
        from scipy.sparse import csr_array

        members = csr_array((self.weight.astype(dtype), (group, np.arange(len(self)))), (n_groups, len(self)))
        return (members @ self.observed.astype(dtype)).toarray()

    def suppressed(self, counts: np.ndarray) -> np.ndarray:
        """The ``counts`` of groups within one label each; if private, with 0 for a query that too few answered."""
        if not self.private:
            return counts
        return counts * (self.answers.by_query(counts) >= ENOUGH_WEIGHT)[..., self.answers.query_of]

    def counts(self) -> np.ndarray:
        """The weight of the cases, labels by outcomes."""
        return self.suppressed(self.totals(self.label, len(self.labels)))

    def frequencies(self, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
        """Each label's typical answers, which start from ``smoothing`` cases that answer like all; and those of all."""
        counts = self.answers.blurred(self.counts())
        overall = self.answers.shares(counts.sum(axis=0) + 1)
        return self.answers.shares(counts + smoothing * overall), overall
