"""Models that would run, and give a wrong posterior. Each check raises a ValueError that says what to write instead."""

from __future__ import annotations

import random
from typing import Any

import jax
import numpy as np
from numpyro import handlers

from bayes_gbs._experiments.charts import Bijection, chart_of
from bayes_gbs._experiments.handlers import element_law
from bayes_gbs._experiments.runs import Runs, Values, differ
from bayes_gbs._math.information import Array
from bayes_gbs._support.keys import as_key, keys
from bayes_gbs._support.text import quoted

#: How many keys a model that asks for one is run with.
_KEYS = 1024


class _KeyWatcher(handlers.Messenger):
    """Notices a call of ``numpyro.prng_key``."""

    asked = False

    def process_message(self, msg: Any) -> None:
        self.asked |= msg["type"] == "prng_key"


def check_no_hidden_randomness(program: Runs) -> None:
    """A draw outside any site would be made once, when the model is compiled, and then count as a constant."""
    given = jax.tree.map(jax.numpy.asarray, program.latents | program.answers)
    model = _KeyWatcher(handlers.substitute(program.model, given))

    def numbers(design: Any, key: Array) -> list[Array]:
        """All that the sites of one run are made from."""
        sites = handlers.trace(handlers.seed(model, key)).get_trace(design).values()
        parts = [site.get("fn") if site["type"] == "sample" else None for site in sites]
        parts += [site["value"] for site in sites if site["type"] == "deterministic"]
        return [leaf for leaf in jax.tree.leaves(parts) if isinstance(leaf, jax.Array | np.ndarray | float)]

    def global_generators() -> Any:
        return random.getstate(), repr(np.random.get_state())  # noqa: NPY002  It is the user's that matters.

    key_data = keys(np.random.default_rng(0), _KEYS)
    hidden = False
    for design in program.probes:
        (one, before), (other, after) = (
            (numbers(design, as_key(key)), global_generators()) for key in key_data[:2]
        )
        hidden |= before != after or any(map(differ, one, other))
    if model.asked and not hidden:  # The draw may matter only now and then.
        many = jax.jit(jax.vmap(lambda key: numbers(program.probes[-1], as_key(key))))(key_data)
        hidden = any(differ(leaf[1:], leaf[:-1]) for leaf in map(np.asarray, many))
    if hidden:
        raise ValueError(
            "the model draws random numbers outside its sites, as with numpyro.prng_key(), np.random or a param's "
            "random start, and those would be frozen; draw an unknown with numpyro.sample, substitute a param's "
            "fitted value, and put noise that is fresh for each answer in the answer's distribution"
        )


def check_priors_are_densities(program: Runs, survey: Values) -> None:
    """Particles move by a latent's ``log_prob``, so that must describe its draws, which are in the ``survey``."""
    for name, law in program.laws(program.probes[0]).items():
        element = element_law(law)
        if name not in program.latents or name in program.outline.discrete | program.outline.flat:
            continue
        if element.event_dim or not isinstance(chart_of(law), Bijection):
            continue
        values, counts = np.unique(survey[name], return_counts=True)
        commonest, share = values[counts.argmax()], counts.max() / counts.sum()
        # Draws also repeat where they underflow, but there the density is nothing like their share.
        repeats = counts.max() > 3 and np.all(element.support(commonest))
        if repeats and np.any(np.abs(element.log_prob(commonest) - np.log(share)) < 1):
            raise ValueError(
                f"the prior of {quoted(name)} has a point mass at {commonest:g} that particles would lose; "
                "use a hurdle distribution, a mixture with one Delta, or a discrete site as a switch"
            )
