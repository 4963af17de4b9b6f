"""The joint posterior of the noise and the row, as the package sees it. `State` is its public face."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._core.belief import Told, open_among
from bayes_gbs._finite.masses import Masses
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.scores import Scores, Scoring
from bayes_gbs._finite.space import Space
from bayes_gbs._math.information import log_sum, log_sum_by_segment, normalised
from bayes_gbs._math.weights import weigh


class Conflict(NamedTuple):
    """A query, and in words its answer and what a hypothesis was expected to answer."""

    query: Any
    answer: str
    expected: str


@dataclass(frozen=True, eq=False)
class Joint:
    """``log_weights`` is noise nodes by rows, unnormalised. ``closed`` holds the queries that may not be asked."""

    space: Space
    log_weights: np.ndarray
    closed: frozenset[int]

    @classmethod
    def start(cls, space: Space) -> np.ndarray:
        """The tally before any answer: what `of` needs of the answers."""
        return space.log_prior

    @classmethod
    def after(cls, space: Space, tally: Any, query: int, answer: Any) -> Any:
        """The tally with one more answer."""
        return tally + space.likelihood.log_likelihood(query, answer, space.noise)

    @classmethod
    def of(cls, space: Space, tally: np.ndarray, closed: frozenset[int]) -> Joint:
        return cls(space, tally, closed)

    def __getstate__(self) -> dict[str, Any]:
        """A copy, as on a worker, computes its scores afresh."""
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @cached_property
    def mass(self) -> np.ndarray:
        """Noise nodes by rows; all zero if nothing is possible."""
        return np.exp(normalised(self.log_weights))

    @cached_property
    def open(self) -> np.ndarray:
        return open_among(len(self.space.queries), self.closed)

    @property
    def open_cells(self) -> np.ndarray | None:
        return np.bincount(self.space.likelihood.cell, self.open) > 0 if self.closed else None

    @cached_property
    def masses(self) -> Masses:
        """What policies score."""
        return self.space.masses

    @cached_property
    def scores(self) -> Scores:
        space, cost = self.space, self.space.likelihood.cell_cost
        return Scores(self.log_weights, space.targets, self.masses, Scoring.of(space), self.open_cells, cost)

    @property
    def information(self) -> np.ndarray:
        """What each cell's answer tells of the target, with no cap on the leader's odds."""
        return self.masses.information(weigh(self.log_weights, self.space.targets, cap=1e100))[0]

    def answer_masses(self, query: int, weights: np.ndarray) -> np.ndarray:
        """The mass of each of the query's answers under some ``weights``, noise nodes by rows."""
        likelihood = self.space.likelihood
        return likelihood.copies.answer_masses(
            self.space.noise.at(query), weights, *likelihood.with_relatives(query)
        )

    def tempered_masses(self, query: int, weights: np.ndarray) -> np.ndarray:
        """`answer_masses` under the power of the likelihood by which the posterior is updated."""
        likelihood = self.space.likelihood
        if likelihood.temper == 1:
            return self.answer_masses(query, weights)
        terms = likelihood.table(query)[0] ** likelihood.temper
        return likelihood.copies.answer_masses(self.space.noise.at(query), weights, terms, terms)

    def chances(self, query: int, row: int, noise: Noise, node: int) -> np.ndarray:
        """`Likelihood.chances`, given the answers so far."""
        return self.space.likelihood.chances(query, row, noise, node)

    def odds_ratios(self, query: int, target: int) -> np.ndarray | None:
        """The factor by which each answer would raise the odds against a target, unless Bayes' rule gives it."""
        return None

    @property
    def log_targets(self) -> np.ndarray:
        """The unnormalised log mass of each target but "none of these"."""
        log_mass = self.scores.weights.log_mass
        return log_mass[:-1] if self.space.layout.none_of_these else log_mass

    @cached_property
    def last_resort(self) -> int | None:
        """An open query that separates the leader from its rivals, though too finely for the scores to see."""
        weights = self.scores.weights
        rows, leading = weights.capped.sum(axis=0), self.space.target_of_row == weights.log_mass.argmax()
        unlike = self.space.likelihood.overlooked(rows * ~leading, int((rows * leading).argmax()))
        least = self.scores.scoring.floor * weights.rest
        useful = [query for query, weight in unlike.items() if self.open[query] and weight > least]
        return max(useful, key=unlike.__getitem__, default=None)

    def query_of(self, cell: int) -> int:
        """The first open query of a cell."""
        likelihood = self.space.likelihood
        first = int(likelihood.first[cell])
        return int(np.argmax((likelihood.cell == cell) & self.open)) if first in self.closed else first

    def first_open(self) -> np.ndarray:
        """`query_of` for every cell."""
        likelihood = self.space.likelihood
        first = likelihood.first.copy()
        for query in self.closed:
            first[likelihood.cell[query]] = self.query_of(likelihood.cell[query])
        return first

    def leaders(self, count: int) -> list[tuple[tuple[Any, ...], float]]:
        """The names and probabilities of the likeliest targets that are still possible."""
        if not self.scores.weights.total > 0:
            return []
        mass = np.exp(self.log_targets - self.scores.weights.log_total)
        order = np.argsort(-mass, kind="stable")[:count].tolist()
        return [(self.space.named(target), float(mass[target])) for target in order if mass[target] > 0]

    def row_law(self, hypotheses: np.ndarray) -> np.ndarray:
        """The chance of each row, given that of each hypothesis and last of "none of these".

        Within a hypothesis, rows are shared as the answers say, or as the prior does if those rule it out.
        """
        layout = self.space.layout
        law = self.space.row_mass(hypotheses[:-1])
        if layout.hypothesis is not None:
            log_rows = log_sum(self.log_weights, axis=0)[: len(law)]
            log_total = log_sum_by_segment(log_rows, layout.hypothesis, len(hypotheses) - 1)[
                layout.hypothesis
            ]
            possible = log_total > -np.inf
            shares = np.exp(log_rows - np.where(possible, log_total, 0))
            law = np.where(possible, hypotheses[layout.hypothesis] * shares, law)
        if hypotheses[-1] and not layout.none_of_these:
            raise ValueError(
                'the truth cannot be "none of these" where none_of_these is 0; give it a probability'
            )
        if not layout.none_of_these:
            return law
        outsiders = np.exp(normalised(log_sum(self.log_weights[:, len(law) :], axis=0)))
        return np.append(law, hypotheses[-1] * (outsiders if outsiders.any() else layout.outsiders))

    def node_law(self, rows: np.ndarray) -> np.ndarray:
        """Rows by noise nodes: weights of the nodes given each row, or the prior's where the row is ruled out."""
        log_weights = self.log_weights[:, rows].T
        top = log_weights.max(axis=1, keepdims=True)
        return np.exp(np.where(top > -np.inf, log_weights - np.nan_to_num(top), self.space.noise.log_weight))

    def one_of(self, truth: Any) -> np.ndarray:
        """`row_law` for one hypothesis, or for None, which is "none of these"."""
        n = len(self.space.hypotheses)
        return self.row_law(np.eye(1, n + 1, n if truth is None else self.space.hypothesis_index(truth))[0])

    def log_predictive(self, query: int, answer: Any) -> float:
        log_likelihood = self.space.likelihood.log_likelihood(query, answer, self.space.noise)
        return float(log_sum(normalised(self.log_weights) + log_likelihood))

    def explanation(self, hypothesis: Any, query: int, answer: Any) -> tuple[str, float]:
        """Whether an answer is a "match", a "conflict" or "unknown" for a hypothesis, and its chance under it."""
        space, likelihood = self.space, self.space.likelihood
        shares = space.row_shares(hypothesis)
        if answer is None:
            return "unknown", np.nan
        rows, rates = np.flatnonzero(shares), np.exp(space.noise.log_weight) @ space.noise.at(query)
        chance = float(rates @ likelihood.terms(query, answer)[:, rows] @ shares[rows])
        if not likelihood.known(query)[rows].any():
            return "unknown", chance
        return "match" if likelihood.fits(query, answer)[rows].any() else "conflict", chance

    def conflicts(self, name: Any, answers: Sequence[Told]) -> list[Conflict]:
        """The answers that conflict with a hypothesis or a group, if the problem can describe it in words."""
        space, likelihood = self.space, self.space.likelihood
        if likelihood.expected(0, 0) is None:
            return []
        member = self.member(name)
        row = space.hypothesis_index(member)
        return [
            Conflict(
                space.queries[query], likelihood.said(query, answer), str(likelihood.expected(query, row))
            )
            for query, answer in answers
            if self.explanation(member, query, answer)[0] == "conflict"
        ]

    def member(self, name: Any) -> Any:
        """The hypothesis that a name stands for: itself, or a group's likeliest member."""
        space = self.space
        if name in (space.layout.groups or ()) and name not in space.hypotheses:
            members = np.flatnonzero(space.layout.latents["group"] == name)
            return space.hypotheses[members[space.log_posterior(self.log_weights)[members].argmax()]]
        return space.hypotheses[space.hypothesis_index(name)]
