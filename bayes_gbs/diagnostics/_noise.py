"""NUTS over the unknown rates of a search."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import xarray as xr

from bayes_gbs._core.loop import Loop
from bayes_gbs._finite.state import State
from bayes_gbs._math.information import drawn, log_sum
from bayes_gbs._support.checks import seed_from, whole
from bayes_gbs._support.datatree import datatree
from bayes_gbs.diagnostics._search import answered

MAX_ENTRIES = 10**8


def sample_noise(
    search: Loop[Any],
    *,
    per_query: bool = False,
    draws: int = 1000,
    warmup: int = 500,
    chains: int = 2,
    seed: int | None = None,
) -> xr.DataTree:
    """Sample `models.noise_rates`: the unknown rates given the answers, with the hypothesis summed out.

    ``search.marginal("noise")`` is the exact posterior of a shared rate. This adds ArviZ's tools and, with
    ``per_query``, a rate for each query, drawn around the shared one.

    Returns
    -------
    DataTree
        ``posterior`` has the rates, and the index of a ``hypothesis`` drawn for each (one past the last for "none
        of these"). ``log_likelihood`` has each answer's log probability given the rates and the other answers,
        which is what ``loo`` needs once the hypothesis is summed out.
    """
    import jax
    from numpyro.infer import MCMC, NUTS

    from bayes_gbs.models import noise_rates

    answers = answered(search)
    if not isinstance(search.belief, State):
        raise ValueError(
            f"sample_noise needs the rates of a Problem, which a {type(search).__name__} does not search"
        )
    problem = search.belief.problem
    draws, warmup, chains = (
        whole("draws", draws, least=1),
        whole("warmup", warmup),
        whole("chains", chains, least=1),
    )
    if problem.noise_rates.known:
        raise ValueError(
            "this problem's noise is known; give it a NumPyro distribution, as in noise=dist.Beta(2, 18)"
        )
    if not answers or not search.belief.mass.any():
        raise ValueError("the search needs at least one answer, and answers that some hypothesis allows")
    if (size := problem.log_prior.shape[1] * max(3 * len(answers), draws * chains)) > MAX_ENTRIES:
        raise ValueError(
            f"this needs {size:,} numbers and the limit is {MAX_ENTRIES:,}; use search.marginal instead"
        )
    terms = np.array(
        [problem.likelihood.copies.spread(*problem.likelihood.with_relatives(*told)) for told in answers]
    )
    asked, queries = np.unique([query for query, _ in answers], return_inverse=True)
    rng = np.random.default_rng(seed_from(seed))
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    with jax.enable_x64(True):
        kernel = NUTS(noise_rates, target_accept_prob=0.95 if per_query else 0.85)
        mcmc = MCMC(
            kernel,
            num_warmup=warmup,
            num_samples=draws,
            num_chains=chains,
            chain_method="vectorized",
            progress_bar=on_terminal,
        )
        mcmc.run(
            jax.random.key(rng.integers(2**31)),
            terms,
            log_sum(problem.log_prior, axis=0),
            noise=problem.noise,
            queries=queries if per_query else None,
            extra_fields=("diverging", "energy"),
        )
        samples = jax.tree.map(np.asarray, mcmc.get_samples(group_by_chain=True))
        stats = jax.tree.map(np.asarray, mcmc.get_extra_fields(group_by_chain=True))
    samples["hypothesis"] = drawn(
        problem.likelihood.copies.merged(np.exp(samples.pop("log_posterior"))), rng.random((chains, draws))
    )
    samples.pop("offset", None)
    groups = {
        "log_likelihood": {"answers": samples.pop("log_predictive")},
        "posterior": samples,
        "sample_stats": stats,
    }
    coords = {"query": [str(problem.queries[query]) for query in asked]}
    return datatree(groups, dims={"answers": ["answer"], "query_noise": ["query"]}, coords=coords)
