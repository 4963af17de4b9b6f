"""Which models are alike, and how much say each has in the consensus, from the predictions alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

#: Models are alike if they differ on less than about this share of the examples on which far ones do.
_ALIKE = 0.3
#: They are close copies if they differ on less than about this share of what competent ones usually do.
_CLOSE = 0.5
#: A model's own weight varies with its say, and to this extent with its rarity.
_BY_RARITY = 0.3
#: Two models are kin by this power of the correlation of their dissent.
_KIN_POWER = 1.5
_MOST_COMPARED = 2_000


class Consensus(NamedTuple):
    """How the models stand to one another, as their votes alone show it.

    Attributes
    ----------
    say, rarity
        Two distributions over the models: their part in the consensus, and how unlike the rest they are.
    crowding
        For each model, the number of its close copies over the number that are broadly like it.
    distance
        The share of the examples on which two models differ, shaped (model, model).
    """

    say: np.ndarray
    rarity: np.ndarray
    crowding: np.ndarray
    distance: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray) -> Consensus:
        """The consensus of some predictions. Say grows with Cohen's kappa, and falls with each near copy."""
        step = -(-len(codes) // _MOST_COMPARED)
        codes = np.ascontiguousarray(codes[::step].T) + 1  # So that a missing prediction can be counted.
        distance = np.array([np.count_nonzero(codes != model, axis=1) for model in codes]) / codes.shape[1]
        far = np.quantile(distance[distance > 0], 0.9) if distance.any() else 1.0
        rarity = 1 / _n_near(distance, _ALIKE * far)

        by_chance = (np.bincount(codes.ravel()) / codes.size)[codes].mean(axis=1)
        kappa = (1 - distance.mean(axis=1) - by_chance) / np.maximum(1 - by_chance, 1e-9)
        competence = np.maximum(kappa, 0.05) ** 2
        say = competence * np.sqrt(rarity)

        # Next to poor models all competent ones look alike, so their close copies are sought on their own scale.
        usual = np.average(distance, weights=np.outer(competence, competence) ** 2)
        crowding = rarity * _n_near(distance, _CLOSE * usual or 1.0)
        return cls(say / say.sum(), rarity / rarity.sum(), crowding, distance)

    def without_echoes(self) -> Consensus:
        """The consensus if close copies agree for being reruns of one recipe, and not for being right."""
        say = self.say / self.crowding
        return self._replace(say=say / say.sum())

    @property
    def freedom(self) -> np.ndarray:
        """Each model's share of the variance of the weights."""
        return (1 - _BY_RARITY) * self.say + _BY_RARITY * self.rarity

    def dissent(self, shares: np.ndarray) -> np.ndarray:
        """The covariance of the models' votes about their mean under ``shares``, shaped (model, model)."""
        to_mean = self.distance @ shares
        return to_mean[:, None] + to_mean - self.distance - shares @ to_mean

    def kin(self) -> np.ndarray:
        """How far two models leave the consensus together, from 0 to 1, shaped (model, model)."""
        covariance = self.dissent(self.say) + 1e-9 * np.eye(len(self.say))
        deviation = np.sqrt(covariance.diagonal())
        return np.maximum(covariance / np.outer(deviation, deviation), 0) ** _KIN_POWER


def _n_near(distance: np.ndarray, scale: float) -> np.ndarray:
    """For each model, a soft count of those within about ``scale`` of it, itself included."""
    return np.exp(-((distance / scale) ** 2)).sum(axis=1)
