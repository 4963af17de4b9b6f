"""Checking any belief against its own answers, by replaying them. A job that has a closed form overrides these."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_gbs._support.progress import progress

if TYPE_CHECKING:
    from bayes_gbs._core.belief import Belief, Told


class Replicas(NamedTuple):
    """The real answers beside fresh ones to the same queries.

    Attributes
    ----------
    observed, fresh
        The real answers, and draws by answers of fresh ones, as `coded` numbers them.
    real_conflicts, fresh_conflicts
        For each draw, how many of the answers conflict with ``against``.
    """

    observed: np.ndarray
    fresh: np.ndarray
    real_conflicts: np.ndarray
    fresh_conflicts: np.ndarray
    against: str


def leave_one_out(initial: Belief, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
    """Each answer's log probability given the others, and the probability that it is wrong, here unknown."""
    scores: dict[Told, float] = {}  # Equal answers to one query leave out the same.
    before = initial
    for place, told in enumerate(progress(answers, "leaving out answers")):
        if told not in scores:
            scores[told] = before.replay(answers[place + 1 :]).log_predictive(*told)
        before = before.after(*told)
    return np.array([scores[told] for told in answers]), np.full(len(answers), np.nan)


def replicate(initial: Belief, answers: Sequence[Told], draws: int, rng: np.random.Generator) -> Replicas:
    """Draw each answer afresh from its predictive given those before it, which is Dawid's prequential check.

    An answer conflicts if it is not the one that was then expected most.
    """
    observed, fresh, real, fresh_conflicts, belief = [], [], 0, np.zeros(draws, int), initial
    for query, answer in progress(answers, "replicating answers"):
        predictive = belief.predictive(query)
        options, chances = list(predictive), np.array(list(predictive.values()), float)
        if not chances.any():
            raise ValueError(RULED_OUT)
        places, values = rng.choice(len(options), draws, p=chances / chances.sum()), coded(options)
        observed.append(values[options.index(answer)] if answer in predictive else -1)
        fresh.append(values[places])
        real += answer != options[chances.argmax()]
        fresh_conflicts += places != chances.argmax()
        belief = belief.after(query, answer)
    by_draw = np.array(fresh).reshape(-1, draws).T
    return Replicas(np.array(observed), by_draw, np.full(draws, real), fresh_conflicts, "their forecast")


RULED_OUT = "the answers rule out every hypothesis, so there is no posterior; see leave_one_out"


def coded(options: Sequence[Any]) -> np.ndarray:
    """A query's possible answers as numbers: themselves if they all are, and otherwise their places."""
    numeric = all(isinstance(option, Real | np.bool_) for option in options)
    values = np.array(options, float) if numeric else np.arange(len(options))
    return values.astype(np.int8) if (np.abs(values) < 128).all() and (values % 1 == 0).all() else values
