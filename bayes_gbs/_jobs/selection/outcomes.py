"""Draws of every model's score on the pool, and the label that would tell most about the contenders."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.selection.ballots import Ballots
from bayes_gbs._jobs.selection.metrics import Metric
from bayes_gbs._jobs.selection.tallies import Block, Tallier
from bayes_gbs._jobs.selection.weights import VoteWeights

DRAWS = 256
#: A pool with more options than this is drawn from through a random sample of its examples.
MOST_OPTIONS = 6_000
#: The draws that see far more of such a pool, in antithetic pairs spread over the components, and how much more.
_ANCHORS = np.flatnonzero(np.arange(DRAWS) % 32 // 2 == 8)
_ANCHORED_OPTIONS = 50_000
_CONTENDERS = 12
#: What a point of doubt about the leader's own score is worth, in points of expected regret.
_LEVEL = 0.02


class Evidence(NamedTuple):
    """All that the answers say.

    Attributes
    ----------
    weights
        The posterior of the weights of the votes.
    novelty
        The Beta parameters of the share of labels in classes that no model ever predicts.
    tallies
        The tallies of the labels, as `Metric` takes them.
    unlabelled
        A mask over the examples, which includes those that were skipped.
    novel
        The spellings of the labels that no model ever predicts.
    """

    weights: VoteWeights
    novelty: tuple[float, float]
    tallies: np.ndarray
    unlabelled: np.ndarray
    novel: frozenset[str] = frozenset()


class PoolDraws:
    """`DRAWS` ways in which the unlabelled examples could turn out.

    Attributes
    ----------
    scores
        Each model's value of the metric, shaped (model, draw).
    expected
        The posterior mean of each model's metric.
    """

    def __init__(
        self,
        ballots: Ballots,
        metric: Metric,
        evidence: Evidence,
        askable: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._metric, self._tallier = metric, Tallier(ballots, metric.kinds)
        weights = self._weights = evidence.weights.draw(DRAWS, rng)
        familiar = 1 - rng.beta(*evidence.novelty, size=DRAWS)
        # In random order, since a file may be sorted by its labels, and of like examples one is asked for all.
        unlabelled = rng.permutation(np.flatnonzero(evidence.unlabelled))
        contested, unanimous = (unlabelled[ballots.contested[unlabelled] == split] for split in (True, False))
        sample = _sample(ballots, contested, askable, MOST_OPTIONS)
        self._blocks = list(self._tallier.blocks(sample, weights))

        # The tallies with drawn labels, and their mean given the weights.
        drawn = self._tallier.drawn(self._blocks, familiar, rng)
        smooth = self._tallier.mean(self._blocks)
        if len(sample) < len(contested):
            # Doubt about the weights grows as the pool, and the labels' own noise as its root. The sample's
            # error is nearly the same in every draw, so a few draws over a larger one remove it: a control variate.
            scale = len(contested) / len(sample)
            noise = np.sqrt(scale) * (drawn - familiar * smooth)
            larger = _sample(ballots, contested, askable, _ANCHORED_OPTIONS)
            whole = self._tallier.mean(self._tallier.blocks(larger, weights[:, _ANCHORS]))
            whole *= len(contested) / len(larger)
            smooth = scale * smooth - (scale * smooth[..., _ANCHORS] - whole).mean(axis=2, keepdims=True)
            drawn = np.maximum(np.rint(familiar * smooth + noise), 0)
            drawn[:, :-1] = np.minimum(drawn[:, :-1], drawn[:, -1:])

        # Unanimous examples of one class are all alike, so one stands for them: an askable one, if there is any.
        unanimous = unanimous[np.argsort(~askable[unanimous], kind="stable")]
        _, first, sizes = np.unique(ballots.codes[unanimous, 0], return_index=True, return_counts=True)
        alike = list(self._tallier.blocks(unanimous[first], weights, sizes))
        self._blocks += alike
        drawn = evidence.tallies[..., None] + drawn + self._tallier.drawn(alike, familiar, rng)
        share = evidence.novelty[1] / sum(evidence.novelty)
        self._tallies = evidence.tallies[..., None] + share * (smooth + self._tallier.mean(alike))

        self.scores = metric.value(drawn, len(evidence.novel))
        self._smooth = metric.value(self._tallies, len(evidence.novel))
        # A mean of mean tallies is free of the noise of drawing labels, but right only for a linear metric.
        self.expected = (self._smooth if metric.is_linear else self.scores).mean(axis=1)

    def information(self, examples: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Some examples, by default those that were drawn for, and what each one's label would tell, in nats.

        That is about the leader's lead over each rival, and about its level. To first order it is half the share of
        the variance that the label would remove. A rival counts for what may be lost by passing it over, so the
        labels turn to the level as the rivals fall away.
        """
        leader = int(self.expected.argmax())
        unit = 1 / self._metric.n_examples
        gaps = self.scores - self.scores[leader]
        spread = gaps.std(axis=1)
        # The small second term keeps the search going when no rival wins in any draw.
        stakes = np.maximum(gaps, 0).mean(axis=1) + 0.01 * spread / (
            1 + (gaps.mean(axis=1) / (spread + unit)) ** 4
        )
        rivals = np.argsort(-stakes, kind="stable")[:_CONTENDERS]
        level = self.scores[leader].std()
        variances = np.append(spread[rivals], level) ** 2 + 1e-18 * unit**2
        stakes = np.append(stakes[rivals], _LEVEL * level)
        importance = stakes / (2 * stakes.sum() or 1) / variances

        # Each row is a quantity to learn: a rival's lead, or last the leader's own score.
        contrasts = np.zeros((len(rivals) + 1, len(gaps)), np.float32)
        contrasts[np.arange(len(rivals)), rivals] = 1
        contrasts[:, leader] -= 1
        leads = contrasts @ (self._smooth - self._smooth.mean(axis=1, keepdims=True)).astype(np.float32)
        gains = self._metric.gains(self._tallies.mean(axis=2)).astype(np.float32)
        scored = [(np.zeros(0, int), np.zeros(0))]
        for block in self._blocks if examples is None else self._tallier.blocks(examples, self._weights):
            scored.append((block.examples, self._moves(block, leads, gains, contrasts) @ importance))
        examples, information = map(np.concatenate, zip(*scored, strict=True))
        return examples, information

    def _moves(self, block: Block, leads: np.ndarray, gains: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        """The variance of the move in each quantity's mean that a label would cause, as examples by quantities.

        A label moves it by what it teaches about the weights, and by being counted itself.
        """
        chance = block.chances.mean(axis=2, keepdims=True)
        taught = block.chances @ leads.T / (DRAWS * (chance + 1e-9))
        counted = self._tallier.gained(block, gains) @ contrasts.T
        return (chance * (taught + counted - (chance * counted).sum(axis=0)) ** 2).sum(axis=0)


def _sample(ballots: Ballots, shuffled: np.ndarray, askable: np.ndarray, most: int) -> np.ndarray:
    """All the examples, or as many as have the ``most`` options, with an askable one if there is any."""
    if ballots.n_options[shuffled].sum() <= most:
        return shuffled
    shuffled = np.roll(shuffled, -askable[shuffled].argmax())
    return shuffled[np.cumsum(ballots.n_options[shuffled]) <= most]
