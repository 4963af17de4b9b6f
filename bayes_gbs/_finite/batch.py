"""Several queries of a finite class to ask at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayes_gbs._core.belief import NEGLIGIBLE, Unlisted
from bayes_gbs._core.choice import BatchFiller, Greedy
from bayes_gbs._core.parametric import Parametric
from bayes_gbs._core.rules import Permission
from bayes_gbs._core.shortlist import per_cost
from bayes_gbs._finite.state import State
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import pick_best

_FUTURES = 16
#: A batch is for asking different things, so it repeats a query only if that tells this many times more.
_REPEAT_IF = 2


class AveragedFutures(BatchFiller):
    """Adds the query that tells most on average over several imagined answers to those before it.

    Without ``repeats`` no two are equal columns.
    """

    belief: State

    def __init__(self, state: State, rng: np.random.Generator, *, repeats: bool) -> None:
        super().__init__(Greedy(), state, rng)
        weights = state.scores.weights.capped
        drawn = rng.choice(weights.size, _FUTURES, p=weights.ravel() / weights.sum())
        self._truths = list(zip(*np.unravel_index(drawn, weights.shape), strict=True))
        self._futures, self._n_sent, self._repeats = [state] * _FUTURES, 0, repeats
        self._fresh, self._patterns = state.open, set[bytes]()

    def next(self, pending: Sequence[Any], permission: Permission | None) -> int | None:
        for query in pending[self._n_sent :]:
            self._send(query)
        self._n_sent = len(pending)
        allowed = self.belief.restricted(permission, pending).open
        choice = self._best(allowed, lambda state: state.information)
        if (
            choice is None and self.belief.repeatable
        ):  # However sure it is, `Loop.ask` finds a query by capped odds.
            choice = self._best(
                allowed, lambda state: state.scores.information[state.problem.likelihood.cell]
            )
        return choice

    def _best(self, allowed: np.ndarray, information: Callable[[State], np.ndarray]) -> int | None:
        """The best of the ``allowed`` queries by some measure of information; None if none tells anything."""
        now, cost = information(self.belief), self.belief.cost
        later = np.mean([information(future) for future in self._futures], axis=0)
        worth = per_cost(
            later + 1e-6 * now, cost
        )  # Where every future is settled, today's information ranks.
        useful = allowed & (per_cost(now, cost) > 0) & (now > NEGLIGIBLE)
        choice = self._best_fresh(worth, useful)
        if self._repeats and (again := useful & ~self._fresh & (later > NEGLIGIBLE)).any():
            repeat = pick_best(np.where(again, worth, -1), self.rng)
            return repeat if choice is None or worth[repeat] > _REPEAT_IF * worth[choice] else choice
        return choice

    def _send(self, query: Any) -> None:
        """Let each future's truth answer a query."""
        likelihood, noise = self.belief.problem.likelihood, self.belief.problem.noise_rates
        if not isinstance(query, Unlisted):
            self._fresh[likelihood.cell == likelihood.cell[query]] = False
        self._patterns.add(_pattern(self.belief, query))
        for place, (future, (node, row)) in enumerate(zip(self._futures, self._truths, strict=True)):
            answer = likelihood.answer_at(query, future.chances(query, row, noise, node), self.rng.random())
            self._futures[place] = future.update(query, answer)

    def _best_fresh(self, worth: np.ndarray, allowed: np.ndarray) -> int | None:
        while (fresh := self._fresh & allowed).any():
            query = pick_best(np.where(fresh, worth, -1), self.rng)
            if _pattern(self.belief, query) not in self._patterns:
                return query
            self._fresh[query] = False
        return None


def _pattern(state: State, query: int) -> bytes:
    """Which rows answer alike: the same for equal columns, for opposite ones and for renamed states."""
    terms = state.problem.likelihood.table(query)[0]
    if isinstance(state, Parametric):  # No two rows of a model answer alike, so only equal chances count.
        return terms[0].round(12).tobytes()
    return distinct(np.hstack(list(terms.round(12) + 0.0)))[1].tobytes()
