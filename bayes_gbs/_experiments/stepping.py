"""A model that takes a state or draws latents afresh for each answer, as a model of its design alone.

The state and the key of the fresh draws become ``param`` sites, so they are given to a run as the latents are. The
fresh latents become deterministic sites of that key. So all that runs a model needs to know nothing of either.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import handlers

from bayes_gbs._experiments.designs import is_numeric
from bayes_gbs._experiments.handlers import Editing, Site, anywhere, drawable, is_defined
from bayes_gbs._math.information import Array
from bayes_gbs._support.checks import takes
from bayes_gbs._support.keys import as_key, seed_key
from bayes_gbs._support.text import listing, quoted

#: The site of the key from which one step draws its per-trial latents.
KEY = "_key"
#: The site that says whether the laws of those were valid, and the next state is free of NaN.
IS_DEFINED = "_is_defined"


class Stepped:
    """``body(design, state)``, which returns the next state; or ``body(design)`` if ``state`` is None.

    Attributes
    ----------
    initial
        The arrays of the first state, by the names of their sites. Of a distribution, it is one draw.
    is_random
        Whether a state or an answer's law is left open by the fixed latents and the history.
    """

    @jax.enable_x64(True)
    def __init__(self, body: Callable[..., Any], state: Any, per_trial: Any, designs: Sequence[Any]) -> None:
        self._body, self.has_state = body, state is not None
        self.per_trial = _names(per_trial)
        if self.has_state and not takes(body, 2):
            raise ValueError("with state=, the model must take it and return the next: model(design, state)")
        self._tree: Any
        self._leaves, self._tree = jax.tree.flatten(state, is_leaf=_is_law)
        if strange := [leaf for leaf in self._leaves if not (_is_law(leaf) or is_numeric(leaf))]:
            raise ValueError(
                f"the state holds {quoted(strange[0])}; make it of numbers, arrays or NumPyro distributions, "
                "alone or in tuples and dicts"
            )
        self.is_random = bool(self.per_trial) or any(map(_is_law, self._leaves))
        self.initial = {
            f"_state[{place}]": _widest(leaf.sample(seed_key(0)) if _is_law(leaf) else leaf)
            for place, leaf in enumerate(self._leaves)
        }
        # A state that starts at 0 may go on in floats, and then so may any part that follows from it.
        for design in [*designs, *[designs[-1]] * len(self.initial)]:
            model = handlers.seed(
                handlers.substitute(self._later, substitute_fn=partial(anywhere, None)), seed_key(0)
            )
            with handlers.trace() as sites:
                later = model(design, list(map(jnp.asarray, self.initial.values())))
            self.initial = {
                name: leaf.astype(np.result_type(leaf, _widest(new)))
                for (name, leaf), new in zip(self.initial.items(), later, strict=True)
            }
        _check_per_trial(self.per_trial, sites)

    @property
    def carried(self) -> dict[str, np.ndarray]:
        """A value of each site that a run takes besides the latents."""
        return self.initial | {KEY: np.zeros(2, np.uint32)}

    def first_state(self, key: Array) -> dict[str, Array]:
        """The first state, with any distribution in it drawn."""
        return {
            name: jnp.asarray(
                leaf.sample(jax.random.fold_in(key, place)) if _is_law(leaf) else like, like.dtype
            )
            for place, (leaf, (name, like)) in enumerate(zip(self._leaves, self.initial.items(), strict=True))
        }

    def next_state(self, trace: dict[str, Site]) -> dict[str, Array]:
        """The state that a run returned."""
        return {name: trace[f"_next{name}"]["value"] for name in self.initial}

    def __call__(self, design: Any) -> None:
        *state, key = (jnp.asarray(numpyro.param(name, like)) for name, like in self.carried.items())
        checks = [jnp.array(True)]
        with Editing(partial(self._draw_afresh, key, checks)):
            later = self._later(design, state)
        numpyro.param(IS_DEFINED, jnp.all(jnp.array(checks + [~jnp.isnan(leaf).any() for leaf in later])))
        for (name, like), leaf in zip(self.initial.items(), later, strict=True):
            if not np.can_cast(leaf.dtype, like.dtype, "same_kind"):
                raise ValueError(
                    "the state began in whole numbers and goes on in fractions; start it at a float"
                )
            numpyro.param(f"_next{name}", leaf.astype(like.dtype))

    def _draw_afresh(self, key: Array, checks: list[Array], site: Site) -> None:
        if site["type"] == "sample" and site["name"] in self.per_trial:
            # Threefry's keys need only differ, and a sum costs less than a split for each particle.
            own = as_key(key + jnp.array([self.per_trial.index(site["name"]), 0], jnp.uint32))
            checks.append(is_defined(site["fn"]))
            site.update(
                type="deterministic", value=drawable(site["fn"]).sample(own, site["kwargs"]["sample_shape"])
            )

    def _later(self, design: Any, state: Sequence[Array]) -> list[Array]:
        """The arrays of the next state, or a ValueError if it is unlike this one."""
        if not self.has_state:
            self._body(design)
            return []
        before = jax.tree.unflatten(self._tree, state)
        later = self._body(design, before)
        if later is None:
            raise ValueError("the model returned nothing; with state=, it must return the next state")
        leaves, tree = jax.tree.flatten(later)
        if self._tree != tree or list(map(np.shape, leaves)) != list(map(np.shape, state)):
            raise ValueError(
                f"the state changes its shape, from {_shapes(jax.tree.unflatten(self._tree, state))} to "
                f"{_shapes(later)}; return it as it was given, and keep what grows in an array of fixed length"
            )
        return list(map(jnp.asarray, leaves))


def _names(per_trial: Any) -> tuple[str, ...]:
    names = [] if per_trial is None else [per_trial] if isinstance(per_trial, str) else per_trial
    if not isinstance(names, list | tuple | set) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"per_trial must be a list of the names of latent sites, not {quoted(per_trial)}")
    return tuple(sorted(set(names)))


def _check_per_trial(names: Sequence[str], sites: dict[str, Site]) -> None:
    drawn = [name for name, site in sites.items() if site["type"] == "sample" and not site["is_observed"]]
    for name in names:
        if name not in drawn:
            raise ValueError(f"per_trial names {quoted(name)}, but the model draws only {listing(drawn)}")
        if sites[name].get("_control_flow_done"):
            raise ValueError(
                f"per_trial names {quoted(name)}, which is drawn inside scan or cond; draw it before"
            )
    if names and set(drawn) <= set(names):
        raise ValueError("per_trial names every site; leave out that of the answer")


def _is_law(leaf: Any) -> bool:
    return hasattr(leaf, "log_prob")


def _widest(leaf: Array) -> np.ndarray:
    array = np.asarray(leaf)
    return array.astype({"f": float, "b": bool}.get(array.dtype.kind, int))


def _shapes(state: Any) -> str:
    """A state with each array's shape in its place."""
    return str(
        jax.tree.map(lambda leaf: f"array{list(np.shape(leaf))}" if np.ndim(leaf) else "number", state)
    ).replace("'", "")
