"""A prior under which a few columns matter and most do not, as sites of expectation propagation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_gbs._math.gaussian import Tilt, site
from bayes_gbs._math.information import log_sum
from bayes_gbs.models._constants.halfspaces import RELEVANCE_VARIANCES, relevance_prior

_VARIANCES = np.array(RELEVANCE_VARIANCES)


@dataclass(frozen=True)
class Relevance:
    """``count`` weights, each with one of `RELEVANCE_VARIANCES`, the same for all classes.

    EP starts from the standard normal, so a weight's site stands for the ratio of this prior to that.
    """

    count: int

    @cached_property
    def _masses(self) -> np.ndarray:
        return np.array(relevance_prior(self.count))

    @property
    def variance(self) -> float:
        """The variance of a weight before any label."""
        return float(self._masses @ _VARIANCES)

    def start(self, n_classes: int) -> np.ndarray:
        """The sites before any label."""
        return np.tile([1 / self.variance - 1, *[0] * n_classes], (self.count, 1))

    def tilted(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, Tilt]:
        """The log of the mean of that ratio under each cavity, and its derivatives."""
        n_free = mean.shape[1] - 1
        squares = np.einsum("jc,jc->j", mean, mean)
        widths = _VARIANCES + np.outer(variance, 1 - _VARIANCES)
        pulls = (1 - _VARIANCES) / widths
        log_joint = np.log(self._masses) - (n_free * np.log(widths) + pulls * squares[:, None]) / 2
        log_mass = log_sum(log_joint, axis=1)
        shares = np.exp(log_joint - log_mass[:, None])
        pull = (shares * pulls).sum(axis=1)
        doubt = (shares * (pulls - pull[:, None]) ** 2).sum(axis=1)
        return log_mass, Tilt(-pull[:, None] * mean, pull - doubt * squares / n_free)

    def moved(self, sites: np.ndarray, mean: np.ndarray, variance: np.ndarray, step: float) -> np.ndarray:
        """A damped update. It averages variances and means, since precisions here span orders of magnitude."""
        target = site(mean, variance, self.tilted(mean, variance)[1])
        old, new = (1 - step) / (1 + sites[:, :1]), step / (1 + target[:, :1])
        return (old * sites + new * target) / (old + new)
