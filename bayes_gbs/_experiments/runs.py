"""A user's model as compiled functions of its latent values. Every density is NumPyro's own."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import Distribution, Normal
from numpyro.infer.util import compute_log_probs

from bayes_gbs._core.belief import Unlisted
from bayes_gbs._experiments.batches import Batcher, Traceable, gathered, mapped
from bayes_gbs._experiments.charts import chart_of, log_spike_weight
from bayes_gbs._experiments.designs import Designs, is_numeric
from bayes_gbs._experiments.handlers import (
    Editing,
    Model,
    Site,
    bounds,
    by_element,
    drawable,
    element_law,
    is_defined,
    unmasked,
)
from bayes_gbs._experiments.outline import outlined
from bayes_gbs._experiments.stepping import IS_DEFINED, KEY, Stepped
from bayes_gbs._math.information import Array
from bayes_gbs._support.keys import as_key, seed_key

#: Values by site. Where there are many, each array has a row for each.
Values = dict[str, Any]

#: How many designs are looked at closely.
_PROBES = 8


class Inspection(NamedTuple):
    """What one run shows, by site.

    Attributes
    ----------
    derived
        The deterministic sites.
    supports, spikes
        The `bounds` of each support, and each latent's `log_spike_weight`.
    scaled
        A mark on each scaled site.
    """

    log_densities: Values
    derived: Values
    supports: Values
    spikes: Values
    scaled: Values


class Step(NamedTuple):
    """What one run with an answer leaves: the next ``state``, and the latent and deterministic ``sites``."""

    log_likelihood: Array
    is_defined: Array
    state: Values
    sites: Values


class Compiling:
    """Keeps compiled functions of a model, and calls them for many designs."""

    batcher: Batcher

    def __init__(self) -> None:
        self._compiled: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": {}}

    def compiled(self, key: Any, build: Callable[[], Any]) -> Any:
        """The result of ``build``, cached under ``key``."""
        if key not in self._compiled:
            self._compiled[key] = build()
        return self._compiled[key]

    @jax.enable_x64(True)
    def over(
        self,
        function: Callable[..., Any],
        splits: Sequence[Traceable],
        per_design: Any,
        shared: Any,
        size: int = 1,
    ) -> Any:
        """``function(program, design, row, shared)`` for each design and row of ``per_design``, ``size`` at a time."""
        call = self.compiled(
            function, lambda: self.batcher.compiled(partial(mapped, partial(function, self)))
        )
        blocks = self.batcher.blocks(splits, per_design, size)
        shared = jax.device_put(shared)
        return gathered(
            blocks, [call(block.form, block.leaves, block.per_design, shared) for block in blocks]
        )


class Runs(Compiling):
    """A model with its designs. ``latents`` and ``answers`` are those of its `Outline`.

    If it is or wraps a ``stepped`` one, the values of a run also have the sites that are ``carried``.
    """

    def __init__(
        self,
        model: Model,
        designs: Designs,
        observed: Any,
        priors: Mapping[str, Any],
        stepped: Stepped | None,
    ) -> None:
        super().__init__()
        self.designs, self.stepped = designs, stepped
        self.carried = {} if stepped is None else stepped.carried
        self.probes = designs.probes(_PROBES)
        self.model, self.outline = outlined(
            model, priors, observed, self.probes, not (stepped and stepped.is_random)
        )
        self.latents, self.answers = self.outline.latents, self.outline.answers
        try:
            jax.eval_shape(partial(self.inspected, self.probes[0], self.answers), self.latents | self.carried)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise ValueError(
                f"the model uses a latent value{' or its state' if stepped else ''} as a Python number or a NumPy "
                "index; use jnp.where and JAX arrays"
            ) from error
        self.batcher = Batcher(self.parameters, self.probes, designs.given)

    # One run, inside JAX.

    def run(
        self, design: Any, answer: Values, values: Values, model: Model | None = None
    ) -> tuple[Values, dict[str, Site]]:
        """Each site's log density, and the trace."""
        # NumPyro checks a NumPy value with NumPy, which fails where its support is traced.
        answer, values = jax.tree.map(jnp.asarray, (answer, values))
        seeded = handlers.seed(handlers.substitute(model or self.model, answer), seed_key(0))
        densities, trace = compute_log_probs(seeded, (design,), {}, values)
        unknown = {name for name in densities if not trace[name]["is_observed"]}
        if unknown | self.answers.keys() != self.latents.keys() | self.answers.keys():
            raise ValueError("the model has other latent sites at some designs; keep them the same")
        for name in (*self.latents, *self.answers):
            law, value = trace[name]["fn"], trace[name]["value"]
            # NumPyro looks at the support only while it validates. A masked answer may be anything.
            if name in self.latents or unmasked(law) is law:
                densities[name] = jnp.where(jnp.all(law.support(value)), densities[name], -jnp.inf)
        return densities, trace

    def log_likelihood(self, design: Any, answer: Values, values: Values) -> Array:
        """What the answer adds to the model's log density, with any scale or mask."""
        return self._of_answer(self.run(design, answer, values)[0])

    def log_chance(self, design: Any, answer: Values, values: Values) -> Array:
        """The answer's log probability as it is drawn, which no scale changes."""
        model = Editing(lambda site: site.update(scale=None), self.model)
        densities, trace = self.run(design, answer, values, model)
        log_chance = self._of_answer(densities)
        return (
            log_chance if self.stepped is None else jnp.where(self._is_defined(trace), log_chance, -jnp.inf)
        )

    def log_chance_by_element(self, design: Any, answer: Values, values: Values) -> Array:
        """The terms of `log_chance` that are independent of one another, as a vector."""
        trace = self.run(design, answer, values)[1]
        return jnp.concatenate(
            [jnp.ravel(by_element(trace[name]["fn"]).log_prob(trace[name]["value"])) for name in self.answers]
        )

    def simulated(self, design: Any, key: Array, values: Values) -> Values:
        """An answer, from a key as `keys` gives it."""
        model = handlers.substitute(Editing(self._unobserved, self.model), values)
        trace = handlers.trace(handlers.seed(model, as_key(key))).get_trace(design)
        return {name: jnp.asarray(trace[name]["value"]) for name in self.answers}

    def _unobserved(self, site: Site) -> None:
        """Forget a placeholder in the ``obs=`` of an answer. A design may be tried where a state leaves no law."""
        if site["type"] == "sample" and site["name"] in self.answers:
            site.update(
                value=None, is_observed=False, fn=drawable(site["fn"]) if self.stepped else site["fn"]
            )

    def step(self, design: Any, answer: Values, values: Values) -> Step:
        """The answer's log likelihood, the next state and the sites, from one run."""
        densities, trace = self.run(design, answer, values)
        state = {} if self.stepped is None else self.stepped.next_state(trace)
        sites = {name: jnp.asarray(trace[name]["value"]) for name in self.latents} | _deterministic(trace)
        log_likelihood = self._of_answer(densities)
        return Step(log_likelihood, self._is_defined(trace), state, sites)

    def _of_answer(self, log_densities: Values) -> Array:
        """The sum of the log densities of the answer's sites."""
        return never_nan(sum(log_densities[name] for name in self.answers))

    def _is_defined(self, trace: dict[str, Site]) -> Array:
        checks = [is_defined(trace[name]["fn"]) for name in self.answers]
        return jnp.all(jnp.array(checks + ([] if self.stepped is None else [trace[IS_DEFINED]["value"]])))

    def imagined(self, design: Any, values: Values) -> Step:
        """The `step` of a stepped model with a simulated answer, which follows from the key among the values."""
        return self.step(design, self.simulated(design, ~values[KEY], values), values)

    def laws(self, design: Any) -> dict[str, Distribution]:
        """The distribution of each latent and answer, in some run."""
        given = jax.tree.map(jnp.asarray, self.latents | self.answers)
        trace = handlers.trace(handlers.seed(handlers.substitute(self.model, given), seed_key(0))).get_trace(
            design
        )
        return {name: trace[name]["fn"] for name in given}

    def parameters(self, design: Any) -> list[Array]:
        """The parameters of the answer's distribution, in some run."""
        laws = self.laws(design)
        return jax.tree.leaves([laws[name] for name in self.answers])

    def inspected(self, design: Any, answer: Values, values: Values) -> Inspection:
        densities, trace = self.run(design, answer, values)
        unknown = (*self.latents, *self.answers)
        supports = {
            name: jnp.stack(bounds(trace[name]["fn"], jnp.shape(trace[name]["value"]))) for name in unknown
        }
        scaled = {name: jnp.ones(()) for name in densities if trace[name]["scale"] is not None}
        spikes = {name: log_spike_weight(trace[name]["fn"], trace[name]["value"]) for name in self.latents}
        return Inspection(dict(densities), _deterministic(trace), supports, spikes, scaled)

    def unconstrained(self, values: Values, names: Iterable[str], key: Array) -> Values:
        """The coordinates of some continuous latents, each in its own chart."""
        trace = self.run(self.probes[0], self.answers, values)[1]
        return {
            name: chart_of(trace[name]["fn"]).free(values[name], jax.random.fold_in(key, place))
            for place, name in enumerate(names)
        }

    def constrained(self, free: Values, values: Values) -> Values:
        """The latents, with those that have coordinates in ``free`` moved there."""

        def value(site: Site) -> Array:
            is_free = site["type"] == "sample" and site["name"] in free
            return chart_of(site["fn"]).value(free[site["name"]]) if is_free else None

        others = {name: latent for name, latent in values.items() if name not in free}
        trace = self.run(
            self.probes[0], self.answers, others, handlers.substitute(self.model, substitute_fn=value)
        )[1]
        return {name: trace[name]["value"] for name in self.latents}

    # Many runs, from outside.

    def inspect(
        self, values: Values, split: Traceable | None = None, answer: Values | None = None
    ) -> Inspection:
        """The `Inspection` under each of many ``values``, by default at the first design."""
        found = self.over(inspections, [split or self.first], None, (answer or self.answers, values))
        return jax.tree.map(lambda part: part[0], found)

    def one_of_each_form(self) -> list[Any]:
        """A design of each `Form`. A model that branches on its design in Python has other arithmetic at each."""
        leaves_by_form = dict((self.first, *self.batcher.splits))
        return [form.rebuild(leaves) for form, leaves in leaves_by_form.items()]

    def split(self, query: int | Unlisted) -> Traceable:
        return (
            self.batcher.splits[query]
            if isinstance(query, int | np.integer)
            else self.batcher.split(self.designs.at(query))
        )

    @cached_property
    @jax.enable_x64(True)
    def event_size(self) -> int:
        """The most elements of an answer that depend on one another."""
        laws = self.laws(self.probes[0])
        return max(math.prod(by_element(laws[name]).event_shape) for name in self.answers)

    @cached_property
    @jax.enable_x64(True)
    def has_normal_answers(self) -> bool:
        """Whether each element of the answer is normal, at every design."""
        laws = [self.laws(design)[name] for design in self.one_of_each_form() for name in self.answers]
        return all(type(element_law(law)) is Normal for law in laws)

    @cached_property
    def first(self) -> Traceable:
        return self.batcher.split(self.designs.pool[0])


