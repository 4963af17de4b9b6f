"""A chunk of trials as one jitted JAX program, for the built-in policies."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs import bounds
from bayes_gbs._jobs.simulation.trials import Chunk, Record, expected_ratio, standing
from bayes_gbs._numerics.belief import Targets
from bayes_gbs._numerics.information import Array, drawn
from bayes_gbs._numerics.noise import Noise
from bayes_gbs._problems.graph import cell_edges
from bayes_gbs._problems.masses import Outcomes, Votes
from bayes_gbs._problems.problem import Problem
from bayes_gbs._problems.signs import Signs, flip_terms
from bayes_gbs._search.rules import Policy
from bayes_gbs._search.scores import Rules, Scores

#: A chunk's largest array holds about this many numbers, and a chunk at most this many trials.
_CHUNK_ENTRIES, _MOST_TRIALS = 2**22, 1024
_BLOCK = 32


class _World(NamedTuple):
    """A problem as arrays.

    Attributes
    ----------
    by_cell
        For a sign matrix, cells by rows: who answers +1.
    asks
        How often each cell may be asked; None if there is no end to it.
    closes
        Outcomes by cells: which answers make which cells inapplicable; None if none does.
    """

    log_prior: Array
    targets: Targets | None
    masses: Votes | Outcomes
    by_cell: Array | None
    asks: Array | None
    closes: Array | None
    cost: Array | None


class _Truth(NamedTuple):
    """Each trial's row and noise terms, and for a written-out likelihood the probabilities that those weigh."""

    row: Array
    basis: Array
    probability: Array | None


