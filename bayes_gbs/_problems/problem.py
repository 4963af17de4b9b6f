"""A problem: named hypotheses and queries, a prior, a noise and a likelihood."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayes_gbs._geometry.cells import distinct
from bayes_gbs._numerics.belief import Targets
from bayes_gbs._numerics.checks import distribution, within
from bayes_gbs._numerics.information import log, log_sum, log_sum_by_segment, normalised
from bayes_gbs._numerics.noise import Noise
from bayes_gbs._numerics.text import html_table, listing, quoted
from bayes_gbs._problems.likelihood import Likelihood
from bayes_gbs._problems.masses import Masses
from bayes_gbs._problems.names import Finder, frame_names
from bayes_gbs._problems.signs import SignMatrix, Signs, as_plus

#: The most log weights in one posterior: noise nodes times rows.
MAX_WEIGHTS = 3 * 10**7


@dataclass(frozen=True)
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
    none_of_these
        The prior mass of one more row, the last, which is a hypothesis and a target of its own.
    """

    target: np.ndarray | None = None
    groups: tuple[Any, ...] | None = None
    hypothesis: np.ndarray | None = None
    share: np.ndarray | None = None
    latents: dict[str, np.ndarray] = field(default_factory=dict)
    none_of_these: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "none_of_these", within("none_of_these", self.none_of_these, 0, 1, "[)"))


