"""A user's rule for what may be asked, and what it is shown of the search."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Belief, Event, name_of, open_among
from bayes_gbs._support.text import quoted


@dataclass(frozen=True, eq=False)
class SearchState:
    """Where a search stands, as ``allow(query, state)`` sees it. It never holds an imagined answer.

    Attributes
    ----------
    history
        The (query, answer) pairs that stand, in the order first told.
    pending
        The queries that are out, and then those that come earlier in the batch, or in a plan that looks ahead.
    belief
        The posterior given ``history``.
    """

    history: tuple[tuple[Any, Any], ...]
    pending: tuple[Any, ...]
    belief: Belief

    @property
    def asked(self) -> tuple[Any, ...]:
        """Every query that comes before the next: those of ``history``, and then those ``pending``."""
        return (*(query for query, _ in self.history), *self.pending)

    def probability(self, event: Event) -> float:
        """The posterior probability of ``event(sites)``, as `Belief.probability_that` gives it."""
        return self.belief.probability_that(event)


#: ``allow(query, state)`` says whether a query, given by its name, may be asked now.
Allow = Callable[[Any, SearchState], Any]


@dataclass(frozen=True, eq=False)
class Permission:
    """What a rule allows in one state. An imagined belief can be given it, and the rule sees only that state."""

    allow: Allow
    state: SearchState
    _verdicts: dict[Any, bool] = field(default_factory=dict)

    def __call__(self, query: Any) -> bool:
        """Whether the query with this index may be asked. The rule is asked once, since it may be a random one."""
        if query not in self._verdicts:
            self._verdicts[query] = self._verdict(query)
        return self._verdicts[query]

    def _verdict(self, query: Any) -> bool:
        verdict = self.allow(name := name_of(self.state.belief, query), self.state)
        if getattr(verdict, "size", 1) != 1:
            raise ValueError(
                f"allow must return True or False, but for {quoted(name)} it gave {quoted(verdict)}"
            )
        return bool(verdict)

    @cached_property
    def listed(self) -> np.ndarray:
        """True for each listed query that is allowed. The rule is not asked about those that are closed."""
        allowed = open_among(len(self.state.belief.queries), self.state.belief.closed)
        allowed[allowed] = [self._verdict(query) for query in np.flatnonzero(allowed).tolist()]
        return allowed
