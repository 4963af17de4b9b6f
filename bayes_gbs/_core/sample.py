"""A posterior of named sites as weighted draws, and the estimates that follow from it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_gbs._support.text import listing, printable, quoted

if TYPE_CHECKING:
    import pandas as pd

#: The mass of an interval, unless another is asked for.
USUAL_PROB = 0.9


class Estimate(NamedTuple):
    """The posterior mean and SD of one number, and its equal-tailed interval."""

    name: Any
    mean: float
    sd: float
    low: float
    high: float

    def __str__(self) -> str:
        """To the second digit of the interval's width."""
        widths = self.high - self.low, self.sd, abs(self.mean) / 100
        width = next(
            (width for width in widths if width > 1e-12 * abs(self.mean)), 1
        )  # Less is rounding error.
        places = 1 - math.floor(math.log10(width)) if math.isfinite(width) else 0
        mean, low, high = (
            f"{round(number, places) + 0.0:.{max(places, 0)}f}" for number in (self.mean, self.low, self.high)
        )
        return f"{printable(self.name)} = {mean} [{low}, {high}]"


class Circle(NamedTuple):
    """The values of an angle, which lie from ``low`` up to a ``period`` beyond it."""

    low: float
    period: float

    def mean(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The circular mean, for each row of ``weights``."""
        to_radians = 2 * math.pi / self.period
        direction = np.angle(weights @ np.exp(1j * to_radians * values)) / to_radians
        return self.low + (direction - self.low) % self.period

    def shift(self, values: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """The whole turns that bring each value within half a turn of ``centre``."""
        return self.period * np.round((centre - values) / self.period)


class Element(NamedTuple):
    """One element of a site. On a grid, a value stands for the stretch from ``lower`` to ``upper``."""

    name: str
    site: str
    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    circle: Circle | None = None

    def unwrapped(self, weights: np.ndarray) -> Element:
        """An angle cut open opposite its circular mean, so that it can be treated as a number on a line."""
        if self.circle is None:
            return self
        shift = self.circle.shift(self.values, self.circle.mean(self.values, weights)[..., None])
        return self._replace(values=self.values + shift, lower=self.lower + shift, upper=self.upper + shift)

    def nearest(self, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A truth as it lies among the `unwrapped` values."""
        if self.circle is None:
            return truth
        return truth + self.circle.shift(truth, self.circle.mean(self.values, weights))

    def standing(self, weights: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """The truth, the mean, the SD, and the mass below the truth and up to it, along a new last axis."""
        line, near = self.unwrapped(weights), self.nearest(truth, weights)
        point, width = near[..., None], line.upper - line.lower
        within = np.clip((point - line.lower) / np.where(width > 0, width, np.inf), 0, 1)
        below, up_to = (
            np.vecdot(weights, np.where(width > 0, within, passed))
            for passed in (line.values < point, line.values <= point)
        )
        mean, sd = moments(line.values, weights)
        return np.stack([truth, mean + (truth - near), sd, below, up_to], axis=-1)


@dataclass(frozen=True, eq=False)
class Sample:
    """Weighted values of every site.

    Attributes
    ----------
    values
        By site, with a row for each draw.
    weights
        They sum to 1, or are all 0 if nothing fits the answers.
    discrete
        The sites that take separate values.
    stretches
        For a continuous site on a grid: the ends of the stretch that each row's value stands for.
    circles
        That of each site which is an angle.
    fixed
        Whether the values are a grid or draws that stay as they are, and so can be listed.
    """

    values: Mapping[str, np.ndarray]
    weights: np.ndarray
    discrete: frozenset[str]
    stretches: Mapping[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    circles: Mapping[str, Circle] = field(default_factory=dict)
    fixed: bool = False

    @cached_property
    def columns(self) -> dict[str, Element]:
        """Every element of every site, named as ArviZ names them. Angles are unwrapped."""
        return {name: column.unwrapped(self.weights) for name, column in self._as_listed.items()}

    @cached_property
    def _as_listed(self) -> dict[str, Element]:
        columns = {}
        for site, values in self.values.items():
            for place in np.ndindex(values.shape[1:]):
                name, numbers = site + (str(list(place)) if place else ""), values[:, *place]
                ends = self.stretches.get(site) or (numbers.astype(float),) * 2
                columns[name] = Element(name, site, numbers, *ends, self.circles.get(site))
        return columns

    def select(self, names: Sequence[Any] | None = None) -> list[Element]:
        """The columns of some sites or elements; by default of all."""
        found = [] if names is not None else list(self.columns.values())
        for name in names or ():
            matches = [
                column
                for column in self.columns.values()
                if name == column.site or str(name).replace(" ", "") == column.name.replace(" ", "")
            ]
            if not matches:
                raise ValueError(
                    f"{quoted(name)} is no site of the model, which has {listing([*self.values])}"
                )
            found += matches
        return found

    def estimates(self, prob: float = USUAL_PROB, names: Sequence[str] | None = None) -> list[Estimate]:
        """One for each of the selected columns; NaN if nothing fits."""
        return [self._estimate(column, prob) for column in self.select(names)]

    def mean(self, site: str) -> np.ndarray:
        """The posterior mean of a site, in its own shape."""
        means = [self.weights @ column.values for column in self.select([site])]
        return np.reshape(means, self.values[site].shape[1:])

    def spread(self, column: Element) -> float:
        """The SD, but no less than a grid can resolve: that of a point anywhere within its stretch."""
        if column.site not in self.stretches and column.site not in self.discrete and self.coarse:
            return math.inf  # It may follow from a site whose grid has run out.
        resolution = self.weights @ (column.upper - column.lower) ** 2 / 12
        return max(float(moments(column.values, self.weights)[1]), math.sqrt(resolution))

    @cached_property
    def coarse(self) -> list[str]:
        """The sites whose posterior is narrower than their grid can show."""
        columns = self.select(list(self.stretches))
        return [
            column.site for column in columns if self.spread(column) > moments(column.values, self.weights)[1]
        ]

    def marginal(self, names: Sequence[str], bins: int) -> pd.Series:
        """The joint probabilities of some sites or elements."""
        import pandas as pd

        keys = []
        for name in names:
            columns = self.select([name])
            if len(columns) > 1 and not (self.fixed or name in self.discrete):
                raise ValueError(
                    f"the site {quoted(name)} has {len(columns):,} continuous elements; "
                    f"name some of them, such as {quoted(columns[0].name)}"
                )
            labels = [self._labels(column, bins) for column in columns]
            is_vector = name in self.values and self.values[name].ndim > 1
            tuples = list(zip(*(part.tolist() for part in labels), strict=True)) if is_vector else labels[0]
            keys.append(pd.Series(tuples, name=name))
        return pd.Series(self.weights, name="probability").groupby(keys if len(keys) > 1 else keys[0]).sum()

    def _labels(self, column: Element, bins: int) -> np.ndarray:
        """Values as they are, or else the mean of each one's bin, so that the marginal has the exact mean."""
        if self.fixed or column.site in self.discrete or not self.weights.any():
            return self._as_listed[column.name].values
        ends = self._estimate(column, 0.998)
        place = np.searchsorted(np.linspace(ends.low, ends.high, bins + 1)[1:-1], column.values)
        weights = np.maximum(self.weights, 1e-100)
        mass, total = (np.bincount(place, part) for part in (weights, weights * column.values))
        return total[place] / mass[place]

    def _estimate(self, column: Element, prob: float) -> Estimate:
        if not self.weights.any():
            return Estimate(column.name, *[math.nan] * 4)
        _, first, level = np.unique(column.values, return_index=True, return_inverse=True)
        mass, tails = np.bincount(level, self.weights), np.array([1 - prob, 1 + prob]) / 2
        ends = np.cumsum(mass)
        at = np.searchsorted(ends, tails * ends[-1])
        lower, upper = column.lower[first[at]], column.upper[first[at]]
        low, high = upper - (upper - lower) * (ends[at] - tails) / mass[at]
        return Estimate(column.name, *map(float, (*moments(column.values, self.weights), low, high)))


def estimate_from(name: Any, values: np.ndarray, weights: np.ndarray, prob: float) -> Estimate:
    """That of one number, from its weighted values."""
    return Sample({"": values}, weights, frozenset()).estimates(prob)[0]._replace(name=name)


def indicator_estimates(names: Sequence[Any], probabilities: np.ndarray, prob: float) -> list[Estimate]:
    """Those of numbers that are 1 with some probabilities, and else 0. Each interval also holds its mean."""
    tail, p = (1 - prob) / 2, probabilities.clip(0, 1)
    columns = p, np.sqrt(p * (1 - p)), np.where(1 - p < tail, p, 0), np.where(p < tail, p, 1)
    return list(map(Estimate, names, *(column.tolist() for column in columns)))


def as_array(names: Sequence[Any]) -> np.ndarray:
    """An array with one element for each name, which is numeric if they all are."""
    if isinstance(names, range) or all(isinstance(name, int | float | np.number) for name in names):
        return np.asarray(names)
    return np.fromiter(names, object, len(names))


def for_each_draw(what: str, function: Callable[..., Any], sites: Mapping[str, np.ndarray]) -> np.ndarray:
    """The number that a user's ``function(sites)`` gives each draw. ``what`` names it in an error."""
    # Read-only, since a function that changed them would change the posterior.
    frozen = {name: np.broadcast_to(values, values.shape) for name, values in sites.items()}
    try:
        return np.broadcast_to(np.asarray(function(frozen), float), (len(next(iter(sites.values()))),))
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(
            f"{what} failed ({quoted(error, 200)}); it gets an array of draws for each of {', '.join(sites)}, "
            "and must return a number for each draw, as np.where does"
        ) from error


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the SD, for each row of ``weights``."""
    mean = np.vecdot(weights, values)
    return mean, np.sqrt(np.vecdot(weights, (values - mean[..., None]) ** 2))


def holds(below: Any, up_to: Any, prob: float) -> Any:
    """Whether the equal-tailed interval holds a truth, from the mass below that and up to it."""
    return (up_to >= (1 - prob) / 2) & (below < (1 + prob) / 2)


def effective_size(weights: np.ndarray) -> float:
    """Kish's effective sample size of weights that sum to 1."""
    return float(1 / (weights @ weights)) if weights.any() else 0.0


def resampled(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows in proportion to their weights, by systematic sampling, in random order."""
    ends = np.cumsum(weights)
    return rng.permutation(
        np.searchsorted(ends, (np.arange(count) + rng.random()) / count * ends[-1], "right")
    )
