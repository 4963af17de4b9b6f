"""For a batch of trials, what each one's answers have said of an outsider's characters."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from bayes_gbs._finite.masses import Outcomes, Split
from bayes_gbs._math import outsiders
from bayes_gbs._math.information import Array
from bayes_gbs._math.weights import Weights


class Memory(NamedTuple):
    """``donors`` is trials by shared characters by noise nodes by donors, as in `_math.outsiders`.

    ``cells`` are those of the shared characters, and ``place`` is each cell's character among them. All other cells
    have one more place, which stays as it was before any answer.
    """

    donors: Array
    cells: Array
    place: Array

    @classmethod
    def at(cls, state: Any) -> Memory | None:
        """The memory of one search, without the axis of trials; None if no character is shared."""
        likelihood = state.problem.likelihood
        if not (likelihood.has_memory and hasattr(state, "donors")):
            return None
        cells = np.flatnonzero(likelihood.is_shared[likelihood.first])
        characters, places = np.unique(likelihood.character[likelihood.first[cells]], return_inverse=True)
        place = np.full(len(likelihood.first), len(characters))
        place[cells] = places
        unasked = np.ones((len(state.log_weights), likelihood.n_rows))
        return cls(
            np.array([*(state.donors.get(character, unasked) for character in characters.tolist()), unasked]),
            cells,
            place,
        )

    def of(self, cell: Array) -> Array:
        """The donors of each trial's cell."""
        return self.donors[jnp.arange(len(cell)), self.place[cell]]

    def after(self, cell: Array, donors: Array) -> Memory:
        """With new ``donors`` for each trial's cell, which is -1 where nothing was asked."""
        is_kept = (cell >= 0) & (self.place[cell] < self.donors.shape[1] - 1)
        donors = jnp.where(is_kept[:, None, None], donors, self.of(cell))
        return self._replace(donors=self.donors.at[jnp.arange(len(cell)), self.place[cell]].set(donors))


class Remembering(NamedTuple):
    """Masses that allow for a `Memory`."""

    masses: Outcomes
    memory: Memory

    def split(self, weights: Weights) -> Split:
        return self.masses.split(weights)

    def information(self, weights: Weights) -> tuple[Array, Array]:
        masses, (donors, cells, place) = self.masses, self.memory
        joint, slots = weights.capped / jnp.maximum(weights.total, 1)[:, None, None], masses.slots[cells]
        inside, afresh = masses.copies.parted(masses.basis.T @ joint)
        given = (masses.basis.T @ outsiders.donor_masses(donors, joint[:, None]))[:, place[cells]]
        change = outsiders.information_change(
            jnp.einsum("tkr,krca->tca", inside, masses.probability[:, :, slots]),
            jnp.einsum("tkr,krca->tca", afresh, masses.relatives[:, :, slots]),
            jnp.einsum("tckr,krca->tca", given, masses.relatives[:, :, slots]),
        )
        about_target, about_row = masses.information(weights)
        changed = about_target.at[:, cells].add(change)
        return changed, changed if about_row is about_target else about_row.at[:, cells].add(change)
