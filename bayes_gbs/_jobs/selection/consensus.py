"""How much say each model has in the consensus, from the predictions alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

#: Models are alike if they differ on less than about this share of the examples on which far ones do.
_ALIKE = 0.3
_MOST_COMPARED = 2_000


class Consensus(NamedTuple):
    """Two distributions over the models: their say, and how unlike the rest they are."""

    say: np.ndarray
    rarity: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray) -> Consensus:
        """The consensus of some predictions. Say grows with Cohen's kappa, and falls with each near copy."""
        step = -(-len(codes) // _MOST_COMPARED)
        codes = np.ascontiguousarray(codes[::step].T) + 1  # So that a missing prediction can be counted.
        distance = np.array([np.count_nonzero(codes != model, axis=1) for model in codes]) / codes.shape[1]
        far = np.quantile(distance[distance > 0], 0.9) if distance.any() else 1.0
        rarity = 1 / np.exp(-((distance / (_ALIKE * far)) ** 2)).sum(axis=1)

        by_chance = (np.bincount(codes.ravel()) / codes.size)[codes].mean(axis=1)
        kappa = (1 - distance.mean(axis=1) - by_chance) / np.maximum(1 - by_chance, 1e-9)
        say = np.maximum(kappa, 0.05) ** 2 * np.sqrt(rarity)
        return cls(say / say.sum(), rarity / rarity.sum())
