"""Draws of every model's accuracy on the pool, and the label that would most separate the contenders."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_gbs._selection.ballots import UNVOTED, Ballots
from bayes_gbs._selection.weights import VoteWeights

DRAWS = 256
#: The doubt about accuracies that comes from the weights is stretched by this factor. Real labels are no exact
#: softmax of the votes, and those asked for are no random sample, so the plain posterior is too sure.
CAUTION = 2.0
#: A pool with more options than this is drawn from through a random sample of its examples.
MOST_OPTIONS = 6_000
#: The draws that see all of such a pool, in antithetic pairs spread over the components.
_ANCHORS = np.flatnonzero(np.arange(DRAWS) % 32 // 2 == 8)
_CONTENDERS = 12


class Evidence(NamedTuple):
    """All that the answers say.

    Attributes
    ----------
    weights
        Those of the votes.
    novelty
        The Beta parameters of the share of labels in classes that no model ever predicts.
    correct
        How many labels each model got right.
    unlabelled
        A mask over the examples, which includes those that were skipped.
    """

    weights: VoteWeights
    novelty: tuple[float, float]
    correct: np.ndarray
    unlabelled: np.ndarray


class _Block(NamedTuple):
    examples: np.ndarray
    features: np.ndarray
    #: The probability of each option, shaped (option, example, draw).
    chances: np.ndarray


class PoolDraws:
    """`DRAWS` ways in which the unlabelled examples could turn out.

    Attributes
    ----------
    counts
        How many examples each model gets right, shaped (model, draw).
    expected
        The posterior mean of that, without the noise of drawing labels.
    """

    def __init__(
        self, ballots: Ballots, evidence: Evidence, askable: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._askable = askable
        weights = evidence.weights.draw(DRAWS, rng).astype(np.float32)
        familiar = 1 - rng.beta(*evidence.novelty, size=DRAWS)
        contested = np.flatnonzero(evidence.unlabelled & ballots.contested)
        sample = _sample(ballots, contested, askable, rng)
        self._blocks = [_Block(rows, x, option_chances(x, weights)) for rows, x in ballots.blocks(sample)]

        # Each model's count on the contested examples: with drawn labels, and its mean given the weights.
        drawn, smooth = np.zeros((2, ballots.n_models, DRAWS))
        for block in self._blocks:
            drawn += _hits(block.features, _draw_labels(block.chances, familiar, rng))
            smooth += _hits(block.features, block.chances)
        if len(sample) < len(contested):
            # Doubt about the weights grows as the pool, and the labels' own noise as its root. The sample's
            # error is nearly the same in every draw, so a few draws over the whole pool remove it: a control variate.
            scale = len(contested) / len(sample)
            noise = np.sqrt(scale) * (drawn - familiar * smooth)
            whole = sum(
                _hits(x, option_chances(x, weights[:, _ANCHORS])) for _, x in ballots.blocks(contested)
            )
            smooth = scale * smooth - (scale * smooth[:, _ANCHORS] - whole).mean(axis=1, keepdims=True)
            drawn = familiar * smooth + noise
        self._plain, self._smooth = evidence.correct[:, None] + drawn, smooth
        counts, expected = _stretched(drawn, smooth, len(contested)), smooth.mean(axis=1)

        unanimous = np.flatnonzero(evidence.unlabelled & ~ballots.contested)
        if size := len(unanimous):
            all_right = option_chances(ballots.features(unanimous[:1]), weights)[0].astype(float)
            counts += _stretched(rng.binomial(size, familiar * all_right), size * all_right, size)
            expected += size * all_right.mean()
        self.counts = evidence.correct[:, None] + counts
        self.expected = evidence.correct + expected * evidence.novelty[1] / sum(evidence.novelty)

    def worth(self) -> tuple[np.ndarray, np.ndarray]:
        """Askable examples, and how far each one's label would move the leader's lead over its rivals.

        For one rival that is the variance, over the possible labels, of the expected lead, divided by the
        present standard deviation of the lead. A rival counts for what may be lost by passing it over.
        """
        leader = int(self.expected.argmax())
        gaps = self._plain - self._plain[leader]
        spread = gaps.std(axis=1)
        # The small second term keeps the search going when no rival wins in any draw.
        stakes = np.maximum(gaps, 0).mean(axis=1) + 1e-3 * spread / (
            1 + (gaps.mean(axis=1) / (spread + 1)) ** 4
        )
        rivals = np.argsort(-stakes, kind="stable")[:_CONTENDERS]
        importance = stakes[rivals] / (spread[rivals] + 1e-9)

        leads = (self._smooth[rivals] - self._smooth[leader]).astype(np.float32)
        leads -= leads.mean(axis=1, keepdims=True)
        scores = []
        for block in self._blocks:
            contrast = block.features[..., rivals] - block.features[..., [leader]]
            chance = block.chances.mean(axis=2, keepdims=True)
            # A label moves a lead by what it teaches about the weights, and by its own count.
            taught = block.chances @ leads.T / (DRAWS * (chance + 1e-9))
            own = contrast - (chance * contrast).sum(axis=0)
            scores.append((chance * (taught + own) ** 2).sum(axis=0) @ importance)
        examples = np.concatenate([block.examples for block in self._blocks])
        askable = self._askable[examples]
        return examples[askable], np.concatenate(scores)[askable]


def _sample(
    ballots: Ballots, examples: np.ndarray, askable: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """All the examples, or as many as have `MOST_OPTIONS` options, with an askable one if there is any."""
    if ballots.n_options[examples].sum() <= MOST_OPTIONS:
        return examples
    shuffled = rng.permutation(examples)
    shuffled = np.roll(shuffled, -askable[shuffled].argmax())
    return shuffled[np.cumsum(ballots.n_options[shuffled]) <= MOST_OPTIONS]


def _stretched(drawn: np.ndarray, smooth: np.ndarray, most: int) -> np.ndarray:
    """Drawn counts with `CAUTION` applied. They stay whole and possible, so ties stay ties."""
    return np.clip(np.rint(drawn + (CAUTION - 1) * (smooth - smooth.mean(axis=1, keepdims=True))), 0, most)


def option_chances(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The softmax over options of features · weights, shaped (option, example, draw)."""
    scores = (features.reshape(-1, len(weights)) @ weights).reshape(*features.shape[:2], -1)
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores


def _draw_labels(chances: np.ndarray, familiar: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One-hot options. A label of a class that no model ever predicts falls on none."""
    left = rng.random(chances.shape[1:], dtype=np.float32) / np.maximum(familiar, 1e-9).astype(np.float32)
    drawn = np.empty_like(chances)
    for option, chance in enumerate(chances):
        drawn[option] = (left >= 0) & (left < chance)
        left -= chance
    return drawn


def _hits(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each model's count of right answers in each draw, given the mass of the labels on each option."""
    flat = features.reshape(-1, features.shape[2])
    return (flat.T @ labels.reshape(len(flat), -1))[:UNVOTED]
