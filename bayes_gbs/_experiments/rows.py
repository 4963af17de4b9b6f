"""Every combination of a model's grids, draws and enumerated sites, with its prior."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_gbs._experiments.program import Program, widened
from bayes_gbs._experiments.runs import Values, rows_of
from bayes_gbs._experiments.sources import Sources
from bayes_gbs._experiments.spelling import spelled
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import Array, log_sum

MAX_ROWS = 3 * 10**7
#: A value this close to the end of its support, relatively, lies on it: float32 rounds no further.
_ROUNDING = 3e-7


class TooManyRows(ValueError):
    """The combinations cannot be listed."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Every attribute but ``sources`` has an entry for each row.

    Attributes
    ----------
    names
        The values as they were given.
    values
        Those at which the model is run. They differ where rounding has put one just outside its support, and where
        `cuts` has divided a grid's point.
    draw
        The place among the given draws.
    log_measure
        What the prior of a row is, besides the densities of the sites that were not drawn and of the evidence.
    log_drawn
        The density of the drawn sites under the model that they came with.
    """

    sources: Sources
    names: Values
    values: Values
    draw: np.ndarray
    log_measure: np.ndarray
    log_drawn: np.ndarray

    @classmethod
    def of(cls, program: Program, sources: Sources) -> Rows:
        axes = {name: sources.grid.get(name) for name in program.latents if name not in sources.drawn}
        options = {name: program.outline.options[name] for name in sources.left(program)}
        while True:  # A support may follow an earlier site further than one run showed.
            axes |= {name: _enumerated(program, name, listed) for name, listed in options.items()}
            names, places = _combinations(program, sources, axes)
            supports, known = program.inspect(names).supports, options
            options = {
                name: widened(listed, np.nanmin(supports[name][:, 0]), np.nanmax(supports[name][:, 1]))
                for name, listed in known.items()
            }
            if all(len(options[name]) == len(listed) for name, listed in known.items()):
                break
        values = {name: inside(given, supports[name]) for name, given in names.items()}
        found = program.inspect(values)
        zeros = np.zeros(len(next(iter(names.values()))))
        densities = found.log_densities
        log_measure = sum(
            (sources.log_spacing(program, name, places[name], found.spikes[name]) for name in sources.grid),
            zeros,
        )
        if sources.conditioned and program.outline.evidence:
            # Each draw keeps its weight. The evidence only shares that among the values of the other sites.
            log_mass = (log_measure + _log_density_undrawn(program, sources, densities)).reshape(
                -1, sources.n_draws
            )
            log_measure = log_measure - np.tile(
                np.nan_to_num(log_sum(log_mass, axis=0), neginf=0), len(log_mass)
            )
        log_drawn = sum((densities[name] for name in sources.drawn), zeros)
        return cls(sources, names, values, np.arange(len(zeros)) % sources.n_draws, log_measure, log_drawn)

    def at(self, places: np.ndarray) -> Rows:
        """The rows at some places, which may repeat."""
        names, values = rows_of(self.names, places), rows_of(self.values, places)
        return Rows(
            self.sources, names, values, self.draw[places], self.log_measure[places], self.log_drawn[places]
        )

    def __len__(self) -> int:
        return len(self.log_measure)

    def log_prior(self, program: Program) -> np.ndarray:
        """Each row's unnormalised log prior under ``program``, which may have other priors than made the rows."""
        densities = program.inspect(self.values).log_densities
        drawn = sum(densities[name] for name in self.sources.drawn)
        with np.errstate(invalid="ignore"):
            ratio = np.where(drawn == self.log_drawn, 0, drawn - self.log_drawn)
            log_prior = self.log_measure + _log_density_undrawn(program, self.sources, densities) + ratio
        # Where one site is impossible, those that follow from it may well be undefined.
        for name in program.latents:
            if name not in self.sources.drawn:
                log_prior[densities[name] == -np.inf] = -np.inf
        if np.isnan(log_prior).any() or np.isposinf(log_prior).any() or not (log_prior > -np.inf).any():
            raise ValueError(
                "the prior density must be finite on the grid and positive somewhere; move the grid inside it"
            )
        return log_prior

    @cached_property
    def are_moved(self) -> bool:
        """Whether the model is run anywhere but at the values that were given."""
        return any((self.names[name] != values).any() for name, values in self.values.items())


def check_count(count: int, most: int) -> None:
    if count > most:
        raise TooManyRows(
            f"{count:,} combinations is past the limit of {most:,}; "
            "use a coarser grid, or leave it out so that particles carry the sites"
        )


def hypotheses_of(aimed: list[np.ndarray]) -> tuple[tuple[Hashable, ...], np.ndarray]:
    """The distinct values of the targets, and each row's place among them."""
    first, owner = distinct(np.hstack([values.reshape(len(values), -1).astype(float) for values in aimed]))
    names = [[spelled(value) for value in values[first].tolist()] for values in aimed]
    return tuple(names[0] if len(names) == 1 else zip(*names, strict=True)), owner


def _log_density_undrawn(program: Program, sources: Sources, densities: Values) -> Array:
    """The summed log density of the evidence and of the latents that have no draws."""
    return sum(
        densities[name] for name in (*program.latents, *program.outline.evidence) if name not in sources.drawn
    )


def _enumerated(program: Program, name: str, options: np.ndarray) -> np.ndarray:
    like = program.latents[name]
    if like.ndim == 0:
        return options
    check_count(len(options) ** like.size, MAX_ROWS)
    return np.array(list(itertools.product(options, repeat=like.size))).reshape(-1, *like.shape)


def _combinations(program: Program, sources: Sources, axes: Values) -> tuple[Values, Values]:
    """The values of each row, in which the draws vary fastest, and its place on each axis."""
    sizes = [*map(len, axes.values()), sources.n_draws]
    check_count(math.prod(sizes), MAX_ROWS)
    *places, draw = np.indices(sizes).reshape(len(sizes), -1)
    rows = rows_of(sources.drawn, draw) | {
        name: axes[name][place] for name, place in zip(axes, places, strict=True)
    }
    return {name: rows[name] for name in program.latents}, dict(zip(axes, places, strict=True))


def inside(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The values, with any that rounding has put just outside a support moved onto its end."""
    if values.dtype.kind != "f":
        return values
    clipped = np.clip(values.astype(float), ends[:, 0], ends[:, 1])
    return np.where(np.abs(clipped - values) <= _ROUNDING * np.abs(values).max(), clipped, values)
