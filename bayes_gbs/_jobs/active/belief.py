"""The belief about the labels of a pool: a mixture of Gaussian processes, seen through flipped labels."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Belief, Oracle, Summary, Told
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._core.work import StepWork
from bayes_gbs._jobs.active import choice
from bayes_gbs._jobs.active.classes import ClassName, class_array, class_of
from bayes_gbs._jobs.active.doubts import doubts
from bayes_gbs._jobs.active.embedding import Embedded
from bayes_gbs._jobs.active.forecast import Forecast
from bayes_gbs._jobs.active.pool import RANK, PoolPosterior
from bayes_gbs._kernel import ep
from bayes_gbs._kernel.sharpness import Sharpness
from bayes_gbs._math.information import drawn, log, surprise
from bayes_gbs._support.checks import whole
from bayes_gbs._support.progress import progress
from bayes_gbs._support.threads import one_thread

#: EP revisits the labels whenever their number has grown by this factor, for this many sweeps.
_GROWTH, _SWEEPS = 1.12, 3
#: Known labels arrive in groups that double their number, so EP has further to go.
_KNOWN_SWEEPS = 12
#: The posterior is remembered whenever the labels have grown by this factor, this many times back.
_MILESTONE, _MILESTONES = 1.15, 5
_BLOCK = 512
_CHECKPOINTS = 2
_checkpointing = threading.Lock()


@dataclass(frozen=True, eq=False)
class HalfspaceBelief(Belief):
    """The belief of an `ActiveLearner`. It has no list of hypotheses; a truth is every label, before flips."""

    classes: tuple[ClassName, ...]
    halfspace: PoolPosterior
    sharpness: Sharpness
    #: The rows and labels so far, but for those that were known beforehand.
    answers: tuple[Told, ...] = ()
    n_revisited: int = 0
    #: Earlier posteriors, oldest first, which show what the latest labels have changed.
    milestones: tuple[PoolPosterior, ...] = ()
    #: The fields after the last few runs of EP, shared by all that follow from one start. An undo begins there.
    checkpoints: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=_CHECKPOINTS))
    closed: frozenset[int] = frozenset()
    #: Within a batch: the posterior as it would be if f were known at the rows that are out, and their number.
    anticipated: PoolPosterior | None = None
    n_out: int = 0

    repeatable = False
    hypotheses = ()
    posterior = np.zeros(0)

    @classmethod
    def start(
        cls, pool: Embedded, classes: tuple[ClassName, ...], known: Mapping[int, int]
    ) -> HalfspaceBelief:
        """The belief given ``known``, from rows to the places of their classes.

        Each group of them is forecast from those before it, in an order that owes nothing to how they were sorted.
        """
        belief = cls(classes, PoolPosterior.prior(pool, len(classes)), Sharpness.prior(len(classes)))
        rows = np.random.default_rng(0).permutation(np.array(sorted(known), int))
        ends = sorted({-(-len(rows) // 2**halvings) for halvings in range(len(rows).bit_length())})
        for group in progress(np.split(rows, ends)[:-1], "weighing known labels"):
            labels = np.array([known[row] for row in group])
            with one_thread():
                sharpness = belief._sharpness_after(group[:_BLOCK], labels[:_BLOCK])
                halfspace = belief.halfspace.revisit(_KNOWN_SWEEPS, group.tolist(), labels.tolist())
            belief = replace(belief._revisited(halfspace), sharpness=sharpness)
        return replace(belief, closed=frozenset(known))

    @property
    def queries(self) -> Sequence[int]:
        return range(len(self.halfspace.pool))

    def update(self, query: int, answer: ClassName) -> HalfspaceBelief:
        if query in self.halfspace.rows:
            raise ValueError(f"row {query} already has a label")
        label = self.classes.index(answer)
        with one_thread():
            later = replace(
                self,
                halfspace=self.halfspace.observe(query, label),
                sharpness=self._sharpness_after(np.array([query]), np.array([label])),
                answers=(*self.answers, (query, answer)),
                closed=self.closed | {query},
            )
            if len(later.halfspace.rows) < min(_GROWTH * self.n_revisited, self.n_revisited + RANK):
                return later
            later = later._revisited(later.halfspace.revisit(_SWEEPS))
        with _checkpointing:
            self.checkpoints.append({name: getattr(later, name) for name in _LEARNED})
        return later

    def replay(self, answers: Sequence[Told]) -> HalfspaceBelief:
        labels = (*self.answers, *(told for told in answers if told[1] is not None))
        start = self
        with _checkpointing:
            for fields in self.checkpoints:
                shared = fields["answers"]
                if len(shared) > len(start.answers) and shared == labels[: len(shared)]:
                    start = replace(self, **fields)
        return Belief.replay(start, labels[len(start.answers) :]).closing([row for row, _ in answers])

    def index(self, query: Any) -> int:
        return whole("a query (a row number of the pool)", query, most=len(self.queries) - 1)

    def parse(self, query: int, answer: Any) -> ClassName:
        return self.classes[class_of(self.classes, query, answer)]

    def forecast(self, points: Embedded) -> Forecast:
        """The posterior at a few points."""
        return Forecast(self.halfspace, self.sharpness.value, points)

    def over(self, points: Embedded, wanted: Callable[[Forecast], np.ndarray]) -> np.ndarray:
        """``wanted(forecast)`` at each of any number of points, worked out in blocks."""
        starts = progress(range(0, len(points), _BLOCK), "predicting")
        with one_thread():
            return np.concatenate([wanted(self.forecast(points[start : start + _BLOCK])) for start in starts])

    def draws(
        self, points: Embedded, n_draws: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Joint draws of f (draws × points × classes), the steepness and the flip rate."""
        with one_thread():
            return self.forecast(points).draw(np.full(n_draws, self.sharpness.value), rng)

    @cached_property
    def clean(self) -> np.ndarray:
        """The probability of each class at each row of the pool, before flips."""
        return self.over(self.halfspace.pool, lambda forecast: forecast.clean)

    def predictive(self, query: int) -> dict[ClassName, float]:
        (chances,) = self.over(self.halfspace.pool[[query]], lambda forecast: forecast.answered)
        return dict(zip(self.classes, chances.tolist(), strict=True))

    @cached_property
    def information(self) -> np.ndarray:
        return np.maximum(self.over(self.halfspace.pool, Forecast.disagreement), 0)

    @property
    def _step_work(self) -> StepWork:
        return StepWork(12_000 + 2 * len(self.queries), 1500 + len(self.queries) / 2)

    @property
    def exhausted(self) -> bool:
        return not self.open.any()

    def shortlist(self, rng: np.random.Generator | int = 0) -> Shortlist:
        if self.exhausted:
            return Shortlist([], np.zeros(0))
        with one_thread():
            return choice.shortlist(self, np.random.default_rng(rng))

    def expecting(self, query: int, rng: np.random.Generator) -> HalfspaceBelief:
        """The belief while a row is out. What its label leaves unknown hardly depends on it, so none is imagined."""
        with one_thread():
            anticipated = (self.anticipated or self.halfspace).anticipate(query)
        return replace(self, anticipated=anticipated, n_out=self.n_out + 1, closed=self.closed | {query})

    @property
    def entropy(self) -> float:
        """The entropy of a label before flips, on average over the pool."""
        return float(surprise(self.clean).sum(axis=1).mean())

    def summary(self, rng: np.random.Generator) -> Summary:
        return Summary((), None)

    def leave_one_out(self, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
        """Each label's log predictive given the others, and NaN: a flip looks like an unexplained label."""
        if not answers:
            return np.zeros(0), np.zeros(0)
        belief = self.replay(answers)
        forecast = doubts(belief.halfspace, belief.sharpness.value).forecast
        return np.log(forecast[-len(answers) :]), np.full(len(answers), np.nan)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """The label of every row, before flips."""
        (latent,), steepness, _ = self.draws(self.halfspace.pool, 1, rng)
        return class_array(self.classes)[drawn(ep.chances(latent, 0.0, steepness), rng.random(len(latent)))]

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        """An oracle that flips the true labels, at a rate that is drawn from its posterior."""
        processes, n_classes = self.halfspace.processes, len(self.classes)
        process = processes[rng.choice(len(processes), p=self.halfspace.weights)]
        rate = process.draw_noise(1, rng)
        labels = self._places(truth)
        flipped = rng.random(len(labels)) < rate
        labels = (labels + flipped * rng.integers(1, n_classes, len(labels))) % n_classes
        return lambda row: self.classes[labels[self.index(row)]]

    def score(self, truth: Any, rng: np.random.Generator) -> tuple[float, float, float]:
        """`Belief.score` as means over the pool, so the error is the share of labels that are mispredicted."""
        at_truth = (np.arange(len(self.clean)), self._places(truth))
        top = self.clean.max(axis=1)
        true = self.clean[at_truth].clip(1e-15, 1 - 1e-15)
        leaders = self.clean == top[:, None]
        right = leaders[at_truth] / leaders.sum(axis=1)
        return float(np.mean(log(1 - true) - log(true))), float(1 - right.mean()), float(top.mean())

    def _places(self, truth: Any) -> np.ndarray:
        if np.shape(truth)[:1] != (len(self.queries),):
            raise ValueError(
                f"the truth of an active learner is a label for each of its {len(self.queries):,} rows"
            )
        return np.array([class_of(self.classes, row, label) for row, label in enumerate(truth)])

    def _sharpness_after(self, rows: np.ndarray, labels: np.ndarray) -> Sharpness:
        return self.sharpness.after(self.forecast(self.halfspace.pool[rows]).log_likelihood(labels))

    def _revisited(self, halfspace: PoolPosterior) -> HalfspaceBelief:
        kept = self.milestones
        n_labels = len(halfspace.rows)
        if not kept or n_labels >= _MILESTONE * len(kept[-1].rows):
            kept = (*kept, halfspace)[-_MILESTONES:]
        return replace(self, halfspace=halfspace, n_revisited=n_labels, milestones=kept)


_LEARNED = ("halfspace", "sharpness", "answers", "n_revisited", "milestones")
