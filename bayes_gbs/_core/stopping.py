"""When a search stops, and with what result."""

from __future__ import annotations

from collections.abc import Callable
from typing import get_args

from bayes_gbs._core.belief import Belief, Summary
from bayes_gbs._core.result import Reason
from bayes_gbs._math.information import TIE
from bayes_gbs._support.text import listing, quoted

#: ``stop(belief, summary, confidence)`` gives the reason to stop, or None to go on.
StoppingRule = Callable[[Belief, Summary, float | None], Reason | None]

#: That of a run which records none: the default of a search.
USUAL_CONFIDENCE = 0.95

_STOPS = [reason for reason in get_args(Reason) if reason != "running"]


def is_sure(probability: float | None, confidence: float | None) -> bool:
    """Whether a probability reaches the confidence, but for rounding."""
    if confidence is None or probability is None:
        return False
    return 1 - probability <= (1 - confidence) * (1 + TIE)


def when_sure(belief: Belief, summary: Summary, confidence: float | None) -> Reason | None:
    """The usual rule: `when_settled`, unless the answers contradict the model."""
    return "misfit" if summary.best and belief.misfit else when_settled(belief, summary, confidence)


def when_settled(belief: Belief, summary: Summary, confidence: float | None) -> Reason | None:
    """Stop once the leader or "none of these" is sure, or nothing more can be learned."""
    outside = summary.none_of_these
    if (outside == 1 and not summary.best) or (outside > 0.5 and is_sure(outside, confidence)):
        return "no_fit"
    if is_sure(summary.probability, confidence):
        return "confident"
    if belief.exhausted:
        return "no_fit" if outside > 0.5 else "exhausted"
    return None


def reason_for(
    stop: StoppingRule, belief: Belief, summary: Summary, confidence: float | None
) -> Reason | None:
    """What a rule says, checked. Whatever it says, a belief with nothing left to ask stops."""
    reason = stop(belief, summary, confidence)
    if reason is None:
        return None if stop is when_sure else when_settled(belief, summary, None)
    if not isinstance(reason, str) or reason not in _STOPS:
        raise ValueError(
            f"the stopping rule returned {quoted(reason)}; return None or one of {listing(_STOPS)}"
        )
    return reason
