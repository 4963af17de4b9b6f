"""What can be said of one real search, whose truth is unknown."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_gbs._core.belief import Belief, Summary, Told, name_of
from bayes_gbs._core.loop import Loop, checked_loop, conclusion
from bayes_gbs._core.order import is_ordered
from bayes_gbs._core.parametric import Parametric, described
from bayes_gbs._core.sample import Estimate
from bayes_gbs._core.stopping import usual_rule
from bayes_gbs._math.information import log
from bayes_gbs._support.checks import seed_from, whole
from bayes_gbs._support.datatree import datatree
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import quoted

MAX_TRAJECTORY = 10**8
MAX_REPLICAS = 10**9


def answered(search: Any) -> list[Told]:
    """The answers of a loop that are evidence, or steps that moved a model's state."""
    keeps_all = is_ordered(checked_loop("search", search).initial)
    return [told for told in search.answers if keeps_all or told[1] is not None]


def trajectory(search: Loop[Any]) -> xr.Dataset:
    """The belief of any loop after each answer, from the prior at step 0.

    Returns
    -------
    Dataset
        The ``entropy`` in bits; the ``posterior``, with hypotheses labelled by their names, as text unless they
        are numbers; the mass of ``none_of_these``; and the ``log_odds`` against the leader of that step. A job
        without a list of hypotheses has only the entropy, which is that of a label on average. A NumPyro
        model adds each ``site``'s ``mean``, ``sd`` and 90% interval, from ``low`` to ``high``.
    """
    n_steps = len(answered(search)) + 1
    names = search.initial.hypotheses
    if n_steps * len(names) > MAX_TRAJECTORY:
        raise ValueError(
            f"a trajectory holds {MAX_TRAJECTORY:,} steps × hypotheses at most; use search.posterior"
        )

    def row(belief: Belief) -> tuple[Any, ...]:
        estimates = (
            [estimate[1:] for estimate in belief.sample.estimates()]
            if isinstance(belief, Parametric)
            else None
        )
        if not len(names):
            return belief.entropy, estimates, None, None, None
        summary = belief.summary(np.random.default_rng(0))
        return belief.entropy, estimates, belief.posterior, summary.none_of_these, _log_odds(belief, summary)

    entropy, estimates, posterior, outside, log_odds = map(
        np.array, zip(*map(row, _beliefs(search)), strict=True)
    )
    path = xr.Dataset({"entropy": ("step", entropy / math.log(2))}, {"step": range(n_steps)})
    if isinstance(search.belief, Parametric):
        parts = {name: (("step", "site"), estimates[..., i]) for i, name in enumerate(Estimate._fields[1:])}
        path = path.assign(parts).assign_coords(site=list(search.belief.sample.columns))
    if not len(names):
        return path
    numbered = all(isinstance(name, int | float | np.number) for name in names)
    return path.assign(
        posterior=(("step", "hypothesis"), posterior),
        none_of_these=("step", outside),
        log_odds=("step", log_odds),
    ).assign_coords(hypothesis=[name if numbered else str(name) for name in names])


def estimates_by_step(search: Loop[Any], names: Sequence[str] | None, probs: Sequence[float]) -> np.ndarray:
    """Steps by ``probs`` by elements by the mean, the SD and the ends of the interval."""
    samples = (belief.sample for belief in _beliefs(search))
    return np.array(
        [
            [[estimate[1:] for estimate in sample.estimates(prob, names)] for prob in probs]
            for sample in samples
        ]
    )


def _beliefs(search: Loop[Any]) -> Iterator[Any]:
    """The initial belief, and the belief after each answer."""
    yield (belief := copy.copy(search.initial))
    for query, answer in progress(search.answers, "replaying answers"):
        belief = belief.after(query, answer)
        if answer is not None or is_ordered(belief):
            yield belief


