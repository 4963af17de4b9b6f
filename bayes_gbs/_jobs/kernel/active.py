"""Generalized binary search on a pool of points, with the posterior over kernel halfspaces as hypotheses."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayes_gbs._jobs.kernel import pool as posterior
from bayes_gbs._jobs.kernel.bridge import as_problem
from bayes_gbs._jobs.kernel.choice import Forecast, shortlist
from bayes_gbs._jobs.kernel.evidence import fit_kernels
from bayes_gbs._jobs.kernel.graph import Blend, GraphEmbedding
from bayes_gbs._jobs.kernel.inputs import Scaler, checked_points
from bayes_gbs._jobs.kernel.kernels import RBF, Linear, Quadratic, WithOffset
from bayes_gbs._jobs.kernel.mixture import Mixture, checked_draws
from bayes_gbs._jobs.kernel.threads import one_thread
from bayes_gbs._numerics.checks import whole
from bayes_gbs._numerics.encoding import pack, unpack
from bayes_gbs._numerics.progress import progress
from bayes_gbs._numerics.text import quoted
from bayes_gbs._search.loop import Loop, Told, Verdict, pick_best

if TYPE_CHECKING:
    from bayes_gbs._problems.problem import Problem

#: Each kernel is a base kernel, and the share that goes to the pool's neighbor graph instead.
_KERNELS = ((Linear(), 0.0), (Quadratic(), 0.0), (RBF(0.5), 0.0), (Linear(), 0.3), (RBF(0.7), 0.4))
_MOST_ROWS = 50_000
_MOST_CELLS = 5 * 10**7
_MOST_BATCH = 200
#: EP revisits the labels whenever their number has grown by this factor.
_GROWTH = 1.08
_KEPT_STATES = 2
#: Before this many labels, disagreement only finds the rim of the pool, so the candidates are drawn at random.
_OPENING = 6
#: Real classes follow the main directions of their data more closely than the prior expects. Predictions count
#: this share of the variance along directions that no label has touched; counting all makes them underconfident.
_UNSEEN_SHARE = 0.2


@dataclass(frozen=True)
class _State:
    processes: tuple[posterior.Process, ...]
    answers: tuple[Told, ...] = ()
    n_revisited: int = 1

    def labelled(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have a label, and the labels as ±1."""
        rows, labels = np.array([told for told in self.answers if told[1] is not None], int).reshape(-1, 2).T
        return rows, 2.0 * labels - 1


