"""How well an active learner does on its pool, and whether more labels will help."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_gbs._core.belief import Belief, Summary
from bayes_gbs._core.sample import Estimate
from bayes_gbs._core.stopping import StoppingRule
from bayes_gbs._jobs.active.belief import HalfspaceBelief
from bayes_gbs._jobs.active.embedding import Embedded
from bayes_gbs._jobs.active.forecast import Forecast
from bayes_gbs._kernel import ep
from bayes_gbs._kernel.basis import scattered
from bayes_gbs._kernel.sharpness import GRID
from bayes_gbs._math.gaussian import with_flips
from bayes_gbs._support.threads import one_thread

_SAMPLE = 512
_DRAWS = 400
#: A plateau is judged by the last third of the labels, and by no fewer than this many: a few flips can hold the
#: posterior in a wrong mode for a score of labels.
_FEWEST_RECENT = 30


def accuracy(belief: HalfspaceBelief, flips: bool, prob: float, rng: np.random.Generator) -> Estimate:
    """The share of the pool whose labels the predictions match.

    Its mean is the mean confidence. Its spread is that of joint draws of the labels of a sample, which is wide, since
    neighbors are wrong together, and which allows for doubt about the sharpness and the flip rate.
    """
    pool = belief.halfspace.pool
    n_classes = len(belief.classes)
    mean = float(belief.over(pool, lambda at: _confidence(at, flips)).mean())
    with one_thread():
        forecast = belief.forecast(_sample(pool))
        latent, steepness, noise = forecast.draw(
            rng.choice(GRID, _DRAWS, p=np.exp(belief.sharpness.log_masses)), rng
        )
    latent += np.sqrt(ep.jitter(steepness))[:, None, None] * rng.standard_normal(latent.shape)
    shares = (latent.argmax(axis=-1) == forecast.answered.argmax(axis=1)).mean(axis=1)
    if flips:
        shares = rng.binomial(len(pool), with_flips(shares, noise, n_classes)) / len(pool)
    shares = np.clip(shares + mean - shares.mean(), 0, 1)
    low, high = np.quantile(shares, [(1 - prob) / 2, (1 + prob) / 2]).tolist()
    return Estimate("accuracy", mean, float(shares.std()), min(low, mean), max(high, mean))


def recent_gain(belief: HalfspaceBelief) -> float | None:
    """How much more accurate the predictions are than before the last third of the labels; None if too early to say.

    Both are scored by the present posterior. Until two classes have been seen the predictions cannot change, which is
    no sign that they are right. Nor do known labels that gained little show that chosen ones would.
    """
    n_labels = len(belief.halfspace.rows)
    most = min(2 * n_labels / 3, n_labels - _FEWEST_RECENT)
    earlier = [then for then in belief.milestones if len(then.rows) <= most and np.ptp(then.labels)]
    if not earlier or len(belief.answers) < _FEWEST_RECENT:
        return None
    points = _sample(belief.halfspace.pool)
    with one_thread():
        now = belief.forecast(points).clean
        then = Forecast(earlier[-1], belief.sharpness.value, points).clean
    return float(np.mean(now.max(axis=1) - now[np.arange(len(now)), then.argmax(axis=1)]))


@dataclass(frozen=True)
class Plateau:
    """A stopping ``rule``, which also stops once `recent_gain` has fallen below ``min_gain``."""

    min_gain: float
    rule: StoppingRule

    def __call__(self, belief: Belief, summary: Summary, confidence: float | None) -> str | None:
        assert isinstance(belief, HalfspaceBelief)
        if (reason := self.rule(belief, summary, confidence)) not in (None, "exhausted"):
            return reason
        gain = recent_gain(belief)
        return "plateau" if gain is not None and gain < self.min_gain else reason


def _sample(pool: Embedded) -> Embedded:
    return pool[scattered(np.arange(len(pool)), _SAMPLE)]


def _confidence(forecast: Forecast, flips: bool) -> np.ndarray:
    chances = forecast.answered if flips else forecast.clean
    return chances[np.arange(len(chances)), forecast.answered.argmax(axis=1)]
