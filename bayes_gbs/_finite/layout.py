"""How the rows of a likelihood make hypotheses, and hypotheses the targets of a search."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import log_sum, log_sum_by_segment, normalised
from bayes_gbs._math.weights import Targets
from bayes_gbs._support.checks import within


@dataclass(frozen=True, eq=False)
class Layout:
    """How rows make hypotheses, and hypotheses make the targets that a search must tell apart.

    Attributes
    ----------
    target
        The target of each hypothesis, numbered from 0; None if each is its own.
    groups
        The name of each target, if the targets are groups rather than hypotheses that no query separates.
    hypothesis, share
        The hypothesis of each row and the row's probability given it; None if each hypothesis is one row.
    latents
        Named values, one for each row, whose posterior a user may want.
    none_of_these, outsiders
        The prior mass of the last rows, which together are one more target, and their shares of it.
    blank
        The hypotheses of which nothing is known. They would fit any answers, so they are never possible.
    out
        The hypotheses that a person has ruled out. That is evidence, by which all the rest gain alike.
    """

    target: np.ndarray | None = None
    groups: tuple[Any, ...] | None = None
    hypothesis: np.ndarray | None = None
    share: np.ndarray | None = None
    latents: dict[str, np.ndarray] = field(default_factory=dict)
    none_of_these: float = 0.0
    outsiders: np.ndarray = field(default_factory=lambda: np.ones(1))
    blank: tuple[int, ...] = ()
    out: tuple[int, ...] = ()
    #: `Problem` fills this in.
    n_hypotheses: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "none_of_these", within("none_of_these", self.none_of_these, 0, 1, "[)"))

    @property
    def n_inside(self) -> int:
        """The number of rows that belong to hypotheses. Any others are those of "none of these"."""
        return self.n_hypotheses if self.hypothesis is None else len(self.hypothesis)

    def row_mass(self, of_hypotheses: np.ndarray) -> np.ndarray:
        """The masses of the hypotheses spread over their rows, leaving out "none of these"."""
        return of_hypotheses if self.hypothesis is None else of_hypotheses[self.hypothesis] * self.share

    def row_shares(self, hypothesis: int) -> np.ndarray:
        """The prior probability of each row, given one hypothesis."""
        return self.row_mass(np.eye(1, self.n_hypotheses, hypothesis)[0])

    def log_posterior(self, log_weights: np.ndarray) -> np.ndarray:
        """The log probability of each hypothesis, from noise nodes by rows; all -inf if nothing is possible."""
        log_rows = log_sum(log_weights, axis=0) if len(log_weights) > 1 else log_weights[0]
        log_rows, owner = normalised(log_rows)[: self.n_inside], self.hypothesis
        return log_rows if owner is None else log_sum_by_segment(log_rows, owner, self.n_hypotheses)

    @cached_property
    def targets(self) -> Targets | None:
        """The target of each row; None if each is its own."""
        target, owner = self.target, self.hypothesis
        if owner is not None:
            target = owner if target is None else target[owner]
        n_outsiders = len(self.outsiders) if self.none_of_these else 0
        if target is None and n_outsiders < 2:
            return None
        target = np.arange(self.n_inside) if target is None else target
        of_row = np.append(target, np.full(n_outsiders, target.max() + 1))
        return Targets(of_row, np.arange(of_row.max() + 1))

    @property
    def target_of_row(self) -> np.ndarray:
        return np.arange(self._n_plain) if self.targets is None else self.targets.of_row

    @property
    def pools(self) -> Targets | None:
        """The targets of the plain rows, if the rows within one can differ."""
        if self.targets is None or (self.groups is None and self.hypothesis is None):
            return None
        return self.targets._replace(of_row=self.targets.of_row[: self._n_plain])

    @property
    def _n_plain(self) -> int:
        return self.n_inside + (self.none_of_these > 0)


def ties(rows: np.ndarray) -> np.ndarray | None:
    """`Layout.target` that joins equal rows."""
    first, target = distinct(rows)
    return None if len(first) == len(rows) else target
