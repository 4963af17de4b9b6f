"""The search for the commit at which a test began to fail more often."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_gbs._bisection.belief import CulpritBelief
from bayes_gbs._bisection.choice import InformationPerCost, when_shown
from bayes_gbs._bisection.history import History
from bayes_gbs._bisection.rates import Rate, RatePrior, summary
from bayes_gbs._core.choice import further
from bayes_gbs._core.loop import Loop, step_rng
from bayes_gbs._support.checks import within
from bayes_gbs._support.packing import pack, unpack

if TYPE_CHECKING:
    from pandas import Series


class Bisection(Loop[CulpritBelief]):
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

    kind = "bisection"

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
        rate_prior = RatePrior(within("least_difference", least_difference, 0.001, 0.5))
        commits = history if isinstance(history, History) else History.from_graph(history)
        numbered = prior.weights if isinstance(prior, _SavedPrior) else commits.prior(prior)
        super().__init__(
            CulpritBelief.start(commits, numbered, rate_prior),
            policy=InformationPerCost(self._switch_cost, confidence),
            stop=when_shown,
            confidence=confidence,
            budget=budget,
            seed=seed,
        )

    @property
    def posterior(self) -> Series:
        """The probability that each suspect is the culprit. What it lacks of 1 is that nothing changed."""
        import pandas as pd

        index = pd.Index(self.belief.hypotheses, name="commit", tupleize_cols=False)
        return pd.Series(self.belief.posterior, index, name="probability")

    def rates(self, interval: float = 0.9) -> dict[str, Rate]:
        """The failure rates ``"before"`` and ``"after"`` the culprit, each as (mean, low, high).

        They average over every suspect and over "nothing changed", under which the two are equal.

        Parameters
        ----------
        interval
            The probability that a rate lies between its ``low`` and ``high``.
        """
        interval = within("interval", interval, 0, 1, "()")
        culprit, unchanged, kind, before, after, constant = self.belief.changepoint
        weights = np.bincount(kind, culprit)
        sides = {"before": before, "after": after}
        return {
            side: summary(weights @ rows + unchanged * constant, interval) for side, rows in sides.items()
        }

    def settings(self) -> dict[str, Any]:
        """The graph, the priors and the cost of a move."""
        return {
            "switch_cost": self._switch_cost,
            "least_difference": self.initial.rate_prior.least_difference,
            "key": self.initial.commits.key,
            "prior": self._packed_prior,
            "graph": self.initial.commits.saved,
        }

    @cached_property
    def _packed_prior(self) -> dict[str, Any]:
        return pack(self.initial.prior)


class _SavedPrior(NamedTuple):
    """Weights by number, to be taken as they are: normalising again could move a last digit."""

    weights: np.ndarray


def restore(settings: dict[str, Any]) -> Bisection:
    """A fresh bisection from its saved settings."""
    commits, prior = History.from_saved(settings["graph"]), unpack(settings["prior"])
    if not np.allclose(commits.prior(prior), prior, rtol=1e-9, atol=0):
        raise ValueError("its prior is damaged; restore a copy")
    commits.key = settings["key"]
    names = ("confidence", "budget", "switch_cost", "seed", "least_difference")
    return Bisection(commits, prior=_SavedPrior(prior), **{name: settings[name] for name in names})


def ask_beside(bisection: Bisection, pending: Sequence[Any], current: Any, switch_cost: float) -> Any:
    """`ask_batch` for one of several workers, which has ``current`` checked out; None if it should wait."""
    belief, result, budget = bisection.belief, bisection.result, bisection.budget
    if result.reason != "running" or (budget is not None and result.n_queries + len(pending) >= budget):
        return None
    policy = InformationPerCost(switch_cost, bisection.confidence)
    from_here = partial(policy.starting_at, belief.commits.numbers.get(current))
    (commit,) = further(
        from_here, belief, list(map(belief.index, pending)), 1, step_rng(bisection, len(pending))
    )
    return belief.queries[commit]
