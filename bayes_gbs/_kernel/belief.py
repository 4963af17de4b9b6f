"""The belief about the labels of a pool: a mixture of Gaussian processes, seen through flipped labels."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from bayes_gbs._core import criticism
from bayes_gbs._core.belief import Belief, Oracle, Summary, Told
from bayes_gbs._kernel import ep, pool
from bayes_gbs._kernel.choice import Forecast
from bayes_gbs._kernel.evidence import fit_kernels
from bayes_gbs._kernel.kernels import Kernel
from bayes_gbs._kernel.mixture import Mixture
from bayes_gbs._math.information import binary_entropy, log, vote_score
from bayes_gbs._support.checks import whole
from bayes_gbs._support.text import quoted
from bayes_gbs._support.threads import one_thread

#: EP revisits the labels whenever their number has grown by this factor.
_GROWTH = 1.08
_CHECKPOINTS = 2
_checkpointing = threading.Lock()


@dataclass(frozen=True, eq=False)
class HalfspaceBelief(Belief):
    """The belief of an `ActiveLearner`. It has no list of hypotheses; a truth is every label, before flips."""

    points: np.ndarray
    processes: tuple[pool.Process, ...]
    #: The rows and labels so far.
    answers: tuple[Told, ...] = ()
    n_revisited: int = 1
    #: The last few (answers, processes) that EP gave, shared by all that follow from one prior. An undo starts there.
    checkpoints: deque[Any] = field(default_factory=lambda: deque(maxlen=_CHECKPOINTS))
    closed: frozenset[int] = frozenset()

    repeatable = False
    hypotheses = ()
    posterior = np.zeros(0)

    @classmethod
    def start(cls, points: np.ndarray, kernels: Sequence[Kernel]) -> HalfspaceBelief:
        return cls(points, tuple(pool.start(kernel, points) for kernel in kernels))

    @property
    def queries(self) -> Sequence[int]:
        return range(len(self.points))

    def update(self, query: int, answer: int) -> HalfspaceBelief:
        answers = (*self.answers, (query, answer))
        rows, signs = _signed(answers)
        later = replace(self, answers=answers, closed=self.closed | {query})
        with one_thread():
            processes = tuple(pool.observe(p, self.points, query, signs[-1]) for p in self.processes)
            if len(rows) < _GROWTH * self.n_revisited:
                return replace(later, processes=processes)
            processes = tuple(pool.revisit(p, self.points, rows, signs) for p in processes)
        with _checkpointing:
            self.checkpoints.append((answers, processes))
        return replace(later, processes=processes, n_revisited=len(rows))

    def replay(self, answers: Sequence[Told]) -> HalfspaceBelief:
        labels, start = (*self.answers, *(told for told in answers if told[1] is not None)), self
        with _checkpointing:
            for known, processes in self.checkpoints:
                if len(known) > len(start.answers) and known == labels[: len(known)]:
                    start = replace(self, processes=processes, answers=known, n_revisited=len(known))
        return Belief.replay(start, labels[len(start.answers) :]).closing([row for row, _ in answers])

    def index(self, query: Any) -> int:
        return whole("a query (a row number of the pool)", query, most=len(self.points) - 1)

    def parse(self, query: int, answer: Any) -> int:
        if getattr(answer, "shape", None) == ():
            answer = answer.item()
        if not isinstance(answer, Real) or answer not in (0, 1):
            raise ValueError(f"the label of row {query} must be 0, 1 or None, not {quoted(answer)}")
        return int(answer == 1)

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast(self.processes)

    @cached_property
    def mixture(self) -> Mixture:
        """The posterior for predictions: EP run to convergence, with the steepness integrated out."""
        # Before any label, a sign of 0 tells nothing and leaves the prior.
        rows, signs = _signed(self.answers) if self.answers else (np.zeros(1, int), np.zeros(1))
        kernels = [process.kernel for process in self.processes]
        with one_thread():
            return fit_kernels(kernels, self.points[rows], signs, pool.RANK, pool.STEEPNESS)[0]

    def predictive(self, query: int) -> dict[int, float]:
        one = float(self.forecast.answered(query))
        return {0: 1 - one, 1: one}

    @property
    def information(self) -> np.ndarray:
        return np.maximum(self.forecast.disagreement(), 0)

    @property
    def exhausted(self) -> bool:
        return len(self.closed) == len(self.points)

    @property
    def entropy(self) -> float:
        """That of a label before flips, on average over the pool."""
        return float(binary_entropy(self.forecast.clean).mean())

    def summary(self, rng: np.random.Generator) -> Summary:
        return Summary((), None)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """The label of every row, before flips."""
        process = self.processes[rng.choice(len(self.processes), p=self.forecast.weights)]
        with one_thread():
            latent = pool.draw(process, self.points, rng)
        return (rng.random(len(latent)) < ep.chance(latent, 0.0, pool.STEEPNESS)).astype(int)

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        """The flip rate is drawn from its posterior."""
        process = self.processes[rng.choice(len(self.processes), p=self.forecast.weights)]
        rate = rng.choice(ep.NOISES, p=np.exp(process.log_joint - process.log_evidence))
        labels = self._checked_labels(truth) ^ (rng.random(len(self.points)) < rate)
        return lambda row: int(labels[self.index(row)])

    def score(self, truth: Any, rng: np.random.Generator) -> tuple[float, float, float]:
        """Each as its mean over the pool, so the error is the share of labels that are mispredicted."""
        labels, one = self._checked_labels(truth), self.forecast.clean.clip(1e-15, 1 - 1e-15)
        true = np.where(labels, one, 1 - one)
        return float(np.mean(log(1 - true) - log(true))), *vote_score(true)

    def _checked_labels(self, truth: Any) -> np.ndarray:
        if np.shape(truth) != (len(self.points),) or not np.isin(truth, (0, 1)).all():
            raise ValueError(
                f"the truth of an active learner is a 0 or 1 for each of its {len(self.points):,} rows"
            )
        return np.asarray(truth) == 1


def _signed(answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
    """The rows, and their labels as ±1."""
    rows, labels = np.array(answers, int).T
    return rows, 2.0 * labels - 1


@criticism.leave_one_out.register
def _leave_one_out(initial: HalfspaceBelief, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
    """EP's cavities are leave-one-out posteriors already. A label is wrong if it was flipped."""
    if not answers:
        return np.zeros(0), np.zeros(0)
    mixture = replace(initial, answers=tuple(answers)).mixture
    return np.log(mixture.leave_one_out()), mixture.flipped()
