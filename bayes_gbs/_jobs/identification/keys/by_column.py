"""What a policy scores of a table that is too large to write out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_gbs._finite.masses import Split, row_weights
from bayes_gbs._math.information import surprise
from bayes_gbs._math.outsiders import Copies
from bayes_gbs._math.weights import Targets, Weights


@dataclass(frozen=True)
class ColumnMasses:
    """One column: each row's distinct entry, and for each of those `KeyLikelihood.by_entry` and the entropy."""

    codes: np.ndarray
    probability: np.ndarray
    relatives: np.ndarray
    fits: np.ndarray
    entropy: np.ndarray

    def entry_mass(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, weights, len(self.entropy))

    def joint(self, weights: np.ndarray, pools: Targets) -> np.ndarray:
        """The mass of each target and answer."""
        n_targets, n_entries = len(pools.labels), len(self.entropy)
        if n_targets * n_entries <= len(weights) * self.probability.shape[1]:
            mass = np.bincount(pools.of_row * n_entries + self.codes, weights, n_targets * n_entries)
            return mass.reshape(n_targets, n_entries) @ self.probability
        chances = self.probability[self.codes].T
        return np.stack(
            [np.bincount(pools.of_row, weights * chance, n_targets) for chance in chances], axis=1
        )


@dataclass(frozen=True)
class ByColumn:
    """The masses of a large table, from its integer codes. It gives what `Outcomes` would, in NumPy only."""

    blocks: list[ColumnMasses]
    pools: Targets | None
    copies: Copies

    def split(self, weights: Weights) -> Split:
        rows = self.copies.merged(row_weights(weights))
        camps = [block.entry_mass(rows) @ block.fits for block in self.blocks]
        largest = np.array([camp.max() for camp in camps])
        return Split(weights.total - largest, np.array([camp[0] > camp[-1] for camp in camps]))

    def information(self, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
        rows = row_weights(weights) / max(weights.total, 1)
        rows, outside = self.copies.parted(rows) if len(self.copies.rates) else (rows, None)
        answer, given_row = np.empty((2, len(self.blocks)))
        for cell, block in enumerate(self.blocks):
            mass = block.entry_mass(rows)
            answers, given_row[cell] = mass @ block.probability, mass @ block.entropy
            if outside is None:
                answer[cell] = surprise(answers).sum()
            else:
                theirs = block.entry_mass(outside) @ block.relatives
                answer[cell] = (surprise(answers + theirs) - surprise(theirs)).sum()
        answer += 0 if outside is None else surprise(outside.sum())
        if self.pools is None:
            return answer - given_row, answer - given_row
        joint = np.array([surprise(block.joint(rows, self.pools)).sum() for block in self.blocks])
        return answer + surprise(np.bincount(self.pools.of_row, rows)).sum() - joint, answer - given_row
