"""The posterior of `models.pool_halfspace`, kept current as labels arrive.

It is a mixture of Gaussian processes, one for each kernel, weighted by their evidence. A label is absorbed by
matching moments, and every so often EP revisits all labels. Nothing here grows with the pool.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayes_gbs._jobs.active.embedding import Embedded, Terms
from bayes_gbs._kernel import ep
from bayes_gbs._kernel.basis import orthonormal, scattered
from bayes_gbs._kernel.points import squared_norms
from bayes_gbs._kernel.relevance import Relevance
from bayes_gbs._math.gaussian import Tilt, label_tilt, lead, site, with_flips
from bayes_gbs._math.information import log_sum, normalised
from bayes_gbs.models._constants.halfspaces import POOL_KERNELS, POOL_NOISE, PoolKernel

RANK = 256
_LOG_NOISE_PRIOR = ep.log_noise_prior(*POOL_NOISE)
#: The variance that an anticipated row keeps. Without it a kernel of low rank runs out, and rounding takes over.
_SLACK = 1e-4


@dataclass(frozen=True, eq=False)
class Process:
    """The posterior of f under one kernel.

    A point's features φ are its columns, if the kernel has any, and then its kernel with each landmark. The mean of f
    is φ·mean, and its covariance is the kernel less φ·explained·φᵀ.
    """

    kernel: PoolKernel
    mean: np.ndarray
    explained: np.ndarray
    #: The log joint probability of the labels and each of `ep.NOISES`.
    log_joint: np.ndarray
    sites: np.ndarray
    column_sites: np.ndarray

    @cached_property
    def noise(self) -> float:
        """The posterior mean of the flip rate."""
        return ep.mean_noise(self.log_joint)

    def draw_noise(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Flip rates from their posterior."""
        return rng.choice(ep.NOISES, n_draws, p=np.exp(normalised(self.log_joint)))

    @property
    def jitter(self) -> float:
        return float(ep.jitter(self.kernel.steepness))


@dataclass(frozen=True, eq=False)
class Latent:
    """A process at some points: the mean of each class's f, their variance, and what gives their covariance."""

    process: Process
    mean: np.ndarray
    variance: np.ndarray
    features: np.ndarray
    explained: np.ndarray

    @cached_property
    def width(self) -> np.ndarray:
        """The standard deviation of f with its jitter."""
        return np.sqrt(self.variance + self.process.jitter)

    def covariance(self, terms: Terms, left: np.ndarray | slice, right: np.ndarray | slice) -> np.ndarray:
        """The covariance between two lists of the points, whose kernels are ``terms``."""
        return terms(self.process.kernel) - self.explained[left] @ self.features[right].T


