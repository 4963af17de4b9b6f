"""Checks of arguments, made once where they enter. Each error names the value and what is allowed."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from bayes_gbs._support.text import listing, quoted


def whole(name: str, value: Any, *, least: int = 0, most: int | None = None) -> int:
    """Return ``value`` as an int within the limits."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if is_whole and least <= value and (most is None or value <= most):
        return int(value)
    allowed = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise ValueError(f"{name} must be a whole number {allowed}, not {quoted(value)}")


def is_number(value: Any, most: float = 1e308) -> bool:
    """Whether ``value`` is a real number of a size below ``most``, and no truth value."""
    return not isinstance(value, bool) and issubclass(type(value), Real) and abs(value) < most


def within(name: str, value: Any, low: float, high: float, ends: str = "[]") -> float:
    """Return ``value`` as a float in an interval, whose ``ends`` are written as in ``"[)"``."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    if is_number(value):
        number = float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
    raise ValueError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {quoted(value)}")


def seed_from(seed: Any) -> int:
    """Return a seed that can be written down, drawing a fresh one for None."""
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(2**53))
    return whole("seed", seed)


def distribution(name: str, weights: Any, labels: Sequence[Any]) -> np.ndarray:
    """Normalise non-negative weights, given in the order of ``labels`` or keyed by them. None is uniform.

    A NumPyro distribution gives each label its mass.
    """
    if weights is None:
        return np.full(len(labels), 1 / len(labels))
    if hasattr(weights, "log_prob"):
        from bayes_gbs._support.densities import masses_at

        weights = masses_at(name, weights, labels)
    if isinstance(weights, Mapping) or _is_labelled_series(weights, labels):
        weights = _in_order(name, dict(weights.items()), labels)
    try:
        array = np.array(weights, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} must be {len(labels):,} numbers, not {quoted(weights)}") from None
    if array.shape != (len(labels),):
        raise ValueError(f"{name} must have length {len(labels):,}, one weight each, not shape {array.shape}")
    bad = np.flatnonzero(~(np.isfinite(array) & (array >= 0)))
    if bad.size:
        raise ValueError(
            f"{name} gives {quoted(labels[bad[0]])} the weight {array[bad[0]]}; "
            "weights must be finite and not negative"
        )
    if not array.any():
        raise ValueError(f"{name} is 0 everywhere; at least one weight must be positive")
    array /= array.max()
    return array / array.sum()


def _is_labelled_series(weights: Any, labels: Sequence[Any]) -> bool:
    """Whether it is a pandas Series to match by its index, which the default one beside names is not."""
    if not (hasattr(weights, "items") and hasattr(weights, "index")):
        return False
    return list(weights.index) != list(range(len(weights))) or set(weights.index) == set(labels)


def _in_order(name: str, weights: dict[Any, Any], labels: Sequence[Any]) -> list[Any]:
    known = set(labels)
    if strangers := [key for key in weights if key not in known]:
        raise ValueError(f"{name} names {listing(strangers)}, not among {listing(labels)}")
    if missing := [label for label in labels if label not in weights]:
        raise ValueError(f"{name} gives no weight to {listing(missing)}; give each one, 0 to rule it out")
    return [weights[label] for label in labels]


def takes(function: Any, count: int) -> bool:
    """Whether a function can be called with so many arguments. One of Python's own is taken to take one."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:
        return count == 1
    return True
