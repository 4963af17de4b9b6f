"""What the runs so far say about the culprit, whatever a run's answer is."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayes_gbs._core.belief import Belief, Oracle, Summary, Told
from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._core.work import StepWork
from bayes_gbs._jobs.bisection import choice
from bayes_gbs._jobs.bisection.ancestry import Ancestry
from bayes_gbs._jobs.bisection.history import History
from bayes_gbs._jobs.bisection.kinds import Kinds
from bayes_gbs._jobs.bisection.untestable import Groups, inseparable
from bayes_gbs._math.information import drawn, log, log_sum, normalised, surprise, tied_best
from bayes_gbs._support.text import quoted
from bayes_gbs.models._constants.bisection import DIRECTIONS

RUNS_AT_ENDS = 6
#: The runs to go are estimated from this many on. Searches take about this multiple of the floor, whatever the rates.
_RUNS_TO_ESTIMATE, _OVER_FLOOR = 10, 2.2


class Run(NamedTuple):
    """One answer. It ``follows`` the last unless it is the first of a sitting."""

    commit: int
    answer: Any
    follows: bool


class Changepoint(NamedTuple):
    """The posterior of the culprit."""

    #: P(commit is the culprit), and P(none is): nothing changed, or it changed the way that is not sought.
    culprit: np.ndarray
    unchanged: float
    #: P(commit made a change, either way); the probability of each of the `Kinds`, and last of no change at all.
    changed: np.ndarray
    by_kind: np.ndarray

    @property
    def opposite(self) -> float:
        """The probability of a change in the direction that is not sought."""
        return max(self.unchanged - float(self.by_kind[-1]), 0.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class CulpritBelief(Belief):
    """The belief of a `Bisection`. A subclass gives the likelihood of the runs for each kind of culprit."""

    commits: History
    prior: np.ndarray
    direction: str
    kinds: Kinds
    groups: Groups
    #: All the evidence, from earlier sittings too, and how much of it is on each commit.
    runs: tuple[Run, ...] = ()
    tally: Counter[int] = field(default_factory=Counter)
    #: Whether the next run follows the last.
    follows: bool = False
    #: Every commit that was tried, and whether it could be tested the last time.
    tried: dict[int, bool] = field(default_factory=dict)
    #: The untestable commits.
    closed: frozenset[int] = frozenset()
    #: The commit of the last answer.
    current: int | None = None
    #: The cost of moving to another commit, in runs, and the probability from which the ends are checked.
    switch_cost: float = 0.0
    confidence: float | None = None

    @classmethod
    def start(cls, commits: History, prior: np.ndarray, direction: str, **fields: Any) -> Self:
        """The belief before any run. ``fields`` are those that a subclass adds."""
        kinds = Kinds.start(commits.ancestry.size)
        groups = inseparable(commits.ancestry, [])
        return cls(commits=commits, prior=prior, direction=direction, kinds=kinds, groups=groups, **fields)

    @abstractmethod
    def _statistics(self, runs: Sequence[Run], kinds: Kinds, origin: np.ndarray) -> dict[str, Any]:
        """The subclass's fields after some more runs, which split the kinds as `Kinds.split` tells."""

    @property
    @abstractmethod
    def log_evidence(self) -> np.ndarray:
        """log P(runs, a change | kind) for each kind, and last log P(runs | no change)."""

    @property
    @abstractmethod
    def sought(self) -> np.ndarray:
        """For each kind, the probability that its change goes the way that is sought."""

    @property
    @abstractmethod
    def varies(self) -> bool:
        """Whether any two answers differ."""

    @property
    @abstractmethod
    def _predictive_by_side(self) -> np.ndarray:
        """The chances of the next run's answers on an untested commit: (good, bad) by kinds by answers."""

    @abstractmethod
    def blank(self, prior: np.ndarray) -> Self:
        """A search of the same commits in either direction, before any run and with no hint."""

    @abstractmethod
    def _world(self, kind: int | None, sought: bool, bad: np.ndarray, rng: np.random.Generator) -> Oracle:
        """Answers by commit number, with all else that is unknown drawn given the kind of change, or none."""

    @property
    def ancestry(self) -> Ancestry:
        return self.commits.ancestry

    @property
    def queries(self) -> Sequence[Any]:
        return self.commits.names

    @property
    def hypotheses(self) -> Sequence[Hashable]:
        return self.commits.suspects

    @property
    def posterior(self) -> np.ndarray:
        return self.changepoint.culprit[self.commits.suspect_numbers]

    def update(self, query: int, answer: Any) -> Self:
        return self.replay([(query, answer)])

    def after(self, query: int, answer: Any) -> Self:
        """A commit that is tested after all is no longer closed."""
        return self.replay([(query, answer)])

    def replay(self, answers: Sequence[Told]) -> Self:
        given = [(commit, answer) for commit, answer in answers if answer is not None]
        tried = self.tried | {commit: answer is not None for commit, answer in answers}
        untestable = frozenset(commit for commit, testable in tried.items() if not testable)
        same = untestable == self.closed
        return replace(
            self.with_runs([Run(*told, self.follows or i > 0) for i, told in enumerate(given)]),
            follows=self.follows or bool(given),
            groups=self.groups if same else inseparable(self.ancestry, sorted(untestable)),
            tried=tried,
            closed=untestable,
            current=answers[-1][0] if answers else self.current,
        )

    def with_runs(self, runs: Sequence[Run]) -> Self:
        """The belief with more evidence, which need not come from this search."""
        if not runs:
            return self
        kinds, origin = self.kinds.split(self.ancestry, (run.commit for run in runs))
        tally = self.tally + Counter(run.commit for run in runs)
        statistics = self._statistics(runs, kinds, origin)
        return replace(self, kinds=kinds, runs=(*self.runs, *runs), tally=tally, **statistics)

    def index(self, query: Any) -> int:
        try:
            return self.commits.numbers[query]
        except (KeyError, TypeError):
            raise ValueError(f"{quoted(query)} is no commit of this history; name one of its nodes") from None

    @cached_property
    def _kind_prior(self) -> np.ndarray:
        return np.bincount(self.kinds.kind, self.prior)

    @cached_property
    def _log_joint(self) -> np.ndarray:
        return log(np.append(self._kind_prior, 1 - sum(DIRECTIONS[self.direction]))) + self.log_evidence

    @property
    def log_marginal(self) -> float:
        """The log probability of all the runs."""
        return float(log_sum(self._log_joint))

    @cached_property
    def changepoint(self) -> Changepoint:
        mass = np.exp(normalised(self._log_joint))
        per_prior = mass[:-1] / np.where(self._kind_prior > 0, self._kind_prior, 1)
        culprit, changed = (
            self.prior * per_kind[self.kinds.kind] for per_kind in (per_prior * self.sought, per_prior)
        )
        return Changepoint(culprit, min(float(mass[-1] + mass[:-1] @ (1 - self.sought)), 1.0), changed, mass)

    def expected(self, if_good: np.ndarray, if_bad: np.ndarray) -> np.ndarray:
        """For each commit, the posterior mean of what depends on the kind and on whether the commit is bad.

        Both end with the value if nothing changed. What being bad adds is a sum over the commit's ancestors.
        """
        *_, changed, by_kind = self.changepoint
        return by_kind @ if_good + self.ancestry.sums(changed * (if_bad - if_good)[self.kinds.kind])

    def made_bad_by(self, culprit: int) -> np.ndarray:
        """Which commits are ``culprit`` or descend from it."""
        return self.ancestry.sums(np.arange(self.ancestry.size) == culprit) > 0.5

    @cached_property
    def is_bad(self) -> np.ndarray:
        """The probability that each commit made the change or descends from the one that did."""
        return self.ancestry.sums(self.changepoint.changed).clip(0, 1)

    @property
    def worth(self) -> np.ndarray:
        """How much nearer to the end a run on each commit brings the search, in nats."""
        return self.information

    @property
    def runs_at_ends(self) -> tuple[int, int]:
        """The runs on the good sources, and those on the bad sink."""
        sources = range(self.ancestry.n_sources)
        return sum(self.tally[source] for source in sources), self.tally[self.ancestry.size - 1]

    @property
    def due_before_acquittal(self) -> tuple[float, float]:
        """The runs that the good end and the bad end need before "nothing changed" is believed.

        In a long history the first and the last suspect have so little prior mass that it could reach any
        confidence without a run that would tell it from them.
        """
        return RUNS_AT_ENDS, RUNS_AT_ENDS

    @property
    def due_before_blame(self) -> tuple[float, float]:
        """The runs that the good end and the bad end need before a commit is blamed."""
        return 0, 0

    def shows_a_change(self, confidence: float | None) -> bool:
        """Whether the runs, and not the prior alone, speak for a change."""
        return self.varies

    @property
    def unconfirmed(self) -> int | None:
        """A commit next to the change that needs another run before the leader is blamed, if there is one."""
        return None

    @property
    def runs_to_go(self) -> float | None:
        """About how many more runs the search takes; None while the runs are few or suggest no change.

        The floor is the culprit's entropy divided by one run's information, and this is `_OVER_FLOOR` times that.
        Until two answers differ, it is the runs that are due at the ends.
        """
        *_, changed, by_kind = self.changepoint
        if len(self.runs) < _RUNS_TO_ESTIMATE or by_kind[-1] > 0.9:
            return None
        if not self.varies:
            return float(np.maximum(np.subtract(self.due_before_acquittal, self.runs_at_ends), 0).sum())
        sides = self._predictive_by_side[:, :-1]
        told = (surprise(sides.mean(axis=0)) - surprise(sides).mean(axis=0)).sum(axis=-1)
        usual = max(np.average(told, weights=by_kind[:-1]), 1e-9)
        return float(_OVER_FLOOR * surprise(changed / changed.sum()).sum() / usual)

    @property
    def is_stuck(self) -> bool:
        """Whether more runs, though they tell something, would hardly separate the suspects."""
        return False

    @property
    def cost(self) -> np.ndarray | None:  # type: ignore[override]
        """The cost of the next run on each commit, in runs; None if moving is free."""
        if not self.switch_cost:
            return None
        return 1 + self.switch_cost * (np.arange(self.ancestry.size) != self.current)

    def shortlist(self, rng: np.random.Generator | int = 0) -> Shortlist:
        return choice.shortlist(self, [] if self.current is None else [self.current], self.switch_cost)

    @property
    def _step_work(self) -> StepWork:
        return StepWork(1500 + self.ancestry.size / 30, 1500 + self.ancestry.size / 10)

    @property
    def exhausted(self) -> bool:
        all_hidden = bool(self.closed) and not self.prior[~self.groups.hidden].any()
        return all_hidden or (self._permission is not None and choice.is_blocked(self))

    def reason_to_stop(self, summary: Summary, confidence: float | None) -> str | None:
        return choice.reason_to_stop(self, summary, confidence)

    def summary(self, rng: np.random.Generator) -> Summary:
        mass = self.group_mass
        leader = tied_best(mass if mass.any() else np.bincount(self.groups.label, self.prior))[0]
        return Summary(self._members(leader), min(float(mass[leader]), 1.0), self.changepoint.unchanged)

    def leaders(self, most: int) -> list[tuple[tuple[Any, ...], float]]:
        """The most probable groups of inseparable suspects, with their probabilities."""
        mass = self.group_mass
        order = np.argsort(-mass, kind="stable")[:most]
        return [(self._members(group), min(float(mass[group]), 1.0)) for group in order if mass[group]]

    def with_prior(self, prior: Any) -> Self:
        return replace(self, prior=self.commits.prior(prior))

    def oracle(self, truth: Any, rng: np.random.Generator) -> Oracle:
        culprit: int | None = None
        if truth is not None:
            if (culprit := self.index(truth)) < self.ancestry.n_sources:
                raise ValueError(f"{quoted(truth)} is a good commit, which is no suspect")
        elif rng.random() * self.changepoint.unchanged < self.changepoint.opposite:
            opposite = (self.changepoint.changed - self.changepoint.culprit).clip(0)
            culprit = int(drawn(opposite, np.float64(rng.random())))
        if culprit is None:
            world = self._world(None, False, np.zeros(self.ancestry.size, bool), rng)
        else:
            world = self._world(
                int(self.kinds.kind[culprit]), truth is not None, self.made_bad_by(culprit), rng
            )
        return lambda commit: None if (query := self.index(commit)) in self.closed else world(query)

    @cached_property
    def group_mass(self) -> np.ndarray:
        """The probability of each group of inseparable suspects, by its label."""
        return np.bincount(self.groups.label, self.changepoint.culprit)

    def _members(self, group: int) -> tuple[Any, ...]:
        members = np.flatnonzero((self.groups.label == group) & (self.prior > 0))
        return tuple(self.commits.names[commit] for commit in members.tolist())
