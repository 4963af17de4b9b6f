"""What runs of a user's model show about it: which sites depend on which, and what values they take."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import Distribution
from numpyro.ops.provenance import eval_provenance

from bayes_gbs._core.sample import Sample
from bayes_gbs._experiments import angles, refusals
from bayes_gbs._experiments.batches import Traceable
from bayes_gbs._experiments.designs import Designs
from bayes_gbs._experiments.handlers import Model, anywhere
from bayes_gbs._experiments.runs import (
    Inspection,
    Runs,
    Values,
    differ,
    first_row,
    inspections,
    rows_of,
    simulate,
)
from bayes_gbs._experiments.stepping import KEY, Stepped
from bayes_gbs._math.information import Array
from bayes_gbs._support.keys import as_key, keys
from bayes_gbs._support.text import listing, quoted

#: How many draws of the prior are kept, and how many of them are looked at closely.
_SURVEY, _FEW_DRAWS = 4096, 64
#: A number that is derived from the latents is discrete if it takes no more values than this over the prior.
_FEW_VALUES = 8


class Program(Runs):
    """A surveyed model. It refuses one in which anything but the answer changes with the design or the answer.

    Attributes
    ----------
    survey, few
        Draws of the latents from their priors, and the first few of those.
    derived, curves
        The deterministic sites that the latents alone decide, and those that also change with the design.
    moving
        The per-trial latents of a stepped model, and the deterministic sites that follow from them, the state or
        the answer.
    remembers_answers
        Whether the next state, or a moving site, depends on the answer.
    shifting
        The sites whose support depends on a latent, or on the state.
    scaled
        The sites under ``handlers.scale`` or in a subsampled plate.
    ends
        The least and the greatest value that any element of each site can take.
    circles
        The circle of each site that is an angle.
    undefined
        The sites whose density is NaN for more than a few draws of the prior.
    """

    @jax.enable_x64(True)
    def __init__(
        self,
        model: Model,
        designs: Designs,
        observed: Any,
        priors: Mapping[str, Distribution],
        stepped: Stepped | None = None,
    ) -> None:
        super().__init__(model, designs, observed, priors, stepped)
        refusals.check_no_hidden_randomness(self)
        rng = np.random.default_rng(0)
        self.survey = jax.device_get(jax.jit(jax.vmap(self._from_prior))(keys(rng, _SURVEY)))
        refusals.check_priors_are_densities(self, self.survey)
        self.few = rows_of(self.survey, slice(_FEW_DRAWS))
        self.inspections = []
        for split in map(self.batcher.split, self.probes):
            answer = first_row(self.over(simulate, [split], keys(rng, 1, 1), rows_of(self.few, slice(1))), 2)
            self.inspections.append(self.inspect(self.few, split, answer))
        self.moving: tuple[str, ...] = ()
        self.remembers_answers = False
        with_moving_support = self._follow_the_state() if stepped else set()
        self._check_independence()
        first, *others = probed = self.inspections
        self.curves = tuple(
            name
            for name, values in first.derived.items()
            if any(differ(values, other.derived.get(name, np.nan)) for other in others)
        )
        if not others and (only := self.first).leaves:  # With nothing to compare, follow the arithmetic.
            uses = eval_provenance(
                lambda leaves: self.inspected(only.form.rebuild(leaves), self.answers, self.latents).derived,
                leaves=only.leaves,
            )
            self.curves = tuple(name for name in first.derived if uses[name])
        self.derived = tuple(name for name in first.derived if name not in (*self.curves, *self.moving))
        self.scaled = {name for inspection in probed for name in inspection.scaled}
        undefined = {
            name: [np.isnan(inspection.log_densities.get(name, 0)).mean() for inspection in probed]
            for name in first.log_densities
        }
        self.undefined = [name for name, shares in undefined.items() if np.mean(shares) > 0.05]
        wide = self.inspect(self.survey)
        self.shifting = with_moving_support | {
            name
            for inspection in (wide, *others)
            for name, ends in inspection.supports.items()
            if (ends != ends[0]).any()
        }
        self.ends = {
            name: np.array([support[:, 0].min(), support[:, 1].max()])
            for name, support in wide.supports.items()
        }
        self.discrete = self.outline.discrete | {
            name for name in self.derived if _is_discrete(wide.derived[name])
        }
        whole = {name for name, part in wide.derived.items() if part.dtype.kind != "f"}
        self.discrete |= whole.intersection(self.moving)
        self.circles = angles.circles(self, wide.derived)

    def changed(self, model: Model, priors: Mapping[str, Distribution]) -> Program:
        """The program of the same designs and answers, for a model that wraps this one or has other priors."""
        return Program(model, self.designs, list(self.answers), priors, self.stepped)

    def depending(self, on: Sequence[str]) -> list[str]:
        """The sites whose density changes with some of the latents ``on``."""
        one, other = (self.inspect(values).log_densities for values in (self.few, self._shuffled(on)))
        return [name for name in (*self.latents, *self.outline.evidence) if differ(one[name], other[name])]

    def following(self, latents: Sequence[str]) -> list[str]:
        """The deterministic sites that change with some latents."""
        one, other = (self.inspect(values).derived for values in (self.few, self._shuffled(latents)))
        return [name for name in self.derived if differ(one[name], other[name])]

    @property
    def continuous(self) -> list[str]:
        """The latents that are not discrete."""
        return [name for name in self.latents if name not in self.discrete]

    @cached_property
    def children(self) -> frozenset[str]:
        """The latents whose prior depends on another."""
        pairs = ((parent, name) for parent in self.latents for name in self.depending([parent]))
        return frozenset(name for parent, name in pairs if name != parent and name in self.latents)

    def options(self, values: Values, splits: Sequence[Traceable], most: int) -> Values | None:
        """Every answer that may come at these designs and values, if there are at most ``most``."""
        if not self.answers.keys() <= self.outline.options.keys():
            return None
        ends = self.over(_extremes, splits, None, values, 64)
        axes = []
        for name, like in self.answers.items():
            listed, (low, high) = self.outline.options[name], (ends[name][:, 0].min(), ends[name][:, 1].max())
            if not high - low < most:
                return None
            axes += [widened(listed, low, high)] * like.size
        if math.prod(map(len, axes)) > most:
            return None
        table = np.array(list(itertools.product(*axes)))
        ends = np.cumsum([like.size for like in self.answers.values()])
        return {
            name: part.reshape(-1, *like.shape).astype(np.result_type(self.outline.options[name]))
            for (name, like), part in zip(
                self.answers.items(), np.split(table, ends[:-1], axis=1), strict=True
            )
        }

    def check_targets(self, target: Any) -> tuple[str, ...]:
        """The sites that an argument names. For None, all the fixed latents, or without any what moves."""
        if target is None:
            per_trial: Sequence[str] = self.stepped.per_trial if self.stepped else ()
            names = [*self.latents] or [name for name in self.moving if name not in per_trial] or [*per_trial]
            if not names:
                raise ValueError("the model has no site to aim at; mark its state with numpyro.deterministic")
        elif isinstance(target, list | tuple):
            names = list(target)
        else:
            names = [target]
        for name in names or [target]:
            if name in self.curves and name not in self.moving:
                raise ValueError(
                    f"the target {quoted(name)} changes with the design; aim at a site that does not"
                )
            if name not in (known := [*self.latents, *self.derived, *self.moving]):
                raise ValueError(f"{quoted(name)} is no latent site of the model, which has {listing(known)}")
        return tuple(dict.fromkeys(names))

    def with_derived(self, values: Values) -> Values:
        """The latents in the model's order, and then the sites derived from them."""
        derived = first_row(self.over(_derived, [self.first], None, values)) if self.derived else {}
        return {name: np.asarray(values[name]) for name in self.latents} | {
            name: derived[name] for name in self.derived
        }

    def sample(self, values: Values, weights: np.ndarray) -> Sample:
        """The posterior of every site, given weighted values of the latents."""
        return Sample(self.with_derived(values), weights, self.discrete, circles=self.circles)

    def _shuffled(self, latents: Sequence[str]) -> Values:
        return self.few | {name: np.roll(self.few[name], 1, axis=0) for name in latents}

    def _from_prior(self, key: Array) -> Values:
        model = handlers.substitute(self.model, substitute_fn=partial(anywhere, self.outline.flat))
        seeded = handlers.seed(handlers.substitute(model, self.answers), as_key(key))
        trace = handlers.trace(seeded).get_trace(self.designs.pool[0])
        return {name: trace[name]["value"] for name in self.latents} | ({KEY: ~key} if self.stepped else {})

    def _follow_the_state(self) -> set[str]:
        """Find what is `moving` by following the arithmetic. Returns the sites whose support moves."""
        if not self.batcher.compiles:
            raise ValueError(
                "the model needs its design as a Python value, so it cannot be compiled, as one with a state or "
                "per-trial latents must be; index jnp arrays rather than NumPy's, and branch with jnp.where"
            )

        def run(design: Any, carried: Values, answer: Values) -> tuple[Inspection, Values]:
            values = self.latents | carried
            return self.inspected(design, answer, values), self.step(design, answer, values).state

        moving, supports = set(), set()
        for design in self.one_of_each_form():
            uses, state = eval_provenance(partial(run, design), carried=self.carried, answer=self.answers)
            for name in (*self.latents, *self.outline.evidence):
                if "carried" in uses.log_densities[name]:
                    raise ValueError(
                        f"the site {quoted(name)} depends on the state or on a per-trial latent, so it cannot be the "
                        "same for every answer; name it in per_trial=, or in observed= if it is part of the answer"
                    )
            moving |= {name for name, sources in uses.derived.items() if sources}
            supports |= {name for name, sources in uses.supports.items() if sources}
            self.remembers_answers |= any(
                "answer" in each for each in (*state.values(), *uses.derived.values())
            )
        self.moving = tuple(name for name in self.inspections[0].derived if name in moving)
        return supports

    def _check_independence(self) -> None:
        found = [inspection.log_densities for inspection in self.inspections]
        moved = [
            name
            for name in (*self.latents, *self.outline.evidence)
            if any(differ(found[0][name], densities.get(name, 0)) for densities in found)
        ]
        if not moved and len(splits := self.batcher.splits) > len(self.probes):
            everywhere = self.over(_others, splits, None, rows_of(self.few, slice(4)), 256)
            moved = [
                name
                for name, densities in everywhere.items()
                if differ(densities, densities[[0] * len(densities)])
            ]
        if moved:
            raise ValueError(
                f"the site {quoted(moved[0])} depends on the design or the answer, and only an answer may; "
                f"if it is one, add it to observed={list(self.answers)}, and if it is drawn afresh for each answer, "
                "name it in per_trial="
            )


