"""A truth that is in no row of a table. `models.table_response` and its fast path both read this.

Such an outsider copies one row, but draws each character afresh at some rate: mostly from another row, and else
from nowhere. At the rate 1 it copies nothing, and is the *fresh* row.

The *plain* rows are those of the table and then the fresh one. *All* rows go on with a copy of each of the table's
rows at the first rate, then at the second, and so on.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import Array, log_sum, namespace
from bayes_gbs._math.priors import IMAGINED_CASES, REDRAWN, STRANGENESS

#: The rates' weights are fitted to between these many rows, as far as rows × rows × characters stays below the third.
_FEWEST_ROWS, _MOST_ROWS, _WORK = 8, 300, 10**7
_EM_STEPS = 50


class Copies(NamedTuple):
    """The ``rates`` at which copies redraw a character. With none, all rows are plain. Rows are the last axis."""

    rates: Array

    def n_rows(self, n_plain: int) -> int:
        return n_plain + len(self.rates) * (n_plain - 1)

    def spread(self, chances: Array) -> Array:
        """From the chance of an answer in each plain row to that in all rows."""
        if not len(self.rates):
            return chances
        copied = (
            chances[..., None, :-1]
            + self.rates[:, None] * (chances[..., -1:] - chances[..., :-1])[..., None, :]
        )
        return namespace(chances).concatenate([chances, copied.reshape(*chances.shape[:-1], -1)], axis=-1)

    def parted(self, weights: Array) -> tuple[Array, Array]:
        """The mass that answers from each plain row: that of the table's own rows, and that of the outsiders."""
        xp, n = namespace(weights), self._n_own(weights)
        copies = weights[..., n + 1 :].reshape(*weights.shape[:-1], len(self.rates), n)
        fresh = weights[..., n : n + 1] + (self.rates @ copies).sum(axis=-1, keepdims=True)
        inside = xp.concatenate([weights[..., :n], xp.zeros_like(fresh)], axis=-1)
        return inside, xp.concatenate([(1 - self.rates) @ copies, fresh], axis=-1)

    def sources(self, weights: Array) -> Array:
        """The mass that answers from each plain row."""
        return sum(self.parted(weights)) if len(self.rates) else weights

    def merged(self, weights: Array) -> Array:
        """The mass of each plain row, with that of every outsider in the fresh one."""
        if not len(self.rates):
            return weights
        n = self._n_own(weights)
        outside = weights[..., n:].sum(axis=-1, keepdims=True)
        return namespace(weights).concatenate([weights[..., :n], outside], axis=-1)

    def of_rows(self, chances: Array, rows: Array) -> Array:
        """`spread` for only some ``rows``. Here the plain rows, and then these, are the last axis but one."""
        if not len(self.rates):
            return chances[..., rows, :]
        copied, rate = self.recipe(rows, chances.shape[-2])
        return (1 - rate[..., None]) * chances[..., copied, :] + rate[..., None] * chances[
            ..., 0 * rows - 1, :
        ]

    def recipe(self, rows: Array, n_plain: int) -> tuple[Array, Array]:
        """The plain row that each of ``rows`` is or copies, and the rate at which it redraws."""
        xp = namespace(self.rates)
        place, copied = divmod(rows - n_plain, max(n_plain - 1, 1))
        is_plain = rows < n_plain
        return xp.where(is_plain, rows, copied), xp.append(self.rates, 0)[xp.where(is_plain, -1, place)]

    def _n_own(self, weights: Array) -> int:
        return (weights.shape[-1] - 1) // (len(self.rates) + 1)


NO_COPIES, COPIES = Copies(np.zeros(0)), Copies(np.array(REDRAWN[:-1]))


def shares(weights: Array, n: int) -> Array:
    """The prior of the fresh row and of each copy of ``n`` rows, from the weights of the rates `REDRAWN`."""
    xp = namespace(weights)
    return xp.concatenate([weights[-1:], xp.repeat(weights[:-1] / n, n)])


class Entries(NamedTuple):
    """A column: each row's distinct entry, the entries' chances of right answers, and those of answers from nowhere."""

    codes: np.ndarray
    fit: np.ndarray
    strange: np.ndarray

    def signature(self) -> tuple[bytes, ...]:
        """A value that two columns share if they are equal but for the names of their answers."""
        entries, first, place = np.unique(self.codes, return_index=True, return_inverse=True)
        order = np.argsort(first)
        by_answer = (chances.tobytes() for chances in self.fit[entries[order]].round(12).T if chances.any())
        return np.argsort(order).astype(np.min_scalar_type(len(order)))[place].tobytes(), *sorted(by_answer)


def fitted(
    columns: Mapping[int, tuple[Hashable, Entries]], n: int, n_columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first column that is equal to each, and the weights of the rates `REDRAWN`, for a table of ``n`` rows.

    ``columns`` has those that vary, by their numbers, each with a value that equal ones share.
    """
    character, firsts = np.arange(n_columns), dict[Hashable, int]()
    for number, (identity, _) in columns.items():
        character[number] = firsts.setdefault(identity, number)
    return character, _rate_weights([columns[number][1] for number in firsts.values()], n)


def _rate_weights(columns: Sequence[Entries], n: int) -> np.ndarray:
    """By EM, the weights under which each row is likeliest as an outsider to the others."""
    rates = np.array(REDRAWN)
    if not columns:
        return np.full(len(rates), 1 / len(rates))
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
    (codes, fit, strange), rates = column, np.array(REDRAWN)[:, None]
    own, total = fit[codes[left_out]], np.bincount(codes, minlength=len(fit)) @ fit
    fresh, without = (
        np.maximum((1 - STRANGENESS) * typical + STRANGENESS * strange, 1e-100)
        for typical in (total / len(codes), (total - own) / (len(codes) - 1))
    )
    roots = np.sqrt((1 - rates) * fit[:, None] + rates * fresh)
    # This takes the row itself out of the fresh draw: exactly where that gives all of the chance, and else nearly.
    own_part = (rates * fresh / roots) @ (own * (1 - np.sqrt(without / fresh))).T
    return 2 * np.log(np.maximum(roots @ own.T - own_part, 1e-50))


# A character may be asked more than once, or in equal columns. An outsider draws it once, from one *donor*, and only
# the noise is fresh. The donors are the table's rows and a last, loose one, which gives each answer on its own.


def donor_prior(n: int) -> np.ndarray:
    """That of the donors of a redrawn character.

    The loose one is for a character from nowhere, and for columns that are equal in ``n`` rows but not in the next.
    """
    loose = STRANGENESS + (1 - STRANGENESS) / (n + 1)
    return np.append(np.full(n, (1 - loose) / n), loose)


def by_donor(chances: Array) -> Array:
    """From the chance of an answer in each plain row, along the last axis, to that from each donor."""
    xp, prior = namespace(chances), donor_prior(chances.shape[-1] - 1)
    loose = (chances[..., -1] - chances[..., :-1] @ prior[:-1]) / prior[-1]
    return xp.concatenate([chances[..., :-1], loose[..., None]], axis=-1)


def by_outsider(likelihood: Array) -> Array:
    """From the likelihood of a character's answers under each donor to that under the fresh row and each copy."""
    n = likelihood.shape[-1] - 1
    plain = namespace(likelihood).concatenate(
        [likelihood[..., :n], (likelihood @ donor_prior(n))[..., None]], axis=-1
    )
    return COPIES.spread(plain)[..., n:]
