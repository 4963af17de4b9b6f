"""Whose votes to trust before any label is seen. Weights are log odds, and one prior serves every table."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.selection.ballots import KNOTS, Ballots
from bayes_gbs._jobs.selection.weights import VoteWeights
from bayes_gbs._math.information import log

#: The Beta prior of the share of labels in classes that no model ever predicts: likely 0, possibly large.
NOVELTY = (0.02, 2.0)


class _Regime(NamedTuple):
    """A sort of table. It has a component for each model, as the one that is favoured."""

    share: float
    #: The sum of the weights: how much it means that all models agree.
    total: float
    #: The part of that which goes to the favoured model. The rest goes to the consensus.
    favour: float
    #: Whether that model is likely to be one that is unlike the rest, and not one with much say.
    dissents: bool
    #: The standard deviation of the models' own weights taken together.
    spread: float
    #: The standard deviation of each class's bias.
    bias: float


#: Chosen on the benchmarks' tables that are not held out: from a grid by marginal likelihood, and then adjusted for
#: regret and calibration.
_REGIMES = (
    _Regime(0.25, 4.5, 1.5, False, 3.0, 0.9),  # One model improves on the consensus,
    _Regime(0.125, 7.0, 2.7, False, 5.0, 0.55),  # or several do.
    _Regime(0.14, 3.0, 0.0, False, 1.2, 0.3),  # The models are about as good as each other,
    _Regime(0.10, 1.5, 0.0, False, 1.2, 0.3),  # and perhaps all poor,
    _Regime(0.165, 6.0, 0.0, False, 1.2, 0.9),  # or each is good at another part of the pool.
    _Regime(0.05, 3.0, 1.5, True, 1.2, 0.3),  # One model is as good as a crowd that shares its mistakes,
    _Regime(0.085, 4.5, 2.7, True, 2.5, 0.4),  # or better,
    _Regime(0.085, 4.5, 4.2, True, 1.2, 0.3),  # or makes the crowd's votes worthless.
)
#: Standard deviations that all regimes share: of the total, of the weights of getting no vote, and of a bump.
_TOTAL_SPREAD, _UNVOTED_SPREAD, _BUMP_SPREAD = 1.0, 1.3, 0.5
#: The mean and SD of the power of their frequency by which classes that got no vote are right all the same.
_COMMONNESS = (0.8, 0.4)
#: A model's own weight varies with its say, and to this extent with its rarity.
_BY_RARITY = 0.3


def prior_weights(ballots: Ballots, trust: np.ndarray | None = None) -> VoteWeights:
    """The prior of the weights of the votes. ``trust`` scales each model's probability of being the favoured one."""
    n_models = ballots.n_models
    say, rarity = ballots.consensus
    # The models' own weights sum to 0, so that only the total says how far they are trusted together.
    freedom = (1 - _BY_RARITY) * say + _BY_RARITY * rarity
    centred = np.diag(np.sqrt(freedom)) - np.outer(freedom, np.sqrt(freedom))

    shares = np.empty((len(_REGIMES), n_models))
    means = np.zeros((len(_REGIMES), n_models, ballots.n_features), np.float32)
    roots = np.zeros((len(_REGIMES), ballots.n_features, ballots.n_features), np.float32)
    for place, regime in enumerate(_REGIMES):
        among = (rarity if regime.dissents else say) * (1 if trust is None else trust)
        shares[place] = regime.share * among / among.sum()
        means[place, :, :n_models] = (regime.total - regime.favour) * say + regime.favour * np.eye(n_models)
        means[place, :, n_models + 2] = _COMMONNESS[0]
        spreads = np.repeat(
            [_UNVOTED_SPREAD, _COMMONNESS[1], _BUMP_SPREAD, regime.bias], [2, 1, len(KNOTS), ballots.n_biases]
        )
        np.fill_diagonal(roots[place, n_models:, n_models:], spreads)
        roots[place, :n_models, :n_models] = regime.spread * centred + _TOTAL_SPREAD * np.outer(
            say, np.sqrt(freedom)
        )
    return VoteWeights(log(shares), means, roots)
