"""A quick Gaussian mixture through particles, as a proposal. It need not fit well, since Metropolis corrects it.

It is fitted twice at every resampling, where scikit-learn's would take over four times as long.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

_MOST_COMPONENTS, _MOST_POINTS, _ROUNDS = 12, 1000, 4
#: A component needs this many particles for each of its parameters.
_PER_PARAMETER = 12
#: The weight of one wide Gaussian through them all. Without it the tails thin out, and the posterior lags.
_COVER = 0.15


class Gaussians(NamedTuple):
    """By component. ``roots`` are the Cholesky factors, and ``inverses`` their inverses.

    Points are columns, except for `through`, since sums over a short last axis are slow.
    """

    log_weights: Any
    means: Any
    roots: Any
    inverses: Any
    log_volumes: Any

    @classmethod
    def through(cls, points: np.ndarray, rng: np.random.Generator) -> Gaussians:
        """A few rounds of EM, from cells around random points. In many dimensions there is only one component."""
        n, d = points.shape
        count, points = min(n // (_PER_PARAMETER * (d + 1) * (d + 2) // 2), _MOST_COMPONENTS), points.T.copy()
        if count < 3:
            return cls._of(points, np.ones((1, n)))
        points = points[:, :: -(-n // _MOST_POINTS)].copy()
        few = points[:, ::2].copy()
        standard = (few - few.mean(axis=1, keepdims=True)) / (few.std(axis=1, keepdims=True) + 1e-300)
        centres = standard.T[rng.integers(few.shape[1], size=count)]
        scores = 2 * centres @ standard - (centres**2).sum(axis=1, keepdims=True)
        for subset in [few] * (_ROUNDS - 1) + [points]:
            scores = cls._of(few, 1.0 * (scores == scores.max(axis=0))).log_joint(subset)
        shares = np.exp(scores - scores.max(axis=0))
        shares *= (1 - _COVER) / shares.sum(axis=0)
        return cls._of(points, np.vstack([shares, np.full(points.shape[1], _COVER)]), cover=1 + 4 / d**0.5)

    @classmethod
    def _of(cls, points: np.ndarray, shares: np.ndarray, cover: float = 1) -> Gaussians:
        """``cover`` multiplies the covariance of the last component."""
        (d, n), sizes = points.shape, shares.sum(axis=1) + 1e-9
        means = (shares @ points.T / sizes[:, None])[..., None]
        centred = points - means
        scatter = (centred * shares[:, None]) @ centred.swapaxes(1, 2)
        # A component of a few points, or of copies of one, borrows the variances of a typical one.
        typical = np.median(np.diagonal(scatter, axis1=1, axis2=2) / sizes[:, None], axis=0)
        borrowed = np.diag((d if len(sizes) > 1 else 0) * typical + 1e-10 * n * points.var(axis=1) + 1e-30)
        scatter[-1] *= cover
        roots = np.linalg.cholesky((scatter + borrowed) / np.maximum(sizes, d)[:, None, None])
        log_volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        return cls(np.log(sizes / sizes.sum()), means, roots, np.linalg.inv(roots), log_volumes)

    def standardised(self, points: Any) -> Any:
        """Components by coordinates by points."""
        return self.inverses @ (points - self.means)

    def log_joint(self, points: Any) -> Any:
        """Components by points, up to a constant."""
        return (self.log_weights - self.log_volumes)[:, None] - (self.standardised(points) ** 2).sum(
            axis=1
        ) / 2
