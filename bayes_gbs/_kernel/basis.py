"""Coordinates in a kernel's space, from the span of a few landmark points (Nyström's method)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from scipy.linalg import lapack

from bayes_gbs._kernel.kernels import Kernel, blocks, diagonal
from bayes_gbs._kernel.points import Points, Rows


@dataclass(frozen=True)
class Basis:
    """Orthonormal functions: column j of ``mixing`` combines the k(landmark, ·) into the j-th."""

    kernel: Kernel
    landmarks: Points
    mixing: np.ndarray

    @classmethod
    def spanning(cls, kernel: Kernel, points: Points, *, rank: int, tolerance: float) -> Self:
        """A basis of at most ``rank`` functions. With enough, it misses at most ``tolerance`` of any k(x, x).

        Of more points than ``rank``, a fixed scattered subset is used, so the result needs no seed.
        """
        points = scattered(points, rank)
        chosen, mixing = orthonormal(_finite(kernel(points, points)), tolerance)
        return cls(kernel, points[chosen], mixing)

    def features(self, points: Points) -> np.ndarray:
        """The value of each function at each point: points × functions."""
        parts = [_finite(self.kernel(part, self.landmarks)) @ self.mixing for part in blocks(points)]
        return np.concatenate(parts)

    def project(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The features, and the residual: the part of each k(x, x) that they leave out."""
        features = self.features(points)
        kept = np.einsum("ij,ij->i", features, features)
        return features, np.maximum(_finite(diagonal(self.kernel, points)) - kept, 0)

    def principal(self, points: Points, floor: float) -> Self:
        """The same span, turned so that the features of ``points`` have orthogonal columns, largest first.

        Functions whose sum of squares is below ``floor`` times the largest are dropped.
        """
        features = self.features(points)
        squares, turn = np.linalg.eigh(features.T @ features)
        return replace(self, mixing=self.mixing @ turn[:, squares >= floor * squares[-1]][:, ::-1])


def orthonormal(gram: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Some points that span all those of ``gram`` to within ``tolerance``, and their `Basis.mixing`."""
    factor, order = pivoted_cholesky(gram, tolerance)
    chosen = order[: factor.shape[1]]
    return chosen, lapack.dtrtri(factor[chosen], lower=True)[0].T


def pivoted_cholesky(gram: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """A thin F with F·Fᵀ within ``tolerance`` of ``gram``, and the order of rows that makes it triangular."""
    packed, pivots, rank, _ = lapack.dpstrf(gram, tol=tolerance, lower=True)
    order = pivots - 1
    return np.tril(packed[:, :rank])[np.argsort(order)], order


def scattered(points: Rows, most: int) -> Rows:
    """At most ``most`` of the rows, the same each time, and unrelated to how the rows are sorted."""
    if len(points) <= most:
        return points
    return cast(Rows, points[np.sort(np.random.default_rng(0).permutation(len(points))[:most])])


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError("the kernel returned NaN or infinity; it must be finite for every pair of points")
    return values
