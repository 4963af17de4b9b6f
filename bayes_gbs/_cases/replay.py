"""Many searches of a forest at once, each answering from a case of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayes_gbs._cases.cases import Cases
from bayes_gbs._cases.forest import Blending, Forest, Opinions
from bayes_gbs._cases.likelihood import Learned
from bayes_gbs._math.blending import outsider_log_odds

#: Searches are run in chunks, whose largest arrays hold about this many numbers.
_CHUNK_ENTRIES = 4 * 10**6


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
            query = np.where(open, information / self._cost, -1)[on].argmax(axis=1)
            going, open, log_likelihood = going[on], open[on], log_likelihood[on]
            given = observed[going] & (self._answers.query_of == query[:, None])
            open[np.arange(len(going)), query] = False
            if self._leaves_open is not None:
                open &= ~given.any(axis=1, keepdims=True) | given @ self._leaves_open
            n_queries[going] += given.any(axis=1)
            log_likelihood += self._log_likelihood(given)
        return Steps.joined(records)

    def subsets(self, held: Cases, rng: np.random.Generator) -> Steps:
        """Each case after 1, 2, 4, ... and all of its answers, in a random order."""
        observed, query_of, n = held.observed.toarray() > 0, self._answers.query_of, len(self._cost)
        log_likelihood = np.zeros((len(held), self.forest.chances.shape[1]), np.float32)
        n_queries, records = np.zeros(len(held), int), []
        for count, query in enumerate(rng.permuted(np.tile(np.arange(n), (len(held), 1)), axis=1).T, 1):
            given = observed & (query_of == query[:, None])
            log_likelihood += self._log_likelihood(given)
            n_queries = n_queries + given.any(axis=1)
            if count.bit_count() == 1 or count == n:
                opinions = self.forest.pooled(log_likelihood).opinions
                records.append(self._steps(held, n_queries, np.zeros(len(held)), opinions))
        return Steps.joined(records)

    def _log_likelihood(self, given: np.ndarray) -> np.ndarray:
        from scipy.sparse import csr_array

        chance = csr_array(given, dtype=np.float32) @ self.forest.chances
        chance[~given.any(axis=1)] = 1
        return np.log(chance, out=chance)

    def _steps(
        self, held: Cases, n_queries: np.ndarray, information: np.ndarray, opinions: Opinions
    ) -> Steps:
        log_prior = np.tile(np.log(self.forest.prior), (len(held), 1))
        return Steps(held.rows, held.label, n_queries, information, log_prior, *opinions)
