"""The work of looking ahead. It is counted from the sizes of things and never timed, so a choice is repeatable.

A unit is meant to take about a microsecond.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple


class StepWork(NamedTuple):
    """The work of a belief's two steps."""

    #: Taking an answer, and summarising the new belief.
    update: float
    #: Scoring its queries.
    scoring: float


class OutOfWork(Exception):
    """The work that was allowed is spent."""


@dataclass
class WorkCounter:
    """How much work has been ``spent``, of a ``limit``."""

    limit: float
    spent: float = 0.0

    def spend(self, work: float) -> None:
        """Count some work that is about to be done, or raise `OutOfWork`."""
        if self.spent + work > self.limit:
            raise OutOfWork
        self.spent += work

    @contextmanager
    def at_most(self, work: float) -> Iterator[None]:
        """Run a block until it ends, or until it would pass the limit or take more than ``work``."""
        limit, self.limit = self.limit, min(self.limit, self.spent + work)
        try:
            yield
        except OutOfWork:
            pass
        finally:
            self.limit = limit
