"""Which answers conflict with the truth, and whether more do than the noise explains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_gbs._core import criticism
from bayes_gbs._core.belief import Told, name_of
from bayes_gbs._core.criticism import RULED_OUT, Replicas, coded
from bayes_gbs._math.information import drawn, log_sum, normalised

if TYPE_CHECKING:
    from bayes_gbs._finite.state import State


class Conflict(NamedTuple):
    """A query, and in words its answer and what a hypothesis was expected to answer."""

    query: Any
    answer: str
    expected: str


def member(state: State, name: Any) -> Any:
    """The hypothesis that a name stands for: itself, or a group's likeliest member."""
    problem = state.problem
    if name in (problem.layout.groups or ()) and name not in problem.hypotheses:
        members = np.flatnonzero(problem.layout.latents["group"] == name)
        return problem.hypotheses[members[state.log_posterior[members].argmax()]]
    return problem.hypotheses[problem.hypothesis_index(name)]


def explanation(state: State, name: Any, answers: Sequence[Told]) -> list[tuple[Any, Any, str, float]]:
    """The rows of `Search.explain`, which need no pandas."""
    hypothesis = member(state, name)
    return [
        (name_of(state, query), answer, *state._verdict(hypothesis, query, answer))
        for query, answer in answers
    ]


def conflicts_with(state: State, best: tuple[Any, ...], answers: Sequence[Told]) -> list[Conflict]:
    """The answers that conflict with the leader ``best``, if the problem can describe it in words."""
    problem, likelihood = state.problem, state.problem.likelihood
    if not best or likelihood.expected(0, 0) is None:
        return []
    hypothesis = member(state, best[0])
    row = problem.hypothesis_index(hypothesis)
    return [
        Conflict(problem.queries[query], likelihood.said(query, answer), str(likelihood.expected(query, row)))
        for query, answer in answers
        if state._verdict(hypothesis, query, answer)[0] == "conflict"
    ]


def replayed_without(prior: State, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
    """`Belief.leave_one_out` where no likelihood can be divided out, so that each score takes a replay."""
    likelihood = prior.problem.likelihood
    rows = likelihood.copies.merged(prior.replay(answers).mass.sum(axis=0))
    wrong = np.array([rows @ ~likelihood.fits(*told) for told in answers])
    return criticism.leave_one_out(prior, answers)[0], wrong


def divided_out(prior: State, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
    """`Belief.leave_one_out` exactly, by dividing each answer's likelihood out of the posterior again."""
    likelihood = prior.problem.likelihood

    def parts(told: Told) -> tuple[np.ndarray, np.ndarray]:
        """A log likelihood as its finite part and its zeros, which can both be subtracted again."""
        log_likelihood = likelihood.log_likelihood(*told, prior.problem.noise_rates)
        return np.nan_to_num(log_likelihood, neginf=0), np.isneginf(log_likelihood)

    finite, zeros = prior.log_weights, np.zeros(prior.log_weights.shape, int)
    for answer_finite, answer_zeros in map(parts, answers):
        finite, zeros = finite + answer_finite, zeros + answer_zeros
    log_joint = np.where(zeros > 0, -np.inf, finite)
    evidence, rows = log_sum(log_joint), likelihood.copies.merged(np.exp(normalised(log_joint)).sum(axis=0))
    scores, wrong = np.empty((2, len(answers)))
    for place, told in enumerate(answers):
        answer_finite, answer_zeros = parts(told)
        others = log_sum(np.where(zeros > answer_zeros, -np.inf, finite - answer_finite))
        if evidence == -np.inf:
            scores[place], wrong[place] = (-np.inf, 1.0) if others > -np.inf else (np.nan, 0.0)
        else:
            scores[place], wrong[place] = evidence - others, rows @ ~likelihood.fits(*told)
    return scores, wrong


def replicate(posterior: State, answers: Sequence[Told], draws: int, rng: np.random.Generator) -> Replicas:
    """For each posterior draw of the row and the noise, fresh answers to the same queries."""
    noise, mass, likelihood = posterior.problem.noise_rates, posterior.mass, posterior.problem.likelihood
    if not mass.any():
        raise ValueError(RULED_OUT)
    node, row = np.unravel_index(rng.choice(mass.size, draws, p=mass.ravel() / mass.sum()), mass.shape)
    plain = np.minimum(row, likelihood.n_rows - 1)  # Nothing conflicts with any outsider.
    observed, fresh, (real_conflicts, fresh_conflicts) = [], [], np.zeros((2, draws), int)
    for query, answer in answers:
        fits, values = likelihood.table(query)[1], coded(likelihood.answers(query))
        of_draws = likelihood.copies.of_rows(
            *likelihood.with_relatives(query), row[:, None], np.arange(len(values))
        )
        chances = np.einsum("dk,kda->da", noise.at(query)[node], of_draws)
        places = drawn(chances, rng.random(draws))
        place = likelihood.place(query, answer)
        observed.append(-1 if place is None else values[place])
        fresh.append(values[places])
        real_conflicts += ~likelihood.fits(query, answer)[plain]
        fresh_conflicts += ~fits[plain, places]
    by_draw = np.array(fresh).reshape(-1, draws).T
    return Replicas(np.array(observed), by_draw, real_conflicts, fresh_conflicts, "the truth")
