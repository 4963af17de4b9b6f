"""What can be said of one real search, whose truth is unknown."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_gbs._numerics.checks import distribution, seed_from, whole
from bayes_gbs._numerics.datatree import datatree
from bayes_gbs._numerics.information import log_sum, surprise
from bayes_gbs._numerics.text import quoted
from bayes_gbs._search.loop import Told
from bayes_gbs._search.search import Search
from bayes_gbs._search.state import State

MAX_TRAJECTORY = 10**8


def answered(search: Any) -> list[Told]:
    """The answers of a search that are evidence."""
    if not isinstance(search, Search):
        raise ValueError(f"search must be a Search, not a {type(search).__name__}")
    return [(query, answer) for query, answer in search._answers if answer is not None]


def trajectory(search: Search) -> xr.Dataset:
    """The ``posterior`` after each answer, from the prior at step 0.

    With it come the mass of ``none_of_these``, the ``entropy`` in bits, and the ``log_odds`` against the leader
    of that step. Hypotheses are labelled by their names, as text unless they are numbers.
    """
    answers, problem = answered(search), search.problem
    if (len(answers) + 1) * len(problem.hypotheses) > MAX_TRAJECTORY:
        raise ValueError(
            f"a trajectory holds {MAX_TRAJECTORY:,} steps × hypotheses at most; use search.posterior"
        )
    posterior, log_odds, outside = [], [], []
    for state in _states(search):
        verdict, belief = search._summarise(state), state._scores.belief
        posterior.append(state.posterior)
        outside.append(verdict.none_of_these)
        log_odds.append(float(belief.log_odds_against(search._log_targets(state).max())))
    entropy = (surprise(np.array(posterior)).sum(axis=1) + surprise(np.array(outside))) / math.log(2)
    numbered = all(isinstance(name, int | float) for name in problem.hypotheses)
    by_step = {"none_of_these": outside, "entropy": entropy, "log_odds": log_odds}
    return xr.Dataset(
        {"posterior": (("step", "hypothesis"), np.array(posterior))}
        | {k: ("step", v) for k, v in by_step.items()},
        {
            "step": range(len(posterior)),
            "hypothesis": [name if numbered else str(name) for name in problem.hypotheses],
        },
    )


def leave_one_out(search: Search) -> pd.DataFrame:
    """Score each answer by the others, exactly.

    ``elpd`` is the log probability of the answer given all the others, and ``probability_wrong`` the posterior
    probability that it conflicts with the truth. ``table["probability_wrong"].idxmax()`` is the one to check.
    If the answers rule out everything, the culprits are those that the others make impossible.
    """
    answers, problem = answered(search), search.problem
    likelihood = problem._likelihood

    def parts(told: Told) -> tuple[np.ndarray, np.ndarray]:
        """A log likelihood as its finite part and its zeros, which can both be subtracted again."""
        log_likelihood = likelihood.log_likelihood(*told, problem._noise)
        return np.nan_to_num(log_likelihood, neginf=0), np.isneginf(log_likelihood)

    finite, zeros = problem._log_prior.copy(), np.zeros(problem._log_prior.shape, int)
    for own_finite, own_zeros in map(parts, answers):
        finite, zeros = finite + own_finite, zeros + own_zeros
    evidence = log_sum(np.where(zeros > 0, -np.inf, finite))
    rows = []
    for query, answer in answers:
        own_finite, own_zeros = parts((query, answer))
        others = log_sum(np.where(zeros > own_zeros, -np.inf, finite - own_finite))
        if evidence == -np.inf:
            elpd, wrong = (-np.inf, 1.0) if others > -np.inf else (np.nan, 0.0)
        else:
            elpd = float(evidence - others)
            wrong = float(search.state._joint.sum(axis=0) @ ~likelihood.fits(query, answer))
        rows.append((problem.queries[query], answer, elpd, wrong))
    return pd.DataFrame(rows, columns=["query", "answer", "elpd", "probability_wrong"])


def predictive_check(search: Search, *, draws: int = 2000, seed: int | None = None) -> xr.DataTree:
    """Are there more conflicts between the answers and the truth than the assumed noise would make?

    For each posterior draw of the truth and the noise, ``posterior`` holds the ``conflicts`` among the real
    answers, and ``posterior_predictive`` those among fresh answers to the same queries. ``attrs["p_value"]`` is the
    share of draws in which the fresh ones have as many; a small value says that the noise is set too low.
    """
    answers, problem = answered(search), search.problem
    rng, likelihood, joint = np.random.default_rng(seed_from(seed)), problem._likelihood, search.state._joint
    if not joint.any():
        raise ValueError("the answers rule out every hypothesis, so there is no posterior; see leave_one_out")
    draws = whole("draws", draws, least=1, most=10**6)
    node, row = np.unravel_index(rng.choice(joint.size, draws, p=joint.ravel() / joint.sum()), joint.shape)
    real, fresh = np.zeros((2, 1, draws), int)
    for query, answer in answers:
        terms, fits = likelihood.table(query)
        real += ~likelihood.fits(query, answer)[row]
        fresh += rng.random(draws) < np.einsum(
            "dk,kda,da->d", problem._noise.basis[node], terms[:, row], ~fits[row]
        )
    groups = {"posterior": {"conflicts": real}, "posterior_predictive": {"conflicts": fresh}}
    return datatree(groups, attrs={"p_value": float(np.mean(fresh >= real))})


def prior_sensitivity(search: Search, priors: Mapping[Any, Any]) -> pd.DataFrame:
    """The conclusion from the same answers under each of the named ``priors``; None is the uniform prior.

    Each row has the ``best`` and its ``probability``, the probability of the search's own best (``original``),
    and the ``log_evidence``, whose differences are log Bayes factors between the priors.
    """
    answers, problem = answered(search), search.problem
    if not isinstance(priors, Mapping) or not priors:
        raise ValueError(f"priors must map at least one name to a prior, not {quoted(priors)}")
    rows = {}
    for name, prior in priors.items():
        weights = distribution(f"the prior {quoted(name)}", prior, problem.hypotheses)
        other = Search(problem.replace(prior=weights), confidence=search._confidence, seed=search._seed)
        other._rewrite(answers)
        original = dict(other._leaders(len(problem.hypotheses))).get(search.result.best, 0.0)
        rows[name] = (
            other.result.best,
            other.result.probability,
            original,
            float(log_sum(other.state._log_weights)),
        )
    columns = ["best", "probability", "original", "log_evidence"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="p0"), columns)


def _states(search: Search) -> Iterator[State]:
    yield (state := search._start())
    for query, answer in answered(search):
        yield (state := state._after(query, answer))