def leave_one_out(search: Loop[Any]) -> pd.DataFrame:
    """Score each answer of any loop by the others.

    ``elpd`` is the log probability of the answer given all the others, and ``probability_wrong`` the posterior
    probability that it conflicts with the truth. ``table["probability_wrong"].idxmax()`` is the one to check.
    In a bisection, a wrong answer is a pass on a bad commit or a failure on a good one. If the answers rule out
    everything, the culprits are those that the others make impossible.

    Where wrong answers cannot be told, as in a model selection, an active learner or a belief of your own,
    ``probability_wrong`` is NaN, and the lowest ``elpd`` marks the most surprising answer. For a model with a state or
    per-trial latents, ``elpd`` is given only the answers before.
    """
    answers = answered(search)
    elpd, wrong = copy.copy(search.initial).leave_one_out(answers)
    rows = [(name_of(search.initial, query), answer) for query, answer in answers]
    return pd.DataFrame(rows, columns=["query", "answer"]).assign(elpd=elpd, probability_wrong=wrong)


def predictive_check(search: Loop[Any], *, draws: int = 2000, seed: int | None = None) -> xr.DataTree:
    """Do the answers of a loop conflict more than its model would make them?

    For a `Problem`, an answer conflicts if the truth does not allow it, and each posterior draw of the truth and
    the noise gives fresh answers to the same queries. For any other job, it conflicts if it was not the likeliest
    given the answers before it, and fresh ones are drawn from that forecast.

    Returns
    -------
    DataTree
        ``posterior`` holds the ``conflicts`` among the real answers, and ``posterior_predictive`` those among the
        fresh ones. ``attrs["p_value"]`` is the share of draws in which the fresh ones have as many; a small value
        says that the noise is set too low. The ``answers`` themselves are in ``observed_data`` and
        ``posterior_predictive``; one that is no number is given by its place among the query's answers, or as -1.
    """
    answers = answered(search)
    rng = np.random.default_rng(seed_from(seed))
    draws = whole("draws", draws, least=1, most=min(10**6, MAX_REPLICAS // max(len(answers), 1)))
    found = copy.copy(search.initial).replicate(answers, draws, rng)
    groups = {
        "posterior": {"conflicts": found.real_conflicts[None]},
        "posterior_predictive": {"conflicts": found.fresh_conflicts[None], "answers": found.fresh[None]},
        "observed_data": {"answers": found.observed},
    }
    attrs = {
        "p_value": float(np.mean(found.fresh_conflicts >= found.real_conflicts)),
        "against": found.against,
    }
    return datatree(groups, dims={"answers": ["answer"]}, attrs=attrs)


def prior_sensitivity(search: Loop[Any], priors: Mapping[Any, Any]) -> pd.DataFrame:
    """The conclusion from the same answers under each of the named ``priors``; None is the uniform prior.

    Each row has the ``best`` and its ``probability``, the probability of the search's own best (``original``),
    and the ``log_evidence``, whose differences are log Bayes factors between the priors. A prior weighs the
    hypotheses; for a model selection, it weighs each model as the one to trust. A continuous target adds the
    mean and the SD of each of its elements.
    """
    answers = checked_loop("search", search).answers
    if not isinstance(priors, Mapping) or not priors:
        raise ValueError(f"priors must map at least one name to a prior, not {quoted(priors)}")
    rows = {}
    best = search.result.best
    for name, prior in priors.items():
        belief = under_prior(search.initial, name, prior)
        log_evidence = 0.0
        for query, answer in answers:
            log_evidence += 0 if answer is None else belief.log_predictive(query, answer)
            belief = belief.after(query, answer)
        result = conclusion(search, belief)
        original = belief.probability_of(best) if best else 0.0
        rows[name] = {
            "best": result.best,
            "probability": result.probability,
            "original": original,
            "log_evidence": log_evidence,
        }
        for estimate in (
            described(result, belief, usual_rule).estimates if isinstance(belief, Parametric) else ()
        ):
            rows[name] |= {f"{estimate.name} mean": estimate.mean, f"{estimate.name} sd": estimate.sd}
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="p0"))


def under_prior(initial: Belief, name: Hashable, prior: Any) -> Belief:
    """`Belief.with_prior`, with errors that say which prior."""
    try:
        return initial.with_prior(prior)
    except ValueError as error:
        rest = str(error).removeprefix("prior ")
        raise ValueError(f"the prior {quoted(name)}{':' if rest == str(error) else ''} {rest}") from None


def _log_odds(belief: Belief, summary: Summary) -> float:
    if summary.log_odds is not None:
        return summary.log_odds
    p = belief.probability_of(summary.best) if summary.probability is None else summary.probability
    return float(log(np.float64(max(1 - p, 0))) - log(np.float64(p)))
