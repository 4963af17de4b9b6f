"""Many searches of a forest at once, each answering from a case of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bayes_gbs._core.shortlist import per_cost
from bayes_gbs._jobs.identification.cases.cases import Cases
from bayes_gbs._jobs.identification.cases.forest import Blending, Forest, Opinions
from bayes_gbs._jobs.identification.cases.likelihood import Learned
from bayes_gbs._math.blending import outsider_log_odds
from bayes_gbs._support.threads import one_thread

#: Searches are run in chunks, whose largest arrays hold about this many numbers. Small ones gain nothing from threads.
_CHUNK_ENTRIES, _THREADED_FROM = 4 * 10**6, 2 * 10**5


class Steps(NamedTuple):
    """A record for each step of some searches. One search's records are together, in order.

    ``information`` is that of the best question left, and ``n_queries`` is the number of answers so far.
    """

    case: np.ndarray
    label: np.ndarray
    n_queries: np.ndarray
    information: np.ndarray
    log_prior: np.ndarray
    support: np.ndarray
    resolution: np.ndarray
    strangeness: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Steps]) -> Steps:
        steps = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return steps.only(np.argsort(steps.case, kind="stable"))

    def only(self, places: np.ndarray) -> Steps:
        return Steps(*(part[places] for part in self))

    @property
    def opinions(self) -> Opinions:
        return Opinions(self.support, self.resolution, self.strangeness)

    def firsts(self, stops: np.ndarray) -> np.ndarray:
        """The place of each search's first record that ``stops``, or else of its last."""
        places = np.flatnonzero(stops | (np.diff(self.case, append=-1) != 0))
        return places[np.diff(self.case[places], prepend=-1) != 0]


class Rule(NamedTuple):
    """When a search stops, as `Search` would."""

    blend: Blending
    confidence: float
    none_of_these: float = 0.0

    def posterior(self, steps: Steps) -> np.ndarray:
        return steps.opinions.posterior(steps.log_prior, self.blend, self.none_of_these)

    def stops(self, steps: Steps) -> np.ndarray:
        leading = self.posterior(steps).max(axis=1)
        return (leading >= self.confidence) | (steps.information <= self.blend.least_information(leading))

    def endings(self, steps: Steps) -> Steps:
        return steps.only(steps.firsts(self.stops(steps)))


class Replayer:
    """Searches for held-out cases in one forest, with the questions' costs and conditions."""

    def __init__(self, forest: Forest, asking: Learned) -> None:
        self.forest, self._answers = forest, asking.cases.answers
        self._log_chances = np.log(forest.chances)
        assert asking.cost is not None and asking.askable is not None
        self._cost, self._askable = asking.cost, asking.askable & (asking.cost < np.inf)
        self._leaves_open = ~asking.closing(range(len(self._cost))) if asking.dependents else None

    def chunks(self, held: Cases) -> Iterator[Cases]:
        width = max(self.forest.chances.shape[1], len(self.forest.sizes) * len(self.forest.chances))
        size = int(np.clip(_CHUNK_ENTRIES // width, 8, 200))
        return (
            held.only(np.arange(start, min(start + size, len(held)))) for start in range(0, len(held), size)
        )

    def searches(self, held: Cases, rule: Rule, stops: Callable[[Steps], np.ndarray] | None = None) -> Steps:
        """Ask by information until ``stops``, by default the rule's. Ties go to the first query."""
        return self._in_halves(lambda part: self._searches(held.only(part), rule, stops), len(held))

    def subsets(self, held: Cases, rng: np.random.Generator) -> Steps:
        """Each case after 1, 2, 4, ... and all of its answers, in a random order."""
        orders = rng.permuted(np.tile(np.arange(len(self._cost)), (len(held), 1)), axis=1)
        return self._in_halves(lambda part: self._subsets(held.only(part), orders[part]), len(held))

    def _in_halves(self, replay: Callable[[np.ndarray], Steps], count: int) -> Steps:
        """Most of the time goes on exponentials and logarithms, which NumPy takes on one core."""
        is_large = count > 1 and count * self.forest.chances.shape[1] > _THREADED_FROM
        with one_thread(), ThreadPoolExecutor(2) as threads:
            return Steps.joined(list(threads.map(replay, np.array_split(np.arange(count), 1 + is_large))))

    def _searches(self, held: Cases, rule: Rule, stops: Callable[[Steps], np.ndarray] | None) -> Steps:
        forest, observed = self.forest, held.observed.toarray() > 0
        log_likelihood = np.zeros((len(held), forest.chances.shape[1]), np.float32)
        open, going = np.tile(self._askable, (len(held), 1)), np.arange(len(held))
        n_queries, records = np.zeros(len(held), int), []
        while going.size:
            weights, _, opinions = forest.pooled(log_likelihood)
            log_odds = outsider_log_odds(rule.none_of_these, opinions.strangeness, rule.blend.novelty)
            information = forest.information(weights, log_odds, rule.blend) * open
            records.append(self._steps(held.only(going), n_queries[going], information.max(axis=1), opinions))
            on = ~(stops or rule.stops)(records[-1]) & open.any(axis=1)
            query = np.where(open, per_cost(information, self._cost), -1)[on].argmax(axis=1)
            going, open, log_likelihood = going[on], open[on], log_likelihood[on]
            given = observed[going] & (self._answers.query_of == query[:, None])
            open[np.arange(len(going)), query] = False
            if self._leaves_open is not None:
                open &= ~given.any(axis=1, keepdims=True) | given @ self._leaves_open
            n_queries[going] += given.any(axis=1)
            log_likelihood += self._log_likelihood(given)
        return Steps.joined(records)

    def _subsets(self, held: Cases, orders: np.ndarray) -> Steps:
        observed, n, records = held.observed.toarray() > 0, len(self._cost), []
        turn = np.argsort(orders, axis=1)[:, self._answers.query_of]
        log_likelihood = np.zeros((len(held), self.forest.chances.shape[1]), np.float32)
        for start, end in pairwise([0, *2 ** np.arange((n - 1).bit_length()), n]):
            log_likelihood += self._log_likelihood((given := observed & (turn < end)) & (turn >= start))
            n_queries = np.count_nonzero(self._answers.by_query(given), axis=1)
            opinions = self.forest.pooled(log_likelihood).opinions
            records.append(self._steps(held, n_queries, np.zeros(len(held)), opinions))
        return Steps.joined(records)

    def _log_likelihood(self, given: np.ndarray) -> np.ndarray:
        """Searches by rows. Only an answer that names several outcomes needs a logarithm of its own."""
        from scipy.sparse import csr_array

        several, query_of = self._answers.by_query(given) > 1, self._answers.query_of
        total = csr_array(given & ~several[:, query_of], dtype=np.float32) @ self._log_chances
        for query in np.flatnonzero(several.any(axis=0)):
            named = given[several[:, query]] & (query_of == query)
            total[several[:, query]] += np.log(csr_array(named, dtype=np.float32) @ self.forest.chances)
        return total

    def _steps(
        self, held: Cases, n_queries: np.ndarray, information: np.ndarray, opinions: Opinions
    ) -> Steps:
        log_prior = np.tile(np.log(self.forest.prior), (len(held), 1))
        return Steps(held.rows, held.label, n_queries, information, log_prior, *opinions)
