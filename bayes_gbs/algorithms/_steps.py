"""The steps of an identification key: which rows reach one, and where each test would send them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._finite.problem import Problem
from bayes_gbs._support.notation import INAPPLICABLE

MAX_ENTRIES = 10**8

#: A query, the labels of its branches, and which rows can take each.
_Test = tuple[int, Sequence[Any], np.ndarray]


@dataclass(frozen=True, eq=False)
class KeyTests:
    """Every way to put a query in a key. A query of states is one test, and a measurement one for each cut.

    Attributes
    ----------
    target
        That of each row.
    query, labels, cost, starts
        For each test: its query, the labels of its branches, its cost, and the place of its first branch.
    allows, if_applying
        Rows by branches: which the row can take, and which once the query is known to apply.
    """

    problem: Problem
    target: np.ndarray
    query: list[int]
    labels: list[Sequence[Any]]
    cost: np.ndarray
    starts: np.ndarray
    allows: np.ndarray
    if_applying: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> KeyTests:
        n_rows, cost = problem.layout.n_inside, problem.likelihood.cost
        if n_rows * len(problem.likelihood.first) * 2 > MAX_ENTRIES:
            raise _too_large()
        tests = _collected(problem, n_rows)
        queries, labels = [test[0] for test in tests], [test[1] for test in tests]
        return cls(
            problem,
            problem.layout.target_of_row[:n_rows],
            queries,
            labels,
            np.ones(len(tests)) if cost is None else cost[queries],
            np.cumsum([0, *map(len, labels[:-1])]),
            np.hstack([fits for _, _, fits in tests]),
            _without_inapplicable(tests),
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of branches of each test."""
        return np.array([len(labels) for labels in self.labels])

    @cached_property
    def query_of_branch(self) -> np.ndarray:
        return np.repeat(self.query, self.sizes)


@dataclass(frozen=True, eq=False)
class KeyStep:
    """The ``rows`` that the answers ``told`` leave, sorted by target, and the ``mass`` that each brings."""

    tests: KeyTests
    rows: np.ndarray
    mass: np.ndarray
    told: tuple[tuple[int, Any], ...] = ()
    closed: frozenset[int] = frozenset()

    @classmethod
    def first(cls, problem: Problem) -> KeyStep:
        tests, mass = KeyTests.of(problem), problem.layout.row_mass(problem.prior)
        rows = np.argsort(tests.target, kind="stable")
        if problem.layout.pools is None:  # Rows of one target are equal, and count once.
            mass = np.bincount(tests.target, mass)[tests.target]
            rows = np.unique(tests.target, return_index=True)[1]
        return cls(tests, rows, mass[rows])

    @property
    def is_last(self) -> bool:
        """Whether no test helps."""
        return len(self.firsts) == 1 or not self.helps.any()

    @cached_property
    def applying(self) -> frozenset[int]:
        """The queries that might have been inapplicable, and here are not."""
        return frozenset(self.tests.problem.likelihood.applying(self.told))

    @cached_property
    def allows(self) -> np.ndarray:
        """Rows by branches: which each row can take from here."""
        tests, allows = self.tests, self.tests.allows[self.rows]
        if self.applying:
            applies = np.isin(tests.query_of_branch, list(self.applying))
            allows = np.where(applies, tests.if_applying[self.rows], allows)
        if self.closed:
            allows[:, np.isin(tests.query_of_branch, list(self.closed))] = True  # So they separate nothing.
        return allows

    @cached_property
    def firsts(self) -> np.ndarray:
        """The place of each target's first row."""
        target = self.tests.target[self.rows]
        return np.flatnonzero(np.concatenate([[True], target[1:] != target[:-1]]))

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows can take each branch."""
        return self.allows.sum(axis=0)

    @cached_property
    def worst_pairs(self) -> np.ndarray:
        """For each test, the most ordered pairs of rows of different targets that one of its branches holds."""
        alike = self.counts
        if len(self.firsts) < len(self.rows):
            alike = (np.add.reduceat(self.allows, self.firsts, dtype=int) ** 2).sum(axis=0)
        return np.maximum.reduceat(self.counts**2 - alike, self.tests.starts)

    @cached_property
    def helps(self) -> np.ndarray:
        """The tests that part some pair, whatever the answer."""
        sizes = np.diff(self.firsts, append=len(self.rows))
        return self.worst_pairs < len(self.rows) ** 2 - (sizes**2).sum()

    def fits(self, test: int) -> np.ndarray:
        """Rows by the branches of one test."""
        start = self.tests.starts[test]
        return self.allows[:, start : start + self.tests.sizes[test]]

    def next_steps(self, test: int) -> Iterator[tuple[Any, KeyStep]]:
        """Each answer to a test, and the step after it. A row's mass is shared evenly among those that it allows."""
        query, labels, fits = self.tests.query[test], self.tests.labels[test], self.fits(test)
        closing = [frozenset(self.tests.problem.likelihood.closes(query, label)) for label in labels]
        n_allowed = fits.sum(axis=1)
        for answer, places in _branches(labels, fits, closing):
            taken = fits[:, places[0]]
            mass = self.mass[taken] * len(places) / n_allowed[taken]
            told, closed = (*self.told, (query, answer)), self.closed | closing[places[0]]
            yield answer, KeyStep(self.tests, self.rows[taken], mass, told, closed)


def _branches(
    labels: Sequence[Any], fits: np.ndarray, closing: list[frozenset[int]]
) -> list[tuple[Any, list[int]]]:
    """The label and the places of answers that some row allows, and that leave the same rows and queries."""
    alike: dict[Any, list[int]] = {}
    for place in np.flatnonzero(fits.any(axis=0)).tolist():
        alike.setdefault((fits[:, place].tobytes(), closing[place]), []).append(place)
    return [
        (labels[places[0]] if len(places) == 1 else "|".join(str(labels[place]) for place in places), places)
        for places in alike.values()
    ]


def _without_inapplicable(tests: list[_Test]) -> np.ndarray:
    """Which rows take each branch once its query is known to apply. A row with nothing but "n/a" keeps that."""
    parts = []
    for _, labels, fits in tests:
        void = np.array([isinstance(label, str) and label == INAPPLICABLE for label in labels])
        parts.append(fits & ~(void & fits[:, ~void].any(axis=1, keepdims=True)))
    return np.hstack(parts)


def _collected(problem: Problem, n_rows: int) -> list[_Test]:
    tests, entries, askable = [], 0, problem.likelihood.askable
    for query in problem.likelihood.first.tolist():
        for labels, fits in problem.likelihood.partitions(query) if askable is None or askable[query] else ():
            tests.append((query, labels, fits[:n_rows]))
            if (entries := entries + fits.size) > MAX_ENTRIES:
                raise _too_large()
    if not tests:
        raise ValueError("no query may be asked; allow at least one in the file of questions")
    return tests


def _too_large() -> ValueError:
    return ValueError(f"a tree takes {MAX_ENTRIES:,} rows × answers at most; use a Search")
