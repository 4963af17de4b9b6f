"""Choosing the queries of any belief: the policies that need nothing else, one query at a time and in batches."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import Any, TypeGuard

import numpy as np

from bayes_gbs._core.belief import Belief, Unlisted, name_of
from bayes_gbs._core.rules import Permission
from bayes_gbs._core.stopping import has_nothing_to_ask
from bayes_gbs._support.text import quoted

#: ``policy(belief, rng)`` gives the index of an open query.
Choose = Callable[[Any, np.random.Generator], Any]

#: A batch is cut short after this many imagined futures in a row that leave nothing to ask.
_FUTURES = 8


class Policy(ABC):
    """One of the package's own policies. Unlike a user's, it may be shown imagined answers to fill a batch."""

    @abstractmethod
    def __call__(self, belief: Any, rng: np.random.Generator) -> Any:
        """The index of the next query."""

    def _batch_filler(self, belief: Belief, rng: np.random.Generator) -> BatchFiller:
        return ImaginedAnswers(self, belief, rng)


@dataclass(frozen=True)
class Greedy(Policy):
    """Ask what is worth most to the job, for its cost."""

    def __call__(self, belief: Belief, rng: np.random.Generator) -> Any:
        return belief.shortlist(rng).pick(rng)


@dataclass(frozen=True)
class AtRandom(Policy):
    """Ask any open query."""

    def __call__(self, belief: Belief, rng: np.random.Generator) -> Any:
        return belief.random_query(rng)


def choose(policy: Choose, belief: Belief, rng: np.random.Generator) -> Any:
    """The index of the query that a policy chooses, or a ValueError if that may not be asked."""
    choice, n_queries = policy(belief, rng), len(belief.queries)
    if n_queries:
        choice = choice.item() if getattr(choice, "shape", None) == () else choice
        if not isinstance(choice, int) or isinstance(choice, bool) or not 0 <= choice < n_queries:
            raise ValueError(
                f"the policy returned {quoted(choice)}; it must return an index from 0 to {n_queries - 1}"
            )
    elif not isinstance(choice, Unlisted):  # Where none is listed, a policy returns the query itself.
        choice = belief.index(choice)
    if not belief.is_open(choice):
        raise ValueError(
            f"the policy chose {quoted(name_of(belief, choice))}, which may not be asked now; choose where "
            + ("belief.open is true" if n_queries else "belief.is_open(belief.index(design)) is true")
        )
    return choice


@dataclass
class BatchFiller:
    """Chooses the queries of one batch. This one shows the policy the real belief, with what is pending."""

    policy: Choose
    belief: Belief
    rng: np.random.Generator
    #: Narrows a belief to the designs that have some given parts.
    narrowed: Callable[[Any], Belief] = lambda belief: belief

    def next(self, pending: Sequence[Any], permission: Permission | None) -> Any:
        """The index of a query to ask while ``pending`` are out, which only grow; None if there is none."""
        belief = self.narrowed(self.belief).restricted(permission, pending)
        return None if has_nothing_to_ask(belief) else choose(self.policy, belief, self.rng)


class ImaginedAnswers(BatchFiller):
    """The policy chooses under the belief that would follow some answers to the pending queries.

    The choices thus spread out just where the earlier answers will have settled something.
    """

    def __init__(self, policy: Choose, belief: Belief, rng: np.random.Generator) -> None:
        super().__init__(policy, belief, rng)
        self._future, self._n_imagined = belief, 0

    def next(self, pending: Sequence[Any], permission: Permission | None) -> Any:
        for _ in range(_FUTURES):
            for query in pending[self._n_imagined :]:
                if query not in self._future.closed:
                    self._future = self._future.expecting(query, self.rng)
            self._n_imagined = len(pending)
            future = self.narrowed(self._future).restricted(permission, pending if permission else ())
            if not has_nothing_to_ask(future):
                return choose(self.policy, future, self.rng)
            if len(future.queries) and not self.belief.restricted(permission, pending).open.any():
                break  # No other answers would open a query.
            self._future, self._n_imagined = self.belief, 0
        return None


def is_built_in(policy: Choose) -> TypeGuard[Policy]:
    """Whether a policy is the package's own, and not even a user's subclass of one."""
    return isinstance(policy, Policy) and type(policy).__module__.startswith("bayes_gbs.")


def filler_for(policy: Choose, belief: Belief, rng: np.random.Generator, given: Any = None) -> BatchFiller:
    """What fills a batch. A user's policy may guard someone's safety, so it sees real answers only.

    With some ``given`` parts, the belief is a model's, and every design of the batch has them.
    """
    filler = policy._batch_filler(belief, rng) if is_built_in(policy) else BatchFiller(policy, belief, rng)
    if given is not None:
        # A table's own filler would keep to its listed queries.
        if is_built_in(policy) and not isinstance(filler, ImaginedAnswers):
            filler = ImaginedAnswers(policy, belief, rng)
        filler.narrowed = methodcaller("given", given)
    return filler
