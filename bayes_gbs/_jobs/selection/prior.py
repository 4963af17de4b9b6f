"""Whose votes to trust before any label is seen. Weights are log odds, and one setting serves every table."""

from __future__ import annotations

import numpy as np

from bayes_gbs._jobs.selection.ballots import UNVOTED, Ballots
from bayes_gbs._jobs.selection.belief import Belief

#: The Beta prior of the share of labels in classes that no model ever predicts: likely 0, possibly large.
NOVELTY = (0.02, 2.0)

#: For each kind of story: its probability, the weight of the whole consensus, and that of its one champion.
_CONSENSUS = (0.35, 3.0, 0.0)
_EXPERT = (0.4, 2.5, 1.5)
_DISSENTER = (0.25, 0.5, 2.5)
#: Standard deviations: of the weight of the consensus, and of the models' own weights taken together.
_TRUST_SPREAD = 2.5
_OWN_SPREAD = 6.0
#: Models are alike if they differ on less than about this share of the examples on which far ones do.
_ALIKE = 0.3
_MOST_COMPARED = 2_000


def prior_belief(ballots: Ballots) -> Belief:
    """One story in which the consensus is right, and two for each model: it improves on it, or defies it."""
    n_models = ballots.n_models
    voice, rarity = _voices(ballots)
    one, each = np.zeros((1, n_models)), np.eye(n_models)
    kinds = [(_CONSENSUS, one, np.ones(1)), (_EXPERT, each, voice), (_DISSENTER, each, rarity)]
    shares = np.concatenate([share * among for (share, _, _), _, among in kinds])
    means = np.vstack([trust * voice + boost * champions for (_, trust, boost), champions, _ in kinds])

    # The models' own weights sum to 0, so that only the first term says how far the consensus is trusted.
    own = np.diag(voice) - np.outer(voice, voice)
    covariance = np.eye(n_models + 2)
    covariance[:UNVOTED, :UNVOTED] = _TRUST_SPREAD**2 * np.outer(voice, voice) + _OWN_SPREAD**2 * own
    return Belief(np.log(shares), np.pad(means, ((0, 0), (0, 2))), covariance)


def _voices(ballots: Ballots) -> tuple[np.ndarray, np.ndarray]:
    """Two distributions over the models: their say in the consensus, and how unlike the rest they are.

    A model has more say the more it agrees with the others beyond chance, and less for each near copy.
    """
    step = -(-ballots.n_examples // _MOST_COMPARED)
    codes = np.ascontiguousarray(ballots.codes[::step].T)
    distance = np.array([np.count_nonzero(codes != model, axis=1) for model in codes]) / codes.shape[1]
    far = np.quantile(distance[distance > 0], 0.9) if distance.any() else 1.0
    rarity = 1 / np.exp(-((distance / (_ALIKE * far)) ** 2)).sum(axis=1)

    by_chance = (np.bincount(codes.ravel()) / codes.size)[codes].mean(axis=1)
    kappa = (1 - distance.mean(axis=1) - by_chance) / np.maximum(1 - by_chance, 1e-9)
    voice = np.maximum(kappa, 0.05) ** 2 * np.sqrt(rarity)
    return voice / voice.sum(), rarity / rarity.sum()
