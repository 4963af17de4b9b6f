"""The likelihood of a table: each entry answers from its own distribution, and "none of these" like some entries."""

from __future__ import annotations

import hashlib
import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from bayes_gbs._core.belief import without_cached
from bayes_gbs._core.saved import AsGiven
from bayes_gbs._finite.layout import ties
from bayes_gbs._finite.likelihood import Likelihood
from bayes_gbs._finite.masses import Masses
from bayes_gbs._finite.noise import Noise
from bayes_gbs._jobs.identification.keys.by_column import ByColumn, ColumnMasses
from bayes_gbs._jobs.identification.keys.columns import Chances, Column
from bayes_gbs._jobs.identification.keys.dependencies import gates_of, known_to_apply
from bayes_gbs._jobs.identification.keys.forms import links_of
from bayes_gbs._jobs.identification.keys.key import About, Profile, Question
from bayes_gbs._jobs.identification.keys.marks import ambiguous, mark_of, row_marks, row_stem
from bayes_gbs._jobs.identification.keys.measurements import NumericColumn
from bayes_gbs._jobs.identification.keys.states import StateColumn
from bayes_gbs._math.information import by_segment, surprise
from bayes_gbs._math.outsiders import COPIES, Entries, characters_and_rate_weights
from bayes_gbs._math.weights import Targets
from bayes_gbs._support import notation
from bayes_gbs._support.progress import progress
from bayes_gbs.models._constants.identification import GUESSED, STRANGENESS

#: A policy weighs at most this many answers to a query; a measurement's are intervals. Updates are exact.
MOST_OUTCOMES = 2048
#: Larger tables are scored column by column, and their outcomes merged to keep to the second number.
_WRITTEN_OUT_UP_TO, _MOST_BLOCK_ENTRIES = 2 * 10**6, 2 * 10**7
#: Terms are kept for this many rows in all.
_ROWS_KEPT = 100_000