class Problem:
    """Hypotheses, the queries that tell them apart, a prior and the noise in the answers.

    Parameters
    ----------
    signs
        Hypotheses by queries, as ±1, 0/1 or truth values. A DataFrame's labels become the names; an array's
        rows and columns are numbered.
    noise
        The chance that an answer is flipped, which the posterior assumes: the paper's β, in [0, 0.5). It may
        be a NumPyro distribution, which is cut to that interval, or a pair (false positives, false negatives)
        of numbers or distributions.
    prior
        Weights of the hypotheses, in order or keyed by name. Uniform by default.

    Attributes
    ----------
    hypotheses, queries
        Their names.
    prior
        The normalised prior, given that the truth is one of the hypotheses.
    points
        For a family, the point at which to put each query; otherwise None.
    notes
        What the reader of a file decided.

    Examples
    --------
    >>> Problem([[1, 1, -1], [1, -1, -1]], noise=0.1)
    <Problem: 2 hypotheses, 3 queries, noise 0.1>
    """

    hypotheses: Sequence[Any]
    queries: Sequence[Any]
    points: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    #: For boxes and halfspaces: hypotheses by any given points, True for +1.
    _classify: Callable[[np.ndarray], np.ndarray] | None = None
    #: And the interval in which each coordinate of a point lies.
    _domain: tuple[float, float] = (-np.inf, np.inf)

    def __init__(self, signs: Any, *, noise: Any = 0.0, prior: Any = None) -> None:
        plus = as_plus(signs)
        labelled = hasattr(signs, "columns") and hasattr(signs, "index")
        hypotheses = frame_names("row", signs.index) if labelled else range(plus.shape[0])
        queries = frame_names("column", signs.columns) if labelled else range(plus.shape[1])
        self._assemble(hypotheses, queries, SignMatrix(plus), Layout(ties(plus)), noise, prior)

    @classmethod
    def _of(
        cls,
        hypotheses: Sequence[Any],
        queries: Sequence[Any],
        likelihood: Likelihood,
        layout: Layout,
        *,
        noise: Any = 0.0,
        prior: Any = None,
    ) -> Self:
        problem = cls.__new__(cls)
        problem._assemble(hypotheses, queries, likelihood, layout, noise, prior)
        return problem

    def _assemble(
        self,
        hypotheses: Sequence[Any],
        queries: Sequence[Any],
        likelihood: Likelihood,
        layout: Layout,
        noise: Any,
        prior: Any,
    ) -> None:
        self.hypotheses, self.queries = hypotheses, queries
        self._likelihood, self._layout = likelihood, layout
        #: The call that read this problem from a file, if one did: see `recipes`.
        self._source: dict[str, Any] | None = None
        self._kept: dict[str, Any] = {}
        self._set_noise(noise)
        self._set_prior(prior)

    @property
    def noise(self) -> Any:
        """The noise that the posterior assumes."""
        return self._noise.value()

    @property
    def none_of_these(self) -> float:
        """The prior probability that the truth is none of the hypotheses."""
        return self._layout.none_of_these

    @property
    def signs(self) -> np.ndarray:
        """Hypotheses by queries, as ±1. A table has them if every cell is a plain yes or no."""
        return np.where(self._plus("signs"), 1, -1)

    def replace(self, *, noise: Any = None, prior: Any = None) -> Self:
        """The same problem with another noise or prior, or both."""
        other = copy.copy(self)
        if noise is not None:
            self._require_noise("noise")
            other._set_noise(noise)
        elif "_masses" in vars(self):
            other._masses = self._masses
        if prior is not None:
            other._set_prior(prior)
            other._source = self._source and self._source | {"own_prior": True}
        return other

    def __repr__(self) -> str:
        noise = f", noise {self._noise}" if self._likelihood.has_noise else ""
        return f"<Problem: {len(self.hypotheses):,} hypotheses, {len(self.queries):,} queries{noise}>"

    def _repr_html_(self) -> str:
        uniform = self.prior.min() == self.prior.max()
        heaviest = f"heaviest {quoted(self.hypotheses[int(self.prior.argmax())])} at {self.prior.max():.3g}"
        rows = [
            ("hypotheses", f"{len(self.hypotheses):,}: {listing(self.hypotheses, 5)}"),
            ("queries", f"{len(self.queries):,}: {listing(self.queries, 5)}"),
            ("prior", "uniform" if uniform else heaviest),
            *([("noise", str(self._noise))] if self._likelihood.has_noise else []),
            *([("none of these", f"{self.none_of_these:g}")] if self.none_of_these else []),
            *(("note", note) for note in self.notes),
        ]
        return html_table("Problem", rows)

    def __getstate__(self) -> dict[str, Any]:
        """A copy, here or on a worker, computes afresh all that depends on the noise or the prior."""
        state = {name: value for name, value in vars(self).items() if name not in ("_log_prior", "_masses")}
        return state | {"_kept": {name: value for name, value in self._kept.items() if name == "edges"}}

    def _set_noise(self, noise: Any) -> None:
        self._noise = Noise.of(noise)
        if (size := len(self._noise.basis) * self._likelihood.n_rows) > MAX_WEIGHTS:
            raise ValueError(
                f"the posterior would hold {size:,} weights, past the limit of {MAX_WEIGHTS:,}; "
                "use fewer hypotheses or a known noise"
            )

    def _set_prior(self, prior: Any) -> None:
        self.prior = distribution("prior", prior, self.hypotheses)
        self.prior.flags.writeable = False

    def _require_noise(self, argument: str) -> None:
        if not self._likelihood.has_noise:
            raise ValueError(f"{argument} does not apply: this problem's likelihood holds its own noise")

    def _plus(self, purpose: str) -> np.ndarray:
        plus = self._likelihood.plus()
        if plus is None:
            raise ValueError(
                f"{purpose} needs every hypothesis to answer every query with a plain yes or no; "
                "leave out the columns with other states, numbers or unknown cells"
            )
        return plus

    @property
    def _is_signs(self) -> bool:
        return isinstance(self._likelihood, Signs)

    # Names.

    def _query_index(self, query: Any) -> int:
        return self._query_finder.find("query", query)

    def _hypothesis_index(self, hypothesis: Any) -> int:
        return self._hypothesis_finder.find("hypothesis", hypothesis)

    @cached_property
    def _query_finder(self) -> Finder:
        return Finder(self.queries)

    @cached_property
    def _hypothesis_finder(self) -> Finder:
        return Finder(self.hypotheses)

    def _named(self, target: int) -> tuple[Any, ...]:
        """What to call a target: its group, or every hypothesis in it."""
        if self._layout.groups is not None:
            return (self._layout.groups[target],)
        members = (
            [target]
            if self._layout.target is None
            else np.flatnonzero(self._layout.target == target).tolist()
        )
        return tuple(self.hypotheses[member] for member in members)

    # Rows, hypotheses and targets.

    def _row_mass(self, of_hypotheses: np.ndarray) -> np.ndarray:
        """Spread masses of hypotheses over their rows, leaving out "none of these"."""
        layout = self._layout
        return of_hypotheses if layout.hypothesis is None else of_hypotheses[layout.hypothesis] * layout.share

    def _log_posterior(self, log_weights: np.ndarray) -> np.ndarray:
        """Normalised, over the hypotheses; all -inf if nothing is possible."""
        log_rows = log_sum(log_weights, axis=0) if len(log_weights) > 1 else log_weights[0]
        log_rows = normalised(log_rows)
        log_rows = log_rows[:-1] if self.none_of_these else log_rows
        owner = self._layout.hypothesis
        return log_rows if owner is None else log_sum_by_segment(log_rows, owner, len(self.hypotheses))

    @cached_property
    def _log_prior(self) -> np.ndarray:
        """Noise nodes by rows."""
        rows = self._row_mass(self.prior)
        if self.none_of_these:
            rows = np.append(rows * (1 - self.none_of_these), self.none_of_these)
        return self._noise.log_weight[:, None] + log(rows)

    @cached_property
    def _targets(self) -> Targets | None:
        """None if each row is its own target."""
        target, owner = self._layout.target, self._layout.hypothesis
        if owner is not None:
            target = owner if target is None else target[owner]
        if target is None:
            return None
        of_row = np.append(target, target.max() + 1) if self.none_of_these else target
        return Targets(of_row, np.arange(of_row.max() + 1))

    @property
    def _pools(self) -> Targets | None:
        """The targets, if the rows within one can differ."""
        return (
            self._targets if self._layout.groups is not None or self._layout.hypothesis is not None else None
        )

    @cached_property
    def _masses(self) -> Masses:
        return self._likelihood.masses(self._noise, self._pools)

    def _derived(self, name: str, build: Callable[[Problem], Any]) -> Any:
        """What a higher layer computes from this problem, kept for the next time."""
        if name not in self._kept:
            self._kept[name] = build(self)
        return self._kept[name]


def ties(cells: np.ndarray) -> np.ndarray | None:
    """`Layout.target` that joins equal rows."""
    first, target = distinct(cells)
    return None if len(first) == len(cells) else target
