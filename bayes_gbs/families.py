"""The hypothesis families of Nowak's paper.

Each function returns a `Problem` with one query for each cell. ``problem.points[query]`` is a point inside
that cell, at which to put the question. ``noise`` and ``prior`` are as for `Problem`. For a noise that depends on the
point, build the problem first and then ``replace`` its noise by a mapping from each query.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bayes_gbs._finite.layout import Layout
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.signs import MAX_SIGNS, Thresholds, check_size
from bayes_gbs._math.arrangement import interior_points
from bayes_gbs._math.cells import distinct
from bayes_gbs._support.checks import whole
from bayes_gbs._support.text import quoted

__all__ = ["boxes", "dyadic", "halfspaces", "intervals", "pool", "thresholds"]

_ANYWHERE = (-np.inf, np.inf)


def thresholds(n: int, *, noise: Any = 0.0, prior: Any = None) -> Problem:
    """``n`` thresholds on [0, 1]. The queries are 0..n, and hypothesis i answers +1 on those above i.

    No matrix is built, so ``n`` may reach ten million.

    Examples
    --------
    >>> thresholds(2).signs.tolist()
    [[-1, 1, 1], [-1, -1, 1]]
    """
    n = whole("n", n, least=1, most=10**7)
    points = np.linspace(0.5 / (n + 1), 1 - 0.5 / (n + 1), n + 1)
    return Problem.from_likelihood(
        range(n), range(n + 1), Thresholds(n), Layout(), noise=noise, prior=prior, points=points
    )


def intervals(pairs: Any, *, noise: Any = 0.0, prior: Any = None) -> Problem:
    """Hypotheses that answer +1 on an interval [low, high) of [0, 1), one for each pair."""
    limits = _numbers("pairs", pairs, 2, "a list of (low, high)")
    points, plus = _box_cells("pairs", limits[:, None])
    return _by_cell(points[:, 0], plus, noise, prior)


def boxes(boxes: Any, *, noise: Any = 0.0, prior: Any = None) -> Problem:
    """Hypotheses that answer +1 in a box of [0, 1]^d. A box is a list of (low, high), one for each axis."""
    limits = _numbers("boxes", boxes, 3, "a list of boxes, each a list of (low, high) for the same axes")
    return _by_cell(*_box_cells("boxes", limits), noise, prior, partial(_in_boxes, limits), (0, 1))


def halfspaces(a: Any, b: Any, *, cube: bool = False, noise: Any = 0.0, prior: Any = None) -> Problem:
    """The hypotheses sign(⟨a, x⟩ + b) on all of R^d, or with ``cube`` on [-1, 1]^d.

    Every full-dimensional cell is found, also where hyperplanes are parallel, concurrent, repeated or
    complementary. Hyperplanes count as meeting if they come within 1e-9 times the largest offset, and as
    parallel if their unit normals agree to 1e-9. An arrangement that could have over 200,000 cells is refused.

    Parameters
    ----------
    a
        The normals, hypotheses by d.
    b
        The offsets, one for each hypothesis or one for all.
    """
    a = _numbers("a", a, 2, "a matrix with a normal in each row")
    b = _numbers("b", np.full(len(a), b) if np.ndim(b) == 0 else b, 1, "a list of offsets")
    if len(b) != len(a):
        raise ValueError(f"b has {len(b)} offsets for {len(a)} normals; give one for each")
    if (zero := np.flatnonzero(~a.any(axis=1))).size:
        raise ValueError(f"row {zero[0]} of a is zero; a halfspace needs a normal")
    points = interior_points(a, b, cube=cube)
    classify = partial(_in_halfspaces, a, b)
    return _by_cell(points, classify(points), noise, prior, classify, (-1, 1) if cube else _ANYWHERE)


def dyadic(n: int, *, noise: Any = 0.0, prior: Any = None) -> Problem:
    """``n`` hypotheses, a power of two, and queries that ask whether the truth is in a dyadic block.

    A query's point is its block, (start, stop). The block of all hypotheses is left out.
    """
    n = whole("n", n, least=2)
    if n & (n - 1):
        raise ValueError(f"n must be a power of two, not {n}")
    check_size(n, 2 * n - 2)
    sizes = 2 ** np.arange(n.bit_length() - 1)
    blocks = np.array([(start, start + size) for size in sizes for start in range(0, n, size)])
    index = np.arange(n)[:, None]
    return _by_cell(blocks, (blocks[:, 0] <= index) & (index < blocks[:, 1]), noise, prior)


def pool(points: Any, classifiers: Sequence[Any], *, noise: Any = 0.0, prior: Any = None) -> Problem:
    """Any classifiers, on a finite pool of points. Query i asks for the label of ``points[i]``.

    A classifier is a fitted estimator or a function of all the points at once, and gives ±1, 0/1 or truth
    values. Every point stays a query; classifiers that agree on the whole pool are named together.
    """
    if not len(points) or not len(classifiers):
        raise ValueError("pool needs at least one point and one classifier")
    check_size(len(classifiers), len(points))
    plus = np.array([_labels(number, classifier, points) for number, classifier in enumerate(classifiers)])
    return Problem(plus, noise=noise, prior=prior).changed(points=np.asarray(points))


def _in_halfspaces(a: np.ndarray, b: np.ndarray, points: np.ndarray) -> np.ndarray:
    return a @ points.T + b[:, None] >= 0


def _in_boxes(limits: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.all((limits[:, None, :, 0] <= points) & (points < limits[:, None, :, 1]), axis=2)


def _labels(number: int, classifier: Callable[[Any], Any], points: Any) -> np.ndarray:
    labels = np.asarray(getattr(classifier, "predict", classifier)(points))
    if (
        labels.shape != (len(points),)
        or labels.dtype.kind not in "biuf"
        or not np.isin(labels, (-1, 0, 1)).all()
    ):
        raise ValueError(
            f"classifier {number} must give ±1, 0/1 or a truth value for each of the {len(points):,} points, "
            f"not {quoted(labels)}"
        )
    return labels == 1


def _numbers(name: str, values: Any, ndim: int, form: str) -> np.ndarray:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.ndim != ndim or not array.size or not np.isfinite(array).all():
        raise ValueError(f"{name} must be {form}, with finite numbers, not {quoted(values)}")
    return array


def _box_cells(name: str, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut one axis at a time at every endpoint, keeping one point for each pattern of signs so far."""
    valid = limits.shape[2] == 2 and (limits[..., 0] >= 0) & (limits[..., 0] < limits[..., 1]) & (
        limits[..., 1] <= 1
    )
    if not np.all(valid):
        wrong = int(np.argmin(np.all(np.atleast_2d(valid), axis=1)))
        raise ValueError(
            f"{name}[{wrong}] is {quoted(limits[wrong].tolist())}; each side needs 0 <= low < high <= 1"
        )
    points, plus = np.empty((1, 0)), np.ones((1, len(limits)), bool)
    for low, high in limits.transpose(1, 2, 0):
        ends = np.unique([0, 1, *low, *high])
        middles = ((ends[1:] + ends[:-1]) / 2)[np.diff(ends) > 1e-12]
        if math.prod((len(points), len(middles), len(limits))) > MAX_SIGNS:
            raise ValueError(
                f"these {name} need over {MAX_SIGNS:,} signs; sample points and use families.pool instead"
            )
        inside = _in_boxes(np.stack([low, high], axis=1)[:, None], middles[:, None]).T
        plus = (plus[:, None] & inside).reshape(-1, len(limits))
        kept = distinct(plus)[0]
        points, plus = (
            np.column_stack([points[kept // len(middles)], middles[kept % len(middles)]]),
            plus[kept],
        )
    return points, plus.T


def _by_cell(
    points: np.ndarray,
    plus: np.ndarray,
    noise: Any,
    prior: Any,
    classify: Callable[[np.ndarray], np.ndarray] | None = None,
    domain: tuple[float, float] = _ANYWHERE,
) -> Problem:
    first = distinct(plus.T)[0]
    problem = Problem(plus[:, first], noise=noise, prior=prior)
    return problem.changed(classify=classify, domain=domain, points=points[first])
