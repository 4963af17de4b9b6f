"""Rates of wrong answers, known or not, as weighted nodes.

The likelihood of n answers is a polynomial of degree n in a rate. So the Gaussian quadrature rule of the
rate's prior, with G nodes, gives the exact posterior for up to 2G - 1 answers, and a close one far beyond.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._math.information import expected_gain, log
from bayes_gbs._math.quadrature import discretise, gauss_rule
from bayes_gbs._support.checks import distribution, within
from bayes_gbs._support.laws import family_of, from_family
from bayes_gbs._support.names import Finder
from bayes_gbs._support.packing import pack, unpack
from bayes_gbs._support.text import listing, quoted

NODES_FOR_ONE_RATE = 128
NODES_FOR_EACH_OF_TWO = 32


@dataclass(frozen=True, eq=False)
class NoiseRate:
    """One rate. ``family`` is the name and parameters of its NumPyro prior, where JSON can hold them."""

    nodes: np.ndarray
    weights: np.ndarray
    family: tuple[str, dict[str, float]] | None = None
    given: Any = None

    @property
    def known(self) -> bool:
        return len(self.nodes) == 1

    @property
    def mean(self) -> float:
        return float(self.nodes @ self.weights)

    def value(self) -> Any:
        """The number or the NumPyro distribution that this stands for."""
        if self.known or self.given is not None:
            return self.mean if self.known else self.given
        if self.family is None:
            raise ValueError("a saved file cannot hold this prior on the noise; load it with problem=")
        return from_family(*self.family)

    def __str__(self) -> str:
        return f"{self.mean:g}" if self.known else f"unknown (prior mean {self.mean:.3g})"


@dataclass(frozen=True, eq=False)
class Noise:
    """One rate for every wrong answer, or a pair: false positives, then false negatives.

    With ``per_query``, each of ``queries`` has its own known rate, the paper's α_x, and the shared rate is 0.
    """

    rates: tuple[NoiseRate, ...]
    per_query: np.ndarray | None = None
    queries: Sequence[Any] = ()

    @classmethod
    def of(cls, noise: Any, queries: Sequence[Any], name: str = "noise") -> Noise:
        """From a number in [0, 0.5), a NumPyro distribution, a pair of either, or a mapping from query to number."""
        if isinstance(noise, Noise):
            if noise.per_query is not None and noise.per_query.shape != (len(queries),):
                raise ValueError(
                    f"{name} has rates for {len(noise.per_query):,} queries, not {len(queries):,}"
                )
            return noise if noise.per_query is None else cls(noise.rates, noise.per_query, queries)
        if isinstance(noise, Mapping) or (hasattr(noise, "items") and list(noise.keys()) != [0, 1]):
            rates = _by_query(name, noise, queries)
            same = rates.min() == rates.max()
            return cls.of(rates[0], queries) if same else cls((_rate(name, 0.0, 1),), rates, queries)
        is_sequence = isinstance(noise, tuple | list) or getattr(noise, "ndim", 0) == 1
        if is_sequence and len(noise) != 2:
            raise ValueError(
                f"{name} must be one rate, a (false positive, false negative) pair or a mapping from query to "
                f"rate, not {quoted(noise)}"
            )
        parts = list(noise) if is_sequence else [noise]
        unknown = sum(hasattr(part, "log_prob") for part in parts)
        count = NODES_FOR_EACH_OF_TWO if unknown == 2 else NODES_FOR_ONE_RATE
        return cls(tuple(_rate(name, part, count) for part in parts))

    @property
    def known(self) -> bool:
        return all(rate.known for rate in self.rates)

    @property
    def symmetric(self) -> bool:
        """Whether every answer is wrong at the same rate."""
        return (len(self.rates) == 1 and self.per_query is None) or self.flip is not None

    @property
    def flip(self) -> float | None:
        """The paper's flip probability, if the noise is one known number."""
        first, last = self.rates[0], self.rates[-1]
        return first.mean if self.known and first.mean == last.mean and self.per_query is None else None

    @cached_property
    def basis(self) -> np.ndarray:
        """(1, false-positive rate, false-negative rate) at each node. Likelihoods are linear in these."""
        grids = [grid.ravel() for grid in np.meshgrid(*(rate.nodes for rate in self.rates), indexing="ij")]
        return np.stack([np.ones_like(grids[0]), grids[0], grids[-1]], axis=1)

    def at(self, query: int) -> np.ndarray:
        """`basis` for the answers to one query."""
        return (
            self.basis if self.per_query is None else self.basis + self.per_query[query] * np.array([0, 1, 1])
        )

    @property
    def flips(self) -> np.ndarray | None:
        """The known flip probability of each query, or one for all; None if there is no such thing."""
        return self.per_query if self.flip is None else np.array([self.flip])

    @cached_property
    def log_weight(self) -> np.ndarray:
        """The log prior mass of each node."""
        return log(
            np.prod(np.meshgrid(*(rate.weights for rate in self.rates), indexing="ij"), axis=0).ravel()
        )

    def value(self) -> Any:
        """The noise as a user writes it."""
        if self.per_query is not None:
            return dict(zip(self.queries, self.per_query.tolist(), strict=True))
        values = tuple(rate.value() for rate in self.rates)
        return values[0] if len(values) == 1 else values

    def to_json(self) -> Any:
        if self.per_query is not None:
            return {"per_query": pack(self.per_query)}
        return [
            {"nodes": rate.nodes.tolist(), "weights": rate.weights.tolist(), "family": rate.family}
            for rate in self.rates
        ]

    @classmethod
    def from_json(cls, saved: Any) -> Noise:
        if isinstance(saved, dict):
            per_query = unpack(saved["per_query"]).astype(float)
            if not ((per_query >= 0) & (per_query < 0.5)).all():
                raise ValueError("its noise is damaged")
            return cls((_rate("noise", 0.0, 1),), per_query)
        rates = []
        for rate in saved:
            nodes = np.array([within("noise", node, 0, 0.5, "[)") for node in rate["nodes"]])
            weights = distribution("the noise's prior", rate["weights"], range(len(nodes)))
            if np.allclose(
                weights, rate["weights"], rtol=1e-9, atol=0
            ):  # Normalising again moves the last digit.
                weights = np.array(rate["weights"], float)
            rates.append(NoiseRate(nodes, weights, rate["family"] and (rate["family"][0], rate["family"][1])))
        if len(rates) not in (1, 2) or max(len(rate.nodes) for rate in rates) > NODES_FOR_ONE_RATE:
            raise ValueError("its noise is damaged")
        return cls(tuple(rates))

    def __str__(self) -> str:
        if self.per_query is not None:
            return f"{self.per_query.min():g} to {self.per_query.max():g} by query"
        if len(self.rates) == 1:
            return str(self.rates[0])
        return f"false positives {self.rates[0]}, false negatives {self.rates[1]}"


