"""Looking ahead by rollouts: try the best few queries, follow the greedy rule to the end, and ask the cheapest."""

from __future__ import annotations

import math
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
#: An answer is taken to win if it reaches the stop in this many cases.
_PROBES = 3


def best_query(belief: Belief, horizon: Horizon, effort: float, rng: np.random.Generator) -> Any:
    """The index of the open query after which the greedy rule does best.

    That is the least mean cost to the horizon's stop, where a search that ends short of it pays for its doubt. The
    mean is exact if the ``effort`` allows. Otherwise it is sampled, and the greedy query stands unless another is
    clearly better.
    """
    if not len(belief.queries):
        return belief.shortlist(rng).pick(rng)
    start = belief if horizon.start is None else horizon.start
    rule = rule_key(horizon.stop)
    is_shared = rule is not None and horizon.allow is None and belief is horizon.state.belief
    key = None
    if is_shared and horizon.start is not None:
        history = repr([(start.index(query), answer) for query, answer in horizon.state.history])
        key = "query", history, rule, horizon.confidence, horizon.steps, effort
    query = remembered(start._memory, key, lambda: _exact_query(belief, start, horizon, effort))
    return _sampled_query(belief, horizon, effort, rng) if query is None else query


def _exact_query(belief: Belief, start: Belief, horizon: Horizon, effort: float) -> int | None:
    """The best query by rollouts through every answer, which need no random numbers; None if they are too many."""

    def best(allowance: float, *tables: Any) -> int | None:
        position = _position(belief, horizon, math.inf, *tables)
        rollouts = ExactRollouts(_width(_EXACT_WIDTH, effort), position.shared.work)
        return rollouts.best_move(position, effort * allowance, effort * _DEEPENING_WORK)

    if (table := remembered(start._memory, "table", start._answer_table)) is not None:
        rule = rule_key(horizon.stop)
        key = rule and ("wins", rule, horizon.confidence)
        with suppress(TableMismatch):
            return best(
                _TABLE_WORK, table, remembered(start._memory, key, lambda: _wins(start, table, horizon))
            )
    return best(_EXACT_WORK)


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
    belief: Belief,
    horizon: Horizon,
    allowance: float,
    table: AnswerTable | None = None,
    wins: np.ndarray | None = None,
) -> ImaginedSearch:
    cost = np.ones(1) if belief.cost is None else np.asarray(belief.cost, float)
    unit = float(np.median(cost[np.isfinite(cost)]))
    shared = Imagination(horizon, belief, WorkCounter(allowance), belief._step_work, unit, table, wins)
    return ImaginedSearch(shared, belief if belief._permission is None else belief._with(_permission=None))


def _width(usual: int, effort: float) -> int:
    return max(round(usual * math.sqrt(effort)), 2)


def _wins(start: Belief, table: AnswerTable, horizon: Horizon) -> np.ndarray | None:
    """Rows by queries: where the answer ends a search that may ask for more than certainty, as a guessing game does.

    The greedy rule sees nothing in a guess that tells nothing, so it must be told which of them win.
    """
    if not is_user_written(horizon.stop) and type(start).reason_to_stop is Belief.reason_to_stop:
        return None

    def stops(query: int, answer: Any) -> bool:
        later = start.after(query, answer)
        summary = later.summary(np.random.default_rng(0))
        return horizon.stop(later, summary, horizon.confidence) not in (None, "exhausted")

    wins = np.zeros(table.codes.shape, bool)
    for answer, pairs in table.giveaways.items():
        if all(stops(query, answer) for query, _ in pairs[:_PROBES]):
            queries, rows = zip(*pairs, strict=True)
            wins[rows, queries] = True
    return wins if wins.any() else None
