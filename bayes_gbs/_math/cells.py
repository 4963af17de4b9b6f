"""Cells and classes of a sign matrix: its distinct columns and its distinct rows."""

from __future__ import annotations

import numpy as np


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first index of each distinct row, in order of appearance, and each row's place among those."""
    if rows.dtype == bool:
        rows = np.packbits(rows, axis=1)
    rows = np.ascontiguousarray(rows)
    keys = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def reduce(plus: np.ndarray) -> np.ndarray:
    """The paper's matrix: distinct hypotheses by cells."""
    plus = plus[distinct(plus)[0]]
    return plus[:, distinct(plus.T)[0]]


def up_to_complement(plus: np.ndarray) -> np.ndarray:
    """One row for each class {h, -h}, so that Hamming distance between columns is the paper's distance."""
    oriented = plus ^ plus[:, :1]
    return oriented[distinct(oriented)[0]]


def median_cells(points: np.ndarray, depth: int) -> np.ndarray:
    """Each point's cell, after halving ``depth`` times along the widest coordinate. Equal points stay together."""
    labels, scales = np.zeros(len(points), int), points.std(axis=0)
    points = points / np.where(scales > 0, scales, 1)
    for level in range(depth):
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            along = points[members, points[members].std(axis=0).argmax()]
            middle = np.median(along)
            labels[members] += (along > middle if middle < along.max() else along >= middle) << level
    return labels
