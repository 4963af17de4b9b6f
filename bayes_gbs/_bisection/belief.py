"""What the runs so far say about the culprit and the rates, and what another run would add."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._bisection.ancestry import Ancestry
from bayes_gbs._bisection.history import History
from bayes_gbs._bisection.rates import MOMENTS, RatePrior
from bayes_gbs._bisection.untestable import Groups, inseparable
from bayes_gbs._core import criticism
from bayes_gbs._core.belief import Belief, Oracle, Summary, Told
from bayes_gbs._math.information import binary_entropy, log, normalised, tied_best
from bayes_gbs._math.priors import RATES, UNCHANGED
from bayes_gbs._support.text import quoted


class Changepoint(NamedTuple):
    """The posterior. Suspects with the same counts of runs share a kind, and a row of ``before`` and ``after``."""

    #: P(commit is the culprit), and P(nothing changed).
    culprit: np.ndarray
    unchanged: float
    kind: np.ndarray
    #: P(rate | culprit), kinds by rates; and P(rate | nothing changed).
    before: np.ndarray
    after: np.ndarray
    constant: np.ndarray


@dataclass(frozen=True, eq=False)
class CulpritBelief(Belief):
    """The belief of a `Bisection`. The counts of runs are its sufficient statistics."""

    commits: History
    prior: np.ndarray
    rate_prior: RatePrior
    #: The (failures, passes) of all runs, and for each commit of the runs on its descendants.
    total: np.ndarray
    downstream: np.ndarray
    groups: Groups
    #: Every commit that was tried, and whether it could be tested the last time.
    tried: dict[int, bool] = field(default_factory=dict)
    #: The untestable commits.
    closed: frozenset[int] = frozenset()
    #: The commit of the last answer.
    current: int | None = None
    runs_on_sources: int = 0

    @classmethod
    def start(cls, commits: History, prior: np.ndarray, rate_prior: RatePrior) -> CulpritBelief:
        """Before any run."""
        counts = np.zeros(2, int), np.zeros((2, commits.ancestry.size), int)
        return cls(commits, prior, rate_prior, *counts, inseparable(commits.ancestry, []))

    @property
    def ancestry(self) -> Ancestry:
        return self.commits.ancestry

    @property
    def queries(self) -> Sequence[Any]:
        return self.commits.names

    @property
    def hypotheses(self) -> Sequence[Any]:
        return self.commits.suspects

    @property
    def posterior(self) -> np.ndarray:
        return self.changepoint.culprit[self.commits.suspect_numbers]

    def update(self, query: int, answer: bool) -> CulpritBelief:
        return self.replay([(query, answer)])

    def after(self, query: int, answer: bool | None) -> CulpritBelief:
        """A commit that is tested after all is no longer closed."""
        return self.replay([(query, answer)])

    def replay(self, answers: Sequence[Told]) -> CulpritBelief:
        counts: dict[int, np.ndarray] = {}
        for commit, failed in answers:
            if failed is not None:
                counts.setdefault(commit, np.zeros(2, int))[0 if failed else 1] += 1
        downstream = self.downstream.copy() if counts else self.downstream
        for commit, count in counts.items():
            downstream += count[:, None] * self.ancestry.mask(commit)
        tried = self.tried | {commit: failed is not None for commit, failed in answers}
        untestable = frozenset(commit for commit, testable in tried.items() if not testable)
        on_sources = sum(
            int(count.sum()) for commit, count in counts.items() if commit < self.ancestry.n_sources
        )
        return replace(
            self,
            total=self.total + sum(counts.values()),
            downstream=downstream,
            groups=self.groups
            if untestable == self.closed
            else inseparable(self.ancestry, sorted(untestable)),
            tried=tried,
            closed=untestable,
            current=answers[-1][0] if answers else self.current,
            runs_on_sources=self.runs_on_sources + on_sources,
        )

    def index(self, query: Any) -> int:
        try:
            return self.commits.numbers[query]
        except (KeyError, TypeError):
            raise ValueError(f"{quoted(query)} is no commit of this history; name one of its nodes") from None

    def parse(self, query: int, answer: Any) -> bool:
        if isinstance(answer, bool | np.bool_) or (isinstance(answer, int | np.integer) and answer in (0, 1)):
            return bool(answer)
        raise ValueError(
            f"an answer is True (failed), False (passed) or None (untestable), not {quoted(answer)}"
        )

    @cached_property
    def changepoint(self) -> Changepoint:
        """Exact, for the rates on their grid."""
        base = self.total[1] + 1  # Each pair of counts is coded as one number, for `np.unique`.
        codes, kind = np.unique(self.downstream[0] * base + self.downstream[1], return_inverse=True)
        new = np.stack(np.divmod(codes, base), axis=1)
        log_evidence, before, after = self.rate_prior.given_change(self.total - new, new)
        log_unchanged, constant = self.rate_prior.given_no_change(self.total)
        log_culprit = log((1 - UNCHANGED) * self.prior) + log_evidence[kind]
        mass = np.exp(normalised(np.append(log_culprit, np.log(UNCHANGED) + log_unchanged)))
        return Changepoint(mass[:-1], float(mass[-1]), kind, before, after, constant)

    @cached_property
    def forecast(self) -> tuple[np.ndarray, np.ndarray]:
        """For a run on each commit: its chance of failing, and its information about culprit and rates.

        The information is H(E rate) − E H(rate), and both expectations are sums over the commit's ancestors.
        """
        culprit, unchanged, kind, before, after, constant = self.changepoint
        old, rise = before @ MOMENTS, (after - before) @ MOMENTS
        if_good = np.bincount(kind, culprit) @ old + unchanged * (constant @ MOMENTS)
        chance, noise = (if_good[i] + self.ancestry.sums(culprit * rise[kind, i]) for i in range(2))
        chance = chance.clip(0, 1)
        return chance, np.maximum(binary_entropy(chance) - noise, 0)

    def predictive(self, query: int) -> dict[bool, float]:
        fails = float(self.forecast[0][query])
        return {True: fails, False: 1 - fails}

    @property
    def information(self) -> np.ndarray:
        return self.forecast[1]

    @property
    def exhausted(self) -> bool:
        return bool(self.closed) and not self.prior[~self.groups.hidden].any()

    def summary(self, rng: np.random.Generator) -> Summary:
        mass = self._group_mass()
        leader = tied_best(mass if mass.any() else np.bincount(self.groups.label, self.prior))[0]
        return Summary(self._members(leader), min(float(mass[leader]), 1.0), self.changepoint.unchanged)

    def leaders(self, most: int) -> list[tuple[tuple[Any, ...], float]]:
        """The most probable groups of inseparable suspects, with their probabilities."""
        mass = self._group_mass()
        order = np.argsort(-mass, kind="stable")[:most]
        return [(self._members(group), min(float(mass[group]), 1.0)) for group in order if mass[group]]

    def with_prior(self, prior: Any) -> CulpritBelief:
        return replace(self, prior=self.commits.prior(prior))

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        """The rates are drawn given the culprit, and the runs are then independent."""
        if truth is None:
            rates = np.full(self.ancestry.size, rng.choice(RATES, p=self.changepoint.constant))
        else:
            culprit = self.index(truth)
            if culprit < self.ancestry.n_sources:
                raise ValueError(f"{quoted(truth)} is a good commit, which is no suspect")
            new = self.downstream[:, culprit]
            before, after = self.rate_prior.draw(self.total - new, new, rng)
            rates = np.where(
                self.ancestry.sums(np.arange(self.ancestry.size) == culprit) > 0.5, after, before
            )

        def run(commit: Any) -> bool | None:
            query = self.index(commit)
            return None if query in self.closed else bool(rng.random() < rates[query])

        return run

    def _group_mass(self) -> np.ndarray:
        return np.bincount(self.groups.label, self.changepoint.culprit)

    def _members(self, group: int) -> tuple[Any, ...]:
        members = np.flatnonzero((self.groups.label == group) & (self.prior > 0))
        return tuple(self.commits.names[commit] for commit in members.tolist())


@criticism.leave_one_out.register
def _leave_one_out(initial: CulpritBelief, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
    """A run is wrong if it failed on a good commit, or passed on a bad one."""
    scores, _ = criticism.leave_one_out.dispatch(Belief)(initial, answers)
    is_bad = initial.ancestry.sums(initial.replay(answers).changepoint.culprit).clip(0, 1)
    return scores, np.array([1 - is_bad[commit] if failed else is_bad[commit] for commit, failed in answers])