class Described(Likelihood):
    """Queries that are columns of a file: how they are worded, answered, priced and made inapplicable."""

    profiles: Sequence[Profile] = ()
    about = About()
    #: Whether answers that few cases gave were left out.
    is_private = False

    def __init__(self, columns: Sequence[Column], questions: Sequence[Question], *, repeat: bool) -> None:
        self.columns, self.questions, self.repeatable = columns, questions, repeat
        # A column that is the same in every row could only refute them all, and is never worth its cost.
        pairs = zip(columns, questions, strict=True)
        self.cost = np.array([np.inf if column.idle else question.cost for column, question in pairs])
        self.askable = np.array([question.ask for question in questions])
        self.dependents: dict[int, list[tuple[int, list[Any]]]] = {}
        self.gates = gates_of(questions, columns.__getitem__)
        for query, gates in self.gates.items():
            for other, blocking in gates.items():
                self.dependents.setdefault(other, []).append((query, blocking))
        self.contents = [hashlib.sha256(column.content()).digest() for column in columns]
        cells: dict[Any, int] = {}
        self.cell = np.array(
            [cells.setdefault(self._identity(query), len(cells)) for query in range(len(columns))]
        )
        self.first = np.unique(self.cell, return_index=True)[1]

    def _identity(self, query: int) -> Any:
        question = self.questions[query]
        if question.conditions or query in self.dependents:
            return query
        return self.contents[query], question.cost, question.rates, question.ask

    def parse(self, query: int, answer: Any) -> Any:
        answer = answer.item() if isinstance(answer, np.generic) else answer
        column = self.columns[query]
        if isinstance(answer, float) and np.isnan(answer):
            return None
        if isinstance(answer, str) and notation.is_unknown(answer):
            states = column.states if isinstance(column, StateColumn) else ()
            if notation.key(answer) not in map(notation.key, states):
                return None
        if isinstance(answer, AsGiven):
            return answer
        said = column.understand(answer)
        if not (said.denied and isinstance(column, StateColumn)):
            return column.respell(said)
        # Saved as a denial, it also allows the states that the table gains later.
        given = f"{'probably ' if said.doubted else ''}not {column.spell(list(said.denied))}"
        return AsGiven.of(column.respell(said), given)

    def unit(self, query: int) -> str:
        column = self.columns[query]
        return column.unit if isinstance(column, NumericColumn) else ""

    def recalled(self, query: int, answer: Any, unit: str) -> Any:
        column = self.columns[query]
        if isinstance(column, NumericColumn) and unit not in ("", column.unit):
            return re.sub(r"(?<=\d)(?=\||$)", lambda _: f" {unit}", column.with_decimal_mark(str(answer)))
        return super().recalled(query, answer, unit)

    def closes(self, query: int, answer: Any) -> Sequence[int]:
        column = self.columns[query]
        if query not in self.dependents or (said := column.understand(answer)).doubted:
            return ()
        return [other for other, blocking in self.dependents[query] if column.covers(blocking, said.pieces)]

    def applying(self, told: Sequence[tuple[int, Any]]) -> Collection[int]:
        if not self.gates:
            return ()
        understood = [(query, self.columns[query].understand(answer)) for query, answer in told]
        return known_to_apply(self.gates, self.columns, understood)

    def place(self, query: int, answer: Any) -> int | None:
        column = self.columns[query]
        touched = column.touched(
            [column.read(outcome) for outcome in self.answers(query)], column.read(answer)
        )
        return int(touched.argmax()) if touched.any() else None

    def partitions(self, query: int) -> Iterator[tuple[Sequence[Any], np.ndarray]]:
        """A measurement is cut in two, at each end of an interval."""
        column = self.columns[query]
        if not isinstance(column, NumericColumn):
            yield from super().partitions(query)
            return
        answers, fits = self.answers(query), self.table(query)[1]
        tops = [high for answer in answers if not math.isnan(high := column.read(answer)[0][1])]
        below = np.logical_or.accumulate(fits[:, : len(tops)], axis=1)
        above = np.logical_or.accumulate(fits[:, len(tops) - 1 :: -1], axis=1)[:, ::-1]
        for cut in range(1, len(tops)):
            sides = [below[:, cut - 1], above[:, cut], *fits[:, len(tops) :].T]
            top = f"{tops[cut - 1]:.12g}"
            yield [f"{top} or less", f"over {top}", *answers[len(tops) :]], np.stack(sides, axis=1)

    def said(self, query: int, answer: Any) -> str:
        column = self.columns[query]
        if column.kind != "numeric":
            return (
                answer
                if answer in column.options()
                else str(answer).replace("|", " or ").replace("&", " and ")
            )
        said = column.understand(answer)
        return "probably " * said.doubted + column.phrase(said.pieces)

    def prompt(self, query: int) -> tuple[str | None, Sequence[str]]:
        return self.questions[query].wording, self.columns[query].options()

    def answers(self, query: int) -> Sequence[Any]:
        return [self.columns[query].spell(pieces) for pieces in self.pieces(query)]

    @abstractmethod
    def pieces(self, query: int) -> list[list[Any]]:
        """Those of each of `answers`."""

    @abstractmethod
    def allowed(self, query: int) -> np.ndarray:
        """Hypotheses by `answers`: those that would be no surprise."""

    @abstractmethod
    def expected(self, query: int, hypothesis: int) -> str:
        """Those answers, as a person would say them."""

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for content, column, question in zip(self.contents, self.columns, self.questions, strict=True):
            states = (
                [notation.key(state) for state in column.states] if isinstance(column, StateColumn) else []
            )
            conditions = [condition[:2] for condition in question.conditions]
            digest.update(
                content + ascii((states, question.cost, question.rates, question.ask, conditions)).encode()
            )
        return digest.hexdigest() + ("r" if self.repeatable else "")


