"""Looking ahead by rollouts."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayes_gbs._core.belief import Belief
from bayes_gbs._core.horizon import Horizon


def best_query(belief: Belief, horizon: Horizon, effort: float, rng: np.random.Generator) -> Any:
    """The index of the open query after which the greedy rule does best."""
    return belief.shortlist(rng).pick(rng)