def chunk_size(problem: Problem) -> int:
    """The most trials to run at once."""
    world = problem._derived("world", _world)
    width = max(world.log_prior.size, len(problem._likelihood.first))
    if isinstance(world.masses, Outcomes):
        terms, rows, outcomes = world.masses.probability.shape
        pooled = 1 if world.masses.members is None else len(world.masses.members)
        width = max(
            width, pooled * outcomes, world.masses.slots.size, terms * rows * world.masses.slots.shape[1]
        )
    return int(np.clip(_CHUNK_ENTRIES // width, 1, _MOST_TRIALS))


def run(chunk: Chunk, policy: Policy) -> Record:
    """Signs with one known flip rate run in float32, and everything else in float64."""
    problem, rules = chunk.problem, Rules.of(chunk.problem)
    world, (rows, nodes) = problem._derived("world", _world), chunk.truths()
    dtype = world.log_prior.dtype
    truth = _Truth(rows, chunk.true_noise.basis[nodes].astype(dtype), None)
    if isinstance(world.masses, Outcomes):
        same = chunk.true_noise is problem._noise
        true = world.masses if same else problem._likelihood.outcomes(chunk.true_noise, None)
        truth = _Truth(rows, np.asarray(true.basis)[nodes], true.probability)
    luck = np.minimum(chunk.luck().transpose(1, 2, 0).astype(dtype), np.nextafter(dtype.type(1), 0))
    edges = cell_edges(problem) if policy._uses_edges else None
    repeatable, temper = problem._likelihood.repeatable, problem._likelihood.temper
    with jax.enable_x64(not rules.plain), jax.default_matmul_precision("highest"):
        fields = _trials(world, truth, edges, luck, policy, rules, repeatable, temper)
        log_C, error, probability, cell, ratio = (np.asarray(field).T for field in fields)
    ratio = _sign_ratio(log_C, ratio, problem._noise) if rules.plain else ratio
    query = np.where(cell < 0, -1, problem._likelihood.first[cell])
    return Record(log_C, error, probability, query, np.where(cell < 0, np.nan, ratio))


def _world(problem: Problem) -> _World:
    likelihood, plain = problem._likelihood, Rules.of(problem).plain
    dtype = np.float32 if plain else np.float64
    by_cell = asks = closes = None
    masses: Votes | Outcomes
    if isinstance(likelihood, Signs):
        masses = likelihood.votes(problem._noise, dtype)
        by_cell = None if masses.plus is None else masses.plus > 0
    else:
        masses = likelihood.outcomes(problem._noise, problem._pools)
        asks = np.bincount(likelihood.cell, likelihood.askable).astype(np.int32)
        closes = likelihood.closing(likelihood.first.tolist())[:, likelihood.first]
        closes = np.pad(closes, ((0, 1), (0, 0))) if closes.any() else None
    cost = likelihood.cell_cost
    log_prior = (problem._log_prior - problem._log_prior.max()).astype(dtype)
    with jax.enable_x64(not plain):
        return jax.device_put(_World(log_prior, problem._targets, masses, by_cell, asks, closes, cost))


@partial(jax.jit, static_argnames=("policy", "rules", "repeatable", "temper"))
def _trials(
    world: _World,
    truth: _Truth,
    edges: Any,
    luck: Array,
    policy: Policy,
    rules: Rules,
    repeatable: bool,
    temper: float,
) -> Record:
    """``luck`` is steps + 1 by 3 by trials, and the fields come out steps + 1 by trials."""
    trials = jnp.arange(len(truth.row))
    of_row = jnp.arange(world.log_prior.shape[1]) if world.targets is None else world.targets.of_row
    target = of_row[truth.row]

    def scored(log_weights: Array, asks: Array) -> Scores:
        return Scores(
            log_weights, world.targets, world.masses, rules, None if asks is None else asks > 0, world.cost
        )

    def step(carry: tuple[Array, Array], luck: Array) -> tuple[tuple[Array, Array], Record]:
        log_weights, asks = carry
        scores = scored(log_weights, asks)
        cell = _draw(policy._tickets(scores, edges), luck[0])
        if isinstance(world.masses, Votes):
            change, terms, chances, wrong = _sign_answer(world, truth, cell, luck[1])
        else:
            change, terms, chances, outcome = _outcome_answer(world.masses, truth, cell, luck[1], temper)
            asks = asks if repeatable else asks.at[trials, cell].add(-1)
            asks = asks if world.closes is None else jnp.where(world.closes[outcome], 0, asks)
        if rules.plain:
            ratio = wrong  # `_sign_ratio` makes the ratio of this afterwards.
        else:
            ratio = expected_ratio(log_weights, of_row == target[:, None], world.masses.basis, terms, chances)
        log_weights = log_weights + jnp.where(scores.live[:, None, None], change, 0)
        record = Record(*standing(scores.belief, target, luck[2]), jnp.where(scores.live, cell, -1), ratio)
        return (log_weights, asks), record

    start = jax.tree.map(
        lambda part: jnp.broadcast_to(part, (len(trials), *part.shape)), (world.log_prior, world.asks)
    )
    end, steps = jax.lax.scan(step, start, luck[:-1])
    last = standing(scored(*end).belief, target, luck[-1, 2])
    states = (jnp.concatenate([before, after[None]]) for before, after in zip(steps[:3], last, strict=True))
    return Record(*states, *(jnp.pad(part, ((1, 0), (0, 0)), constant_values=-1) for part in steps[3:]))


def _draw(tickets: Array, uniform: Array) -> Array:
    """One ticket of each trial, found block by block: a running sum over every cell would be the slowest part."""
    n_trials, n_cells = tickets.shape
    blocks, remainder = jnp.split(tickets, [n_cells - n_cells % _BLOCK], axis=1)
    parts = blocks.reshape(n_trials, n_cells // _BLOCK, _BLOCK), remainder[:, None]
    counts = jnp.concatenate([part.sum(axis=-1, dtype=jnp.float32) for part in parts], axis=1)
    ends = jnp.cumsum(counts, axis=-1)
    ticket = jnp.minimum(jnp.floor(uniform * ends[:, -1]), ends[:, -1] - 1)[:, None]
    passed = ends <= ticket
    start = passed.sum(axis=-1, keepdims=True) * _BLOCK
    block = jnp.take_along_axis(tickets, start + jnp.arange(_BLOCK), axis=1, mode="clip")
    within = jnp.cumsum(block, axis=-1, dtype=jnp.float32) <= ticket - (counts * passed).sum(
        axis=-1, keepdims=True
    )
    return (start[:, 0] + within.sum(axis=-1)).astype(jnp.int32)


def _sign_answer(
    world: _World, truth: _Truth, cell: Array, uniform: Array
) -> tuple[Array, Array, Array, Array]:
    """The change of the log weights, the cell's terms, the true chance of each answer, and the error made.

    That is the chance of a wrong answer, negated if this one was.
    """
    rows, basis = jnp.arange(world.log_prior.shape[1]), world.masses.basis
    plus = rows < cell[:, None] if world.by_cell is None else world.by_cell[cell]
    true_plus = truth.row < cell if world.by_cell is None else world.by_cell[cell, truth.row]
    rate = jnp.where(true_plus, truth.basis[:, 2], truth.basis[:, 1])
    wrong = uniform < rate
    flips = jnp.asarray(np.stack([flip_terms(1), flip_terms(-1)]), basis.dtype)
    by_sign = jnp.log(basis @ flips)
    by_sign = (by_sign - by_sign.max(axis=(1, 2), keepdims=True))[(true_plus == wrong).astype(int)]
    change = jnp.where(plus[:, None], by_sign[..., 1:], by_sign[..., :1])
    terms = jnp.where(plus[:, None, :, None], flips[..., 1].T[:, None], flips[..., 0].T[:, None])
    yes = jnp.where(true_plus, 1 - rate, rate)
    return change, terms, jnp.stack([yes, 1 - yes], axis=-1), jnp.where(wrong, -rate, rate)


def _outcome_answer(
    masses: Outcomes, truth: _Truth, cell: Array, uniform: Array, temper: float
) -> tuple[Array, Array, Array, Array]:
    """The change of the log weights, the cell's terms, the true chance of each answer, and the outcome."""
    assert truth.probability is not None
    slots = masses.slots[cell]
    chances = jnp.einsum("tk,kta->ta", truth.basis, truth.probability[:, truth.row[:, None], slots])
    outcome = slots[jnp.arange(len(cell)), drawn(chances, uniform)]
    by_outcome = masses.probability.transpose(2, 0, 1) ** temper
    return (
        jnp.log(masses.basis @ by_outcome[outcome]),
        by_outcome[slots].transpose(0, 2, 3, 1),
        chances,
        outcome,
    )


def _sign_ratio(log_C: np.ndarray, made: np.ndarray, noise: Noise) -> np.ndarray:
    """The one-step identity 1 - ε d, at no cost to the loop.

    d is the share of the rivals' mass that the query set against the truth. The answer multiplied that share by
    β/(1-β) if it was right and by the inverse if not, so the change of C gives d away.
    """
    beta = noise.flip or 0.0
    rates, place = np.unique(np.abs(made[:, 1:]), return_inverse=True)
    epsilon = np.array(
        [bounds.epsilon(min(float(rate), 0.4999999), float(made.dtype.type(beta))) for rate in rates]
    )
    with np.errstate(
        invalid="ignore", divide="ignore", over="ignore"
    ):  # NaN where C is already 0 or infinite.
        factor = np.where(made[:, 1:] < 0, np.float64(1 - beta) / beta, beta / (1 - beta))
        share = np.clip(np.expm1(np.diff(log_C.astype(float))) / (factor - 1), 0, 1)
        ratio = 1 - np.where(share == 0, 0, epsilon[place.reshape(share.shape)] * share)
    return np.pad(ratio, ((0, 0), (1, 0)))
