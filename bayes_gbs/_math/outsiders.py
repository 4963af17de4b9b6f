"""A truth that is in no row of a table. `models.table_response` and its fast path both read this.

Such an outsider copies one row, but draws each character afresh at some rate: mostly from another row, and else
from nowhere. At the rate 1 it copies nothing, and is the *fresh* row. What it takes from a row is that row's
*relative*: the same states, but measurements that are often somewhat off.

The *plain* rows are those of the table and then the fresh one. *All* rows go on with a copy of each of the table's
rows at the first rate, then at the second, and so on. An array of ``relatives`` also ends with the fresh row.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import Array, log_sum, namespace, surprise
from bayes_gbs.models._constants.identification import IMAGINED_CASES, REDRAWN, STRANGENESS

#: The rates' weights are fitted to between these many rows, as far as rows × rows × characters stays below the third.
_FEWEST_ROWS, _MOST_ROWS, _WORK = 8, 300, 10**7
_EM_STEPS = 50


class Copies(NamedTuple):
    """The ``rates`` at which copies redraw a character. With none, all rows are plain. Rows are the last axis."""

    rates: Array

    def n_rows(self, n_plain: int) -> int:
        """The number of all rows, copies included."""
        return n_plain + len(self.rates) * (n_plain - 1)

    def spread(self, chances: Array, relatives: Array) -> Array:
        """From the chance of an answer in each plain row and each relative to that in all rows."""
        if not len(self.rates):
            return chances
        kept = relatives[..., None, :-1]
        copied = kept + self.rates[:, None] * (relatives[..., None, -1:] - kept)
        return namespace(chances).concatenate([chances, copied.reshape(*chances.shape[:-1], -1)], axis=-1)

    def parted(self, weights: Array) -> tuple[Array, Array]:
        """The mass of the table's own rows, by plain rows; and that of the outsiders, by the relative that answers."""
        xp, n = namespace(weights), self._n_own(weights)
        copies = weights[..., n + 1 :].reshape(*weights.shape[:-1], len(self.rates), n)
        fresh = weights[..., n : n + 1] + (self.rates @ copies).sum(axis=-1, keepdims=True)
        inside = xp.concatenate([weights[..., :n], xp.zeros_like(fresh)], axis=-1)
        return inside, xp.concatenate([(1 - self.rates) @ copies, fresh], axis=-1)

    def answer_masses(
        self, basis: Array, weights: Array, terms: Array, relatives: Array, donors: Array | None = None
    ) -> Array:
        """`of_answers` for weights of all rows; with ``donors``, about a character that was answered before."""
        if not len(self.rates):
            return of_answers(basis, weights, terms)
        inside, outside = self.parted(weights)
        outside = outside if donors is None else donor_masses(donors, weights)
        return of_answers(basis, inside, terms) + of_answers(basis, outside, relatives)

    def merged(self, weights: Array) -> Array:
        """The mass of each plain row, with that of every outsider in the fresh one."""
        if not len(self.rates):
            return weights
        n = self._n_own(weights)
        outside = weights[..., n:].sum(axis=-1, keepdims=True)
        return namespace(weights).concatenate([weights[..., :n], outside], axis=-1)

    def of_rows(self, chances: Array, relatives: Array, rows: Array, answers: Array) -> Array:
        """`spread` at some ``rows`` and ``answers``, which broadcast together and index the last two axes."""
        if not len(self.rates):
            return chances[..., rows, answers]
        xp, n_plain = namespace(chances), chances.shape[-2]
        place, copied = divmod(xp.maximum(rows - n_plain, 0), n_plain - 1)
        kept = relatives[..., copied, answers]
        copy = kept + self.rates[place] * (relatives[..., xp.full_like(rows, -1), answers] - kept)
        return xp.where(rows < n_plain, chances[..., xp.minimum(rows, n_plain - 1), answers], copy)

    def _n_own(self, weights: Array) -> int:
        return (weights.shape[-1] - 1) // (len(self.rates) + 1)


