"""A whole design, fixed in advance."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Belief, name_of
from bayes_gbs._core.lookahead import Lookahead, plan_search
from bayes_gbs._core.loop import horizon_of
from bayes_gbs._core.parametric import Parametric
from bayes_gbs._core.rules import Allow
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.search import Search
from bayes_gbs._support.checks import whole
from bayes_gbs._support.progress import progress

MAX_STEPS = 256
#: A plan is made once, so it may take this many times the work of one step that looks ahead.
_PATIENCE = 8
#: The worth of a table's plan is the mean over this many simulated truths.
_TRUTHS = 400


@dataclass(frozen=True)
class Plan(Sequence[Any]):
    """The ``designs`` in their order, which it also is a sequence of.

    ``worth`` is what their answers together are expected to bring, and ``se`` the standard error of that: in nats, or
    as the fall in the variance or the loss for such a goal.
    """

    designs: tuple[Any, ...]
    worth: float
    se: float

    def __getitem__(self, place: Any) -> Any:
        return self.designs[place]

    def __len__(self) -> int:
        return len(self.designs)


def plan(
    problem: Problem,
    steps: int,
    *,
    allow: Allow | None = None,
    goal: Any = "information",
    decisions: Iterable[Any] | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> Plan:
    """The best designs for an experiment that cannot adapt to its answers, with their expected worth.

    Parameters
    ----------
    problem
        From `from_numpyro`, whose designs are optimised together. Any other problem's are added one at a time.
    steps
        How many designs, up to 256. There are fewer if no more are allowed or useful.
    allow, goal, decisions
        As for a `bayes_gbs.Search`. The rule finds the earlier designs of the plan in ``state.pending``.
    effort
        As for `policies.Lookahead`.

    Examples
    --------
    >>> from bayes_gbs import families
    >>> len(plan(families.thresholds(8), 3))
    3
    """
    steps, effort = whole("steps", steps, least=1, most=MAX_STEPS), Lookahead(effort).effort
    search = Search(problem, allow=allow, goal=goal, decisions=decisions, confidence=None, seed=seed)
    belief, rng = search.belief, np.random.default_rng(search.seed)
    if search.result.reason != "running":
        return Plan((), 0.0, 0.0)
    if isinstance(belief, Parametric):
        horizon = replace(horizon_of(search), steps=steps)
        shown = belief.restricted(horizon.permission())
        queries = plan_search(shown, horizon, _PATIENCE * effort, rng, steps).best_plan()
        worths = belief.joint_worths(queries, horizon.criterion)
    else:
        queries = list(map(belief.index, search.ask_batch(steps)))
        worths = np.array(
            [_fall_in_entropy(belief, queries, rng) for _ in progress(range(_TRUTHS), "valuing the plan")]
        )
    designs = tuple(name_of(belief, query) for query in queries)
    return Plan(designs, float(worths.mean()), float(worths.std(ddof=1) / len(worths) ** 0.5))


def _fall_in_entropy(belief: Belief, queries: Sequence[int], rng: np.random.Generator) -> float:
    """What one set of answers, drawn from their predictive, tells."""
    later = belief
    for query in queries:
        later = later if query in later.closed else later.expecting(query, rng)
    return belief.entropy - later.entropy
