"""A problem from the user's own NumPyro model."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import BernoulliLogits, BernoulliProbs

from bayes_gbs._finite.likelihood import MAX_OUTCOME_ENTRIES, Likelihood, fixed_terms, plausible
from bayes_gbs._finite.problem import Problem, problem_of
from bayes_gbs._finite.space import Layout, Space, ties
from bayes_gbs._math.cells import distinct
from bayes_gbs._support.checks import seed_from, whole
from bayes_gbs._support.packing import checksum
from bayes_gbs._support.progress import progress
from bayes_gbs._support.text import listing, quoted

Model = Callable[[Any], Any]
Latents = dict[str, np.ndarray]

_TRACES = 40


def from_numpyro(
    model: Model,
    designs: Sequence[Any],
    *,
    observed: str | None = None,
    grid: Mapping[str, Any] | None = None,
    draws: Mapping[str, Any] | int | None = None,
    target: str | None = None,
    seed: int | None = None,
) -> Problem:
    """Build a problem whose queries are design points and whose likelihood is ``model(design)``.

    The model draws its latent sites, whose prior must not depend on the design, and then one finite discrete
    answer. A latent site with a finite support is enumerated. The others come from ``grid`` or ``draws``.

    Parameters
    ----------
    designs
        What can be asked: numbers, vectors or text. Each is a query, named by its value, and can be repeated.
    observed
        The site of the answer; by default the model's last.
    grid
        Values for each site. Every combination is weighted by its prior density, times the spacing of the
        grid for a continuous site.
    draws
        Equally weighted joint draws of each site, such as ``mcmc.get_samples()``, or a number of draws to take
        from the prior with ``seed``.
    target
        The site to aim at. Its values are the hypotheses, and the other sites are nuisance. By default the
        hypotheses are the combinations of all the latent sites, in the model's order.

    Examples
    --------
    >>> import numpyro, numpyro.distributions as dist
    >>> def model(x):
    ...     edge = numpyro.sample("edge", dist.DiscreteUniform(1, 9))
    ...     numpyro.sample("seen", dist.Bernoulli(jnp.where(x >= edge, 0.9, 0.1)))
    >>> from_numpyro(model, range(10))
    <Problem: 9 hypotheses, 10 queries>
    """
    designs = list(designs)
    queries = tuple(_name(design) for design in designs)
    if not designs or len(set(queries)) < len(queries):
        raise ValueError(f"designs must be distinct and at least one, not {listing(queries) or 'empty'}")
    with jax.enable_x64(True):
        sites = _sample_sites(handlers.seed(model, 0), designs[0])
        observed = list(sites or [""])[-1] if observed is None else observed
        answers = _answers(sites, observed)
        if not isinstance(sites[observed]["fn"], BernoulliProbs | BernoulliLogits):
            elsewhere = (_sample_sites(handlers.seed(model, 0), design) for design in designs)
            answers = np.unique(np.concatenate([_answers(own, observed) for own in elsewhere]))
        latent = [name for name, site in sites.items() if name != observed and not site["is_observed"]]
        for name in (*(grid or ()), *([] if target is None else [target])):
            if name not in latent:
                raise ValueError(
                    f"{quoted(name)} is no latent site of the model, which has {listing(latent)}"
                )
        if not latent:
            raise ValueError("the model has no latent site; draw what is unknown with numpyro.sample")
        drawn = _drawn(model, designs[0], latent, draws, seed)
        enumerated = [name for name in latent if name not in drawn and name not in (grid or ())]
        # A support may depend on an earlier site, so look at it under many draws of those.
        seeds = range(1, _TRACES if set(enumerated) - {latent[0]} else 1)
        traces = [sites, *(_sample_sites(handlers.seed(model, seed), designs[0]) for seed in seeds)]
        axes = {
            name: _axis(name, [own[name] for own in traces if name in own], grid or {})
            for name in latent
            if name not in drawn
        }
        if both := [name for name in grid or () if name in drawn]:
            raise ValueError(f"{quoted(both[0])} is in both grid and draws; keep one")
        rows, log_spacing = _combinations(drawn, axes, len(designs) * len(answers))
        rows = {name: rows[name] for name in latent}
        log_prior, log_drawn, probability = _evaluate(
            model, designs, rows, observed, answers, weighed=[*axes]
        )
    by_draw = log_drawn.reshape(-1, len(next(iter(drawn.values()))) if drawn else 1)
    if not np.allclose(by_draw, by_draw[0], equal_nan=True):
        raise ValueError(
            f"the prior of {listing([*drawn])} depends on {listing([*axes])}; give joint draws of them all"
        )
    plain = enumerated == latent and len(sites) == len(latent) + 1
    if plain and not math.isclose(np.exp(log_prior).sum(), 1, rel_tol=1e-5):
        raise ValueError("a site's support depends on a rare value of another; list all its values in grid")
    return _assemble(queries, answers.tolist(), rows, log_prior + log_spacing, probability, target)


class Modelled(Likelihood):
    """Queries by rows by answers, written out."""

    has_noise = False

    def __init__(self, values: list[Any], probability: np.ndarray) -> None:
        self._values, self._probability, self.n_rows = values, probability, probability.shape[1]
        self.first, self.cell = distinct(probability.reshape(len(probability), -1))

    def parse(self, query: int, answer: Any) -> Any:
        value = answer.item() if getattr(answer, "shape", None) == () else answer
        if not isinstance(value, Real) or value not in self._values:
            raise ValueError(f"{quoted(answer)} is not one of its answers: {listing(self._values)}")
        return self._values[self._values.index(value)]

    def answers(self, query: int) -> Sequence[Any]:
        return self._values

    def terms(self, query: int, answer: Any) -> np.ndarray:
        return fixed_terms(self._probability[query, :, self._values.index(answer)])

    def fits(self, query: int, answer: Any) -> np.ndarray:
        return plausible(self._probability[query])[:, self._values.index(answer)]

    def fingerprint(self) -> float:
        return checksum(self._probability)


def _name(value: Any) -> Any:
    if isinstance(value, Mapping):
        return tuple((key, _name(item)) for key, item in value.items())
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_name, value)) if isinstance(value, list | tuple) else value


def _sample_sites(model: Model, design: Any) -> dict[str, Any]:
    return {
        name: site
        for name, site in handlers.trace(model).get_trace(design).items()
        if site["type"] == "sample"
    }


def _support(name: str, site: dict[str, Any], advice: str) -> np.ndarray:
    if not site["fn"].has_enumerate_support or np.size(site["value"]) != 1:
        raise ValueError(f"the site {quoted(name)} is not one value from a finite set; {advice}")
    return np.asarray(site["fn"].enumerate_support(expand=False)).ravel()


def _answers(sites: dict[str, Any], observed: str) -> np.ndarray:
    if observed not in sites:
        raise ValueError(
            f"observed must be one of the model's sites, {listing(list(sites))}, not {quoted(observed)}"
        )
    return _support(
        observed, sites[observed], "the answer must be Bernoulli, Categorical, Binomial or the like"
    )


def _axis(name: str, seen: list[dict[str, Any]], grid: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """A site's values, and the width of the stretch that each stands for."""
    site, supports = seen[0], (_support(name, own, "give it a grid or draws") for own in seen)
    values = np.asarray(grid[name]) if name in grid else np.unique(np.concatenate(list(supports)))
    if (
        values.dtype.kind not in "biuf"
        or values.shape[1:] != np.shape(site["value"])
        or not values.ndim
        or not values.size
    ):
        raise ValueError(f"the grid of {quoted(name)} must list numbers of shape {np.shape(site['value'])}")
    if len(distinct(values.reshape(len(values), -1))[0]) < len(values) or not np.isfinite(values).all():
        raise ValueError(f"the grid of {quoted(name)} must hold distinct, finite values")
    if site["fn"].support.is_discrete or values.ndim > 1 or len(values) == 1:
        return values, np.ones(len(values))
    order = np.argsort(values)
    return values.astype(float), np.gradient(values[order].astype(float))[np.argsort(order)]


