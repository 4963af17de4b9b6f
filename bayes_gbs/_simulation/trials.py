"""The random numbers of a set of trials, and what is recorded of each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._math.information import Array


class Record(NamedTuple):
    """Each field but ``truth`` is trials by steps.

    Attributes
    ----------
    log_C, error
        The log odds against the truth, and whether something else leads.
    probability
        That of the leader.
    query
        The index of the query that led to the step; -1 if none did.
    ratio
        The exact expectation of C after that query's answer over C before it; NaN where it is not known.
    truth
        Its index, for each trial.
    stopped
        Whether the loop's own rule would have stopped by then; None where that rule is not followed.
    estimates
        For a model, with one more axis: how each of its sites stands against the truth.
    """

    log_C: Array
    error: Array
    probability: Array
    query: Array
    ratio: Array
    truth: Array
    stopped: Array | None = None
    estimates: Array | None = None


@dataclass(frozen=True)
class Trials:
    """Trials ``start`` to ``stop``, on common random numbers.

    Each has its own stretch of one stream, whoever runs it and under whatever policy or prior.
    """

    steps: int
    seed: int
    start: int
    stop: int

    def for_truths(self) -> np.ndarray:
        """Trials by two uniform numbers: for the truth, and for its noise."""
        return self._uniforms(0, 2)

    def for_steps(self) -> np.ndarray:
        """Trials by steps + 1 by three uniform numbers: for the query, the answer and a tie for the lead."""
        return self._uniforms(1, 3 * (self.steps + 1)).reshape(self.stop - self.start, -1, 3)

    def rng(self, trial: int, stream: int) -> np.random.Generator:
        """For what takes an unknown count of numbers. ``trial`` counts from ``start``."""
        return np.random.default_rng([self.seed, 2 + stream, self.start + trial])

    def _uniforms(self, stream: int, per_trial: int) -> np.ndarray:
        bits: Any = np.random.PCG64([self.seed, stream]).advance(self.start * per_trial)
        return np.random.Generator(bits).random((self.stop - self.start, per_trial))
