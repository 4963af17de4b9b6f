"""The likelihood of the runs on one commit, under each way in which runs may behave.

Arrays have a column for each rate on the grid, and a row for each regime. Uneven rates have two, `LOW` and `HIGH`,
for a commit on the side that fails less and on the other. The columns of both are the rate of the low side.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import log, normalised
from bayes_gbs.models._constants.bisection import (
    CONTAGIOUS,
    HIGH_SHAPE,
    MEMORY,
    PERSISTENCE,
    RATES,
    UNEVEN,
    chance_of_failing,
    own_high_rate,
    own_low_rate,
    remembered,
)

LOW, HIGH = UNEVEN, UNEVEN + 1
#: The regime of each row.
REGIME_OF = np.append(np.arange(UNEVEN + 1), UNEVEN)
#: A commit's own rate is summed out on this many nodes, which is good to 0.1% after 400 runs there.
_NODES = 64

#: For each row, the chance that a run which the next one copies is a failure. None at the start of a sitting.
Recent = np.ndarray | None


def chances(rates: np.ndarray, recent: Recent) -> np.ndarray:
    """The chance that the next run fails, on a commit with these rates in each row."""
    if recent is None:
        return rates
    regimes = (values[:, None] for values in (recent, PERSISTENCE[REGIME_OF], CONTAGIOUS[REGIME_OF]))
    return np.clip(chance_of_failing(rates, *regimes), 0, 1)


def recent_after(recent: Recent, failed: bool) -> np.ndarray:
    return remembered(failed if recent is None else recent, failed, MEMORY[REGIME_OF])


class Tested(NamedTuple):
    """One commit: its (failures, passes), their log likelihood, and the posterior mean of its rate."""

    counts: np.ndarray
    log_likelihood: np.ndarray
    rate: np.ndarray


class CommitRates:
    """The rates that a commit may have of its own, as weighted nodes: `LOW` and `HIGH` by the grid by nodes."""

    def __init__(self, least_difference: float) -> None:
        offsets, (shares, widths) = np.linspace(-5.5, 5.5, _NODES), np.polynomial.legendre.leggauss(_NODES)
        low = RATES[:, None]
        shares = (shares + 1) / 2
        self.nodes = np.stack([own_low_rate(low, offsets), own_high_rate(low, least_difference, shares)])
        log_weights = -(offsets**2) / 2, np.log(widths) + (HIGH_SHAPE - 1) * np.log1p(-shares)
        self._log_prior = np.stack([normalised(weights) for weights in log_weights])[:, None]
        self._log_chances = _log(np.stack([self.nodes, 1 - self.nodes], axis=-1))
        self.untested = self._summed(np.zeros(2), np.zeros((len(REGIME_OF), len(RATES))))

    def posterior(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log likelihood of some (failures, passes), and the weights of the nodes given those."""
        joint = self._log_chances @ counts + self._log_prior
        top = joint.max(axis=-1, keepdims=True)
        weights = np.exp(joint - top)
        total = weights.sum(axis=-1, keepdims=True)
        return (np.log(total) + top)[..., 0], weights / total

    def after(self, commit: Tested, runs: list[tuple[bool, Recent]]) -> Tested:
        """A commit after some more runs, each given with what came before it."""
        counts, log_likelihood = commit.counts.copy(), commit.log_likelihood.copy()
        for failed, recent in runs:
            chance = chances(RATES, recent)
            counts[int(not failed)] += 1
            log_likelihood += _log(chance if failed else 1 - chance)
        return self._summed(counts, log_likelihood)

    def _summed(self, counts: np.ndarray, log_likelihood: np.ndarray) -> Tested:
        rate = np.tile(RATES, (len(REGIME_OF), 1))
        log_likelihood[LOW:], weights = self.posterior(counts)
        rate[LOW:] = (weights * self.nodes).sum(axis=-1).clip(0, 1)
        return Tested(counts, log_likelihood, rate)


commit_rates = lru_cache(maxsize=8)(CommitRates)


def _log(chance: np.ndarray) -> np.ndarray:
    """The logarithm, with a finite stand-in for log 0, so that 0 times it is 0."""
    return np.maximum(log(chance), -1e200)
