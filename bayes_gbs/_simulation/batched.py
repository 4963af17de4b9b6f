"""Trials of a finite class as one jitted JAX program, for the built-in policies."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np

from bayes_gbs._finite.lockstep import Arrays, Response, Searches, edges_for, step
from bayes_gbs._finite.masses import Outcomes, Votes
from bayes_gbs._finite.policies import CellPolicy
from bayes_gbs._finite.problem import Problem
from bayes_gbs._finite.scores import Scoring
from bayes_gbs._finite.signs import Signs, flip_terms
from bayes_gbs._finite.state import State
from bayes_gbs._math.information import Array, drawn, expected_gain
from bayes_gbs._math.outsiders import of_answers, update_donors
from bayes_gbs._math.weights import expected_ratio
from bayes_gbs._simulation.memory import Memory, Remembering
from bayes_gbs._simulation.trials import Record, Trials
from bayes_gbs._simulation.worlds import FiniteWorlds

#: A chunk's largest array holds about this many numbers, and a chunk at most this many trials.
_CHUNK_ENTRIES, _MOST_TRIALS = 2**22, 1024
_BLOCK = 32
#: The process in which JAX was started for a simulation. A fork of it inherits locks without their threads.
_started_in: set[int] = set()
#: Each problem goes to the device once, and stays there as long as it lives.
_uploaded: WeakKeyDictionary[Problem, _OnDevice] = WeakKeyDictionary()


class _OnDevice(NamedTuple):
    """A problem as arrays.

    Attributes
    ----------
    by_cell
        For a sign matrix, cells by rows: who answers +1.
    closes
        Outcomes by cells: which answers make which cells inapplicable; None if none does.
    """

    arrays: Arrays
    by_cell: Array | None
    closes: Array | None


class _Truth(NamedTuple):
    """Each trial's row and noise terms.

    With them come each cell's own flip rate, if signs have one, or the probabilities of a written-out likelihood.
    """

    row: Array
    basis: Array
    rates: Array | None = None
    probability: Array | None = None
    relatives: Array | None = None
    #: The node of the assumed noise that stands for the true one.
    node: Array | None = None


class _Asked(NamedTuple):
    """What `expected_ratio` needs of a step; and for signs, the chance of a wrong answer and whether it was.

    ``donors`` are those of a `Memory` after the answer.
    """

    answer_masses: Callable[[Array], Array]
    chances: Array
    flip: tuple[Array, Array] | None = None
    donors: Array | None = None


def can_run(start: State, worlds: FiniteWorlds) -> bool:
    """A batch knows only the first query of a cell, so no other may be asked that is truly noisier or cleaner."""
    rates, likelihood = worlds.noise.per_query, start.problem.likelihood
    only_firsts = likelihood.repeatable and not start.closed
    alike = rates is None or only_firsts or np.array_equal(rates, rates[likelihood.first[likelihood.cell]])
    return worlds.oracle is None and alike and not (math.isnan(likelihood.temper) or likelihood.has_forms)


def chunk_size(problem: Problem) -> int:
    """The most trials to run at once."""
    masses = _on_device(problem).arrays.masses
    width = max(problem.log_prior.size, len(problem.likelihood.first))
    if isinstance(masses, Outcomes):
        terms, rows, outcomes = masses.probability.shape
        pooled = 1 if masses.members is None else len(masses.members)
        width = max(width, pooled * outcomes, masses.slots.size, terms * rows * masses.slots.shape[1])
    if problem.likelihood.has_memory:
        width = max(width, problem.log_prior.size * len(problem.likelihood.first) // 4)
    return int(np.clip(_CHUNK_ENTRIES // width, 1, _MOST_TRIALS))


def run(trials: Trials, start: State, policy: CellPolicy, worlds: FiniteWorlds) -> Record:
    """Signs with one known flip rate run in float32, and everything else in float64."""
    problem, scoring = start.problem, Scoring.of(start.problem)
    _refuse_a_fork()
    device, (rows, nodes) = _on_device(problem), worlds.draw(trials)
    dtype, masses, noise = np.float32 if scoring.plain else np.float64, device.arrays.masses, worlds.noise
    if isinstance(masses, Outcomes):
        true = masses if noise is problem.noise_rates else problem.likelihood.outcomes(noise, None)
        node = nodes if noise is problem.noise_rates else np.full_like(nodes, start.mass.sum(axis=1).argmax())
        truth = _Truth(rows, np.asarray(true.basis)[nodes], None, true.probability, true.relatives, node)
    else:
        rates = None if noise.per_query is None else noise.per_query[problem.likelihood.first].astype(dtype)
        truth = _Truth(rows, noise.basis[nodes].astype(dtype), rates)
    uniforms = np.minimum(trials.for_steps().transpose(1, 2, 0).astype(dtype), np.nextafter(dtype(1), 0))
    log_weights, n_open = Searches.at(start)
    first, edges = Searches(log_weights.astype(dtype), n_open), edges_for(policy, problem)
    with jax.enable_x64(not scoring.plain), jax.default_matmul_precision("highest"):
        fields = _trials(
            device,
            first,
            Memory.at(start),
            truth,
            edges,
            uniforms,
            policy,
            scoring,
            problem.likelihood.temper,
        )
        log_C, error, probability, cell, ratio = jax.tree.map(lambda field: np.asarray(field).T, fields)
    ratio = (
        _sign_ratio(log_C, ratio[0], ratio[1], problem.noise_rates.flip or 0.0) if scoring.plain else ratio
    )
    query, ratio = np.where(cell < 0, -1, start.first_open(cell)), np.where(cell < 0, np.nan, ratio)
    query, ratio = np.insert(query, 0, -1, axis=1), np.insert(ratio, 0, np.nan, axis=1)
    return Record(log_C, error, probability, query, ratio, worlds.place(rows))


def _refuse_a_fork() -> None:
    if _started_in - {os.getpid()}:
        raise ValueError(
            "JAX does not survive a fork; give the process pool mp_context=multiprocessing.get_context('spawn')"
        )
    _started_in.add(os.getpid())


def _on_device(problem: Problem) -> _OnDevice:
    if problem not in _uploaded:
        _uploaded[problem] = _upload(problem)
    return _uploaded[problem]


def _upload(problem: Problem) -> _OnDevice:
    likelihood, plain = problem.likelihood, Scoring.of(problem).plain
    by_cell = closes = None
    masses: Votes | Outcomes
    if isinstance(likelihood, Signs):
        masses, by_cell = (
            likelihood.votes(problem.noise_rates, np.float32 if plain else np.float64),
            likelihood.by_cell(),
        )
    else:
        masses = likelihood.outcomes(problem.noise_rates, problem.layout.pools)
        closes = likelihood.closing(likelihood.first.tolist())[:, likelihood.first]
        closes = np.pad(closes, ((0, 1), (0, 0))) if closes.any() else None
    _refuse_a_fork()
    with jax.enable_x64(not plain):
        return jax.device_put(
            _OnDevice(Arrays(problem.layout.targets, masses, likelihood.cell_cost), by_cell, closes)
        )


@partial(jax.jit, static_argnames=("policy", "scoring", "temper"))
def _trials(
    device: _OnDevice,
    first: Searches,
    memory: Memory | None,
    truth: _Truth,
    edges: Any,
    uniforms: Array,
    policy: CellPolicy,
    scoring: Scoring,
    temper: float,
) -> tuple[Any, ...]:
    """``uniforms`` is steps + 1 by 3 by trials. Three fields come out by steps + 1, and the last two by steps."""
    arrays, n_rows = device.arrays, first.log_weights.shape[1]
    of_row = jnp.arange(n_rows) if arrays.targets is None else arrays.targets.of_row
    target = of_row[truth.row]

    def advance(carried: tuple[Searches, Memory | None], uniforms: Array) -> tuple[Any, Any]:
        (searches, memory), scored = carried, arrays
        if isinstance(arrays.masses, Outcomes):
            respond = partial(_outcome_answer, device, truth, memory, temper, uniforms[1])
            scored = arrays if memory is None else arrays._replace(masses=Remembering(arrays.masses, memory))
        else:
            respond = partial(_sign_answer, device, truth, n_rows, uniforms[1])
        scores = scored.scores(searches, scoring)
        later, cell, response = step(
            searches, scores, policy, edges, partial(_draw, uniform=uniforms[0]), respond
        )
        *asked, flip, donors = response.details
        # With one known flip rate, `_sign_ratio` finds the ratio afterwards.
        ratio = (
            flip if scoring.plain else expected_ratio(searches.log_weights, of_row == target[:, None], *asked)
        )
        memory = None if memory is None else memory.after(cell, donors)
        return (later, memory), (scores.weights.standing(target, uniforms[2]), cell, ratio)

    def for_each(part: Array) -> Array:
        return jnp.broadcast_to(part, (len(target), *part.shape))

    memory = None if memory is None else memory._replace(donors=for_each(memory.donors))
    (end, _), (standings, cell, ratio) = jax.lax.scan(
        advance, (jax.tree.map(for_each, first), memory), uniforms[:-1]
    )
    last = arrays.scores(end, scoring).weights.standing(target, uniforms[-1, 2])
    return (
        *(jnp.concatenate([part, final[None]]) for part, final in zip(standings, last, strict=True)),
        cell,
        ratio,
    )


def _draw(weights: Array, uniform: Array) -> Array:
    """A cell for each trial, in proportion to whole ``weights``.

    It inverts their distribution function in two stages, first the block and then the place within it, since a
    running sum over every cell would be the slowest part of a step.
    """
    n_trials, n_cells = weights.shape
    blocks, remainder = jnp.split(weights, [n_cells - n_cells % _BLOCK], axis=1)
    parts = blocks.reshape(n_trials, n_cells // _BLOCK, _BLOCK), remainder[:, None]
    counts = jnp.concatenate([part.sum(axis=-1, dtype=jnp.float32) for part in parts], axis=1)
    ends = jnp.cumsum(counts, axis=-1)
    rank = jnp.minimum(jnp.floor(uniform * ends[:, -1]), ends[:, -1] - 1)[:, None]
    passed = ends <= rank
    start = passed.sum(axis=-1, keepdims=True) * _BLOCK
    block = jnp.take_along_axis(weights, start + jnp.arange(_BLOCK), axis=1, mode="clip")
    within = jnp.cumsum(block, axis=-1, dtype=jnp.float32) <= rank - (counts * passed).sum(
        axis=-1, keepdims=True
    )
    return (start[:, 0] + within.sum(axis=-1)).astype(jnp.int32)


def _sign_answer(device: _OnDevice, truth: _Truth, n_rows: int, uniform: Array, cell: Array) -> Response:
    votes: Any = device.arrays.masses
    plus = jnp.arange(n_rows) < cell[:, None] if device.by_cell is None else device.by_cell[cell]
    true_plus = truth.row < cell if device.by_cell is None else device.by_cell[cell, truth.row]
    rate = (
        jnp.where(true_plus, truth.basis[:, 2], truth.basis[:, 1])
        if truth.rates is None
        else truth.rates[cell]
    )
    wrong = uniform < rate
    said_no = (true_plus == wrong).astype(int)

    # Axes: the answer (+1, then -1), the term, and what a hypothesis says (-1, then +1).
    flips = jnp.asarray(np.stack([flip_terms(1), flip_terms(-1)]), votes.basis.dtype)
    if votes.rates is None:
        basis, by_sign = votes.basis, jnp.log(votes.basis @ flips)
        by_sign = (by_sign - by_sign.max(axis=(1, 2), keepdims=True))[said_no]
    else:
        basis = votes.basis + votes.rates[cell, None, None] * jnp.array([0, 1, 1])
        by_sign = jnp.log(basis @ flips[said_no])
    terms = jnp.where(plus[:, None, :, None], flips[..., 1].T[:, None], flips[..., 0].T[:, None])
    yes = jnp.where(true_plus, 1 - rate, rate)
    asked = _Asked(
        partial(of_answers, basis, terms=terms),
        jnp.stack([yes, 1 - yes], axis=-1),
        flip=(rate, wrong),
    )
    return Response(jnp.where(plus[:, None], by_sign[..., 1:], by_sign[..., :1]), None, asked)


def _outcome_answer(
    device: _OnDevice, truth: _Truth, memory: Memory | None, temper: float, uniform: Array, cell: Array
) -> Response:
    masses: Any = device.arrays.masses
    copies, basis, slots, trial = masses.copies, masses.basis, masses.slots[cell], jnp.arange(len(cell))
    terms = copies.of_rows(truth.probability, truth.relatives, truth.row[:, None], slots)
    chances = jnp.einsum("tk,kta->ta", truth.basis, terms)
    donors = None if memory is None else memory.of(cell)
    if donors is not None:
        chances = _given_donors(truth, donors, slots, chances)
    outcome = slots[trial, drawn(chances, uniform)]
    by_outcome, relatives = (
        masses.probability.transpose(2, 0, 1) ** temper,
        masses.relatives.transpose(2, 0, 1),
    )
    of_rows, theirs = basis @ by_outcome[outcome], basis @ relatives[outcome]
    likelihood, later = copies.spread(of_rows, theirs), None
    if donors is not None:
        outside, later = update_donors(donors, theirs)
        likelihood = jnp.concatenate([of_rows[..., :-1], outside], axis=-1)

    tables = by_outcome[slots].transpose(0, 2, 3, 1), relatives[slots].transpose(0, 2, 3, 1)
    answer_masses = partial(copies.answer_masses, basis, terms=tables[0], relatives=tables[1], donors=donors)
    closes = None if device.closes is None else device.closes[outcome]
    return Response(jnp.log(likelihood), closes, _Asked(answer_masses, chances, donors=later))


def _given_donors(truth: _Truth, donors: Array, slots: Array, chances: Array) -> Array:
    """The true ``chances``, with an outsider's given what it has said of the same character."""
    assert truth.relatives is not None
    trial, n = jnp.arange(len(slots)), donors.shape[-1] - 1
    relatives = jnp.einsum("tk,krta->tar", truth.basis, truth.relatives[:, :, slots])
    given = update_donors(donors[trial, truth.node, None], relatives)[0][
        trial, :, jnp.maximum(truth.row - n, 0)
    ]
    return jnp.where((truth.row >= n)[:, None], given, chances)


def _sign_ratio(log_C: np.ndarray, rate: np.ndarray, wrong: np.ndarray, beta: float) -> np.ndarray:
    """The one-step identity 1 - ε d, at no cost to the loop.

    d is the share of the rivals' mass that the query set against the truth. The answer multiplied that share by
    β/(1-β) if it was right and by the inverse if not, so the change of C gives d away.
    """
    epsilon = expected_gain(rate.astype(float), np.array(rate.dtype.type(beta), float))  # Rounded alike.
    with np.errstate(
        invalid="ignore", divide="ignore", over="ignore"
    ):  # NaN where C is already 0 or infinite.
        factor = np.where(wrong, np.float64(1 - beta) / beta, beta / (1 - beta))
        share = np.clip(np.expm1(np.diff(log_C.astype(float))) / (factor - 1), 0, 1)
        return 1 - np.where(share == 0, 0, epsilon * share)
