"""The belief when a run passes or fails: `bayes_gbs.models.flaky_runs`, with the rates on their grid."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayes_gbs._core.belief import Oracle, Told
from bayes_gbs._core.sample import Estimate
from bayes_gbs._core.stopping import is_sure
from bayes_gbs._jobs.bisection.belief import RUNS_AT_ENDS, CulpritBelief, Run
from bayes_gbs._jobs.bisection.kinds import Kinds
from bayes_gbs._jobs.bisection.rates import RatePrior, Sides, drawn_place, given_no_change, rate_estimate
from bayes_gbs._jobs.bisection.regimes import (
    HIGH,
    LOW,
    REGIME_OF,
    CommitRates,
    Recent,
    Tested,
    chances,
    commit_rates,
    recent_after,
)
from bayes_gbs._math.information import binary_entropy
from bayes_gbs._support.text import quoted
from bayes_gbs.models._constants.bisection import RAREST, RATE_BOUNDS, RATES, UNEVEN

#: The chance with which a search may miss the rarest failure that counts, when no run has failed.
MISSED = 0.05
#: What a run tells of the rates is worth this much of what it tells of the culprit. It must count, since the first
#: runs tell nothing else; at full worth, runs go to polishing rates that are known well enough.
_WORTH_OF_RATES = 0.5
#: The probability from which a suspect counts as found, and what is left is to test it.
_LEADS = 0.85
#: Under uneven rates, it gives up once no run tells this many nats of the culprit, per unit of the least difference.
_LEAST_INFORMATION = 0.003
#: Among fewer suspects than this, the prior is so sure of each that a lucky run or two would convict it.
_FEWEST = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class FailureBelief(CulpritBelief):
    """An answer is True if the run failed."""

    rate_prior: RatePrior
    #: In the order of the columns of `Kinds.bad`.
    tested: tuple[Tested, ...] = ()
    recent: Recent = None

    def parse(self, query: int, answer: Any) -> bool:
        if isinstance(answer, bool | np.bool_) or (isinstance(answer, int | np.integer) and answer in (0, 1)):
            return bool(answer)
        raise ValueError(
            f"an answer is True (failed), False (passed) or None (untestable), not {quoted(answer)}"
        )

    @property
    def _commit_rates(self) -> CommitRates:
        return commit_rates(self.rate_prior.least_difference)

    def _statistics(self, runs: Sequence[Run], kinds: Kinds, origin: np.ndarray) -> dict[str, Any]:
        tested = [*self.tested, *[self._commit_rates.untested] * (len(kinds.column) - len(self.tested))]
        recent = self.recent
        by_column: dict[int, list[tuple[bool, Recent]]] = {}
        for commit, failed, follows in runs:
            recent = recent if follows else None
            by_column.setdefault(kinds.column[commit], []).append((failed, recent))
            recent = recent_after(recent, failed)
        for column, column_runs in by_column.items():
            tested[column] = self._commit_rates.after(tested[column], column_runs)
        return {"tested": tuple(tested), "recent": recent}

    def blank(self, prior: np.ndarray) -> Self:
        rate_prior = RatePrior(self.rate_prior.least_difference, "either", None)
        return self.start(self.commits, prior, "either", rate_prior=rate_prior)

    @cached_property
    def counts(self) -> np.ndarray:
        """The (failures, passes) of each tested commit."""
        return np.array([commit.counts for commit in self.tested]).reshape(-1, 2)

    @property
    def varies(self) -> bool:
        return bool(self.counts.any(axis=0).all())

    @property
    def _caution(self) -> float:
        """The factor by which the odds of a change must pass those of the confidence: 1 unless suspects are few."""
        return max(_FEWEST / len(self.hypotheses), 1) ** 1.5

    def shows_a_change(self, confidence: float | None) -> bool:
        none = float(self.changepoint.by_kind[-1])
        is_clear = self._caution == 1 or is_sure((1 - none) / (1 - none + self._caution * none), confidence)
        return self.varies and is_clear

    def log_likelihood(self, among: np.ndarray) -> np.ndarray:
        """The log likelihood of the runs on the tested commits that each row of ``among`` picks."""
        shape = self._commit_rates.untested.log_likelihood.shape
        by_commit = np.array([commit.log_likelihood for commit in self.tested]).reshape(
            -1, shape[0] * shape[1]
        )
        return (among.astype(float) @ by_commit).reshape(-1, *shape)

    @cached_property
    def sides(self) -> Sides:
        """The evidence and the rates' posterior for each kind of culprit, and last for none."""
        bad = self.kinds.bad
        sums = self.log_likelihood(np.vstack([~bad, bad, np.ones(bad.shape[1], bool)]))
        changed = self.rate_prior.given_change(sums[: len(bad)], sums[len(bad) : -1])
        return Sides(*map(np.concatenate, zip(changed, given_no_change(sums[-1]), strict=True)))

    @property
    def log_evidence(self) -> np.ndarray:
        return self.sides.log_evidence

    @property
    def sought(self) -> np.ndarray:
        return self.sides.sought[:-1]

    @cached_property
    def regimes(self) -> np.ndarray:
        """The posterior probability of each regime."""
        return np.bincount(REGIME_OF, self.changepoint.by_kind @ self.sides.before.sum(axis=-1))

    def rate_posterior(self, side: str) -> np.ndarray:
        """The posterior of a side's rate on the grid.

        An uneven high side has no one rate, so there it is the rate of a run picked at random.
        """
        joint = self.changepoint.by_kind[:, None, None] * getattr(self.sides, side)
        # An untested commit stands in where a side has had no run.
        runs = (self.kinds.bad == (side == "after")) * self.counts.sum(axis=1)
        runs = np.column_stack([runs, ~runs.any(axis=1)])
        picked = (runs / runs.sum(axis=1, keepdims=True)).T @ joint[:-1, HIGH]
        weights = sum(
            low[:, None] * self._commit_rates.posterior(counts)[1][-1]
            for low, counts in zip(picked, [*self.counts, np.zeros(2)], strict=True)
        )
        high = np.histogram(self._commit_rates.nodes[-1], RATE_BOUNDS, weights=weights)[0]
        return joint[:, :HIGH].sum(axis=(0, 1)) + high.clip(0)

    @cached_property
    def _given_kind(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each kind, the next run's (chance of failing, entropy given the rates).

        That is on an untested commit if it is good, on one if it is bad, and on each tested commit, which may have
        a rate of its own.
        """

        def moments(chance: np.ndarray) -> np.ndarray:
            return np.stack([chance, binary_entropy(chance)], axis=-1)

        *_, before, after = self.sides
        usual = moments(chances(self._commit_rates.untested.rate, self.recent if self.follows else None))
        rates = np.array([commit.rate[LOW:] for commit in self.tested]).reshape(-1, 2, len(RATES))
        differs = moments(rates) - usual[LOW:]
        good, bad = (np.tensordot(side, usual, 2) for side in (before, after))
        tested = good[:, None] + np.tensordot(before[:, LOW:], differs, ((1, 2), (1, 2)))
        if_bad = bad[:, None] + np.tensordot(after[:, LOW:], differs, ((1, 2), (1, 2)))
        tested[:-1][self.kinds.bad] = if_bad[:-1][self.kinds.bad]
        return good.clip(0, 1), bad.clip(0, 1), tested.clip(0, 1)

    @property
    def _predictive_by_side(self) -> np.ndarray:
        """A burst that is under way is left out, since it will pass."""
        rates = self._commit_rates.untested.rate
        fails = np.tensordot([self.sides.before, self.sides.after], rates, 2).clip(0, 1)
        return np.stack([fails, 1 - fails], axis=-1)

    def _mean(self, of: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """For each commit, the posterior mean of a function of `_given_kind`."""
        good, bad, tested = (of(*np.moveaxis(values, -1, 0)) for values in self._given_kind)
        means = self.expected(good, bad)
        means[list(self.kinds.column)] = self.changepoint.by_kind @ tested
        return means

    @cached_property
    def _fails(self) -> np.ndarray:
        return self._mean(lambda chance, _: chance).clip(0, 1)

    def _information(self, of_rates: float) -> np.ndarray:
        """What a run tells of the culprit, and ``of_rates`` times what it then tells of the regime and rates."""
        left = self._mean(lambda chance, noise: (1 - of_rates) * binary_entropy(chance) + of_rates * noise)
        return np.maximum(binary_entropy(self._fails) - left, 0)

    @cached_property
    def information(self) -> np.ndarray:
        return self._information(1)

    @property
    def worth(self) -> np.ndarray:
        """What a run is worth: as if rates were even and a hint right until a suspect leads, then in the whole model.

        Doubts about those are settled by runs next to the culprit. Runs spent on them at earlier guesses are lost.
        """
        hopeful = replace(self, rate_prior=self.rate_prior.hopeful or self.rate_prior)
        # Without a hint the sums over the rates, which are most of a choice's time, are already there.
        sides = (hopeful if self.rate_prior.hopeful else self).sides
        vars(hopeful)["sides"] = sides.hoping_for_even_rates()
        return (hopeful if hopeful.group_mass.max() < _LEADS else self)._divergence

    @cached_property
    def _divergence(self) -> np.ndarray:
        """The information, with a leader's term as its divergence from its rivals alone (Naghshvar and Javidi).

        Information measures it from all suspects, itself included, which undervalues the runs that confirm it.
        """
        worth = self._information(_WORTH_OF_RATES)
        leader = int(self.changepoint.changed.argmax())
        share = min(self.changepoint.changed[leader], 0.999)
        kind = self.kinds.kind[leader]
        if share < 0.1:  # The two then hardly differ.
            return worth
        good, bad, tested = (values[kind, ..., 0] for values in self._given_kind)
        if_leader = np.where(self.made_bad_by(leader), bad, good)
        if_leader[list(self.kinds.column)] = tested
        every, rivals = np.clip(
            [self._fails, (self._fails - share * if_leader) / (1 - share)], 1e-4, 1 - 1e-4
        )
        return worth + share * (
            if_leader * np.log(every / rivals) + (1 - if_leader) * np.log((1 - every) / (1 - rivals))
        )

    def predictive(self, query: int) -> dict[bool, float]:
        fails = float(self._fails[query])
        return {True: fails, False: 1 - fails}

    @property
    def is_stuck(self) -> bool:
        """Whether the suspects left have uneven rates that could belong to either side, however often they are run."""
        if self.regimes[UNEVEN] <= 0.5 or self.changepoint.unchanged >= 0.5:
            return False
        least = _LEAST_INFORMATION * self.rate_prior.least_difference / self._caution
        return bool(self._information(0)[self.open].max() < least)

    @property
    def ruled_out(self) -> tuple[int, float] | None:
        """If no run has failed: the runs at the end that should, and the rate there that they rule out.

        Only that end is sure to have the failure, wherever it began. At that rate all would pass with chance `MISSED`.
        """
        if self.counts[:, 0].any() or not self.runs:
            return None
        good, bad = self.runs_at_ends
        count = {"up": bad, "down": good, "either": min(good, bad)}[self.direction]
        return count, 1 - MISSED ** (1 / count) if count else 1

    @property
    def due_before_acquittal(self) -> tuple[float, float]:
        """While no run has failed, the end that should fail gets enough to rule out the rarest failure that counts."""
        least, rarest = RUNS_AT_ENDS, RAREST * self.rate_prior.least_difference
        enough = least if self.counts[:, 0].any() else np.log(MISSED) / np.log1p(-rarest)
        return least if self.direction == "up" else enough, least if self.direction == "down" else enough

    def estimates(self, prob: float) -> list[Estimate]:
        return [rate_estimate(side, self.rate_posterior(side), prob) for side in ("before", "after")]

    def leave_one_out(self, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
        """Each run's log predictive given the others, and the chance that it is wrong.

        A run is wrong if it failed on the side that fails less, or passed on the other.
        """
        belief = self.replay(answers)
        before, after = (belief.rate_posterior(side) @ RATES for side in ("before", "after"))
        is_high = belief.is_bad if after >= before else 1 - belief.is_bad
        wrong = [1 - is_high[commit] if failed else is_high[commit] for commit, failed in answers]
        return super().leave_one_out(answers)[0], np.array(wrong)

    def _world(self, kind: int | None, sought: bool, bad: np.ndarray, rng: np.random.Generator) -> Oracle:
        if kind is None:
            sides = [drawn_place(self.sides.before[-1], rng)]
        else:
            old, new = self.log_likelihood(np.array([~self.kinds.bad[kind], self.kinds.bad[kind]]))
            sides = self.rate_prior.draw(old, new, sought, rng)
        rates: dict[int, float] = {}
        recent = self.recent if self.follows else None

        def rate(commit: int, row: int, place: int) -> float:
            if row < UNEVEN:
                return float(RATES[place])
            counts = self.counts[self.kinds.column[commit]] if commit in self.kinds.column else np.zeros(2)
            at = row - LOW, place
            weights = self._commit_rates.posterior(counts)[1][at]
            return float(rng.choice(self._commit_rates.nodes[at], p=weights))

        def run(commit: int) -> bool:
            nonlocal recent
            row, place = sides[int(bad[commit])]
            if commit not in rates:
                rates[commit] = rate(commit, row, place)
            failed = bool(rng.random() < chances(np.full((len(REGIME_OF), 1), rates[commit]), recent)[row, 0])
            recent = recent_after(recent, failed)
            return failed

        return run
