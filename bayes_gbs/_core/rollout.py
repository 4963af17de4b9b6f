"""Looking ahead by rollouts: try the best few queries, follow the greedy rule to the end, and ask the cheapest."""

from __future__ import annotations

import math
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from bayes_gbs._core.answer_table import AnswerTable
from bayes_gbs._core.belief import Belief
from bayes_gbs._core.exact_rollouts import ExactRollouts
from bayes_gbs._core.horizon import Horizon
from bayes_gbs._core.imagined import Imagination, ImaginedSearch, TableMismatch
from bayes_gbs._core.remembering import remembered, rule_key
from bayes_gbs._core.sampled_rollouts import clearly_better
from bayes_gbs._core.stopping import is_user_written
from bayes_gbs._core.work import WorkCounter

# Each of these is for an effort of 1.
#: The work for following every answer, without a table of the answers and with one; and for sampling, if that fails.
_EXACT_WORK, _TABLE_WORK, _SAMPLED_WORK = 4e6, 60e6, 2e6
#: The work for looking deeper than one query.
_DEEPENING_WORK = 1e5
#: How many queries are compared exactly, and on sampled truths; and on how many truths at most.
_EXACT_WIDTH, _SAMPLED_WIDTH, _TRUTHS = 12, 4, 480

#: The wins are as large as the table, so they are kept for only this many stopping rules.
_MOST_GAMES = 4


def best_query(belief: Belief, horizon: Horizon, effort: float, rng: np.random.Generator) -> Any:
    """The index of the open query after which the greedy rule does best.

    That is the least mean cost to the horizon's stop, where a search that ends short of it pays for its doubt. The
    mean is exact if the ``effort`` allows. Otherwise it is sampled, and the greedy query stands unless another is
    clearly better.
    """
    if not len(belief.queries):
        return belief.shortlist(rng).pick(rng)
    start = belief if horizon.start is None else horizon.start
    key = _choice_key(belief, horizon, effort)
    query = remembered(start._memory, key, lambda: _exact_query(belief, start, horizon, effort))
    return _sampled_query(belief, horizon, effort, rng) if query is None else query


def _choice_key(belief: Belief, horizon: Horizon, effort: float) -> Hashable | None:
    """All that an exact choice depends on, beside the search's start; None if that cannot be said."""
    start, rule = horizon.start, rule_key(horizon.stop)
    if start is None or rule is None or horizon.allow is not None or belief is not horizon.state.belief:
        return None
    history = repr([(start.index(query), answer) for query, answer in horizon.state.history])
    return history, rule, horizon.confidence, horizon.steps, effort


def _exact_query(belief: Belief, start: Belief, horizon: Horizon, effort: float) -> int | None:
    """The best query by rollouts through every answer, which need no random numbers; None if they are too many."""

    def best(allowance: float, table: AnswerTable | None) -> int | None:
        position = _position(belief, horizon, math.inf, table)
        rollouts = ExactRollouts(_width(_EXACT_WIDTH, effort), position.shared.work)
        return rollouts.best_move(position, effort * allowance, effort * _DEEPENING_WORK)

    if (table := _table_of(start, horizon)) is not None:
        with suppress(TableMismatch):
            return best(_TABLE_WORK, table)
    return best(_EXACT_WORK, None)


def _table_of(start: Belief, horizon: Horizon) -> AnswerTable | None:
    """The table of a search without noise, with the answers that win if its stop may ask for more than certainty."""
    table = remembered(start._memory, "table", start._answer_table)
    if table is None or (not is_user_written(horizon.stop) and start._has_default("reason_to_stop")):
        return table

    def stops(query: int, answer: Any) -> bool:
        later = start.after(query, answer)
        summary = later.summary(np.random.default_rng(0))
        return horizon.stop(later, summary, horizon.confidence) not in (None, "exhausted")

    rule, games = rule_key(horizon.stop), start._memory.setdefault("games", {})
    return remembered(
        games, rule and (rule, horizon.confidence), lambda: table.with_wins(stops), most=_MOST_GAMES
    )


def _sampled_query(belief: Belief, horizon: Horizon, effort: float, rng: np.random.Generator) -> Any:
    greedy = belief._greedy_shortlist(rng).pick(rng)
    if horizon.steps is None and horizon.confidence is None and not is_user_written(horizon.stop):
        return greedy  # There is no end to look ahead to.
    position, width = _position(belief, horizon, effort * _SAMPLED_WORK), _width(_SAMPLED_WIDTH, effort)
    better = None
    with position.shared.work.at_most(math.inf):
        if rivals := [query for query in position.moves(width) if query != greedy][: width - 1]:
            better = clearly_better(position, greedy, rivals, math.ceil(effort * _TRUTHS), rng)
    return greedy if better is None else better


def _position(
    belief: Belief, horizon: Horizon, allowance: float, table: AnswerTable | None = None
) -> ImaginedSearch:
    cost = np.ones(1) if belief.cost is None else np.asarray(belief.cost, float)
    unit = float(np.median(cost[np.isfinite(cost)]))
    shared = Imagination(horizon, belief, WorkCounter(allowance), belief._step_work, unit, table)
    return ImaginedSearch(shared, belief if belief._permission is None else belief._with(_permission=None))


def _width(usual: int, effort: float) -> int:
    return max(round(usual * math.sqrt(effort)), 2)
