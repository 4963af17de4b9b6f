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


@dataclass(frozen=True, eq=False)
class Embedded:
    """Scaled points, with their squared norms and their coordinates for the kernels that depend on the pool."""

    points: Points
    squares: np.ndarray
    principal: np.ndarray
    graph: np.ndarray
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
    columns: np.ndarray

    @classmethod
    def fit(cls, pool: Matrix, n_classes: int) -> Self:
        scaler = Scaler.fit(pool, rare=1 / n_classes)
        anchors = scaler(pool[scattered(np.arange(pool.shape[0]), _MOST_ANCHORS)])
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
        return cls(scaler, anchors, directions, modes, np.sort(varying))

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
        return Embedded(points, squared_norms(points), np.vstack(principal), np.vstack(graph), single_columns)


@dataclass(frozen=True, eq=False)
class Terms:
    """The kernels of which each `PoolKernel` is a sum, computed once for all of them."""

    values: np.ndarray

    @classmethod
    def between(cls, left: Embedded, right: Embedded) -> Self:
        """The kernels of every pair of points."""
        products = inner(left.points, right.points)
        squares = distances_from(products, left.squares, right.squares)
        return cls._of(products, squares, left.principal @ right.principal.T, left.graph @ right.graph.T)

    @classmethod
    def at(cls, points: Embedded) -> Self:
        """The kernels of each point with itself."""
        squares = squared_norms(points.principal), squared_norms(points.graph)
        return cls._of(points.squares, np.zeros(len(points)), *squares)

    @classmethod
    def _of(cls, products: np.ndarray, squares: np.ndarray, principal: np.ndarray, graph: np.ndarray) -> Self:
        local = (radial(squares, length) for length in POOL_LENGTHS)
        quadratic = (0.3 + 0.6 * products) ** 2
        return cls(np.array([products, principal, quadratic, *local, graph]))

    def __call__(self, kernel: PoolKernel) -> np.ndarray:
        """The kernel, without its columns."""
        weights = kernel.linear, kernel.principal, kernel.quadratic, kernel.narrow, kernel.wide, kernel.graph
        total = np.array(weights) @ self.values.reshape(len(weights), -1) + kernel.offset
        return total.reshape(self.values.shape[1:])