class ActiveLearner(Loop[_State]):
    """Choose which points of a pool to label, when some labels will be wrong.

    Of the labels on which the posterior disagrees most, it asks for the one expected to correct the most
    predictions on the pool. The model is that of `BayesianKernelHalfspace` with a steeper transfer function,
    over kernels that include the neighbor graph of the pool, each weighted by its evidence.

    Parameters
    ----------
    X_pool
        Up to 50,000 points, one row each, on any scale. Queries are row numbers, and answers are 0 or 1.
    budget
        The most labels to ask for.
    seed
        Draws the candidates for the first few questions, breaks ties, and seeds `to_problem`.

    Examples
    --------
    >>> pool = np.linspace(-1, 1, 200)[:, None]
    >>> learner = ActiveLearner(pool, budget=15, seed=0)
    >>> learner.run(lambda row: int(pool[row, 0] > 0.3)).reason
    'budget'
    >>> learner.predict([[0.1], [0.5]]).tolist()
    [0, 1]
    """

    _kind = "active_learning"

    def __init__(self, X_pool: Any, *, budget: int | None = None, seed: int | None = None) -> None:
        _check_size(getattr(X_pool, "shape", ()))  # Before the copy, where the shape is known.
        self._pool = checked_points("X_pool", X_pool)
        _check_size(self._pool.shape)
        self._columns = _column_names(X_pool)
        self._scaler = Scaler.fit(self._pool, damp_rare=True)
        scaled = self._scaler(self._pool)
        with one_thread():
            self._embedding = GraphEmbedding.fit(scaled)
            self._points = self._embedding(scaled)
        self._revisited: deque[_State] = deque(maxlen=_KEPT_STATES)
        self._refined: tuple[_State, Mixture] | None = None
        super().__init__(confidence=None, budget=budget, seed=seed)

    def ask_batch(self, size: int) -> list[int]:
        """Up to ``size`` rows to label together, starting with that of `ask`; fewer if the pool or budget ends.

        Each row's worth is scaled by the share of its variance that would be left if f were known at the
        earlier rows. That share is near 0 for their near-duplicates.
        """
        size = whole("size", size, least=1, most=_MOST_BATCH)
        if (first := self.ask()) is None:
            return []
        if self._budget is not None:
            size = min(size, self._budget - self._n_queries)
        batch, later, rng = [first], self._state.processes, self._rng()
        with one_thread():
            while len(batch) < min(size, len(self._pool) - len(self._answers)):
                later = tuple(posterior.anticipate(process, self._points, batch[-1]) for process in later)
                batch.append(self._best(self._state, later, batch, rng))
        return batch

    def predict_proba(self, X: Any, *, flips: bool = True) -> np.ndarray:
        """The probabilities of the answers 0 and 1, one row per point.

        They are those of a label as noisy as the answers so far. ``flips=False`` gives those of the label
        before any flip.
        """
        one = self._mixture().probability(self._embedded(X), flips, _UNSEEN_SHARE)
        return np.column_stack([1 - one, one])

    def predict(self, X: Any) -> np.ndarray:
        """The more probable label of each point, 0 or 1."""
        return self.predict_proba(X).argmax(axis=1)

    def to_problem(self, n_draws: int = 200) -> Problem:
        """A `Problem` whose hypotheses are posterior draws and whose queries are the rows of the pool.

        The answer +1 is the label 1. The pool may have up to 5,000 rows.
        """
        return as_problem(checked_draws(self._mixture(), self._points, n_draws, self._seed))

    def _embedded(self, X: Any) -> np.ndarray:
        points, names = checked_points("X", X, self._pool.shape[1]), _column_names(X)
        if names and self._columns and names != self._columns:
            raise ValueError(
                f"X has the columns {quoted(names)}; give those of the pool, {quoted(self._columns)}"
            )
        return self._embedding(self._scaler(points))

    def _mixture(self) -> Mixture:
        """The posterior for predictions: EP run to convergence, with the steepness integrated out."""
        if self._refined is None or self._refined[0] is not self._state:
            rows, signs = self._state.labelled()
            if not len(rows):
                rows, signs = np.zeros(1, int), np.zeros(1)  # a sign of 0 tells nothing, and leaves the prior
            kernels = [process.kernel for process in self._state.processes]
            with one_thread():
                mixture, _ = fit_kernels(
                    kernels, self._points[rows], signs, posterior.RANK, posterior.STEEPNESS
                )
            self._refined = self._state, mixture
        return self._refined[1]

    def _start(self) -> _State:
        kernels = (WithOffset(Blend(base, self._pool.shape[1], share)) for base, share in _KERNELS)
        return _State(tuple(posterior.start(kernel, self._points) for kernel in kernels))

    def _update(self, state: _State, query: int, answer: int | None) -> _State:
        state = replace(state, answers=(*state.answers, (query, answer)))
        if answer is None:
            return state
        rows, signs = state.labelled()
        with one_thread():
            processes = tuple(posterior.observe(p, self._points, query, signs[-1]) for p in state.processes)
            if len(rows) < _GROWTH * state.n_revisited:
                return replace(state, processes=processes)
            processes = tuple(posterior.revisit(p, self._points, rows, signs) for p in processes)
        self._revisited.append(_State(processes, state.answers, len(rows)))
        return self._revisited[-1]

    def _replay(self, answers: Sequence[Told]) -> _State:
        earlier = [kept for kept in self._revisited if kept.answers == tuple(answers[: len(kept.answers)])]
        state = max(earlier, key=lambda kept: len(kept.answers)) if earlier else self._start()
        for query, answer in progress(answers[len(state.answers) :], "replaying labels"):
            state = self._update(state, query, answer)
        return state

    def _choose(self, state: _State, rng: np.random.Generator) -> int:
        with one_thread():
            return self._best(state, state.processes, [], rng)

    def _best(
        self,
        state: _State,
        later: tuple[posterior.Process, ...],
        pending: list[int],
        rng: np.random.Generator,
    ) -> int:
        """The row to ask for next, where ``later`` anticipates the labels of the ``pending`` rows."""
        forecast = Forecast(later)
        novelty = (
            posterior.doubt_left(state.processes, later) + 1e-12 if pending else np.ones(len(self._pool))
        )
        opening = len(state.labelled()[0]) + len(pending) < _OPENING
        scores = novelty * (rng.random(len(self._pool)) if opening else forecast.disagreement())
        scores[[*pending, *(row for row, _ in state.answers)]] = -np.inf
        rows = shortlist(scores)
        return int(rows[pick_best(novelty[rows] * forecast.errors_saved(self._points, rows), rng)])

    def _exhausted(self, state: _State) -> bool:
        return len(state.answers) == len(self._pool)

    def _summarise(self, state: _State) -> Verdict:
        return Verdict((), None)

    def _index(self, query: Any) -> int:
        return whole("a query (a row number of the pool)", query, most=len(self._pool) - 1)

    def _name(self, query: int) -> int:
        return range(len(self._pool))[query]

    def _parse(self, query: int, answer: Any) -> int:
        if getattr(answer, "shape", None) == ():
            answer = answer.item()
        if not isinstance(answer, Real) or answer not in (0, 1):
            raise ValueError(f"the label of row {query} must be 0, 1 or None, not {quoted(answer)}")
        return int(answer == 1)

    def _settings(self) -> dict[str, Any]:
        return {"pool": pack(self._pool), "columns": self._columns}

    @classmethod
    def _rebuild(cls, settings: dict[str, Any], problem: Any, policy: Any) -> Self:
        if problem is not None or policy is not None:
            raise ValueError("active learning saves its own pool and has no policy; leave out both options")
        learner = cls(
            unpack(settings["pool"]), budget=settings["budget"], seed=whole("seed", settings["seed"])
        )
        learner._columns = [str(name) for name in settings["columns"]]
        return learner


def _check_size(shape: tuple[int, ...]) -> None:
    if shape and (shape[0] > _MOST_ROWS or math.prod(shape) > _MOST_CELLS):
        raise ValueError(
            f"X_pool has shape {shape}, over the limit of {_MOST_ROWS:,} rows or {_MOST_CELLS:,} numbers; "
            "pass a sample, or fewer features"
        )


def _column_names(X: Any) -> list[str]:
    return [str(name) for name in getattr(X, "columns", ())]
