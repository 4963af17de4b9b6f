"""The constants of the models of flaky runs and of noisy numbers."""

from typing import NamedTuple

import numpy as np

from bayes_gbs._math.information import Array, namespace

# Flaky bisection.

#: Failure rates, even in arcsin √rate: the scale on which a run resolves them equally well.
RATES = np.sin(np.linspace(0, np.pi / 2, 161)) ** 2
#: The bounds of the stretch of [0, 1] that each rate stands for.
RATE_BOUNDS = np.concatenate([[0], (RATES[1:] + RATES[:-1]) / 2, [1]])
#: The prior chances that nothing changed, and that old commits never fail.
UNCHANGED, NEVER_BEFORE = 0.2, 0.3
#: The power of (1 - rate) in the prior of the rate before, and the weight of "new commits always fail". In the plain
#: model these are 1 and 0.1; a test that its users call good mostly fails less often than that supposes.
LEAN, ALWAYS_AFTER = 4, 0.2
PLAIN_LEAN, PLAIN_ALWAYS_AFTER = 1, 0.1
#: If nothing changed, the probability that the test always fails, and also that it never does.
STEADY = 0.2
#: The prior of the one rate if nothing changed.
CONSTANT_RATE = (1 - 2 * STEADY) * np.diff(RATE_BOUNDS) + STEADY * np.isin(RATES, RATES[[0, -1]])


def rate_after(always: float) -> np.ndarray:
    """The weights of the rate after a change, before they are cut to those high enough."""
    return np.append(np.full(len(RATES) - 1, (1 - always) / (len(RATES) - 1)), always)


def rate_before(least_difference: float, lean: float) -> tuple[np.ndarray, np.ndarray]:
    """The prior of the rate before a change, and for each such rate the place of the lowest rate after."""
    least = RATES + np.where(RATES > 0, least_difference, least_difference / 2)
    lowest = np.searchsorted(RATES, least - 1e-12)
    before = np.where((lowest < len(RATES)) & (RATES > 0), (1 - RATES) ** lean, 0)
    before *= (1 - NEVER_BEFORE) / before.sum()
    before[0] = NEVER_BEFORE
    return before, lowest


#: The ways in which runs may behave, as `chance_of_failing` and `remembered` read them, and their prior weights.
#: Runs are independent; or come in one of four sorts of burst; or, last, are independent at uneven rates.
PERSISTENCE, MEMORY, CONTAGIOUS, REGIMES = np.array(
    [
        (0, 0, 0, 0.66),
        (0.7, 0, 0, 0.03),
        (0.9, 0, 0, 0.03),
        (0.75, 0.5, 0, 0.03),
        (0.85, 0.15, 1, 0.03),
        (0, 0, 0, 0.22),
    ]
).T
UNEVEN = len(REGIMES) - 1
#: Under uneven rates, the standard deviation of a commit's log odds of failing on the side that fails less.
LOW_SPREAD = 0.7
#: On the other side, the second shape of the beta distribution that places a commit's rate among those high enough.
HIGH_SHAPE = 2.0
#: The chance that a hint at the rates is about right, and how far off it then is, as an SD in arcsin √rate.
HINT_RIGHT, HINT_SPREAD = 0.72, 0.1
#: The chance that a right hint of never or always is true to the letter. Often it means only that few runs were seen.
HINT_LITERAL, HINT_SPREAD_AT_ENDS = 0.65, 0.2


def near_rate(rate: float) -> np.ndarray:
    """The prior of a rate that a right hint gives."""
    spread, literal = (HINT_SPREAD_AT_ENDS, HINT_LITERAL) if rate in (0, 1) else (HINT_SPREAD, 0)
    weights = np.exp(-0.5 * ((np.arcsin(np.sqrt(RATES)) - np.arcsin(np.sqrt(rate))) / spread) ** 2)
    return (1 - literal) * weights / weights.sum() + literal * np.equal(RATES, rate)


#: A search in one direction allows for a change in the other, which it counts with "nothing changed".
OPPOSITE = 0.04
#: For each direction of search, the prior probability of a rise and that of a fall.
DIRECTIONS = {
    "up": (1 - UNCHANGED, OPPOSITE),
    "down": (OPPOSITE, 1 - UNCHANGED),
    "either": ((1 - UNCHANGED) / 2, (1 - UNCHANGED) / 2),
}
#: The prior chance that one side of the culprit holds another change.
SECOND_CHANGE = 0.05


def is_sought(falls: Array, direction: str) -> Array:
    """Whether a search in ``direction`` blames a change that ``falls`` or rises."""
    return (falls == (direction == "down")) | (direction == "either")


