"""What the runs show besides the culprit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bayes_gbs._jobs.bisection.belief import CulpritBelief, Run
from bayes_gbs._jobs.bisection.failures import MISSED, FailureBelief
from bayes_gbs._jobs.bisection.numbers import NumberBelief
from bayes_gbs._support.text import counted
from bayes_gbs.models._constants.bisection import PERSISTENCE, SECOND_CHANGE, UNCHANGED, UNEVEN
from bayes_gbs.models._constants.resampling import ASPECTS

#: A second change is looked for under this many kinds of first, and the rest count as having none.
_KINDS = 4
_NEVER = 1e-100


def findings(belief: CulpritBelief) -> dict[str, float]:
    """See `Bisection.findings`."""
    found = {}
    if isinstance(belief, FailureBelief):
        regimes = belief.regimes
        found = {"bursts": regimes[PERSISTENCE > 0].sum(), "uneven": regimes[UNEVEN]}
    if isinstance(belief, NumberBelief):
        found = {"drift": belief.drift, **dict(zip(ASPECTS, belief.aspects, strict=True))}
    if belief.direction != "either":
        found["opposite"] = belief.changepoint.opposite
    by_kind = belief.changepoint.by_kind[:-1]
    likeliest = np.argsort(-by_kind, kind="stable")[:_KINDS]
    found["second_change"] = sum(by_kind[kind] * _second_change(belief, kind) for kind in likeliest)
    return {name: float(np.clip(probability, 0, 1)) for name, probability in found.items()}


def not_reproduced(belief: CulpritBelief) -> str | None:
    """If no run has failed, a sentence that says so and what it rules out."""
    if not isinstance(belief, FailureBelief) or belief.ruled_out is None:
        return None
    count, rate = belief.ruled_out
    end = {"up": "the new end", "down": "the old end", "either": "each end"}[belief.direction]
    start = f"The failure was not reproduced in {counted(len(belief.runs), 'run')}"
    if not count:
        return f"{start}. It takes runs at {end} to rule out any rate."
    ruled_out = f"a rate of {100 * rate:.2g}% or more there, with {1 - MISSED:.0%} confidence"
    return f"{start}. The {count:,} at {end} rule{'s' * (count == 1)} out {ruled_out}, but no rarer one."


def _second_change(belief: CulpritBelief, kind: int) -> float:
    """The probability of a second change given the kind of the first, by the same model on each side's runs alone.

    Where the sides are tested too little to tell, this stays near its prior.
    """
    first = int(np.where(belief.kinds.kind == kind, belief.prior, 0).argmax())
    bad = belief.made_bad_by(first)
    odds = 0.0
    for side in ~bad, bad:
        prior = belief.prior * side * (np.arange(len(side)) != first)
        if prior.any():
            alone = belief.blank(prior / prior.sum()).with_runs(_on(side, belief.runs))
            unchanged = max(alone.changepoint.unchanged, _NEVER)
            odds += SECOND_CHANGE / 2 * (1 - unchanged) / unchanged * UNCHANGED / (1 - UNCHANGED)
    return odds / (odds + 1 - SECOND_CHANGE)


def _on(side: np.ndarray, runs: Sequence[Run]) -> list[Run]:
    """The runs on one side, of which the first of each sitting follows none."""
    kept, follows = [], False
    for run in runs:
        follows &= run.follows
        if side[run.commit]:
            kept.append(run._replace(follows=follows))
            follows = True
    return kept
