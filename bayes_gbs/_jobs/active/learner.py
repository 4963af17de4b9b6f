"""Generalized binary search on a pool of points, with the posterior over kernel halfspaces as hypotheses."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse

from bayes_gbs._core import storage
from bayes_gbs._core.belief import Told
from bayes_gbs._core.choice import BatchFiller, Choose
from bayes_gbs._core.loop import Change, Loop
from bayes_gbs._core.resuming import resume
from bayes_gbs._core.rules import Allow
from bayes_gbs._core.sample import USUAL_PROB, Estimate
from bayes_gbs._core.saved import Entry, Saved
from bayes_gbs._core.stopping import StoppingRule
from bayes_gbs._core.unplaced import UNPLACED
from bayes_gbs._jobs.active import outlook
from bayes_gbs._jobs.active.belief import HalfspaceBelief
from bayes_gbs._jobs.active.classes import ClassName, checked_classes, checked_labels, class_array
from bayes_gbs._jobs.active.doubts import doubts
from bayes_gbs._jobs.active.embedding import Embedded, Embedding
from bayes_gbs._jobs.active.following import NamedPool, RowFinder, followed
from bayes_gbs._kernel.bridge import as_problem
from bayes_gbs._kernel.inputs import checked_points, packed_points, unpacked_points
from bayes_gbs._kernel.mixture import Draws, checked_n_draws
from bayes_gbs._support.checks import whole, within
from bayes_gbs._support.text import counted, listing, quoted
from bayes_gbs._support.threads import one_thread

if TYPE_CHECKING:
    import pandas as pd

    from bayes_gbs._finite.problem import Problem

_MOST_ROWS = 50_000
_MOST_OUT = 200
_MOST_CELLS = 105 * 10**6
_MOST_SPARSE_COLUMNS = 2**22


class ActiveLearner(Loop[HalfspaceBelief]):
    """Choose which points of a pool to label, when some labels will be wrong.

    Of the labels on which the posterior disagrees most, it asks for the one expected to correct the most
    predictions on the pool. Now and then it asks for one that it is sure of, to learn how sure it may be. The model
    is `models.pool_halfspace`, sharpened by `models.forecast_sharpness`.

    Parameters
    ----------
    X_pool
        Up to 50,000 points, one row each, dense or sparse and on any scale. Queries are row numbers.
    budget
        The most labels to ask for.
    seed
        Draws the rows that each question considers, and seeds `accuracy` and `to_problem`.
    classes
        From 2 to 100 labels, as text, numbers or tuples, in the order of the columns of `predict_proba`.
    min_gain
        Stop, with the reason ``"plateau"``, once the last third of the labels has changed less than this share of the
        predictions on the pool, and so has raised the accuracy by less. 0.01 is one point. Later labels may still
        gain several times as much.
    policy, stop, allow
        As for any `Loop`. A ``min_gain`` holds beside ``stop``.

    Examples
    --------
    >>> pool = np.linspace(-1, 1, 200)[:, None]
    >>> learner = ActiveLearner(pool, budget=15, seed=0, classes=["low", "high"])
    >>> learner.run(lambda row: "high" if pool[row, 0] > 0.3 else "low").reason
    'budget'
    >>> learner.predict([[0.1], [0.5]]).tolist()
    ['low', 'high']
    """

    kind = "active_learning"

    def __init__(
        self,
        X_pool: Any,
        *,
        budget: int | None = None,
        seed: int | None = None,
        classes: Sequence[Any] = (0, 1),
        min_gain: float | None = None,
        policy: str | Choose | None = None,
        stop: StoppingRule | None = None,
        allow: Allow | None = None,
    ) -> None:
        classes = checked_classes(classes)
        self._min_gain = None if min_gain is None else within("min_gain", min_gain, 0, 1, "()")
        _check_size(X_pool)  # Before the copy, where the shape is known.
        self._pool = NamedPool.of(X_pool, points := checked_points("X_pool", X_pool))
        _check_size(points)
        self._index = (
            X_pool.index if self._pool.columns and hasattr(X_pool, "index") else range(points.shape[0])
        )
        with one_thread():
            self._embedding = Embedding.fit(points, len(classes))
        belief = HalfspaceBelief.start(self._embedding(points), classes, {})
        super().__init__(
            belief, policy=policy, stop=stop, allow=allow, confidence=None, budget=budget, seed=seed
        )
        if self._min_gain is not None:
            self._stop = outlook.Plateau(self._min_gain, self._stop)

    @property
    def classes(self) -> tuple[ClassName, ...]:
        """The possible labels, in the order of the columns of `predict_proba`."""
        return self.initial.classes

    @property
    def known(self) -> dict[int, ClassName]:
        """The labels from `tell_known`, by row."""
        known = self.initial.halfspace
        return {
            int(row): self.classes[place] for row, place in sorted(zip(known.rows, known.labels, strict=True))
        }

    def tell_known(self, labels: Any) -> None:
        """Learn from labels that are already known. They spend no budget and are no part of `history`.

        ``labels`` has an entry for every row, with None or NaN where it is unknown, or is a dict from row numbers to
        labels. A row that was known before gets the new label, and None in a dict withdraws it. They are saved, and
        `undo` takes them back together.
        """
        given = checked_labels(self.classes, self._index, labels)
        with self._lock:
            told = {row: label for row, label in self.history if label is not None}
            if other := [row for row, label in told.items() if given.get(row, label) != label]:
                raise ValueError(
                    f"rows {listing(other)} have other labels from tell; use tell to correct them"
                )
            known = self.known
            if news := [
                [row, label] for row, label in given.items() if row not in told and known.get(row) != label
            ]:
                self._change(self._knowing(), {"known": news})

    def predict_proba(self, X: Any, *, flips: bool = True) -> np.ndarray:
        """The probability of each of `classes`, one row per point.

        They are those of a label as noisy as the answers so far. ``flips=False`` gives those of the label
        before any flip.
        """
        return self.belief.over(self._embedded(X), lambda at: at.answered if flips else at.clean)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label of each point."""
        return class_array(self.classes)[self.predict_proba(X).argmax(axis=1)]

    def accuracy(self, *, flips: bool = True, prob: float = USUAL_PROB) -> Estimate:
        """The share of the pool that `predict` gets right: ``mean``, ``sd``, and an interval from ``low`` to ``high``.

        It is judged against the labels so far and equally noisy ones for the other rows, or with ``flips=False``
        against those before any flip. That takes every label that the features do not explain for a flip, so it is
        too high where the classes overlap. ``prob`` is the mass of the interval.
        """
        return outlook.accuracy(self.belief, flips, within("prob", prob, 0, 1, "()"), self._rng(2))

    def suspects(self) -> pd.DataFrame:
        """Every label, known or told, with the likeliest to be wrong first. The index is the row of the pool.

        Each ``label`` is judged by all the others, and ``instead`` is the likeliest other class. There is no
        probability, because the labels cannot tell a flip from a true label that the features do not explain.
        """
        import pandas as pd

        belief = self.belief
        names = class_array(self.classes)
        found = doubts(belief.halfspace, belief.sharpness.value)
        table = {"label": names[belief.halfspace.labels], "instead": names[found.rival]}
        frame = pd.DataFrame(table, pd.Index(belief.halfspace.rows, name="row"))
        return frame.iloc[np.argsort(-found.wrong, kind="stable")]

    def to_problem(self, n_draws: int = 200) -> Problem:
        """A `Problem` whose hypotheses are posterior draws and whose queries are the rows of the pool.

        The answer +1 is the second class. With more than two, a query is a pair (row, class). The pool may have up to
        5,000 rows.
        """
        belief = self.belief
        pool = self.belief.halfspace.pool
        n_draws = checked_n_draws(n_draws, len(pool), len(self.classes))
        return as_problem(
            Draws.of(*belief.draws(pool, n_draws, np.random.default_rng(self.seed))), self.classes
        )

    def _estimates(self, prob: float) -> list[Estimate]:
        return [self.accuracy(prob=prob)]

    def _batch(
        self,
        size: int,
        out: list[int],
        make_filler: Callable[[], BatchFiller],
        *,
        starts_with_ask: bool = True,
    ) -> list[int]:
        total = size + len(set(out) - self.belief.closed)
        total = total if self.budget is None else min(total, max(self.budget - self.result.n_queries, 0))
        whole("a batch, with what is pending,", total, most=_MOST_OUT)
        return super()._batch(size, out, make_filler, starts_with_ask=starts_with_ask)

    def _job_settings(self) -> dict[str, Any]:
        return {
            "pool": packed_points(self._pool.points),
            "columns": self._pool.columns,
            "ids": self._pool.ids,
            "classes": list(self.classes),
            "min_gain": self._min_gain,
        } | self._policy_setting()

    def _written(self, told: Told) -> Entry:
        return super()._written(told) | self._pool.names(told[0])

    def _vet(self, query: int, answer: ClassName | None) -> None:
        if query in self.initial.closed:
            raise ValueError(f"row {query} has a known label; correct or withdraw it with tell_known")

    def _knowing(self) -> Callable[[Sequence[Change]], HalfspaceBelief]:
        return partial(_knowing, self.initial.halfspace.pool, self.classes)

    def _know(self, changes: Sequence[Change]) -> None:
        """Take in the known labels of a saved file."""
        self._rebase(self._knowing(), changes)

    def _embedded(self, X: Any) -> Embedded:
        points = checked_points("X", X, self._pool.points.shape[1])
        names, columns = NamedPool.of(X, points).columns, self._pool.columns
        if names and columns and names != columns:
            raise ValueError(f"X has the columns {quoted(names)}; give those of the pool, {quoted(columns)}")
        return self._embedding(points)


