"""What a search is for, as seen from where it stands: all that a policy needs in order to look ahead."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bayes_gbs._core.belief import Belief, name_of
from bayes_gbs._core.criterion import Criterion
from bayes_gbs._core.rules import Allow, Permission, SearchState
from bayes_gbs._core.stopping import USUAL_CONFIDENCE, StoppingRule, usual_rule


@dataclass(frozen=True, eq=False)
class Horizon:
    """The limits and rules of a search from now on.

    Attributes
    ----------
    state
        The real search, which holds no imagined answer.
    steps
        How many more answers the budget allows; None without one.
    criterion
        What a model's designs are chosen for.
    start
        The belief before any answer, on which searches share what they have worked out.
    """

    state: SearchState
    steps: int | None = None
    stop: StoppingRule = usual_rule
    confidence: float | None = USUAL_CONFIDENCE
    allow: Allow | None = None
    criterion: Criterion = Criterion()
    start: Belief | None = None

    def beyond(self, queries: Sequence[Any]) -> Horizon:
        """The horizon once the queries with some indices are out. A rule sees those as pending."""
        names = (name_of(self.state.belief, query) for query in queries)
        return replace(
            self,
            state=replace(self.state, pending=(*self.state.pending, *names)),
            steps=None if self.steps is None else self.steps - len(queries),
        )

    def permission(self) -> Permission | None:
        """What the rule allows next; None without one."""
        return None if self.allow is None else Permission(self.allow, self.state)
