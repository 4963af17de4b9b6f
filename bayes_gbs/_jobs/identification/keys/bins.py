"""A column of measurements as arrays: each entry is a mixture of a few curves, and each curve lies on bins.

One grid for a whole column would hold entries × bins numbers, and be too coarse for its narrowest range. So each curve
has bins of its own, within which its log density is a line. The curves are, in order: a right answer for each span, a
near miss for each span, an answer from anywhere, and "n/a", which has no bins.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.identification.keys.columns import Chances
from bayes_gbs._jobs.identification.keys.measurements import REMOTE, NumericColumn

#: The edges of a heavy tail's bins, in units of its scale. They are fine as far out as anything else has mass.
_FAN = np.sinh(np.append(np.arange(0, 5, 0.1), np.arange(5, np.arcsinh(8 * REMOTE) + 1)))
#: A near miss is followed this many times its mean distance.
_REACHES = 50
#: The most entries × curves in one `Chances`.
_AT_ONCE = 10**6


class Bins(NamedTuple):
    """From ``low`` to ``high`` steps a ``curve`` has this ``mass``, and its log density rises by ``tilt``."""

    curve: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mass: np.ndarray
    tilt: np.ndarray


def n_curves(column: NumericColumn) -> int:
    return 2 * len(column._edges) + 2


def bins_of(column: NumericColumn) -> Bins:
    low, high, down, up = (array[:, None] for array in (*column._edges.T, *column._open.T))
    fan, reach = column._radius * _FAN, np.ceil(_REACHES * column._reach)
    right = np.where(up, low + fan, np.where(down, high - fan[::-1], np.where(fan > 0, high, low)))
    curves = [
        (right, lambda *ends: column._around(*ends)[0]),
        (np.hstack([low - reach, low, high, high + reach]), lambda *ends: column._around(*ends)[1]),
        (column._middle + np.append(-fan[:0:-1], fan)[None], column._anywhere),
    ]
    found, first = [], 0
    for edges, mass in curves:
        start, end = edges[:, :-1], edges[:, 1:]
        middle = (start + end) / 2
        left, rest = mass(start, middle), mass(middle, end)
        kept = (left > 0) & (rest > 0)
        left, rest = left[kept], rest[kept]
        found.append(
            (first + np.nonzero(kept)[0], start[kept], end[kept], left + rest, 2 * np.log(rest / left))
        )
        first += len(edges)
    return Bins(*map(np.concatenate, zip(*found, strict=True)))


def shares_of(column: NumericColumn) -> Iterator[Chances]:
    """The column's response with each curve in the place of an answer, some at a time: its share of each entry."""
    n, spans = n_curves(column), np.arange(len(column._edges))[:, None]
    for curves in np.array_split(np.arange(n), 1 + n * len(spans) // _AT_ONCE):
        inside, near, anywhere = (1.0 * (curves == wanted) for wanted in (spans, spans + len(spans), n - 2))
        yield Chances(*column._mixed(inside, near, anywhere, curves == n - 1), anywhere)