NO_COPIES, COPIES = Copies(np.zeros(0)), Copies(np.array(REDRAWN[:-1]))


def of_answers(basis: Array, weights: Array, terms: Array) -> Array:
    """The mass of each answer, from a noise's ``basis``, weights by node and row, and terms by rows by answers."""
    return namespace(weights).einsum("...kr,...kra->...a", basis.swapaxes(-1, -2) @ weights, terms)


def outsider_prior(weights: Array, n: int) -> Array:
    """The prior of the fresh row and of each copy of ``n`` rows, from the weights of the rates `REDRAWN`."""
    xp = namespace(weights)
    return xp.concatenate([weights[-1:], xp.repeat(weights[:-1] / n, n)])


class Entries(NamedTuple):
    """A column: each row's distinct entry, and the chances of right answers.

    Those are by entry in ``fit`` and for its ``relatives``, and from nowhere in ``strange``.
    """

    codes: np.ndarray
    fit: np.ndarray
    relatives: np.ndarray
    strange: np.ndarray

    def signature(self) -> tuple[bytes, ...]:
        """A value that two columns share if they are equal but for the names of their answers."""
        entries, first, place = np.unique(self.codes, return_index=True, return_inverse=True)
        order = np.argsort(first)
        by_answer = (chances.tobytes() for chances in self.fit[entries[order]].round(12).T if chances.any())
        return np.argsort(order).astype(np.min_scalar_type(len(order)))[place].tobytes(), *sorted(by_answer)


