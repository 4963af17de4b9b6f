"""Narrowing the search of a user's model: to some values of its target, to some designs, or to other priors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import handlers

from bayes_gbs._core.belief import Belief, Unlisted
from bayes_gbs._core.loop import Change
from bayes_gbs._experiments.handlers import Model
from bayes_gbs._experiments.setup import Setup, checked_priors, has_laws
from bayes_gbs._experiments.spelling import as_json
from bayes_gbs._finite.narrowing import Narrowing, net_change
from bayes_gbs._support.laws import family_of, from_family
from bayes_gbs._support.text import listing, quoted

#: If the particles show no more values of the target than this, any other is taken for a slip.
_FEW_VALUES = 64


@dataclass(frozen=True)
class ModelNarrowing(Narrowing):
    """Where nothing lists them, a change holds hypotheses and designs themselves. A prior may be a family by site."""

    problem: Any

    def hypotheses(self, names: Iterable[Any]) -> list[Any]:
        if len(self.problem.hypotheses):
            return super().hypotheses(names)
        start = self.problem.start
        if start.has_moving_target:
            raise ValueError(
                "a target that changes from one answer to the next cannot be narrowed; narrow a prior instead"
            )
        if start.is_continuous or self.problem.setup.sources.conditioned:
            raise ValueError(
                "particles can be narrowed only to values of a discrete target, and not if they come from draws=; "
                "narrow the prior instead, as in prior={site: dist.Uniform(0, 1)}"
            )
        seen = np.hstack(
            [start.sample.values[name].reshape(len(start.weights), -1) for name in start.targets]
        )
        seen = np.unique(seen, axis=0).astype(float).tolist()
        return [self._value(name, seen) for name in names]

    def subset(self, names: Iterable[Any]) -> list[Any] | None:
        return self.hypotheses(names)

    def _value(self, name: Any, seen: list[list[float]]) -> list[float]:
        """A value of the targets as one flat list."""
        parts = name if len(self.problem.setup.targets) > 1 and isinstance(name, tuple | list) else [name]
        numbers = np.concatenate([np.ravel(part) for part in parts])
        value = numbers.astype(float).tolist() if numbers.dtype.kind in "biuf" else []
        if len(value) != len(seen[0]) or (len(seen) <= _FEW_VALUES and value not in seen):
            values = [tuple(row) if len(row) > 1 else row[0] for row in seen[:_FEW_VALUES]]
            raise ValueError(
                f"{quoted(name)} is not a value of the target; give one such as {listing(values)}"
            )
        return value

    def queries(self, names: Iterable[Any]) -> list[Any]:
        belief = self.problem.initial_belief()
        queries = list(map(belief.index, names))
        if not len(self.problem.queries):
            return [as_json(query.name) for query in queries]
        if unlisted := [query.name for query in queries if isinstance(query, Unlisted)]:
            raise ValueError(f"{quoted(unlisted[0])} is not one of the listed designs; keep only those")
        return [belief.written(query, None)["query"] for query in sorted(queries)]

    def prior(self, prior: Any) -> Any:
        setup = self.problem.setup
        if (
            hasattr(prior, "log_prob")
            and len(setup.targets) == 1
            and setup.targets[0] in setup.program.latents
        ):
            prior = {setup.targets[0]: prior}
        if not has_laws(prior):
            return self.problem.replace(prior=prior).prior.tolist()
        families = {site: family_of(law) for site, law in checked_priors(prior).items()}
        if unsaved := [site for site, family in families.items() if family is None]:
            raise ValueError(
                f"the prior of {quoted(unsaved[0])} could not be saved with the search; give one whose parameters are "
                "plain numbers, or load the search with problem.replace(prior=...) and reanalyse=True"
            )
        return families

    def __call__(self, changes: Sequence[Change]) -> Belief:
        problem, change = self.problem, net_change(changes)
        if isinstance(change.get("prior"), dict):
            laws = {site: from_family(*family) for site, family in change.pop("prior").items()}
            problem = problem.replace(prior=laws)
        if change["out"] or change.keys() & {"prior", "hypotheses"}:
            problem = self._with_hypotheses(problem, change)
        if len(problem.queries) or "queries" not in change:
            return self._with_queries(problem.initial_belief(), change.get("queries"))
        return problem._offering(dict.fromkeys(map(problem.start.index, change["queries"]))).start

    def _with_hypotheses(self, problem: Any, change: Change) -> Any:
        """The problem under a change's weights, subset and rulings."""
        if len(problem.hypotheses):
            weights, out = self._kept_weights(change.get("prior", problem.prior), change)
            return problem.replace(prior=weights * ~out)
        setup: Setup = problem.setup
        model, old = setup.program.model, setup.program
        conditioned = _Conditioned(model.model, setup.targets, change.get("hypotheses"), change["out"])
        narrowed = replace(setup, program=old.changed(conditioned, model.priors))
        try:
            return problem.of(narrowed)
        except ValueError:
            raise ValueError(
                "that would leave no value of the target that the particles find; keep more"
            ) from None


@dataclass(frozen=True, eq=False)
class _Conditioned:
    """A model, given that its targets take one of the values ``kept``, if any are given, and none that is ``out``."""

    model: Model
    targets: tuple[str, ...]
    kept: list[list[float]] | None
    out: list[list[float]]

    def __call__(self, design: Any) -> None:
        with handlers.trace() as trace:
            self.model(design)
        value = jnp.concatenate([jnp.ravel(trace[name]["value"]) for name in self.targets])

        def is_among(values: list[list[float]]) -> Any:
            return (np.reshape(values, (-1, value.size)) == value).all(axis=1).any()

        is_possible = ~is_among(self.out) & (self.kept is None or is_among(self.kept))
        numpyro.factor("narrowed target", jnp.where(is_possible, 0.0, -jnp.inf))
