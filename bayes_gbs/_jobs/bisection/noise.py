"""What a search by numbers needs of a model of their noise.

Arrays have a row for each kind of culprit, and a last one for "nothing changed".
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np


class Bells(NamedTuple):
    """The next ordinary run as a mixture of bells. Fields broadcast to (good, bad) by kinds by bells."""

    mean: np.ndarray
    scale: np.ndarray
    weight: np.ndarray
    #: What a run tells of the size of the change, in nats, for each side and kind.
    learned: np.ndarray


class NoiseModel(Protocol):
    """One model's posterior given each kind."""

    @property
    def log_evidence(self) -> np.ndarray:
        """log p(numbers, a change | kind), and last log p(numbers | no change). Level and log scale are flat."""

    @property
    def sought(self) -> np.ndarray:
        """The probability that the change goes the way that is sought."""

    @property
    def drifts(self) -> np.ndarray:
        """The probability that the machine drifts."""

    @property
    def aspects(self) -> np.ndarray:
        """The probability that the change is of each of the ``ASPECTS``."""

    @property
    def forecast(self) -> Bells: ...

    def levels(self, kinds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """For each of some kinds, a draw of the usual number on the good side, and of the change."""

    def worlds(
        self, kinds: np.ndarray, sought: bool | None, rng: np.random.Generator
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Draw a world for each of some kinds, with a change that is sought or not, or None for either.

        The function returned gives the next number in each world, from whether its commit is bad.
        """


def drawn_places(log_mass: np.ndarray, kinds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """For each of some kinds, an index into ``log_mass`` that is drawn from that kind's row."""
    places = np.zeros(len(kinds), int)
    for kind in np.unique(kinds):
        chances = np.exp(log_mass[kind] - log_mass[kind].max()).ravel()
        places[kinds == kind] = rng.choice(len(chances), (kinds == kind).sum(), p=chances / chances.sum())
    return kinds, *np.unravel_index(places, log_mass.shape[1:])