def characters_and_rate_weights(
    columns: Mapping[int, tuple[Hashable, Entries]], n_columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first column that is equal to each, and the weights of the rates `REDRAWN`.

    ``columns`` has those that vary, by their numbers, each with a value that equal ones share.
    """
    character, firsts = np.arange(n_columns), dict[Hashable, int]()
    for number, (identity, _) in columns.items():
        character[number] = firsts.setdefault(identity, number)
    characters = [columns[number][1] for number in firsts.values()]
    if not characters:
        return character, np.full(len(REDRAWN), 1 / len(REDRAWN))
    # Rows that no question separates count as one, so an outsider is like one that differs from all the others.
    rows = distinct(np.column_stack([column.codes for column in characters]))[0]
    return character, _rate_weights([column._replace(codes=column.codes[rows]) for column in characters])


def _rate_weights(columns: Sequence[Entries]) -> np.ndarray:
    """By EM, the weights under which each row is likeliest as an outsider to the others."""
    rates, n = np.array(REDRAWN), len(columns[0].codes)
    count = min(int(np.clip(_WORK / (n * len(columns)), _FEWEST_ROWS, _MOST_ROWS)), n)
    left_out = np.linspace(0, n - 1, count).round().astype(int)
    log_copies = np.zeros((n, len(rates), count))
    for column in columns:
        log_copies += _log_chances(column, left_out)[column.codes]
    log_copies[left_out, :, np.arange(count)] = -np.inf
    log_likelihood = log_sum(log_copies, axis=0).T
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    weights = np.ones(len(rates))
    for _ in range(_EM_STEPS):
        joint = weights * likelihood
        weights = (joint / joint.sum(axis=1, keepdims=True)).sum(axis=0) + IMAGINED_CASES
    return weights / weights.sum()


def _log_chances(column: Entries, left_out: np.ndarray) -> np.ndarray:
    """Copied entries by rates by the rows ``left_out``: the log chance of such a row's answer.

    Where a row may give several answers, it is twice the log of the mean root of their chances. The mean log would make
    rows seem further apart than specimens drawn from them are, and the log of the mean nearer.
    """
    (codes, fit, relatives, strange), rates = column, np.array(REDRAWN)[:, None]
    answers, total = fit[codes[left_out]], np.bincount(codes, minlength=len(fit)) @ relatives
    fresh, without = (
        np.maximum((1 - STRANGENESS) * typical + STRANGENESS * strange, 1e-100)
        for typical in (total / len(codes), (total - relatives[codes[left_out]]) / (len(codes) - 1))
    )
    roots = np.sqrt((1 - rates) * relatives[:, None] + rates * fresh)
    # This takes the row itself out of the fresh draw: exactly where that gives all of the chance, and else nearly.
    own_part = (rates * fresh / roots) @ (answers * (1 - np.sqrt(without / fresh))).T
    return 2 * np.log(np.maximum(roots @ answers.T - own_part, 1e-50))


# A character may be asked more than once, or in equal columns. An outsider draws it once, from one *donor*, and only
# the noise is fresh. The donors are the rows' relatives and a last, loose one, which gives each answer on its own.


def donor_prior(n: int) -> np.ndarray:
    """The prior probability of each donor of a redrawn character: the ``n`` rows, and then the loose one.

    The loose one is for a character from nowhere, and for columns that are equal in ``n`` rows but not in the next.
    """
    loose = STRANGENESS + (1 - STRANGENESS) / (n + 1)
    return np.append(np.full(n, (1 - loose) / n), loose)


def by_donor(chances: Array) -> Array:
    """From the chance of an answer in each relative, along the last axis, to that from each donor."""
    xp, prior = namespace(chances), donor_prior(chances.shape[-1] - 1)
    loose = (chances[..., -1] - chances[..., :-1] @ prior[:-1]) / prior[-1]
    return xp.concatenate([chances[..., :-1], loose[..., None]], axis=-1)


def by_outsider(likelihood: Array) -> Array:
    """From the likelihood of a character's answers under each donor to that under the fresh row and each copy."""
    n = likelihood.shape[-1] - 1
    plain = namespace(likelihood).concatenate(
        [likelihood[..., :n], (likelihood @ donor_prior(n))[..., None]], axis=-1
    )
    return COPIES.spread(plain, plain)[..., n:]


def update_donors(donors: Array, relatives: Array) -> tuple[Array, Array]:
    """The chance of one more answer about a character for each outsider, and the ``donors`` after it.

    ``donors`` is the likelihood of the character's answers so far under each, on any scale, and ``relatives`` has the
    chances of this one.
    """
    xp, evidence = namespace(relatives), by_outsider(donors)
    # Only chances that are conditioned on a controlling character can leave the loose donor less than nothing.
    donors = donors * xp.maximum(by_donor(relatives), 0)
    scale = xp.maximum(donors.max(axis=-1, keepdims=True), np.finfo(float).tiny)
    return by_outsider(donors) / xp.where(evidence > 0, evidence, 1), donors / scale


def donor_masses(donors: Array, weights: Array) -> Array:
    """The outsiders' mass, by the relative that gives the next answer about a character. ``weights`` is of all rows."""
    xp, n, evidence = namespace(weights), donors.shape[-1] - 1, by_outsider(donors)
    # Bayes' rule for the donor: divide out what the character's answers gave each outsider, and give it to each donor.
    without = weights[..., n:] / xp.where(evidence > 0, evidence, 1)
    outside = COPIES.parted(xp.concatenate([xp.zeros_like(without[..., :n]), without], axis=-1))[1]
    redrawn, loose = outside[..., n:], donors[..., n:]
    # The loose donor's chances are those of the fresh row, less the part that comes from the other donors.
    return outside * donors + redrawn * donor_prior(n) * (donors - loose)


def information_change(inside: Array, afresh: Array, given: Array) -> Array:
    """How much more an answer tells where the outsiders' masses of its outcomes are ``given``, and not ``afresh``.

    ``inside`` has those of the table's own rows.
    """
    # The entropy of the answer, less that which is left for an outsider.
    before, now = (
        (surprise(inside + outside) - surprise(outside)).sum(axis=-1) for outside in (afresh, given)
    )
    return now - before
