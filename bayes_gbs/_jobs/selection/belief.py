"""The belief about the unknown labels, and so about which model is best."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._core.belief import Belief, Oracle, Summary, masses
from bayes_gbs._core.sample import Estimate
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._core.stopping import is_sure
from bayes_gbs._core.work import StepWork
from bayes_gbs._jobs.selection.ballots import Ballots, option_chances
from bayes_gbs._jobs.selection.codings import other_coding
from bayes_gbs._jobs.selection.metrics import Metric
from bayes_gbs._jobs.selection.outcomes import DRAWS, Evidence, PoolDraws
from bayes_gbs._jobs.selection.population import population_scores
from bayes_gbs._jobs.selection.prior import NOVELTY, prior_weights
from bayes_gbs._jobs.selection.votes import Label, Predictions, as_label, spelling
from bayes_gbs._jobs.selection.weights import VoteWeights
from bayes_gbs._math.information import drawn, log
from bayes_gbs._support.checks import distribution
from bayes_gbs._support.text import listing

#: Stands for every class that no model ever predicts.
OTHER = "(a class that no model predicts)"
#: A conclusion rests on this many fresh sets of draws, so that a chance excess in one never stops the search.
_FINAL_SETS = 4
#: The share of the questions that may go to examples which cannot change the order of the models.
_MOST_OTHERS = 0.25
_ROUNDING = 1e-12


class Standings(NamedTuple):
    """Each distinct model's expected value of the metric, draws of it, and its two probabilities."""

    expected: np.ndarray
    scores: np.ndarray
    p_best: np.ndarray
    p_within_margin: np.ndarray


