"""Checking a `WeightedBelief` against its own answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from bayes_gbs._core import criticism
from bayes_gbs._core.belief import Told
from bayes_gbs._core.sample import effective_size, resampled
from bayes_gbs._experiments.answers import stacked
from bayes_gbs._experiments.program import Program
from bayes_gbs._experiments.runs import Values, rows_of, simulate
from bayes_gbs._math.information import Array, log_sum, normalised
from bayes_gbs._support.keys import keys
from bayes_gbs._support.progress import progress

if TYPE_CHECKING:
    from bayes_gbs._experiments.weighted import WeightedBelief


def leave_one_out(initial: WeightedBelief, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
    """The log predictive of each answer given the others, and NaN for its Pareto k.

    Each is divided out of the weights, or the rest are replayed where it mattered too much for that.
    """
    final = initial.replay(answers)
    scores = {}
    log_weights = normalised(final.log_weights)
    possible = final.weights > 0
    # Moved particles do not reach the tails that an answer of much weight has cut off. Fixed rows are exact.
    least = effective_size(final.weights) / 2 if final.setup.rows is None else 0
    for place, told in enumerate(progress(answers, "leaving out answers")):
        if told in scores:
            continue
        without = log_weights[possible] - final.log_likelihoods(*told)[possible]
        # An answer that rules values out leaves no trace of them to divide by.
        trusted = possible.any() and (initial.log_likelihoods(*told)[initial.weights > 0] > -np.inf).all()
        if trusted and effective_size(np.exp(normalised(without))) > least:
            scores[told] = -float(log_sum(without))
        else:
            scores[told] = initial.replay([*answers[:place], *answers[place + 1 :]]).log_predictive(*told)
    return np.array([scores[told] for told in answers]), np.full(len(answers), np.nan)


def given_earlier(initial: WeightedBelief, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
    """`leave_one_out` for a stepped model: each answer's log predictive given those before it; NaN for None."""
    scores, belief = [], initial
    for query, answer in progress(answers, "forecasting answers"):
        scores.append(np.nan if answer is None else belief.log_predictive(query, answer))
        belief = belief.after(query, answer)
    return np.array(scores), np.full(len(answers), np.nan)


def replicate(
    initial: WeightedBelief, answers: Sequence[Told], draws: int, rng: np.random.Generator
) -> criticism.Replicas:
    """An answer conflicts with a posterior draw if it is under a fifth as likely as another answer drawn there."""
    return _joined(
        initial.program, [_replicated(initial.replay(answers), answers, draws, rng)] if answers else [], draws
    )


def replicate_in_turn(
    initial: WeightedBelief, answers: Sequence[Told], draws: int, rng: np.random.Generator
) -> criticism.Replicas:
    """`replicate` for a stepped model, with each answer held to draws of the posterior just after it."""
    parts, belief = [], initial
    for query, answer in progress(answers, "replicating answers"):
        belief = belief.after(query, answer)
        if answer is not None:
            parts.append(_replicated(belief, [(query, answer)], draws, rng))
    return _joined(initial.program, parts, draws)


def _replicated(
    belief: WeightedBelief, answers: Sequence[Told], draws: int, rng: np.random.Generator
) -> tuple[Values, Values, np.ndarray, np.ndarray]:
    """The real answers, and as answers by draws: fresh ones, and whether the real and the fresh conflict."""
    program = belief.program
    if not belief.weights.any():
        raise ValueError(criticism.RULED_OUT)
    values = rows_of(belief.answered_values, resampled(belief.weights, draws, rng))
    observed = stacked(program, [answer for _, answer in answers])
    per_design = observed, keys(rng, len(answers), 2, draws)
    splits = [program.split(query) for query, _ in answers]
    fresh, real, simulated = program.over(_conflicts, splits, per_design, values, 1 if program.stepped else 8)
    return observed, fresh, real, simulated


def _joined(program: Program, parts: Sequence[Any], draws: int) -> criticism.Replicas:
    if not parts:
        none = np.zeros(draws, int)
        return criticism.Replicas(np.zeros(0), np.zeros((draws, 0)), none, none, "the truth")
    observed, fresh, real, simulated = jax.tree.map(lambda *each: np.concatenate(each), *parts)

    def numbers(by_site: Values, lead: int) -> np.ndarray:
        joined = np.concatenate(
            [by_site[name].reshape(*by_site[name].shape[:lead], -1) for name in program.answers], axis=-1
        )
        return joined[..., 0] if joined.shape[-1] == 1 else joined

    return criticism.Replicas(
        numbers(observed, 1),
        numbers(fresh, 2).swapaxes(0, 1),
        real.sum(axis=0),
        simulated.sum(axis=0),
        "the truth",
    )


def _conflicts(
    program: Program, design: Any, per_design: tuple[Values, Array], values: Values
) -> tuple[Values, Array, Array]:
    """For `Program.over`: a fresh answer under each draw, and whether the real one and that one conflict with it."""
    answers = jax.vmap(lambda keys: simulate(program, design, keys, values))(per_design[1])
    fresh, yardstick = jax.vmap(
        jax.vmap(lambda answer, latents: program.log_chance(design, answer, latents)), (0, None)
    )(answers, values)
    real = jax.vmap(lambda latents: program.log_chance(design, per_design[0], latents))(values)
    least = yardstick - math.log(5)
    return rows_of(answers, 0), real < least, fresh < least
