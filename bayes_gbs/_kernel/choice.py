"""Which label to ask for: of those on which the posterior disagrees most, the one that helps the pool most.

Disagreement alone is largest at outliers, whose labels say little about any other point.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from bayes_gbs._kernel import ep
from bayes_gbs._kernel.pool import JITTER, STEEPNESS, Process, covariance
from bayes_gbs._math.gaussian import density, expected_entropy, with_flips
from bayes_gbs._math.information import binary_entropy, log_sum

_CANDIDATES = 24
#: In a large pool the most disputed rows are all alike, so the candidates are spread over this share of it.
_DISPUTED_SHARE = 0.06
_TARGETS = 512
_TINY = 1e-12


class Forecast:
    """What the mixture of ``processes`` expects of each row's label. Arrays are kernels × rows."""

    def __init__(self, processes: tuple[Process, ...]) -> None:
        self._processes = processes
        log_weights = np.array([process.log_evidence for process in processes])
        self.weights = np.exp(log_weights - log_sum(log_weights))
        self._mean = np.array([process.mean for process in processes])
        self._variance = np.array([process.variance for process in processes])
        self._noise = np.array([[process.noise] for process in processes])
        self._clean = ep.chance(self._mean, self._variance, STEEPNESS)

    @property
    def clean(self) -> np.ndarray:
        """The probability of the label 1 at each row, before flips."""
        return self.weights @ self._clean

    def answered(self, rows: int | slice = slice(None)) -> np.ndarray:
        """That of the answer 1, after flips."""
        return self.weights @ with_flips(self._clean[:, rows].T, self._noise[:, 0]).T

    def disagreement(self) -> np.ndarray:
        """The mutual information, in nats, between each row's label and the hypothesis."""
        given = expected_entropy(self._mean, self._variance, JITTER, self._noise)
        return binary_entropy(self.answered()) - self.weights @ given

    def errors_saved(self, pool: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """By how much the label of each of ``rows`` is expected to lower the number of errors on the pool.

        A label moves the probability at each other row, and saves an error when that crosses 1/2. The move is
        taken to be Gaussian, which also credits a label that starts what later ones will finish.
        """
        margins = np.abs(self.clean - 0.5)
        targets, counts = _representatives(0.5 - margins + _TINY)
        moves = self.moves(pool, rows, targets) + _TINY
        distance = margins[targets] / moves
        return 2 * (moves * (density(distance) - distance * ndtr(-distance))) @ counts

    def moves(self, pool: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The standard deviation of what each row's label does to each target's probability before flips.

        It is exact for the change in the kernels' weights, and of first order in the covariance of f.
        """
        answer, clean = with_flips(self._clean[:, rows], self._noise), self._clean[:, targets]
        positive = self.weights @ answer
        shared = ((answer - positive).T * self.weights) @ clean
        for weight, process in zip(self.weights, self._processes, strict=True):
            slopes = np.outer(_slope(process, rows), _slope(process, targets))
            shared += weight * (1 - 2 * process.noise) * slopes * covariance(process, pool, rows, targets)
        return np.abs(shared) / np.sqrt(positive * (1 - positive))[:, None]


def shortlist(scores: np.ndarray) -> np.ndarray:
    """Some rows among the best of ``scores``, evenly spaced in rank from the first. −∞ is left out."""
    ranked = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    ranked = ranked[: max(_CANDIDATES, int(_DISPUTED_SHARE * len(scores)))]
    return ranked[np.unique(np.linspace(0, len(ranked) - 1, _CANDIDATES).round().astype(int))]


def _slope(process: Process, rows: np.ndarray) -> np.ndarray:
    """The derivative of the probability before flips in the mean of f."""
    width = np.sqrt(process.variance[rows] + JITTER)
    return density(process.mean[rows] / width) / width


def _representatives(doubt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows sampled in proportion to ``doubt``, and the number of rows that each stands for."""
    if len(doubt) <= _TARGETS:
        return np.arange(len(doubt)), np.ones(len(doubt))
    step = doubt.sum() / _TARGETS
    rows, hits = np.unique(
        doubt.cumsum().searchsorted((np.arange(_TARGETS) + 0.5) * step), return_counts=True
    )
    return rows, hits * step / doubt[rows]
