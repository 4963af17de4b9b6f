"""The posterior of a key in which some characters depend on others."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_gbs._finite.joint import Joint
from bayes_gbs._finite.space import Space
from bayes_gbs._keys.dependencies import Settled
from bayes_gbs._keys.likelihood import KeyLikelihood
from bayes_gbs._math.information import log_sum
from bayes_gbs._math.priors import GUESSED


@dataclass(frozen=True, eq=False)
class DependentJoint(Joint):
    """By the chain rule, controllers first: each answer's likelihood, given what those before it have settled.

    A tally holds each answer with its query and its log likelihood on its own, the share of that which is no guess, and
    the rows that it fits. Questions are chosen by the likelihoods on their own.
    """

    tally: Any

    @classmethod
    def start(cls, space: Space) -> Any:
        return ()

    @classmethod
    def evidence(cls, space: Space, query: int, answer: Any) -> Any:
        own, log_likelihood = _likelihood(space), Joint.evidence(space, query, answer)
        understood, unguessed = own.columns[query].understand(answer), np.ones_like(log_likelihood)
        if understood.doubted:
            unguessed -= (
                GUESSED
                * own.columns[query].chances(understood)[2]
                * np.exp(-np.maximum(log_likelihood, -700))
            )
        return ((query, understood, log_likelihood, unguessed, own.fits(query, answer)),)

    @classmethod
    def of(cls, space: Space, tally: Any, closed: frozenset[int]) -> DependentJoint:
        own, log_weights = _likelihood(space), space.log_prior.copy()
        settled = Settled(own.gates, own.columns)
        for query, answer, log_likelihood, unguessed, fits in sorted(
            tally, key=lambda told: (len(own.gates.get(told[0], ())), told[0])
        ):
            applies = settled.applies_by(query, answer) if query in own.gates else None
            if applies is False and settled.is_void(
                query
            ):  # It is news only for the rows that it conflicts with.
                log_likelihood = np.where(fits, 0, log_likelihood)
            log_weights += log_likelihood
            if applies and query in own.passing:
                n = len(space.hypotheses)
                paid = np.prod(
                    [np.ones(n), *(own.passing[query][other] for other in settled.passed(query))], axis=0
                )
                log_weights[:, :n] += np.log1p(np.where(fits[:n], unguessed[:, :n] * (1 / paid - 1), 0))
            settled.add(query, answer)
        return cls(space, log_weights, closed, tally)

    def log_predictive(self, query: int, answer: Any) -> float:
        later = self.of(self.space, self.tally + self.evidence(self.space, query, answer), self.closed)
        before = float(log_sum(self.log_weights))
        return float(log_sum(later.log_weights)) - before if before > -np.inf else before


def _likelihood(space: Space) -> KeyLikelihood:
    assert isinstance(space.likelihood, KeyLikelihood)
    return space.likelihood
