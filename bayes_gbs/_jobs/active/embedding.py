"""Points as an active learner sees them, in the light of its whole pool, and its kernels between them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from bayes_gbs._jobs.active.graph import graph_coordinates, smooth_modes
from bayes_gbs._kernel.basis import scattered
from bayes_gbs._kernel.inputs import Matrix, Scaler
from bayes_gbs._kernel.kernels import blocks, distances_from, radial, squared_distances
from bayes_gbs._kernel.points import Points, columns, inner, squared_norms
from bayes_gbs._support.progress import progress
from bayes_gbs.models._constants.halfspaces import POOL_LENGTHS, PoolKernel

_MOST_ANCHORS = 1500
_PRINCIPAL_DIRECTIONS = 32
#: Of more columns than this, only the most spread out may matter on their own.
_MOST_COLUMNS = 256
_SAME_POINT = 1e-10
#: Points on a sphere differ in norm by rounding alone, which standardising would inflate.
_LEAST_RADIAL_SPREAD = 0.01


@dataclass(frozen=True, eq=False)
class Embedded:
    """Scaled points, with their squared norms and their coordinates for the kernels that depend on the pool."""

    points: Points
    squares: np.ndarray
    principal: np.ndarray
    graph: np.ndarray
    #: The squared distance from the pool's centre, standardised.
    radial: np.ndarray
    #: The columns that may matter on their own, on the scale of a standardised column.
    columns: np.ndarray

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: np.ndarray | slice | list[int]) -> Embedded:
        return Embedded(*(part[rows] for part in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Embedding:
    """What the pool teaches without a label, learned from some of its rows: the anchors."""

    scaler: Scaler
    anchors: Points
    #: From inner products with the anchors to principal coordinates, and from links to them to the graph's.
    directions: np.ndarray
    modes: np.ndarray
    #: The mean and the standard deviation of the squared norms.
    radial_moments: tuple[float, float]
    columns: np.ndarray

    @classmethod
    def fit(cls, pool: Matrix, n_classes: int) -> Self:
        scaler = Scaler.fit(pool, rare=1 / n_classes)
        anchors = scaler(pool[scattered(np.arange(pool.shape[0]), _MOST_ANCHORS)])
        norms = squared_norms(anchors)
        radial_moments = float(norms.mean()), max(float(norms.std()), _LEAST_RADIAL_SPREAD)
        squares = squared_distances(anchors, anchors)
        distinct = np.flatnonzero(~np.tril(squares < _SAME_POINT, -1).any(axis=1))
        anchors = anchors[distinct]
        n = len(distinct)
        variances, vectors = eigh(
            inner(anchors, anchors), subset_by_index=(max(n - _PRINCIPAL_DIRECTIONS, 0), n - 1)
        )
        directions = vectors * n**0.5 / (np.linalg.norm(variances) or 1)
        modes = smooth_modes(squares[np.ix_(distinct, distinct)], n_classes)
        widest = np.argsort(-scaler.weight.round(9), kind="stable")[:_MOST_COLUMNS]
        varying = widest[: max(np.count_nonzero(scaler.weight), 1)]
        return cls(scaler, anchors, directions, modes, radial_moments, np.sort(varying))

    def __call__(self, matrix: Matrix) -> Embedded:
        points = self.scaler(matrix)
        anchor_squares = squared_norms(self.anchors)
        principal = []
        graph = []
        for part in progress(list(blocks(points)), "placing points"):
            products = inner(part, self.anchors)
            principal.append(products @ self.directions)
            graph.append(
                graph_coordinates(distances_from(products, squared_norms(part), anchor_squares), self.modes)
            )
        single_columns = columns(points, self.columns) * self.scaler.radius
        squares, (mean, deviation) = squared_norms(points), self.radial_moments
        return Embedded(
            points,
            squares,
            np.vstack(principal),
            np.vstack(graph),
            (squares - mean) / deviation,
            single_columns,
        )


@dataclass(frozen=True, eq=False)
class Terms:
    """The kernels of which each `PoolKernel` is a sum, computed once for all of them."""

    values: np.ndarray

    @classmethod
    def between(cls, left: Embedded, right: Embedded) -> Self:
        """The kernels of every pair of points."""
        products = inner(left.points, right.points)
        squares = distances_from(products, left.squares, right.squares)
        of_pool = (
            left.principal @ right.principal.T,
            left.graph @ right.graph.T,
            np.outer(left.radial, right.radial),
        )
        return cls._of(products, squares, *of_pool)

    @classmethod
    def at(cls, points: Embedded) -> Self:
        """The kernels of each point with itself."""
        of_pool = squared_norms(points.principal), squared_norms(points.graph), points.radial**2
        return cls._of(points.squares, np.zeros(len(points)), *of_pool)

    @classmethod
    def _of(cls, products: np.ndarray, squares: np.ndarray, *of_pool: np.ndarray) -> Self:
        local = (radial(squares, length) for length in POOL_LENGTHS)
        quadratic = (0.3 + 0.6 * products) ** 2
        return cls(np.array([products, quadratic, *local, *of_pool]))

    def __call__(self, kernel: PoolKernel) -> np.ndarray:
        """The kernel, without its columns."""
        of_pool = kernel.principal, kernel.graph, kernel.radial
        weights = kernel.linear, kernel.quadratic, kernel.narrow, kernel.wide, *of_pool
        total = np.array(weights) @ self.values.reshape(len(weights), -1) + kernel.offset
        return total.reshape(self.values.shape[1:])