@dataclass(frozen=True, eq=False)
class LabelBelief(Belief):
    """The belief of a `ModelSelection`. Its hypotheses say which model is best, and a truth is every label.

    Its probabilities are Monte Carlo estimates, from draws that ``seed`` and the number of answers fix.
    """

    predictions: Predictions
    ballots: Ballots
    metric: Metric
    margin: float
    seed: int
    prior_weights: VoteWeights
    evidence: Evidence
    labels: dict[int, Label] = field(default_factory=dict)
    #: Whether to take `_FINAL_SETS` of draws in place of one.
    careful: bool = False
    closed: frozenset[int] = frozenset()

    repeatable = False

    @classmethod
    def start(cls, predictions: Predictions, margin: float, seed: int, metric: Metric) -> LabelBelief:
        distinct = np.take(predictions.codes, [group[0] for group in predictions.groups], axis=1)
        ballots = Ballots(distinct, len(predictions.classes))
        unlabelled = np.ones(ballots.n_examples, dtype=bool)
        tallies = np.zeros((len(metric.predicted), ballots.n_models + 1))
        weights = prior_weights(ballots)
        evidence = Evidence(weights, NOVELTY, tallies, unlabelled)
        return cls(predictions, ballots, metric, margin, seed, weights, evidence)

    @property
    def queries(self) -> Sequence[Hashable]:
        return self.predictions.examples

    @property
    def hypotheses(self) -> Sequence[Hashable]:
        """The first of each set of identical models."""
        return tuple(self.predictions.names[group[0]] for group in self.predictions.groups)

    @property
    def posterior(self) -> np.ndarray:
        return self.standings.p_best

    def update(self, query: int, answer: Label) -> LabelBelief:
        has_doubled = len(self.labels).bit_count() == 1
        weights = self._weights_afresh if has_doubled else self.evidence.weights
        evidence = self.evidence._replace(
            weights=self._weights_after(weights, query, answer), unlabelled=self.evidence.unlabelled.copy()
        )
        evidence.unlabelled[query] = False
        novel, familiar = evidence.novelty
        code = self.predictions.code(answer)
        if code is None:
            evidence = evidence._replace(
                novelty=(novel + 1, familiar), novel=evidence.novel | {spelling(answer)}
            )
        else:
            tallies = evidence.tallies.copy()
            tallies[self.metric.kinds[code]] += np.append(self.ballots.codes[query] == code, True)
            evidence = evidence._replace(novelty=(novel, familiar + 1), tallies=tallies)
        return replace(
            self, evidence=evidence, labels=self.labels | {query: answer}, closed=self.closed | {query}
        )

    def index(self, query: Any) -> int:
        return self.predictions.row(query)

    def parse(self, query: int, answer: Any) -> Label:
        return self.predictions.parse(query, answer)

    def predictive(self, query: int) -> dict[Label, float]:
        """Each label's probability. Classes that got no vote share their option by how often they are predicted."""
        chances = option_chances(self.ballots.features(np.array([query])), self._weight_draws)[:, 0].mean(
            axis=1
        )
        options = self.ballots.options(query)
        novel = self.evidence.novelty[0] / sum(self.evidence.novelty)
        frequencies = self.ballots.frequencies
        by_class = frequencies * (chances / np.bincount(options, frequencies))[options]
        by_class *= (1 - novel) / by_class.sum()
        return dict(zip(self.predictions.classes, by_class.tolist(), strict=True)) | {OTHER: novel}

    def log_predictive(self, query: int, answer: Label) -> float:
        return super().log_predictive(query, OTHER if self.predictions.code(answer) is None else answer)

    @cached_property
    def information(self) -> np.ndarray:
        """What each label would tell of the leader's lead over its rivals: see `PoolDraws.information`."""
        information = np.zeros(self.ballots.n_examples)
        examples, values = self.pool_draws[0].information(np.flatnonzero(self.evidence.unlabelled))
        information[examples] = values
        return information

    def shortlist(self, rng: np.random.Generator | int = 0) -> Shortlist:
        """The askable examples: of a large pool a sample, and one of each set on which all the models agree alike."""
        examples, information = self.pool_draws[0].information()
        askable = self._askable[examples]
        return Shortlist(examples[askable], information[askable])

    @property
    def _step_work(self) -> StepWork:
        size = self.ballots.n_examples * self.ballots.n_models
        return StepWork(5000 + size / 5, 1000 + size / 50)

    @property
    def exhausted(self) -> bool:
        """Whether no open example could change the order of the models."""
        return not (self._decisive & self.open).any()

    @cached_property
    def pool_draws(self) -> list[PoolDraws]:
        streams = range(2, 2 + _FINAL_SETS) if self.careful else [1]
        return [
            PoolDraws(self.ballots, self.metric, self.evidence, self._askable, self._rng(stream))
            for stream in streams
        ]

    @cached_property
    def confirmed(self) -> LabelBelief:
        """The same belief, estimated from more draws, and fresh ones."""
        return replace(self, careful=True)

    @cached_property
    def standings(self) -> Standings:
        scores = np.hstack([draws.scores for draws in self.pool_draws])
        behind = scores.max(axis=0) - scores
        wins = (behind <= _ROUNDING) / (behind <= _ROUNDING).sum(axis=0)
        # Draws never prove anything: while a label could still matter, one more draw is shared out evenly.
        doubt = 0 if self._settled else 1
        total = scores.shape[1] + doubt
        return Standings(
            np.mean([draws.expected for draws in self.pool_draws], axis=0),
            scores,
            (wins.sum(axis=1) + doubt / len(scores)) / total,
            (self._is_close(behind).sum(axis=1) + doubt / len(scores)) / total,
        )

    @cached_property
    def p_new_examples(self) -> np.ndarray:
        """Each distinct model's probability of being within the margin of the best on new examples like the pool's."""
        told = {row: self.predictions.code(label) for row, label in self.labels.items()}
        scores = population_scores(self.ballots, self.metric, self.evidence, told, self._rng(0))
        n_models, n_draws = scores.shape
        # As in `standings`, one more draw is shared out evenly, since draws never prove anything.
        return (self._is_close(scores.max(axis=0) - scores).sum(axis=1) + 1 / n_models) / (n_draws + 1)

    def summary(self, rng: np.random.Generator) -> Summary:
        leader = int(self.standings.expected.argmax())
        leaders = np.flatnonzero(self.standings.p_best).tolist() if self._settled else [leader]
        return Summary(self.models(leaders), float(self.standings.p_within_margin[leader]))

    def may_stop(self, confidence: float | None) -> bool:
        """Whether the leader seems sure to be within the margin, or no label could change the order."""
        standings = self.standings
        return self.exhausted or is_sure(standings.p_within_margin[standings.expected.argmax()], confidence)

    def reason_to_stop(self, summary: Summary, confidence: float | None) -> str | None:
        """A reason that fresh draws confirm; never "confident" while the labels look coded unlike the predictions."""
        reason = super().reason_to_stop(summary, confidence)
        if reason == "confident" and other_coding(self.predictions, self.labels) is not None:
            return None
        return reason if reason is None or self.careful or self.confirmed.may_stop(confidence) else None

    def estimates(self, prob: float) -> list[Estimate]:
        """The metric of each distinct model, the leader first."""
        expected, scores = self.standings[:2]
        low = np.quantile(scores, (1 - prob) / 2, axis=1, method="lower").clip(0, 1)
        high = np.quantile(scores, (1 + prob) / 2, axis=1, method="higher").clip(0, 1)
        rows = map(
            Estimate, self.hypotheses, *(part.tolist() for part in (expected, scores.std(axis=1), low, high))
        )
        return sorted(rows, key=lambda row: -row.mean)

    def probability_of(self, best: tuple[Hashable, ...]) -> float:
        """The probability that the first of ``best`` is within the margin of the best model."""
        return float(self.standings.p_within_margin[self.hypotheses.index(best[0])])

    def models(self, groups: list[int]) -> tuple[Hashable, ...]:
        """The names in some sets of identical models."""
        columns = sorted(column for group in groups for column in self.predictions.groups[group])
        return tuple(self.predictions.names[column] for column in columns)

    def with_prior(self, prior: Any) -> LabelBelief:
        """The belief with ``prior`` weights on the model that may improve on the consensus, or be right against it."""
        weights = distribution("prior", prior, self.predictions.names)
        trust = np.array([weights[group].mean() for group in self.predictions.groups])
        start = prior_weights(self.ballots, trust)
        return replace(self, prior_weights=start, evidence=self.evidence._replace(weights=start))

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """The label of every example."""
        ballots, classes = self.ballots, np.array([*self.predictions.classes, OTHER], object)
        weights = self.evidence.weights.draw(2, rng)[:, :1]
        novel = rng.beta(*self.evidence.novelty)
        codes = np.empty(ballots.n_examples, int)
        for rows, features in ballots.blocks(np.arange(ballots.n_examples)):
            options = drawn(option_chances(features, weights)[..., 0].T, rng.random(len(rows)))
            codes[rows] = [ballots.drawn_class(*told, rng) for told in zip(rows, options, strict=True)]
        labels = classes[np.where(rng.random(len(codes)) < novel, -1, codes)]
        for example, label in self.labels.items():
            labels[example] = label
        return labels

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        labels = self._checked_labels(truth)
        return lambda example: labels[self.index(example)]

    def score(self, truth: Any, rng: np.random.Generator) -> tuple[float, float, float]:
        """The odds are against the best model, and the leader is wrong if it is not within the margin of that."""
        scores = self.true_scores(self._checked_labels(truth))
        behind = scores.max() - scores
        p_best = masses(self)[:-1]
        leader = self.standings.expected.argmax()
        log_odds = log(p_best[behind > _ROUNDING].sum()) - log(p_best[behind <= _ROUNDING].sum())
        return (
            float(log_odds),
            float(not self._is_close(behind[leader])),
            self.standings.p_within_margin[leader],
        )

    def true_scores(self, labels: Sequence[Label | None]) -> np.ndarray:
        """Each distinct model's value of the metric, on the examples that have a label."""
        known = {row: label for row, label in enumerate(labels) if label is not None}
        novel: dict[str, int] = {}
        code = {label: self.predictions.code(label) for label in set(known.values())}
        for label in [label for label in code if code[label] is None]:
            code[label] = novel.setdefault(spelling(label), -1 - len(novel))
        return self.metric.of(
            self.ballots.codes[list(known)], np.array([code[label] for label in known.values()])
        )

    @property
    def _decisive(self) -> np.ndarray:
        """The examples whose labels can change the order of the models."""
        return self.ballots.contested | (not self.metric.is_linear and self.ballots.n_models > 1)

    @cached_property
    def _askable(self) -> np.ndarray:
        """The open examples that the policy may choose."""
        n_others = np.count_nonzero(~self._decisive[list(self.closed)])
        return self.open & (self._decisive | (n_others + 1 <= _MOST_OTHERS * (len(self.closed) + 1)))

    @property
    def _settled(self) -> bool:
        return not (self.evidence.unlabelled & self._decisive).any()

    def _weights_after(self, weights: VoteWeights, example: int, label: Label) -> VoteWeights:
        """The weights after one more label. One that no model predicts says nothing of them."""
        if (code := self.predictions.code(label)) is None:
            return weights
        return weights.given(
            self.ballots.features(np.array([example]))[:, 0], self.ballots.options(example)[code]
        )

    @cached_property
    def _weights_afresh(self) -> VoteWeights:
        """The weights from all the labels again, in a random order.

        Moment matching takes labels one at a time, and is led astray if they come sorted. It starts afresh whenever
        their number has doubled, so at least half of them are mixed.
        """
        weights = self.prior_weights
        for example in np.random.default_rng(self.seed).permutation(sorted(self.labels)).tolist():
            weights = self._weights_after(weights, example, self.labels[example])
        return weights

    @cached_property
    def _weight_draws(self) -> np.ndarray:
        return self.evidence.weights.draw(DRAWS, self._rng(1))

    def _is_close(self, behind: np.ndarray) -> np.ndarray:
        return behind <= self.margin + _ROUNDING

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, len(self.closed), stream])

    def _checked_labels(self, truth: Any) -> list[Label]:
        if (ids := self.predictions.ids) is not None and hasattr(truth, "keys"):
            if absent := [name for name in ids if name not in truth]:
                raise ValueError(
                    f"the truth has no label for {listing(absent)}; index it by the ids, or pass a list"
                )
            truth = [truth[name] for name in ids]
        if np.shape(truth) != (self.ballots.n_examples,):
            raise ValueError(
                f"the truth of a model selection is the labels of its {len(self.queries):,} examples"
            )
        return [as_label(label) for label in truth]
