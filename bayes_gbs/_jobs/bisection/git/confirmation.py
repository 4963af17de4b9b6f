"""Bearing out a conclusion that rests on runs which may be of another test or another build."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bayes_gbs._jobs.bisection.belief import CulpritBelief
from bayes_gbs._jobs.bisection.git.resuming import Answered, Resumable

#: The trusted runs must be this many times likelier under the culprit than under any other suspect, or no change.
_BORNE_OUT = 10
#: The doubted runs are refuted once the runs are this many times likelier if they are void, or are of the latest
#: build. For runs that are sound, the chance of each is at most its inverse.
_REFUTED = 100
#: The last runs of a search are on the culprit and its parent anyway, so fresh builds begin from this probability.
_LEADS = 0.8
#: A turn has this share of the runs so far, and if it takes a build at least this many, so that a few are enough.
_TURN, _LEAST_FOR_A_BUILD = 1 / 6, 3
#: What is not borne out after this many turns never may be.
_MOST_TURNS = 10


@dataclass
class Turn:
    """The runs that are ``left`` on one side of a conclusion, before the next side has its turn."""

    commit: str
    left: int


class Confirmation:
    """Weighs the runs that can be trusted by themselves, and asks for more until they bear out the conclusion.

    The ``n_saved`` runs of earlier sittings are doubted, since a test can depend on anything. With ``doubts_builds``
    so are all but those of a `Turn`, which the caller makes on a fresh build while no other commit is built.
    """

    def __init__(self, bisection: Resumable, base: str, n_saved: int, *, doubts_builds: bool) -> None:
        self._bisection, self._base, self.doubts_builds = bisection, base, doubts_builds
        self._n_saved = n_saved
        #: How many answers of this sitting came from doubted builds.
        self.n_on_kept_builds = 0
        self.trusted_runs: list[Answered] = []
        self._trusted = bisection.before_any_run
        self._log_odds_void = 0.0
        #: The belief if every run tested the commit that was built last. Such runs look so flaky that a search
        #: would take very long to have any conclusion to check.
        self._if_stale = bisection.belief
        #: The reason to stop and the culprit that are being checked, and the turns that they have had.
        self._claim: tuple[str, tuple[str, ...]] | None = None
        self._n_turns = 0
        self.turn: Turn | None = None

    @property
    def n_doubted(self) -> int:
        return self._n_saved + self.n_on_kept_builds

    @property
    def refutes(self) -> bool:
        """Whether the search must go on without the doubted runs."""
        is_hopeless = self._n_turns > _MOST_TURNS and not self._is_borne_out()
        log_odds = self._log_odds_void
        if self.doubts_builds:
            log_odds = max(log_odds, self._if_stale.log_marginal - self._bisection.belief.log_marginal)
        return self.n_doubted > 0 and (is_hopeless or log_odds > math.log(_REFUTED))

    @property
    def is_due(self) -> bool:
        """Whether a turn is under way, or one begins before the search has stopped."""
        return self.turn is not None or (self._has_leader() and not self._holds())

    def tell(self, runs: Sequence[Answered], built_last: Sequence[str]) -> None:
        """Tell the search some new runs, and weigh them. ``built_last`` has the latest build at each."""
        bisection, with_doubted, without = self._bisection, self._bisection.belief, self._trusted
        bisection.tell_all(runs)
        if self.doubts_builds:
            as_built = [(built, answer) for built, (_, answer) in zip(built_last, runs, strict=True)]
            self._if_stale = _told(self._if_stale, as_built)
        if self.doubts_builds and self.turn is None:
            self.n_on_kept_builds += sum(answer is not None for _, answer in runs)
        elif self.doubts_builds or self.n_doubted:
            self.trusted_runs += runs
            self._trusted = _told(without, runs)
            # The first numbers only set the level and the scale, and have no density to compare.
            if bisection.outcome == "failure" or (without.varies and len(without.runs) > 2):
                self._log_odds_void += self._trusted.log_marginal - without.log_marginal
                self._log_odds_void -= bisection.belief.log_marginal - with_doubted.log_marginal

    def next_turn(self) -> Turn | None:
        """With no run under way: the turn that goes on or begins, if the search has a conclusion to check."""
        bisection, result = self._bisection, self._bisection.result
        if not self._holds():
            reason = "confident" if self._has_leader() else result.reason
            # Untestable commits that hide the answer are tried again in any case.
            is_claim = reason in ("confident", "no_fit") or (
                reason == "exhausted" and not bisection.belief.closed
            )
            self._claim = (reason, result.best) if is_claim else None
            self._n_turns, self.turn = 0, None
        sides = self._sides()
        if not self.n_doubted:
            # Results from elsewhere are the user's to vouch for, but the command is at least run on each side.
            untried = [side for side in sides if bisection.belief.index(side) not in bisection.belief.tried]
            self.turn = Turn(untried[0], 1) if untried and bisection.initial.runs else None
        elif not sides or self._is_settled(len(sides)):
            self.turn = None
        elif self.turn is None or self.turn.left <= 0 or self.turn.commit not in sides:
            length = math.ceil(_TURN * (result.n_queries + bisection.n_reused))
            length = max(length, _LEAST_FOR_A_BUILD) if self.doubts_builds else length
            self.turn = Turn(sides[self._n_turns % len(sides)], length)
            self._n_turns += 1
        return self.turn

    def _has_leader(self) -> bool:
        """Whether a search that still runs on doubted builds is near enough to its end to turn to fresh ones."""
        result = self._bisection.result
        is_near = result.reason == "running" and len(result.best) == 1 and (result.probability or 0) >= _LEADS
        return is_near and self.n_on_kept_builds > 0

    def _holds(self) -> bool:
        """Whether the claim is still worth checking. A culprit is while it leads, even if it dips below sure."""
        if self._claim is None:
            return False
        (reason, best), result = self._claim, self._bisection.result
        return result.best == best if reason == "confident" else result.reason == reason

    def _sides(self) -> list[str]:
        """The testable commits that the claim is about: the culprit and its parents, or else both ends."""
        if self._claim is None:
            return []
        (reason, best), belief = self._claim, self._bisection.belief
        closed = {belief.queries[commit] for commit in belief.closed}
        sides = [belief.queries[-1], self._base]
        if reason == "confident":
            sides = [best[-1], *belief.commits.parents_of(best[-1])]
            for side in sides:  # It grows, past the untestable ones.
                if side in closed:
                    sides += [parent for parent in belief.commits.parents_of(side) if parent not in sides]
        return [side for side in sides if side not in closed]

    def _is_settled(self, n_sides: int) -> bool:
        assert self._claim is not None
        is_interleaved = self._n_turns > n_sides
        if self._claim[0] != "confident":
            return is_interleaved and (self.turn is None or self.turn.left <= 0)
        return (is_interleaved or not self.doubts_builds) and self._is_borne_out()

    def _is_borne_out(self) -> bool:
        """Whether the trusted runs alone speak for the culprit, against each rival."""
        assert self._claim is not None
        now, prior = self._trusted.changepoint, self._bisection.before_any_run.changepoint
        members = list(map(self._trusted.index, self._claim[1]))
        rivals = prior.culprit > 0
        rivals[members] = False
        strongest = (now.culprit[rivals] / prior.culprit[rivals]).max(initial=now.unchanged / prior.unchanged)
        return bool(now.culprit[members].sum() >= _BORNE_OUT * strongest * prior.culprit[members].sum())


def _told(belief: CulpritBelief, runs: Sequence[Answered]) -> CulpritBelief:
    return belief.replay([(belief.index(commit), answer) for commit, answer in runs if answer is not None])
