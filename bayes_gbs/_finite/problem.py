"""A problem: named hypotheses and queries, a prior, a noise and a likelihood."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayes_gbs._core.belief import without_cached
from bayes_gbs._finite.layout import Layout, ties
from bayes_gbs._finite.likelihood import Likelihood
from bayes_gbs._finite.masses import Masses
from bayes_gbs._finite.narrowing import Narrowing
from bayes_gbs._finite.noise import Noise
from bayes_gbs._finite.signs import SignMatrix, as_plus
from bayes_gbs._finite.state import State
from bayes_gbs._math.information import log
from bayes_gbs._support.checks import distribution
from bayes_gbs._support.names import Finder, frame_names
from bayes_gbs._support.text import html_table, listing, quoted

#: The most log weights in one posterior: noise nodes times rows.
MAX_WEIGHTS = 3 * 10**7


@dataclass(frozen=True, eq=False, init=False, repr=False)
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
        of numbers or distributions, or a mapping from each query to its own rate.
    prior
        Weights of the hypotheses, in order or keyed by name; uniform by default. It may be a NumPyro distribution,
        of their names if those are numbers and otherwise of their places. Or it maps the sites of
        `models.noisy_response`, "hypothesis" and "noise", to their priors.

    Attributes
    ----------
    hypotheses, queries
        Their names.
    prior
        The normalised prior, given that the truth is one of the hypotheses.
    points
        For a family, the point at which to put each query; otherwise None.
    classify, domain
        For boxes and halfspaces: hypotheses by any given points, True for +1; and the interval in which each
        coordinate of a point lies.
    notes, source
        What the reader of a file decided, and the call that read it.
    likelihood, layout, noise_rates, belief_type
        For the package's own jobs: the chance of each answer in each row, how rows make hypotheses, the noise as
        weighted nodes, and the class of the belief.

    Examples
    --------
    >>> Problem([[1, 1, -1], [1, -1, -1]], noise=0.1)
    <Problem: 2 hypotheses, 3 queries, noise 0.1>
    """

    hypotheses: Sequence[Any]
    queries: Sequence[Any]
    prior: np.ndarray
    likelihood: Likelihood
    layout: Layout
    noise_rates: Noise
    belief_type: type[State] = State
    points: np.ndarray | None = None
    classify: Callable[[np.ndarray], np.ndarray] | None = None
    domain: tuple[float, float] = (-np.inf, np.inf)
    notes: tuple[str, ...] = ()
    source: dict[str, Any] | None = None

    def __init__(self, signs: Any, *, noise: Any = 0.0, prior: Any = None) -> None:
        plus = as_plus(signs)
        labelled = hasattr(signs, "columns") and hasattr(signs, "index")
        hypotheses = frame_names("row", signs.index) if labelled else range(plus.shape[0])
        queries = frame_names("column", signs.columns) if labelled else range(plus.shape[1])
        vars(self).update(vars(sign_problem(hypotheses, queries, plus, noise=noise, prior=prior)))

    @classmethod
    def from_likelihood(
        cls,
        hypotheses: Sequence[Any],
        queries: Sequence[Any],
        likelihood: Likelihood,
        layout: Layout,
        *,
        noise: Any = 0.0,
        prior: Any = None,
        **attributes: Any,
    ) -> Self:
        """A problem with any other likelihood than signs, as the package's own jobs build it."""
        noise, prior = _by_site(noise, prior, hypotheses)
        rates, problem = Noise.of(noise, queries), cls.__new__(cls)
        layout = replace(layout, n_hypotheses=len(hypotheses))
        vars(problem).update(
            attributes, hypotheses=hypotheses, queries=queries, likelihood=likelihood, layout=layout
        )
        return problem._with_noise(rates).changed(prior=_prior(prior, hypotheses))

    @property
    def noise(self) -> Any:
        """The noise that the posterior assumes."""
        return self.noise_rates.value()

    @property
    def none_of_these(self) -> float:
        """The prior probability that the truth is none of the hypotheses."""
        return self.layout.none_of_these

    @property
    def signs(self) -> np.ndarray:
        """Hypotheses by queries, as ±1. A table has them if every entry is a plain yes or no."""
        return np.where(finite(self).likelihood.checked_plus("signs"), 1, -1)

    def replace(self, *, noise: Any = None, prior: Any = None) -> Self:
        """The same problem with another noise or prior, or both."""
        noise, prior = _by_site(noise, prior, self.hypotheses)
        other = self if noise is None else self._with_noise(checked_noise(self, "noise", noise))
        if prior is None:
            return other
        source = self.source and self.source | {"own_prior": True}
        return other.changed(prior=_prior(prior, self.hypotheses), source=source)

    def changed(self, **attributes: Any) -> Self:
        """A copy with other attributes, which are taken as they are. `replace` checks its arguments."""
        other = copy.copy(self)
        vars(other).update(attributes)
        if "masses" in vars(self) and not attributes.keys() & {"likelihood", "noise_rates"}:
            vars(other)["masses"] = self.masses
        return other

    def initial_belief(self) -> Any:
        """The `Belief` before any answer."""
        askable = self.likelihood.askable
        closed = frozenset([] if askable is None else np.flatnonzero(~askable).tolist())
        return self.belief_type(self, None, closed)

    def query_index(self, query: Any) -> int:
        """The place of a query's name in ``queries``, or a ValueError."""
        return self._query_finder.find("query", query)

    def hypothesis_index(self, hypothesis: Any) -> int:
        """The place of a name in ``hypotheses``, or a ValueError."""
        return self._hypothesis_finder.find("hypothesis", hypothesis)

    def named(self, target: int) -> tuple[Any, ...]:
        """What a `Result` calls a class of hypotheses: its group, or each member that is still `possible`."""
        if self.layout.groups is not None:
            return (self.layout.groups[target],)
        members = (
            [target] if self.layout.target is None else np.flatnonzero(self.layout.target == target).tolist()
        )
        members = [member for member in members if self.possible[member]] or members
        return tuple(self.hypotheses[member] for member in members)

    @cached_property
    def possible(self) -> np.ndarray:
        """True for each hypothesis that has a prior and is not ruled out."""
        possible = self.prior > 0
        possible[[*self.layout.out, *self.layout.blank]] = False
        return possible

    @cached_property
    def log_prior(self) -> np.ndarray:
        """Noise nodes by rows, without the mass of any that are ruled out."""
        layout = self.layout
        rows, outside = layout.row_mass(self.prior * self.possible), layout.none_of_these
        if layout.blank and (described := 1 - self.prior[list(layout.blank)].sum()) > 0:
            rows = rows / described
        if outside:
            rows = np.append(rows * (1 - outside), outside * layout.outsiders)
        return self.noise_rates.log_weight[:, None] + log(rows)

    @cached_property
    def masses(self) -> Masses:
        """The likelihood in the form in which the built-in policies score it."""
        return self.likelihood.masses(self.noise_rates, self.layout.pools)

    def _with_noise(self, noise: Noise) -> Self:
        likelihood = self.likelihood
        if (size := len(noise.basis) * likelihood.copies.n_rows(likelihood.n_rows)) > MAX_WEIGHTS:
            raise ValueError(
                f"the posterior would hold {size:,} weights, past the limit of {MAX_WEIGHTS:,}; "
                "use fewer hypotheses or a known noise"
            )
        return self.changed(noise_rates=noise, likelihood=likelihood.split_by(noise))

    def _narrowing(self) -> Narrowing:
        return Narrowing(self)

    def _derived(self, name: Hashable, build: Callable[[Problem], Any]) -> Any:
        """What ``build`` makes of this problem, kept for the next time."""
        kept = vars(self).setdefault("_kept", {})
        if name not in kept:
            kept[name] = build(self)
        return kept[name]

    @cached_property
    def _query_finder(self) -> Finder:
        return Finder(self.queries)

    @cached_property
    def _hypothesis_finder(self) -> Finder:
        return Finder(self.hypotheses)

    def __getstate__(self) -> dict[str, Any]:
        """A copy works out afresh all but the neighbor graph, which is slow and owes nothing to noise or prior."""
        graph = {name: value for name, value in vars(self).get("_kept", {}).items() if name == "neighbors"}
        return without_cached(self, vars(self)) | {"_kept": graph}

    def __repr__(self) -> str:
        noise = f", noise {self.noise_rates}" if self.likelihood.has_noise else ""
        return f"<Problem: {len(self.hypotheses):,} hypotheses, {len(self.queries):,} queries{noise}>"

    def _repr_html_(self) -> str:
        uniform = self.prior.min() == self.prior.max()
        heaviest = f"heaviest {quoted(self.hypotheses[int(self.prior.argmax())])} at {self.prior.max():.3g}"
        rows = [
            ("hypotheses", f"{len(self.hypotheses):,}: {listing(self.hypotheses, 5)}"),
            ("queries", f"{len(self.queries):,}: {listing(self.queries, 5)}"),
            ("prior", "uniform" if uniform else heaviest),
            *([("noise", str(self.noise_rates))] if self.likelihood.has_noise else []),
            *([("none of these", f"{self.none_of_these:g}")] if self.none_of_these else []),
            *(("note", note) for note in self.notes),
        ]
        return html_table("Problem", rows)


