"""Any belief as a position of a rollout: a search after some imagined answers, under its own limits and rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest

import numpy as np

from bayes_gbs._core.answer_table import AnswerTable
from bayes_gbs._core.belief import NEGLIGIBLE, Belief, Summary
from bayes_gbs._core.exact_rollouts import varied_best
from bayes_gbs._core.horizon import Horizon
from bayes_gbs._core.rules import Permission
from bayes_gbs._core.shortlist import Shortlist, per_cost
from bayes_gbs._core.stopping import has_nothing_to_ask, is_sure, is_user_written, reason_for, usual_rule
from bayes_gbs._core.work import StepWork, WorkCounter
from bayes_gbs._math.information import surprise

#: A search that ends short of its stop pays for one more query, and for this many more times the probability that
#: it lacks. Much of the doubt that no query can remove would be left on any path, so its price is the lower.
_PRICE_OF_DOUBT = {"exhausted": 100.0, "misfit": 100.0, "blocked": 1000.0, "budget": 1000.0}
#: The price where there is no stop to reach, so that the cost only breaks ties.
_PRICE_WITHOUT_STOP = 1e6
#: The work of asking a rule about one query.
_RULE_WORK = 10.0
#: A sure win adds this many nats to a query's worth: enough to break a tie, and no more.
_WIN = 1e-5
#: Queries that part the rows alike are sought among this many times as many as are wanted.
_SPARE = 20


class TableMismatch(Exception):
    """A belief's answers are not those of the table that was made from its start."""


@dataclass(frozen=True, eq=False)
class Imagination:
    """What the positions of one choice share.

    Attributes
    ----------
    shown
        The real belief, as the policy was shown it.
    unit
        The cost of a usual query.
    """

    horizon: Horizon
    shown: Belief
    work: WorkCounter
    step_work: StepWork
    unit: float
    table: AnswerTable | None = None
    #: Breaks ties for the lead.
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    _permissions: dict[tuple[int, ...], Permission | None] = field(default_factory=dict)

    def permission(self, asked: tuple[int, ...]) -> Permission | None:
        """What the rule allows after some imagined queries. It sees them as pending, and none of their answers."""
        if self.horizon.allow is None or not asked:
            return self.shown._permission
        if asked not in self._permissions:
            self.work.spend(_RULE_WORK * len(self.horizon.state.belief.queries))
            self._permissions[asked] = self.horizon.beyond(asked).permission()
        return self._permissions[asked]


