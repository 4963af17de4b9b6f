"""Generalized binary search on a pool of points, with the posterior over kernel halfspaces as hypotheses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_gbs._core.choice import further
from bayes_gbs._core.loop import Loop
from bayes_gbs._kernel import pool
from bayes_gbs._kernel.belief import HalfspaceBelief
from bayes_gbs._kernel.bridge import as_problem
from bayes_gbs._kernel.choice import Forecast, shortlist
from bayes_gbs._kernel.graph import Blend, GraphEmbedding
from bayes_gbs._kernel.inputs import Scaler, checked_points
from bayes_gbs._kernel.kernels import RBF, Linear, Quadratic, WithOffset
from bayes_gbs._kernel.mixture import checked_draws
from bayes_gbs._math.information import pick_best
from bayes_gbs._support.checks import whole
from bayes_gbs._support.packing import pack, unpack
from bayes_gbs._support.text import quoted
from bayes_gbs._support.threads import one_thread

if TYPE_CHECKING:
    from bayes_gbs._finite.problem import Problem

#: Each kernel is a base kernel, and the share that goes to the pool's neighbor graph instead.
_KERNELS = ((Linear(), 0.0), (Quadratic(), 0.0), (RBF(0.5), 0.0), (Linear(), 0.3), (RBF(0.7), 0.4))
_MOST_ROWS = 50_000
_MOST_CELLS = 5 * 10**7
_MOST_BATCH = 200
#: Before this many labels, disagreement only finds the rim of the pool, so the candidates are drawn at random.
_OPENING = 6
#: Real classes follow the main directions of their data more closely than the prior expects. Predictions count
#: this share of the variance along directions that no label has touched; counting all makes them underconfident.
_UNSEEN_SHARE = 0.2


class ActiveLearner(Loop[HalfspaceBelief]):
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

    kind = "active_learning"

    def __init__(self, X_pool: Any, *, budget: int | None = None, seed: int | None = None) -> None:
        _check_size(getattr(X_pool, "shape", ()))  # Before the copy, where the shape is known.
        self._pool = checked_points("X_pool", X_pool)
        _check_size(self._pool.shape)
        self._columns = _column_names(X_pool)
        self._scaler = Scaler.fit(self._pool, damp_rare=True)
        scaled = self._scaler(self._pool)
        with one_thread():
            self._embedding = GraphEmbedding.fit(scaled)
            points = self._embedding(scaled)
        kernels = [WithOffset(Blend(base, self._pool.shape[1], share)) for base, share in _KERNELS]
        belief = HalfspaceBelief.start(points, kernels)
        super().__init__(belief, policy=ErrorReduction(), confidence=None, budget=budget, seed=seed)

    def predict_proba(self, X: Any, *, flips: bool = True) -> np.ndarray:
        """The probabilities of the answers 0 and 1, one row per point.

        They are those of a label as noisy as the answers so far. ``flips=False`` gives those of the label
        before any flip.
        """
        one = self.belief.mixture.probability(self._embedded(X), flips, _UNSEEN_SHARE)
        return np.column_stack([1 - one, one])

    def predict(self, X: Any) -> np.ndarray:
        """The more probable label of each point, 0 or 1."""
        return self.predict_proba(X).argmax(axis=1)

    def to_problem(self, n_draws: int = 200) -> Problem:
        """A `Problem` whose hypotheses are posterior draws and whose queries are the rows of the pool.

        The answer +1 is the label 1. The pool may have up to 5,000 rows.
        """
        return as_problem(checked_draws(self.belief.mixture, self.belief.points, n_draws, self.seed))

    def settings(self) -> dict[str, Any]:
        """The pool."""
        return {"pool": pack(self._pool), "columns": self._columns}

    def _embedded(self, X: Any) -> np.ndarray:
        points, names = checked_points("X", X, self._pool.shape[1]), _column_names(X)
        if names and self._columns and names != self._columns:
            raise ValueError(
                f"X has the columns {quoted(names)}; give those of the pool, {quoted(self._columns)}"
            )
        return self._embedding(self._scaler(points))


class ErrorReduction:
    """The policy: of the rows most in dispute, the one whose label is expected to correct most predictions."""

    def __call__(self, belief: HalfspaceBelief, rng: np.random.Generator) -> int:
        with one_thread():
            return _best(belief, belief.processes, [], rng)


@further.register
def _further(
    policy: ErrorReduction,
    belief: HalfspaceBelief,
    pending: Sequence[int],
    size: int,
    rng: np.random.Generator,
) -> list[int]:
    """Each row's worth is scaled by the share of its variance that would be left if f were known at those out.

    That share is near 0 for their near-duplicates.
    """
    whole("a batch, with what is pending,", size + len(pending), most=_MOST_BATCH)
    out, later, n_known = list(pending), belief.processes, 0
    with one_thread():
        while len(out) < min(len(pending) + size, len(belief.points) - len(belief.closed)):
            for row in out[n_known:]:
                later = tuple(pool.anticipate(process, belief.points, row) for process in later)
            n_known = len(out)
            out.append(_best(belief, later, out, rng))
    return out[len(pending) :]


def _best(
    belief: HalfspaceBelief, later: tuple[pool.Process, ...], pending: list[int], rng: np.random.Generator
) -> int:
    """The row to ask for next, where ``later`` anticipates the labels of the ``pending`` rows."""
    forecast, n_rows = Forecast(later), len(belief.points)
    novelty = pool.doubt_left(belief.processes, later) + 1e-12 if pending else np.ones(n_rows)
    opening = len(belief.answers) + len(pending) < _OPENING
    scores = novelty * (rng.random(n_rows) if opening else forecast.disagreement())
    scores[[*pending, *belief.closed]] = -np.inf
    rows = shortlist(scores)
    return int(rows[pick_best(novelty[rows] * forecast.errors_saved(belief.points, rows), rng)])


def restore(settings: dict[str, Any]) -> ActiveLearner:
    """A fresh learner from its saved settings."""
    learner = ActiveLearner(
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