def checked_problem(problem: Any) -> Problem:
    """The problem, or a ValueError for anything else."""
    if not isinstance(problem, Problem):
        raise ValueError(
            f"problem must be a Problem, not a {type(problem).__name__}; use Problem(signs) or read_table"
        )
    return problem


def finite(problem: Any) -> Problem:
    """The problem, or a ValueError unless its likelihood is a table."""
    if not hasattr(checked_problem(problem), "likelihood"):
        raise ValueError(
            "this needs the likelihood as a table, so one finite answer, a list of designs, and a grid or draws for "
            "every continuous site"
        )
    return problem


def sign_problem(
    hypotheses: Sequence[Any], queries: Sequence[Any], plus: np.ndarray, **options: Any
) -> Problem:
    """The problem of a matrix that is True for +1. ``options`` are those of `Problem.from_likelihood`."""
    return Problem.from_likelihood(hypotheses, queries, SignMatrix(plus), Layout(ties(plus)), **options)


def checked_noise(problem: Problem, name: str, noise: Any) -> Noise:
    """The noise that an argument gives for a problem's queries; their own for None."""
    if noise is None:
        return problem.noise_rates
    if not problem.likelihood.has_noise:
        raise ValueError(f"{name} does not apply: this problem's likelihood holds its own noise")
    return Noise.of(noise, problem.queries, name)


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
