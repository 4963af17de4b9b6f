"""What changed, where numbers fall into two modes.

More slow runs raise the ranks much as a higher level does, so the search can hardly tell the two apart. Given the
sides, the runs' modes and their places within them can be weighed separately.
"""

from __future__ import annotations

from math import lgamma

import numpy as np

from bayes_gbs._jobs.bisection.resampled_noise import ResampledNoise
from bayes_gbs._math.information import log, normalised
from bayes_gbs.models._constants.resampling import ASPECT_OF, ASPECTS, change_prior, is_slow

#: Modes are this many median deviations apart. The two halves of a normal distribution are about 3.
_APART = 10
_SHARE = ASPECTS.index("share")


def aspects_by_mode(numbers: np.ndarray, bad: np.ndarray, direction: str) -> np.ndarray | None:
    """The probability of each of the ``ASPECTS``; None unless there are two modes, and fast runs on both sides."""
    slow = is_slow(numbers)
    if min(slow.sum(), (~slow & bad).sum(), (~slow & ~bad).sum()) < 2:
        return None
    within = numbers - np.where(slow, np.median(numbers[slow]), np.median(numbers[~slow]))
    if np.median(abs(within)) * _APART >= np.median(numbers[slow]) - np.median(numbers[~slow]):
        return None
    for mode in slow, ~slow:
        within[mode] /= abs(within[mode]).mean() or 1

    noise = ResampledNoise.start(direction, unit=1, n_rows=2)
    for run, (number, side) in enumerate(zip(within, bad, strict=True)):
        noise = noise.after(np.array([side, False]), number, follows=run > 0, resolution=0.01)
    log_odds = log(noise.aspects[0]) + noise.log_evidence[0] - noise.log_evidence[1]
    two_shares = _log_evidence(slow[bad]) + _log_evidence(slow[~bad]) - _log_evidence(slow)
    log_odds[_SHARE] = np.log(change_prior(direction)[np.equal(ASPECT_OF, _SHARE)].sum()) + two_shares
    return np.exp(normalised(log_odds))


def _log_evidence(slow: np.ndarray) -> float:
    """That of some runs' modes, under a uniform prior of the share of slow ones."""
    return lgamma(slow.sum() + 1) + lgamma((~slow).sum() + 1) - lgamma(len(slow) + 2)
