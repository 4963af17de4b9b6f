"""What the runs so far say about the culprit and the rates, and what another run would add."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_gbs._jobs.bisection.ancestry import Ancestry
from bayes_gbs._jobs.bisection.rates import MOMENTS, UNCHANGED, RatePrior
from bayes_gbs._numerics.information import binary_entropy, log, normalised


class Posterior(NamedTuple):
    """Suspects with the same counts of runs share a kind, and with it a row of ``before`` and ``after``."""

    #: P(commit is the culprit), and P(nothing changed).
    culprit: np.ndarray
    unchanged: float
    kind: np.ndarray
    #: P(rate | culprit), kinds by rates; and P(rate | nothing changed).
    before: np.ndarray
    after: np.ndarray
    constant: np.ndarray


@dataclass(frozen=True, eq=False)
class Evidence:
    """The immutable state of a bisection."""

    ancestry: Ancestry
    prior: np.ndarray
    rate_prior: RatePrior
    #: The (failures, passes) of all runs, and for each commit of the runs on its descendants.
    total: np.ndarray
    downstream: np.ndarray
    #: Every commit that was tried, and whether it could be tested the last time.
    tried: dict[int, bool]
    #: The commit of the last answer.
    current: int | None = None
    runs_on_sources: int = 0

    @classmethod
    def start(cls, ancestry: Ancestry, prior: np.ndarray, rate_prior: RatePrior) -> Evidence:
        """Before any run."""
        return cls(ancestry, prior, rate_prior, np.zeros(2, int), np.zeros((2, ancestry.size), int), {})

    def after(self, answers: list[tuple[int, bool | None]]) -> Evidence:
        """With more (commit, failed) answers."""
        counts: dict[int, np.ndarray] = {}
        for commit, failed in answers:
            if failed is not None:
                counts.setdefault(commit, np.zeros(2, int))[0 if failed else 1] += 1
        downstream = self.downstream.copy()
        for commit, count in counts.items():
            downstream += count[:, None] * self.ancestry.mask(commit)
        return replace(
            self,
            total=self.total + sum(counts.values()),
            downstream=downstream,
            tried=self.tried | {commit: failed is not None for commit, failed in answers},
            current=answers[-1][0] if answers else self.current,
            runs_on_sources=self.runs_on_sources
            + sum(int(count.sum()) for commit, count in counts.items() if commit < self.ancestry.n_sources),
        )

    @cached_property
    def untestable(self) -> list[int]:
        """In increasing order."""
        return sorted(commit for commit, testable in self.tried.items() if not testable)

    @cached_property
    def posterior(self) -> Posterior:
        """Exact, for the rates on their grid."""
        base = self.total[1] + 1
        codes, kind = np.unique(self.downstream[0] * base + self.downstream[1], return_inverse=True)
        new = np.stack(np.divmod(codes, base), axis=1)
        log_evidence, before, after = self.rate_prior.given_change(self.total - new, new)
        log_unchanged, constant = self.rate_prior.given_no_change(self.total)
        log_culprit = log((1 - UNCHANGED) * self.prior) + log_evidence[kind]
        mass = np.exp(normalised(np.append(log_culprit, np.log(UNCHANGED) + log_unchanged)))
        return Posterior(mass[:-1], float(mass[-1]), kind, before, after, constant)

    @cached_property
    def forecast(self) -> tuple[np.ndarray, np.ndarray]:
        """For a run on each commit: its chance of failing, and its information about culprit and rates.

        The information is H(E rate) − E H(rate), and both expectations are sums over the commit's ancestors.
        """
        culprit, unchanged, kind, before, after, constant = self.posterior
        old, rise = before @ MOMENTS, (after - before) @ MOMENTS
        if_good = np.bincount(kind, culprit) @ old + unchanged * (constant @ MOMENTS)
        chance, noise = (if_good[i] + self.ancestry.sums(culprit * rise[kind, i]) for i in range(2))
        chance = chance.clip(0, 1)
        return chance, np.maximum(binary_entropy(chance) - noise, 0)
