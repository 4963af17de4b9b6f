"""Neighboring cells (Definition 2) and the smallest k that connects them (Definition 3).

Each function takes a boolean matrix, hypotheses by cells, whose columns are distinct.
"""

from __future__ import annotations

import numpy as np

from bayes_gbs._math.cells import up_to_complement

#: Comparing all pairs of cells may take this many 64-bit operations: about a minute.
MAX_PAIR_WORK = 2 * 10**10
MAX_EDGES = 5 * 10**6


def edges(plus: np.ndarray, k: int = 1) -> np.ndarray:
    """The pairs (i, j), i < j, of cells at distance at most ``k``, sorted."""
    classes = up_to_complement(plus)
    pairs = _hashed_pairs(classes) if k == 1 else _compared_pairs(classes, k)
    pairs.sort(axis=1)
    return pairs[np.lexsort(pairs.T[::-1])]


def smallest_k(plus: np.ndarray) -> int:
    """The longest link of a minimum spanning tree of the distances between cells."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n_cells = plus.shape[1]
    pairs = edges(plus)
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(n_cells, n_cells))
    if connected_components(graph, directed=False)[0] == 1:
        return 1
    words = _comparable(up_to_complement(plus))
    k, newest, words = 1, words[0], words[1:]
    gap = np.full(len(words), len(plus))
    while len(words):  # Prim's algorithm; the cell that joins the tree swaps with the last and is dropped.
        gap = np.minimum(gap, _distance(words, newest))
        nearest = gap.argmin()
        k, newest = max(k, int(gap[nearest])), words[nearest].copy()
        words[nearest], gap[nearest] = words[-1], gap[-1]
        words, gap = words[:-1], gap[:-1]
    return k


def _hashed_pairs(classes: np.ndarray) -> np.ndarray:
    """A cell's hash is the XOR of a key for each +1, so flipping one hypothesis is one XOR and one look-up."""
    keys = np.random.default_rng(0).integers(2**64, size=len(classes), dtype=np.uint64)
    hashes = np.zeros(classes.shape[1], np.uint64)
    for key, row in zip(keys, classes, strict=True):
        hashes ^= row * key
    order = np.argsort(hashes)
    ranked = hashes[order]
    shift = np.uint64(64 - min(len(hashes).bit_length() + 6, 28))
    occupied = np.zeros(2 ** (64 - int(shift)), bool)
    occupied[hashes >> shift] = True
    found = []
    for key, row in zip(keys, classes, strict=True):
        cells = np.flatnonzero(row)
        cells = cells[occupied[((hashes[cells] ^ key) >> shift).view(np.int64)]]
        flipped = hashes[cells] ^ key
        place = np.minimum(np.searchsorted(ranked, flipped), len(ranked) - 1)
        found.append(np.stack([cells, order[place]], axis=1)[ranked[place] == flipped])
    pairs = np.concatenate(found)
    words = _words(classes)
    return pairs[_distance(words[pairs[:, 0]], words[pairs[:, 1]]) == 1]


def _compared_pairs(classes: np.ndarray, k: int) -> np.ndarray:
    words = _comparable(classes)
    found, count = [], 0
    for cell, word in enumerate(words):
        near = np.flatnonzero(_distance(words[:cell], word) <= k)
        found.append(np.stack([near, np.full(len(near), cell)], axis=1))
        if (count := count + len(near)) > MAX_EDGES:
            raise ValueError(f"k = {k} links more than {MAX_EDGES:,} pairs of cells; use a smaller k")
    return np.concatenate(found)


def _comparable(classes: np.ndarray) -> np.ndarray:
    words = _words(classes)
    if words.size * len(words) > MAX_PAIR_WORK:
        raise ValueError(
            f"{len(words):,} cells of {len(classes):,} hypotheses are too many to compare in pairs "
            f"(cells² × hypotheses / 64 may reach {MAX_PAIR_WORK:.0e}); only k = 1 is available"
        )
    return words


def _words(classes: np.ndarray) -> np.ndarray:
    packed = np.packbits(classes.T, axis=1)
    return np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8)))).view(np.uint64)


def _distance(words: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words ^ others).sum(axis=1, dtype=np.int64)
