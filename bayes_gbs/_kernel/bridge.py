"""From draws of a halfspace to a finite search problem."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayes_gbs._finite.problem import sign_problem
from bayes_gbs._kernel.mixture import Draws

if TYPE_CHECKING:
    from bayes_gbs._finite.problem import Problem


def as_problem(draws: Draws, classes: Sequence[Hashable] | np.ndarray) -> Problem:
    """A problem whose hypotheses are the draws, and whose noise is how often a label defies its draw.

    With two classes each point is a query. With more, the query (row, class) asks whether that row is of that
    class. A wrong label denies one class and spreads over the rest, so the two kinds of error have their own rates.
    """
    from bayes_gbs._finite.problem import Problem
    from bayes_gbs._finite.signs import as_plus

    if draws.latent.ndim == 2:
        return Problem(draws.latent > 0, noise=_rate(np.minimum(draws.probability, 1 - draws.probability)))
    n_draws, n_points, n_classes = draws.latent.shape
    plus = draws.latent.argmax(axis=2)[..., None] == np.arange(n_classes)
    noise = _rate(draws.probability[~plus]), _rate(1 - draws.probability[plus])
    names = classes.tolist() if isinstance(classes, np.ndarray) else classes
    queries = tuple((row, name) for row in range(n_points) for name in names)
    return sign_problem(range(n_draws), queries, as_plus(plus.reshape(n_draws, -1)), noise=noise)


def _rate(errors: np.ndarray) -> float:
    return float(min(errors.mean(), np.nextafter(0.5, 0)))
