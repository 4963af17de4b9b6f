"""A problem that is a user's model."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from typing import Any

from bayes_gbs._experiments.narrowing import ModelNarrowing
from bayes_gbs._experiments.setup import Setup, has_laws
from bayes_gbs._finite.problem import Problem, names_sites
from bayes_gbs._support.checks import distribution
from bayes_gbs._support.text import listing, quoted


class Experiment(Problem, ABC):
    """A problem that is built from the `Setup` of a user's model."""

    setup: Setup

    @classmethod
    @abstractmethod
    def of(cls, setup: Setup) -> Experiment:
        """The problem of a setup."""

    def replace(self, *, noise: Any = None, prior: Any = None) -> Any:
        if noise is not None:
            raise ValueError("noise does not apply: this problem's likelihood holds its own noise")
        setup, latents = self.setup, list(self.setup.program.latents)
        if hasattr(prior, "log_prob") and len(setup.targets) == 1 and setup.targets[0] in latents:
            prior = {setup.targets[0]: prior}
        if prior is None:
            return self
        if has_laws(prior) or names_sites(prior, latents, self.hypotheses):
            return self.of(setup.with_priors(dict(prior)))
        if setup.rows is None or (
            hasattr(prior, "log_prob") and len(setup.targets) > 1 and not prior.event_shape
        ):
            raise ValueError(
                f"prior must map some of the sites {listing(latents)} to NumPyro distributions, not be {quoted(prior)}"
            )
        return self.reweighted(
            dataclasses.replace(setup, weights=distribution("prior", prior, self.hypotheses))
        )

    def reweighted(self, setup: Setup) -> Experiment:
        """The problem of a setup that differs only in its ``weights``."""
        return self.of(setup)

    def _narrowing(self) -> ModelNarrowing:
        return ModelNarrowing(self)
