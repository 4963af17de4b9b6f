"""The paper's likelihood: each hypothesis answers +1 or -1, and noise flips the answer."""

from __future__ import annotations

import hashlib
from abc import abstractmethod
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from bayes_gbs._finite.likelihood import Likelihood
from bayes_gbs._finite.masses import Votes
from bayes_gbs._finite.noise import Noise
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import log
from bayes_gbs._math.weights import Targets
from bayes_gbs._support.notation import yes_or_no
from bayes_gbs._support.text import quoted

MAX_SIGNS = 2 * 10**8


def parse_sign(answer: Any) -> int:
    """+1 or -1, from a sign, a truth value, 0 or a word for yes or no."""
    value = answer.item() if getattr(answer, "shape", None) == () else answer
    if isinstance(value, Real) and value in (1, 0, -1):
        return 1 if value == 1 else -1
    if isinstance(value, str) and (truth := yes_or_no(value)) is not None:
        return 1 if truth else -1
    raise ValueError(
        f"{quoted(answer)} is not an answer; give +1 or -1, True or False, or None for no answer"
    )


def as_plus(signs: Any) -> np.ndarray:
    """A matrix of ±1, of 0/1 or of truth values as booleans, True for +1."""
    try:
        array = np.asarray(signs)
        array = array if array.dtype.kind in "biuf" else array.astype(float)
    except (TypeError, ValueError):
        raise ValueError(
            "signs must be numbers in rows of equal length; read_table reads other tables"
        ) from None
    if array.ndim != 2 or not array.size:
        raise ValueError(
            f"signs must be a matrix of hypotheses by queries, not empty; its shape is {array.shape}"
        )
    check_size(*array.shape)
    plus, zero = array == 1, array == 0
    minus = zero if zero.any() and not (array == -1).any() else array == -1
    if not (valid := plus | minus).all():
        row, column = np.unravel_index(valid.argmin(), valid.shape)
        raise ValueError(
            f"signs holds {quoted(array[row, column])} in row {row}, column {column}; "
            "use only +1 and -1, only 1 and 0, or only True and False"
        )
    return plus


def check_size(n_hypotheses: int, n_queries: int) -> None:
    """Refuse a sign matrix past `MAX_SIGNS`."""
    if n_hypotheses * n_queries > MAX_SIGNS:
        raise ValueError(
            f"{n_hypotheses:,} hypotheses × {n_queries:,} queries is past the limit of {MAX_SIGNS:,} signs; "
            "use fewer of either"
        )


def flip_terms(answer: int) -> np.ndarray:
    """The terms of a ±1 answer's probability: a column for a hypothesis that says -1, and one for +1."""
    return np.array([[0.0, 1], [1, 0], [0, -1]]) if answer > 0 else np.array([[1.0, 0], [-1, 0], [0, 1]])


class Signs(Likelihood):
    """Answers of +1 and -1, however the signs are stored."""

    is_signs = True

    @abstractmethod
    def column(self, query: int) -> np.ndarray:
        """Which rows answer +1."""

    @abstractmethod
    def by_cell(self) -> np.ndarray | None:
        """Cells by rows, True for +1; None for thresholds, which need no matrix."""

    def votes(self, noise: Noise, dtype: Any) -> Votes:
        """The masses, in the given precision."""
        plus, rates = self.by_cell(), None if noise.per_query is None else noise.per_query[self.first]
        return Votes(None if plus is None else plus.astype(dtype), noise.basis.astype(dtype), rates)

    def parse(self, query: int, answer: Any) -> int:
        return parse_sign(answer)

    def answers(self, query: int) -> Sequence[int]:
        return 1, -1

    def terms(self, query: int, answer: int) -> np.ndarray:
        return flip_terms(answer)[:, self.column(query).astype(int)]

    def log_likelihood(self, query: int, answer: int, noise: Noise) -> np.ndarray:
        by_sign = log(noise.at(query) @ flip_terms(answer))
        return np.where(self.column(query), by_sign[:, 1:], by_sign[:, :1])

    def masses(self, noise: Noise, pools: Targets | None) -> Votes:
        return self.votes(noise, np.float64)


class SignMatrix(Signs):
    """Signs held as a matrix."""

    def __init__(self, plus: np.ndarray) -> None:
        self.n_rows = len(plus)
        self.first, self.cell = distinct(plus.T)
        #: The distinct columns, and each query's place among them.
        self._columns, self._place = np.ascontiguousarray(plus.T[self.first]), self.cell

    def column(self, query: int) -> np.ndarray:
        return self._columns[self._place[query]]

    def by_cell(self) -> np.ndarray:
        return (
            self._columns if len(self.first) == len(self._columns) else self._columns[self._place[self.first]]
        )

    def plus(self) -> np.ndarray:
        return self._columns[self._place].T

    def fingerprint(self) -> str:
        return hashlib.sha256(np.packbits(self.plus(), axis=None).tobytes()).hexdigest()


class Thresholds(Signs):
    """Row i answers +1 on the queries above i. No matrix is built."""

    def __init__(self, n: int) -> None:
        self.n_rows = n
        self.first = self.cell = np.arange(n + 1)

    def column(self, query: int) -> np.ndarray:
        return self.cell[:-1] < query

    def by_cell(self) -> None:
        return None

    def plus(self) -> np.ndarray:
        check_size(self.n_rows, self.n_rows + 1)
        return self.cell[:-1, None] < self.cell

    def fingerprint(self) -> str:
        return f"{self.n_rows} thresholds"
