"""The constants and formulas of the model of numbers whose noise has any shape.

A number is an earlier one again, blurred. A change shows in which of the earlier ones each side tends to repeat.
"""

import numpy as np

from bayes_gbs._math.information import Array, namespace
from bayes_gbs.models._constants.bisection import DIRECTIONS

#: The prior probability of this model, beside that of normal noise.
ANY_SHAPE = 0.3

#: What may change. Each is an order of the numbers: by size, by distance from the middle, and by mode.
ASPECTS = ("level", "spread", "share")
#: The sizes of change: the aspect, the slope of the log odds of the bad side on a number's normal score, the weight.
#: For the level of normal noise, the slope is the change in standard deviations.
_ASPECT, _SLOPES, _WEIGHTS = np.array(
    [
        *[(0, 0.4, 0.13), (0, 0.8, 0.13), (0, 1.6, 0.13), (0, 3.2, 0.13), (0, 10, 0.16)],
        *[(1, 1, 0.05), (1, 2, 0.15)],
        *[(2, 1.2, 0.04), (2, 2.5, 0.08)],
    ]
).T
#: Every rise, and then every fall.
ASPECT_OF, SLOPES = np.tile(_ASPECT.astype(int), 2), np.append(_SLOPES, -_SLOPES)

#: Each number further back is repeated this many times as often, and the prior of that. Forgetting follows a drift.
MEMORIES, MEMORY_PRIOR = np.array([(1, 0.8), (0.85, 0.2)]).T
#: Only this many of the latest numbers are repeated.
POOL = 500
#: Ranks count to one part in this many.
BINS = 16
#: A logistic distribution is nearly normal, with this standard deviation.
_LOGISTIC = 1.7
_MIDDLES = (np.arange(BINS) + 0.5) / BINS
_SCORES = np.log(_MIDDLES / (1 - _MIDDLES)) / _LOGISTIC

#: The widths of the blur, in units of the first difference between two numbers. Their prior is flat in the logarithm.
WIDTHS = 2 ** (np.arange(-52, 72) / 2)
#: A number that is unlike all before it, as a stall or a new mode is, has its width this many places further on.
_FARTHER = {2: 0.25, 4: 0.25, 7: 0.22, 10: 0.15, 14: 0.08, 26: 0.04, 46: 0.01}
N_USUAL = len(WIDTHS) - max(_FARTHER)
_USUAL = np.eye(N_USUAL, len(WIDTHS))
_NOVEL = sum(weight * np.eye(N_USUAL, len(WIDTHS), step) for step, weight in _FARTHER.items())
#: The best width shrinks as numbers come in, so it may step to the next with this chance at each run.
_STEP = 0.03
_STEPS = _STEP * (np.eye(N_USUAL, k=1) + np.eye(N_USUAL, k=-1))
_STEPS += np.diag(1 - _STEPS.sum(axis=1))
#: Before any number: each usual width's chance, and the log of the flat prior's mass on them all.
FLAT_WIDTHS = np.full((len(MEMORIES), N_USUAL), 1 / N_USUAL)
LOG_FLAT_MASS = np.log(N_USUAL * np.log(WIDTHS[1] / WIDTHS[0]))


def change_prior(direction: str) -> np.ndarray:
    """The prior probability of each change in `SLOPES`."""
    return np.outer(DIRECTIONS[direction], _WEIGHTS).ravel()


def recency(count: int) -> np.ndarray:
    """For each memory, the weight of each of the last ``count`` numbers, oldest first."""
    return MEMORIES[:, None] ** np.arange(count)[::-1]


def is_slow(pool: np.ndarray) -> np.ndarray:
    """Which numbers lie above the cut that best parts two modes (Otsu's), on a scale that draws stalls in."""
    centred = pool - np.median(pool)
    if not centred.any():
        return np.zeros(len(pool), bool)
    scale = np.median(abs(centred[centred != 0]))
    drawn_in = np.arcsinh(centred / scale)
    ordered, below = np.sort(drawn_in), np.arange(1, len(pool))
    between = (ordered - ordered.mean()).cumsum()[:-1] ** 2 / (below * below[::-1])
    return drawn_in > ordered[between.argmax()]


def rank_bins(pool: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Memories by aspects by numbers: the bin of each number's weighted rank. Equal numbers share their middle rank."""
    middle = np.median(pool)
    # Two numbers are equally far from their median, which rounding must not undo.
    distance = np.maximum(abs(pool - middle), np.sort(abs(pool - middle))[:2].max())
    bins = np.empty((len(weights), len(ASPECTS), len(pool)), int)
    for aspect, key in enumerate([pool, distance, is_slow(pool)]):
        place = np.unique(key, return_inverse=True)[1]
        for memory, weight in enumerate(weights):
            mass = np.bincount(place, weight) / weight.sum()
            bins[memory, aspect] = (BINS * (mass.cumsum() - mass / 2)).clip(0, BINS - 1)[place]
    return bins


def bad_share(bad: Array, weights: Array) -> Array:
    """The share of the earlier numbers that are from bad commits, drawn a little towards one half."""
    return ((bad * weights).sum(axis=-1) + 0.25) / (weights.sum(axis=-1) + 0.5)


def leaning(share: Array, slope: Array, bad: Array) -> Array:
    """For each bin of ranks, the chance that a number there is from this side, if ``share`` of all are bad.

    A side repeats a number in proportion to this. The slope also scales the log odds of the share, so that a steep
    one parts the sides at that quantile.
    """
    xp = namespace(share)
    log_odds = xp.log(share / (1 - share)) * xp.sqrt(1 + (slope / _LOGISTIC) ** 2)
    log_odds = log_odds[..., None] + slope[..., None] * _SCORES
    return 1 / (1 + xp.exp((1 - 2 * bad)[..., None] * log_odds))


def blur_widths(usual: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each memory, the joint chances of the usual width and of the next number's own, among `WIDTHS`."""
    novel = (0.03 + 1 / (weights.sum(axis=-1) + 3))[:, None, None]
    return (usual @ _STEPS)[..., None] * ((1 - novel) * _USUAL + novel * _NOVEL)


def blurred(
    gaps: np.ndarray, rounding: float, usual: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each memory: a number's density as a repeat of each earlier one, and the usual width's new posterior.

    ``gaps`` are its distances from those, and ``rounding`` its squared rounding error, in the unit of `WIDTHS`. The
    width is learned from all the numbers together, so that no culprit can gain by fitting the shape better.
    """
    exponent = np.minimum((gaps**2 + rounding) / (2 * WIDTHS[:, None] ** 2), 500)
    density = np.exp(-exponent) / (np.sqrt(2 * np.pi) * WIDTHS[:, None])
    joint = blur_widths(usual, weights)
    posterior = np.einsum("muw,mw->mu", joint, weights @ density.T)
    return joint.sum(axis=1) @ density, posterior / posterior.sum(axis=-1, keepdims=True)


def first_difference(numbers: np.ndarray, follows: np.ndarray) -> float:
    """The unit of `WIDTHS`: the first change from one number to the next; 0 if there is none yet."""
    differences = abs(np.diff(numbers))[follows[1:]]
    return float(next(iter(differences[differences > 1e-50]), 0))
