"""Rates of wrong answers, known or not, as weighted nodes.

The likelihood of n answers is a polynomial of degree n in a rate. So the Gaussian quadrature rule of the
rate's prior, with G nodes, gives the exact posterior for up to 2G - 1 answers, and a close one far beyond.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._numerics.checks import distribution, within
from bayes_gbs._numerics.information import log
from bayes_gbs._numerics.text import quoted

NODES_FOR_ONE_RATE = 128
NODES_FOR_EACH_OF_TWO = 32


@dataclass(frozen=True, eq=False)
class Rate:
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
        import numpyro.distributions as dist

        family = getattr(dist, self.family[0], None) if self.family else None
        if self.family is None or not (isinstance(family, type) and issubclass(family, dist.Distribution)):
            raise ValueError("a saved file cannot hold this prior on the noise; load it with problem=")
        return family(**self.family[1])

    def __str__(self) -> str:
        return f"{self.mean:g}" if self.known else f"unknown (prior mean {self.mean:.3g})"


@dataclass(frozen=True, eq=False)
class Noise:
    """One rate for every wrong answer, or a pair: false positives, then false negatives."""

    rates: tuple[Rate, ...]

    @classmethod
    def of(cls, noise: Any, name: str = "noise") -> Noise:
        """From a number in [0, 0.5), a NumPyro distribution (cut to that interval) or a pair of either."""
        if isinstance(noise, Noise):
            return noise
        is_sequence = isinstance(noise, tuple | list) or getattr(noise, "ndim", 0) == 1
        if is_sequence and len(noise) != 2:
            raise ValueError(
                f"{name} must be one rate or a (false positive, false negative) pair, not {quoted(noise)}"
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
        return len(self.rates) == 1 or self.flip is not None

    @property
    def flip(self) -> float | None:
        """The paper's flip probability, if the noise is one known number."""
        first, last = self.rates[0], self.rates[-1]
        return first.mean if self.known and first.mean == last.mean else None

    @cached_property
    def basis(self) -> np.ndarray:
        """(1, false-positive rate, false-negative rate) at each node. Likelihoods are linear in these."""
        grids = [grid.ravel() for grid in np.meshgrid(*(rate.nodes for rate in self.rates), indexing="ij")]
        return np.stack([np.ones_like(grids[0]), grids[0], grids[-1]], axis=1)

    @cached_property
    def log_weight(self) -> np.ndarray:
        """The log prior mass of each node."""
        return log(
            np.prod(np.meshgrid(*(rate.weights for rate in self.rates), indexing="ij"), axis=0).ravel()
        )

    def value(self) -> Any:
        """The noise as a user writes it."""
        values = tuple(rate.value() for rate in self.rates)
        return values[0] if len(values) == 1 else values

    def to_json(self) -> list[Any]:
        return [
            {"nodes": rate.nodes.tolist(), "weights": rate.weights.tolist(), "family": rate.family}
            for rate in self.rates
        ]

    @classmethod
    def from_json(cls, saved: list[Any]) -> Noise:
        rates = []
        for rate in saved:
            nodes = np.array([within("noise", node, 0, 0.5, "[)") for node in rate["nodes"]])
            weights = distribution("the noise's prior", rate["weights"], range(len(nodes)))
            rates.append(Rate(nodes, weights, rate["family"] and (rate["family"][0], rate["family"][1])))
        if len(rates) not in (1, 2) or max(len(rate.nodes) for rate in rates) > NODES_FOR_ONE_RATE:
            raise ValueError("its noise is damaged")
        return cls(tuple(rates))

    def __str__(self) -> str:
        if len(self.rates) == 1:
            return str(self.rates[0])
        return f"false positives {self.rates[0]}, false negatives {self.rates[1]}"


def rate_bounds(prior: Any) -> tuple[float, float]:
    """The part of [0, 0.5] that a NumPyro distribution supports."""
    low, high = getattr(prior.support, "lower_bound", 0), getattr(prior.support, "upper_bound", 0.5)
    return max(float(low), 0.0), min(float(high), 0.5)


def _rate(name: str, given: Any, count: int) -> Rate:
    if not hasattr(given, "log_prob"):
        return Rate(np.array([within(name, given, 0, 0.5, "[)")]), np.ones(1))
    label = type(given).__name__
    if given.shape() != () or given.support.is_discrete:
        raise ValueError(f"{name} must be a continuous distribution of one number, which this {label} is not")
    nodes, mass = _discretise(given)
    if not mass.sum() > 1e-3:
        raise ValueError(f"{name} is a {label} with next to no mass in [0, 0.5), where a rate must lie")
    return Rate(*_gauss_rule(nodes, mass / mass.sum(), count), _family(given), given)


def _discretise(prior: Any) -> tuple[np.ndarray, np.ndarray]:
    """Fine tanh-sinh nodes, which resolve a density that is infinite at 0, and the prior mass of each."""
    import jax

    low, high = rate_bounds(prior)
    t, step = np.linspace(-5, 3, 8001, retstep=True)
    unit = 1 / (1 + np.exp(-np.pi * np.sinh(t)))
    nodes = low + (high - low) * unit
    with jax.enable_x64(True):
        log_density = (
            np.asarray(jax.jit(prior.log_prob)(nodes), dtype=float) if low < high else -np.inf * unit
        )
    mass = np.exp(log_density) * (high - low) * np.pi * np.cosh(t) * unit * (1 - unit) * step
    return nodes, np.where(np.isfinite(mass), mass, 0)


def _gauss_rule(nodes: np.ndarray, mass: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Golub and Welsch's rule for a discrete measure, by Lanczos iteration with full reorthogonalisation."""
    vectors = np.zeros((min(count, int((mass > 1e-200).sum()) // 4 + 1), len(nodes)))
    vectors[0] = np.sqrt(mass)
    for j in range(1, len(vectors)):
        vector = nodes * vectors[j - 1]
        for _ in range(2):
            vector -= (vectors[:j] @ vector) @ vectors[:j]
        vectors[j] = vector / np.linalg.norm(vector)
    jacobi = (vectors * nodes) @ vectors.T
    points = np.linalg.eigvalsh(jacobi)
    # Weights from the orthonormal polynomials keep their relative accuracy in the tails; eigenvectors do not.
    values = np.ones((len(points) + 1, len(points)))
    values[-1] = 0
    for j in range(1, len(points)):
        values[j] = (
            (points - jacobi[j - 1, j - 1]) * values[j - 1] - jacobi[j - 1, j - 2] * values[j - 2]
        ) / jacobi[j, j - 1]
    weights = 1 / (values**2).sum(axis=0)
    return np.clip(points, nodes[0], np.nextafter(0.5, 0)), weights / weights.sum()


def _family(prior: Any) -> tuple[str, dict[str, float]] | None:
    import inspect

    import numpyro.distributions as dist

    family = type(prior)
    if getattr(dist, family.__name__, None) is not family:
        return None
    names = [
        name
        for name in inspect.signature(family.__init__).parameters
        if name not in ("self", "validate_args")
    ]
    try:
        return family.__name__, {name: float(getattr(prior, name)) for name in names}
    except (AttributeError, TypeError):
        return None
