"""Whose votes to trust before any label is seen. Weights are log odds, and one prior serves every table."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from bayes_gbs._jobs.selection.ballots import KNOTS, WAVES, Ballots
from bayes_gbs._jobs.selection.consensus import Consensus
from bayes_gbs._jobs.selection.weights import VoteWeights
from bayes_gbs._math.information import log

#: The Beta prior of the share of labels in classes that no model ever predicts: likely 0, possibly large.
NOVELTY = (0.02, 2.0)


class _Regime(NamedTuple):
    """A sort of table. It has a component for each model, as the one that is favoured."""

    share: float
    #: The sum of the weights: how much it means that all models agree.
    total: float
    #: The weight of the favoured model. Its kin get theirs in proportion, as far as the total reaches, and the
    #: rest goes to the consensus.
    favour: float
    #: What the crowd of models is. If it is "sound", a model is favoured by its say. If it is an "echo", close
    #: copies have little say, and are seldom favoured. If it is "misled", a model is favoured by its rarity.
    crowd: Literal["sound", "echo", "misled"]
    #: The standard deviation of the models' own weights taken together.
    spread: float
    #: The standard deviation of each class's bias.
    bias: float
    #: The standard deviation of the residual.
    residual: float


#: Chosen on the benchmarks' tables that are not held out: by marginal likelihood, and then adjusted for regret and
#: calibration. A large weight on one model alone must stay unlikely, or a short run of luck would end the search.
_REGIMES = (
    _Regime(0.37, 3.3, 1.6, "echo", 2.0, 0.4, 0.0),  # One family of models is better than the many reruns,
    _Regime(0.10, 6.0, 2.4, "sound", 2.0, 0.6, 0.5),  # or the best agree since they are nearly always right.
    _Regime(0.18, 2.2, 0.0, "sound", 0.7, 0.3, 0.3),  # The models are about as good as each other,
    _Regime(0.20, 6.0, 0.0, "sound", 2.0, 1.0, 3.0),  # or each is good at another part of the pool.
    _Regime(0.08, 3.5, 1.8, "misled", 1.0, 0.3, 0.3),  # One is as good as a crowd that shares its mistakes,
    _Regime(0.07, 6.0, 3.5, "misled", 2.5, 0.3, 0.3),  # or better.
)
#: Standard deviations that all regimes share: of the total, of the weights of getting no vote, and of a bump.
_TOTAL_SPREAD, _UNVOTED_SPREAD, _BUMP_SPREAD = 1.0, 1.3, 0.5
#: The mean and SD of the power of their frequency by which classes that got no vote are right all the same.
_COMMONNESS = (0.8, 0.4)
#: Keeps the weights of near copies from varying without limit, as a share of the mean variance of the votes.
_RIDGE = 0.02


def prior_weights(ballots: Ballots, trust: np.ndarray | None = None) -> VoteWeights:
    """The prior of the weights of the votes. ``trust`` scales each model's probability of being the favoured one."""
    n_models, consensus = ballots.n_models, ballots.consensus
    own_root = _own_root(consensus)
    total_root = _TOTAL_SPREAD * np.outer(consensus.say, np.sqrt(consensus.freedom))
    discounted, usual_kin = consensus.without_echoes(), consensus.kin()
    # For each sort of crowd: the models' say, their kin, and their odds of being the favoured one.
    views = {
        "sound": (consensus.say, usual_kin, consensus.say),
        "echo": (discounted.say, discounted.kin(), discounted.say / discounted.crowding),
        "misled": (consensus.say, usual_kin, consensus.rarity),
    }

    shares = np.empty((len(_REGIMES), n_models))
    means = np.zeros((len(_REGIMES), n_models, ballots.n_features), np.float32)
    roots = np.zeros((len(_REGIMES), ballots.n_features, ballots.n_features), np.float32)
    for place, regime in enumerate(_REGIMES):
        say, kin, favoured = views[regime.crowd]
        among = favoured * (1 if trust is None else trust)
        shares[place] = regime.share * among / among.sum()
        family = kin * np.minimum(regime.favour, regime.total / kin.sum(axis=1, keepdims=True))
        means[place, :, :n_models] = family + (regime.total - family.sum(axis=1, keepdims=True)) * say
        means[place, :, n_models + 2] = _COMMONNESS[0]
        spreads = np.repeat(
            [_UNVOTED_SPREAD, _COMMONNESS[1], _BUMP_SPREAD, regime.bias, regime.residual],
            [2, 1, len(KNOTS), ballots.n_biases, WAVES],
        )
        np.fill_diagonal(roots[place, n_models:, n_models:], spreads)
        roots[place, :n_models, :n_models] = regime.spread * own_root + total_root
    return VoteWeights(log(shares), means, roots)


def _own_root(consensus: Consensus) -> np.ndarray:
    """A root of the covariance of the models' own weights, at a spread of 1: Zellner's g-prior, with a ridge.

    Independent weights would put nearly all the doubt on the few ways in which the whole crowd splits. A few labels
    settle those, and the order of the models would seem known. This prior leaves each model doubt of its own. The
    weights sum to 0, so that only the total says how far the models are trusted together.
    """
    freedom = consensus.freedom
    scale = np.sqrt(freedom)
    variances, axes = np.linalg.eigh(consensus.dissent(freedom) * np.outer(scale, scale))
    variances = np.maximum(variances, 1e-12)
    stretch = 1 / (variances + _RIDGE * variances.mean())
    # An option's score then varies as much as it would under independent weights.
    stretch *= variances.sum() / (variances @ stretch)
    return (np.diag(scale) - np.outer(freedom, scale)) @ (axes * np.sqrt(stretch)) @ axes.T
