"""The belief about the unknown labels, and so about which model is best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._core import criticism
from bayes_gbs._core.belief import Belief, Oracle, Summary, masses
from bayes_gbs._math.information import drawn, log, surprise
from bayes_gbs._selection.ballots import Ballots
from bayes_gbs._selection.outcomes import DRAWS, Evidence, PoolDraws, option_chances
from bayes_gbs._selection.prior import NOVELTY, prior_weights
from bayes_gbs._selection.votes import Label, Predictions, as_label
from bayes_gbs._support.checks import distribution, whole

#: Stands for every class that no model ever predicts.
OTHER = "(a class that no model predicts)"
#: A conclusion rests on this many fresh sets of draws, so that a chance excess in one never stops the search.
_FINAL_SETS = 4


class Standings(NamedTuple):
    """Each distinct model's expected count of right answers, draws of it, and its two probabilities."""

    expected: np.ndarray
    counts: np.ndarray
    p_best: np.ndarray
    p_within_margin: np.ndarray


@dataclass(frozen=True, eq=False)
class LabelBelief(Belief):
    """The belief of a `ModelSelection`. Its hypotheses say which model is best, and a truth is every label.

    Its probabilities are Monte Carlo estimates, from draws that ``seed`` and the number of answers fix.
    """

    predictions: Predictions
    ballots: Ballots
    margin: float
    seed: int
    evidence: Evidence
    labels: dict[int, Label] = field(default_factory=dict)
    #: Whether to take `_FINAL_SETS` of draws in place of one.
    careful: bool = False
    closed: frozenset[int] = frozenset()

    repeatable = False

    @classmethod
    def start(cls, predictions: Predictions, margin: float, seed: int) -> LabelBelief:
        distinct = np.take(predictions.codes, [group[0] for group in predictions.groups], axis=1)
        ballots = Ballots(distinct, len(predictions.classes))
        unlabelled = np.ones(ballots.n_examples, dtype=bool)
        evidence = Evidence(prior_weights(ballots), NOVELTY, np.zeros(ballots.n_models), unlabelled)
        return cls(predictions, ballots, margin, seed, evidence)

    @property
    def queries(self) -> Sequence[int]:
        return range(self.ballots.n_examples)

    @property
    def hypotheses(self) -> Sequence[Any]:
        """The first of each set of identical models."""
        return tuple(self.predictions.names[group[0]] for group in self.predictions.groups)

    @property
    def posterior(self) -> np.ndarray:
        return self.standings.p_best

    def update(self, query: int, answer: Label) -> LabelBelief:
        evidence = self.evidence._replace(unlabelled=self.evidence.unlabelled.copy())
        evidence.unlabelled[query] = False
        (novel, familiar), code = evidence.novelty, self.predictions.code(answer)
        if code is None:
            evidence = evidence._replace(novelty=(novel + 1, familiar))
        else:
            features = self.ballots.features(np.array([query]))[:, 0]
            evidence = evidence._replace(
                weights=evidence.weights.given(features, self.ballots.options(query)[code]),
                novelty=(novel, familiar + 1),
                correct=evidence.correct + (self.ballots.codes[query] == code),
            )
        return replace(
            self, evidence=evidence, labels=self.labels | {query: answer}, closed=self.closed | {query}
        )

    def index(self, query: Any) -> int:
        return whole("the query, a row number,", query, most=self.ballots.n_examples - 1)

    def parse(self, query: int, answer: Any) -> Label:
        try:
            label = as_label(answer)
        except ValueError as error:
            raise ValueError(f"{error}; give the label of example {query}, or None if it has none") from None
        code = self.predictions.code(label)
        return label if code is None else self.predictions.classes[code]

    def predictive(self, query: int) -> dict[Label, float]:
        """The classes that got no vote share their option evenly."""
        chances = option_chances(self.ballots.features(np.array([query])), self._weight_draws)[:, 0].mean(
            axis=1
        )
        options = self.ballots.options(query)
        novel = self.evidence.novelty[0] / sum(self.evidence.novelty)
        by_class = (chances.astype(float) / np.bincount(options))[options]
        by_class *= (1 - novel) / by_class.sum()
        return dict(zip(self.predictions.classes, by_class.tolist(), strict=True)) | {OTHER: novel}

    def log_predictive(self, query: int, answer: Label) -> float:
        return super().log_predictive(query, OTHER if self.predictions.code(answer) is None else answer)

    @cached_property
    def information(self) -> np.ndarray:
        """About the weights of the votes. An example on which all models agree cannot change their order."""
        information = np.zeros(self.ballots.n_examples)
        for rows, features in self.ballots.blocks(np.flatnonzero(self.askable)):
            chances = option_chances(features, self._weight_draws)
            information[rows] = surprise(chances.mean(axis=2)).sum(axis=0) - surprise(chances).sum(
                axis=0
            ).mean(axis=1)
        return np.maximum(information, 0)

    @cached_property
    def askable(self) -> np.ndarray:
        """The open examples on which the models differ."""
        return self.ballots.contested & self.open

    @property
    def exhausted(self) -> bool:
        return not self.askable.any()

    @cached_property
    def pool_draws(self) -> list[PoolDraws]:
        streams = range(2, 2 + _FINAL_SETS) if self.careful else [1]
        return [PoolDraws(self.ballots, self.evidence, self.askable, self._rng(stream)) for stream in streams]

    @cached_property
    def confirmed(self) -> LabelBelief:
        """The same belief, estimated from more draws, and fresh ones."""
        return replace(self, careful=True)

    @cached_property
    def standings(self) -> Standings:
        counts = np.hstack([draws.counts for draws in self.pool_draws])
        behind = counts.max(axis=0) - counts
        wins = (behind == 0) / (behind == 0).sum(axis=0)
        # Draws never prove anything: while a label could still matter, one more draw is shared out evenly.
        doubt = 0 if self._settled else 1
        total = counts.shape[1] + doubt
        return Standings(
            np.mean([draws.expected for draws in self.pool_draws], axis=0),
            counts,
            (wins.sum(axis=1) + doubt / len(counts)) / total,
            (self._is_close(behind).sum(axis=1) + doubt / len(counts)) / total,
        )

    def summary(self, rng: np.random.Generator) -> Summary:
        leader, correct = int(self.standings.expected.argmax()), self.evidence.correct
        leaders = np.flatnonzero(correct == correct.max()).tolist() if self._settled else [leader]
        return Summary(self.models(leaders), float(self.standings.p_within_margin[leader]))

    def models(self, groups: list[int]) -> tuple[Any, ...]:
        """The names in some sets of identical models."""
        columns = sorted(column for group in groups for column in self.predictions.groups[group])
        return tuple(self.predictions.names[column] for column in columns)

    def with_prior(self, prior: Any) -> LabelBelief:
        """``prior`` weighs the models as the one that may improve on the consensus, or be right against it."""
        weights = distribution("prior", prior, self.predictions.names)
        trust = np.array([weights[group].mean() for group in self.predictions.groups])
        return replace(self, evidence=self.evidence._replace(weights=prior_weights(self.ballots, trust)))

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """The label of every example."""
        ballots, classes = self.ballots, np.array([*self.predictions.classes, OTHER], object)
        weights, novel = self.evidence.weights.draw(2, rng)[:, :1], rng.beta(*self.evidence.novelty)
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
        labels = self._checked_labels(truth)
        code = {label: self.predictions.code(label) for label in set(labels)}
        codes = np.array([-1 if code[label] is None else code[label] for label in labels])
        counts = (self.ballots.codes == codes[:, None]).sum(axis=0)
        behind, p_best, leader = counts.max() - counts, masses(self)[:-1], self.standings.expected.argmax()
        log_odds = log(p_best[behind > 0].sum()) - log(p_best[behind == 0].sum())
        return (
            float(log_odds),
            float(not self._is_close(behind[leader])),
            self.standings.p_within_margin[leader],
        )

    @property
    def _settled(self) -> bool:
        """Whether every example on which the models differ has its label."""
        return not (self.evidence.unlabelled & self.ballots.contested).any()

    @cached_property
    def _weight_draws(self) -> np.ndarray:
        return self.evidence.weights.draw(DRAWS, self._rng(1)).astype(np.float32)

    def _is_close(self, behind: np.ndarray) -> np.ndarray:
        return behind <= self.margin * self.ballots.n_examples + 1e-9

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, len(self.closed), stream])

    def _checked_labels(self, truth: Any) -> list[Label]:
        if np.shape(truth) != (self.ballots.n_examples,):
            raise ValueError(
                f"the truth of a model selection is the labels of its {len(self.queries):,} examples"
            )
        return [as_label(label) for label in truth]


@criticism.probability_of.register
def _probability_of(belief: LabelBelief, best: tuple[Any, ...]) -> float:
    """That of being within the margin."""
    return float(belief.standings.p_within_margin[belief.hypotheses.index(best[0])])
