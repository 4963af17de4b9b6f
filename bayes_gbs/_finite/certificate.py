"""What the paper's theorems promise for one problem."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayes_gbs import bounds
from bayes_gbs._finite.noise import Noise, hardest
from bayes_gbs._finite.problem import Problem, finite
from bayes_gbs._finite.signs import Thresholds
from bayes_gbs._math.cells import distinct
from bayes_gbs._math.coherence import coherence
from bayes_gbs._math.information import binary_entropy, surprise
from bayes_gbs._math.neighbors import smallest_k
from bayes_gbs._support.checks import within
from bayes_gbs._support.text import html_table


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """The geometry of a problem and its bounds. A bound that is void is None, and ``void`` says why.

    Bounds hold for the truth that the prior likes least, given that the truth is a hypothesis and that a query
    can be repeated.

    Attributes
    ----------
    n_hypotheses, n_cells, cells
        The number of distinct hypotheses and of cells, and the queries of each cell.
    coherence, distribution
        c*, and a distribution that attains it, as the mass of each cell's first query.
    k, neighborly
        The smallest k for which the problem is k-neighborly, and whether that is 1.
    theorem1_depth, gbs_depth
        The most queries that GBS needs without noise: by Theorem 1, and the lesser of that and N - 1.
    noise, true_noise, delta
        β, α and the error that the numbers of queries allow. With a rate for each query, the largest of each.
    decay_rate, modified_sgbs_queries
        Theorem 4's λ, and the queries after which modified SGBS errs at most δ of the time.
    best_noise, best_queries
        The β with the largest λ, and Theorem 4's queries at that β.
    sgbs_rate, sgbs_queries
        The bound on plain SGBS shrinks by the factor 1 - ``sgbs_rate`` a query, and is δ after so many.
    entropy_floor
        The prior's entropy in bits: no method is always right in fewer queries on average.
    capacity_floor
        Fano's floor on the mean queries of any method that errs at most δ of the time under noise α.
    """

    n_hypotheses: int
    n_cells: int
    cells: tuple[tuple[Any, ...], ...] = field(repr=False)
    coherence: float | None
    distribution: dict[Any, float] | None = field(repr=False)
    k: int | None
    neighborly: bool
    theorem1_depth: int | None = None
    gbs_depth: int
    noise: float | None
    true_noise: float | None
    delta: float
    decay_rate: float | None = None
    modified_sgbs_queries: int | None = None
    best_noise: float | None = None
    best_queries: int | None = None
    sgbs_rate: float | None = None
    sgbs_queries: int | None = None
    entropy_floor: float
    capacity_floor: float | None = None
    void: dict[str, str]

    def _rows(self) -> list[tuple[str, str]]:
        def shown(name: str, value: Any) -> str:
            if value is None:
                return f"void: {self.void[name]}" if name in self.void else "not one known number"
            return f"{value:.4g}" if isinstance(value, float) else str(value)

        hidden = ("cells", "distribution", "void")
        return [(name, shown(name, value)) for name, value in vars(self).items() if name not in hidden]

    def __str__(self) -> str:
        return "\n".join(f"{name:<22} {value}" for name, value in self._rows())

    def _repr_html_(self) -> str:
        return html_table("Certificate", self._rows())


def certify(problem: Problem, *, true_noise: Any = None, delta: float = 0.05) -> Certificate:
    """Compute a problem's cells, coherence and smallest k, and every bound that applies to it.

    Parameters
    ----------
    problem
        Signs, a family, or a table of plain yes and no.
    true_noise
        α, the most that an answer errs; by default the problem's ``noise``, β. Theorem 4 needs α < β. Either
        may be a mapping from query to rate. The guarantees then take the query where an answer gains least, and
        the floor the cleanest one.
    delta
        The error to allow.

    Examples
    --------
    >>> from bayes_gbs import families
    >>> certify(families.thresholds(64, noise=0.25), true_noise=0.1).modified_sgbs_queries
    72
    """
    delta, problem = within("delta", delta, 0, 1, "()"), finite(problem)
    if true_noise is not None and not hasattr(true_noise, "items"):
        within("true_noise", true_noise, 0, 0.5, "[)")
    true = problem.noise_rates if true_noise is None else Noise.of(true_noise, problem.queries, "true_noise")
    alpha, beta = hardest(true, problem.noise_rates)
    least, most = (0.0, 0.0) if true.flips is None else (float(true.flips.min()), float(true.flips.max()))
    void: dict[str, str] = {}
    prior, cells, c, law, k = _geometry(problem, void)
    n, entropy = len(prior), float(surprise(prior).sum()) / math.log(2)
    found: dict[str, Any] = {}

    def unless(reasons: list[Any], *names: str) -> bool:
        reason = next(filter(None, reasons), None)
        void.update(dict.fromkeys(names, reason) if reason else {})
        return not reason

    constant = (
        c is not None and c > 1 - 1e-9 and "a hypothesis gives the same answer to every query, so c* = 1"
    )
    incoherent = void.get("coherence") or constant
    far = k != 1 and f"the problem is not 1-neighborly{f' (k = {k})' if k else ''}"
    vague = alpha is None and "the noise is not one known number; give true_noise"
    unweighted = not prior.min() > 1e-300 and "the prior rules out a hypothesis"
    hasty = _too_sure(alpha, beta, most)
    odds = math.nan if unweighted else max(1 / prior.min() - 1, 0)

    if unless([incoherent, void.get("k")], "theorem1_depth") and c is not None and k is not None:
        found["theorem1_depth"] = bounds.gbs_depth(n, c, k)
    if unless([vague], "best_noise", "capacity_floor"):
        found["best_noise"] = bounds.best_noise(most)
        allowed = (float(binary_entropy(delta)) + delta * math.log(max(n - 1, 1))) / math.log(2)
        found["capacity_floor"] = (
            max(entropy - allowed, 0) / bounds.capacity(least) if delta < 1 - 1 / n else 0.0
        )
    a, b, c_or_0 = alpha or 0.0, beta or 0.0, c or 0.0
    if unless([incoherent, far, vague, hasty], "decay_rate"):
        found["decay_rate"] = bounds.decay_rate(c_or_0, a, b)
    if unless([void.get("decay_rate"), unweighted], "modified_sgbs_queries"):
        found["modified_sgbs_queries"] = bounds.modified_sgbs_queries(odds, found["decay_rate"], delta)
    if unless([incoherent, far, vague, unweighted], "best_queries"):
        rate = bounds.decay_rate(c_or_0, most, found["best_noise"])
        found["best_queries"] = bounds.modified_sgbs_queries(odds, rate, delta)
    if unless([vague, hasty, unweighted, n == 1 and "there is one hypothesis"], "sgbs_rate", "sgbs_queries"):
        separation = max(2 / (n * (n - 1)), 0 if incoherent or far else (1 - c_or_0**2) / 2)
        log_shrink = math.log1p(-bounds.epsilon(a, b) * separation) / 2
        potential = math.sqrt((prior * (1 - prior)).sum() / 2) / prior.min()
        found["sgbs_rate"] = -math.expm1(log_shrink)
        found["sgbs_queries"] = max(math.ceil(math.log(delta / potential) / log_shrink), 0)
    return Certificate(
        n_hypotheses=n,
        n_cells=len(cells),
        cells=cells,
        coherence=c,
        distribution=None
        if law is None
        else {cells[cell][0]: float(law[cell]) for cell in np.flatnonzero(law)},
        k=k,
        neighborly=k == 1,
        gbs_depth=min(found.get("theorem1_depth", n), n - 1),
        noise=None if problem.noise_rates.flips is None else float(problem.noise_rates.flips.max()),
        true_noise=None if vague else most,
        delta=delta,
        entropy_floor=entropy,
        void=void,
        **found,
    )


def _too_sure(alpha: float | None, beta: float | None, most: float) -> str | None:
    """Why the assumed noise voids a bound. The advice suits ``most``, the largest true rate, and so every query."""
    if alpha is None or beta is None:
        return "the update does not assume one known flip rate"
    if beta > alpha:
        return None
    advice = f"assume noise={bounds.best_noise(most):.3g}" if most else "without noise, see gbs_depth"
    return f"the assumed noise {beta:g} is not above the true noise {alpha:g}; {advice}"


def _geometry(
    problem: Problem, void: dict[str, str]
) -> tuple[np.ndarray, tuple[tuple[Any, ...], ...], float | None, np.ndarray | None, int | None]:
    """The prior of the distinct hypotheses, the cells, c* and its distribution, and k."""
    if isinstance(problem.likelihood, Thresholds):
        ends = np.zeros(len(problem.queries))
        ends[[0, -1]] = 0.5
        return problem.prior, tuple(zip(problem.queries)), 0.0, ends, 1
    plus = problem.likelihood.checked_plus("certify")
    (rows, row_class), (columns, cell) = distinct(plus), distinct(plus.T)
    plus = plus[rows][:, columns]
    members: list[list[Any]] = [[] for _ in columns]
    for query, place in zip(problem.queries, cell.tolist(), strict=True):
        members[place].append(query)
    c = law = k = None
    try:
        c, law = coherence(plus)
    except ValueError as error:
        void["coherence"] = str(error)
    try:
        k = smallest_k(plus)
    except ValueError as error:
        void["k"] = str(error)
    return np.bincount(row_class, problem.prior), tuple(map(tuple, members)), c, law, k
