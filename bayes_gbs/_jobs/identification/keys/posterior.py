"""The posterior of a key whose answers are not independent, given the row.

Some characters apply only where others have certain states. And an outsider has one value of a character, however
often that is asked: see `_math.outsiders`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._finite.joint import Joint
from bayes_gbs._finite.masses import Masses, Split
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.space import Space
from bayes_gbs._jobs.identification.keys.columns import Answer
from bayes_gbs._jobs.identification.keys.dependencies import Settled
from bayes_gbs._jobs.identification.keys.likelihood import KeyLikelihood
from bayes_gbs._math.information import log, log_sum
from bayes_gbs._math.outsiders import COPIES, donor_masses, information_change, of_answers, update_donors
from bayes_gbs._math.weights import Weights
from bayes_gbs.models._constants.identification import GUESSED

#: Tables are kept for this many rows in all.
_KEPT = 50_000


class _Told(NamedTuple):
    """An answer: its chances on their own, the part of those that is no guess, and the plain rows that it fits.

    Chances are by noise nodes and plain rows, after a first axis for the rows themselves and their relatives.
    """

    query: int
    answer: Answer
    chances: np.ndarray
    unguessed: np.ndarray
    fits: np.ndarray


class _Tally(NamedTuple):
    """``donors`` has, for each shared character that was answered, its likelihood by noise node and donor, scaled.

    Where characters depend on others, the order of the answers matters, so they wait in ``told``.
    """

    log_weights: np.ndarray
    donors: Mapping[int, np.ndarray]
    told: tuple[_Told, ...] = ()


@dataclass(frozen=True, eq=False)
class KeyJoint(Joint):
    """By the chain rule, controllers first: each answer's likelihood, given those before it.

    Questions are chosen as if none depended on a controller.
    """

    tally: _Tally
    donors: Mapping[int, np.ndarray]

    @classmethod
    def start(cls, space: Space) -> Any:
        return _Tally(space.log_prior, {})

    @classmethod
    def after(cls, space: Space, tally: Any, query: int, answer: Any) -> Any:
        likelihood = _likelihood(space)
        chances = space.noise.at(query) @ np.array(likelihood.with_relatives(query, answer))
        if not likelihood.gates:
            return _added(likelihood, tally, query, chances)
        understood, unguessed = likelihood.columns[query].understand(answer), chances
        if understood.doubted:
            unguessed = chances - GUESSED * likelihood.columns[query].chances(understood).strange
        told = _Told(query, understood, chances, unguessed, likelihood.fits(query, answer))
        return tally._replace(told=(*tally.told, told))

    @classmethod
    def of(cls, space: Space, tally: Any, closed: frozenset[int]) -> KeyJoint:
        likelihood, whole = _likelihood(space), tally
        settled = Settled(likelihood.gates, likelihood.columns)
        for told in sorted(
            tally.told, key=lambda told: (len(likelihood.gates.get(told.query, ())), told.query)
        ):
            whole = _added(likelihood, whole, told.query, _given(likelihood, settled, told))
            settled.add(told.query, told.answer)
        return cls(space, whole.log_weights, closed, tally, whole.donors)

    def log_predictive(self, query: int, answer: Any) -> float:
        later = self.of(self.space, self.after(self.space, self.tally, query, answer), self.closed)
        before = float(log_sum(self.log_weights))
        return float(log_sum(later.log_weights)) - before if before > -np.inf else before

    @cached_property
    def masses(self) -> Masses:
        return _GivenAnswers(self) if self.donors else self.space.masses

    def answer_masses(self, query: int, weights: np.ndarray) -> np.ndarray:
        if (donors := self.donors.get(_likelihood(self.space).character[query])) is None:
            return super().answer_masses(query, weights)
        return COPIES.answer_masses(self.space.noise.at(query), weights, *_tables(self.space, query), donors)

    def chances(self, query: int, row: int, noise: Noise, node: int) -> np.ndarray:
        likelihood, n = _likelihood(self.space), len(self.space.hypotheses)
        if row < n or (donors := self.donors.get(likelihood.character[query])) is None:
            return super().chances(query, row, noise, node)
        donors = donors[node if noise is self.space.noise else self.mass.sum(axis=1).argmax()]
        relatives = np.tensordot(noise.at(query)[node], _tables(self.space, query)[1], 1).T
        return update_donors(donors, relatives)[0][:, row - n]


@dataclass(frozen=True)
class _GivenAnswers:
    """The space's masses, but for characters that were answered already: an outsider will say much the same."""

    joint: KeyJoint

    def split(self, weights: Weights) -> Split:
        return self.joint.space.masses.split(weights)

    def information(self, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
        joint, likelihood = self.joint, _likelihood(self.joint.space)
        about_target, about_row = joint.space.masses.information(weights)
        joint_mass, change = weights.capped / max(weights.total, 1), np.zeros(len(about_target))
        inside, afresh = COPIES.parted(joint_mass)
        again = joint.open & np.isin(likelihood.character, list(joint.donors))
        for cell in np.unique(likelihood.cell[again]).tolist():
            query = int(likelihood.first[cell])
            basis, (terms, relatives) = joint.space.noise.at(query), _tables(joint.space, query)
            given = donor_masses(joint.donors[likelihood.character[query]], joint_mass)
            outside = (of_answers(basis, mass, relatives) for mass in (afresh, given))
            change[cell] = information_change(of_answers(basis, inside, terms), *outside)
        changed = about_target + change
        return changed, changed if about_row is about_target else about_row + change


def _tables(space: Space, query: int) -> tuple[np.ndarray, np.ndarray]:
    """`Likelihood.with_relatives`, kept, since a character that was answered is weighed again at every step."""
    kept = space.derived(
        "tables",
        lambda space: lru_cache(_KEPT // space.likelihood.n_rows + 1)(space.likelihood.with_relatives),
    )
    return kept(query)


def _added(likelihood: KeyLikelihood, tally: _Tally, query: int, chances: np.ndarray) -> _Tally:
    """The tally after an answer with these ``chances``, as in `_Told`."""
    character = int(likelihood.character[query])
    if not likelihood.is_shared[query]:
        return tally._replace(log_weights=tally.log_weights + log(likelihood.copies.spread(*chances)))
    own, relatives = chances
    outside, donors = update_donors(tally.donors.get(character, np.ones_like(own)), relatives)
    by_row = np.hstack([own[:, :-1], outside])
    return tally._replace(
        log_weights=tally.log_weights + log(by_row), donors={**tally.donors, character: donors}
    )


def _given(likelihood: KeyLikelihood, settled: Settled, told: _Told) -> np.ndarray:
    """The chances of an answer, given what others have ``settled`` of whether its character applies."""
    query, answer, chances, unguessed, fits = told
    applies = settled.applies_by(query, answer) if query in likelihood.gates else None
    if applies is False and settled.is_void(query):  # It is news only for the rows that it conflicts with.
        return np.where(fits, 1, chances)
    if not (applies and query in likelihood.passing):
        return chances
    paid = np.ones(len(fits))
    for other in settled.passed(query):
        paid[: len(likelihood.passing[query][other])] *= likelihood.passing[query][other]
    return chances + fits * unguessed * (1 / paid - 1)


def _likelihood(space: Space) -> KeyLikelihood:
    assert isinstance(space.likelihood, KeyLikelihood)
    return space.likelihood
