"""From a forest's opinions to calibrated probabilities. `models.case_forest` and its fast path both read these."""

from __future__ import annotations

import numpy as np

from bayes_gbs._math.information import Array, log, log_sum, namespace
from bayes_gbs.models._constants.identification import LEAST_SUPPORT

#: The powers of the trees' average and of the roots, at no, half and full resolution, that change nothing.
PLAIN = np.array([[1.0, 0.0], [1.0, 0.0], [1.0, 0.0]])
#: The coefficients of `strangeness` under which a new label gives independent answers, like those of all the cases.
INDEPENDENT = np.array([1.0, 0.0, 0.0])


def support(trees: Array, roots: Array, prior: Array) -> Array:
    """Two opinions by labels: the log of each label's posterior over its prior. Neither may rule one out."""
    xp = namespace(trees)
    return xp.log((1 - LEAST_SUPPORT) * xp.stack([trees, roots], axis=-2) / prior + LEAST_SUPPORT)


def resolution(collision: Array, initial: Array) -> Array:
    """How far the answers have narrowed each tree down, from 0 to 1 for a single row.

    ``collision`` is the chance that two draws from one tree's posterior are the same row, and ``initial`` the prior's.
    """
    xp = namespace(collision)
    return xp.clip(1 - xp.log(collision) / xp.log(initial), 0, 1)


def knots(resolved: Array) -> Array:
    """The weights of the three pairs of powers: the Bernstein polynomials of degree 2."""
    return namespace(resolved).stack(
        [(1 - resolved) ** 2, 2 * resolved * (1 - resolved), resolved**2], axis=-1
    )


def blended(log_prior: Array, supports: Array, resolved: Array, powers: Array) -> Array:
    """The log posterior of the labels: the prior times each opinion to its power."""
    logits = log_prior + ((knots(resolved) @ powers)[..., None] * supports).sum(axis=-2)
    return logits - log_sum(logits, axis=-1, keepdims=True)


def strangeness(log_ratio: Array, resolved: Array, supports: Array, prior: Array) -> Array:
    """Three signs of a label that no case has, all 0 before any answer.

    They are ``log_ratio``, of the answers' probability as independent draws from all the cases to that under the
    forest; the resolution; and the log of the share that is left of the chance that two trees name different labels.
    """
    xp = namespace(supports)
    agreement = ((prior * xp.exp(supports[..., 0, :])) ** 2).sum(axis=-1)
    discord = (1 - agreement + LEAST_SUPPORT) / (1 - (prior**2).sum(axis=-1) + LEAST_SUPPORT)
    return xp.stack([log_ratio, resolved, xp.log(discord)], axis=-1)


def outsider_log_odds(none_of_these: float, signs: Array, novelty: Array) -> Array:
    """Those of "none of these": a logistic regression on the `strangeness`, with the coefficients ``novelty``."""
    return log(namespace(signs).asarray(none_of_these / (1 - none_of_these))) + signs @ novelty