def _drawn(model: Model, design: Any, latent: list[str], draws: Any, seed: int | None) -> Latents:
    if draws is not None and not isinstance(draws, Mapping):
        from numpyro.infer import Predictive

        key = jax.random.key(np.random.default_rng(seed_from(seed)).integers(2**31))
        draws = Predictive(model, num_samples=whole("draws", draws, least=1, most=10**6), parallel=True)(
            key, design
        )
    drawn = {name: np.asarray(draws[name]) for name in latent if name in (draws or ())}
    if draws is not None and len({values.shape[:1] for values in drawn.values()} - {(), (0,)}) != 1:
        raise ValueError(f"draws must give equally many values of latent sites, which are {listing(latent)}")
    return drawn


def _combinations(
    drawn: Latents, axes: dict[str, tuple[np.ndarray, np.ndarray]], width: int
) -> tuple[Latents, np.ndarray]:
    sizes = [len(values) for values, _ in axes.values()] + [len(next(iter(drawn.values()))) if drawn else 1]
    if math.prod(sizes) * width > MAX_OUTCOME_ENTRIES:
        raise ValueError(
            f"{math.prod(sizes):,} combinations × {width:,} possible answers is past the limit of "
            f"{MAX_OUTCOME_ENTRIES:,}; use a coarser grid, or draws"
        )
    *places, draw = np.indices(sizes).reshape(len(sizes), -1)
    rows, log_spacing = {name: values[draw] for name, values in drawn.items()}, np.zeros(len(draw))
    for (name, (values, widths)), place in zip(axes.items(), places, strict=True):
        rows[name], log_spacing = values[place], log_spacing + np.log(widths[place])
    return rows, log_spacing


