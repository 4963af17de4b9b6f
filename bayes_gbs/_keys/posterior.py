"""The posterior of a key in which a controlling character varies within a taxon."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_gbs._finite.joint import Joint
from bayes_gbs._finite.space import Space
from bayes_gbs._keys.dependencies import Settled
from bayes_gbs._keys.likelihood import KeyLikelihood
from bayes_gbs._math.information import log_sum


@dataclass(frozen=True, eq=False)
class DependentJoint(Joint):
    """By the chain rule, controllers first: each answer's likelihood, given what those before it have settled.

    A tally holds each answer with its query and its log likelihood on its own. Questions are chosen by those.
    """

    tally: Any

    @classmethod
    def start(cls, space: Space) -> Any:
        return ()

    @classmethod
    def evidence(cls, space: Space, query: int, answer: Any) -> Any:
        understood = _likelihood(space).columns[query].understand(answer)
        return (
            (query, understood, Joint.evidence(space, query, answer), space.likelihood.fits(query, answer)),
        )

    @classmethod
    def of(cls, space: Space, tally: Any, closed: frozenset[int]) -> DependentJoint:
        own, log_weights = _likelihood(space), space.log_prior.copy()
        settled = Settled(own.gates, own.columns)
        for query, answer, log_likelihood, fits in sorted(
            tally, key=lambda told: (len(own.gates.get(told[0], ())), told[0])
        ):
            log_weights += log_likelihood
            if (passing := own.passing.get(query)) and not answer.doubted:
                applies, n = settled.applies_by(query, answer), len(space.hypotheses)
                paid = np.ones(n)
                if applies:
                    paid = np.prod([paid, *(passing[other] for other in settled.passed(query))], axis=0)
                elif applies is False and settled.is_void(query):
                    paid = 1 - np.prod(list(passing.values()), axis=0)
                log_weights[:, :n] -= np.log(np.where(fits[:n] & (paid > 0), paid, 1))
            settled.add(query, answer)
        return cls(space, log_weights, closed, tally)

    def log_predictive(self, query: int, answer: Any) -> float:
        later = self.of(self.space, self.tally + self.evidence(self.space, query, answer), self.closed)
        before = float(log_sum(self.log_weights))
        return float(log_sum(later.log_weights)) - before if before > -np.inf else before


def _likelihood(space: Space) -> KeyLikelihood:
    assert isinstance(space.likelihood, KeyLikelihood)
    return space.likelihood
