"""A quick additive regression, in JAX, of a goal's features on simulated answers."""

from __future__ import annotations

import jax.numpy as jnp

from bayes_gbs._math.information import Array

#: Where each element's line may bend, in its SDs from its mean.
_KNOTS = (-1.2, -0.4, 0.4, 1.2)
#: There are at least this many rows for each regressor.
_ROWS_EACH = 12


def cross_fitted(answers: Array, features: Array) -> Array:
    """The centred ``features`` of each half of the rows, as a fit to the other half predicts them from ``answers``."""
    answers, most = jnp.nan_to_num(answers.astype(float)), len(answers) // _ROWS_EACH
    group = -(-answers.shape[1] // most)  # Neighbouring elements of a long answer are summed.
    answers = (
        jnp.pad(answers, ((0, 0), (0, -answers.shape[1] % group)))
        .reshape(len(answers), -1, group)
        .sum(axis=2)
    )
    regressors = (answers - answers.mean(axis=0)) / jnp.maximum(answers.std(axis=0), 1e-300)
    if regressors.shape[1] * (1 + len(_KNOTS)) <= most:
        regressors = jnp.hstack([regressors, *(jnp.abs(regressors - knot) for knot in _KNOTS)])
    regressors = jnp.hstack([regressors, jnp.ones((len(answers), 1))])

    def coefficients(rows: slice) -> Array:
        gram = regressors[rows].T @ regressors[rows]
        return jnp.linalg.solve(gram + 1e-8 * jnp.eye(len(gram)), regressors[rows].T @ features[rows])

    first, second = slice(len(answers) // 2), slice(len(answers) // 2, None)
    return jnp.vstack([regressors[first] @ coefficients(second), regressors[second] @ coefficients(first)])
