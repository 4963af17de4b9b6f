"""How well an active learner does on its pool, and whether more labels will help."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_gbs._core.belief import Belief, Summary
from bayes_gbs._core.sample import Estimate
from bayes_gbs._core.stopping import StoppingRule
from bayes_gbs._jobs.active.belief import HalfspaceBelief
from bayes_gbs._jobs.active.forecast import Forecast
from bayes_gbs._kernel import ep
from bayes_gbs._kernel.basis import scattered
from bayes_gbs._kernel.sharpness import GRID
from bayes_gbs._support.threads import one_thread
from bayes_gbs.models._constants.halfspaces import sharpness_drift

_SAMPLE = 512
_DRAWS = 400
#: A plateau is judged by the last third of the labels, and by no fewer than this many: a few flips can hold the
#: posterior in a wrong mode for a score of labels.
_FEWEST_RECENT = 30


def accuracy(belief: HalfspaceBelief, flips: bool, prob: float, rng: np.random.Generator) -> Estimate:
    """The share of the pool whose labels the predictions match.

    With ``flips`` the labels that were given are simply counted. Each other row adds its confidence to the mean, and
    the interval is that of `_drawn_matches`.
    """
    posterior = belief.halfspace
    n_rows = len(posterior.pool)
    answered = belief.over(posterior.pool, lambda at: at.answered)
    predicted = answered.argmax(axis=1)
    given = slice(None if flips else 0)  # Before flips, no label is known.
    n_right = np.sum(predicted[posterior.rows[given]] == posterior.labels[given])
    hidden = np.delete(np.arange(n_rows), posterior.rows[given])
    confidence = (answered if flips else belief.clean)[hidden, predicted[hidden]]
    mean = float(n_right + confidence.sum()) / n_rows
    shares = (n_right + _drawn_matches(belief, hidden, flips, rng)) / n_rows
    low, high = np.quantile(shares, [(1 - prob) / 2, (1 + prob) / 2]).tolist()
    return Estimate("accuracy", mean, float(shares.std()), min(low, mean), max(high, mean))


def _drawn_matches(
    belief: HalfspaceBelief, rows: np.ndarray, flips: bool, rng: np.random.Generator
) -> np.ndarray:
    """Draws of the number of ``rows`` whose labels the predictions match, scaled up from a sample of them.

    The labels are drawn jointly, since neighbors are wrong together, each time with a new flip rate and a new
    ``pool_sharpness`` of `models.forecast_sharpness`.
    """
    if not len(rows):
        return np.zeros(1)
    sharpness = rng.choice(GRID, _DRAWS, p=np.exp(belief.sharpness.log_masses))
    sharpness *= rng.lognormal(0, sharpness_drift(len(belief.halfspace.rows)), _DRAWS)
    with one_thread():
        forecast = belief.forecast(belief.halfspace.pool[scattered(rows, _SAMPLE)])
        latent, steepness, noise = forecast.draw(sharpness, rng)
    latent += np.sqrt(ep.jitter(steepness))[:, None, None] * rng.standard_normal(latent.shape)
    shares = (latent.argmax(axis=-1) == forecast.answered.argmax(axis=1)).mean(axis=1)
    matches = np.rint(len(rows) * shares).astype(int)
    if not flips:
        return matches
    lucky = rng.binomial(len(rows) - matches, noise / (len(belief.classes) - 1))
    return rng.binomial(matches, 1 - noise) + lucky


def recent_change(belief: HalfspaceBelief) -> float | None:
    """The share of the predictions that the last third of the labels has changed; None if too early to say.

    The accuracy cannot have risen by more, whether or not the model is right. The posterior's own estimate of the
    gain is no such bound: it is near 0 wherever the labels are still coin tosses, however much is left to learn.

    Until two classes have been seen the predictions cannot change, which is no sign that they are right. Nor do known
    labels that changed little show that chosen ones would.
    """
    n_labels = len(belief.halfspace.rows)
    most = min(2 * n_labels / 3, n_labels - _FEWEST_RECENT)
    earlier = [then for then in belief.milestones if len(then.rows) <= most and np.ptp(then.labels)]
    if not earlier or len(belief.answers) < _FEWEST_RECENT:
        return None
    points = belief.halfspace.pool[scattered(np.arange(len(belief.queries)), _SAMPLE)]
    with one_thread():
        now = belief.forecast(points).clean
        then = Forecast(earlier[-1], belief.sharpness.value, points).clean
    return float(np.mean(now.argmax(axis=1) != then.argmax(axis=1)))


@dataclass(frozen=True)
class Plateau:
    """A stopping ``rule``, which also stops once `recent_change` has fallen below ``min_gain``."""

    min_gain: float
    rule: StoppingRule

    def __call__(self, belief: Belief, summary: Summary, confidence: float | None) -> str | None:
        assert isinstance(belief, HalfspaceBelief)
        if (reason := self.rule(belief, summary, confidence)) not in (None, "exhausted"):
            return reason
        change = recent_change(belief)
        return "plateau" if change is not None and change < self.min_gain else reason
