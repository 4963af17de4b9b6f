"""From draws of a halfspace to a finite search problem."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayes_gbs._kernel.mixture import Draws

if TYPE_CHECKING:
    from bayes_gbs._finite.problem import Problem


def as_problem(draws: Draws) -> Problem:
    """Each draw is a hypothesis and each point a query; the noise is how often a label defies its draw."""
    from bayes_gbs._finite.problem import Problem

    noise = np.minimum(draws.probability, 1 - draws.probability).mean()
    return Problem(draws.latent > 0, noise=min(float(noise), np.nextafter(0.5, 0)))
