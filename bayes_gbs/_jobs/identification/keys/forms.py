"""The forms of a taxon whose controlling characters vary.

A grass whose awns are "absent or present" has two forms, and the awn's shape applies to only one. A specimen is of one
form throughout, so its answers are independent given the form, and not given the taxon. Characters that control one
another make a *family*, and each family has its own forms.

A character's answers fall into *classes*, by which conditions they meet. A taxon's entry gives a class the chance M, of
which ``fit`` is that without noise. A form's own class is c, and it gives

    M + λ (1[the class is c] − fit),    λ = (1 − false-positive rate) (1 − false-negative rate).

On average over the forms that is M, wherever the entry's shares are those of its forms. λ is a little below the chance
of a right answer, so that a wrong one can be that of another form. Within a class, answers are shared as in the entry.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bayes_gbs._jobs.identification.keys.columns import Column
from bayes_gbs._jobs.identification.keys.dependencies import Gates
from bayes_gbs._math.information import by_segment

#: A taxon has at most this many forms in a family, or fewer if all the taxa's would pass the second number. Its further
#: characters are then taken as independent.
_MOST_FORMS, _MOST_IN_ALL = 64, 200_000
#: The class of a form that says nothing of a character beyond what its taxon does.
UNLINKED = -1
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Family:
    """Each form's row, in order, and its share of that row's specimens. Rows with one form are left out."""

    row: np.ndarray
    share: np.ndarray


@dataclass(eq=False)
class Classes:
    """Those of one character. An answer's signature says which of the ``conditions`` it meets."""

    column: Column
    conditions: list[list[Any]]
    signatures: list[tuple[bool, ...]] = field(default_factory=list)

    def signature(self, pieces: list[Any]) -> tuple[bool, ...]:
        return tuple(bool(self.column.covers(condition, pieces)) for condition in self.conditions)

    def of(self, pieces: list[Any]) -> int:
        """The class of an answer; `UNLINKED` if it has none."""
        signature = self.signature(pieces)
        return self.signatures.index(signature) if signature in self.signatures else UNLINKED

    def meeting(self, condition: list[Any]) -> np.ndarray:
        """Whether each class meets one of the conditions, and last False for `UNLINKED`."""
        return np.array(
            [*(signature[self.conditions.index(condition)] for signature in self.signatures), False]
        )


