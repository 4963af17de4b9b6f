"""The posterior, sampled by NUTS from `models.kernel_halfspace`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS, log_likelihood

from bayes_gbs._kernel import ep
from bayes_gbs._kernel.basis import Basis
from bayes_gbs._kernel.kernels import blocks
from bayes_gbs._kernel.mixture import Component, Draws, latent_draws
from bayes_gbs._math.gaussian import with_flips
from bayes_gbs._support.arviz import arviz_stats
from bayes_gbs._support.datatree import datatree
from bayes_gbs._support.progress import progress
from bayes_gbs.models._kernel_halfspace import kernel_halfspace, transferred

if TYPE_CHECKING:
    from xarray import DataTree

#: Directions with less than this share of the largest prior variance are left to the residual.
_FLOOR = 1e-5
_WARMUP = 500
_TARGET_ACCEPTANCE = 0.95


@dataclass(frozen=True)
class Sampled:
    """The `Posterior` from NUTS under one kernel. The first axis of each array runs over the draws of all chains."""

    basis: Basis
    transfer: str
    weights: np.ndarray
    steepness: np.ndarray
    noise: np.ndarray

    def probability(self, points: np.ndarray, flips: bool) -> np.ndarray:
        means = []
        for part in blocks(points):
            features, residual = self.basis.project(part)
            clean = self._transferred(self.weights @ features.T, self.steepness, residual)
            means.append(with_flips(clean, self.noise[:, None] if flips else 0.0).mean(axis=0))
        return np.concatenate(means)

    def draw(self, points: np.ndarray, n_draws: int, rng: np.random.Generator) -> Draws:
        rows = rng.choice(len(self.weights), n_draws, replace=n_draws > len(self.weights))
        latent = latent_draws(self.basis, self.weights[rows], points, rng)
        steepness, noise = self.steepness[rows], self.noise[rows]
        return Draws(
            latent, steepness, noise, with_flips(self._transferred(latent, steepness), noise[:, None])
        )

    def _transferred(
        self, latent: np.ndarray, steepness: np.ndarray, residual: np.ndarray | float = 0.0
    ) -> np.ndarray:
        with jax.enable_x64(True):
            return np.asarray(transferred(latent, steepness[:, None], residual, self.transfer))


@dataclass(frozen=True)
class Averaged:
    """The `Posterior` from one run of NUTS for each of several kernels."""

    runs: tuple[Sampled, ...]
    weights: np.ndarray

    def probability(self, points: np.ndarray, flips: bool) -> np.ndarray:
        return np.clip(self.weights @ [run.probability(points, flips) for run in self.runs], 0, 1)

    def draw(self, points: np.ndarray, n_draws: int, rng: np.random.Generator) -> Draws:
        counts, order = rng.multinomial(n_draws, self.weights), rng.permutation(n_draws)
        parts = [vars(run.draw(points, count, rng)) for run, count in zip(self.runs, counts, strict=True)]
        return Draws(**{name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]})


def sample(
    start: Component,
    points: np.ndarray,
    labels: np.ndarray,
    *,
    transfer: str,
    n_chains: int,
    n_draws: int,
    seed: int,
) -> tuple[Sampled, DataTree]:
    """Run the chains under the kernel of ``start``, each from its own draw of that approximation."""
    basis = start.basis.principal(points, _FLOOR)
    features, residual = basis.project(points)
    guess = ep.propagate(features, residual, 2 * labels - 1, start.fit.steepness, sites=start.fit.sites)
    model = partial(kernel_halfspace, features, labels, residual=residual, transfer=transfer)
    rng = np.random.default_rng(seed)
    with jax.enable_x64(True):
        chain = jax.jit(partial(_chain, model, n_draws))  # compiled once, for all chains
        chains = [
            jax.device_get(chain(rng.integers(2**31), _unconstrained_draw(guess, rng)))
            for _ in progress(range(n_chains), "sampling chains")
        ]
    run = {name: np.stack([drawn[name] for drawn in chains]) for name in chains[0]}
    sites = {name: run[name] for name in ("weights", "steepness", "noise")}
    groups = {
        "posterior": sites,
        "sample_stats": {name: run[name] for name in ("diverging", "energy")},
        "log_likelihood": {"labels": run["labels"]},
        "observed_data": {"labels": labels.astype(int)},
    }
    tree = datatree(groups, dims={"weights": ["direction"], "labels": ["point"]})
    return Sampled(basis, transfer, *(np.concatenate(values) for values in sites.values())), tree


def mixing(tree: DataTree) -> dict[str, float]:
    """The worst R-hat and bulk ESS over all variables, and the number of divergences."""
    return {
        "r_hat": max(float(values.max()) for values in arviz_stats.rhat(tree).data_vars.values()),
        "ess": min(float(values.min()) for values in arviz_stats.ess(tree).data_vars.values()),
        "divergences": int(tree["sample_stats"]["diverging"].sum()),
    }


def diagnose(tree: DataTree) -> dict[str, float]:
    """`mixing`, with PSIS-LOO and its worst Pareto k."""
    loo = arviz_stats.loo(tree, pointwise=True)
    return mixing(tree) | {"elpd_loo": float(loo.elpd), "pareto_k": float(loo.pareto_k.max())}


def _unconstrained_draw(guess: ep.Approximation, rng: np.random.Generator) -> dict[str, np.ndarray]:
    return {
        "weights": guess.mean + rng.standard_normal(len(guess.mean)) @ guess.root,
        "steepness": np.log(guess.steepness) + rng.normal(0, 0.5),
        "noise": np.log(2 * guess.noise / (1 - 2 * guess.noise)) + rng.normal(0, 0.5),
    }


def _chain(model: Callable[[], None], n_draws: int, seed: int, first: dict[str, Any]) -> dict[str, Any]:
    """One chain's draws and statistics, and under ``"labels"`` the log-likelihood of each label."""
    kernel = NUTS(model, target_accept_prob=_TARGET_ACCEPTANCE)
    mcmc = MCMC(kernel, num_warmup=_WARMUP, num_samples=n_draws, progress_bar=False)
    mcmc.run(jax.random.key(seed), init_params=first, extra_fields=("energy",))
    draws = mcmc.get_samples()
    return draws | mcmc.get_extra_fields() | log_likelihood(model, draws, parallel=True)
