"""The belief about a finite class: the joint posterior of the noise and the row."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bayes_gbs._core.answer_table import AnswerTable
from bayes_gbs._core.belief import NEGLIGIBLE, Belief, Oracle, Summary, Told, name_of
from bayes_gbs._core.criticism import Replicas
from bayes_gbs._core.sample import Estimate, as_array, estimate_from
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._core.work import StepWork
from bayes_gbs._finite import conflicts, truths
from bayes_gbs._finite.masses import Masses, Outcomes, Votes
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.scores import Scores, Scoring
from bayes_gbs._math.information import TIE, drawn, log_sum, normalised
from bayes_gbs._math.weights import expected_ratio, weigh
from bayes_gbs._support.text import quoted

if TYPE_CHECKING:
    from bayes_gbs._finite.problem import Problem


@dataclass(frozen=True, eq=False)
class State(Belief):
    """The `Belief` of a `bayes_gbs.Search`: the exact posterior over a `Problem`, and its noise if that is unknown."""

    #: What is searched.
    problem: Problem
    #: What the answers so far add up to; None before any. Here that is `log_weights`, and a subclass may keep more.
    _tally: Any
    closed: frozenset[int] = frozenset()

    #: Whether the weights are the prior times each answer's own likelihood.
    _is_product: ClassVar[bool] = True
    _exhausts_alike = True

    def __post_init__(self) -> None:
        vars(self).update(repeatable=self.problem.likelihood.repeatable, cost=self.problem.likelihood.cost)

    @property
    def queries(self) -> Sequence[Any]:
        """Those of the problem."""
        return self.problem.queries

    @property
    def hypotheses(self) -> Sequence[Any]:
        """Those of the problem."""
        return self.problem.hypotheses

    @property
    def log_weights(self) -> np.ndarray:
        """The unnormalised log posterior, as the nodes of the noise by the rows of the likelihood."""
        return self.problem.log_prior if self._tally is None else self._tally

    @cached_property
    def mass(self) -> np.ndarray:
        """The probabilities that `log_weights` stand for; all zero if nothing is possible."""
        return np.exp(normalised(self.log_weights))

    @property
    def log_posterior(self) -> np.ndarray:
        """The log probability of each hypothesis."""
        return self.problem.layout.log_posterior(self.log_weights)

    @property
    def posterior(self) -> np.ndarray:
        """The probability of each hypothesis. What it lacks of 1 is the mass of "none of these"."""
        return np.exp(self.log_posterior)

    # Taking answers.

    def update(self, query: int, answer: Any) -> Self:
        later = replace(self, _tally=self._tally_after(query, answer))
        return later.closing(self.problem.likelihood.closes(query, answer))

    def _tally_after(self, query: int, answer: Any) -> Any:
        return self.log_weights + self.problem.likelihood.log_likelihood(
            query, answer, self.problem.noise_rates
        )

    def index(self, query: Any) -> int:
        return self.problem.query_index(query)

    def parse(self, query: int, answer: Any) -> Any:
        try:
            return self.problem.likelihood.parse(query, answer)
        except ValueError as error:
            raise ValueError(f"query {quoted(name_of(self, query))}: {error}") from None

    # Looking ahead.

    def predictive(self, query: int) -> dict[Any, float]:
        """The probability of each answer. Those to a measurement are intervals."""
        chances = np.maximum(self._answer_masses(query, self.mass), 0)
        return dict(zip(self.problem.likelihood.answers(query), chances.tolist(), strict=True))

    def log_predictive(self, query: int, answer: Any) -> float:
        log_likelihood = self.problem.likelihood.log_likelihood(query, answer, self.problem.noise_rates)
        return float(log_sum(normalised(self.log_weights) + log_likelihood))

    def chances(self, query: int, row: int, noise: Noise, node: int) -> np.ndarray:
        """The chance of each answer after those so far, where ``row`` and that node of ``noise`` are the truth."""
        return self.problem.likelihood.chances(query, row, noise, node)

    def expected_ratio(self, query: int, target: int, chances: np.ndarray) -> float:
        """The factor by which the odds against a target are expected to change, if the answers have these chances."""
        is_truth = self.problem.layout.target_of_row == target
        return float(
            expected_ratio(self.log_weights, is_truth, partial(self._tempered_masses, query), chances)
        )

    def _answer_masses(self, query: int, weights: np.ndarray) -> np.ndarray:
        """The mass of each of the query's answers under some ``weights``, noise nodes by rows."""
        likelihood, basis = self.problem.likelihood, self.problem.noise_rates.at(query)
        return likelihood.copies.answer_masses(basis, weights, *likelihood.with_relatives(query))

    def _tempered_masses(self, query: int, weights: np.ndarray) -> np.ndarray:
        """`_answer_masses` under the power of the likelihood by which the posterior is updated."""
        likelihood = self.problem.likelihood
        if likelihood.temper == 1:
            return self._answer_masses(query, weights)
        terms = likelihood.table(query)[0] ** likelihood.temper
        return likelihood.copies.answer_masses(self.problem.noise_rates.at(query), weights, terms, terms)

    # Choosing.

    @property
    def vote(self) -> np.ndarray:
        """The paper's W for each query, the posterior mean of its sign."""
        likelihood, posterior = self.problem.likelihood, self.posterior
        masses: Any = self.problem.masses
        if likelihood.is_signs:
            return 2 * masses.plus_mass(posterior)[likelihood.cell] - posterior.sum()
        return 2 * (posterior @ likelihood.checked_plus("vote")) - posterior.sum()

    @property
    def information(self) -> np.ndarray:
        """What each query's answer is expected to tell about the hypothesis or its group, in nats."""
        information = np.maximum(self._cell_information, 0)[self.problem.likelihood.cell]
        if not (information[self.open] > NEGLIGIBLE).any() and self._last_resort is not None:
            information[self._last_resort] = NEGLIGIBLE  # So that a policy which goes by this finds it.
        return information

    @property
    def exhausted(self) -> bool:
        return not self.scores.live and self._last_resort is None

    @cached_property
    def scores(self) -> Scores:
        """What the built-in policies see of each cell, with the leader's odds capped."""
        problem = self.problem
        scoring, cost = Scoring.of(problem), problem.likelihood.cell_cost
        return Scores(self.log_weights, problem.layout.targets, self._masses, scoring, self.open_cells, cost)

    def first_open(self, cells: np.ndarray) -> np.ndarray:
        """The first open query of each of some cells, which is the one that a policy asks."""
        likelihood = self.problem.likelihood
        if self.open_cells is None:
            return likelihood.first[cells]
        first, queries = likelihood.first.copy(), np.flatnonzero(self.open)
        with_open, places = np.unique(likelihood.cell[queries], return_index=True)
        first[with_open] = queries[places]
        return first[cells]

    @property
    def _masses(self) -> Masses:
        return self.problem.masses

    @property
    def _cell_information(self) -> np.ndarray:
        """What each cell's answer tells of the target, with no cap on the leader's odds."""
        return self._masses.information(weigh(self.log_weights, self.problem.layout.targets, cap=1e100))[0]

    @cached_property
    def open_cells(self) -> np.ndarray | None:
        """Which cells have an open query; None while every query is open."""
        if not (self.closed or self.pending or self._permission):
            return None
        return np.bincount(self.problem.likelihood.cell, self.open) > 0

    @cached_property
    def _last_resort(self) -> int | None:
        """An open query that separates the leader from its rivals, though too finely for the scores to see."""
        weights = self.scores.weights
        rows, leading = (
            weights.capped.sum(axis=0),
            self.problem.layout.target_of_row == weights.log_mass.argmax(),
        )
        unlike = self.problem.likelihood.overlooked(rows * ~leading, int((rows * leading).argmax()))
        least = self.scores.scoring.floor * weights.rest
        useful = [query for query, weight in unlike.items() if self.is_open(query) and weight > least]
        return max(useful, key=unlike.__getitem__, default=None)

    # For rollouts.

    def _greedy_shortlist(self, rng: np.random.Generator | int) -> Shortlist:
        """One query of each cell, as the policy "information" scores it."""
        scores = self.scores
        if not scores.live:
            return self.shortlist(rng)
        worth = scores.information
        cells = np.arange(len(worth)) if scores.candidates is None else np.flatnonzero(scores.candidates)
        return Shortlist(
            self.first_open(cells), worth[cells], None if scores.cost is None else scores.cost[cells]
        )

    @property
    def _step_work(self) -> StepWork:
        masses, n_cells = self.problem.masses, len(self.problem.likelihood.first)
        update, n_rows = self.log_weights.size / 20, self.problem.likelihood.n_rows
        if isinstance(masses, Votes):
            return StepWork(
                200 + update, 200 + update + (0 if masses.plus is None else masses.plus.size / 500)
            )
        if isinstance(masses, Outcomes):
            scoring = (masses.probability if masses.pooled is None else masses.pooled).size / 500
        else:
            scoring = n_cells * (20 + n_rows / 200)
        return StepWork((400 if self._is_product else 600) + update, 200 + update + scoring)

    @cached_property
    def _memory(self) -> dict[Hashable, Any]:
        """Each search of a problem makes its own initial belief, so the problem keeps their memory."""
        memories = self.problem._derived("memories", lambda _: {}) if self._tally is None else {}
        return memories.setdefault(self.closed, {})

    def _answer_table(self) -> AnswerTable | None:
        problem, likelihood = self.problem, self.problem.likelihood
        is_plain = problem.layout.pools is None and not problem.none_of_these and problem.noise_rates.known
        if not is_plain or likelihood.has_forms:
            return None
        is_possible = self.log_weights[0] > -np.inf

        def partition(query: int) -> Iterator[tuple[Hashable, np.ndarray]]:
            chances = np.tensordot(problem.noise_rates.at(query)[0], likelihood.table(query)[0], 1)
            by_answer = zip(likelihood.answers(query), (chances.T > 0) & is_possible, strict=True)
            return ((answer, np.flatnonzero(gives)) for answer, gives in by_answer if gives.any())

        return AnswerTable.of(partition, likelihood.n_rows, len(self.queries), is_exact=True)

    # Concluding.

    def summary(self, rng: np.random.Generator) -> Summary:
        weights, log_mass = self.scores.weights, self._log_targets
        outside = self.problem.none_of_these > 0
        top = log_mass.max() if outside else weights.log_scale + weights.lead
        if top == -np.inf:
            return Summary((), 0.0, 1.0, np.inf)
        tied = np.flatnonzero(log_mass >= top - TIE)
        # A file has an order, by which a page, a terminal and a program all name the same one.
        leader = int(tied[0] if len(tied) == 1 or self.problem.source else rng.choice(tied))
        odds = float(weights.log_odds_against(log_mass[leader]))
        none_of_these = _probability(weights.log_odds_against(weights.log_mass[-1])) if outside else 0.0
        return Summary(self.problem.named(leader), _probability(odds), none_of_these, odds)

    def leaders(self, count: int) -> list[tuple[tuple[Any, ...], float]]:
        """The names and probabilities of the likeliest targets that are still possible."""
        if not self.scores.weights.total > 0:
            return []
        mass = np.exp(self._log_targets - self.scores.weights.log_total)
        order = np.argsort(-mass, kind="stable")[:count].tolist()
        return [(self.problem.named(target), float(mass[target])) for target in order if mass[target] > 0]

    def estimates(self, prob: float) -> list[Estimate]:
        rates = self._rates.items() if not self.problem.noise_rates.known else ()
        by_node = self.mass.sum(axis=1)
        return super().estimates(prob) + [estimate_from(name, nodes, by_node, prob) for name, nodes in rates]

    def with_prior(self, prior: Any) -> State:
        if self._tally is not None:
            raise ValueError("with_prior needs the belief before any answer; take a search's initial one")
        weights = np.ones(len(self.hypotheses)) if prior is None else prior
        return self.problem.replace(prior=weights).initial_belief().closing(self.closed)

    @property
    def _log_targets(self) -> np.ndarray:
        """The unnormalised log mass of each target but "none of these"."""
        log_mass = self.scores.weights.log_mass
        return log_mass[:-1] if self.problem.none_of_these else log_mass

    @property
    def _rates(self) -> dict[str, np.ndarray]:
        """Each rate of noise that all the queries share, at each node."""
        noise = self.problem.noise_rates
        if not self.problem.likelihood.has_noise or noise.per_query is not None:
            return {}
        names = ["noise"] if len(noise.rates) == 1 else ["false_positive", "false_negative"]
        return dict(zip(names, noise.basis[:, 1:].T, strict=False))

    @cached_property
    def _sites(self) -> tuple[Mapping[str, np.ndarray], np.ndarray]:
        layout, names = self.problem.layout, as_array(self.hypotheses)
        by_row = {
            "hypothesis": names if layout.hypothesis is None else names[layout.hypothesis]
        } | layout.latents
        sites = {name: np.tile(values, len(self.mass)) for name, values in by_row.items()}
        sites |= {name: np.repeat(nodes, layout.n_inside) for name, nodes in self._rates.items()}
        return sites, self.mass[:, : layout.n_inside].ravel()

    # Checking, and drawing a world.

    def probability_of(self, best: tuple[Any, ...]) -> float:
        return dict(self.leaders(len(self.hypotheses))).get(best, 0.0)

    def leave_one_out(self, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
        return (conflicts.divided_out if self._is_product else conflicts.replayed_without)(self, answers)

    def replicate(self, answers: Sequence[Told], draws: int, rng: np.random.Generator) -> Replicas:
        return conflicts.replicate(self.replay(answers), answers, draws, rng)

    def _verdict(self, hypothesis: Any, query: int, answer: Any) -> tuple[str, float]:
        """Whether an answer is a "match", a "conflict" or "unknown" for a hypothesis, and its chance under it."""
        likelihood, noise = self.problem.likelihood, self.problem.noise_rates
        shares = self.problem.layout.row_shares(self.problem.hypothesis_index(hypothesis))
        if answer is None:
            return "unknown", np.nan
        rows, rates = np.flatnonzero(shares), np.exp(noise.log_weight) @ noise.at(query)
        chance = float(rates @ likelihood.terms(query, answer)[:, rows] @ shares[rows])
        if not likelihood.known(query)[rows].any():
            return "unknown", chance
        return "match" if likelihood.fits(query, answer)[rows].any() else "conflict", chance

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        row = int(drawn(truths.row_law_of(self, truth), np.float64(rng.random())))
        node = int(drawn(truths.node_law(self, np.array([row]))[0], np.float64(rng.random())))
        return truths.row_oracle(self, row, self.problem.noise_rates, node, rng)

    def score(self, truth: Any, rng: np.random.Generator) -> tuple[float, float, float]:
        target = self.problem.layout.target_of_row[truths.row_law_of(self, truth).argmax()]
        log_odds, error, claimed = self.scores.weights.standing(target, np.float64(rng.random()))
        return float(log_odds), float(error), float(claimed)


def _probability(log_odds_against: Any) -> float:
    return float(np.exp(-np.logaddexp(0, log_odds_against)))
