"""How far the scores of the classes should be trusted, judged by labels that they had not seen.

No kernel is exactly right for real data, and the posterior is only approximated, so its scores can be too timid or
too bold. `models.forecast_sharpness` is the program.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_gbs._math.information import normalised
from bayes_gbs.models._constants.halfspaces import SHARPNESS_SPREAD, sharpness_median

GRID = 2.0 ** np.arange(-2, 3.6, 0.5)


@dataclass(frozen=True)
class Sharpness:
    """The posterior, on `GRID`, of the number that multiplies the scores."""

    log_masses: np.ndarray

    @classmethod
    def prior(cls, n_classes: int) -> Self:
        return cls(normalised(-((np.log(GRID / sharpness_median(n_classes)) / SHARPNESS_SPREAD) ** 2) / 2))

    def after(self, log_likelihood: np.ndarray) -> Self:
        """The posterior given some labels' log probability under each of `GRID`."""
        return type(self)(normalised(self.log_masses + log_likelihood))

    @property
    def value(self) -> float:
        """The geometric mean."""
        return float(np.exp(np.exp(self.log_masses) @ np.log(GRID)))
