"""Which answers conflict with the truth, and whether more do than the noise explains."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bayes_gbs._core.belief import Told
from bayes_gbs._core.criticism import RULED_OUT, Replicas, coded
from bayes_gbs._finite.joint import Joint
from bayes_gbs._math.information import drawn, log_sum, normalised


def leave_one_out(prior: Joint, answers: Sequence[Told]) -> tuple[np.ndarray, np.ndarray]:
    """Exactly, by dividing each answer's likelihood out of the posterior again."""
    likelihood = prior.space.likelihood

    def parts(told: Told) -> tuple[np.ndarray, np.ndarray]:
        """A log likelihood as its finite part and its zeros, which can both be subtracted again."""
        log_likelihood = likelihood.log_likelihood(*told, prior.space.noise)
        return np.nan_to_num(log_likelihood, neginf=0), np.isneginf(log_likelihood)

    finite, zeros = prior.log_weights, np.zeros(prior.log_weights.shape, int)
    for own_finite, own_zeros in map(parts, answers):
        finite, zeros = finite + own_finite, zeros + own_zeros
    log_joint = np.where(zeros > 0, -np.inf, finite)
    evidence, rows = log_sum(log_joint), likelihood.copies.merged(np.exp(normalised(log_joint)).sum(axis=0))
    scores, wrong = np.empty((2, len(answers)))
    for place, told in enumerate(answers):
        own_finite, own_zeros = parts(told)
        others = log_sum(np.where(zeros > own_zeros, -np.inf, finite - own_finite))
        if evidence == -np.inf:
            scores[place], wrong[place] = (-np.inf, 1.0) if others > -np.inf else (np.nan, 0.0)
        else:
            scores[place], wrong[place] = evidence - others, rows @ ~likelihood.fits(*told)
    return scores, wrong


def replicate(posterior: Joint, answers: Sequence[Told], draws: int, rng: np.random.Generator) -> Replicas:
    """For each posterior draw of the row and the noise, fresh answers to the same queries."""
    space, mass, likelihood = posterior.space, posterior.mass, posterior.space.likelihood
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
        chances = np.einsum("dk,kda->da", space.noise.at(query)[node], of_draws)
        places = drawn(chances, rng.random(draws))
        place = likelihood.place(query, answer)
        observed.append(-1 if place is None else values[place])
        fresh.append(values[places])
        real_conflicts += ~likelihood.fits(query, answer)[plain]
        fresh_conflicts += ~fits[plain, places]
    by_draw = np.array(fresh).reshape(-1, draws).T
    return Replicas(np.array(observed), by_draw, real_conflicts, fresh_conflicts, "the truth")
