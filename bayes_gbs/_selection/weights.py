"""The posterior of the weights of the votes, and what one label does to it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import log_sum

#: An even grid over a standard normal, fine enough for a logistic curve ten times as steep.
_NODES = np.linspace(-7, 7, 101)
_LOG_NODE_MASS = -(_NODES**2) / 2 - log_sum(-(_NODES**2) / 2)


class VoteWeights(NamedTuple):
    """A mixture of Gaussians with one covariance. The components differ in whose votes they trust.

    Attributes
    ----------
    log_shares
        The log probability of each component.
    means
        Shaped (component, feature).
    covariance
        Shaped (feature, feature).
    """

    log_shares: np.ndarray
    means: np.ndarray
    covariance: np.ndarray

    def given(self, features: np.ndarray, option: int) -> VoteWeights:
        """The nearest such mixture to the posterior, after the label fell on ``option``.

        The label has the probability logistic(lead), where the lead is its option's score less the
        log-sum-exp of the rivals'. With one rival the lead is linear in the weights, and the moments are
        exact. With more, it is linearised about the mean.
        """
        if len(features) == 1:
            return self
        rivals = np.delete(features, option, axis=0).astype(float)
        scores = self.means @ rivals.T
        pooled = log_sum(scores, axis=1)
        lead = self.means @ features[option] - pooled
        direction = features[option] - np.exp(self.log_shares) @ np.exp(scores - pooled[:, None]) @ rivals
        spread = np.sqrt(direction @ self.covariance @ direction)
        gain = self.covariance @ direction / spread

        log_mass = _LOG_NODE_MASS - np.logaddexp(0, -lead[:, None] - spread * _NODES)
        log_evidence = log_sum(log_mass, axis=1)
        mass = np.exp(log_mass - log_evidence[:, None])
        shift = mass @ _NODES
        log_shares = self.log_shares + log_evidence
        log_shares -= log_sum(log_shares)
        variance_kept = np.exp(log_shares) @ (mass @ _NODES**2 - shift**2)
        covariance = self.covariance - (1 - variance_kept) * np.outer(gain, gain)
        return VoteWeights(log_shares, self.means + np.outer(shift, gain), covariance)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """An even ``count`` of weights, shaped (feature, draw): stratified by component, in antithetic pairs."""
        pairs = count // 2
        levels = (np.arange(pairs) + rng.random()) / pairs
        centres = self.means[np.searchsorted(np.cumsum(np.exp(self.log_shares[:-1])), levels)]
        offsets = rng.standard_normal(centres.shape) @ np.linalg.cholesky(self.covariance).T
        return np.stack([centres + offsets, centres - offsets], axis=1).reshape(count, -1).T
