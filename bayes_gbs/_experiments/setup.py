"""What `from_numpyro` was given, once it has been checked."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpyro.distributions import Distribution

from bayes_gbs._core.sample import Sample
from bayes_gbs._experiments import doubts
from bayes_gbs._experiments.coordinates import Coordinates
from bayes_gbs._experiments.outline import check_latent
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.rows import Rows, hypotheses_of
from bayes_gbs._experiments.runs import Values
from bayes_gbs._experiments.sources import Sources
from bayes_gbs._support.text import listing, quoted

#: With at most this many possible answers, a design's worth is summed over them all.
_FEW_ANSWERS = 64


@dataclass(frozen=True, eq=False)
class Setup:
    """A model's latents are ``rows``, or else carried by ``particles``.

    ``weights`` are the user's own for the hypotheses, in place of those that the model gives them.
    """

    program: Program
    sources: Sources
    targets: tuple[str, ...]
    seed: int
    particles: int
    rows: Rows | None = None
    weights: np.ndarray | None = None

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.program, self.sources)

    def sharing(self, other: Setup) -> Setup:
        """Itself, with the compiled coordinates of another that has the same program and sources."""
        vars(self)["coordinates"] = other.coordinates
        return self

    @cached_property
    def options(self) -> Values | None:
        """Every answer, if they are few and always the same."""
        return None if self.program.shifting & self.program.answers.keys() else self.first_options

    @cached_property
    def first_options(self) -> Values | None:
        """Every answer that a few draws of the prior can give at the start, if they are few."""
        program = self.program
        splits = program.batcher.splits or list(map(program.batcher.split, program.designs.probes(256)))
        return program.options(program.few, splits, _FEW_ANSWERS)

    @cached_property
    def values(self) -> Values:
        """By site, the rows' latents as they were given, and the sites derived from them."""
        assert self.rows is not None
        return self.program.with_derived(self.rows.values) | self.rows.names

    @cached_property
    def stretches(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        assert self.rows is not None
        return doubts.stretches(self.program, self.sources, self.rows.names)

    def sample(self, weights: np.ndarray) -> Sample:
        """The posterior of every site, given the weight of each row."""
        return Sample(
            self.values, weights, self.program.discrete, self.stretches, self.program.circles, fixed=True
        )

    @cached_property
    def hypotheses(self) -> tuple[tuple[Hashable, ...], np.ndarray]:
        """The distinct values of the targets, and each row's place among them."""
        return hypotheses_of([self.values[name] for name in self.targets])

    @cached_property
    def prior(self) -> tuple[np.ndarray, np.ndarray]:
        """The weight of each hypothesis, and each row's share of its hypothesis."""
        assert self.rows is not None
        owner, log_prior = self.hypotheses[1], self.rows.log_prior(self.program)
        weight = np.exp(log_prior - log_prior.max())
        total = np.bincount(owner, weight)
        share = np.where(
            total[owner] > 0, weight / np.where(total > 0, total, 1)[owner], 1 / np.bincount(owner)[owner]
        )
        return total if self.weights is None else self.weights, share

    @cached_property
    def row_prior(self) -> np.ndarray:
        total, share = self.prior
        return (total / total.sum())[self.hypotheses[1]] * share

    def with_priors(self, priors: dict[str, Distribution]) -> Setup:
        """The setup under other priors of some sites. The rows stay, so that the hypotheses do."""
        old = self.program
        check_latent(list(priors), list(old.latents))
        program = old.changed(old.model.model, old.model.priors | checked_priors(priors))
        if changed := [name for name in priors if (name in old.discrete) != (name in program.discrete)]:
            raise ValueError(
                f"the prior of {listing(changed)} must be discrete if the site is, and only then"
            )
        if self.rows is None:
            drawn = {name: draws for name, draws in self.sources.drawn.items() if name not in priors}
            return replace(self, program=program, sources=replace(self.sources, drawn=drawn))
        for name in set(priors) & set(self.sources.left(old)):
            if not np.isin(program.survey[name], self.rows.names[name]).all():
                raise ValueError(
                    f"the prior of {quoted(name)} takes values that the problem does not list; give it to from_numpyro"
                )
        return replace(
            self, program=program, weights=None if priors.keys() & set(self.targets) else self.weights
        )

    @cached_property
    def checksums(self) -> dict[Any, Any]:
        """What `fingerprint` has worked out so far: of the whole under None, and of the model at each query."""
        return {}


def has_laws(prior: Any) -> bool:
    """Whether a prior maps sites to distributions."""
    return isinstance(prior, Mapping) and any(hasattr(law, "log_prob") for law in prior.values())


def checked_priors(priors: Any) -> dict[str, Distribution]:
    for name, law in priors.items():
        if not hasattr(law, "log_prob"):
            raise ValueError(f"the prior of {quoted(name)} must be a NumPyro distribution, not {quoted(law)}")
    return dict(priors)
