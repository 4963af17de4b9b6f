"""The posterior, sampled by NUTS from `models.kernel_halfspace`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS, log_likelihood

from bayes_gbs._kernel import ep
from bayes_gbs._kernel.basis import Basis
from bayes_gbs._kernel.kernels import blocks
from bayes_gbs._kernel.mixture import Component, Draws, latent_draws
from bayes_gbs._kernel.points import Points
from bayes_gbs._math.gaussian import contrast, opposed, with_flips
from bayes_gbs._math.information import Array
from bayes_gbs._support.arviz import arviz_stats
from bayes_gbs._support.datatree import datatree
from bayes_gbs._support.progress import progress
from bayes_gbs.models._kernel_halfspace import class_chances, kernel_halfspace

if TYPE_CHECKING:
    from xarray import DataTree

#: Directions with less than this share of the largest prior variance are left to the residual.
_FLOOR = 1e-5
_WARMUP = 500
_TARGET_ACCEPTANCE = 0.95
#: Predictions hold this many of draws × points × classes at a time.
_BLOCK_SCORES = 2**22


@dataclass(frozen=True)
class Sampled:
    """The `Posterior` from NUTS under one kernel.

    The first axis of each array runs over the draws of all chains. ``weights`` has a last axis of classes.
    """

    basis: Basis
    transfer: str
    weights: np.ndarray
    steepness: np.ndarray
    noise: np.ndarray

    def probability(self, points: Points, flips: bool) -> np.ndarray:
        n_draws, _, n_classes = self.weights.shape
        means = []
        noise = self.noise[:, None, None] if flips else 0.0
        for part in blocks(points, _BLOCK_SCORES // (n_draws * n_classes) + 1):
            features, residual = self.basis.project(part)
            clean = class_chances(features @ self.weights, self.steepness[:, None], residual, self.transfer)
            means.append(with_flips(clean, noise, n_classes).mean(axis=0))
        return np.concatenate(means)

    def draw(self, points: Points, n_draws: int, rng: np.random.Generator) -> Draws:
        rows = rng.choice(len(self.weights), n_draws, replace=n_draws > len(self.weights))
        latent = latent_draws(self.basis, self.weights[rows], points, rng)
        chances = partial(class_chances, transfer=self.transfer)
        return Draws.of(latent, self.steepness[rows], self.noise[rows], chances)


@dataclass(frozen=True)
class Averaged:
    """The `Posterior` from one run of NUTS for each of several kernels."""

    runs: tuple[Sampled, ...]
    weights: np.ndarray

    def probability(self, points: Points, flips: bool) -> np.ndarray:
        return np.clip(
            np.tensordot(self.weights, [run.probability(points, flips) for run in self.runs], 1), 0, 1
        )

    def draw(self, points: Points, n_draws: int, rng: np.random.Generator) -> Draws:
        counts = rng.multinomial(n_draws, self.weights)
        order = rng.permutation(n_draws)
        parts = [vars(run.draw(points, count, rng)) for run, count in zip(self.runs, counts, strict=True)]
        return Draws(**{name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]})


def sample(
    start: Component,
    points: Points,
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
    n_classes = start.fit.mean.shape[1]
    guess = ep.propagate(features, residual, labels, n_classes, start.fit.steepness, sites=start.fit.sites)
    model = partial(
        kernel_halfspace, features, labels, residual=residual, transfer=transfer, n_classes=n_classes
    )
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
        "observed_data": {"labels": labels},
    }
    axes = ["direction"] if n_classes == 2 else ["direction", "class"]
    tree = datatree(groups, dims={"weights": axes, "labels": ["point"]})
    weights, steepness, noise = (np.concatenate(values) for values in sites.values())
    return Sampled(basis, transfer, opposed(weights) if n_classes == 2 else weights, steepness, noise), tree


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
    weights = guess.mean + guess.deviations(1, rng)[0]
    return {
        "weights": contrast(weights) if weights.shape[1] == 2 else weights,
        "steepness": np.log(guess.steepness) + rng.normal(0, 0.5),
        "noise": np.log(2 * guess.noise / (1 - 2 * guess.noise)) + rng.normal(0, 0.5),
    }


def _chain(model: Callable[[], None], n_draws: int, seed: int, first: dict[str, Array]) -> dict[str, Array]:
    """One chain's draws and statistics, and under ``"labels"`` the log-likelihood of each label."""
    kernel = NUTS(model, target_accept_prob=_TARGET_ACCEPTANCE)
    mcmc = MCMC(kernel, num_warmup=_WARMUP, num_samples=n_draws, progress_bar=False)
    mcmc.run(jax.random.key(seed), init_params=first, extra_fields=("energy",))
    draws = mcmc.get_samples()
    # One draw at a time: the quadrature for all of them at once would fill the memory.
    return draws | mcmc.get_extra_fields() | log_likelihood(model, draws, parallel=False)
