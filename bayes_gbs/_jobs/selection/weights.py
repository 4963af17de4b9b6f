"""The posterior of the weights of the votes, and what one label does to it."""

from __future__ import annotations

from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import log_sum

#: A label is integrated over its lead on this many rival options. The last stands for all that are left.
_RIVALS = 4
#: The points that integrate over one such lead, and over more.
_NODES_IN_LINE, _NODES = 64, 384
#: The nodes are drawn this much wider than the normal that they integrate, since a surprise lies in its tails.
_WIDER = 1.3


class VoteWeights(NamedTuple):
    """A mixture of Gaussians. Its regimes differ in their covariance, and their components in whom they trust.

    Attributes
    ----------
    log_shares
        The log probability of each component, shaped (regime, component).
    means
        Shaped (regime, component, feature).
    roots
        Each regime's covariance is root·rootᵀ. Shaped (regime, feature, feature).
    """

    log_shares: np.ndarray
    means: np.ndarray
    roots: np.ndarray

    def given(self, features: np.ndarray, option: int) -> VoteWeights:
        """The mixture with the moments of the posterior, after the label fell on ``option``.

        The label has the probability 1 / (1 + Σ exp(lag)), where a lag is a rival's score less its own. It
        depends on the weights only through the lags, so only their moments need integrating.
        """
        if len(features) == 1:
            return self
        contrasts, lags = self._lags(np.delete(features, option, axis=0) - features[option])
        # In each regime the lags are their means plus z·spread, for standard normal z along `axes`.
        axes, spread = np.linalg.qr((contrasts @ self.roots).transpose(0, 2, 1))
        nodes, node_mass = _nodes(axes.shape[2])
        mass = node_mass / (1 + np.exp(lags) @ np.exp(nodes @ spread).transpose(0, 2, 1))
        evidence = mass.sum(axis=2)
        mass /= evidence[..., None]
        log_shares = self.log_shares + np.log(evidence)

        shifts = mass @ nodes
        within = np.exp(log_shares - log_sum(log_shares, axis=1)[:, None])[:, None]
        covariance = ((within @ mass) * nodes.T) @ nodes - (within * shifts.transpose(0, 2, 1)) @ shifts
        gains = self.roots @ axes
        narrowing = np.linalg.cholesky(covariance + 1e-9 * np.eye(len(nodes.T))) - np.eye(len(nodes.T))
        return VoteWeights(
            log_shares - log_sum(log_shares.ravel()),
            self.means + shifts.astype(np.float32) @ gains.transpose(0, 2, 1),
            self.roots + gains @ narrowing.astype(np.float32) @ axes.transpose(0, 2, 1),
        )

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """An even ``count`` of weights, shaped (feature, draw): stratified by component, in antithetic pairs."""
        pairs = count // 2
        levels = (np.arange(pairs) + rng.random()) / pairs
        chosen = np.searchsorted(np.cumsum(np.exp(self.log_shares))[:-1], levels)
        regimes, components = np.unravel_index(chosen, self.log_shares.shape)
        centres = self.means[regimes, components]
        offsets = rng.standard_normal(centres.shape, np.float32)
        for regime in np.unique(regimes):
            offsets[regimes == regime] = offsets[regimes == regime] @ self.roots[regime].T
        return np.stack([centres + offsets, centres - offsets], axis=1).reshape(count, -1).T

    def _lags(self, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At most `_RIVALS` contrasts, with their means. The weakest rivals are pooled, linearly about the mean."""
        lags = (self.means @ contrasts.T).astype(float)
        if len(contrasts) <= _RIVALS:
            return contrasts, lags
        strength = np.exp(self.log_shares).ravel() @ np.exp(lags - log_sum(lags, axis=2)[..., None]).reshape(
            -1, len(contrasts)
        )
        strong, weak = np.split(np.argsort(-strength, kind="stable"), [_RIVALS - 1])
        pooled = strength[weak] @ contrasts[weak] / strength[weak].sum()
        return np.vstack([contrasts[strong], pooled], dtype=np.float32), np.dstack(
            [lags[..., strong], log_sum(lags[..., weak], axis=2)]
        )


@cache
def _nodes(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Quasi-random points and masses with exactly the mean and covariance of a standard normal."""
    # A Kronecker sequence. Its first axis is an even grid over one half, which the mirror image completes.
    # SciPy's sequences would add most of a second of imports to every call of the command.
    count = _NODES_IN_LINE if dimensions == 1 else _NODES
    steps = np.array([1 / count, 2**0.5, 3**0.5, 5**0.5])[:dimensions]
    half = np.vectorize(NormalDist(0, _WIDER).inv_cdf)((np.arange(count // 2)[:, None] + 0.5) * steps % 1)
    nodes = np.vstack([half, -half])
    mass = np.exp((_WIDER**-2 - 1) * (nodes**2).sum(axis=1) / 2)
    mass /= mass.sum()
    return nodes @ np.linalg.inv(np.linalg.cholesky((mass * nodes.T) @ nodes)).T, mass
