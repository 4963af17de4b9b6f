"""The full-dimensional cells of an arrangement of hyperplanes, each with an interior point.

Every cell has a facet on some hyperplane, and the facets on a hyperplane are the cells of the arrangement
that the others cut in it, one dimension down. So: find a point in each facet by recursion, step off it to
both sides, and keep one point for each pattern of signs.
"""

from __future__ import annotations

import math

import numpy as np

from bayes_gbs._math.cells import distinct

#: Unit normals that differ by less are parallel. Hyperplanes that pass closer than this, times the largest
#: offset, meet.
TOLERANCE = 1e-9
MAX_CELLS = 200_000
MAX_ENTRIES = 10**8
MAX_FLATS = 150_000
MAX_PROGRAMS = 10_000


def interior_points(a: np.ndarray, b: np.ndarray, *, cube: bool = False) -> np.ndarray:
    """One point in each cell of the hyperplanes ⟨a, x⟩ + b = 0, within the open cube (-1, 1)^d if asked."""
    size = np.abs(a).max(axis=1)
    a, b = a / size[:, None], b / size
    if cube:
        cutting = np.abs(b) < np.abs(a).sum(axis=1)
        a, b = a[cutting], b[cutting]
        if not len(a):
            return np.zeros((1, a.shape[1]))
    scale = 1.0 if cube else np.abs(b / np.linalg.norm(a, axis=1)).max() or 1.0
    a, b, span = _hyperplanes(a, b / scale)
    if cube:
        (n, d), most_cells = a.shape, _sizes(len(a), len(span))[1]
        if (
            d > 30 or _sizes(n + 2 * d, d)[0] > 10 * most_cells
        ):  # The cube's own faces would be most of the work.
            return _split_cube(a, b, most_cells)
        a, b, span = _hyperplanes(np.vstack([a, np.eye(d), -np.eye(d)]), np.append(b, np.ones(2 * d)))
    points = _Flats(a @ span.T, b).cells(np.zeros(len(span)), np.eye(len(span)))[0] @ span * scale
    return points[np.abs(points).max(axis=1) < 1] if cube else points


def _sizes(n: int, dimension: int) -> tuple[int, int]:
    """The most intersections, short of points, and the most cells of ``n`` hyperplanes."""
    flats = sum(math.comb(n, j) for j in range(dimension))
    return flats, flats + math.comb(n, dimension)


def _too_large(n: int, cells: int, limit: str) -> ValueError:
    return ValueError(
        f"{n:,} hyperplanes can cut about 10^{math.log10(cells):.1f} cells here, past the limit of {limit}; "
        "sample points and use families.pool instead"
    )


def _check_size(n: int, dimension: int) -> None:
    flats, cells = _sizes(n, min(dimension, n, 64))
    if cells > MAX_CELLS or cells * n > MAX_ENTRIES or flats > MAX_FLATS:
        raise _too_large(
            n, cells, f"{MAX_CELLS:,} cells, {MAX_ENTRIES:.0e} signs and {MAX_FLATS:,} intersections"
        )


def _split_cube(a: np.ndarray, b: np.ndarray, most_cells: int) -> np.ndarray:
    """For a few hyperplanes in many dimensions: add them one by one, with a linear program for each new cell."""
    from scipy.optimize import linprog

    if most_cells > MAX_PROGRAMS:
        raise _too_large(len(a), most_cells, f"{MAX_PROGRAMS:,} cells in a cube of so many dimensions")
    d = a.shape[1]
    patterns: list[tuple[int, ...]] = [()]
    for n in range(1, len(a) + 1):
        deepest = {}
        for signs in (pattern + (sign,) for pattern in patterns for sign in (1, -1)):
            rows = np.column_stack([-np.array(signs)[:, None] * a[:n], np.ones(n)])
            solved = linprog([0] * d + [-1], rows, signs * b[:n], bounds=[(-1, 1)] * d + [(None, 1)])
            if -solved.fun > 100 * TOLERANCE:  # Pull the point off the cube's faces by half its margin.
                deepest[signs] = solved.x[:d] * (1 + solved.fun / (2 * math.sqrt(d)))
        patterns = list(deepest)
    return np.array(list(deepest.values()))


