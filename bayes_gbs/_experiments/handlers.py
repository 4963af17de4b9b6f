"""Small changes to a user's model, as NumPyro's effect handlers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
from numpyro.distributions import biject_to, constraints
from numpyro.primitives import Messenger

from bayes_gbs._math.information import Array
from bayes_gbs._support.keys import seed_key
from bayes_gbs._support.numpyro import dist
from bayes_gbs._support.text import quoted

Model = Callable[[Any], Any]
Site = dict[str, Any]

#: How far a parameter may lie outside its range, as by the rounding of a constant in float32.
_ROUNDING = 1e-6


class Amended:
    """A model with other ``priors`` on some sites, and with all the data of the subsampled plates in ``whole``."""

    def __init__(
        self, model: Model, priors: Mapping[str, dist.Distribution], whole: Collection[str] = ()
    ) -> None:
        self.model, self.priors, self.whole = model, dict(priors), frozenset(whole)

    def __call__(self, design: Any) -> Any:
        with Editing(self._edit):
            return self.model(design)

    def _edit(self, site: Site) -> None:
        if site["type"] == "plate" and site["name"] in self.whole:
            size = site["args"][0]
            site.update(args=(size, size), value=jnp.arange(size))
        elif site["type"] == "sample" and site["name"] in self.priors:
            site["fn"] = _shaped(site["name"], self.priors[site["name"]], site["fn"])
        elif site["type"] == "sample" and site["name"].endswith("_unobserved"):
            # Under obs_mask, the places that were observed are unused and flat. Any density will do for them.
            site["fn"] = unmasked(site["fn"])


class Editing(Messenger):
    """Lets a function change each site before it is drawn."""

    def __init__(self, edit: Callable[[Site], None], model: Model | None = None) -> None:
        super().__init__(model)
        self._edit = edit

    def process_message(self, msg: Any) -> None:
        self._edit(msg)


def _shaped(name: str, law: dist.Distribution, old: dist.Distribution) -> dist.Distribution:
    """``law`` expanded to the shape of the ``old`` distribution of a site."""
    extra = len(old.shape()) - law.event_dim
    try:
        if extra < 0 or old.shape()[extra:] != law.event_shape:
            raise ValueError
        law = law.expand(old.shape()[:extra])
    except ValueError:
        raise ValueError(
            f"the prior of {quoted(name)} has shape {law.shape()}, but the site has {old.shape()}; match them"
        ) from None
    return law.to_event(max(old.event_dim - law.event_dim, 0))


def unmasked(law: dist.Distribution) -> dist.Distribution:
    """A distribution without the masks that handlers and plates have put around it."""
    if isinstance(law, dist.MaskedDistribution):
        return unmasked(law.base_dist)
    if isinstance(law, dist.ExpandedDistribution | dist.Independent):
        base = unmasked(law.base_dist)
        if base is not law.base_dist:
            wider = isinstance(law, dist.ExpandedDistribution)
            return base.expand(law.batch_shape) if wider else base.to_event(law.reinterpreted_batch_ndims)
    return law


def element_law(law: dist.Distribution) -> dist.Distribution:
    """The distribution of one element, where a site's elements are independent."""
    wrappers = dist.MaskedDistribution | dist.ExpandedDistribution | dist.Independent
    return element_law(law.base_dist) if isinstance(law, wrappers) else law


def by_element(law: dist.Distribution) -> dist.Distribution:
    """The same distribution without ``to_event``, so that its ``log_prob`` has a term for each element."""
    return by_element(law.base_dist) if isinstance(law, dist.Independent) else law


def element_support(law: dist.Distribution) -> constraints.Constraint:
    support = law.support
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    return support


def bounds(law: dist.Distribution, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The least and the greatest value of each element."""
    support = element_support(law)
    ends = (0, 1) if support is constraints.boolean else (-jnp.inf, jnp.inf)
    if support.event_dim == 0:
        ends = getattr(support, "lower_bound", ends[0]), getattr(support, "upper_bound", ends[1])
    return jnp.broadcast_to(ends[0], shape).astype(float), jnp.broadcast_to(ends[1], shape).astype(float)


def is_defined(law: dist.Distribution) -> Array:
    """Whether a distribution's parameters are valid, but for rounding. NumPyro checks none under ``jit``."""
    checks = [
        jnp.all(constraint(value) | constraint(value - _ROUNDING) | constraint(value + _ROUNDING))
        for value, constraint in _constrained_parameters(element_law(law)).values()
    ]
    return jnp.all(jnp.array([True, *checks]))


def drawable(law: dist.Distribution) -> dist.Distribution:
    """The distribution with valid parameters in place of any others, on which some samplers never end."""
    other = copy.copy(law)
    if element_law(law) is not law:
        other.base_dist = drawable(law.base_dist)
        return other
    for name, (value, constraint) in _constrained_parameters(law).items():
        valid = constraint.feasible_like(value)
        for near in (value + _ROUNDING, value - _ROUNDING, value):
            valid = jnp.where(jnp.expand_dims(constraint(near), range(-constraint.event_dim, 0)), near, valid)
        setattr(other, name, valid.astype(value.dtype))
    return other


def _constrained_parameters(law: dist.Distribution) -> dict[str, tuple[Array, constraints.Constraint]]:
    return {
        name: (jnp.asarray(vars(law)[name]), constraint)
        for name, constraint in law.arg_constraints.items()
        if vars(law).get(name) is not None and not constraints.is_dependent(constraint)
    }


def shape_of(site: Site) -> tuple[int, ...]:
    return (*site["kwargs"].get("sample_shape", ()), *site["fn"].shape())


def is_flat(law: dist.Distribution) -> bool:
    """Whether a continuous prior is masked or cannot be sampled, like ``ImproperUniform``."""
    try:
        jax.eval_shape(law.sample, seed_key(0))
    except NotImplementedError:
        return True
    return unmasked(law) is not law and not law.support.is_discrete


def anywhere(flat: Collection[str] | None, site: Site) -> Array:
    """For ``handlers.substitute``: some value in the support of a flat prior. None finds out which are flat."""
    if site["type"] != "sample" or site["is_observed"]:
        return None
    if not (is_flat(site["fn"]) if flat is None else site["name"] in flat):
        return None
    transform = biject_to(site["fn"].support)
    return transform(jax.random.normal(numpyro.prng_key(), transform.inverse_shape(shape_of(site))))
