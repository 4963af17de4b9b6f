"""What is known before a search begins: a hint at the rates, and runs that were made elsewhere."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bayes_gbs._jobs.bisection.belief import CulpritBelief, Run
from bayes_gbs._jobs.bisection.rates import Rate
from bayes_gbs._support.checks import whole, within
from bayes_gbs._support.text import quoted


@dataclass(frozen=True)
class Sitting:
    """(commit, answer) pairs that one machine gave one after another, so that a burst or a drift spans them."""

    runs: Sequence[tuple[Hashable, Any]]


def checked_hint(rates: Any, direction: str) -> tuple[float, float] | None:
    """The hinted rates, checked, and ordered as (before, after) for the direction."""
    if rates is None:
        return None
    try:
        pair = (rates["before"], rates["after"]) if isinstance(rates, Mapping) else rates
        before, after = (rate.mean if isinstance(rate, Rate) else rate for rate in pair)
    except (KeyError, TypeError, ValueError):
        raise ValueError(
            f"rates must be the two failure rates (before, after), not {quoted(rates)}"
        ) from None
    before, after = (within("each of the rates", rate, 0, 1, "[]") for rate in (before, after))
    if before == after:
        raise ValueError(
            f"rates are both {before:g}, which is no change; give two that differ, or leave them out"
        )
    as_given = direction == "either" or (direction == "up") == (before < after)
    return (before, after) if as_given else (after, before)


def earlier_runs(belief: CulpritBelief, earlier: Any, *, in_series: bool) -> list[Run]:
    """The earlier runs, checked and numbered. Loose pairs are a sitting each, or one together if ``in_series``."""
    earlier = () if earlier is None else earlier
    if isinstance(earlier, str | Mapping) or not isinstance(earlier, Iterable):
        raise ValueError(f"earlier must be a list of (commit, answer) pairs, not {quoted(earlier)}")
    items = list(earlier)
    loose = [item for item in items if not isinstance(item, Sitting)]
    sittings = [loose] if in_series else [[pair] for pair in loose]
    sittings += [list(item.runs) for item in items if isinstance(item, Sitting)]
    return [
        Run(*_checked(belief, pair), place > 0) for sitting in sittings for place, pair in enumerate(sitting)
    ]


def from_runs(runs: Sequence[Any], names: Sequence[Hashable]) -> list[Sitting]:
    """The inverse of `earlier_runs`, for runs that were saved."""
    sittings: list[list[tuple[Hashable, Any]]] = []
    for commit, answer, follows in runs:
        if not follows:
            sittings.append([])
        sittings[-1].append((names[whole("a saved commit", commit)], answer))
    return [Sitting(sitting) for sitting in sittings]


def _checked(belief: CulpritBelief, pair: Any) -> tuple[int, Any]:
    if not isinstance(pair, tuple | list) or len(pair) != 2 or pair[1] is None:
        raise ValueError(
            f"earlier holds {quoted(pair)}; give (commit, answer) pairs, and leave out the untestable"
        )
    commit = belief.index(pair[0])
    return commit, belief.parse(commit, pair[1])