def resumed(saved: Saved, problem: Any = None, **rules: Any) -> tuple[ActiveLearner, list[str]]:
    """A saved learner, on the edited pool ``problem`` if that is given, and lines that say what has changed."""
    settings, notes = saved.settings, []
    options = storage.loop_arguments(settings, **rules)
    options["seed"] = whole("seed", settings["seed"])
    del options["confidence"]
    options |= {"classes": settings.get("classes", (0, 1)), "min_gain": settings.get("min_gain")}
    then = NamedPool(
        unpacked_points(settings["pool"]), list(map(str, settings["columns"])), settings.get("ids")
    )
    learner = ActiveLearner(then.points if problem is None else problem, **options)
    if problem is None:
        learner._pool = replace(then, points=learner._pool.points)
    else:
        finder = RowFinder(then, learner._pool)
        saved, notes = followed(saved, finder), finder.notes
    if changes := saved.settings.get("changes"):
        learner._know(changes)
        if n_unplaced := sum(len(change.get(UNPLACED, ())) for change in changes):
            notes.append(f"No row is left for {counted(n_unplaced, 'known label')}, which the file keeps.")
    resume(learner, saved)
    return learner, notes


def _knowing(pool: Embedded, classes: tuple[ClassName, ...], changes: Sequence[Change]) -> HalfspaceBelief:
    latest = {row: label for change in changes for row, label in change["known"]}
    known = checked_labels(classes, range(len(pool)), latest).items()
    return HalfspaceBelief.start(
        pool, classes, {row: classes.index(name) for row, name in known if name is not None}
    )


def _check_size(pool: Any) -> None:
    shape = list(getattr(pool, "shape", ()))
    sparse = issparse(pool)
    if sparse and shape[-1] > _MOST_SPARSE_COLUMNS:
        raise ValueError(
            f"X_pool has {shape[-1]:,} columns, over the limit of {_MOST_SPARSE_COLUMNS:,}; drop the empty ones"
        )
    if shape and (shape[0] > _MOST_ROWS or (pool.nnz if sparse else math.prod(shape)) > _MOST_CELLS):
        raise ValueError(
            f"X_pool has shape {tuple(shape)}, over the limit of {_MOST_ROWS:,} rows or {_MOST_CELLS:,} numbers; "
            "pass a sample, or fewer features"
        )