@dataclass(frozen=True, eq=False)
class PoolPosterior:
    """The mixture, and the labels that made it: ``rows`` of the pool, and the indices of their classes."""

    pool: Embedded
    n_classes: int
    processes: tuple[Process, ...]
    landmarks: np.ndarray
    rows: np.ndarray
    labels: np.ndarray

    @classmethod
    def prior(cls, pool: Embedded, n_classes: int) -> Self:
        relevance = Relevance(pool.columns.shape[1])
        processes = []
        for kernel in POOL_KERNELS:
            count = relevance.count * bool(kernel.column)
            sites = relevance.start(n_classes)
            explained = -kernel.column * relevance.variance * np.eye(count)
            mean = np.zeros((count, n_classes))
            processes.append(Process(kernel, mean, explained, _LOG_NOISE_PRIOR, sites[:0], sites[:count]))
        none = np.zeros(0, int)
        return cls(pool, n_classes, tuple(processes), none, none, none)

    @cached_property
    def weights(self) -> np.ndarray:
        """The posterior probability of each kernel."""
        return np.exp(
            normalised(log_sum(np.array([process.log_joint for process in self.processes]), axis=1))
        )

    def at(self, points: Embedded, processes: Sequence[Process]) -> list[Latent]:
        """Some of the processes, at any points."""
        between = Terms.between(points, self.pool[self.landmarks])
        diagonal = Terms.at(points)
        found = []
        for process in processes:
            features = between(process.kernel)
            if process.kernel.column:
                features = np.hstack([points.columns, features])
            explained = features @ process.explained
            variance = np.maximum(diagonal(process.kernel) - np.einsum("ij,ij->i", explained, features), 0)
            found.append(Latent(process, features @ process.mean, variance, features, explained))
        return found

    def observe(self, row: int, label: int) -> Self:
        """The posterior after one more label."""
        latents = self.at(self.pool[[row]], self.processes)
        mean, variance = np.vstack([at.mean for at in latents]), np.hstack([at.variance for at in latents])
        width = np.hstack([at.width for at in latents])
        noise = np.array([at.process.noise for at in latents])
        seen = lead(mean / width[:, None], np.full(len(latents), label))
        tilt = label_tilt(mean, width**2, seen, noise)
        sites = site(mean, variance, tilt)
        log_masses = np.log(with_flips(seen.chance[:, None], ep.NOISES, self.n_classes))
        processes = tuple(
            replace(
                _tilted(at, Tilt(tilt.slope[k], np.maximum(tilt.curvature[k], 0))),
                log_joint=at.process.log_joint + log_masses[k],
                sites=np.vstack([at.process.sites, sites[k]]),
            )
            for k, at in enumerate(latents)
        )
        later = replace(self, processes=processes, landmarks=np.append(self.landmarks, row))
        return replace(later, rows=np.append(self.rows, row), labels=np.append(self.labels, label))

    def anticipate(self, row: int) -> Self:
        """The posterior as if f at ``row`` had been found to be its mean: only the doubt near it changes."""
        processes = tuple(
            _tilted(at, Tilt(np.zeros(self.n_classes), 1 / (at.variance[0] + _SLACK)))
            for at in self.at(self.pool[[row]], self.processes)
        )
        return replace(self, processes=processes, landmarks=np.append(self.landmarks, row))

    def revisit(self, sweeps: int, rows: Sequence[int] = (), labels: Sequence[int] = ()) -> Self:
        """Weigh each label again in the light of the others, which is how a wrong one is found out.

        Any ``rows`` and ``labels`` are added first.
        """
        later = replace(
            self, rows=np.array([*self.rows, *rows], int), labels=np.array([*self.labels, *labels], int)
        )
        processes = tuple(process for process, _ in later.fits(sweeps))
        return replace(later, processes=processes, landmarks=scattered(later.rows, RANK))

    def fits(self, sweeps: int) -> Iterator[tuple[Process, ep.Approximation]]:
        """EP under each kernel, from the present sites."""
        points = self.pool[self.rows]
        n = len(self.rows)
        places = scattered(np.arange(n), RANK)
        between = Terms.between(points, points[places])
        diagonal = Terms.at(points)
        for process in self.processes:
            kernel = process.kernel
            n_columns = len(process.column_sites)
            gram = between(kernel)
            mixing = _mixing(gram[places])
            features = gram @ mixing
            fit = ep.propagate(
                np.hstack([features, kernel.column**0.5 * points.columns[:, :n_columns]]),
                np.maximum(diagonal(kernel) - squared_norms(features), 0),
                self.labels,
                self.n_classes,
                kernel.steepness,
                sites=np.vstack(
                    [np.pad(process.sites, [(0, n - len(process.sites)), (0, 0)]), process.column_sites]
                ),
                sweeps=sweeps,
                widening=0.0,  # So few sweeps would not settle otherwise.
                log_prior=_LOG_NOISE_PRIOR,
                relevance=Relevance(n_columns) if n_columns else None,
            )
            # From EP's weights to φ, where the columns come first so that a landmark can be appended.
            to_features = np.zeros(np.add(mixing.shape, n_columns))
            to_features[n_columns:, : mixing.shape[1]] = mixing
            to_features[:n_columns, mixing.shape[1] :] = kernel.column**0.5 * np.eye(n_columns)
            spread = to_features @ fit.root.T
            prior = to_features[:, : mixing.shape[1]]
            mean = to_features @ fit.mean
            explained = prior @ prior.T - spread @ spread.T
            log_joint = fit.log_noise + fit.log_evidence
            yield Process(kernel, mean, explained, log_joint, fit.sites[:n], fit.sites[n:]), fit


def _tilted(at: Latent, tilt: Tilt) -> Process:
    """The process after an observation at one point, which becomes a landmark (Csató and Opper's update)."""
    process = at.process
    shared = np.append(-at.explained[0], 1)
    mean, explained = np.outer(shared, tilt.slope), np.outer(tilt.curvature * shared, shared)
    mean[:-1] += process.mean
    explained[:-1, :-1] += process.explained
    return replace(process, mean=mean, explained=explained)


def _mixing(gram: np.ndarray) -> np.ndarray:
    """`Basis.mixing`, with a row for every landmark: zeros for one that adds nothing to the others."""
    chosen, triangle = orthonormal(gram, 1e-6)
    mixing = np.zeros((len(gram), len(chosen)))
    mixing[chosen] = triangle
    return mixing
