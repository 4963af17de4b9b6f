"""Answers that come out of their order, where each query changes what the later ones measure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bayes_gbs._core.belief import Told
from bayes_gbs._support.checks import whole


@dataclass(frozen=True)
class Placed:
    """What a loop's log holds for such an ``answer``.

    It belongs to an earlier ``step``, counted from 0. Or else it follows the ``skipped`` queries, which were done
    before it, and whose answers are still to come.
    """

    answer: Any
    step: int | None = None
    skipped: tuple[Any, ...] = ()


def in_order(log: Sequence[Told]) -> tuple[list[Told], list[int]]:
    """The steps that the tells in a log add up to, and the places of those that were skipped and still wait."""
    steps, waiting = list[Told](), list[int]()
    for query, answer in log:
        placed = answer if isinstance(answer, Placed) else Placed(answer)
        waiting += range(len(steps), len(steps) + len(placed.skipped))
        steps += [(skipped, None) for skipped in placed.skipped]
        if placed.step is None:
            steps.append((query, placed.answer))
        else:
            steps[whole("a step", placed.step, most=len(steps) - 1)] = query, placed.answer
            waiting = [place for place in waiting if place != placed.step]
    return steps, waiting
