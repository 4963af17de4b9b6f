"""Coordinates in which a cloud of points is roughly a standard normal."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

#: A column that others explain to this share of its SD has no direction of its own.
_COLLINEAR = 1e-9
#: The Kolmogorov distance within which a column counts as normal, however many points it has.
_NEARLY_NORMAL = 0.04


class NormalScores(NamedTuple):
    """Each column, less its regression on those before, replaced by the normal quantile of its rank.

    Attributes
    ----------
    scores, slopes
        Points by columns: the new coordinates, and how fast each residual changes with its score there.
    root
        The triangular matrix that turns the residuals into the centred points.
    """

    scores: np.ndarray
    slopes: np.ndarray
    root: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, rng: np.random.Generator) -> NormalScores:
        """The scores of equally weighted points, more than they have columns. ``rng`` breaks ties."""
        n = len(points)
        centred = points - points.mean(axis=0)
        residuals, root = np.linalg.qr(centred)
        varies = np.abs(np.diag(root)) > _COLLINEAR * np.linalg.norm(centred, axis=0) + 1e-14 * np.abs(
            points[0]
        )
        # Rounding keeps equal points equal.
        residuals = (residuals * varies).round(12)
        order = np.lexsort([rng.random(points.shape), residuals], axis=0)
        quantiles, ranks = ndtri((np.arange(n) + 0.5) / n), order.argsort(axis=0)
        # Over one unit of the score, so that gaps between neighbours do not make the slope noisy.
        below, above = ((ndtr(quantiles + side) * (n - 1)).round().astype(int) for side in (-0.5, 0.5))
        below, above = np.minimum(below, n - 2), np.maximum(above, 1)
        ordered = np.take_along_axis(residuals, order, axis=0)
        slopes = (ordered[above] - ordered[below]) / (quantiles[above] - quantiles[below])[:, None]
        # Ranks are noisy, which would blur a narrow ridge. So a column that looks normal is only scaled.
        distances = np.abs(ndtr(ordered * n**0.5) - ndtr(quantiles)[:, None]).max(axis=0)
        is_normal = varies & (distances < max(_NEARLY_NORMAL, 1.5 / n**0.5))
        return cls(
            np.where(is_normal, residuals * n**0.5, quantiles[ranks]),
            np.where(is_normal, n**-0.5, np.take_along_axis(slopes, ranks, axis=0)),
            np.where(varies[:, None], root, np.eye(len(root))),
        )

    def directions(self, count: int) -> np.ndarray:
        """For each of the first points, scores by columns: how the point moves as each score rises by 1."""
        return self.slopes[:count, :, None] * self.root

    def of_changes(self, changes: np.ndarray) -> np.ndarray:
        """The changes of the scores that go with small ones of the first points, given as points by any by columns."""
        slopes = self.slopes[: len(changes), None]
        return changes @ np.linalg.inv(self.root) / np.where(slopes > 0, slopes, np.inf)