class KeyLikelihood(Described):
    """One row for each hypothesis, and with ``outsider`` the fresh row and the copies of `_math.outsiders`.

    ``character`` is the first query that is equal to each, and ``is_shared`` says whether an outsider's one value of it
    may be asked for again. ``links`` says how answers depend on a taxon's `forms`.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        questions: Sequence[Question],
        profiles: Sequence[Profile],
        about: About,
        *,
        repeat: bool,
        outsider: bool,
    ) -> None:
        super().__init__(columns, questions, repeat=repeat)
        self.profiles, self.about, self.outsider = profiles, about, outsider
        self.n_rows = len(columns[0].codes) + outsider
        distinct_entries = sum(len(columns[query].known) for query in self.first)
        generous = min(max(_WRITTEN_OUT_UP_TO // distinct_entries, 64), MOST_OUTCOMES)
        self._most = max(min(generous, _MOST_BLOCK_ENTRIES // distinct_entries), 3)
        #: The queries whose answers a policy sees only in classes.
        self.coarse = [
            query
            for query, column in enumerate(columns)
            if column.n_outcomes() > self._most and not questions[query].is_text
        ]
        self.character, self.is_shared = np.arange(len(columns)), np.zeros(len(columns), bool)
        #: The weight of each of the rates `REDRAWN`.
        self.rate_weights = np.ones(1)
        if outsider:
            self._fit_outsider()
        self.links = links_of(self.gates, columns, self.pieces)
        self.has_forms = bool(self.links)

    def saved_with(self, query: int, hypotheses: Sequence[Any], queries: Sequence[Any]) -> dict[str, str]:
        is_ambiguous = queries[query] in ambiguous(tuple(queries))
        mark = {"column": mark_of(hypotheses, self.columns[query])} if is_ambiguous else {}
        return super().saved_with(query, hypotheses, queries) | mark

    def row_marks(
        self, hypotheses: Sequence[Any], queries: Sequence[Any], named: Collection[Any]
    ) -> list[tuple[Any, int]]:
        shared = {stem for stem, count in Counter(map(row_stem, hypotheses)).items() if count > 1}
        stems = shared | set(map(row_stem, named))
        return row_marks(hypotheses, dict(zip(queries, self.columns, strict=True)), stems)

    def recalled(self, query: int, answer: Any, unit: str) -> Any:
        """Of several alternatives, those that the table still has stand for all."""
        column, answer = self.columns[query], super().recalled(query, answer, unit)
        listed = re.fullmatch(r"((?:probably )?(?:not )?)(.*\|.*)", str(answer), re.DOTALL)
        if not (listed and isinstance(column, StateColumn)) or _understands(column, answer):
            return answer
        left = [state for state in listed[2].split("|") if _understands(column, state)]
        return AsGiven.of(self.parse(query, listed[1] + "|".join(left)), answer) if left else answer

    def __getstate__(self) -> dict[str, Any]:
        return without_cached(self, vars(self))

    @cached_property
    def _kept_terms(self) -> Callable[[int, Any], tuple[np.ndarray, np.ndarray]]:
        return lru_cache(_ROWS_KEPT // self.n_rows + 1)(self._worked_out)

    @cached_property
    def factors(self) -> Callable[[int, Noise], np.ndarray]:
        """`Link.factors` for a query under a noise, kept for the next time."""

        def factors(query: int, noise: Noise) -> np.ndarray:
            chances = np.tensordot(noise.at(query), self.with_relatives(query)[0], 1)
            return self._factors(query, noise, chances, self.columns[query].masses(self.pieces(query))[0])

        return lru_cache(2 * len(self.links))(factors)

    def _factors(self, query: int, noise: Noise, chances: np.ndarray, fit: np.ndarray) -> np.ndarray:
        """`Link.factors`, from the ``chances`` by noise node and row, and the ``fit`` by entry."""
        basis, strength = noise.at(query), np.ones(len(noise.basis))
        for term, rate in enumerate(self.questions[query].rates, 1):
            strength *= 1 - (basis[:, term] if rate is None else rate)
        return self.links[query].factors(chances, fit[self.columns[query].codes], strength)

    def _fit_outsider(self) -> None:
        varying = {}
        for query, column in enumerate(progress(self.columns, "comparing the rows")):
            if not (column.idle or self.questions[query].is_text):
                response = column.response(self.pieces(query))
                entries = Entries(
                    column.codes, response.fit, column.of_relatives(response).fit, response.strange
                )
                # Any two measurements of which no rows share a value are equal but for the names of their answers.
                varying[query] = (
                    self.contents[query] if column.kind == "numeric" else entries.signature(),
                    entries,
                )
        self.character, self.rate_weights = characters_and_rate_weights(varying, len(self.columns))
        self.is_shared = (np.bincount(self.character)[self.character] > 1) | self.repeatable
        self.copies, self.has_memory = COPIES, bool(self.is_shared.any())

    def blank_rows(self) -> tuple[int, ...]:
        """The rows with no entry at all, unless that is all of them."""
        stated = np.zeros(self.n_rows - self.outsider, bool)
        for column, question in zip(self.columns, self.questions, strict=True):
            stated |= column.stated() & (not question.is_text)
        return tuple(np.flatnonzero(~stated).tolist()) if stated.any() else ()

    def equal_rows(self) -> np.ndarray | None:
        """`Layout.target` that joins the rows which no column tells apart."""
        columns = [self.columns[query] for query in self.first if not self.questions[query].is_text]
        return ties(np.array([column.codes * (not column.idle) for column in columns]).T)

    def overlooked(self, weights: np.ndarray, row: int) -> dict[int, float]:
        rows = weights[: self.n_rows - self.outsider]
        if row >= len(rows):
            return {}
        return {q: float(rows @ (self.columns[q].codes != self.columns[q].codes[row])) for q in self.coarse}

    def pieces(self, query: int) -> list[list[Any]]:
        return self.columns[query].outcomes(self._most)

    def terms(self, query: int, answer: Any) -> np.ndarray:
        return self.with_relatives(query, answer)[0]

    def has_relatives(self, query: int) -> bool:
        return self.outsider and self.columns[query].shift > 0

    def with_relatives(self, query: int, answer: Any = None) -> tuple[np.ndarray, np.ndarray]:
        # Where answers go together, the same terms are needed at every step.
        is_kept = (self.has_forms or self.has_memory) and isinstance(answer, Hashable)
        return (self._kept_terms if is_kept else self._worked_out)(query, answer)

    def _worked_out(self, query: int, answer: Any) -> tuple[np.ndarray, np.ndarray]:
        column, codes = self.columns[query], self.codes(query)
        said = None if answer is None else column.understand(answer)
        response = column.response(self.pieces(query)) if said is None else column.chances(said)

        def by_row(terms: np.ndarray) -> np.ndarray:
            if said is None:
                return terms[:, codes]
            terms = terms[:, codes, 0]
            return (
                (1 - GUESSED) * terms + np.outer([GUESSED, 0, 0], response.strange) if said.doubted else terms
            )

        return self._entry_terms(query, response, by_row)

    def fits(self, query: int, answer: Any) -> np.ndarray:
        column = self.columns[query]
        return self._fits(query, column.chances(column.understand(answer))[0] > 0)[:, 0]

    def allowed(self, query: int) -> np.ndarray:
        column = self.columns[query]
        return (column.masses(self.pieces(query))[0] > 0)[column.codes]

    def expected(self, query: int, hypothesis: int) -> str:
        return self.columns[query].expected(hypothesis)

    def known(self, query: int) -> np.ndarray:
        return np.append(self.columns[query].stated(), [False] * self.outsider).astype(bool)

    def table(self, query: int) -> tuple[np.ndarray, np.ndarray]:
        response = self.columns[query].response(self.pieces(query))
        terms = self._entry_terms(query, response, lambda terms: terms)[0]
        return terms[:, self.codes(query)], self._fits(query, response.fit > 0)

    def codes(self, query: int) -> np.ndarray:
        """Each row's distinct entry. "None of these" has one more, of its own."""
        column = self.columns[query]
        last = len(column.known)
        if not self.outsider:
            return column.codes
        return np.append(column.codes, [last]).astype(np.min_scalar_type(last))

    def by_entry(
        self, query: int, noise: Noise, response: Chances
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Entries, as `codes` numbers them, by answers: chances under a known noise, the relatives', and what fits."""
        chances, relatives = self._entry_terms(
            query, response, lambda terms: np.tensordot(noise.at(query)[0], terms, 1)
        )
        fits = response.fit > 0
        return chances, relatives, np.vstack([fits, np.ones_like(fits[0])]) if self.outsider else fits

    def _entry_terms(
        self, query: int, response: Chances, then: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """What ``then`` makes of the terms by entries, as `codes` numbers them, by answers; and of the relatives'."""
        column, terms = self.columns[query], [self._terms(query, response.fit, response.miss)]
        if self.has_relatives(query):
            terms.append(self._terms(query, *column.of_relatives(response)[:2]))
        if self.outsider:
            typical = np.bincount(column.codes, minlength=len(column.known)) / len(column.codes) @ terms[-1]
            fresh = (1 - STRANGENESS) * typical + np.outer([STRANGENESS, 0, 0], response.strange)
            terms = [np.concatenate([part, fresh[:, None]], axis=1) for part in terms]
        made = [then(part) for part in terms]
        return made[0], made[-1]

    def _terms(self, query: int, fit: np.ndarray, miss: np.ndarray) -> np.ndarray:
        """Terms by distinct entries by answers of (1 - rate) fit + rate × miss."""
        negative = self.columns[query].negative()[:, None]
        terms = np.stack([fit, (miss - fit) * negative, (miss - fit) * (1 - negative)])
        for term, rate in enumerate(self.questions[query].rates, 1):
            if rate is not None:
                terms[0] += rate * terms[term]
                terms[term] = 0
        return terms

    def _fits(self, query: int, fits: np.ndarray) -> np.ndarray:
        return np.vstack(
            [fits[self.columns[query].codes], np.ones((int(self.outsider), fits.shape[1]), bool)]
        )

    def plus(self) -> np.ndarray | None:
        signs = []
        for column in self.columns:
            plain = (
                isinstance(column, StateColumn)
                and column.kind == "yes/no"
                and set(column.entries) <= {(0,), (1,)}
            )
            if not plain:
                return None
            signs.append((column.negative() == 0)[column.codes])
        return np.array(signs).T

    def masses(self, noise: Noise, pools: Targets | None) -> Masses:
        rows = self.n_rows if pools is None else len(pools.labels) * np.bincount(pools.of_row).max()
        if (
            not noise.known
            or rows * sum(len(self.answers(query)) for query in self.first) <= _WRITTEN_OUT_UP_TO
        ):
            return self.outcomes(noise, pools)
        return ByColumn(
            [self._block(query, noise) for query in progress(self.first, "preparing columns")],
            pools,
            self.copies,
        )

    def _block(self, query: int, noise: Noise) -> ColumnMasses:
        """The masses of one column. A row that is unlike its entry, on average over its forms, gets a new entry."""
        response, codes = self.columns[query].response(self.pieces(query)), self.codes(query)
        probability, relatives, fits = self.by_entry(query, noise, response)
        if (link := self.links.get(query)) is not None and len(link.unlike):
            factors = self._factors(query, noise, probability[codes][None], response.fit)[0]
            mean = by_segment(factors.T * link.family.share, link.family.row, len(codes)).T[link.unlike]
            entries, codes = (
                codes[link.unlike],
                codes.astype(np.min_scalar_type(len(fits) + len(link.unlike))),
            )
            codes[link.unlike] = len(fits) + np.arange(len(entries))
            probability = np.vstack([probability, probability[entries] * mean[:, link.of_outcome]])
            relatives, fits = (np.vstack([part, part[entries]]) for part in (relatives, fits))
        return ColumnMasses(codes, probability, relatives, fits, surprise(probability).sum(axis=1))


def _understands(column: Column, answer: Any) -> bool:
    with suppress(ValueError):
        return bool(column.understand(answer))
    return False
