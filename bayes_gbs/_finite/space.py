"""A finite class of hypotheses, as the package sees it. `Problem` is its public face."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_gbs._core.belief import Oracle
from bayes_gbs._finite.likelihood import Likelihood
from bayes_gbs._finite.masses import Masses
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.signs import Signs
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.information import log, log_sum, log_sum_by_segment, normalised
from bayes_gbs._math.weights import Targets
from bayes_gbs._support.checks import distribution, within
from bayes_gbs._support.names import Finder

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

    def __post_init__(self) -> None:
        object.__setattr__(self, "none_of_these", within("none_of_these", self.none_of_these, 0, 1, "[)"))


@dataclass(frozen=True, eq=False)
class Space:
    """Named hypotheses and queries, a likelihood, a noise and a prior.

    Attributes
    ----------
    source
        The call that read it from a file, if one did: see `recipes`.
    classify, domain
        For boxes and halfspaces: hypotheses by any given points, True for +1; and the interval in which each
        coordinate of a point lies.
    joint_type
        A subclass of `Joint`, if the posterior is not Bayes' rule over all the rows at once.
    """

    hypotheses: Sequence[Any]
    queries: Sequence[Any]
    likelihood: Likelihood
    layout: Layout
    noise: Noise
    prior: np.ndarray
    source: dict[str, Any] | None = None
    classify: Callable[[np.ndarray], np.ndarray] | None = None
    domain: tuple[float, float] = (-np.inf, np.inf)
    joint_type: Any = None

    @classmethod
    def of(
        cls,
        hypotheses: Sequence[Any],
        queries: Sequence[Any],
        likelihood: Likelihood,
        layout: Layout,
        *,
        noise: Any = 0.0,
        prior: Any = None,
    ) -> Space:
        """From a noise and a prior as a user writes them."""
        noise, prior = _by_site(noise, prior, hypotheses)
        noise = Noise.of(noise, queries)
        return cls(hypotheses, queries, likelihood.split_by(noise), layout, noise, _prior(prior, hypotheses))

    def __post_init__(self) -> None:
        if (
            size := len(self.noise.basis) * self.likelihood.copies.n_rows(self.likelihood.n_rows)
        ) > MAX_WEIGHTS:
            raise ValueError(
                f"the posterior would hold {size:,} weights, past the limit of {MAX_WEIGHTS:,}; "
                "use fewer hypotheses or a known noise"
            )

    def with_noise(self, noise: Any) -> Space:
        noise = self.checked_noise("noise", noise)
        return self._changed(noise=noise, likelihood=self.likelihood.split_by(noise))

    def with_prior(self, prior: Any) -> Space:
        noise, prior = _by_site(None, prior, self.hypotheses)
        if noise is not None:
            return self.with_noise(noise) if prior is None else self.with_noise(noise).with_prior(prior)
        source = self.source and self.source | {"own_prior": True}
        other = self._changed(prior=_prior(prior, self.hypotheses), source=source)
        if "masses" in vars(self):
            vars(other)["masses"] = self.masses
        return other

    def checked_noise(self, name: str, noise: Any) -> Noise:
        """The noise that an argument gives for these queries; their own for None."""
        if noise is None:
            return self.noise
        if not self.likelihood.has_noise:
            raise ValueError(f"{name} does not apply: this problem's likelihood holds its own noise")
        return Noise.of(noise, self.queries, name)

    @property
    def is_signs(self) -> bool:
        return isinstance(self.likelihood, Signs)

    def plus(self, purpose: str) -> np.ndarray:
        """Hypotheses by queries, True for +1; or an error that says what needed them."""
        plus = self.likelihood.plus()
        if plus is None:
            raise ValueError(
                f"{purpose} needs every hypothesis to answer every query with a plain yes or no; "
                "leave out the columns with other states, numbers or unknown cells"
            )
        return plus

    # Names.

    def query_index(self, query: Any) -> int:
        return self._query_finder.find("query", query)

    def hypothesis_index(self, hypothesis: Any) -> int:
        return self._hypothesis_finder.find("hypothesis", hypothesis)

    def named(self, target: int) -> tuple[Any, ...]:
        """What to call a target: its group, or every hypothesis in it that is still possible."""
        if self.layout.groups is not None:
            return (self.layout.groups[target],)
        members = (
            [target] if self.layout.target is None else np.flatnonzero(self.layout.target == target).tolist()
        )
        members = [member for member in members if self.possible[member]] or members
        return tuple(self.hypotheses[member] for member in members)

    @cached_property
    def _query_finder(self) -> Finder:
        return Finder(self.queries)

    @cached_property
    def _hypothesis_finder(self) -> Finder:
        return Finder(self.hypotheses)

    # Rows, hypotheses and targets.

    @property
    def n_inside(self) -> int:
        """The number of rows that belong to hypotheses. Any others are those of "none of these"."""
        return self.likelihood.n_rows - (self.layout.none_of_these > 0)

    def row_mass(self, of_hypotheses: np.ndarray) -> np.ndarray:
        """Spread masses of hypotheses over their rows, leaving out "none of these"."""
        layout = self.layout
        return of_hypotheses if layout.hypothesis is None else of_hypotheses[layout.hypothesis] * layout.share

    def row_shares(self, hypothesis: Any) -> np.ndarray:
        """The prior probability of each row, given the hypothesis of this name."""
        return self.row_mass(np.eye(1, len(self.hypotheses), self.hypothesis_index(hypothesis))[0])

    def log_posterior(self, log_weights: np.ndarray) -> np.ndarray:
        """Normalised, over the hypotheses; all -inf if nothing is possible."""
        log_rows = log_sum(log_weights, axis=0) if len(log_weights) > 1 else log_weights[0]
        log_rows = normalised(log_rows)
        log_rows = log_rows[: self.n_inside]
        owner = self.layout.hypothesis
        return log_rows if owner is None else log_sum_by_segment(log_rows, owner, len(self.hypotheses))

    @cached_property
    def possible(self) -> np.ndarray:
        """The hypotheses that have a prior and are not ruled out."""
        possible = self.prior > 0
        possible[[*self.layout.out, *self.layout.blank]] = False
        return possible

    @cached_property
    def log_prior(self) -> np.ndarray:
        """Noise nodes by rows, without the mass of any that are ruled out."""
        rows, outside = self.row_mass(self.prior * self.possible), self.layout.none_of_these
        if self.layout.blank and (described := 1 - self.prior[list(self.layout.blank)].sum()) > 0:
            rows = rows / described
        if outside:
            rows = np.append(rows * (1 - outside), outside * self.layout.outsiders)
        return self.noise.log_weight[:, None] + log(rows)

    @cached_property
    def targets(self) -> Targets | None:
        """None if each row is its own target."""
        target, owner = self.layout.target, self.layout.hypothesis
        if owner is not None:
            target = owner if target is None else target[owner]
        n_outsiders = len(self.layout.outsiders) if self.layout.none_of_these else 0
        if target is None and n_outsiders < 2:
            return None
        target = np.arange(self.n_inside) if target is None else target
        of_row = np.append(target, np.full(n_outsiders, target.max() + 1))
        return Targets(of_row, np.arange(of_row.max() + 1))

    @property
    def target_of_row(self) -> np.ndarray:
        return np.arange(self.likelihood.n_rows) if self.targets is None else self.targets.of_row

    @property
    def pools(self) -> Targets | None:
        """The targets of the plain rows, if the rows within one can differ."""
        if self.targets is None or (self.layout.groups is None and self.layout.hypothesis is None):
            return None
        return self.targets._replace(of_row=self.targets.of_row[: self.likelihood.n_rows])

    @cached_property
    def masses(self) -> Masses:
        return self.likelihood.masses(self.noise, self.pools)

    def oracle(self, row: int, noise: Noise, node: int, rng: np.random.Generator) -> Oracle:
        """Answers to queries by name, where ``row`` and that node of ``noise`` are the truth."""

        def answer(query: Any) -> Any:
            index = self.query_index(query)
            return self.likelihood.answer_at(
                index, self.likelihood.chances(index, row, noise, node), rng.random()
            )

        return answer

    # What is computed once.

    def derived(self, name: str, build: Callable[[Space], Any]) -> Any:
        """What ``build`` makes of this space, kept for the next time."""
        if name not in self._derived:
            self._derived[name] = build(self)
        return self._derived[name]

    @cached_property
    def _derived(self) -> dict[str, Any]:
        return {}

    def _changed(self, **changes: Any) -> Space:
        other = replace(self, **changes)
        other._derived.update(self._geometry())
        return other

    def _geometry(self) -> dict[str, Any]:
        """The neighbor graph is slow to find, and owes nothing to the noise or the prior."""
        return {name: value for name, value in self._derived.items() if name == "neighbors"}

    def __getstate__(self) -> dict[str, Any]:
        """A copy on a worker computes afresh all that is large or lies on a device."""
        return {own.name: getattr(self, own.name) for own in fields(self)} | {"_derived": self._geometry()}


def ties(rows: np.ndarray) -> np.ndarray | None:
    """`Layout.target` that joins equal rows."""
    first, target = distinct(rows)
    return None if len(first) == len(rows) else target


def _by_site(noise: Any, prior: Any, hypotheses: Sequence[Any]) -> tuple[Any, Any]:
    """The noise and the prior of the hypothesis, where ``prior`` may name the sites of the program."""
    if not names_sites(prior, ("hypothesis", "noise", "false_positive", "false_negative"), hypotheses):
        return noise, prior
    if pair := [prior[site] for site in ("false_positive", "false_negative") if site in prior]:
        if len(pair) < 2 or "noise" in prior:
            raise ValueError('prior must name "noise", or else both "false_positive" and "false_negative"')
        noise = tuple(pair)
    return prior.get("noise", noise), prior.get("hypothesis")


def names_sites(prior: Any, sites: Collection[str], hypotheses: Sequence[Any]) -> bool:
    """Whether a prior is keyed by sites, and not by hypotheses."""
    return (
        isinstance(prior, Mapping)
        and bool(prior)
        and all(key in sites for key in prior)
        and not (len(prior) == len(hypotheses) and all(name in prior for name in hypotheses))
    )


def _prior(weights: Any, hypotheses: Sequence[Any]) -> np.ndarray:
    prior = distribution("prior", weights, hypotheses)
    prior.flags.writeable = False
    return prior
