"""Dividing a grid's points where a discrete target changes, such as ``ability > mark``.

A point stands for a stretch. If all its mass went to the side of the cut on which the point lies, a search would
become sure of that side wherever in the stretch the truth is. So the stretches near a cut are halved again and again.
The model is run at the middle of each part, which is still reported as the point that it came from.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.rows import Rows
from bayes_gbs._experiments.runs import Values, rows_of

#: A stretch is halved this many times at most, and only while the rows have grown by less than so much.
_HALVINGS, _GROWTH, _SPARE_ROWS = 6, 4, 2000


def divided_at_cuts(
    rows: Rows,
    program: Program,
    targets: Sequence[str],
    stretches: dict[str, tuple[np.ndarray, np.ndarray]],
    most: int,
) -> Rows:
    """At most ``most`` rows, finer wherever a discrete target that is derived from the grid changes."""
    flags = [name for name in targets if name in program.derived and name in program.discrete]
    if not (flags and stretches):
        return rows
    most = min(most, _GROWTH * len(rows) + _SPARE_ROWS)
    lower = {}
    upper = {}
    for name, ends in stretches.items():  # A point mass has no width.
        on_spike = ~np.isnan(program.inspect(rows.values).spikes[name])
        lower[name], upper[name] = (np.where(on_spike, rows.values[name], end) for end in ends)
    for name in list(stretches) * _HALVINGS:
        near = _near_a_cut(program, flags, rows.values, name, upper[name] - lower[name])
        if len(rows) + near.sum() > most:
            break
        parents = np.repeat(np.arange(len(rows)), 1 + near)
        halved, second = near[parents], np.diff(parents, prepend=-1) == 0
        rows, lower, upper = rows.at(parents), rows_of(lower, parents), rows_of(upper, parents)
        middle = (lower[name] + upper[name]) / 2
        lower[name] = np.where(second, middle, lower[name])
        upper[name] = np.where(halved & ~second, middle, upper[name])
        values = rows.values | {name: np.where(halved, (lower[name] + upper[name]) / 2, rows.values[name])}
        rows = replace(rows, values=values, log_measure=rows.log_measure - halved * np.log(2))
    return rows


def _near_a_cut(
    program: Program, flags: list[str], values: Values, name: str, width: np.ndarray
) -> np.ndarray:
    """Which rows have another target within their own width, along one site.

    That reaches into the next stretch, since a cut between two stretches is as badly resolved as one inside either.
    """
    # Padded to a power of two, so that few sizes are compiled.
    padded = np.arange(1 << (len(width) - 1).bit_length()) % len(width)

    def targets_at(shift: np.ndarray) -> np.ndarray:
        moved = values | {name: np.clip(values[name] + shift, *program.ends[name])}
        derived = program.with_derived(rows_of(moved, padded))
        return np.hstack([derived[flag].reshape(len(padded), -1) for flag in flags])[: len(width)]

    here = targets_at(0 * width)
    return ((targets_at(-width) != here) | (targets_at(width) != here)).any(axis=1)
