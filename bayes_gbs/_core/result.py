"""What a search has concluded so far."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from bayes_gbs._support.text import counted, html_table, percent, printable

Reason = Literal["no_fit", "confident", "undecided", "exhausted", "budget", "running"]

_EXPLANATIONS = {
    "no_fit": "no hypothesis fits the answers",
    "confident": "sure enough to stop",
    "undecided": "the answers to one query never settled",
    "exhausted": "no query is left that could tell more",
    "budget": "the budget is spent",
    "running": "not finished",
}
_MOST_NAMES = 12


@dataclass(frozen=True)
class Result:
    """The conclusion of a search, and why it stopped.

    Attributes
    ----------
    best
        The leader, with any hypotheses that no query can separate from it. Empty under ``"no_fit"``.
    probability
        The posterior probability that the truth is in ``best``; None where the method gives none.
    n_queries
        The number of answers that were not None.
    reason
        The first that holds of ``"no_fit"``, ``"confident"``, ``"exhausted"``, ``"budget"`` and
        ``"running"``. Adaptive repetition can also end ``"undecided"``.
    none_of_these
        The posterior probability that the truth is none of the hypotheses.
    """

    best: tuple[Any, ...]
    probability: float | None
    n_queries: int
    reason: Reason
    none_of_these: float = 0.0

    def _conclusion(self) -> str:
        if self.reason == "no_fit":
            return f"none of these ({percent(self.none_of_these)})"
        names = " or ".join(printable(name) for name in self.best[:_MOST_NAMES])
        if len(self.best) > _MOST_NAMES:
            names += f" or {len(self.best) - _MOST_NAMES:,} more"
        return names if self.probability is None else f"{names} ({percent(self.probability)})"

    def __str__(self) -> str:
        return f"{self._conclusion()} after {counted(self.n_queries, 'answer')}; {status_of(self)}".lstrip()

    def _repr_html_(self) -> str:
        rows = [("best", self._conclusion()), ("answers", self.n_queries), ("reason", status_of(self))]
        return html_table("Result", rows)


def status_of(result: Result) -> str:
    """The reason, and what it means."""
    return f"{result.reason}: {_EXPLANATIONS[result.reason]}"
