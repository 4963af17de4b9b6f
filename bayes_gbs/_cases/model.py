"""Entries learned from labelled cases: the fast form of `models.case_response`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._finite.likelihood import fixed_terms, plausible
from bayes_gbs._finite.space import Layout, Space
from bayes_gbs._keys.columns import Column
from bayes_gbs._keys.key import Question
from bayes_gbs._keys.likelihood import Described
from bayes_gbs._keys.measurements import NumericColumn
from bayes_gbs._math.information import by_segment
from bayes_gbs._math.priors import STRANGENESS
from bayes_gbs._support.packing import digest

#: Exemplars are thinned so that labels × the largest label's exemplars × outcomes stays below this.
_MOST_ENTRIES = 10**6


class Settings(NamedTuple):
    """What cross-validation chooses.

    Attributes
    ----------
    smoothing
        Each label's frequencies start from this many imaginary cases, which answer like all cases together.
    blur
        The standard deviation with which a measurement spreads to other bins, as a share of their number.
    resemblance, temper
        As in `models.case_response`.
    """

    smoothing: float
    blur: float
    resemblance: float
    temper: float = 1.0


@dataclass(frozen=True)
class Cases:
    """Labelled cases. An outcome is a state of a query, or a bin of its measurements.

    ``observed`` is cases by outcomes, each query's part summing to 1, or to 0 where the case has no answer.
    """

    labels: tuple[str, ...]
    queries: tuple[str, ...]
    columns: Sequence[Column]
    questions: Sequence[Question]
    outcomes: list[list[list[Any]]]
    label: np.ndarray
    observed: np.ndarray

    @property
    def query_of(self) -> np.ndarray:
        """The query of each outcome."""
        return np.repeat(np.arange(len(self.outcomes)), [len(own) for own in self.outcomes])

    def only(self, rows: np.ndarray) -> Cases:
        return replace(self, label=self.label[rows], observed=self.observed[rows])

    def by_query(self, values: np.ndarray) -> np.ndarray:
        """Sums over each query's outcomes."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.query_of, prepend=-1)), axis=-1)

    def frequencies(self, settings: Settings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each case's own answers with its gaps filled, each label's typical answers, and those of all."""
        query_of, own = self.query_of, self.observed.copy()
        for query, column in enumerate(self.columns):
            if column.kind == "numeric":
                bins = np.flatnonzero(query_of == query)[
                    [not np.isnan(spans[0][0]) for spans in self.outcomes[query]]
                ]
                kernel = np.exp(-0.5 * ((bins[:, None] - bins) / (settings.blur * len(bins))) ** 2)
                own[:, bins] = own[:, bins] @ (kernel / kernel.sum(axis=1, keepdims=True))

        def shares(counts: np.ndarray) -> np.ndarray:
            return counts / self.by_query(counts)[..., query_of]

        overall = shares(own.sum(axis=0) + 1)
        typical = shares(by_segment(own.T, self.label, len(self.labels)).T + settings.smoothing * overall)
        return np.where(self.by_query(own)[:, query_of] > 0, own, typical[self.label]), typical, overall

    def rows(self, settings: Settings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' probabilities of each outcome, with a last row for "none of these"; their labels and shares."""
        own, typical, overall = self.frequencies(settings)
        counts = np.bincount(self.label, minlength=len(self.labels))
        most = max(_MOST_ENTRIES // typical.size, 1) if settings.resemblance else 0
        kept = np.concatenate(
            [_evenly(np.flatnonzero(self.label == label), most) for label in range(len(counts))]
        )
        bare = np.flatnonzero(counts == 0) if most else np.arange(len(counts))
        label = np.concatenate([self.label[kept], bare])
        exemplars = settings.resemblance * own[kept] + (1 - settings.resemblance) * typical[self.label[kept]]
        return np.vstack([exemplars, typical[bare], overall]), label, 1 / np.bincount(label)[label]

    def prior(self) -> np.ndarray:
        """The labels' frequencies, with half a case added to each."""
        return np.bincount(self.label, minlength=len(self.labels)) + 0.5

    def space(self, settings: Settings, none_of_these: float = 0.0) -> Space:
        probability, label, share = self.rows(settings)
        layout = Layout(hypothesis=label, share=share, none_of_these=none_of_these)
        likelihood = Learned(self, probability, settings, outsider=layout.none_of_these > 0)
        return Space.of(self.labels, self.queries, likelihood, layout, prior=self.prior())


class Learned(Described):
    """Rows by outcomes, written out.

    An answer unlike all the cases, a new state or a measurement far outside theirs, favours no label. It is
    as rare as a case that has not yet been seen, but not for "none of these".
    """

    has_noise = False

    def __init__(self, cases: Cases, probability: np.ndarray, settings: Settings, *, outsider: bool) -> None:
        super().__init__(cases.columns, cases.questions, repeat=False)
        probability = probability if outsider else probability[:-1]
        self.n_rows, self.temper, self._outcomes = len(probability), settings.temper, cases.outcomes
        self._origin = cases.label, settings
        self._blocks = np.split(probability, np.cumsum([len(own) for own in cases.outcomes])[:-1], axis=1)
        self._novel = np.full(self.n_rows, 1 / (len(cases.label) + 2))
        self._novel[-1] += outsider * STRANGENESS

    def parse(self, query: int, answer: Any) -> Any:
        try:
            return super().parse(query, answer)
        except ValueError:
            if self.columns[query].kind != "numeric" and np.isscalar(answer) and str(answer).strip():
                return str(answer).strip()
            raise

    def answers(self, query: int) -> Sequence[Any]:
        return [self.columns[query].spell(pieces) for pieces in self._outcomes[query]]

    def terms(self, query: int, answer: Any) -> np.ndarray:
        named = self._named(query, answer)
        return fixed_terms(self._blocks[query] @ named if named.any() else self._novel)

    def fits(self, query: int, answer: Any) -> np.ndarray:
        return plausible(self._blocks[query]) @ self._named(query, answer)

    def table(self, query: int) -> tuple[np.ndarray, np.ndarray]:
        return fixed_terms(self._blocks[query]), plausible(self._blocks[query])

    def place(self, query: int, answer: Any) -> int | None:
        named = self._named(query, answer)
        return int(named.argmax()) if named.any() else None

    def closes(self, query: int, answer: Any) -> Sequence[int]:
        novel = query in self.dependents and not self._named(query, answer).any()
        return () if novel else super().closes(query, answer)

    def _named(self, query: int, answer: Any) -> np.ndarray:
        """The outcomes that an answer may be; none if it is unlike all the cases."""
        column, outcomes = self.columns[query], self._outcomes[query]
        try:
            pieces = column.read(answer)
        except ValueError:
            return np.zeros(len(outcomes), bool)
        return column.touched(outcomes, pieces) & (
            not isinstance(column, NumericColumn) or column.is_near(pieces)
        )

    def fingerprint(self) -> str:
        return digest([super().fingerprint(), self._origin[0].tolist(), self._origin[1]])


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]
