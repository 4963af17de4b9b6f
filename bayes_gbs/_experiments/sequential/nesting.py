"""Particles of a model's fixed latents, each with its own filter of the state.

An answer is tempered in and the particles are moved as for any model, with the filter's likelihood, which is SMC²
(Chopin, Jacob and Papaspiliopoulos, 2013). Each such move filters the whole history again. So once that is long, and
the filters are random, the particles are moved by Liu and West's kernel instead, at a cost that does not grow.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np

from bayes_gbs._core.belief import Told
from bayes_gbs._core.sample import effective_size, resampled
from bayes_gbs._experiments import smc
from bayes_gbs._experiments.coordinates import Coordinates
from bayes_gbs._experiments.sequential import filtering
from bayes_gbs._experiments.sequential.filtering import Filters, Timeline
from bayes_gbs._inference.domain import Points
from bayes_gbs._inference.particles import LEAST_SHARE, Chains, Particles, tempered
from bayes_gbs._math.information import normalised

#: Random filters are run again over a history of up to this many steps, or if an answer leaves under this share.
_SHORT, _SURPRISED = 8, 0.1
#: The kernel's SD as a share of that of its mode.
_BANDWIDTH = 0.5
#: A cut parts two modes if it explains this share of a coordinate's variance, which is 0.64 for a Gaussian and 0.75 for
#: a uniform law. Fewer particles than this are not cut.
_PARTED, _FEWEST_CUT = 0.8, 60


@jax.enable_x64(True)
def updated(
    coordinates: Coordinates,
    particles: Particles,
    filters: Filters,
    history: Sequence[Told],
    told: Told,
    rng: np.random.Generator,
) -> tuple[Particles, Filters]:
    """The particles and their filters after one more step than ``history``."""
    program, shape = coordinates.program, filters.log_weights.shape
    earlier, latest = Timeline(program, history), Timeline(program, [told])

    def evaluate(position: Points) -> Chains:
        values, log_prior, _ = coordinates.locate(position)
        before, settled = earlier.filtered(values, filtering.started(program, values, shape, rng), rng)
        after, new = latest.filtered(values, before, rng)
        return Chains(position, (values, after), log_prior + settled, new)

    after, new = jax.device_get(latest.filtered(particles.values, filters, rng))
    chains = Chains(particles.position, (particles.values, after), particles.log_density, new)
    if filters.size > 1 and len(history) >= _SHORT:
        log_weights = normalised(particles.log_weights + new)
        share = effective_size(np.exp(log_weights)) / shape[0]
        if share >= LEAST_SHARE or not share:
            return particles._replace(log_weights=log_weights), after
        if share >= _SURPRISED:
            return _jittered(coordinates, particles._replace(log_weights=log_weights), after, rng)
        chains = evaluate(particles.position)  # The densities of jittered particles are not known.
    moved = tempered(smc.domain(coordinates), chains, particles, evaluate, len(history), rng)
    return moved._replace(values=moved.values[0]), moved.values[1]


def _jittered(
    coordinates: Coordinates, particles: Particles, filters: Filters, rng: np.random.Generator
) -> tuple[Particles, Filters]:
    """Equally weighted particles, by a kernel that keeps the mean and the covariance of each mode."""
    count = len(particles.log_weights)
    rows = resampled(np.exp(particles.log_weights), count, rng)
    (real, whole), filters = jax.tree.map(lambda part: part[rows], (particles.position, filters))
    moved = real.copy()
    if real.shape[1]:
        members = _modes(np.hstack([real, whole]), np.arange(count))
        for mode in members:
            moved[mode] = _shrunk_and_shaken(real[mode], rng)
        is_possible = np.asarray(coordinates.locate(Points(moved, whole)).log_prior) > -np.inf
        moved[~is_possible] = real[~is_possible]
        carry = partial(_carried_along, np.exp(filters.log_weights), members, real, moved)
        filters = jax.tree.map(carry, filters._replace(log_weights=None))._replace(
            log_weights=filters.log_weights
        )
    position = Points(moved, whole)
    values = jax.device_get(coordinates.locate(position).values)
    return particles._replace(position=position, values=values, log_weights=np.zeros(count)), filters


def _modes(points: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """Some rows of the points, cut into groups for as long as a coordinate falls into two clear parts."""
    count, centred = len(members), points[members] - points[members].mean(axis=0)
    if count < _FEWEST_CUT:
        return [members]
    order, sizes = centred.argsort(axis=0), np.arange(1, count)[:, None]
    sums = np.take_along_axis(centred, order, axis=0).cumsum(axis=0)[:-1]
    variances = np.where(np.ptp(centred, axis=0) > 0, centred.var(axis=0), np.inf)
    explained = sums**2 / (sizes * (count - sizes)) / variances
    last, axis = np.unravel_index(explained.argmax(), explained.shape)
    if explained[last, axis] < _PARTED:
        return [members]
    return [mode for side in np.split(members[order[:, axis]], [last + 1]) for mode in _modes(points, side)]


def _carried_along(
    weights: np.ndarray, modes: Sequence[np.ndarray], before: np.ndarray, after: np.ndarray, part: np.ndarray
) -> np.ndarray:
    """One array of the filters, shifted as its regression on the fixed latents says that their move would shift it.

    It stays within the range that it had, and so within any bounds. Whole numbers stay as they are.
    """
    if (part % 1 == 0).all():
        return part
    flat = part.reshape(*weights.shape, -1).copy()
    means = np.einsum("fp,fpe->fe", weights, np.nan_to_num(flat))
    low, high = np.nanmin(flat, axis=(0, 1)), np.nanmax(flat, axis=(0, 1))
    for mode in modes:
        slopes = np.linalg.lstsq(before[mode] - before[mode].mean(axis=0), means[mode])[0]
        flat[mode] += ((after - before)[mode] @ slopes)[:, None]
    return flat.clip(low, high).reshape(part.shape)


def _shrunk_and_shaken(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points drawn towards their mean by just as much as Gaussian noise of their own covariance spreads them."""
    centred = points - points.mean(axis=0)
    noise = rng.standard_normal((len(points), len(points))) @ centred / np.sqrt(len(points))
    return points + (np.sqrt(1 - _BANDWIDTH**2) - 1) * centred + _BANDWIDTH * noise