def _hyperplanes(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Unit normals and offsets without repeats or complements, and the directions that change any sign."""
    planes = np.column_stack([a, b]) / np.linalg.norm(a, axis=1)[:, None]
    _, singular, rotation = np.linalg.svd(planes[:, :-1], full_matrices=False)
    span = rotation[singular > TOLERANCE]
    _check_size(len(distinct(np.abs(planes).round(6))[0]), len(span))  # These are distinct for certain.
    kept = []
    while len(planes):
        kept.append(planes[0])
        gap = np.minimum(np.abs(planes - planes[0]).max(axis=1), np.abs(planes + planes[0]).max(axis=1))
        planes = planes[gap > TOLERANCE]
        _check_size(len(kept), len(span))
    return np.array(kept)[:, :-1], np.array(kept)[:, -1], span


class _Flats:
    """Cells within each intersection of hyperplanes, found once however many ways it is reached."""

    def __init__(self, a: np.ndarray, b: np.ndarray) -> None:
        self.a, self.b = a, b
        self.seen: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def cells(self, origin: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the flat ``origin + t @ axes``: a point in each cell, and which hyperplanes cut the flat."""
        normals, offsets = self.a @ axes.T, self.a @ origin + self.b
        length = np.linalg.norm(normals, axis=1)
        cuts = length > TOLERANCE
        key = (~cuts & (np.abs(offsets) <= TOLERANCE * max(1, np.abs(origin).max()))).tobytes()
        if key not in self.seen:
            if not cuts.any():
                points = origin[None]
            elif len(axes) == 1:
                points = origin + _between(-offsets[cuts] / normals[cuts, 0])[:, None] * axes
            else:
                points = self._beside_facets(origin, axes, cuts, normals / np.where(cuts, length, 1)[:, None])
            self.seen[key] = points, cuts
        return self.seen[key]

    def _beside_facets(
        self, origin: np.ndarray, axes: np.ndarray, cuts: np.ndarray, units: np.ndarray
    ) -> np.ndarray:
        points, signs, margins = [], [], []
        for plane in np.flatnonzero(cuts):
            normal = units[plane] @ axes
            foot = origin - normal * (self.a[plane] @ origin + self.b[plane]) / (self.a[plane] @ normal)
            facets, crossing = self.cells(foot, _across(units[plane]) @ axes)
            values, slopes = facets @ self.a.T + self.b, self.a @ normal
            here = ~crossing & (np.abs(values[0]) <= TOLERANCE * max(1, np.abs(facets[0]).max()))
            here[plane] = True
            others = cuts & ~here
            # Half the way to the nearest other plane stays inside the cell on either side.
            clearance = np.abs(values[:, others]) / np.maximum(np.abs(slopes[others]), TOLERANCE)
            step = np.minimum(clearance.min(axis=1, initial=np.inf) / 2, 1 + np.abs(facets).max(axis=1))[
                :, None
            ]
            for side in (step, -step):
                moved = (values + side * slopes)[:, cuts]
                points.append(facets + side * normal)
                signs.append(np.packbits(moved > 0, axis=1))
                margins.append(np.abs(moved).min(axis=1))
        deepest_first = np.argsort(-np.concatenate(margins), kind="stable")
        return np.concatenate(points)[deepest_first[distinct(np.concatenate(signs)[deepest_first])[0]]]


def _across(unit: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the directions at right angles to ``unit``, by a Householder reflection."""
    mirror = unit.copy()
    mirror[0] += math.copysign(1, unit[0])
    return (np.eye(len(unit)) - np.outer(mirror, mirror) / abs(mirror[0]))[1:]


def _between(cuts: np.ndarray) -> np.ndarray:
    """A point in each piece of a line that is cut at ``cuts``."""
    cuts = np.sort(cuts)
    apart = np.diff(cuts) > TOLERANCE * np.maximum(1, np.abs(cuts[1:]))
    middles = (cuts[1:] + cuts[:-1])[apart] / 2
    return np.concatenate([[cuts[0] - 1 - abs(cuts[0])], middles, [cuts[-1] + 1 + abs(cuts[-1])]])
