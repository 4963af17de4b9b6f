"""A problem from the user's own NumPyro model."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bayes_gbs._experiments.cuts import divided_at_cuts
from bayes_gbs._experiments.designs import Designs
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.rows import Rows, TooManyRows, check_count
from bayes_gbs._experiments.sequential.belief import MOST_FILTERED_ROWS
from bayes_gbs._experiments.setup import Setup, checked_priors, has_laws
from bayes_gbs._experiments.sources import Sources
from bayes_gbs._experiments.stepping import Stepped
from bayes_gbs._experiments.tabulated import Tabulated
from bayes_gbs._experiments.untabulated import Untabulated
from bayes_gbs._finite.likelihood import MAX_OUTCOME_ENTRIES, TooLarge
from bayes_gbs._finite.problem import Problem
from bayes_gbs._support.checks import seed_from, takes, whole
from bayes_gbs._support.text import quoted

PARTICLES = 4000
#: The most rows whose likelihood is evaluated afresh for every answer.
MAX_UNTABULATED = 2 * 10**6


def from_numpyro(
    model: Callable[..., Any],
    designs: Any,
    *,
    observed: str | Sequence[str] | None = None,
    grid: Mapping[str, Any] | None = None,
    draws: Any = None,
    target: str | Sequence[str] | None = None,
    seed: int | None = None,
    repeat: bool = True,
    cost: Any = None,
    particles: int | None = None,
    prior: Any = None,
    state: Any = None,
    per_trial: str | Sequence[str] | None = None,
) -> Problem:
    """Build a problem whose queries are designs and whose likelihood is ``model(design)``.

    The model draws its latent sites, whose prior must not depend on the design, and then the answer. Its factors
    and ``obs=`` sites count once. If every latent has a grid, draws or a support that can be enumerated, the
    posterior is exact on their combinations. Otherwise particles carry them all, by sequential Monte Carlo.

    Parameters
    ----------
    designs
        What can be asked: a list of numbers, arrays, mappings or text; a DataFrame with a row for each; or a
        space, which is the support of a NumPyro distribution or of a mapping of them. ``tell`` also takes others.
    observed
        The site of the answer, or a list of them; by default the model's last.
    grid
        Values for some sites. Every combination is weighted by its prior density, times the spacing of the
        grid for a continuous site.
    draws
        Equally weighted joint draws of some sites, such as ``mcmc.get_samples()`` or ``search.draws()``, which
        are taken to allow for the model's own data already. Under particles they are smoothed into a prior. Or a
        number of fixed draws to take from the prior.
    target
        The site to aim at, latent or deterministic, or a list of them. The other sites are nuisance. Without
        particles its values are the hypotheses. By default it is all the latent sites, in the model's order.
    seed
        For the particles, 0 by default, and for a number of ``draws``.
    repeat
        Whether a listed design may be asked again.
    cost
        A positive number for each listed design, the name of their column, or a function of the design. A function
        ``cost(design, state)`` also gets the `policies.SearchState`, with the designs that came before.
    particles
        How many; 4,000 by default. Giving it asks for particles even where the model does not need them.
    prior
        NumPyro distributions by site, in place of the model's own. One alone is for the target.
    state
        The first state of a model that is ``model(design, state)`` and returns the next: numbers, arrays or NumPyro
        distributions, alone or in tuples and dicts. A site that depends on it is summarised as of the latest answer.
    per_trial
        The latents that are drawn afresh for each answer. Their priors may depend on the design and the state.

    Examples
    --------
    >>> import jax.numpy as jnp, numpyro, numpyro.distributions as dist
    >>> def model(x):
    ...     edge = numpyro.sample("edge", dist.DiscreteUniform(1, 9))
    ...     numpyro.sample("seen", dist.Bernoulli(jnp.where(x >= edge, 0.9, 0.1)))
    >>> from_numpyro(model, range(10))
    <Problem: 9 hypotheses, 10 queries>
    >>> from_numpyro(model, dist.Uniform(0, 10), prior={"edge": dist.Normal(5, 2)})
    <Problem: 'edge' on 4,000 particles, a space of designs>
    """
    if not callable(model):
        raise ValueError(f"model must be a function of one design, not {quoted(model)}")
    count = PARTICLES if particles is None else whole("particles", particles, least=4, most=10**6)
    by_site = has_laws(prior)
    offered, stepped = Designs(designs, repeat=repeat, cost=cost), None
    if state is None and takes(model, 2) and not takes(model, 1):
        raise ValueError("the model takes a second argument; give its first value as state=")
    if state is not None or per_trial:
        stepped = Stepped(model, state, per_trial, offered.probes(3))
    program = Program(stepped or model, offered, observed, checked_priors(prior) if by_site else {}, stepped)
    sources = Sources.of(program, grid, draws, seed)
    if particles is not None and sources.drawn and not sources.conditioned:
        raise ValueError(
            "draws asks for fixed draws of the prior, and particles for ones that move; keep particles"
        )
    if by_site and sources.conditioned and (both := [name for name in prior if name in sources.drawn]):
        raise ValueError(f"{quoted(both[0])} has both a prior and draws; keep one")
    setup = Setup(
        program, sources, program.check_targets(target), 0 if seed is None else seed_from(seed), count
    )
    has_rows = (
        particles is None and sources.enumerable(program) and set(setup.targets).isdisjoint(program.moving)
    )
    problem = _built(setup) if has_rows else Untabulated.of(setup)
    return problem if by_site else problem.replace(prior=prior)


def _built(setup: Setup) -> Problem:
    """The most exact form that fits."""
    stepped = setup.program.stepped
    try:
        rows = Rows.of(setup.program, setup.sources)
        stretches = replace(setup, rows=rows).stretches
        rows = divided_at_cuts(
            rows, setup.program, setup.targets, stretches, _most_rows(setup.program, len(rows))
        )
        if stepped is None and not setup.program.designs.has_moving_cost:
            with suppress(TooLarge):
                return Tabulated.of(replace(setup, rows=rows))
        if stepped and stepped.is_random and len(rows) > MOST_FILTERED_ROWS:
            return Untabulated.of(setup)
        check_count(len(rows), MAX_UNTABULATED)
    except TooManyRows:
        if setup.sources.grid or setup.sources.drawn:
            raise
        return Untabulated.of(setup)
    return Untabulated.of(replace(setup, rows=rows))


def _most_rows(program: Program, n_rows: int) -> int:
    """How far the rows may grow, without making a table that fits too large."""
    if program.stepped:
        return max(n_rows, MOST_FILTERED_ROWS)
    n_answers = math.prod(len(program.outline.options.get(name, ())) for name in program.answers)
    in_a_table = MAX_OUTCOME_ENTRIES // max(2 * n_answers * len(program.designs.given), 1)
    return min(in_a_table, MAX_UNTABULATED) if n_rows < in_a_table else MAX_UNTABULATED
