"""The search for the commit at which a test began to fail more often, or a number moved."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_gbs._core import storage
from bayes_gbs._core.choice import Choose, filler_for
from bayes_gbs._core.loop import Loop
from bayes_gbs._core.result import Result
from bayes_gbs._core.resuming import resume
from bayes_gbs._core.rules import Allow
from bayes_gbs._core.saved import Saved
from bayes_gbs._core.stopping import StoppingRule
from bayes_gbs._jobs.bisection.belief import CulpritBelief
from bayes_gbs._jobs.bisection.choice import ForWorker
from bayes_gbs._jobs.bisection.earlier import Sitting as Sitting
from bayes_gbs._jobs.bisection.earlier import checked_hint, earlier_runs, from_runs
from bayes_gbs._jobs.bisection.failures import FailureBelief
from bayes_gbs._jobs.bisection.findings import findings, not_reproduced
from bayes_gbs._jobs.bisection.history import History
from bayes_gbs._jobs.bisection.normal_noise import NormalNoise
from bayes_gbs._jobs.bisection.numbers import NumberBelief
from bayes_gbs._jobs.bisection.rates import Rate, RatePrior
from bayes_gbs._support.checks import within
from bayes_gbs._support.packing import pack, unpack
from bayes_gbs._support.text import listing, quoted
from bayes_gbs.models._constants.bisection import DIRECTIONS

if TYPE_CHECKING:
    from pandas import Series

#: Settings that are saved only where they differ, so that a plain search is saved as it always was.
_USUAL: dict[str, Any] = {"outcome": "failure", "direction": "up", "rates": None, "earlier": []}


class Bisection(Loop[CulpritBelief]):
    """Find the first changed commit from test runs that fail only sometimes, or from noisy numbers.

    The culprit and its descendants fail at one unknown rate and all other commits at another, or else nothing
    changed. Runs may come in bursts, and each commit may have a rate of its own (`bayes_gbs.models.flaky_runs`).
    Numbers have two levels, normal noise with stalls and perhaps a drift (`bayes_gbs.models.shifted_numbers`), or
    noise of any shape, whose level, spread or share of slow runs may change (`bayes_gbs.models.resampled_numbers`).

    A query is a commit, and may be asked many times. Its answer is True if the test failed and False if it passed,
    or the number. None says that the commit is untestable, which is no evidence and leaves it a suspect. Tell the
    runs in the order in which they were made. Commits are chosen by information per unit of cost.

    ``result.best`` holds the leading suspect, with any that only untestable commits could separate from it.
    ``"no_fit"`` means that nothing changed in the direction sought; `findings` tells if it did in the other. If no
    run failed, it means only that the failure was not reproduced, and ``result.notes`` says what rate is ruled out.
    ``"exhausted"`` means that untestable commits hide whether anything did, or that uneven rates leave suspects
    which more runs would not separate. Whatever the probabilities, a culprit is named only after two answers that
    differ, and ``"no_fit"`` is reported only after a few runs at both ends.

    Parameters
    ----------
    history
        A networkx DiGraph with edges from parent to child, of at most 2 million commits. Its sources are good,
        and its one sink is bad. Every commit but the sources is a suspect. A list, oldest first, is a line.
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
        A difference in the failure rate that counts as a change, up to 0.5. So does a tripling, if it adds 0.03 of
        this: by default, 0.3% counts where one side never fails. Numbers do not use it.
    outcome
        "failure" or "number".
    direction
        Whether the rate or the number went "up" or "down" at the culprit, or "either".
    rates
        A hint at the failure rates, as (before, after) or as `rates` returns them. Unless the direction is
        "either", it says which of the two is which. A right hint saves runs, and a wrong one is outweighed.
    earlier
        (commit, answer) pairs from elsewhere, such as CI. They are evidence, but no part of the history or the
        budget. Passes and failures count as independent. Numbers count as one series, from a machine whose
        level may differ.
    policy, stop, allow
        As for any `Loop`.

    Examples
    --------
    >>> Bisection(range(100), seed=0).run(lambda commit: commit >= 42).best
    (42,)
    >>> sizes = {"1.0": 812, "1.1": 812, "1.2": 1490, "2.0": 1490}
    >>> Bisection(list(sizes), outcome="number", seed=0).run(sizes.get).best
    ('1.2',)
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
        outcome: str = "failure",
        direction: str = "up",
        rates: Any = None,
        earlier: Any = (),
        policy: str | Choose | None = None,
        stop: StoppingRule | None = None,
        allow: Allow | None = None,
    ) -> None:
        switch_cost = within("switch_cost", switch_cost, 0, np.inf, "[)")
        self._least_difference = within("least_difference", least_difference, 0.001, 0.5)
        for name, value, options in (
            ("outcome", outcome, ["failure", "number"]),
            ("direction", direction, [*DIRECTIONS]),
        ):
            if not isinstance(value, str) or value not in options:
                raise ValueError(f"{name} must be one of {listing(options)}, not {quoted(value)}")
        if outcome == "number" and rates is not None:
            raise ValueError("rates is a hint at failure rates, and numbers need none; leave it out")
        self._outcome = outcome
        self._hint = checked_hint(rates, direction)
        commits = history if isinstance(history, History) else History.from_graph(history)
        start = commits, prior.weights if isinstance(prior, _SavedPrior) else commits.prior(prior), direction
        belief: CulpritBelief = (
            NumberBelief.start(*start, normal=NormalNoise(direction))
            if outcome == "number"
            else FailureBelief.start(
                *start, rate_prior=RatePrior(self._least_difference, direction, self._hint)
            )
        )
        confidence = None if confidence is None else within("confidence", confidence, 0, 1, "(]")
        belief = replace(belief, switch_cost=switch_cost, confidence=confidence)
        belief = belief.with_runs(earlier_runs(belief, earlier, in_series=outcome == "number"))
        super().__init__(
            belief, policy=policy, stop=stop, allow=allow, confidence=confidence, budget=budget, seed=seed
        )

    @property
    def outcome(self) -> str:
        """What an answer is: "failure" or "number"."""
        return self._outcome

    @property
    def direction(self) -> str:
        """The change that is sought: "up", "down" or "either"."""
        return self.initial.direction

    @property
    def least_difference(self) -> float:
        """The difference in the failure rate that counts as a change, whatever the ratio."""
        return self._least_difference

    @property
    def posterior(self) -> Series:
        """The probability that each suspect is the culprit. What it lacks of 1 is that nothing changed."""
        import pandas as pd

        index = pd.Index(self.belief.hypotheses, name="commit", tupleize_cols=False)
        return pd.Series(self.belief.posterior, index, name="probability")

    def rates(self, interval: float = 0.9) -> dict[str, Rate]:
        """The failure rates ``"before"`` and ``"after"`` the culprit, each as (mean, low, high).

        They average over every suspect and over "nothing changed", under which the two are equal. Where commits
        differ, a side's rate is that of its median commit.

        Parameters
        ----------
        interval
            The probability that a rate lies between its ``low`` and ``high``.
        """
        if not isinstance(self.belief, FailureBelief):
            raise ValueError("a search by numbers has no failure rates; call levels()")
        return self._by_side(interval)

    def levels(self, interval: float = 0.9) -> dict[str, Rate]:
        """The usual number ``"before"`` and ``"after"`` the culprit, and the ``"change"``, each as (mean, low, high).

        They average over every suspect and over "nothing changed". Stalls are left out, and on a machine that drifts
        the levels are those at the last run. All are NaN until three numbers are told.

        Parameters
        ----------
        interval
            The probability that a value lies between its ``low`` and ``high``.
        """
        if not isinstance(self.belief, NumberBelief):
            raise ValueError(
                'a search by passes and failures has no levels; call rates(), or give outcome="number"'
            )
        return self._by_side(interval)

    def _by_side(self, interval: float) -> dict[str, Rate]:
        rows = self.belief.estimates(within("interval", interval, 0, 1, "()"))
        return {row.name: Rate(row.mean, row.low, row.high) for row in rows}

    def findings(self) -> dict[str, float]:
        """The probability of each thing, besides the culprit, that the runs may have shown.

        ``"bursts"``: failures come in spells. ``"uneven"``: the rate varies among the commits on one side.
        ``"drift"``: the machine's numbers drift. ``"opposite"``: the change went the other way than ``direction``.
        ``"second_change"``: another commit changed it too. ``"level"``, ``"spread"`` and ``"share"``: what a commit
        changed is the usual number, how widely numbers vary, or the share of slow runs. Those that
        cannot apply are left out.
        """
        return findings(self.belief)

    def _described(self, result: Result) -> Result:
        note = None if result.reason == "running" else not_reproduced(self.belief)
        return result if note is None else replace(result, notes=(note,))

    def _job_settings(self) -> dict[str, Any]:
        options = {
            "outcome": self._outcome,
            "direction": self.direction,
            "rates": self._hint and list(self._hint),
            "earlier": [list(run) for run in self.initial.runs],
        }
        return (
            {
                "switch_cost": self.initial.switch_cost,
                "least_difference": self._least_difference,
                "key": self.initial.commits.key,
                "prior": self._packed_prior,
                "graph": self.initial.commits.saved,
            }
            | {name: value for name, value in options.items() if value != _USUAL[name]}
            | self._policy_setting()
        )

    def _ask_beside(self, pending: Sequence[Hashable], held: Collection[Hashable], switch_cost: float) -> Any:
        """`ask_batch` for one of several workers, which has the commits ``held`` built; None if it should wait."""
        belief, result = self.belief, self.result
        if result.reason != "running" or (
            self.budget is not None and result.n_queries + len(pending) >= self.budget
        ):
            return None
        numbers = belief.commits.numbers
        policy = ForWorker([numbers[commit] for commit in held if commit in numbers], switch_cost)
        commit = filler_for(policy, belief, self._rng(len(pending))).next(
            list(map(belief.index, pending)), None
        )
        return None if commit is None else belief.queries[commit]

    @cached_property
    def _packed_prior(self) -> dict[str, Any]:
        return pack(self.initial.prior)


class _SavedPrior(NamedTuple):
    """Weights by number, to be taken as they are: normalising again could move a last digit."""

    weights: np.ndarray


def resumed(saved: Saved, **rules: Any) -> tuple[Bisection, list[str]]:
    """A saved bisection, and no notes, since its file holds the commits."""
    settings = saved.settings
    commits, prior = History.from_saved(settings["graph"]), unpack(settings["prior"])
    if not np.allclose(commits.prior(prior), prior, rtol=1e-9, atol=0):
        raise ValueError("its prior is damaged; restore a copy")
    commits.key = settings["key"]
    settings = _USUAL | settings
    options = {
        name: settings[name] for name in ("switch_cost", "least_difference", "outcome", "direction", "rates")
    }
    options |= storage.loop_arguments(settings, **rules)
    earlier = from_runs(settings["earlier"], commits.names)
    bisection = Bisection(commits, prior=_SavedPrior(prior), earlier=earlier, **options)
    resume(bisection, saved)
    return bisection, []
