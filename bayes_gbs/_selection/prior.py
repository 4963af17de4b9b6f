"""Whose votes to trust before any label is seen. Weights are log odds, and one setting serves every table."""

from __future__ import annotations

import numpy as np

from bayes_gbs._math.information import log
from bayes_gbs._selection.ballots import UNVOTED, Ballots
from bayes_gbs._selection.weights import VoteWeights

#: The Beta prior of the share of labels in classes that no model ever predicts: likely 0, possibly large.
NOVELTY = (0.02, 2.0)

#: For each kind of component: its probability, the weight of the whole consensus, and that of its one favoured model.
_CONSENSUS = (0.35, 3.0, 0.0)
_EXPERT = (0.4, 2.5, 1.5)
_DISSENTER = (0.25, 0.5, 2.5)
#: Standard deviations: of the weight of the consensus, and of the models' own weights taken together.
_TRUST_SPREAD = 2.5
_OWN_SPREAD = 6.0
#: Models are alike if they differ on less than about this share of the examples on which far ones do.
_ALIKE = 0.3
_MOST_COMPARED = 2_000


def prior_weights(ballots: Ballots, trust: np.ndarray | None = None) -> VoteWeights:
    """One component in which the consensus is right, and two for each model: it improves on it, or defies it.

    ``trust`` scales the probability of each model's two.
    """
    n_models = ballots.n_models
    consensus, rarity = _consensus_weights(ballots)
    one, each = np.zeros((1, n_models)), np.eye(n_models)
    expert, dissenter = (own if trust is None else own * trust / (own @ trust) for own in (consensus, rarity))
    kinds = [(_CONSENSUS, one, np.ones(1)), (_EXPERT, each, expert), (_DISSENTER, each, dissenter)]
    shares = np.concatenate([share * among for (share, _, _), _, among in kinds])
    means = np.vstack([whole * consensus + boost * favoured for (_, whole, boost), favoured, _ in kinds])

    # The models' own weights sum to 0, so that only the first term says how far the consensus is trusted.
    own = np.diag(consensus) - np.outer(consensus, consensus)
    covariance = np.eye(n_models + 2)
    covariance[:UNVOTED, :UNVOTED] = _TRUST_SPREAD**2 * np.outer(consensus, consensus) + _OWN_SPREAD**2 * own
    return VoteWeights(log(shares), np.pad(means, ((0, 0), (0, 2))), covariance)


def _consensus_weights(ballots: Ballots) -> tuple[np.ndarray, np.ndarray]:
    """Two distributions over the models: their weight in the consensus, and how unlike the rest they are.

    A model weighs more the more it agrees with the others beyond chance (Cohen's kappa), and less for each near copy.
    """
    step = -(-ballots.n_examples // _MOST_COMPARED)
    codes = np.ascontiguousarray(ballots.codes[::step].T)
    distance = np.array([np.count_nonzero(codes != model, axis=1) for model in codes]) / codes.shape[1]
    far = np.quantile(distance[distance > 0], 0.9) if distance.any() else 1.0
    rarity = 1 / np.exp(-((distance / (_ALIKE * far)) ** 2)).sum(axis=1)

    by_chance = (np.bincount(codes.ravel() + 1) / codes.size)[codes + 1].mean(axis=1)
    kappa = (1 - distance.mean(axis=1) - by_chance) / np.maximum(1 - by_chance, 1e-9)
    consensus = np.maximum(kappa, 0.05) ** 2 * np.sqrt(rarity)
    return consensus / consensus.sum(), rarity / rarity.sum()