@dataclass(eq=False)
class ImaginedSearch:
    """The `TreePosition` of a belief that has had imagined ``answers`` to the queries ``asked``. A move is a query."""

    shared: Imagination
    belief: Belief
    asked: tuple[int, ...] = ()
    answers: tuple[Hashable, ...] = ()
    _is_scored: bool = False

    @cached_property
    def final_cost(self) -> float | None:
        horizon, summary = self.shared.horizon, self.belief.summary(self.shared.rng)
        if (reason := self._reason(summary)) is None:
            return None
        if reason not in _PRICE_OF_DOUBT:
            return 0.0
        has_own_stop = is_user_written(horizon.stop)
        has_stop = has_own_stop or horizon.confidence is not None
        if summary.probability is None:
            doubt = self.belief.entropy
        else:
            wanted = 1.0 if has_own_stop else horizon.confidence or 1.0
            doubt = max(wanted - max(summary.probability, summary.none_of_these), 0)
        price = 0.0 if reason == "exhausted" and self.belief._exhausts_alike else _PRICE_OF_DOUBT[reason]
        return self.shared.unit * (1 + doubt * (price if has_stop else _PRICE_WITHOUT_STOP))

    @property
    def key(self) -> Hashable | None:
        belief, horizon = self.belief, self.shared.horizon
        if horizon.allow is not None:
            return None
        cost = None if belief.cost is None else hash(np.asarray(belief.cost, float).tobytes())
        offer = hash(self._open.tobytes()), cost
        if self.shared.table is not None:
            return self._rows.tobytes(), offer, horizon.steps and len(self.asked)
        if not len(self.posterior):
            return None
        # The same answers in another order, if they leave the same posterior but for rounding.
        told = frozenset(Counter(zip(self.asked, self.answers, strict=True)).items())
        return told, hash(self.posterior.astype(np.float32).tobytes()), offer

    def moves(self, count: int) -> list[int]:
        shortlist = self._shortlist
        queries, worth = np.asarray(shortlist.queries), shortlist.worth
        scores = per_cost(worth, shortlist.cost)
        if count == 1 or not (is_useful := (worth > NEGLIGIBLE) & (scores > 0)).any():
            return queries[varied_best(scores, 1)].tolist()
        places = np.flatnonzero(is_useful)
        if (table := self.shared.table) is not None:
            places = places[varied_best(scores[places], _SPARE * count)]
            self.shared.work.spend(100 + len(places) * len(self._rows) / 50)
            places = places[table.unlike(self._rows, queries[places], self.belief.cost)]
        queries, worth, scores = queries[places], worth[places], scores[places]
        # The best for their cost are often all alike, so other kinds of query get a turn.
        others = []
        if self.belief.cost is not None and np.ptp(cost := np.asarray(self.belief.cost)[queries]):
            others += [worth.argmax(), (worth * (cost == cost.min())).argmax()]
        if (chances := self._chances_to_win) is not None and len(winners := np.flatnonzero(chances[queries])):
            others += winners[varied_best(scores[winners], max(count // 4, 1))].tolist()
        in_turn = (place for pair in zip_longest(varied_best(scores, count), others) for place in pair)
        return [*dict.fromkeys(int(queries[place]) for place in in_turn if place is not None)][:count]

    def cost(self, move: int) -> float:
        return 1.0 if self.belief.cost is None else float(self.belief.cost[move])

    def branches(self, move: int) -> Iterator[tuple[float, ImaginedSearch]]:
        chances = self.chances(move)
        return ((chance, self.after(move, answer)) for answer, chance in chances.items())

    def chances(self, query: int) -> dict[Hashable, float]:
        """The probability of each answer that is possible."""
        self.shared.work.spend(self.shared.step_work.update / 2)
        chances = {answer: chance for answer, chance in self.belief.predictive(query).items() if chance > 0}
        if (table := self.shared.table) is not None:
            tabulated = np.bincount(table.codes[self._rows, query], self._weights)
            if abs(surprise(tabulated).sum() - surprise(np.array([*chances.values()], float)).sum()) > 1e-4:
                raise TableMismatch
        return chances

    def after(self, query: int, answer: Hashable) -> ImaginedSearch:
        """The position after one more answer."""
        self.shared.work.spend(self.shared.step_work.update)
        later = self.belief.after(query, answer)
        return ImaginedSearch(self.shared, later, (*self.asked, query), (*self.answers, answer))

    @cached_property
    def posterior(self) -> np.ndarray:
        """That of the belief."""
        return np.asarray(self.belief.posterior, float)

    def _reason(self, summary: Summary) -> str | None:
        """Why the search would end here, as its loop decides it."""
        belief, horizon, table = self.belief, self.shared.horizon, self.shared.table
        otherwise = "budget" if horizon.steps is not None and len(self.asked) >= horizon.steps else None
        shown = None if otherwise or self._shown is belief else self._shown
        allowed = shown if is_user_written(horizon.stop) else None
        is_settled = is_sure(summary.probability, horizon.confidence)
        if table is not None and table.is_exact and self._can_learn(table):
            # The table has shown that it is not exhausted, which is dear to ask of a large belief.
            if horizon.stop is usual_rule and not is_settled:
                return otherwise
            return horizon.stop(allowed or belief, summary, horizon.confidence) or otherwise
        if not is_settled and (table is None or (table.is_exact and len(self._rows) > 1)):
            self._count_scoring()
        reason = reason_for(horizon.stop, belief, summary, horizon.confidence, allowed) or otherwise
        if reason is None and (has_nothing_to_ask(shown) if shown is not None else not self._open.any()):
            return "blocked"
        return reason

    @cached_property
    def _shown(self) -> Belief:
        """The belief as a policy would be shown it."""
        if not self.asked:
            return self.shared.shown
        return self.belief.restricted(self.shared.permission(self.asked), self.shared.shown.pending)

    @cached_property
    def _open(self) -> np.ndarray:
        return self._shown.open

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.flatnonzero(self.posterior)

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.posterior[self._rows] / self.posterior[self._rows].sum()

    def _can_learn(self, table: AnswerTable) -> bool:
        """Whether an open query parts the first row that is left from the last."""
        if len(self._rows) < 2:
            return False
        parting = (table.codes[self._rows[0]] != table.codes[self._rows[-1]]) & self._open
        return bool(
            parting.any() if self.belief.cost is None else np.isfinite(self.belief.cost[parting]).any()
        )

    @cached_property
    def _chances_to_win(self) -> np.ndarray | None:
        table = self.shared.table
        return (
            None if table is None or table.wins is None else table.chances_to_win(self._rows, self._weights)
        )

    @cached_property
    def _shortlist(self) -> Shortlist:
        if (table := self.shared.table) is not None and len(self._rows):
            self.shared.work.spend(table.work(len(self._rows)))
            worth = np.zeros(len(self._open))
            if len(self._rows) > 1:
                worth = table.information(self._rows, self._weights)
            if self._chances_to_win is not None:
                worth = worth + _WIN * self._chances_to_win
            if len(queries := np.flatnonzero(self._open & (worth > NEGLIGIBLE))):
                cost = self.belief.cost
                return Shortlist(queries, worth[queries], None if cost is None else np.asarray(cost)[queries])
        self._count_scoring()
        return self._shown._greedy_shortlist(0)

    def _count_scoring(self) -> None:
        """Count it once, since a belief keeps the scores that told whether it is exhausted."""
        if not self._is_scored:
            self.shared.work.spend(self.shared.step_work.scoring)
            self._is_scored = True
