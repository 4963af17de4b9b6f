"""NumPyro's simple distributions as JSON values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bayes_gbs._support.text import quoted


def family_of(prior: Any) -> tuple[str, dict[str, float]] | None:
    """The name and parameters of one of NumPyro's own distributions; None unless those are plain numbers."""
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


def from_family(name: str, parameters: Mapping[str, float]) -> Any:
    """The distribution that `family_of` describes."""
    import numpyro.distributions as dist

    family = getattr(dist, name, None)
    if not (isinstance(family, type) and issubclass(family, dist.Distribution)):
        raise ValueError(f"NumPyro has no distribution {quoted(name)}; restore a copy of the file")
    return family(**parameters)
