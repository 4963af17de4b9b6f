"""The search for the commit at which a test began to fail more often."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import length_hint
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayes_gbs._jobs.bisection.choice import best_buy, unchecked_end
from bayes_gbs._jobs.bisection.evidence import Evidence
from bayes_gbs._jobs.bisection.history import History
from bayes_gbs._jobs.bisection.rates import UNCHANGED, Rate, RatePrior, summary
from bayes_gbs._jobs.bisection.untestable import Groups, inseparable
from bayes_gbs._numerics.checks import distribution, within
from bayes_gbs._numerics.encoding import pack, unpack
from bayes_gbs._numerics.text import quoted
from bayes_gbs._search.loop import Loop, Told, Verdict, tied_best
from bayes_gbs._search.result import Reason

if TYPE_CHECKING:
    from pandas import Series


class Bisection(Loop[Evidence]):
    """Find the first bad commit from test runs that fail only sometimes.

    The culprit and its descendants fail at one unknown rate and all other commits at a lower one, or else
    nothing changed (`bayes_gbs.models.flaky_bisection`). A query is a commit, and may be asked many times.
    Its answer is True if the test failed, False if it passed, and None if the commit is untestable, which is
    no evidence and leaves it a suspect. Commits are chosen by information per unit of cost.

    ``result.best`` holds the leading suspect, with any that only untestable commits could separate from it.
    ``"no_fit"`` means that nothing changed, and ``"exhausted"`` that untestable commits hide whether it did.
    Whatever the probabilities, blame takes one failure and one pass, and ``"no_fit"`` a few runs at both ends.

    Parameters
    ----------
    history
        A networkx DiGraph with edges from parent to child, of at most 2 million commits. Its sources are good,
        and its one sink is bad. Every commit but the sources is a suspect.
    confidence
        Stop once ``result.best``, or "nothing changed", is this probable. None never stops for being sure.
    budget
        The most test runs to ask for.
    switch_cost
        The cost of moving to another commit, in test runs.
    seed
        Breaks ties.
    prior
        A weight for each suspect, keyed by commit or in the graph's order. Sources may be included, and
        their weights are not used. None is uniform.
    least_difference
        The smallest rise in the failure rate that counts as a change, up to 0.5. Where old commits never
        fail, half of it counts.

    Examples
    --------
    >>> import networkx as nx
    >>> history = nx.path_graph(100, create_using=nx.DiGraph)
    >>> Bisection(history, seed=0).run(lambda commit: commit >= 42).best
    (42,)
    """

    _kind = "bisection"

    def __init__(
        self,
        history: Any,
        *,
        confidence: float | None = 0.95,
        budget: int | None = None,
        switch_cost: float = 0.0,
        seed: int | None = None,
        prior: Any = None,
        least_difference: float = 0.1,
    ) -> None:
        self._switch_cost = within("switch_cost", switch_cost, 0, np.inf, "[)")
        self._rate_prior = RatePrior(within("least_difference", least_difference, 0.001, 0.5))
        self._commits = history if isinstance(history, History) else History.from_graph(history)
        self._prior = _prior_over(self._commits, prior, history)
        self._packed_prior: dict[str, Any] | None = None
        #: Says what the answers are answers to, for a caller that resumes from a file.
        self._key: str | None = None
        self._grouped: tuple[list[int], Groups] | None = None
        super().__init__(confidence=confidence, budget=budget, seed=seed)

    @property
    def posterior(self) -> Series:
        """The probability that each suspect is the culprit. What it lacks of 1 is that nothing changed."""
        import pandas as pd

        suspects = self._commits.suspects
        mass = self._state.posterior.culprit[[self._commits.numbers[name] for name in suspects]]
        return pd.Series(mass, pd.Index(suspects, name="commit", tupleize_cols=False), name="probability")

    def rates(self, interval: float = 0.9) -> dict[str, Rate]:
        """The failure rates ``"before"`` and ``"after"`` the culprit, each as (mean, low, high).

        They average over every suspect and over "nothing changed", under which the two are equal.

        Parameters
        ----------
        interval
            The probability that a rate lies between its ``low`` and ``high``.
        """
        interval = within("interval", interval, 0, 1, "()")
        culprit, unchanged, kind, before, after, constant = self._state.posterior
        weights = np.bincount(kind, culprit)
        sides = {"before": before, "after": after}
        return {
            side: summary(weights @ rows + unchanged * constant, interval) for side, rows in sides.items()
        }

    def _leaders(self, most: int) -> list[tuple[tuple[Any, ...], float]]:
        """The most probable groups of inseparable suspects, with their probabilities."""
        label = self._groups(self._state).label
        mass = np.bincount(label, self._state.posterior.culprit)
        order = np.argsort(-mass, kind="stable")[:most]
        return [(self._members(label, group), min(float(mass[group]), 1.0)) for group in order if mass[group]]

    def _ask_beside(self, pending: Sequence[Any], current: Any, switch_cost: float) -> Any:
        """The commit for one of several workers, which has ``current`` checked out; None if it should wait.

        The runs that are still going on, at the commits ``pending``, are given answers drawn from the forecast.
        """
        n_runs = self._n_queries + len(pending)
        if self.result.reason != "running" or (self._budget is not None and n_runs >= self._budget):
            return None
        state, rng = self._state, np.random.default_rng([self._seed, len(self._log), len(pending)])
        for commit in map(self._index, pending):
            if state.tried.get(commit, True):
                state = state.after([(commit, bool(rng.random() < state.forecast[0][commit]))])
        return self._name(self._best(state, self._commits.numbers.get(current), switch_cost, rng))

    def _start(self) -> Evidence:
        return Evidence.start(self._commits.ancestry, self._prior, self._rate_prior)

    def _update(self, state: Evidence, query: int, answer: bool | None) -> Evidence:
        return state.after([(query, answer)])

    def _replay(self, answers: Sequence[Told]) -> Evidence:
        return self._start().after(list(answers))

    def _repeatable(self) -> bool:
        return True

    def _choose(self, state: Evidence, rng: np.random.Generator) -> int | None:
        return None if self._exhausted(state) else self._best(state, state.current, self._switch_cost, rng)

    def _best(
        self, state: Evidence, current: int | None, switch_cost: float, rng: np.random.Generator
    ) -> int:
        end = unchecked_end(state) if self._looks_unchanged(state) else None
        return best_buy(state, current, switch_cost, rng) if end is None else end

    def _looks_unchanged(self, state: Evidence) -> bool:
        """Whether it is sure that nothing changed, as far as testable commits can show."""
        culprit, unchanged = state.posterior[:2]
        return self._sure(unchanged + culprit[self._groups(state).hidden].sum())

    def _reason(self, verdict: Verdict) -> Reason:
        """The prior alone ends no search: blame takes a failure and a pass, and acquittal runs at both ends."""
        if not self._state.total.all():
            verdict = verdict._replace(probability=None)
        if unchecked_end(self._state) is not None:
            verdict = verdict._replace(none_of_these=0.0)
        return super()._reason(verdict)

    def _exhausted(self, state: Evidence) -> bool:
        return bool(state.untestable) and not self._prior[~self._groups(state).hidden].any()

    def _summarise(self, state: Evidence) -> Verdict:
        culprit, unchanged = state.posterior[:2]
        label, hidden = self._groups(state)
        mass = np.bincount(label, culprit)
        leader = tied_best(mass if mass.any() else np.bincount(label, self._prior))[0]
        verdict = Verdict(self._members(label, leader), min(float(mass[leader]), 1.0), unchanged)
        if not self._prior[hidden].any():
            return verdict
        # Only the prior can favour "nothing changed" over a hidden culprit, unless the rate is one that no
        # change allows. A prior alone is no ground for either conclusion.
        prior_odds = self._prior[hidden].sum() * (1 - UNCHANGED) / UNCHANGED
        refuted = culprit[hidden].sum() < 0.1 * prior_odds * unchanged
        stuck = self._exhausted(state) or (self._looks_unchanged(state) and unchecked_end(state) is None)
        return verdict._replace(stop="exhausted") if stuck and not refuted else verdict

    def _groups(self, state: Evidence) -> Groups:
        if self._grouped is None or self._grouped[0] != state.untestable:
            self._grouped = state.untestable, inseparable(state.ancestry, state.untestable)
        return self._grouped[1]

    def _members(self, label: np.ndarray, group: int) -> tuple[Any, ...]:
        return tuple(
            self._name(int(commit)) for commit in np.flatnonzero((label == group) & (self._prior > 0))
        )

    def _index(self, query: Any) -> int:
        try:
            return self._commits.numbers[query]
        except (KeyError, TypeError):
            raise ValueError(f"{quoted(query)} is no commit of this history; name one of its nodes") from None

    def _name(self, query: int) -> Any:
        return self._commits.names[query]

    def _parse(self, query: int, answer: Any) -> bool:
        if isinstance(answer, bool | np.bool_) or (isinstance(answer, int | np.integer) and answer in (0, 1)):
            return bool(answer)
        raise ValueError(
            f"an answer is True (failed), False (passed) or None (untestable), not {quoted(answer)}"
        )

    def _settings(self) -> dict[str, Any]:
        self._packed_prior = self._packed_prior or pack(self._prior)
        return {
            "switch_cost": self._switch_cost,
            "least_difference": self._rate_prior.least_difference,
            "key": self._key,
            "prior": self._packed_prior,
            "graph": self._commits.saved,
        }

    @classmethod
    def _rebuild(cls, settings: dict[str, Any], problem: Any, policy: Any) -> Self:
        if problem is not None or policy is not None:
            raise ValueError("a bisection takes no problem or policy; leave them out")
        names = ("confidence", "budget", "switch_cost", "seed", "least_difference")
        commits, prior = History.from_saved(settings["graph"]), unpack(settings["prior"])
        bisection = cls(commits, **{name: settings[name] for name in names})
        if not np.allclose(_prior_over(commits, prior, commits.names), prior, rtol=1e-9, atol=0):
            raise ValueError("its prior is damaged; restore a copy")
        bisection._prior, bisection._key = (
            prior,
            settings["key"],
        )  # Normalising again could move a last digit.
        return bisection


def _prior_over(commits: History, weights: Any, nodes: Any) -> np.ndarray:
    """The prior in the commits' numbering, 0 at the sources. ``nodes`` is the order of weights for all commits."""
    n_sources, prior = commits.ancestry.n_sources, np.zeros(len(commits.names))
    if weights is None:
        prior[n_sources:] = 1 / len(commits.suspects)
        return prior
    sources = set(commits.names[:n_sources])
    if not isinstance(weights, Mapping) and length_hint(weights) == len(prior):
        names = list(nodes)
        weights = dict(zip(names, distribution("prior", weights, names), strict=True))
    if isinstance(weights, Mapping):
        weights = {name: weight for name, weight in weights.items() if name not in sources}
    prior[[commits.numbers[name] for name in commits.suspects]] = distribution(
        "prior", weights, commits.suspects
    )
    return prior
