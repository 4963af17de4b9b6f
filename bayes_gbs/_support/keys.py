"""JAX's random keys, from seeds and from NumPy's generators."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

#: Named, so that draws do not change with the user's ``jax_default_prng_impl``.
GENERATOR = "threefry2x32"


def seed_key(seed: Any) -> Any:
    """The JAX key of a whole number."""
    return jax.random.key(seed, impl=GENERATOR)


def keys(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """The data of JAX's random keys."""
    return rng.integers(2**32, size=(*shape, 2), dtype=np.uint32)


def as_key(data: Any) -> Any:
    """The JAX key of one row of `keys`."""
    return jax.random.wrap_key_data(data, impl=GENERATOR)