class RatePairs(NamedTuple):
    """One part of the prior of the two rates. The high rate's weights are cut below the low one's ``lowest``."""

    weight: float
    #: Whether the high rate is the one before the change.
    falls: bool
    low: np.ndarray
    high: np.ndarray
    lowest: np.ndarray
    regimes: np.ndarray


def rate_pairs(least_difference: float, direction: str, hint: tuple[float, float] | None) -> list[RatePairs]:
    """The prior of a change and its rates. A fall is a rise read backwards; a hint's part comes last."""
    (low, lowest), high = rate_before(least_difference, LEAN), rate_after(ALWAYS_AFTER)
    doubt = 1 if hint is None else 1 - HINT_RIGHT
    parts = [
        RatePairs(weight * (doubt if is_sought(falls, direction) else 1), falls, low, high, lowest, REGIMES)
        for falls, weight in zip((False, True), DIRECTIONS[direction], strict=True)
    ]
    if hint is not None:
        # A hint says itself how small the difference may be, and that each side has one rate.
        even = np.array([REGIMES[0] + REGIMES[UNEVEN], *REGIMES[1:UNEVEN], 0])
        lowest = np.arange(len(RATES)) + 1
        low, high = near_rate(min(hint)), near_rate(max(hint))
        low[-1] = 0
        weight = HINT_RIGHT * (1 - UNCHANGED)
        parts.append(RatePairs(weight, hint[0] > hint[1], low / low.sum(), high, lowest, even))
    return parts


def own_low_rate(low: Array, offset: Array) -> Array:
    """The uneven rate of a commit on the side that fails less, for a standard normal ``offset``."""
    raised = low * namespace(offset).exp(LOW_SPREAD * offset)
    return raised / (raised + (1 - low))


def own_high_rate(low: Array, least_difference: float, share: Array) -> Array:
    """The uneven rate of a commit on the side that fails more, for a ``share`` that is Beta(1, `HIGH_SHAPE`)."""
    return 1 - (1 - share) * namespace(share).maximum(1 - low - least_difference, 0)


def chance_of_failing(rate: Array, recent: Array, persistence: Array, contagious: Array) -> Array:
    """With the chance ``persistence`` a run copies a recent one, whatever the commit; else it fails at its ``rate``.

    ``recent`` is the chance that the copied run failed. Where failures are ``contagious``, a pass is not copied.
    """
    return persistence * recent + rate * (1 - persistence * (contagious * recent + 1 - contagious))


def remembered(recent: Array, failed: Array, memory: Array) -> Array:
    """``recent`` after one more run. Each run further back is copied ``memory`` times as often."""
    return memory * recent + (1 - memory) * failed


# Bisection by numbers. All sizes are in standard deviations of an ordinary run.

#: The size of a change is a mixture of normals with these means, each with a standard deviation of `SHIFT_SPREAD`
#: times its mean, and these weights.
SHIFT_MEANS, SHIFTS = np.array(
    [(0.9, 0.15), (1.6, 0.15), (3, 0.2), (6, 0.2), (14, 0.12), (45, 0.08), (180, 0.05), (720, 0.05)]
).T
SHIFT_SPREAD = 0.27
#: A run's noise is ordinary, or that of a stall: its standard deviations, and their weights.
TAIL_SCALES, TAILS = np.array([(1, 0.93), (4, 0.03), (16, 0.025), (128, 0.01), (1e4, 0.004), (1e7, 0.001)]).T
#: The machine's level is steady or takes a random walk: the size of a step, the chance of a jump, the weight.
DRIFT_STEPS, JUMP_CHANCES, DRIFTS = np.array([(0, 0, 0.8), (0.1, 0.01, 0.1), (0.5, 0.02, 0.1)]).T
JUMP = 10.0
# What may happen at a run: each sort of noise, and last a jump with ordinary noise. Rows are the ways of drifting.
NOISE_VARIANCES = np.append(TAIL_SCALES, 1) ** 2
STEP_VARIANCES = DRIFT_STEPS[:, None] ** 2 + np.append(0 * TAILS, JUMP**2)
EVENTS = np.column_stack([(1 - JUMP_CHANCES)[:, None] * TAILS, JUMP_CHANCES])


def shift_prior(direction: str) -> np.ndarray:
    """The prior of a change and its size: the means, variances and weights of its normal parts."""
    means = np.append(SHIFT_MEANS, -SHIFT_MEANS)
    return np.array([means, (SHIFT_SPREAD * means) ** 2, np.outer(DIRECTIONS[direction], SHIFTS).ravel()])


def rounding_squares(n_numbers: Array, resolution: Array) -> Array:
    """What uniform rounding adds to the squared residuals. Without it, equal numbers would make the noise 0."""
    return n_numbers * resolution**2 / 12
