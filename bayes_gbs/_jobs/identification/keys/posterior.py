"""The posterior of a key whose answers are not independent, given the row.

A specimen is of one form of its taxon, whichever characters show it: see `forms`. And an outsider has one value of a
character, however often that is asked: see `_math.outsiders`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._finite.masses import Masses, Outcomes, Split
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.state import State
from bayes_gbs._jobs.identification.keys.forms import UNLINKED, Family, Link
from bayes_gbs._jobs.identification.keys.likelihood import KeyLikelihood
from bayes_gbs._math.information import by_segment, log, log_sum, mutual_information
from bayes_gbs._math.outsiders import donor_masses, of_answers, update_donors
from bayes_gbs._math.weights import Weights
from bayes_gbs.models._constants.identification import GUESSED


class _Tally(NamedTuple):
    """Each array has the noise nodes as its first axis.

    ``donors`` has, for each shared character that was answered, its likelihood by donor, scaled. ``forms`` has, for
    each family that was asked about, the probability of each form given its row.
    """

    log_weights: np.ndarray
    donors: Mapping[int, np.ndarray]
    forms: Mapping[Family, np.ndarray]


class KeyState(State):
    """By the chain rule: each answer's likelihood in a row is that given the answers before it."""

    _is_product = False

    @property
    def log_weights(self) -> np.ndarray:
        return self._now.log_weights

    @property
    def donors(self) -> Mapping[int, np.ndarray]:
        return self._now.donors

    @property
    def _now(self) -> _Tally:
        return self._tally or _Tally(self.problem.log_prior, {}, {})

    @property
    def _likelihood(self) -> KeyLikelihood:
        assert isinstance(self.problem.likelihood, KeyLikelihood)
        return self.problem.likelihood

    def _tally_after(self, query: int, answer: Any) -> _Tally:
        likelihood, (log_weights, donors, forms) = self._likelihood, self._now
        chances, relatives = self.problem.noise_rates.at(query) @ np.array(
            likelihood.with_relatives(query, answer)
        )
        if link := likelihood.links.get(query):
            rows = link.family.row
            joint = self._forms(link.family) * self._by_form(link, query, answer, chances[:, rows])
            chances[:, rows] = by_segment(joint, rows, chances.shape[1])[:, rows]
            forms = {**forms, link.family: joint / np.where(chances[:, rows] > 0, chances[:, rows], 1)}
        if not likelihood.is_shared[query]:
            return _Tally(log_weights + log(likelihood.copies.spread(chances, relatives)), donors, forms)
        character = int(likelihood.character[query])
        outside, later = update_donors(donors.get(character, np.ones_like(chances)), relatives)
        return _Tally(
            log_weights + log(np.hstack([chances[:, :-1], outside])), {**donors, character: later}, forms
        )

    def _by_form(self, link: Link, query: int, answer: Any, chances: np.ndarray) -> np.ndarray:
        """An answer's chance by noise node and form, from its ``chances`` in the form's row."""
        likelihood, noise, column = self._likelihood, self.problem.noise_rates, link.classes.column
        said, by_class = column.understand(answer), dict[int, list[Any]]()
        for piece in () if said.both else said.pieces:
            by_class.setdefault(link.classes.of([piece]), []).append(piece)
        by_class.pop(UNLINKED, None)
        for place, pieces in by_class.items():
            in_class = noise.at(query) @ likelihood.terms(query, column.spell(pieces))[:, link.family.row]
            unguessed = in_class * (1 - GUESSED if said.doubted else 1)
            chances = chances + unguessed * (likelihood.factors(query, noise)[..., place] - 1)
        return np.maximum(chances, 0)

    def _forms(self, family: Family) -> np.ndarray:
        return self._now.forms.get(family, family.share[None])

    def log_predictive(self, query: int, answer: Any) -> float:
        before = float(log_sum(self.log_weights))
        return (
            float(log_sum(self._tally_after(query, answer).log_weights)) - before
            if before > -np.inf
            else before
        )

    def chances(self, query: int, row: int, noise: Noise, node: int) -> np.ndarray:
        likelihood, n = self._likelihood, len(self.hypotheses)
        # What the answers have said of the donor or the form is known only under the assumed noise.
        assumed = node if noise is self.problem.noise_rates else self.mass.sum(axis=1).argmax()
        if row >= n and (donors := self.donors.get(likelihood.character[query])) is not None:
            relatives = np.tensordot(noise.at(query)[node], likelihood.with_relatives(query)[1], 1).T
            return update_donors(donors[assumed], relatives)[0][:, row - n]
        chances = super().chances(query, row, noise, node)
        if (link := likelihood.links.get(query)) is None or not (of_row := link.family.row == row).any():
            return chances
        forms = self._now.forms[link.family][assumed] if link.family in self._now.forms else link.family.share
        shares = forms[of_row] if forms[of_row].any() else link.family.share[of_row]
        return chances * (shares @ likelihood.factors(query, noise)[node, of_row])[link.of_outcome]

    def _answer_masses(self, query: int, weights: np.ndarray) -> np.ndarray:
        return self.joint_masses(query, weights).sum(axis=0)

    def joint_masses(self, query: int, weights: np.ndarray) -> np.ndarray:
        """The mass of each row and answer under some weights of all rows. The outsiders together are the last row."""
        likelihood, noise = self._likelihood, self.problem.noise_rates
        basis, (terms, relatives) = noise.at(query), likelihood.with_relatives(query)
        inside, outside = likelihood.copies.parted(weights) if likelihood.outsider else (weights, None)
        by_term = (basis.T @ inside)[..., None]
        if link := likelihood.links.get(query):
            rows = link.family.row
            excess = (inside[:, rows] * self._forms(link.family))[..., None] * (
                likelihood.factors(query, noise) - 1
            )
            by_class = by_term + by_segment(
                np.einsum("nk,nfc->kcf", basis, excess), rows, inside.shape[1]
            ).swapaxes(1, 2)
            by_term = by_class[..., link.of_outcome]
        joint = np.maximum((by_term * terms).sum(axis=0), 0)
        if outside is not None:
            donors = self.donors.get(likelihood.character[query])
            joint[-1] = of_answers(
                basis, outside if donors is None else donor_masses(donors, weights), relatives
            )
        return joint

    @cached_property
    def _masses(self) -> Masses:
        likelihood = self._likelihood
        depends = (
            np.isin(likelihood.character, list(self.donors))
            if self.donors
            else np.zeros(len(self.queries), bool)
        )
        # Until a family is asked about, the problem's own masses hold, but those that are written out know no forms.
        is_written_out = isinstance(self.problem.masses, Outcomes)
        for query, link in likelihood.links.items():
            depends[query] |= link.family in self._now.forms or (is_written_out and len(link.unlike) > 0)
        cells = np.unique(likelihood.cell[depends & self.open]).tolist()
        return _GivenAnswers(self, cells) if cells else self.problem.masses


@dataclass(frozen=True)
class _GivenAnswers:
    """The problem's masses, but for some ``cells`` whose answers depend on the form or on the outsider's donor."""

    state: KeyState
    cells: list[int]

    def split(self, weights: Weights) -> Split:
        return self.state.problem.masses.split(weights)

    def information(self, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
        problem, pools = self.state.problem, self.state.problem.layout.pools
        about_target, about_row = problem.masses.information(weights)
        mass = weights.capped / max(weights.total, 1)
        for cell in self.cells:
            joint = self.state.joint_masses(int(problem.likelihood.first[cell]), mass)
            if about_row is not about_target:
                about_row[cell] = mutual_information(joint)
            by_target = (
                joint if pools is None else by_segment(joint.T.copy(), pools.of_row, len(pools.labels))
            )
            about_target[cell] = mutual_information(by_target)
        return about_target, about_row
