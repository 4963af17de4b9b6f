"""A problem: named hypotheses and queries, a prior, a noise and a likelihood."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from bayes_gbs._finite.signs import SignMatrix, as_plus
from bayes_gbs._finite.space import Layout, Space, ties
from bayes_gbs._support.names import frame_names
from bayes_gbs._support.text import html_table, listing, quoted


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

    Examples
    --------
    >>> Problem([[1, 1, -1], [1, -1, -1]], noise=0.1)
    <Problem: 2 hypotheses, 3 queries, noise 0.1>
    """

    #: For a family, the point at which to put each query; otherwise None.
    points: np.ndarray | None = None
    #: What the reader of a file decided.
    notes: tuple[str, ...] = ()

    def __init__(self, signs: Any, *, noise: Any = 0.0, prior: Any = None) -> None:
        plus = as_plus(signs)
        labelled = hasattr(signs, "columns") and hasattr(signs, "index")
        hypotheses = frame_names("row", signs.index) if labelled else range(plus.shape[0])
        queries = frame_names("column", signs.columns) if labelled else range(plus.shape[1])
        self._space = sign_space(hypotheses, queries, plus, noise, prior)

    @property
    def hypotheses(self) -> Sequence[Any]:
        """Their names."""
        return self._space.hypotheses

    @property
    def queries(self) -> Sequence[Any]:
        """Their names."""
        return self._space.queries

    @property
    def prior(self) -> np.ndarray:
        """The normalised prior, given that the truth is one of the hypotheses."""
        return self._space.prior

    @property
    def noise(self) -> Any:
        """The noise that the posterior assumes."""
        return self._space.noise.value()

    @property
    def none_of_these(self) -> float:
        """The prior probability that the truth is none of the hypotheses."""
        return self._space.layout.none_of_these

    @property
    def signs(self) -> np.ndarray:
        """Hypotheses by queries, as ±1. A table has them if every entry is a plain yes or no."""
        return np.where(self._space.plus("signs"), 1, -1)

    def replace(self, *, noise: Any = None, prior: Any = None) -> Self:
        """The same problem with another noise or prior, or both."""
        other = copy.copy(self)
        other._space = other._space if noise is None else other._space.with_noise(noise)
        other._space = other._space if prior is None else other._space.with_prior(prior)
        return other

    def __repr__(self) -> str:
        noise = f", noise {self._space.noise}" if self._space.likelihood.has_noise else ""
        return f"<Problem: {len(self.hypotheses):,} hypotheses, {len(self.queries):,} queries{noise}>"

    def _repr_html_(self) -> str:
        uniform = self.prior.min() == self.prior.max()
        heaviest = f"heaviest {quoted(self.hypotheses[int(self.prior.argmax())])} at {self.prior.max():.3g}"
        rows = [
            ("hypotheses", f"{len(self.hypotheses):,}: {listing(self.hypotheses, 5)}"),
            ("queries", f"{len(self.queries):,}: {listing(self.queries, 5)}"),
            ("prior", "uniform" if uniform else heaviest),
            *([("noise", str(self._space.noise))] if self._space.likelihood.has_noise else []),
            *([("none of these", f"{self.none_of_these:g}")] if self.none_of_these else []),
            *(("note", note) for note in self.notes),
        ]
        return html_table("Problem", rows)


def space_of(problem: Any) -> Space:
    """What lies behind a problem; a ValueError for anything else."""
    if not isinstance(problem, Problem):
        raise ValueError(
            f"problem must be a Problem, not a {type(problem).__name__}; use Problem(signs) or read_table"
        )
    if not hasattr(problem, "_space"):
        raise ValueError(
            "this needs the likelihood as a table, so one finite answer, a list of designs, and a grid or draws for "
            "every continuous site"
        )
    return problem._space


def problem_of(
    space: Space,
    *,
    points: np.ndarray | None = None,
    notes: Sequence[str] = (),
    kind: type[Problem] = Problem,
) -> Any:
    """The public face of a space."""
    problem = kind.__new__(kind)
    problem._space, problem.points, problem.notes = space, points, tuple(notes)
    return problem


def sign_space(
    hypotheses: Sequence[Any], queries: Sequence[Any], plus: np.ndarray, noise: Any, prior: Any
) -> Space:
    return Space.of(hypotheses, queries, SignMatrix(plus), Layout(ties(plus)), noise=noise, prior=prior)
