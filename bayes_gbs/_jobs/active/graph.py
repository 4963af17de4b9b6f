"""Coordinates that follow the shape of unlabelled data: points in one cluster are alike, however far apart."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh

_NEIGHBORS = 7


def smooth_modes(squares: np.ndarray, n_classes: int) -> np.ndarray:
    """The smoothest eigenvectors of the nearest-neighbor graph of points with these squared distances.

    More classes mean more clusters, so more eigenvectors count in full. The rest fade in inverse proportion to their
    roughness.
    """
    weights = links(squares)
    weights = weights + weights.T
    scale = weights.sum(axis=1) ** -0.5
    laplacian = np.eye(len(squares)) - scale[:, None] * weights * scale
    in_full = 6 + n_classes
    roughness, modes = eigh(laplacian, subset_by_index=(0, min(24 + 3 * in_full, len(squares)) - 1))
    knee = max(roughness[: in_full + 1][-1], 1e-4)
    return scale[:, None] * modes / (1 + roughness / knee)


def graph_coordinates(squares: np.ndarray, modes: np.ndarray) -> np.ndarray:
    """A unit vector for each row of squared distances to the graph's points: the average over the nearest."""
    vectors = links(squares) @ modes
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1)[:, None], 1e-300)


def links(squares: np.ndarray) -> np.ndarray:
    """Weights that fall with distance and reach 0 at the first point that is not among the nearest."""
    beyond = min(_NEIGHBORS + 1, squares.shape[1] - 1)
    reach = np.partition(squares, beyond, axis=1)[:, beyond, None] * (1 + 1e-6) + 1e-12
    weights = np.sqrt(np.maximum(1 - squares / reach, 0))
    return weights / weights.sum(axis=1, keepdims=True)