def _evaluate(
    model: Model, designs: list[Any], rows: Latents, observed: str, answers: np.ndarray, weighed: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows' log prior, that of their drawn sites, and designs by rows by answers of the probabilities."""

    def one(design: Any, row: Latents) -> tuple[Any, Any]:
        sites = _sample_sites(
            handlers.substitute(handlers.seed(model, 0), row | {observed: answers[0]}), design
        )
        if set(sites) - {name for name, site in sites.items() if site["is_observed"]} - {observed} != set(
            row
        ):
            raise ValueError(
                f"the model has other latent sites at the design {quoted(design)}; keep them the same"
            )
        log_prior = jnp.zeros(2)  # Of the sites that weigh a row, and of those that were drawn.
        for name, site in sites.items():
            if name != observed:
                log_prior = log_prior.at[int(name in row and name not in weighed)].add(
                    _log_density(site["fn"], site["value"]).sum()
                )
        return log_prior, jnp.exp(jax.vmap(lambda a: _log_density(sites[observed]["fn"], a).sum())(answers))

    over_rows = jax.vmap(one, (None, 0))
    try:
        try:
            stacked = jax.tree.map(lambda *parts: jnp.asarray(np.array(parts)), *designs)
            log_prior, probability = jax.jit(jax.vmap(over_rows, (0, None)))(stacked, rows)
        except (
            TypeError,
            ValueError,
            IndexError,
        ):  # The designs are text, or the model branches on them in Python.
            log_prior, probability = zip(
                *(over_rows(design, rows) for design in progress(designs, "designs")), strict=True
            )
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise ValueError(
            "the model uses a latent value as a Python number or a NumPy index; use jnp.where and JAX arrays"
        ) from error
    log_prior, probability = np.array(log_prior), np.array(probability)
    if not np.allclose(log_prior, log_prior[0], equal_nan=True):
        raise ValueError("the prior of the latent sites depends on the design; only the answer may")
    return log_prior[0, :, 0], log_prior[0, :, 1], probability


def _log_density(fn: Any, value: Any) -> Any:
    return jnp.where(fn.support(value), fn.log_prob(value), -jnp.inf)


def _assemble(
    queries: tuple[Any, ...],
    answers: list[Any],
    rows: Latents,
    log_prior: np.ndarray,
    probability: np.ndarray,
    target: str | None,
) -> Problem:
    possible = log_prior > -np.inf
    if np.isnan(log_prior).any() or np.isposinf(log_prior).any() or not possible.any():
        raise ValueError(
            "the prior density must be finite on the grid and positive somewhere; move the grid inside it"
        )
    probability[:, ~possible] = 1 / len(answers)
    if not (valid := np.abs(probability.sum(axis=2) - 1) < 1e-5).all():
        query, row = np.unravel_index(valid.argmin(), valid.shape)
        at = {name: _name(values[row]) for name, values in rows.items()}
        raise ValueError(
            f"the chances of the answers {listing(answers)} do not sum to 1 at design {quoted(queries[query])}, {at}"
        )
    probability[probability < 1e-15] = (
        0  # NumPyro clamps a probability of 0, or its complement, by rounding error.
    )

    aimed = [rows[name] for name in (rows if target is None else [target])]
    first, owner = distinct(np.hstack([values.reshape(len(values), -1).astype(float) for values in aimed]))
    names = [[_name(value) for value in values[first]] for values in aimed]
    hypotheses = tuple(names[0] if len(names) == 1 else zip(*names, strict=True))
    weight = np.exp(log_prior - log_prior.max())
    prior = np.bincount(owner, weight)
    if len(first) == len(owner):
        layout = Layout(ties(probability.transpose(1, 0, 2).reshape(len(owner), -1)), latents=rows)
    else:
        share = np.where(
            prior[owner] > 0, weight / np.where(prior > 0, prior, 1)[owner], 1 / np.bincount(owner)[owner]
        )
        # Two values of the target are tied if they mix the same likelihoods in the same shares. A random
        # projection stands for each row's likelihood, and three values of its characteristic function for each
        # mixture of those.
        mark = np.einsum(
            "qra,qa->r", probability, np.random.default_rng(0).normal(size=probability.shape[::2])
        )
        mixtures = (
            np.array([np.bincount(owner, share * np.cos(k * mark)) for k in (1, 7, 50)]).T.round(11) + 0.0
        )
        layout = Layout(ties(mixtures), hypothesis=owner, share=share, latents=rows)
    return problem_of(Space.of(hypotheses, queries, Modelled(answers, probability), layout, prior=prior))
