"""The coordinates in which particles move: real numbers, and whole numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import Array


class Points(NamedTuple):
    """Particles by coordinates."""

    real: Array
    whole: Array


#: From points to the same in other coordinates, with the log Jacobian of the usual ones by the others.
Reparameterisation = Callable[[Points], tuple[Points, Array]]


class Domain(NamedTuple):
    """What the moves need to know of the coordinates.

    Attributes
    ----------
    sizes
        The number of real ones, and of whole ones.
    layout
        For each site: its part of a `Points`, its columns there, and their shape.
    ranges, steady
        The least and the greatest value of each whole coordinate, and whether those are the same for all particles.
    non_centred
        For a hierarchy, the change to its non-centred coordinates, and back.
    """

    sizes: Sequence[int]
    layout: Mapping[str, tuple[int, slice, tuple[int, ...]]]
    ranges: np.ndarray = np.zeros((2, 0))
    steady: np.ndarray = np.zeros(0, bool)
    non_centred: tuple[Reparameterisation, Reparameterisation] | None = None