def _deterministic(trace: dict[str, Site]) -> Values:
    return {
        name: jnp.asarray(site["value"])
        for name, site in trace.items()
        if site["type"] == "deterministic" and is_numeric(site["value"])
    }


def log_likelihoods(program: Runs, design: Any, answer: Values, values: Values) -> Array:
    """For `Program.over`: the log likelihood of one answer under each of many values."""
    return jax.vmap(partial(program.log_likelihood, design, answer))(values)


def log_chances(program: Runs, design: Any, _: Any, shared: tuple[Values, Values]) -> Array:
    """For `Program.over`: the log chances of many answers, as values by answers."""
    answers, values = shared
    return jax.vmap(jax.vmap(partial(program.log_chance, design), (0, None)), (None, 0))(answers, values)


def simulate(program: Runs, design: Any, keys: Array, values: Values) -> Values:
    """For `Program.over`: an answer under each of many values."""
    return jax.vmap(partial(program.simulated, design))(keys, values)


def imagined_steps(program: Runs, design: Any, _: Any, values: Values) -> Step:
    """For `Program.over`: a stepped model's step with a simulated answer, under each of many values."""
    return jax.vmap(partial(program.imagined, design))(values)


def inspections(program: Runs, design: Any, _: Any, shared: tuple[Values, Values]) -> Inspection:
    """For `Program.over`: the `Inspection` under each of many values."""
    return jax.vmap(partial(program.inspected, design, shared[0]))(shared[1])


def first_row(values: Any, depth: int = 1) -> Any:
    return jax.tree.map(lambda leaf: leaf[(0,) * depth], values)


def rows_of(values: Values, rows: Any) -> Values:
    return {name: array[rows] for name, array in values.items()}


def differ(one: Array, other: Array, rounding: float = 1e-9) -> bool:
    """Whether two arrays differ in shape, or relatively by more than ``rounding``."""
    return np.shape(one) != np.shape(other) or not np.allclose(
        one, other, rtol=rounding, atol=rounding / 1000, equal_nan=True
    )


def never_nan(log_density: Array) -> Array:
    """A log density with -inf for NaN: as in NumPyro's samplers, where the model is undefined it is impossible."""
    return jnp.where(jnp.isnan(log_density), -jnp.inf, log_density)