def hardest(true: Noise, assumed: Noise) -> tuple[float | None, float | None]:
    """α and β at the query where an answer gains least, so that a bound for that pair holds for all.

    Either is None where it is not known flip rates.
    """
    alphas, betas = true.flips, assumed.flips
    if alphas is None or betas is None:
        return None if alphas is None else float(alphas.max()), None if betas is None else float(betas.max())
    alphas, betas = np.broadcast_arrays(alphas, betas)
    worst = np.where(betas > alphas, expected_gain(alphas, betas), betas - alphas).argmin()
    return float(alphas[worst]), float(betas[worst])


def _by_query(name: str, given: Any, queries: Sequence[Any]) -> np.ndarray:
    finder, rates = Finder(queries), np.full(len(queries), np.nan)
    # A defaultdict gives its default to the queries that it leaves out.
    default = getattr(given, "default_factory", None)
    for query, rate in given.items():
        try:
            rates[finder.find("query", query)] = within(f"the rate of {quoted(query)}", rate, 0, 0.5, "[)")
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    if default is not None:
        rates[np.isnan(rates)] = within(f"the default of {name}", default(), 0, 0.5, "[)")
    if missing := [queries[query] for query in np.flatnonzero(np.isnan(rates)).tolist()]:
        raise ValueError(
            f"{name} gives no rate for {listing(missing)}; give each query one, or use a defaultdict"
        )
    return rates


def _rate(name: str, given: Any, count: int) -> NoiseRate:
    if not hasattr(given, "log_prob"):
        return NoiseRate(np.array([within(name, given, 0, 0.5, "[)")]), np.ones(1))
    label = type(given).__name__
    if given.shape() != () or given.support.is_discrete:
        raise ValueError(f"{name} must be a continuous distribution of one number, which this {label} is not")
    nodes, mass = discretise(given)
    if not mass.sum() > 1e-3:
        raise ValueError(f"{name} is a {label} with next to no mass in [0, 0.5), where a rate must lie")
    return NoiseRate(*gauss_rule(nodes, mass / mass.sum(), count), family_of(given), given)
