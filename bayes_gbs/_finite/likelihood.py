"""What a problem must know of P(answer | row, query). A new kind of problem is a new subclass.

A row is one state of the world. Usually it is a hypothesis, but a hypothesis may span several (the values of
a nuisance), and one more row may stand for "none of these". A posterior may also weigh `Copies` of these plain rows.
"""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from bayes_gbs._finite.masses import Masses, Outcomes
from bayes_gbs._finite.noise import Noise
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import drawn, log, surprise
from bayes_gbs._math.outsiders import NO_COPIES
from bayes_gbs._math.weights import Targets

#: The most numbers in a likelihood that is written out, rows by outcomes.
MAX_OUTCOME_ENTRIES = 3 * 10**7


class TooLarge(ValueError):
    """The likelihood cannot be written out."""


class Likelihood(ABC):
    """Probabilities come as three terms, t₀ + t₁ × false-positive rate + t₂ × false-negative rate."""

    n_rows: int
    copies = NO_COPIES
    #: Whether each row answers +1 or -1, and noise flips that.
    is_signs = False
    #: Whether an answer's chance depends on earlier answers, so that only a `State` can draw it: for an outsider, and
    #: in the rows of the hypotheses.
    has_memory = has_forms = False
    #: The cell of each query, and the first query of each cell. Queries of one cell are interchangeable.
    cell: np.ndarray
    first: np.ndarray
    #: Whether asking again gives fresh evidence.
    repeatable = True
    #: Whether the problem's noise enters at all.
    has_noise = True
    #: The power to which each answer's likelihood is raised; NaN if there is no one such power.
    temper = 1.0
    #: For each query: what it costs, and whether a policy may ask it. None: all alike.
    cost: np.ndarray | None = None
    askable: np.ndarray | None = None
    #: This likelihood before `split_by`, if that made it.
    _unsplit: Likelihood | None = None

    def unit(self, query: int) -> str:
        """The unit of a query's answers, if they have one."""
        return ""

    def saved_with(self, query: int, hypotheses: Sequence[Any], queries: Sequence[Any]) -> dict[str, str]:
        """What a saved answer to a query needs beside the name, should its table be edited."""
        return {"unit": unit} if (unit := self.unit(query)) else {}

    def row_marks(
        self, hypotheses: Sequence[Any], queries: Sequence[Any], named: Collection[Any]
    ) -> list[tuple[Any, int]]:
        """Each name that only gives a row's place, or is ``named``, with a hash of that row's entries."""
        return []

    def recalled(self, query: int, answer: Any, unit: str) -> Any:
        """A saved answer, which had any ``unit``, in a form that `parse` takes now; or a ValueError."""
        if unit and unit != self.unit(query):
            raise ValueError(f"it is in {unit}, and its query no longer is")
        return answer

    def split_by(self, noise: Noise) -> Likelihood:
        """With cells whose queries share a rate as well, since only those are interchangeable."""
        whole = self._unsplit or self
        if noise.per_query is None or len(whole.first) == len(whole.cell):
            return whole
        split = copy.copy(whole)
        split.first, split.cell = distinct(np.column_stack([whole.cell, noise.per_query]))
        split._unsplit = whole
        return split

    @property
    def cell_cost(self) -> np.ndarray | None:
        return None if self.cost is None else self.cost[self.first]

    @abstractmethod
    def parse(self, query: int, answer: Any) -> Any:
        """The answer's one spelling, or None for "cannot tell". A ValueError says what is allowed."""

    @abstractmethod
    def terms(self, query: int, answer: Any) -> np.ndarray:
        """The probability of a parsed answer, terms by rows."""

    @abstractmethod
    def answers(self, query: int) -> Sequence[Any]:
        """Parsed answers that exclude one another and leave nothing out."""

    @abstractmethod
    def fingerprint(self) -> Any:
        """A JSON value that changes with the likelihood: text to compare exactly, or a float to compare closely."""

    def fits(self, query: int, answer: Any) -> np.ndarray:
        """The rows with which the answer is no conflict."""
        return self.terms(query, answer)[0] > 0

    def known(self, query: int) -> np.ndarray:
        """The rows that say anything about the query."""
        return np.ones(self.n_rows, bool)

    def table(self, query: int) -> tuple[np.ndarray, np.ndarray]:
        """`terms` and `fits` for each of `answers`, along a new last axis."""
        answers = self.answers(query)
        terms = np.stack([self.terms(query, answer) for answer in answers], axis=-1)
        return terms, np.stack([self.fits(query, answer) for answer in answers], axis=-1)

    def with_relatives(self, query: int, answer: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The `terms` of the plain rows, or with no answer their `table`; and those of the relatives of `Copies`."""
        terms = self.table(query)[0] if answer is None else self.terms(query, answer)
        return terms, terms

    def has_relatives(self, query: int) -> bool:
        """Whether the relatives answer a query otherwise than the rows do."""
        return False

    def place(self, query: int, answer: Any) -> int | None:
        """The first of `answers` that a parsed answer may be."""
        return self.answers(query).index(answer)

    def partitions(self, query: int) -> Iterator[tuple[Sequence[Any], np.ndarray]]:
        """The ways to put a query in a printed key: the labels of the branches, and the rows that take each."""
        yield self.answers(query), self.table(query)[1]

    def tree(self, prior: np.ndarray) -> Any:
        """A printed key of its own, where the rows overlap too much to make one; otherwise None."""
        return None

    def chances(self, query: int, row: int, noise: Noise, node: int) -> np.ndarray:
        """The chance of each of `answers`, where ``row`` and that node of ``noise`` are the truth."""
        terms, relatives = self.with_relatives(query)
        return noise.at(query)[node] @ self.copies.of_rows(
            terms, relatives, np.array([row]), np.arange(terms.shape[2])
        )

    def answer_at(self, query: int, chances: np.ndarray, uniform: float) -> Any:
        """The answer that a uniform number draws, given the chance of each of `answers`."""
        return self.answers(query)[int(drawn(chances, np.float64(uniform)))]

    def closes(self, query: int, answer: Any) -> Sequence[int]:
        """The queries that this answer makes inapplicable."""
        return ()

    def applying(self, told: Sequence[tuple[int, Any]]) -> Collection[int]:
        """The queries that might have been inapplicable, and after these answers are not."""
        return ()

    def closing(self, queries: Sequence[int]) -> np.ndarray:
        """`closes` as a matrix: each answer to each of ``queries``, by all queries."""
        told = [(query, answer) for query in queries for answer in self.answers(query)]
        matrix = np.zeros((len(told), len(self.cell)), bool)
        for row, (query, answer) in zip(matrix, told, strict=True):
            row[list(self.closes(query, answer))] = True
        return matrix

    def overlooked(self, weights: np.ndarray, row: int) -> dict[int, float]:
        """For each query whose `answers` are coarser than its entries, the weight of the rows unlike ``row``."""
        return {}

    def prompt(self, query: int) -> tuple[str | None, Sequence[str]]:
        """The query's wording, if it has one besides its name, and the answers to offer a person."""
        return None, [str(answer) for answer in self.answers(query)]

    def said(self, query: int, answer: Any) -> str:
        """A parsed answer as a person would say it."""
        return str(answer)

    def expected(self, query: int, hypothesis: int) -> str | None:
        """The answers that would be no surprise, as a person would say them; None if the problem has no words."""
        return None

    def plus(self) -> np.ndarray | None:
        """Hypotheses by queries, True for +1, if every hypothesis answers every query yes or no."""
        return None

    def checked_plus(self, purpose: str) -> np.ndarray:
        """`plus`, or an error that says what needed it."""
        if (plus := self.plus()) is None:
            raise ValueError(
                f"{purpose} needs every hypothesis to answer every query with a plain yes or no; "
                "leave out the columns with other states, numbers or unknown cells"
            )
        return plus

    def log_likelihood(self, query: int, answer: Any, noise: Noise) -> np.ndarray:
        """Noise nodes by rows, copies included."""
        return self.temper * log(noise.at(query) @ self.copies.spread(*self.with_relatives(query, answer)))

    def masses(self, noise: Noise, pools: Targets | None) -> Masses:
        """What policies score. ``pools`` is given where the rows of a target differ."""
        return self.outcomes(noise, pools)

    def outcomes(self, noise: Noise, pools: Targets | None) -> Outcomes:
        """The likelihood written out; `TooLarge` past `MAX_OUTCOME_ENTRIES`."""
        sizes = np.array([len(self.answers(query)) for query in self.first])
        n_terms = 1 if noise.known else 3
        if pools is None and not noise.known:
            pools = Targets(np.arange(self.n_rows), np.arange(self.n_rows))
        padded_rows = self.n_rows if pools is None else len(pools.labels) * np.bincount(pools.of_row).max()
        if (entries := n_terms * int(padded_rows) * int(sizes.sum())) > MAX_OUTCOME_ENTRIES:
            raise TooLarge(
                f"this needs the likelihood written out, {entries:,} numbers, and the limit is "
                f"{MAX_OUTCOME_ENTRIES:,}; use fewer hypotheses or queries, or a known noise"
            )
        ends = np.cumsum(sizes)
        probability = np.zeros((n_terms, self.n_rows, ends[-1] + 1))
        fits = np.zeros(probability.shape[1:])
        entropy = np.zeros((self.n_rows, len(sizes)))
        shifted = []
        for cell, query in enumerate(self.first):
            outcomes = slice(ends[cell] - sizes[cell], ends[cell])
            terms, fits[:, outcomes] = self.table(query)
            probability[:, :, outcomes] = np.tensordot(noise.at(query), terms, 1) if noise.known else terms
            entropy[:, cell] = surprise(probability[0, :, outcomes]).sum(axis=1)
            if self.has_relatives(query):
                other = self.with_relatives(query)[1]
                shifted.append((outcomes, np.tensordot(noise.at(query), other, 1) if noise.known else other))
        relatives = probability.copy() if shifted else probability
        for outcomes, other in shifted:
            relatives[:, :, outcomes] = other
        place = np.arange(max(sizes.max(), 2))
        slots = np.where(place < sizes[:, None], (ends - sizes)[:, None] + place, ends[-1])
        basis = np.ones((1, 1)) if noise.known else noise.basis
        return Outcomes(
            probability, basis, slots, fits, entropy, self.copies, relatives, *_pooled(probability, pools)
        )


def fixed_terms(probability: np.ndarray) -> np.ndarray:
    """The terms of probabilities that owe nothing to the problem's noise."""
    return np.stack([probability, np.zeros_like(probability), np.zeros_like(probability)])


def plausible(probability: np.ndarray) -> np.ndarray:
    """Where nothing is ruled out, an answer fits a row if it is at least a fifth as likely as the likeliest."""
    return probability >= probability.max(axis=-1, keepdims=True) / 5


def _pooled(probability: np.ndarray, pools: Targets | None) -> tuple[np.ndarray | None, np.ndarray | None]:
    if pools is None:
        return None, None
    target = np.tile(pools.of_row, len(probability))
    sizes = np.bincount(target, minlength=len(pools.labels))
    real = np.arange(sizes.max()) < sizes[:, None]
    members = np.zeros(real.shape, int)
    members[real] = np.argsort(target, kind="stable")
    return members, probability.reshape(len(target), -1)[members] * real[..., None]