class Link(NamedTuple):
    """How a character's answers depend on the form: the class of each of its outcomes, and that of each form."""

    family: Family
    classes: Classes
    of_outcome: np.ndarray
    of_form: np.ndarray
    #: The rows whose forms, before any answer, share the classes otherwise than their entry does. Most are unknown.
    unlike: np.ndarray

    def factors(self, chances: np.ndarray, fit: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """By noise node, form and class: how many times likelier an answer is in the form than in its taxon's entry.

        ``chances`` is noise nodes by rows by outcomes, ``fit`` is rows by outcomes, and ``strength`` is λ at each node.
        """
        classes = np.arange(len(self.classes.signatures))
        chances, fit = (
            (part @ (self.of_outcome[:, None] == classes))[..., self.family.row, :] for part in (chances, fit)
        )
        shift = ((self.of_form[:, None] == classes) - fit) * (self.of_form[:, None] != UNLINKED)
        factors = 1 + strength[:, None, None] * shift / np.where(chances > 0, chances, np.inf)
        return np.where(factors > _ROUNDING, factors, 0)


def links_of(
    gates: dict[int, Gates], columns: Sequence[Column], outcomes: Callable[[int], list[list[Any]]]
) -> dict[int, Link]:
    """The link of every query whose answers differ among the forms of some taxon."""
    families: list[set[int]] = []
    for query, controllers in gates.items():
        joined = {query, *controllers}
        apart = [family for family in families if family.isdisjoint(joined)]
        families = [*apart, joined.union(*(family for family in families if not family.isdisjoint(joined)))]
    links: dict[int, Link] = {}
    for queries in families:
        # Gates are transitive, so a controller has fewer than its dependants.
        order = sorted(queries, key=lambda query: (len(gates.get(query, ())), query))
        links |= _Growing(order, gates, columns, outcomes).links()
    return links


class _Growing:
    """The forms of one family, while each character in turn divides them."""

    def __init__(
        self,
        order: list[int],
        gates: dict[int, Gates],
        columns: Sequence[Column],
        outcomes: Callable[[int], list[list[Any]]],
    ) -> None:
        self._order, self._gates, self._columns, self._outcomes = order, gates, columns, outcomes
        self._n_rows = len(columns[order[0]].codes)
        self._most = int(np.clip(_MOST_IN_ALL // self._n_rows, 4, _MOST_FORMS))
        self._row, self._share = np.arange(self._n_rows), np.ones(self._n_rows)
        #: For each query: its classes, that of each outcome, and their shares in each row's entry.
        self._classes: dict[int, tuple[Classes, np.ndarray, np.ndarray]] = {}
        self._of_form: dict[int, np.ndarray] = {}
        #: The rows in which some dependant follows the form.
        self._matters = np.zeros(self._n_rows, bool)

    def links(self) -> dict[int, Link]:
        for query in self._order:
            self._add(query)
        kept = self._matters[self._row]
        family, links = Family(self._row[kept], self._share[kept]), {}
        for query, of_form in self._of_form.items():
            first = of_form[np.searchsorted(self._row, self._row)]
            linked = np.where(self._in_some(of_form != first)[self._row], of_form, UNLINKED)[kept]
            if (linked != UNLINKED).any():
                classes, of_outcome, shares = self._classes[query]
                gap = family.share[:, None] * (
                    (linked[:, None] == np.arange(shares.shape[1])) - shares[family.row]
                )
                gap = by_segment(gap.T * (linked != UNLINKED), family.row, self._n_rows)
                unlike = np.flatnonzero(np.abs(gap).max(axis=0) > _ROUNDING)
                links[query] = Link(family, classes, of_outcome, linked, unlike)
        return links

    def _add(self, query: int) -> None:
        column = self._columns[query]
        conditions = [gates[query] for other in self._order if query in (gates := self._gates.get(other, {}))]
        is_void = self._is_void(query)
        follows = self._in_some(is_void) & self._in_some(~is_void) & (column.inapplicable is not None)
        if not (conditions or follows.any()):
            return
        conditions += [] if column.inapplicable is None else [[column.inapplicable]]
        classes = Classes(column, [list(pieces) for pieces in dict.fromkeys(map(tuple, conditions))])
        signatures = [classes.signature(pieces) for pieces in self._outcomes(query)]
        classes.signatures = list(dict.fromkeys(signatures))
        of_outcome = np.array([classes.signatures.index(signature) for signature in signatures])
        is_class = of_outcome[:, None] == np.arange(len(classes.signatures))
        shares = column.masses(self._outcomes(query))[0] @ is_class
        shares = np.where(shares > _ROUNDING, shares, 0)[column.codes]
        by_form = shares[self._row]
        if follows.any():
            void_class = classes.meeting([column.inapplicable])[:-1]
            # An entry that the author wrote stands, even against its controller.
            follows &= shares[:, void_class].any(axis=1) & shares[:, ~void_class].any(axis=1)
            by_form = np.where(follows[self._row, None], by_form * (void_class == is_void[:, None]), by_form)
            self._matters |= follows
        self._classes[query] = classes, of_outcome, shares
        self._divide(query, by_form, follows | (len(conditions) > (column.inapplicable is not None)))

    def _is_void(self, query: int) -> np.ndarray:
        """The forms in which a controller makes a query inapplicable."""
        is_void, is_scored = np.zeros(len(self._row), bool), self._columns[query].stated()
        for other, blocking in self._gates.get(query, {}).items():
            if other in self._of_form:
                # Whoever scored a dependant of an unknown controller saw it, so there it applies.
                counts = (self._columns[other].stated() | ~is_scored)[self._row]
                is_void |= self._classes[other][0].meeting(blocking)[self._of_form[other]] & counts
        return is_void

    def _divide(self, query: int, by_form: np.ndarray, wanted: np.ndarray) -> None:
        """Give each form of the ``wanted`` rows one for each class that it may have, with the shares ``by_form``."""
        divides = (wanted & (np.bincount(self._row, (by_form > 0).sum(axis=1)) <= self._most))[self._row]
        shares = np.column_stack([~divides, by_form * divides[:, None]])
        parent, place = np.nonzero(shares)
        self._share = self._share[parent] * (shares / shares.sum(axis=1, keepdims=True))[parent, place]
        self._row = self._row[parent]
        self._of_form = {other: of_form[parent] for other, of_form in self._of_form.items()}
        self._of_form[query] = (place - 1).astype(np.int16)

    def _in_some(self, holds: np.ndarray) -> np.ndarray:
        """For each row, whether something holds in any of its forms."""
        return np.bincount(self._row, holds, self._n_rows) > 0