def _others(program: Program, design: Any, _: Any, values: Values) -> Values:
    """For `Program.over`: the log densities of the sites that are not the answer."""
    densities = inspections(program, design, None, (program.answers, values)).log_densities
    return {name: densities.get(name, jnp.zeros(4)) for name in (*program.latents, *program.outline.evidence)}


def _derived(program: Program, design: Any, _: Any, values: Values) -> Values:
    derived = inspections(program, design, None, (program.answers, values)).derived
    return {name: derived[name] for name in program.derived}


def _extremes(program: Program, design: Any, _: Any, values: Values) -> Values:
    """For `Program.over`: the least and the greatest value that each site of the answer can take."""
    supports = inspections(program, design, None, (program.answers, values)).supports
    return {
        name: jnp.stack([jnp.nanmin(supports[name][:, 0]), jnp.nanmax(supports[name][:, 1])])
        for name in program.answers
    }


def widened(options: np.ndarray, low: float, high: float) -> np.ndarray:
    """A finite support as one run showed it, and the whole numbers by which it may reach further."""
    beyond = np.arange(int(low), int(high) + 1)
    return np.union1d(options, beyond[(beyond < options.min()) | (beyond > options.max())])


def _is_discrete(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool((values % 1 == 0).all()) or len(np.unique(values)) <= _FEW_VALUES
