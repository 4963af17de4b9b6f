"""Signs that a grid, fixed draws or particles no longer stand for the posterior."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bayes_gbs._core.sample import Sample, effective_size
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.sources import Sources
from bayes_gbs._inference.particles import Particles
from bayes_gbs._math.information import normalised
from bayes_gbs._support.densities import spacing
from bayes_gbs._support.text import quoted

#: With fewer effective draws, the end of a 90% interval rests on under five of them.
FEWEST_DRAWS = 100
#: A grid may leave out this much of a site's prior without remark.
_CUT_OFF = 0.1
UNCOMPILED = (
    "The model needs its design as a Python value, so it cannot be compiled, and a step may take seconds; "
    "index jnp arrays rather than NumPy's, and branch with jnp.where."
)


def stretches(
    program: Program, sources: Sources, names: dict[str, np.ndarray]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The ends of the stretch that each row stands for, by site: halfway to the next point, or the grid's end."""
    found = {}
    for name, grid in _lines(program, sources):
        if name not in program.discrete:
            ends = np.r_[grid[0], (grid[1:] + grid[:-1]) / 2, grid[-1]]
            place = np.searchsorted(grid, names[name])
            found[name] = ends[place], ends[place + 1]
    return found


def of_grid(program: Program, sources: Sources, prior: np.ndarray | None, sample: Sample) -> Iterator[str]:
    """Notes on grids that are too narrow or coarse. ``prior`` is each row's first weight; None for particles."""
    yield from of_problem(program, sources)
    for name, grid in _lines(program, sources) if sample.weights.any() else ():
        place = np.searchsorted((grid[1:] + grid[:-1]) / 2, sample.values[name])
        low, high = _reach(grid)
        mass = np.bincount(place, sample.weights, len(grid))
        before = (
            _prior_on(grid, program.survey[name]) if prior is None else np.bincount(place, prior, len(grid))
        )
        density = mass / spacing(grid)
        # A grid that goes round a whole circle has no edge.
        is_ring = name in program.circles and high - low > 0.999 * program.circles[name].period
        ends = (low, high) if is_ring else program.ends[name]
        for side, end, is_open in (("lower", 0, ends[0] < low), ("upper", -1, ends[1] > high)):
            piled = (
                mass[end] > 1.5 * before[end]
                or bool(program.outline.evidence)
                or name in program.outline.flat
            )
            if is_open and piled and density[end] > density.max() / 2:
                yield (
                    f"The posterior of {quoted(name)} piles up on the {side} edge of its grid, {grid[end]:g}; "
                    "the truth may lie beyond it, so widen the grid."
                )
        if name in sample.coarse:
            yield f"The grid of {quoted(name)} is coarser than its posterior; refine it, or use particles."


def of_draws(weights: np.ndarray) -> str | None:
    """A note if the fixed draws with these ``weights`` have collapsed, or else None."""
    n_draws = len(weights)
    size = effective_size(weights)
    # A handful of draws is a list of candidates, and settling on one is no collapse.
    if 0 < size < min(FEWEST_DRAWS, n_draws / 4):
        return (
            f"The {n_draws:,} fixed draws have collapsed to an effective {size:.0f}, so the estimates are too sure; "
            "use particles, which move."
        )
    return None


def of_particles(particles: Particles) -> str | None:
    """A note if particles have died out or collapsed, or else None."""
    real, weights = particles.position.real, np.exp(normalised(particles.log_weights))
    count = len(weights)
    if not weights.any():
        return f"None of the {count:,} particles fits the answers: the model rules them out, or needs more."
    # Copies of one particle count once.
    copies = np.unique(real.sum(axis=1), return_inverse=True)[1] if real.shape[1] else np.arange(count)
    if (size := effective_size(np.bincount(copies, weights))) < FEWEST_DRAWS:
        return (
            f"The {count:,} particles have collapsed to an effective {size:.0f}, "
            "so the estimates are too sure; use more."
        )
    if count / particles.crowding < FEWEST_DRAWS / 4:
        return (
            "The particles have collapsed: they could not follow the posterior, so the estimates may be too sure. "
            "Check the answers and the prior, and try more particles, or NUTS."
        )
    return None


def of_problem(program: Program, sources: Sources) -> Iterator[str]:
    """Notes on grids that cut off much of their prior, which can be given before any answer."""
    # Evidence may have moved the prior to where the grid is. If it has not, the mass piles on an edge.
    for name, grid in () if program.outline.evidence else _lines(program, sources):
        (low, high), prior = _reach(grid), program.survey[name]
        outside = np.mean((prior < low) | (prior > high))
        if outside > _CUT_OFF and name not in program.outline.flat:
            yield f"The grid of {quoted(name)} cuts off {outside:.0%} of its prior; widen it, or use particles."


def _prior_on(grid: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The share of some draws of the prior that falls on each point of a grid."""
    low, high = _reach(grid)
    counts = np.histogram(drawn, np.r_[low, (grid[1:] + grid[:-1]) / 2, high])[0]
    return counts / max(counts.sum(), 1)


def _lines(program: Program, sources: Sources) -> Iterator[tuple[str, np.ndarray]]:
    """The grids, sorted, that span part of a line."""
    for name, grid in sources.grid.items():
        if grid.ndim == 1 and len(grid) > 1 and name not in program.outline.options:
            yield name, np.sort(grid)


def _reach(grid: np.ndarray) -> tuple[float, float]:
    """The ends of a sorted grid, each extended by half a step."""
    return grid[0] - (grid[1] - grid[0]) / 2, grid[-1] + (grid[-1] - grid[-2]) / 2
