"""Which label to ask for: of those on which the posterior disagrees most, the one that helps the pool most.

Disagreement alone is largest at outliers, whose labels say little about any other point. Each choice looks at a fresh
sample of a large pool, so its time does not grow with the pool.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from bayes_gbs._core.shortlist import Shortlist
from bayes_gbs._jobs.active.forecast import Forecast

if TYPE_CHECKING:
    from bayes_gbs._jobs.active.belief import HalfspaceBelief

_SAMPLE = 512
_CANDIDATES = 24
#: The most disputed rows are all alike, so the candidates are spread over this share of the sample. A larger
#: share lets in rows that are merely central, and the edges of the pool go unexplored.
_DISPUTED_SHARE = 0.1
_FIRST_CHECK = 13
#: A label is credited with what about this many like it would do, since it starts what later ones will finish.
_LOOKAHEAD = 2.0
#: The square of the slope of logit(Φ(z)) at 0, halved since a contest between two classes moves both.
_LOGITS = 4 / math.pi


def is_check(number: int) -> bool:
    """Whether the label of this number goes to a row that the learner is sure of: the 13th, 18th, 25th, 32nd, ...

    Disputed rows are coin tosses whatever the flip rate and the sharpness. Only sure rows measure those.
    """
    return number >= _FIRST_CHECK and math.isqrt(2 * number) > math.isqrt(2 * number - 2)


def errors_saved(forecast: Forecast, rows: np.ndarray) -> np.ndarray:
    """By how much the label of each of ``rows`` is expected to lower the number of errors on the points.

    A label c at a row with probabilities p adds (1[c] − p) times their correlation to each point's logits, which is
    the first order of Bayes' rule. That narrows the gap between the point's leader and c, or if c is the leader, its
    runner-up. The move is given an exponential size, and saves errors by as much as it overshoots the gap. With many
    classes most of the gain comes from unlikely labels, so all are summed.
    """
    chances = forecast.clean + 1e-300
    points = np.arange(len(forecast.points))
    second, first = np.argsort(chances, axis=1)[:, -2:].T
    gaps = chances[points, first, None] - chances
    gaps[points, first] = gaps[points, second]
    pulls = _LOGITS * forecast.correlation(rows)[..., None]
    # Rows × points × classes: a class's mass if the label is some other class, and if it is that one.
    passed = chances * np.exp(-pulls * chances[rows, None])
    named = passed * np.exp(pulls)
    ahead = named - passed[:, points, first, None]
    ahead[:, points, first] = passed[:, points, second] - named[:, points, first]
    totals = np.einsum("rpc->rp", passed)[..., None] + named - passed
    moves = _LOOKAHEAD * np.maximum(ahead / totals + gaps, 1e-9)
    return np.einsum("rpc,rc->r", moves * np.exp(-np.minimum(gaps / moves, 50)), chances[rows])


def spaced_best(scores: np.ndarray) -> np.ndarray:
    """Some places among the best of ``scores``, evenly spaced in rank from the first."""
    ranked = np.argsort(-scores, kind="stable")[: max(_CANDIDATES, int(_DISPUTED_SHARE * len(scores)))]
    return ranked[np.unique(np.linspace(0, len(ranked) - 1, _CANDIDATES).round().astype(int))]


def shortlist(belief: HalfspaceBelief, rng: np.random.Generator) -> Shortlist:
    """Some of the rows most in dispute, each worth the predictions that its label is expected to correct.

    That is scaled by the share of the row's variance that would be left if f were known at the rows that are out,
    which is near 0 for their near-duplicates.
    """
    rows = np.flatnonzero(belief.open)
    later = belief.anticipated or belief.halfspace
    rows = rng.choice(rows, min(_SAMPLE, len(rows)), replace=False)
    points = later.pool[rows]
    forecast = Forecast(later, belief.sharpness.value, points)
    novelty = np.ones(len(rows))
    now = belief.forecast(points) if belief.n_out else forecast
    if belief.n_out:
        novelty = (forecast.variance + 1e-12) / (now.variance + 1e-8)
    if is_check(len(later.rows) + belief.n_out + 1):
        sure = now.clean.max(axis=1)
        places = np.flatnonzero(sure >= np.median(sure))[:_CANDIDATES]
    else:
        places = spaced_best(novelty * forecast.disagreement())
    return Shortlist(rows[places], novelty[places] * errors_saved(forecast, places))
