"""A likelihood that was learned from cases, and is written out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from bayes_gbs._finite.likelihood import fixed_terms, plausible
from bayes_gbs._finite.noise import Noise
from bayes_gbs._jobs.identification.cases.cases import ENOUGH_WEIGHT, Cases
from bayes_gbs._jobs.identification.keys.columns import NOT_RECORDED
from bayes_gbs._jobs.identification.keys.likelihood import Described
from bayes_gbs._jobs.identification.keys.measurements import ANY_NUMBER, NumericColumn
from bayes_gbs._support import notation
from bayes_gbs._support.packing import digest
from bayes_gbs.models._constants.identification import GUESSED, STRANGENESS


class Learned(Described):
    """``probability`` is rows by outcomes, with a last row for "none of these". ``settings`` names the model.

    An answer unlike all the cases, a new state or a measurement far outside theirs, favours no label. It is
    as rare as a case that has not yet been seen, but not for "none of these". To a private model it is no evidence
    at all, since some cases may have had it.
    """

    has_noise = False

    def __init__(self, cases: Cases, probability: np.ndarray, settings: Any, *, outsider: bool) -> None:
        answers = cases.answers
        super().__init__(answers.columns, answers.questions, repeat=False)
        self.cases, self._settings, self.is_private = cases, settings, cases.private
        self._probability = probability if outsider else probability[:-1]
        self.n_rows = len(self._probability)
        #: Each row's chance of an answer that is unlike all the cases.
        self.novel = np.full(self.n_rows, 1 / (len(cases) + 2))
        self.novel[-1] += STRANGENESS if outsider and not cases.private else 0

    @staticmethod
    def unweighed(cases: Cases) -> Learned:
        """Before anything is learned: the queries' costs and conditions, and a fingerprint of the cases."""
        return Learned(cases, np.empty((1, 0)), None, outsider=True)

    def parse(self, query: int, answer: Any) -> Any:
        try:
            return super().parse(query, answer)
        except ValueError:
            if self.columns[query].kind != "numeric" and np.isscalar(answer) and str(answer).strip():
                return str(answer).strip()
            raise

    def pieces(self, query: int) -> list[list[Any]]:
        return self.cases.answers.outcomes[query]

    def terms(self, query: int, answer: Any) -> np.ndarray:
        named = self.named(query, answer)
        return fixed_terms(
            self.chance(query, answer, self.block(query)[:, named]) if named.any() else self.novel
        )

    def chance(self, query: int, answer: Any, of_named: np.ndarray) -> np.ndarray:
        """The chance of an answer, from those of its `named` outcomes along the last axis."""
        chance = of_named.sum(axis=-1, dtype=float)
        if not self.columns[query].understand(answer).doubted:
            return chance
        return (1 - GUESSED) * chance + GUESSED * of_named.shape[-1] / self.cases.answers.sizes[query]

    def allowed(self, query: int) -> np.ndarray:
        start, size = self.cases.answers.starts[query], self.cases.answers.sizes[query]
        counts = self._counts[:, start : start + size]
        if not self.cases.private:
            return plausible(counts)
        # Each state that is named, and each end of a range, needs enough subjects. Failing that, all are named.
        backing = counts
        if self.columns[query].kind == "numeric":
            bins = counts[:, : size - (self.columns[query].inapplicable is not None)]
            beyond = np.minimum(bins.cumsum(axis=1), bins[:, ::-1].cumsum(axis=1)[:, ::-1])
            backing = np.hstack([beyond, counts[:, bins.shape[1] :]])
        named = plausible(counts) & (backing >= ENOUGH_WEIGHT)
        return named | (2 * np.vecdot(counts, named) <= counts.sum(axis=1))[:, None]

    def expected(self, query: int, hypothesis: int) -> str:
        column, allowed = self.columns[query], self.allowed(query)[hypothesis]
        stated = column.stated()[self.cases.rows] & (self.cases.label == hypothesis)
        if not stated.any() or (self.cases.private and self.cases.weight[stated].sum() < ENOUGH_WEIGHT):
            return NOT_RECORDED
        pieces = [
            piece for outcome in compress(self.cases.answers.outcomes[query], allowed) for piece in outcome
        ]
        if column.kind == "numeric" and (spans := [span for span in pieces if span != notation.NO_SPAN]):
            pieces = [(spans[0][0], spans[-1][1]), *pieces[len(spans) :]]
        said = column.phrase(pieces)
        return said if allowed.all() or said.startswith(ANY_NUMBER) else f"mostly {said}"

    @cached_property
    def _counts(self) -> np.ndarray:
        return self.cases.counts()

    def fits(self, query: int, answer: Any) -> np.ndarray:
        return plausible(self.block(query)) @ self.named(query, answer)

    def table(self, query: int) -> tuple[np.ndarray, np.ndarray]:
        return fixed_terms(self.block(query)), plausible(self.block(query))

    def chances(self, query: int, row: int, noise: Noise, node: int) -> np.ndarray:
        return self.block(query)[row].astype(float)

    def place(self, query: int, answer: Any) -> int | None:
        named = self.named(query, answer)
        return int(named.argmax()) if named.any() else None

    def closes(self, query: int, answer: Any) -> Sequence[int]:
        novel = query in self.dependents and not self.named(query, answer).any()
        return () if novel else super().closes(query, answer)

    def named(self, query: int, answer: Any) -> np.ndarray:
        """The outcomes that an answer may be; none if it is unlike all the cases."""
        column, outcomes = self.columns[query], self.cases.answers.outcomes[query]
        try:
            pieces = column.read(answer)
        except ValueError:
            return np.zeros(len(outcomes), bool)
        return column.touched(outcomes, pieces) & (
            not isinstance(column, NumericColumn) or column.is_near(pieces)
        )

    def fingerprint(self) -> str:
        return digest([super().fingerprint(), self.cases.label.tolist(), self._settings])

    def block(self, query: int) -> np.ndarray:
        """Rows by the query's outcomes."""
        start, size = self.cases.answers.starts[query], self.cases.answers.sizes[query]
        return self._probability[:, start : start + size]
