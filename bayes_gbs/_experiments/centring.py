"""A hierarchical model's other coordinates, in which each child is measured from its location in units of its scale.

Where the answers say little about the children, the usual coordinates form a funnel and these do not. Where they say
much, it is the other way round. So the particles move in both by turns, as Yu and Meng's interweaving does.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import handlers

from bayes_gbs._experiments.coordinates import Coordinates
from bayes_gbs._experiments.handlers import Site, element_law
from bayes_gbs._inference.domain import Points, Reparameterisation
from bayes_gbs._math.information import Array


def changes(coordinates: Coordinates) -> tuple[Reparameterisation, Reparameterisation] | None:
    """The maps to the non-centred coordinates and back. None if no site's location or scale depends on another."""

    def build() -> Any:
        program = coordinates.program
        laws = program.laws(program.probes[0])
        children = {
            name
            for name in program.children.intersection(coordinates.sources.left(program)) - program.discrete
            # What is worked out inside scan or cond cannot be taken out of it.
            if name not in program.outline.nested
            and hasattr(law := element_law(laws[name]), "loc")
            and hasattr(law, "scale")
            and not law.event_dim
        }
        both = (jax.jit(jax.vmap(partial(_changed, coordinates, children, back))) for back in (False, True))
        return tuple(both) if children else None

    return coordinates.program.compiled((changes, coordinates), build)


def _changed(coordinates: Coordinates, children: set[str], back: bool, point: Points) -> tuple[Points, Array]:
    """One particle in the non-centred coordinates, or ``back`` from them, and the log Jacobian of the scales."""
    free, real, log_jacobian = coordinates.by_site(point), point.real, jnp.zeros(())

    def value(site: Site) -> Array:
        nonlocal real, log_jacobian
        if site["type"] == "sample" and (name := site["name"]) in children:
            law = element_law(site["fn"])
            other = law.loc + law.scale * free[name] if back else (free[name] - law.loc) / law.scale
            real = real.at[coordinates.layout[name][1]].set(other.ravel())
            log_jacobian += jnp.log(jnp.broadcast_to(law.scale, other.shape)).sum()
            free[name] = other if back else free[name]
        return coordinates.value(free, site)

    program = coordinates.program
    program.run(
        program.designs.pool[0], program.answers, {}, handlers.substitute(program.model, substitute_fn=value)
    )
    return point._replace(real=real), log_jacobian
