"""A kernel that follows the shape of unlabelled data: points in one cluster are alike, however far apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from bayes_gbs._kernel.basis import scattered
from bayes_gbs._kernel.kernels import Kernel, blocks, squared_distances

_MOST_ANCHORS = 1500
_NEIGHBORS = 7
_MODES = 48
#: Eigenvectors rougher than this one fade in inverse proportion to their roughness.
_KNEE = 8


@dataclass(frozen=True)
class GraphEmbedding:
    """Unit vectors made of the smoothest eigenvectors of the nearest-neighbor graph of some anchor points."""

    anchors: np.ndarray
    coordinates: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray) -> Self:
        """The embedding of a sample."""
        anchors = scattered(np.unique(points, axis=0), _MOST_ANCHORS)
        links = _links(anchors, anchors)
        links = links + links.T
        scale = links.sum(axis=1) ** -0.5
        laplacian = np.eye(len(anchors)) - scale[:, None] * links * scale
        roughness, modes = eigh(laplacian, subset_by_index=(0, min(_MODES, len(anchors)) - 1))
        knee = max(roughness[: _KNEE + 1][-1], 1e-4)
        return cls(anchors, scale[:, None] * modes / (1 + roughness / knee))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Each point, followed by its unit vector: the average over its nearest anchors."""
        vectors = np.concatenate([_links(part, self.anchors) @ self.coordinates for part in blocks(points)])
        return np.hstack([points, vectors / np.maximum(np.linalg.norm(vectors, axis=1)[:, None], 1e-300)])


@dataclass(frozen=True)
class Blend:
    """On embedded points: ``base`` on the first ``n_features`` columns, mixed with the graph's kernel."""

    base: Kernel
    n_features: int
    graph_share: float

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        cut = self.n_features
        gram = self.base(left[:, :cut], right[:, :cut])
        if not self.graph_share:
            return gram
        return (1 - self.graph_share) * gram + left[:, cut:] @ (self.graph_share * right[:, cut:].T)


def _links(points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Weights that fall with distance and reach 0 at the first anchor that is not among the nearest."""
    squares = squared_distances(points, anchors)
    beyond = min(_NEIGHBORS + 1, len(anchors) - 1)
    reach = np.partition(squares, beyond, axis=1)[:, beyond, None] * (1 + 1e-6) + 1e-12
    weights = np.sqrt(np.maximum(1 - squares / reach, 0))
    return weights / weights.sum(axis=1, keepdims=True)
